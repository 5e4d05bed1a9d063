"""The largest documents that accepted input can make, on the emulator, which enforces 1 MiB."""

import random
import string

import pytest

from presubmit_guard.gate import snapshot
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.job import API, Execution, Job, Override, key_of
from presubmit_guard.rules.model.status import Status
from presubmit_guard.storage.store import Versioned
from tests.support.world import COMMIT, EARLIER


def longest(prefix, n, size=limits.NAME_BYTES):
    """It does not compress, and JSON would need six bytes for some of its characters."""
    start, characters = f"{prefix}{n}-", string.ascii_letters + string.punctuation + "\x01\x02"
    return start + "".join(random.Random(start).choices(characters, k=size - len(start)))


def store_jobs(world, names, execution=Execution(Status.NEW, 1), overrides=()):  # noqa: B008
    for start in range(0, len(names), 500):
        jobs = [
            Job(name, 70_000, (execution,), (), overrides) for name in names[start : start + 500]
        ]
        world.parts.records.write(COMMIT, [Versioned(job, None) for job in jobs])


def test_the_largest_guard_fits(real_world):
    world = real_world
    names = [longest("job", n) for n in range(limits.PLANNED_JOBS)]
    rule = {"max_attempts": limits.ATTEMPTS, "timeout_minutes": limits.TIMEOUT_MINUTES}
    stages = {longest("stage", n): [] for n in range(limits.STAGES - 1)}
    stages["last"] = [{"name": name} | rule for name in names]
    by, why = longest("by", 0), longest("why", 0, limits.REASON_BYTES)
    override = Override(by, why, world.clock.now, 99, (key_of(API, "r"),))
    store_jobs(world, names, Execution(Status.INFRA_FAILURE, 0, "r", world.clock.now), (override,))
    store_jobs(world, [longest("typo", n) for n in range(limits.UNPLANNED_JOBS)])

    guard = world.plan(stages=stages, author=longest("author", 0))

    assert (guard["verdict"], len(guard["overrides"])) == ("passed", limits.PLANNED_JOBS)
    assert len(guard["unplanned_jobs"]) == limits.UNPLANNED_JOBS
    assert len(world.events("stage.started")[-1]["jobs"]) == limits.PLANNED_JOBS
    assert world.parts.guards.require(COMMIT).value.records is None  # There is no room for them.
    world.report(names[0], "running", run_id="next", run_start_time=world.clock.now + 1)
    assert world.guard()["waiting_for"] == names[:1]


def test_the_largest_job_fits(real_world):
    world, text = real_world, "\x01"
    world.plan("a")
    for n in range(limits.ATTEMPTS):
        details = {
            "url": text * limits.URL_BYTES,
            "build_id": longest("b", n),
            "summary": "é" * 9999,
            "workflow": longest("w", 0),
            "event": longest("e", 0, limits.SHORT_NAME_BYTES),
            "step_id": longest("s", n, limits.SHORT_NAME_BYTES),
            "start_time": EARLIER,
        }
        world.report("a", "error", run_id=longest("r", n), run_start_time=EARLIER + n, **details)
        world.post("override-job", job_name="a", reason=text * limits.REASON_BYTES)
    attempts = world.get("get-presubmit-job", job_name="a")
    assert len(attempts) == limits.ATTEMPTS
    assert attempts[0]["summary"] == "é" * 1998 + "…"


@pytest.mark.parametrize("most_records", [snapshot.MOST_RECORDS, 1000])
def test_a_flood_of_unplanned_jobs_neither_stops_a_guard_nor_is_read_again(
    world, most_records, monkeypatch
):
    monkeypatch.setattr(snapshot, "MOST_RECORDS", most_records)
    world.plan("a", "b")
    store_jobs(world, [f"typo{n}" for n in range(3500)])
    world.report("a")
    assert world.guard()["waiting_for"] == ["b"]
    world.tick(1)
    world.report("b")
    assert world.cost(world.settle)["reads"] < 15
    assert world.verdict() == "passed"
    assert world.plan("a", "typo3499", replace=True, expect=200)["waiting_for"] == ["typo3499"]
    assert world.jobs()["a"] == "Succeeded"
