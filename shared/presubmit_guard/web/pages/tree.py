"""What the tree shows: a row for each task, with a mark for each commit, newest first."""

from collections import Counter
from collections.abc import Collection, Mapping
from enum import StrEnum
from itertools import groupby

from msgspec import Struct

from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import normal
from presubmit_guard.tasks.tree import Breakage, Cell, Tree


class Mark(StrEnum):
    """The style sheet draws each at its own height, so that colour is never the only cue."""

    PASSED = "passed"
    RETRIED = "passed on a retry"
    FAILED = "failed"
    RUNNING = "running"
    OTHER = "without a result"


class Group(StrEnum):
    FAILING = "Failing"
    QUARANTINED = "In quarantine"
    UNSTEADY = "Failed lately"
    STEADY = "Without a failure"
    BRINGUP = "In bring-up"


_MARKS = {
    Status.SUCCEEDED: Mark.PASSED,
    Status.NEUTRAL: Mark.PASSED,
    Status.FAILED: Mark.FAILED,
    Status.INFRA_FAILURE: Mark.FAILED,
    Status.IN_PROGRESS: Mark.RUNNING,
}


class TaskRow(Struct, frozen=True):
    name: str
    strokes: Mapping[Mark, str]  # SVG paths, in which a commit is one unit wide.
    in_words: str
    breakage: Breakage | None


def task_groups(
    tree: Tree, broken: Mapping[str, Breakage], quarantined: Collection[str], wanted: str
) -> dict[Group, list[TaskRow]]:
    wanted = wanted.strip().casefold()
    columns = [column.cells for _, column in tree]
    groups: dict[Group, list[TaskRow]] = {group: [] for group in Group}
    for name in sorted(name for name in set[str]().union(*columns) if wanted in name.casefold()):
        cells = [column.get(name) for column in columns]
        strokes, counts = _strokes([_mark(cell) if cell else None for cell in cells])
        in_words = ", ".join(f"{count} {mark}" for mark, count in counts.items())
        row = TaskRow(name, strokes, in_words, broken.get(normal(name)))
        if (row.breakage or next(filter(None, cells))).is_bringup:
            group = Group.BRINGUP
        elif normal(name) in quarantined:
            group = Group.QUARANTINED
        elif row.breakage:
            group = Group.FAILING
        else:
            group = Group.UNSTEADY if counts[Mark.FAILED] or counts[Mark.RETRIED] else Group.STEADY
        groups[group].append(row)
    # Tasks that broke together stand together, the latest break first.
    groups[Group.FAILING].sort(key=lambda row: -row.breakage.since.place if row.breakage else 0)
    return {group: rows for group, rows in groups.items() if rows}


def _mark(cell: Cell) -> Mark:
    if len(cell.attempts) > 1 and cell.passed_on_retry:
        return Mark.RETRIED
    return _MARKS.get(cell.attempts[0].status, Mark.OTHER)


def _strokes(marks: list[Mark | None]) -> tuple[dict[Mark, str], Counter[Mark]]:
    """One stroke for each row of equal marks: an element for each of 22,000 cells would be slow."""
    strokes: dict[Mark, str] = {}
    counts, start = Counter[Mark](), 0
    for mark, equal in groupby(marks):
        length = len(list(equal))
        if mark:
            strokes[mark] = f"{strokes.get(mark, '')}M{start} 0h{length}"
            counts[mark] += length
        start += length
    return strokes, counts
