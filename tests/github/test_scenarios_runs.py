"""Which runs count, and which of a job's executions: lanes, events, skips, twins and retries."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, notes_on, says, shown, shown_soon
from tests.support.github import plan, workflow

BOTH = ["push", "pull_request"]
ON_LABELS = {"pull_request": {"types": ["opened", "labeled", "unlabeled"]}}
MAY_SKIP = {"name": "ci / a", "allow_skip": True}
AFTER_SETUP = {"setup": {}, "a": {"needs": "setup"}}


@pytest.fixture
def opened(world, hub):
    """Opens a pull request under a plan with one job, `ci / a`, which takes the other options."""

    def open_with(jobs=("a",), on="pull_request", **options):
        hub.configure(plan({"name": "ci / a"} | options), ci=workflow("ci", jobs, on))
        return hub.open_pull_request()

    return open_with


# A failure never crosses lanes.


def test_a_later_pull_request_run_does_not_hide_the_push_runs_failure(
    world, hub, opened, either_order
):
    pull = opened(on=BOTH)
    with either_order():
        pull.run(event="push").play(a="failure")
        pull.run().play()
    assert shown(world, hub) == RED


def test_a_job_is_awaited_in_a_lane_that_may_yet_create_it(world, hub, opened):
    pull = opened(AFTER_SETUP, on=BOTH)
    pull.run().begin("setup")
    pull.run(event="push").play()
    assert shown(world, hub) == PENDING
    pull.run().play()
    assert shown(world, hub) == GREEN


def test_a_job_is_not_required_in_a_lane_whose_file_lacks_it(world, hub, either_order):
    hub.configure(ci=workflow("ci", ["a"], BOTH))
    hub.push("topic")
    hub.configure(plan("ci / a", "ci / b"), ci=workflow("ci", ["a", "b"], BOTH))
    pull = hub.open_pull_request()
    with either_order():
        pull.run(event="push").play()
        pull.run().play()
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize(("ran", "idle"), [BOTH, BOTH[::-1]])
def test_a_skipped_copy_is_ignored_if_the_other_passed(world, hub, opened, either_order, ran, idle):
    pull = opened(on=BOTH)
    with either_order():
        pull.run(event=idle).play(a="skipped")
        pull.run(event=ran).play()
    assert shown(world, hub) == GREEN
    assert "failure" not in hub.ever_shown()


def test_a_copy_that_a_failure_skipped_is_not_ignored(world, hub, opened, either_order):
    pull = opened(AFTER_SETUP, on=BOTH)
    with either_order():
        pull.run(event="push").play()
        pull.run().play(setup="failure")
    assert shown(world, hub) == RED


def test_an_allowed_skip_does_not_stand_in_for_a_cancelled_copy(world, hub, opened):
    pull = opened(on=BOTH, allow_skip=True)
    pull.run(event="push").play(a="skipped")
    pull.run().play(a="cancelled")
    assert shown(world, hub) == RED


def test_another_files_pass_does_not_stand_in_for_a_cancellation(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]), namesake=workflow("ci", ["a"], "push"))
    pull = hub.open_pull_request()
    pull.run("namesake", "push").play()
    pull.run().play(a="cancelled")
    assert shown(world, hub) == RED


def test_a_report_cannot_overrule_actions_but_an_override_can(world, hub, opened):
    opened().run().play(a="failure")
    world.report("ci / a", "success", 2)
    world.report("ci / a", "success", run_id="later", run_start_time=world.clock.now + 1000)
    assert shown(world, hub) == RED
    world.post("override-job", job_name="ci / a", reason="A known flake")
    assert shown(world, hub) == GREEN


def test_actions_does_not_hide_a_reported_failure(world, hub, opened):
    pull = opened()
    world.report("ci / a", "failure")
    pull.run().play()
    assert shown(world, hub) == RED


# Counted events.


@pytest.mark.parametrize(
    "event", ["pull_request_target", "pull_request_review", "deployment", "deployment_status"]
)
def test_the_other_events_that_github_counts_count(world, hub, event):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"], event))
    hub.open_pull_request(quiet=True).start_run(event=event).play()
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize(("events", "expected"), [([], PENDING), (["workflow_dispatch"], GREEN)])
def test_count_events_adds_an_event(world, hub, events, expected):
    options = {"count_events": events} if events else {}
    hub.configure(plan("ci / a", **options), ci=workflow("ci", ["a"], "workflow_dispatch"))
    hub.open_pull_request().start_run(event="workflow_dispatch").play()
    assert shown(world, hub) == expected


def test_an_added_event_is_a_lane_of_its_own(world, hub):
    ci = workflow("ci", ["a"], ["pull_request", "workflow_dispatch"])
    hub.configure(plan("ci / a", count_events=["workflow_dispatch"]), ci=ci)
    pull = hub.open_pull_request()
    pull.run().play(a="failure")
    pull.start_run(event="workflow_dispatch").play()
    assert shown(world, hub) == RED


def test_a_push_of_the_commit_to_another_branch_never_touches_the_guard(world, hub, opened):
    pull = opened(on=BOTH, max_attempts=2)
    pull.run(event="push").play()
    pull.run().play()
    hub.push("backup", to=pull.sha)
    pull.run(event="push").play(a="failure")
    world.tick(5)
    assert (world.event_types("guard"), hub.reruns) == (["guard.passed"], [])


def test_a_push_to_a_branch_with_the_name_of_a_forks_does_not_count(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"], "push"))
    pull = hub.open_pull_request(owner="stranger")
    hub.push(pull.branch, to=pull.sha)
    pull.run(event="push").play()
    assert shown(world, hub) == PENDING


def test_a_push_run_counts_only_once_its_branch_has_a_pull_request(world, hub):
    hub.configure(ci=workflow("ci", ["a"], "push"))
    hub.push("topic")
    world.plan("ci / a")
    hub.run(event="push").play()
    assert shown(world, hub) == PENDING
    hub.open_pull_request()
    assert shown(world, hub) == GREEN


def test_a_merge_group_counts_only_its_own_event(world, hub, opened, either_order):
    group = opened(on=["push", "merge_group"]).enqueue()
    with either_order():
        group.run(event="push").play(a="failure")
        group.run().play()
    assert shown(world, hub, group.sha) == GREEN


# In a lane, the latest execution that really ran counts.


@pytest.mark.parametrize(
    ("earlier", "later", "expected"), [("failure", "success", GREEN), ("success", "failure", RED)]
)
def test_a_rerun_of_an_older_run_is_the_latest(
    world, hub, opened, either_order, earlier, later, expected
):
    pull = opened()
    first = pull.run()
    with either_order():
        first.play(a=earlier)
        pull.start_run().play(a=earlier)
        first.rerun()
        first.play(a=later)
    assert shown_soon(world, hub) == expected


def test_a_skip_does_not_replace_a_running_job(world, hub, opened, either_order):
    pull = opened(on=ON_LABELS, allow_skip=True)
    first = pull.run()
    with either_order():
        first.begin("a")
        pull.label()
        pull.run().play(a="skipped")
    assert shown(world, hub) == PENDING
    first.play(a="failure")
    assert shown(world, hub) == RED


def test_a_skip_does_not_replace_the_job_that_its_run_cancelled(world, hub, either_order):
    jobs = {"a": {"if": "github.event.action != 'labeled'"}}
    hub.configure(plan(MAY_SKIP), ci=workflow("ci", jobs, ON_LABELS, group="${{ github.ref }}"))
    pull = hub.open_pull_request()
    with either_order():
        pull.run().begin("a")
        pull.label()
        pull.run().play(a="skipped")
    assert shown(world, hub) == RED
    assert "success" not in hub.ever_shown()


@pytest.mark.parametrize("clears", [True, False])
def test_only_skip_clears_lets_a_skip_replace_a_failure(world, hub, opened, either_order, clears):
    pull = opened(on=ON_LABELS, allow_skip=True, **{"skip_clears": True} if clears else {})
    pull.run().play(a="skipped")
    with either_order():
        pull.label("do-not-merge")
        pull.run().play(a="failure")
        pull.unlabel("do-not-merge")
        pull.run().play(a="skipped")
    assert shown_soon(world, hub) == (GREEN if clears else RED)
    assert says(world, hub, "skip_clears") is not clears


def test_skip_clears_does_not_extend_to_a_skip_that_a_failure_caused(world, hub, opened):
    pull = opened(AFTER_SETUP, allow_skip=True, skip_clears=True)
    pull.run().play(a="failure")
    pull.start_run().play(setup="failure")
    assert shown(world, hub) == RED
    assert world.guard()["failed"] == ["ci / a"]


def test_a_later_run_replaces_one_that_could_not_start(world, hub, opened, either_order):
    pull = opened()
    with either_order():
        pull.run().end("startup_failure")
        pull.start_run().play()
    assert shown_soon(world, hub) == GREEN


# A run in progress holds open what it may still change.


def test_a_failure_is_not_final_while_a_later_run_may_repeat_the_job(world, hub, opened):
    pull = opened(AFTER_SETUP)
    pull.run().play(a="failure")
    later = pull.start_run()
    later.begin("setup")
    assert shown(world, hub) == PENDING
    later.play(a="skipped")
    assert shown(world, hub) == RED


def test_a_job_that_has_passed_does_not_wait_for_the_rest_of_its_run(world, hub, opened):
    run = opened(["a", "slow"]).run()
    run.begin("slow")
    run.finish("a")
    assert shown(world, hub) == GREEN


# A skip that a failure may have caused does not pass.


def test_a_skip_is_decided_only_once_its_run_has_ended(world, hub, opened):
    run = opened(["a", "slow"], allow_skip=True).run()
    run.skip("a")
    assert shown(world, hub) == PENDING
    run.play()
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize("lost", [False, True], ids=["late", "lost"])
def test_a_skip_that_is_heard_of_before_its_cause_never_passes(world, hub, opened, lost):
    run = opened(AFTER_SETUP, allow_skip=True).run()
    run.begin("setup")
    with hub.webhooks.held() as waiting:
        run.finish("setup", "failure")
        run.end()
        failure = waiting.pop(0)
    if not lost:
        hub.webhooks.send(failure)
    assert shown(world, hub) == RED
    assert "guard.passed" not in world.event_types()


@pytest.mark.parametrize("conclusion", ["failure", "cancelled"])
def test_a_failure_reaches_a_skip_through_other_jobs(world, hub, opened, conclusion):
    jobs = {"setup": {}, "build": {"needs": "setup"}, "a": {"needs": ["build"]}}
    opened(jobs, allow_skip=True).run().play(setup=conclusion)
    assert shown(world, hub) == RED


@pytest.mark.parametrize("excuse", ["allow_failure", "override"])
def test_excusing_a_failure_does_not_excuse_what_it_kept_from_running(world, hub, excuse):
    setup = {"name": "ci / setup", "allow_failure": excuse == "allow_failure"}
    hub.configure(plan(setup, MAY_SKIP), ci=workflow("ci", AFTER_SETUP))
    hub.open_pull_request().run().play(setup="failure")
    if excuse == "override":
        world.post("override-job", job_name="ci / setup", reason="A known flake")
    assert (shown(world, hub), world.guard()["failed"]) == (RED, ["ci / a"])
    assert "ci / a" in hub.summary
    world.post("override-job", job_name="ci / a", reason="Run by hand")
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize("jobs", [["other", "a"], ["a", "other"]])
def test_without_the_file_any_failure_may_have_caused_a_skip(world, hub, jobs):
    hub.configure(plan(MAY_SKIP))
    hub.actions.require("ci", workflow("ci", jobs))
    hub.open_pull_request().run().play(a="skipped", other="failure")
    assert shown(world, hub) == RED
    assert "other" in notes_on(world, "ci / a")


# Twins.


def test_twins_pass_once_each_has(world, hub, opened, either_order):
    run = opened({"first": {"name": "a"}, "second": {"name": "a"}}).run()
    with either_order():
        run.queue("first")
        run.queue("second")
        run.play(second="failure")
    assert shown(world, hub) == RED
    with either_order():
        run.rerun_failed()
        run.play()
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize("failing", ["first", "second"])
def test_two_names_that_are_cut_to_one_must_both_pass(world, hub, failing):
    names = {key: "x" * 110 + key for key in ("first", "second")}
    ci = workflow("ci", {key: {"name": name} for key, name in names.items()})
    hub.configure(plan(*(f"ci / {name}" for name in names.values())), ci=ci)
    run = hub.open_pull_request().run()
    run.queue("second")
    run.play({failing: "failure"})
    assert shown(world, hub) == RED
    run.rerun_failed()
    run.play()
    assert shown(world, hub) == GREEN


# Retries are spent only by retries.


def test_further_runs_spend_no_retries(world, hub, opened):
    pull = opened(max_attempts=2)
    pull.run().play()
    pull.start_run().play()
    run = pull.start_run().play(a="failure")
    assert (hub.reruns, run.attempt) == (["job"], 2)
    run.play()
    assert shown(world, hub) == GREEN


def test_a_skip_is_never_retried(world, hub, opened):
    opened(max_attempts=3).run().play(a="skipped")
    world.tick(5)
    assert (shown(world, hub), hub.reruns) == (RED, [])


def test_a_run_that_does_not_count_is_never_retried(world, hub, opened):
    pull = opened(on=["pull_request", "workflow_dispatch"], max_attempts=3)
    pull.start_run(event="workflow_dispatch").play(a="failure")
    world.tick(5)
    assert (shown(world, hub), hub.reruns) == (PENDING, [])


def test_a_cancelled_run_is_retried_only_after_a_pause(world, hub, opened):
    run = opened(max_attempts=2).run()
    run.begin("a")
    run.cancel()
    assert (shown(world, hub), hub.reruns) == (PENDING, [])
    world.tick(2)
    assert run.attempt == 2
    run.play()
    assert (shown(world, hub), len(hub.reruns)) == (GREEN, 1)


def test_a_retry_never_cancels_the_other_copy(world, hub):
    ci = workflow("ci", ["a"], BOTH, group="${{ github.head_ref || github.ref_name }}")
    hub.configure(plan({"name": "ci / a", "max_attempts": 2}), ci=ci)
    hub.push("topic")
    hub.run(event="push").begin("a")
    run = hub.open_pull_request().run()
    run.begin("a")
    world.tick(5)
    assert hub.reruns == []
    run.play()
    assert shown(world, hub) == GREEN
