"""What the tree and job health cost, at the size of Flutter's: 50 commits of 454 tasks."""

import json
import random
import statistics
import time
from functools import partial
from unittest import mock

from presubmit_guard.clock import SystemClock
from presubmit_guard.insights.health import _token_key
from presubmit_guard.insights.records import HealthRecords
from presubmit_guard.insights.totals import Observation, Sample, keyed, recount
from presubmit_guard.local.process import HOST
from presubmit_guard.local.servers import REDIS
from presubmit_guard.local.stack import API
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.units import DAY_MS
from presubmit_guard.storage import firestore
from presubmit_guard.storage.firestore import FirestoreStore
from presubmit_guard.storage.redis import RedisCache
from presubmit_guard.storage.store import Versioned
from presubmit_guard.tasks.branch_commit import BranchCommit
from presubmit_guard.tasks.breakage import Breakage, revised
from presubmit_guard.tasks.breakage_records import BreakageRecords
from presubmit_guard.tasks.cache import TRUST_MS, TaskCache
from presubmit_guard.tasks.commits import BranchCommits
from presubmit_guard.tasks.records import TaskRecords
from presubmit_guard.tasks.task import NewTask, TaskKey, create
from presubmit_guard.tasks.tree import cells_of
from tests.bench.sending import job_names
from tests.support import REPO, new_sha
from tests.support.load import LoadClient
from tests.support.world import World

COMMITS, JOBS, DAYS, COMMITS_A_DAY = 50, 454, 14, 1000
_TREE = f"/api/public/get-status?repo={REPO}&branch=main&limit={COMMITS}"


class ByIds(TaskRecords):
    """Reads a tree's tasks without a query. The emulator has no indexes, so at this size a query
    takes it 0.7 s for each commit, and the first one's trust would end before the last was read.
    """

    def __init__(self, store):
        super().__init__(store)
        self.ids = {}

    def of_commits(self, commits):
        return {commit: self.by_ids(self.ids[commit]) for commit in commits}


class Tree:
    """A branch on which one task in 50 fails."""

    def __init__(self, harness, project, tasks):
        self.store = FirestoreStore(project, "(default)")
        self.redis = RedisCache(SystemClock(), HOST, harness.servers[REDIS].port)
        self._records, now = ByIds(self.store), SystemClock().now_ms()
        columns = []
        for at in range(COMMITS):
            commit = Commit(REPO, new_sha())
            keys = [TaskKey(commit, name) for name in job_names(tasks)]
            statuses = random.choices([Status.SUCCEEDED, Status.FAILED], [49, 1], k=tasks)
            new = (NewTask(key=key, status=s) for key, s in zip(keys, statuses, strict=True))
            created = self._records.create({each.key: create(each, now) for each in new})
            self._records.ids[commit] = list(created)
            on_main = BranchCommit(
                commit=commit, branch="main", time=now + at, has_results=True, is_reviewed=True
            )
            BranchCommits(self.store).write(on_main, None)
            columns.insert(0, (on_main, cells_of(created.values())))
        rows = {name: [(at, cells[name]) for at, cells in columns] for name in job_names(tasks)}
        broken = (revised(Breakage(name=name), row) for name, row in rows.items())
        BreakageRecords(self.store).write(on_main, [Versioned(e, None) for e in broken if e.marks])

    def read_ms(self):
        started = time.perf_counter()
        self._records.of_commits(list(self._records.ids))
        return (time.perf_counter() - started) * 1000

    def warm(self):
        """For `TRUST_MS`."""
        cache = TaskCache(self.redis, self._records, SystemClock())
        cache.fetch_and_cache_commit_tasks(list(self._records.ids))


