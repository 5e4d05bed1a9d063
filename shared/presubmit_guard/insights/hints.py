"""Finding a guard's hints as it is shown. Where that fails or is slow, it is shown without them."""

from collections.abc import Callable
from concurrent.futures import Executor
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from presubmit_guard import log
from presubmit_guard.errors import CacheDown, Unavailable
from presubmit_guard.insights.health import Health
from presubmit_guard.insights.hint import Hint, bases_of, hints, jobs_to_explain
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.tasks.branches import Branches
from presubmit_guard.tasks.tree import breakages

T = TypeVar("T")

PATIENCE_S = 1.0


class Hints:
    def __init__(self, branches: Branches, health: Health, threads: Executor | None) -> None:
        """Without `threads`, a slow read is waited for."""
        self._branches = branches
        self._health = health
        self._threads = threads

    def of(self, guard: PresubmitGuard) -> list[Hint]:
        if not jobs_to_explain(guard):
            return []
        if self._threads is None:
            return self._find(guard)
        found = self._threads.submit(copy_context().run, self._find, guard)
        try:
            return found.result(PATIENCE_S)
        except TimeoutError:
            found.cancel()  # If it has begun it goes on, and fills the cache for the next reader.
            log.warning("hints.left_out", guard.commit, cause="they took too long")
            return []

    def _find(self, guard: PresubmitGuard) -> list[Hint]:
        def attempt(read: Callable[[], T]) -> T | None:
            try:
                return read()
            except Unavailable as error:
                log.warning("hints.left_out", guard.commit, cause=error)
                return None

        repo = guard.commit.repo
        try:
            flakes = attempt(partial(self._health.flakes, repo))
        except CacheDown:
            return []  # The tree would come whole from Firestore, for every reader.
        trees = (attempt(partial(self._branches.tree, repo, base)) for base in bases_of(guard))
        return hints(guard, [breakages(tree) for tree in trees if tree], flakes or {})
