"""Step 2 of the judge: the outcome of each job of one run."""

import pytest
from msgspec.structs import replace

from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.model.note import Why
from tests.rules.runs import MINUTE, START, file_of, judged, run_of

NEEDS_A = {"needs": "a"}
CHAIN = {"a": {}, "b": NEEDS_A}
DEPLOY = {"a": {}, "b": NEEDS_A | {"if": "github.event_name == 'push'"}}
SUMMARY = {"a": {}, "b": NEEDS_A | {"if": "always()", "steps": [{"run": "exit 1"}]}}
MATRIX = {"a": {"strategy": {"matrix": {"n": [1, 2]}}}}
CALL = {"a": {"uses": "./.github/workflows/other.yml"}}
TWO = {"a": {}, "b": {}}


def outcomes(run):
    return {each.name or "the run": each.outcome.name.lower() for each in run.results}


@pytest.mark.parametrize(
    ("jobs", "conclusion", "listed", "expected"),
    [
        # Skipped, since it cannot run.
        (DEPLOY, "failure", {"a": "failure", "b": "skipped"}, {"a": "failed", "b": "skipped"}),
        (DEPLOY, "cancelled", {"a": "success", "b": "unstarted"}, {"a": "passed", "b": "skipped"}),
        (DEPLOY, "failure", {"a": "success", "b": "failure"}, {"a": "passed", "b": "failed"}),
        # Running, unless the run is over.
        (TWO, None, {"a": "running", "b": "queued"}, {"a": "running", "b": "running"}),
        (TWO, "success", {"a": "running", "b": "success"}, {"a": "passed", "b": "passed"}),
        (TWO, "failure", {"a": "running", "b": "success"}, {"a": "failed", "b": "passed"}),
        (SUMMARY, None, {"a": "running", "b": "failure"}, {"a": "running", "b": "running"}),
        # Passed, also with `continue-on-error`.
        (CHAIN, "success", {"a": "failure", "b": "skipped"}, {"a": "passed", "b": "skipped"}),
        (
            {"a": {"continue-on-error": True}, "b": {}},
            "failure",
            {"a": "failure", "b": "failure"},
            {"a": "passed", "b": "failed"},
        ),
        # Owed, since nothing but the cancellation can have skipped it.
        (
            CHAIN | {"c": {}},
            "cancelled",
            {"a": "success", "b": "skipped", "c": "cancelled"},
            {"a": "passed", "b": "owed", "c": "failed"},
        ),
        # Skipped, with nothing wrong among its needs.
        (TWO, "failure", {"a": "failure", "b": "skipped"}, {"a": "failed", "b": "skipped"}),
        (
            {"a": {"continue-on-error": True}, "b": NEEDS_A, "c": {}},
            "failure",
            {"a": "failure", "b": "skipped", "c": "failure"},
            {"a": "passed", "b": "skipped", "c": "failed"},
        ),
        (
            DEPLOY | {"c": {"needs": "b", "if": "always() && needs.a.outputs.docs"}, "d": {}},
            "cancelled",
            {"a": "success", "b": "unstarted", "c": "skipped", "d": "cancelled"},
            {"a": "passed", "b": "skipped", "c": "skipped", "d": "failed"},
        ),
        # Echo.
        (SUMMARY, "failure", {"a": "failure", "b": "failure"}, {"a": "failed", "b": "echo"}),
        (SUMMARY, "failure", {"a": "failure", "b": "skipped"}, {"a": "failed", "b": "echo"}),
        (SUMMARY, "failure", {"a": "success", "b": "failure"}, {"a": "passed", "b": "failed"}),
        (CHAIN, "failure", {"a": "failure", "b": "failure"}, {"a": "failed", "b": "failed"}),
        (SUMMARY, "failure", {"a": "failure", "b": "success"}, {"a": "failed", "b": "passed"}),
        (SUMMARY, "cancelled", {"a": "cancelled", "b": "success"}, {"a": "failed", "b": "echo"}),
        # Owed.
        (CHAIN, "failure", {"a": "failure", "b": "skipped"}, {"a": "failed", "b": "owed"}),
        (None, "failure", {"a": "failure", "b": "skipped"}, {"a": "failed", "b": "owed"}),
        (TWO, "cancelled", {"a": "success", "b": "unstarted"}, {"a": "passed", "b": "owed"}),
        (TWO, "failure", {"a": "success", "b": "unstarted"}, {"a": "passed", "b": "owed"}),
        (TWO, "failure", {"a": "failure"}, {"a": "failed", "b": "owed"}),
        (TWO, "cancelled", {}, {"a": "owed", "b": "owed"}),
        (
            MATRIX,
            "failure",
            {"a (1)": "failure", "a (2)": "cancelled"},
            {"a (1)": "failed", "a (2)": "owed"},
        ),
        (
            MATRIX,
            "failure",
            {"a (1)": "unstarted", "a (2)": "cancelled"},
            {"a (1)": "owed", "a (2)": "owed"},
        ),
        (
            MATRIX,
            "cancelled",
            {"a (1)": "unstarted", "a (2)": "cancelled"},
            {"a (1)": "owed", "a (2)": "failed"},
        ),
        (
            {"a": {"strategy": MATRIX["a"]["strategy"] | {"fail-fast": False}}},
            "cancelled",
            {"a (1)": "failure", "a (2)": "cancelled"},
            {"a (1)": "failed", "a (2)": "failed"},
        ),
        (
            CALL,
            "failure",
            {"a / x": "failure", "a / y": "skipped"},
            {"a / x": "failed", "a / y": "owed"},
        ),
        (CALL, "cancelled", {"a / x": "success"}, {"a / x": "passed", "a": "owed"}),
        (
            CALL | {"b": NEEDS_A},
            "cancelled",
            {"a / x": "success", "b": "success"},
            {"a / x": "passed", "b": "passed"},
        ),
        (
            CALL | {"b": NEEDS_A},
            "cancelled",
            {"a / x": "success", "b": "skipped"},
            {"a / x": "passed", "b": "owed", "a": "owed"},
        ),
        (None, "cancelled", {"a": "success"}, {"a": "passed", "the run": "owed"}),
        # Failed: cancelled by hand, or the run itself.
        (TWO, "cancelled", {"a": "cancelled", "b": "success"}, {"a": "failed", "b": "passed"}),
        (TWO, "failure", {"a": "success"}, {"a": "passed", "b": "owed", "the run": "failed"}),
        (
            TWO,
            "failure",
            {"a": "success", "b": "skipped"},
            {"a": "passed", "b": "owed", "the run": "failed"},
        ),
        (None, "failure", {}, {"the run": "failed"}),
    ],
)
def test_each_job_gets_the_first_outcome_that_fits(jobs, conclusion, listed, expected):
    assert outcomes(judged(jobs and file_of(jobs), run_of(1, conclusion), listed)) == expected


