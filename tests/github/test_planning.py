"""Plans from the file on the base branch, and the webhook's own rules."""

import json

import pytest
from werkzeug import Request
from werkzeug.test import EnvironBuilder

from presubmit_guard.errors import Unavailable
from tests.support import SHA
from tests.support.github import PLAN_FILE, plan, signed, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])

BY_PATH = """
stages:
  - name: test
    jobs:
      - {name: api, paths: [services/api/**]}
      - {name: web, paths: [web/**]}
"""


def test_the_base_branchs_file_and_the_changed_paths_make_the_plan(world, hub):
    hub.configure(BY_PATH)
    changes = {f"docs/{n}": "" for n in range(250)} | {"web/app.js": ""}
    hub.open_pull_request(changes)
    assert hub.webhooks.answer.status_code == 202
    guard = world.guard()
    assert (guard["waiting_for"], guard["pr_num"], guard["author"]) == (["web"], 7, "octocat")


def test_a_pull_request_cannot_shrink_its_own_plan(world, hub):
    hub.configure(BY_PATH)
    hub.open_pull_request({"web/app.js": "", PLAN_FILE: plan("nothing")})
    assert (world.jobs().keys(), hub.state) == ({"web"}, "action_required")


def test_moving_a_file_out_of_a_path_changes_that_path(world, hub):
    hub.push("main", {PLAN_FILE: BY_PATH, "services/api/a.py": "pass"})
    hub.open_pull_request({"services/api/a.py": None, "attic/a.py": "pass"})
    assert world.guard()["waiting_for"] == ["api"]


@pytest.mark.parametrize("files", [3001, 0])
def test_a_doubtful_list_of_files_requires_every_job(world, hub, files):
    hub.configure(BY_PATH)
    hub.open_pull_request([f"docs/{n}" for n in range(files)])
    assert world.guard()["waiting_for"] == ["api", "web"]


def test_the_files_of_a_newer_head_excuse_no_job(world, hub):
    hub.configure(BY_PATH)
    with hub.webhooks.held():
        pull = hub.open_pull_request({"web/app.js": "broken"})
        pull.push({"web/app.js": None, "docs/a": ""})
    assert "success" not in hub.ever_shown()
    pull.push(to=SHA)
    assert "web" in world.guard()["waiting_for"]


@pytest.mark.parametrize(("files", "awaited"), [(1, ["web"]), (301, ["api", "web"])])
def test_a_merge_group_has_its_own_guard_and_check(world, hub, files, awaited):
    hub.configure(BY_PATH)
    sha = hub.open_pull_request([f"web/{n}" for n in range(files)]).enqueue().sha
    assert (world.guard(sha=sha)["waiting_for"], hub.state_of(sha)) == (awaited, "in_progress")


def test_a_merge_group_answers_for_the_entries_ahead_of_it(world, hub):
    hub.configure(BY_PATH)
    hub.open_pull_request(["services/api/a.py"]).enqueue()
    sha = hub.open_pull_request(["web/app.js"], branch="second").enqueue().sha
    assert world.guard(sha=sha)["waiting_for"] == ["api", "web"]


def test_if_no_job_applies_the_check_passes_and_says_so(world, hub):
    hub.configure(BY_PATH)
    hub.open_pull_request(["README.md"])
    assert world.guard()["reason"] == "No job applies to the changed files."
    assert (hub.state, "No job applies" in hub.summary) == ("success", True)


def test_an_invalid_plan_file_is_a_red_check_that_names_the_mistake(world, hub):
    """kubernetes-sigs/prow#777"""
    hub.configure(BY_PATH.replace("web, paths", "web, path"))
    pull = hub.open_pull_request()
    assert hub.state == "failure"
    assert ".github/presubmit-guard.yml, line 6: stages[0].jobs[1].path: unknown" in hub.summary
    hub.configure(plan("a"))
    pull.close()
    pull.reopen()
    assert hub.state == "in_progress"


def test_a_repository_without_the_file_is_left_to_the_api(world, hub):
    hub.open_pull_request()
    assert hub.checks == []
    world.plan("a")


