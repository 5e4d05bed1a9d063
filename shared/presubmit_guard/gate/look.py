"""A reader's look at a guard. It costs a fold only if the reader goes on to show the guard."""

from collections.abc import Callable
from functools import cache

from presubmit_guard.rules.model.guard import PresubmitGuard, Verdict


class GuardLook:
    def __init__(
        self,
        stored: PresubmitGuard,
        version: int | None,
        revision_sum: Callable[[], int],
        unfinished: Callable[[], int],
        fold: Callable[[], PresubmitGuard],
    ) -> None:
        """`revision_sum` is as of the instant at which `stored` was read."""
        self.stored = stored
        self._version = version
        # Not `cached_property`, which in Python 3.11 would have all readers wait on one lock.
        self._revision_sum = cache(revision_sum)
        self._unfinished = cache(unfinished)
        self._fold = cache(fold)

    @property
    def current(self) -> PresubmitGuard:
        """The guard to show. A settled one includes every report that has been acknowledged, and
        one with an open run includes the news that has not woken it."""
        guard = self.stored
        is_behind = self._news != (guard.revision_sum, guard.unfinished_seen)
        return self._fold() if is_behind or self._rests_on_its_pull_request else guard

    @property
    def state(self) -> tuple[object, ...]:
        """While this is the same, so is `current`."""
        of_its_pull = self.current.queue_overrides if self._rests_on_its_pull_request else ()
        return self._version, *self._news, of_its_pull

    @property
    def _news(self) -> tuple[int, int]:
        guard = self.stored
        if not self._is_checked:
            return guard.revision_sum, guard.unfinished_seen
        unfinished = self._unfinished() if guard.may_be_behind else 0
        return self._revision_sum(), max(unfinished, guard.unfinished_seen)

    @property
    def _is_checked(self) -> bool:
        """Any other guard is pending, and is woken by whatever changes it."""
        guard = self.stored
        return not guard.is_frozen and (guard.verdict is not Verdict.PENDING or guard.may_be_behind)

    @property
    def _rests_on_its_pull_request(self) -> bool:
        return self._is_checked and bool(self.stored.queue_overrides)
