"""The stand-in does what GitHub is documented, or has been seen, to do."""

import pytest

from tests.support.github import (
    CODEQL,
    HANGS,
    NO_RUNNER,
    FakeGitHub,
    alls_green,
    call,
    generated_matrix,
    workflow,
)
from tests.support.github.expressions import evaluate
from tests.support.github.matrices import combinations

ON_LABELS = {"pull_request": {"types": ["opened", "labeled"]}}
TWO_LEGS = {"strategy": {"matrix": {"n": [1, 2]}}}


@pytest.fixture
def hub():
    return FakeGitHub(lambda: 1_000_000, verify_jwt=False)


@pytest.fixture
def opened(hub):
    def open_with(jobs, on=ON_LABELS, group=None):
        hub.configure(ci=workflow("ci", jobs, on, group=group))
        return hub.open_pull_request()

    return open_with


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("'Main' == 'main'", True),
        ("'' == 0 && null == false", True),
        ("'x' < 1 || 'x' >= 1", False),
        ("!pull.missing && pull.TITLE || 'none'", "It's"),
        ("contains(pull.labels.*.name, 'B')", True),
        ("join(pull['labels'].*.name, '+')", "a+b"),
        ("format('{{{0}}} {1}', 1.50, 'it''s')", "{1.5} it's"),
        ("fromJSON('[1, [2]]')[1][0]", 2),
    ],
)
def test_expressions(source, value):
    pull = {"title": "It's", "labels": [{"name": "a"}, {"name": "b"}]}
    assert evaluate(source, {"pull": pull}) == value


def test_a_matrix_excludes_and_then_includes():
    matrix = {
        "os": ["linux", "mac"],
        "v": [1, 2],
        "exclude": [{"os": "mac", "v": 1}],
        "include": [{"v": 2, "slow": True}, {"os": "bsd"}],
    }
    assert [values for values, _ in combinations(matrix)] == [
        {"os": "linux", "v": 1},
        {"os": "linux", "v": 2, "slow": True},
        {"os": "mac", "v": 2, "slow": True},
        {"os": "bsd"},
    ]


@pytest.mark.parametrize(
    ("condition", "after_each"),
    [
        (None, ("success", "skipped", "skipped")),
        ("always()", ("success", "success", "success")),
        ("${{ !cancelled() && !failure() }}", ("success", "skipped", "success")),
        ("failure()", ("skipped", "success", "skipped")),
        ("needs.b.result == 'success'", ("success", "skipped", "skipped")),
    ],
)
def test_a_jobs_if_sees_all_its_ancestors(opened, condition, after_each):
    between = {"needs": "a", "if": "always()"}
    pull = opened({"a": {}, "b": between, "c": {"needs": "b", "if": condition}})
    runs = [pull.start_run().play(a=each) for each in ("success", "failure", "skipped")]
    assert tuple(run.conclusions["c"] for run in runs) == after_each


def test_a_rerun_sees_its_original_event_and_actor(hub, opened):
    condition = "github.event.label.name == 'x' && github.actor == 'bot'"
    pull = opened({"a": {"if": condition}})
    first = pull.run().play()
    with hub.acting("bot"):
        pull.label("x")
        first.rerun()
    second = pull.run().play()
    second.rerun()
    assert (first.play().conclusion, second.play().conclusion) == ("skipped", "success")


def test_outputs_skip_jobs_and_make_matrices(opened):
    docs = {"needs": "list", "if": "needs.list.outputs.docs == 'true'"}
    run = opened({"list": {}, "docs": docs, "test": generated_matrix("list")}).run()
    run.give_outputs("list", docs=False, matrix={"n": [1]}).play()
    assert run.conclusions == {"list": "success", "docs": "skipped", "test (1)": "success"}


def test_a_matrix_that_cannot_expand_fails_its_summary_and_is_not_listed(opened):
    jobs = {"list": {}, "test": generated_matrix("list"), "all": alls_green("test")}
    assert opened(jobs).run().play().conclusions == {"list": "success", "all": "failure"}


@pytest.mark.parametrize(
    "step",
    [
        alls_green()["steps"][0],
        {"if": "contains(needs.*.result, 'failure')", "run": "echo No\nexit 1"},
        {"run": 'test "$RESULT" = success', "env": {"RESULT": "${{ needs.a.result }}"}},
    ],
)
@pytest.mark.parametrize("conclusion", ["success", "failure"])
def test_a_summary_job_ends_as_its_needs_did(opened, step, conclusion):
    run = opened({"a": {}, "all": alls_green("a") | {"steps": [step]}}).run()
    assert run.play(a=conclusion).conclusions["all"] == conclusion


