"""Jobs that were skipped because of what started the run, such as a label or a draft. Such a skip
does not show that the commit can do without the job.

A re-run would see the same event again, so only a new run can test these jobs.
"""

from collections.abc import Sequence

from presubmit_guard.rules.actions.expressions import evaluate
from presubmit_guard.rules.actions.one_run import JudgedRun, Result
from presubmit_guard.rules.actions.triggers import PULL_REQUEST
from presubmit_guard.rules.model.standing import Outcome

_ORDINARY_STARTS = [
    {"github.event.action": action, "github.event.label": None, "github.event.changes": None}
    for action in ("opened", "synchronize", "reopened")
]


def follows_its_start(skip: Result, run: JudgedRun, other_actor: str) -> bool:
    """Whether it may have been skipped only because of what started this run, or who."""
    return any(
        job.follows_event
        or (job.follows_actor and run.run.actor != other_actor)
        or (job.follows_draft and run.may_be_of_a_draft)
        for job in run.skipped_with(skip)
    )


def may_depend_on_the_start(result: Result, run: JudgedRun) -> bool:
    """Whether one run of the lane may skip this job while another runs it."""
    jobs = run.outlines(result)
    needed = (run.file.jobs[at] for job in jobs for at in job.needs or ())
    return any(job.follows_event or job.follows_actor for job in (*jobs, *needed))


def is_decided_in_a_call(skip: Result, run: JudgedRun) -> bool:
    """It is in a called workflow, or needs one. Those files are not outlined."""
    jobs = run.outlines(skip)
    needed = (run.file.jobs[at] for job in jobs for at in job.needs or ())
    is_inside = any(job.calls_a_workflow and job.name != skip.name for job in jobs)
    return is_inside or any(job.calls_a_workflow for job in needed)


def skipped_as_a_draft(runs: Sequence[JudgedRun]) -> set[str]:
    """The jobs that read `pull_request.draft`, and that only a draft's runs have skipped."""
    own = [each for each in runs if each.run.event == PULL_REQUEST]
    if not all(each.may_be_of_a_draft for each in own):
        return set()
    skips = [
        skip
        for run in own
        for skip in _skips(run)
        if any(job.follows_draft for job in run.skipped_with(skip))
    ]
    ran = {each.name for run in runs for each in run.results if each.really_ran} if skips else ()
    places = {at for run in own for name in ran for at in run.places.of(name)}
    return {each.name for each in skips if each.places.isdisjoint(places)}


def skipped_for_the_event(runs: Sequence[JudgedRun]) -> set[str]:
    """The jobs that a push would certainly run, and that every run has skipped. For example, the
    only run was a label's, and the job has `if: github.event.action != 'labeled'`."""
    own = [each for each in runs if each.run.event == PULL_REQUEST]
    found: set[str] = set()
    for run in own:
        missed = {
            at
            for skip in _skips(run)
            if _a_push_would_run(skip, run)
            for at in skip.places
            if _all_skip(own, skip)
        }
        for skip in _skips(run) if missed else ():
            needs = (at for job in run.outlines(skip) for at in job.needs or ())
            if not missed.isdisjoint([*skip.places, *needs]):
                found.add(skip.name)
    return found


def skipped_since_a_retarget(runs: Sequence[JudgedRun], earlier: Sequence[JudgedRun]) -> set[str]:
    """The jobs that follow the event and that every run for this base has skipped, though a run
    for an `earlier` base did not. Call it only if no push or reopening has started a run since."""
    own = [each for each in runs if each.run.event == PULL_REQUEST]
    return {
        skip.name
        for run in own
        for skip in _skips(run)
        if any(job.follows_event for job in run.skipped_with(skip))
        if _all_skip(own, skip) and not _all_skip(earlier, skip)
    }


def has_skipped_everything(run: JudgedRun) -> bool:
    """Whether the run skipped every job, and what started it may be the reason, as when an
    unrelated label did."""
    is_idle = all(each.outcome is Outcome.SKIPPED for each in run.results)
    return is_idle and any(follows_its_start(each, run, run.run.actor) for each in _skips(run))


def _skips(run: JudgedRun) -> list[Result]:
    """The run's skipped jobs, without those whose `if` is certainly false for this run."""
    skips = (each for each in run.results if each.outcome is Outcome.SKIPPED)
    return [each for each in skips if each.places and not run.is_ruled_out(each)]


def _all_skip(runs: Sequence[JudgedRun], skip: Result) -> bool:
    same = (each for run in runs for each in run.results_at(run.places.of(skip.name)))
    return all(each.outcome is Outcome.SKIPPED for each in same)


def _a_push_would_run(skip: Result, run: JudgedRun) -> bool:
    [job, *others] = run.outlines(skip)
    is_inside_a_call = job.calls_a_workflow and skip.name != job.name
    if others or is_inside_a_call or not job.follows_event or len(run.skipped_with(skip)) > 1:
        return False
    return all(evaluate(job.condition, {**run.context, **start}) for start in _ORDINARY_STARTS)
