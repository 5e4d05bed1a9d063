"""What the client does on the wire, against servers on loopback."""

import base64
import os
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from werkzeug import Request, Response

from presubmit_guard.cli.client import Client, proxy_for
from presubmit_guard.errors import BadInput, GuardError, Unavailable
from presubmit_guard.local.process import HOST
from tests.support.command import IN_CI
from tests.support.served import served, serving

SERVICE = "guard.invalid"  # Only ever named to the proxy, which answers for it.


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle")):
            monkeypatch.delenv(name)


@pytest.fixture
def proxied(tmp_path, monkeypatch):
    """A proxy that is also the service at the end of its tunnel. Yields what it was sent."""
    authority, seen = trustme.CA(), []
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(SERVICE).configure_cert(context)

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.answer()
            with context.wrap_socket(self.connection.dup(), server_side=True) as tunnel:
                Handler(tunnel, self.client_address, self.server)

        def do_GET(self):
            self.answer()
            self.wfile.write(b"{}")

        def answer(self):
            seen.append(
                (self.path, *map(self.headers.get, ("Proxy-Authorization", "Authorization")))
            )
            self.send_response_only(200)
            self.send_header("Content-Length", "2")
            self.end_headers()

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HTTPS_PROXY", f"me:p%40ss@{HOST}:{server.server_port}")
        yield seen
        server.shutdown()


def test_the_proxy_and_the_certificates_come_from_the_environment(proxied, tmp_path, monkeypatch):
    def get():
        return Client(f"https://{SERVICE}", token="t", retries=0).get("x", name="a b", limit=None)

    with pytest.raises(Unavailable, match="SSLError"):
        get()
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "absent.pem"))
    with pytest.raises(BadInput, match="REQUESTS_CA_BUNDLE"):
        get()
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    assert get() == {}
    assert proxied[-2:] == [
        (f"{SERVICE}:443", f"Basic {base64.b64encode(b'me:p@ss').decode()}", None),
        ("/api/public/x?name=a+b", None, "Bearer t"),
    ]


def test_loopback_and_no_proxy_go_round_the_proxy(proxied, world, monkeypatch):
    with served(world) as url:
        assert Client(url).get("get-task-history", repo="a/b", name="a") == {"tasks": []}
    assert (proxied, proxy_for(SERVICE)) == ([], os.environ["HTTPS_PROXY"])
    monkeypatch.setenv("NO_PROXY", "other.example, .invalid")
    assert proxy_for(f"{SERVICE}:8443") is None


def test_a_post_is_sent_again_after_a_503_and_a_redirect_is_not_followed():
    statuses, bodies = [503, 200, 307], []

    @Request.application
    def app(request):
        bodies.append(request.data)
        return Response("{}", statuses.pop(0), {"Location": "/elsewhere"})

    with serving(app) as url:
        assert Client(url).post("x", a=1) == {}
        with pytest.raises(GuardError, match="answered 307"):
            Client(url).post("x", a=1)
    assert bodies == [b'{"a": 1}'] * 3


def test_a_malformed_token_is_refused_without_being_printed(cli):
    said = cli("status", env=IN_CI | {"PRESUBMIT_GUARD_TOKEN": "secret\n"}, expect=2)
    assert ("PRESUBMIT_GUARD_TOKEN" in said, "secret" in said) == (True, False)


@pytest.mark.parametrize("call", ["report --job a --status new", "run --job a true", "status"])
def test_a_call_imports_nothing_slow(cli, world, call):
    world.plan("a")
    said = cli(*call.split(), env=IN_CI | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert {"urllib3", "requests", "rich", "google.auth", "yaml"} & imported == {"urllib3"}
