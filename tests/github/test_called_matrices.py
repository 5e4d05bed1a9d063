"""The legs of a matrix of calls have the same jobs, but none needs another leg's."""

import pytest

from tests.github.shown import GREEN, RED, shown, shown_soon
from tests.support.github import alls_green, call, one_line_plan, plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])
NIGHTLY_MAY_FAIL = one_line_plan(rules=[{"jobs": "ci / x (nightly) / *", "allow_failure": True}])
IN_TURN = {"build": {}, "test": {"needs": "build"}}


def opened(hub, file, jobs, name="x"):
    strategy = {"fail-fast": False, "matrix": {"os": ["mac", "nightly"]}}
    legs = call("inner") | {"name": name, "strategy": strategy, "with": {"os": "${{ matrix.os }}"}}
    inner = workflow("inner", jobs, "workflow_call")
    hub.configure(file, ci=workflow("ci", {"x": legs}), inner=inner)
    return hub.open_pull_request().run()


def test_a_summary_job_is_not_excused_by_another_legs_failure(world, hub):
    jobs = {"test": {"if": "inputs.os != 'mac'"}, "ok": alls_green("test")}
    run = opened(hub, NIGHTLY_MAY_FAIL, jobs).play({"x (nightly) / test": "failure"})
    assert (run.conclusions["x (mac) / ok"], shown(world, hub)) == ("failure", RED)


def test_legs_are_apart_though_the_calls_name_has_a_slash(world, hub):
    jobs = {"test": {"if": "inputs.os != 'mac'"}, "ok": alls_green("test")}
    file = one_line_plan(rules=[{"jobs": "ci / x / nightly / *", "allow_failure": True}])
    opened(hub, file, jobs, "x / ${{ matrix.os }}").play({"x / nightly / test": "failure"})
    assert (shown(world, hub), world.guard()["failed"]) == (RED, ["ci / x / mac / ok"])


def test_a_summary_job_does_not_echo_another_leg(world, hub):
    jobs = IN_TURN | {"ok": alls_green("build", "test")}
    opened(hub, plan("ci / x (mac) / ok"), jobs).play({"x (nightly) / build": "failure"})
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize(("leg", "expected"), [("nightly", GREEN), ("mac", RED)])
def test_a_skip_is_owed_only_for_its_own_legs_failure(world, hub, leg, expected):
    rules = [{"jobs": "* / build", "allow_failure": True}]
    rules += [{"jobs": "ci / x (nightly) / *", "allow_failure": True}]
    jobs = {"build": {}, "docs": {"needs": "build", "if": "vars.DOCS"}}
    opened(hub, one_line_plan(rules=rules), jobs).play({f"x ({leg}) / build": "failure"})
    assert shown(world, hub) == expected


def test_a_run_that_is_cancelled_between_two_jobs_of_one_leg_owes_the_second(world, hub):
    run = opened(hub, one_line_plan(), IN_TURN)
    run.finish("x (mac) / build")
    run.finish("x (mac) / test")
    run.graph.advance = lambda *_: None  # GitHub never creates `x (nightly) / test`.
    run.finish("x (nightly) / build")
    run.cancel()
    if not run.has_ended:
        run.end()
    assert shown_soon(world, hub) == RED
