"""A commit's pull requests and merge groups."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from presubmit_guard.rules import limits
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
    head: str = ""  # Its head branch, even if that is in a fork.
    label: str = ""  # `owner:branch`, by which GitHub finds that branch's pull requests.
    base: str  # In a stack, the stack's base.
    stacked_on: str | None = None  # The branch of the layer below it.
    live: bool
    was_last: bool = False  # It was live until the commit became obsolete.
    draft: bool = False
    opened: int = 0  # For a merge group, when it was first heard of.
    updated: int = 0
    closed: int | None = None
    based_at: int = 0  # When its base was last changed by hand.
    ready_at: int = 0  # When it was last marked ready for review.
    restarted_at: int = 0  # When it was last reopened or pushed to, which starts its workflows.
    is_dated: bool = False  # `based_at` and `ready_at` were fetched from GitHub.
    # Set while a webhook and GitHub's API disagree. We trust the webhook until this time.
    unconfirmed_until: int | None = None
    # The workflows that it certainly starts on `pull_request`, if a plan file was read for it.
    starts: tuple[str, ...] | None = None
    asked: int = 0  # When GitHub was asked. Of two answers, the one asked for later holds.

    @property
    def id(self) -> int | str | None:
        return self.pr or self.branch

    @property
    def entry(self) -> int | None:
        """Of a merge group, the pull request that it was made for."""
        return None if self.pr else queue_entry(self.head)

    @property
    def pushed_at(self) -> int:
        """When it was last pushed to, reopened or opened. Each of those starts its workflows."""
        return max(self.opened, self.restarted_at)

    @property
    def state(self) -> tuple[object, ...]:
        return self.id, self.base, self.stacked_on, self.live, self.draft


def queue_entry(branch: str) -> int | None:
    """The pull request for which the merge queue made this branch, if it did."""
    found = _QUEUE_ENTRY.fullmatch(branch)
    return int(found[1]) if found else None


def updated(known: Iterable[Proposal], found: Iterable[Proposal]) -> tuple[Proposal, ...]:
    proposals = {each.id: each for each in known}
    before = {each.id for each in proposals.values() if each.live or each.was_last}
    for each in found:
        proposals[each.id] = _merged(proposals.get(each.id, each), each)
    is_obsolete = not any(each.live for each in proposals.values())
    marked = (
        replace(each, was_last=is_obsolete and id in before) for id, each in proposals.items()
    )
    return tuple(
        sorted(marked, key=lambda each: not (each.live or each.was_last))[: limits.PROPOSALS]
    )


def _merged(known: Proposal, found: Proposal) -> Proposal:
    """Takes the state from the later fetch, and keeps the fields that only the earlier one has."""
    earlier, later = (known, found) if found.asked >= known.asked else (found, known)
    if later.starts is None and later.base == earlier.base:
        later = replace(later, starts=earlier.starts)
    doubts = [each.unconfirmed_until for each in (earlier, later) if each.unconfirmed_until]
    if doubts and later.asked >= max(doubts) and (later.is_dated or later.pr is None):
        return later  # The API has had its time to catch up.
    return replace(
        later,
        based_at=max(earlier.based_at, later.based_at),
        ready_at=max(earlier.ready_at, later.ready_at),
        restarted_at=max(earlier.restarted_at, later.restarted_at),
        unconfirmed_until=max(doubts, default=None),
    )


def in_force(proposals: Sequence[Proposal]) -> Sequence[Proposal]:
    """The live ones. An obsolete commit keeps those that it had last."""
    return [each for each in proposals if each.live or each.was_last] or proposals
