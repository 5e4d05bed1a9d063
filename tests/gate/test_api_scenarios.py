"""Sequences of reports through the API that could leave a guard wrongly green, stale or stuck."""

import itertools
import json
import os
import random
import string
import subprocess
from contextlib import suppress

import pytest
from google.cloud.firestore import Client
from msgspec import msgpack

from presubmit_guard.errors import CacheDown, NewerFormat
from tests.support import REPO, SHA, eventually
from tests.support.command import COMMAND, IN_CI
from tests.support.github import workflow
from tests.support.served import served
from tests.support.world import EARLIER, World

OTHER_SHA = "b2" * 20
IN_ACTIONS = IN_CI | {
    "GITHUB_EVENT_NAME": "push",
    "GITHUB_WORKFLOW_REF": f"{REPO}/.github/workflows/ci.yml@refs/heads/topic",
    "GITHUB_RUN_ID": "1",
    "GITHUB_RUN_ATTEMPT": "1",
}
EITHER_STYLE = pytest.mark.parametrize(
    "execution",
    [{"attempt": 1}, {"run_id": "r", "run_start_time": EARLIER}],
    ids=["numbered", "by run id"],
)


@pytest.fixture
def start(memory_world):
    """Starts the command, as CI would, against `memory_world`."""
    inherited = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    with served(memory_world) as url:

        def start(*arguments, env=IN_CI):
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            env = inherited | env | {"PRESUBMIT_GUARD_URL": url}
            return subprocess.Popen([COMMAND, *arguments], env=env, text=True, **pipes)

        yield start


def step(id, start_s, end_s=None):
    end = {} if end_s is None else {"end_time": EARLIER + end_s * 1000}
    return {"step_id": id, "start_time": EARLIER + start_s * 1000} | end


def line(job, status, **more):
    return {"job_name": job, "status": status} | more


def send(world, *reports):
    """The status of the answer to a batch, which may be refused."""
    body = {"repo": REPO, "sha": SHA, "reports": reports}
    status = world.request("POST", "/api/report-jobs", data=json.dumps(body)).status_code
    assert status in (200, 400)
    return status


@pytest.mark.parametrize(("code", "verdict"), [(0, "passed"), (1, "failed")])
def test_a_leg_that_passes_does_not_answer_for_one_that_is_still_running(
    memory_world, start, code, verdict
):
    world = memory_world
    world.plan("test")
    until_told = "sh", "-c", "read code; exit $code"
    with start("run", "--job", "test", "--", *until_told, env=IN_ACTIONS) as slow_leg:
        eventually(lambda: world.get("get-presubmit-job", job_name="test")[0]["status"] != "New")
        start("run", "--job", "test", "true", env=IN_ACTIONS).communicate(timeout=60)
        meanwhile = world.verdict()
        slow_leg.communicate(f"{code}\n", timeout=60)
    assert (meanwhile, world.verdict()) == ("pending", verdict)
    assert world.event_types("guard") == [f"guard.{verdict}"]


@EITHER_STYLE
def test_a_step_that_never_ends_times_out_although_a_later_one_passed(world, execution):
    world.plan("test")
    world.report("test", "running", **execution, **step("a", 1))
    world.report("test", "success", **execution, **step("b", 2, 3))
    assert world.verdict() == "pending"
    world.tick(361)
    assert world.guard()["timed_out"] == ["test"]


def test_a_new_attempt_does_not_wait_for_a_step_of_the_last_that_never_ended(world):
    world.plan("test")
    world.report("test", "running", 1, **step("a", 1))
    world.report("test", "success", 2, **step("b", 2, 3))
    assert world.verdict() == "passed"


@EITHER_STYLE
@pytest.mark.parametrize("status", ["failure", "error", "cancelled"])
def test_a_step_that_fails_with_no_end_time_after_another_has_passed_fails_the_job(
    world, execution, status
):
    world.plan("test")
    world.report("test", "running", **execution, **step("a", 1))
    world.report("test", "running", **execution, **step("b", 2))
    world.report("test", "success", **execution, **step("b", 2, 3))
    world.report("test", status, **execution, **step("a", 1))
    assert world.verdict() == "failed"


@pytest.mark.parametrize(("failed_at_s", "verdict"), [(2, "passed"), (9, "failed")])
def test_a_step_replaces_only_a_failure_that_ended_before_it_began_in_any_order(
    failed_at_s, verdict
):
    reports = [
        ("running", step("a", 1)),
        ("failure", step("a", 1, failed_at_s)),
        ("running", step("b", 3)),
        ("success", step("b", 3, 4)),
    ]
    for order in itertools.permutations(reports):
        world = World()
        world.plan("test")
        for status, fields in order:
            world.report("test", status, 1, **fields)
        assert world.verdict() == verdict, order


@EITHER_STYLE
@pytest.mark.parametrize("count", [100, 101, 150])
def test_a_failed_step_is_not_pushed_out_by_many_that_overlap_it(memory_world, execution, count):
    """A step past the limit may be refused, but what was taken must still fail the job."""
    world = memory_world
    world.plan("test")
    world.report("test", "failure", **execution, **step("0", 0, 1000))
    for n in range(1, count):
        send(world, line("test", "success", **execution, **step(str(n), n, 1000 + n)))
    assert world.verdict() == "failed"


def test_a_running_step_is_not_pushed_out_by_many_that_pass(memory_world):
    world = memory_world
    world.plan("test")
    world.report("test", "running", 1, **step("0", 0))
    for n in range(1, 101):
        send(world, line("test", "success", attempt=1, **step(str(n), n, 1000 + n)))
    assert world.verdict() != "passed"


