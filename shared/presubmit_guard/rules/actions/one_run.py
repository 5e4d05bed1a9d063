"""Step 2 of the judge: give each job of a run its outcome, from the run's latest attempt."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property, partial

from msgspec.structs import replace

from presubmit_guard.rules.actions.displacement import is_displaced_by
from presubmit_guard.rules.actions.drafts import NEVER_A_DRAFT, Draft
from presubmit_guard.rules.actions.echoes import settle_summary, sums_up_unknown_results
from presubmit_guard.rules.actions.expressions import Context
from presubmit_guard.rules.actions.names import Places
from presubmit_guard.rules.actions.never_created import never_created
from presubmit_guard.rules.actions.outline import cannot_run
from presubmit_guard.rules.actions.result import SHORTEST_TIMEOUT_MS, WHOLE_RUN, Result
from presubmit_guard.rules.model.note import Why
from presubmit_guard.rules.model.outline import Outline
from presubmit_guard.rules.model.run import Phase, Run, RunExecution, RunJob
from presubmit_guard.rules.model.standing import Outcome
from presubmit_guard.rules.model.status import Status

_TIMEOUT_SLACK_MS = 5000  # GitHub's timer starts a moment before the job's `started_at`.


class JudgedRun:
    def __init__(
        self,
        run: Run,
        jobs: Mapping[str, RunJob],
        file: Outline,
        context: Context,
        others: Sequence[Run] = (),
        is_expected: bool = True,
        draft: Draft = NEVER_A_DRAFT,
    ) -> None:
        """`file` is the one that GitHub used, and `others` are the runs of that file that began."""
        self.run, self.jobs, self.file, self.context = run, jobs, file, context
        self.event, self.conclusion = run.event, run.latest.conclusion
        self.places = Places(file)
        self.calls = self.places.calls
        self.cannot_run = cannot_run(file, context)
        self.results = [
            self._as_listed(name, each)
            for name, job in jobs.items()
            for each in job.executions
            if each.attempt == run.latest.number
        ]
        self.unlisted = self.places.unlisted(each.name for each in self.results)
        # The id and the event of each run that may have displaced it.
        self.displaced_by = {each.id: each.event for each in others if is_displaced_by(self, each)}
        self._at: dict[frozenset[int], list[Result]] = {}
        self._judge(owes_unlisted_jobs=is_expected or not self.displaced_by)
        self.by_name: dict[str, list[Result]] = {}
        for each in self.results:
            self.by_name.setdefault(each.name, []).append(each)
        self.may_be_of_a_draft = draft.may_have_been_seen_by(
            run, others, file, context, self._skipped(), self.unlisted
        )
        # Only a workflow that runs again once the pull request is ready would test less before.
        self.may_test_less = (
            self.may_be_of_a_draft and run.event in self.likely_file.events_on_ready
        )

    def results_at(self, places: frozenset[int]) -> list[Result]:
        """The results of these jobs of the file, with each leg of a matrix."""
        if places not in self._at:
            found = {index for at in places for index in self._indexes_at.get(at, ())}
            self._at[places] = [self.results[index] for index in sorted(found)]
        return self._at[places]

    def results_like(self, name: str) -> list[Result]:
        """Those of the same job of the file: for `test (linux)`, every leg of `test`. For a call,
        each of its jobs, and the other way round."""
        return self.results_at(self.calls.overlapping(self.places.of(name)))

    @cached_property
    def earlier_attempts(self) -> list["JudgedRun"]:
        """Each judged alone, as if it were the latest."""
        attempts = self.run.attempts
        runs = (replace(self.run, attempts=attempts[:n]) for n in range(1, len(attempts)))
        judged = [JudgedRun(run, self.jobs, self.file, self.context) for run in runs]
        for each in judged:
            each.may_test_less = self.may_test_less
        return judged

    @cached_property
    def really_ran(self) -> bool:
        return any(each.really_ran for each in self.results)

    @property
    def likely_file(self) -> Outline:
        """If the file that GitHub used cannot be told, the head's is the next best."""
        return self.file if self.file.jobs else self.run.outline

    def _as_listed(self, name: str, listed: RunExecution) -> Result:
        job = Result(self, name, listed.status, places=self.places.of(name), listed=listed)
        job.leg = self.places.leg_of(name)
        if self.run.latest.phase is Phase.SEALED and not job.status.is_final:
            job.status = self.conclusion or job.status  # GitHub has left it running.
        # GitHub lists a job that reaches its `timeout-minutes` as cancelled.
        if job.status is Status.CANCELLED and listed.started and listed.ended:
            took_ms = listed.ended - listed.started + _TIMEOUT_SLACK_MS
            limits = [each.timeout_ms for each in job.outlines]
            job.has_timed_out = any(took_ms >= each for each in limits if each)
            job.may_have_timed_out = any(took_ms >= (e or SHORTEST_TIMEOUT_MS) for e in limits)
        return job

    @cached_property
    def _indexes_at(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for index, each in enumerate(self.results):
            for at in each.places:
                found.setdefault(at, []).append(index)
        return found

    def _skipped(self) -> frozenset[int]:
        """The places of the jobs that were skipped whole, with nothing wrong before them."""
        skips = (each for each in self.results if each.outcome is Outcome.SKIPPED)
        others = (each for each in self.results if each.outcome is not Outcome.SKIPPED)
        skipped, run = (frozenset(at for e in some for at in e.places) for some in (skips, others))
        return self.calls.overlapping(skipped) - self.calls.overlapping(run)

    def _judge(self, owes_unlisted_jobs: bool) -> None:
        is_sealed = self.run.latest.phase is Phase.SEALED
        went_wrong = is_sealed and self.conclusion is not None and self.conclusion.went_wrong
        if went_wrong and owes_unlisted_jobs:
            self.results += never_created(self)
        wrong = [each for each in self.results if self._went_wrong(each)]
        if went_wrong and not wrong:  # No job shows the fault, so any skipped job may be owed.
            wrong = [Result(self, WHOLE_RUN, Status.CANCELLED)]
        self._give_outcomes(wrong)
        for summary in (each for each in self.results if wrong and each.is_summary):
            settle_summary(summary)
        has_failed = went_wrong and self.conclusion is not Status.CANCELLED
        if has_failed and not any(map(_explains_a_failed_run, self.results)):
            self._add_own_failure()

    def _give_outcomes(self, wrong: Sequence[Result]) -> None:
        needed = cache(partial(_among, wrong))
        failed_legs = cache(partial(self._failed_legs_among, wrong))
        for job in (each for each in self.results if each.name != WHOLE_RUN):
            is_cancelled = job.status is Status.CANCELLED
            legs = failed_legs(job.places, job.began) if is_cancelled else []
            blockers = legs or (job.in_its_leg(needed(self._may_need(job))) if wrong else [])
            # The jobs of a call that was not read may each need the others, but none blocks itself.
            job.blockers = () if blockers == [job] else blockers
            job.outcome, job.why = self._outcome(job, bool(legs))

    def _add_own_failure(self) -> None:
        """The run has failed with no failed job. That is also why it never created its others."""
        own = Result(self, WHOLE_RUN, Status.INFRA_FAILURE, Outcome.FAILED, Why.RUN_FAILED)
        for job in (e for e in self.results if not e.listed and e.outcome is Outcome.OWED):
            job.status, job.why, job.blockers = own.status, own.why, [own]
        self.results.append(own)

    def _outcome(self, job: Result, is_beside_a_failure: bool) -> tuple[Outcome, Why | None]:
        """The first that fits. `is_beside_a_failure`: it was cancelled, and another leg failed."""
        if job.is_ruled_out:
            return Outcome.SKIPPED, None
        if not job.status.is_final or sums_up_unknown_results(job):
            return Outcome.RUNNING, None
        if job.status.always_passes or self._is_forgiven(job):
            return Outcome.PASSED, None
        if job.status is Status.SKIPPED and not (job.blockers or self._was_cut_off(job)):
            return Outcome.SKIPPED, None
        if job.blockers and job.is_summary:
            return Outcome.ECHO, Why.ECHO
        if job.status.is_failure:
            return Outcome.FAILED, None
        if job.has_timed_out:
            return Outcome.FAILED, Why.TIMEOUT_MINUTES
        if self.displaced_by:
            return Outcome.OWED, Why.DISPLACED
        if is_beside_a_failure:
            return Outcome.OWED, Why.FAIL_FAST
        if not job.began:
            return Outcome.OWED, Why.BLOCKED if job.blockers else Why.NEVER_RAN
        return Outcome.FAILED, None  # It was cancelled by hand.

    def _is_forgiven(self, job: Result) -> bool:
        """It failed with `continue-on-error`."""
        always_continues = all(each.continues_on_error for each in job.outlines)
        return job.status.is_failure and (self.conclusion is Status.SUCCEEDED or always_continues)

    def _went_wrong(self, job: Result) -> bool:
        has_gone_wrong = job.status.went_wrong or self._was_cut_off(job)
        return has_gone_wrong and not (self._is_forgiven(job) or job.is_ruled_out)

    def _was_cut_off(self, job: Result) -> bool:
        """Its run was cancelled just as its turn came."""
        return self.conclusion is Status.CANCELLED and job.is_skipped_for_no_reason

    def _may_need(self, job: Result) -> frozenset[int] | None:
        """None if it may need any job. One that is in a call, and was not found in the called file,
        may need any other of that call."""
        if any(each.needs is None for each in job.outlines):
            return None
        calls = (at for at in job.places if self.file.jobs[at].calls_a_workflow)
        return job.needs | self.calls.with_called(calls)

    def _failed_legs_among(
        self, wrong: Sequence[Result], places: frozenset[int], had_begun: bool
    ) -> list[Result]:
        """The legs that may have set off fail-fast and cancelled this job: those that failed or
        timed out. If none did, but this job had begun and the run failed, it is the legs that no
        runner took. GitHub lists those as cancelled."""
        matrix = self.calls.failing_fast_with(places)
        legs = [each for each in wrong if each.places & matrix]
        failed = [each for each in legs if each.has_failed_by_itself]
        if had_begun and self.conclusion is Status.FAILED and not failed:
            return [each for each in legs if not each.began]
        return failed


def _among(results: Sequence[Result], places: frozenset[int] | None) -> list[Result]:
    """Those that may be in these places."""
    return [each for each in results if places is None or not each.places or each.places & places]


def _explains_a_failed_run(job: Result) -> bool:
    """GitHub also fails a run when no runner takes a job, and lists that job as cancelled."""
    return job.outcome is Outcome.FAILED or bool(
        job.listed and job.outcome is Outcome.OWED and job.status is Status.CANCELLED
    )
