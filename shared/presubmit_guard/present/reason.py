"""Why a guard has the verdict it has, for people."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.guard import PresubmitGuard, StageState, Verdict, awaited_now
from presubmit_guard.rules.model.plan import GateChange
from presubmit_guard.rules.model.standing import Note, Why
from presubmit_guard.rules.text import name_some
from presubmit_guard.rules.verdict.progress import JobState

_FAILURES = {
    JobState.FAILED: "failed",
    JobState.TIMED_OUT: "timed out",
    JobState.NEVER_STARTED: "never started",
}
# Each follows a job's name. `{}` stands for the note's detail, which is a user's text.
_NOTES = {
    Why.APPROVAL: "awaits approval of its run, for up to 30 days",
    Why.ASKING: "has run again, and GitHub is being asked which base that run was for",
    Why.BLOCKED: "was skipped, which the failure of {} may have caused",
    Why.NOT_CREATED: "was never created, so correct its name in the plan. Its run created {}",
    Why.OTHER_BASE: "keeps its result, as the later run may have used another base's workflow: "
    "push again, or re-run the first",
    Why.OTHER_LANE: "did not pass in the lane {}, which a pass elsewhere does not clear",
    Why.REFUSED: "could not be run again: {}",
    Why.RUN_FAILED: "has a run that failed with no failed job: see the run's own page",
    Why.SKIPPED_SINCE: "was skipped since, which clears its failure only with skip_clears",
    Why.NO_RETRY_LEFT: "was not retried, as the commit has spent its retry_budget",
    Why.CHANGES_EXCEPTED: "is in quarantine, but not for this change, which touches its "
    "except_paths",
    Why.CHANGES_UNKNOWN: "is in quarantine, but that needs the list of changed files, which is too "
    "long or was not sent with the plan",
    Why.CHANGES_WORKFLOW: "is in quarantine, but not for this change, which touches its workflow",
    Why.NEVER_QUARANTINE: "is in quarantine, but the plan gives it never_quarantine",
    Why.CONFLICT: "never started, as the pull request has a merge conflict: resolve it",
    Why.DISABLED: "never started, as it is disabled: enable it, or leave it out of the plan",
    Why.DRAFT: "waits while the pull request is a draft: mark it ready for review",
    Why.NO_CHECK: "never came from the App {}: check its name, and that App's slug",
    Why.NO_STATUS: "never came: check its name, and the App's Commit statuses permission",
    Why.NOT_STARTED: "never started, perhaps as GITHUB_TOKEN made the push: close and reopen, or "
    "push again",
    Why.NOT_TESTED: "is needed, and none runs for this commit, so it is not tested: add a trigger, "
    "or override this",
    Why.POSSIBLE: "may start",
    Why.RETARGETED: "never started, as the pull request was retargeted: close and reopen it",
    Why.SKIP_CI: "never started, as the commit says [skip ci]: push one that does not",
    Why.SKIPPED_AS_DRAFT: "must really run, as the draft skipped every job: push again, or add "
    "ready_for_review to a trigger",
    Why.UNREADABLE: "did not run, so the change is not tested: {}. Mend that, or override this",
    Why.UNTESTED: "did not run for files that it is meant for, so the change is not tested: start "
    "it by a push, or override this",
}
_WITHOUT_DETAIL = {
    Why.BLOCKED: "its run",
    Why.NO_CHECK: "in the plan",
    Why.NOT_CREATED: "nothing like it",
    Why.OTHER_LANE: "that failed",
    Why.REFUSED: "refused",
    Why.UNREADABLE: "its file cannot be read",
}
GATE_CHANGE = "gate change"
TOO_MANY_JOBS = f"This commit has over {limits.PLANNED_JOBS} jobs, more than a guard can judge."
NOTHING_APPLIES = "No workflow or job applies to the changed files."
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
    kind: Literal["override", "quarantine"] = "override"


def jobs_in(guard: PresubmitGuard, state: JobState) -> list[str]:
    return [name for name, job in guard.required_jobs() if job.state is state]


def overrides(guard: PresubmitGuard) -> list[OverriddenJob]:
    accepted = [
        OverriddenJob(
            job_name=GATE_CHANGE, by=made.by, reason=f"It {describe(each)}", time=made.time
        )
        for each in guard.plan.gate_changes
        if (made := each.accepted)
    ]
    return accepted + [
        OverriddenJob(
            job_name=rule.name,
            by=why.by,
            reason=why.reason,
            time=why.time,
            kind="quarantine" if job.state is JobState.QUARANTINED else "override",
        )
        for rule, job in guard.each_job()
        if (why := job.excuse if job.state is JobState.QUARANTINED else job.override)
    ]


def describe(change: GateChange) -> str:
    return "; ".join(change.lines) + (
        f"; and makes {change.unlisted} more changes" if change.unlisted else ""
    )


def hold_up(guard: PresubmitGuard) -> str | None:
    """Why the guard fails whatever its jobs do, if it does."""
    if not guard.plan.problem and (changes := guard.plan.unaccepted):
        what = "; ".join(map(describe, changes))
        return f"A maintainer must accept that this pull request changes the gate. It {what}."
    return guard.plan.problem or (TOO_MANY_JOBS if guard.has_too_many_jobs else None)


def why_nothing_ran(guard: PresubmitGuard) -> str | None:
    possible = (job.has(Why.POSSIBLE) for _, job in guard.required_jobs())
    return guard.plan.note or (NOTHING_APPLIES if guard.discovered and all(possible) else None)


def explain(note: Note, quote: Callable[[str], str] = '"{}"'.format) -> str:
    detail = quote(note.detail) if note.detail else _WITHOUT_DETAIL.get(note.why)
    return _NOTES[note.why].format(detail)


def notes(guard: PresubmitGuard) -> list[JobNote]:
    return [
        JobNote(name, explain(job.note))
        for name, job in guard.required_jobs()
        if job.note and job.note_applies
    ]


def reason(guard: PresubmitGuard) -> str:
    obsolete, unguarded = [OBSOLETE] * guard.is_obsolete, [UNGUARDED] * guard.is_unguarded
    sentences = [held] if (held := hold_up(guard)) else _of_jobs(guard)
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
    if excused := jobs_in(guard, JobState.QUARANTINED):
        sentences.append(f"{_jobs(len(excused))} failed in quarantine: {name_some(excused)}.")
    if guard.verdict is Verdict.PASSED:
        every = "Every other" if overridden or excused else "Every"
        sentences.append(why_nothing_ran(guard) or f"{every} required job has passed.")
    return sentences


def _jobs(count: int) -> str:
    return "1 job" if count == 1 else f"{count} jobs"
