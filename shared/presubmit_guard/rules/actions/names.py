"""Which job of a workflow file a listed job is. GitHub does not say, so this goes by the name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import re2

from presubmit_guard.rules.model.outline import UNKNOWN_JOB, Outline, OutlinedJob
from presubmit_guard.rules.model.run import as_listed, before_the_cut, is_cut
from presubmit_guard.rules.text import is_made_of

_EXPRESSION = re2.compile(r"(?s)\$\{\{.*?\}\}|\$\{\{.*")  # The closing `}}` may have been cut off.


class Pattern:
    """The names that a job may be listed under: `test (${{ matrix.os }})` as `test (linux)`, a
    matrix `test` as `test (linux, 3.12)`, and a call `build` as `build / compile`."""

    def __init__(self, job: OutlinedJob) -> None:
        written = _EXPRESSION.split(job.name) if "${{" in job.name else [job.name]
        # Without their spaces, since an expression may be empty and GitHub trims a name.
        parts = [each.strip() for each in written]
        self.length = sum(map(len, parts))
        # Without the brackets and commas, which GitHub may have added.
        self.words = "".join(each for each in "".join(parts) if each not in " (),")
        self._start = parts[0]
        self._forms = [parts]
        if job.is_matrix:
            self._forms.append([*parts[:-1], f"{parts[-1]} (", ")"])
        if job.calls_a_workflow:
            self._forms += [[*form[:-1], f"{form[-1]} / ", ""] for form in self._forms]

    def fits(self, name: str) -> bool:
        if is_cut(name):
            return any(_may_begin_with(form, before_the_cut(name)) for form in self._forms)
        return name.startswith(self._start) and any(is_made_of(f, name) for f in self._forms)

    def example(self) -> str:
        """A made-up name with NUL for each part that varies, such as `test (NUL)`. A rule that
        matches it, such as `test *`, matches every leg."""
        return "\0".join(self._forms[-1])


def _may_begin_with(parts: Sequence[str], start: str) -> bool:
    return parts[0].startswith(start) or (len(parts) > 1 and start.startswith(parts[0]))


class Places:
    """Finds a name's places in the file: more than one where jobs cannot be told apart."""

    def __init__(self, file: Outline) -> None:
        self._jobs, self._called_jobs = file.jobs, file.called_jobs
        exact: defaultdict[str, set[int]] = defaultdict(set)
        for at, job in enumerate(file.jobs):
            exact[as_listed(job.name)].add(at)
        self._exact = {name: frozenset(places) for name, places in exact.items()}
        self._found = dict(self._exact)
        self._in_calls: dict[str, frozenset[int]] = {}

    def of(self, name: str) -> frozenset[int]:
        """The job with that very name, or else the one whose name has the most text that fits."""
        if name not in self._found:
            self._found[name] = self._best_fits(name)
        return self._found[name]

    def _best_fits(self, name: str) -> frozenset[int]:
        fits = {at: each for at, each in self._patterns.items() if each.fits(name)}
        longest = max((each.length for each in fits.values()), default=0)
        best = {at for at, each in fits.items() if each.length == longest}
        # `test (linux)` may be a leg of a matrix named `test` just as well as one of a matrix named
        # `test (${{ matrix.os }})`, so it gets both places. A generated matrix never shares a leg
        # in this way, since that would hide its failure to expand.
        words = {fits[at].words for at in best if not self._jobs[at].is_generated}
        plain = (at for at in fits if "${{" not in self._jobs[at].name)
        alike = (at for at in plain if fits[at].words in words and not self._jobs[at].is_generated)
        return frozenset(best).union(alike)

    def in_calls(self, name: str) -> frozenset[int]:
        """Every place in `called_jobs` that it may have. Empty unless its call was read."""
        if name not in self._in_calls:
            self._in_calls[name] = self._of_its_calls(name, self._of_calls.every_fit(name))
        return self._in_calls[name]

    def unlisted_in_calls(self, names: Iterable[str]) -> list[OutlinedJob]:
        """The called jobs that have none of these names, though another job of their call has."""
        listed = {at for name in names for at in self.in_calls(name)}
        begun = {self._called_jobs[at].called_by for at in listed}
        others = (job for at, job in enumerate(self._called_jobs) if at not in listed)
        return [job for job in others if job.called_by in begun]

    def every_fit(self, name: str) -> Iterable[int]:
        """As `of`, but with every job whose name fits, and not only the best."""
        return self._exact.get(name) or (at for at, e in self._patterns.items() if e.fits(name))

    def innermost(self, name: str) -> list[OutlinedJob]:
        """A job's outlines: those in the called file, if it is in one that could be read."""
        called = [self._called_jobs[at] for at in self._of_its_calls(name, self._of_calls.of(name))]
        return called or [self._jobs[at] for at in self.of(name)] or [UNKNOWN_JOB]

    def _of_its_calls(self, name: str, candidates: Iterable[int]) -> frozenset[int]:
        """Those of these places in `called_jobs` that are in a call which this name fits. Empty if
        it also fits a call with none of them, such as one whose file was not read."""
        places, jobs = self.of(name), self._called_jobs
        found = frozenset(at for at in candidates if jobs[at].called_by in places)
        return found if {jobs[at].called_by for at in found} == places else frozenset()

    def may_be_shared(self, name: str) -> bool:
        """Whether a matrix, a call or an expression could give this name to some job."""
        return any(each.fits(name) for each in self._patterns.values())

    @cached_property
    def _of_calls(self) -> "Places":
        return Places(Outline(self._called_jobs))

    @cached_property
    def _patterns(self) -> dict[int, Pattern]:
        """By place, for the jobs that may be listed under another name than their own."""
        return {
            at: Pattern(job)
            for at, job in enumerate(self._jobs)
            if job.is_matrix or job.calls_a_workflow or "${{" in job.name
        }
