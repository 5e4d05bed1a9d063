"""A function's settings, each from the environment variable `PRESUBMIT_GUARD_<NAME>`."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from presubmit_guard.errors import BadInput
from presubmit_guard.parsing import parse_text

PREFIX = "PRESUBMIT_GUARD_"


class Mode(StrEnum):
    PRIVATE = "private"  # Behind Cloud Run IAM.
    OPEN = "open"  # On the internet, with a route table of its own.
    LOCAL = "local"  # On loopback, where every caller is an admin.


class Settings(Struct, frozen=True, kw_only=True):
    mode: Mode
    project: str
    database: str = "(default)"
    update_topic: str = "presubmit-guard-update"
    events_topic: str = "presubmit-guard-events"
    default_repo: str | None = None
    service_url: str | None = None  # Where people can open the status page.
    sweep_lag_ms: Annotated[int, Meta(ge=0)] = 60_000

    redis_host: str
    redis_port: Annotated[int, Meta(ge=1, le=65535)] = 6379
    redis_password: str | None = None
    redis_ca_pem: str | None = None

    # Emails or subjects, separated by commas.
    readers: str = ""
    reporters: str = ""
    planners: str = ""
    admins: str = ""

    public_reads: bool = False
    luci: bool = False
    cloud_build: bool = False

    github_repos: str = ""  # Separated by commas. Each is `owner/name` or `owner/*`.
    github_webhook_secret: str | None = None
    github_app_id: int | None = None
    github_private_key: str | None = None
    github_api_url: str = "https://api.github.com"
    github_check_name: str = "Presubmit Guard"
    github_topic: str = "presubmit-guard-github"

    def uses_github(self, repo: str) -> bool:
        return not split_list(self.github_repos).isdisjoint([repo, f"{repo.partition('/')[0]}/*"])

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Settings":
        values = {
            name.removeprefix(PREFIX).lower(): value
            for name, value in environment.items()
            if name.startswith(PREFIX) and value
        }
        try:
            settings = parse_text(values, cls, "settings")
            settings._check(deployed="K_SERVICE" in environment)
        except BadInput as error:
            raise BadInput(PREFIX + error.field.upper(), error.cause) from None
        return settings

    def _check(self, deployed: bool) -> None:
        if self.mode is Mode.LOCAL and deployed:
            raise BadInput("mode", "`local` has no authentication and cannot be deployed")
        needs_secret = self.mode is Mode.OPEN and (self.github_repos or not self.public_reads)
        if needs_secret and not self.github_webhook_secret:
            raise BadInput("github_webhook_secret", "is required in the open deployment")
        if self.github_private_key and not self.github_app_id:
            raise BadInput("github_app_id", "is required beside the App's private key")
        if (self.github_private_key or self.github_webhook_secret) and not self.github_repos:
            raise BadInput("github_repos", "must name the repositories that may use the App")


def split_list(setting: str) -> frozenset[str]:
    return frozenset(filter(None, (item.strip().lower() for item in setting.split(","))))
