"""What a run that failed or was cancelled owes beyond the jobs that GitHub lists for it."""

from typing import TYPE_CHECKING

from presubmit_guard.rules.actions.result import WHOLE_RUN, Result
from presubmit_guard.rules.model.note import Why
from presubmit_guard.rules.model.outline import OutlinedJob
from presubmit_guard.rules.model.status import Status

if TYPE_CHECKING:
    from presubmit_guard.rules.actions.one_run import JudgedRun


def never_created(judged: "JudgedRun") -> list[Result]:
    """The jobs of the file that the run does not list, as if cancelled before they began."""
    jobs = judged.file.jobs
    missing = judged.unlisted.difference(judged.calls.jobs_of)  # A call is owed job by job.
    places = {at for at in missing if not _may_be_newer(judged, jobs[at])}
    statuses = {each.status for each in judged.results}
    if judged.conclusion is Status.CANCELLED and Status.CANCELLED not in statuses:
        if not jobs:
            return [Result(judged, WHOLE_RUN, Status.CANCELLED, why=Why.NEVER_RAN)]
        # The run was cancelled between two jobs. GitHub lists a called workflow's jobs only as
        # it reaches them. So a call that was not read, or any leg of a matrix of calls, may be
        # unfinished, unless a job that needs it has begun.
        began = (judged.calls.needed_in_their_file(e.places) for e in judged.results if e.began)
        finished = {at for needs in began for at in needs}
        calls = (at for at, job in enumerate(jobs) if job.calls_a_workflow)
        unsure = {at for at in calls if jobs[at].is_matrix or at not in judged.calls.jobs_of}
        places |= unsure - judged.unlisted - finished
    return [
        Result(judged, judged.places.written_name(at), Status.CANCELLED, places=frozenset([at]))
        for at in sorted(places)
    ]


def _may_be_newer(judged: "JudgedRun", job: OutlinedJob) -> bool:
    """Whether the base may have added this job after the run began. Then it is not owed.

    We assume so if neither the run nor the head's own file has the job. That proves nothing for
    a cancelled run, a matrix or a call, where GitHub may leave out a job that was in the file.
    """
    if judged.conclusion is Status.CANCELLED or job.is_matrix or job.calls_a_workflow:
        return False
    own = judged.run.outline.jobs
    return bool(own) and all(each.name != job.name for each in own)
