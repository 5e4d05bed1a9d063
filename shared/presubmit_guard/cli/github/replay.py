"""`replay`: the last merged pull requests, judged by today's plan."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from presubmit_guard.cli.github.cache import SnapshotCache
from presubmit_guard.cli.github.judge import judge, read_for_any_plan
from presubmit_guard.cli.github.live import THREADS, Denied, Stopped
from presubmit_guard.cli.github.report import UNREAD, Finding, Report, finding, report, unjudged
from presubmit_guard.cli.github.repository import GivenPlan, Pull, Repository
from presubmit_guard.cli.github.snapshot import SnapshotClient, Source
from presubmit_guard.errors import GuardError
from presubmit_guard.plans.plan_file import PLAN_FILE, read_plan_file
from presubmit_guard.rules.units import HOUR_MS

# Plans that are tried one after another are compared on the same pull requests.
_REUSE_FOR_A_PLAN_MS = HOUR_MS


class Replay:
    def __init__(self, source: Source, repo: str, plan: GivenPlan | None, now: int) -> None:
        self._source = source
        reuse_ms = _REUSE_FOR_A_PLAN_MS if plan else 0
        self._cache = SnapshotCache(source.client.host, repo, now, reuse_ms)
        self._today = SnapshotClient(self._cache.snapshot(None), source)
        self._repository = Repository(self._today, plan)
        read_plan_file(self._repository.plan_file() or b"", PLAN_FILE)  # Or all would fail by it.

    def run(self, last: int, tell: Callable[[str], None]) -> Report:
        repository = self._repository
        pulls = repository.last_merged(last)
        if self._source.client.calls:
            self._cache.keep(self._today.snapshot)
            tell(f"Judging the last {len(pulls)} merged pull requests of {repository.name}.")
        findings = self._findings(pulls, tell)
        return report(repository.name, repository.plan_source(repository.default_branch), findings)

    def _findings(self, pulls: Sequence[Pull], tell: Callable[[str], None]) -> list[Finding]:
        # The few calls that GitHub allows without a token should finish some, not begin many.
        pool = ThreadPoolExecutor(THREADS if self._source.client.has_token else 1)
        try:
            judged = [pool.submit(self._finding, each) for each in pulls]
            for done, each in enumerate(as_completed(judged), start=1):
                pull = each.result().pull
                if self._source.client.calls and pull.verdict != UNREAD:
                    tell(f"[{done}/{len(pulls)}] #{pull.pr} {pull.verdict.upper()}. {pull.reason}")
            return [each.result() for each in judged]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _finding(self, pull: Pull) -> Finding:
        snapshot = self._cache.snapshot(pull.number)
        client, size = SnapshotClient(snapshot, self._source), snapshot.size
        try:
            judgement = judge(client, self._repository, pull, with_logs=False)
            if snapshot.size != size:
                read_for_any_plan(client, self._repository, pull, with_logs=False)
                snapshot.is_final = judgement.has_ended and not snapshot.has_failures
                self._cache.keep(snapshot)
            return finding(pull, judgement)
        except GuardError as error:
            if not isinstance(error, Stopped):
                self._cache.drop(pull.number)  # It may hold the refusal or the failure.
            if isinstance(error, Denied):
                self._source.client.stop(str(error))  # The rest would be denied too.
            return unjudged(pull, UNREAD, str(error))
