"""Which of a job's failures a quarantine may excuse on one commit."""

from collections.abc import Collection

from msgspec import Struct

from presubmit_guard.rules.model.job import ACTIONS, key_of
from presubmit_guard.rules.model.plan import WORKFLOWS_FOLDER, JobRule
from presubmit_guard.rules.model.standing import Standing, Why
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.model.stored import Stored


class Excuse(Stored, frozen=True, array_like=True):
    """A quarantine's excuse for some attempts of one job. It stands after the quarantine ends."""

    by: str
    reason: str
    time: int
    covers: tuple[int, ...] = ()  # See `mark_of`.
    # Set if it was granted only because of which files the commit changes: a fingerprint of them.
    # After a retarget the commit may change more, and the excuse is then weighed again.
    rests_on: int | None = None


class Pardon(Struct, frozen=True, kw_only=True):
    """A quarantine in force, with what it must know of the commit. It may grant an `Excuse`."""

    excuse: Excuse
    has_except_paths: bool = False
    bar: Why | None = None  # Why it applies to nothing on this commit.
    changed_workflows: Collection[str] | None = None  # None: not known.
    changes_a_called_workflow: bool = False

    def goes_by_changes(self, standing: Standing) -> bool:
        return self.has_except_paths or standing.lane.workflow.startswith(WORKFLOWS_FOLDER)

    def barred(self, rule: JobRule, standing: Standing) -> Why | None:
        if rule.never_quarantine:
            return Why.NEVER_QUARANTINE
        if self.bar or not standing.lane.workflow.startswith(WORKFLOWS_FOLDER):
            return self.bar
        if self.changed_workflows is None:
            return Why.CHANGES_UNKNOWN
        # Nothing names a called job's file. Actions names the job `<workflow> / <caller> / <job>`.
        may_be_called = standing.lane.source != ACTIONS or rule.name.count(" / ") > 1
        is_changed = standing.lane.workflow in self.changed_workflows
        if is_changed or (may_be_called and self.changes_a_called_workflow):
            return Why.CHANGES_WORKFLOW
        return None


def mark_of(standing: Standing, has_timed_out: bool) -> int | None:
    """The number by which an excuse remembers this attempt: its key, negated for a hang.

    None if there is nothing to excuse: the job never started, was skipped or cancelled, or its
    run failed without it.
    """
    if standing.absent or (standing.note and standing.note.why is Why.RUN_FAILED):
        return None
    if standing.status.is_failure:
        return standing.key
    is_hung = has_timed_out and standing.status is Status.IN_PROGRESS and not standing.paused
    return _mark_of_hang(standing) if is_hung else None


def is_excused(standing: Standing, excuse: Excuse) -> bool:
    """An excuse covers one attempt. If that attempt hung, it does so however it ends."""
    failed = standing.status.is_failure and standing.key in excuse.covers
    return failed or _mark_of_hang(standing) in excuse.covers


def _mark_of_hang(standing: Standing) -> int:
    return -key_of(standing.lane, standing.holder or standing.ref)
