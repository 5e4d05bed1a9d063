"""Actions runs of a push to a guarded branch, as that commit's tasks.

This follows the storing of the run itself, so a failure here holds up no verdict.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from presubmit_guard.clock import Clock
from presubmit_guard.integrations.github import lag
from presubmit_guard.integrations.github.logs import Logs
from presubmit_guard.integrations.github.payloads import WorkflowJob, WorkflowRun
from presubmit_guard.integrations.github.plans import Planner
from presubmit_guard.integrations.github.runs import Runs
from presubmit_guard.integrations.github.translate import to_branch_commit, to_run, to_run_jobs
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import NO_PLAN
from presubmit_guard.rules.model.run import Run, RunJob
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.remembering import MIB, Recent
from presubmit_guard.rules.text import digest
from presubmit_guard.storage.no_cache import FallbackCache
from presubmit_guard.tasks.branch_commit import BranchCommit, RunState
from presubmit_guard.tasks.branches import Branches
from presubmit_guard.tasks.breakage import Breakage
from presubmit_guard.tasks.breakages import Breakages
from presubmit_guard.tasks.post_merge import PushRun, as_of, logs_to_read, place_of
from presubmit_guard.tasks.service import TaskService

_GUARDED_TTL_MS = 10 * 60_000


class PostMerge:
    def __init__(
        self,
        runs: Runs,
        logs: Logs,
        planner: Planner,
        tasks: TaskService,
        branches: Branches,
        breakages: Breakages,
        cache: FallbackCache,
        clock: Clock,
    ) -> None:
        self._logs = logs
        self._runs = runs
        self._planner = planner
        self._tasks = tasks
        self._branches = branches
        self._breakages = breakages
        self._cache = cache
        self._clock = clock
        # The ids of runs that are not post-merge, to save their jobs a read.
        self._other_runs: Recent[int, bool] = Recent(4 * MIB)

    def jobs_changed(self, commit: Commit, told: Sequence[WorkflowJob]) -> None:
        """All of one attempt."""
        if run := self._post_merge_run(commit, told[0].run_id):
            run, jobs = as_of(run, told[0].run_attempt), to_run_jobs(told)
            self._report(self._place(commit, run), PushRun(run, jobs), jobs)

    def run_changed(
        self,
        commit: Commit,
        told: WorkflowRun,
        listed: Sequence[WorkflowJob],
        on_branch: Sequence[Run] | None = None,
    ) -> None:
        """`listed` are its jobs, if GitHub has just been asked for them. `on_branch` are the
        branch's newest runs. Only with those can a cancellation be put down to a person."""
        if not self._is_post_merge(commit, to_run(told)):
            return
        run, now = as_of(self._runs.stored(commit, told.id), told.run_attempt), self._clock.now_ms()
        place = self._breakages.add_commit(to_branch_commit(place_of(commit, run, now), told))
        if told.status == "completed" and not self._end(place, run, listed, on_branch):
            self._branches.poll_by(place, now + limits.LAG_MS)

    def follows(self, commit: Commit, run_id: int) -> bool:
        return self._post_merge_run(commit, run_id) is not None

    def log_read(self, commit: Commit, job: RunJob) -> None:
        if run := self._post_merge_run(commit, job.run_id):
            place = self._place(commit, run)
            for number in {
                each.attempt for each in job.executions if each.reason.excerpt is not None
            }:
                own = replace(
                    job, executions=tuple(e for e in job.executions if e.attempt == number)
                )
                self._tasks.report_tasks(PushRun(as_of(run, number), [own]).task_reports(place))

    def _end(
        self,
        place: BranchCommit,
        run: Run,
        listed: Sequence[WorkflowJob] = (),
        on_branch: Sequence[Run] | None = None,
    ) -> bool:
        """Judge an attempt that has ended. False if that takes more than GitHub has told so far."""
        asked = self._clock.now_ms()
        jobs = to_run_jobs(listed or self._runs.jobs_of(place.commit, run.id, run.latest.number))
        others = [*self._rivals(place, run), *(e for e in on_branch or () if e.file == run.file)]
        judged = PushRun(run, jobs, is_whole=True, others=others)
        may_be_displaced = judged.was_cancelled_by_hand and on_branch is None
        if may_be_displaced or not lag.is_whole(judged.run, jobs, NO_PLAN, asked):
            self._report(place, PushRun(run, jobs), jobs)
            return False
        self._report(place, judged, jobs)
        # The run counts as judged only once all else is stored, or a death here would lose that.
        ended = place_of(place.commit, judged.run, asked, judged.state)
        self._drop_what_it_lacks(place, judged)
        self._branches.add(replace(ended, due=None))
        # While its run was open, this commit was a suspect for whatever broke after it.
        broke_later = (e.name for e in self._failing(place, run) if e.since.place > place.place)
        self._breakages.revise(place, list(broke_later))
        return True

    def _drop_what_it_lacks(self, place: BranchCommit, judged: PushRun) -> None:
        run = judged.run
        latest = {each.name: each.marks[0].at for each in self._failing(place, run)}
        failing = {name: at.time for name, at in latest.items() if at.place <= place.place}
        if lacking := [name for name, time in failing.items() if judged.lacks(name, time)]:
            self._breakages.drop(place, lacking, run.latest.number)
        # A later commit's run may have ended first, and be without a job that has only now failed.
        later = (
            (commit, each)
            for commit in self._branches.newest(place.commit.repo, place.branch)
            for each in commit.latest_runs
            if commit.place > place.place and each.workflow == run.path
            if each.state is not RunState.OPEN
        )
        if len(lacking) < len(failing) and (newest := next(later, None)):
            commit, each = newest
            if (stored := self._runs.stored(commit.commit, each.id)).attempt(each.attempt):
                self._end(commit, as_of(stored, each.attempt))

    def _failing(self, place: BranchCommit, run: Run) -> list[Breakage]:
        """Of the run's workflow."""
        failing = self._breakages.failing(place.commit.repo, place.branch)
        return [each for each in failing if each.workflow == run.path]

    def _rivals(self, place: BranchCommit, run: Run) -> list[Run]:
        """The stored runs of its file that began while a cancelled run was under way."""
        if run.latest.conclusion is not Status.CANCELLED:
            return []
        found = (
            self._runs.stored(commit.commit, each.id)
            for commit in self._branches.newest(place.commit.repo, place.branch)
            for each in commit.runs
            if each.workflow == run.path and each.id != run.id
            if run.latest.started <= each.started <= run.latest.updated
        )
        return [each for each in found if each.attempts]

    def _report(self, place: BranchCommit, run: PushRun, jobs: Sequence[RunJob]) -> None:
        """A log that is not there when its job ends is asked for again when its run does."""
        stored = self._tasks.report_tasks(run.task_reports(place))
        if unread := [t for _, t in stored if t.status.went_wrong and t.step and t.excerpt is None]:
            tasks = self._tasks.get_tasks(place.commit)
            if wanted := logs_to_read(jobs, unread, tasks):
                self._logs.ask_for(place.commit, wanted)

    def _place(self, commit: Commit, run: Run) -> BranchCommit:
        return self._breakages.add_commit(place_of(commit, run, self._clock.now_ms()))

    def _post_merge_run(self, commit: Commit, id: int) -> Run | None:
        run = None if self._other_runs.get(id) else self._runs.stored(commit, id)
        return run if run and self._is_post_merge(commit, run) else None

    def _is_post_merge(self, commit: Commit, run: Run) -> bool:
        if run.event == "push" and self._is_guarded(commit.repo, run.branch):
            return True
        self._other_runs.put(run.id, True)
        return False

    def _is_guarded(self, repo: str, branch: str) -> bool:
        key = f"github_guarded:{digest(repo, branch)}"
        if cached := self._cache.get([key])[0]:
            return cached == b"1"
        is_guarded = self._planner.keeps_tasks_of(repo, branch)
        self._cache.put(key, b"%d" % is_guarded, _GUARDED_TTL_MS)
        return is_guarded
