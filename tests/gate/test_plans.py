"""Planning twice: repeats, gaps filled in, conflicts and replacement."""

import pytest


def test_the_same_plan_again_writes_nothing(world):
    world.plan("a", "b", pr=1, author="dash")
    world.settle()
    assert world.cost(lambda: world.plan("b", "a", expect=200))["writes"] == 0
    assert (world.guard()["pr_num"], world.guard()["author"]) == (1, "dash")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stages": {"s": ["a", "b", "c"]}}, 'stage "s" adds "c"'),
        ({"stages": {"s": ["a"]}}, 'stage "s" drops "b"'),
        ({"stages": {"s": ["a", {"name": "b", "allow_failure": True}]}}, 'options of "b"'),
        ({"stages": {"t": ["a", "b"]}}, 'planned as "s", not "t"'),
        ({"pr": 2}, "pr: planned as 1, not 2"),
        ({"fail_fast": True}, "fail_fast: planned as False, not True"),
    ],
)
def test_a_different_plan_is_a_conflict_that_names_the_difference(memory_world, change, message):
    plan = {"stages": {"s": ["a", "b"]}, "pr": 1}
    before = memory_world.plan(**plan)
    assert message in memory_world.plan(expect=409, **plan | change)["error"]
    assert memory_world.guard() == before


def test_an_unknown_job_list_holds_the_gate_until_it_is_filled_in(world):
    gap = {"build": ["a"], "test": None}
    world.plan(stages=gap)
    world.report("a")
    world.report("b")
    assert world.guard()["reason"] == 'Waiting for the list of jobs of stage "test".'
    guard = world.plan(stages={"build": None, "test": ["b"]}, expect=200)
    assert (guard["verdict"], guard["unplanned_jobs"]) == ("passed", [])
    assert world.plan(stages=gap, expect=200)["verdict"] == "passed"
    assert [event["stage"] for event in world.events("stage.started")] == ["build", "test"]


def test_an_unknown_job_list_times_out_and_can_still_be_filled_in(world):
    world.plan(stages={"test": None})
    world.tick()
    assert world.guard()["reason"] == 'Timed out waiting for the list of jobs of stage "test".'
    assert world.plan(stages={"test": ["a"]}, expect=200)["verdict"] == "pending"


def test_filling_in_cannot_repeat_a_name_or_leave_no_job(memory_world):
    memory_world.plan(stages={"one": ["a"], "two": None})
    assert '"a"' in memory_world.plan(stages={"one": None, "two": ["a"]}, expect=400)["error"]
    memory_world.plan(stages={"one": [], "two": None}, sha="b" * 40)
    memory_world.plan(stages={"one": None, "two": []}, sha="b" * 40, expect=400)


def test_replacing_a_plan_recomputes_the_verdict_and_asks_for_new_jobs(world):
    world.plan("a", "b", pr=3)
    world.report("a")
    world.report("b", "failure")
    assert world.verdict() == "failed"
    guard = world.plan("a", "c", replace=True, expect=200)
    assert (guard["verdict"], guard["unplanned_jobs"], guard["pr_num"]) == ("pending", ["b"], 3)
    assert [event["jobs"] for event in world.events("jobs")] == [[{"name": "c", "attempt": 1}]]
    assert world.plan("a", replace=True, expect=200)["verdict"] == "passed"


def test_a_stage_whose_list_is_withdrawn_does_not_start_twice(world):
    world.plan("a")
    world.plan(stages={"generic": None}, replace=True, expect=200)
    world.plan("b", expect=200)
    assert world.event_types() == ["stage.started", "jobs.requested"]
