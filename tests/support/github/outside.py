"""What systems other than Actions say about a commit: their check runs, and commit statuses."""

import zlib

from tests.support.github.site import WEB, step

ACTIONS_APP = {"id": 15368, "slug": "github-actions", "name": "GitHub Actions"}
_FIELDS_OF_JOBS = ("id", "name", "head_sha", "status", "conclusion", "started_at", "completed_at")


class Outside:
    def __init__(self, site):
        self.site = site
        self.statuses_permitted = True  # Without it, the App can neither read nor hear of them.

    @step
    def post_check(self, name, state, app, sha, anew):
        """Update the App's unfinished check run of that name, or else create one."""
        records, now = self.site.records.checks, self.site.clock.stamp
        unfinished = (
            check
            for check in records.values()
            if (check["head_sha"], check["name"], check["app"]["slug"]) == (sha, name, app)
            if not check["conclusion"]
        )
        old = None if anew else next(unfinished, None)
        is_over = state not in ("queued", "in_progress")
        check = (old or self._new_check(name, app, sha)) | {
            "status": "completed" if is_over else state,
            "conclusion": state if is_over else None,
            "completed_at": now if is_over else None,
        }
        records[check["id"]] = check
        if not old:
            self.site.announce("check_run", "created", check_run=check)
        if is_over:  # No webhook tells of a change from `queued` to `in_progress`.
            self.site.announce("check_run", "completed", check_run=check)

    @step
    def post_status(self, context, state, sha):
        """A status is never changed: the newest of a context counts."""
        assert state in ("pending", "success", "failure", "error")
        id, now = self.site.new_id(), self.site.clock.stamp
        status = {
            "id": id,
            "context": context,
            "state": state,
            "description": None,
            "target_url": f"https://ci.example/builds/{id}",
            "created_at": now,
            "updated_at": now,
        }
        statuses = self.site.records.statuses
        statuses[sha] = (*statuses.get(sha, ()), status)
        if self.statuses_permitted:
            self.site.announce("status", None, sha=sha, commit={"sha": sha}, **status)

    def _new_check(self, name, app, sha):
        id = self.site.new_id()
        return {
            "id": id,
            "name": name,
            "head_sha": sha,
            "external_id": "",
            "html_url": f"{WEB}/runs/{id}",
            "details_url": f"https://{app}.example/{id}",
            "started_at": self.site.clock.stamp,
            "app": {"id": 100_000 + zlib.crc32(app.encode()) % 100_000, "slug": app, "name": app},
            "check_suite": {"id": zlib.crc32(f"{app} {sha}".encode())},
        }


def check_of(job):
    """Each job of Actions is also a check run, with the same id."""
    return {field: job[field] for field in _FIELDS_OF_JOBS} | {
        "html_url": job["html_url"],
        "details_url": job["html_url"],
        "app": ACTIONS_APP,
        "check_suite": {"id": job["run_id"]},
    }


def latest_checks(checks):
    """The newest of each name in each suite. Each run of a workflow has a suite of its own."""
    latest = {}
    for check in sorted(checks, key=lambda check: check["id"]):
        latest[check["app"]["id"], check["check_suite"]["id"], check["name"]] = check
    return list(latest.values())


def combined(statuses):
    """The newest status of each context, whose case is ignored, and their overall state."""
    latest = list({status["context"].lower(): status for status in statuses}.values())
    states = {status["state"] for status in latest}
    if states & {"failure", "error"}:
        return latest, "failure"
    return latest, "success" if states == {"success"} else "pending"
