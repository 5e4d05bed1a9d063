"""A guard as a check run's title and Markdown. Users' text only ever appears in code spans."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

from presubmit_guard.insights.hint import Hint, HintKind
from presubmit_guard.present.reason import (
    OBSOLETE,
    TOO_MANY_JOBS,
    UNGUARDED,
    explain,
    overrides,
    why_nothing_ran,
)
from presubmit_guard.rules.model.guard import PresubmitGuard, StageState, Verdict, awaited_now
from presubmit_guard.rules.model.standing import Why
from presubmit_guard.rules.text import cut, web_link
from presubmit_guard.rules.verdict.progress import JobProgress, JobState

SUMMARY_BYTES = 65_535
_TITLE_BYTES = 230
_CUT_SHORT = "\n\nThere is no room for the rest."
_MOST_LISTED = 100  # Of jobs that have not failed.
_HINTS = {HintKind.BROKEN_ON_BASE: "Broken on the base", HintKind.FLAKY: "Flaky"}
_WORDS = {JobState.TIMED_OUT: "timed out", JobState.NEVER_STARTED: "never started"}


def title(guard: PresubmitGuard) -> str:
    """What is wrong and what to do, in one line. GitHub shows it as plain text."""
    text = cut(" ".join(_outcome(guard).split()), _TITLE_BYTES)
    if not guard.is_obsolete:
        return text
    return (
        "This commit is obsolete" if guard.verdict is Verdict.PENDING else f"{text} (now obsolete)"
    )


def _outcome(guard: PresubmitGuard) -> str:
    required = sum(1 for _ in guard.required_jobs())
    if guard.plan.problem:
        return f"Mend {guard.plan.problem}"
    if guard.plan.unaccepted:
        return "This changes the gate: a maintainer must accept it"
    if guard.has_too_many_jobs:
        return TOO_MANY_JOBS
    noted = [
        (f"{name} {explain(job.note, str)}", job) for name, job in guard.required_jobs() if job.note
    ]
    if failed := guard.failed_jobs:
        # A note leads where it is the whole story. A blocked job's is not: its cause is.
        lines = [line for line, job in noted if job.state.is_failure and not job.has(Why.BLOCKED)]
        return lines[0] if len(lines) == failed else f"{failed} of {required} required jobs failed"
    if guard.verdict is Verdict.FAILED:
        return "A list of jobs never came"
    if guard.verdict is Verdict.PENDING:
        return next((line for line, job in noted if job.is_paused), "Waiting for the required jobs")
    return (
        "All required jobs passed"
        if required and not why_nothing_ran(guard)
        else "No required job applies"
    )


def summary(
    guard: PresubmitGuard, logs: Mapping[str, str], page: str | None, hints: Sequence[Hint] = ()
) -> str:
    """`logs` holds URLs by job name. Whole lines are dropped to fit, last first."""
    lines: list[str] = []
    room = SUMMARY_BYTES - len(_CUT_SHORT)
    for line in _lines(guard, logs, page, hints):
        room -= len(line.encode()) + 1
        if room < 0:
            return "\n".join(lines) + _CUT_SHORT
        lines.append(line)
    return "\n".join(lines)


def _lines(
    guard: PresubmitGuard, logs: Mapping[str, str], page: str | None, hints: Sequence[Hint]
) -> Iterator[str]:
    if page:
        yield f"{_link('Live status', page)}\n"
    if guard.is_obsolete:
        yield f"{OBSOLETE}\n"
    if guard.is_unguarded:
        yield f"{UNGUARDED}\n"
    if guard.plan.problem:
        yield f"{_code(guard.plan.problem)}\n"
    for change in guard.plan.unaccepted:
        yield "### This pull request changes the gate"
        yield from (f"- {_code(line)}" for line in change.lines)
        yield f"- and {change.unlisted} more\n" if change.unlisted else ""
        yield "A maintainer or an admin can press **Accept gate change**.\n"
    if guard.has_too_many_jobs:
        yield f"{TOO_MANY_JOBS}\n"
    hinted: defaultdict[str, list[str]] = defaultdict(list)
    for hint in hints:
        hinted[hint.job_name].append(f"  - {_HINTS[hint.kind]}: {_code(hint.detail)}")
    if guard.failed_jobs:
        yield "### Failed"
    for name, job in guard.required_jobs():
        if job.state.is_failure:
            log = web_link(logs.get(name))
            words = _WORDS.get(job.state, job.status.lower())
            yield (
                f"- {_code(name)} {words}" + (f" ({_link('log', log)})" if log else "") + _note(job)
            )
            yield from hinted[name]
    if awaited := awaited_now(guard):
        yield "\n### Awaited at the last update"
        jobs = dict(guard.required_jobs())
        yield from (f"- {_code(name)}{_note(jobs[name])}" for name in awaited[:_MOST_LISTED])
        if len(awaited) > _MOST_LISTED:
            yield f"- and {len(awaited) - _MOST_LISTED} more"
    for kind, heading in ("override", "Overridden"), ("quarantine", "Failed in quarantine"):
        if excused := [each for each in overrides(guard) if each.kind == kind]:
            yield f"\n### {heading}"
            yield from (
                f"- {_code(o.job_name)} by {_code(o.by)}: {_code(o.reason)}" for o in excused
            )
    if retried := [
        (n, j) for n, j in guard.required_jobs() if j.state is JobState.PASSED and j.attempt > 1
    ]:
        yield "\n### Passed on a retry"
        yield from (f"- {_code(name)} on attempt {job.attempt}" for name, job in retried)
    if guard.failed_outside:
        yield "\n### Failed, and not in the plan"
        yield from (f"- {_code(name)}" for name in guard.failed_outside)
    if guard.verdict is Verdict.PASSED and (nothing := why_nothing_ran(guard)):
        yield f"\n{nothing}\n"
    if guard.stages:
        yield "\n### Stages"
    for stage, progress in guard.each_stage():
        size = "its list of jobs is missing" if stage.jobs is None else f"{len(stage.jobs)} planned"
        state = "not reached" if progress.state is StageState.WAITING else progress.state
        yield f"- {_code(stage.name)} {state}; {size}"


def _note(job: JobProgress) -> str:
    return f". It {explain(job.note, _code)}." if job.note and job.note_applies else ""


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {' '.join(text.splitlines())} {fence}"


def _link(text: str, url: str) -> str:
    return f"[{text}]({quote(url, safe=':/?#@!$&*+,;=%')})"
