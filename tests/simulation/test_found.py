"""Faults that the simulation found, each in the fewest steps that show it."""

from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from presubmit_guard.errors import GuardError
from presubmit_guard.gate import removal
from presubmit_guard.integrations.github.client import GitHubClient
from presubmit_guard.integrations.github.survey import Survey
from presubmit_guard.integrations.system import SystemFailed
from presubmit_guard.rules.model.job import Job
from presubmit_guard.rules.model.proposal import Proposal, updated
from presubmit_guard.storage.records import record_id
from tests.support.github import FakeGitHub, one_line_plan, plan, workflow
from tests.support.world import COMMIT, EARLIER, Died, World

TWINS = workflow("ci", {"one": {"name": "a"}, "two": {"name": "a"}})


@pytest.fixture
def hub():
    return FakeGitHub()


@pytest.fixture
def world(hub):
    world = World(**hub.settings())
    hub.share_clock(world.clock)
    refused = world.refused = []

    def deliver(headers, body):
        world.request("POST", "/api/github/webhook", headers=headers, data=body)
        for message in world.topics.pull(world.settings.github_topic):
            try:
                world.push(message.data)
            except (GuardError, SystemFailed):
                refused.append(message.data)
        world.settle()

    hub.deliver = deliver
    yield world
    hub.close()


def some_minutes_pass(world):
    """Pub/Sub brings again what was refused."""
    while world.refused:
        world.push(world.refused.pop())
    for _ in range(3):
        world.tick(2)


def test_a_twin_is_awaited_before_its_run_has_created_it(world, hub):
    hub.configure(plan("ci / a"), ci=TWINS)
    run = hub.open_pull_request().run()
    run.finish("one")
    assert "success" not in hub.ever_shown()
    run.play()
    assert hub.state == "success"


def test_a_twin_that_is_carried_over_replaces_no_failure_of_another_run(world, hub):
    hub.configure(plan("ci / a"), ci=TWINS)
    pull = hub.open_pull_request()
    first = pull.run().play(one="failure")
    pull.start_run().play(two="failure")
    first.rerun_job("one")
    first.play()
    some_minutes_pass(world)
    assert hub.state == "failure"


def test_one_press_mends_twins_that_failed_in_two_runs(world, hub):
    hub.configure(one_line_plan(), ci=TWINS)
    pull = hub.open_pull_request()
    runs = [pull.run().play(one="failure"), pull.start_run().play(two="failure")]
    hub.press("Re-run failed")
    for run in runs:
        run.play()
    assert ([run.attempt for run in runs], hub.state) == ([2, 2], "success")


def test_a_twin_that_is_carried_over_replaces_no_pass_of_another_run(world, hub):
    hub.configure(plan("ci / a"), ci=TWINS)
    pull = hub.open_pull_request()
    first = pull.run().play(two="failure")
    pull.start_run().play()
    first.rerun_job("one")
    first.play()
    some_minutes_pass(world)
    assert hub.state == "success"


def test_a_twin_that_is_skipped_replaces_no_failure_of_another_run(world, hub):
    hub.configure(plan({"name": "ci / a", "allow_skip": True}), ci=TWINS)
    pull = hub.open_pull_request()
    pull.run().play(one="failure", two="skipped")
    pull.start_run().play(one="skipped")
    some_minutes_pass(world)
    assert hub.state == "failure"


def test_a_skip_is_no_longer_blocked_once_the_twin_that_failed_has_passed(world, hub):
    jobs = {"one": {"name": "a"}, "two": {"name": "a"}, "b": {"needs": ["one", "two"]}}
    hub.configure(plan({"name": "ci / b", "allow_skip": True}), ci=workflow("ci", jobs))
    run = hub.open_pull_request().run().play(one="failure", two="skipped")
    run.rerun_failed()
    run.play()
    assert hub.state == "success"


def test_an_override_does_not_cover_another_lanes_run_with_the_same_id():
    world = World()
    world.plan("a")
    run = {"run_id": "12", "run_start_time": EARLIER}
    world.report("a", "failure", workflow="linux", **run)
    world.post("override-job", job_name="a", reason="A known flake")
    world.report("a", "failure", workflow="mac", **run)
    assert world.verdict() == "failed"


