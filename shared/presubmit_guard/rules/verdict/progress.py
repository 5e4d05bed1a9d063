"""From how a job stands in its lanes, and the time, to its state: passed, awaited or failed.

This is where retries, re-runs, overrides, quarantines and timeouts apply. Attempts are numbered for
the events that ask for them, and no number is asked for twice.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import replace

from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.discovery import is_workflow
from presubmit_guard.rules.model.job import API, Job, Override, Rerun, key_of
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.standing import Note, Standing, Why
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.model.stored import Stored
from presubmit_guard.rules.text import fingerprint, normal
from presubmit_guard.rules.verdict.pardon import Excuse, Pardon, is_excused, mark_of

_LONGEST_PAUSE_MS = limits.TIMEOUT_MINUTES * 60_000
_UNHEARD = Standing(lane=API, ref=1, status=Status.NEW)


class JobState(StrEnum):
    AWAITED = "awaited"
    PASSED = "passed"
    OVERRIDDEN = "overridden"
    QUARANTINED = "quarantined"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    NEVER_STARTED = "never_started"

    @property
    def is_failure(self) -> bool:
        return self in FAILURES

    @property
    def is_timeout(self) -> bool:
        return self in (JobState.TIMED_OUT, JobState.NEVER_STARTED)


FAILURES = JobState.FAILED, JobState.TIMED_OUT, JobState.NEVER_STARTED


class Retries(Stored, frozen=True, array_like=True):
    """What the guard must remember of a job's retries, because its record cannot tell."""

    lapsed: int = 0  # The highest attempt that timed out and was retried.
    unseen: int = 0  # Attempts that came before the job's runs and are not among them.
    known: tuple[int, ...] = ()  # The keys of the attempts that stood at the last request.
    answered: tuple[int, ...] = ()  # And of those whose retry came in the other style.


_NO_RETRIES = Retries()


class JobProgress(Stored, frozen=True, array_like=True):
    state: JobState = JobState.AWAITED
    status: Status = Status.NEW  # As it was reported, in the lane that decides the state.
    attempt: int = 1  # The one that counts, or that is awaited.
    is_unreported: bool = True  # That attempt has not been heard from.
    requested: int = 0  # The highest attempt that an event has asked for.
    since: int | None = None  # When the wait began, if its clock is running.
    run_started: int = 0  # Of the run that is awaited. A later run starts the clock again.
    note: Note | None = None
    override: Override | None = None
    retries: Retries = _NO_RETRIES
    is_paused: bool = False
    excuse: Excuse | None = None

    @property
    def is_excusable(self) -> bool:
        """As far as its state tells."""
        return self.state in (JobState.FAILED, JobState.TIMED_OUT)

    @property
    def awaits_rerun(self) -> bool:
        return self.state is JobState.AWAITED and self.attempt > 1 and self.is_unreported

    @property
    def note_applies(self) -> bool:
        """Why something has not started is told only once it is overdue."""
        return self.state.is_failure or self.is_paused or self.has(Why.ASKING)

    def has(self, why: Why) -> bool:
        return self.note is not None and self.note.why is why

    def deadline(self, rule: JobRule) -> int | None:
        if self.since is None:
            return None
        return self.since + (_LONGEST_PAUSE_MS if self.is_paused else rule.timeout_ms)


class Allowance:
    """A commit's `retry_budget`, as one fold spends it. Asking again for a retry costs nothing."""

    def __init__(self, budget: int | None = None, granted: Iterable[int] = ()) -> None:
        self._budget = budget
        self.granted = dict.fromkeys(granted)
        self.has_refunded = False

    def grants(self, name: str, after: object) -> bool:
        if self._budget is None:
            return True
        retry = fingerprint(normal(name), after)
        if len(self.granted) < self._budget:
            self.granted[retry] = None
        return retry in self.granted

    def refund(self, name: str, after: object) -> None:
        if self.granted and (retry := fingerprint(normal(name), after)) in self.granted:
            del self.granted[retry]
            self.has_refunded = True


class Moment(Struct, frozen=True):
    now: int | None  # None in a stage whose turn has not come: no clock runs in it.
    overdue: int  # A deadline up to this time has run out.
    may_retry: bool = True
    touched: Collection[str] | None = None  # The only jobs whose records have changed, if known.
    retried_runs: Collection[int] = ()  # A re-run of these will repeat what their failures blocked.
    allowance: Allowance = field(default_factory=Allowance)
    pardons: Mapping[str, Pardon] = {}
    changes: int = 0  # Stands for what the commit changes.
    carried: Mapping[int, Override] = {}  # From the pull request, by a name's fingerprint.


