"""A commit's pull requests and merge groups, and which runs count for them."""

import re
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.run import Run
from presubmit_guard.rules.model.stored import Stored

# These events run the workflow file of the merge commit, which is mostly the base's.
USE_BASE_FILE = frozenset({"pull_request", "pull_request_review"})
_QUEUE_ENTRY = re.compile(r"gh-readonly-queue/.+/pr-([0-9]{1,12})-[^/]+")
MERGE_GROUP = "merge_group"
PROPOSING_EVENTS = USE_BASE_FILE | {MERGE_GROUP}  # A run of these proves that there is a proposal.
FOR_PULL_REQUESTS = USE_BASE_FILE | {"pull_request_target", "deployment", "deployment_status"}


class Proposal(Stored, frozen=True, kw_only=True):
    """A pull request or a merge group that this commit heads, or once headed."""

    pr: int | None = None  # None for a merge group.
    branch: str | None = None  # Its head branch, unless that is in a fork.
    head: str = ""  # The same, wherever it is.
    base: str
    live: bool
    was_last: bool = False  # It was live until the commit became obsolete.
    draft: bool = False
    closed: int | None = None
    asked: int = 0  # When GitHub was asked. Of two answers, the one asked for later holds.

    @property
    def id(self) -> int | str | None:
        return self.pr or self.branch

    @property
    def entry(self) -> int | None:
        """Of a merge group, the pull request that it was made for."""
        found = None if self.pr else _QUEUE_ENTRY.fullmatch(self.head)
        return int(found[1]) if found else None

    @property
    def state(self) -> tuple[object, ...]:
        return self.id, self.base, self.live, self.draft


def updated(known: Iterable[Proposal], found: Iterable[Proposal]) -> tuple[Proposal, ...]:
    proposals = {each.id: each for each in known}
    before = {each.id for each in proposals.values() if each.live or each.was_last}
    for each in found:
        if each.asked >= proposals.get(each.id, each).asked:
            proposals[each.id] = each
    is_obsolete = not any(each.live for each in proposals.values())
    marked = (
        replace(each, was_last=is_obsolete and id in before) for id, each in proposals.items()
    )
    return tuple(
        sorted(marked, key=lambda each: not (each.live or each.was_last))[: limits.PROPOSALS]
    )


def in_force(proposals: Sequence[Proposal]) -> Sequence[Proposal]:
    """The live ones. An obsolete commit keeps those that it had last."""
    return [each for each in proposals if each.live or each.was_last] or proposals


def live_bases(proposals: Iterable[Proposal]) -> list[str]:
    return list(dict.fromkeys(each.base for each in proposals if each.live))


def counts(run: Run, proposals: Sequence[Proposal], count_events: Collection[str]) -> bool:
    """As GitHub counts runs towards a merge. Not a manual run, nor the push after the merge."""
    current = in_force(proposals)
    if run.event in count_events:
        return True
    if run.event == "push":
        return any(each.pr and each.branch == run.branch for each in current)
    if run.event == MERGE_GROUP:
        return not current or any(each.pr is None for each in current)
    return run.event in FOR_PULL_REQUESTS and (not current or any(each.pr for each in current))
