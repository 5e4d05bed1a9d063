"""Pull requests whose webhooks are lost, or that the API is slow to show."""

from copy import deepcopy

import pytest

from tests.github.shown import GREEN, PENDING, RED, shown, shown_soon
from tests.support.github import call, one_line_plan, plan, workflow

CI = workflow("ci", ["test"])
FOR_MAIN = {"pull_request": {"branches": ["main"]}}
ON_LABELS_TOO = {"pull_request": {"types": ["opened", "synchronize", "reopened", "labeled"]}}
UNLESS_LABELED = workflow("ci", {"test": {"if": "!github.event.label"}}, ON_LABELS_TOO)


@pytest.fixture
def backend():
    return "memory"


def test_a_second_pull_request_that_the_api_lacks_clears_no_failure_of_the_first(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    hub.configure(branch="release")
    hub.open_pull_request().run().play(test="failure")
    before = hub.site.records.copy()
    with hub.webhooks.held():
        hub.open_pull_request(base="release").run().play()
        hub.api.freeze()
        hub.api.snapshot.pulls = before.pulls
    hub.api.thaw()
    assert shown_soon(world, hub) == RED
    assert "success" not in hub.ever_shown()


@pytest.mark.parametrize("lacks", ["the pull request", "the push"])
@pytest.mark.parametrize("catches_up", [True, False])
def test_a_pass_waits_two_minutes_for_a_pull_request_that_only_a_webhook_has_told_of(
    world, hub, lacks, catches_up
):
    hub.configure(
        one_line_plan(branches=["main", "release"]), ci=workflow("ci", ["test"], FOR_MAIN)
    )
    hub.configure(plan("deploy"), branch="release")
    hub.push("topic", ["a.py"], start="main")
    first = hub.open_pull_request(base="release")
    before = hub.site.records.copy()
    world.tick(5)
    with hub.webhooks.held():
        sha = first.push()
        second = hub.open_pull_request()
        second.run().play()
        hub.api.freeze()
        hub.api.snapshot.pulls[first.number] = before.pulls[first.number]
        if lacks == "the pull request":
            del hub.api.snapshot.pulls[first.number]
    world.tick(1)
    world.tick(0.5)
    assert "success" not in hub.ever_shown(sha)
    if catches_up:
        hub.api.thaw()
    for _ in range(3):
        world.tick(1)
    assert (hub.state_of(sha) == "success") is not catches_up


@pytest.mark.parametrize("catches_up", [True, False])
@pytest.mark.parametrize("status", [403, 404, 422])
def test_a_poll_that_is_refused_confirms_no_pass_for_two_minutes(world, hub, status, catches_up):
    hub.configure(one_line_plan(), ci=CI, lint=workflow("lint", ["lint"]))
    pull = hub.open_pull_request()
    pull.run("lint").play()
    with hub.webhooks.lost():
        pull.run("lint").rerun()
    hub.api.fail("^/actions/runs$", status, "No")
    pull.run("ci").play()
    world.tick(1)
    assert "success" not in hub.ever_shown()
    if catches_up:
        hub.api.faults.clear()
    world.tick(2)
    assert hub.state == ("in_progress" if catches_up else "success")


def test_a_retarget_that_is_first_seen_as_the_pull_request_closes_is_not_forgotten(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    hub.configure(branch="old")
    pull = hub.open_pull_request(base="old")
    pull.run().play()
    world.tick(3)
    before = hub.site.records.copy()
    with hub.webhooks.lost():
        pull.retarget("main")
    pull.close()
    hub.actions.disable("ci")
    with hub.webhooks.held():
        pull.reopen()
        hub.api.freeze()
        hub.api.snapshot.pull_events = before.pull_events
    hub.api.thaw()
    assert shown_soon(world, hub) == PENDING


def test_a_retarget_just_before_the_first_look_is_found_once_the_api_shows_it(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    hub.configure(branch="old")
    with hub.webhooks.lost("pull_request"), hub.webhooks.held():
        pull = hub.open_pull_request(base="old")
        pull.run().play()
        before = hub.site.records.copy()
        pull.retarget("main")
        hub.api.freeze()
        hub.api.snapshot.pull_events = before.pull_events
    hub.api.thaw()
    assert shown_soon(world, hub) == PENDING


def test_a_run_reveals_the_pull_request_that_replaced_a_closed_one(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    first = hub.open_pull_request()
    first.run().play()
    world.tick(5)
    with hub.webhooks.lost("pull_request.opened"), hub.webhooks.held():
        first.close()
        hub.open_pull_request()
        hub.api.freeze()
        hub.api.snapshot.pulls.pop(first.number + 1)
    hub.api.thaw()
    assert shown_soon(world, hub) == PENDING
    assert not world.guard()["obsolete"]


@pytest.mark.parametrize("ending", ["close", "push", "close unheard"])
def test_a_pull_request_with_no_run_is_found_when_a_copy_of_it_leaves(world, hub, ending):
    hub.configure(one_line_plan(), ci=CI)
    with hub.webhooks.lost("pull_request"):
        unheard = hub.open_pull_request(conflicts=True)
    hub.push("copy", to=unheard.sha)
    copy = hub.open_pull_request(branch="copy")
    if ending == "close unheard":
        with hub.webhooks.lost("pull_request"):
            copy.close()
    else:
        getattr(copy, ending)()
    world.tick(3)
    assert not world.guard()["obsolete"]
    assert "cancelled" not in hub.ever_shown()


def test_a_pull_request_that_only_contains_the_commit_does_not_keep_it_alive(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    first = hub.open_pull_request()
    hub.push("further", ["more.py"], start="topic")
    hub.open_pull_request(branch="further")
    first.close()
    assert world.guard()["obsolete"]


def test_the_green_check_that_an_obsolete_commit_keeps_is_not_written_again(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    pull = hub.open_pull_request()
    pull.run().play()
    green = deepcopy(hub.check())
    pull.close()
    world.tick(5)
    assert world.guard()["obsolete"]
    assert (green["conclusion"], hub.check()) == ("success", green)


def test_an_obsolete_commit_gains_no_green_check(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    pull = hub.open_pull_request()
    with hub.webhooks.lost("pull_request"), hub.webhooks.held():
        pull.run().play()
        pull.close()
    world.tick(3)
    assert (world.guard()["obsolete"], hub.state) == (True, "cancelled")
    pull.reopen(quiet=True)
    assert shown_soon(world, hub) == GREEN


def test_a_reopening_whose_webhook_is_lost_is_not_dated_after_a_later_retarget(world, hub):
    jobs = {
        "decide": {"outputs": {"go": "${{ !github.event.label }}"}},
        "test": {"needs": "decide", "if": "needs.decide.outputs.go == 'true'"},
    }
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, ON_LABELS_TOO))
    hub.configure(branch="old")
    pull = hub.open_pull_request(base="old")
    pull.run().play()
    pull.close()
    with hub.webhooks.lost(""):
        pull.reopen()
        pull.run().play()
    pull.retarget("main")
    pull.label()
    assert pull.run().play().conclusions["test"] == "skipped"
    assert shown_soon(world, hub) == PENDING


def test_a_named_job_of_a_called_workflow_is_awaited_while_the_api_lacks_it(world, hub):
    inner = workflow("inner", {"a": {}, "b": {"needs": "a"}}, "workflow_call")
    hub.configure(plan("ci / x / b"), ci=workflow("ci", {"x": call("inner")}), inner=inner)
    run = hub.open_pull_request().run()
    with hub.webhooks.lost("workflow_job"), hub.webhooks.held():
        run.finish("x/a")
        jobs = {id: job for id, job in hub.site.records.jobs.items() if job["name"] == "x / a"}
        run.play()
        hub.api.freeze()
        hub.api.snapshot.jobs = jobs
    hub.api.thaw()
    assert shown_soon(world, hub) == GREEN
    assert "failure" not in hub.ever_shown()


def test_the_unapproved_run_of_a_closed_copy_is_not_awaited(world, hub):
    hub.configure(one_line_plan(), ci=UNLESS_LABELED)
    pull = hub.open_pull_request(quiet=True)
    pull.label()
    pull.run().play()
    hub.actions.forks_need_approval = True
    hub.push("copy", to=pull.sha, owner="stranger")
    hub.open_pull_request(branch="copy", owner="stranger").close()
    world.tick(12)
    assert shown(world, hub) == RED


def test_a_labels_skip_waits_for_the_first_run_to_be_approved(world, hub):
    jobs = {
        "decide": {"outputs": {"go": "${{ !github.event.label }}"}},
        "test": {"needs": "decide", "if": "needs.decide.outputs.go == 'true'"},
    }
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, ON_LABELS_TOO))
    hub.actions.forks_need_approval = True
    pull = hub.open_pull_request(owner="stranger")
    first = pull.run()
    pull.label()
    pull.run().approve()
    assert pull.run().play().conclusions["test"] == "skipped"
    assert shown_soon(world, hub) == PENDING
    first.approve()
    first.play()
    assert shown_soon(world, hub) == GREEN


def test_a_job_that_one_bases_plan_lets_fail_must_pass_for_the_other(world, hub):
    ci = workflow("ci", ["test", "lint"])
    hub.configure(one_line_plan(branches=["release"]), ci=ci)
    hub.configure(plan("ci / test", {"name": "ci / lint", "allow_failure": True}), branch="release")
    hub.open_pull_request().run().play(lint="failure")
    hub.open_pull_request(base="release").run().play()
    assert shown_soon(world, hub) == RED


def test_a_reopening_is_asked_about_again_if_the_api_answers_from_before_the_closing(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    with hub.webhooks.lost():
        pull = hub.open_pull_request()
    before = hub.site.records.copy()
    pull.close()
    with hub.webhooks.held():
        pull.reopen()
        for run in list(hub.actions.runs.values()):
            run.play()
        hub.api.freeze()
        hub.api.snapshot.pulls = before.pulls
    hub.api.thaw()
    world.tick(1)
    assert shown_soon(world, hub) == GREEN