def measure(harness):
    """Times are through HTTP. Counts are taken in this process, over the same backends."""
    with harness.stack("ours") as stack:
        tree = Tree(harness, stack.settings.project, JOBS)
        uncached_ms = statistics.median(tree.read_ms() for _ in range(3))
        warm_ms = _tree_ms(stack, tree)
        with mock.patch.object(firestore, "_TIMEOUT_S", 120):  # For the emulator's scans.
            store = FirestoreStore(stack.settings.project, "(default)")
        world = World(store, tree.redis)
        results = {
            "The tree, warm, ms": warm_ms,
            "Reading its tasks from Firestore by id, ms": uncached_ms,
            "The tree, times faster than that read alone": uncached_ms / warm_ms,
            **_tree_counts(world, tree),
        }
        for more in partial(_history_writes, world), partial(_health, harness, stack, world, store):
            harness.clear()
            results |= more()
        return results


def store_health(store, jobs, commits_a_day):
    """One day's commits are counted as the sweep counts them, and stored for each of the days."""
    day, names = {}, job_names(jobs)
    for pr in range(commits_a_day):
        seen = {
            name: Observation(
                failed=random.random() < 0.02,
                flaky=random.random() < 0.005,
                run_ms=int(random.lognormvariate(13, 0.4)),
                queue_ms=int(random.lognormvariate(10, 1)),
            )
            for name in names
        }
        recount(day, None, Sample(day=0, source=f"#{pr}", presubmit=keyed(seen)), names)
    today = SystemClock().now_ms() // DAY_MS
    for back in range(DAYS):
        HealthRecords(store).write({}, {(REPO, today - back): Versioned(day, None)})


def change_health(harness):
    """As the sweep does, so that the next request adds up the days again."""
    harness.redis.set(_token_key(REPO), new_sha(), ex=600)


def _median_ms(client, path, calls, check, before_each=lambda: None):
    times = []
    for _ in range(1 + calls):
        before_each()
        started = time.perf_counter()
        status, body = client.send(path)
        times.append((time.perf_counter() - started) * 1000)
        assert status == 200, body[:200]
    assert check(json.loads(body))
    return statistics.median(times[1:])


def _tree_ms(stack, tree):
    def is_whole(answer):
        return [len(each["Tasks"]) for each in answer["Commits"]] == [JOBS] * COMMITS

    tree.warm()
    return _median_ms(LoadClient(stack.functions[API].address), _TREE, 15, is_whole)


def _tree_counts(world, tree):
    def read(instance):
        instance.cache.calls.clear()
        cost = instance.cost(lambda: instance.request("GET", _TREE))
        return len(instance.cache.calls), cost["reads"], cost["read_calls"]

    world.clock.now = SystemClock().now_ms()
    tree.warm()
    read(world)
    other = World(world.meter, world.cache.backend)
    other.clock.now = world.clock.now
    (trips, reads, _), (first_trips, first_reads, _) = read(world), read(other)
    world.clock.now += 2 * TRUST_MS
    _, renewal_reads, renewal_calls = read(world)
    return {
        "The tree, warm, Redis round trips": trips,
        "The same on an instance's first request": first_trips,
        "The tree, warm, Firestore reads": max(reads, first_reads),
        "Renewing its trust, Firestore calls": renewal_calls,
        "Renewing its trust, Firestore reads": renewal_reads,
    }


def _history_writes(world):
    def commit():
        world.plan(*job_names(JOBS))
        world.post(
            "report-jobs", reports=[{"job_name": n, "status": "success"} for n in job_names(JOBS)]
        )
        world.settle()

    own, added = world.cost(commit)["writes"], world.cost(world.parts.tally.run)["writes"]
    return {f"Writes that history adds to a commit of {JOBS} reports, %": 100 * added / own}


def _health(harness, stack, world, store):
    def is_whole(answer):
        return [job["commits"] for job in answer["jobs"]] == [DAYS * COMMITS_A_DAY] * JOBS

    store_health(store, JOBS, COMMITS_A_DAY)
    client, path = (
        LoadClient(stack.functions[API].address),
        f"/api/public/get-job-health?repo={REPO}",
    )
    what = f"Health of {DAYS} days of {COMMITS_A_DAY:,} commits"
    return {
        f"{what}, ms": _median_ms(client, path, 5, is_whole, partial(change_health, harness)),
        f"{what}, Firestore reads": world.cost(lambda: world.request("GET", path))["reads"],
    }