@pytest.mark.parametrize(
    ("job", "group", "other", "expected"),
    [
        ({}, "g", run_of(2, None, at=10), "owed"),
        ({}, "g", run_of(2, "success", at=5, until=20), "owed"),
        ({}, "g", run_of(2, None, at=10, event="push"), "owed"),
        ({}, "g", run_of(2, None, at=10, attempt=2), "owed"),
        ({}, None, run_of(2, None, at=10), "failed"),
        ({}, "g", run_of(2, None, at=4), "failed"),
        ({}, "g", run_of(2, None, at=11), "failed"),
        ({}, "g", run_of(2, "success", at=6, until=9), "failed"),
        ({"timeout-minutes": 10}, "g", run_of(2, None, at=10), "failed"),
        ({"timeout-minutes": "${{ vars.limit }}"}, "g", run_of(2, None, at=10), "owed"),
        ({"timeout-minutes": "${{ vars.limit }}"}, "g", run_of(2, None, at=8), "failed"),
    ],
    ids=[
        "a new run",
        "one from five minutes before",
        "one of another lane",
        "a re-run",
        "no concurrency",
        "one from six minutes before",
        "one from afterwards",
        "one that had ended",
        "it had reached its limit",
        "an unknown limit, and a run from just then",
        "an unknown limit, and a run from two minutes before",
    ],
)
def test_whether_a_job_that_was_cancelled_at_minute_10_was_displaced(job, group, other, expected):
    run = run_of(1, "cancelled", until=10)
    found = judged(file_of({"a": job}, group), run, {"a": "cancelled"}, [run, other])
    assert outcomes(found) == {"a": expected}


def test_a_later_rerun_of_a_run_that_had_ended_displaced_nothing():
    run, ended = run_of(1, "cancelled", until=10), run_of(2, "success", at=6, until=9)
    other = ended.merged(run_of(2, None, at=11, attempt=2))
    other = replace(other, created=ended.created)
    found = judged(file_of(["a"]), run, {"a": "cancelled"}, [run, other])
    assert outcomes(found) == {"a": "failed"}


@pytest.mark.parametrize(("is_expected", "expected"), [(True, {"a": "owed"}), (False, {})])
def test_a_displaced_run_owes_unlisted_jobs_only_if_it_was_expected(is_expected, expected):
    others = [run_of(2, None, at=2)]
    found = judged(file_of(["a"]), run_of(1, "cancelled"), {}, others, is_expected=is_expected)
    assert outcomes(found) == expected


def test_a_called_job_that_got_no_runner_was_not_blocked_by_itself():
    found = judged(file_of(CALL), run_of(1, "failure"), {"a / x": "unstarted", "a / y": "skipped"})
    assert [each.why for each in found.results] == [Why.NEVER_RAN, Why.BLOCKED]


@pytest.mark.parametrize(
    ("new_job", "conclusion", "is_owed"),
    [
        ({}, "failure", False),
        ({}, "cancelled", True),
        (MATRIX["a"], "failure", True),
        (CALL["a"], "failure", True),
    ],
)
def test_a_job_that_only_the_base_has_is_owed_if_the_run_may_have_had_it(
    new_job, conclusion, is_owed
):
    run = replace(run_of(1, conclusion), outline=file_of(["a"]))
    found = judged(file_of({"a": {}, "new": new_job}), run, {"a": conclusion})
    assert outcomes(found) == {"a": "failed"} | ({"new": "owed"} if is_owed else {})


def with_times(run, name, started, ended):
    """Its jobs, with these minutes for that one."""
    times = {"started": START + started * MINUTE, "ended": START + ended * MINUTE}
    job = run.jobs[name]
    return run.jobs | {name: replace(job, executions=(replace(job.executions[0], **times),))}


def test_a_leg_that_times_out_sets_off_fail_fast():
    file = file_of({"a": MATRIX["a"] | {"timeout-minutes": 10}})
    listed = judged(
        file, run_of(1, "cancelled", until=10), dict.fromkeys(["a (1)", "a (2)"], "cancelled")
    )
    found = JudgedRun(listed.run, with_times(listed, "a (2)", 8, 10), file, {})
    assert outcomes(found) == {"a (1)": "failed", "a (2)": "owed"}


def test_a_cancellation_that_a_rerun_carried_over_does_not_date_its_displacement():
    file, run = file_of(TWO), run_of(1, "cancelled", at=20, until=30, attempt=2)
    listed = judged(file, run, {"a": "cancelled", "b": "cancelled"})
    found = JudgedRun(run, with_times(listed, "a", 0, 1), file, {}, [run_of(2, None, at=30)])
    assert found.displaced_by == {2: "pull_request"}
