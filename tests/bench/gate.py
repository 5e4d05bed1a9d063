"""One run of one workload of reports against one design."""

import random
import time

from presubmit_guard.gate.wakeups import PACE_MS
from presubmit_guard.local.stack import API, UPDATE
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.web import subscription
from tests.bench.harness import peak_mib, wait_until
from tests.bench.payloads import pushed
from tests.bench.sending import batches, job_names, report_all, send_all, single
from tests.bench.workloads import CLIENTS, Workload
from tests.support import REPO, new_sha
from tests.support.load import LoadClient

_WARM_UP = Workload(1, commits=CLIENTS)


def measure(harness, design, workload, cap_s):
    if design == "empty":
        return against_empty(harness, _posts(workload, _shas(workload)), cap_s, workload.gap_s)
    with harness.stack(design, workload.delay_ms) as stack:
        client = LoadClient(stack.functions[API].address)
        # One at a time where 32 would wait for each other's locks.
        warm_up = Workload(1) if design == "transaction" else _WARM_UP
        _to_verdict(stack, client, warm_up, _plan(stack, client, design, warm_up), 30)
        shas = _plan(stack, client, design, workload)
        if design == "ours":
            _sweep(stack)
            harness.settle()
        time.sleep(PACE_MS / 1000 + 0.1)  # A real plan comes minutes before its jobs end.
        before = stack.counts()
        result = _to_verdict(stack, client, workload, shas, cap_s)
        if result["unanswered"] and design == "transaction":
            return result  # Its threads are all still waiting for locks, so it cannot be asked.
        result |= cost_since(before, stack, result["reports"])
        if design == "ours":
            result["sweep_reads"] = _sweep(stack) / max(result["reports"], 1)
        return result


def against_empty(harness, posts, cap_s, gap_s=0):
    """The same requests. It has no verdict, so its time ends with its last answer."""
    with harness.empty_function() as function:
        client = LoadClient(function.address)
        send_all(client, posts[:1] * CLIENTS * 2, 30)
        result = send_all(client, posts, cap_s, gap_s)
    complete = not (gap_s or result["failed"] or result["unanswered"])
    return result | {"verdict_s": result["send_s"]} if complete else result


def cost_since(before, stack, reports):
    time.sleep(0.5)  # For the writes that follow the last event.
    cost, reports = stack.counts() - before, max(reports, 1)
    return {
        "reads": cost["reads"] / reports,
        "writes": cost["writes"] / reports,
        "guard_writes": cost["writes.guards"],
        "peak_mib": max(map(peak_mib, stack.functions.values())),
    }


def _shas(workload):
    return [new_sha() for _ in range(workload.commits)]


def _plan(stack, client, design, workload):
    shas, names = _shas(workload), job_names(workload.jobs)
    for sha in shas:
        if workload.reported and design == "ours":
            report_all(client, sha, names[: -workload.reported], "success")
        elif workload.reported:
            # Imported late: the rivals fit only this version, and ours may be another.
            from tests.bench.rivals import store_as_passed

            store_as_passed(stack.settings, Commit(REPO, sha), names[: -workload.reported])
        plan = {"repo": REPO, "sha": sha, "stages": [{"name": "test", "jobs": names}]}
        assert client.send("/api/plan-presubmit", plan)[0] == 201
    return shas


def _posts(workload, shas):
    names = job_names(workload.jobs)[-(workload.reported or workload.jobs) :]
    posts = []
    for status in workload.statuses:
        if workload.batch:
            wave = [post for sha in shas for post in batches(sha, names, status, workload.batch)]
        else:
            wave = [single(sha, name, status) for sha in shas for name in names]
        posts += random.sample(wave, len(wave))
    return posts


def _to_verdict(stack, client, workload, shas, cap_s):
    """Bursts are timed from their first report, and paced workloads from their last."""
    posts, waiting = _posts(workload, shas), set(shas)

    def all_passed():
        waiting.difference_update(e.sha for e in stack.pull_events() if e.type == "guard.passed")
        return not waiting

    started = time.perf_counter()
    result = send_all(client, posts, cap_s, workload.gap_s)
    if result["failed"] or result["unanswered"]:
        return result
    if wait_until(all_passed, cap_s - result["send_s"]):
        result["verdict_s"] = time.perf_counter() - started - workload.gap_s * (len(posts) - 1)
    return result


def _sweep(stack):
    """With its count of the commits into job health."""
    before, client = stack.counts(), LoadClient(stack.functions[UPDATE].address)
    data, headers = pushed({"type": "sweep"}), {"Content-Type": "application/json"}
    assert client.request("POST", subscription.PATH, data, headers)[0] == 200
    return (stack.counts() - before)["reads"]
