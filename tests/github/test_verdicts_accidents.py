"""Everyday accidents with labels, drafts, forks and summary jobs."""

import pytest

from tests.github.shown import GREEN, RED, shown_soon
from tests.support.github import (
    HANGS,
    alls_green,
    call,
    one_line_plan,
    plan,
    workflow,
    workflow_path,
)

pytestmark = pytest.mark.parametrize("backend", ["memory"])

NOT_FOR_A_LABEL = {"if": "github.event.action != 'labeled'"}
FAILS_ON_A_FAILURE = {
    "needs": "test",
    "if": "always()",
    "steps": [{"if": "contains(needs.*.result, 'failure')", "run": "exit 1"}],
}


def also_on(*types):
    return {"pull_request": {"types": ["opened", "synchronize", "reopened", *types]}}


def configure(hub, jobs, file=None, on="pull_request", group=None, **workflows):
    hub.configure(file or one_line_plan(), ci=workflow("ci", jobs, on, group=group), **workflows)


def ruling(jobs, **options):
    return one_line_plan(rules=[{"jobs": jobs, **options}])


# A run that skips its tests because of what started it is not the run that was awaited.


def test_a_test_that_a_draft_skipped_has_not_passed_because_lint_ran(world, hub):
    configure(hub, {"lint": {}, "test": {"if": "!github.event.pull_request.draft"}})
    pull = hub.open_pull_request(draft=True)
    pull.run().play()
    pull.mark_ready()
    assert shown_soon(world, hub) != GREEN


def test_a_retarget_whose_run_skips_the_test_does_not_erase_its_failure(world, hub):
    configure(hub, {"test": {"if": "github.event.action != 'edited'"}}, on=also_on("edited"))
    hub.push("other", ["b.py"], quiet=True)
    pull = hub.open_pull_request(base="other")
    pull.run().play(test="failure")
    pull.retarget("main")
    pull.run().play()
    assert shown_soon(world, hub) != GREEN


def test_a_run_that_skipped_for_its_event_is_mended_by_reopening(world, hub):
    jobs = {"build": NOT_FOR_A_LABEL, "test": {"needs": "build"}, "lint": {}}
    configure(hub, jobs, on=also_on("labeled"))
    pull = hub.open_pull_request(quiet=True)
    pull.label()
    pull.run().play()
    world.tick(12)
    assert (hub.state, "close and reopen" in hub.title) == ("failure", True)
    pull.close()
    pull.reopen()
    pull.run().play()
    assert shown_soon(world, hub) == GREEN


@pytest.mark.parametrize(
    "condition",
    [
        "github.event.action == 'synchronize'",
        "github.event.label.name == 'e2e'",
        "github.event.action != 'labeled' && github.actor == 'bot'",
    ],
)
def test_a_job_that_an_ordinary_run_may_skip_needs_no_other_run(world, hub, condition):
    configure(hub, {"lint": {}, "extra": {"if": condition}}, on=also_on("labeled"))
    assert hub.open_pull_request().run().play().conclusions["extra"] == "skipped"
    assert shown_soon(world, hub) == GREEN


def test_a_labels_run_that_skips_the_test_does_not_stand_in_for_an_unapproved_one(world, hub):
    configure(hub, {"test": NOT_FOR_A_LABEL}, on=also_on("labeled"))
    hub.actions.forks_need_approval = True
    pull = hub.open_pull_request(owner="stranger")
    pull.label()
    pull.run().approve()
    pull.run().play()
    assert shown_soon(world, hub) != GREEN


def test_a_label_does_not_pass_a_commit_whose_workflow_never_started(world, hub):
    configure(hub, {"test": NOT_FOR_A_LABEL}, on=also_on("labeled"))
    pull = hub.open_pull_request(quiet=True)  # As after a push with `GITHUB_TOKEN`.
    world.tick(30)
    pull.label()
    pull.run().play()
    assert shown_soon(world, hub) != GREEN


def test_another_label_does_not_erase_a_failure_from_before_the_push(world, hub):
    jobs = {"test": {"if": "github.event.label.name == 'e2e'"}}
    configure(hub, ["lint"], e2e=workflow("e2e", jobs, {"pull_request": {"types": ["labeled"]}}))
    pull = hub.open_pull_request()
    pull.run().play()
    pull.label("e2e")
    pull.run("e2e").play(test="failure")
    sha = pull.push()
    pull.run().play()
    pull.label("bug")
    pull.run("e2e").play()
    world.tick(2.5)
    assert hub.state_of(sha) != "success"


# A summary job that passes proves nothing of a job that never had its turn.


