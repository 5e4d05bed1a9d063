"""Counting finished commits into job health, as the last part of each sweep.

It follows settled guards and finished tasks in the order in which they were written. Counting a
commit again changes nothing, so it can stop anywhere and two can run at once.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import NewerFormat, Unavailable
from presubmit_guard.insights.health import Health
from presubmit_guard.insights.hint import FLAKY_DAYS
from presubmit_guard.insights.histories import Histories
from presubmit_guard.insights.records import HealthRecords
from presubmit_guard.insights.totals import (
    Observations,
    Sample,
    basis_of,
    keyed,
    observe_guard,
    observe_tasks,
    recount,
    source_of,
)
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.units import DAY_MS
from presubmit_guard.storage.cursors import Cursor
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.store import Position, Store, Versioned
from presubmit_guard.tasks.breakages import Breakages
from presubmit_guard.tasks.cache import TaskCache
from presubmit_guard.tasks.records import TaskRecords

_BUDGET_MS = 5000  # For each of the two feeds.
_COMMITS_PER_WRITE = 10
_TASKS_PER_PAGE = 2000

_Found = tuple[Sample, Observations]


class _Feed(Struct, frozen=True):
    cursor: Cursor
    page_size: int
    changed: Callable[[Position | None, int, int], Mapping[Position, Commit]]
    sample: Callable[[Commit, Sample | None], _Found | None]  # None: there is nothing to count.


class Tally:
    def __init__(
        self,
        store: Store,
        guards: Guards,
        histories: Histories,
        tasks: TaskCache,
        breakages: Breakages,
        health: Health,
        clock: Clock,
        lag_ms: int,
    ) -> None:
        self._records = HealthRecords(store)
        self._guards = guards
        self._histories = histories
        self._tasks = tasks
        self._breakages = breakages
        self._health = health
        self._clock = clock
        self._lag_ms = lag_ms  # Longer than a commit can follow its stamp.
        finished = TaskRecords(store).finished
        self._feeds = (
            _Feed(Cursor(store, "guards"), _COMMITS_PER_WRITE, guards.settled, self._of_guard),
            _Feed(Cursor(store, "tasks"), _TASKS_PER_PAGE, finished, self._of_tasks),
        )

    def run(self) -> None:
        for feed in self._feeds:
            try:
                self._follow(feed)
            except Unavailable as error:  # The next sweep carries on.
                log.warning("tally.stopped", cause=error)

    def _follow(self, feed: _Feed) -> None:
        stop_at = self._clock.now_ms() + _BUDGET_MS
        cursor, store_time = feed.cursor.read()
        # After an upgrade, older tasks would only hold up those that a hint can still use.
        earliest = store_time - FLAKY_DAYS * DAY_MS * 1000
        position, version = cursor.value or (earliest, "0"), cursor.version
        while self._clock.now_ms() < stop_at:
            page = feed.changed(position, store_time - self._lag_ms * 1000, feed.page_size)
            if not page:
                return
            commits = list(dict.fromkeys(page.values()))[:_COMMITS_PER_WRITE]
            self._count(feed, commits)
            left = [at for at, commit in page.items() if commit not in commits]
            position = max(at for at in page if not left or at < left[0])
            version = feed.cursor.write(position, version)
            if not left and len(page) < feed.page_size:
                return

    def _count(self, feed: _Feed, commits: Sequence[Commit]) -> None:
        # Before the commits themselves, so that a slower tally with older news loses its race.
        stored = self._records.samples(commits)
        old = {commit: each.value for commit, each in stored.items()}
        found = {}
        for commit in commits:
            with suppress(NewerFormat):  # It must not hold up the commits behind it.
                found[commit] = feed.sample(commit, old.get(commit))
        new = {
            commit: each for commit, each in found.items() if each and each[0] != old.get(commit)
        }
        if not new:
            return
        days = self._records.days(list({(c.repo, sample.day) for c, (sample, _) in new.items()}))
        samples = {}
        for commit, (sample, names) in new.items():
            recount(days[commit.repo, sample.day].value, old.get(commit), sample, names)
            samples[commit] = Versioned(sample, stored[commit].version if commit in old else None)
        self._records.write(samples, days)
        for repo in {commit.repo for commit in new}:
            self._health.has_changed(repo)

    def _of_guard(self, commit: Commit, old: Sample | None) -> _Found | None:
        stored, _ = self._guards.read(commit)
        if stored is None or (old and old.basis == basis_of(stored.value)):
            return None
        guard = stored.value
        seen = observe_guard(guard, self._histories.of_guard(guard))
        sample = old or Sample(day=guard.updated // DAY_MS, source="")
        return replace(
            sample, source=source_of(guard), basis=basis_of(guard), presubmit=keyed(seen)
        ), seen

    def _of_tasks(self, commit: Commit, old: Sample | None) -> _Found | None:
        """Also reviews them, in case their writer died before it had revised the branch."""
        self._breakages.review(commit)
        [column] = self._tasks.columns([commit])
        cells = column.cells.values()
        seen = observe_tasks(column)
        created = min((cell.attempts[-1].create_time for cell in cells), default=0)
        sample = old or Sample(day=created // DAY_MS, source=commit.sha[:12])
        return (replace(sample, post_merge=keyed(seen)), seen) if seen or old else None
