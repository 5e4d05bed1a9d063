"""An assessment in words. `Explanation` is also the shape of `explain --json`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import partial
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.cli.terminal import plain
from presubmit_guard.errors import BadInput
from presubmit_guard.plans.assessment import Assessment, Trees
from presubmit_guard.plans.plan_file import PlanFile
from presubmit_guard.plans.workflow_file import WorkflowFile
from presubmit_guard.rules.actions.triggers import PULL_REQUEST, Change, Forecast, later_starts
from presubmit_guard.rules.model.plan import WORKFLOWS_FOLDER, CheckRule, Likelihood, Plan
from presubmit_guard.rules.model.proposal import MERGE_GROUP
from presubmit_guard.rules.text import name_some

_WIDEST_COLUMN = 40


class Need(StrEnum):
    REQUIRED = "required"
    POSSIBLE_BUT_NEEDED = "untested_without"
    DEPENDS_ON_PATHS = "depends_on_paths"  # Only while nothing has changed.
    POSSIBLE = "possible"
    NOT_REQUIRED = "not_required"


# By need, and by whether a later run would count.
_HEADINGS = {
    (Need.REQUIRED, False): "Must pass",
    (Need.POSSIBLE_BUT_NEEDED, False): "May not start, but must pass or be overridden",
    (Need.DEPENDS_ON_PATHS, False): "Depends on which files you change",
    (Need.POSSIBLE, False): "Must pass if it starts",
    (Need.NOT_REQUIRED, True): "Not required, but counts once it starts",
    (Need.NOT_REQUIRED, False): "Not required",
}
_NEEDS = {
    Likelihood.EXPECTED: Need.REQUIRED,
    Likelihood.POSSIBLE_BUT_NEEDED: Need.POSSIBLE_BUT_NEEDED,
    Likelihood.POSSIBLE: Need.POSSIBLE,
}


class Requirement(Struct, frozen=True):
    kind: Literal["workflow", "stage", "job", "check", "status"]
    name: str  # For a workflow, its path.
    need: Need
    why: str
    counts_on: tuple[str, ...] = ()  # If it is not required: what could start a run that counts.


class Explanation(Struct, frozen=True, kw_only=True):
    event: str
    branch: str | None
    base: str
    is_fork: bool
    is_draft: bool
    is_guarded: bool
    plan: str  # Where it is from.
    changed_files: list[str]
    renames: dict[str, str]
    notes: list[str]
    problem: str | None  # A mistake in a file, which makes the check red.
    requirements: list[Requirement]
    outcome: str | None  # What the check does, if nothing is required.
    adds_gate: bool
    gate_changes: list[str]


def requirements(
    found: Assessment, for_any_files: Assessment | None, trees: Trees, change: Change
) -> list[Requirement]:
    """`for_any_files` is given while nothing has changed, to tell what a change could bring in."""
    if found.file is None:
        return []
    paths = sorted({*trees.workflows(), *found.forecasts})
    return [
        *(_workflow(path, found, for_any_files, trees, change) for path in paths),
        *_jobs(found.file, found.plan, change),
        *_checks(found.file, found.plan),
    ]


def _workflow(
    path: str, found: Assessment, for_any_files: Assessment | None, trees: Trees, change: Change
) -> Requirement:
    required = partial(Requirement, "workflow", path)
    if (forecast := found.forecasts.get(path)) is None:
        if any(each.workflows for each in found.plan.discoveries):
            return required(Need.NOT_REQUIRED, "the plan's `workflows` leaves it out")
        why = "the plan has no `workflows`, so only jobs that it names count"
        return required(Need.NOT_REQUIRED, why)
    expected = (e for each in found.plan.discoveries for e in each.expectations)
    if any(each.path == path and each.is_optional for each in expected):
        return required(Need.NOT_REQUIRED, "each of its jobs has `allow_failure`")
    otherwise = for_any_files.forecasts.get(path, forecast) if for_any_files else forecast
    if otherwise.likelihood > forecast.likelihood:
        why = f"{otherwise.event}: {_path_filter(trees, path, otherwise)}"
        return required(Need.DEPENDS_ON_PATHS, why)
    file = trees.merged(path)
    if forecast.likelihood is not Likelihood.NEITHER:
        return required(
            _NEEDS[forecast.likelihood], forecast.why + _about_drafts(forecast, file, change)
        )
    # While nothing has changed, no path filter rules a later run out.
    later = replace(change, files=None) if for_any_files else change
    starts = later_starts(file.on, later, found.plan.count_events) if file else []
    return required(Need.NOT_REQUIRED, _why_not(trees, path, forecast), tuple(starts))


def _why_not(trees: Trees, path: str, forecast: Forecast) -> str:
    if path in trees.fork and path not in trees.head:
        return "this branch deletes or renames it"
    if path in trees.fork and path not in trees.base:
        return "the base has deleted it"
    if forecast.filtered_out:
        return f"{forecast.why} ({_path_filter(trees, path, forecast)})"
    return forecast.why


def _about_drafts(forecast: Forecast, file: WorkflowFile | None, change: Change) -> str:
    if forecast.on_ready:
        if change.is_draft:
            return "; the check stays pending until the draft is marked ready and this has run"
        return "; a draft must run it again once it is ready"
    jobs = file.outline.jobs if file and change.is_draft and forecast.event == PULL_REQUEST else ()
    if names := [job.name for job in jobs if job.follows_draft]:
        return (
            f"; if a draft skips {some(names, 2)}, push or reopen once it is ready, "
            "as `types` lacks ready_for_review"
        )
    return ""


def _path_filter(trees: Trees, path: str, forecast: Forecast) -> str:
    with suppress(BadInput):
        on = trees.triggers(trees.head if trees.changes(path) else trees.base, path)
        if trigger := on.get(forecast.event or "pull_request"):
            if trigger.paths:
                return f"paths {some(trigger.paths)}"
            if trigger.paths_ignore:
                return f"paths-ignore {some(trigger.paths_ignore)}"
    return "see its file"


def _jobs(file: PlanFile, plan: Plan, change: Change) -> Iterator[Requirement]:
    kept = {rule.name for rule in plan.rules()}
    for stage in file.plan.stages:
        if stage.jobs is None:
            yield Requirement("stage", stage.name, Need.REQUIRED, "its jobs come through the API")
        for rule in stage.jobs or ():
            events, paths = file.events.get(rule.name), file.paths.get(rule.name, ())
            patterns = some(["!" * each.excludes + each.readings[0].text for each in paths])
            if events and change.event not in events:
                need, why = Need.NOT_REQUIRED, _only_for(events)
            elif rule.allow_failure:
                need, why = Need.NOT_REQUIRED, "it has `allow_failure`"
            elif not paths:
                need, why = Need.REQUIRED, "the plan names it"
            elif change.files is None:
                need, why = Need.REQUIRED, "the list of changed files may be incomplete"
            elif rule.name in kept:
                need, why = Need.REQUIRED, f"a changed file matches its paths ({patterns})"
            elif change.files:
                need, why = Need.NOT_REQUIRED, f"no changed file matches its paths ({patterns})"
            else:
                need, why = Need.DEPENDS_ON_PATHS, f"paths {patterns}"
            yield Requirement("job", rule.name, need, f"job of stage {stage.name}: {why}")


def _checks(file: PlanFile, plan: Plan) -> Iterator[Requirement]:
    kept = {check for each in plan.discoveries for check in each.checks}
    for check in dict.fromkeys(check for each in file.plan.discoveries for check in each.checks):
        if check not in kept:
            need, why = Need.NOT_REQUIRED, _only_for(file.events[check])
        elif check.rule.allow_failure:
            need, why = Need.NOT_REQUIRED, "it has `allow_failure`"
        elif check.is_exact:
            need, why = Need.REQUIRED, "the plan names it"
        else:
            need, why = Need.POSSIBLE, "a pattern counts what it matches, and awaits nothing"
        kind: Literal["check", "status"] = "check" if check.lane.workflow else "status"
        yield Requirement(kind, check.rule.name, need, f"{source_of(check)}: {why}")


def source_of(check: CheckRule) -> str:
    return f"check from {check.lane.workflow}" if check.lane.workflow else "commit status"


def _only_for(events: frozenset[str]) -> str:
    return f"it is only for {', '.join(sorted(events))}"


def some(names: Sequence[str], most: int = 4) -> str:
    return name_some(names, most, quote=str)


def describe(found: Explanation) -> Iterator[str]:
    """Lines that have yet to go through `plain`."""
    yield from _introduction(found)
    if found.problem:
        yield from ("", f"The check would be red: {found.problem}")
        return
    yield from _lists(found.requirements)
    if found.outcome:
        yield from ("", found.outcome)
    if found.event != MERGE_GROUP:
        yield from ("", *_about_the_gate(found))


def _introduction(found: Explanation) -> Iterator[str]:
    what = "merge group" if found.event == MERGE_GROUP else "pull request"
    yield f"A {'draft ' * found.is_draft}{what}{' from a fork' * found.is_fork} into {found.base}"
    yield f"Plan: {found.plan}"
    if count := len(found.changed_files):
        yield f"Changed: {count:,} file{'s' * (count > 1)} ({some(found.changed_files, 3)})"
    else:
        yield "Changed: nothing yet"
    if found.renames:
        yield f"Renamed: {some([f'{old} to {new}' for old, new in found.renames.items()], 2)}"
    yield from (f"Note: {note}" for note in found.notes)
    if found.is_fork:
        yield "Note: A fork's pushes do not count, and its runs may have to be approved."


def _lists(requirements: list[Requirement]) -> Iterator[str]:
    if not requirements:
        yield from ("", f"There are no workflows in {WORKFLOWS_FOLDER}.")
    names = {each: plain(each.name.removeprefix(WORKFLOWS_FOLDER)) for each in requirements}
    width = max((len(name) for name in names.values() if len(name) <= _WIDEST_COLUMN), default=0)
    for (need, counts_later), heading in _HEADINGS.items():
        group = [e for e in requirements if e.need is need and bool(e.counts_on) == counts_later]
        if group:
            yield from ("", f"{heading} ({len(group)}):")
        for each in group:
            why = f"on {', '.join(each.counts_on)}" if counts_later else each.why
            yield f"  {names[each]:<{width}}  {why}"


def _about_the_gate(found: Explanation) -> Iterator[str]:
    if found.gate_changes:
        yield "This branch changes the gate. It:"
        yield from (f"  - {line}" for line in found.gate_changes)
        yield 'A maintainer must press "Accept gate change". The lists above apply after that.'
        yield "An admin can run `presubmit-guard accept` instead."
    elif found.adds_gate:
        yield "This branch adds the gate, which needs no acceptance."
    elif found.is_guarded:
        yield "This branch does not change the gate."
    else:
        yield "A change to the gate needs no acceptance on a base that is not guarded."
