"""Which attempts a re-run or an override applies to, and which overrides can be taken back. Also
which failing workflows are still awaited on a pull request's next head."""

from collections.abc import Collection, Sequence
from itertools import chain

from msgspec.structs import replace

from presubmit_guard.errors import Conflict, NoJob
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.job import Override, Rerun, key_of
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.run import Run, attempt_ref
from presubmit_guard.rules.model.standing import Outcome, Standing
from presubmit_guard.rules.text import fingerprint, normal
from presubmit_guard.rules.verdict.causes import excused_jobs
from presubmit_guard.rules.verdict.excuses import is_about, override_of_standing
from presubmit_guard.rules.verdict.facts import Facts
from presubmit_guard.rules.verdict.retries import counted


def planned(guard: PresubmitGuard, name: str) -> tuple[JobRule, JobProgress]:
    return all_planned(guard, [name])[0]


def all_planned(guard: PresubmitGuard, names: Sequence[str]) -> list[tuple[JobRule, JobProgress]]:
    jobs = {normal(rule.name): (rule, job) for rule, job in guard.each_job()}
    if unknown := [name for name in names if normal(name) not in jobs]:
        raise NoJob("job_name", f'"{unknown[0]}" is not in the plan of {guard.commit.sha}')
    return [jobs[name] for name in dict.fromkeys(map(normal, names))]


def check_not_obsolete(guard: PresubmitGuard) -> None:
    if guard.is_obsolete:
        raise Conflict("sha", "is obsolete: it heads no open pull request and no merge group")


def next_attempt(job: JobProgress) -> int | None:
    """The next attempt's number, or None past `limits.ATTEMPTS`."""
    number = max(job.attempt, job.requested) + 1
    return number if number <= limits.ATTEMPTS else None


def rerun_of(
    facts: Facts, rule: JobRule, job: JobProgress, number: int, now: int, refusal: str | None = None
) -> Rerun:
    repeats: list[int] = []
    beside: list[int] = []
    for each in counted(facts.standings(rule), job.retries):
        needs_no_rerun = each.passes(rule.allow_skip) or not (
            each.is_final or job.state.is_timeout or job.is_unreported
        )
        if needs_no_rerun:
            beside.append(each.key)
        else:
            repeats += _keys_through(each, number - 1)
    return Rerun(number, now, tuple(repeats), tuple(beside), refusal)


def override_of(facts: Facts, rule: JobRule, job: JobProgress, asked: Override) -> Override:
    """It covers the job's latest attempt in each lane, and one that has been asked for."""
    covers: list[int] = []
    covers_next_run, standings = False, counted(facts.standings(rule), job.retries)
    for each in standings:
        is_awaited = job.is_unreported and not each.passes(rule.allow_skip)
        covers += _keys_through(each, job.attempt if is_awaited else 0)
        if is_awaited and (run := facts.runs.get(each.run_id or 0)):
            covers.append(_key_of_next(run, each))
        covers_next_run |= is_awaited and not each.run_id
    return replace(
        asked,
        number=job.attempt,
        covers=tuple(covers),
        covers_next_run=covers_next_run,
        kept_by=_causes_of(standings)[: limits.CAUSES],
    )


def _causes_of(standings: Sequence[Standing]) -> tuple[int, ...]:
    return tuple(sorted({fingerprint(normal(name)) for each in standings for name in each.causes}))


def overridden_in_same_runs(
    guard: PresubmitGuard, facts: Facts, repeated: Collection[JobRule]
) -> dict[str, tuple[int, ...]]:
    """Re-running `repeated` may also re-run overridden jobs of the same run. Returns each such
    job's next attempt keys, so that its override can be extended to them."""
    runs = {each.run_id for rule in repeated for each in facts.standings(rule)}
    found = {
        normal(rule.name): tuple(
            _key_of_next(facts.runs[each.run_id], each)
            for each in facts.standings(rule)
            if each.run_id and each.run_id in runs
            if override_of_standing(facts.job(rule.name), each)
        )
        for rule, job in guard.each_job()
        if job.state is JobState.OVERRIDDEN
    }
    return {name: keys for name, keys in found.items() if keys}


def pull_for_the_queue(guard: PresubmitGuard, pr: int | None) -> int:
    """The pull request whose merge group `--through-queue` covers: `pr`, or else the guard's."""
    live = [each.pr for each in guard.proposals if each.pr and each.live]
    if not live or (pr and pr not in live):
        raise Conflict("through_queue", "needs a pull request that the GitHub App follows")
    return pr or (guard.plan.pr if guard.plan.pr in live else None) or live[0]


