"""The commands by which people read a guard and act on it."""

import sys

import click

from presubmit_guard.cli.session import Session, with_commit, with_commit_or_pull_request
from presubmit_guard.cli.terminal import warn
from presubmit_guard.errors import BadInput

EXIT_CODES = {"passed": 0, "failed": 1, "pending": 3}


@click.command()
@with_commit_or_pull_request
def status(session: Session) -> None:
    """Show a commit's verdict, and what it is waiting for."""
    from presubmit_guard.cli.status import read_guard, show

    show(session, read_guard(session))


@click.command()
@click.option(
    "--timeout",
    type=click.FloatRange(0),
    default=7 * 3600,
    show_default=True,
    help="Seconds to wait for the verdict.",
)
@click.option(
    "--plan-timeout",
    type=click.FloatRange(0),
    default=30,
    show_default=True,
    help="Seconds to wait for the commit, or a pull request's new push, to have a guard.",
)
@with_commit_or_pull_request
def wait(session: Session, timeout: float, plan_timeout: float) -> None:
    """Wait for the verdict. With --pr, it follows new pushes, except in that pull request's CI.

    Exits with 0 if passed, 1 if failed, 2 on an error, 3 if time ran out or the commit became
    obsolete first, and 4 if there is no guard.
    """
    from presubmit_guard.cli.status import show
    from presubmit_guard.cli.waiting import wait_for_verdict

    guard = wait_for_verdict(session, timeout, plan_timeout)
    show(session, guard)
    if guard["verdict"] == "pending" and not guard["obsolete"]:
        click.echo(f"Timed out after {timeout:g} s.", err=True)
    # A pull request that is closed, or whose head is not known yet, has not passed.
    is_left_behind = session.pr and guard["obsolete"] and guard["verdict"] == "passed"
    sys.exit(EXIT_CODES["pending" if is_left_behind else guard["verdict"]])


@click.command()
@click.option("--job", help="One job. By default, all that have failed.")
@with_commit_or_pull_request
def rerun(session: Session, job: str | None) -> None:
    """Ask for failed jobs to be run again.

    The GitHub App starts Actions jobs. Any other CI must start its own, on the service's event.
    """
    route = "rerun-all-failed-jobs" if job is None else "rerun-failed-job"
    answer = session.post(route, job_name=job)
    results = answer.get("results", [answer])
    session.answer(answer, *(f"Awaiting attempt {r['attempt']} of {r['builder']}" for r in results))


@click.command()
@click.option("--job", "jobs", multiple=True, help="A job's name. Repeat it for several.")
@click.option("--all-failed", is_flag=True, help="Every required job that has failed.")
@click.option("--reason", required=True, help="Why. It stays on record with your name.")
@click.option("--through-queue", is_flag=True, help="Also in the pull request's merge group.")
@click.option(
    "--kept-from-running", is_flag=True, help="Also the jobs that these kept from running."
)
@with_commit_or_pull_request
def override(
    session: Session,
    jobs: tuple[str, ...],
    all_failed: bool,
    reason: str,
    through_queue: bool,
    kept_from_running: bool,
) -> None:
    """Count jobs' latest attempts as passed. Admins only."""
    if bool(jobs) == all_failed:
        raise BadInput("--job", "give either this or --all-failed")
    how = {"reason": reason, "through_queue": through_queue, "kept_from_running": kept_from_running}
    if len(jobs) == 1 and not kept_from_running:
        answer = session.post("override-job", job_name=jobs[0], **how)
    else:
        answer = session.post("override-jobs", job_names=jobs, all_failed=all_failed, **how)
    where = ", here and in the merge queue" * through_queue
    results = answer.get("results", [answer])
    lines = [f"Overrode attempt {r['attempt']} of {r['job_name']}{where}" for r in results]
    if owed := [name for each in results for name in each.get("still_owed", ())]:
        lines.append(f"Kept from running, and still owed: {', '.join(owed)}.")
        lines.append("To override those too, run this again with --kept-from-running.")
    session.answer(answer, *lines)


@click.command()
@click.option("--job", "jobs", multiple=True, help="A job's name. Repeat it for several.")
@click.option("--all", "every", is_flag=True, help="Every override of the commit.")
@click.option("--reason", required=True, help="Why. It stays on record with your name.")
@with_commit_or_pull_request
def take_back(session: Session, jobs: tuple[str, ...], every: bool, reason: str) -> None:
    """Take overrides back, so that the jobs count as they were reported. Admins only.

    This includes the overrides of jobs that these kept from running, and the merge queue.
    """
    if bool(jobs) == every:
        raise BadInput("--job", "give either this or --all")
    answer = session.post("take-back-overrides", job_names=jobs, all=every, reason=reason)
    lines = [
        f"The override of {each['job_name']} was taken back by {each['by']}: {each['reason']}"
        for each in answer["results"]
    ]
    session.answer(answer, *lines, f"Verdict: {answer['verdict']}")


@click.command()
@click.option("--yes", is_flag=True, help="Do not ask. It needs --sha, the commit that you saw.")
@with_commit_or_pull_request
def accept(session: Session, yes: bool) -> None:
    """Show a pull request's change to the gate, and accept it if you agree. Admins only."""
    from presubmit_guard.cli.status import gate_changes, read_guard

    if yes and not session.sha:
        raise BadInput("--yes", "needs --sha, or it could accept a push that you have not seen")
    guard = read_guard(session)
    sha, ids = guard["head_sha"], [each["id"] for each in guard["gate_changes"]]
    if ids and not yes:
        warn(f"At {sha}, the pull request:", *gate_changes(guard))
        click.confirm("Accept this?", abort=True, err=True)
    seen = {"repo": session.repository, "sha": sha, "change_ids": ids}
    answer = session.client.post("accept-gate-change", **seen)
    changes = (f"  - {line}" for line in answer["changes"])
    session.answer(answer, "Accepted. The pull request:", *changes, "It is now planned again.")


@click.command()
@click.argument("job")
@with_commit
def erase_excerpt(session: Session, job: str) -> None:
    """Erase the excerpts of all of JOB's attempts on a commit, for good. Admins only."""
    answer = session.post("erase-excerpt", job_name=job)
    where = f"{session.commit.sha[:10]}. Its checks follow in a moment"
    session.answer(answer, f'Erased the excerpts of "{answer["job_name"]}" on {where}.')


GUARD_COMMANDS = [status, wait, rerun, override, take_back, accept, erase_excerpt]
