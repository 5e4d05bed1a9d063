"""When a sweep last finished. Redis keeps that, so that an idle sweep writes no document. A
deployment without Redis keeps it in Firestore.

An empty record says nothing about the sweep. So the first look leaves its own time there, and a
later look that still finds it knows that no sweep has finished since.
"""

from contextlib import suppress

from presubmit_guard.clock import Clock
from presubmit_guard.doctor.diagnosis import Diagnosis, failed, ok, unknown
from presubmit_guard.errors import CacheDown, Unavailable
from presubmit_guard.rules.units import DAY_MS
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.collections import CURSORS
from presubmit_guard.storage.no_cache import NoRedis
from presubmit_guard.storage.store import Document, Store, Write

_KEY = "last_sweep"
_TTL_MS = 7 * DAY_MS
_LATE_MINUTES = 5  # One is sent each minute.
_CURE = (
    "Check that the sweep's Cloud Scheduler job exists and is not paused. If it runs, the",
    "update function's log has the cause under `message.failed`.",
)


class LastSweep:
    def __init__(self, store: Store, cache: Cache, clock: Clock) -> None:
        self._store = store
        self._cache = cache
        self._clock = clock

    def record(self) -> None:
        value = b"finished:%d" % self._clock.now_ms()
        try:
            self._cache.put(_KEY, value, _TTL_MS)
        except NoRedis:
            with suppress(Unavailable):  # Another sweep has just written it, or the next will.
                self._write(value, self._read())
        except CacheDown:
            pass

    def diagnose(self) -> Diagnosis:
        now = self._clock.now_ms()
        try:
            what, _, time = self._look(b"looked:%d" % now).partition(b":")
        except CacheDown:
            return unknown("sweep", "its time is kept in Redis")
        except Unavailable:
            return unknown("sweep", "its time is kept in Firestore")
        seconds = max(now - int(time), 0) // 1000
        if seconds >= _LATE_MINUTES * 60:
            return failed("sweep", f"none has finished for {seconds // 60} minutes or more", *_CURE)
        if what == b"finished":
            return ok("sweep", f"the last one finished {seconds} s ago")
        return unknown(
            "sweep",
            "none is on record, but the deployment may be new, or its Redis emptied",
            f"Run this again. A sweep is due each minute, and is late after {_LATE_MINUTES}.",
        )

    def _look(self, first_look: bytes) -> bytes:
        try:
            self._cache.set_if_not_exists([_KEY], first_look, _TTL_MS)
            return self._cache.get([_KEY])[0] or first_look
        except NoRedis:
            if not (found := self._read()):
                self._write(first_look, None)
            return found.fields["value"] if found else first_look

    def _read(self) -> Document | None:
        return self._store.get(CURSORS, [_KEY]).documents.get(_KEY)

    def _write(self, value: bytes, old: Document | None) -> None:
        self._store.commit([Write(CURSORS, _KEY, {"value": value}, old.version if old else None)])
