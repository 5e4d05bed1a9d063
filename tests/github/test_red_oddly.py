"""A red branch where workflows or histories are less usual: calls, generated legs, force pushes."""

import pytest

from presubmit_guard.errors import CacheDown
from tests.github.on_main import ON_MAIN, blamed, configure, failing, faults, land, shas
from tests.pages.reading import get
from tests.support.github import (
    HANGS,
    NO_RUNNER,
    alls_green,
    call,
    generated_matrix,
    one_line_plan,
    workflow,
    workflow_path,
)

pytestmark = pytest.mark.parametrize("backend", ["memory"])


def later(world):
    for minutes in 3, 3, 31, 31:
        world.tick(minutes)


def health(world):
    world.tick(3)
    jobs = world.get("get-job-health")["jobs"]
    return {e["job_name"]: (e["commits"], e["failed"], e["flaky"]) for e in jobs}


def packages(hub, names, **conclusions):
    run = land(hub)
    run.generate("test", package=names)
    return run.play({f"test ({name})": how for name, how in conclusions.items()})


def test_a_generated_leg_stays_red_while_merges_touch_other_packages(world, hub):
    configure(hub, {"list": {}, "test": generated_matrix("list")})
    packages(hub, ["api", "web"])
    packages(hub, ["api"], api="failure")
    assert list(failing(world)) == ["ci / test (api)"]
    packages(hub, ["web"])
    later(world)
    assert list(failing(world)) == ["ci / test (api)"]


def test_no_hint_says_mended_of_a_generated_leg_that_never_passed(world, hub):
    jobs = {"list": {}, "test": generated_matrix("list")}
    configure(hub, jobs, on=ON_MAIN | {"pull_request": None})
    packages(hub, ["api"], api="failure")
    run = hub.open_pull_request().run()
    run.generate("test", package=["api"])
    run.play({"test (api)": "failure"})
    packages(hub, ["web"])
    assert [each["kind"] for each in world.guard()["hints"]] == ["broken_on_base"]


def test_a_namesake_in_another_file_mends_nothing(world, hub):
    files = {
        d: workflow("CI", ["test"], on={"push": {"paths": [f"{d}/**"]}}) for d in ("api", "web")
    }
    hub.configure(one_line_plan(), **files)
    land(hub, ["api/a"], "api").play(test="failure")
    land(hub, ["web/a"], "web").play()
    later(world)
    assert failing(world)


@pytest.mark.parametrize("second", ["success", "failure"])
@pytest.mark.parametrize(
    "jobs",
    [
        {"a": {"name": "test"}, "b": {"name": "test"}},
        {"a": {"name": "${{ matrix.a }}", "strategy": {"matrix": {"a": ["test"], "n": [1, 2]}}}},
    ],
)
def test_a_twin_that_passes_first_mends_nothing_until_its_run_ends(world, hub, jobs, second):
    configure(hub, jobs)
    land(hub).play(test="failure")
    run = land(hub)
    run.finish(run.ready[0])
    assert list(failing(world)) == ["ci / test"]
    run.play(test=second)
    assert list(failing(world)) == (["ci / test"] if second == "failure" else [])


def test_a_rerun_of_one_twin_does_not_mend_the_other(world, hub):
    configure(hub, {"a": {"name": "test"}, "b": {"name": "test"}})
    run = land(hub).play(a="failure", b="failure")
    run.rerun_job("a")
    run.play()
    later(world)
    assert run.conclusion == "failure"
    assert failing(world)


@pytest.mark.parametrize("how", ["failure", HANGS, NO_RUNNER])
@pytest.mark.parametrize("lost", ["nothing", "workflow_run.completed", ""])
def test_a_partial_rerun_keeps_the_failure_that_it_carries_over(world, hub, how, lost):
    configure(hub, {"a": {}, "b": {"timeout-minutes": 1}})
    run = land(hub)
    with hub.webhooks.lost(lost):
        run.play(a="failure", b=how)
    run.rerun_job("a")
    run.play()
    later(world)
    assert list(failing(world)) == ["ci / b"]


def test_a_cancelled_job_stays_red_when_only_another_is_rerun_at_once(world, hub):
    configure(hub)
    run = land(hub)
    run.begin("b")
    run.finish("a", "failure")
    run.cancel()
    run.rerun_job("a")
    run.play()
    later(world)
    assert list(failing(world)) == ["ci / b"]


def test_a_job_that_runs_only_after_a_failure_does_not_stay_red_for_good(world, hub):
    configure(hub, {"test": {}, "report": {"needs": "test", "if": "failure()"}})
    land(hub).play(test="failure", report="failure")
    for _ in range(25):
        assert land(hub).play().conclusion == "success"
    later(world)
    assert failing(world) == {}


