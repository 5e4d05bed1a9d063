"""The collection `guards`. Every query here needs its index in terraform/indexes.json."""

import sys
import zlib
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct, msgpack
from msgspec.structs import replace

from presubmit_guard.clock import Clock
from presubmit_guard.errors import LostRace, NoGuard
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import PresubmitGuard, Verdict
from presubmit_guard.rules.model.run import Record
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import fingerprint
from presubmit_guard.rules.units import DAY_MS
from presubmit_guard.storage import format_1, format_2
from presubmit_guard.storage.collections import GUARDS, PLANS
from presubmit_guard.storage.store import (
    FORMAT,
    STAMP,
    Document,
    Position,
    Query,
    Store,
    Versioned,
    Write,
    commit_of,
    until_won,
)

ROOM_BYTES = 1_040_000  # For the large fields, of a document's 1 MiB.
_STATE_BYTES = 1_000_000  # The largest plans can need more, which goes into further documents.
# Only GitHub says when a commit is no longer proposed. Any other guard is open for this long.
_OPEN_MS, _FOR_EVER = 7 * DAY_MS, 2**62
_SUMMARY_FIELDS = (
    "obsolete",
    "sha",
    "pr",
    "created",
    "guard_status",
    "remaining_jobs",
    "failed_jobs",
)


class GuardSummary(Struct, frozen=True, kw_only=True):
    head_sha: str
    creation_time: int
    guard_status: Status
    pr_num: int
    remaining_jobs: int
    failed_jobs: int
    obsolete: bool


class Failing(Struct, frozen=True):
    commit: Commit
    quarantine_seen: int
    jobs: list[int]  # The fingerprints of their names.


