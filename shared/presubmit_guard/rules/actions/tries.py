"""What a job's tries in one lane add up to: the retries that it has spent, and its failures."""

from collections.abc import Iterable, Sequence

from presubmit_guard.rules.actions.history import attempts_gone_wrong, original
from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.actions.result import Date, Result
from presubmit_guard.rules.actions.workflow import results_for
from presubmit_guard.rules.model.note import Why
from presubmit_guard.rules.model.reason import FailedExecution
from presubmit_guard.rules.model.standing import Outcome
from presubmit_guard.rules.model.status import Status


def retries_spent(run: JudgedRun, result: Result) -> int:
    """How many of the run's earlier attempts count against this job's `max_attempts`.

    Each attempt in which the job went wrong counts. One in which another job kept it from running
    counts only while the job is still owed.
    """
    before = result.attempt if run is result.owner else run.run.latest.number
    spent = attempts_gone_wrong(run.run, run.jobs.get(result.name), before)
    for earlier in run.earlier_attempts if spent and result.outcome is not Outcome.OWED else ():
        own = results_for(result.name, earlier)
        if own and all(map(_was_kept_from_running, own)):
            spent.discard(earlier.run.latest.number)
    return len(spent)


def _was_kept_from_running(job: Result) -> bool:
    """Another job's trouble caused it to be skipped, never created, or cancelled by fail-fast. Any
    other cancellation uses up an attempt."""
    is_passed_over = job.status is Status.SKIPPED or not job.listed or job.why is Why.FAIL_FAST
    return job.outcome is Outcome.OWED and bool(job.blockers) and is_passed_over


def failures_among(results: Iterable[Result]) -> list[FailedExecution]:
    """A job that a partial re-run carried over is given as it first ran, since that has the log."""
    return [
        FailedExecution(first.id, first.reason, each.owner.run.id, each.name)
        for each in results
        if each.outcome is Outcome.FAILED and each.listed
        for first in [original(each.owner.jobs[each.name], each.listed)]
    ]


def failures_since_a_pass(lane: Sequence[JudgedRun], name: str) -> list[FailedExecution]:
    """In any attempt of these runs. A cancellation is left out, unless it was a timeout."""
    tries = [each.by_name.get(name, []) for run in lane for each in (*run.earlier_attempts, run)]
    passes = (twins for twins in tries if all(each.outcome is Outcome.PASSED for each in twins))
    last_pass = max((each.date for twins in passes for each in twins), default=Date())
    since = (each for twins in tries for each in twins if each.date > last_pass)
    return failures_among(each for each in since if each.has_failed_by_itself)
