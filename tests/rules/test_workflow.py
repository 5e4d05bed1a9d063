"""Step 3 of the judge: what stands once a file's runs are put together."""

import pytest
from msgspec.structs import replace

from presubmit_guard.rules.actions.scope import Scope
from presubmit_guard.rules.actions.workflow import Workflow, is_open
from presubmit_guard.rules.model.plan import Plan
from presubmit_guard.rules.model.proposal import Proposal
from tests.rules.runs import MINUTE, START, STILL_A_DRAFT, file_of, judged, run_of
from tests.support.github import alls_green

A = {"a": {}}
MATRIX = {"a": {"strategy": {"matrix": {"n": [1, 2]}}}}
TWINS = {"one": {"name": "a"}, "two": {"name": "a"}}
CALL = {"a": {"uses": "./.github/workflows/other.yml"}}
BY_ACTION = {"if": "github.event.action != 'labeled'"}
BY_ACTOR = {"a": {"if": "github.actor != 'bot'"}}
BY_DRAFT = {"a": {"if": "!github.event.pull_request.draft"}}
WHEN_READY = {"pull_request": {"types": ["synchronize", "ready_for_review"]}}

FAILED, DISPLACED = run_of(1, "failure"), run_of(1, "cancelled")
LATER = run_of(2, "success", at=2)
EARLIER = run_of(0, "success", at=-10)
ON_PUSH = run_of(2, "success", at=2, event="push")


def standing(jobs, *runs, skip_clears=False, ready_at=0, on=WHEN_READY, **options):
    """The names that stand against the first run. Each run comes with its list of jobs."""
    file, others = jobs and file_of(jobs, on=on), [run for run, _ in runs]
    found = [judged(file, *each, others, ready_at=ready_at) for each in runs]
    workflow, first = Workflow(found, **options), found[0]
    return [e.name or "the run" for e in first.results if workflow.stands(e, skip_clears)]


@pytest.mark.parametrize(
    ("jobs", "failed", "other", "listed", "expected"),
    [
        (A, {"a": "failure"}, LATER, {"a": "success"}, []),
        (A, {"a": "failure"}, EARLIER, {"a": "success"}, ["a"]),
        (A, {"a": "failure"}, ON_PUSH, {"a": "success"}, ["a"]),
        (A, {"a": "failure"}, LATER, {"a": "skipped"}, ["a"]),
        (A, {"a": "failure"}, run_of(2, "success"), {"a": "success"}, []),
        (MATRIX, {"a (1)": "failure"}, LATER, {"a (2)": "success"}, ["a (1)"]),
        (TWINS, {"a": "failure success"}, LATER, {"a": "success success"}, []),
        (TWINS, {"a": "failure success"}, LATER, {"a": "skipped success"}, ["a"]),
        (None, {}, LATER, {"a": "success"}, []),
        (None, {}, LATER, {"a": "skipped"}, ["the run"]),
        (None, {}, EARLIER, {"a": "success"}, ["the run"]),
        (None, {}, run_of(2, "failure", at=2), {}, ["the run"]),
    ],
)
def test_a_failure_stands_until_it_passes_later_in_its_lane(jobs, failed, other, listed, expected):
    assert standing(jobs, (FAILED, failed), (other, listed)) == expected


@pytest.mark.parametrize(("jobs", "name"), [(A, "a"), (MATRIX, "a (1)")])
def test_skip_clears_lets_a_later_skip_clear_it(jobs, name):
    runs = (FAILED, {name: "failure"}), (LATER, {"a": "skipped"})
    assert (standing(jobs, *runs), standing(jobs, *runs, skip_clears=True)) == ([name], [])


