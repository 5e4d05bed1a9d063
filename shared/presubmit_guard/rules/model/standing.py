"""How a job stands in one lane. It must pass in each lane in which it has a standing."""

from enum import StrEnum

from msgspec import Struct

from presubmit_guard.rules.model.job import Lane, key_of
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.model.stored import Stored

# Through the API, a manual run is heard too, and is no copy of these.
_COPIES = ("push", "pull_request")


class Why(StrEnum):
    """What a job's status alone does not explain. `reason.py` has the words."""

    APPROVAL = "approval"
    ASKING = "asking"
    BLOCKED = "blocked"
    NOT_CREATED = "not created"
    OTHER_BASE = "other base"
    OTHER_LANE = "other lane"
    REFUSED = "refused"
    RUN_FAILED = "run failed"
    SKIPPED_SINCE = "skipped since"
    NO_RETRY_LEFT = "no retry left"
    # Of a failure that a quarantine does not excuse.
    CHANGES_EXCEPTED = "changes excepted"
    CHANGES_UNKNOWN = "changes unknown"
    CHANGES_WORKFLOW = "changes workflow"
    NEVER_QUARANTINE = "never quarantine"
    # Of what has not been heard from.
    CONFLICT = "conflict"
    DISABLED = "disabled"
    DRAFT = "draft"
    NO_CHECK = "no check"
    NO_STATUS = "no status"
    NOT_STARTED = "not started"
    NOT_TESTED = "not tested"
    POSSIBLE = "possible"
    RETARGETED = "retargeted"
    SKIP_CI = "skip ci"
    SKIPPED_AS_DRAFT = "skipped as draft"
    UNREADABLE = "unreadable"
    UNTESTED = "untested"


class Note(Stored, frozen=True, array_like=True):
    why: Why
    detail: str = ""


class Standing(Struct, frozen=True, kw_only=True):
    lane: Lane
    ref: int | str  # The attempt's number, or the id of its run.
    status: Status
    tries: int = 1  # One more than the retries spent. For a numbered attempt, its number.
    started: int = 0
    note: Note | None = None
    run_id: int | None = None  # The Actions run that a re-run would repeat.
    holder: str | None = None  # The `ref` of an unfinished attempt that may still replace this.
    blocked: bool = False  # A skip that a failure may have caused.
    interrupted: bool = False  # A skip that only a cancellation may have caused.
    may_have_timed_out: bool = False  # GitHub calls a job that hits its own limit cancelled.
    has_skips: bool = False  # Of a workflow as a whole.
    may_retry: bool = True
    is_first: bool = False  # Its lane has had no other attempt.
    paused: bool = False  # Its clock is stopped, as something else must happen first.
    absent: bool = False  # The lane has not run the job, which matters only if no other has.

    @property
    def key(self) -> int:
        return key_of(self.lane, self.ref)

    @property
    def is_numbered(self) -> bool:
        return isinstance(self.ref, int)

    @property
    def did_not_run(self) -> bool:
        """And through no failure."""
        return self.status in (Status.SKIPPED, Status.CANCELLED) and not self.blocked

    @property
    def is_retryable(self) -> bool:
        """A skip would only be skipped again, and its run may hold a deployment."""
        return (
            self.may_retry
            and self.status is not Status.SKIPPED
            and not (self.absent or self.lane.is_check)
        )

    def passes(self, allow_skip: bool) -> bool:
        skipped = self.status is Status.SKIPPED and not (self.blocked or self.interrupted)
        return self.status.always_passes or (skipped and allow_skip)


def across_lanes(standings: list[Standing]) -> list[Standing]:
    """Those that count. Many repositories cancel or skip the `push` or the `pull_request` copy of
    a workflow, so that is ignored while the other copy runs the job."""
    if len(standings) < 2:
        return standings
    present = [each for each in standings if not each.absent]
    if not present:
        return [min(standings, key=lambda each: (each.status.is_final, -each.started))]

    def ran_in_other_copy(lane: Lane) -> bool:
        return (
            bool(lane.workflow)
            and not lane.is_check
            and any(
                (other.lane.source, other.lane.workflow) == (lane.source, lane.workflow)
                and other.lane.event != lane.event
                and (other.run_id is not None or other.lane.event in _COPIES)
                and other.lane.event != "pull_request_target"  # It runs the base's code.
                and not (other.has_skips and lane.event != "push")
                and not other.did_not_run
                for other in present
            )
        )

    return [each for each in present if not (each.did_not_run and ran_in_other_copy(each.lane))]
