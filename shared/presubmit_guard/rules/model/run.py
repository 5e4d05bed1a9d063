"""The records of a workflow run and of its jobs, as GitHub told of them.

They hold facts and no judgement. Two updates about one run or job merge to the same result in
either order.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum

from msgspec.structs import replace

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.job import Job
from presubmit_guard.rules.model.outline import UNKNOWN_FILE, Outline
from presubmit_guard.rules.model.reason import NO_REASON, Reason
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.model.stored import Stored
from presubmit_guard.rules.text import cut, normal

_LONGEST_NAME = 100
_CUT = "..."
_LARGEST_MATRIX = 256
_MOST_EXCERPTS = 10  # Under one name in one run. The oldest give way.


class Phase(IntEnum):
    RUNNING = 0
    AWAITING_APPROVAL = 1
    ENDED = 2
    SEALED = 3  # Ended, and all its jobs are stored. Only this proves that no more are coming.


class JobList(Stored, frozen=True, array_like=True, order=True):
    """Which jobs a list from GitHub had. Ids rise as jobs are created."""

    last_id: int = 0
    count: int = 0


NO_LIST = JobList()


class RunAttempt(Stored, frozen=True, array_like=True):
    number: int
    started: int
    updated: int
    phase: Phase = Phase.RUNNING
    conclusion: Status | None = None
    listed: int = 0  # When GitHub last listed its jobs.
    longest_list: JobList = NO_LIST


class Run(Stored, frozen=True, array_like=True, tag="run"):
    id: int
    revision: int = 0
    workflow_id: int = 0
    path: str = ""
    event: str = ""
    branch: str = ""
    created: int = 0
    attempts: tuple[RunAttempt, ...] = ()  # Lowest first.
    names: tuple[str, ...] = ()  # Of its workflow, the most trusted first.
    outline: Outline = UNKNOWN_FILE  # Of the commit's own copy of the file.
    actor: str = ""
    url: str | None = None

    @property
    def key(self) -> tuple[str | int, ...]:
        return (self.id,)

    @property
    def file(self) -> tuple[int, str]:
        """With the id, because a ruleset's workflow may share its path with one of ours."""
        return self.workflow_id, self.path

    @property
    def latest(self) -> RunAttempt:
        return self.attempts[-1]

    def attempt(self, number: int) -> RunAttempt | None:
        return next((each for each in self.attempts if each.number == number), None)

    def checked_against(self, jobs: Iterable["RunJob"]) -> "Run":
        """Forgets that GitHub listed an open run's jobs, if `jobs` has fewer than that list did.
        For example, the list had five and Redis has lost a queued one: the list is needed again."""
        last, listed = self.latest, self.latest.longest_list
        if last.phase >= Phase.ENDED:
            return self
        known = (e for job in jobs for e in job.executions if e.attempt == last.number)
        if sum(each.id <= listed.last_id for each in known) >= listed.count:
            return self
        unlisted = replace(last, listed=0, longest_list=NO_LIST)
        return replace(self, attempts=(*self.attempts[:-1], unlisted))

    def brief(self) -> "Run":
        return self

    def merged(self, told: "Run") -> "Run":
        attempts = {each.number: each for each in self.attempts}
        for each in told.attempts:
            old = attempts.get(each.number, each)
            ahead = max(old, each, key=_progress)
            attempts[each.number] = replace(
                ahead,
                listed=max(old.listed, each.listed),
                longest_list=max(old.longest_list, each.longest_list),
            )
        return replace(
            self if self.attempts else told,
            created=min(self.created or told.created, told.created),
            attempts=tuple(attempts[number] for number in sorted(attempts)),
            names=tuple(dict.fromkeys(self.names + told.names)),
            outline=self.outline if self.outline.jobs else told.outline,
        )


def _progress(attempt: RunAttempt) -> tuple[int, int, bool]:
    """Orders two updates of an attempt. It can go from running to awaiting approval and back, so
    before it ends only `updated` tells which is later."""
    ended = attempt.phase if attempt.phase >= Phase.ENDED else 0
    return ended, attempt.updated, attempt.phase is Phase.RUNNING