def test_a_named_summary_job_does_not_pass_for_a_test_that_a_label_displaced(world, hub):
    jobs = {"test": NOT_FOR_A_LABEL, "green": FAILS_ON_A_FAILURE}
    configure(hub, jobs, plan("ci / green"), also_on("labeled"), "group")
    pull = hub.open_pull_request()
    first = pull.run()
    first.begin("test")
    pull.label()
    assert first.play().conclusions == {"test": "cancelled", "green": "success"}
    pull.run().play()
    assert shown_soon(world, hub) == RED


def test_a_named_summary_job_does_not_pass_for_a_test_behind_a_failed_build(world, hub):
    jobs = {"build": {}, "test": {"needs": "build"}, "green": FAILS_ON_A_FAILURE}
    configure(hub, jobs, plan("ci / green"))
    assert hub.open_pull_request().run().play(build="failure").conclusions["green"] == "success"
    assert shown_soon(world, hub) == RED


# What does not pay for an owed job.


def test_a_called_test_that_the_labels_run_skips_is_still_owed(world, hub):
    called = workflow("called", {"lint": {}, "test": NOT_FOR_A_LABEL}, "workflow_call")
    configure(hub, {"call": call("called")}, None, also_on("labeled"), "group", called=called)
    pull = hub.open_pull_request()
    pull.run().begin("call / test")
    pull.label()
    pull.run().play()
    assert shown_soon(world, hub) == RED


def test_a_displaced_run_of_a_file_that_both_sides_changed_is_not_paid_by_a_skip(world, hub):
    def file(minutes):
        jobs = {"lint": {}, "test": NOT_FOR_A_LABEL | {"timeout-minutes": minutes}}
        return workflow("ci", jobs, also_on("labeled"), group="group")

    hub.configure(one_line_plan(), ci=file(5))
    hub.push("topic", {workflow_path("ci"): file(6)})
    hub.configure(ci=file(7))
    pull = hub.open_pull_request()
    pull.label()
    pull.run().play()
    assert shown_soon(world, hub) == RED


def test_a_job_follows_the_event_through_the_workflows_env(world, hub):
    decide = {"id": "decide", "run": '[ "$ACTION" = labeled ] || echo go=1 >> "$GITHUB_OUTPUT"'}
    jobs = {
        "gate": {"outputs": {"go": "${{ steps.decide.outputs.go }}"}, "steps": [decide]},
        "test": {"needs": "gate", "if": "needs.gate.outputs.go"},
    }
    file = workflow("ci", jobs, also_on("labeled"), group="group")
    hub.configure(one_line_plan(), ci=file + "env:\n  ACTION: ${{ github.event.action }}\n")
    pull = hub.open_pull_request()
    pull.run().give_outputs("gate", go="1").finish("gate")
    pull.run().begin("test")
    pull.label()
    pull.run().play()
    assert shown_soon(world, hub) == RED


def test_a_called_job_that_times_out_was_not_displaced_by_the_push(world, hub):
    called = workflow("called", {"test": {"timeout-minutes": 3}}, "workflow_call")
    configure(hub, {"call": call("called")}, on=["push", "pull_request"], called=called)
    pull = hub.open_pull_request()
    pull.run().play({"call / test": HANGS})
    pull.run(event="push").play()
    assert shown_soon(world, hub) == RED


def test_a_quarantine_does_not_hide_a_leg_of_the_same_name_that_never_finished(world, hub):
    configure(
        hub,
        {
            "test": {
                "name": "test ${{ matrix.os }}",
                "strategy": {"matrix": {"os": ["linux"], "n": [1, 2]}},
            }
        },
    )
    run = hub.open_pull_request().run()
    first, second = run.ready
    run.begin(second)
    run.finish(first, "failure")
    world.post("quarantine-job", sha=..., job_name="ci / test linux", reason="Broken on main")
    assert shown_soon(world, hub) == RED


def test_a_smoke_test_that_is_only_given_a_result_is_no_summary(world, hub):
    env = {"BUILD": "${{ needs.build.result }}"}
    smoke = {"needs": "build", "if": "always()", "env": env, "steps": [{"run": "curl $URL"}]}
    configure(hub, {"build": {}, "smoke": smoke}, ruling("ci / build", allow_failure=True))
    hub.open_pull_request().run().play(build="failure", smoke="failure")
    assert shown_soon(world, hub) == RED


# What must not be red.


def test_what_a_drafts_run_owes_is_paid_by_a_skip_in_the_ready_one(world, hub):
    """As in denoland/deno. Only the run that is ready skips `docs`, and not for being ready."""
    gate = {"steps": [{"if": "github.event.pull_request.draft", "run": "make skip"}]}
    docs = {"needs": "gate", "if": "needs.gate.outputs.docs"}
    jobs = {"gate": gate, "test": {"needs": "gate"}, "docs": docs}
    configure(hub, jobs, on=also_on("ready_for_review"), group="group")
    pull = hub.open_pull_request(draft=True)
    pull.run().begin("gate")
    pull.mark_ready()
    pull.run().play()
    assert shown_soon(world, hub) == GREEN


