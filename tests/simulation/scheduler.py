"""Processes that take turns, in an order and on a clock that follow from the seed alone."""

import heapq
import itertools

import greenlet

from tests.support.world import Died

START = 1_800_000_000_000


class Actor(greenlet.greenlet):
    """One request or message on one function instance, or a person or runner outside."""

    killed = False
    began = None
    intent = None  # What it was sent to do, where an oracle needs to know.
    guard_read_time = None
    notice = None  # What it has made of a webhook.

    def __init__(self, name, function, run):
        super().__init__(run)
        self.name, self.function = name, function
        self.changes = []  # To records, for itself or for others.


class Scheduler:
    def __init__(self, rng):
        self.rng = rng
        self.now = START
        self.trace = []
        self._random = rng.random
        self._main = greenlet.getcurrent()
        self._numbers = itertools.count(1)
        self._ready = []
        self._asleep = []  # A heap, by the time of waking.

    def now_ms(self):
        return self.now

    def sleep_ms(self, duration_ms):
        self.pause(duration_ms + int(self._random() * 500))  # A sleep may overrun.

    def wait(self, event, timeout_ms):
        until, step_ms = self.now + timeout_ms, 1
        while not event.is_set() and self.now < until:
            self.pause(step_ms := min(step_ms * 2, until - self.now))
        return event.is_set()

    def pause(self, duration_ms=0):
        actor = greenlet.getcurrent()
        if duration_ms:
            self._wake(actor, duration_ms)
        elif self._ready or (self._asleep and self._asleep[0][0] <= self.now):
            self._ready.append(actor)
        else:  # Nobody else could take the turn.
            self.now += 1
            return
        self._main.switch()

    def spawn(self, name, function, run, after_ms=0, intent=None):
        actor = Actor(f"{name} [{next(self._numbers)}]", function, run)
        actor.parent, actor.intent = self._main, intent
        self._wake(actor, after_ms)

    def note(self, *what):
        self.trace.append(
            (self.now - START, getattr(greenlet.getcurrent(), "name", "world"), *what)
        )

    def run_for(self, duration_ms):
        end = self.now + duration_ms
        self.run_until_idle(end)
        self.now = max(self.now, end)

    def run_until_idle(self, end):
        """Says whether everything finished before `end`."""
        ready, asleep, random = self._ready, self._asleep, self._random
        while self.now < end and (ready or asleep):
            while asleep and asleep[0][0] <= self.now:
                ready.append(heapq.heappop(asleep)[-1])
            if not ready:
                self.now = min(end, asleep[0][0])
                continue
            actor = ready.pop(int(random() * len(ready)))
            self.now += int(random() * 3)
            actor.began = actor.began or self.now
            try:
                actor.switch()
            except Died:
                continue
        return not (ready or asleep)

    def stop(self):
        for actor in [*self._ready, *(entry[-1] for entry in self._asleep)]:
            actor.killed = True
            try:
                actor.throw(Died)
            except Died:
                continue

    def _wake(self, actor, after_ms):
        heapq.heappush(self._asleep, (self.now + after_ms, next(self._numbers), actor))
