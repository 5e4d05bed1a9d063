"""When a job is tried again: because a person asked, or because it has `max_attempts`.

Attempts are numbered for the events that ask for them, and no number is asked for twice.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from presubmit_guard.rules.model.job import Job, Rerun
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.progress import JobProgress, Retries
from presubmit_guard.rules.model.standing import Standing
from presubmit_guard.rules.text import fingerprint, normal
from presubmit_guard.rules.verdict.excuses import all_match
from presubmit_guard.rules.verdict.reported import NOT_REPORTED


class Budget:
    """A commit's `retry_budget`, as one fold spends it. A retry that was already granted is not
    charged twice."""

    def __init__(self, size: int | None = None, granted: Iterable[int] = ()) -> None:
        self._size = size
        self.granted = dict.fromkeys(granted)

    def grants(self, name: str, after: object) -> bool:
        if self._size is not None and len(self.granted) < self._size:
            self.granted[fingerprint(normal(name), after)] = None
        return self.has_granted(name, after)

    def has_granted(self, name: str, after: object) -> bool:
        return self._size is None or fingerprint(normal(name), after) in self.granted


def rerun_asked_for(job: Job | None, standing: Standing) -> Rerun | None:
    rerun = job.reruns[-1] if job and job.reruns else None
    return rerun if rerun and standing.key in rerun.repeats else None


def attempt_number(standing: Standing, retries: Retries) -> int:
    return standing.tries + (0 if standing.is_numbered else retries.unseen)


def deserves_retry(rule: JobRule, standing: Standing, number: int) -> bool:
    is_matched = not rule.retry_matching or all_match(rule.retry_matching, standing.failures)
    return has_a_retry(rule, standing, number) and is_matched


def has_a_retry(rule: JobRule, standing: Standing, number: int) -> bool:
    """Whatever its log says."""
    matches_retry_on = standing.is_infra or rule.retry_on == "any"
    has_attempts = number < rule.max_attempts
    return standing.is_final and standing.is_retryable and has_attempts and matches_retry_on


def was_retried_after_timeout(standing: Standing, number: int, retries: Retries) -> bool:
    """It timed out, and its retry has been granted. An Actions job is retried only once it ends."""
    can_repeat = standing.is_retryable and (standing.is_final or not standing.run_id)
    return can_repeat and number <= retries.lapsed


def is_retried(rule: JobRule, standing: Standing, retries: Retries, budget: Budget) -> bool:
    """Whether the fold has granted this very attempt a retry, and not only another of the job."""
    number = attempt_number(standing, retries)
    is_within_budget = budget.has_granted(rule.name, standing.key)
    return was_retried_after_timeout(standing, number, retries) or (
        deserves_retry(rule, standing, number) and is_within_budget
    )


def counted(standings: Sequence[Standing], retries: Retries) -> Sequence[Standing]:
    if retries.answered:
        standings = [each for each in standings if each.key not in retries.answered]
    return standings or [NOT_REPORTED]


def with_replaced_attempts(
    old: JobProgress, job: Job | None, standings: Sequence[Standing]
) -> Retries:
    """A job may be reported both by `attempt` and by `run_id`. We cannot tell which is later, so
    both must pass. The exception: if we asked to repeat attempt 1 and a new `run_id` then reports,
    it replaces attempt 1. The reverse holds too."""
    retries, known, asked_for = old.retries, old.retries.known, old.requested
    if job and job.reruns and (rerun := job.reruns[-1]).number >= asked_for:
        known, asked_for = rerun.repeats + rerun.beside, rerun.number
    if len(standings) < 2 or asked_for < 2:
        return retries

    def answers(new: Standing, asked: Standing) -> bool:
        is_other_style = new.lane == asked.lane and new.is_numbered != asked.is_numbered
        is_high_enough = not new.is_numbered or new.tries >= asked_for
        return is_other_style and is_high_enough and new.key not in known

    current = counted(standings, retries)
    for each in current:
        if each.key in known and any(answers(other, each) for other in current):
            unseen = max(retries.unseen, each.tries) if each.is_numbered else retries.unseen
            retries = replace(retries, answered=(*retries.answered, each.key), unseen=unseen)
    return retries
