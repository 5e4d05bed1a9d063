"""Plans and proposals. Each shows in the guard by the time it returns.

An origin's plan is written in one commit with the guard, under the guard's precondition, so the
plan in force always follows from the stored origins.
"""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.gate.reconcile import Reconciler
from presubmit_guard.gate.removal import Removal
from presubmit_guard.gate.wakeups import Wakeups
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.changes import Changes
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.plan import Plan
from presubmit_guard.rules.model.proposal import Proposal
from presubmit_guard.rules.text import fingerprint
from presubmit_guard.rules.verdict.origins import (
    FROM_API,
    Origin,
    Origins,
    base_of,
    changes_in_force,
    implied_origins,
    replanned,
    with_api_plan,
    with_plan_in_force,
    with_proposals,
)
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.plans import Plans, plan_write
from presubmit_guard.storage.store import until_won

_Revise = Callable[[PresubmitGuard, Origins], tuple[PresubmitGuard, Origins]]


class Planning:
    def __init__(
        self,
        reconciler: Reconciler,
        guards: Guards,
        plans: Plans,
        removal: Removal,
        wakeups: Wakeups,
        clock: Clock,
    ) -> None:
        self._reconciler = reconciler
        self._guards = guards
        self._plans = plans
        self._removal = removal
        self._wakeups = wakeups
        self._clock = clock

    def plan(
        self, commit: Commit, plan: Plan, replacing: bool = False, changes: Changes | None = None
    ) -> tuple[PresubmitGuard, bool]:
        """Take a plan from the API. Also says whether the commit had none."""
        is_repeat = False

        def revise(old: PresubmitGuard, known: Origins) -> tuple[PresubmitGuard, Origins]:
            nonlocal is_repeat
            new, origins = with_api_plan(old, known, plan, replacing, changes)
            # A build that fills in a stage is going on, not starting again.
            is_filling = _open_stages(new.plan) < _open_stages(old.plan)
            is_repeat = bool(old.plan.stages) and not (is_filling or old.proposals)
            return replace(new, has_rival=old.has_rival and not is_repeat), origins

        guard, is_new = self._revise(commit, revise)
        if is_repeat and guard.plan.pr:
            self._doubt_the_newest(guard.plan.pr, commit)
        return guard, is_new

    def _doubt_the_newest(self, pr: int, commit: Commit) -> None:
        """This may be a force push back to `commit`, or only its old build being run again."""
        for newest in self._guards.newest(commit.repo, 1, pr=pr):
            if newest.head_sha != commit.sha:
                stored = self._guards.require(Commit(commit.repo, newest.head_sha))
                self._guards.amend(stored, lambda each: replace(each, has_rival=True))

    def propose(
        self,
        commit: Commit,
        proposals: Sequence[Proposal],
        files: Mapping[str, Origin],
        is_surprise: bool = False,
        is_anew: bool = False,
    ) -> PresubmitGuard:
        """Take the current state of some proposals, and the plans of any origins that were read.
        `is_anew` says that they have just been proposed, and not merely been found. A state
        that `is_surprise` may be behind a webhook, and is asked for again."""

        def revise(guard: PresubmitGuard, known: Origins) -> tuple[PresubmitGuard, Origins]:
            origins = dict(known)
            for key, origin in files.items():
                origins[key] = replanned(origins.get(key), origin)
            if is_anew:
                merged = set(guard.merged_origins).difference(map(base_of, files))
                guard = replace(guard, merged_origins=tuple(sorted(merged)))
            new, now = with_proposals(guard, proposals), self._clock.now_ms()
            # Where two recent answers differ, the one that holds may be the stale one.
            told = *guard.proposals, *proposals
            recent = {p.state for p in told if p.asked > now - limits.LAG_MS // 2}
            if is_surprise or recent - {p.state for p in new.proposals}:
                new = new.polling_until(now + limits.LAG_MS)
            if doubts := [p.unconfirmed_until for p in new.proposals if p.unconfirmed_until]:
                new = new.polling_until(max(doubts))
            return with_plan_in_force(new, origins), origins

        return self._revise(commit, revise)[0]

    def _revise(self, commit: Commit, revise: _Revise) -> tuple[PresubmitGuard, bool]:
        def attempt() -> tuple[PresubmitGuard, bool]:
            stored, read_time = self._guards.read(commit)
            if stored and stored.value.removing_up_to is not None:
                self._removal.finish(stored)
                stored, read_time = self._guards.read(commit)
            now = self._clock.now_ms()
            old = (
                stored.value if stored else PresubmitGuard(commit=commit, created=now, updated=now)
            )
            apart = self._plans.read(commit, old.origins, read_time)
            known = {key: each.value for key, each in apart.items()}
            guard, origins = revise(old, known or implied_origins(old))
            if origins.keys() == {FROM_API} and not origins[FROM_API].changes:
                origins = {}  # The guard's own plan says it all.
            writes = [
                plan_write(commit, key, origin, apart[key].version if key in apart else None)
                for key, origin in origins.items()
                if origin != known.get(key)
            ]
            guard = replace(
                guard,
                origins=tuple(sorted(origins)),
                changes=fingerprint(changes_in_force(guard, origins)) if origins else 0,
                created=old.created if old.is_planned else now,
            )
            is_same = guard == old and not writes
            guard, events, _ = self._reconciler.folded(guard, read_time, old, origins=origins)
            if not is_same:
                # A job reported since the snapshot may have used up its wake-up, and been passed
                # over by the sweep, while the guard had no plan.
                guard = replace(guard, marked=True)
                self._reconciler.write(
                    guard, stored.version if stored else None, read_time, events, writes
                )
            if guard.plan != old.plan:
                log.info("guard.planned", commit, verdict=guard.verdict, jobs=guard.remaining_jobs)
            return guard, not old.is_planned

        revised = until_won(self._clock, attempt)
        self._wakeups.wake(commit)
        return revised


def _open_stages(plan: Plan) -> int:
    return sum(stage.jobs is None for stage in plan.stages)
