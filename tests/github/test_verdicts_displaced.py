"""A run that `cancel-in-progress` cancels for another run of the same commit."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, shown, shown_soon
from tests.support.github import HANGS, NO_RUNNER, alls_green, call, one_line_plan, plan, workflow

IN_MEMORY = pytest.mark.parametrize("backend", ["memory"])
EITHER_LISTING = pytest.mark.parametrize("unstarted", ["cancelled", "skipped"])
TYPES = ["opened", "synchronize", "reopened", "labeled", "ready_for_review"]
DEPLOY = {"needs": "test", "if": "github.ref == 'refs/heads/main'"}
MATRIX = {"strategy": {"matrix": {"os": ["linux", "mac"]}}}
BOT = "renovate[bot]"


def cancelling(jobs, types=TYPES, name="ci"):
    on = {"pull_request": {"types": types}}
    return workflow(name, jobs, on, group="${{ github.workflow }}-${{ github.ref }}")


def opened(hub, jobs, **how):
    hub.configure(one_line_plan(), ci=cancelling(jobs))
    return hub.open_pull_request(**how)


@EITHER_LISTING
@pytest.mark.parametrize("event", ["label", "mark_ready"])
def test_a_job_that_runs_only_on_main_is_not_missed_from_a_displaced_run(
    world, hub, either_order, event, unstarted
):
    hub.actions.unstarted = unstarted
    pull = opened(hub, {"test": {}, "deploy": DEPLOY}, draft=event == "mark_ready")
    with either_order():
        pull.run().begin("test")
        getattr(pull, event)()
    assert shown(world, hub) == PENDING
    assert pull.run().play().conclusions == {"test": "success", "deploy": "skipped"}
    assert shown_soon(world, hub) == GREEN
    assert "failure" not in hub.ever_shown()


@IN_MEMORY
def test_the_run_that_displaced_another_can_still_fail(world, hub):
    pull = opened(hub, {"test": {}, "deploy": DEPLOY})
    pull.run().begin("test")
    pull.label()
    pull.run().play(test="failure")
    assert (shown_soon(world, hub), world.guard()["failed"]) == (RED, ["ci / test"])


@IN_MEMORY
@EITHER_LISTING
@pytest.mark.parametrize("running", ["changes", "test"])
def test_a_job_that_a_path_filter_skips_is_not_missed_from_a_displaced_run(
    world, hub, running, unstarted
):
    hub.actions.unstarted = unstarted
    changes = {
        "outputs": {"docs": "${{ steps.filter.outputs.docs }}"},
        "steps": [{"id": "filter", "uses": "dorny/paths-filter@v3"}],
    }
    docs = {"needs": ["changes", "test"], "if": "needs.changes.outputs.docs == 'true'"}
    pull = opened(hub, {"changes": changes, "test": {}, "docs": docs})
    pull.run().begin(running)
    pull.label()
    assert pull.run().give_outputs("changes", docs="false").play().conclusions["docs"] == "skipped"
    assert shown_soon(world, hub) == GREEN


@pytest.mark.parametrize("had_begun", [True, False], ids=["while it ran", "with no job"])
def test_a_test_that_the_labels_run_skips_by_its_action_is_owed_until_one_rerun(
    world, hub, had_begun
):
    """apache/datafusion-comet#5842"""
    pull = opened(hub, {"lint": {}, "test": {"if": "github.event.action != 'labeled'"}})
    first = pull.run()
    if had_begun:
        first.begin("test")
    pull.label()
    assert pull.run().play().conclusions["test"] == "skipped"
    assert shown_soon(world, hub) == RED
    assert "success" not in hub.ever_shown()
    hub.press("Re-run failed")
    assert first.play().conclusions["test"] == "success"
    assert shown_soon(world, hub) == GREEN


@IN_MEMORY
def test_a_matrix_that_a_label_turns_off_is_not_missed_from_the_run_that_it_displaced(world, hub):
    unless_labelled = {"if": "!contains(github.event.pull_request.labels.*.name, 'no-tests')"}
    pull = opened(hub, {"lint": {}, "test": MATRIX | unless_labelled})
    for leg in "test (linux)", "test (mac)":
        pull.run().begin(leg)
    pull.label("no-tests")
    assert pull.run().play().conclusions == {"lint": "success", "test": "skipped"}
    assert shown_soon(world, hub) == GREEN


