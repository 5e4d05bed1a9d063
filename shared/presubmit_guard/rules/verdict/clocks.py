"""When a job's timeout starts, and the job's state once it expires."""

from collections.abc import Sequence

from msgspec.structs import replace

from presubmit_guard.rules.model.note import Note, Why
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.standing import Standing, Wait
from presubmit_guard.rules.model.status import Status


def with_clock(new: JobProgress, old: JobProgress, now: int | None) -> JobProgress:
    """A wait keeps its start until there is a new attempt, or something else to wait for.

    `now` is None in a stage whose turn has not come. No clock runs there, but a timeout stays.
    """
    is_same_wait = (
        new.attempt <= old.attempt
        and not new.run_started > old.run_started > 0
        and (new.wait is old.wait or (new.wait.uses_plan_timeout and old.wait.uses_plan_timeout))
    )
    if now is None:
        keeps_timeout = is_same_wait and old.state.is_timeout
        return replace(new, state=old.state, since=old.since) if keeps_timeout else new
    return replace(new, since=old.since if is_same_wait and old.since is not None else now)


def dated_back(
    new: JobProgress, old: JobProgress, standings: Sequence[Standing], earliest: int
) -> JobProgress:
    """An Actions job's start wakes no guard, so its clock goes by the time that GitHub gives."""
    is_first_seen = (
        new.wait is Wait.RUNNER and new.since != old.since and new.attempt <= old.attempt
    )
    starts = [each.job_started for each in standings if each.job_started]
    if not (is_first_seen and new.since and starts):
        return new
    return replace(new, since=min(new.since, max(earliest, *starts)))


def after_deadline(job: JobProgress) -> JobProgress:
    if job.wait is Wait.POSSIBLE_START:
        # Nothing started. A named job that had passed in its `push` run keeps that status.
        status = job.status if job.status.always_passes else Status.SKIPPED
        return replace(job, state=JobState.PASSED, status=status)
    is_running = job.status is Status.IN_PROGRESS and not job.is_unreported
    return replace(job, state=JobState.TIMED_OUT if is_running else JobState.NEVER_STARTED)


def awaiting_its_log(
    rule: JobRule, failed: JobProgress, old: JobProgress, now: int | None
) -> JobProgress:
    """A failure that its log may retry or excuse is held for a few minutes, so that the guard is
    not red in between. After that it has failed, and the log is still wanted."""
    is_same = old.key == failed.key
    since = old.since if is_same and old.wait is Wait.LOG and old.since is not None else now
    held = replace(failed, state=JobState.AWAITED, wait=Wait.LOG, since=since, note=None)
    has_failed = is_same and old.state is JobState.FAILED
    if now is None or has_failed or (held.deadline(rule) or 0) <= now:
        return replace(failed, wait=Wait.LOG, note=Note(Why.NO_LOG))
    return held


def holds_up_a_failure(job: JobProgress, has_timeout: bool) -> bool:
    """Whether a stage that has a failure still waits for this job. It does not wait for an
    approval, for a draft to be marked ready, or for another failure's log. After a timeout it waits
    for no run either, as the run may be waiting for the job that hung."""
    is_left = job.wait in (Wait.PERSON, Wait.LOG) or (has_timeout and job.wait is Wait.RUN)
    return job.state is JobState.AWAITED and not is_left
