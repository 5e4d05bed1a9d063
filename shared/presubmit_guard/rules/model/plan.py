"""The jobs that a commit must pass, in ordered stages, and how a second plan may differ."""

from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from typing import Literal, TypeVar

from msgspec.structs import replace

from presubmit_guard.errors import BadInput, Conflict
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.job import Lane, Override
from presubmit_guard.rules.model.outline import MergedFile, Outline
from presubmit_guard.rules.model.run import Run
from presubmit_guard.rules.model.standing import Wait
from presubmit_guard.rules.model.stored import Stored
from presubmit_guard.rules.patterns import Names, github_filter
from presubmit_guard.rules.remembering import MIB, remembered
from presubmit_guard.rules.text import name_some, normal
from presubmit_guard.rules.units import HOUR_MS, MINUTE_MS

DEFAULT_TIMEOUT_MS = 6 * HOUR_MS
LOG_WAIT_MS = 4 * MINUTE_MS
DISCOVERED = "workflows"  # The stage of what the plan does not list.
WORKFLOWS_FOLDER = ".github/workflows/"

_MONTH_MS = limits.TIMEOUT_MINUTES * MINUTE_MS
_PATIENCE_MS = {
    Wait.POSSIBLE_START: MINUTE_MS,
    Wait.UNCERTAIN_START: MINUTE_MS,
    Wait.ANY_START: MINUTE_MS,
    Wait.LOG: LOG_WAIT_MS,
    Wait.START: 10 * MINUTE_MS,
    Wait.RESTART: 10 * MINUTE_MS,
    Wait.REPORT: DEFAULT_TIMEOUT_MS,
    Wait.RUNNER: _MONTH_MS,
    Wait.RUN: _MONTH_MS,
    Wait.PERSON: _MONTH_MS,
}

T = TypeVar("T")
RetryOn = Literal["any", "infra"]


class Likelihood(IntEnum):
    """How sure we are that a workflow will start for a change."""

    NEITHER = 0  # It counts from when it appears.
    POSSIBLE = 1  # It is awaited briefly.
    POSSIBLE_BUT_NEEDED = 2  # The same, but the check is `action_required` if it does not start.
    EXPECTED = 3  # It is required.


class JobRule(Stored, frozen=True, array_like=True):
    name: str
    allow_failure: bool = False
    allow_skip: bool = False
    max_attempts: int = 1
    timeout_ms: int | None = None  # None: the plan does not say.
    skip_clears: bool = False  # A later skip replaces a failure, as when a label is taken off.
    retry_on: RetryOn = "any"
    never_quarantine: bool = False
    is_workflow: bool = False  # It stands for a whole workflow, which is listed beside its jobs.
    retry_matching: tuple[str, ...] = ()  # If given, only failures that match one are retried.

    def wait_limit_ms(self, wait: Wait) -> int:
        return self.timeout_ms if self.timeout_ms and wait.uses_plan_timeout else _PATIENCE_MS[wait]


class Stage(Stored, frozen=True):
    name: str
    jobs: tuple[JobRule, ...] | None  # None: not known yet, so the guard stays pending.
    timeout_ms: int = DEFAULT_TIMEOUT_MS  # How long the list of jobs may stay unknown.


class Options(Stored, frozen=True, array_like=True):
    """For the jobs whose name matches `jobs`. Those that are given replace a `JobRule`'s."""

    jobs: str
    allow_failure: bool | None = None
    allow_skip: bool | None = None
    max_attempts: int | None = None
    timeout_ms: int | None = None
    skip_clears: bool | None = None
    retry_on: RetryOn | None = None
    never_quarantine: bool | None = None
    retry_matching: tuple[str, ...] | None = None


class CheckRule(Stored, frozen=True, array_like=True):
    rule: JobRule
    lane: Lane
    own: Options = Options("*")  # They win over the plan's `rules`.

    @property
    def is_exact(self) -> bool:
        return "*" not in self.rule.name


class Expectation(Stored, frozen=True, array_like=True):
    """A workflow that should start, or may."""

    path: str
    likelihood: Likelihood
    event: str  # Empty if its file cannot be read.
    on_ready: bool = False  # Only a run from after the draft was marked ready will do.
    just_started: bool = False  # An action after the push, such as reopening, starts it.
    problem: str = ""  # Why its file cannot be read.
    is_optional: bool = False  # Each of its jobs has `allow_failure`.
    # Set if it is awaited only because it failed before the last push: the types that start it.
    restarted_by: tuple[str, ...] = ()


class Discovery(Stored, frozen=True, kw_only=True):
    """What one plan file requires beside its stages, as worked out for one proposal."""

    workflows: tuple[str, ...] = ()  # Patterns of file names.
    checks: tuple[CheckRule, ...] = ()
    options: tuple[Options, ...] = ()
    expectations: tuple[Expectation, ...] = ()
    is_filtered: bool = False  # A path filter kept at least one workflow from running.
    pr: int | None = None  # None for a merge group.

    def selects(self, workflow_path: str) -> bool:
        return is_selected(self.workflows, workflow_path.rpartition("/")[2])

    @property
    def named_workflows(self) -> list[str]:
        """The paths of those that are selected by their whole name."""
        return [WORKFLOWS_FOLDER + w for w in self.workflows if set(w).isdisjoint("!*?+[\\")]


@remembered(2 * MIB)
def is_selected(patterns: tuple[str, ...], file_name: str) -> bool:
    return Names([file_name]).any_match(github_filter(patterns))


class GateChange(Stored, frozen=True):
    """What a pull request does to its own gate."""

    id: str  # The same for a later push with the same change.
    lines: tuple[str, ...]
    unlisted: int = 0
    pr: int = 0
    accepted: Override | None = None


