"""The collection `checks`: what a commit's check run shows, and a lease on writing it."""

from msgspec import msgpack

from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.stored import Stored
from presubmit_guard.storage.collections import CHECKS
from presubmit_guard.storage.store import Store, Versioned, Write


class CheckRecord(Stored, frozen=True, kw_only=True):
    run_id: int | None = None
    conclusion: str | None = None  # What the run has been, or may have been, completed with.
    shown: str | None = None  # The milestone that GitHub is known to show.
    busy_until: int = 0
    is_unguarded: bool = False  # Which of the check's two names the run has.


class Checks:
    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self, commit: Commit) -> Versioned[CheckRecord]:
        found = self._store.get(CHECKS, [commit.key]).documents.get(commit.key)
        if found is None:
            return Versioned(CheckRecord(), None)
        return Versioned(found.unpack("state", CheckRecord), found.version)

    def write(
        self, commit: Commit, record: CheckRecord, version: int | None
    ) -> Versioned[CheckRecord]:
        write = Write(CHECKS, commit.key, {"state": msgpack.encode(record)}, version)
        return Versioned(record, self._store.commit([write]))
