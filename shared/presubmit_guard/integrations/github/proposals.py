"""A commit's pull requests and merge groups.

Webhooks come in any order, so one only says where to look, and GitHub's current state is stored.
That state can lag too. Where it is surprising, it is asked for again a minute later.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from presubmit_guard.clock import Clock
from presubmit_guard.gate.planning import Planning
from presubmit_guard.integrations.github.client import GitHubClient
from presubmit_guard.integrations.github.payloads import ProposalChanged, WorkflowRun
from presubmit_guard.integrations.github.plans import Planner
from presubmit_guard.integrations.github.survey import Survey
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import PresubmitGuard, Verdict
from presubmit_guard.rules.model.proposal import PROPOSING_EVENTS, Proposal, in_force
from presubmit_guard.rules.verdict.origins import origin_of


class Proposals:
    def __init__(
        self, client: GitHubClient, planner: Planner, planning: Planning, clock: Clock
    ) -> None:
        self._client = client
        self._planner = planner
        self._planning = planning
        self._clock = clock

    def survey(self, commit: Commit) -> Survey:
        return Survey(self._client, commit, self._clock.now_ms())

    def changed(self, notice: ProposalChanged) -> None:
        if notice.replaced_sha:
            replaced = Commit.parse(notice.commit.repo, notice.replaced_sha)
            self.changed(replace(notice, commit=replaced, live=False, replaced_sha=None))
        survey = self.survey(notice.commit)
        found = survey.pull(notice.pr) if notice.pr else None
        if notice.queue_branch:
            found = survey.group(notice.queue_branch, notice.base)
        if found and found.live and not notice.live:
            # It may just have been merged, and a plan would then be made from an empty change.
            self._store(survey, [], [], is_surprise=True)
        elif found:
            told = notice.live, notice.base, found.draft if notice.draft is None else notice.draft
            is_surprise = (found.live, found.base, found.draft) != told
            # A merge group that is gone already still needs its plan, to have its runs cancelled.
            to_plan = [found] if found.live or (notice.live and not found.pr) else []
            self._store(survey, [found], to_plan, is_surprise, notice.action)
        elif notice.pr:
            # The API has yet to hear of a new pull request, so ask again in a minute.
            unseen = Proposal(pr=notice.pr, base=notice.base, live=False)
            self._store(survey, [unseen], [], is_surprise=True)

    def refresh(
        self, survey: Survey, guard: PresubmitGuard | None, runs: Iterable[WorkflowRun] = ()
    ) -> PresubmitGuard | None:
        """Ask about the guard's proposals, and look for others behind these runs."""
        known = {each.id: each for each in (guard.proposals if guard else ())}
        events = set(PROPOSING_EVENTS)
        if not any(each.live for each in known.values()):
            events.add("push")
        telling = {
            (run.event, run.head_branch, run.head): run for run in runs if run.event in events
        }
        found = {p.id: p for run in telling.values() for p in survey.behind(run) if p}
        found |= {id: survey.again(each) for id, each in known.items() if id not in found}
        if not found and guard and guard.plan.pr and (named := survey.pull(guard.plan.pr)):
            found = {named.id: named} if named.live else {}
        if not found:
            return guard
        before = {each.state for each in known.values()}
        changed = [each for each in found.values() if each.state not in before]
        to_plan = [each for each in changed if each.live]
        is_passing = guard and guard.verdict is Verdict.PASSED and not guard.is_unguarded
        if guard and is_passing and not guard.is_confirmed:
            # Retargeted and then closed, it must not keep a pass under its earlier base's plan.
            last = [found[each.id] for each in in_force(guard.proposals)]
            to_plan += (p for p in last if not p.live and origin_of(p) not in guard.origins)
        is_surprise = any(not each.live for each in changed)
        return self._store(survey, list(found.values()), to_plan, is_surprise)

    def _store(
        self,
        survey: Survey,
        found: Sequence[Proposal],
        to_plan: Sequence[Proposal],
        is_surprise: bool,
        action: str | None = None,
    ) -> PresubmitGuard:
        files = {origin_of(each): self._planner.origin(survey, each, action) for each in to_plan}
        return self._planning.propose(
            survey.commit, found, files, is_surprise, is_anew=bool(action)
        )
