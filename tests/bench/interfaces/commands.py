"""The rows for commands, each from the start of its process to its end."""

import json
import os
import subprocess

from tests.bench.interfaces.row import FEW, NO_SIZE, SOME, TASKS, Rows, Size
from tests.bench.sending import job_names
from tests.support.github import PLAN_FILE, one_line_plan, plan, workflow, workflow_path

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


@ROWS.add("tasks", size=TASKS)
def _tasks(scene, tasks):
    return [scene.command("tasks", sha=scene.kept(scene.tasks, tasks))] * FEW


@ROWS.add("explain", size=_WORKFLOWS)
def _explain(scene, workflows):
    return [scene.command("explain", cwd=_repository(scene, workflows))] * FEW


@ROWS.add("init", size=_WORKFLOWS)
def _init(scene, workflows):
    return [scene.command("init", "--force", cwd=_repository(scene, workflows))] * FEW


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
