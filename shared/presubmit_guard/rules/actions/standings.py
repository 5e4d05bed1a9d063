"""Turns a workflow's judged runs into `Standing`s, the form that API reports take too."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

from msgspec.structs import replace

from presubmit_guard.rules.actions.cancelled_skips import may_pass_over_a_cancellation
from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.actions.result import WHOLE_RUN, Date, Result
from presubmit_guard.rules.actions.scope import Scope
from presubmit_guard.rules.actions.skips import may_depend_on_the_event
from presubmit_guard.rules.actions.tries import failures_among, failures_since_a_pass, retries_spent
from presubmit_guard.rules.actions.workflow import Workflow, is_open, results_for
from presubmit_guard.rules.model.job import ACTIONS, Lane, key_of
from presubmit_guard.rules.model.note import Note, Why
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.run import Phase, Run, attempt_ref
from presubmit_guard.rules.model.standing import Outcome, Standing, Wait
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import name_some, normal

_MOST_CAUSES = 10
# The status to show when a bad one does not count: Neutral for a failure with `continue-on-error`,
# Skipped for a cancelled job whose `if` was false anyway.
_IF_NOT_COUNTED = {Outcome.PASSED: Status.NEUTRAL, Outcome.SKIPPED: Status.SKIPPED}


class Standings:
    def __init__(
        self,
        workflow: Workflow,
        rule_of: Callable[[str], JobRule],
        has_entry: Callable[[str], bool],
        scope: Scope,
        overridden: Mapping[str, Collection[int]],
    ) -> None:
        """`rule_of` and `has_entry` take a job's name as its run lists it. `overridden` has the
        keys of each job's overridden attempts, by the normal form of its name in the plan."""

        def counts(run: Run, job: str) -> bool:
            rule, key = rule_of(job), key_of(_lane(run), attempt_ref(run.id, run.latest.number))
            is_excused = rule.allow_failure or key in overridden.get(normal(rule.name), ())
            return has_entry(job) and not is_excused

        self.runs = workflow.runs
        self.open_runs = [each for each in self.runs if is_open(each, partial(counts, each.run))]
        self._workflow = workflow
        self._rule_of, self._has_entry = rule_of, has_entry
        self._scope = scope

    def job_names(self) -> list[str]:
        """The jobs of each run's latest attempt. An open run adds those of its earlier attempts,
        since GitHub may not have listed them again yet."""
        names = chain(*(run.by_name for run in self.runs), *(run.jobs for run in self.open_runs))
        return [name for name in dict.fromkeys(names) if name != WHOLE_RUN]

    def of_workflow(self) -> list[Standing]:
        """The workflow's own entry, which is pending while a run is open. A failed job fails its
        own entry, not this one."""
        own = [each for run in self.runs for each in run.by_name.get(WHOLE_RUN, ())]
        found = self._unresolved(own) + [self._waiting(run, WHOLE_RUN) for run in self.open_runs]
        if found or not self.runs:
            return found
        last = max(self.runs, key=lambda run: (run.really_ran, run.run.latest.started))
        status = Status.SUCCEEDED if last.really_ran else Status.SKIPPED
        return [self._standing_of(Result(last, WHOLE_RUN, status, Outcome.PASSED))]

    def of_discovered(self, name: str) -> list[Standing]:
        """A job that `stages` does not name. It can pass while another run is open, because the
        workflow's entry keeps the guard pending."""
        results = [each for run in self.runs for each in run.by_name.get(name, ())]
        awaited_runs = (run for run in self.open_runs if name in run.jobs)
        return self._judged(results) or [self._waiting(run, name) for run in awaited_runs]

    def of_named(self, name: str, copies: int = 1) -> list[Standing]:
        """A job in `stages` waits for each open run in which it has no result yet. GitHub cuts
        names at 100 characters, so several planned jobs may be listed under one name. `copies` is
        how many."""
        results: list[Result] = []
        awaited_runs = []
        for run in self.runs:
            own = results_for(name, run)
            is_complete = len(own) >= max(copies, len(run.places.of(name)))
            is_settled = (e.began and not may_pass_over_a_cancellation(e) for e in own)
            if run in self.open_runs and not (is_complete and all(is_settled)):
                awaited_runs.append(run)
            if len(own) >= copies or not all(each.outcome is Outcome.PASSED for each in own):
                results += own
        found = self._judged(results)
        waiting = {each.run_id for each in found if not each.is_final}
        found += (self._waiting(run, name) for run in awaited_runs if run.run.id not in waiting)
        return [each for each in found if not (awaited_runs and each.outcome is Outcome.SKIPPED)]

    def never_created(self) -> Standing:
        last = max(self.runs, key=lambda run: run.run.latest.started)
        failed = self._standing_of(Result(last, WHOLE_RUN, Status.INFRA_FAILURE, Outcome.FAILED))
        note = Note(Why.NOT_CREATED, name_some([*filter(None, last.by_name)], 8, quote=str))
        return replace(failed, note=note, is_retryable=False)

    def _judged(self, results: Sequence[Result]) -> list[Standing]:
        """The first of these that is not empty:

        1. Each result that is unresolved or running, and the latest pass of each other lane.
        2. Each lane's latest skip.
        3. Each lane's latest echo, as a pass, since other runs have resolved what it stood for.
        """
        found = self._unresolved(results)
        for each in results[::-1]:  # The newest run is the first to be given a retry.
            if each.outcome is Outcome.RUNNING:
                found.append(self._standing_of(each))
            elif each.outcome is Outcome.ECHO:
                found += self._echoed(each)
        in_order = sorted(results, key=lambda each: each.date)
        taken = {each.lane.event for each in found}

        def latest(outcome: Outcome) -> list[Result]:
            by_lane = {each.owner.event: each for each in in_order if each.outcome is outcome}
            return [each for event, each in by_lane.items() if event not in taken]

        found += map(self._standing_of, latest(Outcome.PASSED))
        echoes = latest(Outcome.ECHO)
        mended = (
            replace(e, outcome=Outcome.PASSED, status=Status.NEUTRAL, why=None) for e in echoes
        )
        return found or [*map(self._standing_of, latest(Outcome.SKIPPED) or mended)]

    def _unresolved(self, results: Sequence[Result]) -> list[Standing]:
        """The failures that are not cleared, and the owed results that are not paid.

        Usually a lane gives only its latest failure and its latest owed result, since a pass in
        that run also resolves the earlier ones. Where it might not, every run gives its own.
        """
        latest = {}
        wrong = (each for each in results if each.outcome >= Outcome.OWED)
        for each in sorted(wrong, key=_recency):
            if self._workflow.stands(each, self._rule_of(each.name).skip_clears):
                stands_alone = self._scope.has_had_two_bases or _needs_its_own_rerun(each)
                latest[each.owner if stands_alone else each.owner.event, each.outcome] = each
        return [self._unresolved_standing(each, results) for each in latest.values()]

    def _unresolved_standing(self, result: Result, results: Sequence[Result]) -> Standing:
        standing = self._standing_of(result)
        if open_run := self._run_that_may_change(result):
            waiting = self._waiting(open_run, result.name)
            return replace(waiting, lane=standing.lane, ref=standing.ref, tries=standing.tries)
        lane = (each for each in results if each.owner.event == result.owner.event)
        since = {each.outcome for each in lane if each.date > result.date}
        if result.outcome is Outcome.FAILED and Outcome.SKIPPED in since:
            return replace(standing, note=Note(Why.SKIPPED_SINCE))
        if self._scope.has_had_two_bases and Outcome.PASSED in since:
            return replace(standing, note=Note(Why.OTHER_BASE))
        return standing

    def _run_that_may_change(self, result: Result) -> JudgedRun | None:
        """Rule 1: the open run that could still change this failed or owed result. A failure waits
        for its own run only if it may have `continue-on-error` or may prove displaced."""
        run, is_cancelled = result.owner, not result.has_failed_by_itself
        if run in self.open_runs and (
            result.outcome is Outcome.OWED
            or any(job.may_continue for job in result.outlines)
            or (is_cancelled and run.file.may_displace)
        ):
            return run
        for other in self._workflow.runs_that_could_make_up(result):
            own = other.by_name.get(result.name)
            if other in self.open_runs and not (own and all(each.really_ran for each in own)):
                return other
        return None

    def _echoed(self, summary: Result) -> Iterator[Standing]:
        """A summary job stands or falls with the jobs that it needs."""
        if summary.owner in self.open_runs and not summary.began:
            yield self._waiting(summary.owner, summary.name)
            return
        for cause in (each for each in summary.blockers if each.outcome is not Outcome.ECHO):
            rule = self._rule_of(cause.name)
            for own in self._unresolved([cause]):
                status = own.status if summary.status.always_passes else summary.status
                echo = replace(own, echoes=rule.name, status=status, note=Note(Why.ECHO, rule.name))
                # The summary's tries count for the cause only if both come from the same attempt.
                if cause.attempt == summary.attempt:
                    echo = replace(echo, tries=max(own.tries, self._tries(summary)))
                if rule.allow_failure:
                    yield replace(echo, outcome=Outcome.PASSED, status=Status.NEUTRAL)
                elif self._has_entry(cause.name):  # Retry or excuse that job, not the summary.
                    causes = own.causes or {rule.name: own.url}
                    yield replace(echo, causes=causes, is_retryable=False, is_excusable=False)
                elif cause.outcome is Outcome.OWED:
                    # It has no log, so its retry goes by the failures that blocked it.
                    failures = failures_among(cause.blockers)
                    if failures and self._scope.may_retry(cause.owner.run):
                        echo = replace(echo, is_retryable=True)
                    yield replace(echo, failures=failures, uncleared=failures)
                else:
                    yield replace(echo, is_excusable=own.is_excusable and not rule.never_quarantine)

    def _waiting(self, run: JudgedRun, name: str) -> Standing:
        """A pending standing: the run has yet to create this job, or to end."""
        status = Status.IN_PROGRESS if name == WHOLE_RUN else Status.NEW
        return self._standing_of(Result(run, name, status, Outcome.RUNNING))

    def _standing_of(self, result: Result) -> Standing:
        judged, run, status = result.owner, result.owner.run, result.status
        lane = [each for each in self.runs if each.event == run.event]
        wait, causes = self._wait(result), self._causes(result)
        note = Note(result.why, next(iter(causes), "")) if result.why else None
        has_failed = result.outcome is Outcome.FAILED
        failures = failures_among(judged.by_name.get(result.name, ())) if has_failed else []
        earlier = failures_since_a_pass(lane, result.name) if has_failed else []
        return Standing(
            lane=_lane(run),
            ref=attempt_ref(run.id, result.attempt),
            outcome=result.outcome,
            status=_IF_NOT_COUNTED.get(result.outcome, status) if status.went_wrong else status,
            wait=wait,
            tries=self._tries(result),
            started=run.latest.started,
            note=Note(Why.APPROVAL) if wait is Wait.PERSON else note,
            url=_url(result),
            is_retryable=status is not Status.SKIPPED and self._scope.may_retry(run),
            is_infra=status is Status.INFRA_FAILURE
            or result.got_no_runner
            or (has_failed and _seems_to_have_hung(result)),
            is_excusable=has_failed
            and result.began
            and (status.is_failure or result.may_have_timed_out),
            is_first=len(lane) == 1 and run.latest.number == 1,
            run_id=run.id,
            name_in_run=result.name,
            job_started=result.listed.started if result.listed else None,
            causes=causes,
            failures=failures,
            uncleared=list(dict.fromkeys(earlier + failures)),
        )

    def _tries(self, result: Result) -> int:
        """The retries of a draft's runs are counted apart from those of later ones."""
        own = result.owner.event, result.owner.may_test_less
        alike = (each for each in self.runs if (each.event, each.may_test_less) == own)
        return 1 + sum(retries_spent(each, result) for each in alike)

    def _wait(self, result: Result) -> Wait:
        if result.outcome is not Outcome.RUNNING:  # A re-run can start only once the runs are over.
            return Wait.RUN if self.open_runs else Wait.REPORT
        phase = result.owner.run.latest.phase
        if phase is Phase.AWAITING_APPROVAL and not (result.listed and result.status.rank):
            return Wait.PERSON
        if phase is Phase.ENDED:  # Its jobs could not be listed yet.
            return Wait.REPORT
        return Wait.RUNNER if result.listed else Wait.RUN

    def _causes(self, result: Result) -> dict[str, str | None]:
        """The failed jobs that kept an owed job from running. If none failed, the cancelled jobs at
        the start of its chain of `needs`."""
        needed = result.blockers if result.outcome is Outcome.OWED else ()
        roots = [each for each in needed if each.outcome is Outcome.FAILED] or [
            each for each in needed if each.outcome is Outcome.OWED and not each.blockers
        ]
        standing = filter(self._workflow.stands, roots[:_MOST_CAUSES])
        return {self._rule_of(each.name).name: _url(each) for each in standing}


