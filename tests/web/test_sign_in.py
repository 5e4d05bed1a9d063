"""Signing in with GitHub, and what a session is worth afterwards."""

import base64
import logging
import re
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from presubmit_guard.settings import Mode
from presubmit_guard.web.http.access import Role
from presubmit_guard.web.sign_in.people import TRUST_MS
from presubmit_guard.web.sign_in.routes import SESSION_S
from tests.pages.reading import version
from tests.support import REPO, SHA
from tests.support.github import Refused
from tests.support.github.users import CLIENT_SECRET, Repository
from tests.support.world import make_settings
from tests.web.browser import SESSION, SITE, Browser, behind, open_world

OUTAGES = [Refused(502, "Bad gateway"), Refused(403, "API rate limit exceeded")]


@pytest.fixture
def world(hub):
    world = open_world(hub, github_repos="acme/*", public_reads="acme/open")
    for repo in REPO, "acme/secret", "acme/docs", "acme/open":
        behind(world).plan("a", repo=repo)
    return world


def read(browser, repo=REPO):
    return browser.get("/api/public/get-presubmit-guard", repo=repo, sha=SHA)


def status(browser, repo=REPO):
    return read(browser, repo).status_code


def caller(browser, method="GET"):
    return browser.world.app._call(browser.send(method, "/status/none").request).caller


def test_a_person_signs_in_and_is_back_on_their_page(hub, world, caplog):
    caplog.set_level(logging.INFO, "presubmit_guard")
    browser, page = Browser(world), f"/status/commit?repo={REPO}&sha={SHA}&q=a%20b"
    assert browser.get(page).status_code == 404
    asked = parse_qs(urlsplit(browser.get("/auth/sign-in").location).query)
    assert (asked["code_challenge_method"], "scope" in asked) == (["S256"], False)
    back = browser.get(browser.go_to_github(page))
    assert (back.location, back.headers["Cache-Control"]) == (SITE + page, "no-store")
    [cookie] = [each for each in back.headers.getlist("Set-Cookie") if each.startswith(SESSION)]
    assert {"Secure", "HttpOnly", "SameSite=Lax", "Path=/"} <= set(cookie.split("; "))
    shown = browser.get(page)
    assert (shown.status_code, shown.headers["Cache-Control"]) == (200, "no-store")

    [token] = hub.users.tokens
    logged = repr([vars(record) for record in caplog.records])
    assert "octocat" in logged
    for text in logged, shown.text, cookie, str(base64.urlsafe_b64decode(browser.session)):
        assert token not in text
        assert CLIENT_SECRET not in text


def test_signing_in_leads_only_to_a_page_of_this_site(world):
    for back_to in (
        *("https://elsewhere.example/", "//elsewhere.example", "/\\elsewhere.example", ""),
        *("@elsewhere.example", ".elsewhere.example", "/status\r\nX: y", "/status?\n"),
        *("/auth/callback?code=1", "/api/public/get-tasks", "/status/../auth", "/?" + "x" * 5000),
    ):
        browser = Browser(world)
        assert browser.get(browser.go_to_github(back_to)).location == f"{SITE}/", back_to


def test_a_callback_counts_once_and_only_in_the_browser_that_began_it(world):
    first, second = Browser(world), Browser(world)
    callback = first.go_to_github()
    assert second.get(callback).status_code == 400
    own_state = second.go_to_github().partition("&")[2]
    assert second.get(callback).status_code == 400
    assert second.get(f"{callback.partition('&')[0]}&{own_state}").status_code == 400  # By PKCE.
    assert second.session is None

    callback = first.go_to_github()
    assert first.get(f"{callback}x").status_code == 400  # The right code, and another state.
    assert [first.get(callback).status_code for _ in range(2)] == [303, 400]
    late = second.go_to_github()
    world.clock.now += 601_000
    assert (second.get(late).status_code, second.session) == (400, None)


def test_cancelling_at_github_leads_back_signed_out(hub, world):
    hub.users.declines, browser = True, Browser(world)
    back = browser.get(browser.go_to_github("/status"))
    assert (back.location, browser.session) == (f"{SITE}/status", None)


