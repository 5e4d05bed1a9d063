"""Storing what CI says, a batch at a time. It writes a commit's records, and never its guard."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import BadInput
from presubmit_guard.gate.writer import Edit, Writer
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.job import Job, Report, apply_report
from presubmit_guard.rules.model.run import Run, RunJob
from presubmit_guard.rules.model.status import Receipt, Status
from presubmit_guard.rules.text import normal


class Recorded(Struct, frozen=True):
    outcome: Receipt
    job: Job


class BadReport(BadInput):
    """One report of a batch does not fit its job's record."""

    def __init__(self, index: int, error: BadInput) -> None:
        super().__init__(error.field, error.cause)
        self.index = index


class Ingest:
    def __init__(self, writer: Writer, clock: Clock) -> None:
        self._writer = writer
        self._clock = clock

    def mark_conclusion(self, commit: Commit, reports: Sequence[Report]) -> list[Recorded]:
        """Record reports of one commit, in order."""
        recorded: dict[int, Recorded] = {}
        now = self._clock.now_ms()

        def apply(index: int, old: Job) -> Job:
            try:
                job, outcome = apply_report(old, reports[index].execution, now)
            except BadInput as error:
                raise BadReport(index, error) from None
            recorded[index] = Recorded(outcome, job)
            return job

        edits = [
            (Job(normal(each.job_name)), partial(apply, at)) for at, each in enumerate(reports)
        ]
        self._writer.edit(
            commit, edits, [r.job_name for r in reports if r.execution.status.is_final]
        )
        results = list(recorded.values())
        log.info_each(
            "report.recorded", commit, [{"job": r.job.name, "outcome": r.outcome} for r in results]
        )
        return results

    def record_runs(self, commit: Commit, runs: Sequence[Run], jobs: Sequence[RunJob]) -> None:
        """Merge these accounts into the records. A skip that was listed is stored no sooner than
        the failures beside it, and a run's seal no sooner than its jobs."""
        outcomes: dict[int, Receipt] = {}

        def merge(index: int, old: RunJob) -> RunJob:
            new = old.merged(jobs[index])
            outcomes[index] = Receipt.DUPLICATE if new == old else Receipt.APPLIED
            return new

        def has_skip(index: int) -> bool:
            return any(each.status is Status.SKIPPED for each in jobs[index].executions)

        edits: list[Edit] = [
            (RunJob(jobs[at].run_id, jobs[at].name), partial(merge, at))
            for at in sorted(range(len(jobs)), key=has_skip)
        ]
        if runs:
            edits += ((Run(run.id), partial(Run.merged, told=run)) for run in runs)
            self._writer.edit_in_order(commit, edits)
        else:
            self._writer.edit(commit, edits, finished=())
        lines = [
            {"job": jobs[at].name, "run_id": jobs[at].run_id, "outcome": o}
            for at, o in outcomes.items()
        ]
        log.info_each("report.recorded", commit, lines)
