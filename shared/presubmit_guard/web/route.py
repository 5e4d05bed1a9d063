"""What a route is made of."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from msgspec import Struct
from werkzeug import Request

from presubmit_guard.errors import BadInput, TooLarge
from presubmit_guard.parsing import parse_text
from presubmit_guard.rules import limits
from presubmit_guard.web.access import Caller, Role

Query = TypeVar("Query", bound=Struct)


class Call(Struct, frozen=True):
    caller: Caller
    default_repo: str | None


class Route(Struct, frozen=True):
    """The handler takes a `Call` and a `takes`: the query of a GET, the body of a POST, or the
    request itself. It returns a value to send as JSON, that with a status, or a response."""

    method: Literal["GET", "POST"]
    path: str
    role: Role
    takes: type
    handler: Callable[[Call, Any], object]


class Error(Struct, frozen=True):
    error: str
    code: str
    field: str | None


def parse_query(request: Request, into: type[Query]) -> Query:
    query = {}
    for name in into.__struct_fields__:
        if values := request.args.getlist(name):
            if len(set(values)) > 1:
                raise BadInput(name, "is given more than once")
            query[name] = values[0]
    return parse_text(query, into, "query")


def read_body(request: Request) -> bytes:
    if (request.content_length or 0) <= limits.BODY_BYTES:
        body = request.stream.read(limits.BODY_BYTES + 1)  # A chunked body declares no length.
        if len(body) <= limits.BODY_BYTES:
            return body
    raise TooLarge("body", f"larger than the limit of {limits.BODY_BYTES} bytes")
