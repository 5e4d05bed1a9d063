"""Reports through the API: their lanes, the two ways to name an attempt, and what readers see."""

from itertools import permutations

import pytest

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.job import Execution, Report
from presubmit_guard.rules.model.status import Status
from tests.support import REPO, SHA
from tests.support.world import COMMIT, EARLIER, World

PUSH = {"workflow": "ci.yml", "event": "push"}
PULL = {"workflow": "ci.yml", "event": "pull_request"}


def run(id, after_ms=0):
    return {"run_id": id, "run_start_time": EARLIER + after_ms}


def in_every_order(*reports, job="a"):
    verdicts = set()
    for order in permutations(reports):
        world = World()
        world.plan(job)
        for status, which in order:
            world.report("a", status, **which)
            world.settle()
        verdicts.add(world.verdict())
    return verdicts


def requested(world):
    return [job["attempt"] for event in world.events("jobs.requested") for job in event["jobs"]]


def test_a_settled_verdict_includes_a_report_that_is_acknowledged_and_not_yet_folded(world):
    world.plan("a")
    world.report("a")
    world.settle()
    assert world.cost(lambda: world.get("get-presubmit-guard"))["reads"] == 2
    world.report("a", "failure", 2)
    answers = []
    assert world.cost(lambda: answers.append(world.get("get-presubmit-guard")))["writes"] == 0
    assert answers[0]["verdict"] == "failed"
    assert "Failed ·" in world.request("GET", COMMIT.page_path).text
    assert world.plan("a", expect=200)["verdict"] == "failed"


@pytest.mark.parametrize(
    ("numbered", "of_run", "verdict"),
    [
        (("failure", 1), "success", "failed"),
        (("success", 1), "failure", "failed"),
        (("success", 3), "failure", "failed"),
        (("running", 2), "success", "pending"),
        (("queued", 1), "success", "passed"),
        (("success", 1), "success", "passed"),
    ],
)
def test_a_numbered_attempt_and_a_run_give_one_answer_in_any_order(numbered, of_run, verdict):
    status, attempt = numbered
    assert in_every_order((status, {"attempt": attempt}), (of_run, run("r"))) == {verdict}


@pytest.mark.parametrize("max_attempts", [1, 2], ids=["by hand", "by max_attempts"])
@pytest.mark.parametrize("last", ["success", "failure"])
@pytest.mark.parametrize(
    ("first", "retry"), [({"attempt": 1}, run("r")), (run("r"), {"attempt": 2})]
)
def test_a_requested_attempt_may_come_in_either_style(world, first, retry, last, max_attempts):
    world.plan({"name": "a", "max_attempts": max_attempts})
    world.report("a", "failure", **first)
    world.post("rerun-failed-job", job_name="a")
    world.report("a", last, **retry)
    assert (world.verdict(), requested(world)) == ({"success": "passed"}.get(last, "failed"), [2])


def test_one_run_id_with_two_start_times_gives_one_answer():
    reports = ("running", run("x", 1)), ("failure", run("x", 9)), ("success", run("y", 5))
    assert in_every_order(*reports) == {"passed"}


