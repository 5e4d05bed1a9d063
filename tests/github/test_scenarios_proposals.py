"""A commit's life on GitHub: when it is obsolete, whose plan is in force, and GitHub's faults."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, UNGUARDED, says, shown, shown_soon
from tests.support import SHA
from tests.support.github import plan, workflow

CI = workflow("ci", ["a"], ["pull_request", "merge_group"])
TWO_JOBS = workflow("ci", ["a", "b"])


@pytest.fixture
def pull(world, hub):
    hub.configure(plan("ci / a"), ci=CI)
    return hub.open_pull_request()


# Obsolete commits.


@pytest.mark.parametrize("step", ["close", "push", "merge"])
def test_an_obsolete_commit_says_so_and_its_clocks_stop(world, hub, pull, step):
    assert not world.guard()["obsolete"]
    getattr(pull, step)()
    world.tick()
    assert world.guard()["obsolete"]
    assert shown(world, hub) == ("pending", "cancelled")
    assert says(world, hub, "obsolete")


@pytest.mark.parametrize(("conclusion", "expected"), [("success", GREEN), ("failure", RED)])
def test_an_obsolete_commit_keeps_its_verdict(world, hub, pull, conclusion, expected):
    pull.run().play(a=conclusion)
    pull.close()
    world.tick()
    assert (shown(world, hub), world.guard()["obsolete"]) == (expected, True)


def test_an_obsolete_commit_is_neither_rerun_nor_overridden(world, hub, pull):
    pull.run().play(a="failure")
    pull.push()
    world.post("rerun-failed-job", 409, job_name="ci / a")
    world.post("rerun-all-failed-jobs", 409)
    world.post("override-job", 409, job_name="ci / a", reason="Too late")
    hub.rerequest_suite()
    world.tick(5)
    assert (shown(world, hub), hub.reruns) == (RED, [])


@pytest.mark.parametrize("lost", ["nothing", "pull_request.closed"])
def test_a_failure_on_an_obsolete_commit_is_not_retried(world, hub, lost):
    hub.configure(plan({"name": "ci / a", "max_attempts": 2}), ci=CI)
    pull = hub.open_pull_request()
    with hub.webhooks.lost(lost):
        pull.close()
    pull.run().play(a="failure")
    world.tick(5)
    assert (hub.reruns, world.guard()["obsolete"]) == ([], True)


def test_a_lost_close_is_noticed_before_the_job_times_out(world, hub, pull):
    with hub.webhooks.lost():
        pull.close()
    world.tick()
    assert shown(world, hub) == ("pending", "cancelled")


@pytest.mark.parametrize("how", ["reopened", "pushed back", "a new pull request"])
def test_a_commit_that_is_proposed_again_comes_back_to_life(world, hub, pull, how):
    pull.run().cancel()
    pull.push() if how == "pushed back" else pull.close()
    world.tick(24 * 60)
    if how == "reopened":
        pull.reopen()
    elif how == "pushed back":
        pull.push(to=SHA)
    else:
        hub.open_pull_request()
    world.tick(5)
    assert (shown(world, hub), world.guard()["obsolete"]) == (PENDING, False)
    hub.run().play()
    assert shown(world, hub) == GREEN


def test_a_revived_commits_clocks_run_again(world, hub):
    hub.configure(plan({"name": "ci / a", "timeout_minutes": 360}), ci=CI)
    pull = hub.open_pull_request()
    pull.run().begin("a")
    pull.close()
    world.tick(24 * 60)
    pull.reopen(quiet=True)
    world.tick(5)
    assert shown(world, hub) == PENDING
    world.tick()
    assert shown(world, hub) == RED


def test_a_late_close_does_not_end_a_reopened_pull_request(world, hub, pull):
    with hub.webhooks.held(reversed):
        pull.close()
        pull.reopen()
    assert (shown(world, hub), world.guard()["obsolete"]) == (PENDING, False)


def test_repeated_webhooks_do_not_revive_a_commit(world, hub, pull):
    pull.run().play(a="failure")
    pull.close()
    hub.webhooks.repeat(reversed)
    assert (shown(world, hub), world.guard()["obsolete"]) == (RED, True)
    assert world.event_types("guard") == ["guard.failed"]


def test_a_commit_lives_while_any_pull_request_has_it_as_its_head(world, hub, pull):
    hub.push("copy", to=pull.sha)
    second = hub.open_pull_request(branch="copy")
    pull.close()
    assert not world.guard()["obsolete"]
    second.close()
    assert world.guard()["obsolete"]


def test_a_draft_is_not_obsolete(world, hub, pull):
    pull.convert_to_draft()
    assert not world.guard()["obsolete"]


def test_a_destroyed_merge_group_is_obsolete(world, hub, pull, either_order):
    with either_order():
        group = pull.enqueue()
        pull.dequeue()
    world.tick()
    assert hub.state_of(group.sha) in (None, "cancelled")
    assert not world.guard()["obsolete"]


def test_a_merge_group_is_obsolete_when_its_ref_has_a_new_commit(world, hub, pull):
    old = pull.enqueue()
    with hub.webhooks.lost("merge_group.destroyed"):
        pull.dequeue()
    new = pull.enqueue()
    assert old.branch == new.branch
    new.run().play()
    world.tick()
    assert shown(world, hub, old.sha) == ("pending", "cancelled")
    assert (shown(world, hub, new.sha), world.guard(sha=new.sha)["obsolete"]) == (GREEN, False)


def test_approval_is_awaited_for_30_days_and_no_longer(world, hub):
    hub.configure(plan("ci / a"), ci=CI)
    hub.actions.forks_need_approval = True
    hub.open_pull_request(owner="stranger")
    world.tick(29 * 24 * 60)
    assert shown(world, hub) == PENDING
    world.tick(2 * 24 * 60)
    world.tick()
    assert shown(world, hub) == RED


# The plan in force.


def test_the_apis_plan_and_the_files_are_both_in_force(world, hub):
    hub.configure(plan("ci / a"), ci=CI)
    world.plan("b")
    pull = hub.open_pull_request()
    assert sorted(world.jobs()) == ["b", "ci / a"]
    pull.close()
    pull.reopen()
    assert sorted(world.jobs()) == ["b", "ci / a"]


def test_a_retarget_swaps_one_guarded_bases_plan_for_the_others(world, hub, either_order):
    hub.configure(plan("ci / a", branches=["main", "release/*"]), ci=TWO_JOBS)
    hub.configure(plan("ci / b"), branch="release/1")
    hub.push("topic")
    with either_order():
        pull = hub.open_pull_request()
        pull.retarget("release/1")
    assert (world.guard()["waiting_for"], hub.state) == (["ci / b"], "in_progress")
    pull.retarget("main")
    assert world.guard()["waiting_for"] == ["ci / a"]


def test_a_closed_pull_requests_plan_is_no_longer_in_force(world, hub):
    hub.configure(plan("ci / a", branches=["main", "release"]), ci=TWO_JOBS)
    hub.configure(plan("ci / b"), branch="release")
    hub.open_pull_request()
    second = hub.open_pull_request(base="release")
    assert sorted(world.jobs()) == ["ci / a", "ci / b"]
    second.close()
    assert sorted(world.jobs()) == ["ci / a"]


# No other branch can buy a green check.


def test_a_branch_cannot_declare_itself_guarded(world, hub):
    hub.configure(plan("ci / a", "ci / b"), ci=TWO_JOBS)
    hub.configure(plan("ci / a", branches=["weak"]), branch="weak")
    hub.open_pull_request(base="weak").run().play(b="failure")
    assert (hub.state, hub.state_of(name=UNGUARDED)) == (None, "failure")


def test_the_default_branch_need_not_be_called_main(world, hub):
    hub.configure(plan("ci / a"), branch="trunk", ci=CI)
    hub.site.default_branch = "trunk"
    hub.open_pull_request().run().play()
    assert shown(world, hub) == GREEN


def test_a_retarget_to_a_guarded_base_brings_the_real_check(world, hub):
    hub.configure(plan("ci / a"), ci=CI)
    hub.push("stacked", ["other.py"])
    pull = hub.open_pull_request(base="stacked")
    assert (hub.state, hub.state_of(name=UNGUARDED)) == (None, "in_progress")
    pull.retarget("main")
    assert shown(world, hub) == PENDING


def test_rerunning_another_bases_run_does_not_make_it_this_ones(world, hub, pull):
    hub.push("old", ["VERSION"])
    pull.run().play(a="failure")
    pull.retarget("old")
    weak = pull.start_run().play()
    pull.retarget("main")
    world.tick(1)  # A run created seconds after a retarget could still be for the base before.
    weak.rerun()
    weak.play()
    assert shown(world, hub) == PENDING
    assert says(world, hub, "retargeted")
    world.tick(11)
    assert shown(world, hub) == RED
    assert "success" not in hub.ever_shown()
    pull.start_run().play()
    assert shown_soon(world, hub) == GREEN


# GitHub's faults.


def test_no_green_check_is_written_over_a_run_whose_webhooks_were_lost(world, hub, pull):
    first = pull.run()
    with hub.webhooks.lost():
        pull.start_run().play(a="failure")
    first.play()
    assert shown(world, hub) == RED
    assert "success" not in hub.ever_shown()


def test_lost_webhooks_are_made_up_for_within_minutes(world, hub, pull):
    with hub.webhooks.lost():
        pull.run().play()
    world.tick(3)
    assert shown(world, hub) == GREEN


def test_a_quiet_commit_is_asked_about_ever_more_rarely(world, hub, pull):
    pull.run().begin("a")
    before = hub.api.count("/actions/runs$")
    for _ in range(60):
        world.tick(2)
    assert 1 < hub.api.count("/actions/runs$") - before < 20


def test_reports_are_judged_while_github_is_down(world, hub):
    hub.configure(plan("a"))
    hub.open_pull_request()
    hub.down = True
    world.report("a")
    assert shown(world, hub) == ("passed", "in_progress")
    hub.down = False
    world.tick(2)
    assert shown(world, hub) == GREEN


def test_jobs_are_listed_in_smaller_pages_where_large_ones_fail(world, hub, pull):
    """open-telemetry/opentelemetry-java-instrumentation#18649"""
    hub.api.fail("/jobs$", per_page=100)
    with hub.webhooks.lost("workflow_job"):
        pull.run().play()
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize(("conclusion", "expected"), [("success", GREEN), ("failure", RED)])
def test_a_stale_list_of_jobs_does_not_seal_a_run(world, hub, conclusion, expected):
    ci = workflow("ci", {"setup": {}, "a": {"needs": "setup"}})
    hub.configure(plan({"name": "ci / a", "allow_skip": True}), ci=ci)
    run = hub.open_pull_request().run()
    run.begin("setup")
    with hub.api.stale(), hub.webhooks.lost("workflow_job"):
        run.play(setup=conclusion)
        assert shown(world, hub) == PENDING
    world.tick(3)
    assert shown(world, hub) == expected


def test_a_stale_answer_does_not_undo_a_result(world, hub, pull):
    pull.run().begin("a")
    with hub.api.stale():
        pull.run().play(a="failure")
        world.tick(3)
        assert world.verdict() == "failed"
    world.tick(3)
    assert shown(world, hub) == RED


def test_a_stale_answer_does_not_leave_a_new_head_unguarded(world, hub, pull):
    with hub.api.stale():
        pull.push()
    pull.run().play()
    world.tick(3)
    assert (shown(world, hub, pull.sha), world.guard(sha=pull.sha)["obsolete"]) == (GREEN, False)


def test_deleting_a_failed_run_does_not_erase_its_failure(world, hub, pull):
    pull.run().play()
    hub.actions.delete(pull.start_run().play(a="failure"))
    hub.webhooks.repeat()
    world.tick()
    assert shown(world, hub) == RED
