"""Trying Firestore, its indexes and Redis. Of a driver's error, only the kind is shown."""

from presubmit_guard import log
from presubmit_guard.doctor.diagnosis import Diagnosis, failed, ok, skipped, unknown
from presubmit_guard.doctor.replies import Replies
from presubmit_guard.errors import CacheDown, GuardError, Unavailable
from presubmit_guard.storage.indexes import INDEXES, IndexBuilding, NoIndex, query_needing
from presubmit_guard.storage.no_cache import NoRedis
from presubmit_guard.storage.store import Store

_TRIAL = "trial"  # The id of an empty reply, which nobody waits for.
_FIRESTORE_CURES = {
    "PermissionDenied": "Run `terraform apply`, which gives its account roles/datastore.user.",
    "NotFound": "The database is gone. Restore it (docs/restoring.md), or run `terraform apply`.",
}
_OUTAGE = "Look for an outage at https://status.cloud.google.com, and try again."


def cause_of(error: GuardError) -> str:
    """Such as `PermissionDenied`. The log gets the driver's own words."""
    log.warning("doctor.failed", error=error, cause=error.__cause__)
    return type(error.__cause__ or error).__name__


def try_firestore(replies: Replies, function: str) -> Diagnosis:
    try:
        replies.put_in_firestore(_TRIAL, [])
    except Unavailable as error:
        cause = cause_of(error)
        detail = f"the {function} function cannot use Firestore ({cause})"
        return failed("firestore", detail, _FIRESTORE_CURES.get(cause, _OUTAGE))
    return ok("firestore", "read and wrote a document")


def try_redis(replies: Replies, function: str) -> Diagnosis:
    try:
        replies.put_in_redis(_TRIAL, [])
    except NoRedis:
        return skipped("redis", "this deployment does without it")
    except CacheDown as error:
        return failed(
            "redis",
            f"the {function} function cannot use Redis ({cause_of(error)})",
            "A new instance can take a minute to connect. If it lasts, check that Memorystore's",
            "instance is ready, and run `terraform apply` to renew its address and password.",
        )
    return ok("redis", "wrote a key")


def try_indexes(store: Store) -> Diagnosis:
    missing: list[str] = []
    building: list[str] = []
    for index in INDEXES:
        try:
            store.query(query_needing(index))
        except NoIndex as error:
            name = f"{index[0]} ({', '.join(index[1:])})"
            (building if isinstance(error, IndexBuilding) else missing).append(name)
        except Unavailable as error:
            if missing or building:
                break
            return unknown("indexes", f"a query failed ({cause_of(error)})", _OUTAGE)
    problems, cure = [], []
    if missing:
        problems.append(f"missing: {', '.join(missing)}")
        cure.append("Run `terraform apply` from the release that is deployed.")
    if building:
        problems.append(f"still building: {', '.join(building)}")
        cure.append("Wait for the build. `gcloud firestore operations list` shows its progress.")
    if problems:
        return failed("indexes", "; ".join(problems), *cure)
    return ok("indexes", f"a query of each of the {len(INDEXES)} shapes was answered")
