"""In which runs `github.event.pull_request.draft` may have been true.

It was true in every run from before the pull request was marked ready. And after
`git push && gh pr ready`, GitHub may create the push's run late, and still give it the draft flag.
"""

from collections.abc import Collection, Sequence

from msgspec import Struct

from presubmit_guard.rules.actions.expressions import Context, evaluate
from presubmit_guard.rules.model.outline import Outline
from presubmit_guard.rules.model.run import Run
from presubmit_guard.rules.model.status import Status

_LATE_RUN_MS = 60_000


class Draft(Struct, frozen=True, order=True):
    """The time during which a commit's pull request was a draft."""

    ready_at: int = 0
    pushed_at: int = 0  # See `Proposal.pushed_at`.

    def may_have_been_seen_by(
        self,
        run: Run,
        others: Sequence[Run],
        file: Outline,
        context: Context,
        skipped: Collection[int],
        unlisted: Collection[int],
    ) -> bool:
        """Whether `github.event.pull_request.draft` may have been true in this run. `others` are
        the runs of its file, and `skipped` and `unlisted` are places in that file."""
        if run.created < self.ready_at:
            return True
        lane = [each for each in others if each.event == run.event and each.id != run.id]
        may_be_late = self.pushed_at <= self.ready_at and run.created < self.ready_at + _LATE_RUN_MS
        if not may_be_late or any(each.created < self.ready_at for each in lane):
            return False
        gated = {at: e for at, e in _jobs_for_ready(file, context).items() if at not in unlisted}
        if not gated or any(at not in skipped for at in gated):
            return False
        if run.event not in file.events_on_ready:  # Then the lane's first run is the push's.
            return all(run.id < each.id for each in lane)
        # The push and "ready" each start a run, in either order, so this may be either one.
        certain = (file.jobs[at] for at, is_certain in gated.items() if is_certain)
        has_an_unexplained_skip = any(
            all(each not in skipped for each in (job.called_by, *(job.needs or ())))
            for job in certain
        )
        return has_an_unexplained_skip or any(e.latest.conclusion is Status.CANCELLED for e in lane)


NEVER_A_DRAFT = Draft()


def _jobs_for_ready(file: Outline, context: Context) -> dict[int, bool]:
    """The places of the jobs that a draft may skip. Their `if` reads the draft flag, or the outputs
    of a job that does. Each has True if it certainly runs once the pull request is ready, as with
    `if: !draft`, and False if something else may skip it too, such as a path filter."""
    if_ready = {**context, "github.event.pull_request.draft": False, "github.event.label": None}
    answers = {
        at: evaluate(job.condition, if_ready)
        for at, job in enumerate(file.jobs)
        if job.follows_draft and ("draft" in job.condition or "outputs" in job.condition)
    }
    return {at: bool(answer) for at, answer in answers.items() if answer is not False}