@IN_MEMORY
@pytest.mark.parametrize(("author", "expected"), [(BOT, GREEN), ("octocat", RED)])
def test_a_skip_by_the_actor_answers_only_for_a_displaced_run_of_the_same_actor(
    world, hub, author, expected
):
    with hub.acting(author):
        pull = opened(hub, {"test": {"if": f"github.actor != '{BOT}'"}})
    with hub.acting(BOT):
        pull.label()
    assert pull.run().play().conclusions == {"test": "skipped"}
    assert shown_soon(world, hub) == expected


@IN_MEMORY
def test_two_labels_at_once_leave_nothing_owed_by_a_workflow_that_only_labels_start(world, hub):
    bench = cancelling({"a": {"if": "github.event.label.name == 'bench'"}}, ["labeled"], "bench")
    hub.configure(one_line_plan(), ci=workflow("ci", ["test"]), bench=bench)
    pull = hub.open_pull_request()
    pull.run().play()
    pull.label("bug")
    pull.label("docs")
    assert pull.run("bench").play().conclusions == {"a": "skipped"}
    assert shown_soon(world, hub) == GREEN


@IN_MEMORY
def test_a_summary_job_that_fails_as_its_run_is_displaced_is_no_failure(world, hub):
    pull = opened(hub, {"test": {}, "deploy": DEPLOY, "green": alls_green("test")})
    first = pull.run()
    first.begin("test")
    pull.label()
    assert first.play().conclusions["green"] == "failure"
    pull.run().play()
    assert shown_soon(world, hub) == GREEN
    assert "failure" not in hub.ever_shown()


@IN_MEMORY
def test_a_failure_from_before_the_displacement_is_not_cleared_by_a_skip(world, hub):
    unless_labelled = {"if": "!contains(github.event.pull_request.labels.*.name, 'no-tests')"}
    pull = opened(hub, {"lint": {}, "test": unless_labelled})
    pull.run().finish("test", "failure")
    pull.run().begin("lint")
    pull.label("no-tests")
    pull.run().play()
    assert (shown_soon(world, hub), world.guard()["failed"]) == (RED, ["ci / test"])


@IN_MEMORY
@pytest.mark.parametrize("file", [one_line_plan(), plan("ci / test")], ids=["all", "named"])
class TestWithAPushCopy:
    @pytest.mark.parametrize("minutes", [3, 30])
    @pytest.mark.parametrize("group", [None, "${{ github.ref }}"], ids=["no group", "own group"])
    @pytest.mark.parametrize("copy_ends", ["before", "after"])
    def test_a_job_that_hits_its_timeout_fails_although_the_copy_passes(
        self, world, hub, file, minutes, group, copy_ends
    ):
        jobs = {"test": {"timeout-minutes": minutes}}
        hub.configure(file, ci=workflow("ci", jobs, ["push", "pull_request"], group=group))
        pull = hub.open_pull_request()
        run, copy = pull.run(), pull.run(event="push")
        run.begin("test")
        if copy_ends == "before":
            copy.play()
        run.play(test=HANGS)
        if copy_ends == "after":
            copy.play()
        assert (shown_soon(world, hub), world.guard()["failed"]) == (RED, ["ci / test"])

    def test_a_job_that_is_cancelled_by_hand_fails_although_the_copy_passes(self, world, hub, file):
        hub.configure(file, ci=workflow("ci", ["test"], ["push", "pull_request"]))
        pull = hub.open_pull_request()
        pull.run().begin("test")
        pull.run().cancel()
        pull.run(event="push").play()
        assert shown_soon(world, hub) == RED

    def test_a_copy_that_the_pull_requests_run_displaces_is_not_missed(self, world, hub, file):
        group = "${{ github.head_ref || github.ref_name }}"
        hub.configure(file, ci=workflow("ci", ["test"], ["push", "pull_request"], group=group))
        hub.push("topic")
        copy = hub.run(event="push")
        copy.begin("test")
        hub.open_pull_request().run().play()
        assert (copy.conclusion, shown_soon(world, hub)) == ("cancelled", GREEN)


def test_ready_displaces_a_run_whose_setup_reads_the_draft_and_a_path_skips_a_job(world, hub):
    reads_draft = {"if": "github.event.pull_request.draft", "run": "make decide"}
    jobs = {
        "setup": {"steps": [reads_draft]},
        "test": {"needs": "setup"},
        "docs": {"needs": "setup"},
    }
    on = {"pull_request": {"types": ["opened", "synchronize", "ready_for_review"]}}
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, on, group="${{ github.ref }}"))
    pull = hub.open_pull_request(draft=True)
    pull.run().begin("setup")
    pull.mark_ready()
    pull.run().play(docs="skipped")
    assert shown(world, hub) == GREEN


