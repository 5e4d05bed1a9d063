"""A `pull_request` run counts only for the base that it tested. In a stack, that is the stack's."""

import pytest

from tests.github.shown import GREEN, PENDING, RED, explains, shown, shown_soon
from tests.support.github import one_line_plan, plan, workflow

IN_MEMORY = pytest.mark.parametrize("backend", ["memory"])
EITHER_PLAN = pytest.mark.parametrize(
    "file", [one_line_plan(), plan("ci / test")], ids=["all", "named"]
)
EITHER_END = pytest.mark.parametrize(("last", "expected"), [("success", GREEN), ("failure", RED)])


def with_a_weak_branch(hub, file, on="pull_request"):
    """The workflow of the branch `weak` has the same job, which tests nothing."""
    ci = workflow("ci", ["test"], on)
    hub.configure(file, ci=ci)
    hub.push("topic")
    hub.configure(branch="weak", ci=ci.replace("make", "exit 0"))


@IN_MEMORY
@EITHER_PLAN
@pytest.mark.parametrize("has_push_copy", [False, True], ids=["alone", "with a push copy"])
@pytest.mark.parametrize("move", ["retargeted", "opened anew"])
def test_a_pass_into_a_weak_branch_awaits_a_new_run_for_main(world, hub, file, has_push_copy, move):
    with_a_weak_branch(hub, file, ["pull_request", *["push"] * has_push_copy])
    pull = hub.open_pull_request(base="weak")
    for run in list(hub.actions.runs.values()):
        run.play()
    world.tick(2.5)
    if move == "retargeted":
        pull.retarget("main")
    else:
        pull.close()
        pull = hub.open_pull_request(quiet=True)
    assert shown_soon(world, hub) == PENDING
    world.tick(15)
    assert (world.verdict() == "passed", "success" in hub.ever_shown()) == (False, False)
    pull.start_run().play()
    assert shown_soon(world, hub) == GREEN


@IN_MEMORY
@EITHER_PLAN
def test_a_pass_still_counts_when_github_retargets_after_the_parent_merges(world, hub, file):
    hub.configure(file, ci=workflow("ci", ["test"]))
    hub.push("parent", ["b.py"])
    pull = hub.open_pull_request(base="parent")
    pull.run().play()
    world.tick(2.5)
    pull.retarget("main", event="automatic_base_change_succeeded")
    assert shown_soon(world, hub) == GREEN


@EITHER_PLAN
def test_a_second_pull_requests_pass_into_a_weak_branch_is_no_run_for_main(world, hub, file):
    with_a_weak_branch(hub, file)
    hub.open_pull_request(quiet=True)
    second = hub.open_pull_request(base="weak")
    second.run().play()
    world.tick(2.5)
    second.close()
    world.tick(15)
    assert (world.event_types("guard.passed"), hub.state == "success") == ([], False)
    assert "success" not in hub.ever_shown()


@IN_MEMORY
@EITHER_PLAN
def test_two_pull_requests_into_two_bases_pass_with_a_run_each(world, hub, file):
    with_a_weak_branch(hub, file)
    runs = [hub.open_pull_request(base=base).run() for base in ("main", "weak")]
    for run in runs:
        run.play()
    assert shown_soon(world, hub) == GREEN


def two_layers(hub):
    """As on GitHub, the upper layer is opened first and joins the stack after."""
    lower = hub.open_pull_request(["a.py"])
    upper = hub.open_pull_request(["b.py"], branch="upper", base=lower.branch)
    return lower, upper


@IN_MEMORY
@EITHER_PLAN
@EITHER_END
def test_the_upper_layer_of_a_stack_is_judged_as_into_main(world, hub, file, last, expected):
    """palantir/policy-bot#1332"""
    hub.configure(file, ci=workflow("ci", ["test"]))
    lower, upper = two_layers(hub)
    hub.stack(lower, upper)
    assert shown(world, hub, upper.sha) == PENDING
    upper.run().play(test=last)
    assert shown(world, hub, upper.sha) == expected


@IN_MEMORY
@EITHER_PLAN
def test_joining_a_stack_is_no_retarget(world, hub, file):
    hub.configure(file, ci=workflow("ci", ["test"]))
    pulls = two_layers(hub)
    for pull in pulls:
        pull.run().play()
    world.tick(2.5)
    hub.stack(*pulls)
    world.tick(2.5)
    assert [shown(world, hub, pull.sha) for pull in pulls] == [GREEN, GREEN]


@IN_MEMORY
@pytest.mark.parametrize("options", [{}, {"branches": ["**"]}], ids=["main", "every branch"])
def test_a_workflow_for_main_that_never_started_in_a_stack_is_red_with_the_cause(
    world, hub, options
):
    """github/gh-stack#425"""
    ci = workflow("ci", ["test"], {"pull_request": {"branches": ["main"]}})
    hub.configure(one_line_plan(**options), ci=ci, title=workflow("title", ["check"]))
    lower, upper = two_layers(hub)
    hub.stack(lower, upper)
    upper.run("title").play()
    world.tick(11)
    assert shown(world, hub, upper.sha) == RED
    assert explains(world, hub, "ci.yml", upper.sha)
    assert explains(world, hub, "stack", upper.sha)
    assert "success" not in hub.ever_shown(upper.sha)
    upper.push()
    for file in "ci", "title":
        upper.run(file).play()
    assert shown(world, hub, upper.sha) == GREEN


