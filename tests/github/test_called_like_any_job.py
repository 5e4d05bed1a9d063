"""A job gets the same verdict, as soon, whether it is in the run's own file or in a called one."""

import pytest

from tests.github.shown import GREEN, RED, shown, shown_soon
from tests.support.github import HANGS, alls_green, call, one_line_plan, plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])
MATRIX = {"strategy": {"matrix": {"os": ["linux", "mac"]}}}
ON = {"pull_request": {"types": ["opened", "synchronize", "labeled"]}}


@pytest.fixture(params=["", "x / ", "x / y / "], ids=["own", "called", "nested"])
def x(request):
    """What GitHub puts before each job's name."""
    return request.param


def opened(hub, x, file, jobs, on=ON, group="${{ github.ref }}", **how):
    files = {}
    for id in x.split(" / ")[-2::-1]:
        files[id], jobs = workflow(id, jobs, "workflow_call"), {id: call(id)}
    hub.configure(file, ci=workflow("ci", jobs, on, group=group), **files)
    return hub.open_pull_request(**how)


def optional(name):
    return one_line_plan(rules=[{"jobs": name, "allow_failure": True}])


def test_a_named_leg_of_a_skipped_matrix_passes_with_allow_skip(world, hub, x):
    jobs = {"lint": {}, "test": MATRIX | {"if": "github.event_name == 'push'"}}
    file = plan(f"ci / {x}lint", {"name": f"ci / {x}test (linux)", "allow_skip": True})
    opened(hub, x, file, jobs).run().play()
    assert shown(world, hub) == GREEN


def test_a_named_job_of_a_skipped_call_passes_with_allow_skip(world, hub, x):
    jobs = {"lint": {}, "z": call("z") | {"if": "github.event_name == 'push'"}}
    hub.configure(z=workflow("z", ["test"], "workflow_call"))
    file = plan(f"ci / {x}lint", {"name": f"ci / {x}z / test", "allow_skip": True})
    opened(hub, x, file, jobs).run().play()
    assert shown(world, hub) == GREEN


def test_a_named_leg_is_owed_behind_a_failure(world, hub, x):
    jobs = {"build": {}, "test": MATRIX | {"needs": "build"}}
    opened(hub, x, plan(f"ci / {x}test (linux)"), jobs).run().play({f"{x}build": "failure"})
    assert shown(world, hub) == RED
    assert f'the failure of "ci / {x}build"' in world.guard()["reason"]


def test_the_job_that_blocked_a_named_leg_is_retried(world, hub, x):
    jobs = {"build": {}, "test": MATRIX | {"needs": "build"}}
    file = plan({"name": f"ci / {x}build", "max_attempts": 2}, f"ci / {x}test (linux)")
    run = opened(hub, x, file, jobs).run().play({f"{x}build": "failure"})
    assert (world.verdict(), run.attempt) == ("pending", 2)


def test_a_job_that_was_skipped_for_a_draft_must_run(world, hub, x):
    jobs = {"lint": {}, "test": {"if": "github.event.pull_request.draft == false"}}
    pull = opened(hub, x, one_line_plan(), jobs, draft=True)
    pull.run().play()
    world.tick(3)
    pull.mark_ready()
    world.tick(11)
    assert shown(world, hub) == RED
    assert "success" not in hub.ever_shown()


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("!contains(github.event.pull_request.labels.*.name, 'no-test')", GREEN),
        ("github.event.label.name != 'no-test'", RED),
    ],
)
def test_a_label_can_switch_off_a_job_that_is_running(world, hub, x, condition, expected):
    pull = opened(hub, x, one_line_plan(), {"lint": {}, "test": {"if": condition}})
    pull.run().begin(f"{x}test")
    pull.label("no-test")
    pull.run().play()
    assert shown_soon(world, hub) == expected


