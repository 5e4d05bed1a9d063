"""One run of one workload against one design."""

import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from presubmit_guard.gate.wakeups import PACE_MS
from presubmit_guard.local.stack import API
from presubmit_guard.rules.commit import Commit
from presubmit_guard.rules.job import Execution, Job
from presubmit_guard.rules.status import Status
from presubmit_guard.storage.firestore import FirestoreStore
from presubmit_guard.storage.records import Records
from presubmit_guard.storage.store import Versioned
from tests.bench.harness import RIVALS, peak_mib
from tests.support import REPO, eventually, new_sha
from tests.support.load import LoadClient

CLIENTS = 32


@dataclass(frozen=True)
class Workload:
    jobs: int
    reported: int | None = None  # Only the last so many; the others have passed already.
    gap_s: float = 0
    commits: int = 1
    statuses: tuple = ("success",)


WORKLOADS = {
    "burst 200": Workload(200),
    "burst 2,000": Workload(2000),
    "trickle 200": Workload(200, reported=32, gap_s=0.25),
    "trickle 2,000": Workload(2000, reported=32, gap_s=0.25),
    "alone 200": Workload(200, reported=6, gap_s=1.5),
    "alone 2,000": Workload(2000, reported=6, gap_s=1.5),
    "50 commits": Workload(20, commits=50, statuses=("queued", "running", "success")),
}
_WARM_UP = Workload(1, commits=CLIENTS)


def measure(harness, design, workload, cap_s):
    if design == "floor":
        with harness.function(RIVALS / "floor.py", "floor") as function:
            client = LoadClient(function.address)
            _send(client, _WARM_UP, _shas(_WARM_UP), 30)
            return _send(client, workload, _shas(workload), cap_s)
    with harness.stack(design) as stack:
        client = LoadClient(stack.functions[API].address)
        _to_verdict(stack, client, _WARM_UP, _plan(stack, client, _WARM_UP), 30)
        shas = _plan(stack, client, workload)
        if design == "ours":
            _sweep(stack)
        time.sleep(PACE_MS / 1000 + 0.1)  # A real plan comes minutes before its jobs end.
        before = stack.counts()
        result = _to_verdict(stack, client, workload, shas, cap_s)
        if result["unanswered"] and design == "transaction":
            return result  # Its threads are all still waiting for locks, so it cannot be asked.
        time.sleep(0.5)  # For the writes that follow the last event.
        cost, reports = stack.counts() - before, result["reports"]
        result |= {
            "reads": cost["reads"] / reports,
            "writes": cost["writes"] / reports,
            "guard_writes": cost["writes.guards"],
        }
        if design == "ours":
            result["sweep_reads"] = _sweep(stack) / reports
            result["peak_mib"] = max(map(peak_mib, stack.functions.values()))
        return result


def _shas(workload):
    return [new_sha() for _ in range(workload.commits)]


def _names(workload):
    return [f"Linux framework_tests_{n}" for n in range(workload.jobs)]


def _plan(stack, client, workload):
    shas, names = _shas(workload), _names(workload)
    for sha in shas:
        if workload.reported:
            passed = (Execution(Status.SUCCEEDED, 1),)
            jobs = [Job(name, 1, passed) for name in names]
            records = Records(FirestoreStore(stack.settings.project, stack.settings.database))
            earlier = [Versioned(job, None) for job in jobs[: -workload.reported]]
            records.write(Commit(REPO, sha), earlier)
        plan = {"repo": REPO, "sha": sha, "stages": [{"name": "test", "jobs": names}]}
        assert client.send("/api/plan-presubmit", plan)[0] == 201
    return shas


def _send(client, workload, shas, cap_s):
    names = _names(workload)[-(workload.reported or workload.jobs) :]
    reports = []
    for status in workload.statuses:
        wave = [
            {"repo": REPO, "sha": s, "job_name": n, "status": status} for s in shas for n in names
        ]
        reports += random.sample(wave, len(wave))
    started = time.perf_counter()

    def send(index, report):
        if workload.gap_s:
            time.sleep(max(started + index * workload.gap_s - time.perf_counter(), 0))
        if (sent := time.perf_counter()) > started + cap_s:
            return None
        status, _ = client.send("/api/report-job", report, started + cap_s - sent)
        now = time.perf_counter()
        return (status, now - sent) if status or now < started + cap_s else None

    with ThreadPoolExecutor(CLIENTS) as pool:
        answers = list(filter(None, pool.map(send, range(len(reports)), reports)))
    latency = answers and {"latency_ms": statistics.median(each[1] for each in answers) * 1000}
    return dict(latency) | {
        "reports": len(answers),
        "unanswered": len(reports) - len(answers),
        "failed": sum(status != 200 for status, _ in answers),
        "send_s": time.perf_counter() - started,
    }


def _to_verdict(stack, client, workload, shas, cap_s):
    """Bursts are timed from their first report, and paced workloads from their last."""
    started, waiting = time.perf_counter(), set(shas)
    result = _send(client, workload, shas, cap_s)
    while not (result["failed"] or result["unanswered"]) and time.perf_counter() < started + cap_s:
        waiting -= {event.sha for event in stack.pull_events() if event.type == "guard.passed"}
        if not waiting:
            paced_s = workload.gap_s * (result["reports"] - 1)
            return result | {"verdict_s": time.perf_counter() - started - paced_s}
        time.sleep(0.02)
    return result


def _sweep(stack):
    log = stack.functions["guard_update"].log
    before, sweeps = stack.counts(), log.read_text().count("sweep.finished")
    stack.sweep()
    eventually(lambda: log.read_text().count("sweep.finished") > sweeps)
    return (stack.counts() - before)["reads"]
