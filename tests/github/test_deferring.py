"""News that settles nothing wakes no guard, and readers see it all the same."""

import pytest
import yaml

from presubmit_guard.errors import CacheDown
from presubmit_guard.gate.wakeups import DEFERRAL_MS
from tests.github.shown import GREEN, PENDING, RED, shown
from tests.support import REPO, SHA
from tests.support.github import alls_green, one_line_plan, plan, workflow
from tests.support.world import COMMIT

LEGS = 30
MATRIX = {"strategy": {"fail-fast": False, "matrix": {"n": list(range(LEGS))}}}
TWINS = {"name": "test ${{ matrix.os }}", "strategy": {"matrix": {"os": ["mac"], "n": [1, 2]}}}
NAMES = [f"ci / test ({n})" for n in range(LEGS)]


@pytest.fixture
def http(hub):
    return hub.request


def stored(world):
    return world.parts.guards.require(COMMIT).value


def started(hub, plan_file=None, **jobs):
    """Every job that can run is running, and the first has passed."""
    hub.configure(plan_file or one_line_plan(), ci=workflow("ci", {"test": MATRIX} | jobs))
    run = hub.open_pull_request().run()
    for leg in run.ready:
        run.begin(leg)
    run.finish(run.ready[0])
    return run


def unwatched(world, run):
    watched = {name for _, name in stored(world).following.deferral.watched}
    return [leg for leg in run.ready if leg.name not in watched]


def page(world, path="commit", **query):
    query = {"repo": REPO, "sha": SHA} | query
    return world.request("GET", f"/status/{path}", query_string=query)