@pytest.mark.parametrize("had_begun", [True, False])
@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("github.event.action != 'labeled'", RED),
        ("contains(github.event.pull_request.labels.*.name, 'full')", GREEN),
        ("github.event_name == 'push'", GREEN),
    ],
)
def test_a_skip_by_a_labels_run_pays_unless_the_label_caused_it(
    world, hub, x, had_begun, condition, expected
):
    pull = opened(hub, x, one_line_plan(), {"lint": {}, "test": {"needs": "lint", "if": condition}})
    if had_begun:
        pull.run().begin(f"{x}lint")
    pull.label("docs")
    pull.run().play()
    assert shown_soon(world, hub) == expected


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("failure()", GREEN),
        ("vars.PUBLISH", GREEN),
        ("github.actor == 'dependabot[bot]'", GREEN),
        ("github.repository == 'acme/fork'", GREEN),
        ("startsWith(github.event.ref, 'refs/tags/')", GREEN),
        ("github.event_name == 'push'", RED),
        ("github.event.pull_request.head.repo.full_name != github.repository", RED),
    ],
)
def test_a_skip_pays_for_the_displaced_push_copy_unless_its_event_caused_it(
    world, hub, x, condition, expected
):
    jobs = {"test": {}, "more": {"needs": "test", "if": condition}}
    shared = "${{ github.head_ref || github.ref_name }}"
    opened(hub, x, one_line_plan(), jobs, ["push", "pull_request"], shared).run().play()
    assert shown_soon(world, hub) == expected


@pytest.mark.parametrize("condition", [{}, {"if": "needs.build.outputs.code == 'true'"}])
def test_a_named_summary_job_does_not_pass_over_what_a_cancellation_skipped(
    world, hub, x, condition
):
    jobs = {"build": {"outputs": {"code": "true"}}, "test": {"needs": "build"} | condition}
    jobs["ok"] = alls_green("build", "test", allowed_skips="test")
    run = opened(hub, x, plan(f"ci / {x}ok"), jobs).run()
    run.begin(f"{x}build")
    run.graph.is_cancelled, run.graph.unstarted = True, "skipped"  # Just as that job ends.
    run.play_jobs()
    assert run.conclusions == {f"{x}build": "success", f"{x}test": "skipped", f"{x}ok": "success"}
    world.tick(1)
    run.end()
    assert shown_soon(world, hub) == RED
    assert "success" not in hub.ever_shown()


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_named_summary_job_need_not_wait_if_its_run_has_gone_on_since_the_skip(
    world, hub, x, has_ended
):
    jobs = {"docs": {"if": "vars.DOCS"}, "ok": alls_green("docs", allowed_skips="docs")}
    jobs |= {"slow": {}, "last": {"needs": "slow", "if": "always()"}}
    run = opened(hub, x, plan(f"ci / {x}ok"), jobs).run()
    run.begin(f"{x}slow")
    if has_ended:
        run.finish(f"{x}slow", minutes=1)
    run.finish(f"{x}ok")
    assert shown(world, hub) == GREEN


def test_a_summary_job_echoes_an_optional_job(world, hub, x):
    jobs = {"test": {}, "e2e": {}, "ok": alls_green("test", "e2e")}
    run = opened(hub, x, optional(f"ci / {x}e2e"), jobs).run().play({f"{x}e2e": "failure"})
    assert (run.conclusions[f"{x}ok"], shown(world, hub)) == ("failure", GREEN)


def test_a_named_summary_job_does_not_vouch_for_a_job_that_timed_out(world, hub, x):
    step = {"if": "contains(needs.*.result, 'failure')", "run": "exit 1"}
    jobs = {
        "test": {"timeout-minutes": 5},
        "ok": {"if": "always()", "needs": "test", "steps": [step]},
    }
    run = opened(hub, x, plan(f"ci / {x}ok"), jobs).run().play({f"{x}test": HANGS})
    assert (run.conclusions[f"{x}ok"], shown(world, hub)) == ("success", RED)


def test_continue_on_error_holds_beside_another_failure(world, hub, x):
    jobs = {"nightly": {"continue-on-error": True}, "e2e": {}, "test": {}}
    run = opened(hub, x, optional(f"ci / {x}e2e"), jobs).run()
    run.play({f"{x}nightly": "failure", f"{x}e2e": "failure"})
    assert shown(world, hub) == GREEN


def test_a_long_name_is_found_under_its_cut_form(world, hub, x):
    """Each part of a called job's name is cut alone."""
    names = ["a" * 98, "b" * 120, "c / " + "d" * 98]
    jobs = {f"job{n}": {"name": name} for n, name in enumerate(names[: 2 if x else 3])}
    opened(hub, x, plan(*(f"ci / {x}{each['name']}" for each in jobs.values())), jobs).run().play()
    assert shown(world, hub) == GREEN