def advance(
    rule: JobRule, old: JobProgress, job: Job | None, found: Sequence[Standing], moment: Moment
) -> JobProgress:
    if old.excuse and (rule.never_quarantine or old.excuse.rests_on not in (None, moment.changes)):
        old = replace(old, excuse=None)
    if moment.carried and (carried := moment.carried.get(fingerprint(normal(rule.name)))):
        new = _timed(rule, old, job, found, replace(moment, may_retry=False))
        # A workflow is still awaited, as only its end shows that no further job is coming.
        is_awaited = new.state is JobState.AWAITED and is_workflow(rule.name)
        if is_awaited or new.state is JobState.PASSED:
            return new
        return replace(new, state=JobState.OVERRIDDEN, override=carried, note=None)
    new = _timed(rule, old, job, found, moment)
    if not (moment.pardons and new.is_excusable):
        return new
    if (pardon := moment.pardons.get(normal(rule.name))) is None:
        return new
    has_timed_out = new.state is JobState.TIMED_OUT
    own = {mark: s for s in counted(found, new.retries) if (mark := mark_of(s, has_timed_out))}
    bar = next(filter(None, (pardon.barred(rule, each) for each in own.values())), None)
    if bar or not own:
        return replace(new, note=Note(bar)) if bar else new
    earlier = old.excuse.covers if old.excuse else ()
    if not own.keys() <= set(earlier):
        covers = (*(each for each in earlier if each not in own), *own)[-limits.LANES :]
        is_conditional = any(map(pardon.goes_by_changes, own.values())) or bool(
            old.excuse and old.excuse.rests_on is not None
        )
        rests_on = moment.changes if is_conditional else None
        old = replace(old, excuse=replace(pardon.excuse, covers=covers, rests_on=rests_on))
    return _timed(rule, old, job, found, moment)


def _timed(
    rule: JobRule, old: JobProgress, job: Job | None, found: Sequence[Standing], moment: Moment
) -> JobProgress:
    retries = _with_answers(old, job, found)
    new = _judge(rule, old, job, counted(found, retries), retries, moment)
    if new.state is not JobState.AWAITED or rule.allow_failure:
        return new
    is_same_wait = (
        new.attempt <= old.attempt
        and not new.run_started > old.run_started > 0
        and new.is_paused == old.is_paused
    )
    if moment.now is None:
        keeps_timeout = is_same_wait and old.state.is_timeout
        return replace(new, state=old.state, since=old.since) if keeps_timeout else new

    since = old.since if is_same_wait and old.since is not None else moment.now
    new = replace(new, since=since)
    if (new.deadline(rule) or 0) > moment.overdue:
        return new
    if new.has(Why.POSSIBLE):
        return replace(new, state=JobState.PASSED, status=Status.SKIPPED)
    if new.attempt < rule.max_attempts and not new.is_paused:
        retries = replace(retries, lapsed=new.attempt, unseen=retries.unseen + new.is_unreported)
        retry = _judge(rule, old, job, counted(found, retries), retries, moment)
        if retry.attempt > new.attempt:
            if moment.allowance.grants(rule.name, ("timeout", new.attempt)):
                return replace(retry, since=moment.now)
            new = replace(new, note=Note(Why.NO_RETRY_LEFT))
    running = new.status is Status.IN_PROGRESS and not new.is_unreported
    return replace(new, state=JobState.TIMED_OUT if running else JobState.NEVER_STARTED)


def counted(found: Sequence[Standing], retries: Retries) -> Sequence[Standing]:
    if retries.answered:
        found = [each for each in found if each.key not in retries.answered]
    return found or [_UNHEARD]


def _with_answers(old: JobProgress, job: Job | None, found: Sequence[Standing]) -> Retries:
    """A numbered attempt and a run replace one another only where a request came between them."""
    retries = old.retries
    if len(found) < 2:
        return retries
    known, number = retries.known, old.requested
    if job and job.reruns and (rerun := job.reruns[-1]).number >= number:
        known, number = rerun.repeats + rerun.beside, rerun.number
    if number < 2:  # Its stage has not started, so the retry has not been asked for yet.
        return retries
    unanswered = [each for each in found if each.key not in retries.answered]
    for each in unanswered:
        if each.key in known and any(
            other.lane == each.lane
            and other.is_numbered != each.is_numbered
            and other.key not in known
            and (each.is_numbered or other.tries >= number)
            for other in unanswered
        ):
            unseen = max(retries.unseen, each.tries * each.is_numbered)
            retries = replace(retries, answered=(*retries.answered, each.key), unseen=unseen)
    return retries


