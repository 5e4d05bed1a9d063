"""Every error the service raises on purpose. Adapters translate their drivers' errors to these.

Programs go by an error's `code` and `field`. Its text is for people, and is fit to show to them.
"""


class GuardError(Exception):
    http_status = 500
    code = "internal"
    field: str | None = None


class Refusal(GuardError):
    """The request is at fault, so sending it again will not help."""

    field: str

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(field, cause)
        self.field = field
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.field}: {self.cause}"


class BadInput(Refusal):
    http_status = 400
    code = "bad_input"


class Unauthenticated(Refusal):
    http_status = 401
    code = "unauthenticated"


class Forbidden(Refusal):
    http_status = 403
    code = "forbidden"


class NotFound(Refusal):
    http_status = 404
    code = "not_found"


class NoGuard(NotFound):
    code = "no_guard"


class NoJob(NotFound):
    code = "no_job"


class WrongMethod(Refusal):
    http_status = 405
    code = "wrong_method"


class Conflict(Refusal):
    http_status = 409
    code = "conflict"


class TooLarge(Refusal):
    http_status = 413
    code = "too_large"


class Unavailable(GuardError):
    """A backend did not answer. A write may or may not have landed; a retry is safe."""

    http_status = 503
    code = "unavailable"


class LostRace(Unavailable):
    """A write's precondition failed: the document changed since it was read."""


class NewerFormat(Unavailable):
    """A later release wrote this document. Rewriting it could drop what that release added."""

    code = "newer_format"


class CacheDown(GuardError):
    """Redis did not answer. Callers carry on without it, so this never reaches a user."""
