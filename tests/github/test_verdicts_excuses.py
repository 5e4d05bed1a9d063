"""An excuse covers the job that it names, and a summary job stands or falls with its needs."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, explains, shown, shown_soon
from tests.support.github import (
    HANGS,
    alls_green,
    call,
    generated_matrix,
    one_line_plan,
    plan,
    workflow,
)

IN_MEMORY = pytest.mark.parametrize("backend", ["memory"])
MATRIX = {"strategy": {"matrix": {"os": ["linux", "mac"]}}}
SUMMARIES = {
    "alls-green": alls_green("test", "lint"),
    "exit 1": {
        "needs": ["test", "lint"],
        "if": "always()",
        "steps": [{"if": "contains(needs.*.result, 'failure')", "run": "exit 1"}],
    },
}


def opened(hub, jobs, file=None, on="pull_request", **workflows):
    hub.configure(file or one_line_plan(), ci=workflow("ci", jobs, on), **workflows)
    return hub.open_pull_request()


def allowing(job):
    return one_line_plan(rules=[{"jobs": job, "allow_failure": True}])


def quarantine(world, job):
    world.post("quarantine-job", sha=..., job_name=job, reason="Broken on main")


def override(world, job):
    world.post("override-job", job_name=job, reason="Known")


@IN_MEMORY
@pytest.mark.parametrize("excuse", ["allow_failure", "quarantine"])
def test_a_matrix_that_fails_to_expand_is_not_hidden_by_an_excused_failure(world, hub, excuse):
    jobs = {"list": {}, "test": generated_matrix("list"), "other": {}}
    pull = opened(hub, jobs, allowing("ci / other") if excuse == "allow_failure" else None)
    assert pull.run().play(other="failure").conclusions == {"list": "success", "other": "failure"}
    if excuse == "quarantine":
        quarantine(world, "ci / other")
    assert shown_soon(world, hub) == RED
    assert "success" not in hub.ever_shown()


@IN_MEMORY
@pytest.mark.parametrize("summary", SUMMARIES)
@pytest.mark.parametrize("excuse", [quarantine, override])
def test_excusing_a_test_covers_the_summary_job_that_failed_with_it(world, hub, excuse, summary):
    """vercel/workflow#996"""
    deploy = {"needs": "green", "if": "github.event_name == 'push'"}
    pull = opened(hub, {"test": {}, "lint": {}, "green": SUMMARIES[summary], "deploy": deploy})
    listed = pull.run().play(test="failure").conclusions
    assert (listed["green"], listed["deploy"], shown(world, hub)) == ("failure", "skipped", RED)
    excuse(world, "ci / test")
    assert shown(world, hub) == GREEN


@IN_MEMORY
def test_a_summary_job_falls_with_a_second_failure_that_has_no_excuse(world, hub):
    pull = opened(hub, {"test": {}, "lint": {}, "green": alls_green("test", "lint")})
    pull.run().play(test="failure", lint="failure")
    for job in "ci / test", "ci / green":
        quarantine(world, job)
    assert (shown_soon(world, hub), "ci / lint" in world.guard()["failed"]) == (RED, True)


@IN_MEMORY
def test_a_summary_job_that_fails_by_itself_has_failed(world, hub):
    opened(hub, {"test": {}, "green": alls_green("test")}).run().play(green="failure")
    assert (shown(world, hub), world.guard()["failed"]) == (RED, ["ci / green"])


@IN_MEMORY
@pytest.mark.parametrize("order", [list, reversed])
def test_a_named_summary_job_that_fails_for_the_pull_request_is_not_cleared_by_the_push(
    world, hub, order
):
    jobs = {"test": {}, "green": alls_green("test")}
    pull = opened(hub, jobs, plan("ci / green"), ["push", "pull_request"])
    for event, conclusion in order([("push", "success"), ("pull_request", "failure")]):
        assert pull.run(event=event).play(test=conclusion).conclusions["green"] == conclusion
    assert shown_soon(world, hub) == RED


