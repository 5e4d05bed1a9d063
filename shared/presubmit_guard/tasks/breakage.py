"""Whether one task is failing on a branch, since which commits, and why.

A task is failing from a failure until a pass on the same commit or a later one, however many
commits lie between. It also stops failing once it is gone from the branch.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, pairwise, takewhile

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.rules.model.stored import Stored
from presubmit_guard.rules.reasons.sameness import signature
from presubmit_guard.rules.text import cut, normal
from presubmit_guard.tasks.branch_commit import BranchCommit, RunState
from presubmit_guard.tasks.task import Fault, TaskKey, TaskResult
from presubmit_guard.tasks.tree import Cell

LAPSE_COMMITS = 20  # A task that is not from Actions is gone after this many without its name.
_MOST_MARKS = 16
_NAMED_SUSPECTS = 4
_SUBJECT_BYTES = 120
_BLAME = "suspects", "more_suspects", "last_passed"

Row = Sequence[tuple[BranchCommit, Cell | None]]
"""One task on a branch's newest commits, newest first."""


class Failure(Stored, frozen=True, array_like=True):
    """It holds no excerpt, which may be erased, and is not for every reader."""

    url: str | None = None
    step: str | None = None
    fault: Fault | None = None
    signature: tuple[int, ...] = ()  # Of its excerpt.


class Mark(Stored, frozen=True, array_like=True):
    """The task failed on this commit, or else it passed there or was gone."""

    at: BranchCommit
    attempt: int
    failure: Failure | None = None
    is_gone: bool = False  # No task shows this, so the mark is its only record.

    @property
    def order(self) -> tuple[int, str, int, bool]:
        return self.at.place, self.at.commit.sha, self.attempt, self.is_gone


class Breakage(Stored, frozen=True, kw_only=True):
    """A task that is failing on a branch, or once was."""

    name: str
    workflow: str | None = None  # The path of its file, if it is from Actions.
    marks: tuple[Mark, ...] = ()  # Newest first, and only those at which something changed.
    is_bringup: bool = False
    seen: int = 0  # The place of the newest commit that has a task of this name.
    # The commits just before `since` on which it got no result, so that any of them may be the
    # cause. Newest first, and only the first few.
    suspects: tuple[BranchCommit, ...] = ()
    more_suspects: int = 0
    last_passed: str | None = None  # Before `since`. One push can bring several commits.

    @property
    def failures(self) -> list[Mark]:
        """Those that no pass has followed, newest first."""
        return list(takewhile(lambda mark: mark.failure, self.marks))

    @property
    def is_failing(self) -> bool:
        return bool(self.marks and self.marks[0].failure)

    @property
    def failure(self) -> Failure:
        """The latest."""
        return next(filter(None, (each.failure for each in self.marks)))

    @property
    def since(self) -> BranchCommit:
        """The commit on which it first failed."""
        return self.failures[-1].at

    @property
    def may_be_older(self) -> bool:
        """No pass is known before `since`."""
        return len(self.failures) == len(self.marks)

    @property
    def changes_url(self) -> str | None:
        """GitHub's list of all the commits between its last pass and its first failure."""
        repository, is_on_github, _ = (self.failure.url or "").partition("/actions/runs/")
        between = f"{self.last_passed}...{self.since.commit.sha}"
        return f"{repository}/compare/{between}" if is_on_github and self.last_passed else None

    @property
    def key(self) -> TaskKey:
        """Of its latest failure."""
        at, attempt = self.marks[0].at, self.marks[0].attempt
        apart_on = at.branch if at.is_apart and self.workflow else None
        return TaskKey(at.commit, self.name, attempt, apart_on)


class TreeVerdict(Struct, frozen=True):
    failing: list[str]  # But for those in bring-up or in quarantine.
    has_results: bool  # Without any, the branch is neither red nor green.


def judge(
    failing: Sequence[Breakage], newest: Sequence[BranchCommit], quarantined: Collection[str]
) -> TreeVerdict:
    names = [e.name for e in failing if not (e.is_bringup or normal(e.name) in quarantined)]
    return TreeVerdict(sorted(names), bool(names) or any(each.has_results for each in newest))


class Spell(Struct, frozen=True):
    """A time during which a task was failing, and that a pass has ended."""

    began: int
    ended: int
    failures: Sequence[Mark]  # Newest first.


def spells(breakage: Breakage) -> Iterator[Spell]:
    """Newest first."""
    for newer, older in pairwise(_stretches(breakage.marks)):
        if older[0].failure and not newer[-1].is_gone:
            yield Spell(older[-1].at.time, newer[-1].at.time, older)


def newest_signature(marks: Sequence[Mark]) -> tuple[int, ...]:
    return next(filter(None, (each.failure.signature for each in marks if each.failure)), ())


