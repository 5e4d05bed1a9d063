"""The lines of a first plan file.

A line that could let a failing test merge is only suggested. The exception is a job that the
workflow itself lets fail, through alls-green's `allowed-failures`.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from presubmit_guard.cli.offline.first_plan.roles import JobRole, Role, WorkflowRole
from presubmit_guard.cli.offline.first_plan.text import Entry, Section
from presubmit_guard.cli.offline.first_plan.workflows import Job, Workflow
from presubmit_guard.rules.actions.names import Pattern
from presubmit_guard.rules.actions.summaries import ALLS_GREEN, allowed_by
from presubmit_guard.rules.model.options import matches
from presubmit_guard.rules.model.run import job_name
from presubmit_guard.rules.patterns import Names, escaped, github_filter

_REASONS = {
    Role.BOT: "A bot: it {}.",
    Role.GATE: "It waits for this gate, which would wait for it: it {}.",
    Role.CHECK: "Kept, as it may be meant to block a merge: it {}.",
    Role.UNCLEAR: "Kept, as it may be a test or a bot: it {}.",
}
# What a job's `if` may read, and the types of trigger that start a run when that changes.
_SWITCHES = {
    "a label": ("pull_request.labels", {"labeled", "unlabeled"}),
    "the title": ("pull_request.title", {"edited"}),
}
_RELEASE_WORD = r"(?:releases?|rel|stable|maint|maintenance|support|lts)"
_NUMBER = r"(?:[\d*]|\[[\d-]+\]\+?)++"
_RELEASE_PATTERN = re.compile(
    rf"{_RELEASE_WORD}(?:[-/_]?\*\*?(?:/\*)?)?"
    rf"|(?:{_RELEASE_WORD}[-/_]?)?v?{_NUMBER}(?:[._-](?:{_NUMBER}|[xy]))*(?:-{_RELEASE_WORD})?"
    rf"|[a-z]+-v?{_NUMBER}(?:\.{_NUMBER})*\.x",
    re.IGNORECASE,
)


def workflows_section(roles: Sequence[WorkflowRole]) -> Section:
    entries = [Entry("*", "All of them, and any that is added later.")]
    for role, reason in _REASONS.items():
        entries += [
            Entry(f"!{escaped(each.workflow.name)}", reason.format(each.why), each.is_dispensable)
            for each in roles
            if each.role is role
        ]
    return Section("workflows", "Every job of these workflows must pass.", entries)


def rules_section(kept: Sequence[WorkflowRole]) -> Section:
    names = [listed_as(each.workflow, job) for each in kept for job in each.workflow.jobs]
    entries = []
    for each in kept:
        for entry, name in _rules(each):
            # A rule goes by name, so it must not reach a job that it was not meant for.
            is_alone = entry.is_on and sum(matches(name, o) or matches(o, name) for o in names) == 1
            entries.append(replace(entry, is_on=is_alone))
    return Section("rules", "Options for jobs, by name.", entries)


def _rules(workflow: WorkflowRole) -> Iterator[tuple[Entry, str]]:
    for each in workflow.jobs:
        name = listed_as(workflow.workflow, each.job)
        if _can_stop_waiting_for(each):
            why = f"It waits for this gate, so the gate must not wait for it: it {each.why}."
            yield Entry({"jobs": name, "allow_failure": True}, why), name
        elif _is_allowed_to_fail(each.job, workflow.workflow):
            why = "The workflow's alls-green job lists it under `allowed-failures`."
            yield Entry({"jobs": name, "allow_failure": True}, why), name
        elif switches := " or ".join(switched_by(each.job, workflow.workflow, restarts=True)):
            is_safe = _only_judges_the_pull_request(each)
            then = (
                "That clears its failure." if is_safe else "With this, that clears a failed test."
            )
            why = f"Changing {switches} can skip it. {then}"
            yield Entry({"jobs": name, "skip_clears": True}, why, is_safe), name


def _is_allowed_to_fail(job: Job, workflow: Workflow) -> bool:
    """A summary job needs it, and every one that does lets it fail."""
    place = workflow.jobs.index(job)
    summaries = [
        each
        for each in workflow.jobs
        if each.outline.is_summary and place in (each.outline.needs or ())
    ]
    return bool(summaries) and all(_lets_fail(each, job) for each in summaries)


def _lets_fail(summary: Job, job: Job) -> bool:
    steps = (each for each in summary.steps if each.uses == ALLS_GREEN)
    lists = [allowed_by(each.inputs, "allowed-failures") or () for each in steps]
    return bool(lists) and all(job.id.lower() in each for each in lists)


def _only_judges_the_pull_request(each: JobRole) -> bool:
    """It has no code, repeats no other job's result, and is skipped whoever starts the run."""
    job = each.job.outline
    return each.role not in (Role.TEST, Role.UNCLEAR) and not (job.needs or job.follows_actor)


def _can_stop_waiting_for(each: JobRole) -> bool:
    """The judge waits for a called workflow's jobs, and for those that have yet to be created."""
    return each.role is Role.GATE and not (each.job.is_needed or each.job.calls)


def switched_by(job: Job, workflow: Workflow, restarts: bool) -> list[str]:
    """What its `if` reads, of the things whose change does, or does not, start a new run."""
    if job.outline.follows_event:  # Then any other label's run would skip it too.
        return []
    types = {each for trigger in workflow.file.on.values() for each in trigger.types or ()}
    return [
        what
        for what, (field, needed) in _SWITCHES.items()
        if field in job.outline.condition and needed.isdisjoint(types) != restarts
    ]


def listed_as(workflow: Workflow, job: Job) -> str:
    """A pattern for `rules`. GitHub adds no ` (…)` to a name that has the matrix's values in it."""
    outline = replace(
        job.outline, is_matrix=job.outline.is_matrix and "${{" not in job.outline.name
    )
    return job_name(workflow.title, Pattern(outline).example().replace("\0", "*"))


def branches_section(
    kept: Sequence[WorkflowRole], branches: Collection[str], default: str
) -> Section:
    """From the workflows' filters, and then from the names of the branches that those miss."""
    found: dict[str, str] = {}
    for each in kept:
        for event in each.events:
            for pattern in each.workflow.file.on[event].branches or ():
                if pattern != default and _is_for_releases(pattern):
                    found.setdefault(pattern, f"{each.workflow.name} runs for these.")
    for name in sorted(filter(_is_for_releases, branches), reverse=True):
        if name != default and not Names([name]).any_match(github_filter(tuple(found))):
            found[re.sub(r"\d+", "[0-9]+", name)] = f"Such as {name}."
    entries = [Entry(pattern, why) for pattern, why in found.items()]
    return Section("branches", f"Release branches, guarded beside {default}.", entries)


def _is_for_releases(pattern: str) -> bool:
    """Such as `release/*`, `stable`, `v2` and `app-*.x`, but not `*` or an issue's number."""
    if re.fullmatch(r"[\d*_-]+", pattern):
        return False
    return bool(_RELEASE_PATTERN.fullmatch(pattern))
