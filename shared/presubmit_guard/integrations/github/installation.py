"""Calling GitHub as the App's installation, with a token for one repository at a time."""

from contextlib import suppress
from typing import Any, TypeVar

from google.auth import crypt, jwt
from msgspec import Struct

from presubmit_guard.clock import Clock
from presubmit_guard.integrations.github.client import (
    JSON,
    Answer,
    GitHubClient,
    GitHubError,
    RateLimited,
    Send,
    api_path,
)
from presubmit_guard.integrations.github.etags import KeptAnswers
from presubmit_guard.settings import Settings
from presubmit_guard.storage.no_cache import FallbackCache

T = TypeVar("T")

_TOKEN_REUSE_MS = 50 * 60_000  # It lasts an hour.
_KEPT_FOR_VERDICTS = 0.1  # Of the hour's calls.
_SPARING_MS = 2 * 60_000  # Then the work is weighed again, as a verdict may have come to need it.
# GitHub allows 500 writes an hour, and beyond them refuses every call. No answer says how many are
# left, so we count: each adds to a debt that time pays off, at 450 an hour with 50 to spare.
_MS_PER_WRITE = 8000
_SPARE_DEBT_MS = 50 * _MS_PER_WRITE


class _Installation(Struct):
    id: int


class _Token(Struct):
    token: str


class Allowance(Struct, frozen=True):
    """An installation's calls for the current hour."""

    limit: int
    remaining: int
    resets_at_ms: int


class AppClient(GitHubClient):
    def __init__(
        self, settings: Settings, cache: FallbackCache, clock: Clock, send: Send | None = None
    ) -> None:
        super().__init__(settings.github_api_url, None, clock, send)
        self._app_id = settings.github_app_id
        self._signer = crypt.RSASigner.from_string(settings.github_private_key)
        self._cache = cache
        self._tokens: dict[str, tuple[str, int]] = {}
        self._allowances: dict[str, Allowance] = {}  # By owner.
        self._kept = KeptAnswers()

    def allowance(self, repo: str) -> Allowance | None:
        """As of this instance's latest call that succeeded. None if GitHub sets no limit."""
        return self._allowances.get(repo.partition("/")[0])

    def require_spare_calls(self, repo: str) -> None:
        left, now = self.allowance(repo), self._clock.now_ms()
        is_short = left and left.remaining < left.limit * _KEPT_FOR_VERDICTS
        if left and is_short and now < left.resets_at_ms:
            message = f"the hour's last {left.remaining} calls are kept for verdicts"
            raise RateLimited(message, min(left.resets_at_ms, now + _SPARING_MS))

    def require_spare_writes(self, repo: str) -> None:
        now = self._clock.now_ms()
        if self._cache.time_in(_write_debt_key(repo)) > now + _SPARE_DEBT_MS:
            raise RateLimited("the hour's writes are kept for verdicts", now + _SPARING_MS)

    def installation(self, repo: str, into: type[T]) -> T:
        """The next call gets a new token, since one keeps the permissions that it began with."""
        self._tokens.pop(repo, None)
        return self.as_app("GET", api_path(repo, "installation"), into)

    def call(self, repo: str, method: str, path: str, accept: str = JSON, **content: Any) -> Answer:
        # An installation's limits cover all of its owner's repositories and all our instances.
        owner = repo.partition("/")[0]
        rest_key = f"github_rate_limit:{owner}"
        if (until := self._cache.time_in(rest_key)) > self._clock.now_ms():
            raise RateLimited("waiting out a rate limit", until)
        request = method, repo, path, accept, str(content.get("params"))
        try:
            token, kept = self._token_for(repo), self._kept.get(request)
            answer = self._request(method, api_path(repo, path), token, accept, kept, **content)
        except RateLimited as error:
            rest_ms = max(error.next_try - self._clock.now_ms(), 1)
            self._cache.put(rest_key, b"%d" % error.next_try, rest_ms)
            raise
        except GitHubError as error:
            if error.status == 401:
                self._tokens.pop(repo, None)
            raise
        if method == "GET":
            self._kept.keep(request, answer)
        else:
            self._cache.postpone(_write_debt_key(repo), _MS_PER_WRITE)
        with suppress(KeyError, ValueError):
            names = "Limit", "Remaining", "Reset"
            limit, remaining, reset_s = (int(answer.headers[f"X-RateLimit-{n}"]) for n in names)
            self._allowances[owner] = Allowance(limit, remaining, reset_s * 1000)
        return answer

    def as_app(self, method: str, path: str, into: type[T], **content: Any) -> T:
        now_s = self._clock.now_ms() // 1000
        claims = {"iss": str(self._app_id), "iat": now_s - 60, "exp": now_s + 540}
        token = jwt.encode(self._signer, claims).decode()
        return self._decoded(self._request(method, path, token, **content), path, into)

    def _token_for(self, repo: str) -> str:
        now = self._clock.now_ms()
        token, renew_at = self._tokens.get(repo, ("", 0))
        if now >= renew_at:
            try:
                path = f"/app/installations/{self.installation(repo, _Installation).id}"
                scope = {"repositories": [repo.partition("/")[2]]}
                token = self.as_app("POST", f"{path}/access_tokens", _Token, json=scope).token
            except GitHubError as error:
                # A 404 here must not pass for "no such file" or "no such run".
                error.status, error.retry_at = None, error.next_try
                raise
            self._tokens[repo] = token, now + _TOKEN_REUSE_MS
        return token


def _write_debt_key(repo: str) -> str:
    return f"github_write_debt:{repo.partition('/')[0]}"
