import msgspec
import pytest
from greenlet import getcurrent
from msgspec.structs import replace
from presubmit_guard.rules.actions.needs import Needs
from presubmit_guard.rules.verdict.progress import Allowance

from presubmit_guard.gate import snapshot
from presubmit_guard.gate.reconcile import Reconciler
from presubmit_guard.gate.removal import Removal
from presubmit_guard.gate.sweep import Sweep
from presubmit_guard.integrations.github.app import GitHubApp
from presubmit_guard.local.memory import MemoryStore
from presubmit_guard.rules.actions import lane
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.verdict import facts, fold
from presubmit_guard.rules.verdict.discovered import Discovered
from presubmit_guard.rules.verdict.quarantine import Quarantines
from presubmit_guard.storage.bus import Message
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.store import Versioned, Write
from presubmit_guard.tasks import cache
from tests.simulation.deployment import Deployment
from tests.simulation.run import KINDS, describe, kind_of, simulate


@pytest.mark.parametrize("kind", KINDS)
def test_the_promises_hold(kind):
    endings = []
    for seed in range(600):
        if kind_of(seed) == kind:
            outcome = simulate(seed)
            assert outcome.violation is None, describe(seed, outcome)
            endings.append(outcome.ending)
    # An oracle that accepted anything, or only ever wanted one verdict, would prove little.
    share = {each: endings.count(each) / len(endings) for each in ("green", "red", "either")}
    assert min(share["green"], share["red"]) > 0.25 > 2 * share["either"]


@pytest.mark.parametrize("seed", [6, 8, 9, 10], ids=kind_of)
def test_a_seed_gives_one_trace(seed):
    first, other = simulate(seed), simulate(seed + 3)
    assert simulate(seed) == first != other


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
    current = Reconciler.current

    def as_stored(reconciler, commit):
        current(reconciler, commit)  # It refuses a commit that has no plan.
        return reconciler._guards.require(commit)

    patch.setattr(Reconciler, "current", as_stored)


def with_a_pass_crossing_lanes(patch):
    across_lanes = facts.across_lanes

    def any_pass(standings):
        return [each for each in standings if each.status.always_passes] or across_lanes(standings)

    patch.setattr(facts, "across_lanes", any_pass)


def with_a_skip_replacing_a_result(patch):
    patch.setattr(lane, "_skip_replaces", lambda *results: True)


def with_no_skip_put_down_to_a_failure(patch):
    patch.setattr(Needs, "may_need", lambda needs, job, other: False)


def with_no_commit_ever_obsolete(patch):
    patch.setattr(PresubmitGuard, "is_obsolete", False)


def with_no_workflow_awaited(patch):
    patch.setattr(Discovered, "_unmet", lambda *about: None)


def with_no_quarantine_expiring(patch):
    starting = Quarantines.starting
    patch.setattr(Quarantines, "starting", lambda q, new: starting(q, replace(new, until=2**47)))


def with_never_quarantine_ignored(patch):
    advance = fold.advance
    patch.setattr(
        fold, "advance", lambda rule, *more: advance(replace(rule, never_quarantine=False), *more)
    )


def with_no_guard_woken_by_a_quarantine(patch):
    patch.setattr(Guards, "failing", lambda guards, repo, now: [])


def with_a_use_ending_with_its_quarantine(patch):
    advance = fold.advance
    patch.setattr(
        fold, "advance", lambda rule, old, *more: advance(rule, replace(old, excuse=None), *more)
    )


def without_the_retry_budget(patch):
    patch.setattr(Allowance, "grants", lambda allowance, name, after: True)


def with_retry_on_ignored(patch):
    patch.setattr(JobRule, "retries", lambda rule, standing: True)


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


@pytest.mark.parametrize(
    ("remove", "kind", "first", "complaints"),
    [
        (without_the_precondition, "API", 7, ("1:", "4:")),
        (without_the_sum_check, "API", 282, ("1:", "2:")),
        (without_the_job_sweep, "API", 84, ("2:",)),
        (without_stored_events, "API", 15, ("4:",)),
        (without_the_trust_check, "API", 33, ("7:",)),
        (without_confirming_a_settled_verdict, "API", 291, ("1: passed was served",)),
        (with_a_pass_crossing_lanes, "GitHub", 8, ("green:",)),
        (with_a_skip_replacing_a_result, "GitHub", 110, ("green:",)),
        (with_no_skip_put_down_to_a_failure, "GitHub", 401, ("green:",)),
        (with_no_commit_ever_obsolete, "GitHub", 206, ("rerun: an obsolete",)),
        (with_no_workflow_awaited, "story", 46, ("green:",)),
        (with_no_quarantine_expiring, "API", 30, ("1: passed", "2: the guard is behind")),
        (with_no_quarantine_expiring, "GitHub", 188, ("green:",)),
        (with_never_quarantine_ignored, "API", 159, ("1: passed", "2: the guard is behind")),
        (with_never_quarantine_ignored, "GitHub", 143, ("green:",)),
        (with_no_guard_woken_by_a_quarantine, "API", 274, ("2: the guard is behind",)),
        (with_no_guard_woken_by_a_quarantine, "story", 514, ("check:",)),
        (with_a_use_ending_with_its_quarantine, "API", 273, ("2: the guard is behind",)),
        (without_the_retry_budget, "API", 120, ("rerun:",)),
        (without_the_retry_budget, "GitHub", 53, ("rerun: the retry",)),
        (with_retry_on_ignored, "API", 411, ("rerun:",)),
        (with_retry_on_ignored, "GitHub", 182, ("rerun: nobody",)),
        (with_a_plan_leaving_a_removal_half_done, "removal", 369, ("removal: the guard rests",)),
        (with_a_removal_leaving_no_blank_guard, "removal", 0, ("4: one id",)),
        (with_an_open_pull_request_not_kept, "GitHub", 20, ("removal: an open",)),
    ],
)
def test_removing_a_safeguard_breaks_a_promise(remove, kind, first, complaints):
    """`first` is a seed that is known to catch it. If a change moves that, the search goes on."""
    for seed in (each for each in range(first, first + 3000) if kind_of(each) == kind):
        with pytest.MonkeyPatch.context() as patch:
            remove(patch)
            violation = (simulate(seed).violation or "").removeprefix("promise ")
        if violation.startswith(complaints) and simulate(seed).violation is None:
            return
    pytest.fail("no seed noticed")
