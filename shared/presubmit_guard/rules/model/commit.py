"""A repository and a commit id, in lower case. Guards and their records are keyed by it."""

import re

from msgspec import Struct

from presubmit_guard.errors import BadInput

REPO_PART_PATTERN = r"[A-Za-z0-9_.-]{1,100}"
REPO_LENGTH = 255
SHA_PATTERN = r"[0-9a-fA-F]{40}(?:[0-9a-fA-F]{24})?"
PR_PATTERN = r"[1-9][0-9]{0,14}"


def parse_repo(repo: str) -> str:
    """`owner/name`, where the owner may be one of GitLab's subgroups: `group/sub/project`."""
    if len(repo) > REPO_LENGTH:
        raise BadInput("repo", f"is {len(repo)} characters long, and the limit is {REPO_LENGTH}")
    if not re.fullmatch(f"{REPO_PART_PATTERN}(?:/{REPO_PART_PATTERN})+", repo):
        raise BadInput(
            "repo",
            "expected owner/name or group/subgroup/name, "
            "each part made of up to 100 letters, digits, '_', '.' or '-'",
        )
    if {".", ".."} & set(repo.split("/")):  # In a URL, they would lead to another path.
        raise BadInput("repo", "no part of it may be '.' or '..'")
    return repo.lower()


def pull_request_at(url: str) -> tuple[str, int] | None:
    """The repository and the number in the URL of a pull request, or of a merge request."""
    pattern = rf"https?://[^/]+/([\w./-]+?)/(?:pull|-/merge_requests)/({PR_PATTERN})(?:[/?#].*)?"
    found = re.fullmatch(pattern, url, re.ASCII)
    return (found[1], int(found[2])) if found else None


class Commit(Struct, frozen=True, order=True):
    repo: str
    sha: str

    @classmethod
    def parse(cls, repo: str, sha: str) -> "Commit":
        if not re.fullmatch(SHA_PATTERN, sha):
            raise BadInput("sha", "expected a full commit id of 40 or 64 hex digits")
        return cls(parse_repo(repo), sha.lower())

    @property
    def key(self) -> str:
        """Safe as a document id. The sha leads so that writes spread over the key space.

        It has exactly two colons, so a longer id such as `{key}:7` cannot equal another key.
        """
        return f"{self.sha}:{self.repo.replace('/', ':', 1).replace('/', '~')}"

    @property
    def page_path(self) -> str:
        return f"/status/commit?repo={self.repo}&sha={self.sha}"
