"""Reading job health. It costs one document for each day, however many commits the day had."""

from functools import partial

from presubmit_guard.clock import Clock
from presubmit_guard.insights.hint import FLAKY_DAYS, Flakes
from presubmit_guard.insights.job_health import HealthList, job_health
from presubmit_guard.insights.records import HealthRecords, RepoDay
from presubmit_guard.rules.remembering import MIB, remembered
from presubmit_guard.rules.text import digest
from presubmit_guard.rules.units import DAY_MS
from presubmit_guard.tasks.watched import Watched

_TRUST_MS = 60_000


class Health:
    def __init__(self, records: HealthRecords, watched: Watched, clock: Clock) -> None:
        self._records = records
        self._watched = watched
        self._clock = clock
        # Sorting or paging asks for the same totals again.
        self._remembered = remembered(32 * MIB)(lambda version, *asked: self._add_up(*asked))
        # Every look at a failed guard asks for these.
        self._flakes = remembered(8 * MIB)(lambda version, repo: self._read_flakes(repo))

    def of_jobs(self, repo: str, days: int, wanted: str = "") -> HealthList:
        """Of those whose names hold `wanted`, in either case."""
        add_up = partial(self._remembered, self.version(repo))
        found = add_up(repo, days, "")
        if wanted and found.left_out:
            return add_up(repo, days, wanted)
        jobs = [each for each in found.jobs if wanted.casefold() in each.job_name.casefold()]
        return HealthList(jobs, found.left_out)

    def _add_up(self, repo: str, days: int, wanted: str) -> HealthList:
        return job_health(self._records.each_day(self._last(repo, days)[::-1]), days, wanted)

    def flakes(self, repo: str) -> Flakes:
        return self._flakes(self.version(repo), repo)

    def _read_flakes(self, repo: str) -> Flakes:
        return self._records.flakes(self._last(repo, FLAKY_DAYS))

    def version(self, repo: str) -> tuple[bytes | None, int]:
        """Changes when the totals do. In case Redis misses that, it also changes each minute."""
        return self._watched.token(_token_key(repo)), self._clock.now_ms() // _TRUST_MS

    def has_changed(self, repo: str) -> None:
        self._watched.has_changed(_token_key(repo))

    def _last(self, repo: str, days: int) -> list[RepoDay]:
        """Today is the last of them. Days are in UTC."""
        today = self._clock.now_ms() // DAY_MS
        return [(repo, day) for day in range(today - days + 1, today + 1)]


def _token_key(repo: str) -> str:
    return f"job_health_token:{digest(repo)}"
