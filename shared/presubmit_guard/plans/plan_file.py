"""A plan file, in YAML or JSON. Its types here are also the source of its JSON Schema."""

from collections.abc import Collection, Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from presubmit_guard.errors import BadInput
from presubmit_guard.fields import AttemptNumber, Name
from presubmit_guard.parsing import parse_text
from presubmit_guard.plans.document import read_document
from presubmit_guard.plans.spec import (
    CountEvent,
    JobSpec,
    Minutes,
    RetryBudget,
    RetryPatterns,
    StageSpec,
    check_retry_patterns,
    milliseconds,
    to_stages,
)
from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.triggers import PULL_REQUEST
from presubmit_guard.rules.model.job import CHECK, STATUS, Lane
from presubmit_guard.rules.model.options import with_options
from presubmit_guard.rules.model.plan import (
    DISCOVERED,
    WORKFLOWS_FOLDER,
    CheckRule,
    Discovery,
    JobRule,
    Options,
    Plan,
    RetryOn,
    Stage,
    check_plan,
)
from presubmit_guard.rules.patterns import Filter, Names, branch_filter, path_filter
from presubmit_guard.rules.text import bounded, normal

PLAN_FILE = ".github/presubmit-guard.yml"
# Its runs belong to the default branch's head. Only the API takes it, as it can plan that commit.
NEVER_COUNTS = "workflow_run"

_EVENTS = ("pull_request", "merge_group")
_Pattern = Annotated[str, Meta(min_length=1, max_length=limits.NAME_BYTES)]
_Patterns = _Pattern | Annotated[list[_Pattern], Meta(min_length=1, max_length=100)]
_Events = Annotated[
    list[Literal["pull_request", "merge_group"]],
    Meta(min_length=1, description="Require it only for these."),
]
_AllowFailure = Annotated[bool | None, Meta(description="Its failure does not block a merge.")]
_AllowSkip = Annotated[
    bool | None, Meta(description="A skip passes, unless a failure may have caused it.")
]
_Timeout = Annotated[Minutes | None, Meta(description="It fails if it has no result in this time.")]
_MaxAttempts = Annotated[
    AttemptNumber | None, Meta(description="A failure is retried, up to this many tries in all.")
]
_SkipClears = Annotated[
    bool | None, Meta(description="A later skip replaces a failure, as when a label is taken off.")
]


_RetryOn = Annotated[
    RetryOn | None, Meta(description="`infra` retries only infrastructure failures and timeouts.")
]
_RetryMatching = Annotated[
    RetryPatterns | None,
    Meta(description="Retry only a failure whose excerpt matches one of these RE2 patterns."),
]
_NeverQuarantine = Annotated[bool | None, Meta(description="No quarantine excuses its failures.")]


