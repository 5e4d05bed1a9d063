"""What a route is made of."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, Literal, TypeVar, cast
from urllib.parse import parse_qsl, urlencode

from msgspec import Struct, field, inspect
from werkzeug import Request, Response
from werkzeug.datastructures import MultiDict

from presubmit_guard.errors import BadInput, TooLarge
from presubmit_guard.parsing import parse_text
from presubmit_guard.rules import limits
from presubmit_guard.storage import room
from presubmit_guard.web.http.access import Caller, Role
from presubmit_guard.web.http.etags import Tag

Query = TypeVar("Query", bound=Struct)

SIGN_IN_PATH = "/auth/sign-in"
SIGN_OUT_PATH = "/auth/sign-out"
FORM_FIELD = "form_token"
ADDRESS_LENGTH = 2000  # Of a page to come back to after signing in. It must fit in a cookie.
_FORM_FIELDS = 10_000
_PIECE_BYTES = room.LITTLE_BYTES // room.DECODED


class Call(Struct, frozen=True):
    caller: Caller
    default_repo: str | None
    url: str = "/"  # The page that was asked for, with its query.
    form_token: str = ""  # What a page's forms must send as `FORM_FIELD`.
    form: MultiDict[str, str] | None = None  # What was posted to a page.
    tag: Tag = field(default_factory=Tag)


class Route(Struct, frozen=True):
    """The handler takes a `Call` and a `takes`: the query of a GET, the body of a POST, or the
    request itself. It returns a value to send as JSON, that with a status, or a response.

    If `takes` has a field `repo`, the caller has `role` on that repository. Otherwise they have it
    on some repository, and the handler must check any that it goes on to use.
    """

    method: Literal["GET", "POST"]
    path: str
    role: Role
    takes: type
    handler: Callable[[Call, Any], object]


class Error(Struct, frozen=True):
    error: str
    code: str
    field: str | None


class BrokenBody(BadInput):
    """It did not arrive whole."""


def is_page(path: str) -> bool:
    """Whether it is for browsers: a POST there is a form, and an error is a page."""
    return path == "/" or path.startswith(("/status", "/auth"))


def sign_in_url(back_to: str) -> str:
    return f"{SIGN_IN_PATH}?{urlencode({'next': back_to})}"


def parse_query(request: Request, into: type[Query]) -> Query:
    return parse_fields(request.args, into, "query")


def read_form(request: Request) -> MultiDict[str, str]:
    """A browser sends a field that was left empty, which here counts as not sent."""
    try:
        text = read_body(request).decode()
        return MultiDict(parse_qsl(text, errors="strict", max_num_fields=_FORM_FIELDS))
    except ValueError:
        raise BadInput("form", f"expected up to {_FORM_FIELDS} fields in UTF-8") from None


def parse_fields(fields: MultiDict[str, str], into: type[Query], what: str) -> Query:
    given: dict[str, object] = {}
    for name in into.__struct_fields__:
        if values := fields.getlist(name):
            is_list = name in _list_fields(into)
            if len(set(values)) > 1 and not is_list:
                raise BadInput(name, "is given more than once")
            given[name] = values if is_list else values[0]
    return parse_text(given, into, what)


@cache
def _list_fields(struct: type) -> frozenset[str]:
    def is_list(kind: inspect.Type) -> bool:
        if isinstance(kind, inspect.Metadata):
            return is_list(kind.type)
        if isinstance(kind, inspect.UnionType):
            return any(map(is_list, kind.types))
        return isinstance(kind, inspect.CollectionType)

    described = cast(inspect.StructType, inspect.type_info(struct))
    return frozenset(each.name for each in described.fields if is_list(each.type))


def read_body(request: Request) -> bytes:
    declared = request.content_length or 0  # A chunked body declares no length.
    if declared <= limits.BODY_BYTES:
        body = _read(request, _PIECE_BYTES)
        if len(body) == _PIECE_BYTES:
            room.need("body", (declared or limits.BODY_BYTES) * room.DECODED)
            body += _read(request, limits.BODY_BYTES + 1 - len(body))
        if len(body) < declared:
            raise BrokenBody("body", f"is cut off after {len(body)} of {declared} bytes")
        if len(body) <= limits.BODY_BYTES:
            return body
    raise TooLarge("body", f"is larger than the limit of {limits.BODY_BYTES} bytes")


def _read(request: Request, size: int) -> bytes:
    try:
        return request.stream.read(size)
    except Exception as error:  # The server's own errors, which share no base class.
        raise BrokenBody("body", "is cut off, or its chunks are malformed") from error


def drain(request: Request, response: Response) -> None:
    """The framework reads the rest of a request before it answers, unless the answer is a stream.
    It does so without a limit, and crashes on a malformed chunk. So this reads in its place."""
    if request.content_length or "Transfer-Encoding" in request.headers:
        is_too_large = (request.content_length or 0) > limits.BODY_BYTES
        if not is_too_large and response.status_code != TooLarge.http_status:
            with suppress(BrokenBody):
                for _ in range(limits.BODY_BYTES // _PIECE_BYTES + 1):
                    if not _read(request, _PIECE_BYTES):
                        break
        response.response = iter([response.get_data()])
