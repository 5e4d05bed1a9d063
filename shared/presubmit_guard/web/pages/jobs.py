"""How one job counts towards the verdict, in a word and in a sentence."""

from collections.abc import Sequence

from msgspec import Struct

from presubmit_guard.errors import NoJob
from presubmit_guard.present.words import how_it_counts, why
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.note import NEVER_HAD_ITS_TURN
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.verdict.requests import kept_from_running, planned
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
    kept_from_running: Sequence[str] = ()
    overridden_on: int | None = None  # In a merge group, the pull request whose override it has.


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
        how_it_counts(rule, job),
        misspellings.get(rule.name, ()),
        can_rerun=job.state.is_failure and not guard.is_obsolete,
        can_override=is_unsettled and not (rule.allow_failure or guard.is_obsolete),
        kept_from_running=kept_from_running(guard, [name]),
        overridden_on=guard.queue_entry if job.override and not guard.is_obsolete else None,
    )


def job_look(rule: JobRule, job: JobProgress) -> Look:
    if job.state is JobState.PASSED:
        return _ENDED if rule.is_workflow and job.status.always_passes else look(job.status)
    if job.state is JobState.AWAITED:
        return WAITING if job.is_unreported else look(job.status)
    if job.note and job.note.why in NEVER_HAD_ITS_TURN and job.state is JobState.FAILED:
        return Look("quiet" if rule.allow_failure else "bad", "Did not run")
    ended = FAILED if job.status is Status.SKIPPED or not job.status.is_final else look(job.status)
    found = _OF_STATE.get(job.state, ended)
    return Look("quiet", found.word) if rule.allow_failure else found
