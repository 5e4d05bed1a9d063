"""The Pub/Sub function of a rival, or of any design whose backends are slowed."""

import base64

import functions_framework

from presubmit_guard.runtime import Runtime
from tests.bench.rivals import Ordered, rewired


def _build(product):
    parts = rewired(product)
    return parts, parts.subscription()


_runtime = Runtime(_build)


@functions_framework.cloud_event
def guard_update(event):
    message, (parts, subscription) = event.data["message"], _runtime.get()
    if message["attributes"].get("kind") == "report":
        Ordered.receive(parts, base64.b64decode(message["data"]))
    else:
        subscription.process_presubmit_guard_update(event.data)
