"""GitHub's REST API, called as an App's installation on one repository at a time."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, TypeVar

import msgspec
import requests
from google.auth import crypt, jwt

from presubmit_guard.clock import Clock
from presubmit_guard.errors import CacheDown
from presubmit_guard.integrations.system import SystemFailed
from presubmit_guard.settings import Settings
from presubmit_guard.storage.cache import Cache

T = TypeVar("T")
Send = Callable[..., requests.Response]

_TIMEOUT_S = (3, 7)
_TOKEN_REUSE_MS = 50 * 60_000  # It lasts an hour.
_RETRY_MS = 15_000
_RATE_LIMIT_MS = 60_000  # What GitHub asks for when it names no time.
_JSON = "application/vnd.github+json"


class GitHubError(SystemFailed):
    def __init__(
        self, message: str, next_try: int, status: int | None = None, answer: str = ""
    ) -> None:
        """`status` is given only when GitHub has answered for good, and not for a rate limit."""
        self.next_try = next_try
        self.status = status
        self.answer = answer
        super().__init__(f"GitHub: {message}", next_try if self.is_temporary else None)

    @property
    def is_temporary(self) -> bool:
        """A 401 is, since the next call gets a new token."""
        return self.status in (None, 401)

    @property
    def is_gone(self) -> bool:
        """What was asked for is deleted, or its answer cannot be understood."""
        return self.status in (200, 404, 410)


class _Complaint(msgspec.Struct):
    message: str


class GitHubClient:
    def __init__(
        self, settings: Settings, cache: Cache, clock: Clock, send: Send | None = None
    ) -> None:
        self._url = settings.github_api_url.rstrip("/")
        self._app_id = settings.github_app_id
        self._signer = crypt.RSASigner.from_string(settings.github_private_key)
        self._cache = cache
        self._clock = clock
        self._send = send or requests.Session().request
        self._tokens: dict[str, tuple[str, int]] = {}

    def get(self, repo: str, path: str, into: type[T], **query: str | int) -> T:
        return self._decoded(self._call(repo, "GET", path, params=query), path, into)

    def find(self, repo: str, path: str, into: type[T], **query: str | int) -> T | None:
        try:
            return self.get(repo, path, into, **query)
        except GitHubError as error:
            if error.status == 404:
                return None
            raise

    def pages(self, repo: str, path: str, into: type[T], **query: str | int) -> Iterator[T]:
        for page in count(1):
            response = self._call(
                repo, "GET", path, params={"per_page": 100, **query, "page": page}
            )
            yield self._decoded(response, path, into)
            if "next" not in response.links:
                return

    def raw(self, repo: str, path: str, **query: str | None) -> bytes:
        return self._call(
            repo, "GET", path, "application/vnd.github.raw+json", params=query
        ).content

    def file(self, repo: str, path: str, ref: str | None = None) -> bytes | None:
        """On the default branch, unless `ref` names another."""
        try:
            return self.raw(repo, f"contents/{path}", ref=ref)
        except GitHubError as error:
            if error.status == 404:
                return None
            raise

    def send(self, repo: str, method: str, path: str, body: Mapping[str, object]) -> Any:
        response = self._call(repo, method, path, json=body)
        return response.json() if response.content else None

    def installation(self, repo: str, into: type[T]) -> T:
        """The next call gets a new token, since one keeps the permissions that it began with."""
        self._tokens.pop(repo, None)
        path = f"/repos/{repo}/installation"
        return self._decoded(self._request("GET", path, self._app_token()), path, into)

    def _decoded(self, response: requests.Response, path: str, into: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content, type=into)
        except msgspec.DecodeError as error:
            # A body that is cut short may come whole next time. One that lacks a field will not.
            status = 200 if isinstance(error, msgspec.ValidationError) else None
            message = f"the answer to GET {path} cannot be read: {error}"
            raise GitHubError(message, self._clock.now_ms() + _RETRY_MS, status) from None

    def _call(
        self, repo: str, method: str, path: str, accept: str = _JSON, **content: Any
    ) -> requests.Response:
        # An installation's limits cover all of its owner's repositories and all our instances.
        rest_key = f"github_rate_limit:{repo.partition('/')[0]}"
        with suppress(CacheDown):
            if (until := int(self._cache.get([rest_key])[0] or 0)) > self._clock.now_ms():
                raise GitHubError("waiting out a rate limit", until)
        try:
            path = f"/repos/{repo}/{path}".removesuffix("/")
            return self._request(method, path, self._token(repo), accept, **content)
        except _RateLimited as error:
            with suppress(CacheDown):
                rest_ms = max(error.next_try - self._clock.now_ms(), 1)
                self._cache.put(rest_key, b"%d" % error.next_try, rest_ms)
            raise
        except GitHubError as error:
            if error.status == 401:
                self._tokens.pop(repo, None)
            raise

    def _app_token(self) -> str:
        now_s = self._clock.now_ms() // 1000
        claims = {"iss": str(self._app_id), "iat": now_s - 60, "exp": now_s + 540}
        return str(jwt.encode(self._signer, claims).decode())

    def _token(self, repo: str) -> str:
        now = self._clock.now_ms()
        token, renew_at = self._tokens.get(repo, ("", 0))
        if now >= renew_at:
            as_app = self._app_token()
            try:
                installation = self._request("GET", f"/repos/{repo}/installation", as_app).json()
                path = f"/app/installations/{installation['id']}/access_tokens"
                scope = {"repositories": [repo.partition("/")[2]]}
                token = self._request("POST", path, as_app, json=scope).json()["token"]
            except GitHubError as error:
                # A 404 here must not pass for "no such file" or "no such run".
                error.status, error.retry_at = None, error.next_try
                raise
            self._tokens[repo] = token, now + _TOKEN_REUSE_MS
        return token

    def _request(
        self, method: str, path: str, token: str, accept: str = _JSON, **content: Any
    ) -> requests.Response:
        headers = {
            "Authorization": f"Bearer {token}",
            "Accept": accept,
            "X-GitHub-Api-Version": "2022-11-28",
        }
        try:
            response = self._send(
                method, self._url + path, headers=headers, timeout=_TIMEOUT_S, **content
            )
        except requests.RequestException as error:
            retry_at = self._clock.now_ms() + _RETRY_MS
            raise GitHubError(f"no answer to {method} {path}", retry_at) from error
        if response.ok:
            return response
        now, status = self._clock.now_ms(), response.status_code
        message = f"{status} to {method} {path}: {response.text[:200]}"
        if limit_ends := _rate_limit_end(response, now):
            raise _RateLimited(message, limit_ends)
        answer = ""
        with suppress(msgspec.DecodeError):
            answer = msgspec.json.decode(response.content, type=_Complaint).message
        raise GitHubError(message, now + _RETRY_MS, status if status < 500 else None, answer)


class _RateLimited(GitHubError):
    pass


def _rate_limit_end(response: requests.Response, now: int) -> int | None:
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if "Retry-After" in headers:
        return now + int(headers["Retry-After"]) * 1000
    if headers.get("X-RateLimit-Remaining") == "0":
        return int(headers["X-RateLimit-Reset"]) * 1000
    if response.status_code == 429 or "rate limit" in response.text:
        return now + _RATE_LIMIT_MS
    return None
