"""What it costs to learn that nothing has changed, for a small guard and a large one.

Both are in one database. The emulator has no indexes, so a query takes it as long for either.
"""

import re
import statistics
import tempfile
import time
from pathlib import Path

from presubmit_guard.local.stack import API
from tests.bench.harness import worker_of
from tests.bench.interfaces.scene import Scene, stages
from tests.bench.markdown import prose, table
from tests.bench.sending import job_names, report_all
from tests.support import REPO, new_sha

SIZES = 20, 2000
_TURNS, _CALLS_IN_TURN = 4, 10
_LAST_JOB = {"pending": "running", "passed": "success", "failed": "failure"}


def measure(harness):
    """By reader and verdict, and then by size: the median time, and the function's CPU time."""
    results = {}
    with harness.stack("ours") as stack, tempfile.TemporaryDirectory() as folder:
        scene, pid = Scene(harness, stack, Path(folder)), worker_of(stack.functions[API])
        for verdict, status in _LAST_JOB.items():
            scene.start_over()
            shas = {size: _commit(scene, size, status) for size in SIZES}
            for name, prepare in _READERS.items():
                calls = {size: prepare(scene, sha) for size, sha in shas.items()}
                results[f"{name}, {verdict}"] = _in_turns(calls, pid)
    return results


def report(results):
    def cells(small, large, key):
        return [f"{small[key]:.1f} and {large[key]:.1f}", f"{large[key] / small[key]:.1f}"]

    worst = max(large["ms"] / small["ms"] for small, large in results.values())
    yield "## Readers that have nothing new to learn"
    yield prose(
        "A 304, an open page's idle poll and `engine-artifacts-ready` take at most"
        f" {worst:.1f} times as long for a guard of {SIZES[1]:,} jobs as for one of {SIZES[0]}."
    )
    yield "## Every reader"
    yield prose(
        f"For guards of {SIZES[0]} and {SIZES[1]:,} jobs, which take turns, as the median of"
        f" {_TURNS * _CALLS_IN_TURN} calls. A settled guard is confirmed by a sum of its revisions."
        " The emulator scans the whole database for that, so both guards are in one, and it is"
        " most of the time. Firestore reads only the commit's index entries, and bills one read"
        " for each 1,000."
    )
    header = ["Reader and verdict", "Time, ms", "Ratio", "The function's CPU, ms", "Ratio"]
    rows = [[name, *cells(*of, "ms"), *cells(*of, "cpu_ms")] for name, of in results.items()]
    yield table(header, rows)


def _commit(scene, size, last_status):
    sha, names = new_sha(), job_names(size)
    report_all(scene.client, sha, names[:-1], "success")
    report_all(scene.client, sha, names[-1:], last_status)
    scene.post("/api/plan-presubmit", sha, 201, stages=stages(size), base="main")()
    scene.harness.settle()
    return sha


def _not_modified(scene, sha):
    path = "/api/public/get-presubmit-guard"
    return scene.get(path, {"If-None-Match": scene.get(path, sha=sha)()["ETag"]}, 304, sha=sha)


def _idle_poll(scene, sha):
    """With the cookie that a browser would keep."""
    _, page, headers = scene.client.request("GET", f"/status/commit?repo={REPO}&sha={sha}")
    seen = re.search(rb'data-version="(\w+)"', page)[1].decode()
    cookie = {"Cookie": headers["Set-Cookie"].partition(";")[0]}
    return scene.get("/status/commit", cookie, 204, sha=sha, seen=seen)


_READERS = {
    "`engine-artifacts-ready`": lambda scene, sha: scene.get(
        "/api/public/engine-artifacts-ready", sha=sha
    ),
    "A 304 for the guard": _not_modified,
    "The commit page's idle poll": _idle_poll,
}


def _in_turns(calls, pid):
    times, cpu = {size: [] for size in calls}, {size: [] for size in calls}
    for _ in range(_TURNS):
        for size, call in calls.items():
            before = _cpu_ms(pid)
            for _ in range(_CALLS_IN_TURN):
                started = time.perf_counter()
                call()
                times[size].append((time.perf_counter() - started) * 1000)
            cpu[size].append((_cpu_ms(pid) - before) / _CALLS_IN_TURN)
    return [
        {"size": size, "ms": statistics.median(times[size]), "cpu_ms": statistics.median(cpu[size])}
        for size in calls
    ]


def _cpu_ms(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e6
