"""Which routes a deployment serves."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from presubmit_guard.settings import Mode, Settings
from presubmit_guard.web.http.access import Role
from presubmit_guard.web.http.openapi import describe
from presubmit_guard.web.http.route import Call, Route, is_page


class Nothing(Struct, frozen=True):
    pass


class Health(Struct, frozen=True):
    status: Literal["ok"]


def health(call: Call, query: Nothing) -> Health:
    """The function has started. This asks nothing of the backends."""
    return Health("ok")


def route_table(settings: Settings, api: Sequence[Route], others: Sequence[Route]) -> list[Route]:
    """`api` is described at /openapi.json, and `others` are not."""
    described = [Route("GET", "/health", Role.ANYONE, Nothing, health), *api]
    openapi = Route("GET", "/openapi.json", Role.READER, Nothing, lambda *_: describe(described))
    routes = [*described, openapi, *others]
    return [
        route for route in routes if settings.mode is not Mode.OPEN or _is_open(settings, route)
    ]


def _is_open(settings: Settings, route: Route) -> bool:
    if route.role is Role.ANYONE:
        return True
    if route.method == "GET":
        return route.role is Role.READER and (settings.has_sign_in or bool(settings.public_repos()))
    return settings.has_sign_in and is_page(route.path)
