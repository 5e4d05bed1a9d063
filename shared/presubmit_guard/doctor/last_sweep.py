"""When a sweep last finished. Only Redis knows, so that an idle sweep writes no document.

An empty Redis says nothing about the sweep. So the first look at one leaves its own time in the
key, and a later look that still finds it there knows that no sweep has finished since.
"""

from contextlib import suppress

from presubmit_guard.clock import Clock
from presubmit_guard.doctor.diagnosis import Diagnosis, failed, ok, unknown
from presubmit_guard.errors import CacheDown
from presubmit_guard.storage.cache import Cache

_KEY = "last_sweep"
_TTL_MS = 7 * 24 * 3600 * 1000
_LATE_MINUTES = 5  # One is sent each minute.
_CURE = (
    "Check that the sweep's Cloud Scheduler job exists and is not paused. If it runs, the",
    "update function's log has the cause under `message.failed`.",
)


class LastSweep:
    def __init__(self, cache: Cache, clock: Clock) -> None:
        self._cache = cache
        self._clock = clock

    def record(self) -> None:
        with suppress(CacheDown):
            self._cache.put(_KEY, b"finished:%d" % self._clock.now_ms(), _TTL_MS)

    def diagnose(self) -> Diagnosis:
        now = self._clock.now_ms()
        first_look = b"looked:%d" % now
        try:
            self._cache.set_if_not_exists([_KEY], first_look, _TTL_MS)
            what, _, time = (self._cache.get([_KEY])[0] or first_look).partition(b":")
        except CacheDown:
            return unknown("sweep", "its time is kept in Redis")
        seconds = max(now - int(time), 0) // 1000
        if seconds >= _LATE_MINUTES * 60:
            return failed("sweep", f"none has finished for {seconds // 60} minutes or more", *_CURE)
        if what == b"finished":
            return ok("sweep", f"the last one finished {seconds} s ago")
        return unknown(
            "sweep",
            "none is on record, but Redis may be new or have been emptied",
            f"Run this again. A sweep is due each minute, and is late after {_LATE_MINUTES}.",
        )
