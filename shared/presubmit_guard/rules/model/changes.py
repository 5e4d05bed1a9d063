"""What a commit changes, kept with its plan, since a later quarantine needs it to tell whether it
applies."""

import zlib
from collections.abc import Collection, Sequence

from msgspec import msgpack

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.plan import WORKFLOWS_FOLDER
from presubmit_guard.rules.model.stored import Stored

_MOST_BYTES = 100_000


class Changes(Stored, frozen=True, kw_only=True):
    packed_files: bytes | None = None  # None: the list is not known to be whole.
    workflows: tuple[str, ...] | None = None
    has_called_workflow: bool = False  # One of `workflows` can be called by others.

    @classmethod
    def of(
        cls,
        files: Collection[str] | None,
        workflows: Collection[str] | None = None,
        has_called_workflow: bool = False,
    ) -> "Changes":
        packed = None if files is None else zlib.compress(msgpack.encode(sorted(files)))
        if workflows is None and files is not None:
            workflows = [path for path in files if path.startswith(WORKFLOWS_FOLDER)]
            # We have only their paths, so assume that any of them may be a reusable workflow.
            has_called_workflow = bool(workflows)
        if workflows is not None and len("".join(workflows).encode()) > limits.WORKFLOWS * 100:
            workflows = None
        return cls(
            packed_files=packed if packed and len(packed) <= _MOST_BYTES else None,
            workflows=None if workflows is None else tuple(sorted(workflows)),
            has_called_workflow=has_called_workflow,
        )

    def adding(self, more: "Changes") -> "Changes":
        files = joined([self.files(), more.files()])
        workflows = joined([self.workflows, more.workflows])
        return Changes.of(files, workflows, self.has_called_workflow or more.has_called_workflow)

    def files(self) -> list[str] | None:
        if self.packed_files is None:
            return None
        return msgpack.decode(zlib.decompress(self.packed_files), type=list[str])


def joined(lists: Sequence[Sequence[str] | None]) -> set[str] | None:
    """None if one of them is not known."""
    return None if None in lists else {path for each in lists for path in each or ()}
