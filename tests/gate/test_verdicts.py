"""How the verdict follows from a plan and its reports."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from presubmit_guard.rules.model.status import Status
from tests.support import REPO, SHA
from tests.support.world import EARLIER, World

FLUTTER = {"engine": ["build"], "fusion": ["test", "lint"]}


def states(world):
    return [stage["state"] for stage in reversed(world.guard()["stages"])]


def test_stages_run_in_order_and_the_guard_is_not_green_between_them(world):
    assert world.plan(stages=FLUTTER, pr=7)["guard_status"] == "New"
    assert world.get("engine-artifacts-ready") == {"status": "pending"}
    world.report("build")
    assert (world.guard()["guard_status"], states(world)) == ("In Progress", ["passed", "running"])
    assert world.get("engine-artifacts-ready") == {"status": "complete"}
    world.report("test")
    assert world.guard()["reason"] == 'Waiting for 1 job: "lint".'
    world.report("lint", "neutral")
    assert world.guard()["guard_status"] == "Succeeded"
    assert [(e["sequence"], e["type"], e.get("stage")) for e in world.events()] == [
        (1, "stage.started", "engine"),
        (2, "stage.passed", "engine"),
        (3, "stage.started", "fusion"),
        (4, "stage.passed", "fusion"),
        (5, "guard.passed", None),
    ]
    assert world.events()[2] == {
        "id": f"{SHA}:acme:mono:3",
        "type": "stage.started",
        "sequence": 3,
        "repo": REPO,
        "sha": SHA,
        "pr": 7,
        "stage": "fusion",
        "jobs": [{"name": "test", "attempt": 1}, {"name": "lint", "attempt": 1}],
    }


def test_a_failed_stage_fails_the_guard_and_starts_no_later_one(world):
    world.plan(stages=FLUTTER)
    world.report("build", "failure")
    guard = world.guard()
    assert (guard["verdict"], guard["failed_jobs"], guard["remaining_jobs"]) == ("failed", 1, 2)
    assert world.event_types() == ["stage.started", "stage.failed", "guard.failed"]
    assert world.get("engine-artifacts-ready") == {"status": "failed"}


@pytest.mark.parametrize(("fail_fast", "verdict"), [(False, "pending"), (True, "failed")])
def test_a_failure_waits_for_the_rest_unless_fail_fast(world, fail_fast, verdict):
    world.plan("a", "b", fail_fast=fail_fast)
    world.report("a", "failure")
    assert world.verdict() == verdict


def test_reports_before_the_plan_show_in_its_answer(world):
    world.report("a")
    world.report("typo", "failure")
    world.settle()
    guard = world.plan(stages={"empty": [], "tests": ["a"]})
    assert (guard["verdict"], guard["unplanned_jobs"]) == ("passed", ["typo"])


def test_an_allowed_failure_is_shown_but_neither_awaited_nor_counted(world):
    world.plan("a", {"name": "flaky", "allow_failure": True})
    world.report("a")
    world.tick()
    assert (world.verdict(), world.jobs()["flaky"]) == ("passed", "Neutral")
    world.report("flaky", "failure")
    assert (world.guard()["failed_jobs"], world.jobs()["flaky"]) == (0, "Neutral")
    assert world.event_types("guard") == ["guard.passed"]


def test_the_worse_of_two_final_statuses_holds_and_a_retry_needs_its_number(world):
    world.plan("a")
    assert [world.report("a", s) for s in ("success", "success", "failure")] == [
        "applied",
        "duplicate",
        "applied",
    ]
    answer = world.post("report-job", job_name="a", status="success")
    assert answer["outcome"] == "stale"
    assert "higher `attempt`" in answer["detail"]
    assert world.verdict() == "failed"
    world.report("a", "running", 2)
    assert world.verdict() == "pending"
    world.report("a", "success", 2)
    assert world.report("a", "failure", 1) == "stale"
    assert world.event_types("guard") == ["guard.failed", "guard.reopened", "guard.passed"]


def test_a_reopened_early_stage_does_not_start_the_next_one_twice(world):
    world.plan(stages=FLUTTER)
    world.report("build")
    world.settle()
    world.report("build", "running", 2)
    assert states(world) == ["running", "waiting"]
    world.report("build", "success", 2)
    assert [event["stage"] for event in world.events("stage.started")] == ["engine", "fusion"]


def test_runs_without_numbers_are_ordered_by_their_start(world):
    world.plan("a")
    world.report("a", "success", run_id="late", run_start_time=EARLIER + 200)
    assert world.report("a", "cancelled", run_id="early", run_start_time=EARLIER + 100) == "stale"
    attempts = world.get("get-presubmit-job", job_name="a")
    assert [(a["attempt_number"], a["status"]) for a in attempts] == [
        (2, "Succeeded"),
        (1, "Cancelled"),
    ]
    assert world.verdict() == "passed"


NAMES = ["a", "b", "c", "d"]
RULES = st.fixed_dictionaries(
    {"allow_failure": st.booleans(), "allow_skip": st.booleans(), "max_attempts": st.integers(1, 3)}
)
REPORTS = st.lists(
    st.tuples(st.sampled_from([*NAMES, "typo"]), st.sampled_from(Status), st.integers(1, 3))
    | st.tuples(st.sampled_from(NAMES), st.just(Status.SUCCEEDED), st.just(3)),
    max_size=14,
)


@given(st.tuples(*[RULES] * 4), st.booleans(), st.booleans(), REPORTS, st.data())
def test_any_order_and_repetition_gives_the_same_guard(rules, fail_fast, by_run, reports, data):
    jobs = [{"name": name} | rule for name, rule in zip(NAMES, rules, strict=True)]

    def outcome(steps):
        world = World()
        for step in steps:
            if step == "plan":
                world.plan(stages={"one": jobs[:2], "two": jobs[2:]}, fail_fast=fail_fast)
            elif step == "pass":
                world.settle()
            elif by_run:
                world.report(
                    step[0], step[1], run_id=f"r{step[2]}", run_start_time=EARLIER + step[2]
                )
            else:
                world.report(*step)
        guard = world.guard()
        counted = [guard[key] for key in ("verdict", "remaining_jobs", "failed_jobs")]
        return counted, guard["unplanned_jobs"], world.jobs(), states(world)

    repeats = data.draw(st.lists(st.sampled_from(reports), max_size=6)) if reports else []
    shuffled = data.draw(st.permutations(["plan", *reports, *repeats, *["pass"] * 6]))
    assert outcome(shuffled) == outcome(["plan", *reports])
