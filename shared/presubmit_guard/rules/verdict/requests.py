"""What a re-run or an override applies to, and which runs must be repeated for the re-runs."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.errors import Conflict, NoJob
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.job import ACTIONS, Override, Rerun, key_of
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.proposal import MERGE_GROUP, counts
from presubmit_guard.rules.model.run import Phase, Run, RunExecution, attempt_ref, readings
from presubmit_guard.rules.model.standing import Standing, Why
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import fingerprint, normal
from presubmit_guard.rules.verdict.facts import Facts
from presubmit_guard.rules.verdict.pardon import is_excused
from presubmit_guard.rules.verdict.progress import JobProgress, counted, keys_through

NO_RUN_TO_REPEAT = "its workflow never started, so there is no run to repeat: push, or override it"
_AFTER_CANCELLATION_MS = 60_000


class Repeat(Struct):
    """An Actions run with jobs that await their next attempt."""

    run: Run
    jobs: dict[str, Standing]
    executions: list[
        RunExecution
    ]  # Theirs in the run's latest attempt, where they have not passed.
    is_requested: bool = False  # By a person, and not by `max_attempts`.

    has_others: bool = False  # Its latest attempt has further jobs that went wrong.
    is_crowded: bool = False  # Another run of its file is under way.

    @property
    def may_start(self) -> bool:
        """A re-run enters its concurrency group again, where it could cancel another run."""
        is_sealed = self.run.attempts[-1].phase is Phase.SEALED
        return is_sealed and (self.is_requested or not self.is_crowded)

    @property
    def not_before(self) -> int:
        """A push cancels the old head's run, and GitHub may be slow to tell of the push. Repeating
        that run would cancel the new head's in turn."""
        last = self.run.attempts[-1]
        is_suspect = last.conclusion is Status.CANCELLED and not self.is_requested
        return last.updated + _AFTER_CANCELLATION_MS if is_suspect else 0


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
    """None if the job has used all of them."""
    number = max(job.attempt, job.requested) + 1
    return number if number <= limits.ATTEMPTS else None


def rerun_of(
    facts: Facts, rule: JobRule, job: JobProgress, number: int, now: int, refusal: str | None = None
) -> Rerun:
    repeats: list[int] = []
    beside: list[int] = []
    for each in _standings(facts, rule, job):
        is_sound = each.passes(rule.allow_skip) or not (
            each.status.is_final or job.state.is_timeout or job.is_unreported
        )
        if is_sound:
            beside.append(each.key)
        else:
            repeats += keys_through(each, number - 1)
    return Rerun(number, now, tuple(repeats), tuple(beside), refusal)


def override_of(facts: Facts, rule: JobRule, job: JobProgress, asked: Override) -> Override:
    """It covers the job's latest attempt in each lane, and one that has been asked for."""
    covers: list[int] = []
    covers_next_run = False
    for each in _standings(facts, rule, job):
        is_awaited = job.is_unreported and not each.passes(rule.allow_skip)
        covers += keys_through(each, job.attempt if is_awaited else 0)
        if is_awaited and (run := facts.runs.get(each.run_id or 0)):
            covers.append(key_of(each.lane, attempt_ref(run.id, run.attempts[-1].number + 1)))
        covers_next_run |= is_awaited and not each.run_id
    return replace(asked, number=job.attempt, covers=tuple(covers), covers_next_run=covers_next_run)


def to_carry(guard: PresubmitGuard) -> tuple[Override, ...]:
    """A pull request's overrides that go through the queue, each with the names that it covers."""
    names: dict[Override, list[int]] = {}
    for rule, job in guard.each_job():
        if job.override and job.override.through_queue:
            names.setdefault(job.override, []).append(fingerprint(normal(rule.name)))
    found = (replace(each, covers=tuple(covers)) for each, covers in names.items())
    return tuple(found)


