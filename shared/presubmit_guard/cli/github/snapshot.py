"""All that was read from GitHub, kept so that it can be judged again with no call.

A snapshot holds no credential, unless a job printed one in its log. The request's token is never
given to it, and the short-lived ones in GitHub's answers about a private repository are cut out.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

import msgspec
from msgspec import Raw, Struct

from presubmit_guard.cli.context import GIT_OFFLINE
from presubmit_guard.cli.github.host import Host
from presubmit_guard.cli.github.live import THREADS, Denied, LiveClient
from presubmit_guard.cli.terminal import warn
from presubmit_guard.clock import SystemClock
from presubmit_guard.errors import BadInput, GuardError
from presubmit_guard.integrations.github.client import (
    JSON,
    RAW,
    Answer,
    GitHubClient,
    GitHubError,
    NoAnswer,
)
from presubmit_guard.integrations.github.files import Files
from presubmit_guard.integrations.github.logs import read_excerpt
from presubmit_guard.plans.assessment import Tree
from presubmit_guard.rules.model.commit import SHA_PATTERN
from presubmit_guard.rules.model.run import RunExecution
from presubmit_guard.storage.no_cache import FallbackCache, NoCache

# Code, prose and bulk that no verdict depends on.
_DROPPED = {"_links", "author", "body", "commits", "committer", "output", "patch", "url"}
_FAILED = 500

Text = str | list[int]
"""A file's content, or its bytes if that is not UTF-8."""


class _Said(Struct, frozen=True, omit_defaults=True):
    status: int = 200
    json: Raw = Raw(b"null")
    text: Text = ""  # A file, or the error.
    has_next_page: bool = False


class Snapshot(Struct, kw_only=True):
    format: Literal[1] = 1
    repo: str
    pr: int | None = None
    read_at: int
    is_final: bool = False  # Nothing that it tells of was still running.
    plan: Text | None = None  # The file that `--plan` named.
    plan_name: str = ""
    answers: dict[str, _Said] = {}  # By path and query.
    trees: dict[str, Tree] = {}  # By commit.
    blobs: dict[str, Text] = {}
    excerpts: dict[str, str] = {}  # Of failed jobs' logs, by the job's id.
    why_no_log: str = ""  # If one could not be read.

    @classmethod
    def read(cls, path: Path) -> "Snapshot":
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise BadInput(str(path), f"is no snapshot from `check --save`: {error}") from None

    def write(self, path: Path, indent: int = -1) -> None:
        """Whole or not at all, and for its owner alone."""
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with os.fdopen(handle, "wb") as file:
                data = msgspec.json.encode(self, order="deterministic")
                file.write(msgspec.json.format(data, indent=indent) + b"\n")
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)

    @property
    def size(self) -> int:
        return len(self.answers) + len(self.trees)

    @property
    def has_failures(self) -> bool:
        return any(each.status == _FAILED for each in self.answers.values())


def as_text(data: bytes) -> Text:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return list(data)


def as_bytes(text: Text) -> bytes:
    return text.encode() if isinstance(text, str) else bytes(text)


class Source:
    """GitHub itself, which all of a command's snapshots share. Each file is read once."""

    def __init__(self, client: LiveClient) -> None:
        self.client = client
        self.pool = ThreadPoolExecutor(THREADS)
        self.files = Files(client, FallbackCache(NoCache(), SystemClock()))
        self.blob: Callable[[str, str], Future[bytes]] = cache(
            lambda repo, id: self.pool.submit(self._blob, repo, id)
        )

    @classmethod
    def of(cls, host: Host) -> "Source":
        return cls(LiveClient(host, host.token(), SystemClock(), warn))

    def close(self) -> None:
        self.client.stop()
        self.pool.shutdown(wait=False, cancel_futures=True)

    def _blob(self, repo: str, id: str) -> bytes:
        """Git names a file by its content, so one that this checkout has costs no call."""
        with suppress(OSError, subprocess.CalledProcessError):
            if re.fullmatch(SHA_PATTERN, id):
                offline = os.environ | GIT_OFFLINE
                command = ["git", "--no-replace-objects", "cat-file", "blob", id]
                return subprocess.run(command, env=offline, capture_output=True, check=True).stdout
        return self.files.blob(repo, id)


