"""What each workflow is for, by its triggers and its steps. No name of a file or job is read.

To leave out a test would let a broken change merge, while to keep a bot costs a wait. So a workflow
is a bot only if every job that can run for a pull request is seen to be one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto

from msgspec import Struct

from presubmit_guard.cli.offline.first_plan.steps import Effect, Finding, ReadFile, findings
from presubmit_guard.cli.offline.first_plan.workflows import Job, Workflow, Workflows, with_called
from presubmit_guard.rules.actions.expressions import Context
from presubmit_guard.rules.actions.triggers import TARGET, Change, counted_triggers, forecast

# Nobody asks for tests in these ways, as they do with a label, a review or a push.
_NOT_FOR_TESTS = {"opened", "reopened", "assigned", "unassigned", "milestoned", "demilestoned"}
_HEAD = re.compile(r"head[._](sha|ref)|head\.repo\.(full_name|\w+_url)|merge_commit_sha", re.I)
_TESTS = re.compile(r"(?<!la)test|build|lint|e2e|\b(make|tox|ssh|docker)\b", re.IGNORECASE)


class Role(Enum):
    """Of a job. A workflow has the first that any of its jobs has."""

    TEST = auto()  # It has the pull request's code, and does something with it.
    CHECK = auto()  # Without the code, it can fail on purpose, as a check of the title does.
    UNCLEAR = auto()
    GATE = auto()  # It only waits for the commit's other checks.
    BOT = auto()
    IDLE = auto()


class JobRole(Struct, frozen=True):
    job: Job
    role: Role
    why: str  # It follows "it".
    waits_with: str | None  # Whatever else it does.


class WorkflowRole(Struct, frozen=True):
    workflow: Workflow
    events: tuple[str, ...]  # Those that count.
    starts_on_push: bool  # A new commit on a pull request can start it.
    jobs: tuple[JobRole, ...]  # Those that can run on these events.
    role: Role
    why: str

    @property
    def is_dispensable(self) -> bool:
        return self.role in (Role.GATE, Role.BOT)


class _Start(Struct, frozen=True):
    event: str
    action: str | None

    @property
    def context(self) -> Context:
        action = {"github.event.action": self.action} if self.action else {}
        return {"github.event_name": self.event, **action}


def roles(workflows: Workflows, base: str, read: ReadFile) -> Iterator[WorkflowRole]:
    """Of the workflows whose runs can count."""
    push = Change(base=base, branch="a-new-branch", action="synchronize")
    for workflow in workflows.values():
        on = workflow.file.on
        starts = [
            _Start(event, action)
            for event, trigger in counted_triggers(on, base, ()).items()
            if event not in workflow.file.outline.only_when_closed
            for action in trigger.types or [None]
        ]
        if not starts:
            continue
        jobs = tuple(_job_roles(workflow, starts, workflows, read))
        events = tuple(dict.fromkeys(each.event for each in starts))
        starts_on_push = bool(forecast(on, on, push).likelihood)
        first = min(jobs, key=lambda each: each.role.value, default=None)
        role, why = (first.role, first.why) if first else (Role.IDLE, "")
        if role is Role.IDLE and not starts_on_push and "merge_group" not in events:
            role, why = Role.BOT, f"checks nothing, and runs on {', '.join(events)}"
        yield WorkflowRole(workflow, events, starts_on_push, jobs, role, why)


def _job_roles(
    workflow: Workflow, starts: list[_Start], workflows: Workflows, read: ReadFile
) -> Iterator[JobRole]:
    starts_of: defaultdict[str, list[_Start]] = defaultdict(list)
    for start in starts:
        for job in workflow.jobs_that_can_run(start.context):
            starts_of[job.id].append(start)
    for job in (each for each in workflow.jobs if each.id in starts_of):
        own = starts_of[job.id]
        # Unless they all have one event, nothing is known of a called workflow's context.
        events = {each.event for each in own}
        context = _Start(own[0].event, None).context if len(events) == 1 else {}
        parts = [_role(each, own, read) for each in with_called(job, workflows, context)]
        first = min(
            parts, key=lambda each: each.role.value, default=JobRole(job, Role.IDLE, "", None)
        )
        waits_with = next((each.waits_with for each in parts if each.waits_with), None)
        yield JobRole(job, first.role, first.why, waits_with)


def _role(job: Job, starts: list[_Start], read: ReadFile) -> JobRole:
    is_on_base = all(each.event == TARGET for each in starts)
    found = [each for step in job.steps for each in findings(step, is_on_base, read)]
    if job.calls:
        found.append(Finding(Effect.UNKNOWN, f"calls {job.calls}"))
    did = {each.effect: each.words for each in reversed(found)}

    def as_a(role: Role, effect: Effect) -> JobRole:
        return JobRole(job, role, did.get(effect, ""), did.get(Effect.WAITS))

    has_other_purpose = Effect.CHORE in did or Effect.WAITS in did
    if Effect.GETS_CODE in did and (any(e.may_read_code for e in found) or not has_other_purpose):
        return as_a(Role.TEST, Effect.GETS_CODE)
    if Effect.UNKNOWN in did:
        if Effect.JUDGES not in did and _only_receives(job, starts):
            why = "may edit pull requests, and no push or label starts it"
            return JobRole(job, Role.BOT, why, did.get(Effect.WAITS))
        return as_a(Role.UNCLEAR, Effect.UNKNOWN)
    if Effect.JUDGES in did:
        return as_a(Role.CHECK, Effect.JUDGES)
    if Effect.WAITS in did:
        return as_a(Role.GATE, Effect.WAITS)
    if Effect.CHORE in did:
        return as_a(Role.BOT, Effect.CHORE)
    if Effect.READS in did and not job.is_needed:
        return as_a(Role.CHECK, Effect.READS)
    return as_a(Role.IDLE, Effect.NONE)


def _only_receives(job: Job, starts: list[_Start]) -> bool:
    """It runs as a pull request arrives, with the base's code and no word of the head's, and has
    asked for the right to edit. Whatever else its steps do, that is no test of a commit."""
    is_once = all(each.event == TARGET and each.action in _NOT_FOR_TESTS for each in starts)
    may_test = job.calls or _HEAD.search(job.text) or any(_TESTS.search(s.run) for s in job.steps)
    return is_once and job.may_edit_pulls and not may_test
