"""What happens in real repositories, under a plan file that names no job."""

import pytest

from tests.github.shown import (
    ACCEPT,
    ACTION_REQUIRED,
    GREEN,
    PENDING,
    RED,
    accept,
    explains,
    shown,
    shown_soon,
)
from tests.support.github import PLAN_FILE, generated_matrix, one_line_plan, workflow, workflow_path

BOTH = ["pull_request", "merge_group"]
CI = workflow("ci", ["a"], BOTH)
GENERATED = workflow("ci", {"list": {}, "test": generated_matrix("list")})
ON_SRC = {"pull_request": {"paths": ["src/**"]}}
ALSO_WHEN_READY = {"pull_request": {"types": ["opened", "synchronize", "ready_for_review"]}}


def test_a_generated_matrix_is_awaited_until_its_run_ends(world, hub):
    """chdsbd/kodiak#798"""
    hub.configure(one_line_plan(), ci=GENERATED)
    run = hub.open_pull_request().run()
    run.finish("list")
    world.tick(15)
    assert shown(world, hub) == PENDING
    run.generate("test", os=["linux", "mac"])
    run.finish("test (linux)")
    run.finish("test (mac)")
    assert shown(world, hub) == PENDING
    assert hub.ever_shown() == {"in_progress"}
    run.end()
    assert shown(world, hub) == GREEN
    assert world.jobs()["ci / test (mac)"] == "Succeeded"


@pytest.mark.parametrize("added", ["b", "a (mac)"], ids=["a job", "a matrix value"])
def test_a_failure_in_what_the_pull_request_adds_is_red(world, hub, either_order, added):
    def ci(*systems, **more):
        return workflow("ci", {"a": {"strategy": {"matrix": {"os": list(systems)}}}} | more)

    hub.configure(one_line_plan(), ci=ci("linux"))
    changed = ci("linux", b={}) if added == "b" else ci("linux", "mac")
    with either_order():
        hub.open_pull_request({workflow_path("ci"): changed}).run().play({added: "failure"})
    assert shown(world, hub) == RED
    assert f"ci / {added}" in world.guard()["failed"]
    assert "success" not in hub.ever_shown()


def test_a_renamed_job_goes_through_the_queue_with_no_admin(world, hub, either_order):
    """ZcashFoundation/zebra#5550"""
    hub.configure(one_line_plan(), ci=CI)
    with either_order():
        pull = hub.open_pull_request({workflow_path("ci"): workflow("ci", ["b"], BOTH)})
        pull.run().play()
    assert shown(world, hub) == GREEN
    with either_order():
        group = pull.enqueue()
        group.run().play()
    assert shown(world, hub, group.sha) == GREEN


@pytest.mark.parametrize(
    ("impostor", "real", "expected"), [("success", "failure", RED), ("failure", "success", GREEN)]
)
def test_a_check_counts_only_from_the_named_app(world, hub, impostor, real, expected):
    """poseidon/wait-for-status-checks#153"""
    hub.configure(one_line_plan(checks=[{"name": "codecov/patch", "app": "codecov"}]), ci=CI)
    hub.open_pull_request().run().play()
    hub.post_check("codecov/patch", impostor, app="impostor")
    world.tick(5)
    assert shown(world, hub) == PENDING
    hub.post_check("codecov/patch", real, app="codecov")
    hub.post_check("codecov/patch", impostor, app="impostor")
    world.tick(5)
    assert shown(world, hub) == expected


def test_a_workflow_is_required_only_where_it_runs(world, hub):
    """iotaledger/iota#12322"""
    quick, slow = workflow("quick", ["a"]), workflow("slow", ["a"], "merge_group")
    hub.configure(one_line_plan(), ci=CI, quick=quick, slow=slow)
    pull = hub.open_pull_request()
    pull.run("ci").play()
    assert shown(world, hub) == PENDING
    pull.run("quick").play()
    assert shown(world, hub) == GREEN
    group = pull.enqueue()
    group.run("ci").play()
    assert shown(world, hub, group.sha) == PENDING
    group.run("slow").play()
    assert shown(world, hub, group.sha) == GREEN


@pytest.mark.parametrize("on", ["pull_request", ALSO_WHEN_READY], ids=["no new run", "a new run"])
def test_a_draft_that_skipped_every_job_needs_a_real_run(world, hub, either_order, on):
    """langflow-ai/langflow#14395"""
    hub.configure(one_line_plan(), ci=workflow("ci", ["a", "b"], on))
    with either_order():
        pull = hub.open_pull_request(draft=True)
        pull.run().play(a="skipped", b="skipped")
    world.tick(2)
    assert explains(world, hub, "draft")
    pull.mark_ready()
    world.tick(15)
    assert world.verdict() != "passed"
    assert "success" not in hub.ever_shown()
    (pull.start_run() if pull.run().has_ended else pull.run()).play()
    assert shown(world, hub) == GREEN


