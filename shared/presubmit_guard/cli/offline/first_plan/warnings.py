"""What no line of a plan file can mend. Each function gives one paragraph, or no lines."""

import re
from collections.abc import Iterable, Mapping, Sequence

from presubmit_guard.cli.offline.explanation import some
from presubmit_guard.cli.offline.first_plan.roles import WorkflowRole
from presubmit_guard.cli.offline.first_plan.sections import listed_as, switched_by
from presubmit_guard.cli.offline.first_plan.workflows import Workflows, with_called
from presubmit_guard.rules.actions.triggers import TARGET, Change, later_starts
from presubmit_guard.rules.model.options import with_options
from presubmit_guard.rules.model.plan import JobRule, Options
from presubmit_guard.rules.model.proposal import MERGE_GROUP

Kept = Sequence[WorkflowRole]

_MERGE_QUEUE = re.compile(rb"merge[-_ ]?(queue|group)|gh-readonly-queue", re.IGNORECASE)
_MOST_LISTED = 10


def paragraph(
    heading: str, items: Iterable[str], *advice: str, most: int | None = None
) -> list[str]:
    listed = [f"  {each}" for each in items]
    if most and len(listed) > most + 1:
        listed[most:] = [f"  and {len(listed) - most:,} more"]
    return [heading, *listed, *advice] if listed else []


def deadlocks(kept: Kept, options: Sequence[Options]) -> list[str]:
    """`options` are those of the plan that was written."""
    return paragraph(
        "These jobs wait for all checks, so they and this gate would wait for each other:",
        (
            f"{each.workflow.name}: {role.job.id} {role.waits_with}"
            for each in kept
            for role in each.jobs
            if role.waits_with
            and not with_options(JobRule(listed_as(each.workflow, role.job)), options).allow_failure
        ),
        "Their workflows are kept, since they may test as well. Remove the wait, or move it to a",
        "workflow of its own and leave that out.",
    )


def untested(kept: Kept, workflows: Workflows) -> list[str]:
    if not any(each.starts_on_push for each in kept):
        return [
            "No workflow that counts runs for each push to a pull request, so none would pass.",
            "Add one, or require another system's results under `checks`.",
        ]
    queued = [name for name, each in workflows.items() if _MERGE_QUEUE.search(each.source)]
    if queued and not any(MERGE_GROUP in each.events for each in kept):
        return [
            f"A merge queue is mentioned in {some(queued)}, "
            "but no workflow that counts runs on `merge_group`.",
            "Add `merge_group:` under `on:` in those that test, or nothing passes the queue.",
        ]
    return []


def other_ci(systems: Mapping[str, str]) -> list[str]:
    return paragraph(
        "Other CI systems have files here. Their results do not count yet:",
        (f"{path}: {system}" for system, path in systems.items()),
        "To require one, copy its exact name from a pull request into `checks`.",
    )


def blocked_if_public(kept: Kept) -> list[str]:
    return paragraph(
        f"These count and run on {TARGET}:",
        (each.workflow.name for each in kept if TARGET in each.events),
        "If the repository is public, GitHub fails such runs unless an Actions policy allows them.",
        "Allow the event there, change it to pull_request, or leave them out.",
    )


def not_started_by_a_push(kept: Kept, base: str) -> list[str]:
    return paragraph(
        "A push does not start these, so a new commit can pass without them:",
        (
            f"{each.workflow.name}: it runs on {', '.join(starts)}"
            for each in kept
            if not each.starts_on_push
            and (starts := later_starts(each.workflow.file.on, Change(base=base), ()))
        ),
        "They count once they start. If one must pass on every commit, give it the pull request",
        "types `opened` and `synchronize`.",
    )


def switches_that_start_nothing(kept: Kept) -> list[str]:
    return paragraph(
        "A label or the title switches these jobs off, but changing it starts no run:",
        _jobs_by_file(
            (
                each,
                [j.job.id for j in each.jobs if switched_by(j.job, each.workflow, restarts=False)],
            )
            for each in kept
        ),
        "A skipped job passes, so a commit can merge without them. Add `labeled` and `unlabeled`,",
        "or `edited`, to `types`. If a skip should clear a failure, give the job `skip_clears`.",
        most=_MOST_LISTED,
    )


def fail_fast(kept: Kept, workflows: Workflows) -> list[str]:
    def ids(each: WorkflowRole) -> list[str]:
        return [
            job.id
            for job in (role.job for role in each.jobs)
            if any(part.fails_fast for part in (job, *with_called(job, workflows, {})))
        ]

    return paragraph(
        "These matrices fail fast, which defeats a quarantine:",
        _jobs_by_file((each, ids(each)) for each in kept),
        "A quarantined leg still cancels the others, which then block the merge untested.",
        "Set `fail-fast: false` under `strategy`.",
        most=_MOST_LISTED,
    )


def _jobs_by_file(found: Iterable[tuple[WorkflowRole, list[str]]]) -> list[str]:
    return [f"{each.workflow.name}: {some(ids)}" for each, ids in found if ids]
