"""GitHub's account of a run or a job, as a record. No I/O."""

from collections import defaultdict
from collections.abc import Iterable

from presubmit_guard.integrations.github.payloads import WorkflowJob, WorkflowRun
from presubmit_guard.integrations.times import epoch_ms
from presubmit_guard.rules import limits
from presubmit_guard.rules.run import Phase, Run, RunAttempt, RunExecution, RunJob
from presubmit_guard.rules.status import Status
from presubmit_guard.rules.text import cut, normal, whole_or_none

_CONCLUSIONS = {
    "success": Status.SUCCEEDED,
    "neutral": Status.NEUTRAL,
    "skipped": Status.SKIPPED,
    "cancelled": Status.CANCELLED,
    "stale": Status.CANCELLED,
    "timed_out": Status.INFRA_FAILURE,
    "startup_failure": Status.INFRA_FAILURE,
}


def to_run(run: WorkflowRun, sealed: bool = False) -> Run:
    """With the one attempt that `run` tells of, and without what only its file can tell."""
    started = epoch_ms(run.run_started_at)
    phase, conclusion = Phase.RUNNING, None
    if "action_required" in (run.status, run.conclusion) or run.status == "waiting":
        phase = Phase.AWAITING_APPROVAL
    elif run.status == "completed":
        phase, conclusion = Phase.SEALED if sealed else Phase.ENDED, _status(run.conclusion)
    updated = epoch_ms(run.updated_at) or started
    return Run(
        run.id,
        workflow_id=run.workflow_id,
        path=cut(run.path.partition("@")[0], limits.NAME_BYTES),
        event=run.event,
        branch=run.head_branch or "",
        created=epoch_ms(run.created_at) or started,
        attempts=(RunAttempt(run.run_attempt, started, updated, phase, conclusion),),
    )


def to_run_jobs(jobs: Iterable[WorkflowJob], listed: bool) -> list[RunJob]:
    twins: defaultdict[tuple[int, str], list[RunExecution]] = defaultdict(list)
    for job in jobs:
        if job.conclusion or job.status == "completed":
            status = _status(job.conclusion)
        else:
            status = Status.IN_PROGRESS if job.status == "in_progress" else Status.NEW
        twins[job.run_id, normal(cut(job.name, 2 * limits.NAME_BYTES))].append(
            RunExecution(
                job.run_attempt,
                job.id,
                status,
                epoch_ms(job.started_at),
                epoch_ms(job.completed_at),
                listed=listed and status is Status.SKIPPED,
                url=whole_or_none(job.html_url, limits.RUN_URL_BYTES),
            )
        )
    return [RunJob(run, name, executions=tuple(each)) for (run, name), each in twins.items()]


def _status(conclusion: str | None) -> Status:
    """A word that is not known must not pass."""
    return _CONCLUSIONS.get(conclusion or "", Status.FAILED)
