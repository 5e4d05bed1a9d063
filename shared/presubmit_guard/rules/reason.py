"""Why a guard has the verdict it has, for people."""

from collections.abc import Callable

from msgspec import Struct

from presubmit_guard.rules.guard import PresubmitGuard, StageState, Verdict
from presubmit_guard.rules.progress import JobState
from presubmit_guard.rules.standing import Note, Why
from presubmit_guard.rules.text import name_some

_FAILURES = {
    JobState.FAILED: "failed",
    JobState.TIMED_OUT: "timed out",
    JobState.NEVER_STARTED: "never started",
}
# Each follows a job's name. `{}` stands for the note's detail, which is a user's text.
_NOTES = {
    Why.APPROVAL: "awaits approval of its run, and its clock is stopped",
    Why.ASKING: "has run again, and GitHub is being asked which base that run was for",
    Why.BLOCKED: "was skipped, which the failure of {} may have caused",
    Why.NOT_CREATED: "was never created by its workflow's run: check its name in the plan",
    Why.OTHER_BASE: "keeps its result, as the later run may have used another base's workflow: "
    "re-run the first",
    Why.OTHER_LANE: "did not pass in the lane {}, which a pass elsewhere does not clear",
    Why.REFUSED: "could not be run again: {}",
    Why.RUN_FAILED: "was never created, as its run failed with no failed job",
    Why.SKIPPED_SINCE: "was skipped since, which clears its failure only with skip_clears",
}
_WITHOUT_DETAIL = {Why.BLOCKED: "its run", Why.OTHER_LANE: "that failed", Why.REFUSED: "refused"}
_NOTES_IN_REASON = 3
OBSOLETE = "This commit is obsolete: it heads no open pull request and no merge group."
UNGUARDED = "Its base branch is not guarded, so this verdict satisfies no branch rule."


class JobNote(Struct, frozen=True):
    job_name: str
    text: str


class OverriddenJob(Struct, frozen=True, kw_only=True):
    job_name: str
    by: str
    reason: str
    time: int


def jobs_in(guard: PresubmitGuard, state: JobState) -> list[str]:
    return [name for name, job in guard.required_jobs() if job.state is state]


def awaited_now(guard: PresubmitGuard) -> list[str]:
    """The jobs that the stage whose turn it is still waits for."""
    return [
        name
        for name, job in guard.required_jobs()
        if job.state is JobState.AWAITED and job.since is not None
    ]


def overrides(guard: PresubmitGuard) -> list[OverriddenJob]:
    return [
        OverriddenJob(job_name=rule.name, by=made.by, reason=made.reason, time=made.time)
        for rule, job in guard.each_job()
        if (made := job.override)
    ]


def explain(note: Note, quote: Callable[[str], str] = '"{}"'.format) -> str:
    detail = quote(note.detail) if note.detail else _WITHOUT_DETAIL.get(note.why)
    return _NOTES[note.why].format(detail)


def notes(guard: PresubmitGuard) -> list[JobNote]:
    return [JobNote(name, explain(job.note)) for name, job in guard.required_jobs() if job.note]


def reason(guard: PresubmitGuard) -> str:
    obsolete, unguarded = [OBSOLETE] * guard.is_obsolete, [UNGUARDED] * guard.is_unguarded
    sentences = [guard.plan.problem] if guard.plan.problem else _of_jobs(guard)
    return " ".join([*obsolete, *sentences, *unguarded])


def _of_jobs(guard: PresubmitGuard) -> list[str]:
    sentences = [
        f"{_jobs(len(names))} {words}: {name_some(names)}."
        for state, words in _FAILURES.items()
        if (names := jobs_in(guard, state))
    ]
    for stage, progress in guard.each_stage():
        if stage.jobs is None and progress.state is StageState.FAILED:
            sentences.append(f'Timed out waiting for the list of jobs of stage "{stage.name}".')
        elif stage.jobs is None and progress.state is StageState.RUNNING:
            sentences.append(f'Waiting for the list of jobs of stage "{stage.name}".')
    if guard.verdict is Verdict.PENDING and (names := awaited_now(guard)):
        waiting = "No longer waiting" if guard.is_obsolete else "Waiting"
        sentences.append(f"{waiting} for {_jobs(len(names))}: {name_some(names)}.")
    first_with = {each.text: each.job_name for each in reversed(notes(guard))}
    sentences += [f'"{name}" {text}.' for text, name in reversed(first_with.items())][
        :_NOTES_IN_REASON
    ]
    overridden = jobs_in(guard, JobState.OVERRIDDEN)
    if overridden:
        sentences.append(f"{_jobs(len(overridden))} overridden: {name_some(overridden)}.")
    if guard.verdict is Verdict.PASSED:
        every = "Every other" if overridden else "Every"
        sentences.append(guard.plan.note or f"{every} required job has passed.")
    return sentences


def _jobs(count: int) -> str:
    return "1 job" if count == 1 else f"{count} jobs"
