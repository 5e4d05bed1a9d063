"""A job's record: what CI reported under its name, and what people asked for.

An execution keeps its identity for good, and its status only moves forwards. So the same reports,
in any order and any number of times, give the same record. The exception is a report that names
no attempt, which joins whichever is the latest when it arrives.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import astuple, replace

from presubmit_guard.errors import BadInput
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.status import Receipt, Status
from presubmit_guard.rules.model.stored import Stored
from presubmit_guard.rules.text import cut, fingerprint

_FIRST_ATTEMPT = re.compile(r"[0-9]+/1")  # A run id, as the command line gives it in Actions.
ACTIONS = "actions"
CHECK, STATUS = "check", "status"  # Their lanes count only where a plan's `checks` name them.


class Lane(Stored, frozen=True, array_like=True):
    """Runs that replace one another. A failure is never cleared from another lane."""

    source: str = "api"
    workflow: str = ""  # For a check run, its App.
    event: str = ""

    @property
    def is_check(self) -> bool:
        return self.source in (CHECK, STATUS)

    def __str__(self) -> str:
        return " ".join(filter(None, astuple(self)))


API = Lane()


class Details(Stored, frozen=True):
    start_time: int | None = None
    end_time: int | None = None
    url: str | None = None
    summary: str | None = None
    build_id: str | None = None
    build_number: int | None = None

    def over(self, other: "Details") -> "Details":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Details(*(theirs if ours is None else ours for ours, theirs in pairs))


NO_DETAILS = Details()


class Execution(Stored, frozen=True, array_like=True):
    """Identified by its lane, its `run_id` or else its `attempt`, and its `step_id`."""

    status: Status
    attempt: int = 0
    run_id: str = ""
    run_started: int = 0
    lane: Lane | None = API  # None: from format 1, which had no lanes. The next report names it.
    step_id: str = ""  # One of several tries inside an attempt, as when CI retries a step.
    step_started: int = 0
    step_ended: int = 0
    history_only: bool = False  # Format 1 had already replaced it.
    created: int = 0
    details: Details = NO_DETAILS

    @property
    def ref(self) -> int | str:
        return self.run_id or self.attempt


class Rerun(Stored, frozen=True, array_like=True):
    """A request for attempt `number`, or a CI system's refusal of one."""

    number: int
    time: int
    repeats: tuple[int, ...] = ()  # The keys of the attempts to repeat.
    beside: tuple[int, ...] = ()  # And of the others that stood then, which do not answer it.
    refusal: str | None = None


class Override(Stored, frozen=True, array_like=True):
    by: str
    reason: str
    time: int
    number: int = 0
    covers: tuple[int, ...] = ()  # The keys of the attempts that it passes.
    covers_next_run: bool = False  # It is for a run that has been asked for and has no id yet.
    through_queue: bool = False  # It holds for the pull request's merge groups too.


class Job(Stored, frozen=True, array_like=True, tag="job"):
    name: str  # In its normal form.
    revision: int = 0  # Rises by one with every change, so equal sums prove equal contents.
    executions: tuple[Execution, ...] = ()
    reruns: tuple[Rerun, ...] = ()
    overrides: tuple[Override, ...] = ()

    @property
    def key(self) -> tuple[str | int, ...]:
        return (self.name,)

    def brief(self) -> "Job":
        """All that a verdict depends on."""
        size = limits.TEXT_IN_GUARD_BYTES
        return Job(
            self.name,
            self.revision,
            tuple(replace(each, created=0, details=NO_DETAILS) for each in self.executions),
            self.reruns[-1:],
            tuple(
                replace(each, by=cut(each.by, size), reason=cut(each.reason, size))
                for each in self.overrides[-1:]
            ),
        )


class Report(Struct, frozen=True):
    job_name: str
    execution: Execution


class Attempt(Struct, frozen=True):
    """The executions that share a run id or an attempt number, taken together."""

    lane: Lane
    ref: int | str
    status: Status
    started: int
    tries: int  # One more than the retries that came before it in its lane.


