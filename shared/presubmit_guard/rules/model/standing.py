"""How a job stands in one lane. It passes only if each of its standings does."""

from collections.abc import Mapping, Sequence
from enum import IntEnum

from msgspec import Struct

from presubmit_guard.rules.model.job import Lane, key_of
from presubmit_guard.rules.model.note import Note
from presubmit_guard.rules.model.reason import FailedExecution
from presubmit_guard.rules.model.status import Status


class Outcome(IntEnum):
    """What became of a job, from best to worst."""

    SKIPPED = 0
    PASSED = 1
    ECHO = 2  # A summary job, when a job that it needs went wrong.
    RUNNING = 3
    OWED = 4  # It never had its turn.
    FAILED = 5


class Wait(IntEnum):
    """What a job is waiting for, which decides its deadline. If a job has several waits, the
    highest value is used."""

    POSSIBLE_START = 0  # Of a workflow that need not start.
    PERSON = 1  # To approve a run, or to mark a draft ready.
    RUN = 2  # To create the job, or to end.
    RUNNER = 3  # GitHub has queued the job or is running it, and times it itself.
    REPORT = 4
    UNCERTAIN_START = 5  # Of a workflow that may not start, though a change is untested without it.
    ANY_START = 6  # Of any workflow at all, where none is expected.
    RESTART = 7  # Of a workflow whose earlier run does not count.
    START = 8  # Of a workflow that should start by itself.
    LOG = 9  # Of a failure that a pattern may retry or excuse.

    @property
    def uses_plan_timeout(self) -> bool:
        """Whether the plan's `timeout_minutes` applies."""
        return self in (Wait.RUNNER, Wait.REPORT)


class Standing(Struct, frozen=True, kw_only=True):
    lane: Lane
    ref: int | str  # The attempt's number, or the id of its run.
    outcome: Outcome  # Never `ECHO`: a summary job takes on the standings of the jobs it echoes.
    status: Status  # As reported, but Neutral or Skipped if a bad status does not count.
    wait: Wait = Wait.REPORT  # For its result or, once it has one, for a next attempt.
    tries: int = 1  # One more than the retries spent. For a numbered attempt, its number.
    started: int = 0
    note: Note | None = None
    url: str | None = None  # The job's page, or its run's if the job never began.
    is_retryable: bool = False
    is_infra: bool = False  # `retry_on: infra` retries it.
    is_excusable: bool = False  # It ran and failed, so a quarantine may excuse it.
    failures: Sequence[FailedExecution] = ()  # Several, where jobs or steps share a name.
    # Those, and the lane's earlier failures that no pass has cleared.
    uncleared: Sequence[FailedExecution] = ()

    # Only in Actions.
    run_id: int | None = None  # The run that a re-run would repeat.
    name_in_run: str = ""
    is_first: bool = False  # Its lane has had no other attempt.
    job_started: int | None = None  # As GitHub dates it. For a queued job, when it was queued.
    echoes: str = ""  # For a summary job: the job whose standing this copies.
    # The jobs whose trouble this follows from, each with the URL of its log.
    causes: Mapping[str, str | None] = {}

    @property
    def key(self) -> int:
        return key_of(self.lane, self.ref)

    @property
    def is_numbered(self) -> bool:
        return isinstance(self.ref, int)

    @property
    def is_final(self) -> bool:
        return self.outcome is not Outcome.RUNNING

    def passes(self, allow_skip: bool) -> bool:
        return self.outcome is Outcome.PASSED or (self.outcome is Outcome.SKIPPED and allow_skip)


def awaited(lane: Lane, wait: Wait, note: Note | None = None) -> Standing:
    """The standing of something that has not started."""
    return Standing(
        lane=lane,
        ref=f"awaited {lane}",
        outcome=Outcome.RUNNING,
        status=Status.NEW,
        wait=wait,
        note=note,
    )
