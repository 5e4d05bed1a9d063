"""What a job's status alone does not explain. A note is only shown, and decides nothing."""

from enum import StrEnum

from presubmit_guard.rules.model.stored import Stored


class Why(StrEnum):
    """`present/words.py` has the sentence for each."""

    # Of a job that failed.
    NOT_CREATED = "not created"
    NO_LOG = "no log"
    NO_RETRY_LEFT = "no retry left"
    OTHER_BASE = "other base"
    OTHER_LANE = "other lane"
    REFUSED = "refused"
    RUN_FAILED = "run failed"
    SKIPPED_SINCE = "skipped since"
    TAKEN_BACK = "taken back"
    TIMEOUT_MINUTES = "timeout-minutes"
    # Of a job that never had its turn, or only repeats another's failure.
    BLOCKED = "blocked"
    DISPLACED = "displaced"
    ECHO = "echo"
    FAIL_FAST = "fail-fast"
    NEVER_RAN = "never ran"
    # Of a failure that a quarantine does not excuse.
    CHANGES_EXCEPTED = "changes excepted"
    CHANGES_UNKNOWN = "changes unknown"
    CHANGES_WORKFLOW = "changes workflow"
    NEVER_QUARANTINE = "never quarantine"
    NO_MATCH = "no match"
    # Of what is awaited.
    APPROVAL = "approval"
    CONFLICT = "conflict"
    DISABLED = "disabled"
    DRAFT = "draft"
    DRAFT_SKIPPED_A_JOB = "draft skipped a job"
    EARLIER_BASE = "earlier base"
    FAILED_BEFORE_PUSH = "failed before push"
    JOINED_STACK = "joined stack"
    NO_CHECK = "no check"
    NO_STATUS = "no status"
    NOT_STARTED = "not started"
    NOT_TESTED = "not tested"
    POSSIBLE = "possible"
    RAN_AS_DRAFT = "ran as draft"
    RETARGETED = "retargeted"
    SKIP_CI = "skip ci"
    SKIPPED_AS_DRAFT = "skipped as draft"
    SKIPPED_FOR_EVENT = "skipped for event"
    TWO_BASES = "two bases"
    UNREADABLE = "unreadable"
    UNTESTED = "untested"


NEVER_HAD_ITS_TURN = frozenset({Why.BLOCKED, Why.DISPLACED, Why.FAIL_FAST, Why.NEVER_RAN})


class Note(Stored, frozen=True, array_like=True):
    why: Why
    detail: str = ""  # A user's text, such as another job's name.
