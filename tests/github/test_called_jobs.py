"""A called job has the needs and time limit that its own file gives it, if that can be read."""

import pytest

from tests.github.shown import GREEN, RED, shown, shown_soon
from tests.support import REPO
from tests.support.github import HANGS, call, generated_matrix, one_line_plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])
REMOTE = "acme/ci/.github/workflows/x.yml@v1"


def two_calls(hub):
    """`build` is a local matrix call with 60 minutes, and `build-docs` a remote one with 10."""
    hub.actions.remote[REMOTE] = workflow("x", {"test": {"timeout-minutes": 10}}, "workflow_call")
    jobs = {
        "build": call("inner") | {"strategy": {"matrix": {"os": ["linux"]}}},
        "build-docs": {"uses": REMOTE, "if": "!github.event.label"},
    }
    hub.configure(
        one_line_plan(),
        ci=workflow("ci", jobs, {"pull_request": {"types": ["opened", "synchronize", "labeled"]}}),
        inner=workflow("inner", {"test": {"timeout-minutes": 60}}, "workflow_call"),
    )
    return hub.open_pull_request()


def test_a_remote_job_that_times_out_is_not_given_another_calls_limit(world, hub):
    pull = two_calls(hub)
    pull.run().play()
    hanging = pull.start_run()
    hanging.finish("build/test")
    hanging.begin("build-docs/test")
    world.tick(7)
    pull.label()
    hanging.play({"build-docs/test": HANGS})
    pull.run().play()
    assert shown_soon(world, hub) == RED


def test_a_quarantine_excuses_the_remote_job_that_timed_out(world, hub):
    two_calls(hub).run().play({"build-docs/test": HANGS})
    body = {"repo": REPO, "job_name": "ci / build-docs / test", "reason": "Hangs"}
    assert world.request("POST", "/api/quarantine-job", json=body).status_code < 300
    world.tick(1)
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize("root", ["./", "$/", "$/./"])
def test_each_way_to_call_a_file_of_the_repository_is_read(world, hub, root):
    inner = workflow("inner", {"a": {}, "b": {"timeout-minutes": 5}}, "workflow_call")
    ci = workflow("ci", {"test": {"uses": f"{root}.github/workflows/inner.yml"}})
    hub.configure(one_line_plan(), ci=ci, inner=inner)
    hub.open_pull_request().run().play({"test / a": "failure", "test / b": HANGS})
    for job in "ab":  # If its limit were unknown, `b` would look cancelled by fail-fast.
        world.post("quarantine-job", sha=..., job_name=f"ci / test / {job}", reason="Broken")
    assert shown_soon(world, hub) == GREEN


@pytest.mark.parametrize(
    ("where", "needs", "expected"),
    [("here", [], GREEN), ("here", ["linux"], RED), ("elsewhere", [], RED)],
)
def test_a_called_job_is_owed_only_if_it_may_need_the_failure(world, hub, where, needs, expected):
    jobs = {"linux": {}, "mac": {"if": "inputs.mac", "needs": needs}}
    hub.actions.remote[REMOTE] = inner = workflow("inner", jobs, "workflow_call")
    calls = {"docs": call("inner"), "test": call("inner") if where == "here" else {"uses": REMOTE}}
    file = one_line_plan(rules=[{"jobs": "ci / test / linux", "allow_failure": True}])
    hub.configure(file, ci=workflow("ci", calls), inner=inner)
    run = hub.open_pull_request().run().play({"test / linux": "failure"})
    assert run.conclusions["test / mac"] == "skipped"
    assert shown_soon(world, hub) == expected


@pytest.mark.parametrize(("legs", "expected"), [("", RED), ('{"os": ["linux"]}', GREEN)])
def test_an_excuse_hides_no_called_matrix_that_failed_to_expand(world, hub, legs, expected):
    jobs = {"list": {}, "test": generated_matrix("list"), "other": {}}
    file = one_line_plan(rules=[{"jobs": "ci / x / other", "allow_failure": True}])
    inner = workflow("inner", jobs, "workflow_call")
    hub.configure(file, ci=workflow("ci", {"x": call("inner")}), inner=inner)
    hub.open_pull_request().run().give_outputs("x/list", matrix=legs).play({"x / other": "failure"})
    assert shown_soon(world, hub) == expected


def test_a_called_job_whose_name_is_cut_still_blocks_what_needs_it(world, hub):
    build = {"strategy": {"matrix": {"flags": ["--all-features " * 8]}}}
    inner = workflow("inner", {"build": build, "integration": {"needs": "build"}}, "workflow_call")
    calls = {"x": call("inner") | {"strategy": {"matrix": {"os": ["linux"]}}}}
    file = one_line_plan(rules=[{"jobs": "ci / x (linux) / build *", "allow_failure": True}])
    hub.configure(file, ci=workflow("ci", calls), inner=inner)
    hub.open_pull_request().run().play({"x/build": "failure"})
    assert shown_soon(world, hub) == RED
    assert world.guard()["failed"] == ["ci / x (linux) / integration"]


