"""Each branch's commits in order, and the tree of their tasks."""

from bisect import bisect
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate

from msgspec.structs import replace

from presubmit_guard.clock import Clock
from presubmit_guard.errors import NotFound
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.text import digest, name_some
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.store import MOST_CHOICES, Versioned, until_won
from presubmit_guard.tasks.branch_commit import BranchCommit
from presubmit_guard.tasks.cache import TaskCache
from presubmit_guard.tasks.commits import BranchCommits
from presubmit_guard.tasks.tree import MOST_COMMITS, Column, Tree
from presubmit_guard.tasks.watched import Watched

_USUAL_BRANCHES = ("main", "master")
_FIRST_PAGE = 3
_MOST_CELLS = 30_000


class Branches:
    def __init__(
        self, commits: BranchCommits, tasks: TaskCache, watched: Watched, cache: Cache, clock: Clock
    ) -> None:
        # Writers rely on a commit's places, so those never come from an instance's own memory.
        self._in_redis = Watched(cache, clock)
        self._commits = commits
        self._tasks = tasks
        self._watched = watched
        self._clock = clock
        self.names = commits.branches
        self.repositories = commits.repositories
        self.starting_with = commits.starting_with
        self.due = commits.due

    def add(self, told: BranchCommit) -> BranchCommit:
        """Gives it as it is stored. Every build tells of its commit, and few have news."""
        known = self.place(told.commit, told.branch)
        if known and known.merged(told) == known:
            return known

        def write() -> BranchCommit:
            stored, is_apart = self._read(told.commit, told.branch)
            new = stored.value.merged(told) if stored else replace(told, is_apart=is_apart)
            return self._write(new, stored)

        return until_won(self._clock, write)

    def change(self, at: BranchCommit, change: Callable[[BranchCommit], BranchCommit]) -> None:
        def write() -> None:
            if stored := self._commits.read(at.commit, at.branch if at.is_apart else None):
                self._write(change(stored.value), stored)

        until_won(self._clock, write)

    def poll_by(self, at: BranchCommit, time: int) -> None:
        self.change(at, lambda now: replace(now, due=min(now.due or time, time)))

    def has_changed(self, at: BranchCommit) -> None:
        self._in_redis.has_changed(_places_token(at.commit))
        self._watched.has_changed(_branch_token(at.commit.repo, at.branch))

    def places(self, commit: Commit) -> list[BranchCommit]:
        """One for each branch that it is on."""
        key, load = f"commit_places:{commit.key}", partial(self._commits.places, commit)
        return self._in_redis.read(key, _places_token(commit), list[BranchCommit], load)

    def place(self, commit: Commit, branch: str) -> BranchCommit | None:
        return next((each for each in self.places(commit) if each.branch == branch), None)

    def find(self, commit: Commit) -> BranchCommit | None:
        """On the branch that it reached first."""
        first = self._commits.read(commit)
        return first.value if first else None

    def newest(self, repo: str, branch: str) -> list[BranchCommit]:
        key = f"branch_commits:{digest(repo, branch)}"
        load = partial(self._commits.newest, repo, branch, MOST_COMMITS)
        return self._watched.read(key, _branch_token(repo, branch), list[BranchCommit], load)

    def pages(self, repo: str, branch: str) -> Iterator[list[BranchCommit]]:
        """All its commits, from Firestore and newest first. Most callers need only a few."""
        page = self._commits.newest(repo, branch, size := _FIRST_PAGE)
        while page:
            yield page
            if len(page) < size:
                return
            size = min(size * 3, MOST_CHOICES)
            page = self._commits.newest(repo, branch, size, page[-1])

    def commits(self, repo: str, branch: str, before_sha: str | None = None) -> list[BranchCommit]:
        """One page of a tree. A branch that has no commits here is refused."""
        if before_sha is not None:
            if before := self._read(Commit.parse(repo, before_sha), branch)[0]:
                return self._commits.newest(repo, branch, MOST_COMMITS, before.value)
            raise NotFound("lastCommitSha", f'is not a known commit of the branch "{branch}"')
        if commits := self.newest(repo, branch):
            return commits
        known = self.names(repo)
        others = f"these have: {name_some(known)}" if known else "no branch has any yet"
        raise NotFound("branch", f'"{branch}" has no post-merge commits in {repo}; {others}')

    def tree(self, commits: list[BranchCommit]) -> Tree:
        """They are of one branch."""
        if not commits:
            return []
        columns = self._tasks.columns([each.commit for each in commits], commits[0].branch)
        return list(zip(commits, columns, strict=True))

    def bounded_tree(self, commits: list[BranchCommit]) -> Tree:
        """Of only the first commits, where the others would take it far past `_MOST_CELLS`."""
        sizes = self._tasks.sizes([each.commit for each in commits])
        tree: list[tuple[BranchCommit, Column]] = []
        while len(tree) < len(commits):
            cells = [len(column.cells) for _, column in tree]
            left = _MOST_CELLS - sum(cells)
            if cells and cells[-1] > left:
                break
            fitting = bisect(list(accumulate(sizes[len(tree) :])), left)
            tree += self.tree(commits[len(tree) :][: max(fitting, 1)])
        return tree

    def column(self, at: BranchCommit) -> Column:
        return self._tasks.columns([at.commit], at.branch)[0]

    def usual(self, repo: str) -> str | None:
        """The branch that is meant where none is named. None if no branch has commits here."""
        usual = next((name for name in _USUAL_BRANCHES if self.newest(repo, name)), None)
        return usual or next(iter(self.names(repo, 1)), None)

    def post_merge(self, commit: Commit) -> tuple[BranchCommit, Column] | None:
        """None unless the commit is known to be on a branch."""
        found = self.find(commit)
        return (found, self._tasks.columns([commit])[0]) if found else None

    def _read(self, commit: Commit, branch: str) -> tuple[Versioned[BranchCommit] | None, bool]:
        """Also says whether the commit reached another branch first."""
        first = self._commits.read(commit)
        if first and first.value.branch != branch:
            return self._commits.read(commit, branch), True
        return first, False

    def _write(self, new: BranchCommit, stored: Versioned[BranchCommit] | None) -> BranchCommit:
        if not stored or new != stored.value:
            self._commits.write(new, stored.version if stored else None)
        self.has_changed(new)  # Even with no write: an earlier try may have died before this.
        return new


def _places_token(commit: Commit) -> str:
    return f"commit_places_token:{commit.key}"


def _branch_token(repo: str, branch: str) -> str:
    return f"branch_token:{digest(repo, branch)}"
