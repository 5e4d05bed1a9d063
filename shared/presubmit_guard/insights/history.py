"""A job's executions in all its lanes, as one list for people."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.rules.actions.history import own_executions
from presubmit_guard.rules.model.job import (
    ACTIONS,
    API,
    NO_DETAILS,
    Details,
    Execution,
    Job,
    Lane,
    Override,
    Rerun,
    key_of,
)
from presubmit_guard.rules.model.run import Run, RunJob, attempt_ref
from presubmit_guard.rules.model.status import Status
from presubmit_guard.tasks.task import Task


class Entry(Struct, frozen=True, kw_only=True):
    number: int = 0
    created: int
    status: Status = Status.NEW
    reported: bool = True  # False if it exists only because of a re-run or an override.
    lane: Lane = API
    key: int = 0
    started: int = 0
    queued: int | None = None  # When CI queued it, if that is known.
    details: Details = NO_DETAILS
    overrides: Sequence[Override] = ()  # In order, with the entries that took any back.
    step: str | None = None
    excerpt: str | None = None  # Of an Actions log. Any other CI's is `details.summary`.
    run: Run | None = None  # Without its outline and its attempts.
    is_summary: bool = False  # It only reports how other jobs went.

    @property
    def has_failed(self) -> bool:
        """GitHub says `cancelled` of a job that reached its timeout-minutes, whose log is read."""
        return self.status.is_failure or bool(self.excerpt)

    @property
    def tested_at(self) -> int:
        """When it took in its base. A re-run on GitHub tests the same merge again."""
        return self.run.created if self.run else self.details.start_time or self.created

    def mends(self, failure: "Entry") -> bool:
        """Not its twin, and not the same job on another event, which tests another tree."""
        is_later = (self.number, self.started) > (failure.number, failure.started)
        is_another_try = self.key != failure.key or self.started > failure.started
        is_alike = self.lane == failure.lane
        return self.status.always_passes and is_alike and is_later and is_another_try

    @property
    def override(self) -> Override | None:
        """The first since any was taken back."""
        standing = takewhile(lambda each: not each.takes_back, reversed(self.overrides))
        return next(reversed(list(standing)), None)

    def for_a_reader(self, with_logs: bool) -> "Entry":
        """With `with_logs`, the excerpt of an Actions log takes the place of a summary."""
        if not (with_logs and self.excerpt):
            return replace(self, excerpt=None)
        return replace(self, details=replace(self.details, summary=self.excerpt))


class PastFailure(Struct, frozen=True):
    sha: str
    entry: Entry
    is_post_merge: bool = False
    is_flake: bool = False

    @property
    def time(self) -> int:
        return self.entry.details.end_time or self.entry.created


def history(records: Iterable[Job | RunJob], runs: Sequence[Run]) -> list[Entry]:
    """Lowest number first."""
    records, by_id = list(records), {run.id: run for run in runs}
    jobs = [record for record in records if isinstance(record, Job)]
    ran = [e for job in records if isinstance(job, RunJob) for e in _of_run(by_id[job.run_id], job)]
    anew = {entry.key for entry in ran}
    entries = _numbered([e for job in jobs for e in _of_job(job) if e.key not in anew] + ran)

    overrides = [each for job in jobs for each in job.overrides]
    entries = [
        replace(entry, overrides=tuple(o for o in overrides if entry.key in o.covers))
        for entry in entries
    ]
    shown = {each for entry in entries for each in entry.overrides}
    asked = {
        each.number: Entry(number=number, created=each.time, reported=False)
        for job in jobs
        for each in job.reruns
        if (number := _still_awaited(each, entries))
    }
    for each in overrides:
        if each not in shown or each.number in asked:
            blank = Entry(number=each.number, created=each.time, reported=False)
            entry = asked.get(each.number, blank)
            asked[each.number] = replace(entry, overrides=(*entry.overrides, each))
    return sorted([*entries, *asked.values()], key=lambda e: (e.number, e.started, e.created))


def _numbered(entries: Sequence[Entry]) -> list[Entry]:
    """Each lane counts its own attempts. A run has no number of its own, so it follows the runs
    that started before it, and the numbered attempts that were reported before it."""
    found = [each for each in entries if each.number]
    numbered = found.copy()
    of_lane: defaultdict[Lane, dict[int, int]] = defaultdict(dict)  # The numbers, by key.
    for each in sorted((e for e in entries if not e.number), key=lambda e: (e.started, e.created)):
        numbers = of_lane[each.lane]
        if each.key not in numbers:
            earlier = (
                e.number for e in numbered if e.lane == each.lane and e.created <= each.created
            )
            numbers[each.key] = max([0, *earlier, *numbers.values()]) + 1
        found.append(replace(each, number=numbers[each.key]))
    return found


def _still_awaited(rerun: Rerun, entries: Sequence[Entry]) -> int | None:
    """The number of the attempt that a re-run asked for, unless its lane has that already."""
    repeated = [each for each in entries if each.key in rerun.repeats]
    lanes = {each.lane for each in repeated or entries}
    number = max([rerun.number, *(each.number + 1 for each in repeated)])
    is_reported = any(each.number == number and each.lane in lanes for each in entries)
    return None if is_reported or rerun.refusal else number


def flakes_among(entries: Sequence[Entry]) -> list[Entry]:
    """The failures that then passed in the same run, or in the same lane of the API. A new run, or
    another App's check, may have passed because the title or a label was mended."""
    failures = (e for e in entries if e.has_failed and not e.lane.is_check)
    return [f for f in failures if any(e.run == f.run and e.mends(f) for e in entries)]


