"""A commit's plan file and workflow files. Git names each by its content, so all are cached."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct, msgpack

from presubmit_guard.errors import TooLarge
from presubmit_guard.integrations.github.client import GitHubClient
from presubmit_guard.plans.assessment import Tree, belongs_in_tree
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.plan import WORKFLOWS_FOLDER
from presubmit_guard.rules.remembering import MIB
from presubmit_guard.rules.units import DAY_MS, HOUR_MS
from presubmit_guard.storage import room
from presubmit_guard.storage.no_cache import FallbackCache

_TTL_MS = 7 * DAY_MS
_COMMIT_TTL_MS = 6 * HOUR_MS
_MOST_CACHED_BYTES = MIB
_COPIES_IN_PLAN = 2  # As they were read, and the triggers that are kept of them.


class _Entry(Struct):
    path: str
    type: str
    sha: str


_Listing: Any = list[_Entry] | dict[str, Any]


class Files:
    def __init__(self, client: GitHubClient, cache: FallbackCache) -> None:
        self._client = client
        self._cache = cache

    def tree(self, repo: str, sha: str) -> Tree:
        entries = self._listing(repo, ".github", sha, sha, _COMMIT_TTL_MS)
        for each in list(entries):
            if f"{each.path}/" == WORKFLOWS_FOLDER and each.type == "dir":
                entries += self._listing(repo, each.path, sha, each.sha, _TTL_MS)
        return {
            each.path: each.sha
            for each in entries
            if each.type != "dir" and belongs_in_tree(each.path)
        }

    def blob(self, repo: str, id: str) -> bytes:
        data = self._cached(repo, id, _TTL_MS, lambda: self._client.raw(repo, f"git/blobs/{id}"))
        room.need("file", len(data) * room.DECODED)
        return data

    def reader(self, repo: str) -> Callable[[str], bytes]:
        """For one plan, which reads each blob several times. Raises `TooLarge` past the limit."""
        held: dict[str, bytes] = {}

        def read(id: str) -> bytes:
            if id not in held:
                held[id] = self.blob(repo, id)
                if (size := sum(map(len, held.values()))) > limits.WORKFLOWS_BYTES:
                    limit = f"{limits.WORKFLOWS_BYTES // MIB} MiB"
                    raise TooLarge(WORKFLOWS_FOLDER, f"its files have over {limit} together")
                room.need("files", size * _COPIES_IN_PLAN)
            return held[id]

        return read

    def _listing(self, repo: str, folder: str, sha: str, id: str, ttl_ms: int) -> list[_Entry]:
        def fetch() -> bytes:
            # The answer is an object where a file has the folder's name.
            found = self._client.find(repo, f"contents/{folder}", _Listing, ref=sha)
            return msgpack.encode(found) if isinstance(found, list) else b""

        data = self._cached(repo, id, ttl_ms, fetch)
        return msgpack.decode(data, type=list[_Entry]) if data else []

    def _cached(self, repo: str, id: str, ttl_ms: int, fetch: Callable[[], bytes]) -> bytes:
        key = f"github_object:{repo}:{id}"
        if cached := self._cache.get([key])[0]:
            return cached
        data = fetch()
        if 0 < len(data) <= _MOST_CACHED_BYTES:  # A missing folder may only be GitHub's lag.
            self._cache.put(key, data, ttl_ms)
        return data
