import pytest

from presubmit_guard.errors import Unavailable
from presubmit_guard.gate import sweep
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.plan import JobRule, Plan, Stage
from presubmit_guard.storage.cursors import Cursor
from tests.support import REPO
from tests.support.world import COMMIT, Died, World


def test_an_idle_sweep_costs_eight_reads(world):
    world.plan("a", "b")
    world.report("a")
    world.tick(1)
    assert world.cost(lambda: world.tick(1)) == {"reads": 8, "read_calls": 8}


def test_a_lost_wakeup_reopens_even_a_settled_guard(world):
    world.plan("a")
    world.report("a")
    world.tick(1)
    world.report("a", "running", 2)
    world.wakeups()
    assert world.event_types("guard") == ["guard.passed"]
    world.tick(1)
    assert world.event_types("guard") == ["guard.passed", "guard.reopened"]


def test_the_guard_is_marked_before_the_cursor_moves(world):
    world.plan("a")
    world.settle()
    world.report("a")
    world.wakeups()
    world.store.fail("commit", Died(), when="after")
    with pytest.raises(Died):
        world.tick(1)
    assert world.parts.guards.require(COMMIT).value.marked
    assert Cursor(world.store).read()[0].value is None


def test_a_reconcile_from_before_the_job_cannot_clear_the_mark(world):
    world.plan("a")

    def report_lose_and_sweep():
        world.report("a")
        world.parts.sweep.run()
        world.wakeups()

    world.store.before("commit", report_lose_and_sweep)
    assert world.verdict() == "passed"


def test_jobs_younger_than_the_lag_are_left_for_a_later_sweep():
    world = World(sweep_lag_ms=60_000)
    world.plan("a")
    world.settle()
    world.report("a")
    world.wakeups()
    world.tick(0.5)
    assert Cursor(world.store).read()[0].value is None
    world.tick(1)
    assert world.verdict() == "passed"


def test_both_phases_page_through_equal_values(world, monkeypatch):
    monkeypatch.setattr(sweep, "PAGE", 3)
    shas = [f"{n:040x}" for n in range(8)]
    for sha in shas:
        world.plan("a", sha=sha)
        world.report("a", sha=sha)
    world.wakeups()
    world.tick(1)
    assert [world.verdict(sha=sha) for sha in shas] == ["passed"] * 8
    assert world.cost(world.parts.sweep.run)["reads"] == 3


def test_10000_open_guards_cost_nothing_until_due_and_are_then_all_woken(memory_world):
    world, plan = memory_world, Plan(stages=(Stage("s", (JobRule("a"),)),))
    for n in range(10_000):
        world.parts.planning.plan(Commit(REPO, f"{n:040x}"), plan)
    world.settle()
    assert world.cost(world.parts.sweep.run)["reads"] == 3
    world.clock.now += 361 * 60_000
    cost = world.cost(world.parts.sweep.run)
    assert len({message.data for message in world.wakeups()}) == 10_000
    assert cost["read_calls"] == 2 + 21


def test_a_sweep_out_of_time_stops_and_the_next_carries_on(memory_world, monkeypatch):
    world = memory_world
    monkeypatch.setattr(sweep, "PAGE", 2)
    for name in "abcde":
        world.report(name)
    world.store.after("query", lambda: world.clock.sleep_ms(sweep.PHASE_BUDGET_MS))
    assert world.cost(world.parts.sweep.run)["writes.cursors"] == 1
    assert world.cost(world.parts.sweep.run)["writes.cursors"] == 2


def test_a_day_of_undeliverable_events_loses_none_and_holds_up_no_verdict(world):
    world.plan("a")
    world.settle()

    def run_without_pubsub():
        world.bus.down = Unavailable("down")
        world.reconcile()
        world.bus.down = None

    for attempt in range(1, 41):
        for status in "running", "failure" if attempt < 40 else "success":
            world.report("a", status, attempt)
            world.wakeups()
            run_without_pubsub()
        world.clock.now += 36 * 60_000
    assert world.get("get-presubmit-guard")["verdict"] == "passed"
    assert len(world.events()) == 1
    world.tick(1)
    assert [event["sequence"] for event in world.events()] == list(range(1, 121))
    assert world.parts.guards.require(COMMIT).value.due is None
