"""One attempt of a post-merge build. Every change raises `revision_id` by one."""

from collections.abc import Iterable
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.rules.commit import Commit
from presubmit_guard.rules.status import Outcome, Status
from presubmit_guard.rules.stored import Stored
from presubmit_guard.rules.text import digest


class TaskKey(Struct, frozen=True):
    commit: Commit
    name: str
    attempt: int = 1

    @property
    def id(self) -> str:
        return digest(self.commit.repo, self.commit.sha, self.name, self.attempt)


class Task(Stored, frozen=True, kw_only=True):
    name: str
    sha: str
    attempt: int
    status: Status
    revision_id: int
    create_time: int
    bringup: bool
    test_flaky: bool
    start_time: int | None = None
    end_time: int | None = None
    build_number: int | None = None
    deleted: bool = False  # A tombstone. It is stored and cached, and never served.


class NewTask(Struct, frozen=True, kw_only=True):
    key: TaskKey
    status: Status = Status.NEW
    bringup: bool = False


class TaskReport(Struct, frozen=True, kw_only=True):
    key: TaskKey
    status: Status
    start_time: int | None = None
    end_time: int | None = None
    build_number: int | None = None
    test_flaky: bool = False


def create(new: NewTask, now: int) -> Task:
    return Task(
        name=new.key.name,
        sha=new.key.commit.sha,
        attempt=new.key.attempt,
        status=new.status,
        revision_id=1,
        create_time=now,
        bringup=new.bringup,
        test_flaky=False,
    )


def apply_report(task: Task | None, report: TaskReport, now: int) -> tuple[Task, Outcome]:
    old = task or create(NewTask(key=report.key), now)
    if old.deleted:
        return old, Outcome.STALE
    behind = report.status.rank < old.status.rank
    details = {
        field: value
        for field in ("start_time", "end_time", "build_number")
        if (value := getattr(report, field)) is not None
        and not (behind and getattr(old, field) is not None)
    }
    status = old.status if behind else report.status
    new = replace(old, status=status, test_flaky=old.test_flaky or report.test_flaky, **details)
    if behind:
        return _revised(task, new), Outcome.STALE
    return _revised(task, new), Outcome.DUPLICATE if new == task else Outcome.APPLIED


def delete(task: Task | None, key: TaskKey, now: int) -> Task:
    """A task that does not exist yet gets a tombstone too: its creation may be on its way."""
    return _revised(task, replace(task or create(NewTask(key=key), now), deleted=True))


def newest_first(tasks: Iterable[Task]) -> tuple[Task, ...]:
    """As they are served: ties are in order of name, and tombstones are left out."""
    by_name = sorted((task for task in tasks if not task.deleted), key=attrgetter("name"))
    return tuple(sorted(by_name, key=attrgetter("create_time", "attempt"), reverse=True))


def _revised(old: Task | None, new: Task) -> Task:
    return new if old is None or new == old else replace(new, revision_id=old.revision_id + 1)
