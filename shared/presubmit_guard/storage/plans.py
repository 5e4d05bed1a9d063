"""The collection `plans`: each origin's plan for a commit. A guard has room for only one plan."""

from collections.abc import Sequence

from msgspec import msgpack

from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.verdict.origins import Origin
from presubmit_guard.storage import format_2
from presubmit_guard.storage.collections import PLANS
from presubmit_guard.storage.store import Document, Store, Versioned, Write


class Plans:
    def __init__(self, store: Store) -> None:
        self._store = store

    def read(
        self, commit: Commit, keys: Sequence[str], read_time: int
    ) -> dict[str, Versioned[Origin]]:
        ids = {_id(commit, key): key for key in keys}
        found = self._store.get(PLANS, list(ids), read_time=read_time).documents if ids else {}
        return {ids[id]: Versioned(_origin(each), each.version) for id, each in found.items()}


def plan_write(commit: Commit, key: str, origin: Origin, version: int | None) -> Write:
    """To commit with the guard whose plan is derived from it."""
    return Write(PLANS, _id(commit, key), {"origin": msgpack.encode(origin)}, version)


def _origin(document: Document) -> Origin:
    upgrade = format_2.origin if document.fields["format"] == 2 else None
    origin: Origin = document.unpack("origin", Origin, upgrade=upgrade)
    return origin


def _id(commit: Commit, key: str) -> str:
    return f"{commit.key}:{key}"
