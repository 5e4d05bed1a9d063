"""Which job of a workflow file a listed job is. GitHub does not say, so this goes by the name."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import re2

from presubmit_guard.rules.actions.calls import Calls
from presubmit_guard.rules.model.outline import Outline, OutlinedJob
from presubmit_guard.rules.model.run import as_listed, before_the_cut, is_cut
from presubmit_guard.rules.text import is_made_of

_NEVER_CUT = 90  # GitHub keeps at least this much of a name.
_MOST_SLASHES = 10  # In the name of one call. It bounds the work on an untrusted name.
_EXPRESSION = re2.compile(r"(?s)\$\{\{.*?\}\}|\$\{\{.*")  # The closing `}}` may have been cut off.

Leg = tuple[tuple[int, str], ...]
"""The calls that a job is in, outermost first: each one's place, and its name as listed, such as
`x (mac)`. That tells apart the legs of a matrix of calls, whose jobs have the same places."""


def are_different_legs(one: Leg, other: Leg) -> bool:
    return any(a[0] == b[0] and a[1] != b[1] for a, b in zip(one, other, strict=False))


class _Score(NamedTuple):
    """How much of a name the file has as written, and not as an expression. Slashes count first, as
    a matrix's values seldom have one: `ci / unit tests` is a job of the call `ci`, and not a leg of
    `${{ matrix.os }} tests`."""

    slashes: int = 0
    length: int = 0


class Pattern:
    """The names that a job may be listed under: `test (${{ matrix.os }})` as `test (linux)`, a
    matrix `test` as `test (linux, 3.12)`, and a call `build` as `build / compile`."""

    def __init__(self, job: OutlinedJob) -> None:
        written = _EXPRESSION.split(job.name) if "${{" in job.name else [job.name]
        # Without their spaces, since an expression may be empty and GitHub trims a name.
        parts = [each.strip() for each in written]
        self.score = _Score(sum(each.count(" / ") for each in written), sum(map(len, parts)))
        # Without the brackets and commas, which GitHub may have added.
        self.words = "".join(each for each in "".join(parts) if each not in " (),")
        self._start = parts[0][:_NEVER_CUT]
        self._forms = [parts]
        if job.is_matrix:
            self._forms.append([*parts[:-1], f"{parts[-1]} (", ")"])
        self._is_a_call = job.calls_a_workflow

    def fits(self, name: str) -> bool:
        if not name.startswith(self._start):  # Most names are quickly ruled out.
            return False
        return self._fits_as_a_whole(name) or any(self.called_names(name))

    def called_names(self, name: str) -> Iterator[str]:
        """For a call `build`, the `compile` of `build / compile`."""
        parts = name.split(" / ", _MOST_SLASHES) if self._is_a_call else []
        for at in range(1, len(parts)):
            if self._fits_as_a_whole(" / ".join(parts[:at])):
                yield " / ".join(parts[at:])

    def example(self) -> str:
        """A made-up name with NUL for each part that varies, such as `test (NUL)`. A rule that
        matches it, such as `test *`, matches every leg."""
        return "\0".join(self._forms[-1]) + (" / \0" if self._is_a_call else "")

    def _fits_as_a_whole(self, name: str) -> bool:
        if is_cut(name):
            return any(_may_begin_with(form, before_the_cut(name)) for form in self._forms)
        return any(is_made_of(form, name) for form in self._forms)


def _may_begin_with(parts: Sequence[str], start: str) -> bool:
    return parts[0].startswith(start) or (len(parts) > 1 and start.startswith(parts[0]))


class _Fit(NamedTuple):
    score: _Score
    places: frozenset[int]


class Places:
    """Finds a name's places in the outline: more than one where jobs cannot be told apart."""

    def __init__(self, file: Outline) -> None:
        self._jobs, self.calls = file.jobs, Calls(file)
        self._exact: dict[tuple[int | None, str], set[int]] = {}
        for at, job in enumerate(file.jobs):
            self._exact.setdefault((job.called_by, as_listed(job.name)), set()).add(at)
        self._found: dict[tuple[int | None, str], _Fit] = {}
        self._patterns: dict[int | None, dict[int, Pattern]] = {}

    def of(self, name: str) -> frozenset[int]:
        """The job with that very name, or else the one whose name has the most text that fits."""
        return self._fit_in(None, name).places

    def written_name(self, at: int) -> str:
        """As a job is listed if it never began, such as `call / test (${{ matrix.os }})`."""
        outermost_first = sorted(self.calls.with_callers([at]))
        return " / ".join(as_listed(self._jobs[each].name) for each in outermost_first)

    def leg_of(self, name: str) -> Leg:
        """Empty unless the name is certainly one called job's."""
        places = self.of(name)
        callers = sorted(self.calls.with_callers(places) - places) if len(places) == 1 else ()
        parts = iter(name.split(" / "))
        sizes = ((at, self._jobs[at].name.count(" / ") + 1) for at in callers)
        return tuple((at, " / ".join(islice(parts, size))) for at, size in sizes)

    def unlisted(self, names: Iterable[str]) -> set[int]:
        """The places that none of these names stands for."""
        listed = self.calls.overlapping(frozenset(at for name in names for at in self.of(name)))
        return set(range(len(self._jobs))) - listed

    def may_be_shared(self, name: str) -> bool:
        """Whether a matrix, a call or an expression could give this name to some job."""
        return any(each.fits(name) for each in self._patterns_in(None).values())

    def _fit_in(self, call: int | None, name: str) -> _Fit:
        """Among the jobs of the file that this call uses, or with None, of the run's own file."""
        if (key := (call, name)) not in self._found:
            exact = frozenset(self._exact.get(key, ()))
            whole = _Score(name.count(" / "), len(name))
            self._found[key] = _Fit(whole, exact) if exact else self._best_fit(call, name)
        return self._found[key]

    def _best_fit(self, call: int | None, name: str) -> _Fit:
        patterns = {at: each for at, each in self._patterns_in(call).items() if each.fits(name)}
        fits = {at: self._fit_of(at, each, name) for at, each in patterns.items()}
        highest = max((each.score for each in fits.values()), default=_Score())
        best = {at for at, each in fits.items() if each.score == highest}
        # Say the file has a matrix named `test` and another named `test (${{ matrix.os }})`. The
        # name `test (linux)` fits both, so it gets both places. We do not do this if either matrix
        # comes from `fromJSON`: if it failed to expand, the other's legs would hide that it is
        # missing.
        static = {at for at in fits if not self._jobs[at].is_generated}
        words = {patterns[at].words for at in best & static}
        plain = (at for at in static if "${{" not in self._jobs[at].name)
        alike = (at for at in plain if patterns[at].words in words)
        # Do not add a call whose file we have read, if that file has no job of this name.
        best.update(at for at in alike if at not in self.calls.jobs_of or at not in fits[at].places)
        return _Fit(highest, frozenset(each for at in best for each in fits[at].places))

    def _fit_of(self, at: int, pattern: Pattern, name: str) -> _Fit:
        """For `x / test`, the place of `test`. If the called file has no such job, that of `x`."""
        own, rests = pattern.score, list(pattern.called_names(name))
        if at not in self.calls.jobs_of:  # Its file was not read, and may have any job.
            return _Fit(_Score(own.slashes + bool(rests), own.length), frozenset([at]))
        called = [fit for rest in rests if (fit := self._fit_in(at, rest)).places]
        if not called:
            return _Fit(own, frozenset([at]))
        (slashes, length), places = max(called, key=lambda each: each.score)
        return _Fit(_Score(own.slashes + 1 + slashes, own.length + len(" / ") + length), places)

    def _patterns_in(self, call: int | None) -> dict[int, Pattern]:
        """By place, for one file's jobs that may be listed under another name than their own."""
        if call not in self._patterns:
            jobs = ((at, self._jobs[at]) for at in self.calls.jobs_of.get(call, ()))
            self._patterns[call] = {
                at: Pattern(job)
                for at, job in jobs
                if job.is_matrix or job.calls_a_workflow or "${{" in job.name
            }
        return self._patterns[call]
