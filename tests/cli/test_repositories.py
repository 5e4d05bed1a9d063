"""Which repository a name or a git remote means, GitLab's subgroups included."""

import re

import pytest

from presubmit_guard.cli.context import repo_of_remote
from presubmit_guard.errors import BadInput
from presubmit_guard.fields import InRepo
from presubmit_guard.rules.model.commit import Commit, parse_repo
from presubmit_guard.rules.model.event import event_id
from tests.support import SHA

NESTED = "group/sub/project"


def test_a_project_in_a_subgroup_goes_from_plan_to_verdict(cli, world, tmp_path):
    (tmp_path / "plan.yml").write_text("stages: [{name: test, jobs: [unit]}]")
    in_gitlab = {"CI_PROJECT_PATH": "Group/Sub/Project", "CI_COMMIT_SHA": SHA}
    page = re.search(r"/status/commit\S+", cli("plan", "plan.yml", env=in_gitlab))[0]
    world.report("unit", owner="group/sub", repo="project")
    assert world.verdict(repo=NESTED) == "passed"
    assert NESTED in world.request("GET", page).text
    for other in "group/sub", "sub/project", "group/project":
        world.get("get-presubmit-guard", 404, repo=other)


def test_the_longest_name_fits_a_document_id(real_world):
    repo = "/".join(["x" * 63] * 4)
    real_world.plan("a", repo=repo)
    real_world.report("a", repo=repo)
    assert real_world.verdict(repo=repo) == "passed"
    with pytest.raises(BadInput, match="256 characters long, and the limit is 255"):
        parse_repo(f"{repo}x")


def test_stored_keys_stay_as_they_were_and_a_subgroup_cannot_pass_for_a_suffix():
    plain, nested = Commit("acme/mono", SHA), Commit("acme/mono/7", SHA)
    assert plain.key == f"{SHA}:acme:mono"
    assert nested.key == f"{SHA}:acme:mono~7" != event_id(plain, 7)


@pytest.mark.parametrize("repo", ["a//b", "a/b/", "/a/b", "a/b~c", "a/b:c", "a/b/c\n"])
def test_a_malformed_name_is_refused(repo):
    with pytest.raises(BadInput, match="expected owner/name or group/subgroup/name"):
        parse_repo(repo)


@pytest.mark.parametrize(
    ("request_", "default"),
    [
        (InRepo(owner="group", repo=NESTED), None),
        (InRepo(owner="group/sub", repo=NESTED), None),
        (InRepo(), NESTED),
        (InRepo(repo="project"), "group/sub/other"),
    ],
)
def test_an_owner_or_a_default_may_be_a_subgroup(request_, default):
    assert request_.repository(default) == NESTED


@pytest.mark.parametrize(
    ("remote", "repo"),
    [
        ("git@gitlab.example:group/sub/project.git", NESTED),
        ("ssh://git@gitlab.example:2222/group/sub/project.git", NESTED),
        ("https://user:secret@gitlab.example:8443/group/sub/project.git/", NESTED),
        ("https://bitbucket.example/scm/acme/mono.git", "acme/mono"),
        ("https://gitlab:secret@gerrit.example/a/acme/mono", "acme/mono"),
        ("https://gerrit.example/a/gitlab/mono", "gitlab/mono"),
        ("alias:acme/mono", "acme/mono"),
        ("/srv/git/acme/mono.git", "acme/mono"),
        ("file:///srv/git/acme/mono.git", "acme/mono"),
        ("git@git.example:/srv/git/acme/mono.git", "acme/mono"),
        ("git@git.example:mono.git", None),
    ],
)
def test_a_remote_names_its_repository(remote, repo):
    assert repo_of_remote(remote) == repo
