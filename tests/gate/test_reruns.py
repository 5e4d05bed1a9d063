"""Re-runs, automatic retries, overrides and deadlines."""

from presubmit_guard.rules import limits
from tests.support.world import EARLIER


def requested(world):
    return [(j["name"], j["attempt"]) for e in world.events("jobs.requested") for j in e["jobs"]]


def test_a_rerun_shows_at_once_and_is_safe_to_repeat(world):
    world.plan("a", "b")
    world.report("a", "failure")
    world.report("b")
    for _ in range(2):
        answer = world.post("rerun-failed-job", job_name="a")
        assert answer == {"builder": "a", "status": "rescheduled", "attempt": 2}
        assert world.get("get-presubmit-guard")["waiting_for"] == ["a"]
    assert requested(world) == [("a", 2)]
    assert "passed" in world.post("rerun-failed-job", 409, job_name="b")["error"]
    world.post("rerun-failed-job", 404, job_name="typo")


def test_an_unfinished_job_gets_no_further_attempt(world):
    world.plan("a")
    world.report("a", "running")
    assert world.post("rerun-failed-job", job_name="a")["attempt"] == 1
    assert requested(world) == []


def test_rerunning_all_uses_the_newest_guard_of_a_pull_request(world):
    names = [f"j{n}" for n in range(30)]
    world.plan("old", sha="b" * 40, pr=5)
    world.clock.now += 1
    world.plan(*names, "fine", pr=5)
    world.post("rerun-all-failed-jobs", 400, sha=None, pr=5)
    for name in names:
        world.report(name, "failure")
    for _ in range(2):
        results = world.post("rerun-all-failed-jobs", sha=None, pr=5)["results"]
        assert [(each["builder"], each["attempt"]) for each in results] == [(n, 2) for n in names]
    assert requested(world) == [(name, 2) for name in names]


def test_a_result_that_lands_during_a_rerun_wins(world):
    world.plan("a")
    world.tick()
    world.store.after("sum", lambda: world.report("a"))
    world.post("rerun-failed-job", 409, job_name="a")
    assert world.verdict() == "passed"


def test_a_new_run_takes_the_place_of_a_requested_attempt(world):
    world.plan("a")
    world.report("a", "failure", run_id="2", run_start_time=EARLIER + 2)
    world.post("rerun-failed-job", job_name="a")
    world.report("a", "success", run_id="1", run_start_time=EARLIER + 1)
    assert world.verdict() == "pending"
    world.report("a", "success", run_id="3", run_start_time=EARLIER + 3)
    assert world.verdict() == "passed"
    assert len(world.get("get-presubmit-job", job_name="a")) == 3


def test_attempts_run_out(memory_world):
    memory_world.plan("a")
    memory_world.report("a", "failure", limits.ATTEMPTS)
    assert "all 100 attempts" in memory_world.post("rerun-failed-job", 409, job_name="a")["error"]


def test_a_run_past_the_limit_still_counts(memory_world):
    world = memory_world
    world.plan("a")
    for n in range(limits.ATTEMPTS):
        world.report("a", "success", run_id=f"r{n}", run_start_time=EARLIER + n)
    world.report("a", "failure", run_id="last", run_start_time=EARLIER + 999)
    assert (
        world.cost(lambda: world.report("a", run_id="r0", run_start_time=EARLIER + 0))["writes"]
        == 0
    )
    assert world.verdict() == "failed"
    assert len(world.get("get-presubmit-job", job_name="a")) == limits.ATTEMPTS


def test_failures_and_timeouts_are_retried_up_to_max_attempts(world):
    world.plan({"name": "a", "max_attempts": 3, "timeout_minutes": 0.5})
    world.report("a", "failure")
    assert (world.verdict(), world.jobs()) == ("pending", {"a": "New"})
    world.tick(0.5)
    assert (world.verdict(), requested(world)) == ("pending", [("a", 2), ("a", 3)])
    world.report("a", "failure", 3)
    assert world.verdict() == "failed"
    assert [a["attempt_number"] for a in world.get("get-presubmit-job", job_name="a")] == [3, 1]


def test_a_clock_runs_only_once_its_stage_has_started(world):
    world.plan(stages={"one": ["a"], "two": [{"name": "b", "timeout_minutes": 10}]})
    world.tick(300)
    world.report("a")
    world.tick(9)
    assert world.verdict() == "pending"
    world.tick(1)
    assert world.guard()["never_started"] == ["b"]


def test_a_lagging_clock_does_not_undo_a_timeout(world):
    world.plan({"name": "a", "timeout_minutes": 1})
    world.tick(1)
    world.clock.now -= 30_000
    world.reconcile()
    assert world.event_types("guard") == ["guard.failed"]


def test_an_override_holds_for_its_attempt_and_stays_on_record(world):
    world.plan("a")
    world.post("override-job", job_name="a", reason="The runner is gone")
    world.post("override-job", job_name="a", reason="Again")
    assert world.get("get-presubmit-guard")["verdict"] == "passed"
    world.report("a", "failure")
    guard = world.guard()
    assert (guard["verdict"], world.jobs()) == ("passed", {"a": "Neutral"})
    [override] = guard["overrides"]
    assert (override["by"], override["reason"]) == ("local", "The runner is gone")
    world.report("a", "failure", 2)
    assert (world.verdict(), world.guard()["overrides"]) == ("failed", [])
    first = world.get("get-presubmit-job", job_name="a")[1]
    assert (first["status"], first["override_reason"]) == ("Failed", "The runner is gone")


def test_an_override_covers_a_retry_that_is_already_requested(world):
    world.plan({"name": "a", "max_attempts": 2})
    world.report("a", "failure")
    world.post("override-job", job_name="a", reason="Known flake")
    world.report("a", "failure", 2)
    assert world.verdict() == "passed"


def test_a_run_takes_over_an_attempt_that_was_only_queued(world):
    world.plan("a")
    world.report("a", "queued")
    world.report("a", "success", run_id="r", run_start_time=EARLIER + 1)
    assert (world.report("a", "failure"), world.verdict()) == ("applied", "failed")


def test_a_run_that_follows_a_timeout_is_the_retry_that_was_asked_for(world):
    """Asking for attempt 2 again would have CI run the job three times under `max_attempts` 2."""
    world.plan({"name": "a", "max_attempts": 2})
    world.tick()
    world.report("a", "running", run_id="r", run_start_time=EARLIER)
    assert world.jobs() == {"a": "In Progress"}
    world.report("a", "failure", run_id="r", run_start_time=EARLIER)
    assert (requested(world), world.verdict()) == ([("a", 2)], "failed")
    world.plan({"name": "a", "max_attempts": 2}, "b", replace=True, expect=200)
    assert requested(world) == [("a", 2), ("b", 1)]


def test_reopening_an_earlier_stage_keeps_a_later_timeout(world):
    world.plan(stages={"one": ["a"], "two": ["b"]})
    world.report("a")
    world.tick()
    world.report("a", "running", 2)
    world.settle()
    world.report("a", "success", 2)
    assert (world.verdict(), world.guard()["never_started"]) == ("failed", ["b"])
