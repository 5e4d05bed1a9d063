"""One workflow run's webhooks, from the first to the green check on the stand-in for GitHub."""

import time
from contextlib import closing

from presubmit_guard.gate.wakeups import PACE_MS
from presubmit_guard.local.stack import API
from tests.bench.gate import against_empty, cost_since
from tests.bench.harness import wait_until
from tests.bench.payloads import WEBHOOK, job_webhook
from tests.bench.sending import send_all
from tests.bench.workloads import CLIENTS
from tests.support.github import FakeGitHub, one_line_plan, workflow
from tests.support.load import LoadClient

_LEGS_IN_MATRIX = 250  # GitHub allows 256.


def measure(harness, design, workload, cap_s):
    with closing(FakeGitHub(step_s=0)) as hub:
        files = {"warm": _workflow("warm", CLIENTS), "ci": _workflow("ci", workload.jobs)}
        hub.configure(one_line_plan(), **files)
        if design == "empty":
            return against_empty(harness, _played(hub, _open(hub, "ci")), cap_s)
        with harness.stack(design, **hub.settings()) as stack:
            client = LoadClient(stack.functions[API].address)
            hub.deliver = lambda headers, body: client.request("POST", WEBHOOK, body, headers)
            run = _open(hub, "warm")
            assert "verdict_s" in _to_green(hub, client, run, _played(hub, run), 60)
            run = _open(hub, "ci")
            posts = _played(hub, run)
            harness.settle()
            time.sleep(PACE_MS / 1000 + 0.1)
            before = stack.counts()
            result = _to_green(hub, client, run, posts, cap_s)
            return result | cost_since(before, stack, result["reports"])


def _workflow(name, jobs):
    """It runs only for changes in the folder of its name."""
    shards = list(range(jobs))
    matrices = {
        f"test_{at}": {"strategy": {"matrix": {"shard": shards[at : at + _LEGS_IN_MATRIX]}}}
        for at in range(0, jobs, _LEGS_IN_MATRIX)
    }
    return workflow(name, matrices, on={"pull_request": {"paths": [f"{name}/**"]}})


def _open(hub, name):
    pull = hub.open_pull_request([f"{name}/main.py"], branch=name)
    if hub.deliver:
        assert wait_until(lambda: hub.state_of(pull.sha) == "in_progress", 60)
    return pull.run(name)


def _played(hub, run):
    """Take every job through its three states, and keep those webhooks back."""
    legs = run.ready
    with hub.webhooks.held() as waiting:
        for act in run.queue, run.begin, run.finish:
            for leg in legs:
                act(leg)
        posts = [job_webhook(each.payload) for each in waiting if each.kind == "workflow_job"]
        waiting[:] = [each for each in waiting if each.kind != "workflow_job"]
    return posts


def _to_green(hub, client, run, posts, cap_s):
    """The run ends once its jobs' webhooks are answered, so the check cannot turn before."""
    started = time.perf_counter()
    result = send_all(client, posts, cap_s)
    if result["failed"] or result["unanswered"]:
        return result
    run.end()
    if wait_until(lambda: hub.state_of(run.trigger.sha) == "success", cap_s - result["send_s"]):
        result["verdict_s"] = time.perf_counter() - started
    return result
