"""Sequences in which the rules for runs could themselves give the wrong verdict."""

import pytest

from tests.github.shown import GREEN, RED, shown, shown_soon
from tests.support.github import plan, workflow


@pytest.mark.parametrize("how", ["a second pull request", "one since closed", "a retarget"])
def test_a_pass_under_an_old_branchs_workflow_replaces_no_failure(world, hub, either_order, how):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    hub.configure(branch="old", ci=workflow("ci", ["a"]).replace("make", "exit 0"))
    pull = hub.open_pull_request()
    pull.run().play(a="failure")
    world.tick(1)
    with either_order():
        if how == "a retarget":
            pull.retarget("old")
            pull.close()
            world.clock.now += 60_000
            pull.reopen()
            pull.run().play()
            world.clock.now += 60_000
            pull.retarget("main")
        else:
            second = hub.open_pull_request(base="old")
            second.run().play()
            if how == "one since closed":
                second.close()
    world.tick(11)
    assert shown(world, hub) == RED
    assert "success" not in hub.ever_shown()


def test_a_cancelled_runs_unexpanded_matrix_is_replaced_by_the_next_run(world, hub, either_order):
    """wechuli/allcheckspassed#104"""
    matrix = {"matrix": {"os": ["linux"]}}
    test = {"name": "test (${{ matrix.os }})", "needs": "setup", "strategy": matrix}
    ci = workflow("ci", {"setup": {}, "test": test}, group="${{ github.ref }}")
    hub.configure(plan("ci / test (linux)"), ci=ci)
    pull = hub.open_pull_request()
    first = pull.run()
    with either_order():
        first.begin("setup")
        pull.start_run().play()
    assert [job["name"] for job in first.jobs.values()] == ["setup", "test (${{ matrix.os }})"]
    assert shown_soon(world, hub) == GREEN


@pytest.mark.parametrize("begun", [True, False], ids=["with its job", "before any job"])
def test_the_push_copy_that_a_shared_group_cancels_is_ignored(world, hub, either_order, begun):
    """yokomohoyo/insomnium#76"""
    group = "${{ github.head_ref || github.ref_name }}"
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"], ["push", "pull_request"], group=group))
    with either_order():
        hub.push("topic")
        if begun:
            hub.run(event="push").begin("a")
        hub.open_pull_request().run().play()
    assert hub.run(event="push").conclusion == "cancelled"
    assert shown_soon(world, hub) == GREEN
    assert "failure" not in hub.ever_shown()


@pytest.mark.parametrize(("conclusion", "expected"), [("success", GREEN), ("failure", RED)])
def test_the_push_run_of_a_guarded_head_branch_counts(
    world, hub, either_order, conclusion, expected
):
    hub.configure(plan("ci / a", branches=["main", "develop"]), ci=workflow("ci", ["a"], "push"))
    with either_order():
        sha = hub.push("develop")
        hub.run("ci", "push", sha).play(a=conclusion)
        hub.open_pull_request(branch="develop")
    assert shown(world, hub, sha) == expected


@pytest.mark.parametrize("excuse", ["allow_failure", "override"])
def test_an_excused_failure_does_not_taint_a_skip_that_never_needed_it(
    world, hub, either_order, excuse
):
    e2e = {"name": "ci / e2e", "allow_failure": excuse == "allow_failure"}
    ci = workflow("ci", {"e2e": {}, "build": {}, "deploy": {"needs": "build"}})
    hub.configure(plan("ci / build", e2e, {"name": "ci / deploy", "allow_skip": True}), ci=ci)
    pull = hub.open_pull_request()
    with either_order():
        pull.run().play(e2e="failure", deploy="skipped")
    if excuse == "override":
        world.post("override-job", job_name="ci / e2e", reason="A known flake")
    assert shown(world, hub) == GREEN


def test_a_commit_that_only_the_api_planned_still_times_out(world, hub):
    world.plan("a")
    world.tick()
    assert shown(world, hub) == RED
    assert world.guard()["never_started"] == ["a"]
    assert not world.guard()["obsolete"]
