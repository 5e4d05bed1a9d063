"""The bus on Pub/Sub."""

from collections.abc import Sequence
from concurrent.futures import wait
from typing import Any

from google.api_core.retry import Retry
from google.cloud import pubsub_v1

from presubmit_guard.errors import Unavailable
from presubmit_guard.storage.bus import Message

_TIMEOUT_S = 3.0


class PubSubBus:
    def __init__(self, project: str) -> None:
        self._project = project
        self._client: Any = pubsub_v1.PublisherClient(
            pubsub_v1.types.BatchSettings(max_latency=0.001, max_messages=500),
            pubsub_v1.types.PublisherOptions(
                timeout=_TIMEOUT_S, retry=Retry(initial=0.1, timeout=1.5)
            ),
        )

    def publish(self, topic: str, messages: Sequence[Message]) -> None:
        path = self._client.topic_path(self._project, topic)
        sent = [self._client.publish(path, each.data, **each.attributes) for each in messages]
        done, pending = wait(sent, timeout=_TIMEOUT_S)
        error = next(filter(None, (future.exception() for future in done)), None)
        if pending or error:
            raise Unavailable("Pub/Sub is unavailable; try again") from error
