"""From the files of a change and of its base, to the plan that the change must meet. No I/O.

A change cannot alter its own gate unseen. If it touches the plan file or takes something from
the counted workflows, it is held until someone accepts that, and then judged by its own files.
Trees are compared, and not the list of changed files, which GitHub can cut short.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.errors import BadInput
from presubmit_guard.plans.plan_file import PLAN_FILE, PlanFile, read_plan_file
from presubmit_guard.plans.workflow_file import (
    WorkflowFile,
    outline_in_full,
    read_workflow_file,
    workflow_if_readable,
)
from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.awaited import is_optional
from presubmit_guard.rules.actions.triggers import (
    PULL_REQUEST,
    TARGET,
    Change,
    Forecast,
    Trigger,
    Triggers,
    counted_triggers,
    forecast,
    started_only_by,
)
from presubmit_guard.rules.model.changes import Changes
from presubmit_guard.rules.model.job import Override
from presubmit_guard.rules.model.plan import (
    WORKFLOWS_FOLDER,
    Expectation,
    GateChange,
    Likelihood,
    Plan,
)
from presubmit_guard.rules.text import cut, digest

Tree = Mapping[str, str]
"""The blob ids of a commit's plan file and workflow files, by path."""

_MOST_LINES = 20
_MOST_READ = 20


def belongs_in_tree(path: str) -> bool:
    name = path.removeprefix(WORKFLOWS_FOLDER)
    return path == PLAN_FILE or (
        "/" not in name and name != path and name.endswith((".yml", ".yaml"))
    )


class Trees(Struct, frozen=True, kw_only=True):
    """For a merge group, which is judged by its own files, all three are the same."""

    base: Tree
    fork: Tree  # Of the commit at which the change left the base.
    head: Tree
    read: Callable[[str], bytes]  # Takes a blob's id.

    def changes(self, path: str) -> bool:
        return self.head.get(path) not in (self.fork.get(path), self.base.get(path))

    def workflows(self) -> list[str]:
        return sorted({*self.base, *self.head} - {PLAN_FILE})

    def triggers(self, tree: Tree, path: str) -> Triggers:
        return read_workflow_file(self.read(tree[path]), path).on if path in tree else {}

    def readable(self, tree: Tree, path: str) -> WorkflowFile | None:
        return workflow_if_readable(self.read, tree, path)

    def merged(self, path: str) -> WorkflowFile | None:
        """The file with the change applied. If both sides have changed it, nothing can be told
        unless they read the same, as when each has only bumped an action's version."""
        of_base = self.readable(self.base, path)
        if not self.changes(path):
            return of_base
        of_head = self.readable(self.head, path)
        return of_head if self.base.get(path) == self.fork.get(path) or of_head == of_base else None


def changes_of(trees: Trees, change: Change) -> Changes:
    def can_be_called(path: str) -> bool:
        try:
            return any("workflow_call" in trees.triggers(t, path) for t in (trees.head, trees.base))
        except BadInput:
            return True

    workflows = [path for path in trees.workflows() if trees.changes(path)]
    files = None if change.files is None else {*change.files, *change.moved_from}
    is_large = len(workflows) > _MOST_READ
    return Changes.of(files, workflows, is_large or any(map(can_be_called, workflows)))


class Assessment(Struct, frozen=True):
    plan: Plan
    file: PlanFile | None = None  # The one that the plan is from.
    forecasts: Mapping[str, Forecast] = {}  # Of each workflow that the file selects, by path.


def assess(
    file: PlanFile | BadInput,
    trees: Trees,
    change: Change,
    acceptance: Callable[[str], Override | None] | None,
    failed_before: Callable[[], Collection[str]] = tuple,
) -> Assessment:
    """`file` is the base's plan file, or its mistake. `acceptance` finds who has accepted a gate
    change, by its id. Without it, the change is judged by `file` whatever it does.
    `failed_before` finds the workflows that were failing on the pull request's previous head."""
    try:
        own, lines = _own_plan_file(file, trees) if acceptance else (None, [])
        if acceptance and isinstance(file, PlanFile):
            lines += _workflow_changes(file, trees, change.base)
        held = accepted = None
        if acceptance and lines:
            id = digest(change.base, [what for _, what in lines])
            words = tuple(cut(line, limits.NAME_BYTES) for line, _ in lines[:_MOST_LINES])
            held = GateChange(id, words, len(lines) - len(words))
            if accepted := acceptance(id):
                file, held = own or file, replace(held, accepted=accepted)
        gate_changes = (held,) if held else ()
        if isinstance(file, BadInput):
            if accepted or not held:
                raise file
            return Assessment(Plan(gate_changes=gate_changes))
        assessed = _under(file, trees, change, failed_before)
        return replace(assessed, plan=replace(assessed.plan, gate_changes=gate_changes))
    except BadInput as error:
        return Assessment(Plan(problem=cut(str(error), limits.NOTE_BYTES)))


_Line = tuple[str, object]
"""A change to the gate in words, and in full."""


def _own_plan_file(
    of_base: PlanFile | BadInput, trees: Trees
) -> tuple[PlanFile | None, list[_Line]]:
    if not trees.changes(PLAN_FILE):
        return None, []
    if (id := trees.head.get(PLAN_FILE)) is None:
        return None, [(f"deletes {PLAN_FILE}", None)]
    own = read_plan_file(trees.read(id), PLAN_FILE)
    return (None, []) if own == of_base else (own, [(f"changes {PLAN_FILE}", id)])