def test_a_matrix_of_calls_is_found_though_its_names_are_cut(world, hub):
    legs = {"strategy": {"matrix": {"flags": ["1" + "v" * 100, "2" + "v" * 100]}}}
    file = one_line_plan(rules=[{"jobs": "ci / lint", "allow_failure": True}])
    ci = workflow("ci", {"lint": {}, "x": call("inner") | legs})
    hub.configure(file, ci=ci, inner=workflow("inner", ["test"], "workflow_call"))
    hub.open_pull_request().run().play(lint="failure")
    assert shown(world, hub) == GREEN


def test_a_skipped_call_holds_up_no_call_of_the_same_name(world, hub):
    on_push = {"name": "Test", "if": "github.event_name == 'push'"}
    hub.configure(
        one_line_plan(),
        ci=workflow("ci", {"x": call("inner") | {"name": "Test"}, "y": call("other") | on_push}),
        inner=workflow("inner", ["build", "unit"], "workflow_call"),
        other=workflow("other", ["build", "e2e"], "workflow_call"),
    )
    hub.open_pull_request().run().play()
    assert shown(world, hub) == GREEN


def test_a_job_that_a_calls_input_switches_on_is_owed(world, hub):
    """The run of a pull request has no inputs, but its call has."""
    inner = workflow(
        "inner", {"build": {}, "test": {"needs": "build", "if": "inputs.full"}}, "workflow_call"
    )
    file = one_line_plan(rules=[{"jobs": "ci / x / build", "allow_failure": True}])
    ci = workflow("ci", {"x": call("inner") | {"with": {"full": True}}})
    hub.configure(file, ci=ci, inner=inner)
    hub.open_pull_request().run().play({"x / build": "failure"})
    assert (shown(world, hub), world.guard()["failed"]) == (RED, ["ci / x / test"])


def test_a_called_job_that_cannot_run_does_not_rule_out_what_needs_its_call(world, hub):
    inner = workflow(
        "inner", {"build": {}, "push": {"if": "github.event_name == 'push'"}}, "workflow_call"
    )
    file = one_line_plan(rules=[{"jobs": "ci / x / build", "allow_failure": True}])
    hub.configure(
        file, ci=workflow("ci", {"x": call("inner"), "test": {"needs": "x"}}), inner=inner
    )
    hub.open_pull_request().run().play({"x / build": "failure"})
    assert (shown(world, hub), world.guard()["failed"]) == (RED, ["ci / test"])


def called(jobs):
    return workflow("inner", jobs, "workflow_call")


def test_the_if_of_a_call_that_ran_explains_no_skip_in_it(world, hub):
    gate = {"if": "github.event.action != 'labeled' || github.event.label.name == 'ci'"}
    on = {"pull_request": {"types": ["opened", "labeled"]}}
    ci = workflow("ci", {"x": call("inner") | gate}, on, group="${{ github.ref }}")
    inner = called({"test": {}, "publish": {"needs": "test", "if": "inputs.publish"}})
    hub.configure(one_line_plan(), ci=ci, inner=inner)
    pull = hub.open_pull_request()
    pull.label("ci")
    pull.run().play()
    assert shown_soon(world, hub) == GREEN


@pytest.mark.parametrize(
    ("of_the_call", "of_its_job", "of_the_other", "value"),
    [
        ("Test ${{ matrix.os }}", "unit tests", "Test e2e ${{ matrix.n }}", "1 / 2"),
        ("Test", "unit tests", "Test / ${{ matrix.n }}", "mac"),
        ("${{ matrix.os }}", "unit tests", "${{ matrix.n }} tests", "mac"),
        ("ci", "${{ inputs.task }}", "${{ matrix.n }} tests", "mac"),
    ],
)
def test_a_call_and_another_job_do_not_take_each_others_names(
    world, hub, of_the_call, of_its_job, of_the_other, value
):
    caller = call("inner") | {"name": of_the_call, "with": {"task": "unit tests"}}
    caller |= {"strategy": {"matrix": {"os": ["linux"]}}} if "matrix" in of_the_call else {}
    jobs = {"x": caller, "other": {"name": of_the_other, "strategy": {"matrix": {"n": [value]}}}}
    hub.configure(
        one_line_plan(), ci=workflow("ci", jobs), inner=called({"a": {"name": of_its_job}})
    )
    hub.open_pull_request().run().play()
    assert shown(world, hub) == GREEN


def test_a_matrix_does_not_take_the_name_of_a_remote_job(world, hub):
    hub.actions.remote[REMOTE] = called({"a": {"name": "unit tests"}})
    matrix = {"name": "${{ matrix.os }} tests", "strategy": {"matrix": {"os": ["linux"]}}}
    jobs = {"x": {"uses": REMOTE}, "other": matrix, "flaky": {}}
    file = one_line_plan(rules=[{"jobs": "ci / flaky", "allow_failure": True}])
    hub.configure(file, ci=workflow("ci", jobs))
    hub.open_pull_request().run().play(flaky="failure")
    assert shown(world, hub) == GREEN


