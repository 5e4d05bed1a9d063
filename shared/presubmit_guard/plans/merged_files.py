"""The workflow files that a pull request's runs use in place of the commit's own."""

from functools import partial

from msgspec import msgpack

from presubmit_guard.plans.assessment import Trees
from presubmit_guard.plans.workflow_file import WorkflowFile, outline_in_full
from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.triggers import TARGET, Change
from presubmit_guard.rules.model.outline import UNKNOWN_FILE, MergedFile
from presubmit_guard.rules.model.proposal import USE_BASE_FILE


def merged_files(trees: Trees, change: Change, is_into_default: bool) -> tuple[MergedFile, ...]:
    """`pull_request` uses the base's file with the change applied. `pull_request_target` uses the
    default branch's."""
    if is_into_default and trees.base == trees.head:
        return ()
    in_head, in_base = partial(trees.readable, trees.head), partial(trees.readable, trees.base)

    def in_merge(path: str) -> WorkflowFile | None:
        if trees.base.get(path) in (trees.head.get(path), trees.fork.get(path)):
            return in_head(path)
        # A layer of a stack may be merged with the one below it, and not with the base.
        return None if change.is_stacked else trees.merged(path)

    found, room = [], limits.OUTLINE_BYTES
    for path in trees.workflows()[: limits.WORKFLOWS]:
        own = outline_in_full(path, in_head)
        used = dict.fromkeys(USE_BASE_FILE, outline_in_full(path, in_merge))
        used[TARGET] = outline_in_full(path, in_base) if is_into_default else UNKNOWN_FILE
        events = {event for file in (in_base(path), in_head(path)) if file for event in file.on}
        for event in sorted(each for each in events & used.keys() if used[each] != own):
            room -= len(msgpack.encode(used[event]))
            found.append(MergedFile(path, event, used[event] if room >= 0 else UNKNOWN_FILE))
    return tuple(found)
