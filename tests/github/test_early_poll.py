"""The poll that confirms a pass is made beside the last run's list, if nothing else is awaited."""

import pytest

from tests.github.shown import GREEN, PENDING, shown, unsettled
from tests.support.github import one_line_plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])


@pytest.fixture
def pull(hub):
    """Of its two runs, `lint` has ended, and `ci` has only to end."""
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"]), lint=workflow("lint", ["b"]))
    pull = hub.open_pull_request()
    pull.run("ci").play_jobs()
    pull.run("lint").play()
    return pull


def polls(hub):
    return hub.api.count("^/actions/runs$")


def test_only_the_last_runs_end_polls_and_it_sends_no_follow_up(world, hub, pull):
    assert polls(hub) == 0
    cost = world.cost(pull.run("ci").end)
    asked = [call.path.rpartition("/")[2] for call in hub.api.calls[-4:-1]]
    assert (shown(world, hub), asked, polls(hub)) == (GREEN, ["pulls", "runs", "jobs"], 1)
    assert cost[f"messages.{world.settings.github_topic}"] == 1
    assert len(world.events("guard.passed")) == 1


def test_it_finds_a_re_run_whose_webhooks_were_lost(world, hub, pull):
    with hub.webhooks.lost():
        pull.run("lint").rerun()
    pull.run("ci").end()
    assert shown(world, hub) == PENDING


def test_it_does_not_count_if_another_run_changes_before_the_pass(world, hub, pull):
    def run_lint_again_and_then_unheard():
        pull.run("lint").rerun()
        pull.run("lint").play()
        with hub.webhooks.lost():
            pull.run("lint").rerun()

    hub.deliver = unsettled(world)
    pull.run("ci").end()
    hub.deliver = world.take_webhook
    world.store.before("commit", run_lint_again_and_then_unheard)
    assert shown(world, hub) == PENDING


def test_it_does_not_count_once_it_is_old(world, hub, pull):
    def run_lint_again_unheard_and_stall():
        with hub.webhooks.lost():
            pull.run("lint").rerun()
        world.clock.now += 15_000

    hub.deliver = unsettled(world)
    pull.run("ci").end()
    world.store.before("commit", run_lint_again_unheard_and_stall)
    assert shown(world, hub) == PENDING


def test_if_it_fails_the_pass_waits_for_another(world, hub, pull):
    hub.api.fail("^/actions/runs$", times=1)
    pull.run("ci").end()
    assert hub.state_of(pull.sha) == "in_progress"
    world.tick(1)
    assert shown(world, hub) == GREEN
