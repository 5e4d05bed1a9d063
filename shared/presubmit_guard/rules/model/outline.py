"""What the judge knows of a workflow file. Each default stands for "cannot be told"."""

from enum import IntEnum

from presubmit_guard.rules.model.stored import Stored


class OutlinedJob(Stored, frozen=True, array_like=True):
    name: str = ""  # As written, such as `test (${{ matrix.os }})`.
    # The places of the jobs of its own file that it needs, directly or through others. None: any.
    needs: tuple[int, ...] | None = None
    condition: str = ""  # Its `if`.
    has_status_function: bool = True  # Such as `always()`, so it may run after a skipped job.
    follows_event: bool = True  # Whether it runs may depend on what started the run.
    follows_actor: bool = True  # Or on who did.
    follows_draft: bool = True  # Or on whether the pull request was a draft then.
    follows_lane: bool = True  # Or on whether the run is for a push or for a pull request.
    reads_outputs: bool = True  # Its `if`, or a call's `with`, reads another job's outputs.
    is_summary: bool = False  # It only reports how the jobs that it needs went.
    continues_on_error: bool | None = None
    timeout_ms: int | None = None
    is_matrix: bool = True
    calls_a_workflow: bool = True
    may_fail_fast: bool = True  # A leg that fails may cancel the others.
    is_generated: bool = False  # An expression makes its matrix, so the legs can vary by commit.
    called_by: int | None = None  # For a job of a called file, the place of its call.
    is_listed_at_once: bool = False  # Unlike a call's jobs, or the legs under `max-parallel`.
    # It checks out the pull request by name, as a test on `pull_request_target` must.
    may_fetch_the_head: bool = True
    has_legs_of_one_name: bool = False  # Its name leaves out a value that its matrix varies.
    must_run: tuple[int, ...] = ()  # Of a summary job: the places of the jobs whose skip fails it.

    @property
    def may_continue(self) -> bool:
        """Only the end of its run tells whether its failure counts."""
        return self.continues_on_error is not False


UNKNOWN_JOB = OutlinedJob()


class Concurrency(IntEnum):
    """A file's concurrency groups. Runs that share one may cancel one another."""

    NONE = 0
    APART = 1  # A commit's `push` run and its `pull_request` run are in different groups.
    SHARED = 2  # They may be in the same group.


class Outline(Stored, frozen=True, array_like=True):
    jobs: tuple[OutlinedJob, ...] = ()  # Its own, and then those of the files that it calls.
    concurrency: Concurrency = Concurrency.SHARED
    only_when_closed: tuple[str, ...] = ()  # The events whose only type is `closed`.
    events_on_ready: tuple[str, ...] = ()  # The events that have the type `ready_for_review`.

    @property
    def may_displace(self) -> bool:
        """One of its runs may cancel another."""
        return self.concurrency is not Concurrency.NONE


UNKNOWN_FILE = Outline()


class MergedFile(Stored, frozen=True, array_like=True):
    """The workflow file that GitHub uses for this event, where it is not the head's. For example,
    `pull_request` uses the base's file with the change merged in."""

    path: str
    event: str
    outline: Outline = UNKNOWN_FILE
