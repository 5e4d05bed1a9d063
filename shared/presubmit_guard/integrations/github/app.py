"""The GitHub App in the update function: it acts on webhooks' notices and follows guards."""

from collections.abc import Callable
from contextlib import suppress

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import BadInput, Conflict
from presubmit_guard.gate.commands import Commands
from presubmit_guard.gate.histories import Histories
from presubmit_guard.gate.ingest import Ingest
from presubmit_guard.gate.planning import Planning
from presubmit_guard.integrations.github.check import Check
from presubmit_guard.integrations.github.client import GitHubClient, GitHubError
from presubmit_guard.integrations.github.payloads import (
    GitHubNotice,
    JobChanged,
    ProposalChanged,
    RerunPressed,
    RunChanged,
    WorkflowRun,
)
from presubmit_guard.integrations.github.proposals import Proposals
from presubmit_guard.integrations.github.reruns import Reruns
from presubmit_guard.integrations.github.runs import Runs
from presubmit_guard.integrations.github.webhook import GitHubWebhook
from presubmit_guard.integrations.system import FollowedSystem, Notice
from presubmit_guard.parsing import parse_json
from presubmit_guard.rules.commit import Commit
from presubmit_guard.rules.guard import PresubmitGuard
from presubmit_guard.rules.proposal import PROPOSING_EVENTS
from presubmit_guard.settings import Settings
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.checks import Checks
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.records import Records


class GitHubApp(GitHubWebhook, FollowedSystem):
    def __init__(
        self,
        settings: Settings,
        client: GitHubClient,
        *,
        ingest: Ingest,
        planning: Planning,
        commands: Commands,
        histories: Histories,
        guards: Guards,
        records: Records,
        checks: Checks,
        cache: Cache,
        clock: Clock,
    ) -> None:
        super().__init__(settings)
        self._commands = commands
        self._guards = guards
        self._runs = Runs(client, ingest, records, cache, clock)
        self._proposals = Proposals(client, planning, clock)
        self._reruns = Reruns(client, self._runs, self._proposals, commands, clock)
        self._check = Check(client, checks, histories, settings, clock)

    def take(self, notice: Notice) -> None:
        """An error refuses the message, and Pub/Sub brings it again."""
        told: GitHubNotice = parse_json(notice.data, GitHubNotice, "notice")  # type: ignore[arg-type]
        commit = Commit.parse(told.commit.repo, told.commit.sha)
        if not self._settings.uses_github(commit.repo):
            raise BadInput("repo", f"{commit.repo} is not among this deployment's repositories")
        try:
            match told:
                case JobChanged():
                    self._runs.job_changed(commit, told.job)
                case RunChanged():
                    self._runs.run_changed(commit, told.run, told.workflow)
                    self._find_lost_proposal(commit, told.run)
                case ProposalChanged():
                    self._proposals.changed(told)
                case RerunPressed():
                    with suppress(BadInput, Conflict):  # There is nothing that can be run again.
                        self._commands.rerun_all_failed_jobs(commit)
        except GitHubError as error:
            if not error.is_gone:
                raise
            log.warning("github.failed", commit, cause=error)

    def poll(self, guard: PresubmitGuard) -> None:
        runs = self._runs.of_commit(guard.commit)
        survey = self._proposals.survey(guard.commit)
        try:
            self._proposals.refresh(survey, guard, runs)
        finally:
            self._runs.catch_up(survey, runs)

    def rerun(self, guard: PresubmitGuard) -> int | None:
        return self._reruns.send(guard)

    def publish(self, commit: Commit, current: Callable[[], PresubmitGuard]) -> int | None:
        return self._check.show(commit, current)

    def _find_lost_proposal(self, commit: Commit, run: WorkflowRun) -> None:
        """A guard with a plan finds it by its own polls."""
        if run.status == "completed" and run.event in PROPOSING_EVENTS:
            stored, _ = self._guards.read(commit, with_records=False)
            guard = stored.value if stored else None
            if guard is None or (not guard.is_planned and guard.is_obsolete):
                self._proposals.refresh(self._proposals.survey(commit), guard, [run])
