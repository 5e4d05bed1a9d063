"""When a summary job's pass must wait for the end of its run.

Say that someone cancels a run just after `build` has passed. GitHub may list `test` as skipped, and
an alls-green job that allows that skip then passes. Only the run's conclusion shows what happened.
"""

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
    others = (
        each
        for each in run.results
        if not (each is summary or _is_a_summary_that_always_runs(each))
    )
    has_gone_on = any(
        not e.status.is_final or (e.began and _end_of(e) > skipped_at) for e in others
    )
    return not has_gone_on or any(each.is_skipped_for_no_reason for each in skips)


def _is_a_summary_that_always_runs(job: Result) -> bool:
    """With `if: always()` it runs in a cancelled run too, so it says nothing either way."""
    return all(each.is_summary and each.has_status_function for each in job.outlines)


def _end_of(job: Result) -> int:
    return (job.listed and job.listed.ended) or 0