@pytest.mark.parametrize(
    ("keys", "first", "legs", "whole"),
    [
        ({}, "failure", ["failure", "cancelled"], "failure"),
        (
            {"continue-on-error": "${{ matrix.n == 1 }}"},
            "failure",
            ["failure", "success"],
            "success",
        ),
        ({"continue-on-error": True}, HANGS, ["cancelled", "success"], "cancelled"),
        ({}, NO_RUNNER, ["cancelled", "cancelled"], "failure"),
    ],
)
def test_how_what_went_wrong_is_reported(opened, keys, first, legs, whole):
    run = opened({"a": TWO_LEGS | keys}).run().play({"a (1)": first})
    assert (list(run.conclusions.values()), run.conclusion) == (legs, whole)
    assert bool(next(iter(run.jobs.values()))["steps"]) == (first != NO_RUNNER)


@pytest.mark.parametrize(("minutes", "conclusion"), [(2, "success"), (9, "cancelled")])
def test_a_job_lasts_no_longer_than_its_timeout(hub, opened, minutes, conclusion):
    run = opened({"a": {"timeout-minutes": 3}}).run()
    run.begin("a")
    began = hub.site.clock.second
    run.finish("a", minutes=minutes)
    assert run.conclusions == {"a": conclusion}
    assert hub.site.clock.second - began == 60 * min(minutes, 3)


def test_a_displaced_run_holds_its_group_until_its_summary_has_run(opened):
    pull = opened({"a": {}, "b": {"needs": "a"}, "all": alls_green("b")}, group="one")
    first = pull.run()
    first.begin("a")
    pull.label()
    assert (first.status, pull.run().status) == ("in_progress", "pending")
    assert first.play().conclusions == {"a": "cancelled", "b": "cancelled", "all": "failure"}
    assert (first.conclusion, pull.run().status) == ("cancelled", "queued")


def test_a_jobs_own_group_cancels_only_that_job(opened):
    pull = opened({"a": {"concurrency": {"group": "a", "cancel-in-progress": True}}, "b": {}})
    first = pull.run()
    first.begin("a")
    pull.label()
    pull.run().begin("a")
    assert first.play().conclusions == {"a": "cancelled", "b": "success"}


def test_a_called_workflows_jobs_come_as_their_needs_end_and_are_rerun_in_part(hub, opened):
    inner = {"lint": {}, "build": {}, "test": {"needs": "build", "if": "inputs.test"}}
    hub.configure(inner=workflow("inner", inner, "workflow_call"))
    run = opened({"call": call("inner") | {"with": {"test": True}}, "z": {"needs": "call"}}).run()
    assert [leg.name for leg in run.ready] == ["call / lint", "call / build"]
    run.play({"call / build": "failure"}).rerun_failed()
    assert run.conclusions == {"call / lint": "success", "call / build": "queued"}
    assert list(run.play().conclusions.values()) == ["success"] * 4


def test_a_stacks_upper_layer_is_filtered_by_the_stacks_base(hub, opened):
    lower = opened(["a"], {"pull_request": {"branches": ["main"]}})
    upper = hub.open_pull_request(branch="upper", base="topic")
    hub.stack(lower, upper)
    stacked = hub.webhooks.sent[-1]
    assert (stacked.name, len(hub.actions.runs)) == ("pull_request.stacked", 1)
    assert stacked.payload["pull_request"]["stack"]["base"]["ref"] == "main"
    upper.push()
    assert upper.run().status == "queued"


def test_a_reporters_check_run_is_listed_as_a_job_without_labels(hub, opened):
    run = opened(["a"]).run()
    run.report("JUnit", "failure")
    assert hub.webhooks.sent[-1].name == "check_run.completed"
    assert run.play().conclusion == "success"
    listed = [(j["labels"], "/actions/" in j["html_url"]) for j in hub.site.records.jobs.values()]
    assert listed == [([], False), (["ubuntu-latest"], True)]


def test_a_job_can_stay_in_progress_in_a_run_that_has_ended(opened):
    run = opened(["a"]).run()
    run.leave_running("a")
    assert (run.play().conclusion, run.conclusions) == ("success", {"a": "in_progress"})


def test_codeql_and_a_review_start_runs_of_their_own(hub, opened):
    hub.actions.codeql_languages = ["python"]
    pull = opened(["a"], "pull_request_review")
    pull.review(needs_approval=True)
    assert pull.run(CODEQL, "dynamic").play().conclusions == {"Analyze (python)": "success"}
    assert pull.run(event="pull_request_review").conclusion == "action_required"
