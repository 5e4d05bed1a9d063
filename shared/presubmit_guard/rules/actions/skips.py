"""Jobs that were skipped because of what started the run, such as a label or a draft. Such a skip
does not show that the commit can do without the job.

A re-run would see the same event again, so only a new run can test these jobs.
"""

from collections.abc import Sequence

from presubmit_guard.rules.actions.expressions import Context, evaluate
from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.actions.result import Result
from presubmit_guard.rules.actions.triggers import OF_PULL_REQUEST, TARGET
from presubmit_guard.rules.model.outline import OutlinedJob
from presubmit_guard.rules.model.standing import Outcome

_ORDINARY_STARTS: list[Context] = [
    {
        "github.event.action": action,
        "github.event.label": None,
        "github.event.changes": None,
        "github.event.pull_request.draft": False,
    }
    for action in ("opened", "synchronize", "reopened")
]


def may_be_skipped_for_its_event(skip: Result, other: JudgedRun) -> bool:
    """Whether what started its run, or who, may be why it was skipped there and not in `other`."""
    run = skip.owner
    return any(
        job.follows_event
        or (job.follows_actor and run.run.actor != other.run.actor)
        or (job.follows_draft and run.may_be_of_a_draft)
        for each in _chain(skip)
        for job in each.outlines
    )


def may_be_skipped_for_its_lane(skip: Result) -> bool:
    """Whether a `push` run might run this job where a `pull_request` run skips it."""
    run = skip.owner
    places = run.calls.with_callers(at for each in _chain(skip) for at in each.places)
    return is_in_an_unread_call(skip) or any(run.file.jobs[at].follows_lane for at in places)


def may_depend_on_the_event(result: Result) -> bool:
    """Whether one run of the lane may skip this job while another runs it."""
    run = result.owner
    jobs = [run.file.jobs[at] for at in run.calls.with_called(result.places) | result.needs]
    return any(job.follows_event or job.follows_actor for job in jobs or result.outlines)


def is_decided_in_a_call(skip: Result) -> bool:
    """Whether a call's input or output may be the reason for the skip. We know neither value. In a
    called job's outline, `inputs` is spelt `vars`."""
    chain = _chain(skip)
    jobs = [job for each in chain for job in each.outlines]
    conditions = "".join(job.condition for job in jobs)
    may_read_one = not conditions or "vars" in conditions or any(e.reads_outputs for e in jobs)
    is_near_a_call = any(job.calls_a_workflow for job in _needed(skip))
    return (may_read_one and is_near_a_call) or any(map(is_in_an_unread_call, chain))


def is_in_an_unread_call(result: Result) -> bool:
    """It is one of a call's jobs that the outline lacks, so its own `if` is unknown."""
    run = result.owner
    calls = (at for at in result.places if run.file.jobs[at].calls_a_workflow)
    return not result.places or any(result.name != run.places.written_name(at) for at in calls)


def may_have_skipped_as_a_draft(run: JudgedRun) -> bool:
    """For a run in which no job ran: whether being a draft's may be why. It may if a job reads the
    draft flag, or if the outline has no `if` or `needs` that explains a job's skip."""
    return not run.results or any(
        job.follows_draft or _is_called(each) or not (job.condition or job.needs)
        for each in run.results
        for job in each.outlines
    )


def has_skipped_everything(run: JudgedRun) -> bool:
    """Whether the run skipped every job, and what started it may be the reason, as when an
    unrelated label did."""
    is_idle = all(each.outcome is Outcome.SKIPPED for each in run.results)
    return is_idle and any(may_be_skipped_for_its_event(each, run) for each in _skips([run]))


def skipped_as_a_draft(runs: Sequence[JudgedRun]) -> set[str]:
    """The jobs that were skipped, may depend on `pull_request.draft`, and ran in no lane.

    A lane is ignored once it has a run that is not a draft's. So is a `pull_request_target` job
    that does not check out the pull request, such as a labeler.
    """
    lanes = {*OF_PULL_REQUEST} - {run.event for run in runs if not run.may_be_of_a_draft}
    return {
        skip.name
        for skip in _skips([run for run in runs if run.event in lanes])
        if not _is_bot_job(skip)
        if any(job.follows_draft for each in _chain(skip) for job in each.outlines)
        if _none_ran(runs, skip)
    }


def skipped_for_the_event(runs: Sequence[JudgedRun], earlier: Sequence[JudgedRun]) -> set[str]:
    """The jobs that no pull request's run has run, though a push would. Either of these shows that:

    - The job's `if` is true for any push. For example, it is `github.event.action != 'labeled'`,
      and the only run was a label's.
    - The skip may depend on what started the run, and one of the `earlier` runs did not skip it.
    """
    own = [run for run in runs if run.event in OF_PULL_REQUEST]

    def is_wanted(skip: Result) -> bool:
        # We take `earlier[0]` for the push's run, to compare who started the two runs.
        before = earlier if earlier and may_be_skipped_for_its_event(skip, earlier[0]) else ()
        return any(_outcomes(run, skip) != {Outcome.SKIPPED} for run in before) or any(
            _a_push_would_run(each) and _none_ran(own, each) for each in _chain(skip)
        )

    tests = (skip for skip in _skips(own) if not _is_bot_job(skip))
    return {skip.name for skip in tests if is_wanted(skip) and _none_ran(own, skip)}


def _skips(runs: Sequence[JudgedRun]) -> list[Result]:
    """Their skipped jobs, without those whose `if` is certainly false."""
    skips = (each for run in runs for each in run.results if each.outcome is Outcome.SKIPPED)
    return [each for each in skips if each.places and not each.is_ruled_out]


def _is_bot_job(skip: Result) -> bool:
    return skip.owner.event == TARGET and not any(job.may_fetch_the_head for job in skip.outlines)


def _chain(skip: Result) -> list[Result]:
    """A skipped job, and the skipped jobs that it needs. The `if` of any may be the reason."""
    return [skip, *(e for e in skip.needed if e.outcome is Outcome.SKIPPED)]


def _needed(result: Result) -> list[OutlinedJob]:
    return [result.owner.file.jobs[at] for at in result.needs]


def _outcomes(run: JudgedRun, job: Result) -> set[Outcome]:
    return {each.outcome for each in run.results_like(job.name)}


def _none_ran(runs: Sequence[JudgedRun], job: Result) -> bool:
    return all(_outcomes(run, job) <= {Outcome.SKIPPED, Outcome.OWED} for run in runs)


def _a_push_would_run(skip: Result) -> bool:
    """Its `if` is true for any push, and no job that it needs was skipped."""
    [job, *others] = skip.outlines
    if others or not job.follows_event or is_in_an_unread_call(skip) or len(_chain(skip)) > 1:
        return False
    return all(evaluate(job.condition, {**skip.owner.context, **e}) for e in _ORDINARY_STARTS)


def _is_called(result: Result) -> bool:
    return is_in_an_unread_call(result) or any(e.called_by is not None for e in result.outlines)
