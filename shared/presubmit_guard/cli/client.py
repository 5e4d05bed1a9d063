"""The service's API, for the command line."""

import ipaddress
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from presubmit_guard.cli.identity import identity_token
from presubmit_guard.errors import BadInput, GuardError, NoGuard, Unavailable

_TOKEN_REUSE_S = 240  # A token lasts an hour, but its issuer may hand out one it has held.


class Client:
    def __init__(
        self, url: str, *, token: str | None = None, timeout_s: float = 60, retries: int = 6
    ) -> None:
        parts = urlsplit(url)
        self._is_local = _is_loopback(parts.hostname or "")
        schemes = ("http", "https") if self._is_local else ("https",)
        if not parts.hostname or parts.scheme not in schemes:
            raise BadInput("--url", f"expected https://..., or http:// on loopback, not {url!r}")
        self.url = url.rstrip("/")
        self._timeout_s = timeout_s
        self._given_token = token
        self._token = "", 0.0
        self._session = requests.Session()
        self._session.trust_env = not self._is_local
        # Every write is safe to repeat, so a POST is retried like a GET.
        retry = Retry(
            total=retries,
            allowed_methods=None,
            status_forcelist=(429, 500, 502, 503, 504),
            backoff_factor=0.25,
            raise_on_status=False,
        )
        self._session.mount(self.url, HTTPAdapter(max_retries=retry, pool_maxsize=32))

    def get(self, route: str, **query: object) -> Any:
        return self._send("GET", f"/api/public/{route}", params=_given(query))

    def post(self, route: str, **body: object) -> Any:
        data = json.dumps(_given(body), default=msgspec.to_builtins)
        return self._send("POST", f"/api/{route}", data=data)

    def _send(self, method: str, path: str, **content: Any) -> Any:
        try:
            response = self._session.request(
                method,
                self.url + path,
                headers=self._authorization(),
                timeout=self._timeout_s,
                allow_redirects=False,
                **content,
            )
        except requests.RequestException as error:
            raise Unavailable(f"no answer from {self.url} ({type(error).__name__})") from error
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            answer = response.json()
            if response.status_code in (200, 201):
                return answer
            if answer.get("code") == NoGuard.code:
                raise NoGuard(answer["field"], answer["error"].removeprefix(f"{answer['field']}: "))
            raise _error_for(response)(answer["error"])
        hint = ""
        if response.status_code in (401, 403):
            hint = ": this identity is not among the deployment's callers"
        raise _error_for(response)(f"{self.url} answered {response.status_code}{hint}")

    def _authorization(self) -> dict[str, str]:
        if self._given_token:
            return {"Authorization": f"Bearer {self._given_token}"}
        if self._is_local:
            return {}
        if time.monotonic() >= self._token[1]:
            self._token = identity_token(self.url), time.monotonic() + _TOKEN_REUSE_S
        return {"Authorization": f"Bearer {self._token[0]}"}


def _error_for(response: requests.Response) -> type[GuardError]:
    return Unavailable if response.status_code >= 500 or response.status_code == 429 else GuardError


def _given(values: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
