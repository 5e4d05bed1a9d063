"""Questions to GitHub about a commit's pull requests and merge groups."""

import re
from datetime import datetime
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.integrations.github.client import GitHubClient
from presubmit_guard.integrations.github.payloads import PullRequest, WorkflowRun
from presubmit_guard.integrations.times import epoch_ms
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.proposal import MERGE_GROUP, USE_BASE_FILE, Proposal
from presubmit_guard.rules.model.run import UNKNOWN_BASE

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
        self.asked = asked
        self._from_head: dict[str, list[PullRequest]] = {}
        self._events: dict[int, list[_IssueEvent]] = {}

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
            head=pull.head.ref,
            base=pull.base.ref,
            live=pull.state == "open" and pull.head.sha == self.commit.sha,
            draft=pull.draft,
            closed=epoch_ms(pull.closed_at),
            asked=self.asked,
        )

    def group(self, branch: str, base: str) -> Proposal:
        ref = self._client.find(self.commit.repo, f"git/ref/heads/{quote(branch)}", _Ref)
        live = ref is not None and ref.object.sha == self.commit.sha
        return Proposal(branch=branch, head=branch, base=base, live=live, asked=self.asked)

    def again(self, known: Proposal) -> Proposal:
        if known.pr:
            # Of one that the API has never shown, a 404 must not outrank an answer that has it.
            asked = self.asked if known.head else known.asked
            return self.pull(known.pr) or replace(known, live=False, asked=asked)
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
            UNKNOWN_BASE if self._may_precede_retarget(run, pull) else pull.base.ref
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

    def _may_precede_retarget(self, run: WorkflowRun, pull: PullRequest) -> bool:
        """It may then be for an earlier base, which GitHub does not name."""
        if (at := self.retargeted_at(pull.number)) is None or _created(run) > at + _RUN_CREATION_MS:
            return False
        # A run is created a little after its event, which may be another than the retarget.
        others = [e.created_at for e in self._events[pull.number] if e.event not in _BASE_CHANGES]
        times = [epoch_ms(time) for time in (*others, pull.created_at) if time]
        return _created(run) < at or any(at - _RUN_CREATION_MS <= time <= at for time in times)

    def retargeted_at(self, number: int) -> int | None:
        return self._last(number, *_BASE_CHANGES)

    def based_at(self, number: int) -> int | None:
        """GitHub's own retarget, when the old base is merged, brings that base's files along."""
        return self._last(number, "base_ref_changed") or epoch_ms(self.pulls[number].created_at)

    def ready_at(self, number: int) -> int | None:
        return self._last(number, "ready_for_review")

    def _last(self, number: int, *events: str) -> int | None:
        if number not in self._events:
            pages = self._client.pages(
                self.commit.repo, f"issues/{number}/events", list[_IssueEvent]
            )
            self._events[number] = [event for page in pages for event in page]
        return max(
            (epoch_ms(e.created_at) for e in self._events[number] if e.event in events),
            default=None,
        )


def _created(run: WorkflowRun) -> int:
    return epoch_ms(run.created_at or run.run_started_at)