def test_a_wrong_client_secret_is_a_503_whose_cause_is_logged(hub, caplog):
    browser = Browser(open_world(hub, github_client_secret="wrong"))
    assert (browser.get(browser.go_to_github()).status_code, browser.session) == (503, None)
    assert caplog.records[0].lines == [{"cause": "incorrect_client_credentials"}]


def test_a_session_cannot_be_altered_moved_or_kept_too_long(hub, world):
    browser = Browser(world).sign_in(hub, "read")
    real = browser.session
    elsewhere = Browser(open_world(hub, github_client_secret="another"))
    elsewhere.session = real
    assert not caller(elsewhere).is_signed_in
    browser.go_to_github()
    errand = browser.client.get_cookie("__Host-presubmit_guard_sign_in", "guard.example").value
    for forged in real[:60] + real[60:80][::-1] + real[80:], real[:-8], "é", errand:
        browser.session = forged
        assert status(browser) == 404
    browser.session = real
    world.clock.now += SESSION_S * 1000 - 1000
    assert caller(browser).name == "read"
    world.clock.now += 2000
    assert (caller(browser).name, caller(browser).can_sign_in) == ("anonymous", True)


def test_reads_go_by_a_recent_permission_and_actions_by_a_new_one(hub, world):
    browser = Browser(world).sign_in(hub, "admin")
    hub.users.calls.clear()
    assert [status(browser) for _ in range(3)] == [200] * 3
    assert hub.users.calls == [f"/repos/{REPO}"]
    hub.roles["admin"] = "write"
    assert caller(browser).may(Role.ADMIN, REPO)
    assert not caller(browser, "POST").may(Role.ADMIN, REPO)
    del hub.roles["admin"]
    world.clock.now += TRUST_MS
    assert status(browser) == 404


def test_a_revoked_authorization_ends_the_session(hub, world):
    browser = Browser(world).sign_in(hub, "read")
    hub.users.tokens.clear()
    assert (status(browser), browser.session) == (401, None)
    assert (status(browser), status(browser, "acme/open")) == (404, 200)


@pytest.mark.parametrize("outage", OUTAGES)
def test_without_github_a_person_has_only_what_is_public(hub, world, outage):
    browser = Browser(world).sign_in(hub, "admin")
    assert status(browser) == 200
    world.clock.now += TRUST_MS
    hub.users.refusal, hub.users.calls = outage, []
    assert ([status(browser), status(browser)], len(hub.users.calls)) == ([503, 503], 1)
    assert status(browser, "acme/open") == 200
    assert caller(browser).readable([REPO, "acme/open"]) == ["acme/open"]
    assert not caller(browser).may(Role.PLANNER, REPO)
    hub.users.refusal = None
    world.clock.now += 10_000
    assert status(browser) == 200


def test_signing_out_ends_a_copy_of_the_cookie_too(hub, world):
    browser, copy = Browser(world).sign_in(hub, "read"), Browser(world)
    copy.session = browser.session
    assert status(copy) == 200
    anothers = Browser(world).sign_in(hub, "read").form_token
    assert browser.post("/auth/sign-out", form_token=anothers).status_code == 403
    assert browser.get("/auth/sign-out").status_code == 405
    assert browser.post("/auth/sign-out").location == f"{SITE}/"
    assert (browser.session, status(browser), status(copy)) == (None, 404, 401)


def test_signing_out_does_not_need_github(hub, world):
    browser = Browser(world).sign_in(hub, "read")
    hub.users.refusal = OUTAGES[0]
    assert (browser.post("/auth/sign-out").status_code, browser.session) == (303, None)


@pytest.mark.parametrize("outage", [None, OUTAGES[0]])
@pytest.mark.parametrize("login", [None, "stranger"])
def test_a_stranger_cannot_tell_a_private_repository_from_a_missing_one(hub, login, outage):
    world = open_world(hub, github_repos="acme/secret")
    behind(world).plan("a", repo="acme/secret")
    browser = Browser(world).sign_in(hub, login) if login else Browser(world)
    hub.users.refusal = outage

    def seen(name):
        hub.users.calls.clear()
        before, where = world.meter.counts(), {"repo": f"acme/{name}", "sha": SHA}
        answers = [browser.get(route.path, **where) for route in world.app.routes if route.role]
        answers.append(browser.get("/status/search", q=f"acme/{name}"))
        shown = [(each.status_code, list(each.headers.keys()), each.text) for each in answers]
        world.clock.now += TRUST_MS
        text = repr((shown, hub.users.calls, world.meter.counts() - before)).replace(name, "?")
        return re.sub(r'data-version="\w+"', "", text)  # A digest of the page's own address.

    assert seen("secret") == seen("absent")


