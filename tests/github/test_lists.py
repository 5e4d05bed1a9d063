"""When GitHub's list of a run's jobs is needed, and when it can be believed."""

from dataclasses import replace

import pytest

from tests.github.shown import GREEN, RED, shown
from tests.support import SHA
from tests.support.github import call, one_line_plan, plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])
IN_TURN = {"t": {"strategy": {"max-parallel": 1, "matrix": {"n": [1, 2]}}}}


def pass_the_second_leg_unseen(world, hub, run):
    """Its webhooks are lost, and the API lists only the first leg when the run ends."""
    run.finish("t (1)")
    with hub.api.stale(), hub.webhooks.lost("workflow_job"):
        run.play()
    for _ in range(5):
        world.tick(2)


def test_a_stale_list_does_not_seal_a_run_that_succeeded(world, hub):
    hub.configure(plan("ci / t (1)", "ci / t (2)"), ci=workflow("ci", IN_TURN))
    run = hub.open_pull_request().run()
    pass_the_second_leg_unseen(world, hub, run)
    assert shown(world, hub) == GREEN, world.guard()["reason"]


def test_a_stale_list_does_not_turn_the_check_red_until_late_webhooks_come(world, hub):
    hub.configure(plan("ci / t (1)", "ci / t (2)"), ci=workflow("ci", IN_TURN))
    run = hub.open_pull_request().run()
    run.finish("t (1)")
    with hub.api.stale(), hub.webhooks.held(reversed):
        run.play()
    assert "failure" not in hub.ever_shown(SHA)


def test_a_stale_list_does_not_leave_standing_a_failure_that_the_run_cleared(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", IN_TURN))
    pull = hub.open_pull_request()
    pull.run().play({"t (2)": "failure"})
    run = pull.start_run()
    pass_the_second_leg_unseen(world, hub, run)
    assert shown(world, hub) == GREEN, world.guard()["reason"]


def test_a_list_that_lacks_a_job_which_was_heard_of_does_not_seal_its_run(world, hub):
    legs = {"t": {"strategy": {"fail-fast": False, "matrix": {"n": [1, 2, 3]}}}}
    hub.configure(plan("ci / t (3)"), ci=workflow("ci", legs))
    run = hub.open_pull_request().run()
    run.finish("t (1)", "failure")
    hub.api.snapshot = replace(hub.site.records, jobs=dict(hub.site.records.jobs))
    run.finish("t (2)", "failure")
    with hub.webhooks.lost("workflow_job"):
        run.play()
    hub.api.thaw()
    for _ in range(5):
        world.tick(2)
    assert shown(world, hub) == GREEN, world.guard()["reason"]


def open_with_a_call(hub, file):
    inner = workflow("inner", {"build": {}, "test": {"needs": "build"}}, "workflow_call")
    hub.configure(file, ci=workflow("ci", {"x": call("inner")}), inner=inner)
    return hub.open_pull_request().run()


def jobs_named_build(hub):
    return {id: job for id, job in hub.site.records.jobs.items() if "build" in job["name"]}


def end_while_the_api_lists_only(jobs, world, hub, run):
    hub.api.snapshot = replace(hub.site.records, jobs=jobs)
    run.end()
    hub.api.thaw()
    for _ in range(5):
        world.tick(2)


def test_a_list_that_lacks_a_called_job_does_not_seal_a_run_that_has_no_plan_yet(world, hub):
    with hub.webhooks.lost():
        run = open_with_a_call(hub, plan("ci / x / test"))
        run.finish("x / build")
        early = jobs_named_build(hub)
        run.play_jobs()
    end_while_the_api_lists_only(early, world, hub, run)
    assert shown(world, hub) == GREEN, world.guard()["reason"]


def test_a_list_that_lacks_a_called_job_does_not_hide_that_it_is_owed(world, hub):
    optional = [{"jobs": "ci / x / build", "allow_failure": True}]
    run = open_with_a_call(hub, one_line_plan(rules=optional))
    with hub.webhooks.lost():
        run.play_jobs({"x / build": "failure"})
    early = jobs_named_build(hub)
    end_while_the_api_lists_only(early, world, hub, run)
    assert shown(world, hub) == RED
    assert "success" not in hub.ever_shown()


def test_a_plain_job_waits_for_a_twin_in_a_matrix_that_redis_has_lost(world, hub):
    leg = {"name": "${{ matrix.t }}", "strategy": {"matrix": {"t": ["test"]}}}
    hub.configure(plan("ci / test"), ci=workflow("ci", {"a": {"name": "test"}, "b": leg}))
    run = hub.open_pull_request().run()
    run.begin("a")
    run.begin("b")
    world.replace_redis()
    run.finish("a")
    assert "guard.passed" not in world.event_types()
