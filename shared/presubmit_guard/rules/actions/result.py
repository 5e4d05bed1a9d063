"""One job of one run, as the judge sees it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from presubmit_guard.rules.actions.history import attempt_that_ran
from presubmit_guard.rules.actions.names import Leg, are_different_legs
from presubmit_guard.rules.model.note import Why
from presubmit_guard.rules.model.outline import UNKNOWN_JOB, OutlinedJob
from presubmit_guard.rules.model.run import RunExecution
from presubmit_guard.rules.model.standing import Outcome
from presubmit_guard.rules.model.status import Status

if TYPE_CHECKING:
    from presubmit_guard.rules.actions.one_run import JudgedRun

WHOLE_RUN = ""
"""Used in place of a job's name when a result is about the run as a whole."""

SHORTEST_TIMEOUT_MS = 60_000
"""The least that a `timeout-minutes` can be."""


class Date(NamedTuple):
    """A sort key for results, oldest first. A draft's run that may test less sorts before all
    others, even if it was re-run after them."""

    tests_in_full: bool = False  # False for a draft's run that `may_test_less`.
    started: int = 0  # Of the attempt that gave the result.
    run_id: int = 0


class Result(Struct, eq=False):
    """One job of one run."""

    owner: "JudgedRun"
    name: str
    status: Status
    outcome: Outcome = Outcome.OWED
    why: Why | None = None
    places: frozenset[int] = frozenset()  # In the file. Empty if that cannot be told.
    listed: RunExecution | None = None  # None for a job that the run never created.
    leg: Leg = ()
    has_timed_out: bool = False  # It reached its `timeout-minutes`.
    may_have_timed_out: bool = False  # Or its limit is unknown, and it ran for a minute.
    # What went wrong before it: jobs that it needs, or the legs that set off fail-fast.
    blockers: Sequence["Result"] = ()

    @property
    def outlines(self) -> list[OutlinedJob]:
        """Each job of the file that it may be."""
        return [self.owner.file.jobs[at] for at in self.places] or [UNKNOWN_JOB]

    @property
    def needs(self) -> frozenset[int]:
        """The places of the jobs that it is known to need, directly or through others.

        A job in a reusable workflow also needs its call, and whatever the call needs. Those are
        left out for a summary job that has begun, since it reports only on the jobs of its own
        file.
        """
        calls = self.owner.calls
        is_reporting = self.is_summary and self.began
        return (calls.needed_in_their_file if is_reporting else calls.needed_by)(self.places)

    @property
    def needed(self) -> list["Result"]:
        return self.in_its_leg(self.owner.results_at(self.needs))

    def in_its_leg(self, results: list["Result"]) -> list["Result"]:
        """Without those in another leg of a matrix of calls."""
        if not self.leg:
            return results
        return [each for each in results if not are_different_legs(self.leg, each.leg)]

    @property
    def is_a_call(self) -> bool:
        """A call as a whole, or one of its jobs that the outline lacks."""
        return bool(self.places) and all(job.calls_a_workflow for job in self.outlines)

    @property
    def is_summary(self) -> bool:
        return all(job.is_summary for job in self.outlines)

    @property
    def sums_up(self) -> list["Result"]:
        """The results that a summary job reports on. Empty for any other job."""
        may_be_one = any(job.is_summary for job in self.outlines)
        return self.needed if may_be_one else []

    @property
    def began(self) -> bool:
        """False for a job that was skipped, or was cancelled before a runner took it. True for one
        that is still queued, since GitHub gives that a start time too."""
        return bool(self.listed and self.listed.started) and self.status is not Status.SKIPPED

    @property
    def has_failed_by_itself(self) -> bool:
        """Unlike a job that a person, another job or another run has cancelled."""
        return self.status.is_failure or self.has_timed_out

    @property
    def really_ran(self) -> bool:
        return self.outcome in (Outcome.PASSED, Outcome.FAILED) and self.name != WHOLE_RUN

    @property
    def got_no_runner(self) -> bool:
        """GitHub lists such a job as cancelled, but fails its run."""
        has_run_failed = self.owner.conclusion is Status.FAILED
        return self.why is Why.NEVER_RAN and bool(self.listed) and has_run_failed

    @property
    def is_ruled_out(self) -> bool:
        """It cannot run, like a `deploy` that is only for `push`, and no runner took it."""
        return bool(self.places) and self.places <= self.owner.cannot_run and not self.began

    @property
    def is_skipped_for_no_reason(self) -> bool:
        """It has no `if`, and all that it needs has passed."""
        if self.status is not Status.SKIPPED:
            return False
        may_skip = any(job.condition or job.calls_a_workflow for job in self.outlines)
        return not may_skip and all(each.status.always_passes for each in self.needed)

    @property
    def attempt(self) -> int:
        """The attempt that gave this result. A partial re-run carries some over."""
        run, jobs, listed = self.owner.run, self.owner.jobs, self.listed
        return attempt_that_ran(run, jobs[self.name], listed) if listed else run.latest.number

    @property
    def date(self) -> Date:
        run = self.owner.run
        started = attempt.started if (attempt := run.attempt(self.attempt)) else run.created
        return Date(not self.owner.may_test_less, started, run.id)
