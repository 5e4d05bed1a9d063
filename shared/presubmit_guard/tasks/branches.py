"""Each branch's commits in order, and the tree of their tasks.

A branch's newest commits are kept in Redis as a commit's tasks are: under a token that each writer
replaces, and trusted for 15 s in case a writer died before it could.
"""

import secrets
from contextlib import suppress

from msgspec import Struct, ValidationError, msgpack
from msgspec.structs import replace

from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown, NotFound
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.text import digest, name_some
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.store import Versioned, until_won
from presubmit_guard.tasks.cache import TRUST_MS, TTL_MS, TaskCache, is_trusted
from presubmit_guard.tasks.commits import BranchCommits
from presubmit_guard.tasks.task import BranchCommit
from presubmit_guard.tasks.tree import MOST_COMMITS, Column, Tree

_REMEMBERED_COMMITS = 1000
_USUAL_BRANCHES = ("main", "master")


class _Newest(Struct, frozen=True):
    token: bytes
    checked: int
    commits: list[BranchCommit]


class Branches:
    def __init__(
        self, commits: BranchCommits, tasks: TaskCache, cache: Cache, clock: Clock
    ) -> None:
        self._commits = commits
        self._tasks = tasks
        self._cache = cache
        self._clock = clock
        # Every build tells of its commit, and only the first has news.
        self._stored: dict[tuple[Commit, str], BranchCommit] = {}
        self.names = commits.branches
        self.repositories = commits.repositories
        self.starting_with = commits.starting_with

    def add(self, told: BranchCommit) -> BranchCommit:
        """Gives it as it is stored."""
        known = self._stored.get((told.commit, told.branch))
        if known and known.merged(told) == known:
            return known

        def write() -> BranchCommit:
            stored, is_apart = self._read(told.commit, told.branch)
            new = stored.value.merged(told) if stored else replace(told, is_apart=is_apart)
            if not stored or new != stored.value:
                self._commits.write(new, stored.version if stored else None)
                with suppress(CacheDown):
                    self._replace_token(told.commit.repo, told.branch)
            return new

        new = until_won(self._clock, write)
        if len(self._stored) >= _REMEMBERED_COMMITS:
            self._stored.clear()
        self._stored[told.commit, told.branch] = new
        return new

    def find(self, commit: Commit) -> BranchCommit | None:
        """On the branch that it reached first."""
        first = self._commits.read(commit)
        return first.value if first else None

    def tree(
        self, repo: str, branch: str, limit: int = MOST_COMMITS, before_sha: str | None = None
    ) -> Tree:
        """Empty for a branch that has no commits here."""
        if before_sha is None:
            commits = self._newest(repo, branch)[:limit]
        elif before := self._read(Commit.parse(repo, before_sha), branch)[0]:
            commits = self._commits.newest(repo, branch, limit, before.value)
        else:
            raise NotFound("lastCommitSha", f'is not a known commit of the branch "{branch}"')
        columns = self._tasks.columns([each.commit for each in commits], branch)
        return list(zip(commits, columns, strict=True))

    def known_tree(
        self, repo: str, branch: str, limit: int = MOST_COMMITS, before_sha: str | None = None
    ) -> Tree:
        if (tree := self.tree(repo, branch, limit, before_sha)) or before_sha:
            return tree
        known = self.names(repo)
        others = f"these have: {name_some(known)}" if known else "no branch has any yet"
        raise NotFound("branch", f'"{branch}" has no post-merge commits in {repo}; {others}')

    def usual(self, repo: str) -> str | None:
        """The branch that is meant where none is named. None if no branch has commits here."""
        names = self.names(repo)
        return next((name for name in (*_USUAL_BRANCHES, *names) if name in names), None)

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

    def _newest(self, repo: str, branch: str) -> list[BranchCommit]:
        started, id, token = self._clock.now_ms(), digest(repo, branch), None
        with suppress(CacheDown, ValidationError):
            token, cached = self._cache.get([f"branch_token:{id}", f"branch_commits:{id}"])
            known = msgpack.decode(cached, type=_Newest) if cached else None
            if known and known.token == token and is_trusted(known.checked, started):
                return known.commits
            token = token or self._replace_token(repo, branch)
        commits = self._commits.newest(repo, branch, MOST_COMMITS)
        with suppress(CacheDown):
            if token:
                value = msgpack.encode(_Newest(token, started, commits))
                self._cache.put(f"branch_commits:{id}", value, TRUST_MS)
        return commits

    def _replace_token(self, repo: str, branch: str) -> bytes:
        token = secrets.token_bytes(16)
        self._cache.put(f"branch_token:{digest(repo, branch)}", token, TTL_MS)
        return token
