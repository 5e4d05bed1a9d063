"""Storing every Actions run of a commit and its jobs, from webhooks and by asking GitHub.

Whether a run counts is for the fold to say. A job is never stored without its run, and a run is
sealed only together with a whole list of its jobs.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, partial

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown
from presubmit_guard.gate.ingest import Ingest
from presubmit_guard.integrations.github import lag
from presubmit_guard.integrations.github.client import GitHubClient, GitHubError
from presubmit_guard.integrations.github.files import Files
from presubmit_guard.integrations.github.others import Others
from presubmit_guard.integrations.github.payloads import WorkflowJob, WorkflowRecord, WorkflowRun
from presubmit_guard.integrations.github.translate import to_check_runs, to_run, to_run_jobs
from presubmit_guard.plans.workflow_file import (
    outline_in_full,
    workflow_if_readable,
)
from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.scope import may_count
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import NO_PLAN, PresubmitGuard, Verdict
from presubmit_guard.rules.model.run import JobList, Phase, Record, Run, RunJob
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import cut, normal
from presubmit_guard.rules.units import DAY_MS, HOUR_MS
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.records import Records

_STORED_TTL_MS = 6 * HOUR_MS
_POLL_BUDGET_MS = 25_000
_COPY_TRUSTED_MS = 7 * DAY_MS  # Well within the shortest `retention_days`.
_PAGE_SIZES = 100, 30  # Pages of 100 jobs can time out every time where 30 work.


class _Jobs(Struct):
    jobs: list[WorkflowJob]
    total_count: int = 0


class _Runs(Struct):
    workflow_runs: list[Raw]


class Runs:
    def __init__(
        self,
        client: GitHubClient,
        files: Files,
        ingest: Ingest,
        others: Others,
        records: Records,
        cache: Cache,
        clock: Clock,
    ) -> None:
        self._client = client
        self._files = files
        self._ingest = ingest
        self._others = others
        self._records = records
        self._cache = cache
        self._clock = clock

    def jobs_changed(self, commit: Commit, jobs: Sequence[WorkflowJob]) -> None:
        """All of one attempt."""
        job, told = jobs[0], to_run_jobs(jobs)
        runs, key = [], _stored_key(commit, job.run_id, job.run_attempt)
        # No webhook of a run says that it awaits an environment.
        is_held = any(each.status == "waiting" for each in jobs)
        with suppress(CacheDown):
            if not is_held and self._cache.exists(key):
                return self._ingest.record_runs(commit, [], told)
        stored = self.stored(commit, job.run_id)
        if is_held or not stored.attempt(job.run_attempt):
            run = self.attempt(commit, job.run_id, job.run_attempt)
            runs.append(self._described(commit, run, stored))
        self._ingest.record_runs(commit, runs, told)
        return self._remember(commit, job.run_id, job.run_attempt)

    def run_changed(
        self,
        commit: Commit,
        run: WorkflowRun,
        workflow: WorkflowRecord | None = None,
        guard: PresubmitGuard | None = None,
    ) -> list[WorkflowJob]:
        """Returns its jobs, if they were listed. Nothing is asked about a run that cannot count."""
        run = run if run.path else self.attempt(commit, run.id, run.run_attempt)
        plan, told, number = guard.plan if guard else NO_PLAN, to_run(run), run.run_attempt
        listed: tuple[list[Run], list[WorkflowJob]] = [], []
        if may_count(told, plan):
            stored = self._in_copy(guard, run.id) or self.stored(commit, run.id)
            told = self._described(commit, run, stored, workflow)
            if told.latest.phase is Phase.ENDED and _is_open(stored, number):
                # The API can lag behind the webhook, so it is asked whether the run has ended. A
                # success needs no such call if a list that has each job of the file has them all.
                jobs = plan.file_of(stored.merged(told)).jobs
                is_plain = jobs and all(each.is_listed_at_once for each in jobs)
                at_hand = run if is_plain and told.latest.conclusion is Status.SUCCEEDED else None
                with suppress(GitHubError):  # A poll tries again.
                    listed = self._list(commit, stored.merged(told), guard, number, at_hand)
        self._ingest.record_runs(commit, [told, *listed[0]], self._unstored(listed[1], guard))
        self._remember(commit, run.id, number)
        return listed[1]

    def jobs_of(self, commit: Commit, id: int, number: int) -> list[WorkflowJob]:
        return [*_of_attempt(self._job_pages(commit, id, number), number).values()]

    def of_commit(self, commit: Commit) -> list[WorkflowRun]:
        """The latest attempt of each."""
        pages = self._client.pages(commit.repo, "actions/runs", _Runs, head_sha=commit.sha)
        return [run for page in pages for run in _readable(page, commit)]

    def of_branch(self, commit: Commit, branch: str, **filters: str) -> list[WorkflowRun]:
        """The newest 100 on this branch of the commit's."""
        pages = self._client.pages(commit.repo, "actions/runs", _Runs, branch=branch, **filters)
        return _readable(next(pages), commit)

    def catch_up(self, guard: PresubmitGuard, runs: Sequence[WorkflowRun]) -> None:
        """Store what is missing of these runs. Raises, once it has tried them all, if something
        that the guard needs of one of them may still be missing."""
        commit, stop_at = guard.commit, self._clock.now_ms() + _POLL_BUDGET_MS
        copy = self._copy(guard) or self._records.runs(commit)
        known = {each.id: each for each in copy if isinstance(each, Run)}
        pairs = [(run, known.get(run.id, Run(run.id))) for run in runs]
        failure = None
        for run, stored in sorted(pairs, key=lambda p: bool(p[1].attempt(p[0].run_attempt))):
            try:
                if self._clock.now_ms() < stop_at:
                    self.record(guard, run, stored)
                elif not stored.attempt(run.run_attempt):
                    raise GitHubError("too many runs for one poll", self._clock.now_ms())
            except GitHubError as error:
                log.warning("github.failed", commit, run_id=run.id, cause=error)
                failure = error if error.is_temporary else failure
        if failure:
            raise failure

    def record(self, guard: PresubmitGuard, run: WorkflowRun, stored: Run) -> None:
        """With the jobs of each attempt that is not sealed. Those of a run that cannot count are
        asked for only if it has gone wrong, since the check then names them."""
        told = to_run(run)
        has_failed = told.latest.conclusion and told.latest.conclusion.went_wrong
        is_of_use = has_failed or may_count(told, guard.plan)
        told = self._described(guard.commit, run, stored) if is_of_use else told
        runs = [told]
        jobs: list[WorkflowJob] = []
        failure = None
        for number in (
            n for n in range(1, run.run_attempt + 1) if is_of_use and _is_open(stored, n)
        ):
            at_hand = run if number == run.run_attempt else None
            try:
                listed = self._list(guard.commit, stored.merged(told), guard, number, at_hand)
                runs, jobs = runs + listed[0], jobs + listed[1]
            except GitHubError as error:
                failure = error
        if jobs or _adds_to(stored, runs):
            is_running = all(each.latest.phase < Phase.ENDED for each in runs)
            self._ingest.record_runs(guard.commit, runs, self._unstored(jobs, guard, is_running))
        # A verdict that stands without these jobs is not held up for them.
        if failure and guard.verdict is Verdict.PENDING and not guard.is_obsolete:
            raise failure

    def _list(
        self,
        commit: Commit,
        known: Run,
        guard: PresubmitGuard | None,
        number: int,
        run: WorkflowRun | None = None,
    ) -> tuple[list[Run], list[WorkflowJob]]:
        """An attempt and its jobs."""
        id, asked = known.id, self._clock.now_ms()
        try:
            run = run or self.attempt(commit, id, number)
            pages = self._job_pages(commit, id, number)
        except GitHubError as error:
            log.warning("github.failed", commit, run_id=id, cause=error)
            raise
        jobs = _of_attempt(pages, number)
        if len(jobs) < pages[-1].total_count:  # The list moved between its pages.
            return [], []
        self._others.record(commit, to_check_runs(jobs.values()))
        attempt = replace(known, attempts=to_run(run).attempts)
        stored = (e for e in self._copy(guard) if isinstance(e, RunJob) and e.run_id == id)
        heard_of = (job.name for job in stored if any(e.attempt == number for e in job.executions))
        plan = guard.plan if guard else NO_PLAN
        is_whole = lag.is_whole(attempt, to_run_jobs(jobs.values()), plan, asked, heard_of)
        ids = [id for id, job in jobs.items() if job.is_a_job]
        job_list = JobList(max(ids, default=0), len(ids))
        return [to_run(run, is_whole, asked if jobs else 0, job_list)], list(jobs.values())

    def _copy(self, guard: PresubmitGuard | None) -> Sequence[Record]:
        """The guard's copy of the records, unless it is so old that they may be being removed."""
        is_recent = guard and guard.updated > self._clock.now_ms() - _COPY_TRUSTED_MS
        return (guard.records or ()) if guard and is_recent else ()

    def _in_copy(self, guard: PresubmitGuard | None, id: int) -> Run | None:
        return next((e for e in self._copy(guard) if isinstance(e, Run) and e.id == id), None)

    def _unstored(
        self, jobs: Iterable[WorkflowJob], guard: PresubmitGuard | None, is_running: bool = False
    ) -> list[RunJob]:
        """Without what the guard's copy has. A result there is in Firestore. An unfinished job
        there may be in Redis alone, so it is left out only while its run goes on."""
        copy = {each.key: each for each in self._copy(guard) if isinstance(each, RunJob)}

        def is_known(job: RunJob) -> bool:
            old, is_final = copy.get(job.key), all(e.status.is_final for e in job.executions)
            may_skip = is_final or is_running
            return may_skip and old is not None and old.merged(job.brief()) == old

        return [job for job in to_run_jobs(jobs) if not is_known(job)]

    def _remember(self, commit: Commit, id: int, number: int) -> None:
        with suppress(CacheDown):
            self._cache.put(_stored_key(commit, id, number), b"1", _STORED_TTL_MS)

    def _job_pages(self, commit: Commit, id: int, number: int) -> list[_Jobs]:
        path = f"actions/runs/{id}/attempts/{number}/jobs"
        try:
            return list(self._client.pages(commit.repo, path, _Jobs, per_page=_PAGE_SIZES[0]))
        except GitHubError as error:
            if not error.is_temporary:
                raise
            return list(self._client.pages(commit.repo, path, _Jobs, per_page=_PAGE_SIZES[1]))

    def _described(
        self, commit: Commit, run: WorkflowRun, stored: Run, workflow: WorkflowRecord | None = None
    ) -> Run:
        """The run with its workflow's names, and the outline of the commit's own file."""
        told = to_run(run)
        if stored.names:
            # Of a workflow with no file here, such as a ruleset's, only a webhook tells the name.
            is_news = workflow and not stored.outline.jobs
            return replace(told, names=_names([workflow.name] if workflow and is_news else []))
        tree = self._files.tree(commit.repo, commit.sha)
        read = cache(partial(workflow_if_readable, partial(self._files.blob, commit.repo), tree))
        file = read(told.path)
        names = [file.name or told.path] if file else []
        if not file:
            path = f"actions/workflows/{run.workflow_id}"
            workflow = workflow or self._client.find(commit.repo, path, WorkflowRecord)
            names += [workflow.name] if workflow else []
        # The base may have renamed the workflow. But `run-name` puts a title here, which a
        # pull request's author can choose.
        if run.name and run.display_title not in (None, run.name):
            names.append(run.name)
        return replace(told, names=_names(names), outline=outline_in_full(told.path, read))

    def stored(self, commit: Commit, id: int) -> Run:
        return self._records.read(commit, [Run(id)])[0].value

    def attempt(self, commit: Commit, id: int, number: int) -> WorkflowRun:
        return self._client.get(commit.repo, f"actions/runs/{id}/attempts/{number}", WorkflowRun)


def _readable(page: _Runs, commit: Commit) -> list[WorkflowRun]:
    """One that cannot be understood spoils no other."""
    runs = []
    for each in page.workflow_runs:
        try:
            runs.append(msgspec.json.decode(each, type=WorkflowRun))
        except msgspec.ValidationError as error:
            log.warning("github.failed", commit, cause=f"a run cannot be read: {error}")
    return runs


def _of_attempt(pages: Iterable[_Jobs], number: int) -> dict[int, WorkflowJob]:
    return {job.id: replace(job, run_attempt=number) for page in pages for job in page.jobs}


def _is_open(stored: Run, number: int) -> bool:
    attempt = stored.attempt(number)
    return attempt is None or attempt.phase is not Phase.SEALED


def _adds_to(stored: Run, accounts: Iterable[Run]) -> bool:
    return any(stored.merged(each) != stored for each in accounts)


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(normal(cut(name, limits.NAME_BYTES)) for name in names))


def _stored_key(commit: Commit, run_id: int, attempt: int) -> str:
    """Set once that attempt is in Firestore, to save its jobs a read."""
    return f"github_run_stored:{commit.key}:{run_id}:{attempt}"
