"""The collection `events`. Each is a document of its own, so no backlog can outgrow its guard."""

from collections.abc import Sequence

from msgspec import msgpack

from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.event import Event, event_id
from presubmit_guard.storage.collections import EVENTS
from presubmit_guard.storage.store import Store, Write


class Events:
    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self, commit: Commit, sequences: Sequence[int]) -> list[Event]:
        ids = [event_id(commit, sequence) for sequence in sequences]
        found = self._store.get(EVENTS, ids).documents
        return [found[id].unpack("event", Event) for id in ids]


def event_write(event: Event) -> Write:
    """To commit with the guard whose change it tells of."""
    return Write(EVENTS, event.id, {"event": msgpack.encode(event)}, None)
