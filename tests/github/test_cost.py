"""What a commit costs in calls to GitHub and to the store."""

from collections import Counter

import pytest

from tests.bench.pull_request.counts import count
from tests.bench.pull_request.shapes import SHAPES, USUAL
from tests.github.shown import GREEN, shown, unsettled
from tests.support.github import one_line_plan, plan, workflow, workflow_path

pytestmark = pytest.mark.parametrize("backend", ["memory"])

FILES = [f"w{n}" for n in range(10)]


def matrix(name, size):
    return workflow(name, {"test": {"strategy": {"matrix": {"n": list(range(size))}}}})


def file_fetches(hub):
    return hub.api.count(r"^/git/blobs/|^/contents/\.github/workflows/.")


def store_calls(world, action):
    before = len(world.store.calls)
    action()
    return len(world.store.calls) - before


def test_a_green_commit_of_174_jobs_that_end_3_s_apart_keeps_within_its_budget(backend):
    most = {"reads": 800, "writes": 300, "messages": 300, "log_lines": 400, "calls": 18}
    counts = count(SHAPES[USUAL])
    assert {name: counts[name] for name in most if counts[name] > most[name]} == {}
    assert counts["calls_for_a_comment"] == 0


def test_a_run_that_counts_only_under_a_later_plan_is_then_listed(world, hub):
    hub.configure(ci=workflow("ci", ["a"], on="workflow_dispatch"))
    hub.push("topic")
    with hub.webhooks.lost("workflow_job"):
        hub.start_run("ci", "workflow_dispatch", "topic").play()
    assert hub.api.calls == []
    world.plan("ci / a", count_events=["workflow_dispatch"])
    world.tick(3)
    assert shown(world, hub) == GREEN


def test_a_first_commit_of_10_runs_and_500_jobs_takes_30_calls_and_3_check_writes(world, hub):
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
    assert len(hub.api.charged) <= 30, Counter(call.path for call in hub.api.calls)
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