def _workflow_changes(file: PlanFile, trees: Trees, base: str) -> Iterator[_Line]:
    def counted(tree: Tree, path: str) -> dict[str, Trigger]:
        return counted_triggers(trees.triggers(tree, path), base, file.plan.count_events)

    changed = [path for path in _selected(file, trees) if trees.changes(path)]
    new = {path: counted(trees.head, path) for path in changed}
    added = [new[path] for path in changed if path not in trees.base]
    for path in (path for path in changed if path in trees.base):
        try:
            old, at_fork = counted(trees.base, path), counted(trees.fork, path)
        except BadInput:
            yield f"replaces {path}, which cannot be read", (path, new[path])
            continue
        if path not in trees.head and old in added:
            added.remove(old)  # It has only been renamed.
        elif old and path not in trees.head:
            yield f"takes {path} out of the counted workflows", path
        elif old and new[path] not in (old, at_fork):
            events = sorted(
                event for event in old | new[path] if old.get(event) != new[path].get(event)
            )
            yield f"changes when {path} runs on {', '.join(events)}", (path, new[path])


def _selected(file: PlanFile, trees: Trees) -> list[str]:
    paths = [path for path in trees.workflows() if file.selects(path)]
    if len(paths) > limits.WORKFLOWS:
        raise BadInput(
            WORKFLOWS_FOLDER, f"{len(paths)} workflows count, and the limit is {limits.WORKFLOWS}"
        )
    return paths


def _under(
    file: PlanFile, trees: Trees, change: Change, failed_before: Callable[[], Collection[str]]
) -> Assessment:
    changed = None if change.files is None else [*change.files, *change.moved_from]
    plan = file.plan_for(changed, change.event)
    if not plan.discoveries:
        return Assessment(plan, file)
    [discovery] = plan.discoveries
    forecasts = {path: _forecast(trees, path, change) for path in _selected(file, trees)}
    # A misspelt name must not quietly leave its workflow out.
    for path in discovery.named_workflows:
        if path not in forecasts and file.selects(path):
            forecasts[path] = Forecast(
                Likelihood.POSSIBLE_BUT_NEEDED, f"{path}: there is no such file"
            )
    expectations = []
    for path, each in forecasts.items():
        problem = "" if each.event else cut(each.why, limits.NAME_BYTES)
        expected = Expectation(
            path, each.likelihood, each.event, each.on_ready, each.just_started, problem
        )
        if merged := trees.merged(path):
            by_hand = change.event == PULL_REQUEST and started_only_by(merged.on, change)
            if by_hand and each.likelihood < Likelihood.EXPECTED and path in failed_before():
                expected = Expectation(
                    path, Likelihood.EXPECTED, by_hand[0], restarted_by=by_hand[1]
                )
            may_fail = is_optional(merged.name or path, merged.outline, discovery.options)
            expected = replace(expected, is_optional=may_fail)
        if expected.likelihood is not Likelihood.NEITHER:
            expectations.append(expected)
    is_filtered = discovery.is_filtered or any(
        event != TARGET
        or any(job.may_fetch_the_head for job in outline_in_full(path, trees.merged).jobs)
        for path, each in forecasts.items()
        for event in each.filtered_out
    )
    discovery = replace(discovery, expectations=tuple(expectations), is_filtered=is_filtered)
    return Assessment(replace(plan, discoveries=(discovery,)), file, forecasts)


def certain_starts(trees: Trees, change: Change) -> tuple[str, ...]:
    """The workflows that the pull request starts on `pull_request`, counted or not."""
    paths = []
    for path in trees.workflows()[: limits.WORKFLOWS]:
        with suppress(BadInput):
            found = _forecast(trees, path, change)
            if (found.likelihood, found.event) == (Likelihood.EXPECTED, PULL_REQUEST):
                paths.append(path)
    return tuple(paths)


def _forecast(trees: Trees, path: str, change: Change) -> Forecast:
    is_changed = trees.changes(path)
    # A mistake in the change itself fails the commit.
    own = trees.triggers(trees.head, path) if is_changed else None
    try:
        if own is None:
            merged = trees.triggers(trees.base, path)
            has_pushes = change.branch and trees.head.get(path) != trees.base.get(path)
            return forecast(
                merged, trees.triggers(trees.head, path) if has_pushes else merged, change
            )
        merged = own
        if path in trees.head and path in trees.base and trees.base[path] != trees.fork.get(path):
            of_base, at_fork = trees.triggers(trees.base, path), trees.triggers(trees.fork, path)
            merged = of_base if own == at_fork else own
            if at_fork not in (own, of_base) and own != of_base:
                why = "both this change and its base have changed its triggers"
                return Forecast(Likelihood.POSSIBLE_BUT_NEEDED, why, change.event)
        return forecast(merged, own, change)
    except BadInput as error:
        if is_changed and own is not None:
            return forecast(own, own, change)  # It mends the base's file.
        # Never taken as "does not run".
        return Forecast(Likelihood.POSSIBLE_BUT_NEEDED, str(error))
