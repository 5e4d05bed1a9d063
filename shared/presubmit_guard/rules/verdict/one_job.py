"""From a job's standings and the time to its state: passed, excused, awaited or failed."""

from collections.abc import Collection, Mapping, Sequence, Set

from msgspec import Struct, field
from msgspec.structs import replace

from presubmit_guard.rules.model.job import Job, Override, Rerun
from presubmit_guard.rules.model.note import Note, Why
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.progress import Excuse, JobProgress, JobState, Retries
from presubmit_guard.rules.model.standing import Outcome, Standing, Wait
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import fingerprint, normal
from presubmit_guard.rules.verdict.clocks import (
    after_deadline,
    awaiting_its_log,
    dated_back,
    with_clock,
)
from presubmit_guard.rules.verdict.excuses import (
    Pardon,
    granted,
    is_excused,
    may_match_once_read,
    override_of_standing,
    still_valid,
)
from presubmit_guard.rules.verdict.reported import NOT_REPORTED
from presubmit_guard.rules.verdict.retries import (
    Budget,
    attempt_number,
    counted,
    deserves_retry,
    has_a_retry,
    rerun_asked_for,
    was_retried_after_timeout,
    with_replaced_attempts,
)


class FirstPass(Struct, frozen=True):
    """From the first pass: which jobs are excused and which runs will be repeated. Owed and summary
    jobs depend on these."""

    excused: Collection[str]  # By name.
    repeated_runs: Collection[int]  # Repeating a run also repeats what its failures left owed.
    # The jobs whose log may yet excuse or retry them, and of those, the ones that it may retry.
    undecided: Collection[str]
    may_be_retried: Set[str]


class FoldContext(Struct, frozen=True):
    """What all the jobs of one fold share."""

    now: int | None  # None in a stage whose turn has not come: no clock runs in it.
    expired_up_to: int  # Deadlines at or before this time have expired.
    unchanged_since: int | None = None  # When the guard last changed. None as a stage starts.
    may_retry: bool = True
    budget: Budget = field(default_factory=Budget)
    pardons: Mapping[str, Pardon] = {}
    changes: int = 0  # A fingerprint of the files that the commit changes.
    queue_overrides: Mapping[int, Override] = {}  # By the fingerprint of a job's name.
    first_pass: FirstPass | None = None  # None until the causes have been judged.


def advance(
    rule: JobRule,
    old: JobProgress,
    job: Job | None,
    standings: Sequence[Standing],
    context: FoldContext,
) -> JobProgress:
    if old.excuse:
        old = replace(old, excuse=still_valid(old.excuse, rule, context.changes))
    overrides = context.queue_overrides
    of_its_pull = overrides.get(fingerprint(normal(rule.name))) if overrides else None
    if of_its_pull and of_its_pull.through_queue:
        new = _timed(rule, old, job, standings, replace(context, may_retry=False))
        # A workflow is still awaited, as only its end shows that no further job is coming.
        if new.state is JobState.PASSED or (new.state is JobState.AWAITED and rule.is_workflow):
            return new
        return replace(new, state=JobState.OVERRIDDEN, override=of_its_pull, note=None)
    new = _timed(rule, old, job, standings, context)
    if context.pardons and new.is_excusable:
        current = counted(standings, new.retries)
        excuse = granted(rule, new, current, context.pardons, context.changes)
        if isinstance(excuse, Why):
            new = replace(new, note=Note(excuse))
        else:
            new = _timed(rule, replace(old, excuse=excuse), job, standings, context)
    if new.state is JobState.FAILED and any(_awaits_a_log(rule, e, context) for e in standings):
        return awaiting_its_log(rule, new, old, context.now)
    return _noting_a_take_back(new, job.last_override if job else None, of_its_pull)


def _noting_a_take_back(
    new: JobProgress, own: Override | None, of_its_pull: Override | None
) -> JobProgress:
    """Tells the author why a check that was green is red again."""
    last = own if own and new.key in own.covers else of_its_pull
    is_plain_failure = new.state is JobState.FAILED and new.status.is_failure and not new.note
    if last and last.takes_back and is_plain_failure:
        return replace(new, note=Note(Why.TAKEN_BACK, f"{last.by}: {last.reason}"))
    return new


def _awaits_a_log(rule: JobRule, standing: Standing, context: FoldContext) -> bool:
    """Whether a log that has not been read yet may still retry or excuse this result."""
    first = context.first_pass
    if first and (standing.echoes in first.undecided or first.may_be_retried & {*standing.causes}):
        return True
    if rule.allow_failure:
        return False
    may_retry = context.may_retry and has_a_retry(rule, standing, standing.tries)
    if (
        may_retry
        and rule.retry_matching
        and may_match_once_read(rule.retry_matching, standing.failures)
    ):
        return True
    pardon = context.pardons.get(normal(standing.echoes or rule.name))
    return pardon is not None and pardon.may_yet_match(rule, standing)