def runs_to_repeat(guard: PresubmitGuard, facts: Facts) -> dict[int, Repeat]:
    repeats: dict[int, Repeat] = {}
    for rule, job in guard.each_job() if facts.runs else ():
        if not job.awaits_rerun:
            continue
        record = facts.job(rule.name)
        covered = record.overrides[-1].covers if record and record.overrides else ()
        asked = record.reruns[-1].repeats if record and record.reruns else ()
        for each in _standings(facts, rule, job):
            is_open = each.passes(rule.allow_skip) or not each.status.is_final
            is_excused_now = job.excuse is not None and is_excused(each, job.excuse)
            is_owed = each.key in asked or (each.is_retryable and not is_excused_now)
            if (
                (run := facts.runs.get(each.run_id or 0))
                and is_owed
                and not (is_open or each.key in covered)
            ):
                repeat = repeats.setdefault(run.id, Repeat(run, {}, []))
                repeat.jobs[rule.name] = each
                repeat.is_requested |= each.key in asked
                repeat.executions += _not_passed(facts, run, rule.name)
    running = {run.file for run in facts.runs.values() if run.attempts[-1].phase is Phase.RUNNING}
    for repeat in repeats.values():
        number, owed = repeat.run.attempts[-1].number, set(repeat.executions)
        repeat.is_crowded = repeat.run.file in running
        repeat.has_others = any(
            each.attempt == number and each.status.rank > Status.SKIPPED.rank and each not in owed
            for job in facts.run_jobs[repeat.run.id].values()
            for each in job.executions
        )
    return repeats


def awaited_without_a_run(guard: PresubmitGuard, facts: Facts) -> list[str]:
    """The jobs that await a re-run although nothing of them has ever been heard."""
    return [
        rule.name
        for rule, job in guard.each_job()
        if job.awaits_rerun and not facts.standings(rule)
    ]


def unrepeatable(guard: PresubmitGuard, facts: Facts) -> dict[str, str]:
    """The discovered jobs that await a re-run which nobody will start, each with the cause."""
    causes = {}
    for rule, job in guard.each_job():
        for each in _standings(facts, rule, job) if job.awaits_rerun else ():
            if each.lane.is_check and not each.passes(rule.allow_skip):
                causes[rule.name] = "it belongs to another system, so run it again there"
            elif each.lane.source == ACTIONS and each.run_id is None:
                causes[rule.name] = NO_RUN_TO_REPEAT
    return causes


def overdue_workflows(guard: PresubmitGuard, now: int) -> list[str]:
    """The paths of those that should have started by now, with no cause known."""
    return [
        rule.name
        for rule, job in guard.each_job()
        if job.has(Why.NOT_STARTED) and (job.deadline(rule) or now + 1) <= now
    ]


def runs_to_cancel(guard: PresubmitGuard) -> list[Run]:
    """Only those that tested a proposal, and not while GitHub's word is in doubt. A deployment, a
    push to a guarded branch and a run that closing the pull request started may be a release."""
    in_doubt = guard.following is not None and guard.following.poll_at is not None
    if not (guard.plan.cancel_obsolete and guard.is_obsolete) or in_doubt:
        return []

    def tested_a_proposal(run: Run) -> bool:
        own = [each for each in guard.proposals if each.head == run.branch]
        is_push = run.event == "push" and run.branch not in guard.plan.guarded_heads
        is_test = is_push or run.event.startswith("pull_request") or run.event == MERGE_GROUP
        was_open = bool(own) and all(not each.closed or run.created < each.closed for each in own)
        return is_test and was_open and counts(run, guard.proposals, ())

    runs = {a.run.id: a.run for lane in guard.facts().planned_lanes for a in lane.attempts}
    return [r for r in runs.values() if r.attempts[-1].phase < Phase.ENDED and tested_a_proposal(r)]


def _standings(facts: Facts, rule: JobRule, job: JobProgress) -> Sequence[Standing]:
    return counted(facts.standings(rule), job.retries)


def _not_passed(facts: Facts, run: Run, name: str) -> list[RunExecution]:
    jobs = (facts.run_jobs[run.id].get(job) for _, job in readings(normal(name)))
    return [
        each
        for job in jobs
        for each in (job.executions if job else ())
        if each.attempt == run.attempts[-1].number and each.status.rank >= Status.SKIPPED.rank
    ]
