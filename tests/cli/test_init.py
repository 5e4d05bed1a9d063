"""`init`, in real git repositories."""

import json
import re

import pytest
import yaml

from presubmit_guard.plans.plan_file import PLAN_FILE, read_plan_file
from tests.cli.checkout import CI, git, needs, run, workflow
from tests.support.github import alls_green

CHECKOUT, LABELER = {"uses": "actions/checkout@v5"}, {"uses": "actions/labeler@v5"}
TEST = {"steps": [CHECKOUT, {"run": "make"}]}
WAIT = {"steps": [{"uses": "upsidr/merge-gatekeeper@v1"}]}
ON_LABELS = {"pull_request": {"types": ["opened", "synchronize", "labeled", "unlabeled"]}}
HELD = "contains(github.event.pull_request.labels.*.name, 'hold')"


def initialised(repo, **files):
    """Takes each workflow as its `on` and its jobs. Gives the output and the plan."""
    for name, (on, jobs) in files.items():
        text = json.dumps({"name": name.upper(), "on": on, "jobs": jobs})
        repo.write({f".github/workflows/{name}.yml": text})
    return run("init", "--force"), written(repo)


def written(repo):
    return yaml.safe_load((repo.root / PLAN_FILE).read_text())


def with_suggestions(repo):
    text = re.sub(r"(?m)^( *)# (?=- |\w+:)", r"\1", (repo.root / PLAN_FILE).read_text())
    read_plan_file(text.encode(), PLAN_FILE)
    return yaml.safe_load(text)


def test_init_writes_one_line_and_keeps_an_existing_file(repo, monkeypatch):
    monkeypatch.chdir("docs")
    text, plan = initialised(repo, ci=("pull_request", {"a": TEST}), docs=("push", {"a": TEST}))
    assert (len(text.split("\n\n")), with_suggestions(repo)) == (3, {"workflows": "all"})
    repo.write({PLAN_FILE: "mine"})
    assert "--force" in run("init", expect=2)
    assert (repo.root / PLAN_FILE).read_text() == "mine"
    run("init", "--force")
    assert (written(repo), needs()["ci.yml"]) == (plan, "required")


def test_init_works_before_the_first_commit(folder):
    git("init")
    assert "none would pass" in run("init")


def test_init_reads_the_working_tree_even_if_it_is_sparse(repo):
    bot = workflow("pull_request_target", LABELER)
    repo.commit({f".github/workflows/{name}.yml": bot for name in ("deleted", "edited", "same")})
    git("sparse-checkout", "set", "docs")
    run("init")
    assert written(repo)["workflows"] == ["*", "!deleted.yml", "!edited.yml", "!same.yml"]
    git("sparse-checkout", "disable")
    (repo.root / ".github/workflows/deleted.yml").unlink()
    _, plan = initialised(repo, edited=("push", {"a": TEST}), new=("push", {"a": WAIT}))
    assert plan["workflows"] == ["*", "!same.yml", "!new.yml"]


def test_init_says_why_it_cannot_write(folder):
    git("init")
    folder.write({".github": "A file"})
    assert f"cannot write {PLAN_FILE}" in run("init", expect=2)


def test_init_leaves_out_bots_and_gates_and_only_suggests_the_rest(repo):
    repo.write({".circleci/config.yml": "", ".github/workflows/bad.yml": "on: [\n"})
    git("branch", "stable")
    text, plan = initialised(
        repo,
        ci=("pull_request_target", {"a": {"steps": [LABELER]}}),
        docs=("pull_request", {"a": WAIT}),
        labeler=(ON_LABELS, {"a": TEST | {"if": HELD}}),
        remote=("pull_request", {"a": {"uses": "acme/ci/.github/workflows/a.yml@v1"}}),
    )
    assert plan["workflows"] == ["*", "!ci.yml", "!docs.yml"]
    assert with_suggestions(repo)["workflows"] == ["*", "!ci.yml", "!docs.yml", "!remote.yml"]
    assert "Kept, as it may be a test or a bot: it calls acme/ci" in text
    assert "bad.yml, line" in text
    assert set(with_suggestions(repo)) == {"workflows", "rules", "checks", "branches"}
    lines = filter(None, (repo.root / PLAN_FILE).read_text().splitlines()[1:])
    assert all(re.search(r"\S  +# [A-Z]", line) for line in lines)


