"""Re-runs, overrides and taking those back. Each shows in the guard by the time it returns.

They are written in the jobs' records and then folded like any report. Every command ends by
waking the guard, because only the update function delivers events.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import BadInput, Conflict, GuardError, LostRace
from presubmit_guard.gate.reconcile import Reconciler
from presubmit_guard.gate.wakeups import Wakeups
from presubmit_guard.gate.writer import Writer
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.event import JobRequest
from presubmit_guard.rules.model.guard import PresubmitGuard, Verdict
from presubmit_guard.rules.model.job import Job, Override
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.run import Record
from presubmit_guard.rules.recording import with_override, with_rerun, with_wider_override
from presubmit_guard.rules.text import cut, normal
from presubmit_guard.rules.verdict.facts import Facts
from presubmit_guard.rules.verdict.requests import (
    all_planned,
    check_not_obsolete,
    kept_from_running,
    next_attempt,
    overridden_in_same_runs,
    override_of,
    planned,
    pull_for_the_queue,
    rerun_of,
    to_take_back,
)
from presubmit_guard.storage.grouping import Grouper
from presubmit_guard.storage.guards import Guards, no_guard
from presubmit_guard.storage.store import until_won

T = TypeVar("T")
_Changes = dict[str, Callable[[Job], Job]]  # By the job's name.
_Chosen = list[tuple[JobRule, JobProgress]]


class _JobChanged(GuardError):
    """A result landed after the guard was read, so what to do must be worked out again."""


class Commands:
    def __init__(
        self, reconciler: Reconciler, guards: Guards, writer: Writer, wakeups: Wakeups, clock: Clock
    ) -> None:
        self._reconciler = reconciler
        self._guards = guards
        self._writer = writer
        self._showing = Grouper(self._show_all, clock, enough=None)
        self._wakeups = wakeups
        self._clock = clock

    def rerun_failed_job(self, commit: Commit, name: str) -> JobRequest:
        def choose(guard: PresubmitGuard) -> _Chosen:
            rule, job = planned(guard, name)
            if job.state in (JobState.PASSED, JobState.OVERRIDDEN, JobState.QUARANTINED):
                raise Conflict("job_name", f'"{name}" is {job.state}, so it is not run again')
            return [(rule, job)]

        return self._rerun(commit, choose)[0]

    def rerun_all_failed_jobs(self, commit: Commit) -> list[JobRequest]:
        def choose(guard: PresubmitGuard) -> _Chosen:
            chosen = [
                (rule, job)
                for rule, job in guard.each_job()
                if not rule.allow_failure and (job.state.is_failure or job.awaits_rerun)
            ]
            if not chosen:
                cause = "no required job has failed or awaits its re-run"
                raise BadInput("sha", cause, is_moot=True)
            return chosen

        return self._rerun(commit, choose)

    def override_jobs(
        self,
        commit: Commit,
        names: Sequence[str] | None,
        by: str,
        reason: str,
        *,
        through_queue: bool = False,
        pr: int | None = None,
        with_owed_jobs: bool = False,
    ) -> tuple[list[JobRequest], dict[str, list[str]]]:
        """Without `names`, every required job that has failed. `pr` says whose queue entry
        `through_queue` is for, where the commit heads several pull requests.

        Also gives, by cause, the jobs that are still owed afterwards.
        """
        now = self._clock.now_ms()

        def decide(guard: PresubmitGuard) -> tuple[list[JobRequest], _Changes]:
            pulls = (pull_for_the_queue(guard, pr),) if through_queue else ()
            asked = Override(by, reason, now, through_queue=through_queue, pulls=pulls)
            wanted = guard.failing_jobs() if names is None else list(names)
            wanted += kept_from_running(guard, wanted) if with_owed_jobs else ()
            if not (chosen := all_planned(guard, wanted)):
                raise BadInput("all_failed", "no required job has failed")
            facts = Facts(guard)
            changes: _Changes = {
                normal(rule.name): partial(
                    with_override, override=override_of(facts, rule, job, asked)
                )
                for rule, job in chosen
            }
            return [JobRequest(rule.name, job.attempt) for rule, job in chosen], changes

        done, written = self._change_jobs(commit, decide, is_of_one_job=len(names or ()) == 1)
        lines = [{"job": each.name, "by": by, "reason": reason} for each in done]
        log.info_each("job.overridden", commit, lines)
        guard = self._show(commit, written)
        return done, {
            each.name: owed
            for each in guard.causes
            if (owed := kept_from_running(guard, [each.name]))
        }

    def take_back_overrides(
        self, commit: Commit, names: Sequence[str] | None, by: str, reason: str
    ) -> tuple[dict[str, Override], Verdict]:
        """Without `names`, all of the commit's. Gives each job's entry that takes its override
        back, which is someone else's if they were first."""
        now = self._clock.now_ms()

        def decide(guard: PresubmitGuard) -> tuple[dict[str, Override], _Changes]:
            entries = to_take_back(guard, names)
            new = {
                name: Override(by, reason, now, last.number, last.covers, takes_back=True)
                for name, last in entries.items()
                if not last.takes_back
            }
            return entries | new, {
                normal(name): partial(with_override, override=each) for name, each in new.items()
            }

        done, written = self._change_jobs(commit, decide)
        lines = [{"job": name, "by": each.by, "reason": each.reason} for name, each in done.items()]
        log.info_each("job.override_taken_back", commit, lines)
        return done, self._show(commit, written).verdict

    def refuse_reruns(self, guard: PresubmitGuard, causes: Mapping[str, str]) -> None:
        """Note why CI will not run these jobs again, or they would wait for their deadline."""
        facts, now = Facts(guard), self._clock.now_ms()
        refusals = {
            normal(rule.name): rerun_of(
                facts, rule, job, job.attempt, now, cut(cause, limits.NAME_BYTES)
            )
            for rule, job in guard.each_job()
            if (cause := causes.get(rule.name))
        }
        edits = [(Job(name), partial(with_rerun, rerun=each)) for name, each in refusals.items()]
        self._writer.edit(guard.commit, edits, finished=())

    def _rerun(
        self, commit: Commit, choose: Callable[[PresubmitGuard], _Chosen]
    ) -> list[JobRequest]:
        def decide(guard: PresubmitGuard) -> tuple[list[JobRequest], _Changes]:
            chosen, facts, now = choose(guard), Facts(guard), self._clock.now_ms()
            requests: list[JobRequest] = []
            changes: _Changes = {}
            for rule, job in chosen:
                if not job.state.is_failure:
                    requests.append(JobRequest(rule.name, job.attempt))
                elif number := next_attempt(job):
                    requests.append(JobRequest(rule.name, number))
                    rerun = rerun_of(facts, rule, job, number, now)
                    changes[normal(rule.name)] = partial(with_rerun, rerun=rerun)
            if not requests:
                name = chosen[0][0].name
                raise Conflict("job_name", f'"{name}" has used all {limits.ATTEMPTS} attempts')
            for name, keys in overridden_in_same_runs(guard, facts, [r for r, _ in chosen]).items():
                changes[name] = partial(with_wider_override, keys=keys)
            return requests, changes

        requests, written = self._change_jobs(commit, decide)
        log.info("jobs.rerun", commit, jobs=len(requests))
        self._show(commit, written)
        return requests

    def _change_jobs(
        self,
        commit: Commit,
        decide: Callable[[PresubmitGuard], tuple[T, _Changes]],
        is_of_one_job: bool = False,
    ) -> tuple[T, list[Record]]:
        """Make the changes that `decide` works out from the guard, unless the jobs move on."""

        def write(guard: PresubmitGuard) -> tuple[T, list[Record]]:
            if not guard.is_planned:
                raise no_guard(commit)
            check_not_obsolete(guard)
            answer, changes = decide(guard)
            seen = {r.name: r.revision for r in guard.records or () if isinstance(r, Job)}

            def change(stored: Job) -> Job:
                if stored.revision > seen.get(stored.name, 0):
                    raise _JobChanged
                return changes[stored.name](stored)

            try:
                return answer, self._writer.edit(commit, [(Job(name), change) for name in changes])
            except _JobChanged:
                raise LostRace("the jobs keep changing; try again") from None

        # Without runs, a job depends on its own record alone, and the write checks that one.
        guard = self._guards.require(commit).value if is_of_one_job else None
        if guard and guard.records is not None and not guard.following:
            with suppress(LostRace):
                return write(guard)
        return until_won(self._clock, lambda: write(self._reconciled(commit)))

    def _reconciled(self, commit: Commit, written: Sequence[Record] = ()) -> PresubmitGuard:
        return self._showing.submit((commit, written))

    def _show(self, commit: Commit, written: Sequence[Record]) -> PresubmitGuard:
        guard = self._reconciled(commit, written)
        self._wakeups.wake(commit)
        return guard

    def _show_all(
        self, asked: list[tuple[Commit, Sequence[Record]]]
    ) -> list[PresubmitGuard | Exception]:
        """One reconcile answers all the commands that wait on its guard."""
        guards: dict[Commit, PresubmitGuard | Exception] = {}
        for commit in dict.fromkeys(commit for commit, _ in asked):
            written = [record for each, records in asked if each == commit for record in records]
            try:
                guards[commit] = self._reconciler.update_presubmit_guard(commit, written).value
            except GuardError as error:
                guards[commit] = error
        return [guards[commit] for commit, _ in asked]
