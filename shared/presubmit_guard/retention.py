"""Removing the commits of which nothing has been written for `retention_days`.

Each sweep follows the documents in order of age, that far behind. A commit that is passed over has
a younger document, which brings it up again. It can stop anywhere, and the next sweep carries on.

No commit can hold up the others for good. One whose removal keeps failing is left for the rest of
the day, and each day starts again from the oldest document.
"""

from collections import Counter
from contextlib import suppress

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown, NewerFormat, Unavailable
from presubmit_guard.gate.removal import Removal
from presubmit_guard.integrations.system import FollowedSystem, SystemFailed
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.units import DAY_MS
from presubmit_guard.settings import Settings
from presubmit_guard.storage.aging import FEEDS, Aging
from presubmit_guard.storage.cursors import Cursor
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.store import Store, Write
from presubmit_guard.tasks.branches import Branches
from presubmit_guard.tasks.cache import TaskCache

_BUDGET_MS = 2500  # For each feed.
_PAGE = 50
TRIES_A_DAY = 100  # Each sweep makes up to four, so this outlasts the alert's 15 minutes.


class Retention:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        guards: Guards,
        removal: Removal,
        tasks: TaskCache,
        branches: Branches,
        system: FollowedSystem | None,
        clock: Clock,
    ) -> None:
        self._days = settings.retention_days or 0
        self._is_followed = settings.uses_github
        self._aging = Aging(store)
        self._cursors = {each: Cursor(store, f"aged {each}") for each in FEEDS}
        self._guards = guards
        self._removal = removal
        self._tasks = tasks
        self._branches = branches
        self._system = system
        self._clock = clock
        self._tries: Counter[tuple[Commit, int]] = Counter()  # Those that failed, by day.

    def run(self) -> None:
        for collection in FEEDS if self._days else ():
            try:
                self._follow(collection)
            except Exception as error:
                is_expected = isinstance(error, Unavailable | CacheDown)
                write_log = log.warning if is_expected else log.exception
                write_log("retention.stopped", cause=error)

    def _follow(self, collection: str) -> None:
        now, cursor = self._clock.now_ms(), self._cursors[collection]
        cutoff, (stored, store_time) = (now - self._days * DAY_MS) * 1000, cursor.read()
        today, version = _day(store_time), stored.version
        position = stored.value if _day(version or 0) == today else None
        while self._clock.now_ms() < now + _BUDGET_MS:
            page = self._aging.oldest(collection, position, cutoff, _PAGE)
            if not page:
                return
            seen: set[Commit] = set()
            for at, commit in page.items():
                if commit not in seen:
                    if seen and self._clock.now_ms() >= now + _BUDGET_MS:
                        break
                    seen.add(commit)
                    self._try_to_remove(commit, cutoff, today)
                position = at
            version = cursor.write(position or at, version)
            if len(page) < _PAGE:
                return

    def _try_to_remove(self, commit: Commit, cutoff: int, today: int) -> None:
        if self._tries[commit, today] >= TRIES_A_DAY:
            log.warning("retention.skipped", commit)
            return
        self._tries[commit, today] += 1
        with suppress(NewerFormat):  # Only a later release can remove it.
            self._remove(commit, cutoff)
        del self._tries[commit, today]

    def _remove(self, commit: Commit, cutoff: int) -> None:
        stored, _ = self._guards.read(commit)
        is_fresh = stored is not None and (stored.version or 0) > cutoff
        if stored and stored.value.removing_up_to is not None:
            self._removal.finish(stored)
            stored, _ = self._guards.read(commit)
        # The blank guard that a removal leaves is fresh, and the tasks may still have to go.
        if stored and is_fresh and not stored.value.is_blank:
            return
        places, tasks = self._aging.task_parts(commit)
        if any((each.version or 0) > cutoff for each in (*places, *tasks)):
            return
        if stored and not is_fresh and self._is_kept(stored.value):
            self._guards.write(stored.value, stored.version)  # So that it comes up again.
            return
        if not is_fresh and not self._removal.begin(commit, stored, cutoff):
            return
        if parts := [*self._aging.histories(commit), *places, *tasks]:
            on_branches = self._branches.places(commit) if places else []
            self._remove_tasks(commit, parts, [each.id for each in tasks])
            for each in on_branches:
                self._branches.has_changed(each)
        if not is_fresh:
            log.info("commit.removed", commit)

    def _is_kept(self, guard: PresubmitGuard) -> bool:
        """It still has work to do, or may head an open pull request. Its guard may not know of
        one, or may have missed its closing, so the system is asked."""
        if guard.marked or guard.delivered < guard.sequence or guard.deadline is not None:
            return True
        if guard.is_obsolete or not (self._system and self._is_followed(guard.commit.repo)):
            return any(each.live for each in guard.proposals)
        try:
            return self._system.heads_a_pull_request(guard)
        except SystemFailed as error:
            log.warning("github.failed", guard.commit, cause=error)
            return True

    def _remove_tasks(self, commit: Commit, parts: list[Write], task_ids: list[str]) -> None:
        """Redis forgets them first, so that nothing goes while it is down and could keep them. And
        again after, since a reader may have brought them back."""
        if task_ids:
            self._tasks.forget(commit, task_ids)
        self._aging.delete(parts)
        if task_ids:
            self._tasks.forget(commit, task_ids)


def _day(microseconds: int) -> int:
    return microseconds // 1000 // DAY_MS
