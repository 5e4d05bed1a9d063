"""A commit's tasks, served from Redis without locks.

A read after an acknowledged write shows it. After any fault or eviction, and without Redis, no
answer is more than `TRUST_MS` behind Firestore. Four kinds of key, all of which expire:

- a payload for each task, which only a higher revision replaces;
- a Set of the commit's task ids, which only grows;
- a trust record: when the commit was last checked against Firestore, and the revisions seen then;
- a random token, which a writer replaces as its last step. No value is used twice.

An instance remembers the list it read, with the token it saw before reading. While the token is
the same no write has finished since, so the list is served again until its trust ends. Many commits
are read, and have their trust renewed, in as few calls as one.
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
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.units import HOUR_MS
from presubmit_guard.storage import room
from presubmit_guard.storage.cache import Cache, Put
from presubmit_guard.storage.store import MOST_CHOICES
from presubmit_guard.tasks.memo import Listing, new_memo
from presubmit_guard.tasks.records import TaskRecords, Tasks
from presubmit_guard.tasks.task import TASK_BYTES, Task, TaskKey, newest_first
from presubmit_guard.tasks.tree import Column

TRUST_MS = 15_000
TTL_MS = 12 * HOUR_MS
_COPIES_WHILE_READ = 3
_RENEWAL_MS = HOUR_MS

# A member that only a check against Firestore adds. It tells a whole Set, even of no
# tasks, from a part.
_WHOLE = "*"
_decode_all = msgspec.json.Decoder(list[Task | None]).decode


class _Trust(Struct, frozen=True):
    checked: int  # When the check began.
    revisions: dict[str, int]


class _Head(Struct, frozen=True):
    """What Redis holds of a commit beside its payloads."""

    token: bytes | None
    trust: _Trust
    ids: set[str]


class TaskCache:
    def __init__(self, cache: Cache, records: TaskRecords, clock: Clock) -> None:
        self._cache = cache
        self._records = records
        self._clock = clock
        self._memo = new_memo()

    def query_tasks_by_commit(self, commit: Commit, name: str | None = None) -> Sequence[Task]:
        """Newest first, without those that were deleted."""
        try:
            tasks, how = self._list(commit, name)
        except CacheDown:
            tasks, how = self._without_redis([commit])[commit].named(name), "bypass"
        log.info("tasks.read", commit, cache=how, tasks=len(tasks))
        return tasks

    def columns(self, commits: Sequence[Commit], branch: str | None = None) -> list[Column]:
        """They are of one repository."""
        try:
            found = self._listings(commits)[0] if commits else {}
        except CacheDown:
            found = self._without_redis(commits)
        return [found[commit].column(branch) for commit in commits]

    def sizes(self, commits: Sequence[Commit]) -> list[int]:
        """About how many tasks each has, without reading them. One that is not cached may be as
        large as a request can make it."""
        try:
            counts = self._cache.count_members(list(map(set_key, commits)))
        except CacheDown:
            counts = [len(known.tasks) + 1 if (known := self._memo.get(c)) else 0 for c in commits]
        return [count or limits.TASKS_PER_REQUEST for count in counts]

    def update_cache_for_created_tasks(self, commit: Commit, tasks: Tasks) -> None:
        self._memo.drop(commit)
        with suppress(CacheDown):
            self.cache_task_documents(tasks)
            if not self._cache.add_to_set_if_exists(set_key(commit), list(tasks), TTL_MS):
                started = self._clock.now_ms()
                if not self._behind({commit: _revision_sum(tasks)}):  # As after a first request.
                    self._cache_whole_set(commit, started, tasks)
                else:
                    self.fetch_and_cache_commit_tasks([commit])
            self._replace_token(commit)

    def update_cache_for_task_mutations(self, commit: Commit, tasks: Tasks) -> None:
        self._memo.drop(commit)
        with suppress(CacheDown):
            self.cache_task_documents(tasks)
            # The creator may have died before adding the id. It goes in even if the Set is
            # missing, since a slow path from before the creation may be about to write it.
            self._cache.update_set(set_key(commit), list(tasks), TTL_MS)
            self._replace_token(commit)

    def forget(self, commit: Commit, ids: Sequence[str]) -> None:
        """For tasks that leave Firestore, which no revision can tell. Raises `CacheDown`."""
        self._memo.drop(commit)
        keys = set_key(commit), trust_key(commit), token_key(commit)
        self._cache.delete(*keys, *map(payload_key, ids))

    def cache_task_documents(self, tasks: Tasks) -> None:
        """The one way in for payloads. Give it only what Firestore has committed."""
        entries = {
            payload_key(id): (task.revision_id, msgspec.json.encode(task))
            for id, task in tasks.items()
        }
        if entries:
            self._cache.insert_versioned(entries, TTL_MS)

    def fetch_and_cache_commit_tasks(self, commits: Sequence[Commit]) -> dict[Commit, Tasks]:
        """The one slow path."""
        started = self._clock.now_ms()
        found = self._records.of_commits(commits)
        with suppress(CacheDown):
            for commit, tasks in found.items():
                self.cache_task_documents(tasks)
                self._cache_whole_set(commit, started, tasks)
        return found

    def _list(self, commit: Commit, name: str | None) -> tuple[Sequence[Task], str]:
        """The tasks, and for the log how they were found."""
        if name:
            started = self._clock.now_ms()
            [token] = self._cache.get([token_key(commit)])
            known = self._memo.get(commit)
            if known and token and known.token == token and is_trusted(known.checked, started):
                return known.named(name), "memo"
            if attempts := self._read_attempts(commit, name, started):
                return newest_first(attempts.values()), "hit"
        listings, how = self._listings([commit])
        return listings[commit].named(name), how

    def _listings(self, commits: Sequence[Commit]) -> tuple[dict[Commit, Listing], str]:
        started = self._clock.now_ms()
        listings, heads = self._remembered(commits)
        read, was_partial = self._read({c: h for c, h in heads.items() if _WHOLE in h.ids})
        how = "partial" if was_partial else "hit" if read else "memo"
        for commit, tasks in read.items():
            listings[commit] = _listing(heads[commit].token, heads[commit].trust.checked, tasks)
        tokens = {c: (heads.get(c) or listings[c]).token for c in commits}
        untrusted = [c for c, each in listings.items() if not is_trusted(each.checked, started)]
        stale = self._behind({commit: listings[commit].revision_sum for commit in untrusted})
        renewed = [commit for commit in untrusted if commit not in stale]
        for commit in renewed:
            listings[commit].checked = started
        if trusts := [
            _trust(commit, started, read[commit]) for commit in renewed if commit in read
        ]:
            self._cache.put_each(trusts)
        missed = [commit for commit in commits if commit not in listings]
        for commit, tasks in self.fetch_and_cache_commit_tasks(missed + stale).items():
            listings[commit] = _listing(tokens[commit], started, tasks)
        for commit in (*heads, *stale):
            self._memo.put(commit, listings[commit])
        return listings, "miss" if missed else "stale" if stale else "renewed" if renewed else how

    def _without_redis(self, commits: Sequence[Commit]) -> dict[Commit, Listing]:
        """Nothing tells of other instances' writes, so the memo is served until its trust ends."""
        started = self._clock.now_ms()
        known = ((commit, self._memo.get(commit)) for commit in commits)
        # After long enough, a commit could have been removed and made again with the same sum.
        listings = {c: each for c, each in known if each and started - each.checked < _RENEWAL_MS}
        untrusted = [c for c, each in listings.items() if not is_trusted(each.checked, started)]
        stale = self._behind({commit: listings[commit].revision_sum for commit in untrusted})
        for commit in set(untrusted).difference(stale):
            listings[commit].checked = started
        missed = [commit for commit in commits if commit not in listings]
        for commit, tasks in self._records.of_commits(missed + stale).items():
            listings[commit] = _listing(None, started, tasks)
            self._memo.put(commit, listings[commit])
        return listings

    def _remembered(
        self, commits: Sequence[Commit]
    ) -> tuple[dict[Commit, Listing], dict[Commit, _Head]]:
        """The listings that no write has outdated, and the heads of the other commits."""
        known = {commit: each for commit in commits if (each := self._memo.get(commit))}
        heads, tokens = self._heads([c for c in commits if c not in known], list(known))
        current = {c: each for c, each in known.items() if each.token and each.token == tokens[c]}
        if without := [commit for commit in commits if not tokens[commit]]:
            keys = list(map(token_key, without))
            self._cache.set_if_not_exists(keys, secrets.token_bytes(16), TTL_MS)
        if again := [c for c in commits if not tokens[c] or not (c in current or c in heads)]:
            heads |= self._heads(again, ())[0]
        return current, heads

    def _heads(
        self, commits: Sequence[Commit], others: Sequence[Commit]
    ) -> tuple[dict[Commit, _Head], dict[Commit, bytes | None]]:
        """In one round trip, the heads of `commits`, and the tokens of those and of `others`."""
        every = [*commits, *others]
        first = [*map(token_key, every), *map(trust_key, commits)]
        sets, values = self._cache.get_set(list(map(set_key, commits)), first)
        tokens, trusts = dict(zip(every, values, strict=False)), values[len(every) :]
        found = zip(commits, trusts, sets, strict=True)
        return {c: _Head(tokens[c], _decode_trust(t), ids) for c, t, ids in found}, tokens

    def _read(self, heads: Mapping[Commit, _Head]) -> tuple[dict[Commit, Tasks], bool]:
        """The tasks that these heads list. Partial recovery: those whose payloads are gone come
        from Firestore in one call. Also says whether there were any."""
        ids = {c: (h.ids - {_WHOLE}).union(h.trust.revisions) for c, h in heads.items()}
        verified = {id: n for head in heads.values() for id, n in head.trust.revisions.items()}
        wanted = [id for each in ids.values() for id in each]
        tasks = self._payloads(wanted, verified) if wanted else {}
        if missing := sorted(id for id in wanted if id not in tasks):
            fetched = self._records.by_ids(missing)
            self.cache_task_documents(fetched)
            tasks.update(fetched)
        found = {c: {id: tasks[id] for id in each if id in tasks} for c, each in ids.items()}
        return dict(found), bool(missing)

    def _read_attempts(self, commit: Commit, name: str, started: int) -> Tasks | None:
        """One name's payloads, whose ids follow from it. None if it takes a whole read to tell."""
        trust = _decode_trust(*self._cache.get([trust_key(commit)]))
        if not is_trusted(trust.checked, started):
            return None
        ids = [TaskKey(commit, name, attempt).id for attempt in range(1, limits.ATTEMPTS + 1)]
        tasks = self._payloads(ids, trust.revisions)
        evicted = any(id in trust.revisions and id not in tasks for id in ids)
        return None if evicted or not tasks else tasks

    def _behind(self, held: Mapping[Commit, int]) -> list[Commit]:
        """Of the commits whose tasks' revisions add up to `held`, those that Firestore is ahead of.

        No task is ahead of Firestore and the sum is read after them, so equal sums prove that
        each is current and none is absent. Where they differ, each half is asked for.
        """
        commits = list(held)
        if len(commits) <= MOST_CHOICES:
            if not commits or sum(held.values()) == self._records.revision_sum(commits):
                return []
            if len(commits) == 1:
                return commits
        halves = commits[: len(commits) // 2], commits[len(commits) // 2 :]
        return [each for half in halves for each in self._behind({c: held[c] for c in half})]

    def _cache_whole_set(self, commit: Commit, checked: int, tasks: Tasks) -> None:
        self._cache.update_set(set_key(commit), [_WHOLE, *tasks], TTL_MS)
        self._cache.put_each([_trust(commit, checked, tasks)])

    def _replace_token(self, commit: Commit) -> None:
        """Make every instance read the commit again."""
        self._cache.put(token_key(commit), secrets.token_bytes(16), TTL_MS)

    def _payloads(self, ids: Collection[str], verified: Mapping[str, int]) -> dict[str, Task]:
        room.need("tasks", len(ids) * TASK_BYTES * _COPIES_WHILE_READ)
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


def _revision_sum(tasks: Tasks) -> int:
    return sum(task.revision_id for task in tasks.values())


def _listing(token: bytes | None, checked: int, tasks: Tasks) -> Listing:
    return Listing.of(token, checked, tasks.values())


def _trust(commit: Commit, checked: int, tasks: Tasks) -> Put:
    trust = _Trust(checked, {id: task.revision_id for id, task in tasks.items()})
    return Put(trust_key(commit), msgpack.encode(trust), TRUST_MS)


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
