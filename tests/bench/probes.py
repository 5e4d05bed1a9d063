"""The measurements that are not a race between designs: task reads, the script, a cold start."""

import json
import statistics
import time

import msgspec
from redis import Redis

from presubmit_guard.clock import SystemClock
from presubmit_guard.local.process import HOST
from presubmit_guard.local.servers import REDIS
from presubmit_guard.local.stack import API, FUNCTIONS
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.storage.redis import KEYS_PER_SCRIPT, RedisCache
from presubmit_guard.tasks.task import NewTask, TaskKey, create
from tests.bench.harness import RIVALS
from tests.support import REPO, new_sha
from tests.support.load import LoadClient


def get_tasks_ms(harness, count, cached):
    """Unless it is `cached`, Redis is emptied before each read, which then fills it again."""
    with harness.stack("ours") as stack:
        client, sha = LoadClient(stack.functions[API].address), new_sha()
        tasks = [{"name": f"Linux framework_tests_{n}"} for n in range(count)]
        client.send("/api/create-tasks", {"repo": REPO, "sha": sha, "tasks": tasks})
        times = []
        for _ in range(100 if cached else 7):
            if not cached:
                harness.redis.flushall()
            started = time.perf_counter()
            _, body = client.send(f"/api/public/get-tasks?repo={REPO}&sha={sha}")
            times.append((time.perf_counter() - started) * 1000)
            assert len(json.loads(body)["tasks"]) == count
        return statistics.median(times[2:])


def script_ms(harness, replacing):
    """Redis's own account of a call that stores every one of its keys."""
    task = create(NewTask(key=TaskKey(Commit(REPO, new_sha()), "Linux framework_tests_1")), 2**41)
    payload = msgspec.json.encode(task)
    port = harness.servers[REDIS].port
    cache, keys = RedisCache(SystemClock(), HOST, port), [new_sha() for _ in range(KEYS_PER_SCRIPT)]
    with Redis(HOST, port) as redis:
        redis.config_resetstat()
        for revision in range(1000):
            if not replacing:
                cache.delete(*keys)
            cache.insert_versioned(dict.fromkeys(keys, (revision, payload)), 60_000)
        return redis.info("commandstats")["cmdstat_eval"]["usec_per_call"] / 1000


def cold_start_ms(harness, ours):
    """To the answer of /health, for which ours also creates its three clients."""
    entry = (FUNCTIONS / "api/main.py", "api") if ours else (RIVALS / "imports.py", "imports")
    started = time.perf_counter()
    with harness.function(*entry) as function:
        assert LoadClient(function.address).send("/health")[0] == 200
        return (time.perf_counter() - started) * 1000


PROBES = {
    "get-tasks, 454, warm": lambda harness: get_tasks_ms(harness, 454, cached=True),
    "get-tasks, 454, cold": lambda harness: get_tasks_ms(harness, 454, cached=False),
    "20-key script, new keys": lambda harness: script_ms(harness, replacing=False),
    "20-key script, replacing": lambda harness: script_ms(harness, replacing=True),
    "cold start, ours": lambda harness: cold_start_ms(harness, ours=True),
    "cold start, imports": lambda harness: cold_start_ms(harness, ours=False),
}
