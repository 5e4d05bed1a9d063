"""The status page's routes."""

from collections import Counter
from collections.abc import Callable

from werkzeug import Request, Response

from presubmit_guard.errors import BadInput, NotFound
from presubmit_guard.fields import AtCommit, InRepo, Name, Number
from presubmit_guard.gate.histories import Histories
from presubmit_guard.gate.reconcile import Reconciler
from presubmit_guard.rules.reason import reason
from presubmit_guard.rules.status import Status
from presubmit_guard.rules.text import bounded
from presubmit_guard.storage.guards import Guards
from presubmit_guard.tasks.service import TaskService
from presubmit_guard.web.access import Role
from presubmit_guard.web.pages.commit import job_groups, stage_rows, unplanned_with_hints
from presubmit_guard.web.pages.render import render
from presubmit_guard.web.route import Call, Query, Route, parse_query

RECENT_GUARDS = 50
# Attempts cost a read for each job. The others' are behind their links, or the filter.
JOBS_WITH_ATTEMPTS = 40


class _OfRepo(InRepo, frozen=True, kw_only=True):
    pr: Number | None = None


class _Filtered(AtCommit, frozen=True, kw_only=True):
    q: str = ""
    seen: str | None = None  # The version that the browser already shows.


class _OfJob(AtCommit, frozen=True, kw_only=True):
    name: Name


# Failures first.
_TASK_ORDER = {
    Status.IN_PROGRESS: 1,
    Status.NEW: 2,
    Status.SUCCEEDED: 3,
    Status.NEUTRAL: 3,
    Status.SKIPPED: 3,
}


def _page(path: str, takes: type[Query], show: Callable[[Call, Query], Response]) -> Route:
    def handler(call: Call, request: Request) -> Response:
        try:
            return show(call, parse_query(request, takes))
        except (BadInput, NotFound) as error:
            waiting = isinstance(error, NotFound)
            return render("error.html", error.http_status, error=str(error), waiting=waiting)

    return Route("GET", path, Role.READER, Request, handler)


class Pages:
    def __init__(
        self, reconciler: Reconciler, guards: Guards, histories: Histories, tasks: TaskService
    ) -> None:
        self._reconciler = reconciler
        self._guards = guards
        self._histories = histories
        self._tasks = tasks

    def routes(self) -> list[Route]:
        return [
            _page("/", _OfRepo, self.guards_page),
            _page("/status", _OfRepo, self.guards_page),
            _page("/status/commit", _Filtered, self.commit_page),
            _page("/status/job", _OfJob, self.job_page),
            _page("/status/tasks", _Filtered, self.tasks_page),
        ]

    def guards_page(self, call: Call, query: _OfRepo) -> Response:
        if not query.repo and not call.default_repo:
            return render("start.html")
        repo, pr = query.repository(call.default_repo), {"pr": query.pr} if query.pr else {}
        guards = self._guards.newest(repo, RECENT_GUARDS, **pr)
        return render("guards.html", repo=repo, pr=query.pr, guards=guards)

    def commit_page(self, call: Call, query: _Filtered) -> Response:
        commit = query.commit(call.default_repo)
        stored = self._reconciler.current(commit)
        version = f"{stored.version}.{stored.value.revision_sum}"
        if query.seen == version:
            return Response(status=204)
        guard = stored.value
        groups = job_groups(guard, query.q)
        names = [row.name for rows in groups.values() for row in rows if row.has_attempts]
        return render(
            "commit.html",
            repo=commit.repo,
            sha=commit.sha,
            q=query.q,
            version=version,
            guard=guard,
            reason=reason(guard),
            stages=stage_rows(guard),
            groups=groups,
            attempts=self._histories.read(commit, names[:JOBS_WITH_ATTEMPTS]),
            unplanned=unplanned_with_hints(guard, query.q),
        )

    def job_page(self, call: Call, query: _OfJob) -> Response:
        commit = query.commit(call.default_repo)
        attempts = self._histories.read(commit, [bounded("name", query.name)])[query.name]
        return render(
            "job.html", repo=commit.repo, sha=commit.sha, name=query.name, attempts=attempts
        )

    def tasks_page(self, call: Call, query: _Filtered) -> Response:
        commit = query.commit(call.default_repo)
        tasks = self._tasks.get_tasks(commit)
        tasks.sort(key=lambda task: (_TASK_ORDER.get(task.status, 0), task.name, -task.attempt))
        return render(
            "tasks.html",
            repo=commit.repo,
            sha=commit.sha,
            q=query.q,
            counts=Counter(task.status for task in tasks),
            pending=not all(task.status.is_final for task in tasks),
            tasks=[task for task in tasks if query.q.casefold() in task.name.casefold()],
        )
