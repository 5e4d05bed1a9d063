"""What the service asks of a CI system. An adapter translates and stores, and judges nothing."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from msgspec import Struct

from presubmit_guard.errors import Unavailable
from presubmit_guard.integrations.early_poll import EarlyPoll
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.job import Report
from presubmit_guard.rules.model.run import RunJob
from presubmit_guard.tasks.task import TaskReport


class Delivery(Struct, frozen=True):
    """A request that a CI system has sent."""

    path: str
    header: Callable[[str], str | None]
    body: Callable[[], bytes]


class JobReport(Struct, frozen=True):
    commit: Commit
    report: Report


class Notice(Struct, frozen=True):
    """Work that needs calls to the system. It waits on a topic, and comes back to `take`."""

    data: bytes
    batch: str | None = None  # Notices with the same one may come back together.
    # Set if it only tells that a job is queued or running. It may then skip the topic.
    unfinished: tuple[Commit, RunJob] | None = None


class SyncNow(Struct, frozen=True, omit_defaults=True, tag="sync"):
    """A message that starts a sync of these repositories. With none, it resumes the syncs."""

    installed_on: tuple[str, ...] = ()


class Ignored(Struct, frozen=True):
    cause: str | None = None


Parsed = JobReport | TaskReport | Notice | SyncNow | Ignored


class SystemFailed(Unavailable):
    def __init__(self, message: str, retry_at: int | None) -> None:
        super().__init__(message)
        self.retry_at = retry_at  # None if trying again will not help.


class CiSystem(ABC):
    """A system that only sends results needs only `parse`. Its re-runs go out as events."""

    paths: tuple[str, ...]
    is_signed = False  # `parse` checks who sent a delivery, so its paths need no role.

    @abstractmethod
    def parse(self, delivery: Delivery) -> Parsed: ...


class FollowedSystem(CiSystem):
    """A system that can also be asked and told. Each method is safe to repeat, and may raise
    `SystemFailed`."""

    @abstractmethod
    def take(self, notices: Sequence[bytes], queued: int) -> EarlyPoll | None:
        """Act on the data of one notice, or of several with the same `batch`."""

    @abstractmethod
    def poll(self, guard: PresubmitGuard) -> None:
        """Store whatever has happened to the commit, since deliveries get lost."""

    @abstractmethod
    def audit(self, guard: PresubmitGuard) -> None:
        """Ask what the system shows. If that is not what was published, have it published again."""

    @abstractmethod
    def heads_a_pull_request(self, guard: PresubmitGuard) -> bool:
        """One that is open now."""

    @abstractmethod
    def merge_groups(self, guard: PresubmitGuard) -> list[Commit]:
        """Those that are in the queue now for the guard's pull requests."""

    @abstractmethod
    def rerun(self, guard: PresubmitGuard) -> int | None:
        """Start the attempts that the guard awaits. Returns when to be called again, if at all."""

    @abstractmethod
    def cancel(self, guard: PresubmitGuard) -> None:
        """End the runs that the guard no longer wants."""

    @abstractmethod
    def explain(self, guard: PresubmitGuard) -> None:
        """Have the logs that the guard wants read, without waiting for them."""

    @abstractmethod
    def publish(self, commit: Commit, current: Callable[[], PresubmitGuard]) -> int | None:
        """Show the current verdict. Returns when to be called again, if at all."""
