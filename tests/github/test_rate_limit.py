"""Conditional requests, and what the hour's last calls are spent on."""

import pytest

from presubmit_guard.errors import CacheDown
from presubmit_guard.integrations.github.installation import AppClient
from tests.github.shown import GREEN, RED, shown
from tests.support import REPO, SHA
from tests.support.github import one_line_plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])


@pytest.fixture
def client(world, hub):
    return AppClient(world.settings, world.parts.fallback_cache, world.clock)


def nearly_spent(world, hub):
    """A pull request that opens with a twentieth of the hour's calls left."""
    hub.api.hourly_limit = 1000
    hub.configure(one_line_plan(), ci=workflow("ci", ["a", "b"]))
    hub.open_pull_request(branch="earlier").close()
    world.tick(5)
    hub.api.spent = 950
    return hub.open_pull_request().run()


def test_an_answer_that_has_not_changed_is_not_charged(client, hub):
    hub.configure("first")
    assert [client.file(REPO, ".github/presubmit-guard.yml") for _ in range(2)] == [b"first"] * 2
    assert len(hub.api.charged) == 1
    hub.configure("second")
    assert client.file(REPO, ".github/presubmit-guard.yml") == b"second"


def test_a_list_that_gains_a_page_is_read_whole(client, hub):
    hub.deliver = None

    def listed():
        pages = client.pages(REPO, "pulls", list[object], sort="created", direction="asc")
        return sum(map(len, pages))

    for n in range(100):
        hub.open_pull_request(branch=f"b{n}")
    assert listed() == 100
    hub.open_pull_request()
    assert listed() == listed() == 101
    assert [call.status for call in hub.api.calls[-2:]] == [304, 304]


def test_polls_of_a_run_that_has_not_changed_are_free(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"]))
    hub.open_pull_request().run().begin("a")
    world.tick(3)
    world.tick(3)
    calls, charged = len(hub.api.calls), len(hub.api.charged)
    world.tick(10)
    assert len(hub.api.calls) > calls
    assert len(hub.api.charged) == charged


def test_near_the_limit_a_quiet_guard_is_not_polled_and_its_verdict_is_still_shown(world, hub):
    run = nearly_spent(world, hub)
    run.begin("a")
    calls = len(hub.api.calls)
    world.tick(10)
    world.tick(10)
    assert len(hub.api.calls) == calls
    run.play()
    assert shown(world, hub) == GREEN


def test_a_poll_that_was_put_off_is_made_in_the_next_hour(world, hub):
    run = nearly_spent(world, hub)
    with hub.webhooks.lost():
        run.play()
    world.tick(10)
    assert world.verdict() == "pending"
    world.tick(51)
    assert shown(world, hub) == GREEN


def test_near_the_limit_a_log_that_is_only_for_show_waits_for_the_next_hour(world, hub):
    run = nearly_spent(world, hub)
    run.finish("a", "failure", log="FAIL: test_x")
    run.play()
    assert (shown(world, hub), hub.api.count("/logs")) == (RED, 0)
    world.tick(61)
    assert "FAIL: test_x" in hub.summary


@pytest.mark.parametrize("has_redis", [True, False])
def test_near_the_limit_on_writes_only_an_excerpt_waits(world, hub, client, has_redis):
    world.cache.down = None if has_redis else CacheDown()
    hub.configure(one_line_plan(), ci=workflow("ci", ["a", "b"]))
    run = hub.open_pull_request().run()
    for _ in range(55):
        client.send(REPO, "POST", "check-runs", {"name": "another", "head_sha": SHA})
    writes = hub.api.count("^/check-runs")
    run.finish("a", "failure", log="FAIL: test_x")
    assert hub.api.count("^/check-runs") == writes + 1
    assert "FAIL: test_x" not in hub.summary
    world.tick(3)
    assert "FAIL: test_x" in hub.summary


def test_an_excerpt_that_waits_long_does_not_put_off_the_polls(world, hub, client):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a", "b"]))
    run = hub.open_pull_request().run()
    for _ in range(300):
        client.send(REPO, "POST", "check-runs", {"name": "another", "head_sha": SHA})
    run.finish("a", "failure", log="FAIL: test_x")
    with hub.webhooks.lost():
        run.play()
    world.tick(2)
    world.tick(2)
    assert shown(world, hub) == RED


def test_near_the_limit_a_run_whose_list_failed_is_still_asked_for_again(world, hub):
    run = nearly_spent(world, hub)
    run.play_jobs()
    world.tick(5)
    world.tick(5)
    hub.api.fail("/jobs$", times=2)
    run.end()
    assert world.verdict() == "pending"
    world.tick(3)
    assert shown(world, hub) == GREEN
