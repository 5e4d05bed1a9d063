"""Who a caller is, and the settings that say what they may do."""

import subprocess
import sys

import pytest
from werkzeug import Request

from presubmit_guard.errors import BadInput
from presubmit_guard.local.stack import backend_environment
from presubmit_guard.settings import PREFIX, Mode, Settings
from presubmit_guard.web.http.access import Access, Role
from tests.support import REPO, ROOT, SHA
from tests.support.tokens import bearer
from tests.support.world import World, make_settings

EVERYTHING = {"luci": True, "cloud_build": True, "github_repos": REPO, "github_webhook_secret": "s"}
MEMBERS = {
    "readers": "reader@example.com",
    "reporters": "Reporter@example.com, 1234567890",
    "planners": "planner@example.com",
    "admins": "admin@example.com",
}


def as_role(role):
    return {"Authorization": bearer(email=f"{role.name.lower()}@example.com", sub="1")}


@pytest.fixture
def private():
    return World(mode=Mode.PRIVATE, **MEMBERS, **EVERYTHING)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"X-Serverless-Authorization": bearer(sub="1234567890")}, 200),
        (
            {"Authorization": bearer(email="reporter@example.com", email_verified=False, sub="1")},
            403,
        ),
        (as_role(Role.ADMIN) | {"X-Serverless-Authorization": bearer(sub="1")}, 401),
        (as_role(Role.ADMIN) | {"X-Serverless-Authorization": ""}, 401),
        ([("Authorization", bearer(sub="1234567890"))] * 2, 401),
        ({"Authorization": bearer()}, 401),
        ({"Authorization": "Bearer a.b.c"}, 401),
        ({"Authorization": "Basic YTpi"}, 401),
    ],
)
def test_exactly_one_token_is_read(private, headers, status):
    body = {"repo": REPO, "sha": SHA, "job_name": "a", "status": "success"}
    response = private.request("POST", "/api/report-job", headers=headers, json=body)
    assert (response.status_code, private.meter.counts()["writes"]) == (status, status == 200)


def test_replacing_takes_an_admin_and_an_override_records_who(private):
    def post(route, role, **body):
        body |= {"repo": REPO, "sha": SHA}
        return private.request(
            "POST", f"/api/{route}", headers=as_role(role), json=body
        ).status_code

    plan = {"stages": [{"name": "s", "jobs": ["a"]}], "replace": True}
    assert [post("plan-presubmit", role, **plan) for role in (Role.PLANNER, Role.ADMIN)] == [
        403,
        201,
    ]
    post("override-job", Role.ADMIN, job_name="a", reason="why")
    query = f"/api/public/get-presubmit-guard?repo={REPO}&sha={SHA}"
    guard = private.request("GET", query, headers=as_role(Role.READER)).json
    assert guard["overrides"][0]["by"] == "admin@example.com"


@pytest.mark.parametrize(
    ("repo", "role"),
    [
        ("acme/mono", Role.ADMIN),
        ("acme/docs", Role.REPORTER),
        ("acme/sub/project", Role.REPORTER),
        ("group/sub/project", Role.PLANNER),
        ("group/subway/project", Role.READER),
        ("acme-evil/mono", Role.READER),
    ],
)
def test_a_caller_has_the_highest_role_that_covers_the_repository(repo, role):
    settings = make_settings(
        mode=Mode.PRIVATE,
        readers="a=b@example.com",
        reporters="a=b@example.com = ACME/*, other@example.com",
        planners="7=group/sub/*,7=x/y",
        admins="A=B@example.com=Acme/Mono",
    )
    headers = {"Authorization": bearer(email="a=b@example.com", sub="7")}
    caller = Access(settings, None).identify(Request.from_values(headers=headers))
    assert max(each for each in Role if caller.may(each, repo)) is role


def test_an_admin_of_one_repository_may_replace_its_plan_and_no_others():
    world = World(
        mode=Mode.PRIVATE, planners="admin@example.com", admins=f"admin@example.com={REPO}"
    )
    plan = {"sha": SHA, "stages": [{"name": "s", "jobs": ["a"]}], "replace": True}
    own, other = (
        world.request("POST", "/api/plan-presubmit", headers=as_role(Role.ADMIN), json=plan | repo)
        for repo in ({"repo": "MONO", "owner": "acme"}, {"repo": "acme/other"})
    )
    assert (own.status_code, other.json["error"]) == (
        201,
        "replace: needs the role admin on acme/other, which admin@example.com lacks",
    )


