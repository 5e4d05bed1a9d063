"""The status of one attempt of a job or task, and what became of a report of it."""

import re
from enum import StrEnum

from presubmit_guard.errors import BadInput


class Status(StrEnum):
    """An attempt's status only moves down this list. Clients of Cocoon, Flutter's CI service, need
    these exact strings."""

    NEW = "New"
    IN_PROGRESS = "In Progress"
    SUCCEEDED = "Succeeded"
    NEUTRAL = "Neutral"
    SKIPPED = "Skipped"
    CANCELLED = "Cancelled"
    INFRA_FAILURE = "Infra Failure"
    FAILED = "Failed"

    @classmethod
    def parse(cls, text: str, field: str = "status") -> "Status":
        try:
            return _SPELLINGS.get(text) or _SPELLINGS[re.sub(r"[\s_-]", "", text).lower()]
        except KeyError:
            raise BadInput(field, f"{text[:40]!r} is none of {', '.join(cls)}") from None

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def always_passes(self) -> bool:
        return self in _PASSES

    @property
    def is_failure(self) -> bool:
        """It ran and went wrong, which a skip and a cancellation do not say."""
        return self in (Status.INFRA_FAILURE, Status.FAILED)

    @property
    def went_wrong(self) -> bool:
        return self.is_failure or self is Status.CANCELLED

    @property
    def is_final(self) -> bool:
        return self not in _UNFINISHED


_UNFINISHED = Status.NEW, Status.IN_PROGRESS
_PASSES = Status.SUCCEEDED, Status.NEUTRAL
_RANKS = {status: rank for rank, status in enumerate(Status)}
_SPELLINGS = {status.replace(" ", "").lower(): status for status in Status} | {
    "queued": Status.NEW,
    "pending": Status.NEW,
    "running": Status.IN_PROGRESS,
    "success": Status.SUCCEEDED,
    "passed": Status.SUCCEEDED,
    "canceled": Status.CANCELLED,
    "error": Status.INFRA_FAILURE,
    "timedout": Status.INFRA_FAILURE,
    "failure": Status.FAILED,
}


class Receipt(StrEnum):
    APPLIED = "applied"
    DUPLICATE = "duplicate"
    STALE = "stale"
