"""JSON lines that Cloud Logging understands. Metrics and alerts select on `event`."""

import logging
import sys
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Protocol, TextIO

import msgspec

logger = logging.getLogger("presubmit_guard")
_encode = msgspec.json.Encoder(enc_hook=str).encode


class _Commit(Protocol):
    @property
    def repo(self) -> str: ...

    @property
    def sha(self) -> str: ...


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        shared = {"severity": record.levelname, "event": record.msg, "message": record.msg}
        if record.exc_info:
            shared["stack_trace"] = self.formatException(record.exc_info)
        lines = (_encode(shared | fields) for fields in record.__dict__["lines"])
        return b"\n".join(lines).decode()


class _SharedWrites(logging.Handler):
    """A thread that finds another writing leaves its lines to that one, and does not wait. The
    writer is in a request too, so no line is left behind when the function goes idle."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._stream = stream
        self._waiting: deque[str] = deque()
        self._writing = threading.Lock()

    def handle(self, record: logging.LogRecord) -> bool:
        try:
            self._waiting.append(self.format(record) + "\n")
            while self._waiting and self._writing.acquire(blocking=False):
                try:
                    texts = [self._waiting.popleft() for _ in range(len(self._waiting))]
                    self._stream.write("".join(texts))
                    self._stream.flush()
                finally:
                    self._writing.release()
        except Exception:
            self.handleError(record)
        return True


def to_stdout() -> None:
    handler = _SharedWrites(sys.stdout)
    handler.setFormatter(_JsonLines())
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def _emit_each(
    level: int, event: str, commit: _Commit | None, lines: Sequence[Mapping[str, object]]
) -> None:
    """Many lines of one event cost one write."""
    if commit:
        lines = [{"repo": commit.repo, "sha": commit.sha, **fields} for fields in lines]
    if lines:
        logger.log(level, event, extra={"lines": lines}, exc_info=level >= logging.ERROR)


def _emit(level: int, event: str, commit: _Commit | None = None, **fields: object) -> None:
    _emit_each(level, event, commit, [fields])


info_each = partial(_emit_each, logging.INFO)
info = partial(_emit, logging.INFO)
warning = partial(_emit, logging.WARNING)
exception = partial(_emit, logging.ERROR)
