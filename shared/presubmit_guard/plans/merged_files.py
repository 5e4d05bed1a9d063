"""The workflow files that a pull request's runs use in place of the commit's own."""

from msgspec import msgpack

from presubmit_guard.plans.assessment import Trees
from presubmit_guard.plans.workflow_file import WorkflowFile
from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.triggers import Change
from presubmit_guard.rules.model.outline import UNKNOWN_FILE, MergedFile
from presubmit_guard.rules.model.proposal import USE_BASE_FILE

_TARGET = "pull_request_target"


def merged_files(trees: Trees, change: Change, is_into_default: bool) -> tuple[MergedFile, ...]:
    """`pull_request` uses the base's file with the change applied. `pull_request_target` uses the
    default branch's."""
    found, room = [], limits.OUTLINE_BYTES
    for path in trees.workflows()[: limits.WORKFLOWS]:
        differs = trees.base.get(path) != trees.head.get(path)
        if is_into_default and not differs:
            continue
        used: dict[str, WorkflowFile | None] = {}
        if differs and trees.base.get(path) != trees.fork.get(path):
            # A layer of a stack may be merged with the one below it, and not with the base.
            merged = None if change.is_stacked else trees.merged(path)
            used = dict.fromkeys(sorted(USE_BASE_FILE), merged)
        used[_TARGET] = trees.readable(trees.base, path) if is_into_default else None
        copies = filter(None, (trees.readable(each, path) for each in (trees.base, trees.head)))
        for event in sorted(used.keys() & {event for file in copies for event in file.on}):
            outline = file.outline if (file := used[event]) else UNKNOWN_FILE
            room -= len(msgpack.encode(outline))
            found.append(MergedFile(path, event, outline if room >= 0 else UNKNOWN_FILE))
    return tuple(found)
