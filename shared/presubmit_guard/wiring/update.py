"""The Pub/Sub function."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from presubmit_guard.doctor.last_sweep import LastSweep
from presubmit_guard.doctor.probes import AskGitHub, Responder
from presubmit_guard.doctor.replies import Replies
from presubmit_guard.integrations.follow import Follower
from presubmit_guard.integrations.system import FollowedSystem, SyncNow
from presubmit_guard.retention import Retention
from presubmit_guard.storage.acceptances import Acceptances
from presubmit_guard.storage.checks import Checks
from presubmit_guard.web.subscription import Subscription
from presubmit_guard.wiring.parts import Parts


class _GitHub(Struct, frozen=True):
    system: FollowedSystem | None = None
    follower: Follower | None = None
    sync: Callable[[SyncNow], None] | None = None
    ask: AskGitHub | None = None
    chores: Sequence[Callable[[], None]] = ()


def subscription(parts: Parts) -> Subscription:
    store, cache, clock = parts.backends.store, parts.backends.cache, parts.backends.clock
    github = _github(parts) if parts.settings.github_private_key else _GitHub()
    chores = [
        parts.sweep.run,
        parts.quarantining.tend_due,
        parts.tally.run,
        retention(parts, github.system).run,
        *github.chores,
        LastSweep(store, cache, clock).record,
    ]
    responder = Responder(Replies(store, cache, clock), github.ask, clock)
    return Subscription(
        parts.updates, chores, parts.quarantining, github.follower, github.sync, responder
    )


def retention(parts: Parts, system: FollowedSystem | None = None) -> Retention:
    store, clock = parts.backends.store, parts.backends.clock
    return Retention(
        parts.settings,
        store,
        parts.guards,
        parts.removal,
        parts.task_cache,
        parts.branches,
        system,
        clock,
    )


def _github(parts: Parts) -> _GitHub:
    from presubmit_guard.doctor.github import Checkup
    from presubmit_guard.integrations.github.app import GitHubApp
    from presubmit_guard.integrations.github.installation import AppClient
    from presubmit_guard.integrations.github.sync import Syncer

    cache, clock = parts.backends.cache, parts.backends.clock
    client = AppClient(parts.settings, parts.fallback_cache, clock, parts.backends.http)
    app = GitHubApp(
        parts.settings,
        client,
        ingest=parts.ingest,
        unfinished=parts.unfinished,
        planning=parts.planning,
        commands=parts.commands,
        guards=parts.guards,
        records=parts.records,
        checks=Checks(parts.backends.store),
        acceptances=Acceptances(parts.backends.store),
        tasks=parts.tasks,
        branches=parts.branches,
        breakages=parts.breakages,
        hints=parts.hints,
        notices=parts.notices,
        cache=cache,
        fallback_cache=parts.fallback_cache,
        clock=clock,
        threads=parts.backends.threads,
    )
    follower = Follower(
        app, parts.reconciler, parts.updates, parts.guards, parts.follow_ups, parts.wakeups, clock
    )
    syncer = Syncer(parts.syncing, client, app, follower, parts.guards, clock)
    chores = app.branch_polls.ask_for_due, parts.syncing.resume
    checkup = Checkup(parts.settings, client, clock, parts.backends.http)
    return _GitHub(app, follower, syncer.take, checkup.run, chores)
