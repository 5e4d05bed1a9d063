"""What the page of one commit shows, worked out from its guard."""

from collections.abc import Iterable
from itertools import islice

from msgspec import Struct

from presubmit_guard.rules.guard import PresubmitGuard, counted_status
from presubmit_guard.rules.plan import JobRule
from presubmit_guard.rules.progress import JobProgress, JobState
from presubmit_guard.rules.reason import explain
from presubmit_guard.rules.status import Status

_MOST_HINTS = 50
_LEAST_LIKENESS = 0.3
_NOTES = {
    JobState.TIMED_OUT: "timed out",
    JobState.NEVER_STARTED: "never started",
    JobState.OVERRIDDEN: "overridden",
}


class JobRow(Struct, frozen=True):
    name: str
    stage: str
    status: Status
    note: str
    why: str | None
    has_attempts: bool


class StageRow(Struct, frozen=True):
    name: str
    state: str
    finished: int
    required: int | None  # None while the list of jobs is missing.


def stage_rows(guard: PresubmitGuard) -> list[StageRow]:
    rows = []
    for stage, progress in guard.each_stage():
        jobs = progress.each_job(stage)
        done = [job.state is not JobState.AWAITED for rule, job in jobs if not rule.allow_failure]
        required = None if stage.jobs is None else len(done)
        rows.append(StageRow(stage.name, progress.state, sum(done), required))
    return rows


def job_groups(guard: PresubmitGuard, wanted: str) -> dict[str, list[JobRow]]:
    """The jobs whose name holds `wanted`, under headings in the order in which they matter."""
    groups: dict[str, list[JobRow]] = {
        heading: [] for heading in ("Failed", "Awaited", "In later stages", "Not required", "Done")
    }
    for stage, progress in guard.each_stage():
        for rule, job in progress.each_job(stage):
            if wanted.casefold() in rule.name.casefold():
                status, why = (
                    counted_status(rule, job),
                    explain(job.note) if job.note and job.note_applies else None,
                )
                has_attempts = not job.is_unreported or job.attempt > 1 or bool(job.override)
                row = JobRow(rule.name, stage.name, status, _note(job), why, has_attempts)
                groups[_heading(rule, job)].append(row)
    return {heading: rows for heading, rows in groups.items() if rows}


def _heading(rule: JobRule, job: JobProgress) -> str:
    if rule.allow_failure:
        return "Not required"
    if job.state is JobState.AWAITED:
        return "In later stages" if job.since is None else "Awaited"
    return "Failed" if job.state.is_failure else "Done"


def _note(job: JobProgress) -> str:
    return f"attempt {job.attempt} requested" if job.awaits_rerun else _NOTES.get(job.state, "")


def unplanned_with_hints(guard: PresubmitGuard, wanted: str) -> dict[str, str | None]:
    """Each unplanned name, with the planned one that it most resembles."""
    names = sorted(name for name in guard.unplanned if wanted.casefold() in name.casefold())
    planned = [(rule.name, _pairs(rule.name)) for rule in guard.plan.rules()] if names else []
    hints = {name: _nearest(name, planned) for name in islice(names, _MOST_HINTS)}
    return {name: hints.get(name) for name in names}


def _nearest(name: str, planned: Iterable[tuple[str, set[str]]]) -> str | None:
    # Shared letter pairs, because an edit distance to each of 2,500 names takes seconds.
    ours = _pairs(name)
    scores = ((2 * len(ours & pairs) / (len(ours) + len(pairs)), n) for n, pairs in planned)
    likeness, nearest = max(scores, default=(0, None))
    return nearest if likeness >= _LEAST_LIKENESS else None


def _pairs(name: str) -> set[str]:
    padded = f" {name.casefold()} "
    return {padded[at : at + 2] for at in range(len(padded) - 1)}
