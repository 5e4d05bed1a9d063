"""GitHub's REST API, called with one token or with none. `installation.py` calls it as the App.

No error from here holds a token.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar

import msgspec
import requests

from presubmit_guard.clock import Clock
from presubmit_guard.integrations.system import SystemFailed
from presubmit_guard.rules import limits
from presubmit_guard.storage import room

T = TypeVar("T")
Send = Callable[..., requests.Response]

API_VERSION = "2022-11-28"
JSON = "application/vnd.github+json"
RAW = "application/vnd.github.raw+json"
TIMEOUT_S = (3, 7)
PAGE_SIZE = 100
_CHUNK_BYTES = 256 * 1024
_COPIES_OF_ANSWER = 4
_RETRY_MS = 15_000
_RATE_LIMIT_MS = 60_000  # What GitHub asks for when it names no time.


class GitHubError(SystemFailed):
    def __init__(
        self,
        message: str,
        next_try: int,
        status: int | None = None,
        answer: str = "",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """`status` is given only when GitHub has answered for good, and not for a rate limit."""
        self.message = message
        self.next_try = next_try
        self.status = status
        self.answer = answer
        self.headers = headers or {}
        super().__init__(f"GitHub: {message}", next_try if self.is_temporary else None)

    @property
    def is_temporary(self) -> bool:
        """A 401 is, since the App's next call gets a new token."""
        return self.status in (None, 401)

    @property
    def is_gone(self) -> bool:
        """What was asked for is deleted, or its answer cannot be understood."""
        return self.status in (200, 404, 410)


class RateLimited(GitHubError):
    """It ends at `next_try`."""


class NoAnswer(GitHubError):
    """A timeout, a broken connection, or a server error."""


class VersionRetired(GitHubError):
    """It counts as temporary, so that the work is kept for the upgrade that mends it."""


class Answer(msgspec.Struct, frozen=True):
    content: bytes
    has_next_page: bool = False
    headers: Mapping[str, str] = {}


class _Complaint(msgspec.Struct):
    message: str


