"""Why a guard has its verdict, in one line and in a few sentences."""

from collections import Counter
from collections.abc import Collection, Sequence

from presubmit_guard.present.failures import Trouble, troubles
from presubmit_guard.present.words import STATES, describe, explain, some_jobs
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.guard import PresubmitGuard, StageState, Verdict, awaited_now
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.standing import Wait
from presubmit_guard.rules.text import cut, name_some

TOO_MANY_JOBS = f"This commit has over {limits.PLANNED_JOBS} jobs, more than a guard can judge."
NOTHING_APPLIES = "No workflow or job applies to the changed files."
OBSOLETE = "This commit is obsolete: it heads no open pull request and no merge group."
UNGUARDED = "Its base branch is not guarded, so this verdict satisfies no branch rule."
MUST_ACCEPT = "A maintainer must accept that this pull request changes the gate."
_NOTES_IN_REASON = 3
_TITLE_BYTES = 230


def title(guard: PresubmitGuard) -> str:
    """What is wrong and what to do, in one line of plain text."""
    text = cut(" ".join(_outcome(guard).split()), _TITLE_BYTES)
    if not guard.is_obsolete:
        return text
    is_pending = guard.verdict is Verdict.PENDING
    return "This commit is obsolete" if is_pending else f"{text} (now obsolete)"


def reason(guard: PresubmitGuard) -> str:
    return _with_caveats(guard, [held] if (held := hold_up(guard)) else _of_jobs(guard))


def counts(guard: PresubmitGuard) -> str:
    """The reason without the jobs' names, for a page on which their rows follow."""
    if guard.plan.unaccepted and not guard.plan.problem:
        return _with_caveats(guard, [MUST_ACCEPT])
    found = troubles(guard)
    states = Counter(each.job.state for each in found if each.job)
    states[JobState.FAILED] += _summaries_alone(found)
    parts = [(states[state], words) for state, words in STATES.items()]
    parts.append((sum(len(each.kept_from_running) for each in found), "kept from running"))
    if guard.verdict is Verdict.PENDING:
        now = len(awaited_now(guard))
        parts += (now, "awaited"), (guard.remaining_jobs - now, "not awaited yet")
    text = ", ".join(f"{count} {words}" for count, words in parts if count)
    if not text or hold_up(guard):
        return reason(guard)
    return _with_caveats(guard, [f"{text}, of {_required(guard)} required."])


def hold_up(guard: PresubmitGuard) -> str | None:
    """Why the guard fails whatever its jobs do, if it does."""
    if not guard.plan.problem and (changes := guard.plan.unaccepted):
        return f"{MUST_ACCEPT} It {'; '.join(map(describe, changes))}."
    return guard.plan.problem or (TOO_MANY_JOBS if guard.has_too_many_jobs else None)


def why_nothing_ran(guard: PresubmitGuard) -> str | None:
    jobs = (job for _, job in guard.required_jobs())
    possible = (job.wait is Wait.POSSIBLE_START and not job.status.always_passes for job in jobs)
    return guard.plan.note or (NOTHING_APPLIES if guard.discovered and all(possible) else None)


def jobs_in(guard: PresubmitGuard, state: JobState) -> list[str]:
    return [name for name, job in guard.required_jobs() if job.state is state]


def _with_caveats(guard: PresubmitGuard, sentences: Sequence[str]) -> str:
    return " ".join(
        [*[OBSOLETE] * guard.is_obsolete, *sentences, *[UNGUARDED] * guard.is_unguarded]
    )


