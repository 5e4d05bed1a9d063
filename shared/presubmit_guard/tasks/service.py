"""Writing and reading tasks. A write reaches Firestore first, then the cache."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown, LostRace
from presubmit_guard.rules.commit import Commit
from presubmit_guard.rules.status import Outcome, Status
from presubmit_guard.rules.task import (
    NewTask,
    Task,
    TaskKey,
    TaskReport,
    apply_report,
    create,
    delete,
)
from presubmit_guard.storage.store import until_won
from presubmit_guard.storage.tasks import TaskRecords, Tasks
from presubmit_guard.tasks.cache import TaskCache

_TASKS_PER_COMMIT = 500


class TaskService:
    def __init__(self, records: TaskRecords, cache: TaskCache, clock: Clock) -> None:
        self._records = records
        self._cache = cache
        self._clock = clock

    def create_tasks(self, commit: Commit, tasks: Sequence[NewTask]) -> None:
        now = self._clock.now_ms()
        stored: dict[str, Task] = {}
        for start in range(0, len(tasks), _TASKS_PER_COMMIT):
            chunk = tasks[start : start + _TASKS_PER_COMMIT]
            stored |= self._create({task.key: create(task, now) for task in chunk})
        if stored:
            self._cache.update_cache_for_created_tasks(commit, stored)

    def _create(self, new: Mapping[TaskKey, Task]) -> Tasks:
        """Tasks seldom exist already, so they are read only after a write is refused."""
        try:
            return self._records.create(new)
        except LostRace:
            fill_in = partial(self._records.change, list(new), lambda key, old: old or new[key])
            return until_won(self._clock, fill_in)

    def report_task(self, report: TaskReport) -> tuple[Outcome, Task]:
        outcome, created = Outcome.APPLIED, False

        def apply(_: TaskKey, old: Task | None) -> Task:
            nonlocal outcome, created
            task, outcome = apply_report(old, report, self._clock.now_ms())
            created = old is None
            return task

        stored = until_won(self._clock, lambda: self._records.change([report.key], apply))
        if created:
            self._cache.update_cache_for_created_tasks(report.key.commit, stored)
        else:
            self._cache.update_cache_for_task_mutations(report.key.commit, stored)
        return outcome, stored[report.key.id]

    def delete_task(self, key: TaskKey) -> None:
        def bury(_: TaskKey, task: Task | None) -> Task:
            return delete(task, key, self._clock.now_ms())

        stored = until_won(self._clock, lambda: self._records.change([key], bury))
        self._cache.update_cache_for_task_mutations(key.commit, stored)

    def get_tasks(
        self,
        commit: Commit,
        name: str | None = None,
        status: Status | None = None,
        limit: int | None = None,
    ) -> list[Task]:
        tasks = self._cache.query_tasks_by_commit(commit, name)
        if status:
            tasks = [task for task in tasks if task.status is status]
        return list(tasks[:limit])

    def get_task_history(
        self, repo: str, name: str, status: Status | None, limit: int
    ) -> list[Task]:
        tasks = self._records.history(repo, name, status, limit)
        with suppress(CacheDown):
            self._cache.cache_task_documents(tasks)
        return list(tasks.values())
