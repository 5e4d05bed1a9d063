"""The collection `cursors`: how far the sweep has come through a collection's changes."""

from presubmit_guard.storage.collections import CURSORS
from presubmit_guard.storage.store import Position, Store, Versioned, Write


class Cursor:
    def __init__(self, store: Store, name: str = "jobs") -> None:
        self._id = name
        self._store = store

    def read(self) -> tuple[Versioned[Position | None], int]:
        """With the store's time now."""
        snapshot = self._store.get(CURSORS, [self._id])
        cursor: Versioned[Position | None] = Versioned(None, None)
        if found := snapshot.documents.get(self._id):
            cursor = Versioned((found.fields["job_stamp"], found.fields["job_id"]), found.version)
        return cursor, snapshot.read_time

    def write(self, position: Position, version: int | None) -> int:
        stamp, id = position
        fields: dict[str, str | int] = {"job_stamp": stamp, "job_id": id}
        return self._store.commit([Write(CURSORS, self._id, fields, version)])
