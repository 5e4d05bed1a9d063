"""The routes that read a branch's tree. Two have the shapes that Cocoon's dashboard decodes."""

from typing import Annotated, Literal, cast
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Meta, Struct, field

from presubmit_guard.fields import InRepo, Name, Sha, branch_name
from presubmit_guard.gate.quarantining import Quarantining
from presubmit_guard.rules.model.status import Status
from presubmit_guard.storage import room
from presubmit_guard.tasks.branch_commit import BranchCommit
from presubmit_guard.tasks.branches import Branches
from presubmit_guard.tasks.breakage import Breakage, TreeVerdict, judge
from presubmit_guard.tasks.breakages import Breakages
from presubmit_guard.tasks.task import Fault
from presubmit_guard.tasks.tree import MOST_COMMITS, Cell, Column
from presubmit_guard.web.http.access import Role
from presubmit_guard.web.http.route import Call, Route

_BYTES_PER_TASK = 1000  # In an answer, and in its copies on their way out.


class OfBranch(InRepo, frozen=True, kw_only=True):
    branch: Name | None = None


class GetStatus(OfBranch, frozen=True, kw_only=True):
    lastCommitSha: Sha | None = None
    limit: Annotated[int, Meta(ge=1, le=MOST_COMMITS)] = 25


class Author(Struct, frozen=True):
    login: str = field(name="Login")
    avatar_url: str


class CommitView(Struct, frozen=True, kw_only=True, rename="pascal"):
    sha: str
    create_timestamp: int
    author: Author
    message: str
    flutter_repository_path: str
    branch: str


class TaskView(Struct, frozen=True, kw_only=True, rename="pascal", gc=False):
    builder_name: str
    status: Status
    attempts: int
    create_timestamp: int
    start_timestamp: int
    end_timestamp: int
    is_bringup: bool
    is_flaky: bool
    build_number_list: list[int]
    last_attempt_failed: bool
    current_build_number: int | None


class CommitStatus(Struct, frozen=True, rename="pascal"):
    commit: CommitView
    tasks: list[TaskView]


class TreeStatus(Struct, frozen=True, rename="pascal"):
    commits: list[CommitStatus]


class BuildStatus(Struct, frozen=True, rename="camel"):
    build_status: Literal["success", "failure"]
    failing_tasks: list[str]
    has_results: bool  # Cocoon's clients know no third status, so `success` may rest on nothing.


class FailingTask(Struct, frozen=True, kw_only=True):
    """A task that has failed on a branch and not passed since. It `counts` unless it is in bring-up
    or in quarantine.

    It broke at the commit `first_failed`, or `may_be_older` if no pass is known before that. The
    `suspects` just before it got no result, so they may be the cause too, as may `more_suspects`
    further ones. `changes_url` lists every commit since its last pass, on GitHub. `url`, `step` and
    `fault` are those of its latest failure, on the commit `last_failed`.
    """

    name: str
    counts: bool
    first_failed: str
    may_be_older: bool
    suspects: list[str]
    more_suspects: int
    changes_url: str | None
    last_failed: str
    url: str | None
    step: str | None
    fault: Fault | None


class FailingTasks(Struct, frozen=True):
    tasks: list[FailingTask]


def _view_failing(breakage: Breakage, counts: bool) -> FailingTask:
    return FailingTask(
        name=breakage.name,
        counts=counts,
        first_failed=breakage.since.commit.sha,
        may_be_older=breakage.may_be_older,
        suspects=[each.commit.sha for each in breakage.suspects],
        more_suspects=breakage.more_suspects,
        changes_url=breakage.changes_url,
        last_failed=breakage.key.commit.sha,
        url=breakage.failure.url,
        step=breakage.failure.step,
        fault=breakage.failure.fault,
    )


def _view_commit(each: BranchCommit) -> CommitView:
    return CommitView(
        sha=each.commit.sha,
        create_timestamp=each.time,
        author=Author(each.author, each.avatar_url),
        message=each.message,
        flutter_repository_path=each.commit.repo,
        branch=each.branch,
    )


def _view_task(cell: Cell) -> TaskView:
    task, *earlier = cell.attempts
    return TaskView(
        builder_name=task.name,
        status=task.status,
        attempts=task.attempt,
        create_timestamp=task.create_time,
        start_timestamp=task.start_time or 0,
        end_timestamp=task.end_time or 0,
        is_bringup=cell.is_bringup,
        is_flaky=cell.passed_on_retry or any(each.test_flaky for each in cell.attempts),
        build_number_list=[t.build_number for t in cell.attempts[::-1] if t.build_number],
        last_attempt_failed=bool(earlier) and earlier[0].status.is_failure,
        current_build_number=task.build_number,
    )


class TreeRoutes:
    def __init__(
        self, branches: Branches, breakages: Breakages, quarantining: Quarantining
    ) -> None:
        self._breakages = breakages
        self._branches = branches
        self._quarantining = quarantining
        self._encoded: WeakKeyDictionary[Column, msgspec.Raw] = WeakKeyDictionary()

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/api/public/get-status", Role.READER, GetStatus, self.get_status),
            Route("GET", "/api/public/build-status", Role.READER, OfBranch, self.build_status),
            Route(
                "GET",
                "/api/public/get-failing-tasks",
                Role.READER,
                OfBranch,
                self.get_failing_tasks,
            ),
        ]

    def get_status(self, call: Call, query: GetStatus) -> TreeStatus:
        """A branch's commits, newest first, each with the latest attempt of each of its tasks."""
        repo, branch = self._branch(call, query)
        commits = self._branches.commits(repo, branch, query.lastCommitSha)
        tree = self._branches.bounded_tree(commits[: query.limit])
        room.need("answer", sum(len(column.cells) for _, column in tree) * _BYTES_PER_TASK)
        return TreeStatus([CommitStatus(_view_commit(c), self._tasks(col)) for c, col in tree])

    def build_status(self, call: Call, query: OfBranch) -> BuildStatus:
        """The tasks whose latest result is a failure, but for bring-up and quarantined ones."""
        verdict, _ = self._judge(*self._branch(call, query))
        status: Literal["success", "failure"] = "failure" if verdict.failing else "success"
        return BuildStatus(status, verdict.failing, verdict.has_results)

    def get_failing_tasks(self, call: Call, query: OfBranch) -> FailingTasks:
        """Each task that is failing on a branch, since when and why, the latest to break first."""
        verdict, failing = self._judge(*self._branch(call, query))
        counting = set(verdict.failing)
        return FailingTasks([_view_failing(each, each.name in counting) for each in failing])

    def _judge(self, repo: str, branch: str) -> tuple[TreeVerdict, list[Breakage]]:
        failing = self._breakages.failing(repo, branch)
        in_force = self._quarantining.in_force(repo) if failing else ()
        excused = self._breakages.excused(failing, in_force)
        return judge(failing, self._branches.commits(repo, branch), excused), failing

    def _branch(self, call: Call, query: OfBranch) -> tuple[str, str]:
        repo = query.repository(call.default_repo)
        if query.branch is None:
            return repo, self._branches.usual(repo) or "main"
        return repo, branch_name("branch", query.branch)

    def _tasks(self, column: Column) -> list[TaskView]:
        """As JSON already, since most commits of a tree are the same from one call to the next."""
        if (encoded := self._encoded.get(column)) is None:
            views = list(map(_view_task, column.cells.values()))
            encoded = self._encoded[column] = msgspec.Raw(msgspec.json.encode(views))
        return cast(list[TaskView], encoded)