@pytest.mark.parametrize("condition", ["github.event_name == 'pull_request'", False])
def test_a_called_job_that_is_turned_off_for_pushes_is_gone(world, hub, condition):
    hub.configure(lib=workflow("lib", ["a", "b"], on="workflow_call"))
    configure(hub, {"call": call("lib")})
    land(hub).play({"call / a": "failure"})
    text = workflow("lib", {"a": {"if": condition}, "b": {}}, on="workflow_call")
    land(hub, {workflow_path("lib"): text}).play()
    later(world)
    assert failing(world) == {}


def test_a_removed_called_job_is_gone_beside_a_skipped_one_with_a_shorter_name(world, hub):
    kept = {"test": {"if": "github.event_name == 'pull_request'"}, "b": {}}
    hub.configure(lib=workflow("lib", kept | {"test-old": {}}, on="workflow_call"))
    configure(hub, {"call": call("lib")})
    land(hub).play({"call / test-old": "failure"})
    land(hub, {workflow_path("lib"): workflow("lib", kept, on="workflow_call")}).play()
    later(world)
    assert failing(world) == {}


def test_a_called_failure_stays_while_its_call_is_skipped_or_blocked(world, hub):
    hub.configure(lib=workflow("lib", {"a": {}, "b": {"needs": "a"}}, on="workflow_call"))
    configure(hub, {"first": {}, "call": call("lib") | {"needs": "first"}})
    land(hub).play({"call / b": "failure"})
    land(hub).play(first="failure")
    land(hub).play({"call / a": "failure"})
    later(world)
    assert "ci / call / b" in failing(world)
    land(hub).play()
    assert failing(world) == {}


def test_a_run_that_a_manual_one_displaces_is_no_failure(world, hub):
    on = ON_MAIN | {"workflow_dispatch": None}
    configure(hub, on=on, group="${{ github.workflow }}-${{ github.ref }}")
    run = land(hub)
    run.begin("a")
    nightly = hub.start_run("ci", "workflow_dispatch", "main")
    assert run.conclusion == "cancelled"
    nightly.play()
    later(world)
    assert faults(world) == {}


def test_a_job_that_its_own_concurrency_displaces_late_is_no_failure(world, hub):
    group = {"group": "deploy", "cancel-in-progress": True}
    configure(hub, {"test": {}, "deploy": {"needs": "test", "concurrency": group}})
    first, second = land(hub), land(hub)
    second.begin("test")
    first.finish("test", minutes=10)
    first.begin("deploy")
    second.finish("test", minutes=11)
    second.begin("deploy")
    first.end()
    assert first.conclusions["deploy"] == "cancelled"
    world.tick(3)
    world.tick(3)
    assert faults(world) == {}


def test_a_force_push_back_to_a_good_commit_is_green(world, hub):
    configure(hub)
    good = land(hub).play()
    land(hub).play(a="failure")
    hub.run("ci", "push", hub.push("main", to=good.trigger.sha)).play()
    later(world)
    assert failing(world) == {}


def test_a_force_push_back_to_an_older_commit_that_fails_is_red(world, hub):
    configure(hub)
    old = land(hub).play(a="failure")
    land(hub).play()
    hub.run("ci", "push", hub.push("main", to=old.trigger.sha)).play(a="failure")
    later(world)
    assert list(failing(world)) == ["ci / a"]


def test_a_rerun_of_an_old_commit_that_displaces_the_head(world, hub):
    configure(hub, group="main")
    old = land(hub).play(a="failure")
    world.tick(20)
    head = land(hub)
    head.begin("b")
    old.rerun_failed()
    old.play()
    later(world)
    assert failing(world) == {}


def test_an_old_commit_that_fails_on_a_rerun_changes_nothing(world, hub):
    configure(hub)
    old = land(hub).play()
    land(hub).play()
    old.rerun()
    old.play(a="failure")
    later(world)
    assert failing(world) == {}


def test_broke_at_keeps_the_culprit_after_a_run_that_could_not_start(world, hub):
    configure(hub)
    land(hub).play()
    first = land(hub)
    first.end("startup_failure")
    second = land(hub).play(a="failure")
    later(world)
    assert (list(failing(world)), blamed(world)) == (["ci / a"], shas(second, first))


def test_broke_at_names_a_commit_whose_generated_matrix_was_blocked(world, hub):
    configure(hub, {"list": {}, "test": generated_matrix("list")})
    packages(hub, ["api"])
    first = land(hub).play(list="failure")
    second = packages(hub, ["api"], api="failure")
    later(world)
    assert blamed(world, "ci / test (api)") == shas(second, first)


def test_broke_at_names_a_displaced_commit_whose_change_a_filter_job_then_missed(world, hub):
    configure(hub, group="main")
    land(hub).play()
    culprit = land(hub)
    culprit.begin("a")
    skipping = land(hub)
    skipping.skip("a")
    skipping.play()
    last = land(hub).play(a="failure")
    later(world)
    assert blamed(world) == shas(last, culprit)


def test_an_experimental_leg_does_not_turn_the_branch_red_while_its_run_lasts(world, hub):
    matrix = {"strategy": {"fail-fast": False, "matrix": {"experimental": [False, True]}}}
    configure(hub, {"t": matrix | {"continue-on-error": "${{ matrix.experimental }}"}, "b": {}})
    land(hub).play({"t (true)": "failure"})
    land(hub).finish("t (true)", "failure")
    assert failing(world) == {}


