"""One pull request's guard, made by the service's own parts over a store in memory.

The service sees a commit's story as it happens, and its clocks run meanwhile. Here it is told at
three moments: the commit is proposed, the last news of it comes, and the question is asked.
"""

from contextlib import suppress
from functools import cached_property, partial

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.cli.github.evidence import Evidence
from presubmit_guard.cli.github.repository import Pull, Repository
from presubmit_guard.cli.github.snapshot import SnapshotClient, SnapshotFiles
from presubmit_guard.clock import SystemClock
from presubmit_guard.errors import GuardError
from presubmit_guard.gate.ingest import Ingest
from presubmit_guard.gate.planning import Planning
from presubmit_guard.gate.reconcile import Reconciler
from presubmit_guard.gate.removal import Removal
from presubmit_guard.gate.snapshot import with_current_records
from presubmit_guard.gate.unfinished import Unfinished
from presubmit_guard.gate.wakeups import Wakeups
from presubmit_guard.gate.writer import Writer
from presubmit_guard.integrations.github.client import GitHubError
from presubmit_guard.integrations.github.hindrances import hindrances
from presubmit_guard.integrations.github.lag import may_lag
from presubmit_guard.integrations.github.others import Others
from presubmit_guard.integrations.github.payloads import ProposalChanged, PullRequest
from presubmit_guard.integrations.github.plans import Planner
from presubmit_guard.integrations.github.proposals import Proposals
from presubmit_guard.integrations.github.runs import Runs
from presubmit_guard.integrations.github.survey import Survey
from presubmit_guard.integrations.times import epoch_ms
from presubmit_guard.local.memory import MemoryBus, MemoryCache, MemoryStore
from presubmit_guard.plans.assessment import Trees
from presubmit_guard.plans.choice import ASSUMED_PLAN
from presubmit_guard.plans.plan_file import PLAN_FILE
from presubmit_guard.rules.actions.triggers import Change
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import Following, PresubmitGuard
from presubmit_guard.rules.model.plan import Likelihood
from presubmit_guard.rules.model.progress import JobProgress
from presubmit_guard.rules.model.proposal import Proposal
from presubmit_guard.rules.model.run import Phase, Run, RunJob
from presubmit_guard.rules.model.standing import Wait
from presubmit_guard.rules.units import DAY_MS
from presubmit_guard.rules.verdict.facts import Facts
from presubmit_guard.rules.verdict.fold import fold
from presubmit_guard.rules.verdict.reasons import with_wanted_logs
from presubmit_guard.storage.acceptances import Acceptances
from presubmit_guard.storage.aging import Aging
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.plans import Plans
from presubmit_guard.storage.quarantines import QuarantineLists
from presubmit_guard.storage.records import Records

# One that has ended is judged as if it had stayed open this long, so that its timeouts fire.
_LEFT_OPEN_MS = DAY_MS


class Judgement(Struct, frozen=True):
    guard: PresubmitGuard
    has_expired: bool  # GitHub no longer has its runs, so the verdict means nothing.
    has_ended: bool  # Nothing is still running, or has yet to be listed in full.
    was_running_at_its_end: bool  # A run that counts ended only after the merge.


def judge(client: SnapshotClient, repository: Repository, pull: Pull, with_logs: bool) -> Judgement:
    return _Case(client, repository, pull).judgement(with_logs)


def read_for_any_plan(
    client: SnapshotClient, repository: Repository, pull: Pull, with_logs: bool
) -> None:
    """`workflows: all` asks every question about the pull request that any plan can."""
    if repository.plan_file() != ASSUMED_PLAN:
        _Case(client, repository, pull, ASSUMED_PLAN).judgement(with_logs)


class _Moment(SystemClock):
    def __init__(self, time: int) -> None:
        self.time = time

    def now_ms(self) -> int:
        return self.time