def test_a_job_that_leaves_the_plan_and_returns_is_not_requested_again():
    world = World()
    world.plan("a", "b")
    world.plan("a", expect=200, replace=True)
    world.plan("a", "b", expect=200, replace=True)
    assert [job["name"] for event in world.events() for job in event.get("jobs", ())] == ["a", "b"]


def test_the_check_is_written_if_a_process_dies_between_its_poll_and_the_write(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    run = hub.open_pull_request().run()
    hub.api.fail("^/actions/runs$", 502)
    run.play()
    hub.api.faults.clear()
    # As a slow round leaves it, which found the verdict unconfirmed and so had nothing to show.
    guards = world.parts.guards
    guards.amend(
        guards.require(COMMIT), lambda g: replace(g, following=replace(g.following, due=None))
    )

    def die_once_confirmed():
        if guards.require(COMMIT).value.is_confirmed:
            raise Died
        world.store.after("commit", die_once_confirmed)

    world.store.after("commit", die_once_confirmed)
    with pytest.raises(Died):
        world.tick(1)
    some_minutes_pass(world)
    assert hub.state == "success"


def test_a_pull_request_that_the_api_does_not_list_yet_is_planned(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    with hub.api.stale():
        hub.open_pull_request().run().play()
    some_minutes_pass(world)
    assert hub.state == "success"


def test_a_late_webhook_with_a_stale_answer_does_not_close_a_reopened_pull_request(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    pull = hub.open_pull_request()
    pull.run().play()
    pull.close()
    closed, while_closed = hub.webhooks.sent[-1], hub.site.records.copy()
    pull.reopen(quiet=True)
    hub.api.snapshot = while_closed
    hub.webhooks.send(closed)
    hub.api.thaw()
    some_minutes_pass(world)
    assert not world.guard()["obsolete"]


def test_a_stale_answer_does_not_plan_a_merged_group_again(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"], ["pull_request", "merge_group"]))
    pull = hub.open_pull_request()
    pull.run().play()
    group = pull.enqueue()
    group.run().play()
    while_queued = hub.site.records.copy()
    pull.merge()
    some_minutes_pass(world)
    [destroyed] = [each for each in hub.webhooks.sent if each[1].get("action") == "destroyed"]
    hub.api.calls.clear()
    hub.api.snapshot = while_queued
    hub.webhooks.send(destroyed)
    assert not world.guard(sha=group.sha)["obsolete"]
    hub.api.thaw()
    some_minutes_pass(world)
    assert (world.verdict(sha=group.sha), hub.api.count("/compare/")) == ("passed", 0)


def test_a_stale_list_of_jobs_does_not_seal_a_run(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    run = hub.open_pull_request().run()
    with hub.webhooks.lost("workflow_job"), hub.webhooks.held():
        run.play()
        hub.api.freeze()
        hub.api.snapshot.jobs.clear()
    hub.api.thaw()
    some_minutes_pass(world)
    assert hub.state == "success"


def test_a_run_that_the_api_does_not_list_yet_is_still_retried(world, hub):
    hub.configure(plan({"name": "ci / a", "max_attempts": 2}), ci=workflow("ci", ["a"]))
    run = hub.open_pull_request().run()
    hub.api.fail(rf"^/actions/runs/{run.id}$", 404, times=1)
    run.play(a="failure")
    some_minutes_pass(world)
    assert hub.reruns == ["job"]


def test_a_stale_answer_does_not_hide_the_retarget_before_a_run(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    hub.configure(branch="old", ci=workflow("ci", ["a"]).replace("make", "exit 0"))
    pull = hub.open_pull_request()
    pull.run().play(a="failure")
    before = hub.site.records.copy()
    with hub.webhooks.held():
        pull.retarget("old")
        pull.start_run().play()
        pull.retarget("main")
        hub.api.freeze()
        hub.api.snapshot.pull_events = before.pull_events
    hub.api.thaw()
    some_minutes_pass(world)
    assert (hub.state, "success" in hub.ever_shown()) == ("in_progress", False)


def test_a_pass_that_no_poll_has_confirmed_is_not_kept_by_an_obsolete_commit(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    pull = hub.open_pull_request()
    with hub.webhooks.held():
        pull.run().play()
        with hub.webhooks.lost(""):
            pull.start_run().play(a="failure")
            pull.close()
    some_minutes_pass(world)
    assert world.guard()["obsolete"]
    assert "success" not in hub.ever_shown()


def test_a_notice_is_kept_while_the_api_may_be_behind_it_and_then_dropped(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"]))
    hub.api.fail("/git/", 404, times=1)
    hub.open_pull_request().run().begin("a")
    [notice] = world.refused
    some_minutes_pass(world)
    assert hub.state == "in_progress"
    hub.api.fail("/git/", 404)
    world.push(notice)


def test_a_twin_that_failed_is_not_mended_by_a_rerun_that_carries_its_skip(world, hub):
    hub.configure(plan({"name": "ci / a", "allow_skip": True}), ci=TWINS)
    pull = hub.open_pull_request()
    pull.run().play(one="failure", two="failure")
    second = pull.start_run().play(one="skipped", two="failure")
    second.rerun_failed()
    second.play()
    some_minutes_pass(world)
    assert hub.state == "failure"


def test_a_closed_pull_request_keeps_no_pass_under_an_earlier_bases_plan(world, hub):
    hub.configure(plan("ci / a", "ci / b", branches=["old"]), ci=workflow("ci", ["a", "b"]))
    hub.configure(plan("ci / a"), branch="old")
    pull = hub.open_pull_request(base="old")
    with hub.webhooks.lost("pull_request"), hub.webhooks.held():
        pull.retarget("main")
        pull.run().play(b="failure")
        pull.close()
    some_minutes_pass(world)
    assert "success" not in hub.ever_shown()


def test_a_twins_later_failure_is_not_mended_by_a_rerun_of_the_other(world, hub):
    chain = {"one": {"name": "a"}, "two": {"name": "a", "needs": "one"}}
    hub.configure(plan("ci / a"), ci=workflow("ci", chain))
    pull = hub.open_pull_request()
    first = pull.run().play(two="failure")
    pull.start_run().play(one="failure")
    first.rerun_failed()
    first.play()
    some_minutes_pass(world)
    assert hub.state == "failure"


def test_a_replaced_head_gains_no_guarded_check_from_a_later_retarget(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    hub.push("weak")
    pull = hub.open_pull_request(base="weak")
    with hub.webhooks.lost("pull_request"), hub.webhooks.held():
        pull.run().play()
        pull.push(quiet=True)
        pull.retarget("main")
    some_minutes_pass(world)
    assert "success" not in hub.ever_shown()


@pytest.mark.parametrize(("ending", "state"), [("failure", "failure"), ("skipped", "success")])
def test_a_pass_waits_for_a_newer_run_that_was_under_way_when_it_ended(world, hub, ending, state):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    pull = hub.open_pull_request()
    first, second = pull.run(), pull.start_run()
    first.play()
    some_minutes_pass(world)
    assert "success" not in hub.ever_shown()
    second.play(a=ending)
    some_minutes_pass(world)
    assert hub.state == state


def test_a_run_that_begins_after_a_pass_is_awaited(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    pull = hub.open_pull_request()
    pull.run().play()
    pull.start_run()
    some_minutes_pass(world)
    assert hub.state == "in_progress"


@pytest.mark.parametrize(
    ("base", "next_base", "verdict"), [("main", "old", "failed"), ("old", "main", "passed")]
)
def test_a_replaced_head_keeps_its_verdict_through_a_later_retarget(
    world, hub, base, next_base, verdict
):
    hub.configure(plan("ci / a", "ci / b", branches=["old"]), ci=workflow("ci", ["a", "b"]))
    hub.configure(plan("ci / a"), branch="old")
    pull = hub.open_pull_request(base=next_base)
    pull.retarget(base)
    pull.start_run().play(b="failure")
    some_minutes_pass(world)
    assert world.verdict() == verdict
    with hub.webhooks.held():
        pull.push(quiet=True)
        pull.retarget(next_base)
    some_minutes_pass(world)
    assert (world.guard()["obsolete"], world.verdict()) == (True, verdict)


def test_an_attempt_that_a_retry_has_replaced_answers_no_later_request():
    world = World()
    world.plan({"name": "a", "max_attempts": 2})
    world.report("a", "failure", run_id="r", run_start_time=EARLIER)
    world.settle()
    world.report("a", "failure", attempt=2)
    world.settle()
    world.post("rerun-all-failed-jobs")
    world.tick(1)
    [(_, job)] = world.parts.guards.require(COMMIT).value.each_job()
    assert (job.attempt, job.status) == (3, "Failed")


@pytest.mark.parametrize("order", [iter, reversed])
def test_a_retry_that_its_stage_has_not_asked_for_yet_has_no_answer(order):
    world = World()
    retried = {"name": "b", "max_attempts": 2}
    stages = [{"name": "one", "jobs": ["a"]}, {"name": "two", "jobs": [retried]}]
    world.post("plan-presubmit", expect=201, stages=stages)
    run = {"run_id": "r", "run_start_time": EARLIER}
    for status, which in order([("failure", run), ("success", {"attempt": 1})]):
        world.report("b", status, **which)
        world.settle()
    world.report("a", "success")
    assert world.verdict() == "pending"


def test_fresh_records_hide_no_old_one_from_a_removal_that_is_half_done(monkeypatch):
    monkeypatch.setattr(removal, "DELETIONS_PER_COMMIT", 2)
    world = World(retention_days=30)
    names = sorted("abcdef", key=lambda name: record_id(COMMIT, Job(name)))
    for name in names:
        world.report(name, "success")
    world.tick(2)
    world.tick(2)

    def die_once_begun():
        if world.parts.guards.read(COMMIT)[0]:
            raise Died
        world.store.after("commit", die_once_begun)

    world.store.after("commit", die_once_begun)
    with pytest.raises(Died):
        world.tick(31 * 24 * 60)
    for name in names[:3]:
        world.report(name, "success", attempt=2)
    assert world.plan(*names)["waiting_for"] == names[3:]


def test_a_pass_is_not_shown_while_a_rerun_in_progress_cannot_be_listed(world, hub):
    hub.configure(plan("ci / a", "ci / b"), ci=workflow("ci", ["a", "b"]))
    run = hub.open_pull_request().run().play(a="failure")
    hub.api.fail("/attempts/2/jobs$", 502)
    with hub.webhooks.lost("workflow_job"):
        run.rerun()
        run.begin("b")
    run.finish("a")
    some_minutes_pass(world)
    assert "success" not in hub.ever_shown()
    hub.api.faults.clear()
    run.play()
    some_minutes_pass(world)
    assert hub.state == "success"


def test_a_404_that_was_asked_for_later_does_not_hide_a_new_pull_request():
    unseen = Proposal(pr=7, base="main", live=False)
    seen = Proposal(pr=7, branch="topic", head="topic", base="main", live=True, asked=1)
    survey = Survey(Mock(**{"find.return_value": None}), COMMIT, asked=2)
    assert updated([seen], [survey.again(unseen)]) == (seen,)
    assert not updated([seen], [survey.again(seen)])[0].live


@pytest.mark.parametrize("lag", ["the list is missing", "the head is the earlier one"])
def test_a_list_of_files_that_lags_is_asked_for_again(world, hub, lag, monkeypatch):
    docs = workflow("docs", ["build"], {"pull_request": {"paths": ["docs/**"]}})
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"]), docs=docs)
    pull = hub.open_pull_request(["a.py"])
    before, pages = hub.site.records.copy(), GitHubClient.pages

    def fall_behind(client, repo, path, *more, **query):
        yield from pages(client, repo, path, *more, **query)
        if path.endswith("/files"):
            hub.api.snapshot = before

    hub.api.fail("/compare/", 500)
    with monkeypatch.context() as patch:
        if lag == "the list is missing":
            hub.api.fail("/files$", 404, "Not Found", times=1)
        else:
            patch.setattr(GitHubClient, "pages", fall_behind)
        sha = pull.push(["b.py"])
    hub.api.thaw()
    pull.run().play()
    some_minutes_pass(world)
    assert hub.state_of(sha) == "success"
