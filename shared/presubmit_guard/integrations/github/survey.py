"""Questions to GitHub about a commit's pull requests and merge groups."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.integrations.github.client import PAGE_SIZE, GitHubClient, GitHubError
from presubmit_guard.integrations.github.payloads import PullRequest, WorkflowRun
from presubmit_guard.integrations.github.refs import queue_base, tip_of
from presubmit_guard.integrations.times import epoch_ms
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.proposal import MERGE_GROUP, USE_BASE_FILE, Proposal


class _IssueEvent(Struct):
    event: str
    created_at: datetime


class PullEvents(Struct, frozen=True, kw_only=True):
    """When each last happened to a pull request, or 0."""

    retargeted_by_hand: int
    # Or by GitHub, as the old base merged. That brings its files along, so runs still count.
    base_changed: int
    ready: int
    restarted: int  # It was reopened, or force-pushed to.


class Survey:
    """One round of questions about a commit, none of which is asked twice."""

    def __init__(self, client: GitHubClient, commit: Commit, asked: int) -> None:
        self._client = client
        self.commit = commit
        self.pulls: dict[int, PullRequest] = {}
        self.asked = asked
        self._from_head: dict[str, list[PullRequest]] = {}
        self._events: dict[int, PullEvents] = {}

    def pull(self, number: int) -> Proposal | None:
        repo = self.commit.repo
        if not (
            pull := self.pulls.get(number)
            or self._client.find(repo, f"pulls/{number}", PullRequest)
        ):
            return None
        self.pulls[number] = pull
        is_ours = pull.head.repo is not None and pull.head.repo.full_name.lower() == repo
        owner = pull.head.repo and pull.head.repo.owner
        return Proposal(
            pr=number,
            branch=pull.head.ref if is_ours else None,
            head=pull.head.ref,
            label=f"{owner.login}:{pull.head.ref}" if owner else "",
            base=pull.target.ref,
            stacked_on=pull.base.ref if pull.base.ref != pull.target.ref else None,
            live=pull.state == "open" and pull.head.sha == self.commit.sha,
            draft=pull.draft,
            opened=epoch_ms(pull.created_at) or 0,
            updated=epoch_ms(pull.updated_at) or 0,
            closed=epoch_ms(pull.closed_at),
            asked=self.asked,
        )

    def group(self, branch: str, base: str, queued: int) -> Proposal:
        """`queued` is when it was made, or 0 if it is known to have been destroyed."""
        live = tip_of(self._client, self.commit.repo, branch) == self.commit.sha
        return Proposal(
            branch=branch, head=branch, base=base, live=live, opened=queued, asked=self.asked
        )

    def again(self, known: Proposal) -> Proposal:
        if known.pr:
            # Of one that the API has never shown, a 404 must not outrank an answer that has it.
            asked = self.asked if known.head else known.asked
            return self.pull(known.pr) or replace(known, live=False, asked=asked)
        return self.group(known.branch or "", known.base, known.opened)

    def behind(self, run: WorkflowRun) -> list[Proposal | None]:
        """Those that a run is for, in case their own webhooks were lost."""
        if run.event == MERGE_GROUP:
            base = queue_base(branch := run.head_branch or "")
            return [self.group(branch, base, _created(run))] if base else []
        started_it = self._open_at_creation(run) if run.event in USE_BASE_FILE else []
        return [
            self.pull(each.number)
            for each in self._pulls_from(run.head)
            if each.head.sha == self.commit.sha or each in started_it
        ]

    def look_ahead(self, known: Iterable[Proposal]) -> None:
        """Ask now what `behind` will ask once the runs are known. After a failure it asks again."""
        with suppress(GitHubError):
            for each in known:
                self._pulls_from(each.label if each.live else None)

    def open_pulls(self) -> list[Proposal]:
        """Those that the commit heads. GitHub also lists those that only contain it."""
        path = f"commits/{self.commit.sha}/pulls"
        listed = (
            self._client.find(self.commit.repo, path, list[PullRequest], per_page=PAGE_SIZE) or ()
        )
        self.pulls = {pull.number: pull for pull in listed} | self.pulls
        return [found for pull in listed if (found := self.pull(pull.number)) and found.live]

    def _open_at_creation(self, run: WorkflowRun) -> list[PullRequest]:
        return [
            pull
            for pull in self._pulls_from(run.head)
            if (epoch_ms(pull.created_at) or 0) <= _created(run)
            if not pull.closed_at or _created(run) <= epoch_ms(pull.closed_at)
        ]

    def _pulls_from(self, head: str | None) -> list[PullRequest]:
        if head and head not in self._from_head:
            self._from_head[head] = self._client.get(
                self.commit.repo,
                "pulls",
                list[PullRequest],
                head=head,
                state="all",
                per_page=PAGE_SIZE,
            )
            self.pulls |= {pull.number: pull for pull in self._from_head[head]}
        return self._from_head.get(head or "", [])

    def events(self, number: int) -> PullEvents:
        pull = self.pulls.get(number)
        if pull and pull.created_at and pull.created_at == pull.updated_at:
            return PullEvents(retargeted_by_hand=0, base_changed=0, ready=0, restarted=0)
        if number not in self._events:
            path = f"issues/{number}/events"
            pages = self._client.pages(self.commit.repo, path, list[_IssueEvent])
            in_order = sorted(chain.from_iterable(pages), key=lambda each: each.created_at)
            last = {each.event: epoch_ms(each.created_at) for each in in_order}
            by_hand = last.get("base_ref_changed", 0)
            self._events[number] = PullEvents(
                retargeted_by_hand=by_hand,
                base_changed=max(by_hand, last.get("automatic_base_change_succeeded", 0)),
                ready=last.get("ready_for_review", 0),
                restarted=max(last.get("reopened", 0), last.get("head_ref_force_pushed", 0)),
            )
        return self._events[number]


def _created(run: WorkflowRun) -> int:
    return epoch_ms(run.created_at or run.run_started_at)
