"""The Pub/Sub function. An exception refuses the message, and Pub/Sub sends it again."""

import functions_framework
from cloudevents.http import CloudEvent

from presubmit_guard import log
from presubmit_guard.runtime import Runtime
from presubmit_guard.wiring import Wiring

_subscription = Runtime(Wiring.subscription)


@functions_framework.cloud_event
def guard_update(event: CloudEvent) -> None:
    try:
        _subscription.get().process_presubmit_guard_update(event.data)
    except Exception:
        log.exception("message.failed")
        raise