def test_a_start_time_in_seconds_is_refused(memory_world):
    body = {"job_name": "a", "status": "failure", "run_id": "r", "run_start_time": EARLIER // 1000}
    assert "milliseconds, not seconds" in memory_world.post("report-job", 400, **body)["error"]


def test_a_report_without_an_attempt_joins_the_latest_execution_of_its_lane(world):
    world.plan("a")
    world.report("a", "failure", **run("old"))
    world.report("a", "running", **run("new", 1))
    world.report("a", "success")
    assert world.verdict() == "passed"
    assert len(world.get("get-presubmit-job", job_name="a")) == 2


@pytest.mark.parametrize(
    ("other", "status", "verdict"),
    [
        (PUSH, "failure", "failed"),
        (PUSH, "cancelled", "passed"),
        (PUSH, "skipped", "passed"),
        (PUSH, "running", "pending"),
        (PUSH | {"workflow": "other.yml"}, "cancelled", "failed"),
        ({}, "cancelled", "failed"),
    ],
)
def test_a_pass_excuses_only_the_same_files_copy_that_did_not_run(other, status, verdict):
    reports = (status, other | run("x")), ("success", PULL | run("y", 1))
    assert in_every_order(*reports) == {verdict}


def test_an_override_covers_each_lane_until_one_of_them_runs_again(world):
    world.plan("a")
    world.report("a", "failure", **PUSH, **run("x"))
    world.report("a", "failure", **PULL, **run("y"))
    world.post("override-job", job_name="a", reason="Known")
    assert world.verdict() == "passed"
    world.report("a", "failure", **PUSH, **run("z", 1))
    assert world.verdict() == "failed"


def test_a_run_that_follows_a_pass_spends_no_retry_and_a_skip_is_not_retried(world):
    world.plan({"name": "a", "max_attempts": 2}, {"name": "b", "max_attempts": 2})
    world.report("a", "success", **run("x"))
    world.report("a", "failure", **run("y", 1))
    world.report("b", "skipped")
    assert (world.guard()["waiting_for"], world.guard()["failed"]) == (["a"], ["b"])
    assert requested(world) == [2]


def test_rerunning_all_passes_over_a_job_that_has_used_its_attempts(world):
    world.plan("a", "b")
    world.report("a", "failure", limits.ATTEMPTS)
    world.report("b", "failure")
    assert [each["builder"] for each in world.post("rerun-all-failed-jobs")["results"]] == ["b"]


@pytest.mark.parametrize(
    ("planned", "sent"), [*permutations(["caf\u00e9", "cafe\u0301", " café "], 2)]
)
def test_a_name_in_another_unicode_form_or_with_a_stray_space_is_the_same_job(
    memory_world, planned, sent
):
    world = memory_world
    world.plan(planned)
    world.report(sent, "failure")
    assert (world.jobs(), world.guard()["unplanned_jobs"]) == ({planned: "Failed"}, [])
    world.plan(sent, expect=200)
    world.post("override-job", job_name=sent, reason="Known")
    assert world.get("get-presubmit-job", job_name=planned)[0]["override_reason"] == "Known"


def test_a_detail_past_its_limit_is_cut_or_left_out(world):
    body = {"job_name": "a", "status": "failure", "url": "u" * 2001, "build_id": "b" * 300}
    assert world.post("report-job", **body)["detail"] == "url: left out, as it is over 2000 bytes"
    [attempt] = world.get("get-presubmit-job", job_name="a")
    assert ("url" in attempt, attempt["build_id"]) == (False, "b" * 253 + "…")


def test_a_further_lane_than_the_limit_is_refused(memory_world):
    for n in range(limits.LANES):
        memory_world.report("a", workflow=str(n))
    body = {"repo": REPO, "sha": SHA, "job_name": "a", "status": "new", "workflow": "one more"}
    assert "20 lanes, the limit" in memory_world.post("report-job", 400, **body)["error"]


def test_a_batch_costs_one_call_and_writes_only_what_changes(world):
    reports = [Report(f"j{n}", Execution(Status.SUCCEEDED, 1)) for n in range(250)]
    failure = Report("j0", Execution(Status.FAILED, 1))

    def calls(batch):
        world.store.calls.clear()
        outcomes = [each.outcome for each in world.parts.ingest.mark_conclusion(COMMIT, batch)]
        return [(method, len(args[-1])) for method, *args in world.store.calls], outcomes

    assert calls(reports) == ([("commit", 250)], ["applied"] * 250)
    assert calls(reports) == ([("get", 250)], ["duplicate"] * 250)
    assert calls([failure, reports[0]]) == ([("write_each", 1)], ["applied", "stale"])


def test_a_manual_runs_pass_does_not_excuse_a_cancellation():
    manual = PULL | {"event": "workflow_dispatch"}
    assert in_every_order(("cancelled", PULL | run("x")), ("success", manual | run("y"))) == {
        "failed"
    }


@pytest.mark.parametrize(("first_ended", "verdict"), [(5, "passed"), (15, "failed")])
def test_a_step_replaces_only_one_that_ended_before_it_began(first_ended, verdict):
    first = {"attempt": 1, "step_id": "x", "start_time": EARLIER, "end_time": EARLIER + first_ended}
    second = {"attempt": 1, "step_id": "y", "start_time": EARLIER + 10, "end_time": EARLIER + 20}
    assert in_every_order(("failure", first), ("success", second)) == {verdict}