def displace_the_push_copy(hub, jobs, **files):
    """Gives the `pull_request` run, played to its end."""
    shared = "${{ github.head_ref || github.ref_name }}"
    ci = workflow("ci", jobs, ["push", "pull_request"], group=shared)
    hub.configure(one_line_plan(), ci=ci, **files)
    return hub.open_pull_request().run().play()


@pytest.mark.parametrize(
    "through", ["an output", "a call's output", "a fork", "an input", "another repository"]
)
def test_a_skip_for_the_event_does_not_pay_for_the_push_copy(world, hub, through):
    is_a_push = "${{ github.event_name == 'push' }}"
    hub.actions.remote[REMOTE] = called({"test": {"if": is_a_push}})
    test = {"needs": "decide", "if": "needs.decide.outputs.run == 'true'"}
    is_no_own_pull = "${{ github.event.pull_request.head.repo.full_name != github.repository }}"
    gives = {"workflow_call": {"outputs": {"run": {"value": is_a_push}}}}
    hub.configure(decide=workflow("decide", ["a"], gives))
    jobs = {
        "an output": {"decide": {"outputs": {"run": is_a_push}}, "test": test},
        "a call's output": {"decide": call("decide"), "test": test},
        "a fork": {"decide": {"outputs": {"run": is_no_own_pull}}, "test": test},
        "an input": {"lint": {}, "x": call("inner") | {"with": {"run": is_a_push}}},
        "another repository": {"lint": {}, "x": {"uses": REMOTE}},
    }
    displace_the_push_copy(hub, jobs[through], inner=called({"test": {"if": "inputs.run"}}))
    assert shown_soon(world, hub) == RED


def test_a_called_path_filter_pays_for_the_push_copy(world, hub):
    gives = {"workflow_call": {"outputs": {"code": {"value": "${{ jobs.a.outputs.code }}"}}}}
    changes = workflow("changes", {"a": {"outputs": {"code": "false"}}}, gives)
    test = {"needs": "changes", "if": "needs.changes.outputs.code == 'true'"}
    run = displace_the_push_copy(hub, {"changes": call("changes"), "test": test}, changes=changes)
    assert (run.conclusions["test"], shown_soon(world, hub)) == ("skipped", GREEN)


def test_a_call_that_reads_no_outputs_does_not_follow_the_call_that_it_needs(world, hub):
    hub.actions.remote[REMOTE] = called({"a": {}})
    jobs = {"build": {"uses": REMOTE}, "x": call("inner") | {"needs": "build", "if": "failure()"}}
    displace_the_push_copy(hub, jobs, inner=called({"a": {}}))
    assert shown_soon(world, hub) == GREEN


def test_a_called_check_does_not_echo_what_its_call_needs(world, hub):
    jobs = {"cache": {}, "x": call("inner") | {"needs": "cache", "if": "!cancelled()"}}
    inner = called({"policy": {"steps": [{"if": "vars.FROZEN", "run": "exit 1"}]}})
    file = one_line_plan(rules=[{"jobs": "ci / cache", "allow_failure": True}])
    hub.configure(file, ci=workflow("ci", jobs), inner=inner)
    hub.open_pull_request().run().play({"cache": "failure", "x / policy": "failure"})
    assert (shown(world, hub), world.guard()["failed"]) == (RED, ["ci / x / policy"])


HEAD = {"ref": "${{ github.event.pull_request.head.sha }}"}
TESTS_THE_HEAD = {"steps": [{"uses": "actions/checkout@v5", "with": HEAD}, {"run": "make"}]}


def test_a_nested_test_on_target_that_a_draft_skipped_must_run(world, hub):
    jobs = {"x": call("middle") | {"if": "!github.event.pull_request.draft"}}
    hub.configure(
        one_line_plan(),
        lint=workflow("lint", ["a"]),
        ci=workflow("ci", jobs, "pull_request_target"),
        middle=called({"y": call("inner")}),
        inner=called({"test": TESTS_THE_HEAD}),
    )
    pull = hub.open_pull_request(draft=True)
    pull.run("lint").play()
    pull.run("ci", "pull_request_target").play()
    world.tick(3)
    pull.mark_ready()
    world.tick(11)
    assert shown(world, hub) == RED


def test_a_called_bot_on_target_is_no_test(world, hub):
    ci = workflow("ci", {"x": call("inner")}, "pull_request_target")
    inner = called({"greet": {}, "test": TESTS_THE_HEAD | {"if": "vars.SAFE"}})
    hub.configure(one_line_plan(), ci=ci, inner=inner)
    hub.open_pull_request().run("ci", "pull_request_target").play()
    world.tick(12)
    assert shown(world, hub) == RED