class RunExecution(Stored, frozen=True, array_like=True):
    """One job as one attempt lists it. A partial re-run also lists the jobs that it carries over,
    under new ids and with their old times."""

    attempt: int
    id: int
    status: Status
    started: int | None = None  # None if it was cancelled before a runner took it.
    ended: int | None = None
    url: str | None = None
    queued: int | None = None
    reason: Reason = NO_REASON

    def with_excerpt(self, excerpt: str) -> "RunExecution":
        return replace(self, reason=replace(self.reason, excerpt=excerpt))


class RunJob(Stored, frozen=True, array_like=True, tag="run job"):
    """All that ran under one name in one run: its attempts, and any jobs that share the name."""

    run_id: int
    name: str  # Without its workflow's name, and in its normal form.
    revision: int = 0
    executions: tuple[RunExecution, ...] = ()

    @property
    def key(self) -> tuple[str | int, ...]:
        return self.run_id, self.name

    def brief(self) -> "RunJob":
        """A smaller copy. An execution keeps its URL and its failed step's name only if it went
        wrong and is among the last 256."""
        shown = {each.id for each in self.executions[-_LARGEST_MATRIX:] if each.status.went_wrong}

        def in_brief(each: RunExecution) -> RunExecution:
            if each.id in shown:
                return each
            reason = Reason(excerpt=each.reason.excerpt) if each.reason.step else each.reason
            return replace(each, url=None, reason=reason)

        return replace(self, executions=tuple(map(in_brief, self.executions)))

    def merged(self, told: "RunJob") -> "RunJob":
        executions = {(each.attempt, each.id): each for each in self.executions}
        for each in told.executions:
            old = executions.get((each.attempt, each.id), each)
            ahead = each if each.status.rank >= old.status.rank else old
            if old.reason != each.reason:
                ahead = replace(ahead, reason=old.reason.merged(each.reason))
            executions[each.attempt, each.id] = ahead
        kept = [executions[each] for each in sorted(executions)[-limits.EXECUTIONS_IN_RUN :]]
        for at in [at for at, each in enumerate(kept) if each.reason.excerpt][:-_MOST_EXCERPTS]:
            kept[at] = kept[at].with_excerpt("")
        return replace(self, executions=tuple(kept))


def attempt_ref(run_id: int, number: int) -> str:
    return f"github/{run_id}/{number}"


def workflow_names(runs: Iterable[Run]) -> dict[tuple[int, str], list[str]]:
    """What a plan may call each workflow file: any name that its runs gave it, or its path."""
    names: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.id):
        names[run.file] += run.names
    return {file: list(dict.fromkeys([*known, file[1]])) for file, known in names.items()}


def job_name(workflow: str, job: str) -> str:
    """What an Actions job is called where no plan names it, and as a task."""
    return normal(cut(f"{workflow} / {job}", limits.NAME_BYTES))


def readings(name: str) -> Iterator[tuple[str, str]]:
    """Each way to split a name into (workflow, job as GitHub lists it).

    GitHub cuts a name at 100 characters. It cuts each part of `<call> / <job>` alone, but cuts the
    whole of a job's name that just contains " / ". We cannot tell which it is, so we give both.
    """
    parts = name.split(" / ")
    for at in range(1, len(parts)):
        jobs = " / ".join(map(as_listed, parts[at:])), as_listed(" / ".join(parts[at:]))
        yield from ((" / ".join(parts[:at]), job) for job in dict.fromkeys(jobs))


def as_listed(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - len(_CUT)] + _CUT


def is_cut(name: str) -> bool:
    return len(name) == _LONGEST_NAME and name.endswith(_CUT)


def before_the_cut(name: str) -> str:
    return name.removesuffix(_CUT) if is_cut(name) else name


Record = Job | Run | RunJob
"""Anything stored for a commit that a verdict is worked out from."""


def with_unfinished(records: Iterable[Record], told: Iterable[RunJob]) -> tuple[Record, ...]:
    """The records, with the queued and running jobs in `told` merged in. No revision changes. A job
    is left out unless its attempt is known and unsealed: a sealed one has all its jobs."""
    known = {each.key: each for each in records}
    runs = (each for each in known.values() if isinstance(each, Run))
    unsealed = {(r.id, a.number) for r in runs for a in r.attempts if a.phase is not Phase.SEALED}
    for job in sorted(told, key=lambda job: job.key):
        old = known.get(job.key, job)
        if isinstance(old, RunJob) and (job.run_id, job.executions[0].attempt) in unsealed:
            known[job.key] = old.merged(job)
    return tuple(known.values())
