"""Who is calling, and what they may do.

Cloud Run has verified the token before the request gets here, and may have removed its
signature, so this only reads it. That is sound only for the header that Cloud Run checked.
"""

import base64
import re
from enum import IntEnum

import msgspec
from werkzeug.datastructures import Headers

from presubmit_guard.errors import Forbidden, Unauthenticated
from presubmit_guard.settings import Mode, Settings, split_list

_TOKEN_HEADERS = ("Authorization", "X-Serverless-Authorization")
_BEARER = re.compile(r"(?i:bearer) +[\w=-]+\.([\w=-]+)\.[\w=-]*", re.ASCII)


class Role(IntEnum):
    """Each includes those before it."""

    ANYONE = 0
    READER = 1
    REPORTER = 2
    PLANNER = 3
    ADMIN = 4


class Caller(msgspec.Struct, frozen=True):
    name: str
    role: Role

    def require(self, role: Role, action: str) -> None:
        if self.role < role:
            raise Forbidden(action, f"needs the role {role.name.lower()}, which {self.name} lacks")


class _Claims(msgspec.Struct, frozen=True):
    sub: str = ""
    email: str = ""
    email_verified: bool = True


class Access:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        members = settings.readers, settings.reporters, settings.planners, settings.admins
        self._roles = {
            identity: Role(rank)
            for rank, listed in enumerate(members, start=Role.READER)
            for identity in split_list(listed)
        }

    def identify(self, headers: Headers) -> Caller:
        if self._settings.mode is Mode.LOCAL:
            return Caller("local", Role.ADMIN)
        if self._settings.mode is Mode.OPEN:  # Nobody has checked these headers.
            return Caller("anonymous", Role.READER if self._settings.public_reads else Role.ANYONE)
        claims = _claims(headers)
        email = claims.email.lower() if claims.email_verified else ""
        role = max(self._roles.get(identity, Role.ANYONE) for identity in (email, claims.sub))
        return Caller(email or claims.sub, role)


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
