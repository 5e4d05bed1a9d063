"""How a job stands by its own record: from the API, LUCI and Cloud Build, or as a check."""

from collections.abc import Sequence
from operator import attrgetter

from msgspec.structs import replace

from presubmit_guard.rules.actions.triggers import COPIES
from presubmit_guard.rules.model.attempts import Attempt, latest_attempts
from presubmit_guard.rules.model.job import API, Execution, Job, Lane
from presubmit_guard.rules.model.reason import FailedExecution, Reason
from presubmit_guard.rules.model.standing import Outcome, Standing
from presubmit_guard.rules.model.status import Status

NOT_REPORTED = Standing(
    lane=API, ref=1, outcome=Outcome.RUNNING, status=Status.NEW, is_retryable=True
)

_DID_NOT_RUN = Status.SKIPPED, Status.CANCELLED


def of_reports(job: Job) -> list[Standing]:
    attempts = [each for each in latest_attempts(job.executions) if not each.lane.is_check]
    if len(attempts) > 1:
        attempts = [each for each in attempts if not _is_a_placeholder(each, attempts)]
        attempts = [each for each in attempts if not _ran_in_other_copy(each, attempts)]
    return list(map(_standing, attempts))


def of_check(job: Job, lane: Lane) -> Standing | None:
    """Of an App's check runs with one name, wait for the one that started last. Once that has
    ended, the finished one that changed last counts."""
    in_lane = sorted((e for e in job.executions if e.lane == lane), key=attrgetter("step_started"))
    # Keep only each check run's latest update.
    if not (runs := {each.run_id: each for each in in_lane}.values()):
        return None
    last = max(runs, key=attrgetter("run_started", "run_id"))
    if last.status.is_final:
        ended = (each for each in runs if each.status.is_final)
        last = max(ended, key=lambda each: (each.step_started or each.run_started, each.run_id))
    url, failures = last.details.url, [last] if last.status.went_wrong else ()
    return _standing(Attempt(lane, last.ref, last.status, last.run_started, 1, url, failures))


def _standing(attempt: Attempt) -> Standing:
    status, failures = attempt.status, list(map(_failed, attempt.failures))
    return Standing(
        lane=attempt.lane,
        ref=attempt.ref,
        outcome=_OUTCOMES.get(status, Outcome.FAILED),
        status=status,
        tries=attempt.ref if isinstance(attempt.ref, int) else attempt.tries,
        started=attempt.started,
        url=attempt.url,
        # A skip would only be skipped again, and another App's check is not ours to repeat.
        is_retryable=status is not Status.SKIPPED and not attempt.lane.is_check,
        is_infra=status is Status.INFRA_FAILURE,
        is_excusable=status.is_failure,
        failures=failures,
        uncleared=[*map(_failed, attempt.earlier_failures), *failures],
    )


def _failed(execution: Execution) -> FailedExecution:
    reason = Reason(excerpt=execution.details.summary or "")
    return FailedExecution(f"{execution.ref} {execution.step_id}", reason)


_OUTCOMES = {
    Status.NEW: Outcome.RUNNING,
    Status.IN_PROGRESS: Outcome.RUNNING,
    Status.SUCCEEDED: Outcome.PASSED,
    Status.NEUTRAL: Outcome.PASSED,
    Status.SKIPPED: Outcome.SKIPPED,
}


def _is_a_placeholder(attempt: Attempt, others: Sequence[Attempt]) -> bool:
    """Whether this is an early "attempt 1 is queued" report that the real run has replaced. A
    scheduler may send one before it knows the run's id or lane."""

    def carries_it_out(other: Attempt) -> bool:
        if other.lane == attempt.lane:
            return isinstance(other.ref, str)
        return attempt.lane == API and other.lane.source == API.source

    return attempt.ref == 1 and not attempt.status.is_final and any(map(carries_it_out, others))


def _ran_in_other_copy(attempt: Attempt, others: Sequence[Attempt]) -> bool:
    """Many repositories cancel or skip the `push` or the `pull_request` copy of a workflow."""
    lane = attempt.lane
    return attempt.status in _DID_NOT_RUN and any(
        lane.workflow and other.lane != lane and other.lane == replace(lane, event=other.lane.event)
        for other in others
        if other.lane.event in COPIES and other.status not in _DID_NOT_RUN
    )
