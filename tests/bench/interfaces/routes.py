"""The rows for routes and pages. Rows that share their data are next to each other."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import msgspec

from presubmit_guard.gate.sweep import SweepNow
from presubmit_guard.gate.wakeups import PACE_MS, Wake
from presubmit_guard.web import subscription
from tests.bench import history, payloads
from tests.bench.interfaces.row import FEW, JOBS, MANY, NO_SIZE, SOME, TASKS, Rows, Size
from tests.bench.interfaces.scene import GITHUB_REPO, PR, Absent, stages, task_list
from tests.bench.sending import batches, encoded, job_names
from tests.support import REPO
from tests.support.github import FakeGitHub, workflow

ROWS = Rows()
[_FIRST] = job_names(1)
_AT_ONCE = 64
_GZIP = {"Accept-Encoding": "gzip"}
_JSON = {"Content-Type": "application/json"}


def _read(path, variant="", of="commit", headers=None, unchanged=False, **query):
    @ROWS.add(path, variant, **{"size": TASKS} if of == "tasks" else {})
    def calls(scene, size):
        get = partial(scene.get, path, sha=scene.kept(getattr(scene, of), size), **query)
        if not unchanged:
            return [get(headers)] * MANY
        if not (tag := get()().get("ETag")):
            raise Absent
        return [get({"If-None-Match": tag}, 304)] * MANY


def _push(path, payload):
    @ROWS.add(path)
    def calls(scene, jobs):
        sha = scene.commit(jobs, unreported=MANY + 1)
        return [scene.call("POST", path, payload(sha, name)) for name in job_names(MANY)]


for _path in "/health", "/openapi.json":
    ROWS.add(_path, size=NO_SIZE)(lambda scene, _, path=_path: [scene.get(path)] * MANY)


# Writing guards.


@ROWS.add("/api/plan-presubmit")
def _plan(scene, jobs):
    for _ in range(SOME):
        yield scene.post("/api/plan-presubmit", scene.start_over(), 201, stages=stages(jobs))


@ROWS.add("/api/report-job", "alone")
def _lone_report(scene, jobs):
    sha = scene.commit(jobs, unreported=SOME + 1)
    for name in job_names(SOME):
        yield scene.post("/api/report-job", sha, job_name=name, status="success")
        scene.harness.settle()  # So that each has to publish its wake-up.


@ROWS.add("/api/report-jobs", size=Size(100, "reports"))
def _batch(scene, reports):
    for _ in range(FEW):
        sha = scene.commit(reports, unreported=reports)
        [post] = batches(sha, job_names(reports), "success", reports)
        yield scene.call("POST", post.path, post.data)


@ROWS.add("/api/override-job", "one")
def _override(scene, jobs):
    sha = scene.commit(jobs, "failure")
    for name in job_names(SOME):
        yield scene.post("/api/override-job", sha, job_name=name, reason="Flaky")


@ROWS.add("/api/override-job", f"{_AT_ONCE} at once", counts_503s=True)
def _overrides(scene, jobs):
    def send(data):
        status, body, _ = scene.client.request("POST", "/api/override-job", data)
        assert status in (200, 503), f"an override answered {status}: {body[:200]}"
        return status

    def send_together(bodies):
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return list(pool.map(send, bodies))

    sha, names = scene.commit(jobs, "failure"), job_names(jobs)
    for at in range(0, FEW * _AT_ONCE, _AT_ONCE):
        bodies = [encoded(sha, job_name=name, reason="Flaky") for name in names[at:][:_AT_ONCE]]
        yield partial(send_together, bodies)
        scene.harness.settle()


@ROWS.add("/api/rerun-failed-job")
def _rerun(scene, jobs):
    sha = scene.commit(jobs, "failure")
    return [scene.post("/api/rerun-failed-job", sha, job_name=name) for name in job_names(SOME)]


@ROWS.add("/api/rerun-all-failed-jobs", "all have failed")
def _rerun_all(scene, jobs):
    for _ in range(FEW):
        yield scene.post("/api/rerun-all-failed-jobs", scene.commit(jobs, "failure"))


@ROWS.add("/api/override-jobs", "all have failed")
def _override_all(scene, jobs):
    for _ in range(FEW):
        sha = scene.commit(jobs, "failure")
        yield scene.post("/api/override-jobs", sha, all_failed=True, reason="Known")


@ROWS.add("/api/take-back-overrides", "one")
def _take_back(scene, jobs):
    sha, path = scene.overridden(jobs), "/api/take-back-overrides"
    return [scene.post(path, sha, job_names=[name], reason="Hasty") for name in job_names(SOME)]


@ROWS.add("/api/take-back-overrides", "all")
def _take_all_back(scene, jobs):
    for _ in range(FEW):
        yield scene.post("/api/take-back-overrides", scene.overridden(jobs), all=True, reason="No")


@ROWS.add("/status/take-back")
def _take_back_by_form(scene, jobs):
    sha = scene.overridden(jobs)
    return [_by_form(scene, "/status/take-back", sha, n, reason="Hasty") for n in job_names(SOME)]


def _on_each_job(path, send, **fields):
    @ROWS.add(path)
    def calls(scene, jobs):
        sha = scene.commit(jobs, "failure")
        for name in job_names(SOME):
            if "release" in path:
                scene.post("/api/quarantine-job", None, job_name=name, reason="Flaky")()
            scene.harness.settle()
            yield send(scene, path, sha, name, **fields)


def _by_api(scene, path, sha, name, **fields):
    return scene.post(path, None, job_name=name, **fields)


def _by_form(scene, path, sha, name, **fields):
    return scene.form(path, sha=sha, jobs=[name], **fields)


_on_each_job("/api/quarantine-job", _by_api, reason="Flaky")
_on_each_job("/api/release-job", _by_api)
_on_each_job("/status/quarantine-job", _by_form, expect=200, reason="Flaky")  # It stays red.
_on_each_job(
    "/api/erase-excerpt", lambda scene, path, sha, name: scene.post(path, sha, job_name=name)
)
for _action in "rerun", "override", "release-job", "erase-excerpt":
    _on_each_job(f"/status/{_action}", _by_form, reason="Flaky")


# Only GitHub plans a change to the gate, so these time the refusal, which reads as much.
@ROWS.add("/api/accept-gate-change", "with nothing to accept")
def _accept(scene, jobs):
    return [scene.post("/api/accept-gate-change", scene.kept(scene.commit, jobs), 409)] * SOME


@ROWS.add("/status/accept-gate-change", "with nothing to accept")
def _accept_by_form(scene, jobs):
    sha = scene.kept(scene.commit, jobs)
    return [scene.form("/status/accept-gate-change", sha=sha)] * SOME


# This stack has no App, so the sync stays asked for and takes no step.
@ROWS.add("/api/sync-repository", "the request alone", NO_SIZE)
def _sync(scene, _):
    return [scene.post("/api/sync-repository", None, 202, repo=GITHUB_REPO)] * SOME


@ROWS.add("/api/public/get-sync", size=NO_SIZE)
def _get_sync(scene, size):
    _sync(scene, size)[0]()
    return [scene.get("/api/public/get-sync", repo=GITHUB_REPO)] * SOME


# What CI systems and Pub/Sub deliver.

_push("/api/v2/presubmit-luci-subscription", payloads.luci_push)
_push("/api/v2/cloud-build-subscription", payloads.cloud_build_push)


@ROWS.add(payloads.WEBHOOK, "a job's", Size(14, "steps"))
def _webhook(scene, steps):
    hub = FakeGitHub()
    hub.configure(ci=workflow("ci", ["test"]))
    hub.open_pull_request().run().finish("test")
    payload = hub.webhooks.sent[-1].payload | {"repository": {"full_name": GITHUB_REPO}}
    post = payloads.job_webhook(payload, steps)
    return [scene.call("POST", post.path, post.data, post.headers, 202)] * MANY


def _message(scene, message):
    data = payloads.pushed(msgspec.to_builtins(message))
    return scene.call("POST", subscription.PATH, data, _JSON)


@ROWS.add(subscription.PATH, "a sweep after every job has reported")
def _sweep(scene, jobs):
    for _ in range(FEW):
        scene.commit(jobs)
        yield _message(scene, SweepNow())


@ROWS.add(subscription.PATH, "a wake-up with nothing new")
def _wake(scene, jobs):
    return _wakeups(scene, scene.kept(scene.commit, jobs))


def _wakeups(scene, sha):
    for _ in range(FEW):
        time.sleep(PACE_MS / 1000 + 0.05)
        yield _message(scene, Wake(REPO, sha))


# Reading guards.

_read("/api/public/get-presubmit-guard")
_read("/api/public/get-presubmit-guard", "304", unchanged=True)
_read("/api/public/get-presubmit-job", job_name=_FIRST)
_read("/api/public/engine-artifacts-ready")
_read("/status/commit")
_read("/status/commit", "gzip", headers=_GZIP)
_read("/status/job", name=_FIRST)
_read("/api/public/get-presubmit-guard", "of Actions", "actions")
_read("/status/commit", "of Actions", "actions")


@ROWS.add(subscription.PATH, "a wake-up of a guard of Actions")
def _wake_of_actions(scene, jobs):
    return _wakeups(scene, scene.kept(scene.actions, jobs))


def _guards(path, scene, commits):
    scene.kept(scene.pull_request, commits)
    return [scene.get(path, pr=PR)] * MANY


for _path in "/api/public/get-presubmit-guard-summaries", "/", "/status", "/status/":
    ROWS.add(_path, size=Size(5, "commits"))(partial(_guards, _path))


@ROWS.add("/status/repositories", size=Size(5, "commits"))
def _repositories(scene, commits):
    scene.kept(scene.pull_request, commits)
    return [scene.get("/status/repositories")] * MANY


@ROWS.add("/status/search", "a short commit id")
def _search(scene, jobs):
    return [scene.get("/status/search", None, 303, q=scene.kept(scene.commit, jobs)[:8])] * MANY


# The tree, hints, health and quarantines.


def _of_repository(path, of, size, variant="", headers=None, **query):
    @ROWS.add(path, variant, size)
    def calls(scene, size):
        sha = scene.kept(getattr(scene, of), size)
        return [scene.get(path, headers, **query, **{"sha": sha} if sha else {})] * MANY


_tree = partial(_of_repository, of="tree", size=Size(45, "tasks by 50 commits"), branch="main")
_tree("/api/public/get-status", limit=50)
_tree("/api/public/get-status", variant="gzip", headers=_GZIP, limit=50)
_tree("/api/public/build-status")
_tree("/api/public/get-failing-tasks")
_tree("/api/public/get-presubmit-guard", variant="20 failures with hints")
_tree("/status/tree")
_tree("/status/task", name=_FIRST)
_tree("/status/failures", name=_FIRST)


def _changed_health(path, scene, jobs):
    scene.kept(scene.health, jobs)
    for _ in range(SOME):
        history.change_health(scene.harness)
        yield scene.get(path)


for _path in "/api/public/get-job-health", "/status/health":
    ROWS.add(_path, "after a change")(partial(_changed_health, _path))
    _of_repository(_path, "health", JOBS, "again")
for _path in "/api/public/get-quarantine", "/status/quarantine":
    _of_repository(_path, "quarantines", Size(10, "quarantines"))


# Tasks.


@ROWS.add("/api/create-tasks", size=TASKS)
def _create_tasks(scene, tasks):
    for _ in range(FEW):
        yield scene.post("/api/create-tasks", scene.start_over(), tasks=task_list(tasks))


@ROWS.add("/api/report-task", size=TASKS)
def _report_task(scene, tasks):
    sha = scene.tasks(tasks)
    return [scene.post("/api/report-task", sha, name=n, status="success") for n in job_names(MANY)]


@ROWS.add("/api/v2/postsubmit-luci-subscription", size=TASKS)
def _task_push(scene, tasks):
    sha = scene.tasks(tasks)
    for name in job_names(MANY):
        data = payloads.luci_push(sha, name, postsubmit=True)
        yield scene.call("POST", "/api/v2/postsubmit-luci-subscription", data)


@ROWS.add("/api/delete-task", size=TASKS)
def _delete_task(scene, tasks):
    sha = scene.tasks(tasks)
    return [scene.post("/api/delete-task", sha, name=name, attempt=1) for name in job_names(MANY)]


_read("/api/public/get-tasks", "warm", "tasks")
_read("/api/public/get-tasks", "warm, by name", "tasks", name=_FIRST)
_read("/api/public/get-tasks", "warm, gzip", "tasks", headers=_GZIP)
_read("/api/public/get-tasks", "304", "tasks", unchanged=True)
_read("/status/tasks", of="tasks")


@ROWS.add("/api/public/get-tasks", "Redis emptied", TASKS)
def _cold_tasks(scene, tasks):
    sha = scene.kept(scene.tasks, tasks)
    for _ in range(FEW):
        scene.harness.redis.flushall()
        yield scene.get("/api/public/get-tasks", sha=sha)


@ROWS.add("/api/public/get-task-history", size=Size(10, "commits"))
def _history(scene, commits):
    scene.task_history(commits)
    return [scene.get("/api/public/get-task-history", name=_FIRST)] * MANY


# The doctor.

ROWS.add("/api/public/get-caller", size=NO_SIZE)(
    lambda scene, _: [scene.get("/api/public/get-caller")] * MANY
)


@ROWS.add("/api/check-deployment", "without GitHub", NO_SIZE)
def _check_deployment(scene, _):
    scene.start_over()
    return [scene.call("POST", "/api/check-deployment", msgspec.json.encode({"repo": REPO}))] * FEW
