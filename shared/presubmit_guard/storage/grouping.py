"""Letting the requests on one instance share a call to a backend.

A lone request waits for nothing. Those that arrive while a call is in flight go out together in
the next, or as soon as there are enough of them. Each returns only once its own call has. One of
them makes that call, on its own thread: a function has CPU only during a request, so there can be
no thread in the background.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from presubmit_guard.clock import Clock
from presubmit_guard.errors import Unavailable
from presubmit_guard.storage import room

T = TypeVar("T")
R = TypeVar("R")

PATIENCE_MS = 500  # After this, a group goes out beside a call that is slow or hung.
ENOUGH = 12  # A larger group would save little CPU, and each of its requests would wait longer.


class _Ticket(Generic[T, R]):
    __slots__ = ("claim", "is_called", "item", "must_lead", "result")

    def __init__(self, item: T) -> None:
        self.item = item
        self.claim = room.current_claim()
        self.is_called = threading.Event()  # Set once it has its result, or must lead.
        self.must_lead = False
        self.result: R | Exception | None = None


class Grouper(Generic[T, R]):
    def __init__(
        self,
        call: Callable[[list[T]], Sequence[R | Exception]],
        clock: Clock,
        enough: int | None = ENOUGH,
    ) -> None:
        """`call` gives each item its result or its own error. One that it raises is everyone's.
        `enough` is None if calls side by side would only collide."""
        self._call = call
        self._enough = enough
        self._clock = clock
        self._lock = threading.Lock()
        self._waiting: list[_Ticket[T, R]] = []
        self._leaders = 0  # Above zero whenever anyone is waiting.

    def submit(self, item: T) -> R:
        ticket: _Ticket[T, R] = _Ticket(item)
        with self._lock:
            self._waiting.append(ticket)
            if not self._leaders:
                self._leaders, ticket.must_lead = 1, True
            is_enough = len(self._waiting) == self._enough and not self._waiting[0].must_lead
            full = self._take_group(ticket) if is_enough else None
        try:
            if full:
                self._serve(full)
            while not ticket.must_lead and not self._clock.wait(ticket.is_called, PATIENCE_MS):
                with self._lock:
                    if ticket in self._waiting and not ticket.must_lead:
                        self._leaders, ticket.must_lead = self._leaders + 1, True
            if ticket.must_lead:
                with self._lock:
                    group = self._take_group(ticket)
                self._serve(group)
        finally:
            self._leave(ticket)
        if isinstance(ticket.result, Exception):
            raise ticket.result
        return ticket.result  # type: ignore[return-value]

    def _take_group(self, caller: _Ticket[T, R]) -> list[_Ticket[T, R]]:
        """Only under the lock. Another that has been told to lead makes its own call."""
        group = [each for each in self._waiting if each is caller or not each.must_lead]
        self._waiting = [each for each in self._waiting if each.must_lead and each is not caller]
        return group

    def _serve(self, group: list[_Ticket[T, R]]) -> None:
        results: Sequence[R | Exception] = [Unavailable("the request was interrupted")] * len(group)
        try:
            with room.serving(each.claim for each in group):
                results = self._call([each.item for each in group])
        except Exception as error:
            results = [error] * len(group)
        finally:
            for each, result in zip(group, results, strict=True):
                each.result = result
                each.is_called.set()

    def _leave(self, ticket: _Ticket[T, R]) -> None:
        """A leader hands over to the next in line, however its own request ends."""
        with self._lock:
            if ticket in self._waiting:
                self._waiting.remove(ticket)
            if ticket.must_lead:
                if successor := next((each for each in self._waiting if not each.must_lead), None):
                    successor.must_lead = True
                    successor.is_called.set()
                else:
                    self._leaders -= 1
