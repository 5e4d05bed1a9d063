"""The commands about a repository as a whole: post-merge tasks, quarantines, health and sync."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import click

from presubmit_guard.cli.session import Session, with_commit, with_repository
from presubmit_guard.errors import BadInput, NoJob

_job = click.option("--job", required=True, help="The job's name.")


@click.command()
@click.option("--name", help="Only this task.")
@click.option("--status", help="Only tasks with this status.")
@click.option("--limit", type=int, help="At most this many.")
@click.option("--history", is_flag=True, help="The task called --name, across commits.")
@with_commit
def tasks(
    session: Session, name: str | None, status: str | None, limit: int | None, history: bool
) -> None:
    """List a commit's post-merge tasks, with the step and the excerpt of each failure."""
    query = {"name": name, "status": status, "limit": limit}
    if history:
        answer = session.client.get("get-task-history", repo=session.repository, **query)
    else:
        answer = session.get("get-tasks", **query)
    rows = [line for task in answer["tasks"] for line in _task_lines(task)]
    session.answer(answer, *rows or ["No tasks."])


@click.command()
@click.option("--branch", help="By default main, else master, else the first by name.")
@click.option("--limit", default=10, show_default=True, help="How many commits, up to 50.")
@with_repository
def tree(session: Session, branch: str | None, limit: int) -> None:
    """Show whether a branch is green, and what failed on each of its commits."""
    from presubmit_guard.cli.tree import describe

    answer = session.client.get("get-status", repo=session.repository, branch=branch, limit=limit)
    branch = str(answer["Commits"][0]["Commit"]["Branch"])
    answer |= session.client.get("build-status", repo=session.repository, branch=branch)
    failing = session.client.get("get-failing-tasks", repo=session.repository, branch=branch)
    answer["failures"] = failing["tasks"]
    session.answer(answer, *describe(answer, branch))


@click.command()
@_job
@click.option("--reason", help="Why. It stays on record with your name. A dry run needs none.")
@click.option("--hours", type=float, help="For how long: 72 by default, and at most 720.")
@click.option(
    "--except-paths",
    metavar="PATTERN",
    multiple=True,
    help="Do not excuse a change to these files. Repeat it for several patterns.",
)
@click.option(
    "--matching", metavar="REGEX", help="Only failures whose excerpt matches this RE2 pattern."
)
@click.option("--dry-run", is_flag=True, help="Start nothing, and only show what it would do.")
@with_repository
def quarantine(
    session: Session,
    job: str,
    reason: str | None,
    hours: float | None,
    except_paths: tuple[str, ...],
    matching: str | None,
    dry_run: bool,
) -> None:
    """Excuse a job's failures across the repository for a time. Admins only.

    It shows which recent failures the pattern matches, and which open commits stay red. The job
    still runs and is awaited. Quarantining it again replaces the reason, the expiry, the paths and
    the pattern.
    """
    from presubmit_guard.cli.quarantine import describe

    if reason is None and not dry_run:
        raise BadInput("--reason", "is needed, except with --dry-run")
    if hours is not None and not math.isfinite(hours):  # JSON could not carry it.
        raise BadInput("--hours", "expected a number")
    how = {"reason": reason, "hours": hours, "except_paths": except_paths, "matching": matching}
    answer = session.client.post(
        "quarantine-job", repo=session.repository, job_name=job, dry_run=dry_run, **how
    )
    session.answer(answer, *describe(answer))


@click.command()
@_job
@with_repository
def release(session: Session, job: str) -> None:
    """End a job's quarantine. Admins only."""
    try:
        answer = session.client.post("release-job", repo=session.repository, job_name=job)
    except NoJob:
        if not session.client.was_retried:
            raise
        session.answer({"job_name": job}, f'"{job}" is not in quarantine now.')
    else:
        session.answer(answer, f'Released "{answer["job_name"]}". Its failures count again.')


@click.command()
@with_repository
def quarantines(session: Session) -> None:
    """List the quarantines in force."""
    from presubmit_guard.cli.quarantine import describe

    answer = session.client.get("get-quarantine", repo=session.repository)
    lines = [line for each in answer["quarantines"] for line in describe(each)]
    session.answer(answer, *lines or ["No job is in quarantine."])


@click.command()
@click.option("--days", default=14, show_default=True, help="How far back, up to 90.")
@click.option(
    "--limit", type=click.IntRange(1), default=5, show_default=True, help="Jobs in each list."
)
@with_repository
def health(session: Session, days: int, limit: int) -> None:
    """Show the flakiest, slowest, longest queued and last to finish of the jobs."""
    from presubmit_guard.cli.health import describe

    answer = session.client.get("get-job-health", repo=session.repository, days=days)
    session.answer(answer, *describe(answer, days, limit))


@click.command()
@click.option("--no-wait", is_flag=True, help="Only start it.")
@click.option("--status", is_flag=True, help="Start none, and show how the last one stands.")
@with_repository
def sync(session: Session, no_wait: bool, status: bool) -> None:
    """Judge every open pull request afresh from GitHub. Admins only.

    Exits with 1 if it has finished and some could not be judged.
    """
    from presubmit_guard.cli.sync import describe, follow

    if status:
        answer = session.client.get("get-sync", repo=session.repository)
    else:
        answer = session.client.post("sync-repository", repo=session.repository)
        answer = answer if no_wait else follow(session, answer)
    session.answer(answer, *describe(answer))
    if answer["state"] == "finished" and answer["problem"]:
        sys.exit(1)


def _task_lines(task: Any) -> Iterator[str]:
    yield f"{task['sha'][:10]}  {task['status']:<13}  attempt {task['attempt']}  {task['name']}"
    if step := task.get("step"):
        yield f"      In the step: {step}"
    yield from (f"      | {line}" for line in (task.get("excerpt") or "").splitlines())


REPO_COMMANDS = [tasks, tree, quarantine, release, quarantines, health, sync]
