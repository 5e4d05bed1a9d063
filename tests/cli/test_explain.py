"""`explain`, in real git repositories."""

import pytest

from presubmit_guard.plans.plan_file import PLAN_FILE
from tests.cli.checkout import CI, DOCS, explained, git, needs, run, workflow


def test_the_first_try_is_on_main_without_a_plan_file(repo, monkeypatch):
    repo.commit({".github/workflows/deploy.yml": workflow("{push: {branches: [main]}}")})
    monkeypatch.chdir("docs")
    text = run("explain")
    for words in "`workflows: all`, assumed", "nothing yet", "paths docs/**", "You are on main":
        assert words in text
    assert needs() == {
        "ci.yml": "required",
        "deploy.yml": "not_required",
        "docs.yml": "depends_on_paths",
    }


@pytest.mark.parametrize("how", ["untracked", "edited", "deleted", "committed"])
def test_the_head_is_the_working_tree(repo, how):
    git("switch", "-c", "topic")
    repo.write({"code.py": "", ".gitignore": "*.html", "docs/ignored.html": ""})
    assert needs()["docs.yml"] == "not_required"
    if how == "deleted":
        (repo.root / "docs/a.md").unlink()
    else:
        change = repo.commit if how == "committed" else repo.write
        change({"docs/a.md" if how == "edited" else "docs/ä b.md": "New"})
    assert needs()["docs.yml"] == "required"


@pytest.mark.parametrize("staged", [True, False])
def test_a_file_moved_out_of_a_filter_makes_its_workflow_possible(repo, staged):
    (repo.root / "docs/a.md").rename("a.md")
    if staged:
        git("add", ".")
    before = git("status", "--short"), git("count-objects")
    assert needs()["docs.yml"] == "possible"
    assert "Renamed: docs/a.md to a.md" in run("explain")
    assert (git("status", "--short"), git("count-objects")) == before


def test_what_the_base_has_done_since_is_not_this_branchs_change(repo):
    git("branch", "topic")
    repo.commit({"docs/a.md": "New", PLAN_FILE: "workflows: all", CI: workflow("pull_request")})
    repo.commit({".github/workflows/new.yml": workflow("pull_request")})
    git("switch", "topic")
    repo.commit({"code.py": ""})
    assert needs() == {"ci.yml": "required", "docs.yml": "not_required", "new.yml": "required"}
    assert "does not change the gate" in run("explain")
    assert "the check does not pass" in run("explain", "--event", "merge_group")


def test_a_gate_change_is_listed_with_what_holds_once_it_is_accepted(repo):
    repo.commit({PLAN_FILE: "workflows: all"})
    repo.write({PLAN_FILE: "workflows: ['*', '!ci.yml']"})
    (repo.root / DOCS).unlink()
    assert explained()["gate_changes"] == [
        f"changes {PLAN_FILE}",
        f"takes {DOCS} out of the counted workflows",
    ]
    assert set(needs().values()) == {"not_required"}
    assert "Accept gate change" in run("explain")


def test_a_new_plan_file_is_explained_with_its_jobs_and_checks(repo):
    plan = """
        workflows: [ci.yml]
        checks: [{name: cov, app: codecov, events: [pull_request]}, {status: "circle*"}]
        stages:
        - name: test
          jobs: [a, {name: b, paths: docs}, {name: c, events: [merge_group]}]
    """
    repo.write({PLAN_FILE: plan})
    assert "The plan file is new" in run("explain")
    for event, required in ("pull_request", {"a", "cov"}), ("merge_group", {"a", "c"}):
        found = needs("--event", event)
        assert {name for name in found if found[name] == "required"} == {"ci.yml", *required}
        assert found["circle*"] == "possible"


@pytest.mark.parametrize("path", [PLAN_FILE, CI])
def test_a_mistake_is_red_with_its_line(repo, path):
    repo.write({path: "on: [\n"})
    assert f"would be red: {path}, line" in run("explain", expect=1)


def test_a_base_is_judged_by_its_own_file_only_if_it_is_guarded(repo):
    repo.commit({PLAN_FILE: "workflows: [docs.yml]"})
    git("branch", "release")
    git("branch", "other")
    repo.commit({PLAN_FILE: "workflows: all\nbranches: [release]"})
    git("switch", "-c", "topic", "release")
    assert needs("--base", "release")["ci.yml"] == "not_required"
    assert needs("--base", "other")["ci.yml"] == "required"
    assert "other is not guarded" in run("explain", "--base", "other")
    assert 'no branch "nope"' in run("explain", "--base", "nope", expect=2)


def test_the_base_is_the_remotes_default_branch_and_upstream_wins(repo):
    git("branch", "-m", "trunk")
    repo.commit({".github/workflows/push.yml": workflow("push")})
    repo.clone()
    assert (explained()["base"], needs()["push.yml"]) == ("origin/trunk", "required")
    git("remote", "add", "-f", "upstream", repo.root.as_uri())
    assert (explained()["base"], needs()["push.yml"]) == ("upstream/trunk", "not_required")
    assert explained("--base", "origin/trunk")["base"] == "origin/trunk"