def _outcome(guard: PresubmitGuard) -> str:
    if guard.plan.problem:
        return f"Mend {guard.plan.problem}"
    if guard.plan.unaccepted:
        return "This changes the gate: a maintainer must accept it"
    if guard.has_too_many_jobs:
        return TOO_MANY_JOBS
    if found := troubles(guard):
        return _of_troubles(guard, found)
    if guard.verdict is Verdict.FAILED:
        return "A list of jobs never came"
    if guard.verdict is Verdict.PENDING:
        noted = ((name, job.shown_note) for name, job in guard.required_jobs())
        lines = (f"{name} {explain(note, str)}" for name, note in noted if note)
        return next(lines, "Waiting for the required jobs")
    has_jobs = any(guard.required_jobs()) and not why_nothing_ran(guard)
    return "All required jobs passed" if has_jobs else "No required job applies"


def _of_troubles(guard: PresubmitGuard, found: Sequence[Trouble]) -> str:
    own, jobs = [each for each in found if each.job], dict(guard.required_jobs())
    names = [each.name for each in own] or [*found[0].kept_from_running, *found[0].echoed_by]
    notes = [jobs[name].note for name in names]
    if notes[0] and all(notes):  # A note leads where it is the whole story.
        return f"{names[0]} {explain(notes[0], str)}"
    kept = sum(len(each.kept_from_running) for each in found)
    consequence = f", and {kept} more could not run" if kept and own else ""
    return f"{len(names)} of {_required(guard)} required jobs failed{consequence}"


def is_counted(rule: JobRule, job: JobProgress) -> bool:
    """Among the required jobs. Once a workflow's runs are over, only its jobs are counted."""
    return not rule.allow_failure and not (rule.is_workflow and job.state is JobState.PASSED)


def _required(guard: PresubmitGuard) -> int:
    return sum(is_counted(rule, job) for rule, job in guard.each_job())


def _of_jobs(guard: PresubmitGuard) -> list[str]:
    found = troubles(guard)
    sentences = [
        f"{some_jobs(len(names))} {words}: {name_some(names)}."
        for state, words in STATES.items()
        if (names := [each.name for each in found if each.job and each.job.state is state])
    ]
    if kept := [name for each in found for name in each.kept_from_running]:
        sentences.append(f"{some_jobs(len(kept))} could not run: {name_some(kept)}.")
    for stage, progress in guard.each_stage():
        if stage.jobs is None and progress.state is StageState.FAILED:
            sentences.append(f'Timed out waiting for the list of jobs of stage "{stage.name}".')
        elif stage.jobs is None and progress.state is StageState.RUNNING:
            sentences.append(f'Waiting for the list of jobs of stage "{stage.name}".')
    if guard.verdict is Verdict.PENDING and (names := awaited_now(guard)):
        waiting = "No longer waiting" if guard.is_obsolete else "Waiting"
        sentences.append(f"{waiting} for {some_jobs(len(names))}: {name_some(names)}.")
    sentences += _notes(guard, {name for each in found if each.job for name in each.echoed_by})
    overridden = jobs_in(guard, JobState.OVERRIDDEN)
    if overridden:
        sentences.append(f"{some_jobs(len(overridden))} overridden: {name_some(overridden)}.")
    if excused := jobs_in(guard, JobState.QUARANTINED):
        sentences.append(f"{some_jobs(len(excused))} failed in quarantine: {name_some(excused)}.")
    if guard.verdict is Verdict.PASSED:
        every = "Every other" if overridden or excused else "Every"
        sentences.append(why_nothing_ran(guard) or f"{every} required job has passed.")
    return sentences


def _notes(guard: PresubmitGuard, leaving_out: Collection[str]) -> list[str]:
    """The first few different notes, each with the first job that has it."""
    first_with: dict[str, str] = {}
    for name, job in guard.required_jobs():
        if job.shown_note and name not in leaving_out:
            first_with.setdefault(explain(job.shown_note), name)
    return [f'"{name}" {text}.' for text, name in first_with.items()][:_NOTES_IN_REASON]


def _summaries_alone(found: Sequence[Trouble]) -> int:
    """How many summary jobs fail for jobs that the plan does not name."""
    return len({name for each in found if not each.job for name in each.echoed_by})
