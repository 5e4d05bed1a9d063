"""A summary job's outcome, which depends on the outcomes of the jobs that it needs."""

from presubmit_guard.rules.actions.result import Result
from presubmit_guard.rules.model.note import Why
from presubmit_guard.rules.model.run import Phase
from presubmit_guard.rules.model.standing import Outcome
from presubmit_guard.rules.model.status import Status


def sums_up_unknown_results(job: Result) -> bool:
    """A summary job's webhook can come before those of the jobs that it needs. And only the end
    of the run shows that one of those was never created."""
    judged = job.owner
    if judged.run.latest.phase is Phase.SEALED or not any(e.is_summary for e in job.outlines):
        return False
    lacks_one = not job.needs.isdisjoint(judged.unlisted)
    return lacks_one or not all(each.status.is_final for each in job.sums_up)


def settle_summary(summary: Result) -> None:
    """Corrects a summary job's outcome, once every job of its run has one."""
    if summary.outcome is Outcome.ECHO and _has_failed_for_a_skip(summary):
        summary.outcome, summary.why = Outcome.FAILED, None
    elif echoed := _echoed_by(summary):
        summary.outcome, summary.why, summary.blockers = Outcome.ECHO, Why.ECHO, echoed


def _has_failed_for_a_skip(summary: Result) -> bool:
    """Whether a skip alone would have failed this summary job. For example, `e2e` was skipped,
    and is not in alls-green's `allowed-skips`. Excusing another job then changes nothing."""
    run = summary.owner
    if not summary.status.is_failure or run.displaced_by:
        return False
    must_run = (run.calls.with_called([at]) for e in summary.outlines for at in e.must_run)
    jobs = (summary.in_its_leg(run.results_at(places)) for places in must_run)
    return any(job and all(e.outcome is Outcome.SKIPPED for e in job) for job in jobs)


def _echoed_by(summary: Result) -> list[Result]:
    """The jobs that this summary job echoes.

    If it is already an echo: its blockers, and the owed jobs that it needs which were skipped. If
    it passed: the jobs that it needs which are owed, timed out or were cancelled. A summary job can
    forgive a failure, but not a job that never finished.
    """
    wrong = [each for each in summary.sums_up if each.outcome >= Outcome.OWED]
    if summary.outcome is Outcome.ECHO:
        return [*summary.blockers, *(each for each in wrong if each.status is Status.SKIPPED)]
    return [e for e in wrong if summary.outcome is Outcome.PASSED and not e.status.is_failure]
