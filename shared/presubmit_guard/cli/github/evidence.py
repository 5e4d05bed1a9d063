"""What ran on a pull request's head. For one that has ended, only what began before that."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.cli.github.live import Denied
from presubmit_guard.cli.github.repository import Pull
from presubmit_guard.cli.github.snapshot import SnapshotClient
from presubmit_guard.errors import GuardError
from presubmit_guard.integrations.github.client import PAGE_SIZE, GitHubError
from presubmit_guard.integrations.github.others import check_runs, statuses
from presubmit_guard.integrations.github.payloads import (
    ACTIONS_APP,
    App,
    CheckRun,
    CommitStatus,
    WorkflowRun,
)
from presubmit_guard.integrations.github.runs import Runs
from presubmit_guard.integrations.github.translate import to_run
from presubmit_guard.integrations.times import epoch_ms
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.job import CHECK, STATUS
from presubmit_guard.rules.model.status import Status

T = TypeVar("T")

_RUN_CREATION_MS = 10_000  # How long after its event a run may be created.
_OF_PULL_REQUESTS = "pull_request", "pull_request_target"
_OWN_CHECKS = "Presubmit Guard"  # Where the App is installed, they only repeat a verdict.


class _Runs(Struct):
    workflow_runs: list[WorkflowRun]


class _Suite(Struct):
    app: App | None
    latest_check_runs_count: int  # An App has a suite on every commit, even if it runs nothing.


class _Suites(Struct):
    check_suites: list[_Suite]


class Evidence:
    def __init__(self, client: SnapshotClient, runs: Runs, commit: Commit, pull: Pull) -> None:
        self._client = client
        self._commit = commit
        self._pull = pull
        self.unread: dict[str, GuardError] = {}  # By source. It matters only to some plans.
        self.runs = [*filter(None, map(self._last_attempt, runs.of_commit(commit)))]
        self.others: list[CheckRun | CommitStatus] = []
        if not client.snapshot.trees:  # Otherwise it has been judged, and so read, before.
            client.ahead(
                partial(runs.jobs_of, commit, run.id, number)
                for run in self.runs
                for number in range(1, run.run_attempt + 1)
            )

    def read_others(self, jobs: int) -> None:
        """Other Apps' check runs, and commit statuses. GitHub lists each of the commit's `jobs` as
        a check run too, so where they would fill a page, each other App is asked for in turn."""
        checks = self._read(CHECK, check_runs if jobs < PAGE_SIZE else _check_runs_by_app)
        checks = [each for each in checks if not each.name.startswith(_OWN_CHECKS)]
        self.others = [
            *(c for c in checks if not c.is_a_job and self._counts(c.started_at or c.completed_at)),
            *(each for each in self._read(STATUS, statuses) if self._counts(each.created_at)),
        ]

    @property
    def pushed(self) -> int:
        """GitHub does not say when. The first run follows within seconds."""
        first_run = min((to_run(each).created for each in self.runs), default=None)
        return first_run or self._pull.ended or epoch_ms(self._pull.updated_at) or 0

    @property
    def earliest_push(self) -> int:
        """The earliest that the head can have been pushed, given when its first run was created."""
        return self.pushed - _RUN_CREATION_MS

    @property
    def last_news(self) -> int:
        times = [each.updated_at or each.run_started_at for each in self.runs]
        times += (each.created_at for each in self.others if isinstance(each, CommitStatus))
        ends = (each.completed_at for each in self.others if isinstance(each, CheckRun))
        return max(map(epoch_ms, (*times, *filter(None, ends))), default=0)

    @property
    def has_ended(self) -> bool:
        checks = (each.status for each in self.others if isinstance(each, CheckRun))
        return {*checks, *(run.status for run in self.runs)} <= {"completed"}

    def follows_the_push(self, event: int) -> bool:
        """Whether what happened at that time found the pull request at this head."""
        return self.earliest_push <= event

    def predates_every_run(self) -> bool:
        """Whether GitHub's oldest run is from after the pull request ended. It deletes runs after
        a time that only an admin can read."""
        if self.runs or not self._pull.ended:
            return False
        return not self._runs_up_to(self._pull.ended, per_page=1)

    def failed_before(self) -> set[str]:
        """The workflows whose last real run failed, on the pull request's earlier heads. The
        service has those heads' guards to go by."""
        head, opened = self._pull.head, epoch_ms(self._pull.created_at) or 0
        last: dict[str, Status] = {}
        for each in self._runs_up_to(self.pushed, branch=head.ref, per_page=PAGE_SIZE)[::-1]:
            run, source = to_run(each), each.head_repository
            is_own = not (head.repo and source) or head.repo.full_name == source.full_name
            is_earlier = each.head_sha != head.sha and run.created >= opened
            conclusion = run.latest.conclusion
            if is_own and is_earlier and run.event in _OF_PULL_REQUESTS and conclusion:
                last |= {} if conclusion is Status.SKIPPED else {run.path: conclusion}
        return {path for path, conclusion in last.items() if conclusion.went_wrong}

    def _runs_up_to(self, time: int, **query: str | int) -> list[WorkflowRun]:
        """The newest, newest first."""
        created = f"<={datetime.fromtimestamp(time // 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"
        repo = self._commit.repo
        return self._client.get(repo, "actions/runs", _Runs, created=created, **query).workflow_runs

    def _counts(self, began: datetime | None) -> bool:
        """What the merge itself starts may be stamped with the same second."""
        return not (self._pull.ended and began) or epoch_ms(began) < self._pull.ended

    def _last_attempt(self, run: WorkflowRun) -> WorkflowRun | None:
        while not self._counts(run.run_started_at):
            if run.run_attempt == 1 or not self._counts(run.created_at):
                return None
            path = f"actions/runs/{run.id}/attempts/{run.run_attempt - 1}"
            earlier = self._client.get(self._commit.repo, path, WorkflowRun)
            run = replace(earlier, created_at=run.created_at, run_attempt=run.run_attempt - 1)
        return run

    def _read(self, source: str, read: Callable[[SnapshotClient, Commit], Iterable[T]]) -> list[T]:
        try:
            return list(read(self._client, self._commit))
        except (Denied, GitHubError) as error:
            self.unread[source] = error
            return []


def _check_runs_by_app(client: SnapshotClient, commit: Commit) -> Iterator[CheckRun]:
    """A test reporter's are not among them, but come with its run's jobs."""
    pages = client.pages(commit.repo, f"commits/{commit.sha}/check-suites", _Suites)
    apps = {s.app for page in pages for s in page.check_suites if s.latest_check_runs_count}
    for id in sorted(each.id for each in apps if each and each.slug != ACTIONS_APP):
        yield from check_runs(client, commit, app_id=str(id))
