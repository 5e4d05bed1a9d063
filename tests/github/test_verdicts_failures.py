"""The guard's `failures` and the check's title give causes, with their consequences beneath."""

import re

import pytest

from tests.github.shown import GREEN, RED, shown
from tests.support.github import alls_green, one_line_plan, plan, workflow

IN_MEMORY = pytest.mark.parametrize("backend", ["memory"])
PUBLISH = {"test": {}, "publish": {"needs": "test"}}


def played(hub, jobs, file=None, **conclusions):
    hub.configure(file or one_line_plan(), ci=workflow("ci", jobs))
    return hub.open_pull_request().run().play(conclusions)


def causes(world):
    return {each["job_name"]: each["kept_from_running"] for each in world.guard()["failures"]}


def log_of(run, name):
    return next(job["html_url"] for job in run.jobs.values() if job["name"] == name)


@pytest.mark.parametrize("file", [None, plan("ci / test", "ci / publish")], ids=["all", "named"])
def test_a_failed_test_with_a_skipped_job_behind_it_is_one_failure(world, hub, file):
    run = played(hub, PUBLISH, file, test="failure")
    assert shown(world, hub) == RED
    [failure] = world.guard()["failures"]
    assert (failure["job_name"], failure["url"]) == ("ci / test", log_of(run, "test"))
    assert failure["kept_from_running"] == ["ci / publish"]


@IN_MEMORY
def test_each_cause_lists_what_needs_it_directly_or_through_others(world, hub):
    jobs = PUBLISH | {"announce": {"needs": "publish"}, "lint": {}, "docs": {}}
    played(hub, jobs, test="failure", lint="failure")
    assert {name: sorted(kept) for name, kept in causes(world).items()} == {
        "ci / test": ["ci / announce", "ci / publish"],
        "ci / lint": [],
    }


@IN_MEMORY
def test_a_leg_that_fail_fast_cancelled_is_a_consequence(world, hub):
    jobs = {"test": {"strategy": {"matrix": {"os": ["linux", "mac"]}}}}
    played(hub, jobs, **{"test (linux)": "failure"})
    assert causes(world) == {"ci / test (linux)": ["ci / test (mac)"]}


@IN_MEMORY
def test_a_summary_job_is_not_a_cause(world, hub):
    played(hub, {"test": {}, "green": alls_green("test")}, test="failure")
    assert list(causes(world)) == ["ci / test"]


@IN_MEMORY
def test_a_job_that_could_not_have_run_was_not_kept_from_running(world, hub):
    deploy = {"needs": "test", "if": "github.event_name == 'push'"}
    played(hub, {"test": {}, "deploy": deploy}, test="failure")
    assert causes(world) == {"ci / test": []}


@IN_MEMORY
def test_the_link_is_to_the_failure_and_not_to_a_later_pass_in_another_lane(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["test"], ["push", "pull_request"]))
    pull = hub.open_pull_request()
    failed = pull.run().play(test="failure")
    passed = pull.run(event="push").play()
    assert [each["url"] for each in world.guard()["failures"]] == [log_of(failed, "test")]
    assert log_of(failed, "test") in hub.summary
    assert log_of(passed, "test") not in hub.summary


@IN_MEMORY
def test_a_failure_that_a_rerun_has_mended_is_no_longer_listed(world, hub):
    run = played(hub, PUBLISH, test="failure")
    hub.press("Re-run failed")
    run.play()
    assert (shown(world, hub), causes(world)) == (GREEN, {})


@IN_MEMORY
def test_a_failure_reported_through_the_api_is_listed_with_its_link(world):
    world.plan("unit", "lint")
    world.report("unit", "failure", url="https://ci.example/1")
    world.report("lint")
    assert [each["url"] for each in world.guard()["failures"]] == ["https://ci.example/1"]
    assert causes(world) == {"unit": []}


@IN_MEMORY
def test_the_checks_title_does_not_count_consequences_as_failures(world, hub):
    behind = {f"publish-{where}": {"needs": "test"} for where in ("pypi", "npm", "docs")}
    played(hub, {"test": {}, "lint": {}, "types": {}, "audit": {}} | behind, test="failure")
    assert shown(world, hub) == RED
    assert ("4" in re.findall(r"\d+", hub.title), "publish" in hub.title) == (False, False)
    assert hub.summary.index("ci / test") < hub.summary.index("publish-pypi")


@IN_MEMORY
def test_a_summary_job_is_shown_beneath_the_failure_that_it_repeats(world, hub):
    jobs = {"test": {}, "green": alls_green("test"), "types": {}}
    played(hub, jobs, test="failure", types="failure")
    assert world.guard()["echoes"] == {"ci / test": ["ci / green"]}
    test, green, types = (hub.summary.index(f"ci / {name}") for name in jobs)
    assert test < green < types
