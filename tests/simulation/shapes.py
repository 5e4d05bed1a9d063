"""Random workflow files, in the shapes that real repositories have."""

import json
from typing import NamedTuple

from tests.support.github import alls_green, call, generated_matrix

MAIN, RELEASE, WEAK = "main", "release", "weak"  # The last is not guarded.
BOT = "dependabot[bot]"
LABELS = ["full", "skip", "preview", "bug"]
SITE_FILE = "site/index.html"
SYSTEMS = ["linux", "mac"]
TIMEOUT_MINUTES = 1
CALL = "all"
# GitHub does not list what started a run. If a commit's only run skips a job for one of these
# reasons, nobody can tell that a push would have run it. So such a workflow always starts.
UNREADABLE = {"decision", "actor"}

_ON_A_PUSH = ["opened", "synchronize", "reopened"]
_CHECKOUT = [{"uses": "actions/checkout@v5"}, {"run": "make"}]
_HAS_LABEL = "contains(github.event.pull_request.labels.*.name, '{}')"
_BY_REF, _BY_BRANCH = "${{ github.ref }}", "${{ github.head_ref || github.ref_name }}"
_ONLY_ELSEWHERE = [
    "github.ref == 'refs/heads/main'",
    "github.event_name == 'push' && startsWith(github.ref, 'refs/heads/main')",
    "${{ github.event_name == 'push' }}",
]
# What a job can depend on: the conditions, and the activity types that its workflow then has.
_CONDITIONS = {
    "event": (
        ["github.event.action != 'labeled'", "!github.event.changes && !github.event.label"],
        ["labeled"],
    ),
    "labels": (
        [_HAS_LABEL.format("full"), "!" + _HAS_LABEL.format("skip")],
        ["labeled", "unlabeled"],
    ),
    "draft": (["!github.event.pull_request.draft"], ["ready_for_review"]),
    "actor": ([f"github.actor != '{BOT}'"], ["labeled"]),
}


class Shape(NamedTuple):
    """A workflow file, and what its author knows of it."""

    content: dict
    depends_on: dict  # By job id, what its own `if` reads: such as `labels`, `ref` or `outputs`.
    summary: str | None = None  # The id of the job that only repeats how the others ended.
    copies_share_a_group: bool = False  # Of its `push` and `pull_request` runs, one is cancelled.
    is_called: bool = False  # Its jobs are kept in another file, which its only job `CALL` calls.

    @property
    def files(self):
        """The text of each, by its stem."""
        name, jobs = self.content["name"], self.content["jobs"]
        if not self.is_called:
            return {name: json.dumps(self.content)}
        caller = self.content | {"jobs": {CALL: call("jobs")}}
        called = _file("jobs", {"workflow_call": None}, jobs)
        return {name: json.dumps(caller), "jobs": json.dumps(called)}


def key_in_shape(key):
    """A job's key as it would be if its shape were not called."""
    return key.removeprefix(f"{CALL}/")


