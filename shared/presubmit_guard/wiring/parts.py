"""The parts that both functions share."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from msgspec import Struct

from presubmit_guard.clock import Clock
from presubmit_guard.gate.commands import Commands
from presubmit_guard.gate.ingest import Ingest
from presubmit_guard.gate.outbox import Outbox
from presubmit_guard.gate.planning import Planning
from presubmit_guard.gate.quarantining import Quarantining
from presubmit_guard.gate.reconcile import Reconciler
from presubmit_guard.gate.removal import Removal
from presubmit_guard.gate.sweep import Sweep
from presubmit_guard.gate.unfinished import Unfinished
from presubmit_guard.gate.update import Updates
from presubmit_guard.gate.wakeups import FollowUps, Wakeups
from presubmit_guard.gate.writer import Writer
from presubmit_guard.insights.failures import PastFailures
from presubmit_guard.insights.health import Health
from presubmit_guard.insights.hints import Hints
from presubmit_guard.insights.histories import Histories
from presubmit_guard.insights.records import HealthRecords
from presubmit_guard.insights.tally import Tally
from presubmit_guard.integrations.notices import Notices
from presubmit_guard.integrations.syncing import Syncing
from presubmit_guard.settings import Settings
from presubmit_guard.storage.aging import Aging
from presubmit_guard.storage.bus import Bus
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.cursors import Cursor
from presubmit_guard.storage.events import Events
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.no_cache import FallbackCache
from presubmit_guard.storage.plans import Plans
from presubmit_guard.storage.quarantines import QuarantineLists
from presubmit_guard.storage.records import Records
from presubmit_guard.storage.store import Store
from presubmit_guard.tasks.branches import Branches
from presubmit_guard.tasks.breakage_records import BreakageRecords
from presubmit_guard.tasks.breakages import Breakages
from presubmit_guard.tasks.cache import TaskCache
from presubmit_guard.tasks.commits import BranchCommits
from presubmit_guard.tasks.records import TaskRecords
from presubmit_guard.tasks.service import TaskService
from presubmit_guard.tasks.watched import Watched


class Backends(Struct, frozen=True, kw_only=True):
    store: Store
    bus: Bus
    cache: Cache
    clock: Clock
    http: Callable[..., Any] | None = None  # In place of `requests`, for calls to GitHub.
    threads: Executor | None = None  # For work that an answer waits for only so long.


class Parts:
    def __init__(self, settings: Settings, backends: Backends) -> None:
        store, bus, cache, clock = backends.store, backends.bus, backends.cache, backends.clock
        self.settings = settings
        self.backends = backends
        self.guards = Guards(store, clock)
        self.records = Records(store)
        self.unfinished = Unfinished(cache)
        self.histories = Histories(self.records, self.unfinished)
        self.wakeups = Wakeups(cache, bus, settings.update_topic, clock)
        self.writer = writer = Writer(self.records, cache, self.wakeups, clock)
        self.ingest = Ingest(writer, self.wakeups, clock)
        plans, lists = Plans(store), QuarantineLists(store)
        self.reconciler = Reconciler(
            self.guards, self.records, plans, lists, self.unfinished, clock, settings.uses_github
        )
        self.quarantining = Quarantining(lists, self.guards, self.wakeups, bus, settings, clock)
        self.removal = Removal(self.guards, Aging(store), clock)
        self.planning = Planning(
            self.reconciler, self.guards, plans, self.removal, self.wakeups, clock
        )
        self.commands = Commands(self.reconciler, self.guards, writer, self.wakeups, clock)
        self.follow_ups = FollowUps(cache, bus, settings.github_topic)
        outbox = Outbox(self.guards, Events(store), bus, settings.events_topic, clock)
        self.updates = Updates(self.reconciler, outbox, self.wakeups, self.follow_ups, clock)
        lag_ms = settings.sweep_lag_ms
        self.sweep = Sweep(self.guards, self.records, Cursor(store), self.wakeups, clock, lag_ms)
        self.notices = Notices(bus, settings.github_topic, clock)
        self.syncing = Syncing(settings, store, bus, clock)
        task_records = TaskRecords(store)
        self.task_cache = task_cache = TaskCache(cache, task_records, clock)
        self.fallback_cache = FallbackCache(cache, clock)
        watched = Watched(self.fallback_cache, clock)
        self.branches = Branches(BranchCommits(store), task_cache, watched, cache, clock)
        self.breakages = breakages = Breakages(
            BreakageRecords(store), task_records, self.branches, watched, clock
        )
        self.tasks = TaskService(task_records, task_cache, breakages, clock)
        self.health = Health(HealthRecords(store), watched, clock)
        self.failures = PastFailures(self.records, self.tasks)
        self.hints = Hints(breakages, self.health, self.histories, backends.threads)
        self.tally = Tally(
            store, self.guards, self.histories, task_cache, breakages, self.health, clock, lag_ms
        )
