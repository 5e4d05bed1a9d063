"""What the guard and its check show, for tests that hold the two to one answer."""

from tests.support import SHA

UNGUARDED = "Presubmit Guard (unguarded branch)"
GREEN = "passed", "success"
RED = "failed", "failure"
PENDING = "pending", "in_progress"
ACTION_REQUIRED = "failed", "action_required"
ACCEPT = "Accept gate change"


def shown(world, hub, sha=SHA):
    return world.verdict(sha=sha), hub.state_of(sha)


def unsettled(world):
    """Delivers a webhook, and leaves the work that follows from it for later."""
    return lambda head, body: world.request("POST", "/api/github/webhook", headers=head, data=body)


def shown_soon(world, hub):
    """An answer that may be behind a run of the last seconds is asked for again first."""
    world.tick(2.5)
    return shown(world, hub)


def says(world, hub, text):
    return text in world.guard()["reason"] and text in hub.summary


def explains(world, hub, text, sha=SHA):
    """Both the guard and its check have these words somewhere, in either case."""
    guard, output = world.guard(sha=sha), hub.check(sha)["output"]
    in_guard = " ".join([guard["reason"], *(note["text"] for note in guard["notes"])])
    in_check = f"{output['title']} {output['summary']}"
    assert text.lower() in in_guard.lower(), in_guard
    assert text.lower() in in_check.lower(), in_check
    return True


def accept(hub, sha=SHA):
    hub.roles["mona"] = "maintain"
    hub.press(ACCEPT, sha, by="mona")


def notes_on(world, job_name):
    return " ".join(n["text"] for n in world.guard()["notes"] if n["job_name"] == job_name)
