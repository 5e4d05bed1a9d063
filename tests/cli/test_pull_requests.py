"""Acting on a pull request by its number or URL."""

import json

import pytest

from presubmit_guard.cli import waiting
from presubmit_guard.cli.context import find_pull_request
from tests.support import REPO, SHA

NEXT = "b" * 40
ELSEWHERE = {"GITHUB_REPOSITORY": "other/repo", "GITHUB_SHA": "e" * 40}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("123", (None, 123)),
        ("#123", (None, 123)),
        ("https://git.example/acme/mono/pull/123/files?w=1", ("acme/mono", 123)),
        ("https://git.example/acme/pull/pull/123#issuecomment-4", ("acme/pull", 123)),
        ("https://git.example/group/sub/app/-/merge_requests/123", ("group/sub/app", 123)),
    ],
)
def test_a_pull_request_is_a_number_or_a_url(text, found):
    assert find_pull_request(None, text) == found


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["--pr", "0"], "--pr: expected a number"),
        (["--pr", ""], "--pr: expected a number"),
        (["--pr", "https://git.example/acme/mono/issues/7"], "--pr: expected a number"),
        (["--pr", "7", "--sha", SHA], "--pr: takes the place of --sha"),
        (["--pr", "https://git.example/a/b/pull/7", "--repo", "a/c"], "--repo: differs"),
    ],
)
def test_a_mistake_is_named(call, arguments, error):
    assert error in call("status", *arguments, expect=2)


def test_each_command_acts_on_the_newest_commit_of_the_urls_repository(call, world):
    def of_pr(*arguments, **options):
        url = f"https://git.example/{REPO}/pull/7"
        return call(*arguments, "--pr", url, env=ELSEWHERE, **options)

    assert "no guard for 7" in of_pr("status", expect=4)
    world.plan("a", pr=7)
    world.clock.now += 1
    world.plan(*"abcde", pr=7, sha=NEXT)
    for name in "abcde":
        world.report(name, "failure", sha=NEXT)
    assert of_pr("wait", expect=1).endswith(f"?repo={REPO}&sha={NEXT}\n")
    assert of_pr("rerun", "--job", "a") == "Awaiting attempt 2 of a\n"
    said = of_pr("override", "--job", "a", "--job", "b", "--reason", "x")
    assert said == "Overrode attempt 2 of a\nOverrode attempt 1 of b\n"
    one = of_pr("override", "--job", "c", "--reason", "x", "--json")
    assert one == {"job_name": "c", "attempt": 1}
    rest = of_pr("override", "--all-failed", "--reason", "x", "--json")["results"]
    assert [each["job_name"] for each in rest] == ["d", "e"]
    assert (world.verdict(sha=NEXT), world.verdict()) == ("passed", "pending")
    said = of_pr("take-back", "--job", "b", "--reason", "y")
    assert said == "The override of b was taken back by local: y\nVerdict: failed\n"
    assert len(of_pr("take-back", "--all", "--reason", "y", "--json")["results"]) == 4
    assert "either this or --all" in of_pr("take-back", "--reason", "y", expect=2)


@pytest.mark.parametrize("which", [[], ["--all-failed", "--job", "a"]])
def test_an_override_must_say_which_jobs(call, which):
    assert "either this or --all-failed" in call("override", "--reason", "x", *which, expect=2)


def test_wait_follows_a_new_push(call, world, monkeypatch):
    def push(_):
        world.clock.now += 1
        world.report("a", sha=NEXT)
        world.plan("a", pr=7, sha=NEXT)

    world.plan("a", pr=7)
    monkeypatch.setattr(waiting, "sleep", push)
    assert "Following a new push: bbbbbbbbbb.\nPASSED." in call("wait", "--pr", "#7")


@pytest.mark.parametrize("ci", ["github", "gitlab"])
def test_in_a_pull_requests_ci_wait_awaits_the_head_that_ci_names(call, world, tmp_path, ci):
    world.plan("a", pr=7)
    world.report("a")
    world.plan("a", pr=8, sha="c" * 40)
    event = tmp_path / "event.json"
    event.write_text(json.dumps({"pull_request": {"number": 7, "head": {"sha": NEXT}}}))
    env = {
        "github": {"GITHUB_REPOSITORY": REPO, "GITHUB_EVENT_PATH": str(event)},
        "gitlab": {"CI_PROJECT_PATH": REPO, "CI_MERGE_REQUEST_IID": "7", "CI_COMMIT_SHA": NEXT},
    }[ci]
    assert NEXT in call("wait", "--pr", "7", "--plan-timeout", "0", env=env, expect=4)
    assert call("status", "--pr", "8", "--json", env=env)["head_sha"] == "c" * 40


def test_wait_stops_when_the_service_cannot_tell_which_commit_is_the_head(call, world):
    for sha, expect in (SHA, 201), (NEXT, 201), (SHA, 200):
        world.clock.now += 1000
        world.plan("a", pr=7, sha=sha, expect=expect)
        world.report("a", sha=sha)
        world.settle()
    assert "either may be its head: give the sha" in call("wait", "--pr", "7", expect=2)
