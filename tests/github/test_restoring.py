"""After a backup is restored, a sync brings each guard and its check back in line with GitHub."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, shown
from tests.github.syncing import CI, sync
from tests.support import SHA
from tests.support.github import one_line_plan, plan

pytestmark = pytest.mark.parametrize("backend", ["memory"])


@pytest.fixture
def configured(world, hub):
    hub.configure(one_line_plan(), ci=CI)


def restore_to(world, restore):
    restore()
    world.replace_redis()
    world.tick(1)


def test_a_backup_from_before_an_override_turns_the_check_red_again(world, hub, configured):
    hub.open_pull_request().run().play(a="failure")
    backup = world.back_up()
    world.post("override-job", job_name="ci / a", reason="Flaky")
    assert shown(world, hub) == GREEN
    restore_to(world, backup)
    assert shown(world, hub) == ("failed", "success")
    sync(world)
    assert shown(world, hub) == RED
    world.post("override-job", job_name="ci / a", reason="Still flaky")
    assert shown(world, hub) == GREEN


def test_a_backup_from_before_a_failed_rerun_turns_the_guard_red_again(world, hub, configured):
    run = hub.open_pull_request().run().play()
    backup = world.back_up()
    run.rerun()
    run.play(a="failure")
    restore_to(world, backup)
    assert shown(world, hub) == ("passed", "failure")
    written = len(hub.check_runs.history)
    sync(world)
    assert shown(world, hub) == RED
    assert "success" not in [each["conclusion"] for each in hub.check_runs.history[written:]]
    hub.press("Re-run failed")
    run.play()
    assert shown(world, hub) == GREEN


def test_a_backup_from_before_a_rerun_that_passed_turns_the_guard_green(world, hub, configured):
    run = hub.open_pull_request().run().play(a="failure")
    backup = world.back_up()
    hub.press("Re-run failed")
    run.play()
    restore_to(world, backup)
    sync(world)
    assert (shown(world, hub), hub.reruns) == (GREEN, ["job"])


def test_a_restored_guard_that_wrote_to_an_outdated_check_run_writes_a_new_one(
    world, hub, configured
):
    run = hub.open_pull_request().run()
    backup = world.back_up()
    run.play(a="failure")
    world.post("override-job", job_name="ci / a", reason="Flaky")
    world.settle()
    restore_to(world, backup)
    world.tick(3)
    assert shown(world, hub) == ("failed", "success")
    sync(world)
    assert shown(world, hub) == RED


def test_a_green_check_is_withdrawn_if_the_backup_lacks_a_report(world, hub):
    hub.configure(plan("a"))
    hub.open_pull_request()
    backup = world.back_up()
    world.report("a")
    world.settle()
    restore_to(world, backup)
    sync(world)
    assert shown(world, hub) == PENDING


def test_a_green_check_is_withdrawn_if_the_backup_lacks_the_apis_plan(world, hub):
    backup = world.back_up()
    hub.open_pull_request()
    world.plan("a")
    world.report("a")
    assert shown(world, hub) == GREEN
    restore_to(world, backup)
    sync(world)
    assert (hub.state, hub.title) == ("in_progress", "Waiting for a plan")
    assert (sync(world)["judged"], len(hub.checks)) == (1, 2)
    world.plan("a")
    world.report("a")
    assert shown(world, hub) == GREEN


def test_a_backup_from_before_a_push_judges_the_new_head_and_retires_the_old(
    world, hub, configured
):
    pull = hub.open_pull_request()
    pull.run().play()
    backup = world.back_up()
    pull.push()
    pull.run().play(a="failure")
    restore_to(world, backup)
    sync(world)
    assert (shown(world, hub, pull.sha), world.guard(sha=SHA)["obsolete"]) == (RED, True)
