"""The records that the API serves of one run and its jobs, and the webhooks that tell of them."""

from urllib.parse import quote

from tests.support import REPO
from tests.support.github.expressions import fill
from tests.support.github.outside import check_of
from tests.support.github.site import WEB, repository
from tests.support.github.values import as_text


class Listing:
    def __init__(self, run, actions, context):
        self._run, self._actions, self._site = run, actions, actions.site
        self._run_name = as_text(fill(run.workflow.run_name, context))
        self._created_at, self._started_at = self._site.clock.stamp, None
        self._actor = self._triggering_actor = self._site.actor
        self.jobs = {}  # Those of the latest attempt, by `Leg`.

    def begin_attempt(self):
        self.jobs, self._started_at = {}, self._site.clock.stamp
        self._triggering_actor = self._site.actor

    def put_job(self, leg, task, status, conclusion=None):
        """`task` is None for a job that was never going to run."""
        now = self._site.clock.stamp
        job = self.jobs.get(leg) or self._new_job(leg.name) | {"labels": _labels(task)}
        runner_id = job.get("runner_id") or (1 if status == "in_progress" else None)
        # A step has fewer ways to end than a job.
        ended = conclusion if conclusion in (None, "success", "skipped", "cancelled") else "failure"
        name = self._actions.logs.step_of(job["id"])
        step = {"number": 1, "name": name, "status": status, "conclusion": ended}
        step["completed_at"] = conclusion and now
        change = {
            "status": status,
            "conclusion": conclusion,
            # GitHub gives even a queued job a start, and moves it when a runner takes the job.
            "started_at": job.get("started_at", now) if conclusion else now,
            "completed_at": conclusion and now,
            "runner_id": runner_id,
            "steps": [step] if runner_id else [],
        }
        self._store(leg, job | change)

    def carry_over(self, leg, job):
        self._store(leg, job | self._new_identity())
        self._actions.logs.carry_over(job["id"], self.jobs[leg]["id"])

    def add_report(self, name, conclusion):
        """A check run that a job made with the run's token is listed among the run's jobs."""
        job, now = self._new_job(name), self._site.clock.stamp
        job |= {"html_url": f"{WEB}/{REPO}/runs/{job['id']}", "labels": [], "steps": []}
        job |= {"status": "completed", "conclusion": conclusion, "runner_id": None}
        self._site.records.jobs[job["id"]] = job = job | {"started_at": now, "completed_at": now}
        for action in "created", "completed":
            self._site.announce("check_run", action, check_run=check_of(job))

    def put_run(self):
        run, trigger, runs = self._run, self._run.trigger, self._site.records.runs
        title = trigger.payload.get("pull_request", {}).get("title")
        record = {
            "id": run.id,
            # `run-name` takes the place of the workflow's name too: actions/runner#4141.
            "name": self._run_name or run.workflow.name,
            "display_title": self._run_name or title or run.workflow.name,
            "path": run.workflow.path,
            "workflow_id": self._actions.workflow_record(run.workflow)["id"],
            "event": trigger.event,
            "head_sha": trigger.sha,
            "head_branch": trigger.branch,
            "head_commit": self._head_commit(),
            "actor": _account(self._actor),
            "triggering_actor": _account(self._triggering_actor),
            "head_repository": repository(trigger.owner),
            "repository": repository(),
            "pull_requests": self._actions.pulls_listed_for(trigger),
            "run_attempt": run.attempt,
            "status": run.status,
            "conclusion": run.conclusion,
            "created_at": self._created_at,
            "run_started_at": self._started_at,
            "updated_at": self._site.clock.stamp,
            "html_url": f"{WEB}/{REPO}/actions/runs/{run.id}",
        }
        runs[run.id] = (*runs.get(run.id, ())[: run.attempt - 1], record)

    def announce_run(self, action):
        record = self._site.records.runs[self._run.id][-1]
        workflow = self._actions.workflow_record(self._run.workflow)
        self._site.announce("workflow_run", action, workflow_run=record, workflow=workflow)

    def _new_job(self, name):
        run = self._run
        return self._new_identity() | {
            "run_id": run.id,
            "name": name,
            "workflow_name": self._run_name or run.workflow.name,
            "head_sha": run.trigger.sha,
            "head_branch": run.trigger.branch,
        }

    def _new_identity(self):
        id = self._site.new_id()
        return {
            "id": id,
            "run_attempt": self._run.attempt,
            "html_url": f"{WEB}/{REPO}/actions/runs/{self._run.id}/job/{id}",
            "created_at": self._site.clock.stamp,
        }

    def _store(self, leg, job):
        self.jobs[leg] = self._site.records.jobs[job["id"]] = job
        self._site.announce("workflow_job", job["status"], workflow_job=job)

    def _head_commit(self):
        sha = self._run.trigger.sha
        commit = self._site.git.commits[sha]
        person = {"name": "The Octocat", "email": "octocat@example.com"}
        return {
            "id": sha,
            "message": commit.message,
            "timestamp": commit.timestamp,
            "author": person,
            "committer": person,
        }


def _account(login):
    return {"login": login, "avatar_url": f"{WEB}/avatars/{quote(login)}"}


def _labels(task):
    """A job that was never going to run has asked for no runner."""
    wanted = task.setting("runs-on", "ubuntu-latest") if task else []
    if isinstance(wanted, dict):
        wanted = wanted.get("labels", [])
    return [as_text(each) for each in (wanted if isinstance(wanted, list) else [wanted])]
