"""Tasks as documents. Every query here needs its index in terraform/indexes.json."""

from collections.abc import Callable, Mapping, Sequence

import msgspec

from presubmit_guard.errors import NewerFormat
from presubmit_guard.rules.commit import Commit
from presubmit_guard.rules.status import Status
from presubmit_guard.rules.task import Task, TaskKey
from presubmit_guard.rules.text import digest
from presubmit_guard.storage.store import Document, Query, Store, Write

TASKS = "tasks"
_PAYLOAD = ("payload",)

Tasks = Mapping[str, Task]
"""By id, tombstones included."""


class TaskRecords:
    def __init__(self, store: Store) -> None:
        self._store = store

    def create(self, tasks: Mapping[TaskKey, Task]) -> Tasks:
        """Write them all without a read, or raise `LostRace` if any of them exists."""
        writes = [Write(TASKS, key.id, _fields(key, task), None) for key, task in tasks.items()]
        self._store.commit(writes)
        return {write.id: task for write, task in zip(writes, tasks.values(), strict=True)}

    def change(
        self, keys: Sequence[TaskKey], change: Callable[[TaskKey, Task | None], Task]
    ) -> Tasks:
        """Read, change and write under a precondition, so no two writers share a revision."""
        found = self._store.get(TASKS, [key.id for key in keys], select=_PAYLOAD).documents
        tasks, writes = {}, []
        for key in keys:
            document = found.get(key.id)
            old = _task(document) if document else None
            new = tasks[key.id] = change(key, old)
            if new != old:
                version = document.version if document else None
                writes.append(Write(TASKS, key.id, _fields(key, new), version))
        if writes:
            self._store.commit(writes)
        return tasks

    def by_ids(self, ids: Sequence[str]) -> Tasks:
        found = self._store.get(TASKS, ids, select=_PAYLOAD).documents
        return {id: _task(document) for id, document in found.items()}

    def of_commit(self, commit: Commit) -> Tasks:
        where = {"commit": commit.key}
        query = Query(collection=TASKS, where=where, order_by="revision_id", select=_PAYLOAD)
        return {document.id: _task(document) for document in self._store.query(query)}

    def revision_sum(self, commit: Commit) -> int:
        return self._store.sum(TASKS, {"commit": commit.key}, "revision_id")

    def history(self, repo: str, name: str, status: Status | None, limit: int) -> Tasks:
        query = Query(
            collection=TASKS,
            where={"series": digest(repo, name)} | ({"status": status.value} if status else {}),
            order_by="created",
            descending=True,
            limit=limit,
            select=_PAYLOAD,
        )
        return {document.id: _task(document) for document in self._store.query(query)}


def _task(document: Document) -> Task:
    try:
        return msgspec.json.decode(document.fields["payload"], type=Task)
    except msgspec.ValidationError as error:
        raise NewerFormat(f"a task holds what this release does not know: {error}") from None


def _fields(key: TaskKey, task: Task) -> dict[str, str | int | None]:
    return {
        "commit": key.commit.key,
        # A tombstone leaves the series, so that it takes no place under a history's limit.
        "series": None if task.deleted else digest(key.commit.repo, key.name),
        "status": task.status.value,
        # Attempts created in the same millisecond still come highest first.
        "created": task.create_time * 1000 + task.attempt,
        "revision_id": task.revision_id,
        "payload": msgspec.json.encode(task).decode(),
    }
