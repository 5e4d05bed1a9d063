"""When a named summary job that allowed a skip must wait for the end of its run."""

import pytest

from tests.github.shown import GREEN, PENDING, shown
from tests.support.github import HANGS, alls_green, plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])


def with_the_test_skipped(hub, **more):
    jobs = {"changes": {}, "test": {"needs": "changes", "if": "needs.changes.outputs.code"}}
    jobs["ok"] = alls_green("changes", "test", allowed_skips="test")
    hub.configure(plan("ci / ok"), ci=workflow("ci", jobs | more))
    return hub.open_pull_request().run()


def test_it_passes_as_the_run_ends(world, hub):
    run = with_the_test_skipped(hub)
    run.play_jobs()
    assert shown(world, hub) == PENDING
    run.end()
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize("condition", ["success()", "!cancelled()"])
def test_it_does_not_wait_for_a_job_that_the_plan_leaves_out(world, hub, condition):
    run = with_the_test_skipped(hub, bench={"needs": "changes", "if": condition})
    run.finish("changes")
    run.begin("bench")
    run.finish("ok")
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize("condition", ["always()", "failure() || cancelled()"])
def test_a_job_that_runs_in_a_cancelled_run_too_does_not_end_the_wait(world, hub, condition):
    run = with_the_test_skipped(hub, cleanup={"needs": ["changes", "test"], "if": condition})
    run.begin("changes")
    run.graph.is_cancelled, run.graph.unstarted = True, "skipped"  # Just as that job ends.
    run.finish("changes")
    run.begin("cleanup")
    run.finish("ok")
    assert shown(world, hub) == PENDING


def test_it_waits_only_two_minutes_for_such_a_job(world, hub):
    run = with_the_test_skipped(hub, bench={"needs": "changes", "if": "always()"})
    run.finish("changes")
    run.begin("bench")
    run.finish("ok")
    world.tick(5)
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize("job", [{"if": "!cancelled()"}, {"steps": [{"run": "echo Approved"}]}])
def test_it_does_not_wait_for_an_environments_approval(world, hub, job):
    run = with_the_test_skipped(hub, preview=job | {"needs": "changes"}, smoke={"needs": "preview"})
    run.finish("changes")
    run.finish("ok")
    run.await_environment("preview")
    world.tick(3)
    assert shown(world, hub) == GREEN


def test_it_stays_green_while_another_job_is_run_again(world, hub):
    run = with_the_test_skipped(hub, coverage={"if": "always()"}).play(coverage="failure")
    assert shown(world, hub) == GREEN
    run.rerun_failed()
    assert shown(world, hub) == GREEN


def test_it_stays_green_when_another_job_times_out(world, hub):
    more = {"bench": {"timeout-minutes": 10}, "report": {"needs": "bench", "if": "always()"}}
    run = with_the_test_skipped(hub, **more)
    run.begin("bench")
    run.finish("changes")
    run.finish("ok")
    assert shown(world, hub) == GREEN
    run.finish("bench", HANGS)
    assert shown(world, hub) == GREEN
