"""Storing what CI says: conditional writes of a commit's records, and never a touch of its guard.

A batch costs one read and one write of those records that it changes. A lone record is usually
not even read. Redis remembers it as it was last written, or else it is taken to be new. The
write's precondition proves that guess, and a wrong one costs a read.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Struct, ValidationError, msgpack
from msgspec.structs import replace

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown, LostRace
from presubmit_guard.gate.wakeups import Wakeups
from presubmit_guard.rules.commit import Commit
from presubmit_guard.rules.facts import Record
from presubmit_guard.rules.job import Job, Report, apply_report
from presubmit_guard.rules.run import Run, RunJob
from presubmit_guard.rules.status import Outcome, Status
from presubmit_guard.rules.text import normal
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.records import Records, record_id
from presubmit_guard.storage.store import FORMAT, Versioned, until_won

_GUESS_TTL_MS = 2 * 3600 * 1000
_decode_guess = msgpack.Decoder(Versioned[Record]).decode

Edit = tuple[Record, Callable[[Any], Record]]
"""A blank record, and the change to make to the stored one that has its key."""


class Recorded(Struct, frozen=True):
    outcome: Outcome
    job: Job


class Ingest:
    def __init__(self, records: Records, cache: Cache, wakeups: Wakeups, clock: Clock) -> None:
        self._records = records
        self._cache = cache
        self._wakeups = wakeups
        self._clock = clock

    def mark_conclusion(self, commit: Commit, reports: Sequence[Report]) -> list[Recorded]:
        """Record reports of one commit, in order."""
        recorded: dict[int, Recorded] = {}

        def apply(index: int, old: Job) -> Job:
            job, outcome = apply_report(old, reports[index].execution, self._clock.now_ms())
            recorded[index] = Recorded(outcome, job)
            return job

        names = [normal(report.job_name) for report in reports]
        self.edit(commit, [(Job(name), partial(apply, at)) for at, name in enumerate(names)])
        for index, name in enumerate(names):
            log.info("report.recorded", commit, job=name, outcome=recorded[index].outcome)
        # A duplicate wakes the guard too: its first try may have died after the write.
        self._wakeups.wake(commit, [r.job_name for r in reports if r.execution.status.is_final])
        return list(recorded.values())

    def record_runs(self, commit: Commit, runs: Sequence[Run], jobs: Sequence[RunJob]) -> None:
        """Merge these accounts into the records. Should the batch be too large for one commit, a
        skip is stored after the failures, and a run's seal after its jobs."""
        is_new: dict[int, bool] = {}

        def merge(index: int, old: RunJob) -> RunJob:
            new = old.merged(jobs[index])
            is_new[index] = new != old
            return new

        def has_skip(index: int) -> bool:
            return any(each.status is Status.SKIPPED for each in jobs[index].executions)

        edits: list[Edit] = [
            (RunJob(jobs[at].run_id, jobs[at].name), partial(merge, at))
            for at in sorted(range(len(jobs)), key=has_skip)
        ]
        self.edit(commit, edits + [(Run(run.id), partial(Run.merged, told=run)) for run in runs])
        for index, job in enumerate(jobs):
            outcome = Outcome.APPLIED if is_new[index] else Outcome.DUPLICATE
            log.info("report.recorded", commit, job=job.name, run_id=job.run_id, outcome=outcome)
        self._wakeups.wake(commit)

    def edit(self, commit: Commit, edits: Sequence[Edit]) -> None:
        """An edit may be called again, with a newer record. The caller must then wake the guard."""
        if len(edits) == 1:
            with suppress(CacheDown, ValidationError, LostRace):
                [cached] = self._cache.get([_guess_key(commit, edits[0][0])])
                guess = _decode_guess(cached) if cached else Versioned(edits[0][0], None)
                if self._apply(commit, edits, [guess]):  # Only a write proves the guess.
                    return
        blanks = [blank for blank, _ in edits]
        until_won(
            self._clock, lambda: self._apply(commit, edits, self._records.read(commit, blanks))
        )

    def _apply(
        self, commit: Commit, edits: Sequence[Edit], stored: Sequence[Versioned[Record]]
    ) -> bool:
        old = {each.value.key: each for each in stored}
        new = {key: each.value for key, each in old.items()}
        for blank, change in edits:
            new[blank.key] = change(new[blank.key])
        writes = [
            Versioned(replace(record, revision=old[key].value.revision + 1), old[key].version)
            for key, record in new.items()
            if record != old[key].value
        ]
        if writes:
            last = Versioned(writes[-1].value, self._records.write(commit, writes))
            with suppress(CacheDown):
                self._cache.put(_guess_key(commit, last.value), msgpack.encode(last), _GUESS_TTL_MS)
        return bool(writes)


def _guess_key(commit: Commit, record: Record) -> str:
    # With the format, or an older release could overwrite a newer document without reading it.
    return f"presubmit_record:{FORMAT}:{record_id(commit, record)}"
