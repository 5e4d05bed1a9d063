"""Signing in and out. The only other site that these lead to is GitHub's page for authorizing."""

import hmac
import re
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec import Struct
from werkzeug import Request, Response
from werkzeug.utils import redirect

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import BadInput, Unavailable
from presubmit_guard.integrations.github.users import GitHubUsers
from presubmit_guard.settings import Settings
from presubmit_guard.web.http.access import Caller, Role
from presubmit_guard.web.http.route import (
    ADDRESS_LENGTH,
    SIGN_IN_PATH,
    SIGN_OUT_PATH,
    Call,
    Route,
    parse_query,
    sign_in_url,
)
from presubmit_guard.web.http.table import Nothing
from presubmit_guard.web.sign_in.cookies import SealedCookie
from presubmit_guard.web.sign_in.people import Answers, Person, Session

CALLBACK_PATH = "/auth/callback"
SESSION_S = 8 * 3600  # As long as GitHub's token lasts.
_PENDING_S = 10 * 60  # As long as GitHub's code lasts.
_PAGE = re.compile(rf"/(status[a-z/-]{{0,50}})?(\?[!#-\[\]-~]{{0,{ADDRESS_LENGTH}}})?")


class _PendingSignIn(Struct, frozen=True):
    """What a browser keeps while it is at GitHub."""

    state: str
    verifier: str
    back_to: str


class _Start(Struct, frozen=True):
    next: str = "/"
    moved: bool = False  # A proxy hides the browser's host, so it is moved once at most.


class _Callback(Struct, frozen=True):
    state: str = ""
    code: str = ""
    error: str = ""


class GitHubSignIn:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        secret = settings.github_client_secret
        assert secret
        assert settings.service_url
        self._settings = settings
        self._site = settings.service_url.rstrip("/")
        self._github = GitHubUsers(settings, self._site + CALLBACK_PATH, clock)
        self._answers = Answers(clock)
        self._session = SealedCookie("presubmit_guard_session", Session, SESSION_S, secret, clock)
        self._pending = SealedCookie(
            "presubmit_guard_sign_in", _PendingSignIn, _PENDING_S, secret, clock
        )

    def routes(self) -> list[Route]:
        return [
            Route("GET", SIGN_IN_PATH, Role.ANYONE, Request, self._start),
            Route("GET", CALLBACK_PATH, Role.ANYONE, Request, self._finish),
            Route("POST", SIGN_OUT_PATH, Role.ANYONE, Nothing, self._sign_out),
        ]

    def person(self, request: Request) -> Person | None:
        if session := self._session.read(request):
            is_acting = request.method == "POST"
            return Person(session, is_acting, self._settings, self._github, self._answers)
        return None

    def end(self, caller: Caller, response: Response) -> None:
        if isinstance(caller, Person):
            self._answers.forget(caller.session)
            self._session.clear(response)

    def _start(self, call: Call, request: Request) -> Response:
        query = parse_query(request, _Start)
        back_to = query.next if _PAGE.fullmatch(query.next) else "/"
        # GitHub sends the browser back to the site's host, so the cookie must be set there.
        if request.host != urlsplit(self._site).netloc and not query.moved:
            return redirect(f"{self._site}{sign_in_url(back_to)}&moved=true", 303)
        pending = _PendingSignIn(secrets.token_urlsafe(), secrets.token_urlsafe(48), back_to)
        response = redirect(self._github.authorization_url(pending.state, pending.verifier), 303)
        self._pending.write(response, pending)
        return response

    def _finish(self, call: Call, request: Request) -> Response:
        query, pending = parse_query(request, _Callback), self._pending.read(request)
        if not pending or not hmac.compare_digest(query.state.encode(), pending.state.encode()):
            raise BadInput("state", "this sign-in is out of date or began elsewhere; sign in again")
        response = redirect(self._site + pending.back_to, 303)
        self._pending.clear(response)
        if query.error == "access_denied":  # They chose Cancel.
            return response
        if not query.code:
            log.warning("sign_in.refused", cause=query.error[:100])
            raise BadInput("code", "GitHub did not sign you in; the service's log has the cause")
        token = self._github.exchange(query.code, pending.verifier)
        session = Session(secrets.token_hex(16), self._github.login(token), token)
        self._session.write(response, session)
        log.info("sign_in.done", login=session.login)
        return response

    def _sign_out(self, call: Call, form: Nothing) -> Response:
        """Revoking the token ends any copy of the cookie too."""
        if isinstance(call.caller, Person):
            with suppress(Unavailable):
                self._github.revoke(call.caller.session.token)
        response = redirect(f"{self._site}/", 303)
        self.end(call.caller, response)
        return response
