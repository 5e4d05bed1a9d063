"""Opens the jobs and guards that release 0.1.0 stored. Each is rewritten when it next changes.

That release had no lanes, kept Actions' results in a job's own record, and kept a record for each
spelling of a name. This module converts all three, so the rules need not know. Its events, checks,
cursors and tasks have today's shapes.
"""

import re
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import (
    Following,
    PresubmitGuard,
    StageProgress,
    StageState,
    Verdict,
)
from presubmit_guard.rules.model.job import (
    ACTIONS,
    API,
    Details,
    Execution,
    Job,
    Lane,
    Override,
    Rerun,
    key_of,
)
from presubmit_guard.rules.model.plan import Plan, Stage
from presubmit_guard.rules.model.progress import JobProgress, JobState, Retries
from presubmit_guard.rules.model.run import Phase, Record, Run, attempt_ref, readings
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import normal
from presubmit_guard.storage.store import Document

_ACTIONS_RUN = re.compile(r"github/(\d+)/(\d+)/\d+")
_REFUSED = "The re-run was refused."


class UnclaimedJob(Job, frozen=True, array_like=True, tag="unclaimed job"):
    """Its attempts are in the API's lane only until the next report shows which lane is theirs."""


def claimed(job: Job, sent: Execution) -> Job:
    """The record as `sent` should find it."""
    if not isinstance(job, UnclaimedJob) or sent.lane.is_check:
        return job

    def moved(old: Execution) -> Execution:
        if sent.run_id:
            is_replaced = not old.run_id and old.status.is_final
        else:
            is_replaced = bool(old.run_id) and sent.attempt > old.attempt
        return replace(old, lane=sent.lane, history_only=old.history_only or is_replaced)

    executions = tuple(moved(each) if each.lane == API else each for each in job.executions)
    return Job(job.name, job.revision, executions, job.reruns, job.overrides)


def up_to_date(records: Collection[Record]) -> tuple[Record, ...]:
    """A commit's records as the rules should see them. Each keeps its key and its revision."""
    odd = [each for each in records if isinstance(each, Job) and _is_odd(each)]
    if not odd:
        return tuple(records)
    found = {each.key: each for each in records}
    for spelt in odd:
        own = found.get((normal(spelt.name),))
        own = own if isinstance(own, Job) else Job(normal(spelt.name))
        executions = dict.fromkeys(spelt.executions + own.executions)
        found[own.key] = replace(
            own,
            executions=tuple(e for e in executions if not _is_recorded_anew(own.name, e, found)),
            reruns=own.reruns or spelt.reruns,
            overrides=own.overrides or spelt.overrides,
        )
    return tuple(found.values())


def spellings(names: Sequence[str]) -> list[str]:
    """The names under which these jobs may have records."""
    return list(dict.fromkeys([*names, *map(normal, names)]))


def _is_odd(job: Job) -> bool:
    return job.name != normal(job.name) or any(e.lane.source == ACTIONS for e in job.executions)


def _is_recorded_anew(
    name: str, execution: Execution, records: Mapping[tuple[str | int, ...], Record]
) -> bool:
    """An Actions result stands until its run's own records say as much."""
    if execution.lane.source != ACTIONS:
        return False
    run = records.get((int(execution.run_id.split("/")[1]),))
    return isinstance(run, Run) and (
        any((run.id, job) in records for _, job in readings(name))
        or any(attempt.phase is Phase.SEALED for attempt in run.attempts)
    )


class _Run(Struct):
    started: int
    id: str


class _Attempt(Struct):
    number: int
    created: int
    status: Status = Status.NEW
    reported: bool = False  # False if it exists only because of a re-run or an override.
    details: Details = Details()
    run: _Run | None = None
    override: Override | None = None


