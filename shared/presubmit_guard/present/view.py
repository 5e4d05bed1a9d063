"""A guard as the API gives it, in the shape that Cocoon's clients decode."""

from collections.abc import Sequence

from msgspec import Struct

from presubmit_guard.insights.hint import Hint
from presubmit_guard.present.reason import JobNote, OverriddenJob, jobs_in, notes, overrides, reason
from presubmit_guard.rules.model.guard import (
    PresubmitGuard,
    StageState,
    Verdict,
    awaited_now,
    counted_status,
    default_check_run_id,
)
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.verdict.progress import JobProgress, JobState
from presubmit_guard.tasks.task import BranchCommit
from presubmit_guard.tasks.tree import Column


class StageView(Struct, frozen=True, kw_only=True):
    name: str
    created_at: int
    state: StageState
    jobs: dict[str, Status]


class GateChangeView(Struct, frozen=True):
    id: str
    lines: Sequence[str]
    unlisted: int  # How many more lines there are.


class GuardView(Struct, frozen=True, kw_only=True):
    head_sha: str
    pr_num: int
    check_run_id: int
    author: str
    guard_status: Status
    stages: list[StageView]  # Last stage first.
    verdict: Verdict
    reason: str
    remaining_jobs: int
    failed_jobs: int
    waiting_for: list[str]
    failed: list[str]
    timed_out: list[str]
    never_started: list[str]
    overrides: list[OverriddenJob]
    unplanned_jobs: list[str]
    notes: list[JobNote]
    obsolete: bool
    hints: Sequence[Hint]
    gate_changes: Sequence[GateChangeView] = ()  # Those that await acceptance.
    post_merge: bool = False  # There is no guard, and these are the commit's tasks.


def view_guard(guard: PresubmitGuard, hints: Sequence[Hint] = ()) -> GuardView:
    def status(rule: JobRule, job: JobProgress) -> Status:
        """Cocoon's clients wait while any job is `New`, even an optional one in a passed guard."""
        is_moot = guard.verdict is Verdict.PASSED and counted_status(rule, job) is Status.NEW
        return Status.NEUTRAL if is_moot else counted_status(rule, job)

    stages = [
        StageView(
            name=stage.name,
            created_at=progress.started or guard.created,
            state=progress.state,
            jobs={rule.name: status(rule, job) for rule, job in progress.each_job(stage)},
        )
        for stage, progress in guard.each_stage()
    ]
    return GuardView(
        head_sha=guard.commit.sha,
        pr_num=guard.plan.pr or 0,
        check_run_id=guard.check_run_id,
        author=guard.plan.author or "",
        guard_status=guard.guard_status,
        stages=stages[::-1],
        verdict=guard.verdict,
        reason=reason(guard),
        remaining_jobs=guard.remaining_jobs,
        failed_jobs=guard.failed_jobs,
        waiting_for=awaited_now(guard),
        failed=jobs_in(guard, JobState.FAILED),
        timed_out=jobs_in(guard, JobState.TIMED_OUT),
        never_started=jobs_in(guard, JobState.NEVER_STARTED),
        overrides=overrides(guard),
        unplanned_jobs=list(guard.unplanned),
        notes=notes(guard),
        obsolete=guard.is_obsolete,
        hints=hints,
        gate_changes=[GateChangeView(c.id, c.lines, c.unlisted) for c in guard.plan.unaccepted],
    )


def view_tasks(on_branch: BranchCommit, column: Column) -> GuardView:
    """A post-merge commit in a guard's shape. Tasks never give a verdict, so that stays pending."""
    counting = {name: c.latest.status for name, c in column.cells.items() if not c.is_bringup}
    awaited = [name for name, status in counting.items() if not status.is_final]
    # As in the tree, a cancelled task has neither passed nor failed: its result is still missing.
    awaited += (name for name, status in counting.items() if status is Status.CANCELLED)
    failed = [name for name, status in counting.items() if status.is_failure]
    status, state = Status.SUCCEEDED, StageState.PASSED
    if failed:
        status, state = Status.FAILED, StageState.FAILED
    elif awaited or not counting:
        status, state = Status.IN_PROGRESS, StageState.RUNNING
    jobs = {name: counting.get(name, Status.NEUTRAL) for name in column.cells}
    return GuardView(
        head_sha=on_branch.commit.sha,
        pr_num=0,
        check_run_id=default_check_run_id(on_branch.commit),
        author=on_branch.author,
        guard_status=status,
        stages=[StageView(name="tasks", created_at=on_branch.time, state=state, jobs=jobs)],
        verdict=Verdict.PENDING,
        reason="This commit has no guard. These are its post-merge tasks.",
        remaining_jobs=len(awaited),
        failed_jobs=len(failed),
        waiting_for=awaited,
        failed=failed,
        timed_out=[],
        never_started=[],
        overrides=[],
        unplanned_jobs=[],
        notes=[],
        obsolete=False,
        hints=(),
        post_merge=True,
    )
