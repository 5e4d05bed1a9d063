"""The GitHub App in the update function: it acts on webhooks' notices and follows guards."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from typing import TypeVar
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import BadInput, Conflict
from presubmit_guard.gate.commands import Commands
from presubmit_guard.gate.ingest import Ingest
from presubmit_guard.gate.planning import Planning
from presubmit_guard.gate.unfinished import Unfinished
from presubmit_guard.insights.hints import Hints
from presubmit_guard.integrations.early_poll import EarlyPoll, awaits_only
from presubmit_guard.integrations.github.branch_polls import BranchPolls
from presubmit_guard.integrations.github.cancels import cancel_obsolete
from presubmit_guard.integrations.github.check import Check
from presubmit_guard.integrations.github.client import GitHubClient, GitHubError
from presubmit_guard.integrations.github.files import Files
from presubmit_guard.integrations.github.hindrances import hindrances
from presubmit_guard.integrations.github.lag import is_still_unseen, may_lag
from presubmit_guard.integrations.github.logs import Logs
from presubmit_guard.integrations.github.others import Others
from presubmit_guard.integrations.github.payloads import (
    AcceptPressed,
    CheckChanged,
    ExcerptErased,
    GitHubNotice,
    JobChanged,
    LogWanted,
    PollDue,
    ProposalChanged,
    RerunPressed,
    RunChanged,
    StatusChanged,
    WorkflowJob,
    WorkflowRun,
)
from presubmit_guard.integrations.github.plans import Planner
from presubmit_guard.integrations.github.post_merge import PostMerge
from presubmit_guard.integrations.github.proposals import Proposals
from presubmit_guard.integrations.github.refs import queued_groups
from presubmit_guard.integrations.github.reruns import Reruns
from presubmit_guard.integrations.github.runs import Runs
from presubmit_guard.integrations.github.survey import Survey
from presubmit_guard.integrations.github.translate import to_unfinished
from presubmit_guard.integrations.github.webhook import GitHubWebhook
from presubmit_guard.integrations.notices import Notices
from presubmit_guard.integrations.system import FollowedSystem, SystemFailed
from presubmit_guard.parsing import parse_json
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import PresubmitGuard, Verdict
from presubmit_guard.rules.model.job import Override
from presubmit_guard.rules.model.proposal import PROPOSING_EVENTS, queue_entry
from presubmit_guard.rules.model.standing import Wait
from presubmit_guard.rules.verdict.repeats import overdue_workflows
from presubmit_guard.settings import Settings
from presubmit_guard.storage.acceptances import Acceptances
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.checks import Checks
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.no_cache import FallbackCache
from presubmit_guard.storage.records import Records
from presubmit_guard.tasks.branches import Branches
from presubmit_guard.tasks.breakages import Breakages
from presubmit_guard.tasks.service import TaskService

T = TypeVar("T")

_LAG_RETRY_MS = 10_000


class _Access(Struct):
    permission: str
    role_name: str = ""


class GitHubApp(GitHubWebhook, FollowedSystem):
    def __init__(
        self,
        settings: Settings,
        client: GitHubClient,
        *,
        ingest: Ingest,
        unfinished: Unfinished,
        planning: Planning,
        commands: Commands,
        guards: Guards,
        records: Records,
        checks: Checks,
        acceptances: Acceptances,
        tasks: TaskService,
        branches: Branches,
        breakages: Breakages,
        hints: Hints,
        notices: Notices,
        cache: Cache,
        fallback_cache: FallbackCache,
        clock: Clock,
        threads: Executor | None,
    ) -> None:
        super().__init__(settings)
        self._unfinished = unfinished
        self._threads = threads
        self._commands = commands
        self._guards = guards
        self._client = client
        self._acceptances = acceptances
        self._clock = clock
        files = Files(client, fallback_cache)
        self._others = Others(client, ingest, settings.github_app_id)
        self._runs = Runs(client, files, ingest, self._others, records, cache, clock)
        planner = Planner(client, files, acceptances, guards, records)
        self._proposals = Proposals(client, planner, planning, guards, clock)
        self._logs = Logs(client, records, ingest, notices, cache, clock)
        self._post_merge = PostMerge(
            self._runs, self._logs, planner, tasks, branches, breakages, fallback_cache, clock
        )
        self.branch_polls = BranchPolls(
            client, self._runs, self._post_merge, branches, breakages, notices, clock
        )
        self._reruns = Reruns(client, self._runs, self._proposals, commands, clock)
        self._check = Check(client, checks, hints, settings, clock)

    def take(self, notices: Sequence[bytes], queued: int) -> EarlyPoll | None:
        """An error refuses the message, and Pub/Sub brings it again."""
        told: GitHubNotice = parse_json(notices[0], GitHubNotice, "notice")  # type: ignore[arg-type]
        commit = Commit.parse(told.commit.repo, told.commit.sha)
        if not self._settings.uses_github(commit.repo):
            raise BadInput("repo", f"{commit.repo} is not among this deployment's repositories")
        try:
            match told:
                case JobChanged():
                    more = (parse_json(each, JobChanged, "notice").job for each in notices[1:])
                    self._jobs_changed(commit, [told.job, *more])
                case RunChanged():
                    return self._run_changed(commit, told)
                case ProposalChanged():
                    self._proposals.changed(told)
                case CheckChanged() | StatusChanged():
                    self._others.record(commit, [told.result])
                case LogWanted():
                    if job := self._logs.read(commit, told.log):
                        self._post_merge.log_read(commit, job)
                case PollDue():
                    self.branch_polls.poll(commit, told.branch)
                case ExcerptErased():
                    self._check.blank(self._guards.require(commit).value)
                    self._guards.amend(self._guards.require(commit), PresubmitGuard.with_news)
                case AcceptPressed():
                    self._accept(commit, told.login, told.change_ids)
                case RerunPressed():
                    with suppress(BadInput, Conflict):  # There is nothing that can be run again.
                        self._commands.rerun_all_failed_jobs(commit)
        except GitHubError as error:
            may_be_lag = error.status == 404 and may_lag(queued, self._clock.now_ms())
            if may_be_lag or not error.is_gone:
                raise
            log.warning("github.failed", commit, cause=error)
        return None

    def poll(self, guard: PresubmitGuard) -> None:
        if guard.is_only_quiet(self._clock.now_ms()):
            self._client.require_spare_calls(guard.commit.repo)
        survey = self._proposals.survey(guard.commit)
        pulls = self._start(partial(survey.look_ahead, guard.proposals))
        self._finish_poll(survey, pulls, partial(self._runs.of_commit, guard.commit), guard)

    def _poll_early(self, guard: PresubmitGuard, run: WorkflowRun) -> EarlyPoll:
        survey = self._proposals.survey(guard.commit)
        pulls = self._start(partial(survey.look_ahead, guard.proposals))
        runs = self._start(partial(self._runs.of_commit, guard.commit))
        return EarlyPoll(
            before=guard,
            run_id=run.id,
            attempt=run.run_attempt,
            began=survey.asked,
            finish=partial(self._finish_poll, survey, pulls, runs.result),
        )

    def _finish_poll(
        self,
        survey: Survey,
        pulls: Future[None],
        get_runs: Callable[[], Sequence[WorkflowRun]],
        guard: PresubmitGuard,
    ) -> None:
        """A refusal, or an answer that may be behind the webhooks, confirms no verdict at first."""
        again = survey.asked + _LAG_RETRY_MS
        try:
            runs = get_runs()
            pulls.result()
            guard = self._store_poll(survey, runs, guard)
        except GitHubError as error:
            if not error.is_temporary and may_lag(guard.updated, survey.asked):
                raise SystemFailed(str(error), again) from error
            raise
        has_passed = guard.verdict is Verdict.PASSED
        if has_passed and any(is_still_unseen(each, survey.asked) for each in guard.proposals):
            raise SystemFailed("GitHub: the API lacks one of the commit's pull requests", again)

    def _store_poll(
        self, survey: Survey, runs: Sequence[WorkflowRun], guard: PresubmitGuard
    ) -> PresubmitGuard:
        try:
            guard = self._proposals.refresh(survey, guard, runs) or guard
        finally:
            self._runs.catch_up(guard, runs)
        self._others.poll(guard)
        started = {run.path for run in runs if run.event != "push"}
        paths = [p for p in overdue_workflows(guard, self._clock.now_ms()) if p not in started]
        with suppress(GitHubError):  # The workflow is red without its cause, too.
            if paths and (found := hindrances(self._client, survey, guard, paths)):
                self._guards.amend(
                    self._guards.require(guard.commit),
                    lambda g: replace(
                        g, hindrances=tuple((dict(g.hindrances) | found).items()), marked=True
                    ),
                )
        return guard

    def propose_again(self, notice: ProposalChanged) -> None:
        self._proposals.changed(notice)

    def audit(self, guard: PresubmitGuard) -> None:
        self._check.audit(guard)

    def heads_a_pull_request(self, guard: PresubmitGuard) -> bool:
        survey = self._proposals.survey(guard.commit)
        numbers = filter(None, {guard.plan.pr, *(each.pr for each in guard.proposals)})
        return any(found and found.live for found in map(survey.pull, numbers))

    def merge_groups(self, guard: PresubmitGuard) -> list[Commit]:
        pulls = {each.pr for each in guard.proposals if each.pr and each.live}
        groups = queued_groups(self._client, guard.commit.repo) if pulls else {}
        return [commit for branch, commit in groups.items() if queue_entry(branch) in pulls]

    def cancel(self, guard: PresubmitGuard) -> None:
        cancel_obsolete(self._client, self._proposals, guard)

    def rerun(self, guard: PresubmitGuard) -> int | None:
        return self._reruns.send(guard)

    def explain(self, guard: PresubmitGuard) -> None:
        if guard.following and guard.following.wanted_logs:
            if not any(job.wait is Wait.LOG for _, job in guard.each_job()):
                self._client.require_spare_calls(guard.commit.repo)
            self._logs.ask_for(guard.commit, guard.following.wanted_logs)

    def publish(self, commit: Commit, current: Callable[[], PresubmitGuard]) -> int | None:
        return self._check.show(commit, current)

    def _is_maintainer(self, repo: str, login: str) -> bool:
        access = self._client.find(
            repo, f"collaborators/{quote(login, safe='')}/permission", _Access
        )
        return access is not None and (
            access.permission == "admin" or access.role_name == "maintain"
        )

    def _accept(self, commit: Commit, login: str, change_ids: Sequence[str] | None) -> None:
        """Anyone who can push can press the check's button, so the presser's role is asked for."""
        guard = self._guards.require(commit).value
        if change_ids is None and not self._is_maintainer(commit.repo, login):
            log.warning("gate_change.refused", commit, by=login)
            return
        for change in (c for c in guard.plan.unaccepted if not change_ids or c.id in change_ids):
            accepted = Override(login, "", self._clock.now_ms())
            self._acceptances.add(commit.repo, change.pr, change.id, accepted)
            log.info("gate_change.accepted", commit, by=login, pr=change.pr)
            for each in guard.proposals:
                if each.pr == change.pr:
                    self._proposals.changed(
                        ProposalChanged(commit=commit, base=each.base, pr=each.pr)
                    )

    def _jobs_changed(self, commit: Commit, told: Sequence[WorkflowJob]) -> None:
        """All of one attempt, which may have been stored since their webhooks came."""

        def is_kept(job: WorkflowJob) -> bool:
            unfinished = to_unfinished(job)
            return unfinished is not None and self._unfinished.keep(commit, unfinished)

        if jobs := [each for each in told if not is_kept(each)]:
            self._runs.jobs_changed(commit, jobs)
            self._post_merge.jobs_changed(commit, jobs)
            if any(map(to_unfinished, jobs)):
                self._keep_starts_in_redis(commit, jobs[0].run_id, jobs[0].run_attempt)

    def _run_changed(self, commit: Commit, told: RunChanged) -> EarlyPoll | None:
        run = told.run
        has_ended, stored = run.status == "completed", self._guards.read(commit)[0]
        guard, early = stored.value if stored else None, None
        if guard and has_ended and run.conclusion == "success" and awaits_only(guard, run.id):
            early = self._poll_early(guard, run)
        listed = self._runs.run_changed(commit, run, told.workflow, guard)
        # The webhook of its proposal may be lost. A guard with a plan finds that by its own polls.
        is_unplanned = guard is None or (not guard.is_planned and guard.is_obsolete)
        if has_ended and is_unplanned and run.event in PROPOSING_EVENTS:
            self._proposals.refresh(self._proposals.survey(commit), guard, [run])
        self._post_merge.run_changed(commit, run, listed)
        if not has_ended:
            self._keep_starts_in_redis(commit, run.id, run.run_attempt)
        return early

    def _keep_starts_in_redis(self, commit: Commit, run_id: int, attempt: int) -> None:
        """That attempt is stored, so its queued and running jobs need no more messages. A run after
        a merge still needs them, as the tree shows its tasks from when they are queued."""
        if not self._post_merge.follows(commit, run_id):
            self._unfinished.accept_jobs_of(commit, run_id, attempt)

    def _start(self, call: Callable[[], T]) -> Future[T]:
        """On another thread. If there are none, the call is made before this returns."""
        if self._threads:
            return self._threads.submit(call)
        made: Future[T] = Future()
        try:
            made.set_result(call())
        except GitHubError as error:
            made.set_exception(error)
        return made
