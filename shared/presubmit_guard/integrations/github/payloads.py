"""The parts of GitHub's objects that are used, and the notices that webhooks are reduced to.

A notice can wait on its topic through a deploy, so a new field needs a default.
"""

from datetime import datetime

from msgspec import Struct

from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.reason import WantedLog

_STOPS_A_JOB = "failure", "cancelled", "timed_out"


class Step(Struct, frozen=True):
    name: str = ""
    conclusion: str | None = None
    completed_at: datetime | None = None


class WorkflowJob(Struct, frozen=True, kw_only=True):
    id: int
    run_id: int
    run_attempt: int = 1
    head_sha: str
    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None
    created_at: datetime | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    runner_id: int | None = -1  # None or 0 until a runner takes it. Left out, it tells nothing.
    labels: tuple[str | None, ...] | None = None
    steps: tuple[Step | None, ...] | None = None

    @property
    def failed_step(self) -> Step | None:
        """A step with `continue-on-error` concludes `success`."""
        return next((e for e in self.steps or () if e and e.conclusion in _STOPS_A_JOB), None)

    @property
    def is_a_job(self) -> bool:
        """A run's list also holds the check runs that test reporters have made."""
        return self.labels != () or _leads_to_a_run(self.html_url)


def _leads_to_a_run(url: str | None) -> bool:
    return url is None or "/actions/runs/" in url


class User(Struct, frozen=True):
    login: str
    avatar_url: str = ""


class HeadCommit(Struct, frozen=True):
    message: str = ""


class Repository(Struct, frozen=True):
    full_name: str = ""
    owner: User | None = None


class WorkflowRun(Struct, frozen=True, kw_only=True):
    id: int
    run_attempt: int = 1
    workflow_id: int
    head_sha: str
    run_started_at: datetime
    event: str
    path: str = ""
    created_at: datetime | None = None
    updated_at: datetime | None = None
    name: str | None = None
    display_title: str | None = None
    head_branch: str | None = None
    head_repository: Repository | None = None
    head_commit: HeadCommit | None = None
    actor: User | None = None
    status: str | None = None
    conclusion: str | None = None
    html_url: str | None = None

    @property
    def head(self) -> str | None:
        """`owner:branch`, by which its pull requests are found."""
        owner = self.head_repository and self.head_repository.owner
        return f"{owner.login}:{self.head_branch}" if owner and self.head_branch else None


class WorkflowRecord(Struct, frozen=True):
    """There is one for all branches, so its name need not be that in a commit's own file."""

    name: str
    path: str = ""
    state: str = "active"


class WorkflowRecords(Struct, frozen=True):
    workflows: list[WorkflowRecord]


ACTIONS_APP = "github-actions"


class App(Struct, frozen=True):
    id: int
    slug: str = ""


class CheckRun(Struct, frozen=True, kw_only=True):
    id: int = 0
    name: str
    head_sha: str
    status: str = ""
    conclusion: str | None = None
    app: App | None = None
    external_id: str | None = None
    html_url: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None

    @property
    def is_a_job(self) -> bool:
        """Each job of Actions is also a check run, but comes with more by its own webhooks."""
        is_of_actions = self.app is None or self.app.slug == ACTIONS_APP
        return is_of_actions and _leads_to_a_run(self.html_url)


class CheckRuns(Struct, frozen=True):
    check_runs: list[CheckRun]


class CommitStatus(Struct, frozen=True, kw_only=True):
    id: int
    context: str
    state: str
    created_at: datetime
    target_url: str | None = None
    description: str | None = None


class Branch(Struct, frozen=True):
    ref: str
    sha: str
    repo: Repository | None = None


class _StackBase(Struct, frozen=True):
    ref: str
    sha: str = ""


class Stack(Struct, frozen=True):
    base: _StackBase


class PullRequest(Struct, frozen=True):
    number: int
    head: Branch
    base: Branch
    state: str = "open"
    draft: bool = False
    mergeable: bool | None = None
    user: User | None = None
    changed_files: int | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    closed_at: datetime | None = None
    stack: Stack | None = None

    @property
    def target(self) -> Branch | _StackBase:
        """What it would merge into. Each layer of a stack is judged by the stack's base."""
        return self.stack.base if self.stack else self.base


class JobChanged(Struct, frozen=True, tag=True):
    commit: Commit
    job: WorkflowJob


class RunChanged(Struct, frozen=True, tag=True):
    commit: Commit
    run: WorkflowRun
    workflow: WorkflowRecord | None


class ProposalChanged(Struct, frozen=True, kw_only=True, tag="CommitProposed"):
    """What a webhook says of a pull request or a merge group. GitHub's current state decides."""

    commit: Commit
    base: str
    pr: int | None = None
    queue_branch: str | None = None  # Of a merge group.
    live: bool = True
    draft: bool | None = None
    action: str | None = None
    replaced_sha: str | None = None  # The head before a push.
    time: int = 0  # When the pull request had last changed.
    default_branch: str | None = None


class RerunPressed(Struct, frozen=True, tag=True):
    commit: Commit


class AcceptPressed(Struct, frozen=True, tag=True):
    commit: Commit
    login: str
    # Given only by our own API, which has checked the caller's role: the changes that they saw.
    change_ids: tuple[str, ...] | None = None


class CheckChanged(Struct, frozen=True, tag=True):
    commit: Commit
    result: CheckRun


class StatusChanged(Struct, frozen=True, tag=True):
    commit: Commit
    result: CommitStatus


class LogWanted(Struct, frozen=True, tag=True):
    """Sent by the service itself, so that a slow log holds up nothing else."""

    commit: Commit
    log: WantedLog


class ExcerptErased(Struct, frozen=True, tag=True):
    commit: Commit


class PollDue(Struct, frozen=True, tag=True):
    """Sent by the sweep, for a commit whose runs on this branch are followed."""

    commit: Commit
    branch: str


GitHubNotice = (
    JobChanged
    | RunChanged
    | ProposalChanged
    | RerunPressed
    | AcceptPressed
    | CheckChanged
    | StatusChanged
    | LogWanted
    | PollDue
    | ExcerptErased
)

RERUN_BUTTON = "rerun-failed"
ACCEPT_BUTTON = "accept-gate-change"


def unguarded_name(check_name: str) -> str:
    """For a pull request into an unguarded branch. No branch rule asks for this name."""
    return f"{check_name} (unguarded branch)"


def queue_name(check_name: str) -> str:
    """For telling a pull request that it failed in the merge queue. It is always `neutral`."""
    return f"{check_name} (merge queue)"
