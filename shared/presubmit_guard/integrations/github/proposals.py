"""A commit's pull requests and merge groups.

Webhooks come in any order, so one only says where to look, and GitHub's current state is stored.
That state can lag too: see `lag.py`.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from presubmit_guard.clock import Clock
from presubmit_guard.gate.planning import Planning
from presubmit_guard.integrations.github import lag
from presubmit_guard.integrations.github.client import GitHubClient
from presubmit_guard.integrations.github.payloads import ProposalChanged, WorkflowRun
from presubmit_guard.integrations.github.plans import Planner
from presubmit_guard.integrations.github.survey import Survey
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import PresubmitGuard, Verdict
from presubmit_guard.rules.model.proposal import PROPOSING_EVENTS, Proposal, in_force
from presubmit_guard.rules.verdict.origins import origin_of
from presubmit_guard.storage.guards import Guards


class Proposals:
    def __init__(
        self,
        client: GitHubClient,
        planner: Planner,
        planning: Planning,
        guards: Guards,
        clock: Clock,
    ) -> None:
        self._client = client
        self._planner = planner
        self._planning = planning
        self._guards = guards
        self._clock = clock

    def survey(self, commit: Commit) -> Survey:
        return Survey(self._client, commit, self._clock.now_ms())

    def changed(self, notice: ProposalChanged) -> None:
        if notice.replaced_sha:
            replaced = Commit.parse(notice.commit.repo, notice.replaced_sha)
            self.changed(replace(notice, commit=replaced, live=False, replaced_sha=None))
        stored, _ = self._guards.read(notice.commit, with_records=False)
        known = {each.id: each for each in (stored.value.proposals if stored else ())}
        survey = self.survey(notice.commit)
        found = survey.pull(notice.pr) if notice.pr else None
        if found and notice.live and not found.live and found.updated < notice.time:
            found = None  # The API has it as it was before the push or the reopening.
        if branch := notice.queue_branch:
            group = survey.group(branch, notice.base, survey.asked if notice.live else 0)
            found = lag.as_queued(group, known.get(branch))
        if found and found.live and not notice.live:
            # It may just have been merged, and a plan would then be made from an empty change.
            self._store(survey, known, [], [], is_surprise=True)
        elif found:
            told = notice.live, notice.base, found.draft if notice.draft is None else notice.draft
            is_surprise = (found.live, found.base, found.draft) != told
            # A merge group that is gone already still needs its plan, to have its runs cancelled.
            to_plan = [found] if found.live or (notice.live and not found.pr) else []
            moved = [found] if notice.live else [found, *_moved_with(found, known.values())]
            self._store(survey, known, moved, to_plan, is_surprise, notice)
        elif notice.pr:
            self._store(survey, known, [lag.unseen(notice, survey.asked)], [], is_surprise=True)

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
        found |= {
            id: lag.as_queued(each, known.get(id)) for id, each in found.items() if not each.pr
        }
        if not found and guard and guard.plan.pr and (named := survey.pull(guard.plan.pr)):
            found = {named.id: named} if named.live else {}
        if not found:
            return guard
        before = {each.state for each in known.values()}
        changed = [each for each in found.values() if each.state not in before]
        # A merge group keeps its first plan. A stale answer can show it after it has been merged,
        # and a plan would then be made from an empty change.
        planned = guard.origins if guard else ()
        to_plan = [e for e in changed if e.live and (e.pr or origin_of(e) not in planned)]
        is_passing = guard and guard.verdict is Verdict.PASSED and not guard.is_unguarded
        if guard and is_passing and not guard.is_confirmed:
            # Retargeted and then closed, it must not keep a pass under its earlier base's plan.
            last = [found[each.id] for each in in_force(guard.proposals)]
            told = (p for p in last if not p.pr or p.pr in survey.pulls)  # Not one that gave 404.
            to_plan += (p for p in told if not p.live and origin_of(p) not in guard.origins)
        is_surprise = any(not each.live for each in changed)
        return self._store(survey, known, list(found.values()), to_plan, is_surprise)

    def _store(
        self,
        survey: Survey,
        known: Mapping[int | str | None, Proposal],
        found: Sequence[Proposal],
        to_plan: Sequence[Proposal],
        is_surprise: bool,
        notice: ProposalChanged | None = None,
    ) -> PresubmitGuard:
        if unheard := _unheard_of(survey, known, found):
            self._store(survey, known, unheard, unheard, is_surprise=True)
        proposals, files = [], {}
        for each in found:
            old, is_to_plan = known.get(each.id), each in to_plan
            if old and lag.is_behind(each, old):
                # Ask again, since it may have changed once more after what we know.
                each, is_to_plan, is_surprise = old, False, True
            # Look up when it was last retargeted, marked ready or reopened: after a webhook, even
            # if the API is behind it, and after a change whose webhook may have been lost.
            has_changed = (
                notice.live if notice else old and each.live and each.updated > old.updated
            )
            is_unsure = old and (old.unconfirmed_until or (each.closed and old.base != each.base))
            needs_its_times = is_to_plan or has_changed or is_unsure
            if each.pr and each.pr in survey.pulls and needs_its_times:
                each = lag.dated(each, survey.events(each.pr), old, notice)
            if is_to_plan:
                files[origin_of(each)], starts = self._planner.origin(survey, each, notice)
                each = replace(each, starts=starts)
            proposals.append(each)
        is_anew = bool(notice and notice.action)
        return self._planning.propose(survey.commit, proposals, files, is_surprise, is_anew)


def _unheard_of(
    survey: Survey, known: Mapping[int | str | None, Proposal], found: Sequence[Proposal]
) -> list[Proposal]:
    """When a commit loses its last known pull request, look for another before calling it obsolete.
    One that started no run and whose webhook was lost can be found in no other way."""
    told = {each.id: each for each in found}
    had_one = any(each.pr and each.live for each in known.values())
    if not had_one or any(each.live for each in {**known, **told}.values()):
        return []
    return [each for each in survey.open_pulls() if each.id not in told]


def _moved_with(pull: Proposal, known: Iterable[Proposal]) -> list[Proposal]:
    """A push takes every pull request of its branch off the commit, though each has its own
    webhook. Taken one at a time, the commit would be judged for the last one's base alone."""
    was_pushed_to = pull.pr and pull.label and not (pull.live or pull.closed)
    others = (each for each in known if was_pushed_to and each.live and each.pr != pull.pr)
    return [
        replace(each, live=False, asked=pull.asked, updated=max(each.updated, pull.updated))
        for each in others
        # A fork's pull request has no `branch`, and one that format 2 stored has no `label`.
        if each.label == pull.label or (pull.branch and each.branch == pull.branch)
    ]
