"""From a guard, its records and the time, to the next guard and its events.

A job gets its state from its records, and counts are never kept as running totals. What records
cannot tell, such as clocks, retries and excuses, is carried over from the old guard.
"""

from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.event import Event, EventType, JobRequest, event_id
from presubmit_guard.rules.model.guard import (
    PresubmitGuard,
    StageProgress,
    StageState,
    Verdict,
)
from presubmit_guard.rules.model.job import Job
from presubmit_guard.rules.model.note import Note
from presubmit_guard.rules.model.plan import Stage
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.run import Record
from presubmit_guard.rules.text import cut, normal
from presubmit_guard.rules.verdict.causes import causes
from presubmit_guard.rules.verdict.excuses import Pardon
from presubmit_guard.rules.verdict.facts import Facts
from presubmit_guard.rules.verdict.following import following
from presubmit_guard.rules.verdict.one_job import FoldContext
from presubmit_guard.rules.verdict.reasons import explained, with_wanted_logs
from presubmit_guard.rules.verdict.retries import Budget
from presubmit_guard.rules.verdict.stages import advanced, with_discovered

# A lost webhook must not look like a timeout. So with the GitHub App, a deadline fires only after
# GitHub has been polled, or this long after it was due.
_POLL_GRACE_MS = 5 * 60_000
_FAILED_OUTSIDE = 20

_STAGE_EVENTS = {
    StageState.PASSED: EventType.STAGE_PASSED,
    StageState.FAILED: EventType.STAGE_FAILED,
}
_GUARD_EVENTS = {
    Verdict.PASSED: EventType.GUARD_PASSED,
    Verdict.FAILED: EventType.GUARD_FAILED,
    Verdict.PENDING: EventType.GUARD_REOPENED,
}


class _Transition(Struct, frozen=True):
    type: EventType
    stage: str | None = None
    jobs: tuple[JobRequest, ...] | None = None


def fold(
    guard: PresubmitGuard,
    now: int,
    before: PresubmitGuard | None = None,
    changed: Sequence[Record] | None = None,
    pardons: Mapping[str, Pardon] | None = None,
) -> tuple[PresubmitGuard, list[Event]]:
    """`guard` holds the records to judge. `before` is the guard as it is stored. `changed` are
    the records that are new since it was last folded, if that is known. It only saves work.
    `pardons` are the quarantines in force for its failed jobs."""
    before = before or guard
    now = max(now, guard.updated)  # A machine whose clock lags must not undo a timeout.
    may_differ = guard.is_planned and (pardons or _may_differ(guard, before, now))
    if not may_differ and guard == before:  # A follow-up asks this several times in a row.
        return replace(guard, is_frozen=guard.keeps_its_verdict, marked=False), []
    facts = Facts(guard)
    transitions: list[_Transition] = []
    if may_differ and not guard.is_frozen:
        touched = None
        # Judge only the changed jobs, unless there are Actions runs: a run can affect any job.
        if changed is not None and not (facts.runs or guard.plan.discoveries or guard.is_obsolete):
            touched = {normal(each.name) for each in changed if isinstance(each, Job)}
        guard, transitions = _judged(guard, facts, now, touched, pardons or {})
    if may_differ:  # Even if it is frozen, since a log can come late or be erased.
        guard = replace(guard, explained=explained(guard, facts))
        if guard.following:
            guard = replace(guard, following=with_wanted_logs(guard.following, guard, facts, now))
        if _has_mended(before, guard):
            guard = replace(guard, mends=guard.mends + 1)
    if (guard.plan, guard.stages, guard.is_obsolete) != (
        before.plan,
        before.stages,
        before.is_obsolete,
    ):
        guard = replace(guard, updated=now)
    events = [
        Event(
            id=event_id(guard.commit, sequence),
            type=transition.type,
            sequence=sequence,
            repo=guard.commit.repo,
            sha=guard.commit.sha,
            pr=guard.plan.pr or 0,
            stage=transition.stage,
            jobs=transition.jobs,
        )
        for sequence, transition in enumerate(transitions, start=guard.sequence + 1)
    ]
    guard = replace(guard, sequence=guard.sequence + len(events))
    if guard.following:
        guard = replace(guard, following=following(guard.following, guard, before, facts))
    return replace(guard, is_frozen=guard.keeps_its_verdict, marked=False), events


def _has_mended(before: PresubmitGuard, guard: PresubmitGuard) -> bool:
    """Whether the check may list a job as failed, or as overridden, that no longer is."""
    lists = PresubmitGuard.failing_jobs, PresubmitGuard.overridden_jobs
    return any((was := jobs(before)) and not {*was} <= {*jobs(guard)} for jobs in lists)


