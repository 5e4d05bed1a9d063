"""Check runs that are no jobs, and commit statuses. Each is a report in a lane of its own."""

from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec import Struct

from presubmit_guard import log
from presubmit_guard.errors import BadInput
from presubmit_guard.gate.ingest import Ingest
from presubmit_guard.integrations.github.client import GitHubClient, GitHubError
from presubmit_guard.integrations.github.payloads import CheckRun, CheckRuns, CommitStatus
from presubmit_guard.integrations.github.translate import to_report
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.job import STATUS

_MOST_ASKED_BY_NAME = 5


class _Statuses(Struct):
    statuses: list[CommitStatus]


class Others:
    def __init__(self, client: GitHubClient, ingest: Ingest, app_id: int | None) -> None:
        self._client = client
        self._ingest = ingest
        self._app_id = app_id

    def record(self, commit: Commit, results: Iterable[CheckRun | CommitStatus]) -> None:
        reports = [
            to_report(each)
            for each in results
            if isinstance(each, CommitStatus)
            or (not each.is_a_job and each.app and each.app.id != self._app_id)
        ]
        if reports:
            try:
                self._ingest.mark_conclusion(commit, reports)
            except BadInput as error:
                log.warning("github.failed", commit, cause=error)

    def poll(self, guard: PresubmitGuard) -> None:
        """Asks only for the kinds that the plan uses: statuses need a permission of their own."""
        checks = [check for each in guard.plan.discoveries for check in each.checks]
        of_apps = [check for check in checks if check.lane.source != STATUS]
        if of_apps:
            # Unless it is asked for one name, GitHub also lists every Actions job.
            names = {check.rule.name for check in of_apps}
            by_name = all(check.is_exact for check in of_apps) and len(names) <= _MOST_ASKED_BY_NAME
            queries = [{"check_name": name} for name in sorted(names)] if by_name else [{}]
            found = (check_runs(self._client, guard.commit, **query) for query in queries)
            self.record(guard.commit, list(chain.from_iterable(found)))
        if len(of_apps) < len(checks):
            try:
                results = list(statuses(self._client, guard.commit))
            except GitHubError as error:
                if error.is_temporary:
                    raise
                log.warning("github.failed", guard.commit, cause=error)
            else:
                self.record(guard.commit, results)


def check_runs(client: GitHubClient, commit: Commit, **query: str) -> Iterator[CheckRun]:
    """All of them, since an older one of a name may end after the newest."""
    path = f"commits/{commit.sha}/check-runs"
    for page in client.pages(commit.repo, path, CheckRuns, filter="all", **query):
        yield from page.check_runs


def statuses(client: GitHubClient, commit: Commit) -> Iterator[CommitStatus]:
    """The newest of each context."""
    for page in client.pages(commit.repo, f"commits/{commit.sha}/status", _Statuses):
        yield from page.statuses
