"""The pull requests that are played, and what their runners do, second by second."""

import random
from dataclasses import dataclass
from functools import partial

from tests.support.github import one_line_plan, plan, workflow

GAP_S = 3  # Between the ends of two jobs.
RUN_ENDS_S = 1  # After its last job.


@dataclass(frozen=True)
class Shape:
    jobs: int
    workflows: int
    is_named: bool = False  # The plan lists each job under `stages`.
    runners: int = 20
    first_end_s: int = 60
    queued_s: int = 2  # After the runs were requested.
    fails: int = 0
    has_redis: bool = True
    is_first: bool = False  # In its repository, so that no workflow file has been read yet.
    others_before: int = (
        0  # Pull requests that have just been opened and closed, at two writes each.
    )

    @property
    def files(self):
        return [f"w{n}" for n in range(self.workflows)]

    def configure(self, hub):
        sizes = {f: len(range(n, self.jobs, self.workflows)) for n, f in enumerate(self.files)}
        names = [f"{file} / test ({n})" for file, size in sizes.items() for n in range(size)]
        hub.configure(
            plan(*names) if self.is_named else one_line_plan(),
            comment=workflow("comment", ["reply"], on="issue_comment"),
            **{file: workflow(file, {"test": _matrix(size)}) for file, size in sizes.items()},
        )

    def steps(self, pull):
        """Each is a time in seconds and an action, in order. All jobs are queued at once, and each
        that ends frees a runner for the next. The workflows take turns at random."""
        runs = [pull.run(file) for file in self.files]
        jobs = [(run, leg) for run in runs for leg in run.ready]
        random.Random(0).shuffle(jobs)
        ends = [self.first_end_s + GAP_S * at for at in range(len(jobs))]
        starts = [5] * self.runners + [end + 2 for end in ends]
        failing = jobs[len(jobs) // 3 :][: self.fails]
        steps = [(self.queued_s, partial(run.queue, leg)) for run, leg in jobs]
        for job, start, end in zip(jobs, starts, ends, strict=False):
            run, leg = job
            conclusion = "failure" if job in failing else "success"
            steps += (start, partial(run.begin, leg)), (end, partial(run.finish, leg, conclusion))
        last = {run: end for (run, _), end in zip(jobs, ends, strict=True)}
        steps += ((end + RUN_ENDS_S, run.end) for run, end in last.items())
        return sorted(steps, key=lambda step: step[0])


def _matrix(size):
    return {"strategy": {"fail-fast": False, "matrix": {"n": list(range(size))}}}


USUAL, SMALL = "174 jobs in 10 workflows", "20 in 2, without Redis"
USUAL_WITHOUT_REDIS = "174 in 10, without Redis"
LARGE, FAILING = "600 in 25", "174 in 10, of which 2 fail"
BUSY = "174 in 10, of which 2 fail, near the limit on writes"
SHAPES = {
    USUAL: Shape(174, 10),
    "20 in 2": Shape(20, 2),
    SMALL: Shape(20, 2, has_redis=False),
    LARGE: Shape(600, 25),
    "174 in 10, named in `stages`": Shape(174, 10, is_named=True),
    FAILING: Shape(174, 10, fails=2),
    BUSY: Shape(174, 10, fails=2, others_before=80),
    "174 in 10, all running for 10 minutes first": Shape(174, 10, runners=174, first_end_s=600),
    "174 in 10, queued before their runs are stored": Shape(174, 10, queued_s=0),
    "174 in 10, with nothing cached": Shape(174, 10, is_first=True),
    USUAL_WITHOUT_REDIS: Shape(174, 10, has_redis=False),
}
