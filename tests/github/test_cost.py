"""What a commit costs in calls to GitHub and to the store."""

from collections import Counter

import pytest

from tests.github.shown import GREEN, shown
from tests.support.github import one_line_plan, plan, workflow, workflow_path

pytestmark = pytest.mark.parametrize("backend", ["memory"])

FILES = [f"w{n}" for n in range(10)]


def matrix(name, size):
    return workflow(name, {"test": {"strategy": {"matrix": {"n": list(range(size))}}}})


def unsettled(world):
    """Delivers a webhook, and leaves the work that follows from it for later."""
    return lambda head, body: world.request("POST", "/api/github/webhook", headers=head, data=body)


def file_fetches(hub):
    return hub.api.count(r"^/git/blobs/|^/contents/\.github/workflows/.")


def store_calls(world, action):
    before = len(world.store.calls)
    action()
    return len(world.store.calls) - before


def test_a_green_commit_of_10_runs_and_500_jobs_takes_45_calls_and_3_check_writes(world, hub):
    hub.configure(one_line_plan(), **{file: matrix(file, 50) for file in FILES})
    pull = hub.open_pull_request()
    # Every webhook arrives, and the update function takes each run's jobs together.
    hub.deliver = unsettled(world)
    for run in map(pull.run, FILES):
        with hub.site.step():
            for leg in run.ready:
                run.finish(leg)
        world.tick(1)
        run.end()
    assert (shown(world, hub), len(world.jobs())) == (GREEN, 510)
    world.tick(60)
    assert len(hub.api.calls) <= 45, Counter(call.path for call in hub.api.calls)
    assert hub.api.count("^/check-runs") <= 3


def test_only_a_workflow_file_that_has_changed_is_fetched_again(world, hub):
    hub.configure(one_line_plan(), **{file: matrix(file, 1) for file in FILES})
    pull = hub.open_pull_request()
    first = file_fetches(hub)
    pull.push(["src/a.py"])
    hub.push("main", ["src/b.py"])
    other = hub.open_pull_request(["src/c.py"], branch="other")
    assert len(world.guard(sha=other.sha)["waiting_for"]) == 10
    assert file_fetches(hub) == first
    pull.push({workflow_path("w0"): matrix("w0", 2)})
    assert file_fetches(hub) == first + 1


def test_a_discovered_job_costs_no_reread_of_the_others(world, hub):
    hub.configure(one_line_plan(), ci=matrix("ci", 120))
    run = hub.open_pull_request().run()
    legs = run.ready

    def reads_for(leg):
        return world.cost(lambda: run.finish(leg))["reads"]

    run.finish(legs[0])
    among_few = reads_for(legs[1])
    for leg in legs[2:-1]:
        run.queue(leg)
    assert reads_for(legs[-1]) <= among_few + 5
    assert len(world.jobs()) == 121


@pytest.mark.parametrize("named", [True, False], ids=["stages", "workflows"])
def test_a_runs_250_unchanged_jobs_cost_a_few_store_calls_at_its_end(world, hub, named):
    names = [f"ci / test ({n})" for n in range(250)]
    hub.configure(plan(*names) if named else one_line_plan(), ci=matrix("ci", 250))
    run = hub.open_pull_request().run()
    deliver, hub.deliver = hub.deliver, unsettled(world)
    with hub.webhooks.held(lambda all: [w for w in all if w.name == "workflow_job.completed"]):
        for leg in run.ready:
            run.finish(leg)
    world.settle()
    hub.deliver = deliver
    assert store_calls(world, run.end) <= 50
    assert shown(world, hub) == GREEN
