"""Builds the service's parts over a set of backends, and hands each only what it needs.

A CI system's code is imported only where that system is turned on.
"""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from presubmit_guard.clock import Clock
from presubmit_guard.gate.commands import Commands
from presubmit_guard.gate.histories import Histories
from presubmit_guard.gate.ingest import Ingest
from presubmit_guard.gate.outbox import Outbox
from presubmit_guard.gate.planning import Planning
from presubmit_guard.gate.reconcile import Reconciler
from presubmit_guard.gate.sweep import Sweep
from presubmit_guard.gate.update import Updates
from presubmit_guard.gate.wakeups import FollowUps, Wakeups
from presubmit_guard.gate.writer import Writer
from presubmit_guard.integrations.follow import Follower
from presubmit_guard.integrations.notices import Notices
from presubmit_guard.integrations.pushes import PushSystem
from presubmit_guard.integrations.system import CiSystem
from presubmit_guard.settings import Mode, Settings
from presubmit_guard.storage.acceptances import Acceptances
from presubmit_guard.storage.bus import Bus
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.checks import Checks
from presubmit_guard.storage.cursors import Cursor
from presubmit_guard.storage.events import Events
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.plans import Plans
from presubmit_guard.storage.records import Records
from presubmit_guard.storage.store import Store
from presubmit_guard.storage.tasks import TaskRecords
from presubmit_guard.tasks.cache import TaskCache
from presubmit_guard.tasks.service import TaskService
from presubmit_guard.web.app import App
from presubmit_guard.web.ci_routes import CiRoutes
from presubmit_guard.web.guard_reads import GuardReads
from presubmit_guard.web.guard_writes import GuardWrites
from presubmit_guard.web.pages.routes import Pages
from presubmit_guard.web.subscription import Subscription
from presubmit_guard.web.table import route_table
from presubmit_guard.web.task_routes import TaskRoutes


class Backends(Struct, frozen=True, kw_only=True):
    store: Store
    bus: Bus
    cache: Cache
    clock: Clock
    http: Callable[..., Any] | None = None  # In place of `requests`, for calls to GitHub.


class Wiring:
    def __init__(self, settings: Settings, backends: Backends) -> None:
        store, bus, cache, clock = backends.store, backends.bus, backends.cache, backends.clock
        self.settings = settings
        self.backends = backends
        self.guards = Guards(store, clock)
        self.records = Records(store)
        self.histories = Histories(self.records)
        self.wakeups = Wakeups(cache, bus, settings.update_topic, clock)
        writer = Writer(self.records, cache, self.wakeups, clock)
        self.ingest = Ingest(writer, clock)
        self.reconciler = Reconciler(self.guards, self.records, clock, settings.uses_github)
        self.planning = Planning(self.reconciler, self.guards, Plans(store), self.wakeups, clock)
        self.commands = Commands(self.reconciler, self.guards, writer, self.wakeups, clock)
        self.follow_ups = FollowUps(cache, bus, settings.github_topic)
        outbox = Outbox(self.guards, Events(store), bus, settings.events_topic, clock)
        self.updates = Updates(self.reconciler, outbox, self.wakeups, self.follow_ups, clock)
        lag_ms = settings.sweep_lag_ms
        self.sweep = Sweep(self.guards, self.records, Cursor(store), self.wakeups, clock, lag_ms)
        task_records = TaskRecords(store)
        self.tasks = TaskService(task_records, TaskCache(cache, task_records, clock), clock)

    def app(self) -> App:
        """The HTTP function."""
        api = [
            *GuardWrites(self.planning, self.ingest, self.commands, self.guards).routes(),
            *GuardReads(self.reconciler, self.guards, self.histories).routes(),
            *TaskRoutes(self.tasks).routes(),
        ]
        pages = Pages(self.reconciler, self.guards, self.histories, self.tasks)
        notices = Notices(self.backends.bus, self.settings.github_topic, self.backends.clock)
        ci = CiRoutes(self._senders(), self.ingest, self.tasks, notices)
        return App(self.settings, route_table(self.settings, api, [*pages.routes(), *ci.routes()]))

    def subscription(self) -> Subscription:
        """The Pub/Sub function."""
        return Subscription(self.updates, self.sweep, self._follower())

    def _senders(self) -> list[CiSystem]:
        settings = self.settings
        systems: list[CiSystem] = []
        if settings.github_webhook_secret and settings.mode is not Mode.PRIVATE:
            from presubmit_guard.integrations.github.webhook import GitHubWebhook

            systems.append(GitHubWebhook(settings))
        if settings.luci:
            from presubmit_guard.integrations import luci

            systems.append(PushSystem(luci.TRANSLATIONS, settings.default_repo))
        if settings.cloud_build:
            from presubmit_guard.integrations import cloud_build

            systems.append(PushSystem(cloud_build.TRANSLATIONS, settings.default_repo))
        return systems

    def _follower(self) -> Follower | None:
        if not self.settings.github_private_key:
            return None
        from presubmit_guard.integrations.github.app import GitHubApp
        from presubmit_guard.integrations.github.client import GitHubClient

        cache, clock = self.backends.cache, self.backends.clock
        github = GitHubApp(
            self.settings,
            GitHubClient(self.settings, cache, clock, self.backends.http),
            ingest=self.ingest,
            planning=self.planning,
            commands=self.commands,
            histories=self.histories,
            guards=self.guards,
            records=self.records,
            checks=Checks(self.backends.store),
            acceptances=Acceptances(self.backends.store),
            cache=cache,
            clock=clock,
        )
        return Follower(github, self.reconciler, self.guards, self.follow_ups, self.wakeups, clock)