def job(document: Document) -> Job:
    """Format 1 numbered all of a job's attempts in one sequence, of which the last counted."""
    executions: list[Execution] = []
    reruns: list[Rerun] = []
    overrides: list[Override] = []
    attempts: list[_Attempt] = document.unpack("attempts", list[_Attempt])
    for attempt in attempts:
        last = executions[-1] if executions else None
        if attempt.reported:
            executions.append(_execution(attempt, last))
            keys = [_key(executions[-1])]
            reruns = [Rerun(each.number, each.time) for each in reruns]
        else:
            keys = [key_of(API, number) for number in range(1, attempt.number)]
            keys += [_key(last)] if last else []
            if attempt.number > 1:
                reruns.append(Rerun(attempt.number, attempt.created, tuple(keys)))
            keys.append(key_of(API, attempt.number))
        if made := attempt.override:
            is_open = not attempt.reported and attempt is attempts[-1]
            overrides.append(
                replace(made, number=attempt.number, covers=tuple(keys), covers_next_run=is_open)
            )
    executions[:-1] = (replace(each, history_only=True) for each in executions[:-1])
    fields = document.fields
    return UnclaimedJob(
        fields["name"], fields["revision"], tuple(executions), tuple(reruns), tuple(overrides)
    )


def _execution(attempt: _Attempt, last: Execution | None) -> Execution:
    new = Execution(
        attempt.status, attempt.number, created=attempt.created, details=attempt.details
    )
    if attempt.run:
        new = replace(new, run_id=attempt.run.id, run_started=attempt.run.started)
        if ids := _ACTIONS_RUN.fullmatch(attempt.run.id):
            return replace(new, run_id=attempt_ref(*map(int, ids.groups())), lane=Lane(ACTIONS))
    elif last and last.lane != API and (attempt.details.summary or "").startswith(_REFUSED):
        # This was made up for a re-run that GitHub refused, and is no report through the API.
        return replace(new, run_id=last.run_id, run_started=last.run_started, lane=last.lane)
    return new


def _key(execution: Execution) -> int:
    return key_of(execution.lane, execution.ref)


class _Latest(Struct, array_like=True):
    revision: int
    attempt: int
    status: Status
    reported: bool
    override: Override | None
    run_started: int | None


class _Progress(Struct, array_like=True):
    latest: _Latest
    state: JobState
    attempt: int
    since: int | None
    requested: int


class _Stage(Struct):
    state: StageState
    jobs: list[_Progress]
    since: int | None
    started: int | None


class _Plan(Struct):
    stages: tuple[Stage, ...]
    pr: int | None
    author: str | None
    check_run_id: int | None
    fail_fast: bool | None
    note: str | None
    problem: str | None
    bases: tuple[str, ...]


class _Guard(Struct):
    commit: Commit
    created: int
    updated: int
    plan: _Plan
    stages: list[_Stage]
    verdict: Verdict
    unplanned: dict[str, int]
    revision_sum: int
    marked: bool
    sequence: int
    delivered: int
    follow_up: int | None


def guard(document: Document) -> PresubmitGuard:
    """Its plan merged those of all origins, so it stands as the API's."""
    old: _Guard = document.unpack("state", _Guard)
    plan = asdict(old.plan)
    bases = plan.pop("bases")
    return PresubmitGuard(
        commit=old.commit,
        created=old.created,
        updated=old.updated,
        plan=Plan(**plan),
        stages=tuple(
            StageProgress(
                state=stage.state,
                jobs=tuple(map(_progress, stage.jobs)),
                since=stage.since,
                started=stage.started,
            )
            for stage in old.stages
        ),
        verdict=old.verdict,
        unplanned=tuple(sorted(old.unplanned)),
        merged_origins=bases,
        revision_sum=old.revision_sum,
        marked=old.marked,
        sequence=old.sequence,
        delivered=old.delivered,
        # It knows neither its proposals nor its runs, so GitHub is asked for them.
        following=Following(due=old.follow_up, doubts=1),
    )


def _progress(old: _Progress) -> JobProgress:
    latest = old.latest
    # Beyond the attempts that the record accounts for are those that timed out.
    lapsed = old.attempt - max(latest.attempt + latest.status.is_final, 1)
    unseen = lapsed - (latest.reported and not latest.status.is_final)
    return JobProgress(
        state=old.state,
        status=latest.status,
        attempt=old.attempt,
        is_unreported=old.attempt > latest.attempt or not latest.reported,
        requested=old.requested,
        since=old.since,
        override=latest.override,
        retries=Retries(old.attempt - 1, unseen) if lapsed > 0 else Retries(),
    )
