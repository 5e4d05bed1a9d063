"""Who is asking, and the calls that never reach the service."""

import pytest
from werkzeug import Request, Response

from presubmit_guard.cli import identity
from presubmit_guard.local.process import HOST, free_port
from presubmit_guard.settings import Mode
from presubmit_guard.web.http.app import App
from presubmit_guard.web.pages.errors import error_page
from tests.doctor.deployment import ME, Deployment, Report, token
from tests.support.served import served, serving
from tests.support.world import World

CI = "ci@acme.iam.gserviceaccount.com"


def line_for(member):
    return f'repository_roles = {{ "acme/mono" = {{ reporters = ["{member}"] }} }}'


def turned_away(url, **options):
    report = Report(url, **options)
    assert report.with_("failed") == {"identity"}
    assert len(report.with_("unknown")) == len(report.checks) - 1
    return report.says("identity")


def cloud_run(status):
    """Its refusals are pages, and not the service's JSON."""
    return serving(Request.application(lambda _: Response("<html>Error</html>", status)))


def test_the_highest_role_on_this_repository_is_shown():
    report = Deployment(planners=f"{ME}=acme/*", admins=f"{ME}=other/secret").examine()
    assert (report.says("identity"), report.says("role")) == (
        f"you are {ME}",
        "planner on acme/mono",
    )
    assert (report.is_healthy, "secret" in report.text) == (True, False)


@pytest.mark.parametrize(
    ("claims", "said"),
    [
        ({"email": "ada@example.com"}, ["only a reader", line_for("user:ada@example.com")]),
        ({"email": CI}, ["no role", line_for(f"serviceAccount:{CI}")]),
        ({"sub": "1234"}, ['subjects = { "serviceAccount:<its email>" = "1234" }']),
    ],
)
def test_a_caller_without_the_role_gets_its_line_and_nothing_is_touched(claims, said):
    deployment = Deployment(readers="ada@example.com", admins=f"{CI}=other/secret")
    before, report = deployment.meter.counts(), deployment.examine(token=token(**claims))
    assert (report.with_("ok"), report.with_("failed")) == ({"identity"}, {"role"})
    assert all(each in report.says("role") for each in said)
    assert (deployment.meter.counts(), "secret" in report.text) == (before, False)


def test_cloud_runs_403_gives_the_line_that_lets_the_caller_in():
    with cloud_run(403) as url:
        said = turned_away(url, token=token(email=CI))
    assert (line_for(f"serviceAccount:{CI}") in said, "roles/run.invoker" in said) == (True, True)


def test_cloud_runs_401_is_told_apart_by_the_token_which_is_never_shown():
    with cloud_run(401) as url:
        said = turned_away(url, token=token(aud="https://other.example"))
        assert "for the audience https://other.example" in said
        assert f"a token with the audience {url}" in said
        for sent in token(aud=url), token(aud="1.apps.googleusercontent.com"), "ya29.secret", "x":
            said = turned_away(url, token=sent)
            assert ("gcloud auth login --update-adc" in said, "secret" in said) == (True, False)


def test_without_credentials_the_cure_is_to_log_in(monkeypatch):
    def none(**_):
        raise identity.GoogleAuthError("None found (really). See the docs")

    monkeypatch.setattr(identity.google.auth, "default", none)
    checks = Report("https://guard.invalid", token=None).checks  # Nothing is sent without a token.
    assert checks["identity"]["detail"].endswith("(None found (really). See the docs)")
    assert checks["identity"]["cure"][0].startswith("Run `gcloud auth login --update-adc`")


def test_the_open_deployment_is_told_from_an_older_release():
    with served(World(mode=Mode.OPEN, public_reads=True)) as url:
        said = turned_away(url)
    assert ("open deployment" in said, "terraform output -raw url" in said) == (True, True)
    old = Deployment()
    routes = [each for each in old.app.routes if "get-caller" not in each.path]
    old.app = App(old.settings, routes, error_page)
    with served(old) as url:
        assert "Upgrade it" in turned_away(url)


def test_an_address_where_the_service_is_not():
    assert "no answer from" in turned_away(f"http://{HOST}:{free_port()}")
    with cloud_run(503) as url:
        assert "HTTP function's log" in turned_away(url)
    for page in "<html>", "{}":
        with serving(Request.application(lambda _, page=page: Response(page))) as url:
            assert "is not the private API" in turned_away(url)


def test_a_crash_while_checking_passes_nothing():
    deployment = Deployment()
    deployment.store.down = RuntimeError("secret")
    report = deployment.examine()
    assert (report.with_("ok"), "secret" in report.text) == ({"identity", "role"}, False)
