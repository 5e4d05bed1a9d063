"""One workflow file on one commit: its runs, judged, and what the plan asks of its jobs."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial, reduce

from msgspec.structs import replace

from presubmit_guard.rules.actions.awaited import Started, is_a_test, is_optional
from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.actions.result import WHOLE_RUN
from presubmit_guard.rules.actions.scope import Scope
from presubmit_guard.rules.actions.skips import (
    has_skipped_everything,
    skipped_as_a_draft,
    skipped_for_the_event,
)
from presubmit_guard.rules.actions.standings import Standings
from presubmit_guard.rules.actions.triggers import OF_PULL_REQUEST, PULL_REQUEST, TARGET
from presubmit_guard.rules.actions.workflow import Workflow, results_for
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.job import ACTIONS, Lane
from presubmit_guard.rules.model.note import Note, Why
from presubmit_guard.rules.model.options import stricter, with_options
from presubmit_guard.rules.model.plan import JobRule, Likelihood
from presubmit_guard.rules.model.proposal import Proposal
from presubmit_guard.rules.model.run import Phase, Run, RunJob, job_name
from presubmit_guard.rules.model.standing import Outcome, Standing, Wait, awaited


class FileOnCommit:
    def __init__(
        self,
        title: str,
        runs: Sequence[Run],
        jobs: Mapping[int, Mapping[str, RunJob]],
        named: Mapping[str, Sequence[JobRule]],
        guard: PresubmitGuard,
        scope: Scope,
        overridden: Mapping[str, Collection[int]],
    ) -> None:
        """`runs` are all of the file's, `jobs` has each run's, and `named` maps a job's name in a
        run, such as `test`, to its rules in `stages`."""
        self.title, self.path, self.named = title, runs[0].path, named
        self.discoveries = [each for each in guard.plan.discoveries if each.selects(self.path)]
        self._options = [each.options for each in self.discoveries] or [guard.plan.options]

        begun = [run for run in runs if not _is_unapproved(run, jobs[run.id])]
        approved = [run for run in begun if scope.is_for_the_merge(run)]
        unapproved = [run for run in runs if run not in begun and scope.is_awaited(run)]
        forecast = [e for d in self.discoveries for e in d.expectations if e.path == self.path]
        expected = [each for each in forecast if each.likelihood > Likelihood.POSSIBLE]
        # An expected workflow owes the jobs that a displaced run never created, and needs a new run
        # for a job that a label's run skipped. A test on `pull_request_target` need not start, but
        # once it has, it is treated as expected too.
        on_target = (guard.plan.file_of(run) for run in begun if run.event == TARGET)
        has_a_test = any(job.may_fetch_the_head for file in on_target for job in file.jobs)
        self._is_expected = bool(named or expected or (forecast and has_a_test))

        def judged(run: Run) -> JudgedRun:
            return JudgedRun(
                run,
                jobs[run.id],
                guard.plan.file_of(run),
                scope.context_of(run),
                begun,
                self._is_expected,
                scope.draft,
            )

        self.runs = [judged(run) for run in approved if not scope.is_for_an_earlier_base(run)]
        # With two bases each needs its own run. One that a label started will not do, if it skipped
        # a required job that a push would run.
        partial_ids = {
            each.run.id
            for each in (self.runs if scope.has_had_two_bases else ())
            if not all(self.rule_of(job).allow_failure for job in skipped_for_the_event([each], ()))
        }
        full_runs = [run for run in approved if run.id not in partial_ids]
        self.started = Started(
            counting=[each.run for each in self.runs],
            unapproved=unapproved,
            for_earlier_bases=[run for run in approved if scope.is_for_an_earlier_base(run)],
            lacks_a_run_for_a_base=scope.lacks_a_run_for_a_base(self.path, full_runs, unapproved),
        )
        # `_earlier` has runs that do not count, but tell us that a push would have run a job which
        # a label's run skipped. There are two kinds:
        # - Runs for the old base, until a push or a reopening has started a run that counts.
        # - Runs that await approval, and are older than the first run that counts. They list no
        #   jobs, so we assume that they would skip none.
        fresh = scope.heads_started_afresh - {run.branch for run in unapproved}
        has_a_fresh_run = any(each.run.branch in fresh for each in self.runs)
        before = () if has_a_fresh_run else self.started.for_earlier_bases
        held = (run for run in unapproved if self.runs and run.id < self.runs[0].run.id)
        self._earlier = [judged(run) for run in (*before, *held)]
        if any(each.restarted_by for each in expected):
            # It failed before the last push. A run that an unrelated label started is no new try.
            tried = [each.run for each in self.runs if not has_skipped_everything(each)]
            self.started = replace(self.started, counting=tried)
        self._scope = scope
        self._workflow = Workflow(self.runs, scope.has_had_two_bases)
        self.standings = Standings(self._workflow, self.rule_of, self.has_entry, scope, overridden)

    def has_entry(self, job: str) -> bool:
        """Whether the guard lists this job, and judges it in its own right."""
        return bool(self.discoveries) or job in self.named

    def rule_of(self, job: str) -> JobRule:
        if job == WHOLE_RUN:
            may_fail = all(
                is_optional(self.title, run.file, options)
                for run in self.runs
                for options in self._options
            )
            return workflow_rule(self.path, bool(self.runs) and may_fail)
        if job in self.named:
            return self.named[job][0]
        plain = JobRule(job_name(self.title, job), allow_skip=True)
        return reduce(stricter, (with_options(plain, options) for options in self._options))

    def of_workflow(self) -> list[Standing]:
        needed = (s for job, s in self._untested.items() if not self.rule_of(job).allow_failure)
        return self.standings.of_workflow() + [*needed, *self._await_run_since_ready()][:1]

    def of_named(self, job: str) -> list[Standing]:
        found = self.standings.of_named(job, len(self.named[job]))
        unskipped = [each for each in found if each.outcome is not Outcome.SKIPPED]
        for name in self._names_behind(job) if self._untested else ():
            if name in self._untested:
                return [*unskipped, self._untested[name]]
        if missing_run := self.started.unmet(self.path, [PULL_REQUEST]):
            return [*unskipped, missing_run]
        if not found and self.started.unapproved:
            lane = Lane(ACTIONS, self.path, self.started.unapproved[0].event)
            return [awaited(lane, Wait.PERSON, Note(Why.APPROVAL))]
        if not found:
            return []
        newer_run = self._await_run_since_retarget() or self._await_run_since_ready()
        return found + (newer_run or self._await_the_pull_requests_run(job, found))

    def _await_the_pull_requests_run(self, job: str, found: Sequence[Standing]) -> list[Standing]:
        """A job may have passed for the push before its pull request was opened. Give the pull
        request's run a minute to start. It never does if a workflow opened the pull request."""
        has_passed = all(each.passes(self.rule_of(job).allow_skip) for each in found)
        if not (has_passed and self._pulls_without_a_run):
            return []
        lane = Lane(ACTIONS, self.path, PULL_REQUEST)
        possible = awaited(lane, Wait.POSSIBLE_START, Note(Why.POSSIBLE))
        return [replace(possible, status=found[0].status)]

    @property
    def _pulls_without_a_run(self) -> list[Proposal]:
        has_run = self.started.has_run([PULL_REQUEST])
        return [] if has_run else self._scope.pulls_that_start(self.path)

    def _await_run_since_retarget(self) -> list[Standing]:
        """A `push` run counts after a retarget, and so does an older `pull_request_target` run.
        But neither has tested the new base, so neither is enough alone."""
        is_outdated = all(map(self._is_from_before_a_retarget, self.runs))
        is_outdated |= any(each.based_at for each in self._pulls_without_a_run)
        needed = self.started.awaiting(self.path, Wait.RESTART, Why.EARLIER_BASE)
        return [needed] if is_outdated and any(map(is_a_test, self.runs)) else []

    def _await_run_since_ready(self) -> list[Standing]:
        """If `ready_for_review` starts this workflow and it has run only for the draft, wait for a
        new run. Not with two bases: the pull request that was marked ready may not start this
        workflow."""
        current = (each for each in self.runs if not self._is_from_before_a_retarget(each))
        runs = [each for each in current if each.event in each.likely_file.events_on_ready]
        has_run = not all(each.may_test_less for each in runs)
        if has_run or self._scope.is_a_draft or self._scope.has_had_two_bases:
            return []
        needed = self.started.awaiting(self.path, Wait.RESTART, Why.RAN_AS_DRAFT)
        return [needed] if any(map(is_a_test, runs)) else []

    def _is_from_before_a_retarget(self, run: JudgedRun) -> bool:
        return run.event == TARGET and self._scope.predates_the_base(run.run)

    def _names_behind(self, job: str) -> Iterator[str]:
        """How the runs list a named job and, if it is a summary, the required jobs it needs."""
        for result in (each for run in self.runs for each in results_for(job, run)):
            yield result.name
            yield from (e.name for e in result.sums_up if not self.rule_of(e.name).allow_failure)

    @cached_property
    def _untested(self) -> dict[str, Standing]:
        """Jobs skipped only for a draft or for an event such as a label. Each needs a new run."""
        for_the_event = skipped_for_the_event(self.runs, self._earlier) if self._is_expected else ()
        found = dict.fromkeys(sorted(for_the_event), (Wait.RESTART, Why.SKIPPED_FOR_EVENT))
        for job in sorted(skipped_as_a_draft(self.runs)):
            ready = Wait.RESTART, Why.DRAFT_SKIPPED_A_JOB
            found[job] = (Wait.PERSON, Why.DRAFT) if self._scope.is_a_draft else ready
        awaiting = partial(self.started.awaiting, self.path)
        return {job: awaiting(*wait) for job, wait in found.items() if not self._was_owed(job)}

    def _was_owed(self, job: str) -> bool:
        """Whether a pull request's run owes this job, and the debt either stands or was paid by a
        run that really ran it. No new run is needed then: a re-run will test it, or it is tested.
        """
        runs = (run for run in self.runs if run.event in OF_PULL_REQUEST)
        own = (each for run in runs for each in run.results_like(job))
        for debt in (each for each in own if each.outcome is Outcome.OWED):
            payers = self._workflow.runs_that_could_make_up(debt)
            has_run = any(each.really_ran for run in payers for each in run.results_like(job))
            if has_run or self._workflow.stands(debt):
                return True
        return False


def workflow_rule(name: str, allow_failure: bool = False) -> JobRule:
    return JobRule(name, allow_failure, allow_skip=True, is_workflow=True)


def _is_unapproved(run: Run, jobs: Mapping[str, RunJob]) -> bool:
    """The whole run awaits approval, as a fork's does. A run that waits for an environment's
    approval already has jobs, and is not meant here."""
    return run.latest.phase is Phase.AWAITING_APPROVAL and not jobs