@IN_MEMORY
def test_a_run_that_only_a_timeout_cancelled_is_not_paid_for_by_its_push_copy(world, hub):
    jobs = {"build": {"timeout-minutes": 1}, "test": {"needs": "build"}}
    ci = workflow("ci", jobs, ["pull_request", "push"], group="${{ github.ref }}")
    hub.configure(one_line_plan(rules=[{"jobs": "ci / build", "allow_failure": True}]), ci=ci)
    pull = hub.open_pull_request()
    pull.run().play(build=HANGS)
    pull.run(event="push").play()
    assert (shown_soon(world, hub), world.guard()["failed"]) == (RED, ["ci / test"])


@IN_MEMORY
def test_an_older_runs_skip_does_not_pay_for_a_labels_displaced_run(world, hub):
    test = {"if": "contains(github.event.pull_request.labels.*.name, 'full')"}
    on, group = {"pull_request": {"types": TYPES}}, "${{ github.ref }}"
    ci = workflow("ci", {"build": {}, "test": test}, on, group=group, cancel_in_progress=False)
    hub.configure(one_line_plan(), ci=ci)
    pull = hub.open_pull_request()
    first = pull.run().play()
    pull.label("docs")
    second = pull.run()
    second.begin("build")
    pull.label("full")
    first.rerun()  # It takes the place of the run that waits behind the second.
    second.play()
    first.play()
    assert (shown_soon(world, hub), world.guard()["failed"]) == (RED, ["ci / test"])


@IN_MEMORY
def test_one_press_repeats_each_run_before_it_gives_up_on_a_missing_one(world, hub):
    on = {"push": None, "pull_request": {"types": TYPES}}
    jobs = {"lint": {}, "test": MATRIX | {"if": "github.event.action != 'labeled'"}}
    named = plan("ci / test (linux)", "ci / test (mac)")
    hub.configure(named, ci=workflow("ci", jobs, on, group="${{ github.ref }}"))
    pull = hub.open_pull_request()
    first, pushed = pull.run(), pull.run(event="push")
    pull.label("one")
    displaced = pull.run()
    pull.label("two")
    pull.run().play()
    pushed.play({"test (mac)": "failure"})
    assert shown_soon(world, hub) == RED
    hub.press("Re-run failed")
    with hub.webhooks.lost("workflow_job"):
        displaced.play()
        first.begin("test (mac)")
    first.finish("test (linux)")
    assert shown_soon(world, hub) == PENDING
    first.play()
    pushed.play()
    assert shown_soon(world, hub) == GREEN


@IN_MEMORY
def test_a_rerun_that_hangs_is_not_displaced_as_its_first_attempt_was(world, hub):
    inner = workflow("inner", {"test": {"timeout-minutes": 10}}, "workflow_call")
    hub.configure(one_line_plan(), ci=cancelling({"x": call("inner"), "lint": {}}), inner=inner)
    pull = hub.open_pull_request()
    first = pull.run()
    first.begin("lint")
    first.begin("x/test")
    pull.label()
    pull.run().play()
    assert shown_soon(world, hub) == GREEN
    first.rerun_job("x/test")
    first.play({"x/test": HANGS})
    assert (shown_soon(world, hub), world.guard()["failed"]) == (RED, ["ci / x / test"])


@IN_MEMORY
def test_a_displaced_push_owes_nothing_that_needs_a_pull_requests_label(world, hub):
    test = {"if": "contains(github.event.pull_request.labels.*.name, 'full')"}
    deploy = {"needs": "test", "if": "github.event_name == 'push'"}
    jobs, group = {"lint": {}, "test": test, "deploy": deploy}, "one for both"
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, ["push", "pull_request"], group=group))
    pull = hub.open_pull_request()
    assert pull.run(event="push").conclusion == "cancelled"
    pull.run().play()
    assert shown_soon(world, hub) == GREEN


def calling(limit, group=None):
    """`ci` has no `concurrency` of its own, and a label's run skips its call."""
    jobs = {"x": call("inner") | {"if": "!github.event.label"}, "lint": {}}
    inner = {"quick": {"timeout-minutes": 1}, "test": {"timeout-minutes": limit}}
    return {
        "ci": workflow("ci", jobs, {"pull_request": {"types": TYPES}}),
        "inner": workflow("inner", inner, "workflow_call", group=group),
    }


