"""The routes at which CI systems deliver. Each is answered once its delivery is safe."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from werkzeug import Request

from presubmit_guard import log
from presubmit_guard.errors import Forbidden, GuardError, TooLarge, Unauthenticated
from presubmit_guard.gate.ingest import Ingest
from presubmit_guard.gate.unfinished import Unfinished
from presubmit_guard.integrations.notices import Notices
from presubmit_guard.integrations.system import (
    CiSystem,
    Delivery,
    Ignored,
    JobReport,
    Notice,
    SyncNow,
)
from presubmit_guard.tasks.service import TaskService
from presubmit_guard.tasks.task import TaskReport
from presubmit_guard.web.http.access import Role
from presubmit_guard.web.http.route import BrokenBody, Call, Route, read_body


class Received(Struct, frozen=True, omit_defaults=True):
    outcome: str
    detail: str | None = None


def _role(system: CiSystem) -> Role:
    return Role.ANYONE if system.is_signed else Role.REPORTER


def _log_lost_webhook(error: Exception) -> None:
    """An alert counts `webhook.failed`, so it leaves out what anyone can cause without the secret.
    `doctor` finds a secret that is wrong."""
    is_unproven = isinstance(error, Unauthenticated | TooLarge | BrokenBody)
    event = "webhook.refused" if is_unproven else "webhook.failed"
    code = error.code if isinstance(error, GuardError) else GuardError.code
    log.warning(event, code=code, cause=str(error)[:200])


class CiRoutes:
    def __init__(
        self,
        systems: Sequence[CiSystem],
        ingest: Ingest,
        tasks: TaskService,
        notices: Notices,
        unfinished: Unfinished,
    ) -> None:
        self._systems = systems
        self._ingest = ingest
        self._tasks = tasks
        self._notices = notices
        self._unfinished = unfinished

    def routes(self) -> list[Route]:
        return [
            Route("POST", path, _role(system), Request, partial(self._answer, system))
            for system in self._systems
            for path in system.paths
        ]

    def _answer(self, system: CiSystem, call: Call, request: Request) -> tuple[Received, int]:
        try:
            return self._receive(system, call, request)
        except Forbidden:
            raise  # An App may be installed on more repositories than the deployment takes.
        except Exception as error:
            if system.is_signed:  # Pub/Sub sends the others again. Nobody repeats a webhook.
                _log_lost_webhook(error)
            raise

    def _receive(self, system: CiSystem, call: Call, request: Request) -> tuple[Received, int]:
        parsed = system.parse(
            Delivery(request.path, request.headers.get, partial(read_body, request))
        )
        if isinstance(parsed, JobReport | TaskReport):
            commit = parsed.commit if isinstance(parsed, JobReport) else parsed.key.commit
            if not call.caller.may(_role(system), commit.repo):
                # Without its name, which may have come from a private default.
                raise Forbidden(request.path, "needs the role reporter on this build's repository")
        match parsed:
            case Ignored():
                return Received("ignored", parsed.cause), 200
            case Notice() if parsed.unfinished and self._unfinished.keep(*parsed.unfinished):
                return Received("noted"), 202
            case Notice():
                self._notices.put(parsed)
                return Received("accepted"), 202
            case SyncNow():
                self._notices.ask_for_sync(parsed)
                return Received("accepted"), 202
            case JobReport():
                return Received(
                    self._ingest.mark_conclusion(parsed.commit, [parsed.report])[0].outcome
                ), 200
            case _:
                return Received(self._tasks.report_task(parsed)[0]), 200
