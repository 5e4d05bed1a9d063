"""Adding up the days' totals for each job, a day at a time and for a bounded number of names.
Also the orders in which the page and the command list the jobs."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct, field

from presubmit_guard.insights.totals import BUCKET_RATIO, Day, Totals

MOST_JOBS = 10_000


class DayHealth(Struct, frozen=True, gc=False):
    commits: int
    failed: int
    flaky: int


# Most jobs' days are alike, and can share one value. All have one size, and these take 3 MB.
_day_health = lru_cache(10_000)(DayHealth)


class JobHealth(Struct, frozen=True, kw_only=True, gc=False):
    job_name: str
    commits: int
    failed: int
    flaky: int
    last_to_finish: int
    median_run_ms: int | None
    p95_run_ms: int | None
    median_queue_ms: int | None
    p95_queue_ms: int | None
    days: list[DayHealth]  # Oldest first.


class HealthList(Struct, frozen=True):
    jobs: list[JobHealth]  # In order of name.
    left_out: int = 0  # About how many more names there are. They ran on the fewest commits.


class Order(StrEnum):
    NAME = "name"
    COMMITS = "commits"
    FAILED = "failed"
    FLAKY = "flaky"
    LAST = "last"
    RUN = "run"
    QUEUE = "queue"


# A count goes by its share of the job's commits, and then by itself.
_MEASURES: dict[Order, Callable[[JobHealth], tuple[float, ...]]] = {
    Order.NAME: lambda job: (),
    Order.COMMITS: lambda job: (job.commits,),
    Order.FAILED: lambda job: (job.failed / job.commits, job.failed),
    Order.FLAKY: lambda job: (job.flaky / job.commits, job.flaky),
    Order.LAST: lambda job: (job.last_to_finish / job.commits, job.last_to_finish),
    Order.RUN: lambda job: (job.median_run_ms or 0,),
    Order.QUEUE: lambda job: (job.median_queue_ms or 0,),
}


def in_order(jobs: Sequence[JobHealth], order: Order) -> list[JobHealth]:
    """The highest first, and otherwise as they came."""
    return sorted(jobs, key=_MEASURES[order], reverse=True)


class _Sum(Struct, gc=False):
    name: str
    days: list[DayHealth]
    commits: int = 0
    last_to_finish: int = 0
    run_times: Counter[int] = field(default_factory=Counter)
    queue_times: Counter[int] = field(default_factory=Counter)

    def add(self, at: int, totals: Totals) -> None:
        self.days[at] = _day_health(totals.commits, totals.failed, totals.flaky)
        self.commits += totals.commits
        self.last_to_finish += totals.last_to_finish
        self.run_times.update(totals.run_times)
        self.queue_times.update(totals.queue_times)

    def health(self) -> JobHealth:
        return JobHealth(
            job_name=self.name,
            commits=self.commits,
            failed=sum(each.failed for each in self.days),
            flaky=sum(each.flaky for each in self.days),
            last_to_finish=self.last_to_finish,
            median_run_ms=_percentile(self.run_times, 0.5),
            p95_run_ms=_percentile(self.run_times, 0.95),
            median_queue_ms=_percentile(self.queue_times, 0.5),
            p95_queue_ms=_percentile(self.queue_times, 0.95),
            days=self.days,
        )


def job_health(newest_first: Iterable[Day], days: int, wanted: str = "") -> HealthList:
    """Of the jobs whose names hold `wanted`. Past `MOST_JOBS` the rarest give way, as names that
    hold a commit's id do."""
    sums: dict[int, _Sum] = {}
    left_out, wanted = 0, wanted.casefold()
    for back, day in enumerate(newest_first):
        counts = {key: each.commits for key, each in sums.items()}
        for key, totals in day.items():
            if totals.commits and wanted in totals.name.casefold():
                counts[key] = counts.get(key, 0) + totals.commits
        kept = heapq.nlargest(MOST_JOBS, counts, counts.__getitem__)
        left_out += len(counts) - len(kept)
        sums = {k: sums.get(k) or _Sum(day[k].name, [_day_health(0, 0, 0)] * days) for k in kept}
        for key in sums.keys() & day.keys():
            sums[key].add(days - 1 - back, day[key])
    found = (each.health() for each in sums.values())
    return HealthList(sorted(found, key=lambda each: each.job_name), left_out)


def _percentile(counts: Counter[int], share: float) -> int | None:
    rank = share * counts.total()
    for bucket in sorted(counts):
        if (rank := rank - counts[bucket]) <= 0:
            return round(BUCKET_RATIO**bucket) - 1
    return None
