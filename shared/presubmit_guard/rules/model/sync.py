"""A sync judges all of a repository's open pull requests and merge groups, step by step.

A step lists one page of pull requests, or judges one proposal. A deployment takes only one step at
a time, and its repositories take turns.
"""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from presubmit_guard.rules.model.stored import Stored
from presubmit_guard.rules.units import HOUR_MS, MINUTE_MS

ProposalId = int | str
"""A pull request's number, or a merge group's branch."""

# How many proposals are judged in each span. One may create a check run, and GitHub lets an
# installation create 80 things a minute and 500 an hour. The rest is for live verdicts.
_PACE = (20, MINUTE_MS), (200, HOUR_MS)
_LEASE_MS = 2 * MINUTE_MS  # The function's time limit.
_LONGEST_BACKOFF_MS = 2 * MINUTE_MS
_GIVE_UP_MS = 6 * HOUR_MS
_FINISHED_KEPT = 200


class Page(Stored, frozen=True):
    """Of the list of open pull requests."""

    number: int = 1
    is_second_pass: bool = False


class Sync(Stored, frozen=True, kw_only=True):
    repo: str
    asked: int
    page: Page | None = None  # The next to read. None once all are listed.
    left: tuple[ProposalId, ...] = ()
    judged: int = 0
    failed: tuple[ProposalId, ...] = ()
    problem: str | None = None  # What holds it up, or why some have failed.
    not_before: int = 0
    # Set when a step begins, if it is not set already. Cleared when a step makes progress.
    stuck_since: int | None = None

    @property
    def is_finished(self) -> bool:
        return self.page is None and not self.left

    def is_hopeless(self, now: int) -> bool:
        return now - (self.stuck_since or now) > _GIVE_UP_MS

    def listed(self, found: Iterable[ProposalId], page: Page | None) -> "Sync":
        """Merge groups go first, since a whole queue waits for them."""
        left = sorted(dict.fromkeys((*self.left, *found)), key=lambda id: isinstance(id, int))
        return replace(self._moving(), left=tuple(left), page=page)

    def done(self, id: ProposalId) -> "Sync":
        return replace(self._moving(), left=self._without(id), judged=self.judged + 1)

    def refused(self, id: ProposalId, problem: str) -> "Sync":
        failed = (*self.failed, id)
        return replace(self._moving(), left=self._without(id), failed=failed, problem=problem)

    def held_up(self, problem: str, now: int, retry_at: int) -> "Sync":
        backoff_ms = min(now - (self.stuck_since or now), _LONGEST_BACKOFF_MS)
        return replace(self, problem=problem, not_before=max(retry_at, now + backoff_ms))

    def abandoned(self, problem: str) -> "Sync":
        return replace(self, page=None, left=(), failed=self.failed + self.left, problem=problem)

    def given_up(self) -> "Sync":
        return self.abandoned(f"Given up after six hours. {self.problem or ''}".strip())

    def _moving(self) -> "Sync":
        return replace(self, stuck_since=None, problem=self.problem if self.failed else None)

    def _without(self, id: ProposalId) -> tuple[ProposalId, ...]:
        return tuple(each for each in self.left if each != id)


class Syncs(Stored, frozen=True, kw_only=True):
    entries: tuple[Sync, ...] = ()  # One for each repository. The next to have its turn is first.
    judged_at: tuple[int, ...] = ()  # When the latest proposals were judged, oldest first.
    busy_until: int = 0  # A step is under way.

    def of(self, repo: str) -> Sync | None:
        return next((each for each in self.entries if each.repo == repo), None)

    def due_of(self, sync: Sync) -> int:
        paced = (self.judged_at[-most] + ms for most, ms in _PACE if len(self.judged_at) >= most)
        return sync.not_before if sync.page else max([sync.not_before, *paced])

    def next(self, now: int) -> Sync | None:
        """The one that may take a step now."""
        due = (each for each in self.entries if not each.is_finished and self.due_of(each) <= now)
        return next(due, None) if now >= self.busy_until else None

    def asking(self, repos: Iterable[str], now: int) -> "Syncs":
        """Starts a sync of each repository. If one is under way it starts again, and the proposals
        that it had not reached stay at the front of its list."""
        entries = {each.repo: each for each in self.entries}
        for repo in repos:
            left = entries[repo].left if repo in entries else ()
            entries[repo] = Sync(repo=repo, asked=now, page=Page(), left=left)
        finished = [each.repo for each in entries.values() if each.is_finished]
        for repo in finished[:-_FINISHED_KEPT]:
            del entries[repo]
        return replace(self, entries=tuple(entries.values()))

    def beginning(self, sync: Sync, now: int) -> "Syncs":
        """The repository and its proposal go to the back at once, so that one which always fails,
        or kills the function, holds up no other."""
        others = tuple(each for each in self.entries if each.repo != sync.repo)
        left = sync.left if sync.page else sync.left[1:] + sync.left[:1]
        begun = replace(sync, left=left, stuck_since=sync.stuck_since or now)
        return replace(self, entries=(*others, begun), busy_until=now + _LEASE_MS)

    def ending(
        self, sync: Sync, outcome: Callable[[Sync], Sync], now: int, rest_until: int
    ) -> "Syncs":
        """Records a step's outcome. All repositories of the same owner then pause until
        `rest_until`, since they share GitHub's rate limit."""

        def after(each: Sync) -> Sync:
            # If it has been asked for again meanwhile, the step began too early to count.
            is_same = (each.repo, each.asked, each.page) == (sync.repo, sync.asked, sync.page)
            each = outcome(each) if is_same else each
            shares_limit = each.repo.partition("/")[0] == sync.repo.partition("/")[0]
            not_before = max(each.not_before, rest_until if shares_limit else 0)
            return replace(each, not_before=not_before)

        has_judged = not sync.page and outcome(sync).left != sync.left
        judged_at = (*self.judged_at, now)[-_PACE[-1][0] :] if has_judged else self.judged_at
        return Syncs(entries=tuple(map(after, self.entries)), judged_at=judged_at)
