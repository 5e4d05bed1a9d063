"""After `git push && gh pr ready`, the push's run may begin late and still have the draft flag."""

import pytest

from tests.github.shown import GREEN, RED, shown, shown_soon
from tests.support.github import alls_green, one_line_plan, plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])

IS_READY = "!github.event.pull_request.draft"
TYPES = ["opened", "synchronize", "reopened", "ready_for_review", "labeled"]
WHEN_READY = {"pull_request": {"types": TYPES}}
BY_OUTPUT = {
    "setup": {"outputs": {"skip": "${{ github.event.pull_request.draft }}"}},
    "test": {"needs": "setup", "if": "needs.setup.outputs.skip != 'true'"},
}
SHAPES = {
    "if": {"test": {"if": IS_READY}},
    "output": BY_OUTPUT,
    "summary": BY_OUTPUT | {"all": alls_green("setup", "test", allowed_skips="test")},
    "draft-only job": {
        "quick": {"if": "github.event.pull_request.draft"},
        "test": {"if": IS_READY},
    },
}
FILTERED = {
    "changes": {"outputs": {"web": "false"}},
    "e2e": {"needs": "changes", "if": f"{IS_READY} && needs.changes.outputs.web == 'true'"},
}


def pushed_and_made_ready(hub, jobs, on=WHEN_READY, file=None):
    """Gives the two events, for which no run has been created yet."""
    hub.configure(file or one_line_plan(), ci=workflow("ci", jobs, on, group="a group"))
    pull = hub.open_pull_request(draft=True, quiet=True)
    of_the_push = pull.trigger("pull_request", "synchronize")
    pull.mark_ready(quiet=True)
    return of_the_push, pull.trigger("pull_request", "ready_for_review")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("is_late", [False, True])
def test_either_run_may_displace_the_other(world, hub, shape, is_late):
    events = pushed_and_made_ready(hub, SHAPES[shape])
    displaced, last = (hub.actions.start("ci", each) for each in events[:: -1 if is_late else 1])
    assert last.play().conclusions["test"] == ("skipped" if is_late else "success")
    assert shown_soon(world, hub) == (RED if is_late else GREEN)
    displaced.rerun()
    displaced.play()
    assert shown_soon(world, hub) == GREEN


@pytest.mark.parametrize("file", [one_line_plan(), plan("ci / all")], ids=["all", "summary"])
@pytest.mark.parametrize(
    ("on", "test"),
    [
        (WHEN_READY, {"if": IS_READY}),
        (WHEN_READY, {"if": IS_READY, "needs": "lint"}),
        ("pull_request", {"if": IS_READY, "needs": "lint"}),
        ("pull_request", {"if": f"{IS_READY} && github.repository_owner != 'nobody'"}),
    ],
)
def test_the_pushs_run_is_not_enough_alone(world, hub, file, on, test):
    jobs = {"lint": {}, "test": test, "all": alls_green("lint", "test", allowed_skips="test")}
    of_the_push, _ = pushed_and_made_ready(hub, jobs, on, file)
    assert hub.actions.start("ci", of_the_push).play().conclusions["test"] == "skipped"
    world.tick(11)
    assert (shown(world, hub), "success" in hub.ever_shown()) == (RED, False)


def test_where_a_path_filter_hides_which_run_is_left_one_press_settles_it(world, hub):
    displaced, last = (hub.actions.start("ci", e) for e in pushed_and_made_ready(hub, FILTERED))
    last.play()
    assert shown_soon(world, hub) == RED
    hub.press("Re-run failed")
    hub.webhooks.flush()
    displaced.play()
    assert shown_soon(world, hub) == GREEN


@pytest.mark.parametrize("on", [WHEN_READY, "pull_request"], ids=["when ready", "usual"])
def test_a_push_just_after_ready_is_not_doubted(world, hub, on):
    hub.configure(one_line_plan(), ci=workflow("ci", FILTERED, on, group="a group"))
    pull = hub.open_pull_request(draft=True)
    world.tick(2)
    pull.mark_ready()
    world.tick(0.5)
    pull.push()
    pull.label()
    pull.run().play()
    world.tick(11)
    assert hub.state_of(pull.sha) == "success"


def test_a_run_in_which_a_job_for_ready_ran_is_not_doubted(world, hub):
    _, of_ready = pushed_and_made_ready(hub, FILTERED | {"test": {"if": IS_READY}}, "pull_request")
    assert hub.actions.start("ci", of_ready).play().conclusions["test"] == "success"
    assert shown_soon(world, hub) == GREEN


def test_the_pushs_webhook_may_be_lost(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", {"lint": {}, "test": {"if": IS_READY}}))
    pull = hub.open_pull_request(draft=True)
    world.tick(30)
    with hub.webhooks.lost():
        pull.push(quiet=True)
    of_the_push = pull.trigger("pull_request", "synchronize")
    pull.mark_ready(quiet=True)
    hub.actions.start("ci", of_the_push).play()
    world.tick(14)
    assert hub.state_of(pull.sha) == "failure"
