"""A report as a request gives it, and what the answer says of one that does not count."""

from typing import Annotated

from msgspec import Meta, Struct

from presubmit_guard.errors import BadInput
from presubmit_guard.fields import (
    AtCommit,
    AttemptNumber,
    Name,
    Number,
    Repo,
    Sha,
    StatusText,
    Time,
    recent,
)
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.attempts import latest_attempts
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.job import API, Details, Execution, Job, Lane, Report
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import bounded, cut, whole_or_none


class ReportEntry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    job_name: Name
    status: StatusText
    attempt: AttemptNumber | None = None
    run_id: str | None = None
    run_start_time: Time | None = None
    step_id: str | None = None
    workflow: str | None = None
    event: str | None = None
    url: str | None = None
    summary: str | None = None
    start_time: Time | None = None
    end_time: Time | None = None
    build_id: str | int | None = None
    build_number: Number | None = None

    def report(self) -> Report:
        if (self.run_id is None) != (self.run_start_time is None) or (self.run_id and self.attempt):
            raise BadInput("run_id", "goes together with `run_start_time`, in place of `attempt`")
        if self.run_start_time is not None:
            recent("run_start_time", self.run_start_time)
        if self.step_id is not None and (
            self.start_time is None or not (self.run_id or self.attempt)
        ):
            raise BadInput("step_id", "needs `start_time`, and either `attempt` or `run_id`")
        workflow = _optional("workflow", self.workflow, limits.NAME_BYTES)
        event = _optional("event", self.event, limits.SHORT_NAME_BYTES)
        execution = Execution(
            Status.parse(self.status),
            attempt=self.attempt or 0,
            run_id=_optional("run_id", self.run_id, limits.NAME_BYTES),
            run_started=self.run_start_time or 0,
            lane=Lane(workflow=workflow, event=event) if workflow or event else API,
            step_id=_optional("step_id", self.step_id, limits.SHORT_NAME_BYTES),
            step_started=(self.start_time or 0) if self.step_id else 0,
            step_ended=(self.end_time or 0) if self.step_id else 0,
            details=self._details(),
        )
        return Report(bounded("job_name", self.job_name), execution)

    def _details(self) -> Details:
        """One that is too long is cut or left out, because a refusal would lose the result."""
        build_id = "" if self.build_id is None else str(self.build_id)
        return Details(
            start_time=self.start_time,
            end_time=self.end_time,
            url=whole_or_none(self.url, limits.URL_BYTES),
            summary=cut(self.summary, limits.SUMMARY_BYTES) if self.summary else None,
            build_id=cut(build_id, limits.NAME_BYTES) or None,
            build_number=self.build_number,
        )


class ReportJob(ReportEntry, frozen=True, kw_only=True):
    repo: Repo | None = None
    owner: str | None = None
    sha: Sha

    def commit(self, default_repo: str | None) -> Commit:
        return AtCommit(repo=self.repo, owner=self.owner, sha=self.sha).commit(default_repo)


class ReportJobs(AtCommit, frozen=True, kw_only=True):
    reports: Annotated[list[ReportEntry], Meta(max_length=limits.REPORTS_PER_REQUEST)]


def _optional(field: str, text: str | None, max_bytes: int) -> str:
    return "" if text is None else bounded(field, text, max_bytes)


def why_stale(sent: Execution, job: Job) -> str:
    """What counts in its place, and how to retry."""
    in_lane = [each for each in latest_attempts(job.executions) if each.lane == sent.lane]
    alike = [each for each in in_lane if not sent.ref or type(each.ref) is type(sent.ref)]
    latest = max(alike, key=lambda each: each.status.rank, default=None)
    if latest is None:
        return "a later attempt counts"
    if isinstance(latest.ref, str):
        counts = f"run {latest.ref!r} counts, and is {latest.status}"
        return f"{counts}; a retry must carry a new `run_id` with a later `run_start_time`"
    asked = job.reruns[-1].number if job.reruns else 0
    number, status = (asked, Status.NEW) if asked > latest.ref else (latest.ref, latest.status)
    retry = f"such as {max(asked, latest.ref + 1)}"
    return (
        f"attempt {number} counts, and is {status}; a retry must carry a higher `attempt`, {retry}"
    )
