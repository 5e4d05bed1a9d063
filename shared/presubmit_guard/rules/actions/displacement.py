"""Whether a concurrency group cancelled a run in favour of another. GitHub does not say, so this
goes by the file's groups, and by when the two runs began and ended."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from presubmit_guard.rules.actions.result import SHORTEST_TIMEOUT_MS, Result
from presubmit_guard.rules.actions.triggers import COPIES
from presubmit_guard.rules.model.outline import Concurrency
from presubmit_guard.rules.model.run import Phase, Run, RunAttempt
from presubmit_guard.rules.model.status import Status

if TYPE_CHECKING:
    from presubmit_guard.rules.actions.one_run import JudgedRun

_DISPLACING_MS = 5 * 60_000


def is_displaced_by(judged: "JudgedRun", other: Run) -> bool:
    are_apart = judged.file.concurrency is Concurrency.APART
    if not judged.file.may_displace or (are_apart and {judged.event, other.event} == COPIES):
        return False
    if judged.conclusion not in (Status.CANCELLED, Status.FAILED):
        return False
    stopped = [each for each in judged.results if each.status is Status.CANCELLED]
    if stopped and all(each.has_timed_out for each in stopped):
        return False  # GitHub calls that run cancelled too.
    # A partial re-run carries cancelled jobs over, so go by the attempt that cancelled them.
    attempt = judged.run.attempt(max((e.attempt for e in stopped), default=0)) or judged.run.latest
    if (attempt.conclusion or judged.conclusion) is not Status.CANCELLED:
        return False
    cancelled = _cancelled_at(stopped, attempt)
    begun_by_then = (each for each in other.attempts[::-1] if each.started <= cancelled)
    its_attempt = next(begun_by_then, other.attempts[0])
    was_open = its_attempt.phase < Phase.ENDED or its_attempt.updated >= cancelled
    # If a timeout could explain it too, the other run must be from the last minute.
    is_in_doubt = any(e.may_have_timed_out and not e.has_timed_out for e in stopped)
    longest = SHORTEST_TIMEOUT_MS if is_in_doubt else _DISPLACING_MS
    is_new = any(0 <= cancelled - at <= longest for at in (other.created, its_attempt.started))
    return other.id != judged.run.id and was_open and is_new


def _cancelled_at(stopped: Sequence[Result], attempt: RunAttempt) -> int:
    """When the attempt was cancelled, judging by its cancelled jobs that did not time out.

    Take the earliest end of those that had begun. If none had, take the latest end: a queued job
    may have been cancelled long before, because no runner took it.
    """
    own = (each for each in stopped if each.attempt == attempt.number and not each.has_timed_out)
    ends = {each: each.listed.ended for each in own if each.listed and each.listed.ended}
    last = max(ends.values(), default=attempt.updated)
    return min((ended for each, ended in ends.items() if each.began), default=last)
