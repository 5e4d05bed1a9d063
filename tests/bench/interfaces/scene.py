"""The service as a caller sees it, and the data that rows are timed on.

It holds one row's data at a time, because the emulator has no indexes and scans all that there is.
"""

import json
import os
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

import click

from presubmit_guard.cli.main import main
from presubmit_guard.local.process import HOST
from presubmit_guard.local.stack import API, UPDATE
from presubmit_guard.storage.firestore import FirestoreStore
from presubmit_guard.web import subscription
from tests.bench import history
from tests.bench.harness import python_path
from tests.bench.pull_request.shapes import Shape
from tests.bench.sending import encoded, job_names, report_all, serves
from tests.github.shown import unsettled
from tests.support import REPO, new_sha
from tests.support.command import COMMAND
from tests.support.github import SECRET, FakeGitHub
from tests.support.load import LoadClient
from tests.support.world import World

PR = 7
GITHUB_REPO = "acme/on-github"  # Not `REPO`, whose guards would then wait for GitHub.
SETTINGS = {
    "luci": True,
    "cloud_build": True,
    "github_repos": GITHUB_REPO,
    "github_webhook_secret": SECRET,
}


class Absent(Exception):
    """The version that is being measured does not have this."""


def command_names():
    return main.list_commands(click.Context(main))


def stages(jobs):
    return [{"name": "engine", "jobs": job_names(jobs)}]


def task_list(count):
    return [{"name": name} for name in job_names(count)]


class Scene:
    """`get`, `post`, `call` and `command` prepare a call and return it, to be made or timed."""

    def __init__(self, harness, stack, folder):
        self.harness, self._stack, self._folder = harness, stack, folder
        self.client = LoadClient(stack.functions[API].address)
        self._update = LoadClient(stack.functions[UPDATE].address)
        self._kept = {}

    def require(self, target):
        if target.startswith("/"):
            present = target == subscription.PATH or serves(self.client, target)
        else:
            present = target.startswith("-") or target in command_names()
        if not present:
            raise Absent

    def get(self, path, headers=None, expect=200, **query):
        url = f"{path}?{urlencode({'repo': REPO} | query)}"
        return self.call("GET", url, None, headers, expect)

    def post(self, path, sha, expect=200, **fields):
        data = encoded(sha, **fields) if sha else json.dumps({"repo": REPO} | fields).encode()
        return self.call("POST", path, data, None, expect)

    def call(self, method, path, data, headers=None, expect=200):
        client = self._update if path == subscription.PATH else self.client

        def call():
            status, body, answered = client.request(method, path, data, headers)
            assert status == expect, f"{path} answered {status}: {body[:200]}"
            assert not body.startswith(b'{"outcome":"ignored"'), body
            return answered

        return call

    def command(self, *arguments, sha=None, cwd=None, **variables):
        target = ["--url", self._stack.url, "--repo", REPO, "--sha", sha] if sha else []
        line = [COMMAND, arguments[0], *target, *arguments[1:]]
        # Nothing of the caller's CI, proxy or credentials.
        environment = {"PATH": os.environ["PATH"], "HOME": str(self._folder), "NO_PROXY": HOST}
        environment |= {"PYTHONPATH": python_path(), "NO_GCE_CHECK": "true"} | variables

        def call():
            done = subprocess.run(
                line, cwd=cwd or self._folder, env=environment, capture_output=True, timeout=120
            )
            assert not done.returncode, f"exit {done.returncode}: {done.stderr[-200:]}"

        return call

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self._folder))

    def file(self, name, text):
        path = self.new_folder() / name
        path.write_text(text)
        return path

    def start_over(self):
        """Empties the service, and gives a commit that it has never heard of."""
        self.harness.settle()
        self.harness.clear()
        self._stack.pull_events()
        self._kept = {}
        return new_sha()

    def kept(self, make, *arguments):
        """For rows that only read, which can share what `make` made."""
        if (key := (make.__name__, *arguments)) not in self._kept:
            made = make(*arguments)
            self._kept = {key: made}
        return self._kept[key]

    def commit(self, jobs, status="success", unreported=0):
        """Planned, and all but its first `unreported` jobs have ended with this status."""
        sha = self.start_over()
        report_all(self.client, sha, job_names(jobs)[unreported:], status)
        self.post("/api/plan-presubmit", sha, 201, stages=stages(jobs), pr=PR)()
        self.harness.settle()
        return sha

    def actions(self, jobs, workflows=10):
        """A pull request under `workflows: all`, whose last run is still open. It is played on the
        stand-in for GitHub by a service in this process, which writes to the same Firestore."""
        self.start_over()
        store, shape = (
            FirestoreStore(self._stack.settings.project, "(default)"),
            Shape(jobs, workflows),
        )
        with closing(FakeGitHub(step_s=0)) as hub:
            world = World(store, http=hub.request, **hub.settings("https://api.github.example"))
            hub.deliver = world.take_webhook
            shape.configure(hub)
            pull = hub.open_pull_request()
            hub.deliver = unsettled(world)
            with hub.webhooks.lost("workflow_job"):
                for run in map(pull.run, shape.files[:-1]):
                    run.play()
            world.settle()
        return pull.sha

    def overridden(self, jobs):
        sha = self.commit(jobs, "failure")
        self.post("/api/override-jobs", sha, all_failed=True, reason="Known")()
        self.harness.settle()
        return sha

    def pull_request(self, commits):
        self.start_over()
        for _ in range(commits):
            self.post("/api/plan-presubmit", new_sha(), 201, stages=stages(20), pr=PR)()
        self.harness.settle()

    def failing_commits(self, count, summary):
        """Each has one job, which has failed."""
        self.start_over()
        failure = {"job_name": job_names(1)[0], "status": "failure", "summary": summary}
        for pr in range(1, count + 1):
            self.post("/api/report-job", sha := new_sha(), **failure)()
            self.post("/api/plan-presubmit", sha, 201, stages=stages(1), pr=pr)()
        self.harness.settle()

    def tasks(self, count):
        """A commit with these tasks, which have been read once."""
        sha = self.start_over()
        self.post("/api/create-tasks", sha, tasks=task_list(count))()
        self.get("/api/public/get-tasks", sha=sha)()
        return sha

    def tree(self, tasks):
        """Of 50 commits, read once, and a pull request on which 20 of those jobs have failed."""
        self.start_over()
        report_all(self.client, sha := new_sha(), job_names(20), "failure")
        self.post("/api/plan-presubmit", sha, 201, stages=stages(20), base="main")()
        self.harness.settle()
        history.Tree(self.harness, self._stack.settings.project, tasks).warm()
        self.get("/api/public/get-status", branch="main", limit=history.COMMITS)()
        return sha

    def health(self, jobs):
        self.start_over()
        history.store_health(FirestoreStore(self._stack.settings.project, "(default)"), jobs, 50)

    def quarantines(self, count):
        self.commit(count)
        for name in job_names(count):
            self.post("/api/quarantine-job", None, job_name=name, reason="Flaky")()

    def form(self, path, expect=303, **fields):
        """As a browser posts it, with the token and the cookie that a page gave."""
        cookie = self.get("/status/repositories")()["Set-Cookie"].partition(";")[0]
        fields |= {"repo": REPO, "form_token": cookie.partition("=")[2]}
        headers = {"Cookie": cookie, "Content-Type": "application/x-www-form-urlencoded"}
        return self.call("POST", path, urlencode(fields, doseq=True).encode(), headers, expect)

    def task_history(self, commits):
        self.start_over()
        for _ in range(commits):
            self.post("/api/create-tasks", new_sha(), tasks=task_list(1))()
