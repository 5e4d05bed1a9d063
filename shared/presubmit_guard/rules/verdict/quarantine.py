"""A repository's quarantines, their unpublished events, and what they mean for one commit."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec.structs import replace

from presubmit_guard.errors import BadInput, Conflict
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.changes import joined
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.note import Why
from presubmit_guard.rules.model.progress import Excuse
from presubmit_guard.rules.model.stored import Stored
from presubmit_guard.rules.patterns import Names, path_filter
from presubmit_guard.rules.text import cut
from presubmit_guard.rules.verdict.excuses import Pardon
from presubmit_guard.rules.verdict.origins import Origins, changes_in_force

# How long the sweep keeps looking for failed guards after a quarantine starts. A reconcile that
# began just before it may still write a failure in that time.
_WATCH_MS = 5 * 60_000
_MOST_OWED = 200


class Quarantine(Stored, frozen=True, kw_only=True):
    job_name: str  # In its normal form.
    by: str
    reason: str
    since: int
    until: int
    except_paths: tuple[str, ...]
    matching: str | None = None  # If given, it excuses only failures whose excerpt matches.
    sequence: int = 0  # Of the event that began it.

    @property
    def terms(self) -> tuple[object, ...]:
        """What was asked for, whenever that was."""
        return self.by, self.reason, self.until - self.since, self.except_paths, self.matching


class QuarantineEventType(StrEnum):
    STARTED = "quarantine.started"
    ENDED = "quarantine.ended"


class QuarantineEvent(Stored, frozen=True, kw_only=True):
    id: str
    type: QuarantineEventType
    sequence: int
    repo: str
    job_name: str
    by: str | None  # None: it has expired.
    reason: str
    until: int
    matching: str | None = None


class Quarantines(Stored, frozen=True, kw_only=True):
    repo: str
    entries: tuple[Quarantine, ...] = ()
    sequence: int = 0  # Of the last event.
    owed: tuple[QuarantineEvent, ...] = ()  # Not yet published to Pub/Sub.
    # The sweep looks for guards to excuse until this time, and after it while it finds any.
    watch_until: int | None = None

    @property
    def due(self) -> int | None:
        """When the sweep has work here."""
        if self.owed or self.watch_until is not None:
            return 0
        return min((each.until for each in self.entries), default=None)

    def in_force(self, now: int) -> dict[str, Quarantine]:
        return {each.job_name: each for each in self.entries if now < each.until}

    def starting(self, new: Quarantine, replaces: int | None = None) -> "Quarantines":
        """Adds a quarantine, in place of any other for the same job. `replaces` is the sequence of
        the one that the sender saw. If another with different terms is in force, raises
        `Conflict`."""
        current = self.expiring(new.since)
        if any(replace(each, sequence=0) == new for each in current.entries):
            return current
        old = current.in_force(new.since).get(new.job_name)
        if old and replaces not in (None, old.sequence):
            if old.terms == new.terms:  # It was sent twice.
                return current
            cause = f'"{old.job_name}" has a quarantine by {old.by} that this form did not show'
            raise Conflict("job_name", f"{cause}. Check its terms below, and send the form again")
        others = tuple(each for each in current.entries if each.job_name != new.job_name)
        if len(others) >= limits.QUARANTINES:
            raise Conflict("job_name", f"{limits.QUARANTINES} jobs are in quarantine, the limit")
        if len(self.owed) >= _MOST_OWED:
            raise Conflict("job_name", "too many events of quarantines still await delivery")
        told = current._with_event(QuarantineEventType.STARTED, new, new.by)
        entries = (*others, replace(new, sequence=told.sequence))
        return replace(told, entries=entries, watch_until=new.since + _WATCH_MS)

    def ending(self, ended: Quarantine, by: str | None) -> "Quarantines":
        entries = tuple(each for each in self.entries if each.job_name != ended.job_name)
        return replace(self._with_event(QuarantineEventType.ENDED, ended, by), entries=entries)

    def expiring(self, now: int) -> "Quarantines":
        current = self
        for each in self.entries:
            current = current.ending(each, None) if each.until <= now else current
        return current

    def _with_event(
        self, type: QuarantineEventType, of: Quarantine, by: str | None
    ) -> "Quarantines":
        event = QuarantineEvent(
            id=f"quarantine:{self.repo}:{self.sequence + 1}",
            type=type,
            sequence=self.sequence + 1,
            repo=self.repo,
            job_name=of.job_name,
            by=by,
            reason=of.reason,
            until=of.until,
            matching=of.matching,
        )
        return replace(self, sequence=event.sequence, owed=(*self.owed, event))


def pardons(
    guard: PresubmitGuard, quarantines: Sequence[Quarantine], origins: Origins, now: int
) -> dict[str, Pardon]:
    """A pardon for each quarantined job, by name. It uses the changed files of all of the commit's
    proposals together."""
    changes = changes_in_force(guard, origins)
    workflows = joined([each.workflows for each in changes])
    wants_files = any(each.except_paths for each in quarantines)
    files = joined([each.files() for each in changes]) if wants_files else None
    names, size = None if files is None else Names(files), limits.TEXT_IN_GUARD_BYTES
    return {
        each.job_name: Pardon(
            excuse=Excuse(cut(each.by, size), cut(each.reason, size), now),
            matching=each.matching,
            has_except_paths=bool(each.except_paths),
            bar=_excepted(each.except_paths, names),
            changed_workflows=workflows,
            changes_a_called_workflow=any(each.has_called_workflow for each in changes),
        )
        for each in quarantines
    }


def _excepted(except_paths: Sequence[str], files: Names | None) -> Why | None:
    if not except_paths:
        return None
    if files is None:
        return Why.CHANGES_UNKNOWN
    try:
        matches = files.any_match(path_filter("except_paths", except_paths))
    except BadInput:  # Too much work to tell.
        return Why.CHANGES_UNKNOWN
    return Why.CHANGES_EXCEPTED if matches else None
