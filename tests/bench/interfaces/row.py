"""What a row of the table is made of."""

from collections.abc import Callable
from typing import NamedTuple

# How many calls a cell is the median of.
MANY, SOME, FEW = 11, 5, 3


class Size(NamedTuple):
    small: int
    unit: str


JOBS, TASKS, NO_SIZE = Size(200, "jobs"), Size(500, "tasks"), Size(0, "")


class Row(NamedTuple):
    target: str  # A route's path, or a command's name.
    variant: str
    size: Size
    calls: Callable  # Takes the scene and the size, and yields what is timed. The rest is not.
    counts_503s: bool = False  # If so, each call returns the statuses of its requests.

    @property
    def name(self):
        is_route = self.target.startswith("/")
        shown = f"`{self.target}`" if is_route else f"`presubmit-guard {self.target}`"
        return f"{shown}, {self.variant}" if self.variant else shown


class Rows(list):
    def add(self, target, variant="", size=JOBS, **options):
        def register(calls):
            self.append(Row(target, variant, size, calls, **options))
            return calls

        return register