class SnapshotClient(GitHubClient):
    """Answers from the snapshot. What that lacks is first added from the source, if there is one,
    so the first judgement sees exactly what later ones will."""

    def __init__(self, snapshot: Snapshot, source: Source | None) -> None:
        super().__init__("", None, SystemClock(), _never)
        self.snapshot = snapshot
        self._source = source

    def source(self, of: str) -> Source:
        if not self._source:
            raise BadInput("--from", f"the snapshot lacks {of}. Save it again, with this plan")
        return self._source

    def ahead(self, reads: Iterable[Callable[[], object]]) -> None:
        """Does these reads at once. One that fails will fail again when its turn comes."""
        for each in [self._source.pool.submit(each) for each in reads] if self._source else ():
            with suppress(GitHubError):
                each.result()

    def read_log(self, repo: str, job: RunExecution) -> None:
        """Adds its excerpt if it can. A verdict does not need one."""
        if not self._source or str(job.id) in self.snapshot.excerpts:
            return
        if not self._source.client.has_token:
            self.snapshot.why_no_log = "GitHub serves logs only with a token"
            return
        try:
            excerpt = read_excerpt(self._source.client, repo, job, self._clock)
            self.snapshot.excerpts[str(job.id)] = excerpt
        except GuardError as error:
            self.snapshot.why_no_log = str(error)

    def call(self, repo: str, method: str, path: str, accept: str = JSON, **content: Any) -> Answer:
        query = {name: value for name, value in content["params"].items() if value is not None}
        key = f"/{path}?{urlencode(sorted(query.items()))}".removesuffix("?")
        if not (said := self.snapshot.answers.get(key)):
            said = _ask(self.source(key).client, repo, path, accept, query)
            self.snapshot.answers[key] = said
        if said.status == 200:
            data = as_bytes(said.text) if accept == RAW else bytes(said.json)
            return Answer(data, said.has_next_page)
        if said.status == 403:
            raise Denied(said.text)
        if said.status == _FAILED:
            raise NoAnswer(str(said.text), 0)
        raise GitHubError(str(said.text), 0, said.status)


class SnapshotFiles(Files):
    def __init__(self, client: SnapshotClient) -> None:
        self._source = client.source
        self._snapshot = client.snapshot

    def tree(self, repo: str, sha: str) -> Tree:
        """All of its files are read with it, since another plan may need any of them."""
        if sha not in self._snapshot.trees:
            source = self._source(f"the files of {sha}")
            tree = source.files.tree(repo, sha)
            blobs = {id: source.blob(repo, id) for id in tree.values()}
            self._snapshot.blobs |= {id: as_text(each.result()) for id, each in blobs.items()}
            self._snapshot.trees[sha] = tree
        return self._snapshot.trees[sha]

    def blob(self, repo: str, id: str) -> bytes:
        if id not in self._snapshot.blobs:
            raise BadInput("--from", f"the snapshot lacks the file {id}")
        return as_bytes(self._snapshot.blobs[id])


def _never(*_: object, **__: object) -> Any:
    raise AssertionError("`call` sends nothing")


def _ask(client: LiveClient, repo: str, path: str, accept: str, query: object) -> _Said:
    try:
        answer = client.call(repo, "GET", path, accept, params=query)
        if accept == RAW:
            return _Said(text=as_text(answer.content))
        json = msgspec.json.encode(_pruned(msgspec.json.decode(answer.content)))
        return _Said(json=Raw(json), has_next_page=answer.has_next_page)
    except msgspec.DecodeError:
        return _Said(_FAILED, text=f"the answer from {client.host.api_url} is not JSON")
    except Denied as error:
        return _Said(403, text=str(error))
    except GitHubError as error:
        return _Said(error.status or _FAILED, text=error.message)


def _pruned(value: object) -> object:
    if isinstance(value, dict):
        kept = {name: each for name, each in value.items() if _is_kept(name)}
        if isinstance(steps := kept.get("steps"), list):
            fine = "success", "skipped"
            kept["steps"] = [
                e for e in steps if isinstance(e, dict) and e.get("conclusion") not in fine
            ]
        return {name: _pruned(each) for name, each in kept.items()}
    return [_pruned(each) for each in value] if isinstance(value, list) else value


@cache
def _is_kept(name: str) -> bool:
    is_link = name.endswith("_url") and name not in ("html_url", "target_url")
    return not (name in _DROPPED or is_link or "token" in name)
