"""Which attempts `max_attempts` counts, and when a retry is sent."""

import pytest

from tests.github.shown import GREEN, RED, shown_soon
from tests.support.github import HANGS, NO_RUNNER, call, one_line_plan, plan, workflow
from tests.support.world import COMMIT

MATRIX = {"strategy": {"matrix": {"os": ["linux", "mac"]}}}
TWICE = one_line_plan(rules=[{"jobs": "*", "max_attempts": 2}])
ALSO_ON_PUSH = ["pull_request", "push"]


@pytest.fixture
def backend():
    return "memory"


def attempt(world, hub, run, conclusions=None):
    """Plays the run's latest attempt, and lets a retry be sent."""
    run.play(conclusions)
    world.tick(2.5)
    hub.webhooks.flush()


@pytest.mark.parametrize(("last", "expected"), [("success", GREEN), ("failure", RED)])
def test_a_leg_that_fail_fast_cancelled_has_not_spent_its_retry(world, hub, last, expected):
    hub.configure(TWICE, ci=workflow("ci", {"test": MATRIX}))
    run = hub.open_pull_request().run()
    run.begin("test (mac)")
    run.finish("test (linux)", "failure")
    attempt(world, hub, run)
    run.finish("test (linux)")
    attempt(world, hub, run, {"test (mac)": "failure"})
    attempt(world, hub, run, {"test (mac)": last})
    assert (shown_soon(world, hub), run.attempt) == (expected, 3)


def test_a_matrix_that_a_failure_kept_from_starting_has_not_spent_its_retry(world, hub):
    hub.configure(TWICE, ci=workflow("ci", {"build": {}, "test": {**MATRIX, "needs": "build"}}))
    run = hub.open_pull_request().run()
    attempt(world, hub, run, {"build": "failure"})
    run.finish("build")
    run.finish("test (linux)")
    attempt(world, hub, run, {"test (mac)": "failure"})
    attempt(world, hub, run)
    assert (shown_soon(world, hub), run.attempt) == (GREEN, 3)


def test_a_retry_does_not_wait_for_a_run_that_github_never_ends(world, hub):
    hub.configure(TWICE, ci=workflow("ci", ["test"], ALSO_ON_PUSH))
    pull = hub.open_pull_request()
    pull.run().play_jobs()
    attempt(world, hub, pull.run(event="push"), {"test": "failure"})
    world.tick(3)
    assert hub.reruns == ["job"]


def test_a_retry_waits_while_a_merge_group_may_be_gone(world, hub):
    hub.configure(TWICE, ci=workflow("ci", ["test"], ["pull_request", "merge_group"]))
    pull = hub.open_pull_request()
    pull.run().play()
    group = pull.enqueue()
    with hub.webhooks.lost("merge_group"):
        pull.dequeue()
    attempt(world, hub, group.run(), {"test": "failure"})
    assert (world.guard(sha=group.sha)["obsolete"], hub.reruns) == (True, [])


def test_retry_on_infra_leaves_twins_alone_if_one_really_failed(world, hub):
    twins = {"one": {"name": "a"}, "two": {"name": "a", "timeout-minutes": 1}}
    rule = {"name": "ci / a", "max_attempts": 2, "retry_on": "infra"}
    hub.configure(plan(rule), ci=workflow("ci", twins))
    attempt(world, hub, hub.open_pull_request().run(), {"one": "failure", "two": HANGS})
    assert (shown_soon(world, hub), hub.reruns) == (RED, [])


def test_a_job_that_got_no_runner_does_not_date_its_runs_displacement(world, hub):
    group = "${{ github.head_ref || github.ref_name }}"
    hub.configure(one_line_plan(), ci=workflow("ci", ["a", "b"], ALSO_ON_PUSH, group=group))
    hub.push("topic", ["a.py"])
    push = hub.run(event="push")
    push.finish("a", NO_RUNNER)
    push.begin("b")
    hub.open_pull_request().run().play()
    assert shown_soon(world, hub) == GREEN


