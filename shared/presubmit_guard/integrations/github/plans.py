"""Planning a commit from a plan file that neither the commit nor an unguarded branch can change."""

from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.errors import BadInput
from presubmit_guard.integrations.github.client import GitHubClient, GitHubError
from presubmit_guard.integrations.github.payloads import PullRequest
from presubmit_guard.plans.plan_file import read_plan_file
from presubmit_guard.rules import limits
from presubmit_guard.rules.commit import Commit
from presubmit_guard.rules.origins import Origin
from presubmit_guard.rules.plan import Plan
from presubmit_guard.rules.proposal import Proposal
from presubmit_guard.rules.text import cut

PLAN_FILE = ".github/presubmit-guard.yml"
_MOST_COMPARED_FILES = 300


class _Repository(Struct):
    default_branch: str


class _File(Struct):
    filename: str
    previous_filename: str | None = None


class _Comparison(Struct):
    files: list[_File] | None = None


def read_origin(
    client: GitHubClient, commit: Commit, proposal: Proposal, author: str | None
) -> Origin:
    """A guarded base is planned from its own file if it has one, and any other from the default
    branch's. Without a file on the default branch, the repository plans through the API."""
    data = client.file(commit.repo, PLAN_FILE)
    if data is None:
        return Origin(plan=None, asked=proposal.asked)
    is_guarded = True
    try:
        file = read_plan_file(data, PLAN_FILE)
        if proposal.base != client.get(commit.repo, "", _Repository).default_branch:
            is_guarded = file.guards(proposal.base)
            own = (
                client.file(commit.repo, PLAN_FILE, f"refs/heads/{proposal.base}")
                if is_guarded
                else None
            )
            file = file if own is None else read_plan_file(own, PLAN_FILE)
        plan = file.plan_for(_changed_files(client, commit, proposal) if file.paths else None)
    except BadInput as error:
        plan = Plan(problem=cut(str(error), limits.NOTE_BYTES))
    plan = replace(plan, pr=proposal.pr, author=author)
    return Origin(plan=plan, is_guarded=is_guarded, asked=proposal.asked)


def _changed_files(client: GitHubClient, commit: Commit, proposal: Proposal) -> set[str] | None:
    """None unless the list is known to be whole, and of this very commit and base."""
    repo, sha = commit.repo, commit.sha
    try:
        if proposal.pr:
            pages = client.pages(repo, f"pulls/{proposal.pr}/files", list[_File])
            files = [file for page in pages for file in page]
            pull = client.get(repo, f"pulls/{proposal.pr}", PullRequest)
            asked_for = sha, proposal.base, len(files)
            whole = (pull.head.sha, pull.base.ref, pull.changed_files) == asked_for
        else:
            # Against the branch, not the group's parent: it merges the entries before it too.
            path = f"compare/{quote(proposal.base)}...{sha}"
            files = client.get(repo, path, _Comparison).files or []
            whole = len(files) < _MOST_COMPARED_FILES
    except GitHubError as error:
        if error.status not in (404, 422):  # Gone, or too large to compare.
            raise
        return None
    names = {name for file in files for name in (file.filename, file.previous_filename) if name}
    return names if whole and names else None  # GitHub gives an empty list for a huge change.