class _Case:
    def __init__(
        self, client: SnapshotClient, repository: Repository, pull: Pull, plan: bytes | None = None
    ) -> None:
        self.client, self.repository, self.pull, self.plan = client, repository, pull, plan
        self.commit = Commit.parse(repository.name, pull.head.sha)
        self.now, self.story = _Moment(client.snapshot.read_at), _Moment(0)
        self.files = SnapshotFiles(client)
        self.store, cache = MemoryStore(self.now), MemoryCache(self.now)
        self.guards, self.records = Guards(self.store, self.now), Records(self.store)
        self.wakeups = Wakeups(cache, MemoryBus(), "", self.now)
        self.unfinished = Unfinished(cache)
        writer = Writer(self.records, cache, self.wakeups, self.now)
        self.ingest = ingest = Ingest(writer, self.wakeups, self.now)
        self.others = Others(client, ingest, None)
        self.runs = Runs(client, self.files, ingest, self.others, self.records, cache, self.now)
        self.evidence = Evidence(client, self.runs, self.commit, pull)

    @cached_property
    def survey(self) -> Survey:
        survey, pull = Survey(self.client, self.commit, self.now.time), self.pull
        as_if_open = replace(pull, state="open", closed_at=None, mergeable=True)
        survey.pulls[pull.number] = as_if_open if pull.ended else pull
        return survey

    def judgement(self, with_logs: bool) -> Judgement:
        evidence, ended = self.evidence, self.pull.ended
        guard = self._with_records(self._proposed())
        last_news = max(evidence.last_news, self.story.time)
        asked = max(last_news, ended) + _LEFT_OPEN_MS if ended else self.now.time
        guard, _ = fold(replace(guard, marked=True), min(last_news, asked))
        guard = _with_retries_begun(guard, asked)
        if guard.deadline and guard.deadline <= asked:
            guard, _ = fold(guard, asked)
        if with_logs or any(job.wait is Wait.LOG for _, job in guard.each_job()):
            guard = self._explained(guard, asked, with_logs)
        is_late = bool(ended and ended < last_news and ended < _last_end(guard))
        runs = (each for each in guard.records or () if isinstance(each, Run))
        has_ended = evidence.has_ended and all(run.latest.phase is not Phase.ENDED for run in runs)
        return Judgement(guard, self._has_expired(guard), has_ended, is_late)

    def _proposed(self) -> PresubmitGuard:
        pull, clock, plans = self.pull, self.story, Plans(self.store)
        events, opened = self.survey.events(pull.number), epoch_ms(pull.created_at) or 0
        began = opened, self.evidence.pushed, events.base_changed, events.ready, events.restarted
        clock.time = min(max(began), self.now.time)
        lists, removal = QuarantineLists(self.store), Removal(self.guards, Aging(self.store), clock)
        reconciler = Reconciler(
            self.guards, self.records, plans, lists, self.unfinished, clock, lambda _: False
        )
        planning = Planning(reconciler, self.guards, plans, removal, self.wakeups, clock)
        proposals = _Proposals(self, planning)
        # The commit must also meet the plans of any other pull requests that it heads.
        for each in [pull] if pull.ended else [pull, *self.repository.sharing_the_head_of(pull)]:
            was_readied = self.evidence.follows_the_push(self.survey.events(each.number).ready)
            action = "ready_for_review" if was_readied and not each.draft else None
            base, number = each.target.ref, each.number
            proposals.changed(
                ProposalChanged(commit=self.commit, base=base, pr=number, action=action)
            )
        guard = self.guards.require(self.commit).value
        if not pull.ended:
            guard = proposals.refresh(self.survey, guard, self.evidence.runs) or guard
        # The service learns when the head was pushed from a webhook. Here we must estimate it.
        pushed = self.evidence.earliest_push
        dated = (replace(e, restarted_at=max(e.restarted_at, pushed)) for e in guard.proposals)
        return replace(guard, proposals=tuple(dated))

    def _with_records(self, guard: PresubmitGuard) -> PresubmitGuard:
        evidence, discoveries = self.evidence, guard.plan.discoveries
        # Every run's jobs are read, since the snapshot may be judged by a plan that counts them.
        counting_all = replace(guard.plan, count_events=tuple(run.event for run in evidence.runs))
        self.runs.catch_up(replace(guard, plan=counting_all), evidence.runs)
        guard, _ = with_current_records(guard, self.records, self.store.now())
        self._require_every_list(guard)

        jobs = (each for each in guard.records or () if isinstance(each, RunJob))
        evidence.read_others(sum(len(each.executions) for each in jobs))
        for source in {check.lane.source for each in discoveries for check in each.checks}:
            if source in evidence.unread:
                raise evidence.unread[source]
        self.others.record(self.commit, evidence.others)
        guard, _ = with_current_records(guard, self.records, self.store.now())

        started = {(run.path, run.event) for run in evidence.runs}
        missing = [
            each.path
            for discovery in discoveries
            for each in discovery.expectations
            if each.likelihood is Likelihood.EXPECTED and (each.path, each.event) not in started
        ]
        with suppress(GitHubError):  # The workflow is red without its cause, too.
            if missing:
                found = hindrances(self.client, self.survey, guard, missing, evidence.runs)
                guard = replace(guard, hindrances=tuple(found.items()))
        return guard

    def _explained(self, guard: PresubmitGuard, now: int, with_logs: bool) -> PresubmitGuard:
        """A log that is not read counts as empty, so that no pattern waits for it."""
        client, logs = self.client, Following()
        while (logs := with_wanted_logs(logs, guard, Facts(guard), now)).wanted_logs:
            blanks = [RunJob(each.run_id, each.name) for each in logs.wanted_logs]
            stored = (each.value for each in self.records.read(self.commit, blanks))
            wanted = [
                (job, execution)
                for job, log in zip(stored, logs.wanted_logs, strict=True)
                for execution in job.executions
                if execution.id == log.id
            ]
            if with_logs:
                client.ahead(partial(client.read_log, self.commit.repo, e) for _, e in wanted)
            for job, each in wanted:
                read = each.with_excerpt(client.snapshot.excerpts.get(str(each.id), ""))
                self.ingest.record_runs(self.commit, [], [replace(job, executions=(read,))])
            before = guard
            guard, _ = with_current_records(guard, self.records, self.store.now())
            if guard.revision_sum == before.revision_sum:
                break
            guard, _ = fold(guard, now, before)
        return guard

    def _require_every_list(self, guard: PresubmitGuard) -> None:
        """The service would ask again later. Here a list of jobs that GitHub did not give would
        look like a run that is still going."""
        stored = {each.id: each for each in guard.records or () if isinstance(each, Run)}
        for run in self.evidence.runs if guard.has_all_records else ():
            latest = stored[run.id].latest if run.id in stored else None
            if latest and latest.phase in (Phase.SEALED, Phase.AWAITING_APPROVAL):
                continue
            self.runs.jobs_of(self.commit, run.id, run.run_attempt)  # It raises what went wrong.
            is_late = latest and not may_lag(latest.updated, self.now.time)
            if not latest or (latest.phase is Phase.ENDED and is_late):
                raise GuardError(f"GitHub did not list all the jobs of run {run.id}. Try again")

    def _has_expired(self, guard: PresubmitGuard) -> bool:
        if self.evidence.predates_every_run():
            uses_actions = guard.plan.stages or any(d.workflows for d in guard.plan.discoveries)
            return bool(uses_actions or not self.evidence.others)
        # A run can outlast its jobs, and none succeeds without any.
        records = guard.records or ()
        has_jobs = any(isinstance(each, RunJob) for each in records)
        has_success = any(run.conclusion == "success" for run in self.evidence.runs)
        return bool(self.pull.ended) and has_success and not has_jobs


