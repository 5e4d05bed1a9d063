"""What the page of one commit shows, worked out from its guard."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from presubmit_guard.present.reason import OBSOLETE, UNGUARDED, hold_up, reason
from presubmit_guard.rules.model.guard import PresubmitGuard, Verdict, awaited_now
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.verdict.progress import JobProgress, JobState
from presubmit_guard.web.pages.jobs import job_look, why
from presubmit_guard.web.pages.looks import Look, look
from presubmit_guard.web.pages.near_misses import is_unheard, near_misses

_FAILURES = {
    JobState.FAILED: "failed",
    JobState.TIMED_OUT: "timed out",
    JobState.NEVER_STARTED: "never started",
}


class Group(StrEnum):
    """In the order in which they matter."""

    FAILED = "Failed"
    AWAITED = "Awaited"
    EXCUSED = "Excused"
    LATER = "Not awaited yet"
    NOT_REQUIRED = "Not required"
    DONE = "Done"


class JobRow(Struct, frozen=True):
    name: str
    stage: str  # Empty if the plan has only one.
    look: Look
    why: str
    has_attempts: bool
    misspelt_as: Sequence[str]


class StageRow(Struct, frozen=True):
    name: str
    look: Look
    finished: int
    required: int | None  # None while the list of jobs is missing.


class Jobs(Struct, frozen=True):
    groups: Mapping[Group, list[JobRow]]
    unplanned: Mapping[str, str | None]  # Those on no job's row, with the nearest planned name.


def summary(guard: PresubmitGuard) -> str:
    """The reason without the jobs' names, since their rows follow."""
    if guard.plan.unaccepted and not guard.plan.problem:
        text = "A maintainer must accept that this pull request changes the gate."
    else:
        states = Counter(job.state for _, job in guard.required_jobs())
        counts = [(states[state], words) for state, words in _FAILURES.items()]
        if guard.verdict is Verdict.PENDING:
            now = len(awaited_now(guard))
            counts += (now, "awaited"), (states[JobState.AWAITED] - now, "not awaited yet")
        text = ", ".join(f"{count} {words}" for count, words in counts if count)
        if not text or hold_up(guard):
            return reason(guard)
        text += f", of {states.total()} required."
    return " ".join([*[OBSOLETE] * guard.is_obsolete, text, *[UNGUARDED] * guard.is_unguarded])


def stage_rows(guard: PresubmitGuard) -> list[StageRow]:
    rows = []
    for stage, progress in guard.each_stage():
        jobs = progress.each_job(stage)
        done = [job.state is not JobState.AWAITED for rule, job in jobs if not rule.allow_failure]
        required = None if stage.jobs is None else len(done)
        rows.append(StageRow(stage.name, look(progress.state), sum(done), required))
    return rows


def list_jobs(guard: PresubmitGuard, wanted: str) -> Jobs:
    """The jobs whose name holds `wanted`, or was reported misspelt as one that does."""
    wanted = wanted.strip().casefold()
    nearest, misspellings = near_misses(guard)
    groups: dict[Group, list[JobRow]] = {group: [] for group in Group}
    for stage, progress in guard.each_stage():
        label = stage.name if len(guard.stages) > 1 else ""
        for rule, job in progress.each_job(stage):
            misspelt = misspellings.get(rule.name, ())
            if not wanted or any(wanted in name.casefold() for name in (rule.name, *misspelt)):
                shown = job_look(rule, job)
                row = JobRow(rule.name, label, shown, why(rule, job), not is_unheard(job), misspelt)
                groups[_group(rule, job)].append(row)
    for group in Group.AWAITED, Group.LATER:
        groups[group].sort(key=lambda row: not row.misspelt_as)
    return Jobs(
        {group: rows for group, rows in groups.items() if rows},
        {
            name: nearest.get(name)
            for name in sorted(guard.unplanned)
            if wanted in name.casefold() and nearest.get(name) not in misspellings
        },
    )


def _group(rule: JobRule, job: JobProgress) -> Group:
    if rule.allow_failure:
        return Group.NOT_REQUIRED
    if job.state is JobState.AWAITED:
        return Group.LATER if job.since is None else Group.AWAITED
    if job.state in (JobState.OVERRIDDEN, JobState.QUARANTINED):
        return Group.EXCUSED
    return Group.FAILED if job.state.is_failure else Group.DONE
