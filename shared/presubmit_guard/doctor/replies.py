"""Where the update function leaves its replies to the doctor's probes.

Each goes to both Redis and Firestore, so that either can be down. In Redis it expires. Firestore
has one document for all of them, which keeps only the latest few.
"""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct, msgpack

from presubmit_guard.clock import Clock
from presubmit_guard.doctor.diagnosis import Diagnosis
from presubmit_guard.errors import CacheDown, Unavailable
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.collections import CURSORS
from presubmit_guard.storage.store import Store, Write, until_won

TTL_MS = 120_000
_DOCUMENT = "doctor"
_MOST_KEPT = 30


class _Reply(Struct, array_like=True):
    id: str
    time: int
    found: list[Diagnosis]


class Replies:
    def __init__(self, store: Store, cache: Cache, clock: Clock) -> None:
        self._store = store
        self._cache = cache
        self._clock = clock

    def put_in_redis(self, id: str, found: Sequence[Diagnosis]) -> None:
        self._cache.put(_key(id), msgpack.encode(found), TTL_MS)

    def put_in_firestore(self, id: str, found: Sequence[Diagnosis]) -> None:
        def add() -> None:
            now, (replies, version) = self._clock.now_ms(), self._read_document()
            kept = [each for each in replies if each.id != id and each.time > now - TTL_MS]
            data = msgpack.encode([*kept, _Reply(id, now, list(found))][-_MOST_KEPT:])
            self._store.commit([Write(CURSORS, _DOCUMENT, {"replies": data}, version)])

        until_won(self._clock, add)

    def read(self, ids: Sequence[str], *, ask_firestore: bool) -> dict[str, list[Diagnosis]]:
        """Those that have come, from whichever backend answers."""
        found = {}
        with suppress(CacheDown):
            for id, data in zip(ids, self._cache.get(list(map(_key, ids))), strict=True):
                if data is not None:
                    found[id] = msgpack.decode(data, type=list[Diagnosis])
        if ask_firestore and len(found) < len(ids):
            with suppress(Unavailable):
                found |= {e.id: e.found for e in self._read_document()[0] if e.id in ids}
        return found

    def claim(self, id: str) -> bool:
        """Whether nobody has begun on this reply. Without Redis, it may be worked out twice."""
        with suppress(CacheDown):
            return self._cache.set_if_not_exists([_key(f"{id}:begun")], b"1", TTL_MS)[0]
        return True

    def _read_document(self) -> tuple[list[_Reply], int | None]:
        found = self._store.get(CURSORS, [_DOCUMENT]).documents.get(_DOCUMENT)
        return (found.unpack("replies", list[_Reply]), found.version) if found else ([], None)


def _key(id: str) -> str:
    return f"doctor:{id}"
