"""The collection `cursors`: how far the sweep has checked the records."""

from presubmit_guard.storage.store import Position, Store, Versioned, Write

CURSORS = "cursors"
_ID = "jobs"


class Cursor:
    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self) -> tuple[Versioned[Position | None], int]:
        """With the store's time now."""
        snapshot = self._store.get(CURSORS, [_ID])
        cursor: Versioned[Position | None] = Versioned(None, None)
        if found := snapshot.documents.get(_ID):
            cursor = Versioned((found.fields["job_stamp"], found.fields["job_id"]), found.version)
        return cursor, snapshot.read_time

    def write(self, position: Position, version: int | None) -> int:
        stamp, id = position
        fields: dict[str, str | int] = {"job_stamp": stamp, "job_id": id}
        return self._store.commit([Write(CURSORS, _ID, fields, version)])
