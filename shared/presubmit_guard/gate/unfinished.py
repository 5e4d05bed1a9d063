"""The Actions jobs that are queued or running, which Redis alone holds.

They are two of a job's three webhooks, and settle nothing. So they cost no message and no write,
and each fold takes them in beside the records. Any can be lost: the job is then shown later.
Without Redis they are stored as records, like any other.
"""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from presubmit_guard.errors import CacheDown
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.run import RunJob
from presubmit_guard.rules.units import HOUR_MS
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.store import FORMAT

_TTL_MS = 6 * HOUR_MS  # The longest that a job runs on GitHub's own runners.
_decode = msgspec.json.Decoder(RunJob).decode


class Unfinished:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def accept_jobs_of(self, commit: Commit, run_id: int, attempt: int) -> None:
        """Only once that attempt is stored: a queued job may be the first sign of a re-run."""
        with suppress(CacheDown):
            self._cache.put(_attempt_key(commit, run_id, attempt), b"1", _TTL_MS)

    def keep(self, commit: Commit, job: RunJob) -> bool:
        """False if it must be stored instead. `job` has one execution."""
        with suppress(CacheDown):
            if self._cache.exists(_attempt_key(commit, job.run_id, job.executions[0].attempt)):
                member = msgspec.json.encode(job).decode()
                self._cache.update_set(_jobs_key(commit), [member], _TTL_MS)
                return True
        return False

    def count(self, commit: Commit) -> int:
        """Of the webhooks that are kept. It rises with each."""
        with suppress(CacheDown):
            return self._cache.count_members([_jobs_key(commit)])[0]
        return 0

    def of(self, commit: Commit) -> Sequence[RunJob]:
        """One for each webhook, in no order. Some will have finished since."""
        with suppress(CacheDown, msgspec.ValidationError):
            return list(map(_decode, self._cache.get_set([_jobs_key(commit)], ())[0][0]))
        return []


def _jobs_key(commit: Commit) -> str:
    return f"presubmit_unfinished:{FORMAT}:{commit.key}"


def _attempt_key(commit: Commit, run_id: int, attempt: int) -> str:
    return f"presubmit_attempt_stored:{commit.key}:{run_id}:{attempt}"
