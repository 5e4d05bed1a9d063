"""The collection `acceptances`: who has accepted a pull request's change to the gate.

It is kept by pull request and not by commit, so that it holds for later pushes.
"""

from contextlib import suppress

from msgspec import msgpack

from presubmit_guard.errors import LostRace
from presubmit_guard.rules.model.job import Override
from presubmit_guard.rules.text import digest
from presubmit_guard.storage.collections import ACCEPTANCES
from presubmit_guard.storage.store import Store, Write


class Acceptances:
    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self, repo: str, pr: int, change_id: str) -> Override | None:
        id = digest(repo, pr, change_id)
        found = self._store.get(ACCEPTANCES, [id]).documents.get(id)
        return found.unpack("accepted", Override) if found else None

    def add(self, repo: str, pr: int, change_id: str, accepted: Override) -> None:
        """The first acceptance stands."""
        fields: dict[str, str | int | bytes] = {
            "repo": repo,
            "pr": pr,
            "accepted": msgpack.encode(accepted),
        }
        with suppress(LostRace):
            self._store.commit([Write(ACCEPTANCES, digest(repo, pr, change_id), fields, None)])
