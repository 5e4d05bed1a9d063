"""Job health counts each commit once, whatever is repeated or interrupted."""

import pytest

from presubmit_guard.insights import job_health
from presubmit_guard.insights.records import HealthRecords
from presubmit_guard.insights.totals import Totals
from presubmit_guard.rules.units import DAY_MS
from presubmit_guard.storage.store import Versioned
from tests.pages.reading import get, words
from tests.support import REPO, new_sha
from tests.support.world import EARLIER, Died, World


def health(world, **query):
    world.tick(1)
    return {job.pop("job_name"): job for job in world.get("get-job-health", **query)["jobs"]}


def counts(world, name="a", **query):
    job = health(world, **query)[name]
    return job["commits"], job["failed"], job["flaky"]


def test_a_commit_counts_once_however_often_it_settles(world):
    world.plan("a", "b")
    world.report("b")
    world.report("a", "failure")
    assert counts(world) == (1, 1, 0)
    for _ in range(2):
        world.report("a", "success", 2)
        assert counts(world) == (1, 0, 1)
    world.post("report-task", name="a", status="success")
    assert (counts(world), counts(world, "b")) == ((1, 0, 1), (1, 0, 0))


def test_totals_are_read_again_only_once_they_have_changed(memory_world):
    def look():
        return world.get("get-job-health")["jobs"][0]["failed"]

    world = memory_world
    world.plan("a")
    world.report("a", "failure")
    world.tick(1)
    assert look() == 1
    assert world.cost(look)["reads"] == 0
    world.report("a", "success", 2)
    world.tick(0.01)
    assert look() == 0


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_tally_that_dies_loses_and_doubles_nothing(memory_world, when):
    world = memory_world
    world.plan("a")
    world.report("a", "failure")
    world.settle()
    world.store.fail("commit", Died(), when)
    with pytest.raises(Died):
        world.parts.tally.run()
    assert counts(world) == (1, 1, 0)


def test_two_tallies_at_once_count_once(memory_world):
    world = memory_world
    world.plan("a")
    world.report("a")
    world.settle()
    world.store.before("commit", world.parts.tally.run)
    assert counts(world) == (1, 0, 0)


def test_a_pass_on_another_event_is_no_flake(memory_world):
    world = memory_world
    world.plan("a")
    world.report("a", "failure", event="pull_request")
    world.report("a", "success", 2, event="push")
    assert counts(world) == (1, 1, 0)


def test_a_task_that_never_finishes_keeps_no_other_from_being_counted(world):
    for number in range(30):
        tasks = [
            {"name": "stuck"},
            {"name": "bad", "status": "failure" if number < 15 else "success"},
        ]
        world.post("create-tasks", sha=(sha := new_sha()), tasks=tasks)
        for attempt, status in enumerate(["failure"] * (number < 3) + ["success"], start=1):
            world.post("report-task", sha=sha, name="a", status=status, attempt=attempt)
    assert (counts(world), counts(world, "bad")) == ((30, 0, 3), (30, 15, 0))
    assert not any(job["last_to_finish"] for job in health(world).values())


def test_the_rarest_names_give_way_and_the_filter_still_finds_them(memory_world, monkeypatch):
    monkeypatch.setattr(job_health, "MOST_JOBS", 5)
    world = memory_world
    for day in range(3):
        names = ["usual", *(f"build {day} {number}" for number in range(4))]
        tasks = [{"name": name, "status": "success"} for name in names]
        world.post("create-tasks", sha=new_sha(), tasks=tasks)
        world.tick(24 * 60)
    answer = world.get("get-job-health")
    assert (len(answer["jobs"]), answer["left_out"], counts(world, "usual")) == (5, 8, (3, 0, 0))
    assert "About 8 more names are left out" in words(get(world, "/status/health"))
    assert "build 0 3" in words(get(world, "/status/health", q="build 0"))


def test_times_and_the_last_to_finish(memory_world):
    world = memory_world
    for minutes in range(1, 21):
        sha, now = new_sha(), world.clock.now
        world.plan("slow", "quick", sha=sha)
        world.report("slow", "queued", sha=sha)
        start = now + 30_000
        world.report("slow", sha=sha, start_time=start, end_time=start + minutes * 60_000)
        world.report("quick", sha=sha, start_time=now, end_time=now + 100_000)
    slow, quick = map(health(world).get, ("slow", "quick"))
    times = [slow[key] for key in ("median_run_ms", "p95_run_ms", "median_queue_ms")]
    assert times == pytest.approx([600_000, 1_140_000, 30_000], rel=0.05)
    assert (slow["last_to_finish"], quick["last_to_finish"]) == (19, 1)
    assert quick["median_queue_ms"] is None


def test_only_the_days_asked_for_count_at_one_read_each(memory_world):
    world = memory_world
    for _ in range(15):
        world.clock.now += DAY_MS
        world.plan("a", sha=(sha := new_sha()))
        world.report("a", sha=sha)
        world.tick(0)
    assert world.cost(lambda: world.get("get-job-health"))["reads"] == 14
    commits = [world.get("get-job-health", days=d)["jobs"][0]["commits"] for d in (1, None, 90)]
    assert commits == [1, 14, 15]
    assert "days" in world.get("get-job-health", 400, days=91)["error"]


def test_history_adds_three_writes_to_a_commit_and_none_to_a_report():
    world, names = World(), [f"job {n}" for n in range(100)]
    world.plan(*names)
    reports = [{"job_name": name, "status": "success"} for name in names]
    assert world.cost(lambda: world.post("report-jobs", reports=reports))["writes"] == 100
    world.settle()
    assert [world.cost(world.parts.tally.run)["writes"] for _ in range(2)] == [3, 0]


def test_a_day_too_large_for_its_document_keeps_its_commonest_jobs(firestore):
    day = {n: Totals(new_sha() * 2 + new_sha(), commits=1) for n in range(25_000)}
    records, key = HealthRecords(firestore), (REPO, EARLIER // DAY_MS)
    records.write({}, {key: Versioned(day | {-1: Totals("common", commits=9)}, None)})
    kept = records.days([key])[key].value
    assert kept[-1].commits == 9
    assert 5000 < len(kept) < 25_000


def test_an_open_health_page_follows_the_tally_at_once(memory_world):
    world = memory_world
    world.plan("a")
    world.report("a")
    world.settle()
    before = world.parts.health.version(REPO)
    assert world.parts.health.version(REPO) == before
    world.parts.tally.run()
    assert world.parts.health.version(REPO) != before