@IN_MEMORY
def test_a_named_summary_job_stands_with_a_quarantined_job_that_the_plan_leaves_out(world, hub):
    """A name can be put in quarantine only once a recent commit has it, so main runs it first."""
    jobs = {"test": {}, "green": alls_green("test")}
    on = {"push": {"branches": ["main"]}, "pull_request": None}
    pull = opened(hub, jobs, plan("ci / green"), on)
    hub.run(event="push", sha=hub.push("main", ["a.py"])).play(test="failure")
    quarantine(world, "ci / test")
    pull.run().play(test="failure")
    assert shown_soon(world, hub) == GREEN


@IN_MEMORY
@pytest.mark.parametrize(
    "step", [{"uses": "docker/build-push-action@v6"}, {"run": "docker build $URL"}], ids=str
)
def test_a_job_that_does_real_work_without_a_checkout_is_no_summary(world, hub, step):
    image = {"needs": "test", "if": "${{ !cancelled() }}", "steps": [step]}
    opened(hub, {"test": {}, "image": image}).run().play(test="failure", image="failure")
    quarantine(world, "ci / test")
    assert (shown_soon(world, hub), world.guard()["failed"]) == (RED, ["ci / image"])


@IN_MEMORY
def test_a_called_test_that_a_quarantined_build_kept_from_running_is_owed(world, hub):
    called = workflow("called", {"build": {}, "test": {"needs": "build"}}, "workflow_call")
    run = opened(hub, {"call": call("called")}, called=called).run()
    assert run.play({"call / build": "failure"}).conclusions["call / test"] == "skipped"
    quarantine(world, "ci / call / build")
    assert shown_soon(world, hub) == RED
    assert explains(world, hub, "call / test")


def with_one_leg_failed(hub, file=None):
    run = opened(hub, {"test": MATRIX}, file).run()
    run.begin("test (mac)")
    run.finish("test (linux)", "failure")
    assert run.conclusions["test (mac)"] == "cancelled"
    run.end()
    return run


@IN_MEMORY
def test_a_leg_that_fail_fast_cancelled_is_owed_and_the_check_says_so(world, hub):
    with_one_leg_failed(hub)
    quarantine(world, "ci / test (linux)")
    assert shown_soon(world, hub) == RED
    assert explains(world, hub, "fail-fast")
    assert explains(world, hub, "test (mac)")


@pytest.mark.parametrize(("second_try", "expected"), [("success", GREEN), ("failure", RED)])
def test_the_retry_of_a_leg_repeats_the_sibling_that_fail_fast_cancelled(
    world, hub, second_try, expected
):
    """netty/netty#13987"""
    rules = [{"jobs": "ci / test (linux)", "max_attempts": 2}]
    run = with_one_leg_failed(hub, one_line_plan(rules=rules))
    world.tick(2.5)
    hub.webhooks.flush()
    assert (run.attempt, set(run.conclusions.values())) == (2, {"queued"})
    assert shown(world, hub) == PENDING
    run.play({"test (linux)": second_try})
    assert (shown_soon(world, hub), run.attempt) == (expected, 2)


@IN_MEMORY
def test_one_press_repeats_a_failed_leg_and_the_sibling_that_it_cancelled(world, hub):
    run = with_one_leg_failed(hub)
    hub.press("Re-run failed")
    run.play()
    assert (shown(world, hub), len(hub.reruns)) == (GREEN, 1)


@IN_MEMORY
@pytest.mark.parametrize("file", [None, plan("ci / test", "ci / lint")], ids=["all", "named"])
@pytest.mark.parametrize("limit", [{"timeout-minutes": 3}, {"timeout-minutes": 30}], ids=str)
def test_a_quarantined_job_that_hits_its_timeout_is_excused(world, hub, file, limit):
    run = opened(hub, {"lint": {}, "test": limit}, file).run()
    assert run.play(test=HANGS).conclusions["test"] == "cancelled"
    quarantine(world, "ci / test")
    assert shown_soon(world, hub) == GREEN


