"""What GitHub must be asked for: which runs to repeat and how, and which to cancel."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.actions.result import Result
from presubmit_guard.rules.actions.scope import Scope
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.job import ACTIONS
from presubmit_guard.rules.model.note import Why
from presubmit_guard.rules.model.proposal import MERGE_GROUP
from presubmit_guard.rules.model.run import Phase, Run
from presubmit_guard.rules.model.standing import Outcome, Wait
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.verdict.excuses import is_excused, override_of_standing
from presubmit_guard.rules.verdict.facts import Facts
from presubmit_guard.rules.verdict.retries import Budget, counted, is_retried, rerun_asked_for

NO_RUN_TO_REPEAT = "its workflow never started, so there is no run to repeat: push, or override it"
_AFTER_CANCELLATION_MS = 60_000


class Repeat(Struct):
    """An Actions run with jobs that await their next attempt."""

    judged: JudgedRun
    has_entry: Callable[[str], bool]  # Whether the guard judges a job of the run in its own right.
    jobs: set[str]  # By their names in the plan.
    names_in_run: set[str]
    is_requested: bool = False  # By a person, and not by `max_attempts`.
    waits_for_another_run: bool = False  # It must wait, or it could cancel another run.

    @property
    def run(self) -> Run:
        return self.judged.run

    @property
    def may_start(self) -> bool:
        return self.run.latest.phase is Phase.SEALED and not self.waits_for_another_run

    @property
    def not_before(self) -> int:
        """A push cancels the old head's run, and GitHub may be slow to tell of the push. Repeating
        that run would cancel the new head's in turn."""
        may_be_cancelled_by_a_push = (
            self.judged.conclusion is Status.CANCELLED and not self.is_requested
        )
        return self.run.latest.updated + _AFTER_CANCELLATION_MS if may_be_cancelled_by_a_push else 0

    def target(self) -> int | Literal["failed", "all"]:
        """The smallest GitHub re-run that covers these jobs and those they kept from running: one
        job's id, "failed" or "all". GitHub also repeats whatever needs those."""
        results = self.judged.results
        wanted = {e for e in results if e.name in self.names_in_run and e.outcome != Outcome.PASSED}
        wanted |= {each for job in wanted for each in job.blockers if self._must_go_first(each)}
        red = [e for e in results if e.listed and e.status.went_wrong and e.outcome >= Outcome.OWED]
        others = [each for each in red if each not in wanted]
        consequences = [e for e in others if e.outcome is Outcome.OWED and _follows(e, wanted)]
        only = next(iter(wanted)) if len(wanted) == 1 else None
        if only and only.listed and not (consequences or _was_blocked(only)):
            return only.listed.id
        if len(consequences) < len(others) and not self.is_requested:
            # "failed" would also repeat jobs that have no retry due, perhaps a deployment.
            for each in sorted(red, key=_was_blocked):
                if each.listed and each in wanted:
                    return each.listed.id
        return "failed" if red else "all"

    def _must_go_first(self, blocker: Result) -> bool:
        """Whether to repeat this job along with one that needs it, since nothing else will. It was
        displaced, or the plan does not name it: say `test` failed, and the plan names only the last
        job `check`. Repeated alone, `check` would see the same failure again."""
        is_unnamed_failure = blocker.outcome is Outcome.FAILED and not self.has_entry(blocker.name)
        return bool(blocker.listed) and (blocker.why is Why.DISPLACED or is_unnamed_failure)


def _follows(owed: Result, causes: Collection[Result]) -> bool:
    return any(each in causes for each in owed.blockers)


def _was_blocked(job: Result) -> bool:
    return job.outcome is Outcome.OWED and bool(job.blockers) and not job.began


def runs_to_repeat(guard: PresubmitGuard, facts: Facts) -> dict[int, Repeat]:
    repeats: dict[int, Repeat] = {}
    budget = Budget(guard.plan.retry_budget, guard.retried)
    files = {each.run.id: file for file in facts.files for each in file.runs}
    for rule, job in guard.each_job() if facts.runs else ():
        if not job.awaits_rerun:
            continue
        record = facts.job(rule.name)
        for each in facts.standings(rule):
            is_requested = rerun_asked_for(record, each) is not None
            has_a_try = is_retried(rule, each, job.retries, budget)
            is_due = is_requested or (has_a_try and not is_excused(each, job.excuse))
            needs_no_rerun = each.passes(rule.allow_skip) or override_of_standing(record, each)
            if each.run_id and each.is_final and is_due and not needs_no_rerun:
                blank = Repeat(
                    facts.judged[each.run_id], files[each.run_id].has_entry, set(), set()
                )
                repeat = repeats.setdefault(each.run_id, blank)
                repeat.jobs.add(rule.name)
                repeat.names_in_run.add(each.name_in_run)
                repeat.is_requested |= is_requested
    _mark_those_that_wait(repeats, facts)
    return repeats


