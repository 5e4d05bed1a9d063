"""The routes about a job across a repository's commits: its quarantine and its health."""

import math
from typing import Annotated

from msgspec import Meta, Struct, convert
from msgspec.structs import asdict

from presubmit_guard.clock import Clock
from presubmit_guard.errors import BadInput
from presubmit_guard.fields import InRepo, Name
from presubmit_guard.gate.quarantining import Quarantining
from presubmit_guard.insights.health import Health
from presubmit_guard.insights.job_health import HealthList
from presubmit_guard.insights.names import JobNames
from presubmit_guard.present.preview import RecentFailures, StillRed
from presubmit_guard.rules import limits
from presubmit_guard.rules.patterns import path_filter
from presubmit_guard.rules.reasons.matching import check_pattern
from presubmit_guard.rules.text import bounded, normal
from presubmit_guard.rules.units import HOUR_MS
from presubmit_guard.rules.verdict.quarantine import Quarantine
from presubmit_guard.web.api.previews import Previews
from presubmit_guard.web.http.access import Role
from presubmit_guard.web.http.route import Call, Route


class ReleaseJob(InRepo, frozen=True, kw_only=True):
    job_name: Name


class QuarantineJob(ReleaseJob, frozen=True, kw_only=True):
    reason: Annotated[str, Meta(description="Required, except in a dry run.")] = ""
    hours: Annotated[float, Meta(gt=0, description="At most 720, which is 30 days.")] = 72
    except_paths: Annotated[tuple[Name, ...], Meta(max_length=limits.EXCEPT_PATHS)] = ()
    matching: Annotated[
        str | None, Meta(description="Excuse only failures whose excerpt matches this RE2 pattern.")
    ] = None
    dry_run: Annotated[bool, Meta(description="Start nothing, and only give the preview.")] = False


class QuarantineView(Struct, frozen=True, kw_only=True):
    job_name: str
    by: str
    reason: str
    since: int
    until: int
    except_paths: tuple[str, ...]
    matching: str | None

    @classmethod
    def of(cls, quarantine: Quarantine) -> "QuarantineView":
        return convert(quarantine, cls, from_attributes=True)


class QuarantineAnswer(QuarantineView, frozen=True, kw_only=True):
    dry_run: bool
    recent_failures: RecentFailures
    still_red: StillRed


class QuarantineList(Struct, frozen=True):
    quarantines: list[QuarantineView]


class Released(Struct, frozen=True):
    job_name: str


class GetJobHealth(InRepo, frozen=True, kw_only=True):
    days: Annotated[int, Meta(ge=1, le=limits.HEALTH_DAYS)] = 14


class JobRoutes:
    def __init__(
        self,
        quarantining: Quarantining,
        previews: Previews,
        names: JobNames,
        health: Health,
        clock: Clock,
    ) -> None:
        self._quarantining = quarantining
        self._previews = previews
        self._names = names
        self._health = health
        self._clock = clock

    def routes(self) -> list[Route]:
        public = "/api/public"
        return [
            Route("POST", "/api/quarantine-job", Role.ADMIN, QuarantineJob, self.quarantine_job),
            Route("POST", "/api/release-job", Role.ADMIN, ReleaseJob, self.release_job),
            Route("GET", f"{public}/get-quarantine", Role.READER, InRepo, self.get_quarantine),
            Route(
                "GET", f"{public}/get-job-health", Role.READER, GetJobHealth, self.get_job_health
            ),
        ]

    def quarantine_job(
        self, call: Call, body: QuarantineJob, replaces: int | None = None
    ) -> QuarantineAnswer:
        """Excuse a job's failures across the repository for a time. It is still awaited. The answer
        says which recent failures it matches, and which open commits it leaves red."""
        repo, now = body.repository(call.default_repo), self._clock.now_ms()
        if body.hours > limits.QUARANTINE_HOURS:
            limit = f"30 days ({limits.QUARANTINE_HOURS} hours)"
            raise BadInput("hours", f"is {body.hours:g}, and a quarantine lasts at most {limit}")
        paths = tuple(bounded("except_paths", each.strip()) for each in body.except_paths)
        path_filter("except_paths", paths)
        if (reason := body.reason.strip()) or not body.dry_run:
            bounded("reason", reason, limits.REASON_BYTES)
        new = Quarantine(
            job_name=normal(bounded("job_name", body.job_name)),
            by=call.caller.name_on_record,
            reason=reason,
            since=now,
            until=now + math.ceil(body.hours * HOUR_MS),
            except_paths=paths,
            matching=None if body.matching is None else check_pattern("matching", body.matching),
        )
        self._names.require(repo, new.job_name)
        started = None if body.dry_run else self._quarantining.start(repo, new, replaces)
        recent, still_red = self._previews.of(repo, new, started)
        return QuarantineAnswer(
            **asdict(QuarantineView.of(new)),
            dry_run=body.dry_run,
            recent_failures=recent,
            still_red=still_red,
        )

    def release_job(self, call: Call, body: ReleaseJob) -> Released:
        """End a job's quarantine. What it has excused stays excused."""
        name = normal(bounded("job_name", body.job_name))
        repo = body.repository(call.default_repo)
        self._quarantining.release(repo, name, call.caller.name_on_record)
        return Released(name)

    def get_quarantine(self, call: Call, query: InRepo) -> QuarantineList:
        """The quarantines in force, in order of name."""
        found = self._quarantining.in_force(query.repository(call.default_repo))
        return QuarantineList(list(map(QuarantineView.of, found)))

    def get_job_health(self, call: Call, query: GetJobHealth) -> HealthList:
        """Each job's failures, flakes and times over the last days, in order of name."""
        return self._health.of_jobs(query.repository(call.default_repo), query.days)
