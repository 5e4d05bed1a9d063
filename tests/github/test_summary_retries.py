"""Retries under a plan that names only a summary job."""

import pytest

from tests.github.shown import GREEN, RED, shown_soon
from tests.support.github import HANGS, NO_RUNNER, alls_green, plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])

JOBS = {"build": {"timeout-minutes": 5}, "test": {"needs": "build"}}
ON_LABELS_TOO = {"pull_request": {"types": ["opened", "synchronize", "labeled"]}}
MATCHING = {"retry_matching": ["ECONNRESET"]}


def opened(hub, jobs, rule=None, **more):
    file = plan({"name": "ci / all", "max_attempts": 2} | (rule or {}), **more)
    hub.configure(file, ci=workflow("ci", jobs, ON_LABELS_TOO, group="${{ github.ref }}"))
    return hub.open_pull_request()


def attempt(world, hub, run, **conclusions):
    """Plays the run's latest attempt, and lets a retry be sent."""
    for job, conclusion in conclusions.items():
        run.finish(job, conclusion, log="Error: read ECONNRESET")
    run.play()
    world.tick(2.5)
    hub.webhooks.flush()


@pytest.mark.parametrize(
    ("rule", "how"), [({}, "failure"), (MATCHING, "failure"), ({"retry_on": "infra"}, HANGS)]
)
@pytest.mark.parametrize("is_displaced", [False, True])
def test_a_failure_that_kept_a_job_from_running_is_retried(world, hub, rule, how, is_displaced):
    pull = opened(hub, JOBS | {"all": alls_green("build", "test")}, rule, retry_budget=1)
    if is_displaced:
        first = pull.run()
        first.begin("build")
        pull.label()
        first.play()
    attempt(world, hub, pull.run(), build=how)
    attempt(world, hub, pull.run())
    assert (shown_soon(world, hub), "failure" in hub.ever_shown()) == (GREEN, False)


@pytest.mark.parametrize("rule", [{}, MATCHING])
def test_so_is_one_that_the_summary_passed_over(world, hub, rule):
    run = opened(hub, JOBS | {"all": alls_green("test", allowed_skips="test")}, rule).run()
    attempt(world, hub, run, build="failure")
    attempt(world, hub, run)
    assert shown_soon(world, hub) == GREEN


def test_the_attempts_are_spent_whichever_job_fails(world, hub):
    run = opened(hub, JOBS | {"all": alls_green("build", "test")}).run()
    attempt(world, hub, run, build="failure")
    attempt(world, hub, run, build="success", test="failure")
    assert (len(hub.reruns), shown_soon(world, hub)) == (1, RED)


def test_jobs_that_are_repeated_one_at_a_time_each_get_their_retry(world, hub):
    run = opened(hub, {"a": {}, "b": {}, "audit": {}, "all": alls_green("a", "b")}).run()
    attempt(world, hub, run, a="failure", b="failure", audit="failure")
    attempt(world, hub, run)
    attempt(world, hub, run)
    assert (hub.reruns, shown_soon(world, hub)) == (["job", "job"], GREEN)


def test_a_lane_whose_attempts_are_spent_is_not_repeated_for_anothers_retry(world, hub):
    jobs = {"test": {}, "all": alls_green("test")}
    file = plan({"name": "ci / all", "max_attempts": 2})
    hub.configure(file, ci=workflow("ci", jobs, ["push", "pull_request"]))
    pull = hub.open_pull_request()
    older, newer = sorted([pull.run(), pull.run(event="push")], key=lambda run: run.id)
    older.play(test="failure")
    for _ in range(2):
        newer.play(test=NO_RUNNER)
        world.tick(2.5)
        hub.webhooks.flush()
    assert (older.attempt, newer.attempt) == (2, 2)


def test_nor_is_one_for_which_the_budget_had_nothing_left(world, hub):
    jobs = {"test": {}, "all": alls_green("test")}
    file = plan({"name": "ci / all", "max_attempts": 2}, retry_budget=1)
    ci = workflow("ci", jobs, ["push", "pull_request"], group="${{ github.ref }}")
    hub.configure(file, ci=ci)
    pull = hub.open_pull_request()
    older, newer = sorted([pull.run(), pull.run(event="push")], key=lambda run: run.id)
    older.play(test=NO_RUNNER)
    newer.play(test=NO_RUNNER)
    world.tick(2.5)
    hub.webhooks.flush()
    assert (older.attempt, newer.attempt) == (2, 1)


def test_a_retry_begins_with_the_displaced_job_that_the_owed_one_needs(world, hub):
    jobs = {
        "decide": {"outputs": {"go": "${{ github.event.action != 'labeled' }}"}},
        "test": {"needs": "decide", "if": "needs.decide.outputs.go == 'true'"},
        "all": alls_green("decide", "test", allowed_skips="test") | {"if": "!cancelled()"},
    }
    pull = opened(hub, jobs)
    first = pull.run()
    first.begin("decide")
    pull.label()
    attempt(world, hub, pull.run())  # It pays for `decide`, and skips `test`.
    attempt(world, hub, first)
    assert (hub.reruns, shown_soon(world, hub)) == (["failed"], GREEN)


@pytest.mark.parametrize("extra", ["actions/checkout@v5", "codecov/codecov-action@v5"])
@pytest.mark.parametrize("max_attempts", [1, 2], ids=["button", "retry"])
def test_a_gate_that_is_no_summary_is_repeated_with_its_failure(world, hub, extra, max_attempts):
    gate = alls_green("build", "test")
    gate["steps"].append({"uses": extra})
    run = opened(hub, JOBS | {"all": gate}, {"max_attempts": max_attempts}).run()
    attempt(world, hub, run, build="failure")
    if max_attempts == 1:
        hub.press("Re-run failed")
        hub.webhooks.flush()
    assert set(run.play().conclusions.values()) == {"success"}
    assert shown_soon(world, hub) == GREEN
