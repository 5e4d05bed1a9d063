"""Changing records, each under its own precondition, with concurrent requests in one group.

A record is usually not even read. Redis remembers it as it was last written, or else it is taken
to be new. The write's precondition proves that guess, and a wrong one costs a read. So a group
takes one call to Firestore and two to Redis, and one request's lost race or error is no other's.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct, ValidationError, msgpack
from msgspec.structs import replace

from presubmit_guard.clock import Clock
from presubmit_guard.errors import BadInput, CacheDown, GuardError, LostRace
from presubmit_guard.gate.wakeups import Wakeups
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.run import Record
from presubmit_guard.rules.units import HOUR_MS
from presubmit_guard.storage.cache import Cache, Put
from presubmit_guard.storage.grouping import Grouper
from presubmit_guard.storage.records import Records, record_id
from presubmit_guard.storage.store import FORMAT, Versioned, until_won

_GUESS_TTL_MS = 2 * HOUR_MS
_LARGEST_GROUPED = 64  # A request with more edits is a group by itself, and holds up nobody.
_decode_guess = msgpack.Decoder(Versioned[Record]).decode

Edit = tuple[Record, Callable[[Any], Record]]
"""A blank record, and the change to make to the stored one that has its key. The change may be
called again with a newer record. If it raises at first, none of its request's edits is made."""


class _Request(Struct):
    commit: Commit
    edits: list[tuple[str, Edit]]  # With the record's id.
    finished: Collection[str] | None  # None: its caller will wake the guard.
    may_guess: bool = True


class _Answer(Struct):
    unproven: list[tuple[str, Edit]]
    written: list[Record]
    must_publish: bool = False


