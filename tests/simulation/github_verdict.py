"""Whether a commit deserves green, from what its jobs really did.

It may be green only if every job that a fresh push would run has passed for this base, and no
job's last word is a failure, apart from those that are excused. `Case.faults` lists what is wanting.

It must then be green, unless GitHub's own lists leave a reader in doubt. `Case.doubts` lists those
cases, which are the only ones in which either verdict is accepted.
"""

from typing import NamedTuple

from tests.simulation.truth import FAILS, PASSES, name_of
from tests.support.github import CODEQL, HANGS, workflow_path

UNTESTED, FAILED, UNCLEAR = "untested", "failed", "unclear"
UNSTARTED, AWAITS_PEOPLE, UNDER_WAY = "unstarted", "awaits people", "under way"
_ONCE = workflow_path("once")  # A push does not start it.


class Problem(NamedTuple):
    kind: str
    subject: str


class Case:
    """One commit and one thing that it is proposed for."""

    def __init__(self, oracle, proposal):
        self._truth, self._excuses = oracle.truth, oracle.excuses
        self._proposals, self._repository = oracle.proposals, oracle.repository
        self.proposal, self._sha = proposal, proposal.sha
        self.plan = oracle.repository.plan(proposal.target)
        self._runs = [each for each in self._truth.runs[self._sha] if proposal.is_tested_by(each)]
        alike = (each for each in self._proposals.last[self._sha] if each.base == proposal.base)
        self._since = min(each.since for each in alike)
        # Those for an earlier spell on the same base are left out.
        self.runs = [r for r in self._runs if not r.tree.base or r.created >= self._since]

    def faults(self):
        found = {
            Problem(UNTESTED, f"{name} on {tree.event}")
            for tree, name, leg in self._needed()
            if not any(map(self._may_suffice, self._turns(tree, name, leg)))
            if not self._excuses.may_be_overridden(self._sha, name)
        }
        found.update(
            Problem(FAILED, f"{each.name} on {each.run.tree.event}")
            for each in self._setbacks(self.runs)
            if each.how in (FAILS, HANGS) and not self.is_summary(each.name)
            if not (self._may_suffice(each) or any(self._passes_after(each)))
            if not self._excuses.may_be_overridden(self._sha, each.name)
        )
        found.update(
            Problem(UNSTARTED, name)
            for name in self._unskippable()
            if not any(map(self._may_suffice, self._truth.executions[self._sha, name]))
            if not (self.is_summary(name) or self._excuses.may_be_overridden(self._sha, name))
        )
        if self._failed_before_the_push(surely=True):
            found.add(Problem(UNSTARTED, _ONCE))
        return found

    def doubts(self):
        """At rest."""
        found = {*self._unstarted(), *self._waits()}
        # GitHub does not say which base a run was for, so then no run speaks for another.
        is_mixed = self._sha in self._proposals.had_two_bases
        runs = [r for r in self._truth.runs[self._sha] if r.tree.base or r in self.runs]
        for run in runs if is_mixed else self.runs:
            found.update(
                Problem(UNCLEAR, f"{each.name}: {each.how}")
                for each in self._setbacks([run])
                if not self._is_surely_excused(each)
                if is_mixed or not any(self._passes_after(each, surely=True))
            )
            found.update(
                Problem(UNCLEAR, f"{node.key} was cut short in {run.live}")
                for node in self._cut_short(run)
                if is_mixed or not self._is_plainly_made_up(run, node)
            )
        found.update(
            Problem(UNCLEAR, f"{name} is not listed as passed")
            for tree, name, leg in self._needed()
            if not any(map(self._surely_suffices, self._turns(tree, name, leg)))
            if not self._excuses.is_overridden(self._sha, name)
        )
        return found

    def would_pass(self):
        """Whether every job would pass, and some run calls for each that is needed."""
        runs = self._truth.runs[self._sha] if self._sha in self._proposals.had_two_bases else ()
        called_for = {(run.tree, leg) for run in self.runs for leg in run.would_run}
        return all(map(self._truth.is_sound, [*self.runs, *runs])) and all(
            (tree, leg) in called_for for tree, _, leg in self._needed()
        )

    # What must pass.

    def _needed(self):
        starts = list(self.proposal.starts)
        for run in self.runs:  # Whether these start is not up to a pull request's author.
            if run.tree.event in ("push", "dynamic"):
                starts.append((run.live.workflow, run.tree, run.would_run))
        return [
            (tree, name, leg)
            for workflow, tree, legs in starts
            for leg in legs
            if self.plan.requires(name := name_of(workflow, leg)) and not self.is_summary(name)
        ]

    def _unskippable(self):
        named = self.plan.rules.items() if self.plan.is_named else ()
        return [name for name, rule in named if not (rule.allow_skip or rule.allow_failure)]

    def is_summary(self, name):
        job = self._repository.jobs.get(name)
        return job and job.id == self._repository.shapes[job.path].summary

    def _failed_before_the_push(self, surely):
        """In a workflow that the push has not started again."""
        name = "once / run"
        if name not in self._repository.jobs or not self.plan.requires(name):
            return False
        heads = self._proposals.earlier_heads.get(self._sha, ()) if self.proposal.pull else ()
        if not heads or any(run.path == _ONCE for run in self._runs):
            return False
        turns = [each for sha in heads for each in self._truth.executions[sha, name]]
        if not surely:
            runs = [run for sha in heads for run in self._truth.runs[sha] if run.path == _ONCE]
            return not runs or any(run.live.conclusion != PASSES for run in runs) or turns[1:]
        return (
            len(turns) == 1
            and turns[0].was_shown_red
            and turns[0].run.attempt == 1
            and turns[0].run.created >= self._since
            and not any(self._excuses.overrides[sha] for sha in [*heads, self._sha])
            and not self._excuses.may_be_quarantined(turns[0], self.plan)
        )

    # What has passed.

    def _turns(self, tree, name, leg):
        """Where one copy of a workflow cancels the other, a fresh push too would run only one."""
        job = self._repository.jobs.get(name)
        either = job and self._repository.shapes[job.path].copies_share_a_group
        return [
            each
            for each in self._truth.executions[self._sha, name]
            if each.leg == leg and each.run in self._runs and (either or each.run.tree == tree)
        ]

    def _setbacks(self, runs):
        turns = (each for run in runs for each in run.listed.values() if each.how != PASSES)
        return [each for each in turns if self.plan.requires(each.name)]

    def _passes_after(self, setback, surely=False):
        """Of two turns that overlap, either may be taken for the later."""
        for each in self._truth.executions[self._sha, setback.name]:
            is_alike = (each.leg, each.run.tree) == (setback.leg, setback.run.tree)
            if is_alike and each.how == PASSES:
                began_later = each.began // 1000 - setback.began // 1000
                if surely:
                    yield began_later > 0 and each.is_listed and each.run in self.runs
                else:
                    yield began_later >= 0 or each.ended > setback.ended

    def _may_suffice(self, turn):
        is_fine = turn.how == PASSES or turn.is_tolerated
        return is_fine or self._excuses.may_be_quarantined(turn, self.plan)

    def _surely_suffices(self, turn):
        is_fine = turn.how == PASSES or self._is_surely_excused(turn)
        return is_fine and turn.is_listed and turn.run in self.runs

    def _is_surely_excused(self, turn):
        if turn.is_tolerated and turn.run.live.conclusion == PASSES:
            return True
        if self.is_summary(turn.name) and turn.how == FAILS:
            return True  # Whatever it stands for is weighed for itself.
        state = self.proposal.target, self._since, [run.began for run in self._runs]
        is_quarantined = self._excuses.is_quarantined(turn, self.plan, state)
        return is_quarantined or self._excuses.is_overridden(self._sha, turn.name)

    # What leaves a reader in doubt.

    def _unstarted(self):
        started = {(run.path, run.tree) for run in self.runs if not _awaits_approval(run)}
        asked = {(run.path, run.tree) for run in self.runs}
        wanted = {(each.workflow.path, each.tree) for each in self.proposal.starts}
        earlier = (run for run in self._truth.runs[self._sha] if run.path == _ONCE)
        if self.proposal.pull and _ONCE in self._repository.shapes:
            is_first_head = not self._proposals.earlier_heads[self._sha]
            is_awaited = is_first_head or self._since > self._proposals.first_seen[self._sha]
            if is_awaited or any(earlier) or self._failed_before_the_push(surely=False):
                wanted.add((_ONCE, (self._sha, "pull_request", self.proposal.base)))
        for path, tree in wanted - started:
            if any(map(self.plan.requires, self._names_in(path))):
                yield Problem(AWAITS_PEOPLE if (path, tree) in asked else UNSTARTED, path)
        if workflow_path("ci") not in {path for path, _ in wanted}:
            yield Problem(UNSTARTED, "the main workflow does not run for this base")
        called_for = {name_of(r.live.workflow, leg) for r in self.runs for leg in r.would_run}
        for name in set(self._unskippable()) - called_for:
            yield Problem(UNSTARTED, name)

    def _waits(self):
        types = self._repository.shapes[workflow_path("ci")].content["on"]["pull_request"]["types"]
        if self.proposal.is_draft and "ready_for_review" in types and not self.plan.is_named:
            yield Problem(AWAITS_PEOPLE, "a draft")
        for run in self.runs:
            unfinished = [name_of(run.live.workflow, leg) for leg in run.live.graph.ready]
            is_wanted = any(map(self.plan.requires, unfinished)) or not run.lingers
            if not run.live.has_ended and unfinished and is_wanted:
                yield Problem(UNDER_WAY, repr(run.live))

    def _cut_short(self, run):
        """The jobs of the file that had no turn, because the run was cancelled or went wrong."""
        live = run.live
        if live.conclusion in (PASSES, "skipped", "action_required"):
            return
        shape = self._repository.shapes.get(run.path)
        called_for = {leg.key.partition("/")[0] for leg in run.would_run}
        for node in live.graph.nodes:
            id = node.key.partition("/")[0]
            is_elsewhere = shape and shape.depends_on.get(id) == "ref" and id not in called_for
            had_its_turn = node.legs and all(leg in run.listed for leg in node.legs)
            if node.calls or had_its_turn or is_elsewhere:
                continue
            is_listed = any(leg in live.jobs for leg in node.legs)
            went_wrong = any(
                leg not in run.listed or run.listed[leg].how != PASSES
                for each in node.ancestors
                for leg in each.all_legs
                if live.graph.conclusions.get(leg) != "skipped"
            ) or any(each.has_error for each in node.ancestors)
            if is_listed and node.result == "skipped" and not went_wrong and "/" not in node.key:
                continue
            names = self._names_in(run.path, id)
            is_excused = all(self._excuses.is_overridden(self._sha, name) for name in names)
            if node.has_error or (any(map(self.plan.requires, names)) and not is_excused):
                yield node
            elif not (is_listed or self.plan.is_named):
                yield node

    def _is_plainly_made_up(self, run, node):
        """Another run has given the job its turn, or shown that it is not wanted."""
        if node.has_error:
            return False
        shape, id = self._repository.shapes.get(run.path), node.key.partition("/")[0]
        if not (run.live.jobs or run.was_touched or run.path != workflow_path("preview")):
            return True  # Nothing of it is listed, and no push would start it.
        for other in self.runs:
            if other is run or other.path != run.path:
                continue
            is_alike = other.tree == run.tree
            legs = [leg for leg in other.would_run if leg.key.partition("/")[0] == id]
            turns = [other.listed.get(leg) for leg in legs]
            if legs and all(each and each.how in (PASSES, FAILS) for each in turns):
                if is_alike or (shape.copies_share_a_group and not run.was_touched):
                    return True
            elif is_alike and not legs and other.live.conclusion in (PASSES, "skipped"):
                ids = [id, *(each.key for each in node.ancestors)]
                reads = {shape.depends_on.get(each) for each in ids}
                follows = reads & {"event", "draft", "actor" if other.actor != run.actor else ""}
                if other.created > run.began and not follows:
                    return True
        return False

    def _names_in(self, path, id=None):
        if path == CODEQL:
            return [CODEQL]
        jobs = self._repository.jobs.items()
        return [name for name, job in jobs if job.path == path and id in (None, job.id)]


def _awaits_approval(run):
    return run.live.conclusion == "action_required"
