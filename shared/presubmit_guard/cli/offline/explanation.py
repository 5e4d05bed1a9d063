"""An assessment in words. `Explanation` is also the shape of `explain --json`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from presubmit_guard.cli.terminal import plain
from presubmit_guard.errors import BadInput
from presubmit_guard.plans.assessment import Assessment, Trees
from presubmit_guard.plans.plan_file import PlanFile
from presubmit_guard.rules.actions.triggers import Change, Forecast
from presubmit_guard.rules.model.plan import WORKFLOWS_FOLDER, CheckRule, Likelihood, Plan
from presubmit_guard.rules.model.proposal import MERGE_GROUP

_WIDEST_COLUMN = 40


class Need(StrEnum):
    REQUIRED = "required"
    POSSIBLE_BUT_NEEDED = "untested_without"
    DEPENDS_ON_PATHS = "depends_on_paths"  # Only while nothing has changed.
    POSSIBLE = "possible"
    NOT_REQUIRED = "not_required"


_HEADINGS = {
    Need.REQUIRED: "Must pass",
    Need.POSSIBLE_BUT_NEEDED: "May not start, but must pass or be overridden",
    Need.DEPENDS_ON_PATHS: "Depends on which files you change",
    Need.POSSIBLE: "Must pass if it starts",
    Need.NOT_REQUIRED: "Not required",
}
_NEEDS = {
    Likelihood.EXPECTED: Need.REQUIRED,
    Likelihood.POSSIBLE_BUT_NEEDED: Need.POSSIBLE_BUT_NEEDED,
    Likelihood.POSSIBLE: Need.POSSIBLE,
    Likelihood.NEITHER: Need.NOT_REQUIRED,
}


class Requirement(Struct, frozen=True):
    kind: Literal["workflow", "stage", "job", "check", "status"]
    name: str  # For a workflow, its path.
    need: Need
    why: str


class Explanation(Struct, frozen=True, kw_only=True):
    event: str
    branch: str | None
    base: str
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
        *(_workflow(path, found, for_any_files, trees) for path in paths),
        *_jobs(found.file, found.plan, change),
        *_checks(found.file, found.plan),
    ]


def _workflow(
    path: str, found: Assessment, for_any_files: Assessment | None, trees: Trees
) -> Requirement:
    if (forecast := found.forecasts.get(path)) is None:
        why = "the plan's `workflows` leaves it out"
        if not any(each.workflows for each in found.plan.discoveries):
            why = "the plan has no `workflows`, so only jobs that it names count"
        return Requirement("workflow", path, Need.NOT_REQUIRED, why)
    need, why = _NEEDS[forecast.likelihood], forecast.why
    otherwise = for_any_files.forecasts.get(path, forecast) if for_any_files else forecast
    if otherwise.likelihood > forecast.likelihood:
        need = Need.DEPENDS_ON_PATHS
        why = f"{otherwise.event}: {_path_filter(trees, path, otherwise)}"
    elif need is Need.NOT_REQUIRED and path in trees.fork and path not in trees.head:
        why = "this branch deletes or renames it"
    elif need is Need.NOT_REQUIRED and path in trees.fork and path not in trees.base:
        why = "the base has deleted it"
    elif need is Need.NOT_REQUIRED and forecast.filtered_out:
        why += f" ({_path_filter(trees, path, forecast)})"
    elif need is Need.NOT_REQUIRED and "it runs only when" in why:
        why += "; such a run counts once it starts"
    elif forecast.on_ready:
        why += "; a draft must run it again once it is ready"
    return Requirement("workflow", path, need, why)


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
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def describe(found: Explanation) -> Iterator[str]:
    """Lines that have yet to go through `plain`."""
    what = "A merge group" if found.event == MERGE_GROUP else "A pull request"
    yield f"{what} into {found.base}"
    yield f"Plan: {found.plan}"
    if count := len(found.changed_files):
        yield f"Changed: {count:,} file{'s' * (count > 1)} ({some(found.changed_files, 3)})"
    else:
        yield "Changed: nothing yet"
    if found.renames:
        yield f"Renamed: {some([f'{old} to {new}' for old, new in found.renames.items()], 2)}"
    yield from (f"Note: {note}" for note in found.notes)
    if found.problem:
        yield from ("", f"The check would be red: {found.problem}")
        return
    names = {each: plain(each.name.removeprefix(WORKFLOWS_FOLDER)) for each in found.requirements}
    width = max((len(name) for name in names.values() if len(name) <= _WIDEST_COLUMN), default=0)
    for need, heading in _HEADINGS.items():
        if group := [each for each in found.requirements if each.need is need]:
            yield from ("", f"{heading} ({len(group)}):")
            yield from (f"  {names[each]:<{width}}  {each.why}" for each in group)
    if not found.requirements:
        yield from ("", f"There are no workflows in {WORKFLOWS_FOLDER}.")
    if found.outcome:
        yield from ("", found.outcome)
    if found.event == MERGE_GROUP:
        return
    yield ""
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