def test_a_failure_in_one_lane_is_not_pushed_out_by_many_runs_in_another(memory_world):
    world = memory_world
    world.plan("test")
    world.report("test", "failure", 1, workflow="a.yml", **step("a", 0, 9))
    world.report("test", "success", 1, workflow="a.yml", **step("b", 1, 2))
    for n in range(1, 101):
        run = {"workflow": "b.yml", "run_id": str(n), "run_start_time": EARLIER + n}
        send(world, line("test", "success", **run))
    assert world.verdict() == "failed"


def after_a_batch_with_a_21st_lane(redis, order):
    world = World()
    world.plan("a", "b")
    send(world, *(line("b", "success", workflow=f"{n}.yml") for n in range(20)))
    world.tick(180 if redis == "has forgotten" else 0)
    if redis == "is down":
        world.cache.down = CacheDown("down")
    status = send(world, *order([line("a", "success"), line("b", "failure", workflow="20.yml")]))
    world.tick(1)
    return status, world.verdict(), world.jobs()


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("redis", ["has forgotten", "is down"])
def test_a_batch_with_a_failure_in_a_lane_too_many_passes_nothing_whatever_redis_holds(
    redis, order
):
    outcome = after_a_batch_with_a_21st_lane(redis, order)
    assert outcome == after_a_batch_with_a_21st_lane("remembers", order)
    assert outcome[1] != "passed"


@pytest.mark.parametrize("lines", [1000, 1001])
def test_a_long_file_of_reports_gives_the_same_verdict_when_it_is_sent_again(
    memory_world, start, lines
):
    """The command sends a thousand lines to a request, so the 1,001st goes by itself."""
    world = memory_world
    world.plan("unit", "other")
    reports = [
        line("unit", "failure"),
        *[line("other", "success")] * (lines - 2),
        line("unit", "success", attempt=2),
    ]
    outcomes = []
    for _ in range(2):
        process = start("report-batch", "-")
        process.communicate("\n".join(map(json.dumps, reports)), timeout=60)
        outcomes.append((world.verdict(), world.jobs(), process.returncode))
    assert outcomes[0] == outcomes[1]


@pytest.fixture
def with_check(hub):
    """A world whose commit heads a pull request, and is left to the API to plan."""
    world = World(**hub.settings())
    hub.share_clock(world.clock)
    hub.deliver = world.take_webhook
    hub.configure(ci=workflow("ci", ["a"], on="push"))
    hub.open_pull_request(quiet=True)
    return world


@pytest.mark.parametrize(("running", "state"), [([], "failure"), (["slow"], "in_progress")])
def test_the_check_names_the_new_failure_when_one_batch_mends_a_job_and_fails_another(
    with_check, hub, running, state
):
    world = with_check
    world.plan("mended", "broken", *running)
    send(world, line("mended", "failure", attempt=1), line("broken", "success", attempt=1))
    world.tick(2.5)
    assert (hub.state, "broken" in hub.summary) == (state, False)
    send(world, line("mended", "success", attempt=2), line("broken", "failure", attempt=2))
    world.tick(2.5)
    assert (hub.state, world.guard()["failed"]) == (state, ["broken"])
    assert "broken" in hub.summary.partition("mended")[0]


def with_a_new_field(document):
    return {"state": msgpack.encode(msgpack.decode(document["state"]) | {"from_later": 1})}


def in_a_later_format(document):
    return {"format": document["format"] + 1}


def sweep_past_refusals(world, minutes):
    """Pub/Sub would send a refused message again later, and meanwhile deliver the others."""
    world.wakeups()
    world.clock.now += minutes * 60_000
    messages = [b'{"type": "sweep"}']
    while messages:
        for data in messages:
            with suppress(NewerFormat):
                world.push(data)
        messages = [message.data for message in world.wakeups()]


@pytest.mark.parametrize("rewritten", [with_a_new_field, in_a_later_format])
@pytest.mark.parametrize("others_news", ["its deadline", "a report whose wake-up was lost"])
def test_a_guard_from_a_later_release_holds_up_no_other(
    real_world, project, rewritten, others_news
):
    world = real_world
    world.plan("a")
    [document] = Client(project=project).collection("guards").list_documents()
    world.plan("a", sha=OTHER_SHA)
    world.settle()
    document.update(change := rewritten(document.get().to_dict()))
    world.report("a")
    if others_news == "its deadline":
        sweep_past_refusals(world, 361)
    else:
        world.report("a", "failure", sha=OTHER_SHA)
        sweep_past_refusals(world, 1)
    assert world.verdict(sha=OTHER_SHA) == "failed"
    assert world.get("get-presubmit-guard", 503)["code"] == "newer_format"
    assert change.items() <= document.get().to_dict().items()


def test_the_most_jobs_failing_in_many_lanes_are_judged_or_refused_at_the_door(real_world):
    """On the emulator, which holds a document to 1 MiB. Random names do not compress."""
    world, letters = real_world, random.Random(0)
    names = ["".join(letters.choices(string.ascii_letters, k=256)) for _ in range(2500)]
    jobs = [{"name": name, "max_attempts": 2, "timeout_minutes": 90} for name in names]
    body = {"repo": REPO, "sha": SHA, "stages": [{"name": "test", "jobs": jobs}]}
    planned = world.request("POST", "/api/plan-presubmit", data=json.dumps(body))
    if planned.status_code == 400:
        assert planned.json["code"] == "bad_input"
        return
    assert planned.status_code == 201
    reports = [
        line(name, "failure", attempt=1, workflow=f"{lane}.yml")
        for name in names
        for lane in range(12)
    ]
    for first in range(0, len(reports), 1000):
        send(world, *reports[first : first + 1000])
    world.post("override-job", job_name=names[0], reason="Known")
    assert world.jobs()[names[0]] == "Neutral"
    world.tick(91)
    assert (world.verdict(), world.guard()["failed_jobs"]) == ("failed", 2499)
