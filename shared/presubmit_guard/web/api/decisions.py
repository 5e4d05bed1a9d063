"""The routes by which people act on a guard: re-run, override or take that back, and accept a
change to the gate."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from presubmit_guard.errors import BadInput, Conflict
from presubmit_guard.fields import AtCommit, Name
from presubmit_guard.gate.commands import Commands
from presubmit_guard.integrations.notices import Notices
from presubmit_guard.integrations.system import Notice
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.event import JobRequest
from presubmit_guard.rules.model.guard import Verdict
from presubmit_guard.rules.text import bounded
from presubmit_guard.rules.verdict.requests import check_not_obsolete
from presubmit_guard.storage.guards import Guards
from presubmit_guard.web.api.finding import OfGuard
from presubmit_guard.web.http.access import Role
from presubmit_guard.web.http.route import Call, Route


class RerunAllFailedJobs(OfGuard, frozen=True, kw_only=True):
    pass


class RerunFailedJob(OfGuard, frozen=True, kw_only=True):
    job_name: Name


class Rescheduled(Struct, frozen=True):
    builder: str
    status: Literal["rescheduled"]
    attempt: int

    @classmethod
    def of(cls, request: JobRequest) -> "Rescheduled":
        return cls(request.name, "rescheduled", request.attempt)


class AllRescheduled(Struct, frozen=True):
    results: list[Rescheduled]


class _Override(OfGuard, frozen=True, kw_only=True):
    reason: str
    through_queue: bool = False
    kept_from_running: Annotated[
        bool, Meta(description="Also override the jobs that these kept from running.")
    ] = False


class OverrideJob(_Override, frozen=True, kw_only=True):
    job_name: Name


class OverrideJobs(_Override, frozen=True, kw_only=True):
    job_names: Annotated[tuple[Name, ...], Meta(max_length=limits.PLANNED_JOBS)] = ()
    all_failed: bool = False


class Overridden(Struct, frozen=True, omit_defaults=True):
    job_name: str
    attempt: int
    still_owed: Sequence[str] = ()  # What it kept from running, where that is not overridden.


class AllOverridden(Struct, frozen=True):
    results: list[Overridden]


class TakeBackOverrides(OfGuard, frozen=True, kw_only=True):
    reason: str
    job_names: Annotated[tuple[Name, ...], Meta(max_length=limits.PLANNED_JOBS)] = ()
    all: bool = False


class TakenBack(Struct, frozen=True):
    job_name: str
    by: str
    reason: str
    time: int


class AllTakenBack(Struct, frozen=True):
    results: list[TakenBack]
    verdict: Verdict


class AcceptGateChange(AtCommit, frozen=True, kw_only=True):
    """It takes no `pr`, which could mean a push that the caller has not seen."""

    change_ids: tuple[str, ...] | None = None  # Of the guard's `gate_changes`, as they were seen.


class Accepted(Struct, frozen=True):
    changes: list[str]


class Decisions:
    def __init__(self, commands: Commands, guards: Guards, notices: Notices) -> None:
        self._commands = commands
        self._guards = guards
        self._notices = notices

    def routes(self) -> list[Route]:
        return [
            Route("POST", f"/api/{handler.__name__.replace('_', '-')}", role, takes, handler)
            for role, takes, handler in (
                (Role.PLANNER, RerunFailedJob, self.rerun_failed_job),
                (Role.PLANNER, RerunAllFailedJobs, self.rerun_all_failed_jobs),
                (Role.ADMIN, OverrideJob, self.override_job),
                (Role.ADMIN, OverrideJobs, self.override_jobs),
                (Role.ADMIN, TakeBackOverrides, self.take_back_overrides),
                (Role.ADMIN, AcceptGateChange, self.accept_gate_change),
            )
        ]

    def rerun_failed_job(self, call: Call, body: RerunFailedJob) -> Rescheduled:
        """Ask for a failed job's next attempt. An unfinished job gets no further one."""
        name = bounded("job_name", body.job_name)
        return Rescheduled.of(self._commands.rerun_failed_job(body.find(call, self._guards), name))

    def rerun_all_failed_jobs(self, call: Call, body: RerunAllFailedJobs) -> AllRescheduled:
        """Ask for the next attempt of every required job that has failed."""
        requests = self._commands.rerun_all_failed_jobs(body.find(call, self._guards))
        return AllRescheduled([Rescheduled.of(request) for request in requests])

    def override_job(self, call: Call, body: OverrideJob) -> Overridden:
        """Count a job's latest attempt as passed, whatever it reports. Who and why are kept."""
        return self._override(call, body, [bounded("job_name", body.job_name)])[0]

    def override_jobs(self, call: Call, body: OverrideJobs) -> AllOverridden:
        """Override several jobs, or every required one that has failed."""
        if bool(body.job_names) == body.all_failed:
            raise BadInput("job_names", "give either these or `all_failed`")
        names = [bounded("job_names", name) for name in body.job_names]
        return AllOverridden(self._override(call, body, names or None))

    def take_back_overrides(self, call: Call, body: TakeBackOverrides) -> AllTakenBack:
        """Count overridden jobs as they were reported again. Who and why are kept.

        It includes the overrides of the jobs that these kept from running, and the merge queue.
        """
        if bool(body.job_names) == body.all:
            raise BadInput("job_names", "give either these or `all`")
        names = [bounded("job_names", name) for name in body.job_names]
        by, reason = _who_and_why(call, body.reason)
        commit = body.find(call, self._guards)
        done, verdict = self._commands.take_back_overrides(commit, names or None, by, reason)
        return AllTakenBack(
            [TakenBack(n, e.by, e.reason, e.time) for n, e in done.items()], verdict
        )

    def accept_gate_change(
        self, call: Call, body: AcceptGateChange
    ) -> tuple[Accepted, Literal[202]]:
        """Accept what a pull request changes in its own gate. Its plan follows in a moment."""
        guard = self._guards.require(body.commit(call.default_repo)).value
        check_not_obsolete(guard)
        if not (changes := guard.plan.unaccepted):
            raise Conflict("sha", "has no change to the gate that awaits acceptance", is_moot=True)
        if body.change_ids is not None and set(body.change_ids) != {each.id for each in changes}:
            raise Conflict("change_ids", "the changes to the gate now differ; look at them again")
        # Only GitHub plans a change to the gate, and its code is loaded only where it is used.
        from presubmit_guard.integrations.github.payloads import AcceptPressed

        by, ids = call.caller.name_on_record, tuple(each.id for each in changes)
        self._notices.put(Notice(msgspec.json.encode(AcceptPressed(guard.commit, by, ids))))
        return Accepted([line for each in changes for line in each.lines]), 202

    def _override(self, call: Call, body: _Override, names: list[str] | None) -> list[Overridden]:
        by, reason = _who_and_why(call, body.reason)
        done, owed = self._commands.override_jobs(
            body.find(call, self._guards),
            names,
            by,
            reason,
            through_queue=body.through_queue,
            pr=body.pr,
            with_owed_jobs=body.kept_from_running,
        )
        return [Overridden(each.name, each.attempt, owed.get(each.name, ())) for each in done]


def _who_and_why(call: Call, reason: str) -> tuple[str, str]:
    return call.caller.name_on_record, bounded("reason", reason.strip(), limits.REASON_BYTES)
