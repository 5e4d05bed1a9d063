"""The HTTP function."""

import flask
import functions_framework

from presubmit_guard.runtime import Runtime
from presubmit_guard.wiring import Wiring

_app = Runtime(Wiring.app)


@functions_framework.http
def api(request: flask.Request) -> flask.typing.ResponseReturnValue:
    return _app.get().answer(request)
