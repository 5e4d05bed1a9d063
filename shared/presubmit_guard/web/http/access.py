"""Who is calling, and what they may do.

Cloud Run has verified the token before the request gets here, and may have removed its
signature, so this only reads it. That is sound only for the header that Cloud Run checked.
"""

import base64
import re
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Protocol

import msgspec
from werkzeug import Request, Response
from werkzeug.datastructures import Headers

from presubmit_guard.errors import Forbidden, NoRepo, Unauthenticated
from presubmit_guard.rules import limits
from presubmit_guard.rules.text import cut
from presubmit_guard.settings import ALL_REPOS, ROLE_SETTINGS, Mode, Repos, Settings

_TOKEN_HEADERS = ("Authorization", "X-Serverless-Authorization")
_BEARER = re.compile(r"(?i:bearer) +[\w=-]+\.([\w=-]+)\.[\w=-]*", re.ASCII)


class Role(IntEnum):
    """Each includes those before it."""

    ANYONE = 0
    READER = 1
    REPORTER = 2
    PLANNER = 3
    ADMIN = 4


class Caller:
    """Someone with a role on each repository."""

    is_signed_in = False
    may_read_logs = True
    can_sign_in = False
    form_token = ""  # Only a session has one of its own.

    def __init__(self, name: str, grants: Mapping[Role, Repos]) -> None:
        self.name = name
        self._grants = grants

    @property
    def name_on_record(self) -> str:
        """As it is stored beside an override or a quarantine."""
        return cut(self.name, limits.NAME_BYTES)

    def may(self, role: Role, repo: str) -> bool:
        return role is Role.ANYONE or any(
            held >= role and repo in repos for held, repos in self._grants.items()
        )

    def readable(self, repos: Iterable[str]) -> list[str]:
        return [repo for repo in repos if self.may(Role.READER, repo)]

    def require(self, role: Role, action: str, repo: str = "*") -> None:
        """Without a `repo`, the role is needed on all of them."""
        if not self.may(role, repo):
            raise self._lacks(role, action, f" on {'every repository' if repo == '*' else repo}")

    def require_somewhere(self, role: Role, action: str) -> None:
        """What can be checked before the request is read."""
        if role > max(self._grants, default=Role.ANYONE):
            raise self._lacks(role, action)

    def is_member(self, repo: str | None) -> bool:
        """Whether the deployment's owners have let them in. Others' reads have a budget."""
        return True

    def _lacks(self, role: Role, action: str, where: str = "") -> Forbidden:
        needs = f"needs the role {role.name.lower()}{where}"
        return Forbidden(action, f"{needs}, which {self.name} lacks")


class Visitor(Caller):
    """A caller of the open deployment. What they may not read is answered as not found."""

    def __init__(self, name: str, public: Repos, can_sign_in: bool) -> None:
        super().__init__(name, {Role.READER: public})
        self.can_sign_in = can_sign_in
        self.may_read_logs = self.is_signed_in  # As on GitHub, even in a public repository.

    def require(self, role: Role, action: str, repo: str = "*") -> None:
        if role is not Role.ANYONE and not self.may(Role.READER, repo):
            raise NoRepo
        super().require(role, action, repo)

    def require_somewhere(self, role: Role, action: str) -> None:
        if role > Role.READER and not self.is_signed_in:
            raise Unauthenticated(action, "sign in first")

    def is_member(self, repo: str | None) -> bool:
        return False


class SignIn(Protocol):
    def person(self, request: Request) -> Caller | None: ...

    def end(self, caller: Caller, response: Response) -> None:
        """Take away the caller's session, if they have one."""


class _Claims(msgspec.Struct, frozen=True):
    sub: str = ""
    email: str = ""
    email_verified: bool = True


class Access:
    def __init__(self, settings: Settings, sign_in: SignIn | None) -> None:
        self._sign_in = sign_in
        self._mode = settings.mode
        self._members = {
            Role(rank): settings.members(setting)
            for rank, setting in enumerate(ROLE_SETTINGS, start=Role.READER)
        }
        self.anonymous = Visitor("anonymous", settings.public_repos(), settings.has_sign_in)

    def identify(self, request: Request) -> Caller:
        if self._mode is Mode.LOCAL:
            return Caller("local", {Role.ADMIN: ALL_REPOS})
        if self._mode is Mode.OPEN:  # Nobody has checked a token that is sent here.
            return (self._sign_in and self._sign_in.person(request)) or self.anonymous
        claims = _claims(request.headers)
        email = claims.email.lower() if claims.email_verified else ""
        grants = {}
        for role, members in self._members.items():
            if found := [members[each].patterns for each in (email, claims.sub) if each in members]:
                grants[role] = Repos(frozenset().union(*found))
        return Caller(email or claims.sub, grants)


def _claims(headers: Headers) -> _Claims:
    sent = [headers[name] for name in _TOKEN_HEADERS if name in headers]
    # Given both, Cloud Run checks only the second, and the first could name anyone.
    if len(sent) != 1:
        raise Unauthenticated("headers", f"send exactly one of {' and '.join(_TOKEN_HEADERS)}")
    try:
        if token := _BEARER.fullmatch(sent[0]):
            claims = msgspec.json.decode(base64.urlsafe_b64decode(token[1] + "=="), type=_Claims)
            if claims.sub or claims.email:
                return claims
    except (ValueError, msgspec.DecodeError):
        pass
    raise Unauthenticated("Authorization", "expected `Bearer` and a Google identity token")
