"""The doctor's questions to GitHub about one repository: the App, its rights and the plan file."""

from msgspec import Struct

from presubmit_guard.clock import Clock
from presubmit_guard.doctor.diagnosis import (
    ASKED_OF_GITHUB,
    Check,
    Diagnosis,
    all_unknown,
    failed,
    ok,
    skipped,
    unknown,
    warning,
)
from presubmit_guard.doctor.required_check import is_check_required
from presubmit_guard.doctor.sign_in import can_all_sign_in
from presubmit_guard.doctor.webhook import WebhookTrial
from presubmit_guard.errors import BadInput
from presubmit_guard.integrations.github.client import GitHubClient, GitHubError, Send
from presubmit_guard.integrations.github.installation import AppClient
from presubmit_guard.plans.plan_file import PLAN_FILE, read_plan_file
from presubmit_guard.rules.model.job import STATUS
from presubmit_guard.settings import Settings

# By the API's name, each with the name on GitHub's settings page. A test holds them to the docs.
PERMISSIONS = {
    ("checks", "write"): "Checks (Read and write)",
    ("actions", "write"): "Actions (Read and write)",
    ("contents", "read"): "Contents (Read)",
    ("pull_requests", "read"): "Pull requests (Read)",
    ("merge_queues", "read"): "Merge queues (Read)",
    ("metadata", "read"): "Metadata (Read)",
    ("statuses", "write"): "Commit statuses (Read and write)",
}
EVENTS = {
    "check_run": "Check run",
    "check_suite": "Check suite",
    "merge_group": "Merge group",
    "pull_request": "Pull request",
    "workflow_job": "Workflow job",
    "workflow_run": "Workflow run",
    "status": "Status",
}
_ONLY_FOR_STATUSES = (PERMISSIONS["statuses", "write"], EVENTS["status"])
_HOW_TO_ADD = (
    "Add that on the App's settings page, under Permissions & events. The repository's",
    "owner must then accept any new permission, in their settings under GitHub Apps.",
)
_LONGEST_ERROR = 1000  # It can quote the file, and all replies share one document.


class _Installation(Struct):
    permissions: dict[str, str]
    events: list[str]
    app_slug: str
    suspended_at: str | None = None


class _Repository(Struct):
    id: int
    default_branch: str


class Checkup:
    def __init__(
        self, settings: Settings, client: AppClient, clock: Clock, send: Send | None
    ) -> None:
        self._settings = settings
        self._client = client
        self._stranger = GitHubClient(settings.github_api_url, None, clock, send)
        self._webhook = WebhookTrial(client, clock, settings.github_webhook_url)

    def run(self, repo: str, api_plans: bool) -> list[Diagnosis]:
        app, installation = self._installation(repo)
        if installation is None:
            return [app, *all_unknown(ASKED_OF_GITHUB[1:], "the App cannot ask GitHub")]
        plan_file, uses_statuses = self._plan_file(repo, api_plans)
        unsubscribed = [label for name, label in EVENTS.items() if name not in installation.events]
        return [
            app,
            _permissions(installation.permissions, uses_statuses),
            _lacking("events", unsubscribed, uses_statuses),
            self._sign_in(repo, installation.app_slug),
            plan_file,
            *self._webhook_and_rules(repo),
        ]

    def _installation(self, repo: str) -> tuple[Diagnosis, _Installation | None]:
        app_id = self._settings.github_app_id
        try:
            found = self._client.installation(repo, _Installation)
        except GitHubError as error:
            if error.status == 401:
                detail = f"GitHub refuses the key of App {app_id}: {error.answer}"
                cure = "Check that Terraform's `app_id` and `github_private_key` are of one App."
            elif error.status == 404:
                detail = f"App {app_id} is not installed on {repo}"
                cure = "On the App's settings page, choose Install App and add this repository."
            else:
                cure = "Try again. If it lasts, check `api_url` in Terraform's `github`."
                return unknown("app", str(error), cure), None
            return failed("app", detail, cure), None
        if found.suspended_at:
            cure = "Unsuspend it in the owner's settings, under GitHub Apps."
            return failed("app", f"the installation of {found.app_slug} is suspended", cure), None
        return ok("app", f"{found.app_slug} is installed on {repo}"), found

    def _plan_file(self, repo: str, api_plans: bool) -> tuple[Diagnosis, bool | None]:
        """With whether it lists a commit status, if that is known."""
        try:
            data = self._client.file(repo, PLAN_FILE)
        except GitHubError as error:
            return unknown("plan-file", str(error)), None
        if data is None and api_plans:
            return skipped("plan-file", "there is none, and CI sends the plans"), False
        if data is None:
            return failed(
                "plan-file",
                f"the default branch has no {PLAN_FILE}",
                "Run `presubmit-guard init`, and merge the file that it writes. If your CI sends",
                "each plan through the API instead, pass --api-plans.",
            ), False
        try:
            plan = read_plan_file(data, PLAN_FILE).plan
        except BadInput as error:
            cure = "Mend it on the default branch. `presubmit-guard explain` tries it offline."
            return failed("plan-file", str(error)[:_LONGEST_ERROR], cure), None
        sources = {check.lane.source for each in plan.discoveries for check in each.checks}
        return ok("plan-file", f"{PLAN_FILE} is valid"), STATUS in sources

    def _sign_in(self, repo: str, slug: str) -> Diagnosis:
        if not self._settings.github_client_id:
            return skipped("sign-in", "it is not turned on")
        return can_all_sign_in(self._client, self._stranger, repo, slug)

    def _webhook_and_rules(self, repo: str) -> list[Diagnosis]:
        try:
            found = self._client.get(repo, "", _Repository)
        except GitHubError as error:
            return all_unknown(("webhook", "required-check"), str(error))
        return [
            self._webhook.run(found.id),
            is_check_required(self._client, self._settings, repo, found.default_branch),
        ]


def _permissions(granted: dict[str, str], uses_statuses: bool | None) -> Diagnosis:
    """The service never writes a status. Only a ruleset asks that it may."""
    lacking = [
        label
        for (name, access), label in PERMISSIONS.items()
        if granted.get(name) not in (access, "write")
    ]
    found = _lacking("permissions", lacking, "statuses" not in granted and uses_statuses)
    if found.is_ok and lacking:
        detail = f"without {lacking[0]}, a ruleset cannot name the App as the check's source"
        return warning("permissions", detail, *_HOW_TO_ADD)
    return found


def _lacking(check: Check, labels: list[str], uses_statuses: bool | None) -> Diagnosis:
    if needed := [each for each in labels if uses_statuses or each not in _ONLY_FOR_STATUSES]:
        return failed(check, f"the installation lacks {', '.join(needed)}", *_HOW_TO_ADD)
    if labels and uses_statuses is None:
        return unknown(check, f"only the plan file can say whether {labels[0]} is needed")
    return ok(check, "the installation has all that it needs")