def _judge(
    rule: JobRule,
    old: JobProgress,
    job: Job | None,
    standings: Sequence[Standing],
    retries: Retries,
    moment: Moment,
) -> JobProgress:
    """The job's state before any clock is looked at. The worst of its lanes decides."""
    override = job.overrides[-1] if job and job.overrides else None
    rerun = job.reruns[-1] if job and job.reruns else None
    lanes = [
        _in_lane(rule, each, override, old.excuse, rerun, retries, moment) for each in standings
    ]
    new = lanes[0]
    if len(lanes) > 1:
        new = max(lanes, key=_badness)
        if (
            new.state is JobState.FAILED
            and not new.note
            and any(each.status.always_passes for each in lanes)
        ):
            new = replace(new, note=Note(Why.OTHER_LANE, str(standings[lanes.index(new)].lane)))
    if new.awaits_rerun and new.attempt > old.requested:
        reported = (each.key for each in standings if not (each.run_id or each is _UNHEARD))
        retries = replace(retries, known=tuple(reported))
    return replace(new, requested=old.requested, retries=retries, excuse=old.excuse)


_BADNESS = {
    JobState.PASSED: 0,
    JobState.OVERRIDDEN: 1,
    JobState.QUARANTINED: 1,
    JobState.AWAITED: 2,
}


def _badness(lane: JobProgress) -> tuple[int, ...]:
    # A wait that may end in a pass by itself must not stand for another, nor a stopped clock.
    ranks = (
        not lane.has(Why.POSSIBLE),
        lane.awaits_rerun,
        lane.has(Why.ASKING),
        not lane.is_paused,
        lane.attempt,
        lane.run_started,
    )
    return _BADNESS.get(lane.state, 3), *ranks, -lane.status.rank


def _in_lane(
    rule: JobRule,
    standing: Standing,
    override: Override | None,
    excuse: Excuse | None,
    rerun: Rerun | None,
    retries: Retries,
    moment: Moment,
) -> JobProgress:
    status, unheard = standing.status, standing is _UNHEARD
    number = standing.tries + (0 if standing.is_numbered else retries.unseen)
    covering = None
    if override and (
        standing.key in override.covers or (override.covers_next_run and standing.is_first)
    ):
        covering = Override(
            override.by, override.reason, override.time, through_queue=override.through_queue
        )
    passes = standing.passes(rule.allow_skip)
    # A re-run is moot if CI has already begun a later attempt, the `holder`. But once attempt 2
    # has been asked for by number, a late pass of attempt 1 does not count.
    if rerun and (standing.key not in rerun.repeats or standing.holder):
        rerun = None
    if passes and not (rerun and standing.is_numbered and not rerun.refusal):
        if standing.run_id:  # It failed with `continue-on-error`, which only its run's end shows.
            moment.allowance.refund(rule.name, standing.key)
        return JobProgress(JobState.PASSED, status, number, False, override=covering)
    if override and covering:
        attempt = max(number, override.number)
        is_unreported = unheard or (standing.is_numbered and attempt > number)
        return JobProgress(JobState.OVERRIDDEN, status, attempt, is_unreported, override=covering)
    if excuse and is_excused(standing, excuse) and not (rerun and not rerun.refusal):
        return JobProgress(JobState.QUARANTINED, status, number, False)
    if rerun and rerun.refusal:
        state = JobState.NEVER_STARTED if unheard else JobState.FAILED
        refused = Note(Why.REFUSED, rerun.refusal)
        return JobProgress(state, status, rerun.number, unheard, note=refused)

    awaited, note = rerun.number if rerun else 0, standing.note
    if moment.may_retry and standing.is_retryable:
        # An Actions run is repeated only once it has ended, so until then it is the one awaited.
        if number <= retries.lapsed and (status.is_final or not standing.run_id):
            awaited = max(awaited, retries.lapsed + 1)
        if status.is_final and number < rule.max_attempts and rule.retries(standing):
            if awaited or moment.allowance.grants(rule.name, standing.key):
                awaited = max(awaited, number + 1)
            else:
                note = note or Note(Why.NO_RETRY_LEFT)
    if awaited:
        return JobProgress(JobState.AWAITED, status, awaited)
    if standing.blocked and status.is_final and standing.run_id in moment.retried_runs:
        return JobProgress(JobState.AWAITED, Status.NEW, number, False)
    if status.is_final:
        return JobProgress(JobState.FAILED, status, number, False, note=note)
    return JobProgress(
        JobState.AWAITED,
        status,
        number,
        unheard,
        run_started=standing.started,
        note=standing.note,
        is_paused=standing.paused,
    )


def keys_through(standing: Standing, attempt: int) -> list[int]:
    """The keys of this standing, and of the attempts up to `attempt` that may take its place."""
    if standing.is_numbered:
        numbers = range(standing.tries, max(attempt, standing.tries) + 1)
        return [key_of(standing.lane, number) for number in numbers]
    return [key_of(standing.lane, ref) for ref in (standing.ref, standing.holder) if ref]
