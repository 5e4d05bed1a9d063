"""Job health in words: the four lists of jobs that are worth someone's time."""

from collections.abc import Callable, Iterator
from typing import Any

from presubmit_guard.insights.job_health import HealthList, JobHealth, Order, in_order
from presubmit_guard.parsing import parse_text
from presubmit_guard.present.words import some_jobs
from presubmit_guard.rules.text import duration

# Each list's heading, and a job's figures in it. A job with no figures is left out.
_LISTS: dict[Order, tuple[str, Callable[[JobHealth], str | None]]] = {
    Order.FLAKY: (
        "Flakiest (of its commits, those on which it failed and then passed):",
        lambda job: _share(job.flaky, job.commits),
    ),
    Order.RUN: (
        "Slowest (median and 95th percentile):",
        lambda job: _times(job.median_run_ms, job.p95_run_ms),
    ),
    Order.QUEUE: (
        "Longest queued (median and 95th percentile):",
        lambda job: _times(job.median_queue_ms, job.p95_queue_ms),
    ),
    Order.LAST: (
        "Most often last to finish (of its commits):",
        lambda job: _share(job.last_to_finish, job.commits),
    ),
}


def describe(answer: Any, days: int, limit: int) -> Iterator[str]:
    found = parse_text(answer, HealthList, "the service's answer")
    period = "today (UTC)" if days == 1 else f"in the last {days} days"
    if not found.jobs:
        yield f"No job has been counted {period}. A commit counts a few minutes after it settles."
        return
    yield f"{some_jobs(len(found.jobs))} ran {period}."
    if found.left_out:
        yield f"About {found.left_out} names that ran on fewer commits are left out."
    for order, (heading, figures) in _LISTS.items():
        worst = in_order(found.jobs, order)[:limit]
        rows = [(text, job.job_name) for job in worst if (text := figures(job))]
        width = max((len(text) for text, _ in rows), default=0)
        yield from ("", heading)
        yield from [f"  {text:>{width}}  {name}" for text, name in rows] or ["  None."]


def _share(count: int, commits: int) -> str | None:
    return f"{count} of {commits}  {count / commits:>4.0%}" if count else None


def _times(median_ms: int | None, p95_ms: int | None) -> str | None:
    return f"{duration(median_ms)}  {duration(p95_ms):>11}" if median_ms and p95_ms else None