def _mark_those_that_wait(repeats: Mapping[int, Repeat], facts: Facts) -> None:
    """Marks the re-runs that must wait for another run of the same workflow.

    - If the file has `concurrency`, any re-run waits for a running run that counts, since it could
      cancel that run. For the same reason, the file's runs are repeated one at a time, newest
      first.
    - An automatic retry waits for a running run that counts even without `concurrency`. It also
      waits for one that does not count but that it could cancel, unless that is for an old base.
    """
    open_runs = (each.run for file in facts.files for each in file.standings.open_runs)
    taken = {run.file for run in open_runs if run.latest.phase is Phase.RUNNING}
    uncounted = (run for run in facts.runs.values() if run.id not in facts.judged)
    at_risk = (run for run in uncounted if not facts.scope.is_for_an_earlier_base(run))
    running = taken | {
        run.file
        for run in at_risk
        if run.latest.phase is Phase.RUNNING and run.outline.may_displace
    }
    for _, repeat in sorted(repeats.items(), reverse=True):
        file = repeat.run.file
        could_cancel = repeat.judged.file.may_displace and file in taken
        repeat.waits_for_another_run = could_cancel or (file in running and not repeat.is_requested)
        if repeat.may_start:
            taken.add(file)


def awaited_without_a_run(guard: PresubmitGuard, facts: Facts) -> list[str]:
    """The jobs that await a re-run although nothing of them has ever been heard."""
    awaiting = (rule for rule, job in guard.each_job() if job.awaits_rerun)
    return [rule.name for rule in awaiting if not facts.standings(rule)]


def unrepeatable(guard: PresubmitGuard, facts: Facts, repeats: Iterable[Repeat]) -> dict[str, str]:
    """The jobs that await a re-run which nobody will start, each with the cause. A missing run is
    a cause only once the job's other runs have been repeated, since one of them may make it up."""
    causes = {}
    due = {name for repeat in repeats for name in repeat.jobs}
    for rule, job in guard.each_job():
        standings = counted(facts.standings(rule), job.retries) if job.awaits_rerun else ()
        has_a_run = rule.name in due or any(e.run_id and not e.is_final for e in standings)
        for each in standings:
            if each.lane.is_check and not each.passes(rule.allow_skip):
                causes[rule.name] = "it belongs to another system, so run it again there"
            elif each.lane.source == ACTIONS and not (each.is_final or has_a_run):
                causes[rule.name] = NO_RUN_TO_REPEAT
    return causes


def overdue_workflows(guard: PresubmitGuard, now: int) -> list[str]:
    """The paths of those that should have started by now, with no cause known."""
    explained = dict(guard.hindrances)
    return [
        rule.name
        for rule, job in guard.each_job()
        if job.wait is Wait.START and rule.name not in explained
        if (job.deadline(rule) or now + 1) <= now
    ]


def runs_to_cancel(guard: PresubmitGuard) -> list[Run]:
    """An obsolete commit's unfinished test runs. Empty while GitHub's API may still be behind its
    webhooks. Runs that may be releasing something are left out: a deployment, a push to a guarded
    branch, and a run that was created after the pull request closed."""
    in_doubt = guard.following is not None and guard.following.lag_until is not None
    if not (guard.plan.cancel_obsolete and guard.is_obsolete) or in_doubt:
        return []
    usual = Scope(guard.proposals, replace(guard.plan, count_events=()))

    def tested_a_proposal(run: Run) -> bool:
        own = [each for each in guard.proposals if each.head == run.branch]
        is_push = run.event == "push" and run.branch not in guard.plan.guarded_heads
        is_test = is_push or run.event.startswith("pull_request") or run.event == MERGE_GROUP
        was_open = bool(own) and all(not each.closed or run.created < each.closed for each in own)
        return is_test and was_open and usual.is_for_the_merge(run)

    started = (file.started for file in Facts(guard).planned_files)
    runs = (run for each in started for run in (*each.counting, *each.for_earlier_bases))
    return [run for run in runs if run.latest.phase < Phase.ENDED and tested_a_proposal(run)]