def revised(old: Breakage, row: Row) -> Breakage:
    """Works it out afresh for the commits in `row`, and keeps what `old` has of earlier ones."""
    row = _without_namesakes(old, row)
    with_cells = [(commit, cell) for commit, cell in row if cell]
    marks = [mark for commit, cell in with_cells if (mark := _mark(commit, cell))]
    in_row, edge = {commit.commit for commit, _ in row}, row[-1][0].place
    marks += (m for m in old.marks if m.is_gone or not (m.at.commit in in_row or m.at.place > edge))
    new = replace(old, marks=_kept(marks), suspects=(), more_suspects=0, last_passed=None)
    if with_cells:
        (newest, cell), *_ = with_cells
        # Of a job with `continue-on-error`, only a failure shows that it counts apart.
        with_result = next((c.is_bringup for _, c in with_cells if c.judged), old.is_bringup)
        workflow = next(filter(None, (c.latest.workflow for _, c in with_cells)), old.workflow)
        new = replace(
            new, workflow=workflow, seen=newest.place, is_bringup=cell.is_bringup or with_result
        )
    if not new.is_failing:
        return new
    if has_lapsed(new, [commit for commit, _ in row]):
        return gone(new)
    if new.since.commit not in in_row:
        is_same = old.is_failing and old.since == new.since
        return replace(new, **{each: getattr(old, each) for each in _BLAME}) if is_same else new
    suspects = [] if new.may_be_older else _suspects(new, row)
    named = tuple(map(_in_brief, suspects[:_NAMED_SUSPECTS]))
    passes = (at for at, cell in with_cells if cell.judged and at.place < new.since.place)
    last_passed = next((at.commit.sha for at in passes), None)
    return replace(
        new, suspects=named, more_suspects=len(suspects) - len(named), last_passed=last_passed
    )


def is_explained(old: Breakage, row: Row) -> bool:
    """Whether commits before the row can add nothing: its oldest result is a pass, or `old` tells
    how a failure that runs through all of it began."""
    results = [cell.result for _, cell in _without_namesakes(old, row) if cell and cell.judged]
    began_before = old.is_failing and old.since.place < row[-1][0].place
    return began_before or results[-1:] == [TaskResult.PASSED]


def is_news(old: Breakage, commit: BranchCommit, cell: Cell) -> bool:
    """Whether `old` lacks this result."""
    mark = _mark(commit, cell)
    others = (each for each in old.marks if each.is_gone or each.at.commit != commit.commit)
    return mark is not None and _kept([mark, *others]) != old.marks


def has_lapsed(breakage: Breakage, newest: Sequence[BranchCommit]) -> bool:
    """Only Actions can tell that a job has been removed. `newest` are the branch's commits."""
    without_it = sum(each.place > breakage.seen for each in newest)
    return not breakage.workflow and without_it >= LAPSE_COMMITS


def gone(breakage: Breakage, at: BranchCommit | None = None, attempt: int = 0) -> Breakage:
    """Ends its failure: at this attempt of this commit, or else right after the latest one."""
    latest = breakage.marks[0]
    mark = Mark(_in_brief(at), attempt) if at else Mark(latest.at, latest.attempt)
    return replace(breakage, marks=_kept([replace(mark, is_gone=True), *breakage.marks]))


def _without_namesakes(old: Breakage, row: Row) -> Row:
    """Two workflow files can give their jobs the same names. Only the one that failed can mend."""
    failures = (cell.failures[0].workflow for _, cell in row if cell and cell.failures)
    failed_in = next(failures, old.workflow if old.is_failing else None)
    return [
        (
            commit,
            None if failed_in and cell and cell.latest.workflow not in (None, failed_in) else cell,
        )
        for commit, cell in row
    ]


def _mark(commit: BranchCommit, cell: Cell) -> Mark | None:
    if (task := cell.judged) is None:
        return None
    if cell.result is TaskResult.PASSED:
        return Mark(_in_brief(commit), task.attempt)
    failure = Failure(task.url, task.step, task.fault, signature(task.excerpt))
    return Mark(_in_brief(commit), task.attempt, failure)


def _stretches(marks: Sequence[Mark]) -> list[list[Mark]]:
    """Failures that follow one another go together, and so do the marks between them."""
    return [list(alike) for _, alike in groupby(marks, lambda each: each.failure is None)]


def _kept(marks: Collection[Mark]) -> tuple[Mark, ...]:
    """Of a stretch of failures: the first, the last, and the newest with an excerpt. Of any other
    stretch: the first, and the newest that says it was gone. Empty if it never failed."""
    kept: set[Mark] = set()
    for alike in _stretches(sorted(marks, key=lambda each: each.order, reverse=True)):
        kept.add(alike[-1])
        if alike[0].failure:
            kept.update([alike[0], *[e for e in alike if e.failure and e.failure.signature][:1]])
        else:
            kept.update([each for each in alike if each.is_gone][:1])
    newest = sorted(kept, key=lambda each: each.order, reverse=True)[:_MOST_MARKS]
    return tuple(newest) if any(each.failure for each in newest) else ()


def _suspects(breakage: Breakage, row: Row) -> list[BranchCommit]:
    """A commit is cleared if Actions had no need to run the job there, as by a path filter."""

    def is_untested(commit: BranchCommit, cell: Cell | None) -> bool:
        if cell:
            return cell.result is TaskResult.UNTESTED
        runs = (each for each in commit.latest_runs if each.workflow == breakage.workflow)
        return not breakage.workflow or any(each.state is not RunState.WHOLE for each in runs)

    last_good = breakage.marks[len(breakage.failures)].at
    before = (each for each in row if last_good.place < each[0].place < breakage.since.place)
    between = takewhile(lambda each: not (each[1] and each[1].judged), before)
    return [commit for commit, cell in between if is_untested(commit, cell)]


def _in_brief(commit: BranchCommit) -> BranchCommit:
    return BranchCommit(
        commit=commit.commit,
        branch=commit.branch,
        time=commit.time,
        tie=commit.tie,
        message=cut(commit.message.partition("\n")[0], _SUBJECT_BYTES),
        author=commit.author,
        is_apart=commit.is_apart,
    )
