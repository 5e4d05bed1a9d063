"""How each Actions workflow of a commit stands: its latest run that counts, for each event."""

from collections.abc import Sequence

from msgspec import Struct

from presubmit_guard.rules.actions.scope import Scope
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.plan import WORKFLOWS_FOLDER
from presubmit_guard.rules.model.run import Phase, Run, workflow_names
from presubmit_guard.web.pages.jobs import job_look
from presubmit_guard.web.pages.looks import RUNNING, Look, look


class WorkflowRow(Struct, frozen=True):
    name: str
    path: str
    look: Look
    event: str = ""  # Empty if it has no run.
    attempt: int = 1

    def has(self, job_name: str) -> bool:
        return job_name == self.path or job_name.startswith(f"{self.name} / ")


def workflow_rows(guard: PresubmitGuard, runs: Sequence[Run]) -> list[WorkflowRow]:
    names, scope = workflow_names(runs), Scope(guard.proposals, guard.plan)
    latest = {
        (run.file, run.event): run
        for run in sorted(runs, key=lambda run: run.latest.started)
        if scope.counts(run)
    }
    started = {run.path for run in latest.values()}
    rows = [
        WorkflowRow(names[run.file][0], run.path, _run_look(run), run.event, run.latest.number)
        for run in latest.values()
    ]
    rows += (
        WorkflowRow(rule.name.removeprefix(WORKFLOWS_FOLDER), rule.name, job_look(rule, job))
        for rule, job in guard.each_job()
        if rule.is_workflow and rule.name not in started
    )
    return sorted(rows, key=lambda row: (row.name.casefold(), row.event))


def _run_look(run: Run) -> Look:
    last = run.latest
    if last.phase is Phase.AWAITING_APPROVAL:
        return Look("busy", "Awaits approval")
    return look(last.conclusion) if last.conclusion else RUNNING
