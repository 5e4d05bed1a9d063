"""Waking a guard, and spacing out its reconciles.

All that is kept in Redis here only saves work. Without Redis every report publishes and reconciles
run at once, side by side; no verdict changes and no call fails.
"""

import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import compress

import msgspec

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown, Unavailable
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.deferral import Deferral
from presubmit_guard.rules.model.run import RunJob
from presubmit_guard.storage.bus import Bus, Message
from presubmit_guard.storage.cache import Cache, Move, Put

# Set: a wake-up is on its way, and its reconcile has not read the guard yet.
DIRTY = "presubmit_guard_dirty"
DIRTY_TTL_MS = 5000
# Set: a reconcile is running.
_LEASE = "presubmit_guard_lease"
_LEASE_TTL_MS = 5000
# The jobs that the last reconcile awaited. The next waits until this Set expires or is empty.
_AWAITED = "presubmit_guard_awaited"
PACE_MS = 1000
# The jobs that have finished since the last reconcile began, which it may not have seen.
_FINISHED = "presubmit_guard_finished"
# The passes that need no wake-up, as the last reconcile found. Once it expires the next pass sends
# one, and the sweep comes for any that no later one follows.
_DEFERRAL = "presubmit_guard_deferral"
DEFERRAL_MS = 15_000
# Set: a follow-up is on its way or running, and will look at the guard again before it ends.
_FOLLOWING = "presubmit_guard_following"
_FOLLOWING_TTL_MS = 30_000

_LONGEST_WAIT_MS = 3000
_POLL_MS = 20
_NO_JOB = ""  # In place of the awaited jobs when there are none, as Redis keeps no empty Set.


class Wake(msgspec.Struct, frozen=True, tag="wake"):
    """Names a guard and carries no state, so it can be lost, late or repeated."""

    repo: str
    sha: str
    sent: int | None = None


class Wakeups:
    def __init__(self, cache: Cache, bus: Bus, topic: str, clock: Clock) -> None:
        self._cache = cache
        self._bus = bus
        self._topic = topic
        self._clock = clock

    def wake(self, commit: Commit) -> None:
        """See that a reconcile starts after this moment, publishing only if none is on its way."""
        if self.flag({commit: ()}):
            self.send(commit)

    def wake_for(self, commit: Commit, stored: Sequence[RunJob]) -> None:
        """After these accounts of jobs have been stored, unless all of them can wait."""
        with suppress(CacheDown, msgspec.ValidationError):
            [kept] = self._cache.get([_key(_DEFERRAL, commit)])
            if kept and all(map(msgspec.msgpack.decode(kept, type=Deferral).covers, stored)):
                return
        self.wake(commit)

    def flag(
        self, finished: Mapping[Commit, Collection[str]], first: Sequence[Put] = ()
    ) -> list[Commit]:
        """Mark these guards dirty, and these jobs of theirs finished. Returns those for which the
        caller must `send` a wake-up."""
        moves = [
            Move(_key(_AWAITED, commit), _key(_FINISHED, commit), jobs, _LEASE_TTL_MS)
            for commit, jobs in finished.items()
            if jobs
        ]
        flags = [_key(DIRTY, commit) for commit in finished]
        with suppress(CacheDown):
            if flags or first:
                are_new = self._cache.set_if_not_exists(flags, b"1", DIRTY_TTL_MS, [*first, *moves])
                return list(compress(finished, are_new))
        return list(finished)

    def send(self, commit: Commit) -> None:
        try:
            self.publish([commit])
        except Unavailable:
            with suppress(CacheDown):
                self._cache.delete(_key(DIRTY, commit))  # Or it would silence the next report.
            raise
        log.info("wakeup.published", commit)

    def publish(self, commits: Sequence[Commit]) -> None:
        wakes = (Wake(commit.repo, commit.sha, self._clock.now_ms()) for commit in commits)
        self._bus.publish(self._topic, [Message(msgspec.json.encode(wake)) for wake in wakes])

    @contextmanager
    def turn(self, commit: Commit, is_paced: bool = True) -> Iterator[None]:
        """Wait a bounded time for the guard's lease and pace, then purge its dirty flag. Its
        deferral goes too: until this reconcile says which passes can wait, each wakes it."""
        lease, token = _key(_LEASE, commit), uuid.uuid4().bytes
        give_up_at = self._clock.now_ms() + _LONGEST_WAIT_MS

        def pause() -> bool:
            self._clock.sleep_ms(_POLL_MS)
            return self._clock.now_ms() < give_up_at

        with suppress(CacheDown):
            while not self._cache.set_if_not_exists([lease], token, _LEASE_TTL_MS)[0] and pause():
                pass
            while is_paced and self._cache.exists(_key(_AWAITED, commit)) and pause():
                pass
            self._cache.delete(*(_key(kind, commit) for kind in (DIRTY, _FINISHED, _DEFERRAL)))
        try:
            yield
        finally:
            with suppress(CacheDown):
                self._cache.delete_if_equal(lease, token)

    def pace(self, commit: Commit, awaited: Collection[str]) -> None:
        """Hold the next reconcile for a second, or until all of these jobs have finished."""
        key, finished = _key(_AWAITED, commit), _key(_FINISHED, commit)
        with suppress(CacheDown):
            self._cache.store_difference(key, awaited or [_NO_JOB], finished, PACE_MS)

    def defer(self, commit: Commit, deferral: Deferral) -> None:
        """Only within a `turn`."""
        if deferral.attempts:
            with suppress(CacheDown):
                kept = msgspec.msgpack.encode(deferral)
                self._cache.put(_key(_DEFERRAL, commit), kept, DEFERRAL_MS)


class Follow(msgspec.Struct, frozen=True, tag="follow"):
    """Names a guard whose CI system is owed a call."""

    repo: str
    sha: str


class FollowUps:
    """Hands work with a CI system to a topic of its own, so that no reconcile waits for it."""

    def __init__(self, cache: Cache, bus: Bus, topic: str) -> None:
        self._cache = cache
        self._bus = bus
        self._topic = topic

    def request(self, commit: Commit) -> None:
        """If this fails the guard stays due, and the sweep comes back to it."""
        if not self.claim(commit):
            return
        try:
            message = Message(msgspec.json.encode(Follow(commit.repo, commit.sha)))
            self._bus.publish(self._topic, [message])
        except Unavailable as error:
            log.warning("github.failed", commit, cause=error)
            self.release(commit)

    def claim(self, commit: Commit) -> bool:
        """Requests are dropped until the release. False if a follow-up is on its way already."""
        with suppress(CacheDown):
            key = _key(_FOLLOWING, commit)
            return self._cache.set_if_not_exists([key], b"1", _FOLLOWING_TTL_MS)[0]
        return True

    def release(self, commit: Commit) -> None:
        with suppress(CacheDown):
            self._cache.delete(_key(_FOLLOWING, commit))


def _key(kind: str, commit: Commit) -> str:
    return f"{kind}:{commit.key}"
