"""A guard's transitions, as consumers of the events topic receive them."""

from enum import StrEnum

from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.stored import Stored


class EventType(StrEnum):
    STAGE_STARTED = "stage.started"
    STAGE_PASSED = "stage.passed"
    STAGE_FAILED = "stage.failed"
    JOBS_REQUESTED = "jobs.requested"
    GUARD_PASSED = "guard.passed"
    GUARD_FAILED = "guard.failed"
    GUARD_REOPENED = "guard.reopened"


class JobRequest(Stored, frozen=True):
    name: str
    attempt: int


class Event(Stored, frozen=True, kw_only=True):
    id: str
    type: EventType
    sequence: int
    repo: str
    sha: str
    pr: int
    stage: str | None = None
    jobs: tuple[JobRequest, ...] | None = None


def event_id(commit: Commit, sequence: int) -> str:
    return f"{commit.key}:{sequence}"