@pytest.mark.parametrize(
    ("jobs", "owed", "other", "listed", "is_paid"),
    [
        # By a run that really runs it.
        (A, "a", LATER, {"a": "success"}, True),
        (A, "a", run_of(2, "failure", at=2), {"a": "failure"}, True),
        (A, "a", ON_PUSH, {"a": "success"}, True),
        (A, "a", run_of(2, None, at=2), {"a": "running"}, False),
        (A, "a", run_of(2, "cancelled", at=2), {"a": "unstarted"}, False),
        (MATRIX, "a", LATER, {"a (1)": "success", "a (2)": "success"}, True),
        (CALL, "a", ON_PUSH, {"a / x": "success", "a / y": "skipped"}, True),
        (MATRIX, "a", LATER, {"a (1)": "success", "a (2)": "unstarted"}, False),
        (MATRIX, "a", ON_PUSH, {"a (1)": "success", "a (2)": "skipped"}, False),
        (CALL, "a / y", LATER, {"a / x": "success", "a / y": "skipped"}, False),
        # By a newer run of its lane that would have skipped it in any case.
        (A, "a", LATER, {"a": "skipped"}, True),
        (MATRIX, "a (1)", LATER, {"a": "skipped"}, True),
        (A, "a", ON_PUSH, {"a": "skipped"}, False),
        (A, "a", run_of(0, "success", at=2, attempt=2), {"a": "skipped"}, False),
        (None, "a", LATER, {"a": "skipped"}, False),
        ({"a": BY_ACTION}, "a", LATER, {"a": "skipped"}, False),
        (
            {"b": BY_ACTION, "a": {"needs": "b"}},
            "a",
            LATER,
            {"b": "skipped", "a": "skipped"},
            False,
        ),
        ({"b": BY_ACTION, "a": {"needs": "b"}}, "a", LATER, {"b": "success", "a": "skipped"}, True),
        ({"a": {"if": "github.event.action == 'closed'"}}, "a", LATER, {"a": "skipped"}, True),
        ({"a": {"if": "github.event.action != 'closed'"}}, "a", LATER, {"a": "skipped"}, False),
        (CALL | {"b": {"needs": "a"}}, "b", LATER, {"a / x": "success", "b": "skipped"}, False),
        (CALL, "a / x", LATER, {"a": "skipped"}, True),
        (BY_ACTOR, "a", LATER, {"a": "skipped"}, True),
        (BY_ACTOR, "a", run_of(2, "success", at=2, actor="bot"), {"a": "skipped"}, False),
        (BY_DRAFT, "a", LATER, {"a": "skipped"}, True),
        # By a newer run whose file no longer has it.
        (A, "a", LATER, {"b": "success"}, True),
    ],
)
def test_whether_what_a_displaced_run_owes_is_paid(jobs, owed, other, listed, is_paid):
    assert (
        owed not in standing(jobs, (DISPLACED, {owed: "cancelled"}), (other, listed))
    ) is is_paid


@pytest.mark.parametrize(("created", "expected"), [(0, []), (-1, ["a"])])
def test_a_run_of_the_same_second_that_displaced_it_is_newer(created, expected):
    runs = (DISPLACED, {"a": "cancelled"}), (run_of(0, "success", created, 3), {"a": "skipped"})
    assert standing(A, *runs) == expected


@pytest.mark.parametrize(
    ("later", "needed", "expected"),
    [
        (run_of(2, "failure", at=2), "failure", []),
        (run_of(2, "cancelled", at=2), "unstarted", ["all"]),
    ],
)
def test_a_summarys_failure_is_cleared_only_by_an_echo_of_a_failure(later, needed, expected):
    jobs = A | {"all": alls_green("a")}
    runs = (FAILED, {"a": "success", "all": "failure"}), (later, {"a": needed, "all": "failure"})
    assert standing(jobs, *runs) == expected


def test_a_drafts_skip_pays_nothing():
    runs = (DISPLACED, {"a": "cancelled"}), (LATER, {"a": "skipped"})
    assert standing(BY_DRAFT, *runs, ready_at=STILL_A_DRAFT) == ["a"]


@pytest.mark.parametrize(
    ("other", "result", "expected"),
    [
        (EARLIER, "success", ["a"]),
        (ON_PUSH, "success", ["a", "b"]),
        (EARLIER, "skipped", ["a", "b"]),
    ],
)
def test_what_a_failure_left_owed_is_paid_only_in_its_lane(other, result, expected):
    runs = (FAILED, {"a": "failure", "b": "skipped"}), (other, {"a": "success", "b": result})
    assert standing({"a": {}, "b": {"needs": "a"}}, *runs) == expected


def test_a_drafts_run_pays_nothing_for_the_run_that_ready_started():
    runs = (run_of(1, "cancelled"), {}), (EARLIER, {"a": "success"})
    assert (standing(A, *runs), standing(A, *runs, ready_at=START)) == ([], ["a"])


def test_it_does_in_a_workflow_that_being_ready_does_not_start():
    runs = (run_of(1, "cancelled"), {}), (EARLIER, {"a": "success"})
    assert standing(A, *runs, ready_at=START, on="pull_request") == []


