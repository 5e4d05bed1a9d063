"""The product with one of its safeguards taken out. Each function takes a `MonkeyPatch`."""

import msgspec
from greenlet import getcurrent
from msgspec.structs import replace

from presubmit_guard.gate import snapshot
from presubmit_guard.gate.look import GuardLook
from presubmit_guard.gate.reconcile import Reconciler
from presubmit_guard.gate.removal import Removal
from presubmit_guard.gate.sweep import Sweep
from presubmit_guard.integrations.github.app import GitHubApp
from presubmit_guard.local.memory import MemoryStore
from presubmit_guard.rules.model.deferral import Deferral
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.verdict import one_job, retries, stages
from presubmit_guard.rules.verdict.discovered import Discovered
from presubmit_guard.rules.verdict.excuses import is_about
from presubmit_guard.rules.verdict.quarantine import Quarantines
from presubmit_guard.rules.verdict.retries import Budget
from presubmit_guard.storage.bus import Message
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.store import Versioned, Write
from presubmit_guard.tasks import cache
from tests.simulation.deployment import Deployment


def without_the_precondition(patch):
    commit = MemoryStore.commit

    def overwrite(store, writes, **options):
        def unconditional(write):
            found = store.get(write.collection, [write.id]).documents.get(write.id)
            return replace(write, version=found and found.version)

        of_guard = writes[0].collection == "guards"
        return commit(store, [*map(unconditional, writes)] if of_guard else writes, **options)

    patch.setattr(MemoryStore, "commit", overwrite)


def without_the_sum_check(patch):
    patch.setattr(snapshot, "accounts_for_all", lambda folded, stored: True)


def without_the_job_sweep(patch):
    patch.setattr(Sweep, "_check_records", lambda sweep: 0)


def without_stored_events(patch):
    """Each is published straight after its write, and forgotten."""
    write = Reconciler.write

    def write_then_publish(reconciler, guard, version, read_time, events, *more):
        guard = replace(guard, delivered=guard.sequence)
        written = write(reconciler, guard, version, read_time, events, *more)
        seed, messages = Deployment.current, [Message(msgspec.json.encode(e)) for e in events]
        seed.faults.bus_call("publish", seed.settings.events_topic, messages)
        return written

    patch.setattr(Reconciler, "write", write_then_publish)


def without_the_trust_check(patch):
    patch.setattr(cache, "is_trusted", lambda checked, now: True)


def without_confirming_a_settled_verdict(patch):
    patch.setattr(GuardLook, "current", property(lambda look: look.stored))


def with_no_commit_ever_obsolete(patch):
    patch.setattr(PresubmitGuard, "is_obsolete", False)


def with_no_workflow_awaited(patch):
    patch.setattr(Discovered, "_add_awaited_workflows", lambda *about: None)


def with_no_quarantine_expiring(patch):
    starting = Quarantines.starting
    patch.setattr(
        Quarantines, "starting", lambda q, new, *more: starting(q, replace(new, until=2**47), *more)
    )


def with_never_quarantine_ignored(patch):
    advance = stages.advance
    patch.setattr(
        stages, "advance", lambda rule, *more: advance(replace(rule, never_quarantine=False), *more)
    )


def with_no_guard_woken_by_a_quarantine(patch):
    patch.setattr(Guards, "failing", lambda guards, repo, now: [])


def with_a_use_ending_with_its_quarantine(patch):
    advance = stages.advance
    patch.setattr(
        stages, "advance", lambda rule, old, *more: advance(rule, replace(old, excuse=None), *more)
    )


def without_the_retry_budget(patch):
    patch.setattr(Budget, "grants", lambda budget, name, after: True)


def with_retry_on_ignored(patch):
    has_a_retry = retries.has_a_retry
    patch.setattr(
        retries,
        "has_a_retry",
        lambda rule, *more: has_a_retry(replace(rule, retry_on="any"), *more),
    )


def with_a_plan_leaving_a_removal_half_done(patch):
    finish = Removal.finish

    def only_in_a_sweep(removal, stored):
        if getcurrent().function == "update":
            finish(removal, stored)

    patch.setattr(Removal, "finish", only_in_a_sweep)


def with_a_removal_leaving_no_blank_guard(patch):
    write = Guards.write

    def delete_in_place_of_the_blank(guards, guard, version, beside=()):
        if not (beside and guard.is_blank and guard.removing_up_to is None):
            return write(guards, guard, version, beside)
        guards._store.commit([Write("guards", guard.commit.key, None, version), *beside])
        return Versioned(guard, None)

    patch.setattr(Guards, "write", delete_in_place_of_the_blank)


def with_an_open_pull_request_not_kept(patch):
    patch.setattr(GitHubApp, "heads_a_pull_request", lambda app, guard: False)


def with_a_take_back_ignored(patch):
    def any_last_entry(job, standing):
        last = job and job.last_override
        return last if last and is_about(last, standing) else None

    patch.setattr(one_job, "override_of_standing", any_last_entry)


def with_no_job_watched(patch):
    covers = Deferral.covers
    patch.setattr(Deferral, "covers", lambda old, told: covers(replace(old, watched=()), told))


def without_the_list_of_a_named_job(patch):
    patch.setattr(stages, "unlisted_passes", lambda facts: {})
