"""Re-runs and overrides. Each shows in the guard by the time it returns.

They are written in the jobs' records and then folded like any report. Every command ends by
waking the guard, because only the update function delivers events.
"""

from collections.abc import Callable, Mapping
from functools import partial

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import BadInput, Conflict, LostRace
from presubmit_guard.gate.ingest import Ingest
from presubmit_guard.gate.reconcile import Reconciler
from presubmit_guard.gate.wakeups import Wakeups
from presubmit_guard.rules import limits
from presubmit_guard.rules.commit import Commit
from presubmit_guard.rules.event import JobRequest
from presubmit_guard.rules.guard import PresubmitGuard
from presubmit_guard.rules.job import Job, Rerun, with_override, with_rerun
from presubmit_guard.rules.plan import JobRule
from presubmit_guard.rules.progress import JobProgress, JobState
from presubmit_guard.rules.requests import (
    check_not_obsolete,
    next_attempt,
    override_of,
    planned,
    rerun_of,
)
from presubmit_guard.rules.text import cut, normal
from presubmit_guard.storage.guards import no_guard
from presubmit_guard.storage.store import until_won

_Chosen = list[tuple[JobRule, JobProgress]]


class _JobChanged(Exception):
    """A result landed after the guard was read, so the choice of jobs must be made again."""


class Commands:
    def __init__(
        self, reconciler: Reconciler, ingest: Ingest, wakeups: Wakeups, clock: Clock
    ) -> None:
        self._reconciler = reconciler
        self._ingest = ingest
        self._wakeups = wakeups
        self._clock = clock

    def rerun_failed_job(self, commit: Commit, name: str) -> JobRequest:
        def choose(guard: PresubmitGuard) -> _Chosen:
            rule, job = planned(guard, name)
            if job.state in (JobState.PASSED, JobState.OVERRIDDEN):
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
                raise BadInput("sha", "no required job has failed or awaits its re-run")
            return chosen

        return self._rerun(commit, choose)

    def override_job(self, commit: Commit, name: str, by: str, reason: str) -> JobRequest:
        guard = self._open_guard(commit)
        rule, job = planned(guard, name)
        override = override_of(guard.facts(), rule, job, by, reason, self._clock.now_ms())
        self._ingest.edit(commit, [(Job(normal(name)), partial(with_override, override=override))])
        log.info("job.overridden", commit, job=name, by=by, reason=reason)
        self._show(commit)
        return JobRequest(name, job.attempt)

    def refuse_reruns(self, guard: PresubmitGuard, causes: Mapping[str, str]) -> None:
        """Note why CI will not run these jobs again, or they would wait for their deadline."""
        facts, now = guard.facts(), self._clock.now_ms()
        refusals = {
            normal(rule.name): rerun_of(
                facts, rule, job, job.attempt, now, cut(cause, limits.NAME_BYTES)
            )
            for rule, job in guard.each_job()
            if (cause := causes.get(rule.name))
        }
        edits = [(Job(name), partial(with_rerun, rerun=each)) for name, each in refusals.items()]
        self._ingest.edit(guard.commit, edits)
        self._wakeups.wake(guard.commit)

    def _rerun(
        self, commit: Commit, choose: Callable[[PresubmitGuard], _Chosen]
    ) -> list[JobRequest]:
        def attempt() -> list[JobRequest]:
            guard = self._open_guard(commit)
            chosen, facts, now = choose(guard), guard.facts(), self._clock.now_ms()
            seen = {record.key: record.revision for record in guard.records or ()}

            def request(rerun: Rerun, stored: Job) -> Job:
                if stored.revision > seen.get(stored.key, 0):
                    raise _JobChanged
                return with_rerun(stored, rerun)

            requests, edits = [], []
            for rule, job in chosen:
                if not job.state.is_failure:
                    requests.append(JobRequest(rule.name, job.attempt))
                elif number := next_attempt(job):
                    requests.append(JobRequest(rule.name, number))
                    rerun = rerun_of(facts, rule, job, number, now)
                    edits.append((Job(normal(rule.name)), partial(request, rerun)))
            if not requests:
                name = chosen[0][0].name
                raise Conflict("job_name", f'"{name}" has used all {limits.ATTEMPTS} attempts')
            try:
                self._ingest.edit(commit, edits)
            except _JobChanged:
                raise LostRace("the jobs keep changing; try again") from None
            return requests

        requests = until_won(self._clock, attempt)
        log.info("jobs.rerun", commit, jobs=len(requests))
        self._show(commit)
        return requests

    def _open_guard(self, commit: Commit) -> PresubmitGuard:
        guard = self._reconciler.update_presubmit_guard(commit).value
        if not guard.is_planned:
            raise no_guard(commit)
        check_not_obsolete(guard)
        return guard

    def _show(self, commit: Commit) -> None:
        self._reconciler.update_presubmit_guard(commit)
        self._wakeups.wake(commit)
