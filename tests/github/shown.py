"""What the guard and its check show, for tests that hold the two to one answer."""

from tests.support import SHA

UNGUARDED = "Presubmit Guard (unguarded branch)"
GREEN = "passed", "success"
RED = "failed", "failure"
PENDING = "pending", "in_progress"


def shown(world, hub, sha=SHA):
    return world.verdict(sha=sha), hub.state_of(sha)


def says(world, hub, text):
    return text in world.guard()["reason"] and text in hub.summary


def notes_on(world, job_name):
    return " ".join(n["text"] for n in world.guard()["notes"] if n["job_name"] == job_name)