def test_a_private_default_repository_is_not_named_to_strangers(hub):
    world = open_world(hub, default_repo=REPO, public_reads="acme/open")
    for repo in REPO, "acme/open":
        behind(world).plan("a", repo=repo)
    home, guard = (Browser(world).get(path, sha=SHA) for path in ("/", "/api/public/get-tasks"))
    assert (home.status_code, "acme/open" in home.text, guard.status_code) == (200, True, 400)
    assert REPO not in home.text + guard.text
    assert SHA[:10] in Browser(world).sign_in(hub, "read").get("/").text


def test_people_see_what_github_lets_them_among_the_apps_repositories(hub, world):
    many = [f"acme/r{number}" for number in range(120)]
    hub.users.repos |= {name: Repository({"read": "read"}) for name in (*many, "other/theirs")}
    hub.users.renamed["acme/before"] = REPO
    browser = Browser(world).sign_in(hub, "read")
    hub.users.calls.clear()
    listed = ["acme/open", "acme/secret", "other/theirs", REPO, *many]
    for _ in range(2):
        assert caller(browser).readable(listed) == ["acme/open", REPO, *many]
    assert len(hub.users.calls) == 3
    assert [status(browser, repo) for repo in ("acme/docs", "acme/secret")] == [200, 404]
    for repo in "other/theirs", "acme/before", "acme/..", "../user", "acme/mono/pulls":
        assert not caller(browser).may(Role.READER, repo), repo


@pytest.mark.parametrize(
    ("api", "web"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com/", "https://acme.ghe.com"),
        ("https://git.example/api/v3/", "https://git.example"),
        ("https://api.git.example/api/v3", "https://api.git.example"),
    ],
)
def test_githubs_site_follows_from_its_api(api, web):
    assert make_settings(mode=Mode.OPEN, github_api_url=api).github_web_url == web


def test_a_sign_in_that_begins_on_another_host_moves_to_the_sites_once(hub, world):
    elsewhere = Browser(world, site="https://function.example")
    moved = elsewhere.get("/auth/sign-in", next="/status/health")
    assert moved.location.startswith(f"{SITE}/auth/sign-in?")
    assert "Set-Cookie" not in moved.headers
    # Behind a proxy, the service sees its own host again.
    at_github = elsewhere.get(moved.location.removeprefix(SITE)).location
    back = requests.get(at_github, allow_redirects=False).headers["Location"]
    assert elsewhere.get(back.removeprefix(SITE)).location == f"{SITE}/status/health"


def test_an_open_page_gets_a_new_sessions_form_token(hub, world):
    browser, query = Browser(world).sign_in(hub, "write"), {"repo": REPO, "sha": SHA}
    query["seen"] = version(browser.get("/status/commit", **query))
    assert browser.get("/status/commit", **query).status_code == 204
    browser.sign_in(hub, "write")
    assert f'data-token="{browser.form_token}"' in browser.get("/status/commit", **query).text


@pytest.mark.parametrize("repo", ["../user", "acme/..", "./user"])
def test_dots_in_a_name_do_not_reach_other_paths_of_github(hub, world, repo):
    refusal = read(Browser(world).sign_in(hub, "read"), repo)
    assert (refusal.status_code, refusal.json["field"]) == (400, "repo")


@pytest.mark.parametrize("q", ["acme/docs", "acme/docs#7", f"acme/docs@{SHA}"])
def test_search_finds_by_its_whole_name_a_repository_that_is_public_on_github(hub, q):
    world = open_world(hub, github_repos="acme/*")
    behind(world).plan("a", repo="acme/docs", pr=7)
    browser = Browser(world).sign_in(hub, "read")
    assert "repo=acme/docs" in browser.get("/status/search", q=q).location