class Plan(Stored, frozen=True, kw_only=True):
    stages: tuple[Stage, ...] = ()
    pr: int | None = None
    author: str | None = None
    check_run_id: int | None = None
    fail_fast: bool | None = None
    base: str | None = None  # From the API, for hints. A proposal has its own.
    retry_budget: int | None = None
    count_events: tuple[str, ...] = ()  # GitHub's events that count beside the usual ones.
    discoveries: tuple[Discovery, ...] = ()  # One for each plan file with `workflows` or `checks`.
    gate_changes: tuple[GateChange, ...] = ()
    cancel_obsolete: bool = False
    # A push to one of these may deploy, so it is not cancelled.
    guarded_heads: tuple[str, ...] = ()
    merged_files: tuple[MergedFile, ...] = ()
    # The file's `rules`, for unnamed jobs that a named summary job needs.
    options: tuple[Options, ...] = ()
    # `note`: why the plan file requires no job. The commit passes. `problem`: why the plan file
    # cannot be used. The commit fails.
    note: str | None = None
    problem: str | None = None

    @property
    def unaccepted(self) -> list[GateChange]:
        return [each for each in self.gate_changes if not each.accepted]

    def file_of(self, run: Run) -> Outline:
        """The workflow file that GitHub used for this run."""
        merged = (
            e.outline for e in self.merged_files if (e.path, e.event) == (run.path, run.event)
        )
        return next(merged, run.outline)

    def rules(self) -> Iterator[JobRule]:
        for stage in self.stages:
            yield from stage.jobs or ()


def check_plan(plan: Plan) -> Plan:
    names = [normal(rule.name) for rule in plan.rules()]
    if len(names) > limits.PLANNED_JOBS:
        raise BadInput("stages", f"{len(names)} jobs, and the limit is {limits.PLANNED_JOBS}")
    if len(plan.stages) > limits.STAGES:
        raise BadInput("stages", f"{len(plan.stages)} stages, and the limit is {limits.STAGES}")
    # `retry_matching` is stored again with each named job, so the patterns count towards the same
    # size limit as the jobs' names.
    options = (*plan.options, *(o for each in plan.discoveries for o in each.options))
    patterns = [pattern for rule in plan.rules() for pattern in rule.retry_matching]
    patterns += (pattern for each in options for pattern in each.retry_matching or ())
    room = limits.PLANNED_JOBS * limits.NAME_BYTES
    if patterns and (size := len("".join(names + patterns).encode())) > room:
        cause = f"the jobs' names and `retry_matching` take {size} bytes, and the limit is {room}"
        raise BadInput("stages", cause)
    for kind, used in ("stage", [stage.name for stage in plan.stages]), ("job", names):
        if repeated := [name for name, count in Counter(used).items() if count > 1]:
            raise BadInput(
                "stages", f"the {kind} name {name_some(repeated)} is used more than once"
            )
    awaits_jobs = any(stage.jobs is None for stage in plan.stages)
    if not (
        names or awaits_jobs or plan.note or plan.problem or plan.discoveries or plan.gate_changes
    ):
        raise BadInput("stages", "a plan needs at least one job")
    return plan


def fill_in(stored: Plan, sent: Plan) -> Plan:
    """`stored` with its gaps filled from `sent`. Any other difference is a conflict."""
    stored_names, sent_names = ([stage.name for stage in p.stages] for p in (stored, sent))
    if stored_names != sent_names:
        planned = name_some(stored_names) or "none"
        raise _conflict("stages", f"planned as {planned}, not {name_some(sent_names)}")
    return replace(
        stored,
        stages=tuple(map(_fill_in_stage, stored.stages, sent.stages)),
        pr=_agreed("pr", stored.pr, sent.pr),
        author=_agreed("author", stored.author, sent.author),
        check_run_id=_agreed("check_run_id", stored.check_run_id, sent.check_run_id),
        fail_fast=_agreed("fail_fast", bool(stored.fail_fast), sent.fail_fast) or stored.fail_fast,
        base=sent.base or stored.base,
        retry_budget=_agreed("retry_budget", stored.retry_budget, sent.retry_budget),
        count_events=_agreed("count_events", stored.count_events, sent.count_events or None) or (),
    )


def replace_plan(stored: Plan, sent: Plan) -> Plan:
    """`sent`, still attached to its pull request if it does not say otherwise."""
    return replace(
        sent,
        pr=sent.pr or stored.pr,
        author=sent.author or stored.author,
        base=sent.base or stored.base,
        check_run_id=sent.check_run_id or stored.check_run_id,
    )


def _fill_in_stage(stored: Stage, sent: Stage) -> Stage:
    if stored.jobs is None and sent.jobs is not None:
        return sent
    if stored.jobs is None or sent.jobs is None:
        return stored
    old, new = (
        {
            normal(rule.name): replace(rule, name="", timeout_ms=rule.wait_limit_ms(Wait.REPORT))
            for rule in jobs
        }
        for jobs in (stored.jobs, sent.jobs)
    )
    differences = {
        "adds": [name for name in new if name not in old],
        "drops": [name for name in old if name not in new],
        "changes the options of": [name for name in new if old.get(name, new[name]) != new[name]],
    }
    if found := [f"{verb} {name_some(names)}" for verb, names in differences.items() if names]:
        raise _conflict("stages", f'stage "{stored.name}" {" and ".join(found)}')
    return stored


def _agreed(field: str, stored: T | None, sent: T | None) -> T | None:
    if stored is not None and sent is not None and stored != sent:
        raise _conflict(field, f"planned as {stored!r}, not {sent!r}")
    return sent if stored is None else stored


def _conflict(field: str, difference: str) -> Conflict:
    return Conflict(field, f"{difference}; an admin can send `replace` to change the plan")
