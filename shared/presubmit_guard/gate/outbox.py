"""Delivering a guard's events.

An event stays owed, and its guard due, until the topic has accepted it. So each is delivered at
least once, and always under the id it was stored with.
"""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import Unavailable
from presubmit_guard.rules.model.event import Event
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.verdict.quarantine import QuarantineEvent
from presubmit_guard.storage.bus import Bus, Message
from presubmit_guard.storage.events import Events
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.store import Versioned

_EVENTS_PER_PUBLISH = 25
_BUDGET_MS = 10_000


def event_message(event: Event | QuarantineEvent) -> Message:
    return Message(msgspec.json.encode(event), {"type": event.type.value, "repo": event.repo})


class Outbox:
    def __init__(self, guards: Guards, events: Events, bus: Bus, topic: str, clock: Clock) -> None:
        self._guards = guards
        self._events = events
        self._bus = bus
        self._topic = topic
        self._clock = clock

    def deliver(
        self, stored: Versioned[PresubmitGuard], at_hand: Sequence[Event] = ()
    ) -> Versioned[PresubmitGuard]:
        """Events that are `at_hand` are not read back."""
        known = {event.sequence: event for event in at_hand}
        guard, delivered = stored.value, stored.value.delivered
        stop_at = self._clock.now_ms() + _BUDGET_MS
        try:
            while delivered < guard.sequence and self._clock.now_ms() < stop_at:
                last = min(guard.sequence, delivered + _EVENTS_PER_PUBLISH)
                batch = range(delivered + 1, last + 1)
                if unread := [sequence for sequence in batch if sequence not in known]:
                    known |= {e.sequence: e for e in self._events.read(guard.commit, unread)}
                self._bus.publish(self._topic, [event_message(known[each]) for each in batch])
                delivered = last
        except Unavailable as error:
            # The guard stays due. Refusing the message would slow every other guard's.
            log.warning("events.undelivered", guard.commit, cause=error.__cause__)
        return self._guards.amend(
            stored, lambda g: replace(g, delivered=max(g.delivered, delivered))
        )
