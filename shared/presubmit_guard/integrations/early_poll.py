"""Making the poll that confirms a pass while the last run is still being stored.

A pass is shown only after a poll that began once all that it rests on had ended. An early poll
begins after the run's end is heard of. So it counts if that run is all that the guard awaited, and
the guard passes soon after, with nothing else changed. Otherwise an ordinary poll is made.
"""

from collections.abc import Callable

from msgspec import Struct

from presubmit_guard.rules.model.guard import PresubmitGuard, Verdict
from presubmit_guard.rules.model.job import Job
from presubmit_guard.rules.model.progress import JobState
from presubmit_guard.rules.model.run import Phase, Record, Run, RunJob, readings

_FRESH_MS = 2000


def awaits_only(guard: PresubmitGuard, run_id: int) -> bool:
    """Whether the guard will pass if this run has."""
    runs = {each.id: each for each in guard.records or () if isinstance(each, Run)}
    run = runs.pop(run_id, None)
    if not run or guard.verdict is not Verdict.PENDING or guard.failed_jobs or guard.is_obsolete:
        return False
    if any(each.file == run.file and each.latest.phase < Phase.SEALED for each in runs.values()):
        return False
    return all(
        name == run.path or any(title in (*run.names, run.path) for title, _ in readings(name))
        for name, job in guard.required_jobs()
        if job.state is JobState.AWAITED
    )


class EarlyPoll(Struct, frozen=True, kw_only=True):
    before: PresubmitGuard  # As it was read before the system was asked.
    run_id: int
    attempt: int
    began: int
    finish: Callable[[PresubmitGuard], None]  # Waits for the answers, and stores them.

    def can_confirm(self, guard: PresubmitGuard, now: int) -> bool:
        old, new = self.before.following, guard.following
        return (
            guard.verdict is Verdict.PASSED
            and now < self.began + _FRESH_MS
            and bool(old and new and new.doubts == old.doubts + 1)  # That of the pass itself.
            and (guard.plan, guard.proposals) == (self.before.plan, self.before.proposals)
            and self._other_records(guard) == self._other_records(self.before)
        )

    def _other_records(self, guard: PresubmitGuard) -> dict[object, Record] | None:
        if guard.records is None:
            return None
        return {each.key: each for each in guard.records if not self._is_of_attempt(each)}

    def _is_of_attempt(self, record: Record) -> bool:
        match record:
            case Run():
                return record.id == self.run_id and record.latest.number <= self.attempt
            case RunJob():
                return record.run_id == self.run_id
            case Job():
                return False