@pytest.mark.parametrize(
    "name",
    [
        "a+[1]*?{b,c}",
        '"a": #b\\',
        "a\nbranches: x #",
        "é😀\u202e\x85\ufeff\U000e0041",
        "!a",
        "[!a]",
    ],
)
def test_any_name_stays_text_in_the_plan(repo, name):
    job = {"name": name, "if": HELD, "steps": [{"run": "exit 1"}]}
    for stem, jobs in (name, {"a": {"steps": [{"uses": f"{name}/labeler"}]}}), ("hold", {"a": job}):
        content = {"name": name, "on": ON_LABELS, "jobs": jobs}
        repo.write({f".github/workflows/{stem}.yml": yaml.safe_dump(content)})
    assert run("init").replace("\n", "").isprintable()
    file = read_plan_file((repo.root / PLAN_FILE).read_bytes(), PLAN_FILE)
    assert [file.selects(each) for each in (f"{name}.yml", "a1.yml", "a.yml")] == [0, 1, 1]
    assert written(repo)["rules"] == [{"jobs": f"{name} / {name}", "skip_clears": True}]
    assert set(with_suggestions(repo)) == {"workflows", "rules"}


def test_what_the_reader_would_refuse_is_not_written(repo):
    bot = workflow("pull_request_target", LABELER)
    names = ["+" * 200, *range(100, 201)]
    repo.write({f".github/workflows/{name}.yml": bot for name in names})
    refused = run("init").partition("could not be written:\n")[2].partition("\n\n")[0]
    assert len(written(repo)["workflows"]) == 100
    assert [line[3:7] for line in refused.splitlines()] == ["!\\\\+", "!199", "!200"]


@pytest.mark.parametrize(
    ("jobs", "is_mended"),
    [
        ({"test": TEST, "gate": WAIT}, True),
        ({"test": TEST | {"needs": "gate"}, "gate": WAIT}, False),
        ({"gate": {"steps": TEST["steps"] + WAIT["steps"]}}, False),
        ({"test": TEST | {"name": "${{ matrix.a }}"}, "gate": WAIT}, False),
        ({"test": TEST, "gate": {"uses": "./.github/workflows/docs.yml"}}, False),
    ],
)
def test_a_workflow_that_tests_and_waits_for_us_is_kept(repo, jobs, is_mended):
    text, plan = initialised(repo, ci=("pull_request", jobs), docs=("workflow_call", {"a": WAIT}))
    rules = {"rules": [{"jobs": "CI / gate", "allow_failure": True}]} if is_mended else {}
    assert plan == {"workflows": "all", **rules}
    assert ("ci.yml: gate uses upsidr/merge-gatekeeper" in text) != is_mended


def test_skip_clears_is_written_for_a_check_and_suggested_for_a_test(repo):
    fails, titled = {"steps": [{"run": "exit 1"}]}, "github.event.pull_request.title != 'WIP'"
    jobs = {
        "hold": fails | {"if": HELD},
        "test": TEST | {"if": f"!{HELD}", "strategy": {"matrix": {"os": ["a", "b"]}}},
        "summary": fails | {"if": f"!{HELD}", "needs": "test"},
        "one_label": fails | {"if": f"{HELD} && github.event.label.name == 'hold'"},
        "title": fails | {"if": titled},
    }
    on_edits = {"pull_request": {"types": ["opened", "edited"]}}
    text, plan = initialised(repo, ci=(ON_LABELS, jobs), docs=(on_edits, {"title": jobs["title"]}))
    assert plan["rules"] == [
        {"jobs": n, "skip_clears": True} for n in ("CI / hold", "DOCS / title")
    ]
    suggested = [each["jobs"] for each in with_suggestions(repo)["rules"]]
    assert suggested == ["CI / hold", "CI / test (*)", "CI / summary", "DOCS / title"]
    assert "changing it starts no run:\n  ci.yml: title\n" in text


