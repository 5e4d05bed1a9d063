"""Runs on a guarded branch as its tasks, and the hints that come of them."""

from itertools import permutations

import pytest

from tests.github.shown import RED, shown
from tests.support.github import one_line_plan, workflow
from tests.support.world import World

pytestmark = pytest.mark.parametrize("backend", ["memory"])


def land(hub, branch="main", **how):
    return hub.run(event="push", sha=hub.push(branch, ["src/a.py"], **how))


def tree(world, branch="main"):
    world.settle()
    return [
        {task["BuilderName"]: (task["Status"], task["Attempts"]) for task in each["Tasks"]}
        for each in world.get("get-status", branch=branch)["Commits"]
    ]


def test_a_push_becomes_tasks_under_the_jobs_names_in_branch_order(world, hub, either_order):
    hub.configure(one_line_plan(), ci=workflow("CI", ["a", "b"], on="push"))
    with either_order():
        first, second = land(hub), land(hub)
        second.finish("a")
        first.play(b="failure")
        first.rerun_failed()
        first.play()
    assert tree(world) == [
        {"CI / a": ("Succeeded", 1)},
        {"CI / a": ("Succeeded", 1), "CI / b": ("Succeeded", 2)},
    ]
    commit = world.get("get-status", branch="main")["Commits"][0]["Commit"]
    assert (commit["Author"]["Login"], bool(commit["Message"])) == ("octocat", True)
    hub.webhooks.repeat()
    world.tick(1)
    assert [job["flaky"] for job in world.get("get-job-health")["jobs"]] == [0, 1]


def test_a_runs_end_makes_up_for_its_jobs_lost_webhooks(world, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["a"], on="push"))
    with hub.webhooks.lost("workflow_job"):
        land(hub).play(a="failure")
    assert tree(world) == [{"ci / a": ("Failed", 1)}]


def test_only_guarded_branches_have_tasks(world, hub):
    ci = workflow("ci", ["a"], on=["push", "workflow_dispatch"])
    hub.configure(one_line_plan(branches=["release/*"]), ci=ci)
    for branch in "release/1", "feature":
        land(hub, branch).play()
    hub.start_run("ci", "workflow_dispatch", "main").play()
    assert len(tree(world, "release/1")) == 1
    for branch in "feature", "main":
        world.get("get-status", 404, branch=branch)


def test_a_job_that_may_fail_does_not_turn_the_tree_red(world, hub):
    jobs = {"a": {"continue-on-error": True}}
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, on="push"))
    land(hub).play(a="failure")
    assert tree(world) == [{"ci / a": ("Failed", 1)}]
    land(hub).begin("a")
    assert world.get("build-status", branch="main")["buildStatus"] == "success"


def test_the_check_says_which_failure_is_mains(world, hub):
    on = {"push": {"branches": ["main"]}, "pull_request": None}
    hub.configure(one_line_plan(), ci=workflow("ci", ["a", "b"], on=on))
    land(hub).play()
    land(hub).play(a="failure")
    hub.open_pull_request().run().play(a="failure", b="failure")
    assert shown(world, hub) == RED
    assert [each["job_name"] for each in world.guard()["hints"]] == ["ci / a"]
    of_b, _, of_a = hub.summary.partition("ci / a")
    assert (hub.branches["main"][:10] in of_a, "Broken" in of_b) == (True, False)


@pytest.fixture
def with_release(hub):
    hub.configure(one_line_plan(branches=["release"]), ci=workflow("ci", ["a"], on="push"))


def release_main(hub):
    return land(hub, "release", to=hub.branches["main"])


def statuses(world):
    return [world.get("build-status", branch=b)["buildStatus"] for b in ("main", "release")]


@pytest.mark.parametrize(("on_main", "on_release"), [*permutations(["success", "failure"])])
def test_a_commit_that_runs_on_two_branches_has_its_own_tasks_on_each(
    world, hub, with_release, on_main, on_release
):
    land(hub).play(a=on_main)
    release_main(hub).play(a=on_release)
    assert statuses(world) == [on_main, on_release]
    assert len(world.get("get-tasks", sha=hub.branches["main"])["tasks"]) == 1


def test_a_red_branch_does_not_borrow_mains_pass(world, hub, with_release):
    land(hub).play()
    release_main(hub).play(a="failure")
    land(hub).play()
    run = release_main(hub)
    assert statuses(world) == ["success", "failure"]
    run.end("startup_failure")
    assert statuses(world) == ["success", "failure"]


def test_two_instances_agree_on_a_commits_first_branch(world, hub, with_release):
    with hub.webhooks.lost("workflow_run"):
        on_main = land(hub)
    release_main(hub).play()
    on_main.begin("a")
    other = World(world.store, world.cache.backend, **hub.settings())
    other.clock.now = world.clock.now

    def deliver(headers, body):
        other.request("POST", "/api/github/webhook", headers=headers, data=body)
        other.settle()

    hub.deliver = deliver
    on_main.play(a="failure")
    assert statuses(world) == ["failure", "success"]


def test_a_second_branch_keeps_the_tasks_that_the_api_sent(world, hub, with_release):
    land(hub).play()
    tasks = [{"name": "device", "status": "failure"}]
    world.post("create-tasks", sha=hub.branches["main"], branch="release", tasks=tasks)
    release_main(hub).play()
    assert tree(world, "release") == [{"ci / a": ("Succeeded", 1), "device": ("Failed", 1)}]
