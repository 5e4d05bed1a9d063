"""The HTTP function."""

from msgspec.structs import replace

from presubmit_guard.integrations.pushes import PushSystem
from presubmit_guard.integrations.system import CiSystem
from presubmit_guard.settings import Mode
from presubmit_guard.web.api.ci_routes import CiRoutes
from presubmit_guard.web.http.app import App
from presubmit_guard.web.http.budget import Budget, CountedStore
from presubmit_guard.web.http.table import route_table
from presubmit_guard.web.pages.errors import error_page
from presubmit_guard.wiring.api import api_routes
from presubmit_guard.wiring.pages import page_routes
from presubmit_guard.wiring.parts import Parts


def http_app(parts: Parts) -> App:
    settings, backends = parts.settings, parts.backends
    budget, sign_in = None, None
    if settings.mode is Mode.OPEN:
        budget = Budget(settings.stranger_reads_per_day, backends.cache, backends.clock)
        parts = Parts(settings, replace(backends, store=CountedStore(backends.store)))
    ci = CiRoutes(_senders(parts), parts.ingest, parts.tasks, parts.notices, parts.unfinished)
    others = [*page_routes(parts), *ci.routes()]
    if settings.has_sign_in:
        from presubmit_guard.web.sign_in.routes import GitHubSignIn

        sign_in = GitHubSignIn(settings, backends.clock)
        others += sign_in.routes()
    routes = route_table(settings, api_routes(parts), others)
    return App(settings, routes, error_page, sign_in, budget)


def _senders(parts: Parts) -> list[CiSystem]:
    settings = parts.settings
    systems: list[CiSystem] = []
    if settings.github_webhook_secret and settings.mode is not Mode.PRIVATE:
        from presubmit_guard.integrations.github.webhook import GitHubWebhook

        systems.append(GitHubWebhook(settings))
    if settings.luci:
        from presubmit_guard.integrations import luci

        systems.append(PushSystem(luci.TRANSLATIONS, settings.default_repo))
    if settings.cloud_build:
        from presubmit_guard.integrations import cloud_build

        systems.append(PushSystem(cloud_build.TRANSLATIONS, settings.default_repo))
    return systems
