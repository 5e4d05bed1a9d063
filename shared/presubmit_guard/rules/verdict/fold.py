"""From a guard, its records and the time, to the next guard and its events.

Every state and count is derived afresh from the records. The verdict is that of the first stage
that has not passed, so it does not depend on the order in which reports came.
"""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.event import Event, EventType, JobRequest, event_id
from presubmit_guard.rules.model.guard import (
    Following,
    PresubmitGuard,
    StageProgress,
    StageState,
    Verdict,
)
from presubmit_guard.rules.model.job import Job
from presubmit_guard.rules.model.plan import DISCOVERED, JobRule, Stage
from presubmit_guard.rules.model.proposal import PROPOSING_EVENTS
from presubmit_guard.rules.model.standing import Note, Why
from presubmit_guard.rules.text import cut, fingerprint, normal
from presubmit_guard.rules.verdict.facts import Facts, Record
from presubmit_guard.rules.verdict.pardon import Pardon
from presubmit_guard.rules.verdict.progress import Allowance, JobProgress, JobState, Moment, advance
from presubmit_guard.rules.verdict.requests import runs_to_repeat

# A lost webhook must not look like a timeout, so a followed guard's deadline waits for a poll,
# and this long at most.
_POLL_GRACE_MS = 5 * 60_000
_FAILED_OUTSIDE = 20
_DISCOVERED_JOB = JobProgress(requested=1)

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
    """`guard` holds the records to judge. `before` is the guard as it is stored, if its plan or
    its proposals have just been changed. `changed` are the records that are new since it was last
    folded, if that is known. It only saves work. `pardons` are the quarantines in force for its
    failed jobs."""
    before = before or guard
    now = max(now, guard.updated)  # A machine whose clock lags must not undo a timeout.
    facts = guard.facts()
    transitions: list[_Transition] = []
    if guard.is_planned and not guard.is_frozen:
        touched = None
        # A run bears on many jobs, and a job's own record on that job alone.
        if changed is not None and not (facts.runs or guard.plan.discoveries or guard.is_obsolete):
            touched = {normal(each.name) for each in changed if isinstance(each, Job)}
        guard, transitions = _judged(guard, facts, now, touched, pardons or {})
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
        guard = replace(guard, following=_following(guard.following, guard, before, facts))
    return replace(guard, is_frozen=guard.keeps_its_verdict, marked=False), events


def _judged(
    guard: PresubmitGuard,
    facts: Facts,
    now: int,
    touched: Collection[str] | None,
    pardons: Mapping[str, Pardon],
) -> tuple[PresubmitGuard, list[_Transition]]:
    overdue = now
    if guard.following:
        overdue = min(now, max(guard.following.polled, now - _POLL_GRACE_MS))
    moment = Moment(
        now,
        0 if guard.is_obsolete else overdue,
        may_retry=not guard.is_obsolete,
        touched=touched,
        allowance=Allowance(guard.plan.retry_budget, guard.retried),
        pardons=pardons,
        changes=guard.changes,
        carried={name: replace(each, covers=()) for each in guard.carried for name in each.covers},
    )
    guard = _with_discovered(guard, facts)
    judged = _advanced(guard, facts, moment)
    if moment.allowance.has_refunded:  # A job that was judged earlier may have been denied.
        judged = _advanced(guard, facts, moment)
    if judged.any_job_has(Why.BLOCKED) and (retried := runs_to_repeat(judged, facts)):
        judged = _advanced(guard, facts, replace(moment, retried_runs=retried.keys()))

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
        retried=tuple(moment.allowance.granted),
        failed_outside=tuple(
            cut(name, limits.NAME_BYTES) for name in facts.failed_outside()[:_FAILED_OUTSIDE]
        ),
        unplanned=tuple(
            cut(name, limits.NAME_BYTES) for name in unplanned[: limits.UNPLANNED_JOBS]
        ),
    ), transitions


def _with_discovered(guard: PresubmitGuard, facts: Facts) -> PresubmitGuard:
    if not guard.plan.discoveries:
        return replace(guard, has_too_many_jobs=False)
    rules, room = facts.discovered_rules(), limits.PLANNED_JOBS - sum(1 for _ in guard.plan.rules())
    stage = Stage(DISCOVERED, tuple(rules[:room]))
    old = guard.stages[-1] if guard.discovered else StageProgress()
    known = (
        {rule.name: job for rule, job in old.each_job(guard.discovered)} if guard.discovered else {}
    )
    new = replace(old, jobs=tuple(known.get(rule.name, _DISCOVERED_JOB) for rule in rules[:room]))
    return replace(
        guard,
        discovered=stage,
        stages=(*guard.stages[: len(guard.plan.stages)], new),
        has_too_many_jobs=len(rules) > room or not guard.has_all_records,
    )


