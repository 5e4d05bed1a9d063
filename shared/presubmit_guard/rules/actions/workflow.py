"""Step 3 of the judge: put the runs of one workflow file together.

1. While a run is open, wait.
2. A failure stands until the job passes later in the same lane.
3. What is owed is paid when another run really runs that job.

Rule 4, on excuses, is in `verdict/excuses.py`. Rule 5, on bases, is in `scope.py`.
"""

from collections.abc import Callable, Sequence

from presubmit_guard.rules.actions.names import Pattern
from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.actions.result import WHOLE_RUN, Result
from presubmit_guard.rules.actions.skips import (
    is_decided_in_a_call,
    is_in_an_unread_call,
    may_be_skipped_for_its_event,
    may_be_skipped_for_its_lane,
)
from presubmit_guard.rules.actions.triggers import PULL_REQUEST
from presubmit_guard.rules.model.outline import OutlinedJob
from presubmit_guard.rules.model.run import Phase
from presubmit_guard.rules.model.standing import Outcome
from presubmit_guard.rules.model.status import Status

_QUIET_MS = 2 * 60_000


class Workflow:
    def __init__(self, runs: Sequence[JudgedRun], has_had_two_bases: bool = False) -> None:
        self.runs = runs
        # With two bases, no other run can clear or pay.
        self._stand_ins = () if has_had_two_bases else runs

    def stands(self, result: Result, skip_clears: bool = False) -> bool:
        """Whether this is a failure that nothing has cleared, or is owed and has not been paid."""
        others = self.runs_that_could_make_up(result)
        if result.outcome is Outcome.FAILED:
            return not any(clears(each, result, skip_clears) for each in others)
        return result.outcome is Outcome.OWED and not any(pays(each, result) for each in others)

    def runs_that_could_make_up(self, result: Result) -> list[JudgedRun]:
        """A draft's run that may test less makes up for nothing once the pull request is ready."""
        others = self._in_lanes_that_count_for(result)
        return [each for each in others if result.owner.may_be_of_a_draft or not each.may_test_less]

    def _in_lanes_that_count_for(self, result: Result) -> list[JudgedRun]:
        """Usually the other runs of its lane. But any lane may pay for a displaced job, unless a
        run of its own lane may be the one that displaced it."""
        run, latest = result.owner, result.owner.run.latest
        others = [each for each in self._stand_ins if each is not run]
        lane = [each for each in others if each.event == run.event]
        if result.outcome is not Outcome.OWED or not run.displaced_by:
            return lane
        # `displaced_by` goes by the first cancellation, which may have been fail-fast's. So also
        # look for a run of this lane that began at any time while this one was open.
        starts = (attempt.started for each in lane for attempt in each.run.attempts)
        was_followed = any(latest.started < each <= latest.updated for each in starts)
        return lane if was_followed or run.event in run.displaced_by.values() else others


def is_open(run: JudgedRun, counts: Callable[[str], bool]) -> bool:
    """Rule 1. `counts` says whether the job of that name affects the verdict.

    We stop waiting for an unfinished run once it lists all of its jobs, and those that count ended
    two minutes ago.
    """
    if run.run.latest.phase >= Phase.ENDED:  # Its conclusion counts once its jobs are all stored.
        return run.run.latest.phase is Phase.ENDED
    if run.unlisted or not run.file.jobs:
        return True
    last_change = run.run.latest.started
    for each in run.results:
        if counts(each.name) or not all(job.is_listed_at_once for job in each.outlines):
            if not (each.listed and each.status.is_final):
                return True
            last_change = max(last_change, each.listed.ended or 0)
    return run.run.latest.listed < last_change + _QUIET_MS


def clears(other: JudgedRun, failure: Result, skip_clears: bool) -> bool:
    """Rule 2. Jobs that share a name cannot be told apart, so all that can run must pass."""
    run, date = failure.owner, failure.date
    if failure.name == WHOLE_RUN:
        return any(each.really_ran and each.date > date for each in other.results)
    again = [each for each in results_for(failure.name, other) if each.date > date]
    if skip_clears and again and all(each.outcome <= Outcome.PASSED for each in again):
        return True
    passes = sum(each.outcome is Outcome.PASSED or _echoes_a_failure(each) for each in again)
    return passes >= max(1, len(run.by_name[failure.name]) - len(failure.places & run.cannot_run))


