"""A fork's newest run awaits approval, and may run more than the approved ones did."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, shown_soon
from tests.support.github import one_line_plan, plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])

USUAL = ["opened", "synchronize", "reopened"]
IF_LABELED = {"if": "contains(github.event.pull_request.labels.*.name, 'e2e')"}


def labeled_once_green(world, hub, job, types=USUAL, file=None):
    """Gives the run of `e2e` that the label has started."""
    e2e = workflow("e2e", {"a": job}, {"pull_request": {"types": [*types, "labeled"]}})
    hub.configure(file or one_line_plan(), ci=workflow("ci", ["test"]), e2e=e2e)
    hub.actions.forks_need_approval = True
    pull = hub.open_pull_request(owner="stranger")
    for run in list(hub.actions.runs.values()):
        run.approve()
        run.play()
    assert shown_soon(world, hub) == GREEN
    pull.label("e2e")
    return pull.run("e2e")


@pytest.mark.parametrize(("end", "expected"), [("success", GREEN), ("failure", RED)])
@pytest.mark.parametrize(
    ("types", "file"),
    [(USUAL, None), ([], None), (USUAL, plan({"name": "e2e / a", "allow_skip": True}))],
    ids=["a job that was skipped", "a workflow that only a label starts", "a named job"],
)
def test_it_is_awaited_for_a_job_that_has_not_run(world, hub, types, file, end, expected):
    run = labeled_once_green(world, hub, IF_LABELED, types, file)
    assert (shown_soon(world, hub), "awaits approval" in hub.summary) == (PENDING, True)
    run.approve()
    run.play(a=end)
    assert shown_soon(world, hub) == expected


@pytest.mark.parametrize(
    ("job", "file"),
    [
        ({}, None),
        ({"if": "github.event_name == 'push'"}, None),
        (IF_LABELED, one_line_plan(rules=[{"jobs": "e2e / a", "allow_failure": True}])),
    ],
    ids=["has run", "cannot run", "may fail"],
)
def test_it_is_not_awaited_for_a_job_that(world, hub, job, file):
    labeled_once_green(world, hub, job, file=file)
    assert shown_soon(world, hub) == GREEN


def test_nor_is_the_run_of_a_strangers_copy(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", {"test": {}, "e2e": IF_LABELED}))
    hub.actions.forks_need_approval = True
    pull = hub.open_pull_request()
    pull.run().play()
    hub.push("copy", to=pull.sha, owner="stranger")
    hub.open_pull_request(branch="copy", owner="stranger")
    assert shown_soon(world, hub) == GREEN
