"""When a summary job's pass must wait for the end of its run.

Say that someone cancels a run just after `build` has passed. GitHub may list `test` as skipped, and
an alls-green job that allows that skip then passes. Only the run's conclusion shows what happened.
"""

from presubmit_guard.rules.actions.expressions import evaluate
from presubmit_guard.rules.actions.result import Result
from presubmit_guard.rules.model.standing import Outcome
from presubmit_guard.rules.model.status import Status


def may_pass_over_a_cancellation(summary: Result) -> bool:
    """Whether a job that this summary needs may have been skipped because the run was cancelled.

    We assume not if another job is unfinished, or ended after the skip. But a skipped job that has
    no `if`, and whose `needs` all passed, is always suspect.
    """
    run = summary.owner
    skips = [e for e in summary.sums_up if e.outcome is Outcome.SKIPPED and not e.is_ruled_out]
    attempt = run.run.attempt(summary.attempt)
    if not skips or (attempt and attempt.conclusion in (Status.SUCCEEDED, Status.FAILED)):
        return False
    skipped_at = max(map(_end_of, skips))
    others = (e for e in run.results if not (e is summary or _may_run_when_cancelled(e)))
    has_gone_on = any(
        not e.status.is_final or (e.began and _end_of(e) > skipped_at) for e in others
    )
    return not has_gone_on or any(each.is_skipped_for_no_reason for each in skips)


def _may_run_when_cancelled(job: Result) -> bool:
    """Whether its `if` may be true in a cancelled run, as `always()` is. Such a job does not show
    that the run is still going."""
    written = (each.condition for each in job.outlines if each.has_status_function)
    then = (each.replace("cancelled()", "true").replace("success()", "false") for each in written)
    return any(evaluate(each, {}) is not False for each in then)


def _end_of(job: Result) -> int:
    return (job.listed and job.listed.ended) or 0
