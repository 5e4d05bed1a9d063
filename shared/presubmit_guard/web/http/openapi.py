"""The API's OpenAPI description, generated from its routes' own types."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, get_args, get_origin, get_type_hints

import msgspec

from presubmit_guard.web.http.access import Role
from presubmit_guard.web.http.route import Error, Route

_ERRORS = {"GET": (400, 401, 403, 404, 429, 503), "POST": (400, 401, 403, 404, 409, 413, 503)}


def describe(routes: Sequence[Route]) -> dict[str, Any]:
    types = [Error, *(each for route in routes for each in (route.takes, _answer(route)[0]))]
    made, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(types, made, strict=True))

    def content(of: object) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schemas[of]}}}

    def operation(route: Route) -> dict[str, Any]:
        answer, statuses = _answer(route)
        responses = dict.fromkeys(statuses, answer) | dict.fromkeys(_ERRORS[route.method], Error)
        role = "" if route.role is Role.ANYONE else f" Role: {route.role.name.lower()}."
        described = {
            "operationId": route.handler.__name__,
            "description": f"{route.handler.__doc__}{role}",
            "responses": {
                str(status): {"description": HTTPStatus(status).phrase} | content(of)
                for status, of in responses.items()
            },
        }
        if route.method == "POST":
            return described | {"requestBody": {"required": True} | content(route.takes)}
        query = components[route.takes.__name__]
        parameters = [
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query["properties"].items()
        ]
        return described | {"parameters": parameters}

    return {
        "openapi": "3.1.0",
        "info": {"title": "Presubmit Guard", "version": "1"},
        "paths": {route.path: {route.method.lower(): operation(route)} for route in routes},
        "components": {
            "schemas": components,
            "securitySchemes": {"google": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"google": []}, {}],
    }


def _answer(route: Route) -> tuple[Any, tuple[int, ...]]:
    """The type that a handler returns, and its statuses: `tuple[T, Literal[200, 201]]` or `T`."""
    returned = get_type_hints(route.handler)["return"]
    if get_origin(returned) is tuple:
        value, statuses = get_args(returned)
        return value, get_args(statuses)
    return returned, (200,)
