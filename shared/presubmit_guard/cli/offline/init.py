"""A first plan file, and the workflows that are worth leaving out of it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from presubmit_guard.cli.offline.checkout import Checkout
from presubmit_guard.cli.offline.explanation import some
from presubmit_guard.cli.terminal import plain
from presubmit_guard.errors import BadInput
from presubmit_guard.plans.document import read_document
from presubmit_guard.plans.plan_file import PLAN_FILE, read_plan_file
from presubmit_guard.plans.workflow_file import read_workflow_file
from presubmit_guard.rules.actions.triggers import Triggers, counted_triggers
from presubmit_guard.rules.model.plan import WORKFLOWS_FOLDER
from presubmit_guard.rules.model.proposal import MERGE_GROUP

# Actions that wait for all of a commit's checks, and so for ours. One that waits for a check by
# name, or that reads `needs` as alls-green does, is no trouble.
_GATE_ACTION = re.compile(
    r"wait-for-(status-|all-)?checks|all-?checks-?passed|merge-gatekeeper|wait-other-jobs", re.I
)
_OUR_WAIT = re.compile(r"\bpresubmit-guard(?:[@=][\w.=]+)?[ \t]+wait\b")
_BOT_ACTION = re.compile(
    r"labell?er|size-label|add-labels|auto-?(assign|merge|approve)|release-drafter|backport"
    r"|first-interaction|add-to-project|actions/stale|dependabot/fetch-metadata",
    re.I,
)
_BOT_FILE = re.compile(
    r"labell?er|auto[-_]?(label|assign|merge|approve)|triage|greeting|welcome|backport", re.I
)
_MERGE_QUEUE = re.compile(rb"merge[-_ ]?(queue|group)|gh-readonly-queue", re.I)


class _Workflow(Struct, frozen=True):
    on: Triggers
    jobs: dict[str, list[str]]  # By id, the actions that each uses, and `presubmit-guard wait`.
    mentions_queue: bool


def init(checkout: Checkout, force: bool) -> list[str]:
    """Writes the file, and gives the lines to show."""
    target = checkout.root / PLAN_FILE
    if (target.exists() or target.is_symlink()) and not force:
        raise BadInput(PLAN_FILE, "already exists. Pass --force to replace it")
    workflows, unreadable = _read_workflows(checkout)
    default = checkout.default_branch()
    base = default.name if default else checkout.current_branch() or "main"
    counted = {name: w for name, w in workflows.items() if counted_triggers(w.on, base, ())}
    gates = {name: found for name in counted if (found := _waiting_jobs(name, workflows))}
    bots = {n: why for n, w in counted.items() if n not in gates and (why := _as_bot(n, w))}

    text = "# What a commit must pass before it merges. Try it with `presubmit-guard explain`.\n"
    if gates:
        text += "# Those left out wait for this gate, so counting them would deadlock.\n"
    text += f"{_selection([*gates])}\n"
    read_plan_file(text.encode(), PLAN_FILE)
    target.parent.mkdir(exist_ok=True)
    target.unlink(missing_ok=True)  # Never write through a link.
    target.write_text(text, encoding="utf-8")

    paragraphs = [[f"Wrote {PLAN_FILE}:", f"  {_selection([*gates])}"]]
    if gates:
        paragraphs.append(list(_about_gates(gates, workflows)))
    if bots:
        paragraphs.append(
            [
                "These look like bots. As it stands, their failure would block a merge:",
                *(f"  {name}: {why}" for name, why in bots.items()),
                "To leave them out, change the line to:",
                f"  {_selection([*gates, *bots])}",
            ]
        )
    if unreadable:
        heading = "These cannot be read, and will hold the check until mended or left out:"
        paragraphs.append([heading, *(f"  {each}" for each in unreadable)])
    kept = [workflow for name, workflow in counted.items() if name not in gates]
    queued = [name for name, workflow in workflows.items() if workflow.mentions_queue]
    if not (kept or unreadable):
        paragraphs.append(
            [
                "No workflow that counts runs for pull requests, so none would pass.",
                "Add one, or require another system's results under `checks`.",
            ]
        )
    elif queued and not any(MERGE_GROUP in workflow.on for workflow in kept):
        paragraphs.append(
            [
                f"A merge queue is mentioned in {some(queued)}, "
                "but no workflow that counts runs on `merge_group`.",
                "Add `merge_group:` under `on:` in those that test, or nothing passes the queue.",
            ]
        )
    paragraphs.append([f"Next: run `presubmit-guard explain`, then merge the file into {base}."])
    return [line for paragraph in paragraphs for line in ("", *paragraph)][1:]


def _read_workflows(checkout: Checkout) -> tuple[dict[str, _Workflow], list[str]]:
    """By file name, and then the mistakes in the rest."""
    head = "HEAD" if checkout.has_commits() else None
    committed = checkout.tree(head) if head else {}
    tree = checkout.working_tree(committed, checkout.diff(head, WORKFLOWS_FOLDER))
    workflows, unreadable = {}, []
    for path in sorted(tree.keys() - {PLAN_FILE}):
        data = checkout.blob(tree[path])
        try:
            workflows[path.removeprefix(WORKFLOWS_FOLDER)] = _Workflow(
                read_workflow_file(data, path).on,
                read_document(data, path, _uses),
                bool(_MERGE_QUEUE.search(data)),
            )
        except BadInput as error:
            unreadable.append(str(error))
    return workflows, unreadable


def _uses(content: Any) -> dict[str, list[str]]:
    """`read_workflow_file` has vouched for the jobs, but not for their steps."""

    def of_job(job: dict[str, Any]) -> Iterator[str]:
        steps = job.get("steps")
        for step in job, *(steps if isinstance(steps, list) else ()):
            if isinstance(step, dict) and isinstance(uses := step.get("uses"), str):
                yield uses.partition("@")[0]
            elif isinstance(step, dict) and _OUR_WAIT.search(str(step.get("run"))):
                yield "presubmit-guard wait"

    return {id: list(of_job(job)) for id, job in content["jobs"].items()}


def _waiting_jobs(name: str, workflows: dict[str, _Workflow]) -> dict[str, str]:
    """By job, what it waits with: itself, or in a reusable workflow of this repository."""
    found = {}
    for job, direct in workflows[name].jobs.items():
        used = list(direct)
        for each in used:  # It grows as calls are followed.
            if each.startswith(folder := f"./{WORKFLOWS_FOLDER}"):
                called = workflows.get(each.removeprefix(folder))
                inner = {u for uses in called.jobs.values() for u in uses} if called else set()
                used += sorted(inner.difference(used))
            elif _GATE_ACTION.search(each) or _OUR_WAIT.search(each):
                found[job] = each
    return found


def _as_bot(name: str, workflow: _Workflow) -> str | None:
    """A workflow that tests as well as labels is not one."""
    found = [next(filter(_BOT_ACTION.search, uses), None) for uses in workflow.jobs.values()]
    if found and all(found):
        return f"it uses {found[0]}"
    return "going by its name" if _BOT_FILE.search(name) else None


def _about_gates(
    gates: dict[str, dict[str, str]], workflows: dict[str, _Workflow]
) -> Iterator[str]:
    yield "Left out, since they wait for this gate, which would wait for them:"
    for name, jobs in gates.items():
        yield f"  {name}: it uses {some(sorted(set(jobs.values())))}"
        if others := [job for job in workflows[name].jobs if job not in jobs]:
            yield f"    Warning: its other jobs ({some(others)}) now do not count either."
            yield f"    Move {some([*jobs])} to a workflow of its own, and leave out only that."


def _selection(left_out: list[str]) -> str:
    if not left_out:
        return "workflows: all"
    patterns = ["*", *("!" + re.sub(r"[\\*?+[{]", r"\\\g<0>", name) for name in left_out)]
    return plain(f"workflows: {json.dumps(patterns, ensure_ascii=False)}")
