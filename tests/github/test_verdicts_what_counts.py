"""Which runs and checks have a say in the verdict."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, explains, shown, shown_soon
from tests.support import SHA
from tests.support.github import CODEQL, call, one_line_plan, plan, workflow

IN_MEMORY = pytest.mark.parametrize("backend", ["memory"])
EITHER_END = pytest.mark.parametrize(("last", "expected"), [("success", GREEN), ("failure", RED)])
CI = workflow("ci", ["test"])
REPORT = "JUnit report"


def only_on(*types, name):
    return workflow(name, ["a"], {"pull_request": {"types": list(types)}})


def after_two_pushes(world, hub, build, conclusion):
    hub.configure(one_line_plan(), lint=workflow("lint", ["a"]), build=build)
    pull = hub.open_pull_request()
    pull.run("lint").play()
    pull.run("build").play(a=conclusion)
    for _ in range(2):
        pull.push()
        pull.run("lint").play()
        world.tick(2.5)
    return pull


def test_pushes_that_do_not_start_a_workflow_do_not_erase_its_failure(world, hub):
    """celestia-island/hikari#610"""
    pull = after_two_pushes(world, hub, only_on("opened", "reopened", name="build"), "failure")
    world.tick(11)
    assert world.verdict(sha=pull.sha) != "passed"
    assert "success" not in hub.ever_shown(pull.sha)
    assert explains(world, hub, "build", pull.sha)
    pull.close()
    pull.reopen()
    for file in "lint", "build":
        pull.run(file).play()
    assert shown(world, hub, pull.sha) == GREEN


@IN_MEMORY
@pytest.mark.parametrize(
    ("types", "conclusion"),
    [(["opened", "reopened"], "success"), (["opened"], "failure")],
    ids=["it had passed", "nothing could start it again"],
)
def test_otherwise_a_workflow_that_a_push_does_not_start_is_not_awaited(
    world, hub, types, conclusion
):
    pull = after_two_pushes(world, hub, only_on(*types, name="build"), conclusion)
    assert shown(world, hub, pull.sha) == GREEN


@IN_MEMORY
def test_a_push_run_will_not_do_while_the_only_pull_request_run_awaits_approval(world, hub):
    on = {"push": None, "pull_request": {"types": ["labeled"]}}
    hub.configure(plan("ci / test"), ci=workflow("ci", ["test"], on))
    pull = hub.open_pull_request()
    pull.run(event="push").play()
    assert shown(world, hub) == GREEN
    hub.actions.forks_need_approval = True
    hub.push("copy", to=pull.sha, owner="stranger")
    second = hub.open_pull_request(branch="copy", owner="stranger")
    second.label()
    assert shown(world, hub) == PENDING
    second.close()
    assert shown_soon(world, hub) == GREEN


def test_a_reviews_run_that_awaits_approval_leaves_a_green_commit_green(world, hub):
    """apache/arrow#50486"""
    hub.configure(one_line_plan(), ci=CI, review=workflow("review", ["a"], "pull_request_review"))
    pull = hub.open_pull_request()
    pull.run().play()
    pull.review(needs_approval=True)
    assert pull.run("review", "pull_request_review").conclusion == "action_required"
    assert (shown(world, hub), shown_soon(world, hub)) == (GREEN, GREEN)


@IN_MEMORY
def test_a_reviews_run_counts_once_it_is_approved(world, hub):
    hub.configure(one_line_plan(), ci=CI, review=workflow("review", ["a"], "pull_request_review"))
    pull = hub.open_pull_request()
    pull.run().play()
    pull.review(needs_approval=True)
    run = pull.run("review", "pull_request_review")
    run.approve()
    run.play(a="failure")
    assert shown(world, hub) == RED


@IN_MEMORY
@pytest.mark.parametrize("file", [one_line_plan(), plan("ci / test")], ids=["all", "named"])
def test_a_strangers_unapproved_run_of_a_green_commit_leaves_it_green(world, hub, file):
    hub.actions.forks_need_approval = True
    hub.configure(file, ci=CI)
    hub.open_pull_request().run().play()
    hub.push("copy", to=SHA, owner="stranger")
    copy = hub.open_pull_request(branch="copy", owner="stranger")
    assert copy.run().conclusion == "action_required"
    assert shown_soon(world, hub) == GREEN
    copy.close()
    assert shown_soon(world, hub) == GREEN


