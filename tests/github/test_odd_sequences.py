"""Sequences that are rare but real: where needs, retries, bases and old runs meet."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, shown, shown_soon
from tests.support.github import plan, workflow

pytestmark = pytest.mark.parametrize("backend", ["memory"])

BOTH = ["push", "pull_request"]
SKIPPABLE = {"name": "ci / a", "allow_skip": True}
AFTER_SETUP = {"setup": {}, "a": {"needs": "setup"}}


def test_needs_that_the_base_added_still_block_a_skip(world, hub):
    hub.configure(plan(SKIPPABLE), ci=workflow("ci", ["setup", "a"]))
    hub.push("topic", ["src/x"])
    hub.configure(ci=workflow("ci", AFTER_SETUP))
    run = hub.open_pull_request().run().play(setup="failure")
    assert [j["conclusion"] for j in run.jobs.values()] == ["failure", "skipped"]
    world.tick(5)
    assert shown(world, hub) == RED


@pytest.mark.parametrize("padding", [1, 5], ids=["short control", "cut"])
def test_a_blocked_matrix_whose_written_name_is_cut(world, hub, padding):
    keys = [f"dimension_{n}" for n in range(padding)]
    name = "test (" + ", ".join("${{ matrix." + k + " }}" for k in keys) + ")"
    test = {"name": name, "needs": "setup", "strategy": {"matrix": {k: ["x"] for k in keys}}}
    planned = "ci / test (" + ", ".join("x" * padding) + ")"
    hub.configure(plan(planned), ci=workflow("ci", {"setup": {}, "test": test}, BOTH))
    pull = hub.open_pull_request()
    pull.run(event="push").play()
    pull.run().play(setup="failure")
    world.tick(5)
    assert shown(world, hub) == RED


def test_a_retry_of_the_push_copy_does_not_cancel_the_pull_requests(world, hub):
    ci = workflow("ci", ["a"], BOTH, group="${{ github.head_ref || github.ref_name }}")
    hub.configure(plan({"name": "ci / a", "max_attempts": 2}), ci=ci)
    hub.push("topic")
    push = hub.run(event="push").play(a="failure")
    run = hub.open_pull_request().run()
    world.tick(1)
    if not push.has_ended:
        push.play()
    world.tick(5)
    assert run.conclusion != "cancelled", (hub.reruns, shown(world, hub))


def test_retries_end_when_the_repeated_job_is_skipped(world, hub):
    hub.configure(plan({"name": "ci / a", "max_attempts": 3}), ci=workflow("ci", AFTER_SETUP))
    run = hub.open_pull_request().run()
    with hub.webhooks.held():
        run.play(a="failure")
        run.rerun()  # A person presses "Re-run all jobs".
        run.play(setup="failure")
    for _ in range(12):
        world.tick(2)
        if not run.has_ended:
            run.play(a="skipped")  # `setup` has still failed.
    assert len(hub.reruns) <= 2, (hub.reruns, shown(world, hub))


def test_a_retry_repeats_no_job_that_has_one_attempt(world, hub):
    twice = [{"name": f"ci / {n}", "max_attempts": 2} for n in "ab"]
    hub.configure(plan(*twice, "ci / deploy"), ci=workflow("ci", ["a", "b", "deploy"]))
    run = hub.open_pull_request().run().play(a="failure", b="failure", deploy="failure")
    world.tick(2)
    repeated = [leg.key for leg in run.ready]
    run.play()
    assert "deploy" not in repeated, (hub.reruns, shown(world, hub))


def test_another_bases_pass_is_not_green_while_mains_run_is_going(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", AFTER_SETUP))
    hub.configure(branch="old", ci=workflow("ci", ["a"]).replace("make", "exit 0"))
    main = hub.open_pull_request().run()
    main.begin("setup")
    world.tick(1)
    hub.open_pull_request(base="old").run().play()
    world.tick(1)
    during = shown(world, hub)
    main.play(a="failure")
    world.tick(5)
    assert (during, shown(world, hub)) == (PENDING, RED)


def test_a_twin_that_is_still_to_come_is_awaited(world, hub):
    jobs = {"one": {"name": "a"}, "setup": {}, "two": {"name": "a", "needs": "setup"}}
    hub.configure(plan("ci / a"), ci=workflow("ci", jobs))
    run = hub.open_pull_request().run()
    run.begin("setup")
    run.finish("one")
    run.play(two="failure")
    assert shown(world, hub) == RED
    assert "success" not in hub.ever_shown()


@pytest.mark.parametrize("matrix", [False, True], ids=["plain control", "matrix"])
def test_a_skipped_matrix_does_not_replace_its_cancelled_leg(world, hub, matrix):
    test = {"strategy": {"matrix": {"os": ["linux"]}}} if matrix else {}
    name = "ci / test (linux)" if matrix else "ci / test"
    jobs = {"triage": {}, "test": test | {"if": "github.event.action != 'labeled'"}}
    on = {"pull_request": {"types": ["opened", "labeled"]}}
    ci = workflow("ci", jobs, on, group="${{ github.ref }}")
    hub.configure(plan({"name": name, "allow_skip": True}), ci=ci)
    pull = hub.open_pull_request()
    pull.run().begin("test")
    pull.label()
    pull.run().play(test="skipped")
    world.tick(5)
    assert shown(world, hub) == RED


def test_two_labels_at_once_do_not_undo_a_pass(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", AFTER_SETUP, group="${{ github.ref }}"))
    pull = hub.open_pull_request()
    pull.run().play()
    pull.start_run().queue("setup")
    pull.start_run().play(a="skipped")
    world.tick(5)
    assert shown(world, hub) == GREEN


def test_a_pass_replaces_the_failure_of_a_deleted_run(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    pull = hub.open_pull_request()
    hub.actions.delete(pull.run().play(a="failure"))
    world.tick(1)
    pull.start_run().play()
    world.tick(30)
    early = shown(world, hub)
    world.tick()
    assert (early, shown(world, hub)) == (GREEN, GREEN), world.guard()["reason"]


def test_an_older_unapproved_run_does_not_hold_an_allowed_skip(world, hub):
    hub.actions.forks_need_approval = True
    hub.configure(plan(SKIPPABLE, "ci / b"), ci=workflow("ci", ["a", "b"]))
    pull = hub.open_pull_request(owner="stranger")
    later = pull.start_run()
    later.approve()
    later.play(a="skipped")
    world.tick()
    assert shown(world, hub) == GREEN, world.guard()["reason"]


def test_a_merged_commit_keeps_its_verdict_despite_a_long_closed_pull_request(world, hub):
    hub.configure(plan("ci / a", branches=["release"]), ci=workflow("ci", ["a"]))
    hub.configure(plan("ci / a", "extra / b"), branch="release")
    hub.push("topic")
    hub.open_pull_request(base="release").close()
    world.tick(5)
    pull = hub.open_pull_request()
    pull.run().play()
    assert shown_soon(world, hub) == GREEN
    pull.merge()
    world.tick(5)
    assert shown(world, hub) == GREEN


def test_closing_an_unguarded_pull_request_buys_no_real_green(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    hub.configure(branch="old", ci=workflow("ci", ["a"]).replace("make", "exit 0"))
    first = hub.open_pull_request()
    first.run().cancel()
    first.close()
    world.tick(5)
    second = hub.open_pull_request(base="old")
    second.run().play()
    assert "success" not in hub.ever_shown()
    second.close()
    world.tick(5)
    assert "success" not in hub.ever_shown()


def test_a_retargets_own_run_replaces_the_old_bases_failure(world, hub):
    on = {"pull_request": {"types": ["opened", "synchronize", "edited"]}}
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"], on))
    hub.push("parent", ["parent"])
    pull = hub.open_pull_request(base="parent")
    pull.run().play(a="failure")
    world.tick(5)
    pull.retarget("main")
    pull.run().play()
    world.tick(5)
    assert shown(world, hub) == GREEN, world.guard()["reason"]


def test_a_revived_commits_cancelled_run_is_not_retried_over_its_new_one(world, hub):
    ci = workflow("ci", ["a"], group="${{ github.ref }}")
    hub.configure(plan({"name": "ci / a", "max_attempts": 2}), ci=ci)
    pull = hub.open_pull_request()
    first = pull.sha
    pull.run().begin("a")
    pull.push(["other"])
    world.tick(10)
    pull.push(to=first)
    world.tick(1)
    assert (hub.reruns, pull.run().conclusion) == ([], None)


def test_a_run_of_a_pull_request_that_has_moved_on_is_not_retried(world, hub):
    ci = workflow("ci", ["a"], group="${{ github.ref }}")
    hub.configure(plan({"name": "ci / a", "max_attempts": 2}), ci=ci)
    first = hub.open_pull_request()
    first.run().play()
    hub.push("stacked", to=first.sha)
    second = hub.open_pull_request(branch="stacked")
    second.run().begin("a")
    second.push(["more"])
    world.tick(5)
    assert (hub.reruns, second.run().conclusion) == ([], None)


def test_an_override_before_the_run_exists_covers_it(world, hub):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a"]))
    pull = hub.open_pull_request(quiet=True)
    world.post("override-job", job_name="ci / a", reason="Broken on main")
    assert shown(world, hub) == GREEN
    pull.start_run().play(a="failure")
    assert shown(world, hub) == GREEN
