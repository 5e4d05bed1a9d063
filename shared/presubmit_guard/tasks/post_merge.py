"""A workflow run on a guarded branch, as a commit of that branch and its tasks.

The judge of a pull request's runs says what became of each job. Here a later push is what
displaces a run.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.history import own_executions
from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.actions.result import WHOLE_RUN, Result
from presubmit_guard.rules.actions.scope import Scope
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import NO_PLAN
from presubmit_guard.rules.model.reason import WantedLog
from presubmit_guard.rules.model.run import Phase, Run, RunJob, job_name
from presubmit_guard.rules.model.standing import Outcome
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.units import DAY_MS
from presubmit_guard.tasks.branch_commit import BranchCommit, BranchRun, RunState
from presubmit_guard.tasks.task import Fault, Task, TaskKey, TaskReport, TaskResult

_GENERATED_LEG_MS = 14 * DAY_MS
_RESULTS = {
    Outcome.PASSED: TaskResult.PASSED,
    Outcome.SKIPPED: TaskResult.SKIPPED,
    Outcome.FAILED: TaskResult.FAILED,
}


def as_of(run: Run, number: int) -> Run:
    """Without its later attempts."""
    return replace(run, attempts=tuple(each for each in run.attempts if each.number <= number))


def place_of(commit: Commit, run: Run, now: int, state: RunState = RunState.OPEN) -> BranchCommit:
    """GitHub's times are in whole seconds, in which a queue can merge twice. Run ids rise."""
    ms, tie = divmod(run.id % 1_000_000, 1000)
    at = BranchCommit(commit=commit, branch=run.branch, time=run.created + ms, tie=tie)
    own = BranchRun(run.id, run.latest.number, run.path, at.place, run.latest.started, state)
    return replace(at, runs=(own,), due=now + limits.LAG_MS)


