"""JSON lines that Cloud Logging understands. Metrics and alerts select on `event`."""

import logging
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Protocol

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


def to_stdout() -> None:
    handler = logging.StreamHandler(sys.stdout)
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
