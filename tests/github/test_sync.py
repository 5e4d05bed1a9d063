"""Judging a repository afresh: after the App is installed, after a restore, or on request."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, UNGUARDED, shown
from tests.github.syncing import CI, ask, finish, open_unheard, progress, states, sync
from tests.support import REPO
from tests.support.github import one_line_plan, plan
from tests.support.world import Died

on_both_backends = pytest.mark.parametrize("backend", ["memory", "real"])


@pytest.fixture
def backend():
    return "memory"


@pytest.fixture
def http(hub):
    return hub.request


@pytest.fixture
def configured(world, hub):
    hub.configure(one_line_plan(), ci=CI)


# Installing the App.


@on_both_backends
@pytest.mark.parametrize("action", ["created", "added", "unsuspend"])
def test_a_pull_request_that_was_open_before_the_app_was_installed_gets_a_check(
    world, hub, configured, action
):
    with hub.webhooks.lost():
        green, red, running, closed = (hub.open_pull_request(branch=b) for b in "abcd")
        green.run().play()
        red.run().play(a="failure")
        running.run().begin("a")
        closed.close()
    hub.install(action=action)
    assert [shown(world, hub, each.sha) for each in (green, red, running)] == [GREEN, RED, PENDING]
    assert hub.state_of(closed.sha) is None
    running.run().play()
    assert shown(world, hub, running.sha) == GREEN


def test_only_this_deployments_repositories_are_synced(world, hub, configured):
    hub.install("acme/other", "Acme/Mono")
    assert progress(world)["state"] == "finished"
    world.get("get-sync", 404, repo="acme/other")
    calls = len(hub.api.calls)
    hub.install("acme/other", action="added")
    assert (hub.webhooks.answer.json["outcome"], len(hub.api.calls)) == ("ignored", calls)
    refused = world.post("sync-repository", 400, repo="acme/other", sha=...)
    assert refused["error"] == "repo: is not among this deployment's GitHub repositories"


@pytest.mark.parametrize("action", ["deleted", "removed", "suspend"])
def test_losing_a_repository_starts_no_sync(world, hub, action):
    hub.install(action=action)
    assert hub.api.calls == []
    world.get("get-sync", 404)


def test_a_group_that_is_in_the_queue_is_judged_first(world, hub, configured):
    pulls = open_unheard(hub, 25)
    with hub.webhooks.lost():
        first, second = pulls[0].enqueue(), pulls[1].enqueue()
        first.run().play()
    hub.install()
    assert {check["head_sha"] for check in hub.checks[:2]} == {first.sha, second.sha}
    assert (shown(world, hub, first.sha), shown(world, hub, second.sha)) == (GREEN, PENDING)


def test_what_happened_to_a_pull_request_before_still_counts(world, hub, configured):
    hub.push("weak")
    with hub.webhooks.lost():
        retargeted = hub.open_pull_request(base="weak")
        retargeted.run().play()
        retargeted.retarget("main")
        unguarded = hub.open_pull_request(base="weak", branch="other", owner="stranger")
        unguarded.run().play()
    hub.install()
    assert shown(world, hub) == PENDING
    assert "must run again" in hub.summary
    assert hub.state_of(unguarded.sha) is None
    assert hub.state_of(unguarded.sha, UNGUARDED) == "success"


def test_a_plan_file_that_came_after_the_app_needs_only_a_sync(world, hub):
    hub.configure(ci=CI)
    hub.open_pull_request().run().play()
    assert (sync(world)["judged"], hub.state) == (1, None)
    hub.configure(one_line_plan())
    sync(world)
    assert shown(world, hub) == GREEN


# Repeats and faults.


def test_a_second_sync_changes_nothing(world, hub, configured):
    pulls = open_unheard(hub, 3)
    with hub.webhooks.lost():
        hub.open_pull_request(branch="red").run().play(a="failure")
        hub.open_pull_request(branch="running")
    sync(world)
    world.post("override-job", sha=hub.branches["red"], job_name="ci / a", reason="Flaky")
    before = len(world.events()), len(hub.check_runs.history)
    assert sync(world)["judged"] == 5
    assert (len(world.events()), len(hub.check_runs.history)) == before
    assert (states(hub, pulls), hub.state_of(hub.branches["red"])) == ({"success": 3}, "success")


def test_asking_again_judges_all_but_begins_with_those_not_reached(world, hub, configured):
    pulls = open_unheard(hub, 30)
    assert (sync(world)["left"], hub.state_of(pulls[9].sha)) == (10, None)
    ask(world)
    world.tick(1)
    assert states(hub, pulls) == {"success": 30}
    finish(world)
    assert progress(world)["judged"] == 30


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_sync_finishes_whichever_write_the_function_dies_at(world, hub, configured, when):
    def count_down(left):
        if not left:
            raise Died
        getattr(world.store, when)("commit", lambda: count_down(left - 1))

    for commits in range(100):
        [pull] = open_unheard(hub, 1) if not commits else hub.pulls
        with hub.webhooks.lost():
            pull.push()
            pull.run().play()
        ask(world)
        getattr(world.store, when)("commit", lambda left=commits: count_down(left))
        try:
            world.settle()
            break
        except Died:
            assert finish(world) <= 3
            assert shown(world, hub, pull.sha) == GREEN
    assert 10 < commits < 99


def test_a_sync_outlasts_its_lost_message(world, hub, configured):
    pulls = open_unheard(hub, 2)
    ask(world)
    world.topics.pull(world.settings.github_topic)
    assert (finish(world), states(hub, pulls)) == (1, {"success": 2})


def test_a_slow_github_does_not_keep_one_message_for_long(world, hub, configured):
    pulls = open_unheard(hub, 6)
    hub.api.before_check_write += [lambda: world.clock.sleep_ms(6000)] * 12
    ask(world)
    [message] = world.topics.pull(world.settings.github_topic)
    world.push(message.data)
    assert progress(world)["judged"] == 2
    assert (finish(world), states(hub, pulls)) == (0, {"success": 6})


@pytest.mark.parametrize("failing", ["", "/actions/runs$"])
def test_a_sync_waits_out_an_outage_and_says_so(world, hub, configured, failing):
    pulls = open_unheard(hub, 2)
    hub.api.fail(failing)
    ask(world)
    for _ in range(65):
        world.tick(1)
    held = progress(world)
    assert (held["judged"], held["problem"][:14]) == (0, "GitHub is down")
    hub.api.faults.clear()
    assert finish(world) <= 3
    assert (states(hub, pulls), progress(world)["problem"]) == ({"success": 2}, None)


def test_a_pull_request_that_always_fails_holds_up_no_other_and_is_named(world, hub, configured):
    *others, odd = open_unheard(hub, 3)
    hub.api.fail(f"^/pulls/{odd.number}$")
    ask(world)
    world.tick(1)
    assert states(hub, others) == {"success": 2}
    assert 360 <= finish(world) <= 365
    ended = progress(world)
    assert (ended["judged"], ended["failed"]) == (2, [odd.number])
    assert ended["problem"].startswith("Given up after six hours. GitHub is down")


@pytest.mark.parametrize(("failing", "judged", "failed"), [("/pulls$", 0, []), ("/7$", 1, [7])])
def test_a_refusal_is_not_tried_again(world, hub, configured, failing, judged, failed):
    open_unheard(hub, 2)
    hub.api.fail(failing, 403, "Resource not accessible by integration")
    ended = sync(world)
    assert (ended["state"], ended["judged"], ended["failed"]) == ("finished", judged, failed)
    assert ended["problem"] == "GitHub answered 403: Resource not accessible by integration"


def test_a_crash_costs_one_pull_request(world, hub, configured):
    first, last = open_unheard(hub, 2)
    world.store.before("query", lambda: 1 / 0)
    ended = sync(world)
    assert (ended["failed"], hub.state_of(first.sha)) == ([last.number], "success")


@pytest.mark.parametrize("more_settings", [{"github_repos": "acme/*"}])
def test_a_repository_without_the_app_holds_up_no_other(world, hub, configured):
    pulls = open_unheard(hub, 3)
    hub.install("acme/gone", REPO)
    assert states(hub, pulls) == {"success": 3}
    assert "not installed" in progress(world, "acme/gone")["problem"]


def test_what_ends_between_the_listing_and_its_turn_is_passed_over(world, hub, configured):
    pulls = open_unheard(hub, 21)
    sync(world)
    with hub.webhooks.lost():
        pulls[0].close()
    finish(world)
    assert (hub.state_of(pulls[0].sha), progress(world)["failed"]) == (None, [])


# GitHub's limits.


def test_none_is_missed_though_the_list_moves_between_its_pages(world, hub, monkeypatch):
    with hub.webhooks.lost():
        pulls = [hub.open_pull_request(branch=f"topic-{n}") for n in range(205)]
    answer, closed = hub.api._answer, []

    def close_one_after_each_page(method, path, query, *rest):
        page = answer(method, path, query, *rest)
        if path == "/pulls" and "head" not in query:
            closed.append(pulls[(-1) ** (len(closed) + 1) * (len(closed) + 1)])
            with hub.webhooks.lost():
                closed[-1].close()
        return page

    monkeypatch.setattr(hub.api, "_answer", close_one_after_each_page)
    ask(world)
    finish(world)
    asked_about = {call.path for call in hub.api.calls}
    missed = [p.number for p in pulls if p.is_open and f"/pulls/{p.number}" not in asked_about]
    assert (missed, len(closed)) == ([], 6)


def test_a_sync_creates_at_most_20_checks_a_minute_and_200_an_hour(world, hub):
    hub.configure(plan("a"))
    with hub.webhooks.lost():
        pulls = [hub.open_pull_request(branch=f"topic-{n}") for n in range(205)]
    assert (sync(world)["judged"], hub.checks[0]["head_sha"]) == (20, pulls[-1].sha)
    assert progress(world)["resumes_at"] == world.clock.now + 60_000
    world.tick(0.5)
    assert len(hub.checks) == 20
    for _ in range(9):
        world.tick(1)
    world.tick(50)
    assert len(hub.checks) == 200
    assert (finish(world), len(hub.checks)) == (1, 205)


def test_live_verdicts_keep_their_share_of_the_hours_calls(world, hub, configured):
    old = open_unheard(hub, 30)
    hub.api.hourly_limit = 180
    ask(world)
    for minute in range(60):
        world.tick(1)
        if minute % 6 == 0:  # About half of the limit.
            live = hub.open_pull_request(branch=f"live-{minute}")
            live.run().play()
            assert hub.state_of(live.sha) == "success"
    assert 5 < states(hub, old)["success"] < 15
    finish(world)
    assert (states(hub, old), hub.api.calls_while_limited) == ({"success": 30}, 0)
