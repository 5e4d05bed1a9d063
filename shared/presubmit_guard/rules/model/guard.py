"""The guard: a commit's plan in force, how far each job has come, and the verdict."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import chain

from msgspec.structs import replace

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.deferral import NO_DEFERRAL, Deferral
from presubmit_guard.rules.model.job import Override
from presubmit_guard.rules.model.note import Why
from presubmit_guard.rules.model.plan import LOG_WAIT_MS, JobRule, Plan, Stage
from presubmit_guard.rules.model.progress import FAILURES, JobProgress, JobState
from presubmit_guard.rules.model.proposal import Proposal, in_force
from presubmit_guard.rules.model.reason import Explained, WantedLog
from presubmit_guard.rules.model.run import Record
from presubmit_guard.rules.model.standing import Wait
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.model.stored import Stored
from presubmit_guard.rules.text import digest, normal
from presubmit_guard.rules.units import DAY_MS, HOUR_MS, MINUTE_MS

_QUIET_MS = 2 * MINUTE_MS, HOUR_MS  # The least and the most between polls of a quiet guard.
# The most where only a person is awaited. There can be thousands of such pull requests.
_IDLE_MS = DAY_MS
_LONGEST_WATCH_MS = limits.TIMEOUT_MINUTES * MINUTE_MS + DAY_MS
_LOG_PAUSES_MS = 30_000, 3 * HOUR_MS  # The least and the most.
_LAG_POLL_MS = 30_000
NO_PLAN = Plan()


class Verdict(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"


class StageState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"


class StageProgress(Stored, frozen=True, kw_only=True):
    state: StageState = StageState.WAITING
    jobs: tuple[JobProgress, ...] = ()  # One for each of the stage's rules, in their order.
    since: int | None = None  # When the missing list of jobs began to be awaited.
    started: int | None = None  # When `stage.started` was recorded, which happens once.

    def each_job(self, stage: Stage) -> Iterator[tuple[JobRule, JobProgress]]:
        return zip(stage.jobs or (), self.jobs, strict=True)


class Following(Stored, frozen=True, kw_only=True):
    """The state of the follow-up with GitHub: when to write the check, poll and send re-runs."""

    due: int | None = None  # When to next write the check or send a re-run.
    # Rises with each new piece of work. A follow-up clears `due` only if this has not changed.
    news: int = 0
    to_repeat: int = 0  # A fingerprint of the ended runs that await a re-run.
    # Webhooks get lost, so a verdict is shown only after a poll. `doubts` counts the requests for a
    # poll, and `doubts_cleared` those that a poll has answered.
    doubts: int = 0
    doubts_cleared: int = 0
    polled: int = 0  # When the last poll that was answered began.
    # The system's answers may be behind its webhooks, so it is asked again up to this time.
    lag_until: int | None = None
    # How many pull request and merge group runs there are. A rise may mean a new proposal whose
    # webhook was lost.
    proposing_runs: int = 0
    awaits_a_run: bool = False
    wanted_logs: tuple[WantedLog, ...] = ()
    logs_spent: tuple[int, ...] = ()  # The ids of those that count towards `LOGS_PER_COMMIT`.
    logs_asked: int = 0
    # A fingerprint of the overrides that go through the merge queue, and whether the pull request's
    # merge groups have yet to be judged again since it changed.
    for_the_queue: int = 0
    must_tell_the_queue: bool = False
    deferral: Deferral = NO_DEFERRAL
    to_list: int = 0  # A fingerprint of the passes that hold up a stage until they are listed.

    @property
    def logs_due(self) -> int | None:
        """When to ask again for the logs that have not come: every 30 seconds for the first four
        minutes, while a verdict may be waiting. Then after 4 minutes, 8, 16 and so on, until three
        hours have passed."""
        waited_ms = self.logs_asked - max((each.since for each in self.wanted_logs), default=0)
        if not self.wanted_logs or waited_ms > _LOG_PAUSES_MS[1]:
            return None
        return self.logs_asked + (_LOG_PAUSES_MS[0] if waited_ms < LOG_WAIT_MS else waited_ms)

    @property
    def is_in_doubt(self) -> bool:
        return self.doubts > self.doubts_cleared


class Cause(Stored, frozen=True, array_like=True):
    """A job whose trouble has made others fail. It may be excused, or not in the plan."""

    name: str
    url: str | None = None  # Of its log.
    # Indexes into `each_job()`.
    kept_from_running: tuple[int, ...] = ()
    echoed_by: tuple[int, ...] = ()


class PresubmitGuard(Stored, frozen=True, kw_only=True):
    commit: Commit
    created: int
    updated: int
    plan: Plan = NO_PLAN  # Without one, the guard only keeps proposals, and readers do not see it.
    stages: tuple[StageProgress, ...] = ()  # One for each of the plan's stages, then `discovered`.
    verdict: Verdict = Verdict.PENDING
    discovered: Stage | None = None  # The entries found for `workflows` and `checks`.
    has_too_many_jobs: bool = False  # More were discovered than a guard can hold.
    hindrances: tuple[tuple[str, Why], ...] = ()  # Why a workflow has not started, by its path.
    unplanned: tuple[str, ...] = ()
    # The highest attempt asked for of each job that has left the plan, in case it comes back.
    dropped: tuple[tuple[int, int], ...] = ()  # By the fingerprint of its name.
    failed_outside: tuple[str, ...] = ()  # Up to 20 failures that the plan does not count.
    causes: tuple[Cause, ...] = ()
    explained: tuple[Explained, ...] = ()  # The first failures that have a reason.
    # Rises when a job stops failing or being overridden. The check may still list that job, so it
    # must be written again.
    mends: int = 0

    retried: tuple[int, ...] = ()  # A fingerprint of each retry that the budget has paid for.
    # A merge group's overrides, from its pull request. Here `covers` holds fingerprints of job
    # names, not keys of attempts. Only those with `through_queue` still hold.
    queue_overrides: tuple[Override, ...] = ()
    queued_head: str | None = None  # Of a merge group: its pull request's head when it was made.
    changes: int = 0  # A fingerprint of the files that the commit changes.
    quarantine_seen: int = 0  # The latest quarantine that it has weighed, by its sequence.
    proposals: tuple[Proposal, ...] = ()
    # The origins that have their own documents. With none, `plan` came from the API.
    origins: tuple[str, ...] = ()
    replaced_origins: tuple[str, ...] = ()  # Bases whose plan an admin has replaced.
    # Bases whose plan file is stored mixed into the API's plan, as an early release did. It is not
    # applied a second time until the commit is proposed to that base again.
    merged_origins: tuple[str, ...] = ()
    # This may no longer be its pull request's head: an older commit was planned again later, as
    # after a force-push back to it.
    has_rival: bool = False
    is_unguarded: bool = False  # It is proposed only to branches that are not guarded.
    is_frozen: bool = False  # Obsolete, and no longer judged.

    # A copy of the commit's records, so that a reconcile reads only those that changed.
    # It also has the queued and running Actions jobs that were in Redis, which add no revision.
    # None where they do not fit in the document.
    records: tuple[Record, ...] | None = None
    has_all_records: bool = True
    watermark: int = 0  # The latest stamp folded, in microseconds.
    revision_sum: int = 0  # Over all the commit's records, in the snapshot last folded.
    read_time: int = 0  # Of that snapshot.
    # A record may have changed since the last fold. Only a reconcile clears this.
    marked: bool = False

    sequence: int = 0  # Of the last event recorded.
    delivered: int = 0  # Every event up to this sequence has reached the topic.
    following: Following | None = None
    # The commit has expired, and its documents up to this time, in microseconds, are being deleted.
    removing_up_to: int | None = None
    overflow: int = 0  # How many further documents hold what does not fit in its own.
    # How many webhooks of queued and running jobs Redis held when the copy last took them in.
    unfinished_seen: int = 0

    def pull(self, number: int | None) -> Proposal | None:
        return next((each for each in self.proposals if number and each.pr == number), None)

    def each_stage(self) -> Iterator[tuple[Stage, StageProgress]]:
        discovered = (self.discovered,) if self.discovered else ()
        return zip(self.plan.stages + discovered, self.stages, strict=True)

    def each_job(self) -> Iterator[tuple[JobRule, JobProgress]]:
        return chain.from_iterable(progress.each_job(s) for s, progress in self.each_stage())

    def required_jobs(self) -> Iterator[tuple[str, JobProgress]]:
        return ((rule.name, job) for rule, job in self.each_job() if not rule.allow_failure)

    def excusable_jobs(self) -> list[str]:
        """The failures that a quarantine might excuse, by the normal form of their names."""
        if self.is_frozen:
            return []
        own = (name for name, job in self.required_jobs() if job.is_excusable)
        echoed = (cause.name for cause in self.causes if cause.echoed_by)
        return list(dict.fromkeys(map(normal, chain(own, echoed))))

    def failing_jobs(self) -> list[str]:
        return [name for name, job in self.required_jobs() if job.state.is_failure]

    def overridden_jobs(self) -> list[str]:
        return [rule.name for rule, job in self.each_job() if job.state is JobState.OVERRIDDEN]

    @property
    def is_planned(self) -> bool:
        return self.plan != NO_PLAN

    @property
    def is_blank(self) -> bool:
        return not (self.is_planned or self.proposals)

    @property
    def is_obsolete(self) -> bool:
        """It was proposed, and now heads no open pull request and no live merge group."""
        return bool(self.proposals) and not any(each.live for each in self.proposals)

    @property
    def is_merge_group(self) -> bool:
        return any(not each.pr for each in in_force(self.proposals))

    @property
    def queue_entry(self) -> int | None:
        """Of a merge group, the pull request that it was made for."""
        return next(filter(None, (each.entry for each in self.proposals)), None)

    @property
    def is_confirmed(self) -> bool:
        """The verdict may be shown on the CI system: it is pending, or polling GitHub has confirmed
        it."""
        in_doubt = self.following is not None and self.following.is_in_doubt
        return self.verdict is Verdict.PENDING or not in_doubt

    @property
    def may_be_behind(self) -> bool:
        """It has an open run, whose jobs can start and pass without waking it."""
        following = self.following or Following()
        return following.awaits_a_run or bool(following.deferral.attempts)

    @property
    def keeps_its_verdict(self) -> bool:
        """Whether the verdict is final: the commit is obsolete and, if it passed, a poll has
        confirmed that."""
        return self.is_obsolete and (self.is_confirmed or self.verdict is not Verdict.PASSED)

    @property
    def needs_a_decision(self) -> bool:
        """It fails, though nothing has gone wrong: a person must accept or override something."""
        if self.verdict is not Verdict.FAILED or self.plan.problem or self.has_too_many_jobs:
            return False
        failed = [job for _, job in self.required_jobs() if job.state.is_failure]
        untested = [job for job in failed if job.wait is Wait.UNCERTAIN_START]
        return bool(self.plan.unaccepted) or 0 < len(untested) == len(failed)

    @property
    def is_flooded(self) -> bool:
        """There may be unplanned jobs beyond those listed."""
        return len(self.unplanned) >= limits.UNPLANNED_JOBS or not self.has_all_records

    @property
    def remaining_jobs(self) -> int:
        return self._required_states().count(JobState.AWAITED)

    @property
    def failed_jobs(self) -> int:
        return sum(map(self._required_states().count, FAILURES))

    def _required_states(self) -> list[JobState]:
        return [job.state for _, job in self.required_jobs()]

    @property
    def check_run_id(self) -> int:
        return self.plan.check_run_id or default_check_run_id(self.commit)

    @property
    def guard_status(self) -> Status:
        if self.verdict is not Verdict.PENDING:
            return Status.SUCCEEDED if self.verdict is Verdict.PASSED else Status.FAILED
        finished = (j.state is not JobState.AWAITED or j.attempt > 1 for _, j in self.each_job())
        return Status.IN_PROGRESS if any(finished) else Status.NEW

    @property
    def milestone(self) -> tuple[object, ...]:
        """A summary of the guard. When it changes, the GitHub check is written again. It changes a
        handful of times in a guard's life, however many jobs it has."""
        is_waiting = self.remaining_jobs > 0
        # While jobs are awaited, only the first failure is news.
        failed = min(self.failed_jobs, 1) if is_waiting else self.failed_jobs
        # The discovered stage grows with every job, which is no news.
        stages = [(p.state, s is self.discovered or len(p.jobs)) for s, p in self.each_stage()]
        notes = {
            note.why
            for _, job in self.required_jobs()
            if (note := job.shown_note) and (job.needs_a_person or self.verdict is Verdict.FAILED)
        }
        of_plan = self.plan.problem, self.plan.gate_changes, self.has_too_many_jobs
        outside = self.failed_outside if self.verdict is Verdict.PASSED else ()
        about = of_plan, self.is_obsolete, self.is_unguarded, sorted(notes), outside
        return self.verdict, stages, failed, self.mends, is_waiting, about

    @property
    def logs_read(self) -> list[Explained]:
        """The failures that have an excerpt. When this list changes, the check is written again,
        because a log is read only after its failure was shown. While jobs are still awaited, the
        list has only Actions logs, and not the `summary` text of other systems' reports."""
        found = [each for each in self.explained if each.reason.excerpt]
        return [e for e in found if e.is_from_actions] if found and self.remaining_jobs else found

    def has_news_since(self, earlier: "PresubmitGuard") -> bool:
        return self.sequence != earlier.sequence or self.milestone != earlier.milestone

    @property
    def deadline(self) -> int | None:
        """When the next wait runs out."""
        if self.is_obsolete:
            return None
        jobs = (
            job.deadline(rule) for rule, job in self.each_job() if job.state is JobState.AWAITED
        )
        lists = (
            progress.since + stage.timeout_ms
            for stage, progress in self.each_stage()
            if progress.since is not None and progress.state is StageState.RUNNING
        )
        return _earliest(*jobs, *lists)

    @property
    def poll_due(self) -> int | None:
        """When to ask the CI system for what its webhooks may not have brought."""
        if (following := self.following) is None:
            return None
        if following.is_in_doubt:
            return 0
        after_lag = following.lag_until and min(
            following.lag_until, following.polled + _LAG_POLL_MS
        )
        quiet_ms = following.polled - self.updated
        is_open = self.verdict is Verdict.PENDING or following.awaits_a_run
        if not (is_open and self.is_planned) or self.is_obsolete or quiet_ms > _LONGEST_WATCH_MS:
            return after_lag
        # Each wait is as long as the silence so far, so a guard that hangs costs few calls.
        waits = {job.wait for _, job in self.each_job() if job.state is JobState.AWAITED}
        longest_ms = _IDLE_MS if waits == {Wait.PERSON} else _QUIET_MS[1]
        wait_ms = min(max(quiet_ms, _QUIET_MS[0]), longest_ms)
        deadline = self.deadline
        return _earliest(
            after_lag,
            max(following.polled, self.updated) + wait_ms,
            deadline if deadline and deadline > following.polled else None,
        )

    def is_only_quiet(self, now: int) -> bool:
        """No verdict, deadline or lagging answer waits for a poll, so one is only a precaution."""
        following = self.following or Following()
        is_late = (self.deadline or now + 1) <= now
        return not (following.is_in_doubt or following.lag_until or is_late)

    def with_news(self) -> "PresubmitGuard":
        """Due for a follow-up at once."""
        old = self.following or Following()
        return replace(self, following=replace(old, due=0, news=old.news + 1))

    def polling_until(self, time: int) -> "PresubmitGuard":
        following = self.following or Following()
        lag_until = max(following.lag_until or 0, time)
        return replace(self, following=replace(following, lag_until=lag_until))

    @property
    def follow_due(self) -> int | None:
        if self.following is None:
            return None
        owed = self.following.due
        return _earliest(self.poll_due, self.following.logs_due) if owed is None else owed

    @property
    def due(self) -> int | None:
        """When the sweep must wake this guard if nothing else has."""
        if self.marked or self.delivered < self.sequence:
            return 0
        return _earliest(self.deadline, self.follow_due)


def default_check_run_id(commit: Commit) -> int:
    return int(digest(commit.key)[:13], 16)  # 52 bits, so that JavaScript reads it exactly.


def _earliest(*times: int | None) -> int | None:
    return min((time for time in times if time is not None), default=None)


def counted_status(rule: JobRule, job: JobProgress) -> Status:
    """A job's status as it counts towards the verdict."""
    if job.state is JobState.PASSED:
        return job.status
    if job.state is JobState.AWAITED:
        return Status.NEW if job.is_unreported else job.status
    if job.is_excused or rule.allow_failure:
        return Status.NEUTRAL
    if job.state is JobState.FAILED and job.status.is_final:
        return Status.FAILED if job.status is Status.SKIPPED else job.status
    return Status.INFRA_FAILURE


def awaited_now(guard: PresubmitGuard) -> list[str]:
    """The jobs that the stage whose turn it is still waits for."""
    return [
        name
        for name, job in guard.required_jobs()
        if job.state is JobState.AWAITED and job.since is not None
    ]
