"""Which failures a guard explains, and which logs must be read for that or for a pattern."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from msgspec.structs import replace

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.guard import Following, PresubmitGuard
from presubmit_guard.rules.model.progress import JobState
from presubmit_guard.rules.model.reason import Explained, WantedLog
from presubmit_guard.rules.model.standing import Standing, Wait
from presubmit_guard.rules.verdict.facts import Facts

_MOST_AT_ONCE = 100


def explained(guard: PresubmitGuard, facts: Facts) -> tuple[Explained, ...]:
    found, room = [], limits.EXCERPTS_IN_GUARD_BYTES
    excused = (  # For their hints.
        (name, failure)
        for name, job in guard.required_jobs()
        if job.state is JobState.QUARANTINED
        for failure in facts.failures_of(name)[:1]
    )
    for name, failure in islice(chain(_causes(guard, facts), excused), limits.TEXTS_IN_GUARD):
        reason = max((each.reason for each in failure.failures), key=lambda r: bool(r.excerpt))
        if (room := room - len((reason.excerpt or "").encode())) < 0:
            break
        if reason.step or reason.excerpt:
            found.append(Explained(name, reason, failure.run_id is not None))
    return tuple(found)


def with_wanted_logs(old: Following, guard: PresubmitGuard, facts: Facts, now: int) -> Following:
    """All that a pattern must be matched against, and a few more for people to read."""
    if not facts.runs or (guard.is_obsolete and not guard.is_merge_group):
        return replace(old, wanted_logs=())
    undecided = (rule for rule, job in guard.each_job() if job.wait is Wait.LOG)
    wanted = _unread((e for rule in undecided for e in facts.standings(rule)), with_earlier=True)
    # A failure that is retried or excused is read too, to compare later ones with. But only until
    # half of the commit's reads are spent: the rest are for the failures that will count.
    forgiven = (
        failure
        for name, job in guard.required_jobs()
        if job.awaits_rerun or job.state is JobState.QUARANTINED
        for failure in facts.failures_of(name)
    )
    spent = dict.fromkeys(old.logs_spent)
    for failures, share in (
        ((failure for _, failure in _causes(guard, facts)), limits.LOGS_PER_COMMIT),
        (forgiven, limits.LOGS_PER_COMMIT // 2),
    ):
        for id, log in _unread(each for each in failures if each.is_excusable).items():
            if id not in wanted and (id in spent or len(spent) < share):
                wanted[id], spent[id] = log, None
    known = {each.id: each for each in old.wanted_logs}
    logs = (known.get(id) or replace(log, since=now) for id, log in wanted.items())
    return replace(old, wanted_logs=tuple(islice(logs, _MOST_AT_ONCE)), logs_spent=tuple(spent))


def _causes(guard: PresubmitGuard, facts: Facts) -> Iterator[tuple[str, Standing]]:
    """Each job that failed by itself and is why the guard fails, with the failure that counts."""
    keys = {name: job.key for name, job in guard.required_jobs() if job.state is JobState.FAILED}
    for name in dict.fromkeys([*keys, *(each.name for each in guard.causes)]):
        if failures := facts.failures_of(name):
            yield name, max(failures, key=lambda each: each.key == keys.get(name))


def _unread(standings: Iterable[Standing], with_earlier: bool = False) -> dict[int, WantedLog]:
    return {
        each.id: WantedLog(each.run_id, each.name_in_run, each.id)
        for standing in standings
        for each in (standing.uncleared if with_earlier else standing.failures)
        if each.is_unread and each.run_id and isinstance(each.id, int)
    }