SIGN_IN = {
    "MODE": "open",
    "GITHUB_REPOS": REPO,
    "GITHUB_WEBHOOK_SECRET": "s",
    "GITHUB_CLIENT_ID": "id",
    "GITHUB_CLIENT_SECRET": "secret",
    "SERVICE_URL": "https://guard.example/",
}
BASICS = {f"{PREFIX}PROJECT": "p", f"{PREFIX}REDIS_HOST": "127.0.0.1"}


@pytest.mark.parametrize(
    ("settings", "variable"),
    [
        ({}, "MODE"),
        ({"MODE": "public"}, "MODE"),
        ({"MODE": "local"}, "MODE"),
        ({"MODE": "open"}, "GITHUB_WEBHOOK_SECRET"),
        ({"MODE": "open", "PUBLIC_READS": "true", "GITHUB_REPOS": REPO}, "GITHUB_WEBHOOK_SECRET"),
        ({"MODE": "open", "GITHUB_WEBHOOK_SECRET": "s"}, "GITHUB_REPOS"),
        ({"MODE": "private", "REDIS_PORT": "many"}, "REDIS_PORT"),
        ({"MODE": "private", "RETENTION_DAYS": "29"}, "RETENTION_DAYS"),
        ({"MODE": "private", "ADMINS": "a@example.com=acme"}, "ADMINS"),
        ({"MODE": "private", "READERS": "a@example.com="}, "READERS"),
        ({"MODE": "private", "PLANNERS": "=acme/*"}, "PLANNERS"),
        ({"MODE": "private", "REPORTERS": "a@example.com=*/*"}, "REPORTERS"),
        ({"MODE": "open", "PUBLIC_READS": "yes"}, "PUBLIC_READS"),
        ({"MODE": "open", "PUBLIC_READS": "acme/docs,acme/d*"}, "PUBLIC_READS"),
        ({"MODE": "open", "PUBLIC_READS": "false"}, "GITHUB_WEBHOOK_SECRET"),
        (SIGN_IN | {"GITHUB_CLIENT_SECRET": ""}, "GITHUB_CLIENT_SECRET"),
        (SIGN_IN | {"GITHUB_CLIENT_ID": ""}, "GITHUB_CLIENT_ID"),
        (SIGN_IN | {"SERVICE_URL": ""}, "SERVICE_URL"),
        (SIGN_IN | {"SERVICE_URL": "http://guard.example"}, "SERVICE_URL"),
        (SIGN_IN | {"SERVICE_URL": "https://guard.example/guard"}, "SERVICE_URL"),
    ],
)
def test_a_deployed_function_refuses_to_start_half_configured(settings, variable):
    environment = {PREFIX + name: value for name, value in settings.items()}
    with pytest.raises(BadInput, match=f"^{PREFIX}{variable}: "):
        Settings.from_environment(BASICS | environment | {"K_SERVICE": "api"})


@pytest.mark.parametrize("function", ["api", "guard_update"])
def test_no_integration_is_imported_unless_configured(function):
    source = ROOT / "functions" / function / "main.py"
    built = "[each.get() for each in functions.values() if type(each).__name__ == 'Runtime']"
    program = f"import runpy, sys; functions = runpy.run_path({str(source)!r}); assert {built}"
    environment = backend_environment({}, "p") | {f"{PREFIX}MODE": "private"}
    command = [sys.executable, "-c", f"{program}; print(*sys.modules)"]
    modules = subprocess.check_output(command, env=environment, text=True).split()
    assert "presubmit_guard.wiring" in modules
    unwanted = (
        "integrations.github",
        "integrations.luci",
        "integrations.cloud_build",
        "cli",
        "local",
    )
    assert {"yaml", "authlib", *(f"presubmit_guard.{each}" for each in unwanted)}.isdisjoint(
        modules
    )
