"""The rival *recount*: a write for each request, a dirty flag, and a pass that reads every job."""

from contextlib import suppress

import msgspec
from msgspec import msgpack
from msgspec.structs import replace

from presubmit_guard import log
from presubmit_guard.errors import LostRace
from presubmit_guard.gate.ingest import Recorded
from presubmit_guard.gate.wakeups import DIRTY
from presubmit_guard.rules.model.job import Job
from presubmit_guard.rules.recording import apply_report
from presubmit_guard.rules.text import normal
from presubmit_guard.rules.verdict.fold import fold
from presubmit_guard.storage.bus import Message
from presubmit_guard.storage.records import record_id
from presubmit_guard.storage.store import Versioned, until_won

_GUESS_TTL_MS = 2 * 3600 * 1000
_DIRTY_TTL_MS = 60_000
_decode_guess = msgpack.Decoder(Versioned[Job]).decode


def publish(parts, events):
    if events:
        messages = [Message(msgspec.json.encode(event)) for event in events]
        parts.backends.bus.publish(parts.settings.events_topic, messages)


class UngroupedIngest:
    """Like ours, it skips the job's read: Redis remembers it, and the write proves that guess."""

    def __init__(self, parts):
        self._records, self._wakeups = parts.records, parts.wakeups
        self._cache, self._clock = parts.backends.cache, parts.backends.clock

    def mark_conclusion(self, commit, reports):
        [report] = reports
        recorded = self._record(commit, report)
        log.info("report.recorded", commit, job=report.job_name, outcome=recorded.outcome)
        if self._cache.set_if_not_exists([f"{DIRTY}:{commit.key}"], b"1", _DIRTY_TTL_MS)[0]:
            self._wakeups.publish([commit])
        return [recorded]

    def _record(self, commit, report):
        blank = Job(normal(report.job_name))
        key = f"recount_record:{record_id(commit, blank)}"

        def apply(stored):
            job, outcome = apply_report(stored.value, report.execution, self._clock.now_ms())
            if job != stored.value:
                job = replace(job, revision=stored.value.revision + 1)
                [version] = self._records.write_each([(commit, Versioned(job, stored.version))])
                if version is None:
                    raise LostRace("the job has changed")
                self._cache.put(key, msgpack.encode(Versioned(job, version)), _GUESS_TTL_MS)
            return Recorded(outcome, job)

        [cached] = self._cache.get([key])
        guess = _decode_guess(cached) if cached else Versioned(blank, None)
        with suppress(LostRace):
            if (recorded := apply(guess)).job != guess.value:
                return recorded
        return until_won(self._clock, lambda: apply(*self._records.read(commit, [blank])))


class Recount:
    """Every message reads every job."""

    def __init__(self, parts):
        self._parts = parts

    def run(self, commit, *_):
        parts = self._parts

        def recount():
            stored, read_time = parts.guards.read(commit, with_records=False)
            found = parts.records.briefs_between(commit, 0, None, None, read_time)
            guard = replace(stored.value, records=tuple(each.record for each in found))
            guard, events = fold(guard, parts.backends.clock.now_ms())
            guard = replace(guard, delivered=guard.sequence, records=None)
            if guard != stored.value:
                parts.guards.write(guard, stored.version)
            return events

        parts.backends.cache.delete(f"{DIRTY}:{commit.key}")
        publish(parts, until_won(parts.backends.clock, recount))