@IN_MEMORY
@pytest.mark.parametrize(("number", "expected"), [(7, GREEN), (8, RED)])
def test_an_override_goes_through_the_queue_only_with_its_own_pull_request(
    world, hub, number, expected
):
    first = opened(hub, ["test"], on=["pull_request", "merge_group"])
    first.run().play(test="failure")
    hub.push("copy", to=first.sha)
    second = hub.open_pull_request(branch="copy")
    second.run().play(test="failure")
    world.tick(2.5)
    through = {"reason": "Known", "through_queue": True}
    world.post("override-job", sha=None, pr=7, job_name="ci / test", **through)
    group = {7: first, 8: second}[number].enqueue()
    group.run().play(test="failure")
    assert shown(world, hub, group.sha) == expected


@IN_MEMORY
@pytest.mark.parametrize("state", ["queue", "begin", "await_environment"])
def test_a_run_is_not_awaited_for_a_job_that_is_overridden(world, hub, state):
    run = opened(hub, ["lint", "slow"]).run()
    run.finish("lint")
    getattr(run, state)("slow")
    world.tick(3)
    world.post("override-job", job_name="ci / slow", reason="Stuck")
    assert shown_soon(world, hub) == GREEN
    world.post("take-back-overrides", job_names=["ci / slow"], reason="It moves")
    assert shown_soon(world, hub) == PENDING


@IN_MEMORY
def test_but_it_is_for_a_job_that_needs_the_overridden_one(world, hub):
    opened(hub, {"slow": {}, "test": {"needs": "slow"}}).run().begin("slow")
    world.tick(3)
    world.post("override-job", job_name="ci / slow", reason="Stuck")
    world.tick(5)
    assert shown_soon(world, hub) == PENDING


@IN_MEMORY
def test_and_for_the_legs_that_max_parallel_holds_back(world, hub):
    one_at_a_time = {"strategy": MATRIX["strategy"] | {"max-parallel": 1}}
    opened(hub, {"test": one_at_a_time}).run().begin("test (linux)")
    world.tick(3)
    world.post("override-job", job_name="ci / test (linux)", reason="Stuck")
    world.tick(5)
    assert shown_soon(world, hub) == PENDING


@IN_MEMORY
def test_a_quarantine_that_has_ended_does_not_cover_a_slower_runs_failure(world, hub):
    pull = opened(hub, ["test", "lint"], on={"pull_request": {"types": ["opened", "labeled"]}})
    pull.run().play()
    with hub.webhooks.lost():
        pull.label("one")
    slower = pull.run()
    pull.label("two")
    pull.run().finish("test", "failure")
    quarantine(world, "ci / test")
    world.settle()
    world.post("release-job", sha=..., job_name="ci / test")
    pull.run().play()
    world.tick(2)
    slower.play(test="failure")
    assert shown_soon(world, hub) == RED


@IN_MEMORY
@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize(("allowed_skips", "expected"), [("", RED), ("e2e", GREEN)])
def test_an_excuse_hides_no_skip_that_the_summary_forbids(
    world, hub, is_named, allowed_skips, expected
):
    e2e = {"if": "contains(github.event.pull_request.labels.*.name, 'run-e2e')"}
    jobs = {"flaky": {}, "e2e": e2e, "all": alls_green("flaky", "e2e", allowed_skips=allowed_skips)}
    rules = [{"jobs": "ci / flaky", "allow_failure": True}]
    file = plan("ci / all", rules=rules) if is_named else one_line_plan(rules=rules)
    assert opened(hub, jobs, file).run().play(flaky="failure").conclusions["all"] == "failure"
    assert shown_soon(world, hub) == expected


@IN_MEMORY
def test_a_matrix_is_not_owed_because_its_legs_fit_another_jobs_name_too(world, hub):
    mobile = {"strategy": {"matrix": {"os": ["ios"]}}, "name": "Test (${{ matrix.os }})"}
    jobs = {"test": MATRIX | {"name": "Test"}, "mobile": mobile, "bench": {}}
    opened(hub, jobs, allowing("ci / bench")).run().play(bench="failure")
    assert shown_soon(world, hub) == GREEN
