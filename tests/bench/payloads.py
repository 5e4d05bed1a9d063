"""What CI systems send. All of it is synthetic."""

import base64
import json

from presubmit_guard.local.topics import push_body
from tests.bench.sending import Post
from tests.support import REPO
from tests.support.github.credentials import INSTALLATION_ID, signed

WEBHOOK = "/api/github/webhook"
_API = "https://api.github.example"
_TIME = "2026-01-01T00:00:00Z"
_USER_LINKS = "avatar html followers following gists starred subscriptions organizations repos"
_REPO_LINKS = """
    forks keys collaborators teams hooks issue_events events assignees branches tags blobs git_tags
    git_refs trees statuses languages stargazers contributors subscribers subscription commits
    git_commits comments issue_comment contents compare merges archive downloads issues pulls
    milestones notifications labels releases deployments git ssh clone svn
"""
_REPO_FLAGS = "issues projects downloads wiki pages discussions"
_REPO_COUNTS = "stargazers watchers forks open_issues"


def job_webhook(payload, steps=14):
    """Signed, and filled out from the few fields that are read to the 8 to 10 KB of a real one."""
    repo, job = payload["repository"]["full_name"], payload["workflow_job"]
    owner, url = repo.partition("/")[0], f"{_API}/repos/{repo}"
    step = {"status": job["status"], "conclusion": job["conclusion"]}
    step |= {"started_at": _TIME, "completed_at": _TIME}
    more_of_job = {
        "node_id": "CR_kwDOAAAAAM8AAAAAAAAAAA",
        "url": f"{url}/actions/jobs/{job['id']}",
        "run_url": f"{url}/actions/runs/{job['run_id']}",
        "check_run_url": f"{url}/check-runs/{job['id']}",
        "steps": [{"name": f"Run step {n} of the job", "number": n} | step for n in range(steps)],
        "labels": ["ubuntu-latest"],
        "runner_name": "GitHub Actions 1",
        "runner_group_name": "GitHub Actions",
    }
    more_of_repository = {
        **_links(url, _REPO_LINKS),
        **{f"has_{flag}": True for flag in _REPO_FLAGS.split()},
        **{f"{count}_count": 1000 for count in _REPO_COUNTS.split()},
        **dict.fromkeys(("created_at", "updated_at", "pushed_at"), _TIME),
        "description": "A repository with hundreds of jobs for each pull request.",
    }
    whole = payload | {
        "workflow_job": more_of_job | job,
        "repository": more_of_repository | payload["repository"] | {"owner": _user(owner)},
        "organization": _user(owner),
        "sender": _user("octocat"),
        "installation": {"id": INSTALLATION_ID, "node_id": "MDIzOkludGVncmF0aW9uSW5zdGFsbGF0aW9u"},
    }
    body = json.dumps(whole, separators=(",", ":")).encode()
    return Post(WEBHOOK, body, signed("workflow_job", body) | {"Content-Type": "application/json"})


def luci_push(sha, name, postsubmit=False):
    owner, repo = REPO.split("/")
    user = {"repo_owner": owner, "repo_name": repo}
    user |= {"task_id": f"{sha}_{name}_1"} if postsubmit else {"commit_sha": sha}
    build = {"id": "8746138145094216865", "builder": {"builder": name}, "number": 12}
    build |= {"status": "SUCCESS", "createTime": _TIME, "endTime": _TIME}
    user_data = base64.b64encode(json.dumps(user).encode()).decode()
    return pushed({"buildPubsub": {"build": build}, "userData": user_data})


def cloud_build_push(sha, name):
    names = {"TRIGGER_NAME": name, "COMMIT_SHA": sha, "REPO_FULL_NAME": REPO}
    build = {"id": "one", "status": "SUCCESS", "buildTriggerId": "trigger", "createTime": _TIME}
    return pushed(build | {"substitutions": names})


def pushed(message):
    return json.dumps(push_body(json.dumps(message).encode())).encode()


def _user(login):
    about = {"login": login, "id": 1, "node_id": "MDQ6VXNlcjE=", "type": "User"}
    return about | _links(f"{_API}/users/{login}", _USER_LINKS)


def _links(base, names):
    return {f"{name}_url": f"{base}/{name}{{/id}}" for name in names.split()}
