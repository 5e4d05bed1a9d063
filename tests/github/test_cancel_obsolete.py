"""`cancel_obsolete`: only counted runs, and only of a commit that GitHub confirms is obsolete."""

import pytest

from tests.github.shown import GREEN, shown
from tests.support.github import one_line_plan, plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])

CI = workflow("ci", ["a"], ["pull_request", "merge_group", "workflow_dispatch"])
CANCELLING = one_line_plan(cancel_obsolete=True)


def running(hub, plan_file=CANCELLING, **workflows):
    hub.configure(plan_file, ci=CI, **workflows)
    pull = hub.open_pull_request()
    pull.run().begin("a")
    return pull, pull.run()


def cancels(hub):
    return hub.api.count("/cancel$")


@pytest.mark.parametrize("step", ["push", "close"])
@pytest.mark.parametrize(
    "plan_file", [CANCELLING, plan("ci / a", cancel_obsolete=True)], ids=["workflows", "stages"]
)
def test_an_obsolete_commits_run_is_cancelled_once(world, hub, step, plan_file):
    pull, run = running(hub, plan_file)
    world.tick(1.5)
    getattr(pull, step)()
    assert run.conclusion == "cancelled"
    hub.webhooks.repeat()
    world.tick(5)
    assert (cancels(hub), hub.reruns) == (1, [])


def test_nothing_is_cancelled_by_default(world, hub):
    pull, _ = running(hub, one_line_plan())
    pull.push()
    world.tick(5)
    assert cancels(hub) == 0


def test_runs_that_do_not_count_are_left(world, hub):
    plan_file = one_line_plan(workflows=["*", "!preview.yml"], cancel_obsolete=True)
    pull, run = running(hub, plan_file, preview=workflow("preview", ["a"]))
    left = pull.run("preview"), pull.start_run(event="workflow_dispatch")
    pull.push()
    world.tick(5)
    assert [each.has_ended for each in (run, *left, pull.run())] == [True, False, False, False]


def test_a_run_that_the_closing_starts_is_left(world, hub, either_order):
    cleanup = workflow("cleanup", ["a"], {"pull_request": {"types": ["closed"]}})
    pull, run = running(hub, cleanup=cleanup)
    with either_order():
        pull.close()
    world.tick(5)
    assert (run.has_ended, pull.run("cleanup").has_ended) == (True, False)


def test_the_base_branchs_run_of_a_merged_commit_is_left(world, hub):
    pull, _ = running(hub, deploy=workflow("deploy", ["a"], {"push": {"branches": ["main"]}}))
    pull.run().play()
    pull.enqueue().run().play()
    sha = pull.merge()
    world.tick(5)
    assert (hub.run("deploy", "push", sha).has_ended, cancels(hub)) == (False, 0)


def test_a_commit_that_still_heads_another_pull_request_is_left(world, hub):
    pull, _ = running(hub)
    hub.push("copy", to=pull.sha)
    hub.open_pull_request(branch="copy")
    pull.close()
    world.tick(5)
    assert cancels(hub) == 0


def test_a_late_webhook_of_a_closing_that_was_undone_cancels_nothing(world, hub):
    pull, _ = running(hub)
    with hub.webhooks.held(reversed):
        pull.close()
        pull.reopen()
    world.tick(5)
    assert cancels(hub) == 0


@pytest.mark.parametrize("step", ["push", "enqueue"])
def test_a_commit_that_a_stale_api_does_not_know_yet_is_left(world, hub, step):
    pull, run = running(hub)
    run.play()
    with hub.api.stale():
        group = getattr(pull, step)()
        world.tick(0.5)
    world.tick(5)
    new = pull.run() if step == "push" else group.run()
    assert cancels(hub) == 0
    new.play()
    assert shown(world, hub, new.trigger.sha) == GREEN


def test_a_reopening_that_a_stale_api_does_not_know_yet_cancels_nothing(world, hub):
    pull, run = running(hub)
    run.play()
    pull.close()
    with hub.api.stale():
        pull.reopen()
        world.tick(0.5)
    world.tick(5)
    assert cancels(hub) == 0


def test_a_closing_waits_for_the_api_to_confirm_it(world, hub):
    pull, run = running(hub)
    with hub.api.stale():
        pull.close()
        assert cancels(hub) == 0
    for _ in range(3):
        world.tick(1)
    assert run.conclusion == "cancelled"


def test_a_closing_whose_webhook_was_lost_cancels_two_minutes_after_it_is_noticed(world, hub):
    pull, run = running(hub)
    with hub.webhooks.lost():
        pull.close()
    world.tick()
    assert (world.guard()["obsolete"], cancels(hub)) == (True, 0)
    world.tick(2.5)
    assert run.conclusion == "cancelled"


def test_a_cancellation_that_fails_is_sent_again(world, hub):
    pull, run = running(hub)
    hub.api.fail("/cancel$", times=1)
    pull.close()
    for _ in range(3):
        world.tick(1)
    assert run.conclusion == "cancelled"


def test_a_run_that_ended_unannounced_is_not_cancelled_again_and_again(world, hub):
    pull, run = running(hub)
    with hub.webhooks.lost():
        run.play()
    pull.close()
    for _ in range(5):
        world.tick(1)
    assert cancels(hub) <= 1


def test_an_answer_from_before_a_closing_does_not_open_the_pull_request_again(world, hub):
    pull, _ = running(hub)
    hub.api.freeze()
    before, hub.api.snapshot = hub.api.snapshot, None
    world.tick(0.5)
    pull.close()
    hub.api.snapshot = before
    world.tick(1)
    assert world.guard()["obsolete"]