def key_of(lane: Lane, ref: int | str) -> int:
    """What a re-run or an override remembers an attempt by."""
    # Actions' ids are unique, but two workflows that report through the API may share one.
    stands_alone = isinstance(ref, str) and (lane.source == ACTIONS or lane == API)
    return fingerprint(ref) if stands_alone else fingerprint(lane, ref)


def latest_attempts(executions: Sequence[Execution]) -> list[Attempt]:
    """In each lane, the highest numbered attempt and the run that started last.

    Nothing says which of those two is the later, so both stand.
    """
    if len(executions) == 1 and not executions[0].history_only:  # As nearly every job has.
        [only] = executions
        return [
            Attempt(only.lane or API, only.ref, only.status, only.run_started, only.attempt or 1)
        ]
    sequences: defaultdict[tuple[Lane, bool], dict[int | str, list[Execution]]] = defaultdict(dict)
    for each in executions:
        sequences[each.lane or API, not each.run_id].setdefault(each.ref, []).append(each)
    found = (_latest(lane, list(attempts.values())) for (lane, _), attempts in sequences.items())
    return [attempt for attempt in found if attempt]


def _latest(lane: Lane, attempts: list[list[Execution]]) -> Attempt | None:
    latest, tries, passed = None, 0, False
    for started, parts in _in_order(lane, attempts):
        counting = [each for each in parts if not each.history_only]
        status = _joined(counting or parts)
        tries = max(tries + (not passed), *(each.attempt for each in parts))
        passed = status.always_passes
        attempt = Attempt(lane, parts[0].ref, status, started, tries)
        latest = attempt if counting else None
    return latest


def _in_order(lane: Lane, attempts: list[list[Execution]]) -> list[tuple[int, list[Execution]]]:
    """Each with its start."""
    starts = {parts[0].ref: min(each.run_started for each in parts) for parts in attempts}
    if lane.event:
        # In Actions a step knows its run's id but not its start. Ids rise, so a run began no
        # later than any with a higher id, however late its job reports.
        firsts = [ref for ref in starts if _FIRST_ATTEMPT.fullmatch(str(ref))]
        for later, earlier in pairwise(
            sorted(firsts, key=lambda ref: int(str(ref)[:-2]), reverse=True)
        ):
            starts[earlier] = min(starts[earlier], starts[later] - 1)
    found = [(starts[parts[0].ref], parts) for parts in attempts]
    return sorted(found, key=lambda each: (each[0], each[1][0].run_id, each[1][0].attempt))


def _joined(parts: Sequence[Execution]) -> Status:
    """A step replaces an earlier step. Of the last step and a plain report, the worse holds."""
    statuses = [each.status for each in parts if not each.step_id]
    if steps := [each for each in parts if each.step_id]:
        last = max(steps, key=attrgetter("step_started", "step_id"))
        # One that had not ended by then ran beside it, as two legs of a matrix may.
        statuses += (each.status for each in steps if each.step_ended > last.step_started)
        statuses = [
            last.status,
            *(s for s in statuses if last.status.is_final or not s.always_passes),
        ]
    return max(statuses, key=attrgetter("rank"))


def apply_report(job: Job, sent: Execution, now: int) -> tuple[Job, Receipt]:
    """A stale report is kept for the history where it adds to it, but never counts."""
    executions = [_adopted(each, sent) for each in job.executions]
    if not sent.ref:
        sent = _joining_latest(sent, executions)
    identity = attrgetter("lane", "ref", "step_id")
    old = next((each for each in executions if identity(each) == identity(sent)), None)
    if old is None:
        executions.append(replace(sent, created=now))
    else:
        executions[executions.index(old)] = _merged(old, sent)
    if len({each.lane for each in executions}) > limits.LANES:
        raise BadInput("workflow", f"this job has reported in {limits.LANES} lanes, the limit")

    latest = latest_attempts(executions)
    counting = next((a for a in latest if (a.lane, a.ref) == (sent.lane, sent.ref)), None)
    new = replace(job, executions=_within_limit(executions, latest))
    if counting and sent.run_id and job.overrides and not old:
        new = _cover_run(new, key_of(counting.lane, counting.ref))
    if not counting or counting.status.rank > sent.status.rank or _is_rerun(job, counting):
        return new, Receipt.STALE
    return new, Receipt.DUPLICATE if new == job else Receipt.APPLIED


