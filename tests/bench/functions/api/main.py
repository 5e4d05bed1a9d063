"""The HTTP function of a rival, or of any design whose backends are slowed."""

import functions_framework

from presubmit_guard.runtime import Runtime
from tests.bench.rivals import rewired

_app = Runtime(lambda parts: rewired(parts).app())


@functions_framework.http
def api(request):
    return _app.get().answer(request)
