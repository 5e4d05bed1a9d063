"""What `presubmit-guard doctor` finds out about one part of a deployment."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Check = Literal[
    "identity",
    "role",
    "firestore",
    "indexes",
    "redis",
    "update-topic",
    "sweep",
    "github-topic",
    "app",
    "permissions",
    "events",
    "webhook",
    "sign-in",
    "plan-file",
    "required-check",
    # Those that `setup` makes, before there is a deployment.
    "login",
    "project",
    "billing",
    "apis",
    "cpu-quota",
    "org-policy",
]
ASKED_OF_GITHUB: tuple[Check, ...] = (
    *("app", "permissions", "events", "webhook", "sign-in", "plan-file", "required-check"),
)
OF_DEPLOYMENT: tuple[Check, ...] = (
    *("firestore", "indexes", "redis", "update-topic", "sweep", "github-topic"),
    *ASKED_OF_GITHUB,
)


class Diagnosis(Struct, frozen=True):
    """`unknown` is a check that could not be made, and `skipped` one of a part not in use."""

    check: Check
    result: Literal["ok", "warning", "failed", "unknown", "skipped"]
    detail: str
    cure: tuple[str, ...] = ()  # Its lines.

    @property
    def is_ok(self) -> bool:
        return self.result == "ok"

    @property
    def counts_as_failed(self) -> bool:
        return self.result in ("failed", "unknown")


def ok(check: Check, detail: str) -> Diagnosis:
    return Diagnosis(check, "ok", detail)


def warning(check: Check, detail: str, *cure: str) -> Diagnosis:
    return Diagnosis(check, "warning", detail, cure)


def failed(check: Check, detail: str, *cure: str) -> Diagnosis:
    return Diagnosis(check, "failed", detail, cure)


def skipped(check: Check, why: str, *cure: str) -> Diagnosis:
    return Diagnosis(check, "skipped", why, cure)


def unknown(check: Check, why: str, *cure: str) -> Diagnosis:
    return Diagnosis(check, "unknown", f"could not check: {why}", cure)


def all_unknown(checks: Iterable[Check], why: str) -> list[Diagnosis]:
    return [unknown(check, why) for check in checks]
