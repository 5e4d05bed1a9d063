"""The commands that need a pull request which the GitHub App follows."""

from itertools import count

import pytest

from presubmit_guard.cli import waiting
from presubmit_guard.errors import NoGuard, Unavailable
from tests.github.conftest import more_settings, world  # noqa: F401
from tests.support.github import PLAN_FILE, one_line_plan, workflow

CI = workflow("ci", ["a"], ["pull_request", "merge_group"])


@pytest.fixture
def backend():
    return "memory"


@pytest.fixture
def github(hub, world):  # noqa: F811
    hub.configure(one_line_plan(), ci=CI)
    return hub


def test_accept_says_what_it_accepted(call, github):
    pull = github.open_pull_request({PLAN_FILE: one_line_plan(workflows=["ci.yml"])})
    pull.run().play()
    pr = "--pr", str(pull.number)
    call("wait", *pr, expect=1)
    assert "--yes: needs --sha" in call("accept", *pr, "--yes", expect=2)
    assert f"{pull.sha}, the pull request:\n  - changes {PLAN_FILE}" in call(
        "accept", *pr, expect=1
    )
    call("wait", *pr, expect=1)
    assert f"Accepted. The pull request:\n  - changes {PLAN_FILE}" in call("accept", *pr, typed="y")
    call("wait", *pr)
    assert "no change to the gate" in call("accept", *pr, expect=2)


@pytest.mark.parametrize(("flags", "verdict"), [([], 1), (["--through-queue"], 0)])
def test_an_override_reaches_the_merge_group_only_if_asked(call, github, flags, verdict):
    pull = github.open_pull_request()
    pull.run().play(a="failure")
    said = call("override", "--pr", str(pull.number), "--all-failed", "--reason", "x", *flags)
    assert ("and in the merge queue" in said) == bool(flags)
    group = pull.enqueue()
    group.run().play(a="failure")
    call("wait", "--timeout", "0", "--sha", group.sha, expect=verdict)


def test_wait_does_not_take_an_obsolete_pass_for_the_pull_requests(call, github, monkeypatch):
    def push(_):
        pull.reopen()
        pull.push()
        pull.run().play(a="failure")

    pull = github.open_pull_request()
    pull.run().play()
    pull.close()
    pr = "--pr", str(pull.number)
    assert "This commit is obsolete" in call("wait", *pr, "--plan-timeout", "0", expect=3)
    monkeypatch.setattr(waiting, "sleep", push)
    assert "Following a new push" in call("wait", *pr, expect=1)


def test_accept_does_not_cover_a_push_made_while_it_asks(call, github, monkeypatch):
    pull = github.open_pull_request({PLAN_FILE: one_line_plan(workflows=["ci.yml"])})
    other = {PLAN_FILE: one_line_plan(workflows=["c*.yml"])}
    monkeypatch.setattr("click.confirm", lambda *_, **__: pull.push(other))
    assert "obsolete" in call("accept", "--pr", str(pull.number), expect=2)
    assert call("status", "--sha", pull.sha, "--json")["gate_changes"]
    call("accept", "--sha", pull.sha, "--yes")
    pull.run().play()
    call("wait", "--sha", pull.sha)


@pytest.mark.parametrize(
    ("error", "code"), [(NoGuard("pr", "not yet"), 4), (Unavailable("down"), 2)]
)
def test_wait_drops_an_obsolete_pass_when_the_head_cannot_be_read(
    call, github, monkeypatch, error, code
):
    def refuse(_):
        raise error

    pull = github.open_pull_request()
    pull.run().play()
    pull.close()
    monkeypatch.setattr(waiting, "monotonic", count().__next__)
    monkeypatch.setattr(
        waiting, "sleep", lambda _: monkeypatch.setattr(waiting, "read_guard", refuse)
    )
    assert "PASSED" not in call("wait", "--pr", str(pull.number), expect=code)


def test_an_override_says_what_is_still_owed_and_can_include_it(call, github):
    github.configure(one_line_plan(), ci=workflow("ci", {"test": {}, "publish": {"needs": "test"}}))
    pull = github.open_pull_request()
    pull.run().play(test="failure")
    pr = "--pr", str(pull.number)
    shown = call("status", *pr, expect=None)
    assert shown.index("ci / test") < shown.index("ci / publish")

    override = "override", *pr, "--job", "ci / test", "--reason", "known"
    said = call(*override)
    assert ("ci / publish" in said, "--kept-from-running" in said) == (True, True)
    call("wait", *pr, expect=1)
    assert "--kept-from-running" not in call(*override, "--kept-from-running")
    call("wait", *pr)
