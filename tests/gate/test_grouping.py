"""Requests that arrive while a write is in flight go out together in the next."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from presubmit_guard.errors import CacheDown, Unavailable
from presubmit_guard.rules import limits
from presubmit_guard.storage import grouping
from tests.support import REPO, SHA, eventually
from tests.support.github import SECRET, signed
from tests.support.world import World


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    monkeypatch.setattr(grouping, "PATIENCE_MS", 60_000)


def behind_a_call(world, backend, method, first, *others):
    """Hold the first request's call until all the others wait. Gives their answers."""
    waiting, wait = set(), world.clock.wait
    world.clock.wait = lambda *args: waiting.add(threading.get_ident()) or wait(*args)
    answers = []
    with ThreadPoolExecutor(len(others)) as pool:

        def hold():
            for count, each in enumerate(others, start=1):
                answers.append(pool.submit(each))
                eventually(lambda count=count: len(waiting) == count)

        backend.before(method, hold)
        first()
    return [each.result() for each in answers]


def report(world, name, status="success", **more):
    body = {"repo": REPO, "sha": SHA, "job_name": name, "status": status} | more
    return lambda: world.request("POST", "/api/report-job", json=body)


def sizes(world):
    return [len(args[0]) for method, *args in world.store.calls if method == "write_each"]


def test_a_group_takes_one_write_and_two_calls_to_redis(world):
    reports = [report(world, f"j{n}") for n in range(10)]
    answers = behind_a_call(world, world.store, "write_each", *reports)
    assert [each.json["outcome"] for each in answers] == ["applied"] * 9
    assert (sizes(world), len(world.cache.calls), len(world.wakeups())) == ([1, 9], 4, 1)


def test_reports_of_one_job_share_a_write_and_keep_their_own_outcomes(world):
    same = [report(world, "a", status) for status in ("running", "failure", "failure", "success")]
    answers = behind_a_call(world, world.store, "write_each", report(world, "b"), *same)
    assert [each.json["outcome"] for each in answers] == [
        "applied",
        "applied",
        "duplicate",
        "stale",
    ]
    assert (sizes(world), world.plan("a")["verdict"]) == ([1, 1], "failed")


def test_a_lost_race_or_a_bad_report_fails_no_other(world):
    for n in range(limits.LANES):
        world.report("full", workflow=str(n))
    world.cache.down = CacheDown()
    world.report("raced", "failure")
    world.cache.down = None
    group = report(world, "full", workflow="more"), report(world, "raced"), report(world, "fine")
    bad, raced, fine = behind_a_call(world, world.store, "write_each", report(world, "a"), *group)
    assert (bad.status_code, raced.json["outcome"], fine.json["outcome"]) == (
        400,
        "stale",
        "applied",
    )


def test_nobody_is_answered_with_success_if_the_groups_write_fails(world):
    world.store.after("write_each", lambda: world.store.fail("write_each", Unavailable("down")))
    answers = behind_a_call(world, world.store, "write_each", *(report(world, n) for n in "abc"))
    assert [each.status_code for each in answers] == [503, 503]
    assert world.report("b") == "applied"


def test_a_write_that_is_pushed_back_fails_its_own_request_and_is_not_tried_again(
    world, monkeypatch
):
    def write_each(writes):
        return [
            Unavailable("busy") if each.fields["name"] == "b" else real([each])[0]
            for each in writes
        ]

    real = world.meter.write_each
    monkeypatch.setattr(world.meter, "write_each", write_each)
    answers = behind_a_call(world, world.store, "write_each", *(report(world, n) for n in "abc"))
    assert ([each.status_code for each in answers], sizes(world)) == ([503, 200], [1, 2])


def test_each_commit_of_a_group_gets_its_wakeup(world):
    reports = [report(world, name, sha=digit * 40) for digit in "123" for name in "ab"]
    behind_a_call(world, world.store, "write_each", *reports)
    assert sorted(json.loads(each.data)["sha"][0] for each in world.wakeups()) == list("123")


