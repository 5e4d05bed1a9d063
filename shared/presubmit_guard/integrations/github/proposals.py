"""A commit's pull requests and merge groups.

Webhooks come in any order, so one only says where to look, and GitHub's current state is stored.
That state can lag too. Where it is surprising, it is asked for again a minute later.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.clock import Clock
from presubmit_guard.gate.planning import Planning
from presubmit_guard.integrations.github.client import GitHubClient
from presubmit_guard.integrations.github.payloads import ProposalChanged, PullRequest, WorkflowRun
from presubmit_guard.integrations.github.plans import read_origin
from presubmit_guard.integrations.times import epoch_ms
from presubmit_guard.rules.commit import Commit
from presubmit_guard.rules.guard import PresubmitGuard
from presubmit_guard.rules.proposal import MERGE_GROUP, PROPOSING_EVENTS, USE_BASE_FILE, Proposal
from presubmit_guard.rules.run import UNKNOWN_BASE

_ASK_AGAIN_MS = 60_000
_RUN_CREATION_MS = 10_000  # How long after its event a run may be created.
_QUEUE_BRANCH = re.compile(r"gh-readonly-queue/(.+)/pr-[^/]+")
_BASE_CHANGES = ("base_ref_changed", "automatic_base_change_succeeded")


class _Object(Struct):
    sha: str


class _Ref(Struct):
    object: _Object


class _IssueEvent(Struct):
    event: str
    created_at: datetime


class Survey:
    """One round of questions about a commit, none of which is asked twice."""

    def __init__(self, client: GitHubClient, commit: Commit, asked: int) -> None:
        self._client = client
        self.commit = commit
        self.pulls: dict[int, PullRequest] = {}
        self._asked = asked
        self._from_head: dict[str, list[PullRequest]] = {}
        self._retargeted: dict[int, int] = {}

    def pull(self, number: int) -> Proposal | None:
        repo = self.commit.repo
        if not (
            pull := self.pulls.get(number)
            or self._client.find(repo, f"pulls/{number}", PullRequest)
        ):
            return None
        self.pulls[number] = pull
        is_ours = pull.head.repo is not None and pull.head.repo.full_name.lower() == repo
        return Proposal(
            pr=number,
            branch=pull.head.ref if is_ours else None,
            base=pull.base.ref,
            live=pull.state == "open" and pull.head.sha == self.commit.sha,
            asked=self._asked,
        )

    def group(self, branch: str, base: str) -> Proposal:
        ref = self._client.find(self.commit.repo, f"git/ref/heads/{quote(branch)}", _Ref)
        live = ref is not None and ref.object.sha == self.commit.sha
        return Proposal(branch=branch, base=base, live=live, asked=self._asked)

    def again(self, known: Proposal) -> Proposal:
        if known.pr:
            return self.pull(known.pr) or replace(known, live=False, asked=self._asked)
        return self.group(known.branch or "", known.base)

    def behind(self, run: WorkflowRun) -> list[Proposal | None]:
        """Those that a run is for, in case their own webhooks were lost."""
        if run.event == MERGE_GROUP:
            queue = _QUEUE_BRANCH.fullmatch(run.head_branch or "")
            return [self.group(queue[0], queue[1])] if queue else []
        started_it = self._open_at_creation(run) if run.event in USE_BASE_FILE else []
        return [
            self.pull(each.number)
            for each in self._pulls_from(run.head)
            if each.head.sha == self.commit.sha or each in started_it
        ]

    def bases_of(self, run: WorkflowRun) -> tuple[str, ...]:
        """The branches that the commit was proposed to when this run was created."""
        bases = {
            UNKNOWN_BASE if _created(run) <= self._last_retargeted(pull.number) else pull.base.ref
            for pull in self._open_at_creation(run)
        }
        return tuple(sorted(bases)) or (UNKNOWN_BASE,)

    def _open_at_creation(self, run: WorkflowRun) -> list[PullRequest]:
        return [
            pull
            for pull in self._pulls_from(run.head)
            if (epoch_ms(pull.created_at) or 0) <= _created(run)
            if not pull.closed_at or _created(run) <= epoch_ms(pull.closed_at) + _RUN_CREATION_MS
        ]

    def _pulls_from(self, head: str | None) -> list[PullRequest]:
        if head and head not in self._from_head:
            self._from_head[head] = self._client.get(
                self.commit.repo, "pulls", list[PullRequest], head=head, state="all", per_page=100
            )
            self.pulls |= {pull.number: pull for pull in self._from_head[head]}
        return self._from_head.get(head or "", [])

    def _last_retargeted(self, number: int) -> int:
        """A run created until then may be for an earlier base, which GitHub does not name."""
        if number not in self._retargeted:
            pages = self._client.pages(
                self.commit.repo, f"issues/{number}/events", list[_IssueEvent]
            )
            changes = (e.created_at for page in pages for e in page if e.event in _BASE_CHANGES)
            self._retargeted[number] = max(
                (epoch_ms(t) + _RUN_CREATION_MS for t in changes), default=0
            )
        return self._retargeted[number]


def _created(run: WorkflowRun) -> int:
    return epoch_ms(run.created_at or run.run_started_at)


class Proposals:
    def __init__(self, client: GitHubClient, planning: Planning, clock: Clock) -> None:
        self._client = client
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
        if found:
            is_surprise = (found.live, found.base) != (notice.live, notice.base)
            self._store(survey, [found], [found], is_surprise)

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
        before = {(each.id, each.base, each.live) for each in known.values()}
        changed = [each for each in found.values() if (each.id, each.base, each.live) not in before]
        is_surprise = any(not each.live for each in changed)
        return self._store(survey, list(found.values()), changed, is_surprise)

    def _store(
        self,
        survey: Survey,
        found: Sequence[Proposal],
        to_plan: Sequence[Proposal],
        is_surprise: bool,
    ) -> PresubmitGuard:
        files = {}
        for each in to_plan:
            if each.live:
                user = survey.pulls[each.pr].user if each.pr else None
                files[each.base] = read_origin(
                    self._client, survey.commit, each, user.login if user else None
                )
        poll_at = self._clock.now_ms() + _ASK_AGAIN_MS if is_surprise else None
        return self._planning.propose(survey.commit, found, files, poll_at)
