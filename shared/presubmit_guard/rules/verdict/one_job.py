"""From a job's standings and the time to its state: passed, excused, awaited or failed."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from presubmit_guard.rules.model.job import Job, Override, Rerun
from presubmit_guard.rules.model.note import Note, Why
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.progress import Excuse, JobProgress, JobState, Retries
from presubmit_guard.rules.model.standing import Standing, Wait
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import fingerprint, normal
from presubmit_guard.rules.verdict.clocks import run_out, with_clock
from presubmit_guard.rules.verdict.excuses import (
    Pardon,
    granted,
    is_excused,
    override_of_standing,
    still_valid,
)
from presubmit_guard.rules.verdict.reported import UNHEARD
from presubmit_guard.rules.verdict.retries import (
    Budget,
    attempt_number,
    counted,
    deserves_retry,
    has_lapsed,
    rerun_asked_for,
    with_answers,
)


class Aftermath(Struct, frozen=True):
    """From the first pass: which jobs are excused and which runs will be repeated. Owed and summary
    jobs depend on these."""

    excused: Collection[str]  # By name.
    repeated_runs: Collection[int]  # Repeating a run also repeats what its failures left owed.


class Moment(Struct, frozen=True):
    """What all the jobs of one fold share."""

    now: int | None  # None in a stage whose turn has not come: no clock runs in it.
    overdue: int  # Deadlines at or before this time have expired.
    may_retry: bool = True
    budget: Budget = field(default_factory=Budget)
    pardons: Mapping[str, Pardon] = {}
    changes: int = 0  # A fingerprint of the files that the commit changes.
    queue_overrides: Mapping[int, Override] = {}  # By the fingerprint of a job's name.
    aftermath: Aftermath | None = None  # None until the causes have been judged.


def advance(
    rule: JobRule, old: JobProgress, job: Job | None, standings: Sequence[Standing], moment: Moment
) -> JobProgress:
    if old.excuse:
        old = replace(old, excuse=still_valid(old.excuse, rule, moment.changes))
    overrides = moment.queue_overrides
    if overrides and (override := overrides.get(fingerprint(normal(rule.name)))):
        new = _timed(rule, old, job, standings, replace(moment, may_retry=False))
        # A workflow is still awaited, as only its end shows that no further job is coming.
        if new.state is JobState.PASSED or (new.state is JobState.AWAITED and rule.is_workflow):
            return new
        return replace(new, state=JobState.OVERRIDDEN, override=override, note=None)
    new = _timed(rule, old, job, standings, moment)
    if not (moment.pardons and new.is_excusable):
        return new
    excuse = granted(rule, new, counted(standings, new.retries), moment.pardons, moment.changes)
    if isinstance(excuse, Why):
        return replace(new, note=Note(excuse))
    return _timed(rule, replace(old, excuse=excuse), job, standings, moment)


def _timed(
    rule: JobRule, old: JobProgress, job: Job | None, standings: Sequence[Standing], moment: Moment
) -> JobProgress:
    retries = with_answers(old, job, standings)
    new = _worst(rule, old, job, standings, retries, moment)
    if new.state is not JobState.AWAITED or rule.allow_failure:
        return new
    new = with_clock(new, old, moment.now)
    if moment.now is None or (new.deadline(rule) or 0) > moment.overdue:
        return new
    if new.attempt < rule.max_attempts and new.wait.is_timed:
        retries = replace(retries, lapsed=new.attempt, unseen=retries.unseen + new.is_unreported)
        retry = _worst(rule, old, job, standings, retries, moment)
        if retry.attempt > new.attempt:
            if moment.budget.grants(rule.name, ("timeout", new.attempt)):
                return replace(retry, since=moment.now)
            new = replace(new, note=Note(Why.NO_RETRY_LEFT))
    return run_out(new)


def _worst(
    rule: JobRule,
    old: JobProgress,
    job: Job | None,
    standings: Sequence[Standing],
    retries: Retries,
    moment: Moment,
) -> JobProgress:
    """The job's state before any clock is looked at. Its worst standing decides."""
    standings = counted(standings, retries)
    weighed = [_weigh(rule, each, job, old.excuse, retries, moment) for each in standings]
    new = weighed[0]
    if len(weighed) > 1:
        new, deciding = max(zip(weighed, standings, strict=True), key=_badness)
        passed_elsewhere = any(each.status.always_passes for each in standings)
        if new.state is JobState.FAILED and passed_elsewhere and not new.note:
            lane = deciding.lane.event if deciding.run_id else str(deciding.lane)
            new = replace(new, note=Note(Why.OTHER_LANE, lane))
    if new.awaits_rerun and new.attempt > old.requested:
        reported = (each.key for each in standings if not (each.run_id or each is UNHEARD))
        retries = replace(retries, known=tuple(reported))
    return replace(new, requested=old.requested, retries=retries, excuse=old.excuse)