def test_a_group_that_is_large_enough_does_not_wait_for_the_write_in_flight(world):
    def fill_a_group():
        with ThreadPoolExecutor(grouping.ENOUGH) as pool:
            outcomes.extend(pool.map(world.report, map(str, range(grouping.ENOUGH)), timeout=30))

    outcomes = []
    world.store.before("write_each", fill_a_group)
    world.report("first")
    assert (outcomes, sorted(sizes(world))) == (["applied"] * grouping.ENOUGH, [1, grouping.ENOUGH])


def test_a_write_that_hangs_does_not_hold_up_the_next(world, monkeypatch):
    monkeypatch.setattr(grouping, "PATIENCE_MS", 1)
    outcomes = []
    world.store.before("write_each", lambda: outcomes.append(world.report("b")))
    assert (world.report("a"), outcomes) == ("applied", ["applied"])


def test_the_webhooks_of_one_run_share_a_message():
    world = World(github_repos=REPO, github_webhook_secret=SECRET)

    def webhook(run_id, id):
        job = {"id": id, "run_id": run_id, "head_sha": SHA, "name": str(id), "status": "queued"}
        event = {"action": "queued", "repository": {"full_name": REPO}, "workflow_job": job}
        body = json.dumps(event).encode()
        headers = signed("workflow_job", body)
        return lambda: world.request("POST", "/api/github/webhook", headers=headers, data=body)

    hooks = webhook(1, 0), webhook(1, 1), webhook(2, 2), webhook(1, 3), webhook(1, 4)
    assert {a.status_code for a in behind_a_call(world, world.bus, "publish", *hooks)} == {202}
    messages = [json.loads(each.data) for each in world.topics.pull(world.settings.github_topic)]
    assert [1 + len(each.get("more", ())) for each in messages] == [1, 3, 1]


def test_64_overrides_at_once_are_all_answered(world):
    names = [f"j{n}" for n in range(64)]
    world.plan(*names)
    with ThreadPoolExecutor(64) as pool:
        list(pool.map(lambda name: world.post("override-job", job_name=name, reason="x"), names))
    assert world.get("get-presubmit-guard")["verdict"] == "passed"


def test_a_batch_answers_in_order(world):
    statuses = ("a", "failure"), ("b", "success"), ("a", "success"), ("b", "success")
    reports = [{"job_name": name, "status": status} for name, status in statuses]
    results = world.post("report-jobs", reports=reports)["results"]
    assert [each["outcome"] for each in results] == ["applied", "applied", "stale", "duplicate"]
    assert world.plan("a", "b")["failed"] == ["a"]
    assert world.post("report-jobs", reports=[]) == {"results": []}


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ({"status": "green"}, "reports[1].status"),
        ({"attempt": 0}, "reports[1].attempt"),
        ({"sha": SHA}, "reports[1].sha"),
        ({"job_name": "full", "workflow": "one more"}, "reports[1].workflow"),
    ],
)
def test_one_invalid_entry_names_its_index_and_stores_nothing(memory_world, bad, field):
    world, good = memory_world, {"job_name": "a", "status": "success"}
    full = [good | {"job_name": "full", "workflow": str(n)} for n in range(limits.LANES)]
    world.post("report-jobs", reports=full)
    assert world.post("report-jobs", 400, reports=[good, good | bad])["field"] == field
    world.get("get-presubmit-job", 404, job_name="a")


def test_a_batch_holds_up_to_1000_reports(world):
    reports = [{"job_name": f"j{n}", "status": "success"} for n in range(1001)]
    assert world.post("report-jobs", 400, reports=reports)["field"] == "reports"
    cost = world.cost(lambda: world.post("report-jobs", reports=reports[:1000]))
    assert (cost["reads"], cost["writes"], len(world.wakeups())) == (0, 1000, 1)
