"""Keeping a CI system in step with a guard: poll it, send the re-runs, publish the verdict.

This runs apart from the reconciles, so a system that is slow or down holds up no guard. A guard
stays due until a round has ended during which it had no news, or a slow `success` could outlast
a reopening.
"""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.gate.reconcile import Reconciler
from presubmit_guard.gate.update import Updates
from presubmit_guard.gate.wakeups import FollowUps, Wakeups
from presubmit_guard.integrations.early_poll import EarlyPoll
from presubmit_guard.integrations.system import FollowedSystem, SystemFailed
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import Following, PresubmitGuard, Verdict
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.store import Versioned

_ROUNDS = 3
_BUDGET_MS = 30_000


class Follower:
    def __init__(
        self,
        system: FollowedSystem,
        reconciler: Reconciler,
        updates: Updates,
        guards: Guards,
        follow_ups: FollowUps,
        wakeups: Wakeups,
        clock: Clock,
    ) -> None:
        self._system = system
        self._reconciler = reconciler
        self._updates = updates
        self._guards = guards
        self._follow_ups = follow_ups
        self._wakeups = wakeups
        self._clock = clock

    def take(self, notices: Sequence[bytes], queued: int) -> None:
        """A guard that is about to pass is followed up at once, which saves two messages' time."""
        early = self._system.take(notices, queued)
        if early and self._follow_ups.claim(early.before.commit):
            self.run(early.before.commit, early)

    def run(self, commit: Commit, early: EarlyPoll | None = None) -> None:
        stop_at = self._clock.now_ms() + _BUDGET_MS
        try:
            if early:  # In place of the run's wake-up, which would race with this.
                stored = self._updates.reconcile(commit, is_paced=False)
            else:
                stored = self._reconciler.update_presubmit_guard(commit)
            for _ in range(_ROUNDS):
                if self._is_due(stored.value.follow_due) and self._clock.now_ms() < stop_at:
                    stored, early = self._round(stored, early), None
        finally:
            self._follow_ups.release(commit)
        # Only now, since a request that came while the flag was set has been dropped.
        guard = self._guards.require(commit).value
        if self._is_due(guard.due):
            self._wakeups.wake(commit)

    def afresh(self, commit: Commit, propose: Callable[[], None]) -> None:
        """Trust neither the guard nor the record of what was published, as either may be from a
        backup. Raises if the system has not answered."""
        self._follow_ups.claim(commit)  # Or `propose` would start a second follow-up beside this.
        propose()
        # In doubt before the audit, so that nothing stale is published again, and after it, in
        # case another follow-up has come and gone meanwhile.
        self._system.audit(self._doubt(commit))
        doubts = _following(self._doubt(commit)).doubts
        self.run(commit)
        following = _following(self._guards.require(commit).value)
        if following.doubts_cleared < doubts:
            raise SystemFailed("a poll was not answered", following.due or self._clock.now_ms())

    def _doubt(self, commit: Commit) -> PresubmitGuard:
        """A guard with no plan has nothing to poll for."""
        stored = self._guards.require(commit)
        return (self._amend(stored, _doubted) if stored.value.is_planned else stored).value

    def _round(
        self, stored: Versioned[PresubmitGuard], early: EarlyPoll | None
    ) -> Versioned[PresubmitGuard]:
        commit = stored.value.commit
        again: list[int | None] = []

        def current() -> PresubmitGuard:
            return self._reconciler.update_presubmit_guard(commit).value

        def attempt(call: Callable[[], int | None]) -> int | None:
            try:
                return call()
            except SystemFailed as error:
                log.warning("github.failed", commit, cause=error)
                return error.retry_at

        publish = partial(self._system.publish, commit, current)
        publish_at = None
        if self._is_due(stored.value.poll_due):
            has_passed = stored.value.verdict is Verdict.PASSED
            # A green that is no longer true must not await the poll.
            publish_at = None if has_passed else attempt(publish)
            began, doubts = self._clock.now_ms(), _following(stored.value).doubts
            poll: Callable[[PresubmitGuard], None] = self._system.poll
            if early and early.can_confirm(stored.value, began):
                began, poll = early.began, early.finish
            again.append(failed := attempt(partial(poll, stored.value)))
            if has_passed:  # What the poll found may undo the pass.
                stored = self._reconciler.update_presubmit_guard(commit)
            if not failed:  # Or the poll stays due, and is made again at the retry.
                self._amend(stored, partial(_polled, began, doubts))
            stored = self._reconciler.update_presubmit_guard(commit)
            if _following(stored.value).doubts > doubts:  # No pause below may put off that poll.
                again.append(began)
        seen = _following(stored.value).news
        again.append(attempt(partial(self._tell_the_queue, stored.value)))
        again.append(attempt(partial(self._system.rerun, stored.value)))
        again.append(attempt(partial(self._system.cancel, stored.value)))
        again.append(publish_at or attempt(publish))
        again.append(attempt(partial(self._system.explain, stored.value)))
        done = partial(_done, seen, min(filter(None, again), default=None), self._clock.now_ms())
        return self._amend(self._reconciler.update_presubmit_guard(commit), done)

    def _tell_the_queue(self, guard: PresubmitGuard) -> None:
        """A merge group reads its pull request's overrides as it is judged, so a reconcile is all
        that it needs. One that has no guard yet gets that when it is planned."""
        if _following(guard).must_tell_the_queue:
            for group in self._system.merge_groups(guard):
                self._guards.mark(group)
                self._wakeups.wake(group)

    def _amend(
        self, stored: Versioned[PresubmitGuard], change: Callable[[Following], Following]
    ) -> Versioned[PresubmitGuard]:
        return self._guards.amend(stored, lambda g: replace(g, following=change(_following(g))))

    def _is_due(self, time: int | None) -> bool:
        return time is not None and time <= self._clock.now_ms()


def _following(guard: PresubmitGuard) -> Following:
    return guard.following or Following()


def _doubted(old: Following) -> Following:
    return replace(old, doubts=old.doubts + 1, due=0, news=old.news + 1)


def _polled(began: int, answered_doubts: int, old: Following) -> Following:
    new = replace(old, polled=max(old.polled, began))
    if answered_doubts > old.doubts_cleared:
        # The verdict can be shown now, and stays owed even if this process dies first.
        new = replace(new, due=0, news=old.news + 1)
    lag_until = old.lag_until if (old.lag_until or 0) > began else None
    cleared = max(old.doubts_cleared, answered_doubts)
    return replace(new, doubts_cleared=cleared, lag_until=lag_until)


def _done(seen_news: int, due: int | None, now: int, old: Following) -> Following:
    if old.news != seen_news and old.due is not None:
        due = min(old.due, due or old.due)
    # A retry is news too, which a slower round beside this one must not clear.
    news = old.news + (due is not None)
    new = replace(old, due=due, news=news, logs_asked=now if old.wanted_logs else 0)
    return replace(new, must_tell_the_queue=old.must_tell_the_queue and due is not None)
