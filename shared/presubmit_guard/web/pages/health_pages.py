"""The pages about jobs across a repository: their health, failures and quarantines."""

from functools import partial

from werkzeug import Response

from presubmit_guard.fields import InRepo, Name
from presubmit_guard.gate.quarantining import Quarantining
from presubmit_guard.insights.failures import PastFailures
from presubmit_guard.insights.health import Health
from presubmit_guard.insights.job_health import Order, in_order
from presubmit_guard.rules.text import normal
from presubmit_guard.web.api.job_routes import GetJobHealth
from presubmit_guard.web.http.access import Role
from presubmit_guard.web.http.route import Call, Route
from presubmit_guard.web.pages import reasons
from presubmit_guard.web.pages.frame import Frame, Sent, Values
from presubmit_guard.web.pages.paging import PartNumber, part_of
from presubmit_guard.web.pages.quarantine_form import of_job
from presubmit_guard.web.pages.trend import trend

_MOST_FAILURES = 100


class OfHealth(GetJobHealth, frozen=True, kw_only=True):
    sort: Order = Order.FLAKY
    q: str = ""
    part: PartNumber = 1


class OfFailures(InRepo, frozen=True, kw_only=True):
    name: Name


class OfQuarantine(InRepo, frozen=True, kw_only=True):
    job: str = ""  # To fill in the form with.


class HealthPages:
    def __init__(self, health: Health, failures: PastFailures, quarantining: Quarantining) -> None:
        self._failures = failures
        self._health = health
        self._quarantining = quarantining

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/status/health", Role.READER, OfHealth, self.health),
            Route("GET", "/status/failures", Role.READER, OfFailures, self.failures),
            Route("GET", "/status/quarantine", Role.READER, OfQuarantine, self.quarantine),
        ]

    def health(self, call: Call, query: OfHealth) -> Response:
        repo = query.repository(call.default_repo)
        quarantined = [each.job_name for each in self._quarantining.in_force(repo)]

        def values() -> Values:
            found = self._health.of_jobs(repo, query.days, query.q.strip())
            part = part_of(in_order(found.jobs, query.sort), query.part)
            return {
                "query": query,
                "part": part,
                "rows": [(job, trend(job.days)) for job in part.rows],
                "left_out": found.left_out,
                "quarantined": quarantined,
            }

        state = self._health.version(repo), quarantined
        return Frame(call, repo).live("health.html", state, values)

    def failures(self, call: Call, query: OfFailures) -> Response:
        """It does not follow the job, since each look costs a read for each failure."""
        repo, name = query.repository(call.default_repo), normal(query.name)
        failures, has_more = self._failures.newest(repo, name, _MOST_FAILURES)
        return Frame(call, repo).still(
            "failures.html",
            name=name,
            failures=failures,
            has_more=has_more,
            has_tasks=self._failures.runs_after_merging(repo, name),
            quarantine=of_job(self._quarantining.in_force(repo), name),
            reason_of=partial(reasons.of_entry, with_logs=call.caller.may_read_logs),
        )

    def quarantine(self, call: Call, query: OfQuarantine, sent: Sent | None = None) -> Response:
        repo = query.repository(call.default_repo)
        found = self._quarantining.in_force(repo)
        values = {"quarantines": found, "job": query.job, "old": of_job(found, query.job)}
        return Frame(call, repo, sent).live("quarantine.html", found, lambda: values)
