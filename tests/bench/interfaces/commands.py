"""The rows for commands, each from the start of its process to its end."""

import json
import os
import subprocess
from contextlib import closing

import pytest

from presubmit_guard.gate.sweep import SweepNow
from tests.bench.interfaces.routes import _message
from tests.bench.interfaces.row import FEW, NO_SIZE, SOME, TASKS, Rows, Size
from tests.bench.interfaces.scene import GITHUB_REPO, PR, task_list
from tests.bench.replay import history
from tests.bench.sending import job_names
from tests.support import REPO, new_sha
from tests.support.github import PLAN_FILE, one_line_plan, plan, workflow, workflow_path
from tests.support.github.personal import TOKEN, Personal
from tests.support.served import serving

ROWS = Rows()
_WORKFLOWS = Size(20, "workflows")
_JOBS_IN_WORKFLOW = 10
_FILES_FOR_WORKFLOW = 10

ROWS.add("--help", size=NO_SIZE)(lambda scene, _: [scene.command("--help")] * SOME)
ROWS.add("schema", size=NO_SIZE)(lambda scene, _: [scene.command("schema")] * FEW)


@ROWS.add("plan")
def _plan(scene, jobs):
    file = scene.file("plan.yml", plan(*job_names(jobs)))
    for _ in range(FEW):
        yield scene.command("plan", file, sha=scene.start_over())


@ROWS.add("report")
def _report(scene, jobs):
    sha = scene.commit(jobs, unreported=SOME + 1)
    for name in job_names(SOME):
        yield scene.command("report", "--job", name, "--status", "success", sha=sha)


@ROWS.add("report-batch", size=Size(200, "reports"))
def _report_batch(scene, count):
    reports = [{"job_name": name, "status": "success"} for name in job_names(count)]
    file = scene.file("reports.json", json.dumps(reports))
    for _ in range(FEW):
        yield scene.command("report-batch", file, sha=scene.commit(count, unreported=count))


@ROWS.add("run", "of `true`")
def _run(scene, jobs):
    sha = scene.commit(jobs, unreported=FEW + 1)
    return [scene.command("run", "--job", name, "true", sha=sha) for name in job_names(FEW)]


@ROWS.add("status")
def _status(scene, jobs):
    return [scene.command("status", sha=scene.kept(scene.commit, jobs))] * SOME


@ROWS.add("wait", "already passed")
def _wait(scene, jobs):
    return [scene.command("wait", "--timeout", "10", sha=scene.kept(scene.commit, jobs))] * FEW


@ROWS.add("rerun", "one job")
def _rerun(scene, jobs):
    sha = scene.commit(jobs, "failure")
    return [scene.command("rerun", "--job", name, sha=sha) for name in job_names(FEW)]


@ROWS.add("override")
def _override(scene, jobs):
    sha = scene.commit(jobs, "failure")
    for name in job_names(FEW):
        yield scene.command("override", "--job", name, "--reason", "Flaky", sha=sha)


@ROWS.add("override", "`--pr` and `--all-failed`")
def _override_all(scene, jobs):
    for _ in range(FEW):
        scene.commit(jobs, "failure")
        yield _in_repo(scene, "override", "--pr", str(PR), "--all-failed", "--reason", "Outage")


@ROWS.add("take-back")
def _take_back(scene, jobs):
    sha = scene.overridden(jobs)
    for name in job_names(FEW):
        yield scene.command("take-back", "--job", name, "--reason", "Hasty", sha=sha)


@ROWS.add("accept", "with nothing to accept")
def _accept(scene, jobs):
    """Only a pull request on GitHub can change the gate, and this stack has no GitHub."""
    command = scene.command("accept", sha=scene.kept(scene.commit, jobs))

    def refused():
        with pytest.raises(AssertionError, match="no change to the gate"):
            command()

    return [refused] * FEW


@ROWS.add("quarantine")
def _quarantine(scene, jobs):
    scene.commit(jobs, "failure")
    for name in job_names(FEW):
        yield _in_repo(scene, "quarantine", "--job", name, "--reason", "Flaky")


@ROWS.add("quarantine", "`--dry-run`", Size(20, "failing commits"))
def _dry_run(scene, commits):
    """The answer takes three seconds at most, and may then have left commits unchecked."""
    scene.failing_commits(commits, "Error: read ECONNRESET")
    [job] = job_names(1)
    return [_in_repo(scene, "quarantine", "--job", job, "--matching", "ECONN", "--dry-run")] * FEW


