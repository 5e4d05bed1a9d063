"""A commit's tasks, served from Redis without locks.

A read after an acknowledged write shows it. After any fault or eviction, no answer is more than
`TRUST_MS` behind Firestore. Four kinds of key, all of which expire:

- a payload for each task, which only a higher revision replaces;
- a Set of the commit's task ids, which only grows;
- a trust record: when the commit was last checked against Firestore, and the revisions seen then;
- a random token, which a writer replaces as its last step. No value is used twice.

An instance remembers the list it read, with the token it saw before reading. While the token is
the same no write has finished since, so the list is served again until its trust ends.
"""

import secrets
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct, msgpack

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown
from presubmit_guard.rules import limits
from presubmit_guard.rules.commit import Commit
from presubmit_guard.rules.task import Task, TaskKey, newest_first
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.tasks import TaskRecords, Tasks
from presubmit_guard.tasks.memo import Listing, Memo

TRUST_MS = 15_000
TTL_MS = 12 * 3600 * 1000

# A member that only a check against Firestore adds. It tells a whole Set, even of no
# tasks, from a part.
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
        self._memo = Memo()

    def query_tasks_by_commit(self, commit: Commit, name: str | None = None) -> Sequence[Task]:
        """Newest first, without those that were deleted."""
        try:
            tasks, how = self._list(commit, name)
        except CacheDown:
            stored = self._records.of_commit(commit).values()
            tasks, how = newest_first(t for t in stored if name in (None, t.name)), "bypass"
        log.info("tasks.read", commit, cache=how, tasks=len(tasks))
        return tasks

    def update_cache_for_created_tasks(self, commit: Commit, tasks: Tasks) -> None:
        with suppress(CacheDown):
            self.cache_task_documents(tasks)
            if not self._cache.add_to_set_if_exists(set_key(commit), list(tasks), TTL_MS):
                started = self._clock.now_ms()
                if self._is_whole(commit, tasks):  # As it is after a commit's first request.
                    self._cache_whole_set(commit, started, tasks)
                else:
                    self.fetch_and_cache_commit_tasks(commit)
            self._replace_token(commit)

    def update_cache_for_task_mutations(self, commit: Commit, tasks: Tasks) -> None:
        with suppress(CacheDown):
            self.cache_task_documents(tasks)
            # The creator may have died before adding the id. It goes in even if the Set is
            # missing, since a slow path from before the creation may be about to write it.
            self._cache.update_set(set_key(commit), list(tasks), TTL_MS)
            self._replace_token(commit)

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
            self._cache_whole_set(commit, started, tasks)
        return tasks

    def _list(self, commit: Commit, name: str | None) -> tuple[Sequence[Task], str]:
        """The tasks, and for the log how they were found."""
        started = self._clock.now_ms()
        [token] = self._cache.get([token_key(commit)])
        known = self._memo.get(commit)
        if known and known.token == token and is_trusted(known.checked, started):
            return known.named(name), "memo"
        if name and (attempts := self._read_attempts(commit, name, started)):
            return newest_first(attempts.values()), "hit"
        token = token or self._replace_token(commit)
        tasks, checked, how = self._read(commit, started)
        listing = Listing(token, checked, newest_first(tasks.values()))
        self._memo.put(commit, listing)
        return listing.named(name), how

    def _read(self, commit: Commit, started: int) -> tuple[Tasks, int, str]:
        """The tasks, the time from which they are trusted, and how they were found."""
        ids, record = self._cache.get_set(set_key(commit), trust_key(commit))
        if _WHOLE not in ids:
            return self.fetch_and_cache_commit_tasks(commit), started, "miss"
        trust = _decode_trust(record)
        ids.remove(_WHOLE)
        ids.update(trust.revisions)

        tasks = self._payloads(ids, trust.revisions)
        if missing := sorted(ids.difference(tasks)):
            fetched = self._records.by_ids(missing)
            self.cache_task_documents(fetched)
            tasks.update(fetched)
        if is_trusted(trust.checked, started):
            return tasks, trust.checked, "partial" if missing else "hit"
        if not self._is_whole(commit, tasks):
            return self.fetch_and_cache_commit_tasks(commit), started, "stale"
        self._trust(commit, started, tasks)
        return tasks, started, "renewed"

    def _read_attempts(self, commit: Commit, name: str, started: int) -> Tasks | None:
        """One name's payloads, whose ids follow from it. None if it takes a whole read to tell."""
        trust = _decode_trust(*self._cache.get([trust_key(commit)]))
        if not is_trusted(trust.checked, started):
            return None
        ids = [TaskKey(commit, name, attempt).id for attempt in range(1, limits.ATTEMPTS + 1)]
        tasks = self._payloads(ids, trust.revisions)
        evicted = any(id in trust.revisions and id not in tasks for id in ids)
        return None if evicted or not tasks else tasks

    def _is_whole(self, commit: Commit, tasks: Tasks) -> bool:
        """No task is ahead of Firestore and the sum is read after them, so equal sums prove that
        each is current and none is absent."""
        held = sum(task.revision_id for task in tasks.values())
        return held == self._records.revision_sum(commit)

    def _cache_whole_set(self, commit: Commit, checked: int, tasks: Tasks) -> None:
        self._cache.update_set(set_key(commit), [_WHOLE, *tasks], TTL_MS)
        self._trust(commit, checked, tasks)

    def _replace_token(self, commit: Commit) -> bytes:
        """Make every instance read the commit again."""
        token = secrets.token_bytes(16)
        self._cache.put(token_key(commit), token, TTL_MS)
        return token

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


def _decode_trust(record: bytes | None) -> _Trust:
    return msgpack.decode(record, type=_Trust) if record else _Trust(0, {})


def is_trusted(checked: int, now: int) -> bool:
    """By the clock, not by expiry: a record can be written late, or restored by a failover."""
    return now - checked < TRUST_MS


def payload_key(id: str) -> str:
    return f"tasks:{id}"


def set_key(commit: Commit) -> str:
    return f"tasks_by_commit_ids:{commit.key}"


def token_key(commit: Commit) -> str:
    return f"tasks_token:{commit.key}"


def trust_key(commit: Commit) -> str:
    return f"tasks_trust:{commit.key}"