@pytest.mark.parametrize(
    ("listed", "may_fail"),
    [
        ("docs, e2e", ["CI / docs", "CI / e2e (*)"]),
        ('["docs"]', ["CI / docs"]),
        ("docs-lint", ["CI / docs-lint"]),
        ("", []),
        ("${{ github.event_name == 'push' && 'docs' || '' }}", []),
        ("unneeded", []),
    ],
)
def test_what_alls_green_lets_fail_may_fail(repo, listed, may_fail):
    jobs = {"docs": TEST, "docs-lint": TEST, "e2e": TEST | {"strategy": {"matrix": {"n": [1, 2]}}}}
    jobs |= {"all": alls_green(*jobs, allowed_failures=listed), "unneeded": TEST}
    _, plan = initialised(repo, ci=("pull_request", jobs))
    assert plan.get("rules", []) == [{"jobs": each, "allow_failure": True} for each in may_fail]


def test_a_job_that_a_second_summary_job_requires_may_not_fail(repo):
    summaries = {"most": alls_green("docs", allowed_failures="docs"), "all": alls_green("docs")}
    _, plan = initialised(repo, ci=("pull_request", {"docs": TEST, **summaries}))
    assert "rules" not in plan


def test_a_job_that_a_second_alls_green_step_requires_may_not_fail(repo):
    gate = alls_green("docs", allowed_failures="docs")
    gate["steps"] += alls_green()["steps"]
    assert "rules" not in initialised(repo, ci=("pull_request", {"docs": TEST, "all": gate}))[1]


def test_release_branches_come_from_filters_and_from_the_remote(repo):
    for name in "release/1", "1.2.x", "1.3.x", "app-2.x", "fix-1.2", "123", "release-notes":
        git("branch", name)
    clone = repo.clone()
    git("branch", "v9")
    on = {"pull_request": {"branches": ["main", "release/*", "feature/*", "**"]}}
    _, plan = initialised(clone, ci=(on, {"a": TEST}))
    assert plan["branches"] == ["release/*", "app-[0-9]+.x", "[0-9]+.[0-9]+.x"]


def test_other_systems_are_pointed_out(repo):
    repo.commit({".buildkite/a/b.yml": "", "docs/Jenkinsfile": "", ".ci.yaml": ""})
    assert "yet:\n  .buildkite: Buildkite\n  .ci.yaml: LUCI\nTo" in run("init")
    assert "checks" not in written(repo)
    assert with_suggestions(repo)["checks"] == [{"status": "buildkite/*"}]


def test_triggers_that_need_care_are_pointed_out_unless_left_out(repo):
    labeled = {"pull_request_target": {"types": ["labeled"]}}
    text, _ = initialised(
        repo,
        bot=(labeled, {"a": {"steps": [LABELER]}}),
        closed=({"pull_request_target": {"types": ["closed"]}}, {"a": TEST}),
        slow=(labeled, {"a": TEST}),
    )
    assert "run on pull_request_target:\n  slow.yml\nIf the repository is public" in text
    assert "without them:\n  slow.yml: it runs on pull_request_target (labeled)\nThey" in text


def test_matrices_that_fail_fast_are_pointed_out(repo):
    matrix = {"matrix": {"os": ["a", "b"]}}
    jobs = {
        "fast": TEST | {"strategy": matrix},
        "patient": TEST | {"strategy": matrix | {"fail-fast": False}},
        "deploy": TEST | {"strategy": matrix, "if": "github.event_name == 'push'"},
        "call": {"uses": "./.github/workflows/docs.yml"},
    }
    text, _ = initialised(
        repo, ci=("pull_request", jobs), docs=("workflow_call", {"a": jobs["fast"]})
    )
    assert "defeats a quarantine:\n  ci.yml: fast, call\nA" in text


def test_init_reads_no_script_outside_the_checkout(repo):
    repo.write({"../label.sh": "gh pr edit", "label.sh": "gh pr edit"})
    (repo.root / "link.sh").symlink_to("../label.sh")
    scripts = {"inside": "./label.sh", "outside": "../label.sh", "link": "./link.sh"}
    files = {n: ("pull_request_target", {"a": {"steps": [{"run": s}]}}) for n, s in scripts.items()}
    assert initialised(repo, **files)[1]["workflows"] == ["*", "!inside.yml"]


def test_init_speaks_of_merge_group_only_if_a_queue_is_mentioned(repo):
    repo.write({CI: workflow("pull_request")})
    assert "merge_group" not in run("init")
    repo.write({CI: "# Also for the merge queue.\n" + workflow("pull_request")})
    assert "runs on `merge_group`" in run("init", "--force")
