"""The commands that judge pull requests with only a token, and no service."""

import gc
import logging
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from presubmit_guard.cli.commands.guard import EXIT_CODES
from presubmit_guard.cli.session import Session
from presubmit_guard.cli.terminal import warn
from presubmit_guard.errors import BadInput, GuardError

if TYPE_CHECKING:
    from presubmit_guard.cli.github.repository import GivenPlan

_repo = click.option("--repo", help="owner/name. By default from the CI's variables or git.")
_plan = click.option("--plan", type=click.File("rb"), help="In place of the repository's plan.")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@click.argument("pull_request", metavar="[PR]", required=False)
@_repo
@_plan
@click.option(
    "--save",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    help="Write all that was read to this file.",
)
@click.option(
    "--from",
    "saved",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Judge what --save wrote, with no network.",
)
@_json
def check(
    pull_request: str | None,
    repo: str | None,
    plan: BinaryIO | None,
    save: Path | None,
    saved: Path | None,
    as_json: bool,
) -> None:
    """Judge a pull request on GitHub. Needs no service, and only reads.

    PR is a number or a URL. By default it is the current branch's. The token comes from GH_TOKEN,
    GITHUB_TOKEN or `gh auth token`, and a public repository needs none. GITHUB_API_URL or GH_HOST
    names another GitHub. Exits with 0 if passed, 1 if failed, 2 on an error and 3 if pending.
    """
    import msgspec

    from presubmit_guard.cli.github.check import check_live, check_saved
    from presubmit_guard.cli.status import describe

    if saved and (pull_request or repo or save):
        raise BadInput("--from", "has its own pull request, so give no PR, --repo or --save")
    given = _prepare(plan)
    found = check_saved(saved, given) if saved else check_live(repo, pull_request, given, save)
    guard = msgspec.json.decode(msgspec.json.encode(found.view))
    link = filter(None, [found.pull.html_url])
    Session(as_json=as_json).answer(guard, *describe(guard), *link, *found.notes)
    if as_json:
        warn(*found.notes)
    sys.exit(EXIT_CODES[guard["verdict"]])


@click.command()
@click.option(
    "--last",
    type=click.IntRange(1, 10_000),
    default=100,
    show_default=True,
    help="How many merged pull requests.",
)
@_repo
@_plan
@_json
def replay(last: int, repo: str | None, plan: BinaryIO | None, as_json: bool) -> None:
    """Judge the last merged pull requests by today's plan. Needs no service, and only reads.

    It finds GitHub and the token as `check` does. What it reads is kept on disk, so another --plan
    needs no call. Exits with 2 if any could not be read, and otherwise with 0.
    """
    import msgspec

    from presubmit_guard.cli.github.host import Host
    from presubmit_guard.cli.github.replay import Replay
    from presubmit_guard.cli.github.report import UNREAD, describe
    from presubmit_guard.cli.github.snapshot import Source
    from presubmit_guard.cli.github.target import named_repository
    from presubmit_guard.clock import SystemClock

    given, host = _prepare(plan), Host.from_environment()
    repo = named_repository(host, repo)
    gc.set_threshold(50_000)  # Frequent collections would take a tenth of a cached replay.
    with closing(Source.of(host)) as source:
        found = Replay(source, repo, given, SystemClock().now_ms()).run(last, warn)
    Session(as_json=as_json).answer(msgspec.to_builtins(found), *describe(found))
    if unread := [each for each in found.pulls if each.verdict == UNREAD]:
        error = GuardError(unread[0].reason)
        error.add_note(f"{len(unread)} could not be read. The rest are kept for the next replay.")
        raise error


def _prepare(plan: BinaryIO | None) -> "GivenPlan | None":
    from presubmit_guard import log
    from presubmit_guard.cli.github.repository import GivenPlan

    log.logger.addHandler(logging.NullHandler())  # The service's log lines are not for a terminal.
    return GivenPlan(plan.read(), plan.name) if plan else None


GITHUB_COMMANDS = [check, replay]
