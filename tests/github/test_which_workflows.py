"""Which workflows a commit waits for, going by their own triggers, and why one never started."""

from contextlib import suppress

import pytest

from presubmit_guard.errors import Unavailable
from tests.github.shown import ACTION_REQUIRED, GREEN, PENDING, RED, explains, notes_on, shown
from tests.support.github import one_line_plan, workflow, workflow_path

pytestmark = pytest.mark.parametrize("backend", ["memory"])

CI = workflow("ci", ["a"])
CI_PATH, OTHER_PATH = workflow_path("ci"), workflow_path("other")


def on_pull(**filters):
    return {"pull_request": filters}


def with_ci_passed(hub, on, changes=("src/a.py",), **how):
    """A pull request whose `ci` has passed, in a repository whose `other` runs `on` this."""
    hub.configure(one_line_plan(), ci=CI, other=workflow("other", ["a"], on))
    pull = hub.open_pull_request(changes, **how)
    pull.run().play()
    return pull


def test_one_line_is_a_whole_plan(world, hub):
    hub.configure("workflows: all\n", ci=workflow("CI", {"a": {"name": "Unit tests"}}))
    run = hub.open_pull_request().run()
    assert (shown(world, hub), world.guard()["waiting_for"]) == (PENDING, [CI_PATH])
    run.play()
    assert shown(world, hub) == GREEN
    assert [stage["name"] for stage in world.guard()["stages"]] == ["workflows"]
    assert world.jobs() == {CI_PATH: "Succeeded", "CI / Unit tests": "Succeeded"}


# Expected workflows.


@pytest.mark.parametrize(
    "on",
    [
        "pull_request",
        ["workflow_dispatch", "pull_request"],
        on_pull(types=["opened", "synchronize", "labeled"]),
        on_pull(branches=["ma*"]),
        on_pull(**{"branches-ignore": ["release/**"]}),
        on_pull(paths=["**.py"]),
        on_pull(paths=["src/**", "!src/*.py", "src/a.py"]),
        on_pull(**{"paths-ignore": ["docs/**"]}),
        "push",
    ],
    ids=str,
)
def test_a_workflow_whose_trigger_must_fire_is_required(world, hub, on):
    hub.configure(one_line_plan(), ci=CI, other=workflow("other", ["a"], on))
    hub.open_pull_request(["src/a.py"], quiet=True).start_run().play()
    world.tick(5)
    assert (shown(world, hub), world.guard()["waiting_for"]) == (PENDING, [OTHER_PATH])
    world.tick(6)
    assert (shown(world, hub), world.guard()["never_started"]) == (RED, [OTHER_PATH])


