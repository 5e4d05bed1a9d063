"""The command that checks a deployment."""

import sys

import click

from presubmit_guard.cli.session import Session, with_repository


@click.command()
@click.option(
    "--timeout",
    type=click.IntRange(1, 60),
    default=30,
    show_default=True,
    help="Seconds to wait for the update function's reply.",
)
@click.option("--api-plans", is_flag=True, help="CI sends the plans, so expect no plan file.")
@with_repository
def doctor(session: Session, timeout: int, api_plans: bool) -> None:
    """Check a deployment, and name the cure for each fault.

    It exits with 1 if a check fails or could not be made.
    """
    import msgspec

    from presubmit_guard.cli.examination import describe, examine

    session.timeout_s, session.retries = timeout + 50, 1  # Hung backends add their own timeouts.
    found = examine(session.client, session.repository, timeout, api_plans)
    is_healthy = not any(each.counts_as_failed for each in found)
    session.answer({"healthy": is_healthy, "checks": msgspec.to_builtins(found)}, *describe(found))
    sys.exit(not is_healthy)
