"""Commits on which several runs owe a job, or could pay for it."""

import pytest

from tests.github.shown import GREEN, RED, shown_soon
from tests.github.test_verdicts_accidents import (
    FAILS_ON_A_FAILURE,
    NOT_FOR_A_LABEL,
    also_on,
    configure,
)
from tests.support.github import (
    alls_green,
    one_line_plan,
    plan,
    workflow,
)

pytestmark = pytest.mark.parametrize("backend", ["memory"])


def test_the_push_copy_does_not_pay_for_a_run_that_a_label_displaced(world, hub):
    on = also_on("labeled") | {"push": None}
    configure(hub, {"test": NOT_FOR_A_LABEL}, on=on, group="${{ github.ref }}")
    pull = hub.open_pull_request()
    pull.run().begin("test")
    pull.label()
    pull.run().play()
    pull.run(event="push").play()
    assert shown_soon(world, hub) == RED


def test_one_press_mends_a_test_that_two_labels_displaced(world, hub):
    configure(hub, {"lint": {}, "test": NOT_FOR_A_LABEL}, on=also_on("labeled"), group="group")
    pull = hub.open_pull_request()
    runs = [pull.run()]
    for label in "one", "two":
        pull.label(label)
        runs.append(pull.run())
    runs[-1].play()
    assert shown_soon(world, hub) == RED
    hub.press("Re-run failed")
    for _ in runs:
        for run in (each for each in runs if not each.has_ended):
            run.play()
        world.tick(1)
    assert (runs[0].conclusions["test"], shown_soon(world, hub)) == ("success", GREEN)


# The event reaches a job through another's output.

BY_OUTPUT = {
    "decide": {"outputs": {"go": "${{ !github.event.changes && !github.event.label }}"}},
    "test": {"needs": "decide", "if": "needs.decide.outputs.go == 'true'"},
}


def test_a_retarget_whose_run_skips_by_an_output_needs_a_reopening(world, hub):
    configure(hub, BY_OUTPUT, on=also_on("edited", "labeled"))
    hub.push("other", ["b.py"], quiet=True)
    pull = hub.open_pull_request(base="other")
    pull.run().play(test="failure")
    world.tick(1)
    for start in lambda: pull.retarget("main"), pull.label:
        start()
        assert pull.run().play().conclusions["test"] == "skipped"
        assert shown_soon(world, hub) != GREEN
    pull.close()
    pull.reopen()
    pull.run().give_outputs("decide", go="false").play()
    assert shown_soon(world, hub) == GREEN


def test_a_named_summary_job_stands_for_what_its_displaced_run_skipped(world, hub):
    jobs = BY_OUTPUT | {"green": FAILS_ON_A_FAILURE | {"if": "!cancelled()"}}
    configure(hub, jobs, plan("ci / green"), also_on("labeled"), "group")
    pull = hub.open_pull_request()
    pull.run().begin("decide")
    pull.label()
    pull.run().play()
    assert shown_soon(world, hub) == RED


def test_a_quarantine_behind_a_named_summary_job_leaves_the_skipped_test_owed(world, hub):
    jobs = {"build": {}, "test": {"needs": "build"}, "green": alls_green("build", "test")}
    configure(hub, jobs, plan("ci / green"))
    hub.open_pull_request().run().play(build="failure")
    world.post("quarantine-job", sha=..., job_name="ci / build", reason="Broken on main")
    assert shown_soon(world, hub) == RED


def test_a_push_does_not_undo_a_pass_for_which_a_possible_workflow_never_started(world, hub):
    configure(hub, ["test"], site=workflow("site", ["build"], {"push": {"paths": ["site/**"]}}))
    pull = hub.open_pull_request()
    sha = pull.sha
    pull.run().play()
    world.tick(1.5)
    assert hub.state_of(sha) == "success"
    pull.push()
    world.settle()
    assert (hub.state_of(sha), world.guard()["verdict"]) == ("success", "passed")


def test_a_named_summary_job_waits_for_a_test_that_only_a_labels_run_skipped(world, hub):
    jobs = {"test": NOT_FOR_A_LABEL, "green": FAILS_ON_A_FAILURE}
    configure(hub, jobs, plan("ci / green"), also_on("labeled"))
    pull = hub.open_pull_request(quiet=True)
    pull.label()
    assert pull.run().play().conclusions == {"test": "skipped", "green": "success"}
    assert shown_soon(world, hub) != GREEN


def test_a_named_legs_push_copy_does_not_stand_in_for_a_retargets_skip(world, hub):
    test = {"if": "github.event.action != 'edited'", "strategy": {"matrix": {"os": ["linux"]}}}
    file = plan({"name": "ci / test (linux)", "allow_skip": True})
    configure(hub, {"test": test}, file, also_on("edited") | {"push": None})
    hub.push("other", ["b.py"], quiet=True)
    pull = hub.open_pull_request(base="other")
    pull.run().play()
    pull.run(event="push").play()
    pull.retarget("main")
    pull.run().play()
    assert shown_soon(world, hub) != GREEN


