"""What one attempt of a workflow run says about a job, read from the run's records."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.rules.actions.needs import Needs, expands_to
from presubmit_guard.rules.model.run import (
    Phase,
    Run,
    RunAttempt,
    RunExecution,
    RunJob,
    attempt_ref,
)
from presubmit_guard.rules.model.status import Status

# A skip's time is noted by GitHub and a failure's by the runner, so they can cross.
_CLOCK_SLACK_MS = 2000


class Kind(Enum):
    PASSED = auto()
    FAILED = auto()
    RUNNING = auto()
    CANCELLED = auto()
    SKIPPED = auto()  # And nothing that went wrong can have caused it.
    BLOCKED = auto()  # Skipped, perhaps because of a failure.
    UNDECIDED = auto()  # Skipped, and the failure behind it may not have arrived yet.


class Result(Struct, frozen=True):
    attempt: "Attempt"
    kind: Kind
    status: Status
    name: str | None  # The job that this was read from. None for a run that ended without it.
    is_inferred: bool = False  # The job never existed under the name that was asked for.
    ran: int = 0  # How many jobs of this name really ran. More than one are twins.
    causes: tuple[str, ...] = ()  # Of a blocked skip, where they are known.
    began: bool = False  # Of a cancelled job: a runner had taken it.
    is_partial: bool = False  # Some of its twins were only carried over.
    hides_a_twin: bool = False  # One that it did not run may have failed in another run.


class Attempt:
    def __init__(self, run: Run, fact: RunAttempt, needs: Needs, whole: bool) -> None:
        self.run = run
        self.fact = fact
        self.jobs: dict[str, list[RunExecution]] = {}  # Those that it ran, skipped or cancelled.
        self.carried: dict[str, list[RunExecution]] = {}  # Those that a partial re-run only lists.
        self.partly_carried: dict[str, list[RunExecution]] = {}  # Of twins, those repeated.
        self.forgiven: set[str] = set()  # Their failure left the run a success.
        self._needs = needs
        self._whole = whole  # False if some of the run's jobs may not have been read.

    @property
    def ref(self) -> str:
        return attempt_ref(self.run.id, self.fact.number)

    @property
    def is_sealed(self) -> bool:
        return self.fact.phase is Phase.SEALED

    @property
    def awaits_approval(self) -> bool:
        return self.fact.phase is Phase.AWAITING_APPROVAL

    @property
    def is_running(self) -> bool:
        return self.fact.phase < Phase.ENDED

    @property
    def went_wrong(self) -> bool:
        conclusion = self.fact.conclusion
        return conclusion is not None and conclusion.rank >= Status.CANCELLED.rank

    @cached_property
    def really_ran(self) -> bool:
        return any(_ran(each) for executions in self.jobs.values() for each in executions)

    @property
    def began(self) -> bool:
        """A runner took one of its jobs."""
        return any(
            each.started
            for twins in self.jobs.values()
            for each in twins
            if each.status is not Status.SKIPPED
        )

    @property
    def has_skips(self) -> bool:
        return any(each.status is Status.SKIPPED for twins in self.jobs.values() for each in twins)

    @property
    def lists_every_job(self) -> bool:
        names = [*self.jobs, *self.carried]
        found = (
            any(n == job.name or expands_to(job.name, n) for n in names)
            for job in self.run.declared
        )
        return bool(self.run.declared) and all(found)

    def lists(self, name: str) -> bool:
        """By that name, or as a matrix that was never expanded."""
        is_listed = name in self.jobs or name in self.carried
        return is_listed or any(expands_to(each, name) for each in self._unexpanded)

    def passed(self, name: str) -> bool:
        return name in self.jobs and all(each.status.always_passes for each in self.jobs[name])

    @property
    def failed_by_itself(self) -> bool:
        """With no job to blame, as for a mistake in a matrix."""
        return self.went_wrong and not self._troubles

    @cached_property
    def has_failed_job(self) -> bool:
        return any(each.status.is_failure for _, each in self._troubles)

    def result(self, name: str, discovered: bool = False) -> Result | None:
        """None if the attempt says nothing of this job, or nothing yet. Nothing is inferred of a
        job that no plan names, and it may have `continue-on-error`."""
        if name in self.jobs:
            result = replace(self._of_executions(name), is_partial=name in self.partly_carried)
            if discovered and name in self.forgiven and result.kind is Kind.FAILED:
                return replace(result, kind=Kind.PASSED, status=Status.NEUTRAL)
            return result
        if discovered or not self.is_sealed or name in self.carried:
            return None
        # A skipped or cancelled matrix, or call to another workflow, reports once, unexpanded.
        if written := [each for each in self._unexpanded if expands_to(each, name)]:
            results = (self._of_executions(each) for each in written if each in self.jobs)
            worst = max(
                results, key=lambda r: (r.kind is Kind.BLOCKED, r.status.rank), default=None
            )
            return worst and replace(worst, is_inferred=True)
        if self.fact.conclusion is Status.CANCELLED:
            return Result(self, Kind.CANCELLED, Status.CANCELLED, name if self.jobs else None, True)
        if self.failed_by_itself:
            return Result(self, Kind.FAILED, Status.INFRA_FAILURE, None, True)
        return None

    def of_repeated_twins(self, name: str) -> Result:
        return self._of_executions(name, self.partly_carried[name])

    def _of_executions(self, name: str, twins: Sequence[RunExecution] = ()) -> Result:
        twins = twins or self.jobs[name]
        ran = sum(map(_ran, twins))
        worst = max((each.status for each in twins), key=lambda status: status.rank)
        if worst.is_failure:
            return Result(self, Kind.FAILED, worst, name, ran=ran)
        if unfinished := [each.status for each in twins if not each.status.is_final]:
            return Result(self, Kind.RUNNING, max(unfinished, key=lambda status: status.rank), name)
        if not self.is_sealed and len(twins) < sum(job.name == name for job in self.run.declared):
            # The workflow file has a twin that the run has yet to create.
            return Result(self, Kind.RUNNING if ran else Kind.UNDECIDED, Status.IN_PROGRESS, name)
        if worst.always_passes:
            return Result(self, Kind.PASSED, worst, name, ran=ran)
        skips = [each for each in twins if each.status is Status.SKIPPED]
        skip = self._of_skips(name, skips) if skips else None
        if skip and (worst is Status.SKIPPED or skip.kind in (Kind.BLOCKED, Kind.UNDECIDED)):
            return replace(skip, ran=ran)
        return Result(self, Kind.CANCELLED, worst, name, began=any(each.started for each in twins))

    def _of_skips(self, name: str, skips: Sequence[RunExecution]) -> Result:
        result = Result(self, Kind.SKIPPED, Status.SKIPPED, name)
        if not (self.is_sealed or all(each.listed for each in skips)):
            return replace(result, kind=Kind.UNDECIDED)
        if self.is_sealed and not self.went_wrong:  # Any failure had `continue-on-error`.
            return result
        times = [max(each.started or 0, each.ended or 0) for each in skips]
        causes = [
            (other, each.status)
            for other, each in self._troubles
            if not (all(times) and (each.ended or 0) > max(times) + _CLOCK_SLACK_MS)
            if self._needs.may_need(name, other)
        ]
        failures = tuple(dict.fromkeys(other for other, status in causes if status.is_failure))
        cancelled = self.fact.conclusion is Status.CANCELLED
        unexplained = self.failed_by_itself
        if failures or not self._whole or (unexplained and not cancelled):
            return replace(result, kind=Kind.BLOCKED, causes=failures)
        return replace(result, kind=Kind.CANCELLED) if causes or unexplained else result

    @cached_property
    def _troubles(self) -> list[tuple[str, RunExecution]]:
        return [
            (name, each)
            for name, executions in (self.carried | self.jobs).items()
            for each in executions
            if each.status.rank >= Status.CANCELLED.rank
        ]

    @cached_property
    def _unexpanded(self) -> list[str]:
        return [
            name
            for name, executions in (self.carried | self.jobs).items()
            if any(each.status in (Status.SKIPPED, Status.CANCELLED) for each in executions)
        ]


def attempts_of(run: Run, jobs: Iterable[RunJob], whole: bool = True) -> list[Attempt]:
    """The run's attempts, lowest first, each with the jobs that belong to it."""
    needs = Needs(run.declared)
    attempts = {
        fact.number: Attempt(run, fact, needs, whole)
        for fact in run.attempts
        # Approving a fork's run can start a further attempt, and leave the first as it was.
        if fact.phase is not Phase.AWAITING_APPROVAL or fact is run.attempts[-1]
    }
    for job in jobs:
        by_attempt: defaultdict[int, list[RunExecution]] = defaultdict(list)
        for each in job.executions:
            by_attempt[each.attempt].append(each)
        for number, twins in by_attempt.items():
            if attempt := attempts.get(number):
                carried = [number > 1 and _is_carried(each, attempt, job) for each in twins]
                if all(carried):
                    attempt.carried[job.name] = twins
                    _fill_gap(attempts, run, job.name, twins)
                else:
                    attempt.jobs[job.name] = twins
                    if any(carried):
                        pairs = zip(twins, carried, strict=True)
                        attempt.partly_carried[job.name] = [each for each, old in pairs if not old]
    ordered = [attempts[number] for number in sorted(attempts)]
    forgiven: set[str] = set()
    for attempt in reversed(ordered):
        if attempt.is_sealed and not attempt.went_wrong:
            forgiven = {*attempt.jobs, *attempt.carried}
        attempt.forgiven, forgiven = forgiven, forgiven - attempt.jobs.keys()
    return ordered


