"""When a verdict comes: what is waited for, for how long, and what is not."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, shown, shown_soon
from tests.support.github import call, one_line_plan, plan, workflow

IN_MEMORY = pytest.mark.parametrize("backend", ["memory"])
EITHER_PLAN = pytest.mark.parametrize(
    "file", [one_line_plan(), plan("ci / test")], ids=["all", "named"]
)
NEW_HEADS = ["opened", "synchronize", "reopened"]
ON_READY = {"pull_request": {"types": [*NEW_HEADS, "ready_for_review"]}}


def opened(hub, jobs, file=None, **workflows):
    hub.configure(file or one_line_plan(), ci=workflow("ci", jobs), **workflows)
    return hub.open_pull_request()


def allowing(jobs):
    return one_line_plan(rules=[{"jobs": jobs, "allow_failure": True}])


def shown_after(world, hub, minutes):
    for _ in range(minutes):
        world.tick(1)
    return shown(world, hub)


def test_a_job_that_may_fail_is_not_waited_for_once_the_others_have_passed(world, hub):
    run = opened(hub, ["test", "bench"], allowing("ci / bench")).run()
    run.begin("bench")
    run.finish("test")
    assert shown_after(world, hub, 5) == GREEN
    run.finish("bench", "failure", minutes=60)
    run.end()
    assert (shown(world, hub), world.event_types("guard")) == (GREEN, ["guard.passed"])


@IN_MEMORY
def test_a_job_that_may_fail_is_waited_for_while_a_required_one_needs_it(world, hub):
    jobs = {"test": {}, "bench": {}, "report": {"needs": "bench"}}
    run = opened(hub, jobs, allowing("ci / bench")).run()
    run.begin("bench")
    run.finish("test")
    assert shown_after(world, hub, 5) == PENDING


@IN_MEMORY
def test_a_called_job_that_may_fail_is_waited_for_since_more_may_follow_it(world, hub):
    called = workflow("called", {"bench": {}, "test": {"needs": "bench"}}, "workflow_call")
    jobs = {"lint": {}, "call": call("called")}
    run = opened(hub, jobs, allowing("ci / call / bench"), called=called).run()
    run.begin("call / bench")
    run.finish("lint")
    assert shown_after(world, hub, 5) == PENDING


@IN_MEMORY
def test_a_workflow_whose_every_job_may_fail_is_not_awaited(world, hub):
    pull = opened(hub, ["test"], allowing("bench / *"), bench=workflow("bench", ["a", "b"]))
    pull.run().play()
    assert shown(world, hub) == GREEN


@IN_MEMORY
@EITHER_PLAN
@pytest.mark.parametrize("step", ["queue", "begin"])
def test_a_job_that_github_holds_for_ten_hours_is_pending_and_then_passes(world, hub, file, step):
    """PerryTS/perry#7856"""
    run = opened(hub, {"test": {"timeout-minutes": 720}}, file).run()
    getattr(run, step)("test")
    for _ in range(5):
        world.tick(120)
        assert shown(world, hub) == PENDING
    run.play()
    assert (shown(world, hub), world.event_types("guard")) == (GREEN, ["guard.passed"])


@IN_MEMORY
@pytest.mark.parametrize("minutes", [90, 360])
def test_a_timeout_that_the_plan_sets_holds_for_a_queued_job(world, hub, minutes):
    rules = [{"jobs": "ci / test", "timeout_minutes": minutes}]
    opened(hub, ["test"], one_line_plan(rules=rules)).run().queue("test")
    world.tick(minutes - 5)
    assert shown(world, hub) == PENDING
    world.tick(10)
    assert world.jobs()["ci / test"] == "Infra Failure"
    assert "success" not in hub.ever_shown()


