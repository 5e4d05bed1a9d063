"""The routes of the status pages."""

from presubmit_guard.web.http.route import Route
from presubmit_guard.web.pages.actions import Actions
from presubmit_guard.web.pages.commit_pages import CommitPages
from presubmit_guard.web.pages.errors import error_page
from presubmit_guard.web.pages.health_pages import HealthPages
from presubmit_guard.web.pages.list_pages import ListPages
from presubmit_guard.web.pages.newer_commits import NewerCommits
from presubmit_guard.web.pages.task_pages import TaskPages
from presubmit_guard.web.pages.tree_pages import TreePages
from presubmit_guard.wiring.api import decisions, erasing, job_routes
from presubmit_guard.wiring.parts import Parts

__all__ = ["error_page", "page_routes"]


def page_routes(parts: Parts) -> list[Route]:
    commits = CommitPages(
        parts.reconciler,
        parts.guards,
        parts.records,
        parts.histories,
        parts.hints,
        parts.quarantining,
        NewerCommits(parts.guards, parts.backends.clock),
    )
    health = HealthPages(parts.health, parts.failures, parts.quarantining)
    tasks = TaskPages(parts.tasks, parts.branches, parts.quarantining)
    tree = TreePages(parts.branches, parts.breakages, parts.quarantining)
    actions = Actions(
        decisions(parts),
        job_routes(parts),
        erasing(parts),
        parts.quarantining,
        commits,
        health,
        tasks,
        tree,
    )
    return [
        *ListPages(parts.reconciler, parts.guards, parts.branches, parts.backends.clock).routes(),
        *commits.routes(),
        *tasks.routes(),
        *tree.routes(),
        *health.routes(),
        *actions.routes(),
    ]
