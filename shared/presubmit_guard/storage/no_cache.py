"""Doing without Redis, for a while or for good.

Both are one case to the rest of the service: the cache raises `CacheDown`, and each caller does the
work that Redis would have saved.
"""

from collections.abc import Sequence
from typing import NoReturn

from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown
from presubmit_guard.rules.remembering import MIB, Recent
from presubmit_guard.storage.cache import Cache


class NoRedis(CacheDown):
    """The deployment has none, so this is no fault."""


class NoCache:
    def delete(self, *keys: str) -> None:
        """It holds none of them, so nothing is left that could be served again."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise NoRedis

    get = exists = put = put_each = set_if_not_exists = delete_if_equal = postpone = _refuse
    insert_versioned = get_set = update_set = add_to_set_if_exists = _refuse
    store_difference = count_members = _refuse


class FallbackCache:
    """Keeps values in Redis, or failing that in this instance's memory. Other instances then do not
    see them, so it is no place for a flag or a lease."""

    def __init__(self, cache: Cache, clock: Clock) -> None:
        self._cache = cache
        self._clock = clock
        self._own: Recent[str, tuple[bytes, int]] = Recent(16 * MIB)  # Each with its expiry.

    def get(self, keys: Sequence[str]) -> list[bytes | None]:
        try:
            return self._cache.get(keys)
        except CacheDown:
            found = [self._own.get(key) for key in keys]
            return [each[0] if each and each[1] > self._clock.now_ms() else None for each in found]

    def put(self, key: str, value: bytes, ttl_ms: int) -> None:
        try:
            self._cache.put(key, value, ttl_ms)
        except CacheDown:
            self._own.put(key, (value, self._clock.now_ms() + ttl_ms))

    def time_in(self, key: str) -> int:
        """In epoch milliseconds, or 0 if there is none."""
        return int(self.get([key])[0] or 0)

    def postpone(self, key: str, delay_ms: int) -> None:
        """Add to the key's time, or to now if that is later. It expires then."""
        now = self._clock.now_ms()
        try:
            self._cache.postpone({key: delay_ms}, now)
        except CacheDown:
            time = max(self.time_in(key), now) + delay_ms
            self._own.put(key, (b"%d" % time, time))
