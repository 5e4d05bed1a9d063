"""Which re-runs the App may ask of GitHub, and which retries it must."""

from collections import Counter

from tests.simulation.deployment import HOUR_MS
from tests.simulation.promises import check
from tests.simulation.truth import FAILS, PASSES, name_of
from tests.support.github import HANGS


class Reruns:
    def __init__(self, oracle):
        self._oracle, self._truth = oracle, oracle.truth
        self.requests = Counter()  # By people, for each commit.
        self._requests_used = Counter()  # By run and the jobs that were left out.
        self._retries = Counter()  # By run and job.
        self._budget_spent = Counter()  # At least, by commit.

    def check_request(self, run, since):
        """The App is about to have this run repeated, or one of its jobs."""
        sha, record = run.trigger.sha, self._truth.records[run.id]
        is_live = any(each.targets for each in self._oracle.since(sha, since))
        check(is_live, "rerun", f"an obsolete commit had {run} repeated")
        proposals = self._oracle.proposals.last[sha]
        counts = record.tree.base or any(each.is_tested_by(record) for each in proposals)
        check(counts, "rerun", f"{run} does not count")

    def spend(self, run, since):
        """GitHub has accepted it, so the run has a new attempt that nothing has observed yet."""
        sha, record = run.trigger.sha, self._truth.records[run.id]
        targets = {target for each in self._oracle.since(sha, since) for target in each.targets}
        plans = [self._oracle.repository.plan(each) for each in sorted(targets)]
        carried = frozenset(run.carried)
        retried = {
            name
            for name, how in self._setbacks(record, carried)
            for rule in (plan.rule(name) for plan in plans)
            if self._retries[run.id, name] + 1 < rule.max_attempts
            if rule.retry_on == "any" or how != FAILS or self._oracle.repository.is_summary(name)
            if not rule.retry_matching or self._may_match(record, name)
        }
        if self._requests_used[run.id, carried] < self.requests[sha] and not retried:
            self._requests_used[run.id, carried] += 1
            return
        check(retried, "rerun", f"nobody asked for {run}, and it has no failure with a retry left")
        if self.requests[sha]:  # This may be the one that was asked for.
            return
        names = [name_of(run.workflow, leg) for leg in record.would_run]
        if any(names.count(each) > 1 for each in retried):
            return  # One retry repeats twins in turn.
        # Of several jobs only one may have been the reason. One that had no turn spends nothing.
        turns = record.listed.values()
        if len(retried) == 1 and any(turn.name in retried for turn in turns):
            self._retries[run.id, min(retried)] += 1
        self._budget_spent[sha] += 1
        budget = plans[0].retry_budget
        is_within = budget is None or self._budget_spent[sha] <= budget
        check(is_within, "rerun", f"the retry of {run} exceeds the budget")

    def _may_match(self, record, name):
        """A summary job is retried for the failure of a job that it stands for."""
        is_summary = self._oracle.repository.is_summary(name)
        turns = (each for each in record.listed.values() if is_summary or each.name == name)
        return any(each.is_a_known_flake for each in turns)

    def _setbacks(self, record, carried):
        """How each job that is being repeated went wrong: None if it had no turn."""
        workflow = record.live.workflow
        had_turns = {each.name for each in record.listed.values()}
        for name, job in self._oracle.repository.jobs.items():
            legs = {leg for leg in record.would_run if name_of(workflow, leg) == name}
            if job.path == record.path and not legs and name not in had_turns:
                yield name, None  # Had the run got so far, it would have skipped it.
            turns = (record.listed.get(leg) for leg in legs - carried if job.path == record.path)
            yield from (
                (name, turn and turn.how) for turn in turns if not turn or turn.how != PASSES
            )

    def check_retries_were_sent(self, case, is_green):
        """At rest, where nothing but a job's own failure can have decided on a retry."""
        sha, plan = case.proposal.sha, case.plan
        runs = self._truth.runs[sha]
        is_plain = len({run.path for run in runs}) == len(runs) == len(case.runs)
        is_plain &= all(run.live.has_ended and not run.was_touched for run in runs)
        is_plain &= len({each.targets for each in self._oracle.moments[sha]}) == 1
        # A job that never started within its timeout has spent an attempt on that.
        is_plain &= all(run.created < self._oracle.moments[sha][0].time + HOUR_MS for run in runs)
        if not is_plain or plan.retry_budget is not None or self._oracle.excuses.overrides[sha]:
            return
        setbacks = [
            turn
            for (commit, name), turns in self._truth.executions.items()
            for turn in turns
            if commit == sha and turn.how != PASSES and not turn.is_tolerated
            if not self._oracle.repository.is_summary(name)
        ]
        retriable = [turn for turn in setbacks if _has_a_retry(plan, turn)]
        for turn in retriable:
            complaint = f"{turn.name} failed in {turn.run.live} and was not retried"
            check(turn.run.attempt > 1, "rerun", complaint)
        are_flakes = len({turn.name for turn in retriable}) == len(setbacks) > 0
        if are_flakes and all(turn.how == FAILS for turn in setbacks) and case.would_pass():
            check(is_green, "red", f"{sha[:6]} had only flakes with retries, and is not green")


def _has_a_retry(plan, turn):
    rule = plan.rule(turn.name)
    kinds = (FAILS, HANGS) if rule.retry_on == "any" else (HANGS,)
    twins = (each for each in turn.run.listed.values() if each.name == turn.name)
    failures = [turn, *(each for each in twins if each.how != PASSES)]
    # A retry repeats every job of the name, so a twin's failure of another kind rules it out.
    is_of_its_kind = turn.how in kinds and all(e.how != FAILS or FAILS in kinds for e in failures)
    is_of_its_kind &= all(each.is_a_known_flake or not rule.retry_matching for each in failures)
    return plan.requires(turn.name) and rule.max_attempts > 1 and is_of_its_kind
