"""How one job counts towards the verdict, in a word and in a sentence."""

from collections.abc import Sequence

from msgspec import Struct

from presubmit_guard.errors import NoJob
from presubmit_guard.present.reason import explain
from presubmit_guard.rules.actions.discovery import is_workflow
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.verdict.progress import JobProgress, JobState
from presubmit_guard.rules.verdict.requests import planned
from presubmit_guard.web.pages.looks import FAILED, NOT_COUNTED, WAITING, Look, look
from presubmit_guard.web.pages.near_misses import near_misses

# A workflow's own entry passes once it is sealed, even if its jobs have failed.
_ENDED = Look("quiet", "Ended")
_OF_STATE = {
    JobState.TIMED_OUT: Look("bad", "Timed out"),
    JobState.NEVER_STARTED: Look("bad", "Never started"),
    JobState.OVERRIDDEN: Look("quiet", "Overridden"),
    JobState.QUARANTINED: Look("quiet", "Quarantined"),
}


class JobView(Struct, frozen=True):
    look: Look
    why: str
    counts: str = ""
    misspelt_as: Sequence[str] = ()
    meant: str | None = None  # The nearest planned name, if this one is not planned.
    can_rerun: bool = False
    can_override: bool = False


def job_view(guard: PresubmitGuard | None, name: str) -> JobView:
    if guard is None:
        return JobView(NOT_COUNTED, "This commit has not been planned yet.")
    nearest, misspellings = near_misses(guard)
    try:
        rule, job = planned(guard, name)
    except NoJob:
        return JobView(NOT_COUNTED, "This name is not in the plan.", meant=nearest.get(name))
    is_unsettled = job.state.is_failure or job.state is JobState.AWAITED
    return JobView(
        job_look(rule, job),
        why(rule, job),
        _how_it_counts(rule, job),
        misspellings.get(rule.name, ()),
        can_rerun=job.state.is_failure and not guard.is_obsolete,
        can_override=is_unsettled and not (rule.allow_failure or guard.is_obsolete),
    )


def job_look(rule: JobRule, job: JobProgress) -> Look:
    if job.state is JobState.PASSED:
        return _ENDED if is_workflow(rule.name) and job.status.always_passes else look(job.status)
    if job.state is JobState.AWAITED:
        return WAITING if job.is_unreported else look(job.status)
    ended = FAILED if job.status is Status.SKIPPED or not job.status.is_final else look(job.status)
    found = _OF_STATE.get(job.state, ended)
    return Look("quiet", found.word) if rule.allow_failure else found


def why(rule: JobRule, job: JobProgress) -> str:
    """What the word alone does not explain, if anything."""
    if job.state is JobState.OVERRIDDEN and job.override:
        queue = ", also in the merge queue" * job.override.through_queue
        return f"Overridden by {job.override.by}{queue}: {job.override.reason}"
    if job.state is JobState.QUARANTINED and job.excuse:
        return f"It failed, and a quarantine by {job.excuse.by} excused it: {job.excuse.reason}"
    if job.note and job.note_applies:
        return f"It {explain(job.note)}."
    if job.state is JobState.TIMED_OUT:
        return f"It did not finish within its {_minutes(rule)}."
    if job.state is JobState.NEVER_STARTED:
        return f"It did not start within its {_minutes(rule)}."
    if job.state is JobState.FAILED and job.status is Status.SKIPPED:
        return "It was skipped, which passes only with allow_skip."
    return f"Attempt {job.attempt} has been asked for." if job.awaits_rerun else ""


def _how_it_counts(rule: JobRule, job: JobProgress) -> str:
    if rule.allow_failure:
        return "It has allow_failure, so it does not affect the verdict."
    if job.state is JobState.AWAITED:
        is_later = job.since is None
        return "Its turn has not come." if is_later else "The verdict waits for it."
    return "It counts against the verdict." if job.state.is_failure else "It counts as passed."


def _minutes(rule: JobRule) -> str:
    minutes = rule.timeout_ms / 60_000
    return "1 minute" if minutes == 1 else f"{minutes:g} minutes"