@IN_MEMORY
@pytest.mark.parametrize(
    "files",
    [calling(10), calling(10, "a group"), calling("${{ vars.limit || 10 }}", "a group")],
    ids=["no concurrency", "a known limit", "an unknown limit"],
)
def test_a_called_job_that_times_out_as_a_run_starts_is_not_paid_by_an_earlier_pass(
    world, hub, files
):
    hub.configure(one_line_plan(), **files)
    pull = hub.open_pull_request()
    pull.run().play()
    hanging = pull.start_run()
    hanging.finish("x/quick")
    hanging.begin("x/test")
    world.tick(9.5)
    pull.label()
    hanging.play({"x/test": HANGS})
    pull.run().play()
    assert (shown_soon(world, hub), world.guard()["failed"]) == (RED, ["ci / x / test"])


@IN_MEMORY
@pytest.mark.parametrize(("limit_on_main", "expected"), [(60, GREEN), (10, RED)])
def test_a_called_jobs_limit_is_that_of_the_merged_file(world, hub, limit_on_main, expected):
    hub.configure(one_line_plan(), **calling(30, "a group"))
    hub.push("topic", start="main")
    hub.configure(one_line_plan(), **calling(limit_on_main, "a group"))
    pull = hub.open_pull_request()
    pull.run().play()
    cancelled = pull.start_run()
    cancelled.finish("x/quick")
    cancelled.finish("lint")
    cancelled.begin("x/test")
    world.tick(10)
    pull.label()
    cancelled.cancel()
    pull.run().play()
    assert shown_soon(world, hub) == expected


@IN_MEMORY
def test_a_labels_skip_does_not_undo_what_the_push_copy_has_paid(world, hub):
    on = {"push": None, "pull_request": {"types": TYPES}}
    jobs = {"test": {"if": "github.event.action != 'labeled'"}, "lint": {}}
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, on, group="one for both"))
    pull = hub.open_pull_request()
    pull.run(event="push").rerun()
    pull.run(event="push").play()
    assert (pull.run().conclusion, shown_soon(world, hub)) == ("cancelled", GREEN)
    pull.label()
    pull.run().play()
    assert shown_soon(world, hub) == GREEN


@IN_MEMORY
def test_a_leg_that_fail_fast_cancelled_does_not_hide_which_lane_displaced_its_run(world, hub):
    on = {"push": None, "pull_request": {"types": TYPES}}
    jobs = {"test": MATRIX | {"if": f"github.actor != '{BOT}'"}, "lint": {}}
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, on, group="${{ github.ref }}"))
    pull = hub.open_pull_request()
    pull.run().begin("test (linux)")
    pull.run().finish("test (mac)", NO_RUNNER)
    world.tick(1)
    with hub.acting(BOT):
        pull.label()
    pull.run().play()
    pull.run(event="push").play()
    assert shown_soon(world, hub) == RED


def pushed_into_a_shared_group(hub, jobs, **keys):
    on, group = ["push", "pull_request"], "${{ github.head_ref || github.ref_name }}"
    hub.configure(one_line_plan(**keys), ci=workflow("ci", jobs, on, group=group))
    hub.push("topic")
    return hub.run("ci", "push")


@IN_MEMORY
def test_a_displaced_run_may_end_late_as_its_summary_waits_for_a_runner(world, hub):
    push = pushed_into_a_shared_group(hub, {"test": {}, "all": alls_green("test")})
    push.queue("test")
    pull = hub.open_pull_request()
    push.queue("all")
    world.tick(7)
    push.play()
    pull.run().play()
    assert shown(world, hub) == GREEN


@IN_MEMORY
def test_an_earlier_timeout_does_not_date_the_displacement(world, hub):
    jobs = {"test": {}, "slow": {"timeout-minutes": 2}}
    push = pushed_into_a_shared_group(hub, jobs, rules=[{"jobs": "*slow", "allow_failure": True}])
    push.begin("test")
    push.finish("slow", HANGS)
    world.tick(1)
    hub.open_pull_request().run().play()
    assert shown(world, hub) == GREEN


@IN_MEMORY
def test_a_run_stays_displaced_when_a_partial_rerun_of_it_fails(world, hub):
    on = {"pull_request": {"types": TYPES}, "workflow_dispatch": None}
    file = one_line_plan(rules=[{"jobs": "ci / flaky", "allow_failure": True}])
    hub.configure(file, ci=workflow("ci", ["flaky", "test"], on, group="a group"))
    pull = hub.open_pull_request()
    pull.run().play()
    pull.label()
    displaced = pull.run()
    displaced.begin("flaky")
    displaced.begin("test")
    hub.start_run("ci", "workflow_dispatch", "topic").play()
    displaced.rerun_job("flaky")
    assert displaced.play(flaky="failure").conclusion == "failure"
    assert shown_soon(world, hub) == GREEN
