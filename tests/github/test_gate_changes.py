"""A pull request that changes the gate itself."""

import pytest

from tests.github.shown import ACCEPT, ACTION_REQUIRED, GREEN, PENDING, RED, accept, explains, shown
from tests.support import SHA
from tests.support.github import PLAN_FILE, one_line_plan, plan, workflow, workflow_path

pytestmark = pytest.mark.parametrize("backend", ["memory"])

BOTH = ["pull_request", "merge_group"]
CI, SLOW = workflow("ci", ["a"], BOTH), workflow("slow", ["a"], BOTH)
SLOW_PATH = workflow_path("slow")
WITHOUT_SLOW = {PLAN_FILE: one_line_plan(workflows=["*", "!slow.yml"])}


def proposed(hub, changes, **how):
    hub.configure(one_line_plan(), ci=CI, slow=SLOW)
    return hub.open_pull_request(changes, **how)


def play_all(hub):
    for run in list(hub.actions.runs.values()):
        if not run.has_ended:
            run.play()


def slow_on(on):
    return {SLOW_PATH: workflow("slow", ["a"], on)}


CHANGES = {
    "the plan file": WITHOUT_SLOW,
    "a rule": {PLAN_FILE: one_line_plan(rules=[{"jobs": "*", "allow_failure": True}])},
    "a deleted workflow": {SLOW_PATH: None},
    "a workflow moved to a subfolder": {SLOW_PATH: None, workflow_path("off/slow"): SLOW},
    "a dropped event": slow_on("pull_request"),
    "new paths": slow_on({"pull_request": {"paths": ["never"]}, "merge_group": None}),
    "new types": slow_on({"pull_request": {"types": ["labeled"]}, "merge_group": None}),
    "new branches": slow_on({"pull_request": {"branches": ["never"]}, "merge_group": None}),
}
NO_CHANGES = {
    "a new workflow": {workflow_path("new"): workflow("new", ["a"])},
    "other jobs": {SLOW_PATH: workflow("slow", ["b", "c"], BOTH)},
    "another name": {SLOW_PATH: workflow("Slow tests", ["a"], BOTH)},
    "an event that does not count": slow_on([*BOTH, "workflow_dispatch"]),
    "the triggers in another form": slow_on({"merge_group": None, "pull_request": None}),
    "a comment in the plan file": {PLAN_FILE: "# The merge gate.\nworkflows:   all\n"},
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_the_gate_is_shown_and_can_be_accepted(world, hub, change):
    proposed(hub, CHANGES[change])
    play_all(hub)
    assert shown(world, hub) == ACTION_REQUIRED
    assert "success" not in hub.ever_shown()
    assert all(path in hub.summary for path in CHANGES[change] if "off/" not in path)
    assert "gate" in hub.title.lower()
    accept(hub)
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize("change", NO_CHANGES)
def test_other_changes_need_no_acceptance(world, hub, change):
    proposed(hub, NO_CHANGES[change])
    play_all(hub)
    assert shown(world, hub) == GREEN


def test_deleting_a_workflow_that_never_counted_needs_no_acceptance(world, hub):
    hub.configure(WITHOUT_SLOW[PLAN_FILE], ci=CI, slow=SLOW, cron=workflow("c", ["a"], "schedule"))
    hub.open_pull_request({SLOW_PATH: None, workflow_path("cron"): None}).run().play()
    assert shown(world, hub) == GREEN


def test_what_the_base_has_changed_since_is_not_the_pull_requests_change(world, hub):
    hub.configure(one_line_plan(), ci=CI)
    hub.push("topic")
    hub.configure(one_line_plan(cancel_obsolete=True), slow=SLOW)
    hub.open_pull_request()
    play_all(hub)
    assert shown(world, hub) == GREEN


def test_a_change_is_found_beyond_the_end_of_the_file_list(world, hub):
    padding = {f".a/{n}": "" for n in range(3001)}
    proposed(hub, padding | {SLOW_PATH: None}).run().play()
    assert shown(world, hub) == ACTION_REQUIRED
    assert ACCEPT in hub.buttons


def test_deleting_the_plan_file_is_neither_unseen_nor_stuck(world, hub):
    proposed(hub, {PLAN_FILE: None})
    play_all(hub)
    assert shown(world, hub) == ACTION_REQUIRED
    accept(hub)
    assert shown(world, hub) == GREEN


@pytest.mark.parametrize(
    ("changed", "expected"),
    [(plan("ci / a", "ci / b"), ACTION_REQUIRED), (plan({"name": "ci / a"}) + "# Same\n", GREEN)],
    ids=["another job", "the same in other words"],
)
def test_a_plan_of_stages_is_guarded_too(world, hub, changed, expected):
    hub.configure(plan("ci / a"), ci=workflow("ci", ["a", "b"]))
    hub.open_pull_request({PLAN_FILE: changed}).run().play()
    assert shown(world, hub) == expected


def test_a_named_job_can_be_renamed_along_with_the_plan(world, hub):
    hub.configure(plan("ci / a"), ci=CI)
    changes = {PLAN_FILE: plan("ci / b"), workflow_path("ci"): workflow("ci", ["b"], BOTH)}
    pull = hub.open_pull_request(changes)
    pull.run().play()
    accept(hub)
    assert shown(world, hub) == GREEN
    group = pull.enqueue()
    group.run().play()
    assert shown(world, hub, group.sha) == GREEN


@pytest.mark.parametrize("path", [PLAN_FILE, SLOW_PATH, workflow_path("new")])
def test_an_invalid_file_in_the_change_is_red_with_its_line(world, hub, path):
    proposed(hub, {path: "# One\n# Two\njobs: [}\n"}, owner="stranger")
    play_all(hub)
    assert shown(world, hub) == RED
    assert explains(world, hub, "line 3")
    assert path in hub.summary
    assert ACCEPT not in hub.buttons


# Accepting.


@pytest.mark.parametrize("role", ["admin", "maintain", "write", "triage", "read", "custom", ""])
def test_only_a_maintainer_or_an_admin_may_accept(world, hub, role):
    proposed(hub, {SLOW_PATH: None}).run().play()
    hub.roles["mona"] = role
    hub.press(ACCEPT, by="mona")
    accepted = [(each["job_name"], each["by"]) for each in world.guard()["overrides"]]
    if role in ("admin", "maintain"):
        assert (shown(world, hub), accepted) == (GREEN, [("gate change", "mona")])
        assert "mona" in hub.summary
    else:
        assert (shown(world, hub), accepted) == (ACTION_REQUIRED, [])
        assert ACCEPT in hub.buttons


def test_an_accepted_commit_is_judged_by_its_own_plan(world, hub):
    pull = proposed(hub, WITHOUT_SLOW)
    pull.run("slow").play(a="failure")
    accept(hub)
    assert shown(world, hub) == PENDING
    pull.run().play()
    assert shown(world, hub) == GREEN


def test_acceptance_excuses_no_failure(world, hub):
    proposed(hub, WITHOUT_SLOW).run().play(a="failure")
    accept(hub)
    assert shown(world, hub) == RED


def test_a_stricter_plan_holds_once_it_is_accepted(world, hub):
    proposed(hub, {PLAN_FILE: one_line_plan(checks=[{"status": "jenkins"}])})
    play_all(hub)
    accept(hub)
    assert (shown(world, hub), world.guard()["waiting_for"]) == (PENDING, ["jenkins"])


def test_rerunning_accepts_nothing(world, hub):
    hub.roles["octocat"] = "admin"
    proposed(hub, {SLOW_PATH: None}).run().play()
    hub.rerequest_suite()
    world.tick(5)
    assert shown(world, hub) == ACTION_REQUIRED


def test_acceptance_outlasts_repeated_webhooks_and_a_reopening(world, hub):
    pull = proposed(hub, {SLOW_PATH: None})
    pull.run().play()
    accept(hub)
    hub.webhooks.repeat(reversed)
    pull.close()
    pull.reopen()
    pull.run().play()
    assert (shown(world, hub), len(world.guard()["overrides"])) == (GREEN, 1)


@pytest.mark.parametrize(
    ("pushed", "expected"),
    [
        (["src/a.py"], GREEN),
        ({workflow_path("ci"): workflow("ci", ["b"], BOTH)}, GREEN),
        ({workflow_path("ci"): workflow("ci", ["a"])}, ACTION_REQUIRED),
        ({PLAN_FILE: one_line_plan(workflows=["ci.yml"])}, ACTION_REQUIRED),
    ],
    ids=["code", "a job", "a trigger", "the plan again"],
)
def test_acceptance_holds_for_later_pushes_with_the_same_change(world, hub, pushed, expected):
    pull = proposed(hub, WITHOUT_SLOW)
    accept(hub)
    sha = pull.push(pushed)
    pull.run().play()
    assert shown(world, hub, sha) == expected
    accepted = [each["by"] for each in world.guard(sha=sha)["overrides"]]
    assert accepted == ["mona"] * (expected == GREEN)


def test_a_press_on_the_old_head_does_not_accept_the_new_ones_change(world, hub):
    pull = proposed(hub, WITHOUT_SLOW)
    hub.roles["mona"] = "admin"
    with hub.webhooks.held(reversed):
        hub.press(ACCEPT, SHA, by="mona")
        sha = pull.push({PLAN_FILE: one_line_plan(rules=[{"jobs": "*", "allow_failure": True}])})
    play_all(hub)
    assert shown(world, hub, sha) == ACTION_REQUIRED


def test_acceptance_is_for_one_pull_request(world, hub):
    proposed(hub, WITHOUT_SLOW)
    accept(hub)
    other = hub.open_pull_request(WITHOUT_SLOW, branch="other", owner="stranger")
    play_all(hub)
    assert shown(world, hub, other.sha) == ACTION_REQUIRED


# The merge queue.


def test_a_merge_group_is_judged_by_its_own_files_with_those_of_the_entries_ahead(world, hub):
    first = proposed(hub, WITHOUT_SLOW)
    accept(hub)
    second = hub.open_pull_request(["src/a.py"], branch="second")
    play_all(hub)
    for group in first.enqueue(), second.enqueue():
        group.run("slow").play(a="failure")
        group.run().play()
        assert shown(world, hub, group.sha) == GREEN


def test_a_merge_group_awaits_a_workflow_that_an_entry_adds(world, hub):
    pull = proposed(hub, {workflow_path("new"): workflow("new", ["a"], "merge_group")})
    play_all(hub)
    hub.actions.disable("new")
    group = pull.enqueue()
    play_all(hub)
    assert world.guard(sha=group.sha)["waiting_for"] == [workflow_path("new")]