@ROWS.add("erase-excerpt")
def _erase_excerpt(scene, jobs):
    sha = scene.commit(jobs, "failure")
    return [scene.command("erase-excerpt", name, sha=sha) for name in job_names(FEW)]


@ROWS.add("sync", "with --no-wait", NO_SIZE)
def _sync(scene, _):
    return [_in_repo(scene, "sync", "--no-wait", repo=GITHUB_REPO)] * FEW


@ROWS.add("release")
def _release(scene, jobs):
    return [_in_repo(scene, "release", "--job", name) for name in _quarantined(scene, jobs, FEW)]


@ROWS.add("quarantines", size=Size(10, "quarantines"))
def _quarantines(scene, count):
    _quarantined(scene, count, count)
    return [_in_repo(scene, "quarantines")] * FEW


@ROWS.add("health")
def _health(scene, jobs):
    scene.commit(jobs)
    _message(scene, SweepNow())()
    assert json.loads(scene.client.send(f"/api/public/get-job-health?repo={REPO}")[1])["jobs"]
    return [_in_repo(scene, "health")] * FEW


@ROWS.add("tree", "10 commits", size=Size(50, "tasks in each"))
def _tree(scene, tasks):
    scene.start_over()
    for _ in range(10):
        scene.post("/api/create-tasks", new_sha(), tasks=task_list(tasks), branch="main")()
    return [_in_repo(scene, "tree")] * FEW


@ROWS.add("doctor", "without GitHub", NO_SIZE)
def _doctor(scene, _):
    scene.start_over()
    _message(scene, SweepNow())()
    return [_in_repo(scene, "doctor")] * FEW


def _in_repo(scene, *arguments, repo=REPO):
    return scene.command(*arguments, "--url", scene._stack.url, "--repo", repo)


def _quarantined(scene, jobs, count):
    scene.commit(jobs)
    for name in job_names(count):
        body = {"repo": REPO, "job_name": name, "reason": "Flaky"}
        assert scene.client.send("/api/quarantine-job", body)[0] == 200
    return job_names(count)


@ROWS.add("tasks", size=TASKS)
def _tasks(scene, tasks):
    return [scene.command("tasks", sha=scene.kept(scene.tasks, tasks))] * FEW


@ROWS.add("explain", size=_WORKFLOWS)
def _explain(scene, workflows):
    return [scene.command("explain", cwd=_repository(scene, workflows))] * FEW


@ROWS.add("init", size=_WORKFLOWS)
def _init(scene, workflows):
    return [scene.command("init", "--force", cwd=_repository(scene, workflows))] * FEW


@ROWS.add("check", "of five jobs in each", Size(3, "workflows"))
def _check(scene, workflows):
    hub = history(2, workflows, 5)  # The first has a failure.
    return _against(hub, scene, "check", str(hub.pulls[-1].number))


@ROWS.add("replay", "of three workflows each", Size(2, "pull requests"))
def _replay(scene, pulls):
    return _against(history(pulls, 3, 5), scene, "replay", f"--last={pulls}")


def _against(hub, scene, *arguments):
    """With nothing cached. The stand-in answers at once: `replay.py` gives it GitHub's delay."""
    with closing(hub), serving(Personal(hub).app()) as url:
        for _ in range(FEW):
            github = {"GITHUB_API_URL": url, "GH_TOKEN": TOKEN}
            cache = str(scene.new_folder())
            yield scene.command(*arguments, "--repo", REPO, **github, XDG_CACHE_HOME=cache)


def _repository(scene, workflows):
    """A workflow for each package, on a branch that changes every other package."""
    root, packages = scene.new_folder(), [f"package_{n}" for n in range(workflows)]
    environment = {"PATH": os.environ["PATH"], "HOME": str(root)}

    def git(*arguments):
        author = "-c", "user.name=Bench", "-c", "user.email=bench@example.com"
        subprocess.run(["git", *author, *arguments], cwd=root, env=environment, check=True)

    def commit(files):
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        git("add", ".")
        git("commit", "-qm", "Change")

    def sources(folders, text):
        return {f"{each}/file_{n}.py": text for each in folders for n in range(_FILES_FOR_WORKFLOW)}

    jobs = [f"test_{n}" for n in range(_JOBS_IN_WORKFLOW)]
    files = {
        workflow_path(each): workflow(each, jobs, on={"pull_request": {"paths": [f"{each}/**"]}})
        for each in packages
    }
    git("init", "-qb", "main")
    commit(files | {PLAN_FILE: one_line_plan()} | sources(packages, "old"))
    git("checkout", "-qb", "topic")
    commit(sources(packages[::2], "new"))
    return root
