"""A workflow that tests less for a draft, and runs again once the pull request is ready."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, shown, shown_soon
from tests.support.github import alls_green, one_line_plan, plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])

TARGET = "pull_request_target"
HEAD = {"uses": "actions/checkout@v5", "with": {"ref": "${{ github.event.pull_request.head.sha }}"}}
LIGHTER_FOR_A_DRAFT = {
    "steps": [HEAD, {"if": "!github.event.pull_request.draft", "run": "make slow-tests"}]
}
JOBS = {"test": LIGHTER_FOR_A_DRAFT, "all": alls_green("test")}
WHEN_READY = ["opened", "synchronize", "reopened", "ready_for_review"]
EACH_PLAN = pytest.mark.parametrize(
    "file", [one_line_plan(), plan("ci / test"), plan("ci / all")], ids=["all", "job", "summary"]
)
EACH_EVENT = pytest.mark.parametrize("event", ["pull_request", TARGET])


def draft_that_passed(hub, file, event, jobs=JOBS, types=WHEN_READY):
    hub.configure(file, ci=workflow("ci", jobs, {event: {"types": types}}))
    pull = hub.open_pull_request(draft=True)
    pull.run("ci", event).play()
    return pull


@EACH_PLAN
@EACH_EVENT
def test_the_drafts_run_does_not_pay_for_one_cancelled_in_the_queue(world, hub, file, event):
    pull = draft_that_passed(hub, file, event)
    world.tick(1)
    pull.mark_ready()
    ready = pull.run("ci", event)
    ready.cancel()
    assert shown_soon(world, hub) == RED
    ready.rerun()
    ready.play()
    assert shown_soon(world, hub) == GREEN


@EACH_PLAN
@EACH_EVENT
def test_nor_does_it_do_if_being_marked_ready_starts_nothing(world, hub, file, event):
    pull = draft_that_passed(hub, file, event)
    world.tick(1)
    pull.mark_ready(quiet=True)  # As when GITHUB_TOKEN does it.
    assert shown(world, hub) == PENDING
    world.tick(11)
    assert (shown(world, hub), "close and reopen" in hub.summary) == (RED, True)
    pull.close()
    pull.reopen()
    pull.run("ci", event).play()
    assert shown_soon(world, hub) == GREEN


@EACH_EVENT
def test_a_named_job_passes_for_the_draft_itself(world, hub, event):
    draft_that_passed(hub, plan("ci / test"), event)
    assert shown_soon(world, hub) == GREEN


@EACH_PLAN
@EACH_EVENT
def test_a_workflow_without_that_trigger_need_not_run_again(world, hub, file, event):
    pull = draft_that_passed(hub, file, event, types=WHEN_READY[:3])
    world.tick(1)
    pull.mark_ready()
    world.tick(11)
    assert shown(world, hub) == GREEN


def test_nor_need_a_bot(world, hub):
    bot = workflow("bot", ["label"], {TARGET: {"types": WHEN_READY}})
    hub.configure(one_line_plan(), ci=workflow("ci", ["test"]), bot=bot)
    pull = hub.open_pull_request(draft=True)
    pull.run().play()
    pull.run("bot", TARGET).play()
    world.tick(1)
    pull.mark_ready(quiet=True)  # As when GITHUB_TOKEN does it.
    world.tick(11)
    assert shown(world, hub) == GREEN
