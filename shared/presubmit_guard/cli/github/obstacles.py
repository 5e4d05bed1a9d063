"""What keeps a guard from passing, each with the lines of a plan file that would let it. No I/O."""

import json
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from presubmit_guard.present.failures import consequences, troubles
from presubmit_guard.present.reason import hold_up
from presubmit_guard.present.words import SKIPPED, STATES, explain, fails_as_a_skip
from presubmit_guard.rules.model.guard import PresubmitGuard, StageState, Verdict
from presubmit_guard.rules.model.note import NEVER_HAD_ITS_TURN, Why
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.standing import Wait
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.patterns import escaped
from presubmit_guard.rules.verdict.facts import Facts


class Kind(StrEnum):
    FAILING = "failing"
    MISSING = "missing"
    OTHER = "other"


class Obstacle(Struct, frozen=True, order=True):
    kind: Kind
    name: str  # A job, a workflow's path, or nothing if it is the whole pull request.
    cause: str  # It can follow the name.
    advice: str = ""  # When to use the lines, or what to do where there are none.
    plan_lines: str = ""


# The check tells the author what to do, and leaving a workflow out for these would only hide them.
_FOR_THE_AUTHOR = {
    Why.APPROVAL,
    Why.CONFLICT,
    Why.DRAFT,
    Why.DRAFT_SKIPPED_A_JOB,
    Why.EARLIER_BASE,
    Why.JOINED_STACK,
    Why.NOT_TESTED,
    Why.OTHER_BASE,
    Why.RETARGETED,
    Why.SKIP_CI,
    Why.SKIPPED_AS_DRAFT,
    Why.SKIPPED_FOR_EVENT,
    Why.TWO_BASES,
}
_GATE_CHANGE = "changed the gate", "A maintainer would have pressed Accept gate change"


def obstacles(guard: PresubmitGuard) -> list[tuple[Obstacle, str | None]]:
    """Each with the URL of its log, if it has one."""
    return [] if guard.verdict is Verdict.PASSED else list(_obstacles(guard))


def summary_jobs(guard: PresubmitGuard) -> set[str]:
    """They fail whenever another job does, so they are no flakes of their own."""
    runs = ((file, run) for file in Facts(guard).files for run in file.runs)
    return {f.rule_of(e.name).name for f, run in runs for e in run.results if e.sums_up}


def rule_lines(name: str, option: str) -> str:
    return f"rules: [{{jobs: {_yaml(name)}, {option}}}]"


def branch_lines(branches: list[str]) -> str:
    return f"branches: {_yaml([*map(escaped, branches)])}"


def _obstacles(guard: PresubmitGuard) -> Iterator[tuple[Obstacle, str | None]]:
    if held := hold_up(guard):
        is_gate_change = guard.plan.unaccepted and not guard.plan.problem
        words = _GATE_CHANGE if is_gate_change else (f"could not be judged: {held}", "")
        yield Obstacle(Kind.OTHER, "", *words), None
    found = troubles(guard)
    following = consequences(found)
    for stage, progress in guard.each_stage():
        is_running = progress.state is not StageState.WAITING
        if stage.jobs is None and is_running:
            cause = "gets its jobs through the API, which only the service sees"
            yield Obstacle(Kind.OTHER, stage.name, cause), None
        for rule, job in progress.each_job(stage):
            is_in_the_way = job.state.is_failure or (job.state is JobState.AWAITED and is_running)
            if is_in_the_way and not (rule.allow_failure or rule.name in following):
                yield _of_job(guard, rule, job), job.url


def _of_job(guard: PresubmitGuard, rule: JobRule, job: JobProgress) -> Obstacle:
    name, why = rule.name, job.note.why if job.note else None
    kind, cause = _kind(job, why), explain(job.note) if job.note else _state_in_words(job)
    if job.awaits_rerun:
        return Obstacle(Kind.FAILING, name, "failed, and the service would have tried it again")
    if why in _FOR_THE_AUTHOR or (job.wait in (Wait.RUN, Wait.RUNNER) and kind is Kind.OTHER):
        return Obstacle(kind, name, cause)
    if fails_as_a_skip(job):
        lines = rule_lines(name, "allow_skip: true")
        return Obstacle(Kind.OTHER, name, SKIPPED, "If it may be skipped", lines)
    if why is Why.SKIPPED_SINCE:
        lines = rule_lines(name, "skip_clears: true")
        return Obstacle(Kind.OTHER, name, cause, "If a label or the title switches it off", lines)
    if rule.is_workflow:
        patterns = [each for found in guard.plan.discoveries for each in found.workflows]
        lines = f"workflows: {_yaml([*patterns, '!' + escaped(name.rpartition('/')[2])])}"
        return Obstacle(kind, name, cause, "If it should not count", lines)
    return Obstacle(kind, name, cause, "If it may fail", rule_lines(name, "allow_failure: true"))


def _kind(job: JobProgress, why: Why | None) -> Kind:
    if job.state is JobState.AWAITED or why in NEVER_HAD_ITS_TURN:
        return Kind.OTHER
    if job.state is JobState.NEVER_STARTED or why is Why.NOT_CREATED:
        return Kind.MISSING
    is_cancelled = job.status is Status.CANCELLED and why is not Why.TIMEOUT_MINUTES
    return Kind.OTHER if is_cancelled else Kind.FAILING


def _state_in_words(job: JobProgress) -> str:
    if job.state is JobState.FAILED and job.status is Status.CANCELLED:
        return "was cancelled"
    return STATES.get(job.state, "has not ended yet")


def _yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