def main_workflow(rng):
    jobs, depends_on = _work(rng), {}
    types = {*_ON_A_PUSH, *rng.choice([[], ["labeled"], ["labeled"], ["labeled", "edited"]])}
    if reads := rng.choice([None, None, None, "event", "event", *_CONDITIONS]):
        conditions, more_types = _CONDITIONS[reads]
        types.update(more_types)
        id, condition = rng.choice([*jobs][:2]), rng.choice(conditions)
        if reads == "event" and rng.random() < 0.3:
            jobs = {"decide": _job(outputs={"go": f"${{{{ {condition} }}}}"})} | jobs
            jobs[id]["needs"] = [*jobs[id].get("needs", ()), "decide"]
            condition, reads = "needs.decide.outputs.go == 'true'", "decision"
        jobs[id]["if"], depends_on[id] = condition, reads
    elif rng.random() < 0.15:
        jobs["lint"], jobs["style"] = _job(name="lint"), _job(name="lint")
    if rng.random() < 0.15:
        jobs["changes"] = _job(outputs={"site": "${{ steps.filter.outputs.site }}"})
        jobs["docs"] = _job(["changes"], "needs.changes.outputs.site == 'true'")
        depends_on["docs"] = "outputs"
    if rng.random() < 0.1:
        jobs["nightly"] = _job() | {"continue-on-error": True}
    if summary := "check" if rng.random() < 0.35 else None:
        jobs[summary] = _summary(rng, list(jobs))
    elif rng.random() < 0.2:
        jobs["image"] = _job(["test"], "!cancelled()", steps=[{"run": "docker build ."}])
    if rng.random() < 0.25:
        jobs["deploy"] = _job([summary or "test"], rng.choice(_ONLY_ELSEWHERE))
        depends_on["deploy"] = "ref"
    on = {"pull_request": {"types": sorted(types)}, "merge_group": None, "workflow_dispatch": None}
    if rng.random() < 0.2 and reads not in UNREADABLE:
        on["pull_request"]["branches"] = [MAIN, RELEASE]
    if rng.random() < 0.45:
        on["push"] = rng.choice([None, None, {"branches": [MAIN]}])
    group = rng.choice([None, None, _BY_REF, _BY_REF, _BY_BRANCH])
    content = _file("ci", on, jobs, group, cancels=rng.random() < 0.85)
    return Shape(content, depends_on, summary, group == _BY_BRANCH)


def called_workflow():
    jobs = {"build": _job(), "test": _job(["build"])}
    return Shape(_file("inner", {"workflow_call": None}, jobs), {})


def side_workflow(rng):
    """One of the small workflows that repositories have beside their main one."""
    name, on = rng.choice(
        [
            ("lint", {"pull_request": None, "merge_group": None}),
            ("site", {"pull_request": {"paths": ["site/**"]}}),
            ("preview", {"pull_request": {"types": ["labeled"]}}),
            ("once", {"pull_request": {"types": ["opened", "reopened"]}}),
            ("cleanup", {"pull_request": {"types": ["closed"]}}),
            ("review", {"pull_request_review": None}),
        ]
    )
    if name == "preview":
        job = _job(condition="github.event.label.name == 'preview'")
        return Shape(_file(name, on, {"run": job}, _BY_REF), {"run": "event"})
    return Shape(_file(name, on, {"run": _job()}), {})


def _work(rng):
    """The jobs that build and test. One has the id `test`."""
    jobs = {"build": _job()} if rng.random() < 0.4 else {}
    needs = [id for id in jobs if rng.random() < 0.7]
    match rng.choices(["plain", "matrix", "generated", "call"], [9, 5, 2, 3])[0]:
        case "plain":
            jobs["test"] = _job(needs)
        case "matrix":
            strategy = {"matrix": {"os": SYSTEMS}, "fail-fast": rng.random() < 0.7}
            name = rng.choice(["test", "test on ${{ matrix.os }}"])
            jobs["test"] = _job(needs, name=name, strategy=strategy)
        case "generated":
            jobs["list"] = _job(outputs={"matrix": "${{ steps.list.outputs.matrix }}"})
            jobs["test"] = _job() | generated_matrix("list") | {"needs": ["list"]}
        case "call":
            jobs["test"] = call("inner") | ({"needs": needs} if needs else {})
    return jobs


def _summary(rng, needs):
    job = {"runs-on": "ubuntu-latest"} | alls_green(*needs, allowed_skips=", ".join(needs))
    went_wrong = "contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')"
    if rng.random() < 0.5:
        job["steps"] = [{"if": went_wrong, "run": "exit 1"}]
    return job | {"if": rng.choice(["always()", "always()", "!cancelled()"])}


def _job(needs=(), condition=None, **keys):
    job = {"runs-on": "ubuntu-latest", "timeout-minutes": TIMEOUT_MINUTES, "steps": _CHECKOUT}
    return (
        job | {key: each for key, each in {"needs": needs, "if": condition}.items() if each} | keys
    )


def _file(name, on, jobs, group=None, cancels=True):
    concurrency = {"group": f"{name}-{group}", "cancel-in-progress": cancels}
    return {"name": name, "on": on, "jobs": jobs} | ({"concurrency": concurrency} if group else {})