def test_a_displaced_run_that_cancelled_only_a_deployment_is_paid_for(world, hub):
    """As in denoland/deno, where a draft skips the summary job too."""
    green = alls_green("test") | {"if": "always() && !github.event.pull_request.draft"}
    deploy = {"needs": "test", "if": "github.event_name == 'push'"}
    jobs = {"test": {}, "green": green, "deploy": deploy}
    configure(hub, jobs, on=also_on("ready_for_review"), group="group")
    pull = hub.open_pull_request(draft=True)
    first = pull.run()
    first.finish("test")
    pull.mark_ready()
    pull.run().play()
    assert (first.conclusion, shown_soon(world, hub)) == ("cancelled", GREEN)


def test_a_job_that_only_closing_starts_is_not_owed_by_a_displaced_run(world, hub):
    jobs = {"test": {}, "clean": {"if": "github.event.action == 'closed'"}}
    configure(hub, jobs, on=also_on("labeled", "closed"), group="group")
    pull = hub.open_pull_request()
    pull.label()
    pull.run().play()
    assert shown_soon(world, hub) == GREEN


def test_a_job_that_main_has_added_since_a_run_is_not_owed_by_it(world, hub):
    configure(hub, ["test", "nightly"], ruling("ci / nightly", allow_failure=True))
    pull = hub.open_pull_request(draft=True)
    pull.run().play(nightly="failure")
    assert shown_soon(world, hub) == GREEN
    hub.configure(ci=workflow("ci", ["test", "nightly", "new"]))
    pull.mark_ready()
    assert shown_soon(world, hub) == GREEN


def test_approving_a_forks_run_spends_no_retry(world, hub):
    configure(hub, ["test"], ruling("ci / test", max_attempts=2))
    hub.actions.forks_need_approval = True
    run = hub.open_pull_request(owner="stranger").run()
    run.approve()
    run.play(test="failure")
    world.tick(2.5)
    assert hub.reruns == ["job"]


def test_rerunning_two_other_jobs_does_not_undo_an_override(world, hub):
    configure(hub, ["broken", "a", "b"])
    run = hub.open_pull_request().run().play(broken="failure", a="failure", b="failure")
    world.post("override-job", job_name="ci / broken", reason="Known")
    world.settle()
    hub.press("Re-run failed")
    for _ in range(2):
        hub.webhooks.flush()
        if not run.has_ended:
            run.play(broken="failure")
    assert shown_soon(world, hub) == GREEN


# Words.


def test_a_displaced_job_that_has_passed_since_is_not_called_excused(world, hub):
    jobs = {"build": {}, "test": {"needs": "build"} | NOT_FOR_A_LABEL}
    configure(hub, jobs, on=also_on("labeled"), group="group")
    pull = hub.open_pull_request()
    pull.run().begin("build")
    pull.label()
    pull.run().play()
    assert shown_soon(world, hub) == RED
    assert "excused" not in hub.summary


def test_the_check_says_that_a_named_job_was_skipped(world, hub):
    configure(hub, {"test": {"if": "false"}}, plan("ci / test"))
    hub.open_pull_request().run().play()
    assert shown_soon(world, hub) == RED
    assert "skip" in hub.summary


def test_a_workflow_with_a_failure_is_not_said_to_have_passed_on_a_retry(world, hub):
    configure(hub, ["test"])
    run = hub.open_pull_request().run().play(test="failure")
    run.rerun_failed()
    run.play(test="failure")
    assert shown_soon(world, hub) == RED
    assert "Passed on a retry" not in hub.summary


def test_a_push_copy_in_another_group_does_not_pay_for_a_run_cancelled_by_hand(world, hub):
    ci = workflow("ci", ["test"], ["push", "pull_request"], group="ci-${{ github.ref }}")
    hub.configure(one_line_plan(), ci=ci)
    pull = hub.open_pull_request()
    pull.run().begin("test")
    pull.run().cancel()
    pull.run("ci", "push").play()
    assert shown_soon(world, hub) == RED


@pytest.mark.parametrize(("on_main", "expected"), [({}, GREEN), ({"timeout-minutes": 9}, RED)])
def test_a_file_that_both_sides_changed_is_known_if_they_read_the_same(
    world, hub, on_main, expected
):
    def ci(version, more=None):
        test = {"steps": [{"uses": f"actions/checkout@{version}"}]} | (more or {})
        return workflow("ci", {"test": test, "all": alls_green("test")})

    file = one_line_plan(rules=[{"jobs": "ci / test", "allow_failure": True}])
    hub.configure(file, ci=ci("v4"))
    hub.push("topic", {workflow_path("ci"): ci("v5")}, start="main")
    hub.configure(file, ci=ci("v6", on_main))
    hub.open_pull_request().run().play(test="failure")
    assert shown_soon(world, hub) == expected
