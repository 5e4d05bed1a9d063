"""The installed command, run as a process against a service."""

import json
import signal
import socket
import subprocess
import sys

import pytest

from presubmit_guard.errors import Unavailable
from tests.support import SHA
from tests.support.command import COMMAND, IN_CI


def test_a_pipeline_from_plan_to_verdict(cli, world, tmp_path):
    (tmp_path / "plan.yml").write_text("stages: [{name: test, jobs: [unit, 3.10, lint]}]")
    assert "test: 3" in cli("plan", "plan.yml", "--check", env={"PRESUBMIT_GUARD_URL": ""})
    assert "/status/commit?" in cli("plan", "plan.yml", "--pr", "4")
    assert cli("run", "--job", "unit", "--", "sh", "-c", "echo out; exit 7", expect=7) == "out\n"
    assert cli("report", "--job", "3.10", "--status", "success", "--json") == {"outcome": "applied"}
    assert "Waiting for (1):\n  - lint" in cli("wait", "--timeout", "0", expect=3)
    cli("override", "--job", "lint", "--reason", "Broken linter")
    assert cli("wait", "--json", expect=1)["failed"] == ["unit"]
    assert cli("rerun") == "Awaiting attempt 2 of unit\n"
    cli("run", "--job", "unit", "true")
    assert "Overridden (1):\n  - lint by local: Broken linter" in cli("wait")
    assert cli("status", "--json") == world.guard()


def test_a_waiter_gives_up_on_a_commit_without_a_guard_and_says_why(cli):
    """flutter/flutter#189424"""
    said = cli("wait", "--plan-timeout=1", expect=4)
    assert said.endswith("it has not been planned\n  | Gave up after 1 s.\n")
    assert "[default: 30;" in " ".join(cli("wait", "--help").split())


def test_wait_logs_plain_lines_and_outlasts_a_503(start, world):
    world.plan("a")
    waiting = start("wait")
    assert waiting.stderr.readline() == 'PENDING. Waiting for 1 job: "a".\n'
    world.report("a")
    world.settle()
    world.store.fail("get", Unavailable("down"))
    assert waiting.communicate(timeout=120)[0].startswith("PASSED.")


def test_wait_sees_a_failure_that_the_update_function_has_yet_to_fold(cli, world):
    world.plan("a")
    world.report("a")
    world.settle()
    world.report("a", "failure", 2)
    world.wakeups()
    assert cli("wait", expect=1).startswith("FAILED.")


def test_wait_ends_though_the_service_never_answers(cli):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert "no answer from" in cli("wait", "--timeout", "1", "--url", url, expect=2)


def test_a_summary_cut_in_a_letter_does_not_cost_the_result(cli, world):
    cli("report", "--job", "a", "--status", "failure", "--summary", b"\x9c\x93 ok")
    assert world.get("get-presubmit-job", job_name="a")[0]["summary"] == "\ufffd\ufffd ok"


def test_run_passes_on_descriptors_and_heeds_nohup(cli, world):
    world.plan("a", "outer")
    inner = f"{COMMAND} run --job a -- sh -c 'kill -HUP $PPID; cat $0' <(echo x)"
    assert cli("run", "--job", "outer", "--", "bash", "-c", f"trap '' HUP; {inner}") == "x\n"
    assert world.verdict() == "passed"


@pytest.mark.parametrize("mistake", ["--sha=", "--repo=", "--url=http://["])
def test_an_empty_or_malformed_option_is_an_error_and_not_a_default(cli, world, mistake):
    world.plan("a")
    assert cli("status", mistake, expect=2).startswith("Error: ")


def test_run_reports_an_interruption(start, world):
    world.plan("a")
    running = start("run", "--job", "a", "--", "sh", "-c", "echo ready; exec sleep 600")
    assert (running.stdout.readline(), world.jobs()) == ("ready\n", {"a": "In Progress"})
    running.send_signal(signal.SIGTERM)
    running.communicate(timeout=120)
    assert (running.returncode, world.jobs()) == (143, {"a": "Cancelled"})


def test_run_reports_a_command_that_cannot_start(cli, world):
    world.plan("a")
    assert "Cannot run" in cli("run", "--job", "a", "--", "./absent", expect=127)
    assert world.jobs() == {"a": "Infra Failure"}


def test_run_keeps_the_exit_code_when_its_report_is_refused(cli):
    assert "did not count: attempt: " in cli("run", "--job", "a", "--attempt", "999", "true")


def test_in_a_github_pull_request_the_head_commit_is_meant(cli, world, tmp_path):
    event = {"pull_request": {"number": 3, "head": {"sha": SHA}, "user": {"login": "octocat"}}}
    (tmp_path / "event.json").write_text(json.dumps(event))
    (tmp_path / "plan.json").write_text('{"stages": [{"name": "s", "jobs": ["a"]}]}')
    env = IN_CI | {"GITHUB_SHA": "e" * 40, "GITHUB_EVENT_NAME": "pull_request"}
    assert "--sha: is needed" in cli("status", env=env, expect=2)
    env |= {"GITHUB_EVENT_PATH": "event.json", "GITHUB_RUN_ID": "9", "GITHUB_RUN_ATTEMPT": "2"}
    cli("plan", "plan.json", env=env)
    cli("report", "--job", "a", "--status", "success", env=env)
    assert (world.verdict(), world.guard()["pr_num"]) == ("passed", 3)
    assert world.get("get-presubmit-job", job_name="a")[0]["lane"] == "api pull_request"


@pytest.mark.parametrize(
    "remote", ["git@git.example:Acme/mono.git", "https://git.example/acme/mono/"]
)
def test_outside_ci_the_checkout_is_meant(cli, world, tmp_path, remote):
    assert "--repo: is needed" in cli("tasks", env={}, expect=2)
    script = f"""git init -q && git remote add origin {remote} &&
        git -c user.name=t -c user.email=t@example.com commit -qm x --allow-empty &&
        git rev-parse HEAD"""
    sha = subprocess.check_output(script, shell=True, cwd=tmp_path, text=True).strip()
    world.post("report-task", sha=sha, name="t", status="success")
    assert cli("tasks", env={}) == f"{sha[:10]}  Succeeded      attempt 1  t\n"
    assert cli("tasks", "--history", "--name", "t", "--json", env={})["tasks"][0]["sha"] == sha


def test_names_cannot_drive_the_terminal_or_the_runner(cli, world):
    world.plan("\x1b[2Ja\n::error::b ##[group]")
    assert "  - \\x1b[2Ja\\n::error::b # #[group]\n" in cli("status")
    assert "##" not in cli("report", "--job", "##vso[x]", "--status", "new") + cli("status")
    refused = cli("rerun", "--job", "\x1b[2J\n::error::c", expect=2)
    assert ("\x1b" in refused, "\n::" in refused) == (False, False)


def test_a_token_is_never_sent_in_the_clear(cli):
    assert "--url: expected https" in cli("status", "--url", "http://guard.invalid", expect=2)


def test_help_imports_nothing_heavy():
    program = "import sys, presubmit_guard.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"requests", "rich", "grpc", "yaml", "msgspec"}.isdisjoint(modules)