def _adopted(old: Execution, sent: Execution) -> Execution:
    """Format 1 kept one sequence of attempts for a job. The next lane to report takes it."""
    if old.lane is not None or (sent.lane and sent.lane.is_check):
        return old
    if sent.run_id:
        replaced = not old.run_id and old.status.is_final
    else:
        replaced = bool(old.run_id) and sent.attempt > old.attempt
    return replace(old, lane=sent.lane, history_only=old.history_only or replaced)


def _joining_latest(sent: Execution, executions: Sequence[Execution]) -> Execution:
    in_lane = [each for each in executions if each.lane == sent.lane and not each.history_only]
    if not (attempts := latest_attempts(in_lane)):
        return replace(sent, attempt=1)
    refs = {attempt.ref for attempt in attempts}
    last = next(each for each in reversed(in_lane) if each.ref in refs)
    return replace(sent, attempt=last.attempt, run_id=last.run_id, run_started=last.run_started)


def _merged(old: Execution, sent: Execution) -> Execution:
    behind = sent.status.rank < old.status.rank
    return replace(
        old,
        status=old.status if behind else sent.status,
        run_started=min(old.run_started, sent.run_started),
        step_started=min(old.step_started, sent.step_started),
        step_ended=max(old.step_ended, sent.step_ended),
        details=old.details.over(sent.details) if behind else sent.details.over(old.details),
    )


def _within_limit(executions: list[Execution], latest: Sequence[Attempt]) -> tuple[Execution, ...]:
    """Refusing a report past the limit could leave an old success standing, so the oldest goes."""
    if len(executions) > limits.ATTEMPTS:
        standing = {(attempt.lane, attempt.ref) for attempt in latest}

        def worth(each: Execution) -> tuple[object, ...]:
            stands = (each.lane, each.ref) in standing
            is_last = stands and not any(
                (other.lane, other.ref) == (each.lane, each.ref)
                and other.step_started > each.step_started > 0
                for other in executions
            )
            return is_last, each.run_started, each.attempt, each.step_started

        executions.remove(min(executions, key=worth))
    return tuple(executions)


def _is_rerun(job: Job, attempt: Attempt) -> bool:
    if not job.reruns or job.reruns[-1].refusal or isinstance(attempt.ref, str):
        return False
    return key_of(attempt.lane, attempt.ref) in job.reruns[-1].repeats


def _cover_run(job: Job, key: int) -> Job:
    *earlier, last = job.overrides
    if not last.covers_next_run:
        return job
    covering = replace(last, covers=(*last.covers, key), covers_next_run=False)
    return replace(job, overrides=(*earlier, covering))


def with_rerun(job: Job, rerun: Rerun) -> Job:
    if job.reruns and job.reruns[-1].number > rerun.number:
        return job
    earlier = (Rerun(each.number, each.time) for each in job.reruns if each.number < rerun.number)
    return replace(job, reruns=(*earlier, rerun)[-limits.ATTEMPTS :])


def with_override(job: Job, override: Override) -> Job:
    """The first override of an attempt stands, unless a later one takes it through the queue."""
    last = job.overrides[-1] if job.overrides else None
    if (
        last
        and {*override.covers} <= {*last.covers}
        and override.through_queue <= last.through_queue
    ):
        return job
    return replace(job, overrides=(*job.overrides, override)[-limits.ATTEMPTS :])
