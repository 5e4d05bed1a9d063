"""The stack's own side of Pub/Sub: it makes subscriptions, sends the sweep and reads events."""

import base64
import threading
import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Protocol

import requests

from presubmit_guard.local.memory import MemoryBus
from presubmit_guard.storage.bus import Message

_ACK_DEADLINE_S = 10


class Topics(Protocol):
    def subscribe(self, topic: str, push_to: str | None = None) -> None: ...

    def send(self, topic: str, data: bytes) -> None: ...

    def pull(self, topic: str) -> list[Message]:
        """What has arrived on a topic that is not pushed. Does not wait."""

    def close(self) -> None: ...


def loopback_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # No proxy.
    return session


def push_body(data: bytes) -> dict[str, object]:
    message = {"data": base64.b64encode(data).decode(), "messageId": uuid.uuid4().hex}
    return {"message": message, "subscription": "local"}


class EmulatorTopics:
    def __init__(self, address: str, project: str) -> None:
        self._project = f"projects/{project}"
        self._url = f"http://{address}/v1/{self._project}"
        self._session = loopback_session()
        self._subscriptions: list[str] = []

    def subscribe(self, topic: str, push_to: str | None = None, **options: object) -> None:
        subscription = {
            "topic": f"{self._project}/topics/{topic}",
            "ackDeadlineSeconds": _ACK_DEADLINE_S,
            "pushConfig": {"pushEndpoint": push_to} if push_to else {},
        }
        self._call("PUT", f"topics/{topic}", {})
        self._call("PUT", f"subscriptions/{topic}", subscription | options)
        self._subscriptions.append(topic)

    def send(self, topic: str, data: bytes) -> None:
        message = {"data": base64.b64encode(data).decode()}
        self._call("POST", f"topics/{topic}:publish", {"messages": [message]})

    def pull(self, topic: str) -> list[Message]:
        request = {"maxMessages": 1000, "returnImmediately": True}
        got = self._call("POST", f"subscriptions/{topic}:pull", request).get("receivedMessages", [])
        if got:
            acks = {"ackIds": [each["ackId"] for each in got]}
            self._call("POST", f"subscriptions/{topic}:acknowledge", acks)
        messages = (each["message"] for each in got)
        return [Message(base64.b64decode(m["data"]), m.get("attributes", {})) for m in messages]

    def close(self) -> None:
        with suppress(requests.RequestException):
            for topic in self._subscriptions:
                self._call("DELETE", f"subscriptions/{topic}", None)

    def _call(self, method: str, path: str, body: Mapping[str, Any] | None) -> Any:
        response = self._session.request(method, f"{self._url}/{path}", json=body, timeout=30)
        response.raise_for_status()
        return response.json()


class MemoryTopics:
    def __init__(self, bus: MemoryBus) -> None:
        self._bus = bus
        self._closed = threading.Event()
        self._workers = ThreadPoolExecutor(32)

    def subscribe(self, topic: str, push_to: str | None = None) -> None:
        if push_to:
            threading.Thread(target=self._push_all, args=(topic, push_to), daemon=True).start()

    def send(self, topic: str, data: bytes) -> None:
        self._bus.publish(topic, [Message(data)])

    def pull(self, topic: str) -> list[Message]:
        return self._bus.pull(topic)

    def close(self) -> None:
        self._closed.set()

    def _push_all(self, topic: str, url: str) -> None:
        while not self._closed.is_set():
            for message in self._bus.pull(topic, wait_s=0.5):
                self._workers.submit(self._push, message, url)

    def _push(self, message: Message, url: str) -> None:
        while not self._closed.is_set():
            with suppress(requests.RequestException), loopback_session() as session:
                if session.post(url, json=push_body(message.data), timeout=60).ok:
                    return
            self._closed.wait(1)