def test_a_drafts_run_is_the_earlier_whenever_it_is_repeated():
    ready = run_of(2, "failure", at=2), {"a": "failure"}
    repeated = run_of(1, "success", at=10, attempt=2), {"a": "success"}
    assert standing(A, ready, repeated) == []
    assert standing(A, ready, repeated, ready_at=START) == ["a"]

    ready = LATER, {"a": "success"}
    repeated = run_of(1, "failure", at=10, attempt=2), {"a": "failure"}
    assert standing(A, repeated, ready) == ["a"]
    assert standing(A, repeated, ready, ready_at=START) == []


def test_the_push_copy_pays_for_a_run_that_it_displaced_though_it_dates_from_the_draft():
    push = replace(ON_PUSH, created=START - MINUTE)
    assert (
        standing(A, (DISPLACED, {"a": "cancelled"}), (push, {"a": "success"}), ready_at=START) == []
    )


@pytest.mark.parametrize(("first", "status"), [(FAILED, "failure"), (DISPLACED, "cancelled")])
def test_with_two_bases_no_other_run_makes_up_for_it(first, status):
    runs = (first, {"a": status}), (LATER, {"a": "success"})
    assert standing(A, *runs, has_had_two_bases=True) == ["a"]


@pytest.mark.parametrize(
    ("jobs", "listed", "quiet_minutes", "expected"),
    [
        (["a", "optional"], {"a": "success", "optional": "running"}, 2, False),
        (["a", "optional"], {"a": "success", "optional": "running"}, 1, True),
        (["a", "optional"], {"a": "running", "optional": "success"}, 9, True),
        (["a", "optional"], {"a": "success"}, 9, True),
        (["a"], {"a": "success"}, 2, False),
        (None, {"a": "success"}, 9, True),
        ({"optional": CALL["a"]}, {"optional / x": "running"}, 9, True),
    ],
)
def test_whether_a_run_that_has_not_ended_is_waited_for(jobs, listed, quiet_minutes, expected):
    run = run_of(1, None)
    run = replace(
        run, attempts=(replace(run.latest, listed=run.latest.updated + quiet_minutes * MINUTE),)
    )
    found = judged(jobs and file_of(jobs), run, listed)
    assert is_open(found, counts=lambda name: not name.startswith("optional")) is expected


def pull(number, base, opened, **more):
    """Times are in minutes."""
    times = {name: START + time * MINUTE for name, time in (more | {"opened": opened}).items()}
    return Proposal(pr=number, base=base, live="closed" not in more, starts=("",), **times)


@pytest.mark.parametrize(
    ("pulls", "counts", "two_bases"),
    [
        ([pull(7, "main", 0)], True, False),
        ([pull(7, "main", 0, based_at=9)], False, False),
        ([pull(7, "main", 0), pull(8, "main", 9)], True, False),
        ([pull(7, "main", 0, closed=8), pull(8, "main", 9)], False, False),
        ([pull(7, "weak", 0, closed=8), pull(8, "main", 9)], False, False),
        ([pull(7, "weak", 0, closed=10), pull(8, "main", 9)], False, True),
        ([pull(7, "main", 0), pull(8, "weak", 9)], True, True),
        ([pull(7, "main", 0), pull(8, "main", 1, based_at=9)], True, True),
    ],
)
def test_whether_a_run_from_minute_5_counts(pulls, counts, two_bases):
    scope = Scope(pulls, Plan())
    assert (scope.counts(run_of(1, None, at=5)), scope.has_had_two_bases) == (counts, two_bases)


@pytest.mark.parametrize(
    ("second", "created", "expected"),
    [
        (pull(8, "weak", 5), [0, 5], False),
        (pull(8, "weak", 5), [5, 6], False),
        (pull(8, "weak", 5), [5], True),
        (pull(8, "weak", 5), [0], True),
        (pull(8, "weak", 5, closed=7), [5], True),
        (pull(8, "weak", 5, closed=7), [0], False),
        (pull(8, "weak", 5, closed=7), [8], False),
        (replace(pull(8, "weak", 5), starts=()), [5], False),
        (pull(8, "main", 5), [5], False),
    ],
)
def test_a_workflow_needs_a_run_for_each_base_that_starts_it(second, created, expected):
    runs = [run_of(1, None, at=minute) for minute in created]
    assert (
        Scope([pull(7, "main", 0), second], Plan()).lacks_a_run_for_a_base("", runs, []) is expected
    )