@pytest.mark.parametrize("step", ["queue", "begin"])
def test_a_job_that_a_rerun_carries_over_is_still_displaced(world, hub, step):
    group = "${{ github.head_ref || github.ref_name }}"
    hub.configure(one_line_plan(), ci=workflow("ci", ["a", "b"], ALSO_ON_PUSH, group=group))
    hub.push("topic", ["a.py"])
    push = hub.run(event="push")
    push.finish("a", "failure")
    getattr(push, step)("b")
    hub.open_pull_request().run().play()
    world.tick(6)
    push.rerun_job("a")
    push.play()
    assert shown_soon(world, hub) == GREEN


@pytest.mark.parametrize("other_job", ["success", "failure", NO_RUNNER])
def test_a_called_job_that_got_no_runner_has_spent_its_attempt(world, hub, other_job):
    inner = workflow("inner", ["test", "other"], "workflow_call")
    rules = [{"jobs": "ci / x / test", "max_attempts": 2}]
    hub.configure(one_line_plan(rules=rules), ci=workflow("ci", {"x": call("inner")}), inner=inner)
    run = hub.open_pull_request().run()
    attempt(world, hub, run, {"x/test": NO_RUNNER, "x/other": other_job})
    attempt(world, hub, run, {"x/test": "failure"})
    assert (shown_soon(world, hub), run.attempt) == (RED, 2)


def test_a_leg_that_got_no_runner_without_fail_fast_has_spent_its_attempt(world, hub):
    strategy = MATRIX["strategy"] | {"fail-fast": False}
    rules = [{"jobs": "ci / test (mac)", "max_attempts": 2}]
    hub.configure(one_line_plan(rules=rules), ci=workflow("ci", {"test": {"strategy": strategy}}))
    run = hub.open_pull_request().run()
    attempt(world, hub, run, {"test (linux)": "failure", "test (mac)": NO_RUNNER})
    attempt(world, hub, run, {"test (mac)": "failure"})
    assert (shown_soon(world, hub), run.attempt) == (RED, 2)


def test_an_older_runs_pass_that_leaves_a_failure_standing_grants_its_retry_at_once(world, hub):
    rules = [{"jobs": "ci / image", "allow_failure": True, "max_attempts": 2}]
    hub.configure(one_line_plan(rules=rules), ci=workflow("ci", ["test", "image"]))
    pull = hub.open_pull_request()
    older = pull.run()
    older.begin("test")
    older.begin("image")
    pull.start_run().play(image="failure")
    older.finish("image")
    stored = world.parts.guards.require(COMMIT).value
    assert [rule.name for rule, job in stored.each_job() if job.awaits_rerun] == ["ci / image"]


def test_retry_on_infra_repeats_a_job_that_no_runner_took(world, hub):
    on_infra = one_line_plan(rules=[{"jobs": "*", "max_attempts": 2, "retry_on": "infra"}])
    hub.configure(on_infra, ci=workflow("ci", ["test"]))
    run = hub.open_pull_request().run()
    attempt(world, hub, run, {"test": NO_RUNNER})
    assert len(hub.reruns) == 1
    attempt(world, hub, run)
    assert shown_soon(world, hub) == GREEN


def test_a_leg_that_a_partial_rerun_carries_over_was_not_displaced(world, hub):
    ci = workflow("ci", {"test": MATRIX}, ALSO_ON_PUSH, group="${{ github.ref }}")
    hub.configure(one_line_plan(), ci=ci)
    pull = hub.open_pull_request()
    run = pull.run()
    run.begin("test (mac)")
    run.play({"test (linux)": "failure"})
    pull.run(event="push").play()
    run.rerun_job("test (linux)")
    assert run.play().conclusion == "cancelled"
    assert shown_soon(world, hub) == RED


def test_a_retry_does_not_wait_for_an_earlier_bases_run_that_never_ends(world, hub):
    hub.configure(TWICE, ci=workflow("ci", ["test"], group="${{ github.base_ref }}"))
    hub.push("old", quiet=True)
    pull = hub.open_pull_request(base="old")
    pull.run().play_jobs()
    world.tick(1)
    pull.retarget("main")
    pull.close()
    pull.reopen()
    attempt(world, hub, pull.run(), {"test": "failure"})
    assert hub.reruns == ["job"]
