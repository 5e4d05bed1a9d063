"""Finding the likely cause when a workflow that should have started has not."""

import re
from collections.abc import Sequence

from presubmit_guard.integrations.github.client import GitHubClient
from presubmit_guard.integrations.github.payloads import (
    HeadCommit,
    PullRequest,
    WorkflowRecords,
    WorkflowRun,
)
from presubmit_guard.integrations.github.survey import Survey
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.note import Why

# https://docs.github.com/actions/how-tos/manage-workflow-runs/skip-workflow-runs
_SKIP = re.compile(
    r"\[(skip ci|ci skip|no ci|skip actions|actions skip)\]|^skip-checks: ?true\s*\Z",
    re.IGNORECASE | re.MULTILINE,
)


def hindrances(
    client: GitHubClient,
    survey: Survey,
    guard: PresubmitGuard,
    paths: list[str],
    runs: Sequence[WorkflowRun] = (),
) -> dict[str, Why]:
    """By path. One for which nothing is found is left out. Any of `runs` saves a call."""
    disabled = disabled_workflows(client, guard.commit.repo)
    shared = _of_commit(client, survey, guard, runs)
    found = {path: Why.DISABLED if path in disabled else shared for path in paths}
    return {path: why for path, why in found.items() if why}


def disabled_workflows(client: GitHubClient, repo: str) -> set[str]:
    """Their paths."""
    pages = client.pages(repo, "actions/workflows", WorkflowRecords)
    return {w.path for page in pages for w in page.workflows if w.state.startswith("disabled")}


def _of_commit(
    client: GitHubClient, survey: Survey, guard: PresubmitGuard, runs: Sequence[WorkflowRun]
) -> Why | None:
    repo = guard.commit.repo
    numbers = [each.pr for each in guard.proposals if each.live and each.pr]
    if not numbers:
        return None
    told = next((run.head_commit for run in runs if run.head_commit), None)
    commit = told or client.get(repo, f"git/commits/{guard.commit.sha}", HeadCommit)
    if _SKIP.search(commit.message):
        return Why.SKIP_CI

    def conflicts(number: int) -> bool:
        # Only the answer for a single pull request says whether it merges.
        pull = survey.pulls.get(number)
        if pull is None or pull.mergeable is None:
            pull = client.get(repo, f"pulls/{number}", PullRequest)
        return pull.mergeable is False

    if any(map(conflicts, numbers)):
        return Why.CONFLICT
    if any(each.live and each.stacked_on for each in guard.proposals):
        return Why.JOINED_STACK
    return Why.RETARGETED if any(survey.events(each).base_changed for each in numbers) else None