def test_a_merge_queue_commit_that_passed_there_and_fails_on_main(world, hub):
    configure(hub, on=ON_MAIN | {"pull_request": None, "merge_group": None})
    pull = hub.open_pull_request()
    pull.run().play()
    sha = pull.enqueue().sha
    hub.run("ci", "merge_group", sha).play()
    run = hub.run("ci", "push", hub.push("main", to=sha)).play(a="failure")
    assert blamed(world) == [sha]
    assert health(world)["ci / a"] == (2, 1, 0)
    run.rerun_failed()
    run.play()
    assert (failing(world), health(world)["ci / a"]) == ({}, (2, 0, 1))


def test_health_counts_no_displaced_run_or_echo_as_failed(world, hub):
    configure(hub, {"a": {}, "b": {}, "all": alls_green("a", "b")}, group="main")
    first = land(hub)
    first.begin("a")
    second = land(hub)
    first.play()
    second.play()
    first.rerun()
    first.play()
    later(world)
    assert {n: each[1:] for n, each in health(world).items() if any(each[1:])} == {}


def test_redis_down_throughout(world, hub):
    configure(hub)
    land(hub).play()
    assert failing(world) == {}
    world.cache.down = CacheDown("down")
    run = land(hub).play(a="failure")
    assert blamed(world) == shas(run)
    world.cache.down = None
    world.tick(3)
    assert blamed(world) == shas(run)


def test_polling_ends_for_a_deleted_run_and_a_mended_branch(world, hub):
    configure(hub)
    run = land(hub)
    run.finish("a", "failure")
    hub.actions.delete(run)
    land(hub).play()
    later(world)
    before = hub.api.count()
    later(world)
    assert (failing(world), hub.api.count() - before) == ({}, 0)


def test_a_run_whose_start_alone_was_heard_on_a_quiet_branch(world, hub):
    docs = workflow("docs", ["links"], on=ON_MAIN)
    hub.configure(one_line_plan(), docs=docs, ci=workflow("ci", ["a"], on=ON_MAIN))
    with hub.webhooks.lost():
        run = land(hub, file="docs").play(links="failure")
    hub.run("ci", "push", run.trigger.sha).play()
    later(world)
    assert list(failing(world)) == ["docs / links"]


def with_an_alarm(hub, condition="failure()"):
    alarm = {"needs": "test", "if": condition, "steps": [{"run": "exit 1"}]}
    configure(hub, {"test": {}, "alarm": alarm})


@pytest.mark.parametrize("condition", ["failure()", "(!cancelled() && failure())"])
def test_a_summary_that_runs_only_after_a_failure_is_no_result(world, hub, condition):
    with_an_alarm(hub, condition)
    land(hub).play(test="failure", alarm="failure")
    land(hub).play()
    later(world)
    assert failing(world) == {}


def test_a_summarys_failure_that_was_stored_without_a_judge_does_not_stay_for_good(world, hub):
    """0.2.0 stored no `result`, just as `create-tasks` does not."""
    with_an_alarm(hub)
    tasks = [{"name": f"ci / {name}", "status": "failure"} for name in ("test", "alarm")]
    world.post("create-tasks", sha=hub.branches["main"], branch="main", tasks=tasks)
    for _ in range(25):
        land(hub).play()
    later(world)
    assert failing(world) == {}


def test_a_commit_that_reaches_main_second_is_blamed_mended_and_counted_there(world, hub):
    hub.configure(one_line_plan(branches=["release"]), ci=workflow("ci", ["a"], on="push"))
    land(hub).play()
    sha = hub.push("release", ["src/b.py"])
    hub.run("ci", "push", sha).play()
    run = hub.run("ci", "push", hub.push("main", to=sha))
    with hub.webhooks.lost():
        run.play(a="failure")
    later(world)
    assert blamed(world) == [sha]
    assert world.get("build-status", branch="release")["buildStatus"] == "success"
    run.rerun_failed()
    run.play()
    assert failing(world) == {}


def test_a_generated_leg_is_gone_once_its_workflow_has_run_without_it_for_14_days(world, hub):
    configure(hub, {"list": {}, "test": generated_matrix("list")})
    packages(hub, ["api"], api="failure")
    world.tick(14 * 24 * 60 + 1)
    assert list(failing(world)) == ["ci / test (api)"]
    packages(hub, ["web"])
    assert failing(world) == {}


def test_broke_at_links_to_all_that_came_since_the_last_pass(world, hub):
    configure(hub)
    good = land(hub).play()
    hub.push("main", ["src/b.py"], quiet=True)
    bad = land(hub).play(a="failure")
    for _ in range(4):
        land(hub).play(a="failure")
    link = "/acme/mono/compare/{}...{}".format(*shas(good, bad))
    assert link in get(world, "/status/tree", branch="main").text