def of_tasks(attempts: Iterable[Task]) -> list[Entry]:
    return [
        Entry(
            number=task.attempt,
            created=task.create_time,
            status=task.status,
            details=Details(
                task.start_time,
                task.end_time,
                task.url,
                summary=task.for_a_reader(with_logs=False).excerpt or None,
                build_number=task.build_number,
            ),
            step=task.step,
            excerpt=task.excerpt if task.branch else None,
        )
        for task in sorted(attempts, key=lambda each: each.attempt)
    ]


def _of_job(job: Job) -> list[Entry]:
    with_steps = {(each.lane, each.ref) for each in job.executions if each.step_id}
    return [
        Entry(
            number=each.attempt,
            created=each.created,
            status=each.status,
            lane=each.lane,
            key=key_of(each.lane, each.ref),
            started=each.step_started or each.run_started,
            queued=_queued(each),
            details=each.details,
        )
        for each in job.executions
        if each.step_id or each.status.is_final or (each.lane, each.ref) not in with_steps
    ]


def _queued(execution: Execution) -> int | None:
    """LUCI and Cloud Build say when they created a build. Otherwise the first report tells, if it
    came before the start."""
    if execution.lane.source in ("luci", "cloud-build"):
        return execution.run_started
    return execution.created if execution.created < (execution.details.start_time or 0) else None


def _of_run(run: Run, job: RunJob) -> list[Entry]:
    lane, starts = Lane(ACTIONS, run.path, run.event), {a.number: a.started for a in run.attempts}
    last_part = job.name.rpartition(" / ")[2]
    summaries = (each for each in run.outline.jobs if each.is_summary)
    is_summary = any(e.name == (job.name if e.called_by is None else last_part) for e in summaries)
    return [
        Entry(
            created=starts.get(number, run.created),
            status=each.status,
            lane=lane,
            key=key_of(lane, attempt_ref(run.id, number)),
            started=starts.get(number, run.created),
            queued=each.queued,
            details=Details(
                start_time=None if each.status is Status.NEW else each.started,
                end_time=each.ended,
                url=each.url,
                build_id=str(each.id),
            ),
            step=each.reason.step or None,
            excerpt=each.reason.excerpt,
            run=Run(run.id, created=run.created),
            is_summary=is_summary,
        )
        for number, executions in own_executions(run, job).items()
        for each in executions
    ]


def judged_entry(entries: Sequence[Entry], key: int) -> Entry | None:
    """The execution that the guard went by, given its `key`. Failing that, one that is under way,
    or else the last to fail."""
    reported = [each for each in entries if each.reported]
    if not (own := [each for each in reported if each.key == key]):
        latest = {each.lane: each for each in reported}.values()
        own = [each for each in latest if not each.status.is_final] or reported
    return max(reversed(own), key=lambda each: each.status.went_wrong, default=None)
