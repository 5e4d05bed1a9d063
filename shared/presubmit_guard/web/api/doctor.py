"""The two routes that `presubmit-guard doctor` calls. The open deployment has neither."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from presubmit_guard.clock import Clock
from presubmit_guard.doctor.backends import try_firestore, try_indexes, try_redis
from presubmit_guard.doctor.diagnosis import OF_DEPLOYMENT, Check, Diagnosis, skipped, unknown
from presubmit_guard.doctor.last_sweep import LastSweep
from presubmit_guard.doctor.replies import Replies
from presubmit_guard.doctor.round_trip import RoundTrip
from presubmit_guard.fields import InRepo
from presubmit_guard.settings import Mode, Settings
from presubmit_guard.storage.bus import Bus
from presubmit_guard.storage.cache import Cache
from presubmit_guard.storage.store import Store
from presubmit_guard.web.http.access import Role
from presubmit_guard.web.http.route import Call, Route

_LOCAL_PARTS = ("firestore", "redis", "update-topic", "github-topic", "sweep")
_LOCAL_CURE = ("Read the logs in the folder that `presubmit-guard serve` printed, and restart it.",)


class CallerQuery(InRepo, frozen=True, kw_only=True):
    pass


class CallerView(Struct, frozen=True):
    name: str
    role: Literal["reader", "reporter", "planner", "admin"] | None


class CheckDeployment(InRepo, frozen=True, kw_only=True):
    wait_seconds: Annotated[int, Meta(ge=1, le=60, description="For the update function.")] = 30
    api_plans: Annotated[bool, Meta(description="The repository needs no plan file.")] = False


class Diagnoses(Struct, frozen=True):
    checks: list[Diagnosis]


class DoctorRoutes:
    def __init__(
        self, settings: Settings, store: Store, cache: Cache, bus: Bus, clock: Clock
    ) -> None:
        self._settings = settings
        self._store = store
        self._replies = Replies(store, cache, clock)
        self._round_trip = RoundTrip(settings, bus, self._replies, clock)
        self._last_sweep = LastSweep(store, cache, clock)

    def routes(self) -> list[Route]:
        # A reader may not check, since checking writes and spends GitHub's rate limit.
        path = "/api/check-deployment"
        return [
            Route("GET", "/api/public/get-caller", Role.ANYONE, CallerQuery, self.get_caller),
            Route("POST", path, Role.REPORTER, CheckDeployment, self.check_deployment),
        ]

    def get_caller(self, call: Call, query: CallerQuery) -> CallerView:
        """Who the caller is, and their role on the repository if they have one."""
        repo = query.repository(call.default_repo)
        role = max(each for each in Role if call.caller.may(each, repo))
        return CallerView(call.caller.name, role.name.lower() if role else None)  # type: ignore[arg-type]

    def check_deployment(self, call: Call, body: CheckDeployment) -> Diagnoses:
        """Try each part of the deployment, and name the cure for any that fails."""
        repo = body.repository(call.default_repo)
        firestore, redis = try_firestore(self._replies, "HTTP"), try_redis(self._replies, "HTTP")
        indexes = unknown("indexes", "Firestore fails")
        if firestore.is_ok:
            indexes = try_indexes(self._store)
        trip = self._round_trip.run(repo, body.api_plans, body.wait_seconds, firestore, redis)
        found: dict[Check, Diagnosis] = {}
        for each in firestore, indexes, redis, *trip, self._last_sweep.diagnose():
            if each.check not in found or found[each.check].is_ok:  # Either function's failure.
                found[each.check] = self._with_local_cure(each)
        return Diagnoses([found.get(each) or self._skipped(each, repo) for each in OF_DEPLOYMENT])

    def _skipped(self, check: Check, repo: str) -> Diagnosis:
        if not self._settings.github_repos:
            return skipped(check, "no GitHub App is set up")
        cure = f'To guard it on GitHub, add "{repo}" to `repositories` in Terraform\'s `github`.'
        detail = f"{repo} is not among the App's repositories"
        return skipped(check, detail, cure) if check == "app" else skipped(check, detail)

    def _with_local_cure(self, found: Diagnosis) -> Diagnosis:
        is_local = self._settings.mode is Mode.LOCAL and found.check in _LOCAL_PARTS
        return replace(found, cure=_LOCAL_CURE) if is_local and found.result == "failed" else found
