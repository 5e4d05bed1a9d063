"""Every write of a verdict: read one snapshot, fold it, and write only if the guard is unchanged.

The guard and its records are read at the same instant, and the records are proved complete, so
`passed` is only ever written, or served, for a state that really existed.
"""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.gate.look import GuardLook
from presubmit_guard.gate.snapshot import with_current_records
from presubmit_guard.gate.unfinished import Unfinished
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.event import Event
from presubmit_guard.rules.model.guard import Following, PresubmitGuard
from presubmit_guard.rules.model.run import Phase, Record, Run, with_unfinished
from presubmit_guard.rules.verdict.fold import fold
from presubmit_guard.rules.verdict.merge_queue import as_they_stand
from presubmit_guard.rules.verdict.origins import Origins
from presubmit_guard.rules.verdict.quarantine import Quarantine, pardons
from presubmit_guard.storage.events import event_write
from presubmit_guard.storage.guards import Guards, no_guard
from presubmit_guard.storage.plans import Plans
from presubmit_guard.storage.quarantines import QuarantineLists
from presubmit_guard.storage.records import Records, Stamped
from presubmit_guard.storage.store import Versioned, Write, until_won


class Reconciled(Versioned[PresubmitGuard], frozen=True):
    """The guard as it now stands, with its records. It may be one without a plan."""

    events: Sequence[Event] = ()  # Those that this reconcile recorded.


class Reconciler:
    def __init__(
        self,
        guards: Guards,
        records: Records,
        plans: Plans,
        quarantines: QuarantineLists,
        unfinished: Unfinished,
        clock: Clock,
        is_followed: Callable[[str], bool],
    ) -> None:
        """`is_followed` says whether a CI system shows the verdicts of a repository."""
        self._guards = guards
        self._records = records
        self._plans = plans
        self._quarantines = quarantines
        self._unfinished = unfinished
        self._clock = clock
        self._is_followed = is_followed

    def update_presubmit_guard(self, commit: Commit, written: Sequence[Record] = ()) -> Reconciled:
        """`written` are records that the caller has just stored, which then need not be read."""

        def attempt() -> Reconciled:
            stored, read_time = self._guards.read(commit)
            if stored is None:
                raise no_guard(commit)
            guard, events, found = self.folded(stored.value, read_time, written=written)
            if guard == replace(stored.value, records=guard.records):
                return Reconciled(guard, stored.version)
            stored = self.write(guard, stored.version, read_time, events)
            oldest = min((each.stamp for each in found if each.stamp), default=None)
            lag_ms = oldest and self._clock.now_ms() - oldest // 1000
            log.info("guard.updated", commit, verdict=guard.verdict, jobs=len(found), lag_ms=lag_ms)
            return Reconciled(stored.value, stored.version, events)

        return until_won(self._clock, attempt)

    def look(self, commit: Commit) -> GuardLook:
        """It writes nothing, as a reader may have no right to."""
        stored, read_time = self._guards.read(commit, with_records=False)
        if stored is None or not stored.value.is_planned:
            raise no_guard(commit)

        def fold_in_memory() -> PresubmitGuard:
            again, later = self._guards.read(commit)
            return self.folded((again or stored).value, later)[0]

        revision_sum = partial(self._records.revision_sum, commit, read_time)
        unfinished = partial(self._unfinished.count, commit)
        return GuardLook(stored.value, stored.version, revision_sum, unfinished, fold_in_memory)

    def folded(
        self,
        guard: PresubmitGuard,
        read_time: int,
        before: PresubmitGuard | None = None,
        written: Sequence[Record] = (),
        origins: Origins | None = None,
        assuming: Quarantine | None = None,
    ) -> tuple[PresubmitGuard, list[Event], list[Stamped]]:
        """`origins` are given where they are about to be stored. Quarantines are read only for a
        guard with a failure, which is then folded again, so it is never red for an excused one.
        `assuming` is a quarantine to take as in force, for a preview."""
        had_records = guard.records is not None and before is None
        before, following = before or guard, guard.following or Following()
        guard = replace(
            guard, following=following if self._is_followed(guard.commit.repo) else None
        )
        found: list[Stamped] = []
        if guard.is_planned:
            guard, found = with_current_records(guard, self._records, read_time, written)
            guard = self._with_unfinished(guard)
        changed = [each.record for each in found] if had_records and guard.has_all_records else None
        if guard.queue_overrides and not guard.is_frozen:
            standing = as_they_stand(guard, self._queued_head(guard, read_time))
            guard, changed = replace(guard, queue_overrides=standing), None
        now = self._clock.now_ms()
        new, events = fold(guard, now, before, changed)
        if failed := new.excusable_jobs():
            in_force = self._quarantines.read(guard.commit.repo, read_time).value.in_force(now)
            in_force |= {assuming.job_name: assuming} if assuming else {}
            if hit := [in_force[name] for name in failed if name in in_force]:
                if origins is None:
                    stored = self._plans.read(guard.commit, guard.origins, read_time)
                    origins = {key: each.value for key, each in stored.items()}
                guard = replace(guard, quarantine_seen=max(each.sequence for each in hit))
                new, events = fold(guard, now, before, None, pardons(guard, hit, origins, now))
        return new, events, found

    def _with_unfinished(self, guard: PresubmitGuard) -> PresubmitGuard:
        """A queued or running job can only make a guard wait, so it need not be of the snapshot."""
        records = guard.records or ()
        is_open = (isinstance(each, Run) and each.latest.phase < Phase.ENDED for each in records)
        if guard.following is None or guard.is_frozen or not any(is_open):
            return guard
        told = [each.brief() for each in self._unfinished.of(guard.commit)]
        return replace(guard, records=with_unfinished(records, told), unfinished_seen=len(told))

    def _queued_head(self, group: PresubmitGuard, read_time: int) -> PresubmitGuard | None:
        """The guard of a merge group's pull request, with its records as of the same instant."""
        repo, sha = group.commit.repo, group.queued_head
        if sha is None and group.queue_entry:  # Format 2 did not store the head.
            sha = next((g.head_sha for g in self._guards.newest(repo, 1, pr=group.queue_entry)), "")
        stored = self._guards.read(Commit(repo, sha), read_time=read_time)[0] if sha else None
        return with_current_records(stored.value, self._records, read_time)[0] if stored else None

    def write(
        self,
        guard: PresubmitGuard,
        version: int | None,
        read_time: int,
        events: Sequence[Event],
        beside: Sequence[Write] = (),
    ) -> Versioned[PresubmitGuard]:
        writes = [*map(event_write, events), *beside]
        return self._guards.write(replace(guard, read_time=read_time), version, writes)