class Writer:
    def __init__(self, records: Records, cache: Cache, wakeups: Wakeups, clock: Clock) -> None:
        self._records = records
        self._cache = cache
        self._wakeups = wakeups
        self._clock = clock
        self._grouper = Grouper(self._write_group, clock)

    def edit(
        self, commit: Commit, edits: Sequence[Edit], finished: Collection[str] | None = None
    ) -> list[Record]:
        """Returns the records that it wrote. Given the names of any jobs that have `finished`, it
        also wakes the guard, even for a duplicate: its first try may have died after the write."""
        request = _Request(commit, _with_ids(commit, edits), finished)
        written: list[Record] = []

        def attempt() -> bool:
            is_large = len(request.edits) > _LARGEST_GROUPED
            answer = self._write_group([request])[0] if is_large else self._grouper.submit(request)
            if isinstance(answer, Exception):
                raise answer
            written.extend(answer.written)
            if answer.must_publish:
                self._wakeups.send(commit)
            was_guess, request.may_guess, request.edits = request.may_guess, False, answer.unproven
            if answer.unproven and not was_guess:
                raise LostRace("a record keeps changing; try again")
            return not answer.unproven

        if edits and not attempt():
            until_won(self._clock, attempt)
        return written

    def edit_together(
        self,
        commit: Commit,
        edits: Sequence[Edit],
        finished: Collection[str] = (),
        may_guess: bool = True,
    ) -> None:
        """All of these edits or none, as one write. It wakes the guard."""
        request = _Request(commit, _with_ids(commit, edits), finished, may_guess)

        def attempt() -> dict[str, Versioned[Record]]:
            old, guessed = self._starting_points([request])
            request.may_guess = False
            new = {id: each.value for id, each in old.items()}
            for id, (_, change) in request.edits:
                new[id] = change(new[id])
            writes = {
                id: _revised(old[id], new[id])
                for id in dict(request.edits)
                if new[id] != old[id].value
            }
            if guessed - writes.keys():
                raise LostRace("only a write proves a guess")
            versions = self._records.write(commit, [*writes.values()], is_proven=not guessed)
            return {
                id: Versioned(new.value, v)
                for (id, new), v in zip(writes.items(), versions, strict=True)
            }

        stored = None
        if may_guess:
            with suppress(LostRace, BadInput):  # Either may come of a wrong guess.
                stored = attempt()
        answer = _Answer([], [])
        self._flag(
            [request], [answer], until_won(self._clock, attempt) if stored is None else stored
        )
        if answer.must_publish:
            self._wakeups.send(commit)

    def _write_group(self, requests: list[_Request]) -> list[_Answer | Exception]:
        old, guessed = self._starting_points(requests)
        new = {id: each.value for id, each in old.items()}
        commits: dict[str, Commit] = {}
        errors: dict[int, Exception] = {}
        for at, request in enumerate(requests):
            own: dict[str, Record] = {}
            try:
                for id, (_, change) in request.edits:
                    own[id] = change(own.get(id) or new[id])
            except GuardError as error:
                errors[at] = error
            else:
                new |= own
                commits |= dict.fromkeys(own, request.commit)

        writes = {id: _revised(old[id], new[id]) for id in commits if new[id] != old[id].value}
        versions = self._records.write_each([(commits[id], each) for id, each in writes.items()])
        stored: dict[str, Versioned[Record]] = {}
        for id, version in zip(writes, versions, strict=True):
            if isinstance(version, Exception):
                for at, request in enumerate(requests):
                    if id in dict(request.edits):
                        errors.setdefault(at, version)
            elif version:
                stored[id] = Versioned(writes[id].value, version)
        unproven = (guessed | writes.keys()) - stored.keys()  # Only a write proves a guess.
        answers = [
            errors.get(at)
            or _Answer(
                [edit for edit in request.edits if edit[0] in unproven],
                [stored[id].value for id, _ in request.edits if id in stored],
            )
            for at, request in enumerate(requests)
        ]
        self._flag(requests, answers, stored)
        return answers

    def _starting_points(
        self, requests: Sequence[_Request]
    ) -> tuple[dict[str, Versioned[Record]], set[str]]:
        """Each record by id, and the ids of those that are only guessed."""
        blanks = {id: edit[0] for request in requests for id, edit in request.edits}
        to_read = {id for request in requests if not request.may_guess for id, _ in request.edits}
        guesses: dict[str, Versioned[Record]] = {}
        with suppress(CacheDown, ValidationError):
            ids = [id for id in blanks if id not in to_read]
            cached = self._cache.get([_guess_key(id) for id in ids]) if ids else []
            guesses = {
                id: _decode_guess(guess) if guess else Versioned(blanks[id], None)
                for id, guess in zip(ids, cached, strict=True)
            }
        read = self._records.by_id({id: blank for id, blank in blanks.items() if id not in guesses})
        return guesses | read, set(guesses)

    def _flag(
        self,
        requests: Sequence[_Request],
        answers: Sequence[_Answer | Exception],
        stored: dict[str, Versioned[Record]],
    ) -> None:
        """Remember what was written, and choose one request of each commit to send its wake-up."""
        finished: dict[Commit, list[str]] = {}
        first: dict[Commit, _Answer] = {}
        for request, answer in zip(requests, answers, strict=True):
            if isinstance(answer, _Answer) and not answer.unproven and request.finished is not None:
                finished.setdefault(request.commit, []).extend(request.finished)
                first.setdefault(request.commit, answer)
        guesses = [
            Put(_guess_key(id), msgpack.encode(v), _GUESS_TTL_MS) for id, v in stored.items()
        ]
        for commit in self._wakeups.flag(finished, guesses):
            first[commit].must_publish = True


def _with_ids(commit: Commit, edits: Sequence[Edit]) -> list[tuple[str, Edit]]:
    return [(record_id(commit, edit[0]), edit) for edit in edits]


def _revised(old: Versioned[Record], new: Record) -> Versioned[Record]:
    return Versioned(replace(new, revision=old.value.revision + 1), old.version)


def _guess_key(id: str) -> str:
    # With the format, or an older release could overwrite a newer document without reading it.
    return f"presubmit_record:{FORMAT}:{id}"
