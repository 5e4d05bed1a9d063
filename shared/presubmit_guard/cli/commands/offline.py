"""The commands that need no service and no network."""

import sys

import click

from presubmit_guard.cli.session import Session
from presubmit_guard.cli.terminal import plain


@click.command()
@click.option("--base", metavar="BRANCH", help="Where it will merge. By default, the default one.")
@click.option(
    "--event",
    type=click.Choice(["pull_request", "merge_group"]),
    default="pull_request",
    show_default=True,
    help="Opening a pull request, or entering the merge queue.",
)
@click.option("--fork", is_flag=True, help="Suppose that the pull request comes from a fork.")
@click.option("--draft", is_flag=True, help="Suppose that it is opened as a draft.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def explain(base: str | None, event: str, fork: bool, draft: bool, as_json: bool) -> None:
    """Show what this branch must pass, and why. Needs no service.

    Uncommitted and untracked files count as part of the branch. The base is as you last fetched
    it. Exits with 1 if a mistake in the plan file or a changed workflow would make the check red.
    """
    import msgspec

    from presubmit_guard.cli.offline.checkout import Checkout
    from presubmit_guard.cli.offline.explain import explain
    from presubmit_guard.cli.offline.explanation import describe

    if event == "merge_group" and (fork or draft):
        raise click.UsageError("--fork and --draft describe a pull request, not a merge group")
    found = explain(Checkout(), base, event, is_fork=fork, is_draft=draft)
    Session(as_json=as_json).answer(msgspec.to_builtins(found), *describe(found))
    sys.exit(1 if found.problem else 0)


@click.command()
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def init(force: bool) -> None:
    """Write a first .github/presubmit-guard.yml from this repository's workflows.

    It leaves out bots, and never a workflow that tests a pull request's code. Needs no service.
    """
    from presubmit_guard.cli.offline.checkout import Checkout
    from presubmit_guard.cli.offline.init import init

    click.echo("\n".join(map(plain, init(Checkout(), force))))


@click.command()
def schema() -> None:
    """Print the plan file's JSON Schema, for editors."""
    from presubmit_guard.plans.schema import plan_schema

    click.echo(plan_schema(), nl=False)


OFFLINE_COMMANDS = [explain, init, schema]
