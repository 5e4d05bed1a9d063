"""A value from Firestore that is kept in Redis, as a commit's tasks are.

It is cached under a token that each writer replaces, so a read after an acknowledged write shows
that write. It is trusted for only 15 s, in case a writer died before it could.
"""

import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from msgspec import Raw, Struct, ValidationError, msgpack

from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.no_cache import FallbackCache
from presubmit_guard.tasks.cache import TRUST_MS, TTL_MS, is_trusted

T = TypeVar("T")


class _Kept(Struct, frozen=True):
    token: bytes
    checked: int
    value: Raw


class Watched:
    def __init__(self, cache: Cache | FallbackCache, clock: Clock) -> None:
        self._cache = cache
        self._clock = clock

    def read(self, key: str, token_key: str, kind: Any, load: Callable[[], T]) -> T:
        """`kind` is the type of what `load` gives."""
        started, token = self._clock.now_ms(), None
        with suppress(CacheDown, ValidationError):
            token, cached = self._cache.get([token_key, key])
            kept = msgpack.decode(cached, type=_Kept) if cached else None
            if kept and kept.token == token and is_trusted(kept.checked, started):
                return cast(T, msgpack.decode(kept.value, type=kind))
            token = token or self._replace_token(token_key)
        value = load()
        with suppress(CacheDown):
            if token:
                kept = _Kept(token, started, Raw(msgpack.encode(value)))
                self._cache.put(key, msgpack.encode(kept), TRUST_MS)
        return value

    def token(self, token_key: str) -> bytes | None:
        """For a caller that keeps the value itself. It differs after each `has_changed`."""
        with suppress(CacheDown):
            return self._cache.get([token_key])[0]
        return None

    def has_changed(self, token_key: str) -> None:
        with suppress(CacheDown):
            self._replace_token(token_key)

    def _replace_token(self, token_key: str) -> bytes:
        token = secrets.token_bytes(16)
        self._cache.put(token_key, token, TTL_MS)
        return token