def _echoes_a_failure(job: Result) -> bool:
    """This summary job has run, and now stands or falls with the job that failed."""
    has_a_cause = any(each.outcome is Outcome.FAILED for each in job.blockers)
    return job.outcome is Outcome.ECHO and job.began and has_a_cause


def pays(other: JudgedRun, debt: Result) -> bool:
    """Rule 3: whether `other` ran the job that is owed, or shows that it need not run."""
    if debt.name == WHOLE_RUN:
        # With no outline we cannot tell which jobs are owed, so `other` must have run them all.
        return other.really_ran if debt.owner.file.jobs else _all_ran(other.results)
    namesakes = other.by_name.get(debt.name, [])
    legs = other.results_like(debt.name) or namesakes
    if debt.may_have_timed_out and legs and max(e.date.started for e in legs) < debt.date.started:
        return False  # A timeout would be a failure, and no earlier pass clears that.
    if _all_ran(namesakes) or _all_ran(legs):
        return True
    if not legs:  # The job has left the file, or GitHub would have listed it.
        return _is_newer_in_lane(other, debt.owner) and other.conclusion is Status.SUCCEEDED
    not_run = [each for each in legs if not _all_ran([each])]
    if any(each.outcome is not Outcome.SKIPPED for each in not_run):
        return False
    return _skips_pay(not_run, debt, has_run_others=len(not_run) < len(legs))


def _skips_pay(skips: Sequence[Result], debt: Result, has_run_others: bool) -> bool:
    """Whether skipping the job pays for it.

    It never does if the skip may be due to what started the run, such as a label. Otherwise a newer
    run of the lane pays. A `pull_request` run also pays for a displaced `push` run, unless the skip
    may depend on which of the two events it is.

    `has_run_others`: the run skipped only some of this matrix's or this call's jobs.
    """
    other, run = skips[0].owner, debt.owner
    # Say `x / test` had begun, and the other run skips it. If the reason may be in the call's
    # inputs, which we cannot read, that does not pay. A skip of all of `x` may, by the `if` of `x`.
    own = (each for each in skips if each.name == debt.name or not each.is_a_call)
    if debt.began and any(map(is_decided_in_a_call, own)):
        return False
    if debt.is_a_call and has_run_others:
        # The call has run. Why it skipped a job cannot be told if its file was not read.
        skips = [each for each in skips if not is_in_an_unread_call(each)]
    if any(may_be_skipped_for_its_event(each, run) for each in skips):
        return False
    has_displaced_its_copy = (other.event, run.event) == (PULL_REQUEST, "push")
    if has_displaced_its_copy and not any(map(may_be_skipped_for_its_lane, skips)):
        return True
    return not skips or _is_newer_in_lane(other, run)


def _is_newer_in_lane(one: JudgedRun, other: JudgedRun) -> bool:
    """Whether `one` is a newer run of the same lane, which usually means a higher id. Of two runs
    created in the same second, the one that displaced the other also counts as newer."""
    has_displaced = one.run.id in other.displaced_by and one.run.created >= other.run.created
    return one.event == other.event and (one.run.id > other.run.id or has_displaced)


def results_for(name: str, run: JudgedRun) -> Sequence[Result]:
    """The run's results for this job. If it lists none, use the placeholder that covers it: `test`
    for `test (linux)` when the matrix never began, or the run's own result."""
    if name in run.by_name:
        return run.by_name[name]
    places = run.calls.with_callers(run.places.of(name))
    written = set(map(run.places.written_name, places))
    never_began = (e for e in (run.results_at(places) if places else run.results) if not e.began)
    found = [e for e in never_began if e.name in written or Pattern(OutlinedJob(e.name)).fits(name)]
    return found or ([] if run.file.jobs else run.by_name.get(WHOLE_RUN, []))


def _all_ran(results: Sequence[Result]) -> bool:
    return bool(results) and all(e.really_ran or e.outcome is Outcome.ECHO for e in results)
