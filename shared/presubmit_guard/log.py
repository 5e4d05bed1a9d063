"""JSON lines that Cloud Logging understands. Metrics and alerts select on `event`."""

import logging
import sys
from functools import partial
from typing import Protocol

import msgspec

logger = logging.getLogger("presubmit_guard")


class _Commit(Protocol):
    @property
    def repo(self) -> str: ...

    @property
    def sha(self) -> str: ...


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"severity": record.levelname, "event": record.msg, "message": record.msg}
        if record.exc_info:
            line["stack_trace"] = self.formatException(record.exc_info)
        return msgspec.json.encode(line | record.__dict__["fields"], enc_hook=str).decode()


def to_stdout() -> None:
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_JsonLines())
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def _emit(level: int, event: str, commit: _Commit | None = None, **fields: object) -> None:
    if commit:
        fields = {"repo": commit.repo, "sha": commit.sha, **fields}
    logger.log(level, event, extra={"fields": fields}, exc_info=level >= logging.ERROR)


info = partial(_emit, logging.INFO)
warning = partial(_emit, logging.WARNING)
exception = partial(_emit, logging.ERROR)