def test_a_named_summary_job_passes_once_each_of_its_needs_has_in_some_run(world, hub):
    jobs = {"a": {}, "b": {}, "green": alls_green("a", "b")}
    configure(hub, jobs, plan("ci / green"), also_on("labeled"))
    pull = hub.open_pull_request()
    first = pull.run().play(a="failure", b="failure")
    pull.label()
    second = pull.run()
    second.finish("a")
    second.cancel()
    second.play()
    first.rerun_job("b")
    first.play()
    assert (first.conclusions["green"], shown_soon(world, hub)) == ("failure", GREEN)


def test_a_push_does_not_judge_the_old_head_for_one_of_its_two_bases(world, hub):
    hub.configure(one_line_plan(branches=["other"]), ci=workflow("ci", ["test"]))
    hub.push("other", ["b.py"], quiet=True)
    pull = hub.open_pull_request()
    sha = pull.sha
    pull.run().play(test="failure")
    world.tick(1)
    hub.open_pull_request(None, base="other").run().play()
    assert shown_soon(world, hub) == RED
    pull.push()
    world.tick(2.5)
    assert "success" not in hub.ever_shown(sha)


def test_a_bots_label_after_a_retarget_does_not_stand_in_for_a_persons_run(world, hub):
    configure(hub, {"test": {"if": "github.actor != 'a-bot'"}}, on=also_on("labeled"))
    hub.push("other", ["b.py"], quiet=True)
    pull = hub.open_pull_request(base="other")
    pull.run().play(test="failure")
    world.tick(1)
    pull.retarget("main")
    with hub.acting("a-bot"):
        pull.label()
    assert pull.run().play().conclusions == {"test": "skipped"}
    assert shown_soon(world, hub) != GREEN


@pytest.mark.parametrize("hours", [0, 3], ids=["remembered by Redis", "forgotten"])
def test_a_rerun_beside_an_overridden_job_keeps_its_override(world, hub, hours):
    configure(hub, {"build": {}, "test": {"needs": "build", "if": "always()"}})
    run = hub.open_pull_request().run().play(build="failure", test="failure")
    world.post("override-job", job_name="ci / build", reason="Known")
    world.tick(60 * hours + 1)
    hub.press("Re-run failed")
    run.play()
    assert shown_soon(world, hub) == GREEN


def test_the_push_copy_does_not_pay_where_one_label_displaced_anothers_run(world, hub):
    on, test = also_on("labeled") | {"push": None}, {"if": "github.actor != 'a-bot'"}
    configure(hub, {"lint": {}, "test": test}, on=on, group="${{ github.ref }}")
    pull = hub.open_pull_request()
    for label in "one", "two":
        pull.run().begin("lint")
        with hub.acting("a-bot"):
            pull.label(label)
    pull.run().play()
    pull.run(event="push").play()
    assert shown_soon(world, hub) == RED


def test_a_retarget_before_the_test_was_even_listed_still_needs_it(world, hub):
    configure(hub, BY_OUTPUT, on=also_on("edited"))
    hub.push("other", ["b.py"], quiet=True)
    pull = hub.open_pull_request(base="other")
    world.tick(1)
    pull.retarget("main")
    pull.run().play()
    assert shown_soon(world, hub) != GREEN


@pytest.mark.parametrize("file", [one_line_plan, lambda **more: plan("ci / test", **more)])
def test_two_runs_for_one_base_do_not_stand_in_for_anothers_unapproved_run(world, hub, file):
    configure(hub, ["test"], file(branches=["other"]), also_on("labeled"))
    hub.push("other", ["b.py"], quiet=True)
    pull = hub.open_pull_request(owner="stranger")
    pull.run().play()
    hub.actions.forks_need_approval = True
    hub.open_pull_request(owner="stranger", base="other")
    hub.actions.forks_need_approval = False
    pull.label()
    pull.run().play()
    assert shown_soon(world, hub) != GREEN


@pytest.mark.parametrize("then", ["two labels", "a stranger's pull request"])
def test_nothing_but_a_real_start_lifts_the_wait_after_a_retarget(world, hub, then):
    jobs = {"test": {"if": "github.actor != 'a-bot'"}, "lint": {}}
    configure(hub, jobs, on=also_on("labeled"), group="${{ github.ref }}")
    hub.push("other", ["b.py"], quiet=True)
    pull = hub.open_pull_request(base="other")
    pull.run().play()
    world.tick(1)
    pull.retarget("main")
    with hub.acting("a-bot"):
        for label in "ab" if then == "two labels" else "a":
            pull.label(label)
    pull.run().play()
    if then != "two labels":
        hub.actions.forks_need_approval = True
        hub.push("copy", to=pull.sha, owner="stranger")
        hub.open_pull_request(branch="copy", owner="stranger")
    assert shown_soon(world, hub) != GREEN
