"""The lines that `init` writes, and the advice for `workflow_run`, do what they say."""

import pytest

from presubmit_guard.cli.offline.first_plan.roles import roles
from presubmit_guard.cli.offline.first_plan.sections import rules_section, workflows_section
from presubmit_guard.cli.offline.first_plan.text import plan_text
from presubmit_guard.cli.offline.first_plan.workflows import parse_workflow
from tests.github.shown import GREEN, PENDING, RED, shown, shown_soon
from tests.support.github import alls_green, one_line_plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])


def opened_after_init(hub, ci):
    found = list(roles({"ci.yml": parse_workflow("ci.yml", ci.encode())}, "main", {}.get))
    hub.configure(plan_text([workflows_section(found), rules_section(found)]), ci=ci)
    return hub.open_pull_request()


@pytest.mark.parametrize(("result", "expected"), [("success", GREEN), ("failure", RED)])
def test_a_job_that_waits_for_us_is_not_waited_for(world, hub, result, expected):
    gate = {"steps": [{"uses": "upsidr/merge-gatekeeper@v1"}]}
    run = opened_after_init(hub, workflow("CI", {"test": {}, "gate": gate})).run()
    run.begin("gate")
    run.finish("test", result)
    for _ in range(5):
        world.tick(60)
    assert shown(world, hub) == expected


def test_taking_a_label_off_clears_its_check(world, hub):
    condition = "contains(github.event.pull_request.labels.*.name, 'hold')"
    jobs = {"test": {}, "hold": {"if": condition, "steps": [{"run": "exit 1"}]}}
    on = {"pull_request": {"types": ["opened", "synchronize", "labeled", "unlabeled"]}}
    pull = opened_after_init(hub, workflow("CI", jobs, on))
    pull.run().play(hold="skipped")
    pull.label("hold")
    pull.run().play(hold="failure")
    assert shown_soon(world, hub) == RED
    pull.unlabel("hold")
    pull.run().play(hold="skipped")
    assert shown_soon(world, hub) == GREEN


@pytest.mark.parametrize(("failing", "expected"), [("docs", GREEN), ("test", RED)])
def test_the_check_allows_the_failures_that_alls_green_does(world, hub, failing, expected):
    tests = {"steps": [{"uses": "actions/checkout@v5"}, {"run": "make"}]}
    jobs = {
        "test": tests,
        "docs": tests,
        "all": alls_green("test", "docs", allowed_failures="docs"),
    }
    run = opened_after_init(hub, workflow("CI", jobs)).run().play(**{failing: "failure"})
    assert run.conclusions["all"] == ("success" if expected == GREEN else "failure")
    assert shown_soon(world, hub) == expected


def test_a_job_that_workflow_run_starts_counts_if_it_reports(world, hub):
    plan = one_line_plan(stages=[{"name": "after", "jobs": ["e2e"]}])
    hub.configure(plan, ci=workflow("CI", ["test"]))
    hub.open_pull_request().run().play()
    assert shown_soon(world, hub) == PENDING
    world.report("e2e", workflow=".github/workflows/after.yml", event="workflow_run")
    assert shown_soon(world, hub) == GREEN
