"""The key of everything: a repository and a commit, both in lower case."""

import re

from msgspec import Struct

from presubmit_guard.errors import BadInput

REPO_PART_PATTERN = r"[A-Za-z0-9_.-]{1,100}"
SHA_PATTERN = r"[0-9a-fA-F]{40}(?:[0-9a-fA-F]{24})?"


def parse_repo(repo: str) -> str:
    if not re.fullmatch(f"{REPO_PART_PATTERN}/{REPO_PART_PATTERN}", repo):
        raise BadInput("repo", "expected owner/name, each made of letters, digits, '_', '.' or '-'")
    return repo.lower()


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
        """Safe as a document id. The sha leads so that writes spread over the key space."""
        return f"{self.sha}:{self.repo.replace('/', ':')}"

    @property
    def page_path(self) -> str:
        return f"/status/commit?repo={self.repo}&sha={self.sha}"
