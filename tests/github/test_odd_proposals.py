"""Rare but real sequences under the one-line plan: copies, drafts, and a base that moves."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, accept, shown
from tests.support.github import PLAN_FILE, one_line_plan, plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])

CI = workflow("ci", ["a"])
NEW_HEADS = ["opened", "synchronize", "reopened"]
ON_READY = {"pull_request": {"types": [*NEW_HEADS, "ready_for_review"]}}
CANCELLING = one_line_plan(cancel_obsolete=True)


def play_all(hub):
    for run in list(hub.actions.runs.values()):
        if not run.has_ended:
            run.play()


def wait(world, minutes):
    for _ in range(minutes // 2):
        world.tick(2)


def copy_of(hub, sha, **how):
    """A stranger's pull request whose head is somebody else's commit."""
    hub.push("copy", to=sha, owner="stranger")
    return hub.open_pull_request(branch="copy", owner="stranger", **how)


# Two proposals of one commit into one base.


def test_a_pull_request_of_a_merge_groups_commit_does_not_replace_its_plan(world, hub):
    checks = [{"status": "staging", "events": ["merge_group"]}]
    ci = workflow("ci", ["a"], ["pull_request", "merge_group"])
    hub.configure(one_line_plan(checks=checks), ci=ci)
    pull = hub.open_pull_request()
    pull.run().play()
    group = pull.enqueue()
    group.run().play()
    hub.post_status("staging", "failure", sha=group.sha)
    assert shown(world, hub, group.sha) == RED
    copy_of(hub, group.sha).run().play()
    assert shown(world, hub, group.sha) == RED


def test_a_forks_copy_does_not_drop_what_a_push_must_run(world, hub):
    hub.configure(one_line_plan(), ci=CI, tests=workflow("tests", ["a"], "push"))
    hub.actions.disable("tests")
    pull = hub.open_pull_request()
    pull.run().play()
    wait(world, 12)
    assert shown(world, hub) == RED
    copy_of(hub, pull.sha).run().play()
    assert shown(world, hub) == RED


def test_a_closed_draft_of_the_same_commit_holds_nothing(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"], ON_READY))
    pull = hub.open_pull_request()
    pull.run().play()
    copy = copy_of(hub, pull.sha, draft=True)
    play_all(hub)
    copy.close()
    wait(world, 12)
    assert shown(world, hub) == GREEN


def test_a_closed_copy_does_not_take_an_acceptance_away_for_good(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    pull = hub.open_pull_request({PLAN_FILE: CANCELLING})
    pull.run().play()
    accept(hub)
    copy = copy_of(hub, pull.sha)
    play_all(hub)
    copy.close()
    if hub.buttons:
        accept(hub)
    wait(world, 12)
    assert shown(world, hub) == GREEN


def test_a_closed_copys_unapproved_run_holds_nothing(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    pull = hub.open_pull_request()
    pull.run().play()
    hub.actions.forks_need_approval = True
    copy = copy_of(hub, pull.sha)
    assert copy.run().conclusion == "action_required"
    copy.close()
    wait(world, 12)
    assert shown(world, hub) == GREEN


# What has not been tested.


def test_a_pattern_of_checks_does_not_satisfy_a_named_job(world, hub):
    hub.configure(plan("ci / test", checks=[{"status": "*"}]), ci=CI)
    hub.open_pull_request().run().play()
    assert shown(world, hub) == RED
    hub.post_status("ci / test")
    assert shown(world, hub) == RED


def test_a_check_that_may_fail_has_not_tested_a_merge_group(world, hub):
    checks = [{"name": "codecov/patch", "app": "codecov", "allow_failure": True}]
    hub.configure(one_line_plan(checks=checks), ci=CI)
    pull = hub.open_pull_request()
    pull.run().play()
    group = pull.enqueue()
    wait(world, 4)
    assert shown(world, hub, group.sha) == RED


def test_a_labels_skipped_run_does_not_test_a_former_draft(world, hub):
    label = workflow("label", ["a"], {"pull_request": {"types": ["labeled"]}})
    hub.configure(one_line_plan(), ci=CI, label=label)
    pull = hub.open_pull_request(draft=True)
    pull.run().play(a="skipped")
    pull.mark_ready()
    wait(world, 12)
    assert shown(world, hub) == RED
    pull.label()
    pull.run("label").play(a="skipped")
    assert shown(world, hub) != GREEN


def test_a_ready_run_that_is_cancelled_in_the_queue_leaves_the_draft_untested(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["lint", "test"], ON_READY))
    pull = hub.open_pull_request(draft=True)
    pull.run().play(test="skipped")
    pull.mark_ready()
    assert shown(world, hub) == PENDING
    pull.run().cancel()
    assert shown(world, hub) != GREEN


@pytest.mark.parametrize("other", ["push", "pull_request_target"])
def test_a_cancelled_run_is_not_excused_by_a_lane_that_skipped_its_tests(world, hub, other):
    hub.configure(one_line_plan(), ci=workflow("ci", ["label", "test"], ["pull_request", other]))
    pull = hub.open_pull_request()
    pull.run(event=other).play(test="skipped")
    pull.run().cancel()
    assert shown(world, hub) != GREEN


def test_reopening_does_not_drop_a_workflow_that_never_started(world, hub):
    on = {"pull_request": {"types": ["synchronize", "ready_for_review"]}}
    hub.configure(one_line_plan(), ci=CI, e2e=workflow("e2e", ["a"], on))
    pull = hub.open_pull_request(draft=True)
    pull.run().play()
    hub.actions.disable("e2e")
    pull.mark_ready()
    wait(world, 12)
    assert shown(world, hub) == RED
    pull.close()
    pull.reopen()
    play_all(hub)
    wait(world, 4)
    assert shown(world, hub) != GREEN


def test_a_run_of_another_bases_workflow_does_not_satisfy_this_ones(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["test"]))
    hub.push("topic")
    hub.configure(branch="lax", ci=workflow("ci", ["nothing"]))
    pull = hub.open_pull_request(base="lax")
    pull.run().play()
    pull.retarget("main")
    wait(world, 12)
    assert shown(world, hub) != GREEN


def test_a_statuss_context_is_the_same_in_either_case(world, hub):
    hub.configure(one_line_plan(checks=[{"status": "jenkins"}]), ci=CI)
    pull = hub.open_pull_request()
    hub.post_status("jenkins")
    hub.post_status("Jenkins", "failure")
    pull.run().play()
    assert shown(world, hub) == RED


def test_a_patterns_own_options_win_over_rules(world, hub):
    checks = [{"status": "security/*", "allow_failure": False}]
    rules = [{"jobs": "*nightly*", "allow_failure": True}]
    hub.configure(one_line_plan(checks=checks, rules=rules), ci=CI)
    hub.open_pull_request().run().play()
    hub.post_status("security/nightly", "failure")
    assert shown(world, hub) == RED


# Wrongly red.


@pytest.mark.parametrize("step", ["accept", "mark ready", "repeat webhooks"])
def test_a_workflow_that_the_base_gains_is_not_expected_of_what_starts_no_run(world, hub, step):
    hub.configure(one_line_plan(), ci=CI)
    changes = {PLAN_FILE: CANCELLING} if step == "accept" else ["a.py"]
    pull = hub.open_pull_request(changes, draft=step == "mark ready")
    pull.run().play()
    hub.configure(new=workflow("new", ["a"]))
    steps = {
        "accept": lambda: accept(hub),
        "mark ready": pull.mark_ready,
        "repeat webhooks": hub.webhooks.repeat,
    }
    steps[step]()
    wait(world, 12)
    assert shown(world, hub) == GREEN


def test_a_job_that_may_fail_may_also_hit_its_timeout(world, hub):
    rules = [{"jobs": "ci / nightly", "allow_failure": True}]
    hub.configure(one_line_plan(rules=rules), ci=workflow("ci", ["a", "nightly"]))
    hub.open_pull_request().run().play(nightly="cancelled")
    assert shown(world, hub) == GREEN


# Wrongly cancelled.


def test_a_strangers_pull_request_cannot_cancel_a_deployment(world, hub):
    hub.configure(CANCELLING, ci=CI, deploy=workflow("deploy", ["a"], "deployment"))
    hub.push("old")
    sha = hub.push("main", ["a.py"])
    deploy = hub.start_run("deploy", "deployment", "main")
    deploy.begin("a")
    copy_of(hub, sha, base="old").close()
    wait(world, 4)
    assert not deploy.has_ended


def test_a_pull_request_from_the_default_branch_does_not_cancel_its_deployment(world, hub):
    deploy = workflow("deploy", ["a"], {"push": {"branches": ["main"]}})
    hub.configure(CANCELLING, ci=CI, deploy=deploy)
    hub.push("old")
    run = hub.run("deploy", "push", hub.push("main", ["a.py"]))
    run.begin("a")
    hub.open_pull_request(branch="main", base="old").close()
    wait(world, 4)
    assert not run.has_ended


def test_the_run_that_an_earlier_closing_started_is_left(world, hub):
    cleanup = workflow("cleanup", ["a"], {"pull_request": {"types": ["closed"]}})
    hub.configure(CANCELLING, ci=CI, cleanup=cleanup)
    pull = hub.open_pull_request()
    copy = copy_of(hub, pull.sha)
    play_all(hub)
    pull.merge()
    run = pull.run("cleanup")
    run.begin("a")
    copy.close()
    wait(world, 4)
    assert not run.has_ended