def _lane(run: Run) -> Lane:
    return Lane(ACTIONS, run.path, run.event)


def _needs_its_own_rerun(result: Result) -> bool:
    """Whether re-running another run of the lane might leave this result standing.

    - It is owed, and its `if` reads the event or the actor. The other run may skip it.
    - It failed, and two jobs are called `lint`. Both must pass again to clear it, but the other
      run's re-run repeats only the one that failed there.
    """
    if result.outcome is Outcome.OWED:
        return may_depend_on_the_event(result)
    return len(result.owner.by_name[result.name]) > 1


def _recency(result: Result) -> tuple[bool, int, Date, bool]:
    """A sort key, newest last. Failures are ordered by when they ended, not by when their runs
    began. Only the last is kept, so an excuse for an earlier one cannot hide a newer one."""
    twins = result.owner.by_name[result.name] if result.outcome is Outcome.FAILED else ()
    ended = max((each.listed.ended or 0 for each in twins if each.listed), default=0)
    return result.date.tests_in_full, ended, result.date, result.status.is_failure


def _url(result: Result) -> str | None:
    return result.listed.url if result.listed and result.began else result.owner.run.url


def _seems_to_have_hung(job: Result) -> bool:
    """It reached its `timeout-minutes`, or it was cancelled and no real job of its run has failed.
    So `retry_on: infra` also retries a job that was cancelled by hand."""
    own = (each for each in job.owner.results if each.outcome is not Outcome.ECHO)
    return job.has_timed_out or not any(each.status.is_failure for each in own)
