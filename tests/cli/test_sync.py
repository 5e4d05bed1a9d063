"""`presubmit-guard sync`."""

from types import SimpleNamespace

import pytest

from presubmit_guard.cli import sync
from tests.github.conftest import more_settings, world  # noqa: F401
from tests.github.syncing import open_unheard, states
from tests.github.test_sync import backend, configured, http  # noqa: F401


@pytest.fixture(autouse=True)
def _a_minute_passes_at_each_wait(world, configured, monkeypatch):  # noqa: F811
    waits = iter([world.settle])
    sleep = lambda _: next(waits, lambda: world.tick(1))()  # noqa: E731
    monkeypatch.setattr(sync, "time", SimpleNamespace(sleep=sleep))


def test_it_shows_the_progress_until_all_are_judged(call, hub):
    pulls = open_unheard(hub, 21)
    _, listing, paused, finished = call("sync").splitlines()
    assert listing == "Listing the open pull requests and merge groups."
    assert paused.startswith("Judged 20 of 21 pull requests and merge groups. Paused until")
    assert finished == "Judged 21 of 21 pull requests and merge groups."
    assert states(hub, pulls) == {"success": 21}


def test_it_can_be_started_now_and_looked_at_later(call, world):  # noqa: F811
    assert "repo: has no sync on record" in call("sync", "--status", expect=2)
    assert call("sync", "--no-wait", "--json")["state"] == "listing"
    world.settle()
    assert call("sync", "--status") == "No pull request is open.\n"


def test_it_fails_and_names_what_was_not_judged(call, hub):
    open_unheard(hub, 2)
    hub.api.fail("/pulls/7$", 403, "No \x1b[31maccess")
    assert call("sync", expect=1).splitlines()[-3:] == [
        "Judged 1 of 2 pull requests and merge groups.",
        "Not judged: #7.",
        r"GitHub answered 403: No \x1b[31maccess",
    ]
