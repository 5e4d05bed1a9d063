"""How each job fared on one commit, and the totals of a day's commits.

A commit's sample is kept beside the totals. When the commit settles again, the old sample is taken
out and the new one put in, so it counts once.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from presubmit_guard.insights.history import Entry, flakes_among
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.guard import PresubmitGuard, Verdict
from presubmit_guard.rules.model.progress import JobState
from presubmit_guard.rules.model.stored import Stored
from presubmit_guard.rules.reasons.sameness import signature
from presubmit_guard.rules.text import fingerprint, normal
from presubmit_guard.tasks.task import TaskResult
from presubmit_guard.tasks.tree import Column

K = TypeVar("K")

BUCKET_RATIO = 1.1  # So a percentile is right to within 5%.
# Of one job on one day. Of three sources, at least one is not the commit that asks for a hint.
_SIGNED_FLAKES = 60
_SOURCES_PER_SIGNATURE = 3


class Flake(Stored, frozen=True, array_like=True):
    source: str
    signature: tuple[int, ...] = ()  # Of the failure that later passed, if it has one.


class Observation(Stored, frozen=True, array_like=True):
    failed: bool = False  # And did not pass later.
    flaky: bool = False  # It failed, and then passed.
    was_last: bool = False
    run_ms: int | None = None
    queue_ms: int | None = None
    signature: tuple[int, ...] = ()  # See `Flake`.


Observations = Mapping[str, Observation]
"""By the normal form of the job's name."""


class Sample(Stored, frozen=True, kw_only=True):
    """Jobs are keyed by the fingerprint of their name, which bounds the size."""

    day: int
    source: str  # What it is a commit of: see `source_of`.
    basis: int = 0  # Tells whether the guard has changed since `presubmit` was read from it.
    presubmit: dict[int, Observation] = field(default_factory=dict)
    post_merge: dict[int, Observation] = field(default_factory=dict)

    def jobs(self) -> dict[int, Observation]:
        """A merge group's commit runs a job before and after the merge, and still counts once."""
        jobs = self.post_merge | self.presubmit
        for key in self.post_merge.keys() & self.presubmit.keys():
            after, before = self.post_merge[key], self.presubmit[key]
            jobs[key] = replace(
                before,
                failed=before.failed or after.failed,
                flaky=before.flaky or after.flaky,
                signature=before.signature or after.signature,
            )
        return jobs


class Totals(Struct, array_like=True, forbid_unknown_fields=True):
    """Of one job. The dictionaries count commits, by bucket of time, source or flake."""

    name: str
    commits: int = 0
    failed: int = 0
    last_to_finish: int = 0
    flaked_on: dict[str, int] = {}
    run_times: dict[int, int] = {}
    queue_times: dict[int, int] = {}
    flaked_as: dict[Flake, int] = {}  # Only the first few that have a signature.

    @property
    def flaky(self) -> int:
        return sum(self.flaked_on.values())


Day = dict[int, Totals]
"""By the fingerprint of the job's name."""


def source_of(guard: PresubmitGuard) -> str:
    """A pull request with all its pushes and its merge groups is one source of flakes."""
    pr = guard.plan.pr or guard.queue_entry
    return f"#{pr}" if pr else guard.commit.sha[:12]


def basis_of(guard: PresubmitGuard) -> int:
    return fingerprint(guard.revision_sum, guard.verdict, guard.failed_jobs, guard.remaining_jobs)


def keyed(observations: Observations) -> dict[int, Observation]:
    names = sorted(observations)[: limits.TASKS_PER_ANSWER]
    return {fingerprint(name): observations[name] for name in names}