def test_a_job_that_is_queued_or_running_costs_no_write_or_message_and_is_shown(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a", "b"]))
    run = hub.open_pull_request().run()
    run.begin("a")
    assert not world.cost(lambda: run.queue("b"))
    assert (world.jobs()["ci / a"], world.jobs()["ci / b"]) == ("In Progress", "New")
    assert not world.cost(lambda: run.begin("b"))
    assert world.jobs()["ci / b"] == "In Progress"
    [attempt] = world.get("get-presubmit-job", job_name="ci / b")
    assert attempt["status"] == "In Progress"


@pytest.mark.parametrize("path", ["commit", "job"])
def test_an_open_page_follows_a_job_that_starts(world, hub, path):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a", "b"]))
    run, query = hub.open_pull_request().run(), {"name": "ci / b"} if path == "job" else {}
    run.begin("a")
    run.queue("b")

    def version():
        return page(world, path, **query).text.partition('data-version="')[2][:16]

    before = version()
    assert (len(before), version()) == (16, before)
    run.begin("b")
    assert version() != before


def test_without_redis_each_webhook_is_stored_and_wakes_the_guard(world, hub):
    world.cache.down = CacheDown()
    run = started(hub)
    assert stored(world).remaining_jobs == LEGS  # With the workflow's own entry.
    run.finish(run.ready[0])
    assert stored(world).remaining_jobs == LEGS - 1
    run.play()
    assert shown(world, hub) == GREEN


def test_a_queued_job_that_is_the_first_sign_of_a_rerun_takes_the_green_back(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"]))
    run = hub.open_pull_request().run().play()
    with hub.webhooks.lost("workflow_run"):
        run.rerun()
    world.replace_redis()
    assert shown(world, hub) == PENDING


def test_a_pass_that_settles_nothing_is_one_write_and_is_shown_at_once(world, hub):
    run = started(hub)
    leg, before = unwatched(world, run)[0], stored(world)
    cost = world.cost(lambda: run.finish(leg))
    assert (cost["reads"], cost["writes"], stored(world)) == (0, 1, before)
    assert world.jobs()[f"ci / {leg.name}"] == "Succeeded"


def test_it_reaches_the_guard_with_a_later_pass_or_else_with_the_sweep(world, hub, caplog):
    run = started(hub)
    first, second, third, *_ = unwatched(world, run)
    run.finish(first)
    world.clock.now += DEFERRAL_MS
    world.replace_redis()  # Real Redis keeps its own time.
    run.finish(second)
    assert stored(world).remaining_jobs == LEGS - 2
    run.finish(next(leg for leg in unwatched(world, run) if leg != third))
    assert stored(world).remaining_jobs == LEGS - 2
    world.tick(1)
    assert stored(world).remaining_jobs == LEGS - 3
    assert "sweep.marked" not in caplog.messages


def test_the_pass_of_a_job_that_was_overridden_while_it_ran_wakes_the_guard(world, hub):
    run = started(hub, plan(NAMES[-1]))
    world.post("override-job", job_name=NAMES[-1], reason="slow")
    world.settle()
    assert stored(world).verdict == "passed"
    assert world.cost(lambda: run.finish(run.ready[-1]))["writes"] > 1


def test_so_does_a_pass_behind_an_overridden_summary_that_has_ended(world, hub):
    hub.configure(plan("ci / all"), ci=workflow("ci", {"a": {}, "all": alls_green("a")}))
    run = hub.open_pull_request().run()
    run.begin("a")
    with hub.api.stale():
        with hub.webhooks.lost():
            run.finish("a")
        run.finish("all")
        world.post("override-job", job_name="ci / all", reason="known")
        world.settle()
    assert (stored(world).verdict, stored(world).following.deferral.attempts) == ("passed", ())


def test_a_failure_reaches_the_guard_at_once(world, hub):
    run = started(hub, one_line_plan(fail_fast=True))
    run.finish(unwatched(world, run)[0], "failure")
    assert (stored(world).verdict, hub.state) == RED


@pytest.mark.parametrize("order", [list, reversed])
def test_a_stage_passes_with_its_last_job_though_its_run_goes_on(world, hub, order):
    stages = [{"name": "build", "jobs": NAMES}, {"name": "later", "jobs": ["ci / slow"]}]
    run = started(hub, yaml.safe_dump({"stages": stages}), slow={})
    *earlier, last = order([leg for leg in run.ready if leg.name != "slow"])
    for leg in earlier:
        run.finish(leg)
    assert world.event_types("stage.passed") == []
    run.finish(last)
    assert world.event_types("stage.passed") == ["stage.passed"]


@pytest.mark.parametrize("order", [list, reversed])
def test_a_stage_passes_with_the_last_leg_that_a_displaced_run_owes(world, hub, order):
    jobs = {"test": {"strategy": {"matrix": {"n": [0, 1]}}}, "slow": {}}
    on_a_label = {"pull_request": {"types": ["opened", "labeled"]}}
    hub.configure(plan(*NAMES[:2]), ci=workflow("ci", jobs, on_a_label, group="ci"))
    pull = hub.open_pull_request()
    pull.label()
    run = pull.run()
    first, last = order([leg for leg in run.ready if leg.name != "slow"])
    run.begin(first)
    run.begin(last)
    run.finish(first)
    run.finish(last)
    assert world.event_types("stage.passed") == ["stage.passed"]


def test_a_named_job_waits_for_a_twin_that_redis_has_lost(world, hub):
    hub.configure(plan("ci / test mac"), ci=workflow("ci", {"test": TWINS}))
    run = hub.open_pull_request().run()
    first, second = run.ready
    run.begin(first)
    run.begin(second)
    world.replace_redis()
    run.finish(first)
    world.replace_redis()
    assert shown(world, hub) == PENDING
    run.finish(second, "failure")
    assert shown(world, hub) == RED
    assert "guard.passed" not in world.event_types()


def test_a_summary_job_does_not_pass_for_a_cancelled_job_of_which_nothing_was_heard(world, hub):
    always = {"if": "always()", "needs": "test", "steps": [{"run": "echo done"}]}
    hub.configure(plan("ci / all"), ci=workflow("ci", {"test": TWINS, "all": always}))
    run = hub.open_pull_request().run()
    first, second = run.ready
    run.finish(first)
    with hub.webhooks.lost():
        run.finish(second, "cancelled")
    run.finish("all", "success")
    assert "guard.passed" not in world.event_types()


def test_a_stage_whose_list_cannot_be_had_waits_and_asks_again(world, hub):
    jobs = {"a": {}, "all": alls_green("a"), "slow": {}}
    hub.configure(plan("ci / all"), ci=workflow("ci", jobs))
    run = hub.open_pull_request().run()
    run.finish("a")
    hub.down = True
    run.finish("all")
    assert (world.verdict(), world.guard()["waiting_for"]) == ("pending", ["ci / all"])
    hub.down = False
    world.tick(1)
    assert shown(world, hub) == GREEN


def test_a_job_that_the_file_shows_to_have_no_twin_needs_no_list(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a", "slow"]))
    run = hub.open_pull_request().run()
    hub.down = True
    run.finish("a")
    assert world.verdict() == "passed"


@pytest.mark.parametrize("backend", ["memory"])
def test_the_end_of_the_last_run_does_not_wait_for_reports_to_gather(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"]))
    run = hub.open_pull_request().run()
    run.begin("a")
    with hub.webhooks.held() as waiting:
        run.play()
        last_job, last_run = waiting
        waiting.clear()
    hub.webhooks.send(last_job)
    before = world.clock.now
    hub.webhooks.send(last_run)
    assert world.events("guard.passed")
    assert stored(world).updated == before


def test_a_job_that_was_queued_before_its_run_was_stored_costs_no_write(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"]))
    hub.deliver = lambda head, body: world.request(
        "POST", "/api/github/webhook", headers=head, data=body
    )
    hub.open_pull_request().run().queue("a")
    assert world.cost(world.settle)["writes.jobs"] == 1  # The run's.
    assert world.jobs()["ci / a"] == "New"