@IN_MEMORY
def test_a_strangers_unapproved_run_does_not_bring_back_the_earlier_bases_jobs(world, hub):
    hub.actions.forks_need_approval = True
    jobs = {"test": {"if": "github.event.action == 'opened'"}}
    hub.configure(one_line_plan(), ci=workflow("ci", jobs | {"lint": {}}))
    hub.push("old", quiet=True)
    pull = hub.open_pull_request(base="old")
    pull.run().play()
    world.tick(1)
    pull.retarget("main")
    world.tick(1)
    pull.close()
    pull.reopen()
    pull.run().play()
    assert shown_soon(world, hub) == GREEN
    hub.push("copy", to=pull.sha, owner="stranger")
    hub.open_pull_request(branch="copy", owner="stranger")
    assert shown_soon(world, hub) == GREEN


@IN_MEMORY
def test_a_second_pull_request_that_closed_just_before_a_push_is_no_base_of_it(world, hub):
    on, group = ["push", "pull_request"], "${{ github.head_ref || github.ref_name }}"
    hub.configure(one_line_plan(), ci=workflow("ci", ["test"], on, group=group))
    hub.push("release", quiet=True)
    pull, second = hub.open_pull_request(), hub.open_pull_request(base="release")
    world.tick(1)
    second.close()
    world.tick(0.1)
    pull.push()
    pull.run().play()
    world.tick(2.5)
    assert hub.state_of(pull.sha) == "success"


@IN_MEMORY
def test_a_strangers_copy_does_not_vouch_for_a_labels_skip_after_a_retarget(world, hub):
    jobs = {
        "decide": {"outputs": {"go": "${{ !github.event.label }}"}},
        "test": {"needs": "decide", "if": "needs.decide.outputs.go == 'true'"},
    }
    on = {"pull_request": {"types": ["opened", "synchronize", "labeled"]}}
    hub.configure(one_line_plan(), ci=workflow("ci", jobs, on))
    hub.push("old", quiet=True)
    pull = hub.open_pull_request(base="old")
    pull.run().play()
    world.tick(1)
    pull.retarget("main")
    pull.label()
    pull.run().play()
    hub.actions.forks_need_approval = True
    hub.push("copy", to=pull.sha, owner="stranger")
    hub.open_pull_request(branch="copy", owner="stranger")
    assert shown_soon(world, hub) != GREEN


@IN_MEMORY
@pytest.mark.parametrize("owner", ["acme", "stranger"])
def test_a_push_takes_both_pull_requests_off_the_commit_at_once(world, hub, owner):
    hub.configure(one_line_plan(branches=["main", "release"]), ci=workflow("ci", ["test"]))
    hub.push("release", quiet=True)
    into_main = hub.open_pull_request(owner=owner)
    into_main.run().play(test="failure")
    world.tick(1)
    hub.open_pull_request(owner=owner, base="release").run().play()
    assert shown_soon(world, hub) == RED
    into_main.push()
    assert shown_soon(world, hub) == RED
    assert "success" not in hub.ever_shown()


@IN_MEMORY
@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (one_line_plan(), RED),
        (plan("ci / test"), RED),
        (one_line_plan(rules=[{"jobs": "ci / test", "allow_failure": True}]), GREEN),
    ],
    ids=["all", "named", "optional"],
)
def test_a_labels_run_that_skips_a_required_job_is_no_run_for_its_base(world, hub, file, expected):
    on = {"pull_request": {"types": ["opened", "synchronize", "labeled"]}}
    hub.configure(file, ci=workflow("ci", {"lint": {}, "test": {"if": "!github.event.label"}}, on))
    hub.push("weak", quiet=True)
    into_main = hub.open_pull_request(quiet=True)
    world.tick(1)
    hub.open_pull_request(base="weak").run().play()
    into_main.label()
    into_main.run().play()
    world.tick(11)
    assert shown(world, hub) == expected


@IN_MEMORY
@pytest.mark.parametrize(("branches", "expected"), [(["main"], RED), (["release"], GREEN)])
def test_a_push_run_does_not_stand_in_for_the_run_of_a_new_base(world, hub, branches, expected):
    on = {"push": {"branches": ["topic"]}, "pull_request": {"branches": branches}}
    hub.configure(plan("ci / test"), ci=workflow("ci", ["test"], on))
    hub.push("lower", start="main", quiet=True)
    pull = hub.open_pull_request(base="lower")
    pull.run(event="push").play()
    world.tick(1)
    pull.retarget("main")
    world.tick(11)
    assert shown(world, hub) == expected
    pull.close()
    pull.reopen()
    if expected == RED:
        pull.run().play()
    assert shown(world, hub) == GREEN
