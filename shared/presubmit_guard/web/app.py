"""From a request to its route, and from a result or an error to a response."""

from collections.abc import Sequence

import msgspec
from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.routing import Map, Rule

from presubmit_guard import log
from presubmit_guard.errors import (
    BadInput,
    Forbidden,
    GuardError,
    NotFound,
    TooLarge,
    Unavailable,
    WrongMethod,
)
from presubmit_guard.parsing import parse_json
from presubmit_guard.settings import Settings
from presubmit_guard.web.access import Access
from presubmit_guard.web.etags import finish_read
from presubmit_guard.web.route import Call, Error, Route, parse_query, read_body


class App:
    def __init__(self, settings: Settings, routes: Sequence[Route]) -> None:
        self._default_repo = settings.default_repo
        self._access = Access(settings)
        self.routes = routes
        rules = [
            Rule(route.path, methods=[route.method], endpoint=index)
            for index, route in enumerate(self.routes)
        ]
        self._urls = Map(rules, merge_slashes=False).bind("")

    def answer(self, request: Request) -> Response:
        try:
            response = self._dispatch(request)
        except MethodNotAllowed as error:
            allowed = ", ".join(sorted(error.valid_methods or ()))
            response = _refusal(request, WrongMethod("method", f"this path takes {allowed}"))
            response.headers["Allow"] = allowed
        except HTTPException as error:
            kind = NotFound if error.code == NotFound.http_status else BadInput
            response = _refusal(request, kind(request.path[:200], error.name.lower()))
        except GuardError as error:
            response = _refusal(request, error)
        except Exception:
            log.exception("request.crashed", path=request.path)
            response = _refusal(
                request, GuardError("internal error; the service's log has the cause")
            )
        response.headers["X-Content-Type-Options"] = "nosniff"
        if request.method != "POST" and response.status_code == 200:
            finish_read(request, response)
        else:
            response.headers["Cache-Control"] = "no-store"
        return response

    def _dispatch(self, request: Request) -> Response:
        route = self.routes[self._urls.match(request.path, request.method)[0]]
        # `serve` and a local proxy carry authority that any web page could otherwise borrow.
        if route.method == "POST" and request.headers.get("Sec-Fetch-Site", "").endswith("-site"):
            raise Forbidden("Sec-Fetch-Site", "a page of another site may not write")
        caller = self._access.identify(request.headers)
        caller.require(route.role, route.path)
        result = route.handler(Call(caller, self._default_repo), _parse(route, request))
        if isinstance(result, Response):
            return result
        return _json(*result) if isinstance(result, tuple) else _json(result)


def _parse(route: Route, request: Request) -> object:
    if route.takes is Request:
        return request
    if route.method == "POST":
        return parse_json(read_body(request), route.takes)
    return parse_query(request, route.takes)


def _refusal(request: Request, error: GuardError) -> Response:
    response = _json(Error(str(error), error.code, error.field), error.http_status)
    if isinstance(error, Unavailable):
        log.warning("request.unavailable", path=request.path, error=error, cause=error.__cause__)
        response.retry_after = 1
    if isinstance(error, TooLarge):
        # The framework reads a whole request before it answers, unless the answer is a stream.
        response.response = iter([response.get_data()])
    return response


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, content_type="application/json")
