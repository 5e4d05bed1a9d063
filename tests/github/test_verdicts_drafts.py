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
NOT_FOR_A_DRAFT = {"if": "!github.event.pull_request.draft"}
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


@EACH_PLAN
@EACH_EVENT
def test_a_rerun_of_the_drafts_run_does_not_clear_the_ready_ones_failure(world, hub, file, event):
    pull = draft_that_passed(hub, file, event)
    of_the_draft = pull.run("ci", event)
    world.tick(1)
    pull.mark_ready()
    pull.run("ci", event).play(test="failure")
    of_the_draft.rerun()
    of_the_draft.play()
    assert shown_soon(world, hub) == RED


@pytest.mark.parametrize("name", ["ci / test", "ci / all"])
def test_the_drafts_retries_are_not_taken_from_the_ready_run(world, hub, name):
    file = plan({"name": name, "max_attempts": 2})
    hub.configure(file, ci=workflow("ci", JOBS, {"pull_request": {"types": WHEN_READY}}))
    pull = hub.open_pull_request(draft=True)
    for _ in "as a draft", "once ready":
        pull.run().play(test="failure")
        world.tick(2.5)
        hub.webhooks.flush()
        assert pull.run().play().attempt == 2
        if pull.is_draft:
            pull.mark_ready()
    assert shown_soon(world, hub) == GREEN


@pytest.mark.parametrize("file", [one_line_plan(), plan("ci / all")], ids=["all", "summary"])
def test_a_quarantine_is_enough_though_the_summary_failed_for_the_draft(world, hub, file):
    jobs = JOBS | {"test": NOT_FOR_A_DRAFT}
    pull = draft_that_passed(hub, file, "pull_request", jobs)
    assert pull.run().conclusions == {"test": "skipped", "all": "failure"}
    world.tick(1)
    pull.mark_ready()
    pull.run().play(test="failure")
    assert shown_soon(world, hub) == RED
    world.post("quarantine-job", sha=..., job_name="ci / test", reason="Broken on main")
    world.tick(3)
    assert shown(world, hub) == GREEN


@EACH_EVENT
def test_a_labels_run_that_skips_the_test_too_does_not_end_the_drafts_hold(world, hub, event):
    condition = "!github.event.pull_request.draft && github.event.action != 'labeled'"
    jobs = {"lint": {"steps": [HEAD]}, "test": {"if": condition, "steps": [HEAD]}}
    pull = draft_that_passed(hub, one_line_plan(), event, jobs, [*WHEN_READY[:3], "labeled"])
    world.tick(1)
    pull.mark_ready()
    world.tick(2)
    pull.label()
    pull.run("ci", event).play()
    world.tick(11)
    assert shown(world, hub) == RED


@EACH_EVENT
def test_a_workflow_that_only_the_old_base_starts_need_not_run_again(world, hub, event):
    e2e = workflow("e2e", JOBS, {event: {"types": WHEN_READY, "branches": ["main"]}})
    ci = workflow("ci", ["test"], {"pull_request": {"types": WHEN_READY}})
    hub.configure(one_line_plan(branches=["main", "release"]), ci=ci, e2e=e2e)
    hub.push("release", quiet=True)
    pull = hub.open_pull_request(draft=True)
    pull.run().play()
    pull.run("e2e", event).play()
    world.tick(1)
    pull.retarget("release")
    world.tick(1)
    pull.mark_ready()
    pull.run().play()
    world.tick(11)
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize("order", ["ready, then push", "push, then ready"])
def test_a_run_just_after_ready_may_skip_a_job_for_its_own_reason(world, hub, order):
    if_labelled = "contains(github.event.pull_request.labels.*.name, 'e2e')"
    jobs = {"lint": {}, "e2e": {"if": f"!github.event.pull_request.draft && {if_labelled}"}}
    types = WHEN_READY if order == "ready, then push" else ["opened", "ready_for_review"]
    pull = draft_that_passed(hub, one_line_plan(), "pull_request", jobs, types)
    for act in (pull.mark_ready, pull.push)[:: 1 if order == "ready, then push" else -1]:
        act()
    assert pull.run().play().conclusions == {"lint": "success", "e2e": "skipped"}
    world.tick(11)
    assert hub.state_of(pull.sha) == "success"


def test_a_draft_keeps_its_verdict_when_it_is_closed(world, hub):
    pull = draft_that_passed(hub, plan("ci / test"), "pull_request")
    assert shown_soon(world, hub) == GREEN
    pull.close()
    assert shown_soon(world, hub) == GREEN