def to_take_back(guard: PresubmitGuard, names: Sequence[str] | None) -> dict[str, Override]:
    """The overrides to take back, by job name, or every job's if `names` is None. Raises `Conflict`
    if a named job has none."""
    found = overrides_of(guard, names)
    if names is None:
        if not found:
            raise _nothing_to_take_back(guard, "all", "this commit", bool(guard.queue_overrides))
        return {name: last for name, last in found.items() if not last.takes_back} or found
    known = set(map(normal, found))
    if name := next((each for each in names if normal(each) not in known), None):
        if normal(name) in Facts(guard).last_overrides():
            raise Conflict("job_names", f'the override of "{name}" ended with its next attempt')
        is_from_its_pull = planned(guard, name)[1].override is not None
        raise _nothing_to_take_back(guard, "job_names", f'"{name}"', is_from_its_pull)
    return found


def overrides_of(guard: PresubmitGuard, names: Sequence[str] | None) -> dict[str, Override]:
    """The last override of each of these jobs, or of every job if `names` is None.

    An override that no longer covers the job's current attempt is left out. If one was already
    taken back, its `takes_back` entry is returned, so that asking twice is no error.

    Taking back the override of `build` also takes back that of a `test` which it kept from running.
    Otherwise a re-run would run `test`, and its override would hide whatever it reports.
    """
    facts = Facts(guard)
    rules = {normal(rule.name): (rule, job) for rule, job in guard.each_job()}

    def standings(name: str) -> Sequence[Standing]:
        rule, job = rules[name]
        return counted(facts.standings(rule), job.retries)

    current = {
        name: last
        for name, last in facts.last_overrides().items()
        # A merge group may rely on it after the job has run again, or has left the plan.
        if last.takes_back
        or last.through_queue
        or name not in rules
        or any(is_about(last, each) for each in standings(name))
    }
    asked = current if names is None else dict.fromkeys(map(normal, names))
    causes = dict.fromkeys(name for name in asked if name in current)
    taken = set(map(fingerprint, causes))
    kept = [
        name
        for name, last in current.items()
        if name not in causes and not last.takes_back
        if taken.intersection(last.kept_by + (_causes_of(standings(name)) if name in rules else ()))
    ]
    return {rules[n][0].name if n in rules else n: current[n] for n in (*causes, *kept)}


def _nothing_to_take_back(
    guard: PresubmitGuard, field: str, what: str, is_from_its_pull: bool
) -> Conflict:
    if is_from_its_pull:
        there = f"pull request #{guard.queue_entry}"
        return Conflict(field, f"{what} has no override but that of {there}; take it back there")
    return Conflict(field, f"{what} has no override to take back")


def kept_from_running(guard: PresubmitGuard, names: Collection[str]) -> list[str]:
    """The jobs that are owed because of these."""
    wanted, jobs = set(map(normal, names)), [rule.name for rule, _ in guard.each_job()]
    causes = (each for each in guard.causes if normal(each.name) in wanted)
    return [jobs[at] for each in causes for at in each.kept_from_running]


def _key_of_next(run: Run, standing: Standing) -> int:
    return key_of(standing.lane, attempt_ref(run.id, run.latest.number + 1))


def _keys_through(standing: Standing, attempt: int) -> list[int]:
    """The keys of this standing, and of the numbered attempts after it up to `attempt`."""
    if not standing.is_numbered:
        return [standing.key]
    numbers = range(standing.tries, max(attempt, standing.tries) + 1)
    return [key_of(standing.lane, number) for number in numbers]


def left_failing(guard: PresubmitGuard) -> set[str]:
    """The paths of the workflows that a push must not erase: those with a failure that is not
    excused, and those that were already awaited for an earlier head's failure."""
    facts, excused = Facts(guard), excused_jobs(guard)
    left = {
        each.path for d in guard.plan.discoveries for each in d.expectations if each.restarted_by
    }
    return {
        each.lane.workflow
        for rule in chain(guard.plan.rules(), facts.discovered_rules())
        if not (rule.allow_failure or rule.name in excused)
        for each in facts.standings(rule)
        if not (each.causes or each.echoes)
        if each.outcome is Outcome.FAILED or (each.lane.workflow in left and not each.passes(True))
    }