@IN_MEMORY
@EITHER_PLAN
@pytest.mark.parametrize(("conclusion", "expected"), [("success", GREEN), ("failure", RED)])
def test_a_job_that_stays_in_progress_takes_the_conclusion_of_its_run(
    world, hub, file, conclusion, expected
):
    """PocketShell-io/pocketshell#2086"""
    run = opened(hub, ["lint", "test"], file).run()
    run.leave_running("test", conclusion)
    assert (run.play().conclusion, run.conclusions["test"]) == (conclusion, "in_progress")
    assert shown_after(world, hub, 4) == expected


def test_a_run_that_stays_in_progress_after_its_last_job_has_passed_is_not_waited_for(world, hub):
    """JiRaska/open-bank-oss#6472"""
    run = opened(hub, {"build": {}, "test": {"needs": "build"}}).run().play_jobs()
    assert (run.status, shown_after(world, hub, 5)) == ("in_progress", GREEN)


@IN_MEMORY
def test_a_quiet_run_that_has_yet_to_list_a_job_of_its_file_is_waited_for(world, hub):
    opened(hub, {"build": {}, "test": {"needs": "build"}}).run().finish("build")
    assert shown_after(world, hub, 5) == PENDING


@IN_MEMORY
@pytest.mark.parametrize("file", [one_line_plan(), plan("title / check")], ids=["all", "named"])
def test_a_title_check_that_passes_seconds_after_an_edit_is_green_at_once(world, hub, file):
    """github/branch-deploy#461"""
    on = {"pull_request": {"types": [*NEW_HEADS, "edited"]}}
    hub.configure(file, title=workflow("title", ["check"], on))
    pull = hub.open_pull_request()
    pull.run("title").play(check="failure")
    assert shown_soon(world, hub) == RED
    pull.edit_title()
    pull.run("title").play()
    assert shown(world, hub) == GREEN


@IN_MEMORY
def test_a_run_of_a_job_that_main_has_renamed_since_the_fork_is_green_at_once(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["lint", "old-name"]))
    hub.push("topic")
    hub.configure(ci=workflow("ci", ["lint", "new-name"]))
    assert "new-name" in hub.open_pull_request().run().play().conclusions
    assert shown(world, hub) == GREEN


@IN_MEMORY
def test_a_drafts_failure_does_not_wait_for_a_workflow_that_awaits_ready(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"]), e2e=workflow("e2e", ["a"], ON_READY))
    pull = hub.open_pull_request(draft=True)
    pull.run("e2e").play()
    pull.run().play(a="failure")
    assert shown(world, hub) == RED
    hub.press("Re-run failed")
    pull.run().play()
    assert shown_soon(world, hub) == PENDING


@IN_MEMORY
def test_a_failure_does_not_wait_for_a_workflow_that_awaits_approval(world, hub):
    hub.actions.forks_need_approval = True
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"]), e2e=workflow("e2e", ["a"]))
    run = hub.open_pull_request(owner="stranger").run()
    run.approve()
    run.play(a="failure")
    assert shown(world, hub) == RED


@IN_MEMORY
@pytest.mark.parametrize("jobs", [["test"], ["lint", "test"]], ids=["all skipped", "one skipped"])
@pytest.mark.parametrize("behind", ["every answer", "all but the pull request"])
def test_a_drafts_run_does_not_pass_for_the_ready_one_that_github_has_yet_to_show(
    world, hub, jobs, behind
):
    unless_draft = {"if": "${{ !github.event.pull_request.draft }}"}
    jobs = {job: unless_draft if job == "test" else {} for job in jobs}
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, ON_READY))
    pull = hub.open_pull_request(draft=True)
    assert pull.run().play().conclusions["test"] == "skipped"
    with hub.api.stale(), hub.webhooks.lost("workflow_run"):
        with hub.webhooks.held():
            pull.mark_ready()
            if behind == "all but the pull request":
                hub.api.snapshot.pulls = dict(hub.site.records.pulls)
        world.tick(0.5)
    later = shown_after(world, hub, 3)
    assert (world.event_types("guard.passed"), hub.ever_shown()) == ([], {"in_progress"})
    assert later == PENDING
    pull.run().play()
    assert shown(world, hub) == GREEN
