"""Answering a wake-up: reconcile the guard, deliver its events, and hand on what CI is owed."""

from presubmit_guard.clock import Clock
from presubmit_guard.gate.outbox import Outbox
from presubmit_guard.gate.reconcile import Reconciler
from presubmit_guard.gate.wakeups import FollowUps, Wakeups
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import PresubmitGuard, awaited_now
from presubmit_guard.rules.remembering import MIB, Recent
from presubmit_guard.storage.store import Versioned

_CLOCK_SKEW_MS = 250  # Between instances. Any more could leave a report to the sweep.


class Updates:
    def __init__(
        self,
        reconciler: Reconciler,
        outbox: Outbox,
        wakeups: Wakeups,
        follow_ups: FollowUps,
        clock: Clock,
    ) -> None:
        self._reconciler = reconciler
        self._outbox = outbox
        self._wakeups = wakeups
        self._follow_ups = follow_ups
        self._clock = clock
        # Of the updates that this instance completed.
        self._last_began: Recent[Commit, int] = Recent(4 * MIB)

    def run(self, commit: Commit, sent: int | None = None) -> None:
        # An outage leaves a backlog of wake-ups, and one reconcile answers all of a guard's.
        if sent and sent + _CLOCK_SKEW_MS < (self._last_began.get(commit) or 0):
            return
        guard = self.reconcile(commit).value
        if (due := guard.follow_due) is not None and due <= self._clock.now_ms():
            self._follow_ups.request(commit)

    def reconcile(self, commit: Commit, is_paced: bool = True) -> Versioned[PresubmitGuard]:
        """In the guard's turn, and with its events delivered."""
        with self._wakeups.turn(commit, is_paced):
            began = self._clock.now_ms()
            stored = self._reconciler.update_presubmit_guard(commit)
            self._wakeups.pace(commit, awaited_now(stored.value))
            if following := stored.value.following:
                self._wakeups.defer(commit, following.deferral)
            delivered = self._outbox.deliver(stored, stored.events)
        self._last_began.put(commit, began)
        return delivered
