"""The steps of a sync, which judges a repository's open pull requests and merge groups afresh.

Each step is safe to repeat, and is stored as it ends.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec import Struct

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import GuardError, LostRace, Unavailable
from presubmit_guard.integrations.follow import Follower
from presubmit_guard.integrations.github.app import GitHubApp
from presubmit_guard.integrations.github.client import PAGE_SIZE, GitHubError
from presubmit_guard.integrations.github.installation import AppClient
from presubmit_guard.integrations.github.payloads import ProposalChanged, PullRequest
from presubmit_guard.integrations.github.refs import queue_base, queued_groups, tip_of
from presubmit_guard.integrations.syncing import Syncing
from presubmit_guard.integrations.system import SyncNow, SystemFailed
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.sync import Page, ProposalId, Sync
from presubmit_guard.rules.units import HOUR_MS
from presubmit_guard.storage.guards import Guards

_BUDGET_MS = 20_000  # For beginning steps. The last may take a follow-up's time beyond it.
# The share of the hour's calls that is left to live verdicts, as the hour begins and as it ends.
_RESERVE = 0.8, 0.2
_NO_ANSWER = "GitHub is down or limiting calls, or the App is not installed. `doctor` tells which."

_Outcome = Callable[[Sync], Sync]


class _Numbered(Struct):
    number: int


class Syncer:
    def __init__(
        self,
        syncing: Syncing,
        client: AppClient,
        app: GitHubApp,
        follower: Follower,
        guards: Guards,
        clock: Clock,
    ) -> None:
        self._syncing = syncing
        self._client = client
        self._app = app
        self._follower = follower
        self._guards = guards
        self._clock = clock

    def take(self, message: SyncNow) -> None:
        if message.installed_on:
            self._syncing.ask(message.installed_on, "the App's installation")
            return
        stop_at = self._clock.now_ms() + _BUDGET_MS
        with suppress(LostRace):  # Another instance is at the same work.
            while self._take_a_step():
                if self._clock.now_ms() >= stop_at:
                    self._syncing.resume()
                    return

    def _take_a_step(self) -> bool:
        stored, now = self._syncing.stored.read(), self._clock.now_ms()
        if (sync := stored.value.next(now)) is None:
            return False
        self._syncing.stored.write(stored.value.beginning(sync, now), stored.version)
        outcome = Sync.given_up if sync.is_hopeless(now) else self._step(sync)
        now, rest = self._clock.now_ms(), self._rest_until(sync.repo)
        syncs = self._syncing.stored.change(lambda old: old.ending(sync, outcome, now, rest))
        if (after := syncs.of(sync.repo)) and after.is_finished:
            log.info("sync.finished", repo=sync.repo, judged=after.judged, cause=after.problem)
        return True

    def _step(self, sync: Sync) -> _Outcome:
        try:
            if sync.page:
                found, page = self._list(sync.repo, sync.page)
                return lambda each: each.listed(found, page)
            self._judge(sync.repo, sync.left[0])
            return lambda each: each.done(sync.left[0])
        except GuardError as error:
            log.warning("github.failed", repo=sync.repo, cause=error)
            return self._after_failure(sync, error)
        except Exception:  # Or it would come again for hours, and hold the lease each time.
            log.exception("sync.crashed", repo=sync.repo)
            return self._after_failure(sync, GuardError("See `sync.crashed` in the logs."))

    def _after_failure(self, sync: Sync, error: GuardError) -> _Outcome:
        now = self._clock.now_ms()
        if isinstance(error, SystemFailed) and error.retry_at:
            return partial(Sync.held_up, problem=_NO_ANSWER, now=now, retry_at=error.retry_at)
        if isinstance(error, GitHubError):
            problem = f"GitHub answered {error.status}: {error.answer or 'see the logs'}"
        elif isinstance(error, Unavailable):
            return partial(Sync.held_up, problem=error.public, now=now, retry_at=now + 1000)
        else:
            problem = error.public
        if sync.page:
            return partial(Sync.abandoned, problem=problem)
        return partial(Sync.refused, id=sync.left[0], problem=problem)

    def _rest_until(self, repo: str) -> int:
        """When the reserve will have shrunk to the calls that remain."""
        if not (allowance := self._client.allowance(repo)):
            return 0
        first, last = _RESERVE
        hours = (allowance.remaining / allowance.limit - last) / (first - last)
        return allowance.resets_at_ms - int(max(hours, 0) * HOUR_MS)

    def _list(self, repo: str, page: Page) -> tuple[list[ProposalId], Page | None]:
        """The first pass gives the order, with the last updated first. It misses a pull request
        that moves to a page which it has read. The second goes from the newest page to the oldest,
        where one can only move to a page that is still to come."""
        order = ("created", "asc") if page.is_second_pass else ("updated", "desc")
        pulls = self._client.get(
            repo,
            "pulls",
            list[_Numbered],
            state="open",
            sort=order[0],
            direction=order[1],
            per_page=PAGE_SIZE,
            page=page.number,
        )
        found: list[ProposalId] = [each.number for each in pulls]
        if page == Page():
            found += queued_groups(self._client, repo)
        if not page.is_second_pass and len(pulls) == PAGE_SIZE:
            return found, Page(page.number + 1)
        if page.number == 1:
            return found, None
        return found, Page(page.number - page.is_second_pass, is_second_pass=True)

    def _judge(self, repo: str, id: ProposalId) -> None:
        notice = self._pull(repo, id) if isinstance(id, int) else self._group(repo, id)
        if notice:
            self._follower.afresh(notice.commit, partial(self._app.propose_again, notice))

    def _pull(self, repo: str, number: int) -> ProposalChanged | None:
        """What its webhook would have said. None if it has been closed since it was listed."""
        pull = self._client.find(repo, f"pulls/{number}", PullRequest)
        if pull is None or pull.state != "open":
            return None
        heads = (g.head_sha for g in self._guards.newest(repo, 2, pr=number) if not g.obsolete)
        return ProposalChanged(
            commit=Commit.parse(repo, pull.head.sha),
            base=pull.target.ref,
            pr=number,
            replaced_sha=next((sha for sha in heads if sha != pull.head.sha), None),
        )

    def _group(self, repo: str, branch: str) -> ProposalChanged | None:
        sha, base = tip_of(self._client, repo, branch), queue_base(branch)
        if not (sha and base):
            return None
        return ProposalChanged(commit=Commit.parse(repo, sha), base=base, queue_branch=branch)
