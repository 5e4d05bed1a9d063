"""The simulation can fail: it notices the loss of each safeguard and each rule of the judge."""

import pytest

from presubmit_guard.plans.workflow_file import read_workflow_file
from tests.simulation import without_safeguards as safeguards
from tests.simulation.run import kind_of, simulate
from tests.simulation.without_rules import WITHOUT

# A seed that is known to notice each rule.
NOTICED_BY = {
    "needs": 83,
    "cannot_run": 221,
    "follows_event": 23,
    "follows_event, for the actor": 821,
    "follows_event, for a draft": 82,
    "follows_event sparing labels": 23,
    "is_summary": 83,
    "is_summary sparing real jobs": 23,
    "may_continue": 1396,
    "skipped, if it cannot run": 221,
    "running": 128,
    "passed": 8,
    "passed, with continue-on-error": 1616,
    "skipped": 2,
    "echo standing with its needs": 83,
    "echo falling with its needs": 158,
    "owed, if blocked": 110,
    "owed, with no runner": 65,
    "owed, if displaced": 23,
    "owed, by fail-fast": 197,
    "owed, if unlisted": 38,
    "owed sparing an unexpected workflow": 473,
    "failed": 89,
    "failed, at timeout-minutes": 314,
    "a run's own failure": 208,
    "displacement": 116,
    "displacement's limits": 3920,
    "rule 1": 11,
    "rule 1, for an unapproved run": 5,
    "rule 1, for a failure": 566,
    "rule 1, for a named job": 1,
    "rule 2": 14,
    "rule 2, for a later pass": 593,
    "rule 2, for a skip": 344,
    "rule 2, with skip_clears": 253,
    "rule 2, for a tie": 1405,
    "rules 2 and 3, for lanes": 53,
    "rule 3": 23,
    "rule 3, for a real run": 23,
    "rule 4": 110,
    "rule 5": 26,
    "rule 5, for two bases": 38,
    "rule 5, with a run for each base": 298,
    "a skip for the event": 239,
    "a skip for a draft": 82,
    "rule 5, for a stack": 23,
    "an end to a stuck job": 194,
    "an end to a quiet run": 5,
    "optional workflows": 307,
    "GitHub timing its own jobs": 338,
    "a re-run repeating what is owed": 14,
    "a failure outlasting a push": 100,
    "a quarantine's pattern": 947,
    "a quarantine's pattern matching": 893,
    "a pattern for earlier failures": 23066,
    "retry_matching": 122,
    "retry_matching matching": 191,
    "the wait for a log": 118,
    "failing fast in the queue": 91,
    "count_events": 244,
    "CodeQL counting": 14,
    "closed never counting": 863,
    "an App's last change": 343,
    "a reporter's check": 514,
    "lag, for a run's jobs": 1081,
    "lag, for a pull request": 487,
    "lag, for the queue": 1144,
}


def is_noticed(remove, kind, first, complaints=""):
    """`first` is a seed that is known to catch it. If a change moves that, the search goes on."""
    for seed in (each for each in range(first, first + 6000) if kind_of(each) == kind):
        read_workflow_file.cache_clear()
        with pytest.MonkeyPatch.context() as patch:
            remove(patch)
            violation = simulate(seed).violation or ""
        read_workflow_file.cache_clear()
        is_broken = violation.startswith("promise ")
        is_broken &= violation.removeprefix("promise ").startswith(complaints)
        if is_broken and simulate(seed).violation is None:
            return True
    return False


@pytest.mark.parametrize("rule", WITHOUT)
def test_removing_a_rule_of_the_judge_breaks_a_promise(rule):
    assert is_noticed(WITHOUT[rule], kind_of(NOTICED_BY[rule]), NOTICED_BY[rule])


@pytest.mark.parametrize(
    ("remove", "kind", "first", "complaints"),
    [
        (safeguards.without_the_precondition, "API", 3, ("1:", "4:")),
        (safeguards.without_the_sum_check, "API", 481, ("1:", "2:")),
        (safeguards.without_the_job_sweep, "API", 114, ("2:",)),
        (safeguards.without_stored_events, "API", 51, ("4:",)),
        (safeguards.without_the_trust_check, "API", 24, ("7:",)),
        (safeguards.without_confirming_a_settled_verdict, "API", 273, ("1: passed was served",)),
        (safeguards.with_a_take_back_ignored, "API", 52, ("1: passed", "2: the guard is behind")),
        (safeguards.with_no_commit_ever_obsolete, "GitHub", 1088, ("rerun: an obsolete",)),
        (safeguards.with_no_workflow_awaited, "story", 91, ("green:",)),
        (
            safeguards.with_no_quarantine_expiring,
            "API",
            7,
            ("1: passed", "2: the guard is behind"),
        ),
        (safeguards.with_no_quarantine_expiring, "GitHub", 554, ("green:",)),
        (
            safeguards.with_never_quarantine_ignored,
            "API",
            159,
            ("1: passed", "2: the guard is behind"),
        ),
        (safeguards.with_never_quarantine_ignored, "GitHub", 2543, ("green:",)),
        (safeguards.with_no_guard_woken_by_a_quarantine, "API", 274, ("2: the guard is behind",)),
        (safeguards.with_no_guard_woken_by_a_quarantine, "story", 406, ("check:",)),
        (
            safeguards.with_a_use_ending_with_its_quarantine,
            "API",
            1614,
            ("2: the guard is behind",),
        ),
        (safeguards.without_the_retry_budget, "API", 120, ("rerun:",)),
        (safeguards.without_the_retry_budget, "GitHub", 1154, ("rerun: the retry",)),
        (safeguards.with_retry_on_ignored, "API", 411, ("rerun:",)),
        (safeguards.with_retry_on_ignored, "GitHub", 878, ("rerun: nobody",)),
        (
            safeguards.with_a_plan_leaving_a_removal_half_done,
            "removal",
            369,
            ("removal: the guard rests",),
        ),
        (safeguards.with_a_removal_leaving_no_blank_guard, "removal", 0, ("4: one id",)),
        (safeguards.with_an_open_pull_request_not_kept, "GitHub", 20, ("removal: an open",)),
        (safeguards.with_no_job_watched, "GitHub", 86, ("2: a pass",)),
        (safeguards.without_the_list_of_a_named_job, "story", 1594, ("green:",)),
    ],
)
def test_removing_a_safeguard_breaks_a_promise(remove, kind, first, complaints):
    assert is_noticed(remove, kind, first, complaints)
