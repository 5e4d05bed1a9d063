"""What the commands that talk to a service share: their options, their target and their output."""

import atexit
import functools
import gc
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from presubmit_guard.cli.terminal import plain
from presubmit_guard.errors import BadInput

if TYPE_CHECKING:
    from presubmit_guard.cli.client import Client
    from presubmit_guard.rules.model.commit import Commit


@dataclass
class Session:
    url: str | None = None
    token: str | None = None
    repo: str | None = None
    sha: str | None = None
    as_json: bool = False
    pr: int | None = None  # If given, it stands for its newest commit, in place of `sha`.
    timeout_s: float = 60  # For each try.
    retries: int = 6

    @functools.cached_property
    def client(self) -> "Client":
        from presubmit_guard.cli.client import Client

        if not self.url:
            raise BadInput("--url", "name the service with it, or with PRESUBMIT_GUARD_URL")
        return Client(self.url, token=self.token, timeout_s=self.timeout_s, retries=self.retries)

    @functools.cached_property
    def commit(self) -> "Commit":
        from presubmit_guard.cli.context import find_commit

        return find_commit(self.repository, self.sha)

    @functools.cached_property
    def repository(self) -> str:
        from presubmit_guard.cli.context import find_repo
        from presubmit_guard.rules.model.commit import parse_repo

        return parse_repo(find_repo(self.repo))

    @property
    def target(self) -> dict[str, object]:
        if self.pr:
            return {"repo": self.repository, "pr": self.pr}
        return {"repo": self.commit.repo, "sha": self.commit.sha}

    def page(self, sha: str) -> str:
        from presubmit_guard.rules.model.commit import Commit

        return self.client.url + Commit(self.repository, sha).page_path

    def get(self, route: str, **query: object) -> Any:
        return self.client.get(route, **self.target, **query)

    def post(self, route: str, **body: object) -> Any:
        return self.client.post(route, **self.target, **body)

    def answer(self, value: object, *lines: str) -> None:
        as_json = json.dumps(value).replace("##", "#\\u0023")  # CI runners obey `##[...]`.
        click.echo(as_json if self.as_json else "\n".join(map(plain, lines)))


Command = Callable[..., None]


def with_repository(command: Command) -> Command:
    """Gives the command a `Session`, in place of the options that all share."""

    @click.option("--url", envvar="PRESUBMIT_GUARD_URL", show_envvar=True, help="The service.")
    @click.option("--token", envvar="PRESUBMIT_GUARD_TOKEN", hidden=True)
    @click.option("--repo", help="owner/name. By default from the CI's variables or git.")
    @click.option("--json", "as_json", is_flag=True, help="Print JSON.")
    @functools.wraps(command)
    def wrapper(
        url: str | None,
        token: str | None,
        repo: str | None,
        as_json: bool,
        sha: str | None = None,
        pull_request: str | None = None,
        **options: Any,
    ) -> None:
        atexit.register(gc.freeze)  # Collecting every module on the way out is a tenth of a call.
        session = Session(url, token, repo, sha, as_json)
        if pull_request is not None:
            from presubmit_guard.cli.context import find_pull_request, is_ci_of

            if sha is not None:
                raise BadInput("--pr", "takes the place of --sha, so give only one")
            session.repo, session.pr = find_pull_request(repo, pull_request)
            if is_ci_of(session.repo, session.pr):
                session.pr = None  # CI names the head, of which the service may not have heard yet.
        command(session, **options)

    return wrapper


def with_commit(command: Command) -> Command:
    sha = click.option("--sha", help="The commit. By default from the CI's variables or git.")
    return sha(with_repository(command))


def with_commit_or_pull_request(command: Command) -> Command:
    meaning = "A pull request's newest commit, by its number or URL."
    return click.option("--pr", "pull_request", metavar="PR", help=meaning)(with_commit(command))