class PushRun:
    """A run's latest attempt, with some of its jobs. With `is_whole`, it has ended and these are
    all. `others` are the runs of its file that may have displaced it."""

    def __init__(
        self, run: Run, jobs: Sequence[RunJob], is_whole: bool = False, others: Sequence[Run] = ()
    ) -> None:
        attempt = replace(run.latest, phase=Phase.SEALED if is_whole else Phase.RUNNING)
        self.run, self._is_whole = replace(run, attempts=(*run.attempts[:-1], attempt)), is_whole
        self._title = run.names[0] if run.names else run.path
        context, by_name = Scope((), NO_PLAN).context_of(run), {job.name: job for job in jobs}
        self._judged = JudgedRun(self.run, by_name, run.outline, context, others)
        # A job's own concurrency group can cancel it long after the later push.
        later = (each for each in others if each.id > run.id and each.created <= attempt.updated)
        self._is_overtaken = run.outline.may_displace and any(later)

    @property
    def state(self) -> RunState:
        is_short = any(e.outcome is Outcome.OWED or not e.listed for e in self._judged.results)
        return RunState.CUT_SHORT if is_short else RunState.WHOLE

    @property
    def was_cancelled_by_hand(self) -> bool:
        """Whether a job was cancelled that none of the `others` can have displaced."""
        return any(self._verdict(each)[1] is Fault.CANCELLED for each in self._judged.results)

    def task_reports(self, place: BranchCommit) -> list[TaskReport]:
        """A task's attempt is its run's. A job that a partial re-run only carries over has none."""
        reports = [each for job in self._judged.jobs.values() for each in self._of_job(place, job)]
        own = self._judged.by_name.get(WHOLE_RUN, ())
        if any(each.outcome is Outcome.FAILED for each in own):
            attempt = self.run.latest
            report = self._report(place, self._title, attempt.number, Status.INFRA_FAILURE)
            times = {"start_time": attempt.started, "end_time": attempt.updated}
            result, fault = TaskResult.FAILED, Fault.RUN_FAILED
            reports.append(replace(report, result=result, fault=fault, url=self.run.url, **times))
        return [each for each in reports if each.key.attempt <= limits.ATTEMPTS]

    def lacks(self, name: str, last_failed: int) -> bool:
        """Whether this run shows that its workflow no longer has the task of this name. A job that
        was skipped or kept from running may still be there."""
        judged = self._judged
        listed = [each for each in judged.results if self._name(each.name) == name]
        if listed:
            return all(map(self._is_off, listed))
        job = name.removeprefix(f"{self._title} / ")
        if job == name:  # It is a run's own failure, or the workflow has been renamed.
            return judged.really_ran
        if not judged.file.jobs:
            return judged.conclusion is Status.SUCCEEDED
        kin = [each for each in judged.results_like(job) if not each.is_ruled_out]
        # A matrix that is made from the changed files leaves out the legs that a push spares.
        is_recent = self.run.created - last_failed < _GENERATED_LEG_MS
        outlines = (judged.file.jobs[at] for at in judged.places.of(job))
        may_come_back = is_recent and any(each.is_generated for each in outlines)
        return not (kin and may_come_back) and not any(_may_stand_for(each, job) for each in kin)

    def _is_off(self, job: Result) -> bool:
        """Whether no push that goes well would run it."""
        if job.outcome is not Outcome.SKIPPED:
            return False
        conditions = [each.condition for each in job.outlines]
        # Such as a notifier with `if: failure()`. A path filter would read a job's outputs.
        awaits_a_failure = all("failure" in each and "outputs" not in each for each in conditions)
        has_gone_well = self._judged.conclusion is Status.SUCCEEDED
        return job.is_ruled_out or (awaits_a_failure and has_gone_well)

    def _of_job(self, place: BranchCommit, job: RunJob) -> Iterable[TaskReport]:
        for number, executions in own_executions(self.run, job).items():
            worst = max(executions, key=lambda each: each.status.rank)
            has_begun = worst.status not in (Status.NEW, Status.SKIPPED)
            report = replace(
                self._report(place, self._name(job.name), number, worst.status),
                queue_time=worst.queued,
                start_time=worst.started if has_begun else None,
                end_time=worst.ended,
                url=worst.url,
                step=worst.reason.step or None,
                excerpt=worst.reason.excerpt,
            )
            # With any jobs of the same name that a partial re-run has only carried over.
            twins = [e for e in self._judged.by_name.get(job.name, ()) if e.attempt <= number]
            is_listed = any(each.listed in executions for each in twins)
            yield self._as_judged(report, twins) if is_listed else report

    def _as_judged(self, report: TaskReport, twins: Sequence[Result]) -> TaskReport:
        worst = max(twins, key=lambda each: (each.outcome, each.status.rank))
        result, fault = self._verdict(worst)
        return replace(
            report,
            status=Status.INFRA_FAILURE if fault else worst.status,
            result=result,
            fault=fault,
            # A job that was only stopped has no failed step, and its log is not worth reading.
            step=report.step if fault or worst.status.is_failure else None,
            # It has `continue-on-error`, so it counts apart.
            bringup=worst.status.is_failure and worst.outcome is Outcome.PASSED,
            is_summary=worst.is_summary,
        )

    def _verdict(self, job: Result) -> tuple[TaskResult, Fault | None]:
        result = _RESULTS.get(job.outcome, TaskResult.UNTESTED)
        if job.status.is_failure and not self._is_whole and _may_be_forgiven(job):
            return TaskResult.UNTESTED, None
        if job.status.is_failure:
            return TaskResult.FAILED if result is TaskResult.PASSED else result, None
        if job.status.always_passes:
            return result if self._is_whole or not _has_twins(job) else TaskResult.UNTESTED, None
        if job.has_timed_out and result is TaskResult.FAILED:
            return result, Fault.TIMED_OUT
        # Why a job was skipped or cancelled shows only in the whole of the attempt that ran it.
        if not self._is_whole or job.attempt != self.run.latest.number:
            return TaskResult.UNTESTED, None
        if job.got_no_runner:
            return TaskResult.FAILED, Fault.NO_RUNNER
        if self._is_overtaken and all(each.timeout_ms for each in job.outlines):
            return TaskResult.UNTESTED if result is TaskResult.FAILED else result, None
        return result, Fault.CANCELLED if result is TaskResult.FAILED else None

    def _report(self, place: BranchCommit, name: str, number: int, status: Status) -> TaskReport:
        key = TaskKey(place.commit, name, number, place.branch if place.is_apart else None)
        return TaskReport(key=key, status=status, branch=place.branch, workflow=self.run.path)

    def _name(self, job: str) -> str:
        return self._title if job == WHOLE_RUN else job_name(self._title, job)


def _has_twins(job: Result) -> bool:
    """Jobs of the same name, which may yet fail."""
    return len(job.places) > 1 or any(each.has_legs_of_one_name for each in job.outlines)


def _may_be_forgiven(job: Result) -> bool:
    """Its `continue-on-error` is an expression, so only its run's conclusion will tell."""
    outlines = job.outlines if job.places else ()
    return any(each.continues_on_error is None and not each.calls_a_workflow for each in outlines)


def _may_stand_for(result: Result, job: str) -> bool:
    """A matrix or a call that never starts is listed under its written name, not by its legs."""
    if result.outcome is Outcome.SKIPPED:
        start, has_expression, _ = result.name.partition("${{")
        return job.startswith(start.rstrip() if has_expression else (f"{start} (", f"{start} / "))
    return result.outcome is Outcome.OWED


def logs_to_read(
    jobs: Sequence[RunJob], unread: Sequence[Task], of_commit: Sequence[Task]
) -> list[WantedLog]:
    """Of the `unread` tasks of these jobs, those that are among the commit's first failures."""
    failed = {t.url: t for t in (*of_commit, *unread) if t.status.went_wrong and t.step}
    in_order = sorted(failed.values(), key=lambda task: task.end_time or 0)
    urls = {task.url for task in in_order[: limits.LOGS_PER_COMMIT] if task in unread}
    return [
        WantedLog(job.run_id, job.name, each.id)
        for job in jobs
        for each in job.executions
        if each.url and each.url in urls
    ]