def _may_differ(guard: PresubmitGuard, before: PresubmitGuard, now: int) -> bool:
    """Whether to judge again. A settled guard is left alone until its inputs change, so that
    upgrading the service does not change old verdicts."""
    judged_from = attrgetter(
        "revision_sum", "unfinished_seen", "plan", "proposals", "changes", "queue_overrides"
    )
    is_open = guard.verdict is Verdict.PENDING or (guard.deadline or now + 1) <= now
    return is_open or before.marked or judged_from(guard) != judged_from(before)


def _judged(
    guard: PresubmitGuard,
    facts: Facts,
    now: int,
    touched: Collection[str] | None,
    pardons: Mapping[str, Pardon],
) -> tuple[PresubmitGuard, list[_Transition]]:
    expired_up_to = now
    if guard.following:
        expired_up_to = min(now, max(guard.following.polled, now - _POLL_GRACE_MS))
    if guard.is_obsolete:  # Its clocks have stopped.
        expired_up_to = min(expired_up_to, guard.updated)
    context = FoldContext(
        now,
        expired_up_to,
        unchanged_since=guard.updated,
        may_retry=not guard.is_obsolete,
        budget=Budget(guard.plan.retry_budget, guard.retried),
        pardons=pardons,
        changes=guard.changes,
        queue_overrides={
            name: replace(each, covers=()) for each in guard.queue_overrides for name in each.covers
        },
    )
    guard = with_discovered(guard, facts)
    judged = advanced(guard, facts, context, touched)

    stages: list[StageProgress] = []
    transitions: list[_Transition] = []
    for (stage, new), old in zip(judged.each_stage(), guard.stages, strict=True):
        new, requests = _request_jobs(stage, new, now, stage is guard.discovered)
        stages.append(new)
        transitions += requests
        if new.state is not old.state and new.state in _STAGE_EVENTS:
            transitions.append(_Transition(_STAGE_EVENTS[new.state], stage.name))
    if judged.verdict is not guard.verdict:
        transitions.append(_Transition(_GUARD_EVENTS[judged.verdict]))
    unplanned = sorted(facts.unplanned() if guard.has_all_records else guard.unplanned)
    return replace(
        judged,
        stages=_within_text_limit(stages),
        causes=causes(judged, facts),
        failed_outside=tuple(
            cut(name, limits.NAME_BYTES) for name in facts.failed_outside()[:_FAILED_OUTSIDE]
        ),
        unplanned=tuple(
            cut(name, limits.NAME_BYTES) for name in unplanned[: limits.UNPLANNED_JOBS]
        ),
    ), transitions


def _request_jobs(
    stage: Stage, progress: StageProgress, now: int, is_discovered: bool
) -> tuple[StageProgress, list[_Transition]]:
    """Ask CI for all of a stage's jobs as it starts, and later for each new attempt, once.
    What was discovered has started by itself."""
    starting = progress.started is None
    if stage.jobs is None or (starting and progress.state is StageState.WAITING):
        return progress, []
    requests: list[JobRequest] = []
    jobs: list[JobProgress] = []
    for rule, job in progress.each_job(stage):
        unheard = job.state is JobState.AWAITED and job.is_unreported
        if (starting and not is_discovered) or (unheard and job.attempt > job.requested):
            requests.append(JobRequest(rule.name, job.attempt))
            job = replace(job, requested=job.attempt)
        jobs.append(job)
    if not (starting or requests):
        return progress, []
    kind = EventType.STAGE_STARTED if starting else EventType.JOBS_REQUESTED
    progress = replace(progress, jobs=tuple(jobs), started=now if starting else progress.started)
    return progress, [_Transition(kind, stage.name, tuple(requests))]


def _within_text_limit(stages: Sequence[StageProgress]) -> tuple[StageProgress, ...]:
    """Only the first overrides, notes and links keep their text, so that the guard stays small."""
    overrides = notes = links = 0

    def shortened(job: JobProgress) -> JobProgress:
        nonlocal overrides, notes, links
        if job.override and (overrides := overrides + 1) > limits.TEXTS_IN_GUARD:
            job = replace(job, override=replace(job.override, by="", reason=""))
        if job.excuse and (overrides := overrides + 1) > limits.TEXTS_IN_GUARD:
            job = replace(job, excuse=replace(job.excuse, by="", reason=""))
        if job.url and (links := links + 1) > limits.TEXTS_IN_GUARD:
            job = replace(job, url=None)
        if job.note and job.note.detail:
            has_room = (notes := notes + 1) <= limits.TEXTS_IN_GUARD
            detail = cut(job.note.detail, limits.NAME_BYTES) if has_room else ""
            job = replace(job, note=Note(job.note.why, detail))
        return job

    return tuple(replace(stage, jobs=tuple(map(shortened, stage.jobs))) for stage in stages)