class _Options(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    allow_failure: _AllowFailure = None
    allow_skip: _AllowSkip = None
    timeout_minutes: _Timeout = None
    never_quarantine: _NeverQuarantine = None

    def options(self, jobs: str) -> Options:
        return Options(
            jobs,
            allow_failure=self.allow_failure,
            allow_skip=self.allow_skip,
            timeout_ms=milliseconds(self.timeout_minutes) if self.timeout_minutes else None,
            never_quarantine=self.never_quarantine,
        )


class _JobOptions(_Options, frozen=True, kw_only=True):
    """With those that another App's check cannot have."""

    max_attempts: _MaxAttempts = None
    retry_on: _RetryOn = None
    retry_matching: _RetryMatching = None
    skip_clears: _SkipClears = None

    def options(self, jobs: str) -> Options:
        return replace(
            super().options(jobs),
            max_attempts=self.max_attempts,
            retry_on=self.retry_on,
            retry_matching=self.retry_matching,
            skip_clears=self.skip_clears,
        )


class RuleEntry(_JobOptions, frozen=True, kw_only=True):
    """Options for the jobs whose name matches `jobs`, in which `*` stands for any text."""

    jobs: Name


class JobEntry(_JobOptions, frozen=True, kw_only=True):
    """A job with options. An Actions job is called `<workflow name> / <job name>`."""

    name: Name
    paths: Annotated[
        _Patterns | None, Meta(description="Require it only if a changed file matches.")
    ] = None
    events: _Events | None = None


class CheckEntry(_Options, frozen=True, kw_only=True):
    """Another App's check run (`name` and `app`), or a commit status (`status`). One with a `*`
    counts while it is there, and is not waited for."""

    name: Name | None = None
    app: Annotated[Name | None, Meta(description="The App's slug, such as `codecov`.")] = None
    status: Annotated[Name | None, Meta(description="A commit status's context.")] = None
    events: _Events | None = None


class StageEntry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """It starts once the stage before it has passed. `jobs: null` is filled in through the API."""

    name: Name
    jobs: Annotated[list[str | JobEntry], Meta(max_length=limits.PLANNED_JOBS)] | None
    timeout_minutes: Annotated[
        Minutes | None, Meta(description="For its jobs that give none of their own.")
    ] = None


class PlanFileContent(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a commit must pass before it merges."""

    workflows: Annotated[
        _Patterns | None,
        Meta(description='Those that count: `all`, or file patterns such as ["*", "!a.yml"].'),
    ] = None
    checks: Annotated[
        tuple[CheckEntry, ...],
        Meta(max_length=limits.CHECKS, description="Other Apps' checks, and commit statuses."),
    ] = ()
    rules: Annotated[
        tuple[RuleEntry, ...],
        Meta(max_length=limits.RULES, description="Options by job name. A later rule wins."),
    ] = ()
    stages: Annotated[
        tuple[StageEntry, ...],
        Meta(max_length=limits.STAGES, description="Jobs required by name, in order."),
    ] = ()
    branches: (
        Annotated[_Patterns, Meta(description="Guarded beside the default branch.")] | None
    ) = None
    count_events: Annotated[
        tuple[CountEvent, ...],
        Meta(description="Events whose runs count beside a pull request's own."),
    ] = ()
    fail_fast: Annotated[
        bool | None,
        Meta(description="Fail a stage at its first failure, without waiting for the rest."),
    ] = None
    retry_budget: RetryBudget | None = None
    cancel_obsolete: Annotated[
        bool, Meta(description="Cancel the counted runs of a commit that is no longer proposed.")
    ] = False


class PlanFile(Struct, frozen=True):
    plan: Plan  # With every job and check, and no workflow expected yet.
    paths: dict[str, Filter]  # Of those jobs that have any.
    events: dict[str | CheckRule, frozenset[str]]  # Of those jobs and checks that have any.
    branches: Filter  # The bases that are guarded beside the default branch.

    def guards(self, branch: str) -> bool:
        return Names([branch]).any_match(self.branches)

    def selects(self, workflow_path: str) -> bool:
        return any(each.selects(workflow_path) for each in self.plan.discoveries)

    def plan_for(self, changed: Collection[str] | None, event: str = PULL_REQUEST) -> Plan:
        """Without what is for other files or another event. None stands for any files."""
        files = Names(changed or ())
        unaffected = {
            n for n, p in self.paths.items() if changed is not None and not files.any_match(p)
        }
        dropped = unaffected | {each for each, events in self.events.items() if event not in events}
        stages = tuple(
            replace(
                stage, jobs=stage.jobs and tuple(j for j in stage.jobs if j.name not in dropped)
            )
            for stage in self.plan.stages
        )
        discoveries = tuple(
            replace(
                each,
                checks=tuple(c for c in each.checks if c not in dropped),
                is_filtered=bool(unaffected),
            )
            for each in self.plan.discoveries
        )
        note = None
        if not discoveries and all(stage.jobs == () for stage in stages):
            note = f"No job applies to {'the changed files' if unaffected else f'a {event}'}."
        return replace(self.plan, stages=stages, discoveries=discoveries, note=note)


def read_plan_file(data: bytes, name: str) -> PlanFile:
    return read_document(data, name, _interpret)


def _interpret(content: object) -> PlanFile:
    file = parse_text(content, PlanFileContent, "the top level")
    _check_events(file.count_events)
    options = tuple(
        rule.options(bounded(f"rules[{at}].jobs", rule.jobs)) for at, rule in enumerate(file.rules)
    )
    checks = [
        _rule_of_check(f"checks[{at}]", entry, options) for at, entry in enumerate(file.checks)
    ]
    plan = Plan(
        stages=_stages(file, options),
        fail_fast=file.fail_fast,
        retry_budget=file.retry_budget,
        count_events=tuple(sorted(set(file.count_events))),
        discoveries=_discoveries(file, checks, options),
        cancel_obsolete=file.cancel_obsolete,
        options=options,
    )
    jobs = {
        f"stages[{s}].jobs[{j}]": job
        for s, stage in enumerate(file.stages)
        for j, job in enumerate(stage.jobs or ())
        if isinstance(job, JobEntry)
    }
    rules = {f"rules[{at}]": rule for at, rule in enumerate(file.rules)}
    check_retry_patterns((at, each.retry_matching or ()) for at, each in (rules | jobs).items())
    paths = {
        j.name: path_filter(f"{at}.paths", _listed(j.paths)) for at, j in jobs.items() if j.paths
    }
    events: dict[str | CheckRule, frozenset[str]] = {
        job.name: frozenset(job.events) for job in jobs.values() if job.events
    }
    for check in checks:
        of_entries = (
            e.events or _EVENTS for c, e in zip(checks, file.checks, strict=True) if c == check
        )
        events[check] = frozenset(event for each in of_entries for event in each)
    _check_whole(plan)
    return PlanFile(plan, paths, events, branch_filter("branches", _listed(file.branches)))


def _check_events(events: Sequence[str]) -> None:
    if NEVER_COUNTS in events:
        raise BadInput(
            f"count_events[{events.index(NEVER_COUNTS)}]",
            f"remove `{NEVER_COUNTS}`: GitHub attaches such a run to the default branch, so it "
            "can never count for a pull request. To require its job, name it in `stages` and run "
            "it there as `presubmit-guard run --job NAME -- COMMAND`. Or have it post a commit "
            "status on `workflow_run.head_sha`, and list that under `checks`",
        )


def _stages(file: PlanFileContent, options: tuple[Options, ...]) -> tuple[Stage, ...]:
    """A job's own options win over `rules`."""
    specs = [
        StageSpec(
            name=stage.name,
            jobs=None
            if stage.jobs is None
            else [JobSpec(name=getattr(j, "name", str(j))) for j in stage.jobs],
            timeout_minutes=stage.timeout_minutes,
        )
        for stage in file.stages
    ]

    def with_own(rule: JobRule, job: str | JobEntry) -> JobRule:
        return with_options(rule, options if isinstance(job, str) else (*options, job.options("*")))

    return tuple(
        replace(stage, jobs=stage.jobs and tuple(map(with_own, stage.jobs, entry.jobs or ())))
        for stage, entry in zip(to_stages(specs), file.stages, strict=True)
    )


def _rule_of_check(field: str, entry: CheckEntry, options: tuple[Options, ...]) -> CheckRule:
    if entry.status and not (entry.name or entry.app):
        name, lane = entry.status, Lane(STATUS)
    elif entry.name and entry.app and not entry.status:
        name, lane = entry.name, Lane(CHECK, bounded(f"{field}.app", entry.app).strip().lower())
    else:
        raise BadInput(field, "needs `name` with its `app`, as any App can use a name, or `status`")
    rule = JobRule(bounded(field, name), allow_skip="*" in name)
    return CheckRule(with_options(rule, (*options, entry.options("*"))), lane, entry.options("*"))


def _discoveries(
    file: PlanFileContent, checks: list[CheckRule], options: tuple[Options, ...]
) -> tuple[Discovery, ...]:
    if not (file.workflows or checks):
        return ()
    listed = ("*" if each == "all" else each for each in _listed(file.workflows))
    workflows = tuple(each.replace(WORKFLOWS_FOLDER, "", 1) for each in listed)
    branch_filter("workflows", workflows)
    return (Discovery(workflows=workflows, checks=tuple(checks), options=options),)


def _check_whole(plan: Plan) -> None:
    for discovery in plan.discoveries:
        if any(stage.name == DISCOVERED for stage in plan.stages):
            raise BadInput(
                "stages", f'"{DISCOVERED}" is the name of the stage of what is not listed'
            )
        named = {normal(rule.name) for rule in plan.rules()}
        if both := [c.rule.name for c in discovery.checks if normal(c.rule.name) in named]:
            raise BadInput("checks", f'"{both[0]}" is also a job in `stages`')
        if not (discovery.workflows or plan.stages or any(c.is_exact for c in discovery.checks)):
            raise BadInput("checks", "a pattern only adds to a plan, so this one requires nothing")
    if not (plan.discoveries or plan.stages):
        raise BadInput("the top level", "needs `workflows`, `checks` or `stages`")
    check_plan(plan)


def _listed(patterns: str | list[str] | None) -> list[str]:
    return [patterns] if isinstance(patterns, str) else patterns or []