class GitHubClient:
    """Each `path` is below `/repos/{repo}`, or below the API's root if `repo` is empty."""

    def __init__(self, url: str, token: str | None, clock: Clock, send: Send | None = None) -> None:
        self._url = url.rstrip("/")
        self._token = token
        self._clock = clock
        self._send = send or requests.Session().request

    def get(self, repo: str, path: str, into: type[T], **query: str | int) -> T:
        return self._decoded(self.call(repo, "GET", path, params=query), path, into)

    def find(self, repo: str, path: str, into: type[T], **query: str | int) -> T | None:
        try:
            return self.get(repo, path, into, **query)
        except GitHubError as error:
            if error.status == 404:
                return None
            raise

    def pages(self, repo: str, path: str, into: type[T], **query: str | int) -> Iterator[T]:
        for page in count(1):
            params = {"per_page": PAGE_SIZE, **query, "page": page}
            answer = self.call(repo, "GET", path, params=params)
            yield self._decoded(answer, path, into)
            if not answer.has_next_page:
                return

    def raw(self, repo: str, path: str, **query: str | None) -> bytes:
        return self.call(repo, "GET", path, RAW, params=query).content

    def file(self, repo: str, path: str, ref: str | None = None) -> bytes | None:
        """On the default branch, unless `ref` names another."""
        try:
            return self.raw(repo, f"contents/{path}", ref=ref)
        except GitHubError as error:
            if error.status == 404:
                return None
            raise

    def send(self, repo: str, method: str, path: str, body: Mapping[str, object]) -> Any:
        answer = self.call(repo, method, path, json=body)
        return self._decoded(answer, path, object) if answer.content else None

    def download(self, repo: str, path: str, last_bytes: int) -> Iterator[bytes]:
        """What GitHub redirects to, which is on another host and gets no token. Of a large file
        only the end is fetched, if that host allows."""
        url = self.call(repo, "GET", path, allow_redirects=False).headers.get("Location", "")
        headers = {"Accept-Encoding": "identity"}
        fetch = partial(self._send, "GET", url, timeout=TIMEOUT_S, stream=True)
        try:
            response = fetch(headers=headers)
            if (skipped := int(response.headers.get("Content-Length", 0)) - last_bytes) > 0:
                response.close()
                response = fetch(headers=headers | {"Range": f"bytes={skipped}-"})
            with response:
                response.raise_for_status()
                yield from response.iter_content(_CHUNK_BYTES)
        except requests.RequestException as error:  # Its text would hold the signed URL.
            message = f"{path} could not be downloaded ({type(error).__name__})"
            raise NoAnswer(message, self._clock.now_ms() + _RETRY_MS) from None

    def call(self, repo: str, method: str, path: str, accept: str = JSON, **content: Any) -> Answer:
        """Every method above goes through this one."""
        return self._request(method, api_path(repo, path), self._token, accept, **content)

    def require_spare_calls(self, repo: str) -> None:
        """Call this before work that no verdict waits for. It raises `RateLimited` while the calls
        that are left should be kept for verdicts."""

    def require_spare_writes(self, repo: str) -> None:
        """The same, for GitHub's separate limit on writes."""

    def _decoded(self, answer: Answer, path: str, into: type[T]) -> T:
        try:
            return msgspec.json.decode(answer.content, type=into)
        except msgspec.DecodeError as error:
            # A body that is cut short may come whole next time. One that lacks a field will not.
            status = 200 if isinstance(error, msgspec.ValidationError) else None
            message = f"the answer for {path or 'the repository'} cannot be read: {error}"
            raise GitHubError(message, self._clock.now_ms() + _RETRY_MS, status) from None

    def _request(
        self,
        method: str,
        path: str,
        token: str | None,
        accept: str = JSON,
        kept: Answer | None = None,
        **content: Any,
    ) -> Answer:
        """`kept` is an earlier answer to the same request, which is given again if it holds."""
        headers = {"Accept": accept, "X-GitHub-Api-Version": API_VERSION}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        headers |= {"If-None-Match": kept.headers["ETag"]} if kept else {}
        try:
            # `requests` drops the token from a redirect to another host, port or scheme.
            response = self._send(
                method, self._url + path, headers=headers, timeout=TIMEOUT_S, stream=True, **content
            )
            body = _body(response, accept) if response.status_code < 300 else response.content
        except requests.RequestException as error:
            message = f"no answer to {method} {path} ({type(error).__name__})"
            raise NoAnswer(message, self._clock.now_ms() + _RETRY_MS) from None
        if kept and response.status_code == 304:
            return Answer(kept.content, kept.has_next_page, response.headers)
        if response.status_code >= 300 and not response.is_redirect:
            raise _error(f"{method} {path}", response, self._clock.now_ms())
        return Answer(body, "next" in response.links, response.headers)


def _body(response: requests.Response, accept: str) -> bytes:
    """A file may have 100 MB. It is read only until it is over the limit, and so is refused."""
    pieces, size = [], 0
    with response:
        for piece in response.iter_content(_CHUNK_BYTES):
            pieces.append(piece)
            size += len(piece)
            if accept == RAW and size > limits.BODY_BYTES:
                break
            room.need("answer", size * _COPIES_OF_ANSWER)
    return b"".join(pieces)


def api_path(repo: str, path: str) -> str:
    return f"/repos/{repo}/{path}".removesuffix("/") if repo else f"/{path}"


def _error(call: str, response: requests.Response, now: int) -> GitHubError:
    status, answer, retry_at = response.status_code, "", now + _RETRY_MS
    with suppress(msgspec.DecodeError):
        answer = msgspec.json.decode(response.content, type=_Complaint).message
    message = f"{status} to {call}: {(answer or response.text)[:200]}"
    if limit_ends := _rate_limit_end(response, now):
        return RateLimited(message, limit_ends, headers=response.headers)
    can_be_deleted = "/issues/" in call or call.endswith("/logs")  # Which is also a 410.
    if status == 410 and (not can_be_deleted or "version" in answer.lower()):
        cure = f"API version {API_VERSION} is retired, so upgrade Presubmit Guard"
        return VersionRetired(f"{cure}. {message}", retry_at)
    if status >= 500:
        return NoAnswer(message, retry_at)
    return GitHubError(message, retry_at, status, answer, response.headers)


def _rate_limit_end(response: requests.Response, now: int) -> int | None:
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("Retry-After", "").isdecimal():
        return now + int(headers["Retry-After"]) * 1000
    if headers.get("X-RateLimit-Remaining") == "0" and "X-RateLimit-Reset" in headers:
        return int(headers["X-RateLimit-Reset"]) * 1000
    if response.status_code == 429 or "rate limit" in response.text:
        return now + _RATE_LIMIT_MS
    return None
