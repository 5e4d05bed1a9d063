"""The routes that start a repository's sync and tell how it stands."""

from typing import Literal

from msgspec import Struct

from presubmit_guard.clock import Clock
from presubmit_guard.errors import NotFound
from presubmit_guard.fields import InRepo
from presubmit_guard.integrations.syncing import Syncing
from presubmit_guard.rules.model.sync import ProposalId, Syncs
from presubmit_guard.web.http.access import Role
from presubmit_guard.web.http.route import Call, Route


class SyncView(Struct, frozen=True, kw_only=True):
    """`asked` is when the sync was asked for, and `resumes_at` when it goes on, if it is paused.
    `judged` and `left` are counts. `failed` has the pull requests' numbers and the merge groups'
    branches that could not be judged. `problem` says why, or what holds the sync up."""

    state: Literal["listing", "judging", "finished"]
    asked: int
    judged: int
    left: int
    failed: tuple[ProposalId, ...]
    problem: str | None
    resumes_at: int | None


class SyncRoutes:
    def __init__(self, syncing: Syncing, clock: Clock) -> None:
        self._syncing = syncing
        self._clock = clock

    def routes(self) -> list[Route]:
        return [
            Route("POST", "/api/sync-repository", Role.ADMIN, InRepo, self.sync_repository),
            Route("GET", "/api/public/get-sync", Role.READER, InRepo, self.get_sync),
        ]

    def sync_repository(self, call: Call, body: InRepo) -> tuple[SyncView, Literal[202]]:
        """Judge every open pull request and merge group afresh from GitHub, in the background."""
        repo = body.repository(call.default_repo)
        return self._view(self._syncing.ask([repo], call.caller.name), repo), 202

    def get_sync(self, call: Call, query: InRepo) -> SyncView:
        """How the repository's last sync stands."""
        return self._view(self._syncing.stored.read().value, query.repository(call.default_repo))

    def _view(self, syncs: Syncs, repo: str) -> SyncView:
        if (sync := syncs.of(repo)) is None:
            raise NotFound("repo", "has no sync on record")
        due = syncs.due_of(sync)
        return SyncView(
            state="finished" if sync.is_finished else "listing" if sync.page else "judging",
            asked=sync.asked,
            judged=sync.judged,
            left=len(sync.left),
            failed=sync.failed,
            problem=sync.problem,
            resumes_at=due if due > self._clock.now_ms() and not sync.is_finished else None,
        )