def test_a_workflow_that_the_pull_request_adds_is_expected(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    added = {".github/workflows/new.yaml": workflow("new", ["a"])}
    hub.open_pull_request(added, quiet=True).start_run().play()
    assert world.guard()["waiting_for"] == [".github/workflows/new.yaml"]


@pytest.mark.parametrize(("on", "expected"), [("pull_request", PENDING), ("push", GREEN)])
def test_a_workflow_that_the_base_has_gained_is_not_expected_for_a_push(world, hub, on, expected):
    hub.configure(one_line_plan(), ci=CI)
    hub.push("topic")
    hub.configure(other=workflow("other", ["a"], on))
    hub.open_pull_request(quiet=True).start_run().play()
    assert shown(world, hub) == expected


def test_a_workflow_that_the_base_has_dropped_is_not_expected(world, hub):
    hub.configure(one_line_plan(), ci=CI, other=workflow("other", ["a"]))
    hub.push("topic")
    hub.configure(other=None)
    hub.open_pull_request().run().play()
    assert shown(world, hub) == GREEN


def test_a_forks_push_is_not_expected(world, hub):
    with_ci_passed(hub, "push", owner="stranger")
    assert shown(world, hub) == GREEN


def test_the_push_copy_of_an_expected_workflow_counts_and_is_not_awaited(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"], ["push", "pull_request"]))
    hub.push("topic", quiet=True)
    pull = hub.open_pull_request()
    pull.run().play()
    assert shown(world, hub) == GREEN
    pull.start_run(event="push").play(a="failure")
    assert shown(world, hub) == RED


@pytest.mark.parametrize("patterns", [["*", "!other.yml"], ["c*.yml"]], ids=str)
def test_a_workflow_that_the_plan_leaves_out_never_counts(world, hub, patterns):
    hub.configure(one_line_plan(workflows=patterns), ci=CI, other=workflow("other", ["a"]))
    pull = hub.open_pull_request()
    pull.run().play()
    assert shown(world, hub) == GREEN
    pull.run("other").play(a="failure")
    assert shown(world, hub) == GREEN


def test_a_run_whose_webhooks_were_all_lost_has_not_failed_to_start(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    with hub.webhooks.lost("workflow"):
        hub.open_pull_request().run().play()
    world.tick(11)
    assert shown(world, hub) == GREEN
    assert "failure" not in hub.ever_shown()


def test_a_run_that_has_started_may_queue_for_longer_than_ten_minutes(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    hub.open_pull_request()
    world.tick(60)
    assert shown(world, hub) == PENDING


def test_a_run_that_never_ends_times_out(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    hub.open_pull_request().run().begin("a")
    world.tick(29 * 24 * 60)
    assert shown(world, hub) == PENDING
    world.tick(2 * 24 * 60)
    assert shown(world, hub) == RED


# Possible workflows.

UNSURE = ["pull_request_target", {"push": {"paths": ["docs/**"]}}]


@pytest.mark.parametrize("on", UNSURE, ids=str)
def test_a_possible_workflow_is_awaited_for_a_minute(world, hub, on):
    hub.configure(one_line_plan(), ci=CI, other=workflow("other", ["a"], on))
    hub.open_pull_request(["src/a.py"], quiet=True).start_run().play()
    world.tick(0.5)
    assert shown(world, hub) == PENDING
    world.tick(1)
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize(("conclusion", "expected"), [("success", GREEN), ("failure", RED)])
def test_a_possible_workflow_that_has_appeared_is_required(world, hub, conclusion, expected):
    pull = with_ci_passed(hub, "pull_request_target")
    world.tick(15)
    assert shown(world, hub) == PENDING
    pull.run("other", "pull_request_target").play(a=conclusion)
    assert shown(world, hub) == expected


@pytest.mark.parametrize("remedy", ["a run", "an override"])
def test_a_change_that_a_pushs_paths_cover_is_untested_until_it_runs(world, hub, remedy):
    hub.configure(one_line_plan(), ci=CI, other=workflow("other", ["a"], UNSURE[1]))
    pull = hub.open_pull_request(["docs/a.md"], quiet=True)
    pull.start_run().play()
    world.tick(2)
    assert shown(world, hub) == ACTION_REQUIRED
    assert OTHER_PATH in hub.summary
    if remedy == "a run":
        pull.start_run("other", "push").play()
    else:
        world.post("override-job", job_name=OTHER_PATH, reason="It ran on the push before")
    assert shown(world, hub) == GREEN


def test_a_change_of_over_3000_files_passes_if_its_filtered_workflows_ran(world, hub):
    pull = with_ci_passed(hub, on_pull(paths=["src/**"]), [f"src/{n}" for n in range(3001)])
    pull.run("other").play()
    assert shown(world, hub) == GREEN


# Neither.


@pytest.mark.parametrize(
    "on",
    [
        on_pull(types=["labeled"]),
        on_pull(types=["closed"]),
        on_pull(branches=["release/**"]),
        on_pull(**{"branches-ignore": ["main"]}),
        on_pull(paths=["src/**", "!**.py"]),
        on_pull(**{"paths-ignore": ["src/**"]}),
        {"push": {"branches": ["main"]}},
        {"push": {"tags": ["v*"]}},
        ["workflow_dispatch", "merge_group", "pull_request_review"],
    ],
    ids=str,
)
def test_a_workflow_whose_trigger_does_not_fire_is_not_awaited(world, hub, on):
    with_ci_passed(hub, on)
    assert len(hub.actions.runs) == 1
    assert shown(world, hub) == GREEN


def test_a_labels_run_counts_from_when_it_appears(world, hub):
    pull = with_ci_passed(hub, on_pull(types=["labeled"]))
    pull.label()
    assert shown(world, hub) == PENDING
    pull.run("other").play(a="failure")
    assert shown(world, hub) == RED


@pytest.mark.parametrize(("events", "expected"), [([], GREEN), (["workflow_dispatch"], RED)])
def test_a_dispatched_run_counts_only_if_the_plan_says_so(world, hub, events, expected):
    other = workflow("other", ["a"], "workflow_dispatch")
    hub.configure(one_line_plan(count_events=events), ci=CI, other=other)
    pull = hub.open_pull_request()
    pull.run().play()
    pull.start_run("other", "workflow_dispatch").play(a="failure")
    assert shown(world, hub) == expected


def test_the_runs_are_listed_once_more_before_the_first_success(world, hub):
    other = workflow("other", ["a"], on_pull(types=["labeled"]))
    hub.configure(one_line_plan(), ci=CI, other=other)
    pull = hub.open_pull_request()
    with hub.webhooks.lost():
        pull.label()
        pull.run("other").play(a="failure")
    pull.run().play()
    assert shown(world, hub) == RED
    assert "success" not in hub.ever_shown()


# Nothing to run.


def test_a_change_that_path_filters_leave_alone_passes_and_says_so(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"], on_pull(paths=["src/**"])))
    hub.open_pull_request(["README.md"])
    assert shown(world, hub) == GREEN
    assert explains(world, hub, "applies")


@pytest.mark.parametrize("on", [None, "schedule", on_pull(branches=["release"])], ids=str)
def test_a_pull_request_for_which_nothing_could_run_was_not_tested(world, hub, on):
    hub.configure(one_line_plan(), ci=on and workflow("ci", ["a"], on))
    hub.open_pull_request()
    world.tick(11)
    assert world.verdict() == "failed"
    assert "success" not in hub.ever_shown()
    assert explains(world, hub, "not tested")
    world.post("override-job", job_name="any workflow", reason="There is no CI yet")
    assert shown(world, hub) == GREEN


def test_a_merge_group_that_no_workflow_runs_for_was_not_tested(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    pull = hub.open_pull_request()
    pull.run().play()
    group = pull.enqueue()
    world.tick(11)
    assert world.verdict(sha=group.sha) == "failed"
    assert explains(world, hub, "not tested", group.sha)


def test_a_workflow_that_cannot_be_fetched_is_not_taken_as_one_that_does_not_run(world, hub):
    hub.configure(one_line_plan(), ci=CI, other=workflow("other", ["a"]))
    hub.api.fail("/git/blobs/|/contents/.*other")
    with hub.webhooks.held() as waiting:
        hub.open_pull_request(quiet=True).start_run().play()
        for webhook in waiting:
            with suppress(Unavailable):
                hub.webhooks.send(webhook)
        with suppress(Unavailable):
            world.tick(2)
        assert "success" not in hub.ever_shown()
        hub.api.faults.clear()
    world.tick(2)
    assert world.guard()["waiting_for"] == [OTHER_PATH]


# Why a workflow never started.

CAUSES = ["merge conflict", "[skip ci]", "disabled", "retargeted", "GITHUB_TOKEN"]


@pytest.mark.parametrize("cause", CAUSES)
def test_the_likely_cause_is_named_and_no_other(world, hub, cause):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"], on_pull(branches=["main"])))
    hub.push("parent")
    if cause == "disabled":
        hub.actions.disable("ci")
    pull = hub.open_pull_request(
        base="parent" if cause == "retargeted" else "main",
        conflicts=cause == "merge conflict",
        message=f"Fix a typo\n\n{cause}" if cause == "[skip ci]" else None,
        quiet=cause == "GITHUB_TOKEN",
    )
    if cause == "retargeted":
        pull.retarget("main")
    world.tick(11)
    assert (shown(world, hub), hub.actions.runs) == (RED, {})
    assert [each for each in CAUSES if each in notes_on(world, CI_PATH)] == [cause]
    assert cause in hub.summary
    assert "never started" in hub.title


@pytest.mark.parametrize("words", ["[ci skip]", "[no ci]", "[skip actions]", "skip-checks: true"])
def test_githubs_other_ways_to_skip_are_known(world, hub, words):
    hub.configure(one_line_plan(), ci=CI)
    hub.open_pull_request(message=f"Fix a typo\n\n\n{words}")
    world.tick(11)
    assert shown(world, hub) == RED
    assert "skip" in notes_on(world, CI_PATH)
    assert "GITHUB_TOKEN" not in notes_on(world, CI_PATH)


def test_a_workflow_that_is_invalid_on_the_base_is_not_taken_as_one_that_does_not_run(world, hub):
    hub.configure(one_line_plan(), ci=CI, other="on: pull_request\njobs: [}\n")
    hub.open_pull_request(owner="stranger").run().play()
    world.tick(11)
    assert world.verdict() == "failed"
    assert "success" not in hub.ever_shown()
    assert OTHER_PATH in hub.summary
    assert explains(world, hub, "line 2")


def test_a_workflow_is_red_even_if_github_will_not_say_why(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    hub.open_pull_request(quiet=True)
    hub.api.fail("/git/commits/|/actions/workflows")
    world.tick(11)
    world.tick(5)
    assert shown(world, hub) == RED


@pytest.mark.parametrize("remedy", ["a late run", "an override"])
def test_a_workflow_that_never_started_can_still_pass(world, hub, remedy):
    hub.configure(one_line_plan(), ci=CI)
    pull = hub.open_pull_request(quiet=True)
    world.tick(11)
    assert shown(world, hub) == RED
    if remedy == "an override":
        world.post("override-job", job_name=CI_PATH, reason="Only a comment changed")
    else:
        run = pull.start_run()
        assert shown(world, hub) == PENDING
        run.play()
    assert shown(world, hub) == GREEN
