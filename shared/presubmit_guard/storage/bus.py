"""The message bus: at least once, in no order."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct


class Message(Struct, frozen=True):
    data: bytes
    attributes: Mapping[str, str] = {}


class Bus(Protocol):
    def publish(self, topic: str, messages: Sequence[Message]) -> None:
        """Return once all are accepted. After `Unavailable`, any of them may have been."""


class PushedMessage(Struct, frozen=True):
    data: bytes


class Push(Struct, frozen=True):
    """The body of Pub/Sub's request to a subscriber."""

    message: PushedMessage
