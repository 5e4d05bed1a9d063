"""Reusable workflows. The jobs of a called file join its caller's outline, each with a place of its
own, and are then judged like any other job.

A call has a place too. It stands for the whole call if that never began, and for any of its jobs
that is not in the outline, as when the called file is in another repository.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from presubmit_guard.rules.model.outline import Outline, OutlinedJob

_INPUTS = re.compile(r"(?<![\w./'-])inputs\b")


def as_called(
    jobs: Sequence[OutlinedJob], file: Sequence[OutlinedJob], at: int
) -> list[OutlinedJob]:
    """A called file's `jobs`, as they are when added to the end of `file` for its call `at`."""
    call, first = file[at], len(file)
    return [
        replace(
            job,
            called_by=at,
            needs=tuple(first + each for each in job.needs or ()),
            must_run=tuple(first + each for each in job.must_run),
            # Its inputs are the call's and not the run's. They are unknown, as `vars` are.
            condition=_INPUTS.sub("vars", job.condition),
            is_generated=job.is_generated or call.is_generated,
            has_legs_of_one_name=job.has_legs_of_one_name or call.has_legs_of_one_name,
            may_fetch_the_head=job.may_fetch_the_head or call.may_fetch_the_head,
            is_listed_at_once=False,
        )
        for job in jobs
    ]


class Calls:
    """Which of an outline's places are inside which."""

    def __init__(self, file: Outline) -> None:
        self._jobs = file.jobs
        # Maps a call's place to the places of the jobs in the file that it calls. The key None has
        # the jobs of the run's own file.
        self.jobs_of: defaultdict[int | None, list[int]] = defaultdict(list)
        for at, job in enumerate(file.jobs):
            self.jobs_of[job.called_by].append(at)

    def with_callers(self, places: Iterable[int]) -> frozenset[int]:
        found = list(places)
        for at in found:
            if (caller := self._jobs[at].called_by) is not None:
                found.append(caller)
        return frozenset(found)

    def with_called(self, places: Iterable[int]) -> frozenset[int]:
        found = list(places)
        for at in found:
            found += self.jobs_of.get(at, ())
        return frozenset(found)

    def overlapping(self, places: frozenset[int]) -> frozenset[int]:
        """These places, the calls that they are in, and the jobs that are in them."""
        return self.with_callers(places) | self.with_called(places)

    def needed_in_their_file(self, places: Iterable[int]) -> frozenset[int]:
        """What their `needs` name. `needs: x` on a call `x` takes in `x / build` and `x / test`."""
        return self.with_called({each for at in places for each in self._jobs[at].needs or ()})

    def needed_by(self, places: frozenset[int]) -> frozenset[int]:
        """A called job also needs its call, and whatever that needs."""
        around = self.with_callers(places)
        return self.needed_in_their_file(around) | (around - places)

    def failing_fast_with(self, places: frozenset[int]) -> frozenset[int]:
        """The jobs whose failure may cancel these: the legs of their matrix, or of a matrix of
        calls that they are in. A file that was not read may be all one matrix."""
        unread = {at for at in places if self._jobs[at].calls_a_workflow}
        matrices = {at for at in self.with_callers(places) if self._jobs[at].may_fail_fast}
        return self.with_called(unread | matrices)