@pytest.mark.parametrize("bases", [("main", "weak"), ("weak", "main")])
def test_a_second_base_can_only_add_to_the_gate(world, hub, bases):
    hub.configure(plan("a", "b", branches=["main", "weak"]))
    hub.configure(plan({"name": "a", "allow_failure": True}), branch="weak")
    hub.push("topic")
    for base in bases:
        hub.open_pull_request(base=base)
    assert world.guard()["remaining_jobs"] == 2
    assert world.cost(lambda: hub.webhooks.send(hub.webhooks.sent[-1]))["writes"] == 0


def test_a_planner_fills_in_what_the_file_leaves_open(world, hub):
    hub.configure("stages: [{name: test, jobs: null}]")
    hub.open_pull_request()
    world.plan(stages={"test": ["a"]}, expect=200)
    hub.webhooks.repeat()
    world.report("a")
    assert world.verdict() == "passed"


def test_a_run_that_ended_before_the_plan_is_taken_in(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"], "push"))
    hub.push("topic")
    hub.run(event="push").end("startup_failure")
    hub.open_pull_request()
    assert world.verdict() == "failed"


def test_a_weak_base_neither_mends_an_invalid_file_nor_stands_in_for_a_missing_one(world, hub):
    hub.configure(plan({"name": "a", "allow_failure": True}), branch="weak")
    hub.push("topic")
    into_weak = hub.open_pull_request(base="weak")
    assert hub.checks == []
    hub.configure("stages: nonsense")
    hub.open_pull_request()
    into_weak.close()
    into_weak.reopen()
    assert hub.state == "failure"
    assert "success" not in [check["conclusion"] for check in hub.checks]


@pytest.mark.parametrize("event", ["pull_request", "merge_group"])
def test_a_lost_proposal_is_made_up_for_when_a_run_ends(world, hub, event):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"], event))
    with hub.webhooks.lost():
        pull = hub.open_pull_request(owner="stranger")
        proposal = pull.enqueue() if event == "merge_group" else pull
    proposal.run().play()
    assert hub.state_of(proposal.sha) == "success"


BODY = json.dumps(
    {
        "action": "rerequested",
        "repository": {"full_name": "acme/mono"},
        "check_run": {"name": "Presubmit Guard", "head_sha": SHA},
    }
).encode()
ELSEWHERE = BODY.replace(b"acme/mono", b"acme/other")


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({"X-GitHub-Event": "check_run"}, BODY, 401),
        ({"X-GitHub-Event": "check_run", "X-Hub-Signature": "sha1=00"}, BODY, 401),
        ({"X-GitHub-Event": "check_run", "X-Hub-Signature-256": "sha256=é"}, BODY, 401),
        (signed("check_run", BODY, "another secret"), BODY, 401),
        (signed("check_run", BODY), BODY + b" ", 401),
        (signed("check_run", ELSEWHERE), ELSEWHERE, 403),
        (signed("check_run", b"{}"), b"{}", 400),
        (signed("ping", b"{}"), b"{}", 200),
    ],
    ids=["none", "sha1", "not ascii", "other key", "altered", "other repo", "malformed", "ping"],
)
def test_a_webhook_that_is_not_for_us_stores_nothing(world, hub, caplog, headers, body, status):
    assert hub.deliver(headers, body).status_code == status
    assert world.meter.counts() == {}
    assert logged(caplog, "webhook.failed") == ["bad_input"] * (status == 400)
    assert logged(caplog, "webhook.refused") == ["unauthenticated"] * (status == 401)


def logged(caplog, event):
    return [each.lines[0]["code"] for each in caplog.records if each.msg == event]


@pytest.mark.parametrize(("length", "code"), [(100, "bad_input"), (6_000_000, "too_large")])
def test_a_body_whose_signature_cannot_be_checked_raises_no_alert(world, caplog, length, code):
    environ = EnvironBuilder("/api/github/webhook", method="POST", data=b"{").get_environ()
    world.app.answer(Request(environ | {"CONTENT_LENGTH": str(length)}))
    assert (logged(caplog, "webhook.refused"), logged(caplog, "webhook.failed")) == ([code], [])


def test_the_webhook_is_answered_only_once_it_is_safe(world, hub, caplog):
    world.bus.fail("publish", Unavailable("down"))
    hub.open_pull_request()
    assert hub.webhooks.answer.status_code == 503
    assert logged(caplog, "webhook.failed") == ["unavailable"]
