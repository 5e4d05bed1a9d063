"""Writing and reading tasks. A write reaches Firestore first, then the cache."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter

from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown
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
from presubmit_guard.storage.tasks import TaskRecords
from presubmit_guard.tasks.cache import TaskCache

_TASKS_PER_COMMIT = 500


class TaskService:
    def __init__(self, records: TaskRecords, cache: TaskCache, clock: Clock) -> None:
        self._records = records
        self._cache = cache
        self._clock = clock

    def create_tasks(self, commit: Commit, tasks: Sequence[NewTask]) -> None:
        wanted = {task.key: task for task in tasks}
        keys, now = list(wanted), self._clock.now_ms()

        def keep_or_create(key: TaskKey, task: Task | None) -> Task:
            return task or create(wanted[key], now)

        for start in range(0, len(keys), _TASKS_PER_COMMIT):
            chunk = keys[start : start + _TASKS_PER_COMMIT]
            stored = until_won(self._clock, partial(self._records.change, chunk, keep_or_create))
            self._cache.update_cache_for_created_tasks(commit, stored)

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
        tasks = [t for t in self._cache.query_tasks_by_commit(commit).values() if not t.deleted]
        if name or status:
            tasks = [t for t in tasks if name in (None, t.name) and status in (None, t.status)]
        tasks.sort(key=attrgetter("name"))
        tasks.sort(key=attrgetter("create_time", "attempt"), reverse=True)
        return tasks[:limit]

    def get_task_history(
        self, repo: str, name: str, status: Status | None, limit: int
    ) -> list[Task]:
        tasks = self._records.history(repo, name, status, limit)
        with suppress(CacheDown):
            self._cache.cache_task_documents(tasks)
        return list(tasks.values())
