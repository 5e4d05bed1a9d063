"""Whether a commit may be green, from what its jobs really did.

It may only if every job that a fresh push would run has passed for this base, and no job's last
word is a failure, apart from those that are excused. It then must be, unless `github_doubts.py`
finds that GitHub's own lists leave a reader unsure.
"""

from typing import NamedTuple

from tests.simulation.truth import FAILS, PASSES, name_of
from tests.support.github import HANGS, workflow_path

UNTESTED, FAILED, UNSTARTED = "untested", "failed", "unstarted"
ONCE, ONCE_JOB = workflow_path("once"), "once / run"  # A push does not start it.


class Problem(NamedTuple):
    kind: str
    subject: str


class Case:
    """One commit, and one thing that it is proposed for."""

    def __init__(self, oracle, proposal, hidden=()):
        """It is judged as if the runs with the `hidden` ids had not started."""
        self._truth, self._excuses = oracle.truth, oracle.excuses
        self._proposals, self._repository = oracle.proposals, oracle.repository
        self.proposal, self.sha = proposal, proposal.sha
        self.plan = oracle.repository.plan(proposal.target)
        alike = (each for each in self._proposals.last[self.sha] if each.base == proposal.base)
        self.since = min(each.since for each in alike)
        self._seen = [run for run in self._truth.runs[self.sha] if run.live.id not in hidden]
        self.all_runs = [run for run in self._seen if proposal.is_tested_by(run)]
        # Without those from an earlier spell on the same base.
        self.runs = [run for run in self.all_runs if not run.tree.base or run.created >= self.since]

    @property
    def is_mixed(self):
        """GitHub does not say which base a run was for, so with two no run speaks for another."""
        return self._proposals.may_have_had_two_bases(self.sha)

    @property
    def runs_in_view(self):
        """Those that a reader of GitHub's lists must take into account."""
        others = (run for run in self._seen if run.tree.base) if self.is_mixed else ()
        return list(dict.fromkeys([*self.runs, *others]))

    def faults(self):
        found = {
            Problem(UNTESTED, f"{name} on {tree.event}")
            for tree, name, leg in self.needed()
            if not self._may_be_met(name, self.turns(tree, name, leg))
        }
        found.update(
            Problem(FAILED, f"{each.name} on {each.run.tree.event}")
            for each in self.setbacks(self.runs)
            if each.how in (FAILS, HANGS) and not self._repository.is_summary(each.name)
            if not (self._may_be_met(each.name, [each]) or self._may_have_passed_since(each))
        )
        found.update(
            Problem(UNSTARTED, name)
            for name in self.plan.unskippable
            if not self._repository.is_summary(name)
            if not self._may_be_met(name, self._turns_not_started_by_hand(name))
        )
        if self._has_failed_before_the_push():
            found.add(Problem(UNSTARTED, ONCE))
        return found

    def has_failed_for_good(self):
        """A job that the check lists has failed, and nothing can retry, excuse or tolerate that."""
        return any(
            each.how == FAILS and self.plan.rule(each.name).max_attempts == 1
            for each in self.setbacks(self.runs)
            if each.name in self.plan.rules and not self._repository.is_summary(each.name)
            if not self._may_be_met(each.name, [each])
        )

    def would_pass(self):
        """Whether every job would pass, and some run calls for each that is needed."""
        starts = self.proposal.starts
        fresh = {name_of(file, leg) for file, _, legs in starts for leg in legs}
        unstarted = {each.subject for each in self.faults() if each.kind == UNSTARTED}
        is_sound = all(map(self._truth.is_sound, self.runs_in_view))
        return is_sound and not self.uncalled_for() and unstarted <= fresh

    def uncalled_for(self):
        """The jobs that a fresh push would run, and that no run which has begun would."""
        begun = (run for run in self.runs if run.live.conclusion != "action_required")
        called_for = {(run.tree, leg) for run in begun for leg in run.would_run}
        return {
            name_of(file, leg)
            for file, tree, legs in self.proposal.starts
            for leg in legs
            if (tree, leg) not in called_for
        }

    def needed(self):
        """The tree, name and leg of each job that must pass. A summary job tests nothing."""
        starts = [each for each in self.proposal.starts if not self._may_be_filtered_out(each)]
        if self.is_mixed:  # A job that one base's runs skip cannot be told from the other's.
            starts = [each._replace(legs=self._called_for(each)) for each in starts]
        for run in self.runs:  # These are needed only where they have started.
            if run.tree.event in ("push", "dynamic"):
                starts.append((run.live.workflow, run.tree, run.would_run))
        named = ((tree, name_of(file, leg), leg) for file, tree, legs in starts for leg in legs)
        return [
            (tree, name, leg)
            for tree, name, leg in named
            if self.plan.requires(name) and not self._repository.is_summary(name)
        ]

    def turns(self, tree, name, leg):
        """Those of the job that test this tree, or the copy that may stand in for it."""
        turns = self._truth.executions[self.sha, name]
        return [
            each
            for each in turns
            if each.leg == leg and each.run in self.all_runs
            if each.run.tree == tree or self._will_either_copy_do(tree, each.run.path)
        ]

    def setbacks(self, runs):
        turns = (each for run in runs for each in run.listed.values() if each.how != PASSES)
        return [each for each in turns if self.plan.requires(each.name)]

    def passes_like(self, turn):
        return [
            each
            for each in self._truth.executions[self.sha, turn.name]
            if (each.leg, each.run.tree) == (turn.leg, turn.run.tree)
            if each.how == PASSES or each.is_tolerated
        ]

    def names_for(self, name):
        """Those under which the job can be overridden: a named summary's, if it is not named."""
        if name in self.plan.rules:
            return [name]
        return [name, *filter(self._repository.is_summary, self.plan.rules)]

    def earlier_heads(self):
        return self._proposals.earlier_heads[self.sha] if self.proposal.pull else []

    def _turns_not_started_by_hand(self, name):
        turns = self._truth.executions[self.sha, name]
        return [each for each in turns if each.run.tree.event != "workflow_dispatch"]

    def _may_be_filtered_out(self, start):
        """GitHub does not say which files a path filter sees in an upper layer of a stack."""
        is_upper_layer = self.proposal.base != self.proposal.target
        has_run = any(run.path == start.workflow.path for run in self.all_runs)
        return is_upper_layer and start.workflow.path == workflow_path("site") and not has_run

    def _called_for(self, start):
        runs = [
            run for run in self.runs if (run.path, run.tree) == (start.workflow.path, start.tree)
        ]
        return [leg for leg in start.legs if not runs or any(leg in run.would_run for run in runs)]

    def _will_either_copy_do(self, tree, path):
        runs = [run for run in self._seen if run.path == path]
        shape = self._repository.shapes.get(path)
        if shape and shape.copies_share_a_group:
            return True  # One cancels the other, so a fresh push too would run only one.
        # A manual run shares the push's group, and any lane may pay for a displaced run.
        own = (run.live for run in runs if run.tree == tree)
        was_cancelled = any("cancelled" in (e.conclusion, *e.conclusions.values()) for e in own)
        is_run_by_hand = any(run.tree.event == "workflow_dispatch" for run in runs)
        if was_cancelled and tree.event == "push" and is_run_by_hand:
            return True
        # A plan that names jobs does not say which events must run them.
        return self.plan.is_named and not any(run.tree.base for run in runs)

    def _may_be_met(self, name, turns):
        names = self.names_for(name)
        return any(self._excuses.may_be_overridden(self.sha, each) for each in names) or any(
            each.how == PASSES
            or each.is_tolerated
            or self._excuses.may_be_quarantined(each, self.plan)
            for each in turns
        )

    def _may_have_passed_since(self, failure):
        """Of two turns that overlap, either may be taken for the later. But a draft's run may test
        less, so a newer one for the ready pull request has the last word."""

        def gives_way(one, other):
            is_older = one.run.live.id < other.run.live.id and not self.proposal.is_draft
            return is_older and one.run.is_a_drafts and not other.run.is_a_drafts

        return any(
            each.began // 1000 >= failure.began // 1000
            or each.ended > failure.ended
            or gives_way(failure, each)
            for each in self.passes_like(failure)
            if not gives_way(each, failure)
        )

    def _has_failed_before_the_push(self):
        """In a workflow that the push has not started again."""
        heads = self.earlier_heads()
        turns = [each for sha in heads for each in self._truth.executions[sha, ONCE_JOB]]
        if len(turns) != 1 or any(run.path == ONCE for run in self._truth.runs[self.sha]):
            return False
        [turn] = turns
        is_last_word = turn.was_shown_red and turn.is_listed and turn.run.created >= self.since
        was_overridden = any(self._excuses.overrides[sha] for sha in [*heads, self.sha])
        is_excused = was_overridden or self._may_be_met(ONCE_JOB, turns)
        return is_last_word and self.plan.requires(ONCE_JOB) and not is_excused
