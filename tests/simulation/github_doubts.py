"""Why a commit at rest need not be green, even if it has all that it needs.

These are the only cases in which the oracle accepts either verdict. Most are for want of something
that GitHub does not tell, and one press of Re-run must then settle the matter.
"""

from tests.simulation.github_verdict import ONCE, UNSTARTED, Problem
from tests.simulation.shapes import CALL, key_in_shape
from tests.simulation.truth import FAILS, PASSES, Tree, name_of
from tests.support.github import NO_RUNNER, workflow_path

UNCLEAR, AWAITS_PEOPLE, UNDER_WAY = "unclear", "awaits people", "under way"
_MAIN, _ON_A_LABEL = workflow_path("ci"), workflow_path("preview")
_WENT_WELL = PASSES, "skipped"


class Doubts:
    def __init__(self, oracle, case):
        self._truth, self._excuses = oracle.truth, oracle.excuses
        self._proposals, self._repository = oracle.proposals, oracle.repository
        self._case, self._plan, self._sha = case, case.plan, case.sha

    def __iter__(self):
        yield from self.unstarted()
        yield from self._waits()
        case, is_mixed = self._case, self._case.is_mixed
        for run in case.runs_in_view:
            for turn in case.setbacks([run]):
                if not self._is_excused(turn) and (is_mixed or not self._has_passed_since(turn)):
                    yield Problem(UNCLEAR, f"{turn.name}: {turn.how}")
            for node in self._cut_short(run):
                if is_mixed or not self._is_made_up(run, node):
                    yield Problem(UNCLEAR, f"{node.key} was cut short in {run.live}")
        for name in self._optional_in_one_plan_only():
            turns = self._truth.executions[self._sha, name]
            if any(e.how != PASSES for e in turns) or not all(r.has_gone_well for r in case.runs):
                yield Problem(UNCLEAR, f"{name} may fail for one base only")
        for tree, name, leg in case.needed():
            listed = (each for each in case.turns(tree, name, leg) if self._is_current(each))
            is_met = any(each.how == PASSES or self._is_excused(each) for each in listed)
            if not (is_met or self._excuses.is_overridden(self._sha, name)):
                yield Problem(UNCLEAR, f"{name} is not listed as passed")

    # What has not begun, or not ended.

    def unstarted(self):
        case = self._case
        wanted = {(each.workflow.path, each.tree) for each in case.proposal.starts}
        if self._may_await_once():
            wanted.add((ONCE, Tree(self._sha, "pull_request", case.proposal.base)))
        for path, tree in wanted:
            runs = [run.live for run in case.runs if (run.path, run.tree) == (path, tree)]
            is_required = any(map(self._plan.requires, self._repository.names_in(path)))
            if is_required and all(run.conclusion == "action_required" for run in runs):
                yield Problem(AWAITS_PEOPLE if runs else UNSTARTED, path)
            of_any_base = [r for r in self._truth.runs[self._sha] if r.path == path and r.tree.base]
            if case.is_mixed and len(of_any_base) < len(self._proposals.bases[self._sha]):
                yield Problem(UNSTARTED, f"{path}, for all that GitHub tells of a run's base")
        if _MAIN not in dict(wanted) and not case.proposal.is_a_bystanders:
            yield Problem(UNSTARTED, "the main workflow does not run for this base")
        if self._may_await_a_label():
            yield Problem(UNSTARTED, _ON_A_LABEL)
        begun = [run for run in case.runs if run.live.conclusion != "action_required"]
        for name in filter(self._plan.requires, case.uncalled_for()) if begun else ():
            if not self._awaits_the_end_of_a_draft():
                yield Problem(UNSTARTED, name)
        called_for = {name_of(run.live.workflow, leg) for run in case.runs for leg in run.would_run}
        yield from (Problem(UNSTARTED, name) for name in set(self._plan.unskippable) - called_for)

    def _awaits_the_end_of_a_draft(self):
        reads = self._repository.shapes[_MAIN].depends_on.values()
        return self._case.proposal.is_draft and "draft" in reads

    def _may_await_a_label(self):
        """A workflow that only a label starts went wrong before the push, and has not run since."""
        heads = self._case.earlier_heads()
        before = (run for sha in heads for run in self._truth.runs[sha] if run.path == _ON_A_LABEL)
        has_run = any(run.path == _ON_A_LABEL and run.listed for run in self._case.runs)
        return not (has_run or all(run.has_gone_well for run in before))

    def _may_await_once(self):
        """Unless it has passed on an earlier head, and nothing but pushes has happened since."""
        if not self._case.proposal.pull or ONCE not in self._repository.shapes:
            return False
        heads = [*self._case.earlier_heads(), self._sha]
        runs = [run for sha in heads for run in self._truth.runs[sha] if run.path == ONCE]
        return not runs or not all(
            run.live.conclusion == PASSES
            and run.attempt == 1
            and run.created >= self._case.since
            and run.changed < self._proposals.first_seen[heads[-1]]
            for run in runs
        )

    def _waits(self):
        tests = (run for run in self._case.runs if run.tree.event != "dynamic")
        has_run = any(turn.how != NO_RUNNER for run in tests for turn in run.listed.values())
        if self._awaits_the_end_of_a_draft():
            yield Problem(AWAITS_PEOPLE, "a draft")
        elif self._sha in self._proposals.drafts and not has_run:
            kind = AWAITS_PEOPLE if self._case.proposal.is_draft else UNSTARTED
            yield Problem(kind, "a draft, for which nothing has run")
        for run in self._case.runs_in_view:
            if not run.live.has_ended and run.live.graph.ready and not run.lingers:
                yield Problem(UNDER_WAY, repr(run.live))
        # A retry waits for every run of its file, lest it cancel one.
        busy = {run.path for run in self._truth.runs[self._sha] if not run.live.has_ended}
        for turn in self._case.setbacks(self._case.runs):
            if turn.run.path in busy and self._plan.rule(turn.name).max_attempts > 1:
                yield Problem(UNDER_WAY, f"the retry of {turn.name}")

    # What went wrong.

    def _optional_in_one_plan_only(self):
        """The plans of two bases are joined, and a summary job then stands for such a job too."""
        plans = [self._repository.plan(each.target) for each in self._proposals.last[self._sha]]
        optional = (name for name, rule in self._plan.rules.items() if rule.allow_failure)
        return [name for name in optional if any(name not in each.rules for each in plans)]

    def _is_current(self, turn):
        return turn.is_listed and turn.run in self._case.runs

    def _has_passed_since(self, turn):
        passes = filter(self._is_current, self._case.passes_like(turn))
        return any(
            each.began // 1000 > turn.began // 1000
            for each in passes
            if turn.run.is_a_drafts or not each.run.is_a_drafts
        )

    def _is_excused(self, turn):
        if turn.is_tolerated and turn.run.live.conclusion == PASSES:
            return True
        if self._repository.is_summary(turn.name) and turn.how == FAILS:
            return True  # Whatever it stands for is weighed for itself.
        case = self._case
        state = case.proposal.target, case.since, [run.began for run in case.all_runs]
        is_quarantined = self._excuses.is_quarantined(turn, self._plan, state)
        return is_quarantined or self._excuses.is_overridden(self._sha, turn.name)

    # What had no turn.

    def _cut_short(self, run):
        """The jobs of the file that had no turn, because the run was cancelled or went wrong."""
        if run.live.conclusion in (*_WENT_WELL, "action_required", None):
            return
        shape = self._repository.shapes.get(run.path)
        for node in (each for each in run.live.graph.nodes if each.key != CALL):
            id = _id_in_file(node.key)
            had_its_turn = node.legs and all(leg in run.listed for leg in node.legs)
            is_for_another_ref = shape and shape.depends_on.get(id) == "ref" and not _legs(run, id)
            # Without a job's own file, nobody can tell that a cancelled run had no more to come.
            may_have_more = run.live.graph.is_cancelled and (node.calls or not shape)
            is_over = (node.calls or had_its_turn) and not may_have_more
            if is_over or is_for_another_ref or _is_plain_skip(run, node):
                continue
            names = self._repository.names_in(run.path, id)
            is_wanted = any(
                self._plan.requires(name) and not self._excuses.is_overridden(self._sha, name)
                for name in names
            )
            if is_wanted or node.has_error or not names:
                yield node

    def _is_made_up(self, run, node):
        """Another run has given the job its turn, or has shown that nothing calls for it."""
        if node.has_error:
            return False
        if run.path == _ON_A_LABEL and not (run.live.jobs or run.was_touched):
            return True  # Nothing of it is listed, and no push would start it.
        shape = self._repository.shapes.get(run.path)
        was_displaced = run.live.graph.is_cancelled or not run.live.jobs
        may_be_either = (
            shape and shape.copies_share_a_group and was_displaced and not run.was_touched
        )
        others = [each for each in self._case.runs if each is not run and each.path == run.path]
        may_be_either = may_be_either and all(each.tree != run.tree for each in others)
        may_be_either = may_be_either and not self._may_be_displaced_by_another_bases(run)
        # A draft's run may test less, and a re-run of it is still told that this is a draft.
        for other in (each for each in others if run.is_a_drafts or not each.is_a_drafts):
            turns = [other.listed.get(leg) for leg in _legs(other, _id_in_file(node.key))]
            if turns and all(each and each.how in (PASSES, FAILS) for each in turns):
                if other.tree == run.tree or may_be_either:
                    return True
            elif not turns and other.live.conclusion in _WENT_WELL:
                ids = (_id_in_file(each.key) for each in (node, *node.ancestors))
                reads = {shape.depends_on.get(id) for id in ids}
                differ = {"event", "decision", "draft", *["actor"] * (other.actor != run.actor)}
                if (
                    other.tree == run.tree
                    and other.created > run.began
                    and reads.isdisjoint(differ)
                ):
                    return True
                is_the_survivor = may_be_either and run.tree.event == "push" and other.tree.base
                if is_the_survivor and reads <= {None, "outputs"}:
                    return True
        return False

    def _may_be_displaced_by_another_bases(self, run):
        """And not by the push's copy. Such a run began later, or was still winding down."""
        lane = (r for r in self._truth.runs[self._sha] if r.path == run.path and r.tree.base)
        others = (r for r in lane if r.tree != run.tree)
        return run.tree.base and any(max(r.began, r.changed) > run.began for r in others)


def _id_in_file(key):
    return key_in_shape(key).partition("/")[0]


def _legs(run, id):
    return [leg for leg in run.would_run if _id_in_file(leg.key) == id]


def _is_plain_skip(run, node):
    """It is listed as skipped, and nothing that it needs went wrong."""
    if not (node.result == "skipped" and node.legs and node.legs[0] in run.live.jobs):
        return False
    needed = (leg for each in node.ancestors for leg in each.all_legs)
    is_clear = all(run.live.graph.conclusions[leg] in _WENT_WELL for leg in needed)
    has_error = any(each.has_error for each in node.ancestors)
    return is_clear and not has_error and not run.live.graph.is_cancelled