def _is_carried(execution: RunExecution, attempt: Attempt, job: RunJob) -> bool:
    """A partial re-run lists the jobs that it does not repeat, under new ids and with old times."""
    if not (execution.status.is_final and (began := _began(execution))):
        return False
    return began < attempt.fact.started or any(
        other.attempt < execution.attempt
        and (other.started, other.ended, other.status)
        == (execution.started, execution.ended, execution.status)
        for other in job.executions
    )


def _fill_gap(attempts: dict[int, Attempt], run: Run, name: str, twins: list[RunExecution]) -> None:
    """A carried job tells how it ended in the attempt that ran it, whose webhooks may be lost."""
    began = max(_began(each) or 0 for each in twins)
    earlier = (n for n, a in attempts.items() if n < twins[0].attempt and a.fact.started <= began)
    number = max(earlier, default=1)
    if number not in attempts:
        unheard = RunAttempt(number, run.created, run.created, Phase.ENDED)
        attempts[number] = Attempt(run, unheard, Needs(run.declared), whole=False)
    origin = attempts[number]
    known = sum(each.status.is_final for each in origin.jobs.get(name, ()))
    if known < len(twins) and name not in origin.carried:
        origin.jobs[name] = [replace(each, listed=False) for each in twins]


def _began(execution: RunExecution) -> int | None:
    return min(filter(None, (execution.started, execution.ended)), default=None)


def _ran(execution: RunExecution) -> bool:
    return execution.status.always_passes or execution.status.is_failure
