"""A commit's tasks, served from Redis without locks.

A read after an acknowledged write shows it. After any fault or eviction, no answer is more than
`TRUST_MS` behind Firestore. Three kinds of key, all of which expire:

- a payload for each task, which only a higher revision replaces;
- a Set of the commit's task ids, which only grows;
- a trust record: when the commit was last checked against Firestore, and the revisions seen then.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct, msgpack

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown
from presubmit_guard.rules.commit import Commit
from presubmit_guard.rules.task import Task
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.tasks import TaskRecords, Tasks

TRUST_MS = 15_000
TTL_MS = 12 * 3600 * 1000

# A member that only the slow path adds. It tells a whole Set, even of no tasks, from a part.
_WHOLE = "*"
_decode_all = msgspec.json.Decoder(list[Task | None]).decode


class _Trust(Struct, frozen=True):
    checked: int  # When the check began.
    revisions: dict[str, int]


class TaskCache:
    def __init__(self, cache: Cache, records: TaskRecords, clock: Clock) -> None:
        self._cache = cache
        self._records = records
        self._clock = clock

    def query_tasks_by_commit(self, commit: Commit) -> Tasks:
        try:
            tasks, how = self._read(commit)
        except CacheDown:
            tasks, how = self._records.of_commit(commit), "bypass"
        log.info("tasks.read", commit, cache=how, tasks=len(tasks))
        return tasks

    def update_cache_for_created_tasks(self, commit: Commit, tasks: Tasks) -> None:
        with suppress(CacheDown):
            self.cache_task_documents(tasks)
            if not self._cache.add_to_set_if_exists(set_key(commit), list(tasks), TTL_MS):
                self.fetch_and_cache_commit_tasks(commit)

    def update_cache_for_task_mutations(self, commit: Commit, tasks: Tasks) -> None:
        with suppress(CacheDown):
            self.cache_task_documents(tasks)
            # The creator may have died before adding the id. It goes in even if the Set is
            # missing, since a slow path from before the creation may be about to write it.
            self._cache.update_set(set_key(commit), list(tasks), TTL_MS)

    def cache_task_documents(self, tasks: Tasks) -> None:
        """The one way in for payloads. Give it only what Firestore has committed."""
        entries = {
            payload_key(id): (task.revision_id, msgspec.json.encode(task))
            for id, task in tasks.items()
        }
        if entries:
            self._cache.insert_versioned(entries, TTL_MS)

    def fetch_and_cache_commit_tasks(self, commit: Commit) -> Tasks:
        """The one slow path."""
        started = self._clock.now_ms()
        tasks = self._records.of_commit(commit)
        with suppress(CacheDown):
            self.cache_task_documents(tasks)
            self._cache.update_set(set_key(commit), [_WHOLE, *tasks], TTL_MS)
            self._trust(commit, started, tasks)
        return tasks

    def _read(self, commit: Commit) -> tuple[Tasks, str]:
        started = self._clock.now_ms()
        ids, record = self._cache.get_set(set_key(commit), trust_key(commit))
        if _WHOLE not in ids:
            return self.fetch_and_cache_commit_tasks(commit), "miss"
        trust = msgpack.decode(record, type=_Trust) if record else _Trust(0, {})
        ids.remove(_WHOLE)
        ids.update(trust.revisions)

        tasks = self._payloads(ids, trust.revisions)
        if missing := sorted(ids.difference(tasks)):
            fetched = self._records.by_ids(missing)
            self.cache_task_documents(fetched)
            tasks.update(fetched)
        if is_trusted(trust.checked, started):
            return tasks, "partial" if missing else "hit"

        # No payload is ahead of Firestore and the sum is read after them, so equal sums prove
        # that each is current and none is absent.
        if sum(task.revision_id for task in tasks.values()) != self._records.revision_sum(commit):
            return self.fetch_and_cache_commit_tasks(commit), "stale"
        self._trust(commit, started, tasks)
        return tasks, "renewed"

    def _payloads(self, ids: Collection[str], verified: Mapping[str, int]) -> dict[str, Task]:
        values = self._cache.get([payload_key(id) for id in ids])
        payloads = [value.partition(b":")[2] if value else b"null" for value in values]
        try:
            tasks = _decode_all(b"[%b]" % b",".join(payloads))
        except msgspec.ValidationError as error:  # A later release's. Firestore has the last word.
            raise CacheDown from error
        # Below the verified revision is a stalled writer's payload, let in by an eviction.
        return {
            id: task
            for id, task in zip(ids, tasks, strict=True)
            if task is not None and task.revision_id >= verified.get(id, 0)
        }

    def _trust(self, commit: Commit, checked: int, tasks: Tasks) -> None:
        trust = _Trust(checked, {id: task.revision_id for id, task in tasks.items()})
        self._cache.put(trust_key(commit), msgpack.encode(trust), TRUST_MS)


def is_trusted(checked: int, now: int) -> bool:
    """By the clock, not by expiry: a record can be written late, or restored by a failover."""
    return now - checked < TRUST_MS


def payload_key(id: str) -> str:
    return f"tasks:{id}"


def set_key(commit: Commit) -> str:
    return f"tasks_by_commit_ids:{commit.key}"


def trust_key(commit: Commit) -> str:
    return f"tasks_trust:{commit.key}"
