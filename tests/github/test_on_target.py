"""On `pull_request_target`, a job is taken for a test only if it checks out the pull request."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, shown
from tests.support.github import call, one_line_plan, plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])

TARGET = "pull_request_target"
CHECKOUT = {"uses": "actions/checkout@v5"}
TEST = {"steps": [CHECKOUT | {"with": {"ref": "${{ github.event.pull_request.head.sha }}"}}]}
LABELER = {"steps": [CHECKOUT, {"uses": "actions/labeler@v5"}]}
TEST_OR_BOT = pytest.mark.parametrize("job", [TEST, LABELER], ids=["a test", "a bot"])


@TEST_OR_BOT
@pytest.mark.parametrize("base", ["main", "release"])
def test_a_bot_alone_leaves_the_commit_untested(world, hub, job, base):
    hub.configure(
        one_line_plan(branches=["main", "release"]), ci=workflow("ci", {"a": job}, TARGET)
    )
    hub.push("release", quiet=True)
    hub.open_pull_request(base=base).run("ci", TARGET).play()
    world.tick(11)
    assert shown(world, hub) == (GREEN if job is TEST else RED)


def test_so_does_a_test_that_is_skipped_beside_a_bot(world, hub):
    if_labelled = {"if": "contains(github.event.pull_request.labels.*.name, 'safe')"}
    jobs = {"test": TEST | if_labelled, "bot": LABELER}
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, TARGET))
    hub.open_pull_request().run("ci", TARGET).play()
    world.tick(11)
    assert shown(world, hub) == RED


def test_a_test_may_wait_long_for_its_environments_approval(world, hub):
    jobs = {"test": TEST | {"environment": "external"}}
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, TARGET))
    run = hub.open_pull_request().run("ci", TARGET)
    run.await_environment("test")
    world.tick(15)
    assert shown(world, hub) == PENDING
    run.play()
    assert shown(world, hub) == GREEN


@TEST_OR_BOT
def test_only_a_tests_path_filter_leaves_nothing_to_run(world, hub, job):
    hub.configure(one_line_plan(), ci=workflow("ci", {"a": job}, {TARGET: {"paths": ["src/**"]}}))
    hub.open_pull_request(["README.md"])
    world.tick(11)
    assert shown(world, hub) == (GREEN if job is TEST else RED)


@TEST_OR_BOT
def test_only_a_test_that_skipped_a_draft_needs_a_new_run(world, hub, job):
    jobs = {"a": job | {"if": "github.event.pull_request.draft == false"}}
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, TARGET), lint=workflow("lint", ["b"]))
    pull = hub.open_pull_request(draft=True)
    pull.run("ci", TARGET).play()
    pull.run("lint").play()
    pull.mark_ready()
    world.tick(11)
    assert shown(world, hub) == (RED if job is TEST else GREEN)
    pull.close()
    pull.reopen()
    pull.run("ci", TARGET).play()
    pull.run("lint").play()
    assert shown(world, hub) == GREEN


@TEST_OR_BOT
@pytest.mark.parametrize("changed", ["src/a.py", "README.md"])
def test_a_call_is_what_its_file_is(world, hub, job, changed):
    ci = workflow("ci", {"a": call("inner")}, {TARGET: {"paths": ["src/**"]}})
    hub.configure(one_line_plan(), ci=ci, inner=workflow("inner", {"b": job}, "workflow_call"))
    pull = hub.open_pull_request([changed])
    if changed != "README.md":
        pull.run("ci", TARGET).play()
    world.tick(11)
    assert shown(world, hub) == (GREEN if job is TEST else RED)


def test_a_job_that_turns_the_only_test_away_has_tested_nothing(world, hub):
    jobs = {
        "authorize": {"outputs": {"ok": "${{ steps.ask.outputs.ok }}"}},
        "test": TEST | {"needs": "authorize", "if": "needs.authorize.outputs.ok == 'true'"},
    }
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, TARGET))
    run = hub.open_pull_request().run("ci", TARGET).give_outputs("authorize", ok="false").play()
    world.tick(11)
    assert (run.conclusions["test"], shown(world, hub)) == ("skipped", RED)


def test_a_draft_that_nothing_has_tested_waits_to_be_ready(world, hub):
    jobs = {"test": TEST | {"if": "github.event.pull_request.draft == false"}}
    on = {TARGET: {"types": ["opened", "synchronize", "ready_for_review"]}}
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, on))
    pull = hub.open_pull_request(draft=True)
    pull.run("ci", TARGET).play()
    world.tick(11)
    assert shown(world, hub) == PENDING
    pull.mark_ready()
    pull.run("ci", TARGET).play()
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize("file", [one_line_plan(), plan("ci / test")], ids=["all", "named"])
def test_the_only_test_must_run_again_after_a_retarget(world, hub, file):
    hub.configure(file, ci=workflow("ci", {"test": TEST}, TARGET))
    hub.push("old", quiet=True)
    pull = hub.open_pull_request(base="old")
    pull.run("ci", TARGET).play()
    world.tick(1)
    pull.retarget("main")
    world.tick(11)
    assert (shown(world, hub), "close and reopen" in hub.summary) == (RED, True)
    pull.close()
    pull.reopen()
    pull.run("ci", TARGET).play()
    assert shown(world, hub) == GREEN


@TEST_OR_BOT
def test_a_test_is_owed_by_a_run_that_a_label_displaced_at_once(world, hub, job):
    """As after `gh pr create --label`."""
    jobs = {"a": job | {"if": "github.event.action != 'labeled'"}}
    ci = workflow("ci", jobs, {TARGET: {"types": ["opened", "labeled"]}}, group="a group")
    hub.configure(one_line_plan(), ci=ci, lint=workflow("lint", ["b"]))
    pull = hub.open_pull_request()
    pull.label()
    pull.run("ci", TARGET).play()
    pull.run("lint").play()
    world.tick(11)
    assert shown(world, hub) == (RED if job is TEST else GREEN)
