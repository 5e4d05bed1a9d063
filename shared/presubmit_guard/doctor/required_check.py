"""Whether a branch requires the check, by a ruleset or by classic branch protection.

The latter is read from the branch itself. Its own endpoint needs the Administration permission.
"""

from urllib.parse import quote

from msgspec import Struct, field

from presubmit_guard.doctor.diagnosis import Diagnosis, failed, ok, unknown, warning
from presubmit_guard.integrations.github.client import GitHubClient, GitHubError
from presubmit_guard.settings import Settings

_ANY_APP = (None, -1)


class _Required(Struct):
    context: str
    integration_id: int | None = None  # In a ruleset.
    app_id: int | None = None  # In classic protection.


class _Parameters(Struct):
    required_status_checks: list[_Required] = []


class _Rule(Struct):
    parameters: _Parameters | None = None


class _StatusChecks(Struct):
    enforcement_level: str = ""
    contexts: list[str] = []
    checks: list[_Required] = []


class _Protection(Struct):
    required_status_checks: _StatusChecks = field(default_factory=_StatusChecks)


class _Branch(Struct):
    protection: _Protection


def is_check_required(
    client: GitHubClient, settings: Settings, repo: str, branch: str
) -> Diagnosis:
    name, own_id = settings.github_check_name, settings.github_app_id
    required: list[_Required] = []
    unread = None
    for read in _of_rulesets, _of_protection:
        try:
            required += read(client, repo, quote(branch, safe=""))
        except GitHubError as error:
            unread = error
    apps = {each.integration_id or each.app_id for each in required if each.context == name}
    pin = f'In the rules of {branch}, choose your App as the source of "{name}".'
    if others := apps - {own_id, *_ANY_APP}:
        detail = f'{branch} requires "{name}" from App {others.pop()}, and this is App {own_id}'
        return failed("required-check", detail, pin)
    if own_id in apps:
        return ok("required-check", f'{branch} requires "{name}" from this App')
    if apps:
        detail = f'{branch} takes "{name}" from any source, so a workflow could fake it'
        return warning("required-check", detail, pin)
    if unread:
        return unknown("required-check", str(unread))
    return failed(
        "required-check",
        f'{branch} does not require "{name}", so it blocks no merge',
        f"When your trial is over, add an active ruleset for {branch} under Settings > Rules. Have",
        f'it require the status check "{name}", with your App as the source.',
    )


def _of_rulesets(client: GitHubClient, repo: str, branch: str) -> list[_Required]:
    """GitHub lists only active rules, and includes the organization's."""
    pages = client.pages(repo, f"rules/branches/{branch}", list[_Rule])
    rules = (rule.parameters for page in pages for rule in page if rule.parameters)
    return [each for rule in rules for each in rule.required_status_checks]


def _of_protection(client: GitHubClient, repo: str, branch: str) -> list[_Required]:
    found = client.get(repo, f"branches/{branch}", _Branch).protection.required_status_checks
    if found.enforcement_level == "off":
        return []
    return found.checks or [_Required(context) for context in found.contexts]
