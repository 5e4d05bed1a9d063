"""`run` and `report` name an execution alike, so neither hides the other's failure."""

import pytest

from tests.support import REPO, SHA
from tests.support.command import IN_CI


def in_actions(run=1, attempt=1, event="push"):
    return IN_CI | {
        "GITHUB_EVENT_NAME": event,
        "GITHUB_WORKFLOW_REF": f"{REPO}/.github/workflows/ci.yml@refs/heads/topic",
        "GITHUB_RUN_ID": str(run),
        "GITHUB_RUN_ATTEMPT": str(attempt),
    }


def in_buildkite(retries=0):
    return IN_CI | {"BUILDKITE_RETRY_COUNT": str(retries)}


EVERYWHERE = pytest.mark.parametrize(
    "env", [IN_CI, in_actions(), in_buildkite()], ids=["plain", "Actions", "Buildkite"]
)


@pytest.fixture(autouse=True)
def _planned(world):
    world.plan("a")


@pytest.fixture
def run(cli):
    return lambda ok, env: cli("run", "--job", "a", str(ok).lower(), env=env, expect=int(not ok))


@pytest.fixture
def report(cli):
    return lambda status, env, expect=0: cli(
        "report", "--job", "a", "--status", status, env=env, expect=expect
    )


@EVERYWHERE
def test_a_reported_failure_counts_after_a_run_that_passed(world, run, report, env):
    run(True, env)
    assert report("failure", env) == "applied\n"
    assert world.verdict() == "failed"


@EVERYWHERE
def test_a_run_that_passes_does_not_hide_a_reported_failure(world, run, report, env):
    report("failure", env)
    run(True, env)
    assert world.verdict() == "failed"


@EVERYWHERE
def test_a_reported_success_does_not_hide_a_failed_run_and_a_retried_step_does(
    world, run, report, env
):
    report("running", env)
    run(False, env)
    assert "presubmit-guard run" in report("success", env, expect=5)
    assert world.verdict() == "failed"
    run(True, env)
    assert world.verdict() == "passed"


@pytest.mark.parametrize(
    ("first", "retry"), [(in_actions(), in_actions(attempt=2)), (in_buildkite(), in_buildkite(1))]
)
def test_a_retry_by_ci_replaces_a_reported_failure(world, run, report, first, retry):
    report("failure", first)
    run(True, retry)
    assert world.verdict() == "passed"


def test_a_new_run_that_fails_outranks_the_second_attempt_of_an_older_one(world, report):
    report("success", in_actions(run=1, attempt=2))
    report("failure", in_actions(run=2))
    assert world.verdict() == "failed"


def test_a_success_after_a_failure_exits_non_zero_and_says_how_to_retry(world, cli, report):
    report("failure", IN_CI)
    assert "a higher `attempt`, such as 2" in report("success", IN_CI, expect=5)
    assert report("running", IN_CI).startswith("stale")  # It is no result, so CI may carry on.
    cli("report", "--job", "a", "--status", "success", "--attempt", "2")
    assert world.verdict() == "passed"


def test_a_dispatched_workflow_does_not_clear_a_pull_requests_failure(world, run, tmp_path):
    (tmp_path / "event.json").write_text(f'{{"pull_request": {{"head": {{"sha": "{SHA}"}}}}}}')
    run(False, in_actions(event="pull_request") | {"GITHUB_EVENT_PATH": "event.json"})
    run(True, in_actions(run=2, event="workflow_dispatch"))
    assert world.verdict() == "failed"
    assert 'lane "api .github/workflows/ci.yml pull_request"' in world.guard()["reason"]


@pytest.mark.parametrize("url", ["https://ci.example/" + "x" * 2000, b"https://ci.example/\xff"])
def test_a_detail_never_costs_a_result(world, cli, url):
    world.report("a")
    assert cli("run", "--job", "a", "--log-url", url, "--", "false", expect=1) == ""
    assert world.verdict() == "failed"


def test_an_older_runs_slow_pass_does_not_hide_the_newer_runs_failure(world, report):
    report("failure", in_actions(run=10))
    report("success", in_actions(run=9), expect=5)
    assert world.verdict() == "failed"


def test_a_run_finishes_what_a_scheduler_called_queued(world, run):
    world.report("a", "queued", 1)
    run(True, in_actions())
    assert world.verdict() == "passed"