def _weigh(
    rule: JobRule,
    standing: Standing,
    job: Job | None,
    excuse: Excuse | None,
    retries: Retries,
    moment: Moment,
) -> JobProgress:
    """The state that one standing gives. The first that fits decides."""
    status, number = standing.status, attempt_number(standing, retries)
    override, rerun = override_of_standing(job, standing), rerun_asked_for(job, standing)
    shown = override and replace(override, number=0, covers=(), covers_next_run=False)
    is_asked_again = rerun is not None and not rerun.refusal
    is_unheard = standing is UNHEARD

    # Once attempt 2 has been asked for by number, a late pass of attempt 1 does not count.
    if standing.passes(rule.allow_skip) and not (is_asked_again and standing.is_numbered):
        return JobProgress(JobState.PASSED, status, number, False, override=shown)
    if override:
        attempt = max(number, override.number)
        is_unreported = is_unheard or (standing.is_numbered and attempt > number)
        return JobProgress(JobState.OVERRIDDEN, status, attempt, is_unreported, override=shown)
    if moment.aftermath and standing.echoes in moment.aftermath.excused:
        return JobProgress(JobState.PASSED, Status.NEUTRAL, number, False)
    if is_excused(standing, excuse) and not is_asked_again:
        return JobProgress(JobState.QUARANTINED, status, number, False, key=standing.key)
    if rerun and rerun.refusal and (standing.is_final or not standing.run_id):
        state = JobState.NEVER_STARTED if is_unheard else JobState.FAILED
        note = Note(Why.REFUSED, rerun.refusal)
        return JobProgress(
            state, status, rerun.number, is_unheard, note=note, key=standing.key, url=standing.url
        )
    return _unexcused(rule, standing, rerun if is_asked_again else None, retries, moment)


def _unexcused(
    rule: JobRule, standing: Standing, rerun: Rerun | None, retries: Retries, moment: Moment
) -> JobProgress:
    """It awaits its next attempt if it has one coming. Otherwise it is running, or has failed."""
    status, number, note = standing.status, attempt_number(standing, retries), standing.note
    next_attempt = rerun.number if rerun else 0
    may_retry = moment.may_retry
    if standing.causes and standing.is_final and not rerun:
        if moment.aftermath and standing.run_id in moment.aftermath.repeated_runs:
            return JobProgress(JobState.AWAITED, Status.NEW, number, False, wait=Wait.RUN)
        # Wait for the second pass, so that its cause gets `retry_budget` first.
        may_retry &= moment.aftermath is not None
    if may_retry and has_lapsed(standing, number, retries):
        next_attempt = max(next_attempt, retries.lapsed + 1)
    if may_retry and deserves_retry(rule, standing, number):
        if next_attempt or moment.budget.grants(rule.name, standing.key):
            next_attempt = max(next_attempt, number + 1)
        else:
            note = note or Note(Why.NO_RETRY_LEFT)
    if next_attempt:
        wait = standing.wait if standing.run_id else Wait.REPORT
        return JobProgress(JobState.AWAITED, status, next_attempt, wait=wait)
    if standing.is_final:
        return JobProgress(
            JobState.FAILED, status, number, False, note=note, key=standing.key, url=standing.url
        )
    return JobProgress(
        JobState.AWAITED,
        status,
        number,
        standing is UNHEARD,
        run_started=standing.started,
        note=note,
        wait=standing.wait,
        key=standing.key if standing.run_id else 0,
    )


_BADNESS = {
    JobState.PASSED: 0,
    JobState.OVERRIDDEN: 1,
    JobState.QUARANTINED: 1,
    JobState.AWAITED: 2,
}


def _badness(weighed: tuple[JobProgress, Standing]) -> tuple[int, ...]:
    """Among failures, one of the job's own comes before one that follows from another job's."""
    job, standing = weighed
    is_own = job.state.is_failure and not standing.causes
    return (
        _BADNESS.get(job.state, 3),
        is_own,
        job.awaits_rerun,
        job.wait,
        job.attempt,
        job.run_started,
        -job.status.rank,
    )
