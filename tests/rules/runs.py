"""Workflow files and runs in a few words each, for direct tests of the judge."""

import itertools

from presubmit_guard.plans.workflow_file import read_workflow_file
from presubmit_guard.rules.actions.drafts import Draft
from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.model.outline import UNKNOWN_FILE
from presubmit_guard.rules.model.run import Phase, Run, RunAttempt, RunExecution, RunJob
from presubmit_guard.rules.model.status import Status
from tests.support.github import workflow

MINUTE = 60_000
START = 1_800_000_000_000
STILL_A_DRAFT = 2 * START  # As the time at which it is marked ready.
_ids = itertools.count(1)


def file_of(jobs, group="a group", on="pull_request"):
    return read_workflow_file(workflow("ci", jobs, on, group=group).encode(), "ci.yml").outline


def run_of(id, conclusion, at=0, until=None, event="pull_request", actor="mona", attempt=1):
    """Times are in minutes. Without a conclusion it is under way."""
    started, ended = START + at * MINUTE, START + (until or at + 2) * MINUTE
    phase, status = (
        (Phase.SEALED, Status.parse(conclusion)) if conclusion else (Phase.RUNNING, None)
    )
    latest = RunAttempt(attempt, started, ended, phase, status)
    created = started if attempt == 1 else START - 60 * MINUTE
    return Run(id, event=event, created=created, attempts=(latest,), actor=actor)


def judged(file, run, listed, others=(), ready_at=0, **more):
    """`listed` gives each name a status, or several. `unstarted` is cancelled before it began."""
    started, ended = run.latest.started, run.latest.updated

    def execution(word):
        status = Status.CANCELLED if word == "unstarted" else Status.parse(word)
        times = None if word == "unstarted" else started, ended if status.is_final else None
        return RunExecution(run.latest.number, next(_ids), status, *times)

    jobs = {
        name: RunJob(run.id, name, executions=tuple(map(execution, words.split())))
        for name, words in listed.items()
    }
    context = {"github.event_name": run.event}
    return JudgedRun(
        run, jobs, file or UNKNOWN_FILE, context, others, draft=Draft(ready_at), **more
    )