def _timed(
    rule: JobRule,
    old: JobProgress,
    job: Job | None,
    standings: Sequence[Standing],
    context: FoldContext,
) -> JobProgress:
    retries = with_replaced_attempts(old, job, standings)
    new = _worst(rule, old, job, standings, retries, context)
    if new.state is JobState.OVERRIDDEN:
        # Keep the old clock, so that taking back the override restores a timeout.
        return replace(new, since=old.since, run_started=old.run_started, wait=old.wait)
    if new.state is not JobState.AWAITED or rule.allow_failure:
        return new
    new = with_clock(new, old, context.now)
    if context.unchanged_since and old.wait in (Wait.RUN, Wait.REPORT):
        new = dated_back(new, old, standings, context.unchanged_since)
    if context.now is None or (new.deadline(rule) or 0) > context.expired_up_to:
        return new
    if new.attempt < rule.max_attempts and new.wait.uses_plan_timeout and not rule.retry_matching:
        retries = replace(retries, lapsed=new.attempt, unseen=retries.unseen + new.is_unreported)
        retry = _worst(rule, old, job, standings, retries, context)
        if retry.attempt > new.attempt:
            if context.budget.grants(rule.name, ("timeout", new.attempt)):
                return replace(retry, since=context.now)
            new = replace(new, note=Note(Why.NO_RETRY_LEFT))
    return after_deadline(new)


def _worst(
    rule: JobRule,
    old: JobProgress,
    job: Job | None,
    standings: Sequence[Standing],
    retries: Retries,
    context: FoldContext,
) -> JobProgress:
    """The job's state before any clock is looked at. Its worst standing decides."""
    standings = counted(standings, retries)
    weighed = [_weigh(rule, each, job, old.excuse, retries, context) for each in standings]
    new = weighed[0]
    if len(weighed) > 1:
        pairs = list(zip(weighed, standings, strict=True))
        if any(each.awaits_rerun for each in weighed):
            pairs = [each for each in pairs if not _may_be_paid_by_a_rerun(*each)]
        new, deciding = max(pairs, key=_badness)
        passed_elsewhere = any(each.status.always_passes for each in standings)
        if new.state is JobState.FAILED and passed_elsewhere and not new.note:
            lane = deciding.lane.event if deciding.run_id else str(deciding.lane)
            new = replace(new, note=Note(Why.OTHER_LANE, lane))
    if new.awaits_rerun and new.attempt > old.requested:
        reported = (each.key for each in standings if not (each.run_id or each is NOT_REPORTED))
        retries = replace(retries, known=tuple(reported))
    return replace(new, requested=old.requested, retries=retries, excuse=old.excuse)


def _may_be_paid_by_a_rerun(job: JobProgress, standing: Standing) -> bool:
    """Whether this is a summary job's failure that only echoes an owed job. A re-run that is
    already on its way may run that job."""
    return job.state.is_failure and bool(standing.echoes) and standing.outcome is Outcome.OWED


def _weigh(
    rule: JobRule,
    standing: Standing,
    job: Job | None,
    excuse: Excuse | None,
    retries: Retries,
    context: FoldContext,
) -> JobProgress:
    """The state that one standing gives. The first that fits decides."""
    status, number = standing.status, attempt_number(standing, retries)
    override, rerun = override_of_standing(job, standing), rerun_asked_for(job, standing)
    shown = override and replace(override, number=0, covers=(), covers_next_run=False, kept_by=())
    is_asked_again = rerun is not None and not rerun.refusal
    is_not_reported = standing is NOT_REPORTED

    # Once attempt 2 has been asked for by number, a late pass of attempt 1 does not count.
    if standing.passes(rule.allow_skip) and not (is_asked_again and standing.is_numbered):
        return JobProgress(JobState.PASSED, status, number, False, override=shown)
    if override:
        attempt = max(number, override.number)
        is_unreported = is_not_reported or (standing.is_numbered and attempt > number)
        return JobProgress(JobState.OVERRIDDEN, status, attempt, is_unreported, override=shown)
    if context.first_pass and standing.echoes in context.first_pass.excused:
        return JobProgress(JobState.PASSED, Status.NEUTRAL, number, False)
    if is_excused(standing, excuse) and not is_asked_again:
        return JobProgress(JobState.QUARANTINED, status, number, False, key=standing.key)
    if rerun and rerun.refusal and (standing.is_final or not standing.run_id):
        state = JobState.NEVER_STARTED if is_not_reported else JobState.FAILED
        note = Note(Why.REFUSED, rerun.refusal)
        return JobProgress(
            state,
            status,
            rerun.number,
            is_not_reported,
            note=note,
            key=standing.key,
            url=standing.url,
        )
    return _unexcused(rule, standing, rerun if is_asked_again else None, retries, context)


def _unexcused(
    rule: JobRule, standing: Standing, rerun: Rerun | None, retries: Retries, context: FoldContext
) -> JobProgress:
    """It awaits its next attempt if it has one coming. Otherwise it is running, or has failed."""
    status, number, note = standing.status, attempt_number(standing, retries), standing.note
    next_attempt = rerun.number if rerun else 0
    may_retry = context.may_retry
    if standing.causes and standing.is_final and not rerun:
        if context.first_pass and standing.run_id in context.first_pass.repeated_runs:
            return JobProgress(JobState.AWAITED, Status.NEW, number, False, wait=Wait.RUN)
        # Wait for the second pass, so that its cause gets `retry_budget` first.
        may_retry &= context.first_pass is not None
    if may_retry and was_retried_after_timeout(standing, number, retries):
        next_attempt = max(next_attempt, retries.lapsed + 1)
    if may_retry and deserves_retry(rule, standing, number):
        if next_attempt or context.budget.grants(rule.name, standing.key):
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
        standing is NOT_REPORTED,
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
