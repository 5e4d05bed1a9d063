"""Storing every Actions run of a commit and its jobs, from webhooks and by asking GitHub.

Whether a run counts is for the fold to say. A job is never stored without its run, and a run is
sealed only together with a whole list of its jobs.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import BadInput, CacheDown
from presubmit_guard.gate.ingest import Ingest
from presubmit_guard.integrations.github.client import API_LAG_MS, GitHubClient, GitHubError
from presubmit_guard.integrations.github.files import Files
from presubmit_guard.integrations.github.payloads import Workflow, WorkflowJob, WorkflowRun
from presubmit_guard.integrations.github.survey import Survey
from presubmit_guard.integrations.github.translate import to_run, to_run_jobs
from presubmit_guard.integrations.times import epoch_ms
from presubmit_guard.plans.workflow_file import read_workflow_file
from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.needs import expands_to
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.proposal import USE_BASE_FILE
from presubmit_guard.rules.model.run import UNKNOWN_BASE, DeclaredJob, Phase, Run, is_cut
from presubmit_guard.rules.text import cut, normal
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.records import Records

_STORED_TTL_MS = 6 * 3600 * 1000
_POLL_BUDGET_MS = 25_000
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
        records: Records,
        cache: Cache,
        clock: Clock,
    ) -> None:
        self._client = client
        self._files = files
        self._ingest = ingest
        self._records = records
        self._cache = cache
        self._clock = clock

    def jobs_changed(self, commit: Commit, jobs: Sequence[WorkflowJob]) -> None:
        """All of one attempt."""
        job, told = jobs[0], to_run_jobs(jobs, listed=False)
        runs, key = [], _stored_key(commit, job.run_id, job.run_attempt)
        # No webhook of a run says that it awaits an environment.
        is_held = any(each.status == "waiting" for each in jobs)
        with suppress(CacheDown):
            if not is_held and self._cache.exists(key):
                return self._ingest.record_runs(commit, [], told)
        stored = self.stored(commit, job.run_id)
        if is_held or not stored.attempt(job.run_attempt):
            run = self._ask(commit, job.run_id, job.run_attempt)
            runs.append(self._described(commit, run, stored))
        self._ingest.record_runs(commit, runs, told)
        with suppress(CacheDown):
            self._cache.put(key, b"1", _STORED_TTL_MS)
        return None

    def run_changed(
        self, commit: Commit, run: WorkflowRun, workflow: Workflow | None
    ) -> list[WorkflowJob]:
        """Returns its jobs, if they were listed."""
        run = run if run.path else self._ask(commit, run.id, run.run_attempt)
        stored = self.stored(commit, run.id)
        told = self._described(commit, run, stored, workflow)
        listed: tuple[list[Run], list[WorkflowJob]] = [], []
        if told.attempts[0].phase is Phase.ENDED and _is_open(stored, run.run_attempt):
            # The API can lag behind the webhook, so only its own word seals its list.
            listed = self._list(commit, stored.merged(told), run.run_attempt)
        self._ingest.record_runs(commit, [told, *listed[0]], to_run_jobs(listed[1], listed=True))
        return listed[1]

    def jobs_of(self, commit: Commit, id: int, number: int) -> list[WorkflowJob]:
        return [*_of_attempt(self._job_pages(commit, id, number), number).values()]

    def of_commit(self, commit: Commit) -> list[WorkflowRun]:
        """The latest attempt of each. One that cannot be understood spoils no other."""
        runs = []
        for page in self._client.pages(commit.repo, "actions/runs", _Runs, head_sha=commit.sha):
            for each in page.workflow_runs:
                try:
                    runs.append(msgspec.json.decode(each, type=WorkflowRun))
                except msgspec.ValidationError as error:
                    log.warning("github.failed", commit, cause=f"a run cannot be read: {error}")
        return runs

    def catch_up(self, survey: Survey, runs: Sequence[WorkflowRun]) -> int | None:
        """Store what is missing of these runs, and say when to ask again, if it was too early.
        Raises, once it has tried them all, if one of them is still not stored at all, or may be
        running a job again and could not be listed."""
        commit, stop_at = survey.commit, self._clock.now_ms() + _POLL_BUDGET_MS
        known = {run.id: run for run in self._records.runs(commit)}  # With any since deleted.
        lanes = {id: (run.workflow_id, run.event) for id, run in known.items()}
        lanes |= {run.id: (run.workflow_id, run.event) for run in runs}
        in_lane = Counter(lanes.values())
        failure, again = None, None
        pairs = [(run, known.get(run.id, Run(run.id))) for run in runs]
        for run, stored in sorted(
            pairs, key=lambda pair: bool(pair[1].attempt(pair[0].run_attempt))
        ):
            is_alone = in_lane[run.workflow_id, run.event] == 1
            may_replace = run.event in USE_BASE_FILE and not is_alone
            may_repeat_a_job = run.status != "completed" and (run.run_attempt > 1 or not is_alone)
            # Its bases are kept for good, so the answer must not be from before it was created.
            if may_replace and survey.asked < (known_by := to_run(run).created + API_LAG_MS):
                may_replace, again = False, max(again or 0, known_by)
            try:
                if self._clock.now_ms() < stop_at:
                    is_listed = self.record(commit, run, stored, survey if may_replace else None)
                    if may_repeat_a_job and not is_listed:
                        retry_at = self._clock.now_ms() + API_LAG_MS
                        raise GitHubError("a run in progress could not be listed", retry_at)
                elif may_repeat_a_job or not stored.attempt(run.run_attempt):
                    raise GitHubError("too many runs for one poll", self._clock.now_ms())
            except GitHubError as error:
                log.warning("github.failed", commit, run_id=run.id, cause=error)
                failure = error if error.is_temporary else failure
        if failure:
            raise failure
        return again

    def record(
        self, commit: Commit, run: WorkflowRun, stored: Run, survey: Survey | None = None
    ) -> bool:
        """With the jobs of each attempt that is not sealed. `survey` can tell its bases. Says
        whether the jobs of its latest attempt are known now."""
        told = self._described(commit, run, stored)
        if survey and stored.bases is None:
            told = replace(told, bases=self._bases(survey, run))
        runs = [told]
        jobs: list[WorkflowJob] = []
        is_listed = not _is_open(stored, run.run_attempt)
        for number in range(1, run.run_attempt + 1):
            if _is_open(stored, number):
                listed = self._list(
                    commit, stored.merged(told), number, run if number == run.run_attempt else None
                )
                runs, jobs = runs + listed[0], jobs + listed[1]
                is_listed |= number == run.run_attempt and bool(listed[0])
        if jobs or _adds_to(stored, runs):
            self._ingest.record_runs(commit, runs, to_run_jobs(jobs, listed=True))
        return is_listed

    def _list(
        self, commit: Commit, known: Run, number: int, run: WorkflowRun | None = None
    ) -> tuple[list[Run], list[WorkflowJob]]:
        """An attempt and its jobs, or nothing if GitHub fails. A later poll then tries again."""
        id, asked = known.id, self._clock.now_ms()
        try:
            run = run or self._ask(commit, id, number)
            pages = self._job_pages(commit, id, number)
        except GitHubError as error:
            log.warning("github.failed", commit, run_id=id, cause=error)
            return [], []
        jobs = _of_attempt(pages, number)
        if len(jobs) < pages[-1].total_count:  # The list moved between its pages.
            return [], []
        sealed = all(job.status == "completed" for job in jobs.values())
        # The list may be older than the run's end. It can be believed if it has the file's jobs.
        if asked < epoch_ms(run.updated_at or run.run_started_at) + API_LAG_MS:
            has_no_jobs = run.conclusion in ("startup_failure", "action_required")
            sealed &= has_no_jobs or _has_each(known.declared, jobs.values())
        return [to_run(run, sealed)], list(jobs.values())

    def _job_pages(self, commit: Commit, id: int, number: int) -> list[_Jobs]:
        path = f"actions/runs/{id}/attempts/{number}/jobs"
        try:
            return list(self._client.pages(commit.repo, path, _Jobs, per_page=_PAGE_SIZES[0]))
        except GitHubError as error:
            if not error.is_temporary:
                raise
            return list(self._client.pages(commit.repo, path, _Jobs, per_page=_PAGE_SIZES[1]))

    def _bases(self, survey: Survey, run: WorkflowRun) -> tuple[str, ...] | None:
        try:
            return survey.bases_of(run)
        except GitHubError as error:
            log.warning("github.failed", survey.commit, run_id=run.id, cause=error)
            return None if error.is_temporary else (UNKNOWN_BASE,)

    def _described(
        self, commit: Commit, run: WorkflowRun, stored: Run, workflow: Workflow | None = None
    ) -> Run:
        """The run with its workflow's names, and the `needs` in the commit's own file."""
        told = to_run(run)
        if stored.attempts:
            # Of a workflow with no file here, such as a ruleset's, only a webhook tells the name.
            is_news = workflow and not stored.declared
            return replace(told, names=_names([workflow.name] if workflow and is_news else []))
        file = None
        if blob := self._files.tree(commit.repo, commit.sha).get(told.path):
            with suppress(BadInput):
                file = read_workflow_file(self._files.blob(commit.repo, blob), told.path)
        names = [file.name or told.path] if file else []
        if not file:
            # The repository has one record for all branches, so its name is only second best.
            path = f"actions/workflows/{run.workflow_id}"
            workflow = workflow or self._client.find(commit.repo, path, Workflow)
            names += [workflow.name] if workflow else []
        # The base may have renamed the workflow. But `run-name` puts a title here, which a
        # pull request's author can choose.
        if run.name and run.display_title not in (None, run.name):
            names.append(run.name)
        return replace(told, names=_names(names), declared=file.jobs if file else ())

    def stored(self, commit: Commit, id: int) -> Run:
        return self._records.read(commit, [Run(id)])[0].value

    def _ask(self, commit: Commit, id: int, number: int) -> WorkflowRun:
        return self._client.get(commit.repo, f"actions/runs/{id}/attempts/{number}", WorkflowRun)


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


def _has_each(declared: Sequence[DeclaredJob], jobs: Iterable[WorkflowJob]) -> bool:
    names = Counter(normal(job.name) for job in jobs)
    return all(
        names[written] >= count
        or sum(n for name, n in names.items() if is_cut(name) or expands_to(written, name)) >= count
        for written, count in Counter(job.name for job in declared).items()
    )
