"""The one allowance for GitHub's API being behind its webhooks.

A webhook is never older than an answer that lacks it. If it says that a run has ended, or that a
pull request is ready, retargeted or queued, and the API does not yet, we go by the webhook and ask
again for up to two minutes. After that we believe the API.
"""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from presubmit_guard.integrations.github.payloads import ProposalChanged
from presubmit_guard.integrations.github.survey import PullEvents
from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.names import Places
from presubmit_guard.rules.model.outline import Outline
from presubmit_guard.rules.model.plan import Plan
from presubmit_guard.rules.model.proposal import Proposal
from presubmit_guard.rules.model.run import Run, RunJob, readings
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import normal

_STUCK_JOB_MS = 60_000
_TOO_SHORT_FOR_A_JOB_MS = 5000
_CLOCK_SLACK_MS = 2000  # An event and the change that it made are stamped separately.


def may_lag(told: int, now: int) -> bool:
    """Whether an answer may still lack what had happened by the time `told`."""
    return now < told + limits.LAG_MS


def is_whole(
    run: Run, jobs: Sequence[RunJob], plan: Plan, asked: int, heard_of: Iterable[str] = ()
) -> bool:
    """Whether a list of an ended attempt's jobs is from after its end, so that it seals it.
    `heard_of` are the names of the attempt's jobs that are known already."""
    attempt, statuses = run.latest, [each.status for job in jobs for each in job.executions]
    if not all(each.is_final for each in statuses) and asked < attempt.updated + _STUCK_JOB_MS:
        return False
    if not may_lag(attempt.updated, asked):
        return True
    listed = {job.name for job in jobs}
    if not listed.issuperset(heard_of):
        return False
    is_short = attempt.updated - attempt.started <= _TOO_SHORT_FOR_A_JOB_MS
    is_stopped = is_short and attempt.conclusion is Status.CANCELLED
    if not jobs and (is_stopped or attempt.conclusion is Status.INFRA_FAILURE):
        return True  # It was displaced at once, or could not start.
    file = plan.file_of(run)
    places = Places(file)
    # GitHub lists a called workflow's jobs only as it reaches them, so a cancelled run lacks some.
    unlisted = (file.jobs[at] for at in places.unlisted(listed))
    is_cancelled = attempt.conclusion is Status.CANCELLED
    lists_every_job = all(is_cancelled and job.called_by is not None for job in unlisted)
    has_enough = len(statuses) >= len(places.calls.jobs_of[None])  # Where several share a name.
    went_wrong = attempt.conclusion is not None and attempt.conclusion.went_wrong
    explains_its_end = not went_wrong or any(each.went_wrong for each in statuses)
    may_grow = any(
        _may_yet_be_called(each.name, run, listed, places, file) for each in plan.rules()
    )
    return lists_every_job and has_enough and explains_its_end and not may_grow


def _may_yet_be_called(
    planned: str, run: Run, listed: Collection[str], places: Places, file: Outline
) -> bool:
    """Whether a job that the plan names is missing, and may be in a call that was not read."""
    names = [job for title, job in readings(normal(planned)) if title in (*run.names, run.path)]
    if any(name in listed for name in names):
        return False
    calls = (at for name in names[:1] for at in places.of(name) if file.jobs[at].calls_a_workflow)
    return any(
        all(places.written_name(each) not in listed for each in places.calls.with_callers([at]))
        for at in calls
    )


def is_behind(found: Proposal, known: Proposal) -> bool:
    """Whether this answer about a pull request is older than one that we already have."""
    return found.updated < known.updated and may_lag(known.updated, found.asked)


def unseen(notice: ProposalChanged, asked: int) -> Proposal:
    """A pull request built from its webhook alone, because the API has yet to catch up."""
    based_at = notice.time if notice.action == "edited" else 0
    ready_at = notice.time if notice.action == "ready_for_review" else 0
    return Proposal(
        pr=notice.pr,
        base=notice.base,
        live=False,
        draft=bool(notice.draft),
        opened=notice.time if notice.live else 0,  # So that its runs are not taken for another's.
        updated=notice.time,
        based_at=based_at,
        ready_at=ready_at,
        unconfirmed_until=asked + limits.LAG_MS if based_at or ready_at else None,
    )


def is_still_unseen(pull: Proposal, asked: int) -> bool:
    """Whether only its webhook says that it is open on this commit, and the API may yet agree."""
    return not pull.head and may_lag(pull.opened, asked)


def as_queued(found: Proposal, known: Proposal | None) -> Proposal:
    """A merge group that has just been made is live, even if its branch cannot be found yet."""
    opened = min(found.opened, known.opened) if known else found.opened
    if found.live or not may_lag(opened, found.asked):
        return replace(found, opened=opened)
    return replace(found, opened=opened, live=True, unconfirmed_until=opened + limits.LAG_MS)


def dated(
    found: Proposal, events: PullEvents, known: Proposal | None, notice: ProposalChanged | None
) -> Proposal:
    """A pull request with the times of its last retarget and its last "ready". GitHub's list of
    its events may lack one that a webhook or a changed state proves. The time then comes from that.
    """
    # Each is a pair of times, and the change happened between the two.
    retargets, readies = [], []
    if known and known.updated <= found.updated:
        if known.head and (known.stacked_on or known.base) != (found.stacked_on or found.base):
            retargets.append((known.updated, found.updated))
        if known.draft and not found.draft:
            readies.append((known.updated, found.updated))
    if notice and notice.time:
        if notice.action == "edited":
            # If the API has another base, the pull request may have been retargeted once more.
            last = notice.time if notice.base == found.base else max(notice.time, found.updated)
            retargets = [(notice.time, last)]
        elif notice.action == "ready_for_review":
            readies = [(notice.time, notice.time)]
        elif notice.draft and not found.draft and notice.time <= found.updated:
            readies.append((notice.time, found.updated))

    def missing(changes: Sequence[tuple[int, int]], last_event: int) -> int:
        return max((by for after, by in changes if last_event + _CLOCK_SLACK_MS < after), default=0)

    based_at, ready_at = missing(retargets, events.base_changed), missing(readies, events.ready)
    restarted = notice.time if notice and notice.action in ("reopened", "synchronize") else 0
    if known and known.closed and found.live and events.restarted < known.closed:
        restarted = found.updated
    # It is new to us and has just changed, perhaps by a retarget that its events do not show yet.
    last_explained = max(notice.time if notice else found.opened, events.base_changed, events.ready)
    is_new = not (known and known.head)
    is_unexplained = is_new and found.updated > last_explained
    is_in_doubt = based_at or ready_at or (is_unexplained and may_lag(found.updated, found.asked))
    return replace(
        found,
        based_at=based_at or events.retargeted_by_hand,
        ready_at=ready_at or events.ready,
        restarted_at=max(events.restarted, restarted),
        is_dated=True,
        unconfirmed_until=found.asked + limits.LAG_MS if is_in_doubt else None,
    )