class Guards:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def read(
        self, commit: Commit, with_records: bool = True, read_time: int | None = None
    ) -> tuple[Versioned[PresubmitGuard] | None, int]:
        """The guard if there is one, planned or not, and the time of its snapshot."""
        select = None if with_records else ("state", "overflow")
        snapshot = self._store.get(GUARDS, [commit.key], select=select, read_time=read_time)
        found = snapshot.documents.get(commit.key)
        return (self._guard(found, snapshot.read_time) if found else None), snapshot.read_time

    def require(self, commit: Commit) -> Versioned[PresubmitGuard]:
        stored, _ = self.read(commit)
        if stored is None:
            raise no_guard(commit)
        return stored

    def read_times(self, commits: Sequence[Commit]) -> dict[Commit, int]:
        """For those that are planned, the time of the snapshot that each has folded."""
        keys = {commit.key: commit for commit in commits}
        found = self._store.get(GUARDS, list(keys), select=("created", "read_time")).documents
        return {
            keys[id]: d.fields.get("read_time", 0) for id, d in found.items() if d.fields["created"]
        }

    def write(
        self, guard: PresubmitGuard, version: int | None, beside: Sequence[Write] = ()
    ) -> Versioned[PresubmitGuard]:
        """Store a guard and the events and plans of its change, all or nothing."""
        due, records = guard.due, None
        whole = msgpack.encode(replace(guard, records=None, overflow=0))
        state, *rest = (whole[at : at + _STATE_BYTES] for at in range(0, len(whole), _STATE_BYTES))
        if guard.records is not None and guard.has_all_records:
            records = zlib.compress(msgpack.encode(guard.records), 1)
        fields: dict[str, str | int | bytes | None] = {
            "repo": guard.commit.repo,
            "sha": guard.commit.sha,
            "pr": guard.plan.pr or 0,
            "check_run_id": guard.check_run_id,
            "created": guard.created if guard.is_planned else None,
            "guard_status": guard.guard_status.value,
            "remaining_jobs": guard.remaining_jobs,
            "failed_jobs": guard.failed_jobs,
            "obsolete": int(guard.is_obsolete),
            "has_due": int(due is not None),
            "due": due,
            "read_time": guard.read_time,
            "state": state,
        }
        # Left out where they do not apply, so that the document is not in their indexes.
        others = (p.pr for p in guard.proposals if p.live and p.pr not in (None, guard.plan.pr))
        if second_pr := next(others, None):
            fields["second_pr"] = second_pr
        if guard.is_planned and (guard.verdict is not Verdict.PENDING or guard.is_obsolete):
            fields["is_settled"] = 1
        if not guard.is_obsolete and (failing := guard.excusable_jobs()):
            fields["failing_in"] = guard.commit.repo
            fields["open_until"] = _FOR_EVER if guard.proposals else guard.updated + _OPEN_MS
            fields["failing"] = msgpack.encode(
                (guard.quarantine_seen, [*map(fingerprint, failing)])
            )
        size = sum(len(each) for each in (*fields.values(), records) if isinstance(each, bytes))
        fields["records"] = records if size <= ROOM_BYTES else None
        fields |= {"overflow": len(rest)} if rest else {}
        # These are only ever written with the guard, so they have its version.
        overflow = (
            Write(
                PLANS,
                _overflow_id(guard.commit.key, at),
                {"state": rest[at]} if at < len(rest) else None,
                version if at < guard.overflow else None,
            )
            for at in range(max(len(rest), guard.overflow))
        )
        writes = [Write(GUARDS, guard.commit.key, fields, version), *overflow, *beside]
        return Versioned(replace(guard, overflow=len(rest)), self._store.commit(writes))

    def amend(
        self, stored: Versioned[PresubmitGuard], change: Callable[[PresubmitGuard], PresubmitGuard]
    ) -> Versioned[PresubmitGuard]:
        """Change the guard's bookkeeping, reading it again only if someone else has written."""

        def write(current: Versioned[PresubmitGuard]) -> Versioned[PresubmitGuard]:
            guard = change(current.value)
            return current if guard == current.value else self.write(guard, current.version)

        try:
            return write(stored)
        except LostRace:
            return until_won(self._clock, lambda: write(self.require(stored.value.commit)))

    def mark(self, commit: Commit) -> PresubmitGuard | None:
        """Leave the guard, if there is one, due until a reconcile that begins after this."""

        def attempt() -> PresubmitGuard | None:
            # Written even if marked already: a reconcile that is under way must lose its race.
            if stored := self.read(commit)[0]:
                return self.write(replace(stored.value, marked=True), stored.version).value
            return None

        return until_won(self._clock, attempt)

    def due(self, now: int, after: Position | None, limit: int) -> Mapping[Position, Commit]:
        query = Query(
            collection=GUARDS,
            where={"has_due": 1},
            order_by="due",
            up_to=now,
            start_after=after,
            limit=limit,
            select=("repo", "sha", "due"),
        )
        return {
            (each.fields["due"], each.id): Commit(each.fields["repo"], each.fields["sha"])
            for each in self._store.query(query)
        }

    def failing(self, repo: str, now: int, read_time: int | None = None) -> list[Failing]:
        """The open guards with a failure that a quarantine might excuse."""
        query = Query(
            collection=GUARDS,
            where={"failing_in": repo},
            order_by="open_until",
            above=now,
            select=("failing",),
        )
        return [
            Failing(commit_of(each.id), *each.unpack("failing", tuple[int, list[int]]))
            for each in self._store.query(query, read_time=read_time)
            if each.fields["format"] <= FORMAT
        ]

    def settled(self, after: Position | None, up_to: int, limit: int) -> dict[Position, Commit]:
        """Those with a verdict, and obsolete ones, in the order in which they were written."""
        query = Query(
            collection=GUARDS,
            where={"is_settled": 1},
            order_by=STAMP,
            up_to=up_to,
            start_after=after,
            limit=limit,
            select=(STAMP,),
        )
        return {(d.fields[STAMP], d.id): commit_of(d.id) for d in self._store.query(query)}

    def repositories(self) -> list[str]:
        """Those that have a guard, at one read each."""
        return self._store.distinct(GUARDS, {}, "repo", "created", sys.maxsize)

    def starting_with(self, sha_prefix: str, limit: int) -> list[Commit]:
        """Of any repository, planned or not. `sha_prefix` must be hex digits."""
        return list(map(commit_of, self._store.ids(GUARDS, sha_prefix.lower(), limit)))

    def last_folded(self, repo: str) -> int:
        """The version of the repository's guard that was written last. Of two writes at once,
        this may show only the first."""
        query = Query(
            collection=GUARDS,
            where={"repo": repo},
            order_by=STAMP,
            descending=True,
            limit=1,
            select=("sha",),
        )
        return next((each.version for each in self._store.query(query)), 0)

    def newest(
        self, repo: str, limit: int, before: tuple[int, str] | None = None, **equal: int
    ) -> list[GuardSummary]:
        """A repository's planned guards, or those of one `pr` or `check_run_id`, newest first.
        `before` is the creation time and the sha of the last guard of the page before."""
        wheres = [equal, {"second_pr": equal["pr"]}] if "pr" in equal else [equal]
        queries = (
            Query(
                collection=GUARDS,
                where={"repo": repo, **where},
                order_by="created",
                above=0,
                descending=True,
                start_after=before and (before[0], Commit(repo, before[1]).key),
                limit=limit,
                select=_SUMMARY_FIELDS,
            )
            for where in wheres
        )
        found = [_summary(each) for query in queries for each in self._store.query(query)]
        return sorted(found, key=lambda each: (each.creation_time, each.head_sha))[::-1][:limit]

    def _guard(self, document: Document, read_time: int) -> Versioned[PresubmitGuard]:
        if document.fields["format"] == 1:
            return Versioned(format_1.guard(document), document.version)
        is_old, state = document.fields["format"] == 2, document.fields["state"]
        if ids := [_overflow_id(document.id, n) for n in range(document.fields.get("overflow", 0))]:
            rest = self._store.get(PLANS, ids, read_time=read_time).documents
            state += b"".join(rest[id].fields["state"] for id in ids)
        guard = document.unpack("state", PresubmitGuard, state, format_2.guard if is_old else None)
        records = None
        # An older copy of the records is left, so that the records themselves are read again.
        if not is_old and (packed := document.fields.get("records")):
            records = document.unpack("records", tuple[Record, ...], zlib.decompress(packed))
        return Versioned(replace(guard, records=records, overflow=len(ids)), document.version)


def _overflow_id(key: str, number: int) -> str:
    return f"{key}:overflow-{number}"


def no_guard(commit: Commit) -> NoGuard:
    return NoGuard("sha", f"{commit.repo} has no guard for {commit.sha}; it has not been planned")


def _summary(document: Document) -> GuardSummary:
    fields = document.fields
    return GuardSummary(
        head_sha=fields["sha"],
        creation_time=fields["created"],
        guard_status=Status(fields["guard_status"]),
        pr_num=fields["pr"],
        remaining_jobs=fields["remaining_jobs"],
        failed_jobs=fields["failed_jobs"],
        obsolete=bool(fields.get("obsolete")),
    )
