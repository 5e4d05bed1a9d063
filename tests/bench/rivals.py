"""The rival designs.

They keep the product's routing, validation, rules, document encoding and plan route, and differ
only in how a report reaches the guard. Each is spared work that ours does: they publish events
straight after the write without storing them, and the transactions fold the whole guard only for
the last job.
"""

import os
import random
import time

import msgspec
from google.api_core.exceptions import GoogleAPIError
from google.api_core.retry import Retry
from google.cloud import firestore, pubsub_v1
from msgspec.structs import replace

from presubmit_guard import log
from presubmit_guard.errors import Unavailable
from presubmit_guard.gate.ingest import Recorded
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.job import Execution, Job, Report
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.status import Receipt, Status
from presubmit_guard.rules.recording import apply_report
from presubmit_guard.rules.verdict.fold import fold
from presubmit_guard.storage.collections import GUARDS, JOBS
from presubmit_guard.storage.firestore import FirestoreStore
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.records import Records, record_id
from presubmit_guard.storage.store import FORMAT, STAMP, Document, Snapshot, Versioned
from presubmit_guard.wiring import Wiring
from tests.bench.recount import Recount, UngroupedIngest, publish
from tests.bench.workloads import ORDERED_TOPIC

TRIES = 10


def rewired(parts):
    design = os.environ["DESIGN"]
    if delay_s := int(os.environ["DELAY_MS"]) / 1000:
        near = parts.backends
        far = replace(near, store=Delayed(near.store, delay_s), bus=Delayed(near.bus, delay_s))
        parts = Wiring(parts.settings, far)
    if design in ("recount", "grouped recount"):
        parts.updates = Recount(parts)
    if design == "recount":
        parts.ingest = UngroupedIngest(parts)
    if design in ("ordered", "transaction"):
        parts.transaction = Transaction(parts)
        parts.ingest = Ordered(parts) if design == "ordered" else parts.transaction
    return parts


def store_as_passed(settings, commit, names):
    """Before a plan, and past the rivals' own paths, which take one report at a time."""
    passed = (Execution(Status.SUCCEEDED, 1),)
    records = Records(FirestoreStore(settings.project, settings.database))
    records.write(commit, [Versioned(Job(name, 1, passed), None) for name in names])


class Delayed:
    """A backend whose every call first waits, as if for a network."""

    def __init__(self, backend, delay_s):
        self._backend, self._delay_s = backend, delay_s

    def __getattr__(self, name):
        method = getattr(self._backend, name)

        def call(*args, **kwargs):
            time.sleep(self._delay_s)
            return method(*args, **kwargs)

        return call


class Transaction:
    """Job and guard in one Firestore transaction."""

    def __init__(self, parts):
        self._parts = parts
        self._client = firestore.Client(project=parts.settings.project)

    def mark_conclusion(self, commit, reports):
        [report] = reports
        for attempt in range(TRIES):
            try:
                transaction = self._client.transaction(max_attempts=1)
                update = firestore.transactional(self._update)
                result, events, counts = update(transaction, commit, report)
            except (GoogleAPIError, ValueError):
                time.sleep(random.uniform(0, min(0.05 * 2**attempt, 2)))
            else:
                self._parts.backends.store.add(**counts)
                log.info("report.recorded", commit, job=report.job_name)
                publish(self._parts, events)
                return [result]
        raise Unavailable("too much contention")

    def _update(self, transaction, commit, report):
        store = _InTransaction(self._client, transaction, commit, report)
        self._parts.backends.store.add(reads=2)
        clock = self._parts.backends.clock
        records, guards, now = Records(store), Guards(store, clock), clock.now_ms()
        guard = replace(guards.require(commit).value, records=None)
        [stored] = records.read(commit, [Job(report.job_name)])
        job, outcome = apply_report(stored.value, report.execution, now)
        if job == stored.value:
            return Recorded(outcome, job), [], {}
        [stage], events, status = guard.stages, [], job.executions[-1].status
        names = [rule.name for rule in guard.plan.rules()]
        index = names.index(job.name)
        state = JobState.PASSED if status is Status.SUCCEEDED else JobState.AWAITED
        progress = *stage.jobs[:index], JobProgress(state, status), *stage.jobs[index + 1 :]
        guard = replace(guard, stages=(replace(stage, jobs=progress),))
        if not guard.remaining_jobs:
            passed = tuple(replace(job, name=name) for name in names)
            guard, events = fold(replace(guard, records=passed), now)
        records.write(commit, [Versioned(job, None)])
        guards.write(replace(guard, delivered=guard.sequence, records=None), None)
        return Recorded(outcome, job), events, {"writes": 2, "writes.guards": 1}


class _InTransaction:
    """Reads the guard and the job in one call."""

    def __init__(self, client, transaction, commit, report):
        self._client, self._transaction = client, transaction
        guard = client.document(GUARDS, commit.key)
        job = client.document(JOBS, record_id(commit, Job(report.job_name)))
        found = client.get_all([guard, job], None, transaction, Retry(lambda _: False), 30)
        self._found = {
            each.id: Document(each.id, each.to_dict(), 0) for each in found if each.exists
        }

    def get(self, collection, ids, select=None, read_time=None):
        return Snapshot(self._found, 0)

    def commit(self, writes):
        for write in writes:
            fields = {**write.fields, "format": FORMAT, STAMP: firestore.SERVER_TIMESTAMP}
            self._transaction.set(self._client.document(write.collection, write.id), fields)


class Ordered:
    """The report waits its turn behind an ordering key, and the subscriber runs the transaction."""

    def __init__(self, parts):
        self._publisher = pubsub_v1.PublisherClient(
            pubsub_v1.types.BatchSettings(max_latency=0.001),
            pubsub_v1.types.PublisherOptions(enable_message_ordering=True),
        )
        self._topic = self._publisher.topic_path(parts.settings.project, ORDERED_TOPIC)

    def mark_conclusion(self, commit, reports):
        data = msgspec.json.encode([commit, reports])
        self._publisher.publish(self._topic, data, commit.key, kind="report").result(30)
        return [Recorded(Receipt.APPLIED, Job(""))]

    @staticmethod
    def receive(parts, data):
        parts.transaction.mark_conclusion(
            *msgspec.json.decode(data, type=tuple[Commit, list[Report]])
        )