def _advanced(guard: PresubmitGuard, facts: Facts, moment: Moment) -> PresubmitGuard:
    """The plan's stages take turns. The discovered one runs beside them."""
    is_judged = not (guard.plan.problem or guard.plan.unaccepted or guard.has_too_many_jobs)
    stages: list[StageProgress] = []
    for stage, old in guard.each_stage():
        has_turn = stage is guard.discovered or all(s.state is StageState.PASSED for s in stages)
        in_stage = moment if is_judged and has_turn else replace(moment, now=None)
        stages.append(_advance_stage(stage, old, facts, in_stage, guard.plan.fail_fast))
    states = {stage.state for stage in stages}
    verdict = Verdict.PENDING if StageState.RUNNING in states else Verdict.PASSED
    if not is_judged or StageState.FAILED in states:
        verdict = Verdict.FAILED
    return replace(guard, stages=tuple(stages), verdict=verdict)


def _advance_stage(
    stage: Stage, old: StageProgress, facts: Facts, moment: Moment, fail_fast: bool | None
) -> StageProgress:
    now = moment.now
    if stage.jobs is None:
        if now is None:
            return StageProgress(started=old.started)
        since = now if old.since is None else old.since
        late = since + stage.timeout_ms <= moment.overdue
        state = StageState.FAILED if late else StageState.RUNNING
        return StageProgress(state=state, since=since, started=old.started)

    touched = moment.touched if (now is None) == (old.state is StageState.WAITING) else None

    def is_unchanged(rule: JobRule, job: JobProgress) -> bool:
        if touched is None or job.note or job.override or normal(rule.name) in touched:
            return False
        return job.since is None or (job.deadline(rule) or 0) > moment.overdue

    jobs = tuple(
        job
        if is_unchanged(rule, job)
        else advance(rule, job, facts.job(rule.name), facts.standings(rule), moment)
        for rule, job in old.each_job(stage)
    )
    required = [job for rule, job in zip(stage.jobs, jobs, strict=True) if not rule.allow_failure]
    states = {job.state for job in required}
    remaining = JobState.AWAITED in states
    if any(state.is_timeout for state in states):  # What has no clock may be waiting for that job.
        remaining = any(job.state is JobState.AWAITED and not job.is_paused for job in required)
    if now is None:
        state = StageState.WAITING
    elif any(state.is_failure for state in states) and (fail_fast or not remaining):
        state = StageState.FAILED
    else:
        state = StageState.RUNNING if remaining else StageState.PASSED
    return StageProgress(state=state, jobs=jobs, started=old.started)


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
    """Only the first overrides and notes keep their text, or the guard could outgrow 1 MiB."""
    overrides = notes = 0

    def shortened(job: JobProgress) -> JobProgress:
        nonlocal overrides, notes
        if job.override and (overrides := overrides + 1) > limits.TEXTS_IN_GUARD:
            job = replace(job, override=replace(job.override, by="", reason=""))
        if job.excuse and (overrides := overrides + 1) > limits.TEXTS_IN_GUARD:
            job = replace(job, excuse=replace(job.excuse, by="", reason=""))
        if job.note and job.note.detail:
            has_room = (notes := notes + 1) <= limits.TEXTS_IN_GUARD
            detail = cut(job.note.detail, limits.NAME_BYTES) if has_room else ""
            job = replace(job, note=Note(job.note.why, detail))
        return job

    return tuple(replace(stage, jobs=tuple(map(shortened, stage.jobs))) for stage in stages)


def _following(
    old: Following, guard: PresubmitGuard, before: PresubmitGuard, facts: Facts
) -> Following:
    runs = sum(run.event in PROPOSING_EVENTS for run in facts.runs.values())
    has_news = guard.has_news_since(before)
    is_settled = guard.verdict is not Verdict.PENDING
    has_doubt = (
        (is_settled and has_news and not guard.is_obsolete)
        or (guard.verdict is Verdict.PASSED and before.verdict is not Verdict.PASSED)
        or (runs > old.proposing_runs and (is_settled or guard.is_obsolete))
        or (guard.any_job_has(Why.ASKING) and not before.any_job_has(Why.ASKING))
    )
    # A re-run can be sent once its run has ended, which no milestone shows.
    repeats = runs_to_repeat(guard, facts).values()
    ended = sorted((each.run.id, len(each.run.attempts)) for each in repeats if each.may_start)
    to_repeat = fingerprint(ended) if ended else 0
    is_owed = has_news or has_doubt or to_repeat not in (0, old.to_repeat)
    return replace(
        old,
        due=0 if is_owed else old.due,
        news=old.news + is_owed,
        doubts=old.doubts + has_doubt,
        proposing_runs=runs,
        to_repeat=to_repeat,
        awaits_a_run=any(lane.is_open for lane in facts.planned_lanes),
    )
