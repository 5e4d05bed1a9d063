"""The routes of the API."""

from presubmit_guard.insights.names import JobNames
from presubmit_guard.settings import Mode
from presubmit_guard.web.api.decisions import Decisions
from presubmit_guard.web.api.doctor import DoctorRoutes
from presubmit_guard.web.api.erasing import Erasing
from presubmit_guard.web.api.guard_reads import GuardReads
from presubmit_guard.web.api.guard_writes import GuardWrites
from presubmit_guard.web.api.job_routes import JobRoutes
from presubmit_guard.web.api.previews import Previews
from presubmit_guard.web.api.sync_routes import SyncRoutes
from presubmit_guard.web.api.task_routes import TaskRoutes
from presubmit_guard.web.api.tree_routes import TreeRoutes
from presubmit_guard.web.http.route import Route
from presubmit_guard.wiring.parts import Parts


def decisions(parts: Parts) -> Decisions:
    return Decisions(parts.commands, parts.guards, parts.notices)


def erasing(parts: Parts) -> Erasing:
    return Erasing(
        parts.records, parts.writer, parts.tasks, parts.reconciler, parts.wakeups, parts.notices
    )


def job_routes(parts: Parts) -> JobRoutes:
    names = JobNames(parts.guards, parts.tasks, parts.health, parts.quarantining)
    held = parts.backends
    previews = Previews(parts.failures, parts.guards, parts.reconciler, held.clock, held.threads)
    return JobRoutes(parts.quarantining, previews, names, parts.health, held.clock)


def doctor_routes(parts: Parts) -> list[Route]:
    if parts.settings.mode is Mode.OPEN:
        return []
    held = parts.backends
    return DoctorRoutes(parts.settings, held.store, held.cache, held.bus, held.clock).routes()


def api_routes(parts: Parts) -> list[Route]:
    reads = GuardReads(parts.reconciler, parts.guards, parts.histories, parts.hints, parts.branches)
    return [
        *GuardWrites(parts.planning, parts.ingest).routes(),
        *decisions(parts).routes(),
        *erasing(parts).routes(),
        *reads.routes(),
        *job_routes(parts).routes(),
        *TaskRoutes(parts.tasks, parts.backends.clock).routes(),
        *TreeRoutes(parts.branches, parts.breakages, parts.quarantining).routes(),
        *SyncRoutes(parts.syncing, parts.backends.clock).routes(),
        *doctor_routes(parts),
    ]
