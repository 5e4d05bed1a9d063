"""Holding a stage until GitHub's list of a run's jobs has proved a named job's pass.

Webhooks arrive in any order. We may hear that `test` passed before we hear of a second job called
`test`, or of a cancelled job that a summary job needs. GitHub's list of the run's jobs shows them
all, so the stage waits for a list that includes the pass.
"""

from collections.abc import Iterator

from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.actions.result import Result
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.progress import JobState
from presubmit_guard.rules.verdict.facts import Facts


def unlisted_passes(facts: Facts) -> dict[str, int]:
    """The named jobs of open runs that have ended, but are not yet in a list from GitHub's API.
    Maps each name in the plan to GitHub's id of the job."""
    return {
        rule.name: id
        for file in facts.files
        for job, rules in file.named.items()
        for run in file.standings.open_runs
        for result in run.by_name.get(job, ())
        if (id := _unlisted_id(run, result))
        for rule in rules
    }


def held_for_a_list(guard: PresubmitGuard, facts: Facts) -> Iterator[int]:
    """The ids of the jobs that have passed, and hold up their stage until they are listed."""
    if unlisted := unlisted_passes(facts):
        for rule, job in guard.each_job():
            is_awaited = rule.name in unlisted and job.state is JobState.AWAITED
            if is_awaited and all(each.passes(rule.allow_skip) for each in facts.standings(rule)):
                yield unlisted[rule.name]


def _unlisted_id(run: JudgedRun, result: Result) -> int | None:
    """The job's id, if it has ended and no list has included it yet. No list is needed if the file
    shows that it is the only job of its name, and that it is not a summary job."""
    is_alone = len(result.places) == 1 and not run.places.may_be_shared(result.name)
    is_plain = is_alone and not any(
        j.is_matrix or j.calls_a_workflow or j.is_summary for j in result.outlines
    )
    id = result.listed.id if result.listed and result.status.is_final else 0
    return id if not is_plain and id > run.run.latest.longest_list.last_id else None
