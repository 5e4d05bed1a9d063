"""Which skips leave a job untested, so that only a new run will do."""

import pytest

from presubmit_guard.rules.actions.skips import (
    has_skipped_everything,
    may_have_skipped_as_a_draft,
    skipped_as_a_draft,
    skipped_for_the_event,
)
from tests.rules.runs import STILL_A_DRAFT, file_of, judged, run_of

NOT_FOR_A_LABEL = {"if": "github.event.action != 'labeled'"}
FOR_ONE_LABEL = {"if": "github.event.label.name == 'e2e'"}
NOT_FOR_A_DRAFT = {"if": "!github.event.pull_request.draft"}
BY_A_PATH = {"if": "needs.changes.outputs.docs"}
CALL = {"uses": "./.github/workflows/other.yml"}
SKIPPED, PASSED = {"a": "skipped"}, {"a": "success"}
BOTH_SKIPPED = {"a": "skipped", "b": "skipped"}


def runs(jobs, *lists, event="pull_request", **more):
    file = jobs and file_of(jobs)
    return [
        judged(file, run_of(id, "success", event=event), listed, **more)
        for id, listed in enumerate(lists)
    ]


@pytest.mark.parametrize(
    ("jobs", "lists", "untested"),
    [
        ({"a": NOT_FOR_A_LABEL}, [SKIPPED], {"a"}),
        ({"a": NOT_FOR_A_LABEL, "b": {"needs": "a"}}, [BOTH_SKIPPED], {"a", "b"}),
        ({"a": NOT_FOR_A_LABEL}, [SKIPPED, PASSED], set()),
        # A push would skip it too, or might.
        ({"a": FOR_ONE_LABEL}, [SKIPPED], set()),
        ({"a": BY_A_PATH}, [SKIPPED], set()),
        ({"a": {"if": "true"}}, [SKIPPED], set()),
        ({"a": BY_A_PATH, "b": NOT_FOR_A_LABEL | {"needs": "a"}}, [BOTH_SKIPPED], set()),
        ({"a": NOT_FOR_A_LABEL, "b": BY_A_PATH | {"name": "a"}}, [SKIPPED], set()),
        ({"a": NOT_FOR_A_LABEL | CALL}, [{"a / x": "skipped"}], set()),
        (None, [SKIPPED], set()),
    ],
)
def test_the_jobs_that_a_push_would_run_and_no_run_has(jobs, lists, untested):
    assert skipped_for_the_event(runs(jobs, *lists), earlier=[]) == untested


@pytest.mark.parametrize(
    ("jobs", "earlier", "lists", "untested"),
    [
        ({"a": FOR_ONE_LABEL}, PASSED, [SKIPPED], {"a"}),
        ({"a": FOR_ONE_LABEL}, SKIPPED, [SKIPPED], set()),
        ({"a": FOR_ONE_LABEL}, PASSED, [SKIPPED, PASSED], set()),
        ({"a": BY_A_PATH}, PASSED, [SKIPPED], set()),
        (None, PASSED, [SKIPPED], set()),
    ],
)
def test_the_jobs_that_ran_only_for_an_earlier_base(jobs, earlier, lists, untested):
    assert skipped_for_the_event(runs(jobs, *lists), runs(jobs, earlier)) == untested


@pytest.mark.parametrize(
    ("jobs", "listed", "untested"),
    [
        ({"a": NOT_FOR_A_DRAFT}, SKIPPED, {"a"}),
        ({"a": NOT_FOR_A_DRAFT, "b": {"needs": "a"}}, BOTH_SKIPPED, {"a", "b"}),
        ({"a": BY_A_PATH}, SKIPPED, set()),
        ({"a": {"if": "github.event.pull_request.draft && false"}}, SKIPPED, set()),
    ],
)
def test_the_jobs_that_only_a_drafts_runs_have_skipped(jobs, listed, untested):
    of_a_draft = runs(jobs, listed, ready_at=STILL_A_DRAFT)
    assert skipped_as_a_draft(of_a_draft) == untested
    assert skipped_as_a_draft(of_a_draft + runs(jobs, listed)) == set()


@pytest.mark.parametrize(("of_the_push", "untested"), [(PASSED, set()), (SKIPPED, {"a"})])
def test_a_push_copy_helps_a_draft_only_by_running_the_job(of_the_push, untested):
    jobs = {"a": NOT_FOR_A_DRAFT}
    both = runs(jobs, SKIPPED, ready_at=STILL_A_DRAFT) + runs(jobs, of_the_push, event="push")
    assert skipped_as_a_draft(both) == untested


@pytest.mark.parametrize(
    ("jobs", "listed", "expected"),
    [
        ({"a": FOR_ONE_LABEL}, SKIPPED, True),
        ({"a": BY_A_PATH}, SKIPPED, False),
        ({"a": FOR_ONE_LABEL, "b": {}}, {"a": "skipped", "b": "success"}, False),
    ],
)
def test_whether_a_run_did_nothing_because_of_what_started_it(jobs, listed, expected):
    assert has_skipped_everything(*runs(jobs, listed)) is expected


@pytest.mark.parametrize(
    ("jobs", "listed", "expected"),
    [
        ({"a": NOT_FOR_A_DRAFT}, SKIPPED, True),
        ({"a": BY_A_PATH | CALL}, {"a / x": "skipped"}, True),
        ({"a": BY_A_PATH}, {}, True),
        (None, SKIPPED, True),
        ({"a": BY_A_PATH}, SKIPPED, False),
        ({"a": BY_A_PATH, "b": {"needs": "a"}}, BOTH_SKIPPED, False),
    ],
)
def test_whether_being_a_draft_may_be_why_a_run_did_nothing(jobs, listed, expected):
    assert may_have_skipped_as_a_draft(*runs(jobs, listed)) is expected


@pytest.mark.parametrize(("author", "untested"), [("bot", set()), ("mona", {"a"})])
def test_a_bots_skip_is_compared_with_the_run_that_the_push_started(author, untested):
    file = file_of({"a": {"if": "github.actor != 'bot'"}})

    def by(actor):
        listed = {"a": "skipped" if actor == "bot" else "success"}
        return judged(file, run_of(1, "success", actor=actor), listed)

    assert skipped_for_the_event([by("bot")], earlier=[by(author), by("mona")]) == untested
