"""No page of another site can write with a browser's authority.

That authority is a session's cookie, or just the way to `serve` or to a local proxy. A form must
repeat a token that only this site's pages hold. Programs send no token, so a write to the API is
refused if its headers show that a browser sent it from elsewhere.
"""

import hmac
import re
import secrets

from werkzeug import Request, Response

from presubmit_guard.errors import Forbidden
from presubmit_guard.web.http.route import FORM_FIELD, is_page

_COOKIE = "presubmit_guard_form"
# A name without dots, an IP address, or a name such as `host.docker.internal`.
_NO_SITES_HOST = re.compile(
    r"([\w-]+|[\d.]+|\[[\da-f:.]+\]|[\w.-]+\.(localhost|internal))(:\d+)?", re.I
)


def check_sender(request: Request, is_local: bool) -> None:
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site is None and origin is None:
        return
    if site is not None:
        if site.endswith("-site"):
            raise Forbidden("Sec-Fetch-Site", "a page of another site may not write")
    # A form has its token, and needs no more: behind a proxy, its origin is not our host.
    elif not is_page(request.path) and origin != request.host_url.removesuffix("/"):
        raise Forbidden("Origin", "a page of another site may not write")
    if is_local:
        check_host(request)


def check_host(request: Request) -> None:
    """Any site can point its own name at loopback, and is then of the same origin. No header tells
    its reads from a program's, so every name that the public DNS could hold is refused."""
    if not _NO_SITES_HOST.fullmatch(request.headers.get("Host", "localhost")):
        raise Forbidden("Host", "open this at localhost, an IP address or a name in .internal")


def check_token(sent: str, expected: str) -> None:
    if not expected or not hmac.compare_digest(sent.encode(), expected.encode()):
        raise Forbidden(FORM_FIELD, "this form is out of date or from elsewhere; reload the page")


def browser_token(request: Request) -> str:
    """Where there are no sessions, the token is a cookie's value. A new browser gets a new one."""
    held = request.cookies.get(_COOKIE, "")
    return held if re.fullmatch("[0-9a-f]{32}", held) else secrets.token_hex(16)


def keep_token(request: Request, response: Response, token: str) -> None:
    if request.method == "GET" and request.cookies.get(_COOKIE) != token:
        response.set_cookie(_COOKIE, token, httponly=True, samesite="Lax")