def observe_guard(guard: PresubmitGuard, histories: Mapping[str, Sequence[Entry]]) -> Observations:
    found: dict[str, Observation] = {}
    ends: dict[str, int] = {}
    for rule, job in guard.each_job():
        name, entries = normal(rule.name), histories[rule.name]
        ran = [each for each in entries if each.has_failed or each.status.always_passes]
        ran = [each for each in ran if not (each.is_summary and each.has_failed)]  # An echo.
        failures = [each for each in ran if each.has_failed]
        flakes = flakes_among(ran)
        if not ran and job.state is JobState.TIMED_OUT:
            found[name] = Observation(failed=True)
        elif ran:
            start, end = ran[-1].details.start_time, ran[-1].details.end_time
            is_mended = all(any(later.mends(each) for later in ran) for each in failures)
            found[name] = Observation(
                failed=not is_mended or job.state is JobState.TIMED_OUT,
                flaky=bool(flakes),
                signature=_first_signature(
                    e.excerpt or e.details.summary for e in reversed(flakes)
                ),
                run_ms=_between(start, end),
                queue_ms=_between(ran[-1].queued, start),
            )
            if not (rule.allow_failure or ran[-1].is_summary):
                ends[name] = end or ran[-1].created
    return _with_last(found, ends if guard.verdict is not Verdict.PENDING else {})


def observe_tasks(column: Column) -> Observations:
    found: dict[str, Observation] = {}
    ends: dict[str, int] = {}
    for name, cell in column.cells.items():
        if task := cell.judged:
            flakes = cell.failures if cell.passed_on_retry else []
            found[normal(name)] = Observation(
                failed=cell.result is TaskResult.FAILED,
                flaky=bool(flakes),
                signature=_first_signature(each.excerpt for each in flakes),
                run_ms=_between(task.start_time, task.end_time),
                queue_ms=_between(task.create_time, task.start_time),
            )
            if task.end_time and not (cell.is_bringup or task.is_summary):
                ends[normal(name)] = task.end_time
    has_ended = all(c.latest.status.is_final or c.is_bringup for c in column.cells.values())
    return _with_last(found, ends if has_ended else {})


def _first_signature(excerpts: Iterable[str | None]) -> tuple[int, ...]:
    return next(filter(None, map(signature, excerpts)), ())


def _between(start: int | None, end: int | None) -> int | None:
    return end - start if start and end and end >= start else None


def _with_last(found: dict[str, Observation], ends: Mapping[str, int]) -> Observations:
    if last := max(ends, key=ends.__getitem__, default=None):
        found[last] = replace(found[last], was_last=True)
    return found


def recount(day: Day, old: Sample | None, new: Sample, names: Iterable[str]) -> None:
    """Put `new` into the day's totals in place of `old`. `names` are those that may be new."""
    for name in names:
        day.setdefault(fingerprint(name), Totals(name))
    for sample, step in [(old, -1), (new, 1)] if old else [(new, 1)]:
        for key, seen in sample.jobs().items():
            if totals := day.get(key):  # A day that outgrew its document has lost its rarest jobs.
                totals.commits = max(totals.commits + step, 0)
                totals.failed = max(totals.failed + step * seen.failed, 0)
                totals.last_to_finish = max(totals.last_to_finish + step * seen.was_last, 0)
                _count(totals.flaked_on, sample.source if seen.flaky else None, step)
                if seen.signature:
                    _count_flake(totals.flaked_as, Flake(sample.source, seen.signature), step)
                _count(totals.run_times, _bucket(seen.run_ms), step)
                _count(totals.queue_times, _bucket(seen.queue_ms), step)


def _count(counts: dict[K, int], key: K | None, step: int) -> None:
    if key is not None and (count := counts.pop(key, 0) + step) > 0:
        counts[key] = count


def _count_flake(counts: dict[Flake, int], flake: Flake, step: int) -> None:
    alike = sum(each.signature == flake.signature for each in counts)
    if flake in counts or (alike < _SOURCES_PER_SIGNATURE and len(counts) < _SIGNED_FLAKES):
        _count(counts, flake, step)


def _bucket(ms: int | None) -> int | None:
    return None if ms is None else round(math.log(ms + 1, BUCKET_RATIO))