def _with_retries_begun(guard: PresubmitGuard, now: int) -> PresubmitGuard:
    """Nothing here starts a retry, so the wait for one must not time out."""

    def begun(job: JobProgress) -> JobProgress:
        return replace(job, since=now) if job.awaits_rerun and job.since else job

    stages = (replace(each, jobs=tuple(map(begun, each.jobs))) for each in guard.stages)
    return replace(guard, stages=tuple(stages))


def _last_end(guard: PresubmitGuard) -> int:
    """Of the runs that count."""
    runs = (each.run for file in Facts(guard).planned_files for each in file.runs)
    return max((each.latest.updated for each in runs), default=0)


class _Proposals(Proposals):
    def __init__(self, case: _Case, planning: Planning) -> None:
        super().__init__(case.client, _Planner(case), planning, case.guards, case.now)
        self._case = case

    def survey(self, commit: Commit) -> Survey:
        return self._case.survey


class _Planner(Planner):
    """With today's plan, and the workflow files of the pull request's own time."""

    def __init__(self, case: _Case) -> None:
        super().__init__(
            case.client, case.files, Acceptances(case.store), case.guards, case.records
        )
        self._case = case

    def _default_branch(self, repo: str) -> str:
        return self._case.repository.default_branch

    def _plan_file(self, repo: str, branch: str | None = None) -> bytes | None:
        if self._case.plan:
            return None if branch else self._case.plan
        return self._case.repository.plan_file(branch)

    def _base_revision(self, pull: PullRequest) -> str:
        """GitHub moves `base.sha` when the head moves, and keeps it after a merge. So a workflow
        that the base has gained since then, and that nothing has started, is not awaited."""
        return pull.target.sha or super()._base_revision(pull)

    def _tip(self, repo: str, pull: PullRequest) -> str:
        return pull.target.sha or super()._tip(repo, pull)

    def _change(
        self, commit: Commit, pull: PullRequest, proposal: Proposal, action: str | None
    ) -> tuple[Trees, Change]:
        trees, change = super()._change(commit, pull, proposal, action)
        if proposal.base == self._default_branch(commit.repo) and PLAN_FILE not in trees.base:
            # There was no gate to change yet.
            head = {path: id for path, id in trees.head.items() if path != PLAN_FILE}
            trees = replace(trees, head=head)
        return trees, change

    def _failed_before(self, commit: Commit, pr: int, notice: ProposalChanged | None) -> set[str]:
        return self._case.evidence.failed_before()
