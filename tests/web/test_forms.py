"""Forms, and writes that another site's page tries."""

import pytest
from werkzeug import Client, Request, Response

from presubmit_guard.fields import InRepo
from presubmit_guard.settings import Mode
from presubmit_guard.web.http.access import Role
from presubmit_guard.web.http.app import App
from presubmit_guard.web.http.route import Route
from tests.support import REPO, SHA
from tests.support.tokens import bearer
from tests.support.world import make_settings


class Form(InRepo, frozen=True, kw_only=True):
    names: list[str] | None = None
    hours: int | None = None


def browser(mode):
    routes = [
        Route("GET", "/status", Role.READER, InRepo, lambda call, _: Response(call.form_token)),
        Route("POST", "/status/act", Role.ADMIN, Form, lambda _, form: form),
        Route("GET", "/status/crash", Role.READER, InRepo, lambda *_: 1 / 0),
    ]
    settings = make_settings(mode=mode, admins=f"a@example.com={REPO}")
    app = App(settings, routes, lambda call, error: Response(f"page: {error.code}"))
    client = Client(Request.application(app.answer))

    def send(method, path, headers=(), **content):
        headers = {"Authorization": bearer(email="a@example.com"), **dict(headers)}
        return client.open(path, method=method, headers=headers, **content)

    return send


def test_a_form_is_parsed_into_its_type_and_checked_on_its_repository():
    send = browser(Mode.PRIVATE)
    form = {"form_token": send("GET", "/status").text, "repo": REPO, "names": ["a", "é&"]}
    answer = send("POST", "/status/act", data=form | {"hours": ""}).json
    assert (answer["names"], answer["hours"]) == (["a", "é&"], None)
    assert send("POST", "/status/act", data=form | {"hours": ["1", "2"]}).status_code == 400
    assert send("POST", "/status/act", data="names=%ff").status_code == 400
    assert send("POST", "/status/act", data=form | {"repo": "acme/other"}).status_code == 403


@pytest.mark.parametrize("mode", [Mode.LOCAL, Mode.PRIVATE])
def test_a_form_needs_this_browsers_token(mode):
    send = browser(mode)

    def post(token, **headers):
        form = {"repo": REPO, "form_token": token}
        return send("POST", "/status/act", {"Origin": "null"} | headers, data=form).status_code

    anothers = browser(mode)("GET", "/status").text
    assert [post(""), post(anothers)] == [403, 403]  # Before this browser has a cookie.
    token = send("GET", "/status").text
    assert send("GET", "/status").text == token
    assert [post(""), post(anothers), post("é"), post(token)] == [403, 403, 403, 200]
    sites = "cross-site", "same-site", "same-origin"
    assert [post(token, **{"Sec-Fetch-Site": site}) for site in sites] == [403, 403, 200]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://rebound.example", "Host": "rebound.example"}, 403),
        ({"Origin": "http://localhost"}, 200),
        ({"Host": "host.docker.internal:8080"}, 200),
    ],
)
def test_a_page_of_another_site_cannot_write_to_the_api(memory_world, headers, status):
    body = {"repo": REPO, "sha": SHA, "job_name": "a", "status": "success"}
    response = memory_world.request("POST", "/api/report-job", json=body, headers=headers)
    assert (response.status_code, memory_world.meter.counts()["writes"]) == (status, status == 200)


@pytest.mark.parametrize(
    ("path", "status", "text"),
    [
        ("/status/", 404, "page: not_found"),
        ("/auth/nothing", 404, "page: not_found"),
        ("/status/act", 405, "page: wrong_method"),
        ("/status?repo=acme/other", 403, "page: forbidden"),
        ("/status/crash", 500, "page: internal"),
        ("/api/nothing", 404, '{"error":'),
    ],
)
def test_errors_on_page_paths_are_pages(path, status, text):
    response = browser(Mode.PRIVATE)("GET", path)
    assert (response.status_code, response.text[: len(text)]) == (status, text)
    assert response.headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize("path", ["/status/repositories", "/openapi.json"])
def test_a_site_that_points_its_name_at_loopback_cannot_read(memory_world, path):
    def status(host):
        return memory_world.request("GET", path, headers={"Host": host}).status_code

    assert {*map(status, ["rebound.example", "127.0.0.1.rebound.example:80"])} == {403}
    assert {*map(status, ["127.0.0.1:80", "[::1]:80", "guard", "host.docker.internal"])} == {200}