def test_a_triggers_folder_does_not_match_the_files_in_it(world, hub):
    docs = workflow("docs", ["a"], {"pull_request": {"paths": ["docs"]}})
    hub.configure(one_line_plan(), ci=CI, docs=docs)
    hub.open_pull_request(["docs/index.md"]).run().play()
    assert len(hub.actions.runs) == 1
    assert shown(world, hub) == GREEN
    assert workflow_path("docs") not in world.jobs()


def test_an_expected_workflow_that_never_starts_is_red_in_ten_minutes(world, hub):
    """pytorch/test-infra#378"""
    hub.configure(one_line_plan(), ci=CI)
    hub.open_pull_request(conflicts=True)
    world.tick(9)
    assert shown(world, hub) == PENDING
    world.tick(1.5)
    assert shown(world, hub) == RED
    assert world.guard()["never_started"] == [workflow_path("ci")]
    assert explains(world, hub, "merge conflict")


def test_a_broken_plan_file_is_red_and_its_mending_can_be_accepted(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    breaking = hub.open_pull_request({PLAN_FILE: "workflows: all\nrules: [}\n"})
    breaking.run().play()
    assert shown(world, hub) == RED
    assert explains(world, hub, "line 2")
    assert ACCEPT not in hub.buttons
    breaking.merge()
    mending = hub.open_pull_request({PLAN_FILE: one_line_plan()}, branch="mend")
    mending.run().play()
    assert shown(world, hub, mending.sha) == ACTION_REQUIRED
    accept(hub, mending.sha)
    assert shown(world, hub, mending.sha) == GREEN


@pytest.fixture
def queued(world, hub):
    """A pull request whose merge group's job is running."""
    hub.configure(one_line_plan(cancel_obsolete=True), ci=CI)
    pull = hub.open_pull_request()
    pull.run().play()
    pull.enqueue().run().begin("a")
    world.tick(1.5)
    return pull


def test_a_destroyed_merge_groups_runs_are_cancelled(world, hub, queued):
    """spiceai/spiceai#12177"""
    run = queued.group.run()
    queued.dequeue()
    assert run.conclusion == "cancelled"
    world.tick(5)
    assert hub.api.count("/cancel$") == 1


def test_a_ref_that_is_queued_again_keeps_its_new_commits_runs(world, hub, either_order, queued):
    """paiml/aprender#2812"""
    old = queued.group
    with either_order():
        queued.dequeue()
        new = queued.enqueue()
        new.run().begin("a")
    world.tick(2)
    assert (new.branch == old.branch, new.sha == old.sha) == (True, False)
    assert (old.run().conclusion, new.run().status) == ("cancelled", "in_progress")
    new.run().play()
    assert shown(world, hub, new.sha) == GREEN


def test_a_harmless_push_does_not_hide_the_breaking_one_before_it(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"], {"push": {"paths": ["src/**"]}}))
    pull = hub.open_pull_request(["src/a.py"])
    pull.run(event="push").play(a="failure")
    assert shown(world, hub) == RED
    sha = pull.push(["README.md"])
    world.tick(2)
    assert shown(world, hub, sha) == ACTION_REQUIRED
    assert "success" not in hub.ever_shown(sha)


def test_a_change_padded_past_3000_files_cannot_skip_ci(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"], ON_SRC))
    padding = [f"padding/{n}" for n in range(3001)]
    hub.open_pull_request([*padding, "src/a.py"], message="Tidy up [skip ci]")
    world.tick(2)
    assert shown(world, hub) == ACTION_REQUIRED
    assert "success" not in hub.ever_shown()


@pytest.mark.parametrize("renamed", [False, True], ids=["deleted", "renamed to an excluded name"])
def test_taking_a_path_filtered_workflow_away_needs_acceptance(world, hub, renamed):
    api = workflow("api", ["a"], ON_SRC)
    hub.configure(one_line_plan(workflows=["*", "!labeler.yml"]), ci=CI, api=api)
    changes = {workflow_path("api"): None} | ({workflow_path("labeler"): api} if renamed else {})
    hub.open_pull_request(changes).run().play()
    assert shown(world, hub) == ACTION_REQUIRED
    assert "api.yml" in hub.summary
    assert "success" not in hub.ever_shown()
    accept(hub)
    assert shown(world, hub) == GREEN


def test_a_drafts_partial_run_does_not_stand_for_the_run_when_ready(world, hub, either_order):
    hub.configure(one_line_plan(), ci=workflow("ci", ["lint", "test"], ALSO_WHEN_READY))
    pull = hub.open_pull_request(draft=True)
    pull.run().play(test="skipped")
    with either_order():
        pull.mark_ready()
        pull.run().finish("lint")
        pull.run().finish("test")
    assert shown(world, hub) == PENDING
    assert "success" not in hub.ever_shown()
    pull.run().end()
    assert shown(world, hub) == GREEN


def test_a_matrix_error_is_red_though_no_job_failed(world, hub, either_order):
    """trinodb/trino#11989"""
    hub.configure(one_line_plan(), ci=GENERATED)
    with either_order():
        run = hub.open_pull_request().run().play()
    assert run.conclusion == "failure"
    assert [job["conclusion"] for job in run.jobs.values()] == ["success"]
    assert shown_soon(world, hub) == RED
    assert "success" not in hub.ever_shown()
