"""The largest requests and messages that docs/limits.md allows. Each load prepares its data, and
gives the requests to send: the method, the path, the body and the headers."""

import json
import random
from unittest import mock
from urllib.parse import urlencode

import msgspec

from presubmit_guard.clock import SystemClock
from presubmit_guard.gate.snapshot import MOST_RECORDS
from presubmit_guard.gate.wakeups import Wake
from presubmit_guard.insights.records import HealthRecords
from presubmit_guard.insights.totals import Observation, Sample, keyed, recount
from presubmit_guard.local.stack import API, UPDATE
from presubmit_guard.local.topics import push_body
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.job import Details, Execution, Job
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.units import DAY_MS
from presubmit_guard.storage.firestore import FirestoreStore
from presubmit_guard.storage.records import Records
from presubmit_guard.storage.store import Versioned
from presubmit_guard.tasks.commits import BranchCommits
from presubmit_guard.web import subscription
from tests.bench import history
from tests.bench.interfaces import scene as interfaces
from tests.bench.payloads import WEBHOOK
from tests.bench.sending import encoded, job_names
from tests.support import REPO, new_sha
from tests.support.github import one_line_plan, signed, workflow, workflow_path
from tests.support.load import LoadClient
from tests.support.world import World

AT_ONCE = 32  # As in terraform/functions.tf.
LOADS = {}
_BYTES_PER_WRITE = 1_000_000
_MATRICES = 80  # Each has at most 256 jobs.
_FILE_BYTES = limits.BODY_BYTES * 9 // 10


