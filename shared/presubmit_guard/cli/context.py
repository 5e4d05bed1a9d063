"""Which repository, commit and attempt are meant: from the CI's variables, or else from git."""

import json
import os
import re
import subprocess
from functools import reduce
from pathlib import Path
from typing import Any

from presubmit_guard.errors import BadInput
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.commit import PR_PATTERN, SHA_PATTERN, Commit, pull_request_at

# GitHub Actions, Cloud Build, GitLab and Buildkite.
_REPO_VARIABLES = ("GITHUB_REPOSITORY", "REPO_FULL_NAME", "CI_PROJECT_PATH")
_SHA_VARIABLES = (
    "GITHUB_SHA",
    "COMMIT_SHA",
    "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA",
    "CI_COMMIT_SHA",
    "BUILDKITE_COMMIT",
)
_BASE_VARIABLES = (
    "GITHUB_BASE_REF",
    "_BASE_BRANCH",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
)
_PR_VARIABLES = ("_PR_NUMBER", "CI_MERGE_REQUEST_IID", "BUILDKITE_PULL_REQUEST")
# A partial clone would fetch what it lacks. The second is for a git too old to know the first.
GIT_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
# As in `https://gitlab.host/group/sub/project` and `git@gitlab.host:group/sub/project`.
_ON_GITLAB = re.compile(
    r"(?:[\w+]+://)?(?:[^/]*@)?[^/@:]*gitlab[^/@:]*(?::\d+/|[:/])([\w.-]+(?:/[\w.-]+)+)", re.I
)


def find_commit(repo: str, sha: str | None) -> Commit:
    return Commit.parse(repo, _full_sha(_ci_sha() or "HEAD" if sha is None else sha))


def find_repo(given: str | None) -> str:
    if (repo := _first(_REPO_VARIABLES) if given is None else given) is not None:
        return repo
    if named := repo_of_remote(remote_url()):
        return named
    raise BadInput("--repo", "is needed, since no CI variable or git remote names the repository")


def remote_url() -> str:
    """In a fork, pull requests are guarded where they go, which is `upstream`."""
    return git("remote", "get-url", "upstream") or git("remote", "get-url", "origin") or ""


def find_pull_request(repo: str | None, text: str, field: str = "--pr") -> tuple[str | None, int]:
    """Its repository, if `repo` or the URL gives one, and its number."""
    if found := re.fullmatch(f"#?({PR_PATTERN})", text):
        return repo, int(found[1])
    if not (at := pull_request_at(text)):
        raise BadInput(field, f"expected a number, '#123' or a pull request's URL, not {text!r}")
    if repo is not None and repo.lower() != at[0].lower():
        raise BadInput("--repo", f"differs from the pull request's, which is {at[0]}")
    return at


def is_ci_of(repo: str | None, pr: int) -> bool:
    """Whether this runs in the CI of that pull request."""
    is_here = repo is None or repo.lower() == (_first(_REPO_VARIABLES) or "").lower()
    return is_here and str(pr) == str(
        github_event("pull_request", "number") or _first(_PR_VARIABLES)
    )


def ci_base() -> str | None:
    """The branch that this change is to be merged into."""
    queued_for: str | None = github_event("merge_group", "base_ref")
    return queued_for.removeprefix("refs/heads/") if queued_for else _first(_BASE_VARIABLES)


def changed_files(base: str, sha: str) -> list[str] | None:
    """What the commit changes since it left the base, if this checkout can tell all of it."""
    for remote in "upstream", "origin":
        span = f"refs/remotes/{remote}/{base}...{sha}"
        options = "--name-only", "--no-renames", "--no-relative", "--ignore-submodules=none", "-z"
        if (listed := git("diff", *options, span, "--")) is not None:
            files = listed.split("\0")[:-1]
            return files if len(files) <= limits.CHANGED_FILES else None
    return None


def repo_of_remote(remote: str) -> str | None:
    """The last two names, as some hosts put `scm/` or `a/` first. On GitLab, subgroups too."""
    path = remote.rstrip("/").removesuffix(".git")
    found = _ON_GITLAB.fullmatch(path) or re.search(r"[:/]([\w.-]+/[\w.-]+)$", path)
    return found and found[1]


def github_event(*path: str) -> Any:
    file = Path(os.environ.get("GITHUB_EVENT_PATH", ""))
    event = json.loads(file.read_bytes()) if file.is_file() else {}
    return reduce(lambda value, key: (value or {}).get(key), path, event)


def ci_execution(attempt: int | None, now_ms: int) -> dict[str, object]:
    """The fields by which `run` and `report` both name this execution of a job, if CI has any."""
    variable = os.environ.get
    lane: dict[str, object] = {}
    if event := variable("GITHUB_EVENT_NAME"):
        # As in `acme/mono/.github/workflows/ci.yml@refs/pull/7/merge`.
        path = variable("GITHUB_WORKFLOW_REF", "").partition("@")[0].split("/", 2)[-1]
        lane = {"workflow": path or variable("GITHUB_WORKFLOW") or None, "event": event}
    if attempt is not None:
        return lane | {"attempt": attempt}
    if run_id := variable("GITHUB_RUN_ID"):
        # GITHUB_RUN_ATTEMPT starts at 1 in every run, so it cannot order the runs of a commit.
        run_id += f"/{variable('GITHUB_RUN_ATTEMPT') or 1}"
        return lane | {"run_id": run_id, "run_start_time": now_ms}
    if retries := variable("BUILDKITE_RETRY_COUNT"):
        return {"attempt": int(retries) + 1}
    return lane


def sendable(text: str | None) -> str | None:
    """A shell can split a letter, as `tail -c` does, and that must not cost the result."""
    return text and os.fsencode(text).decode(errors="replace")


def _ci_sha() -> str | None:
    # In a pull request, GITHUB_SHA and the checkout are a merge commit, which nothing guards.
    head = github_event("pull_request", "head", "sha") or github_event("workflow_run", "head_sha")
    if not head and os.environ.get("GITHUB_EVENT_NAME", "").startswith("pull_request"):
        raise BadInput("--sha", "is needed, since GITHUB_EVENT_PATH does not give the head commit")
    return head or _first(_SHA_VARIABLES)


def _full_sha(revision: str) -> str:
    if re.fullmatch(SHA_PATTERN, revision):
        return revision
    if sha := git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"):
        return sha
    raise BadInput("--sha", f"needs a full commit id, since git cannot resolve {revision!r} here")


def _first(variables: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)


def git(*arguments: str) -> str | None:
    try:
        done = subprocess.run(["git", *arguments], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.decode(errors="replace").rstrip("\r\n")
