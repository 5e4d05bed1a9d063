"""Strangers cannot run up the bill.

Each request is charged what it cost, to its visitor and to their pool: all who are anonymous, or
all signed-in strangers. A debt is paid off at a steady rate, and Redis holds the time at which it
will be. A request is refused while the two debts together are over `_CREDIT_MS`. So a pool spends
no more than its rate, and as it runs low, those who spend the most are refused first.

Without Redis, each instance keeps its own debts, and allows a tenth of the rate. Of that, one
visitor may have half, or an open page would be too much.
"""

import ipaddress
import math
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from werkzeug import Request

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown, TooMany
from presubmit_guard.rules.units import DAY_MS, MINUTE_MS
from presubmit_guard.storage import room
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.store import Document, Snapshot, Store
from presubmit_guard.web.http.access import Caller

_CREDIT_MS = 15 * MINUTE_MS
_POOLS = 2
_VISITORS_PER_POOL = 5  # How many it takes to spend as fast as a pool may.
_INSTANCES = 10
_VISITORS_PER_INSTANCE = 2
_AT_ONCE = 8  # A request is charged when it ends, so this bounds how far a visitor overdraws.
_BYTES_PER_READ = 2500  # Sending these to the internet has the price of one read.
_ENTRIES_PER_READ = 1000
# Firestore bills a document of 1 MB as one read, but unpacking it keeps an instance busy.
_WORK_PER_READ = 25_000 * room.DECODED

_reads: ContextVar[list[int] | None] = ContextVar("reads", default=None)


class Budget:
    def __init__(self, reads_per_day: int, cache: Cache, clock: Clock) -> None:
        self._ms_per_read = DAY_MS * _POOLS / reads_per_day
        self._cache = cache
        self._clock = clock
        self._lock = threading.Lock()
        self._running: Counter[str] = Counter()
        self._own_debts: dict[str, int] = {}
        self._logged = 0

    def admit(self, caller: Caller, request: Request) -> None:
        """Start counting this request's reads, or refuse it. `charge` must follow."""
        keys, now = _keys(caller, request), self._clock.now_ms()
        # Its own count too when Redis answers, since a full one still reads but does not write.
        paid_at = [self._own_debts.get(key, 0) for key in keys]
        with suppress(CacheDown):
            shared = self._cache.get(keys)
            paid_at = [max(own, int(each or 0)) for own, each in zip(paid_at, shared, strict=True)]
        debts = [max(each - now, 0) for each in paid_at]
        # Both shrink together, until the smaller one is paid.
        wait_ms = max((sum(debts) - _CREDIT_MS) / 2, max(debts) - _CREDIT_MS)
        with self._lock:
            if wait_ms <= 0 and self._running[keys[1]] < _AT_ONCE:
                self._running[keys[1]] += 1
                _reads.set([])
                return
        if now - self._logged >= MINUTE_MS:  # Log lines cost money too.
            self._logged = now
            log.warning("reads.limited", pool=keys[0], pool_debt_ms=debts[0])
        wait_s = max(math.ceil(wait_ms / 1000), 1)
        raise TooMany(f"too many reads by the public; try again in {wait_s} s", wait_s)

    def charge(self, caller: Caller, request: Request, sent_bytes: int) -> None:
        """It is free if it was not admitted."""
        if (reads := _reads.get()) is None:
            return
        _reads.set(None)
        keys, now = _keys(caller, request), self._clock.now_ms()
        work = claim.in_all // _WORK_PER_READ if (claim := room.current_claim()) else 0
        cost = sum(reads) + sent_bytes / _BYTES_PER_READ + work
        cost_ms = math.ceil(max(cost, 1) * self._ms_per_read)
        delays = {keys[0]: cost_ms, keys[1]: cost_ms * _VISITORS_PER_POOL}
        try:
            self._cache.postpone(delays, now)
        except CacheDown:
            with self._lock:
                debts = {key: time for key, time in self._own_debts.items() if time > now}
                for key, share in zip(keys, (1, _VISITORS_PER_INSTANCE), strict=True):
                    debts[key] = debts.get(key, now) + cost_ms * _INSTANCES * share
                self._own_debts = debts
        finally:
            with self._lock:
                self._running -= Counter([keys[1]])


def _keys(caller: Caller, request: Request) -> tuple[str, str]:
    """The pool's and the visitor's."""
    if caller.is_signed_in:
        return "read_debt:signed_in", f"read_debt:signed_in:{caller.name}"
    return "read_debt:anonymous", f"read_debt:anonymous:{_address(request)}"


def _address(request: Request) -> str:
    # Cloud Run appends the address that it saw. What comes before it is the sender's own word.
    last = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()
    try:
        address = ipaddress.ip_address(last)
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    return str(address.ipv4_mapped or address.packed[:7].hex())  # A household may have a /56.


class CountedStore:
    """A store whose reads are charged to the request in hand, as Firestore bills them."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def get(self, collection: str, ids: Sequence[str], **options: Any) -> Snapshot:
        _count(len(ids))
        return self._store.get(collection, ids, **options)

    def query(self, *args: Any, **options: Any) -> list[Document]:
        found = self._store.query(*args, **options)
        _count(len(found))
        return found

    def ids(self, *args: Any, **options: Any) -> dict[str, int]:
        found = self._store.ids(*args, **options)
        _count(len(found))
        return found

    def distinct(self, *args: Any, **options: Any) -> list[str]:
        found = self._store.distinct(*args, **options)
        _count(len(found) + 1)
        return found

    def sum(self, *args: Any, **options: Any) -> int:
        total = self._store.sum(*args, **options)
        _count(math.ceil(total / _ENTRIES_PER_READ))  # At most, as each entry adds at least one.
        return total


def _count(reads: int) -> None:
    if (so_far := _reads.get()) is not None:
        so_far.append(max(reads, 1))