def test_a_shallow_clone_works_or_says_what_to_fetch(repo):
    git("switch", "-c", "topic")
    repo.commit({"docs/a.md": "New"})
    git("switch", "main")
    repo.clone("--depth=1", "--no-single-branch")
    assert needs()["ci.yml"] == "required"
    git("switch", "topic")
    assert "git fetch --unshallow origin" in run("explain", expect=2)
    git("fetch", "--unshallow", "origin")
    assert needs()["docs.yml"] == "required"


def test_a_partial_clone_is_not_completed_over_the_network(repo):
    git("config", "uploadpack.allowFilter", "true")
    git("branch", "topic")
    repo.commit({CI: workflow("pull_request")})
    repo.clone("--filter=blob:none", "--branch=topic")
    assert "git fetch --refetch --no-filter" in run("explain", expect=2)
    git("fetch", "--refetch", "--no-filter")
    assert needs()["ci.yml"] == "required"


def test_a_sparse_checkout_has_deleted_nothing(repo):
    git("sparse-checkout", "set", "docs")
    assert needs()["ci.yml"] == "required"
    assert explained()["changed_files"] == []


def test_a_forks_pushes_do_not_count(repo):
    repo.commit({".github/workflows/push.yml": workflow("push")})
    assert (needs()["push.yml"], needs("--fork")["push.yml"]) == ("required", "not_required")
    assert run("explain", "--fork").startswith("A pull request from a fork into main")
    assert "not a merge group" in run("explain", "--fork", "--event", "merge_group", expect=2)


def test_a_draft_waits_for_what_runs_when_it_is_ready(repo):
    skips = "on: pull_request\njobs: {slow: {if: '!github.event.pull_request.draft'}}"
    ready = workflow("{pull_request: {types: ready_for_review}}")
    repo.commit({CI: skips, ".github/workflows/ready.yml": ready})
    assert (needs()["ready.yml"], needs("--draft")["ready.yml"]) == ("not_required", "required")
    text = run("explain", "--draft")
    assert "pending until the draft is marked ready" in text
    assert "if a draft skips slow, push or reopen" in text
    assert "draft" not in run("explain")


@pytest.mark.parametrize(
    ("on", "event", "counts_on"),
    [
        ("{pull_request: {types: labeled}}", "pull_request", ["pull_request (labeled)"]),
        ("[pull_request_review, issues]", "pull_request", ["pull_request_review"]),
        ("deployment_status", "pull_request", ["deployment_status"]),
        ("workflow_dispatch", "pull_request", ["workflow_dispatch"]),
        ("workflow_dispatch", "merge_group", ["workflow_dispatch"]),
        ("{pull_request: {types: labeled}}", "merge_group", []),
        ("{pull_request: {types: closed}}", "pull_request", []),
        ("{pull_request: {types: labeled, branches: [other]}}", "pull_request", []),
        ("{pull_request: {types: labeled, paths: [other]}}", "pull_request", []),
        ("{push: {branches: [main]}}", "pull_request", []),
        ("[workflow_run, issue_comment, merge_group]", "pull_request", []),
    ],
)
def test_what_is_not_required_may_count_once_it_starts(repo, on, event, counts_on):
    plan = "{workflows: ['*', '!docs.yml'], count_events: [workflow_dispatch]}"
    repo.commit({PLAN_FILE: plan, CI: workflow(on), DOCS: workflow(on)})
    repo.write({"a.py": ""})
    ci, left_out = explained("--event", event)["requirements"]
    assert (ci["need"], ci["counts_on"], left_out["counts_on"]) == ("not_required", counts_on, [])
    assert ("counts once it starts (1)" in run("explain", "--event", event)) == bool(counts_on)


def test_a_workflow_whose_jobs_may_all_fail_is_not_required(repo):
    repo.commit({PLAN_FILE: "{workflows: all, rules: [{jobs: '*', allow_failure: true}]}"})
    assert needs()["ci.yml"] == "not_required"


def test_a_detached_head(repo):
    git("switch", "--detach")
    assert "HEAD is detached" in run("explain")


def test_without_a_checkout_a_commit_or_git(folder, monkeypatch):
    assert "in a git checkout" in run("explain", expect=2)
    git("init")
    assert "no commits yet" in run("explain", expect=2)
    monkeypatch.setenv("PATH", "")
    assert "needs git" in run("explain", expect=2)


def test_over_3000_files_rule_nothing_out(repo):
    repo.write({f"src/{n}": "" for n in range(3000)})
    assert needs()["docs.yml"] == "not_required"
    repo.write({"one more": ""})
    assert needs()["docs.yml"] == "untested_without"
    assert "Over 3,000 files" in run("explain")


@pytest.mark.parametrize("command", [["explain"], ["explain", "--json"], ["init"]])
def test_strangers_text_is_made_plain(repo, command):
    repo.write({".github/workflows/labeler\x07\n##[error].yml": workflow("pull_request")})
    text = run(*command)
    assert "labeler" in text
    assert "\x07" not in text
    assert "##[" not in text