@IN_MEMORY
def test_a_workflow_that_runs_only_on_closing_does_not_count_after_a_reopening(world, hub):
    hub.configure(one_line_plan(), ci=CI, cleanup=only_on("closed", name="cleanup"))
    pull = hub.open_pull_request()
    pull.run().play()
    pull.close()
    pull.run("cleanup").play(a="failure")
    pull.reopen()
    pull.run().play()
    assert shown_soon(world, hub) == GREEN


@EITHER_END
def test_codeqls_default_setup_counts(world, hub, last, expected):
    hub.actions.codeql_languages = ["python", "go"]
    hub.configure(one_line_plan(), ci=CI)
    pull = hub.open_pull_request()
    scan = pull.run(CODEQL, "dynamic")
    scan.begin("Analyze (go)")
    pull.run().play()
    assert shown(world, hub) == PENDING
    scan.play({"Analyze (go)": last})
    assert shown(world, hub) == expected
    assert ("Analyze (go)" in hub.summary) == (last == "failure")


@IN_MEMORY
def test_githubs_other_workflows_without_a_file_do_not_count(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    pull = hub.open_pull_request()
    review = hub.actions.start_dynamic("dynamic/copilot/review", "Copilot", ["agent"], pull)
    review.play(agent="failure")
    pull.run().play()
    assert shown_soon(world, hub) == GREEN


def with_a_report(hub, conclusion, **options):
    hub.configure(one_line_plan(**options), ci=CI)
    run = hub.open_pull_request().run()
    run.begin("test")
    run.report(REPORT, conclusion)
    assert run.play().conclusion == "success"


@IN_MEMORY
def test_a_test_reporters_failure_in_a_green_run_is_named_but_not_counted(world, hub):
    """mikepenz/action-junit-report#40"""
    with_a_report(hub, "failure")
    assert (shown_soon(world, hub), world.guard()["failed"]) == (GREEN, [])
    assert REPORT in hub.summary


@IN_MEMORY
@EITHER_END
def test_a_test_reporters_check_run_counts_if_the_plan_lists_it(world, hub, last, expected):
    """mikepenz/action-junit-report#40"""
    with_a_report(hub, last, checks=[{"name": REPORT, "app": "github-actions"}])
    assert shown(world, hub) == expected
    assert world.guard()["failed"] == [REPORT] * (last == "failure")


@IN_MEMORY
@pytest.mark.parametrize(
    ("newer", "older", "expected"), [("success", "failure", RED), ("failure", "success", GREEN)]
)
def test_of_an_apps_two_checks_of_one_name_the_one_that_changed_last_counts(
    world, hub, newer, older, expected
):
    """lewagon/wait-on-check-action#153"""
    hub.configure(one_line_plan(checks=[{"name": "deploy", "app": "host"}]), ci=CI)
    hub.open_pull_request().run().play()
    hub.post_check("deploy", "in_progress", app="host")
    with hub.webhooks.held():  # The stand-in would update the unfinished one, so that is hidden.
        id, unfinished = hub.site.records.checks.popitem()
        hub.post_check("deploy", newer, app="host")
        hub.site.records.checks[id] = unfinished
    hub.post_check("deploy", older, app="host")
    assert shown_soon(world, hub) == expected


@pytest.mark.parametrize("backend", ["memory"])
@pytest.mark.parametrize(("is_in_a_call", "expected"), [(False, GREEN), (True, PENDING)])
def test_a_draft_that_skipped_every_job_must_run_again_if_that_may_be_why(
    world, hub, is_in_a_call, expected
):
    job = {"if": "contains(github.event.pull_request.labels.*.name, 'full')"}
    ci = workflow("ci", {"a": call("inner") if is_in_a_call else job})
    hub.configure(one_line_plan(), ci=ci, inner=workflow("inner", {"a": job}, "workflow_call"))
    pull = hub.open_pull_request(draft=True)
    pull.run().play()
    pull.mark_ready()
    assert shown_soon(world, hub) == expected


@IN_MEMORY
@pytest.mark.parametrize(
    ("condition", "status"), [("true", "Succeeded"), ("github.event_name != 'push'", "Skipped")]
)
def test_a_named_job_that_passed_for_the_push_gives_the_pull_requests_run_a_minute(
    world, hub, condition, status
):
    ci = workflow("ci", {"lint": {}, "test": {"if": condition}}, ["push", "pull_request"])
    hub.configure(plan({"name": "ci / test", "allow_skip": True}), ci=ci)
    hub.push("topic")
    hub.run(event="push").play()
    hub.open_pull_request(conflicts=True)  # So that no run starts.
    world.tick(0.5)
    assert "success" not in hub.ever_shown()
    world.tick(2)
    assert shown(world, hub) == GREEN
    assert world.guard()["stages"][0]["jobs"] == {"ci / test": status}
