"""Which jobs of a run can have kept another from running, by the `needs` in its workflow file."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import re2

from presubmit_guard.rules.model.run import DeclaredJob, is_cut

_EXPRESSION = re2.compile(r"(?s)\$\{\{.*?\}\}")


def expands_to(written: str, name: str) -> bool:
    """Whether a job written as `test (${{ matrix.os }})` or `test` can be called `test (linux)`."""
    if is_cut(written) and "${{" in written:
        written = written.rpartition("${{")[0] + "${{ }}"  # What was cut off can be anything.
    return name.startswith(written.partition("${{")[0]) and bool(_pattern(written).fullmatch(name))


@lru_cache(maxsize=4096)
def _pattern(written: str) -> Any:
    # RE2, because the names come from strangers' pull requests. The tail is a matrix's values,
    # then a job of a called workflow.
    literal_parts = map(re2.escape, _EXPRESSION.split(written))
    return re2.compile("(?s)" + ".*".join(literal_parts) + r"( \(.*\))?( / .*)?")


class Needs:
    def __init__(self, declared: Sequence[DeclaredJob]) -> None:
        self._declared = declared
        self._places: dict[str, frozenset[int]] = {}
        self._reaches: dict[str, set[int]] = {}

    def may_need(self, job: str, other: str) -> bool:
        """True wherever the file does not rule it out. The jobs of one called workflow share a
        place in the file, so each may need the others."""
        if not (self._places_of(job) and self._places_of(other)):
            return True
        return not self._reach(job).isdisjoint(self._places_of(other))

    def _places_of(self, name: str) -> frozenset[int]:
        if name not in self._places:
            declared = () if is_cut(name) else enumerate(self._declared)
            self._places[name] = frozenset(at for at, job in declared if expands_to(job.name, name))
        return self._places[name]

    def _reach(self, name: str) -> set[int]:
        if name not in self._reaches:
            reached, todo = set(), list(self._places_of(name))
            while todo:
                if (at := todo.pop()) not in reached:
                    reached.add(at)
                    todo += self._declared[at].needs
            self._reaches[name] = reached
        return self._reaches[name]