class Scene(interfaces.Scene):
    def __init__(self, harness, stack, folder, hub):
        super().__init__(harness, stack, folder)
        self.stack, self.hub = stack, hub
        self.clients = {name: LoadClient(each.address) for name, each in stack.functions.items()}
        self.store = FirestoreStore(stack.settings.project, "(default)")
        # The emulator pushes one message at a time, so the webhooks' are made here and sent by us.
        self._front = World(**hub.settings())
        hub.deliver = lambda headers, body: self._front.request(
            "POST", WEBHOOK, headers=headers, data=body
        )

    def notices(self):
        """The messages for the webhooks that GitHub has sent since the last call."""
        queued = self._front.topics.pull(self._front.settings.github_topic)
        return [_push(each.data) for each in queued]

    def stored_jobs(self, sha, jobs, repo):
        stored = [Versioned(each, None) for each in jobs]
        step = max(_BYTES_PER_WRITE // (3 * len(msgspec.msgpack.encode(stored[0]))), 1)
        for at in range(0, len(stored), step):
            Records(self.store).write(Commit(repo, sha), stored[at : at + step])

    def largest_guard(self):
        """All of its jobs have failed, each with the longest name, link and summary."""
        sha = new_sha()
        self.stored_jobs(sha, (_failed(name, 1) for name in _NAMES), _OF_API)
        self.post("/api/plan-presubmit", sha, 201, repo=_OF_API, stages=_STAGES)()
        self.harness.settle()
        return sha


def _load(name, function):
    return lambda prepare: LOADS.setdefault(name, (function, prepare))


def _text(size):
    """It does not compress."""
    return random.randbytes(size // 2).hex()


def _failed(name, attempts):
    def execution(number):
        details = Details(url=_text(limits.URL_BYTES), summary=_text(limits.SUMMARY_BYTES))
        return Execution(Status.FAILED, number, details=details)

    return Job(name, 1, tuple(map(execution, range(1, attempts + 1))))


def _post(route, sha, **fields):
    return "POST", f"/api/{route}", encoded(sha, **{"repo": _OF_API} | fields), None


def _get(path, **query):
    address = f"{path}?{urlencode({'repo': _OF_API} | query)}"
    return "GET", address, None, {"Accept-Encoding": "gzip"}


def _push(data):
    body = json.dumps(push_body(data)).encode()
    return "POST", subscription.PATH, body, {"Content-Type": "application/json"}


def _wake(sha):
    return _push(msgspec.json.encode(Wake(_OF_API, sha)))


_OF_API = "acme/by-api"  # The App follows `REPO`.
_NAMES = [_text(limits.NAME_BYTES) for _ in range(limits.PLANNED_JOBS)]
_STAGES = [{"name": "engine", "jobs": _NAMES}]


@_load("Plans of 2,500 jobs and 3,000 files, 5 MB each", API)
def _plans(scene):
    files = [_text(1400) for _ in range(limits.CHANGED_FILES)]
    for _ in range(AT_ONCE):
        yield _post("plan-presubmit", new_sha(), stages=_STAGES, changed_files=files)


@_load("Batches of 1,000 reports, 5 MB each", API)
def _reports(scene):
    """The links are too long to be stored, as the emulator takes only 4 MiB in one write."""
    told = {"status": "success", "summary": _text(2400), "url": _text(2400)}
    reports = [{"job_name": name} | told for name in _NAMES[: limits.REPORTS_PER_REQUEST]]
    return [_post("report-jobs", new_sha(), reports=reports)] * AT_ONCE


@_load("Lists of 5,000 tasks", API)
def _tasks(scene):
    tasks = [{"name": _text(limits.NAME_BYTES)} for _ in range(limits.TASKS_PER_REQUEST)]
    return [_post("create-tasks", new_sha(), tasks=tasks)] * AT_ONCE


@_load("Bodies of 5 MiB with a million values, which are refused", API)
def _many_values(scene):
    stages = [{"name": "engine", "jobs": ["ab"] * (limits.BODY_BYTES // 6 - 100)}]
    return [_post("plan-presubmit", new_sha(), stages=stages)] * AT_ONCE


@_load("Webhooks of 5 MiB", API)
def _webhooks(scene):
    body = json.dumps({"zen": _text(limits.BODY_BYTES - 100)}).encode()
    return [("POST", WEBHOOK, body, signed("ping", body))] * AT_ONCE


@_load("The largest guard, as JSON and as a page with every log", API)
def _guard_reads(scene):
    sha = scene.largest_guard()
    return [
        _get("/api/public/get-presubmit-guard", sha=sha),
        _get("/status/commit", sha=sha, all_logs="true"),
    ] * (AT_ONCE // 2)


@_load("Overriding all of the largest guard's jobs", API)
def _overrides(scene):
    reason = _text(limits.REASON_BYTES)
    return [
        _post("override-jobs", scene.largest_guard(), job_names=_NAMES, reason=reason)
    ] * AT_ONCE


@_load("The page of 100 failed jobs with 100 attempts each", API)
def _attempts(scene):
    sha, names = new_sha(), job_names(100)
    scene.stored_jobs(sha, (_failed(name, limits.ATTEMPTS) for name in names), _OF_API)
    scene.post("/api/plan-presubmit", sha, 201, repo=_OF_API, stages=interfaces.stages(100))()
    return [_get("/status/commit", sha=sha)] * AT_ONCE


@_load("A tree of 5,000 tasks to a commit, and a failed guard beside it", API)
def _tree(scene):
    # More than one answer holds. With 50 commits, the emulator's scans would time out.
    with mock.patch.object(history, "COMMITS", 8):
        history.Tree(scene.harness, scene.stack.settings.project, limits.TASKS_PER_REQUEST).warm()
    sha, names = new_sha(), job_names(20)
    scene.stored_jobs(sha, (_failed(name, 1) for name in names), REPO)
    scene.post("/api/plan-presubmit", sha, 201, stages=interfaces.stages(20), base="main")()
    [newest] = BranchCommits(scene.store).newest(REPO, "main", 1)
    return [
        _get("/api/public/get-status", repo=REPO, limit=50),
        _get("/status/tree", repo=REPO, branch="main"),
        _get("/api/public/get-tasks", repo=REPO, sha=newest.commit.sha, limit=10_000),
        _get("/api/public/get-presubmit-guard", repo=REPO, sha=sha),
    ] * (AT_ONCE // 2)


@_load("Job health of 90 days, with 4,000 new names on each", API)
def _health(scene):
    today = SystemClock().now_ms() // DAY_MS
    for back in range(limits.HEALTH_DAYS):
        day, names = {}, [f"deploy {new_sha()}" for _ in range(4000)]
        seen = keyed({name: Observation(failed=True, run_ms=60_000) for name in names})
        recount(day, None, Sample(day=0, source="#1", presubmit=seen), names)
        HealthRecords(scene.store).write({}, {(_OF_API, today - back): Versioned(day, None)})
    paths = "/api/public/get-job-health", "/status/health"
    return [_get(path, days=limits.HEALTH_DAYS) for path in paths] * (AT_ONCE // 2)


@_load("A commit with 20,000 jobs of Actions, as JSON and as a page", API)
def _actions_reads(scene):
    sha = scene.actions(MOST_RECORDS - _MATRICES, _MATRICES)
    scene.stored_jobs(sha, [_failed("unplanned", 1)], REPO)  # So that each reader folds.
    paths = "/api/public/get-presubmit-guard", "/status/commit"
    return [_get(path, repo=REPO, sha=sha) for path in paths] * (AT_ONCE // 2)


@_load("Wake-ups of the largest guard", UPDATE)
def _wakeups(scene):
    sha = scene.largest_guard()
    scene.stored_jobs(sha, [_failed("unplanned", 1)], _OF_API)
    return [_wake(sha)] * AT_ONCE


@_load("Wake-ups of a commit with 20,000 records", UPDATE)
def _flooded(scene):
    sha, passed = new_sha(), (Execution(Status.SUCCEEDED, 1),)
    scene.post("/api/plan-presubmit", sha, 201, repo=_OF_API, stages=interfaces.stages(20))()
    scene.harness.settle()
    scene.stored_jobs(sha, (Job(name, 1, passed) for name in job_names(MOST_RECORDS)), _OF_API)
    return [_wake(sha)] * AT_ONCE


def _forks(scene, changes, count):
    scene.hub.configure(one_line_plan(), ci=workflow("ci", ["test"]))
    for number in range(count):
        scene.hub.open_pull_request(changes(), owner="fork", branch=f"b{number}", quiet=True)
    return scene.notices()


def _padded(size):
    return f"{workflow('ci', ['test'])}# {_text(size)}\n"


@_load("120 pushes of a 4.5 MiB workflow file", UPDATE)
def _large_files(scene):
    return _forks(scene, lambda: {workflow_path("ci"): _padded(_FILE_BYTES)}, 120)


@_load("Workflow files with 100,000 values", UPDATE)
def _wide_files(scene):
    def changes():
        events = limits.FILE_NODES // (limits.FILTERS + 10)
        paths = [[_text(40) for _ in range(limits.FILTERS)] for _ in range(events)]
        on = {f"event_{at}": {"paths": each} for at, each in enumerate(paths)}
        return {workflow_path("wide"): json.dumps({"on": on, "jobs": {"test": {}}})}

    return _forks(scene, changes, AT_ONCE)


@_load("Pull requests with 300 workflows, of 20 MiB together", UPDATE)
def _most_files(scene):
    size = limits.WORKFLOWS_BYTES * 9 // 10 // limits.WORKFLOWS
    files = {workflow_path(f"new_{n}"): _padded(size) for n in range(limits.WORKFLOWS - 1)}
    return _forks(scene, lambda: files, AT_ONCE)


@_load("Pull requests that add 100 files of 4.5 MiB, which are refused", UPDATE)
def _many_files(scene):
    files = {workflow_path(f"new_{n}"): _padded(_FILE_BYTES) for n in range(100)}
    return _forks(scene, lambda: files, AT_ONCE)


@_load("A workflow file of 50 MiB, which is refused", UPDATE)
def _huge_file(scene):
    files = {workflow_path("ci"): _padded(10 * limits.BODY_BYTES)}
    return _forks(scene, lambda: files, AT_ONCE)
