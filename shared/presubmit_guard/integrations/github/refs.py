"""Where a repository's branches are now. Each group in a merge queue has one."""

import re
from urllib.parse import quote

from msgspec import Struct

from presubmit_guard.integrations.github.client import GitHubClient
from presubmit_guard.rules.model.commit import Commit

_QUEUE_PREFIX = "gh-readonly-queue/"


class _Object(Struct):
    sha: str


class _Ref(Struct):
    ref: str
    object: _Object


def tip_of(client: GitHubClient, repo: str, branch: str) -> str | None:
    """The id of the branch's newest commit, if there is such a branch."""
    ref = client.find(repo, f"git/ref/heads/{quote(branch)}", _Ref)
    return ref.object.sha if ref else None


def queued_groups(client: GitHubClient, repo: str) -> dict[str, Commit]:
    """By the name of the branch."""
    refs = client.get(repo, f"git/matching-refs/heads/{_QUEUE_PREFIX}", list[_Ref])
    return {r.ref.removeprefix("refs/heads/"): Commit.parse(repo, r.object.sha) for r in refs}


def queue_base(branch: str) -> str | None:
    """If this is a merge group's branch, the one that it is to merge into."""
    found = re.fullmatch(f"{_QUEUE_PREFIX}(.+)/pr-[^/]+", branch)
    return found[1] if found else None
