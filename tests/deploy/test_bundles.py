"""Terraform's own zip, run with Terraform's own variables on nothing but its requirements."""

import base64
import json
import re
import signal
import zipfile
from contextlib import ExitStack, closing
from urllib.parse import parse_qs, urlsplit

import pytest
import redis
import trustme

from presubmit_guard.clock import SystemClock
from presubmit_guard.errors import CacheDown
from presubmit_guard.local.process import HOST, Process, free_port
from presubmit_guard.local.servers import FIRESTORE, PUBSUB, REDIS, find
from presubmit_guard.local.stack import backend_environment
from presubmit_guard.local.topics import EmulatorTopics, loopback_session
from presubmit_guard.settings import PREFIX
from presubmit_guard.storage.collections import CURSORS
from presubmit_guard.storage.firestore import FirestoreStore
from presubmit_guard.storage.redis import RedisCache
from presubmit_guard.storage.store import Write
from tests.doctor.deployment import Report, set_up_as_documented, token
from tests.support import REPO, ROOT, SHA, eventually, queries
from tests.support.github import APP_ID, SECRET, key_pair
from tests.support.github.administered import AdministeredGitHub
from tests.support.github.credentials import signed
from tests.support.tokens import bearer

RUNTIME = ROOT / ".tools/runtime"
PASSWORD = "the AUTH string"
PROJECT = "my-project"


def pem(authority):
    return authority.cert_pem.bytes().decode()


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def tls_redis(authority, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("tls-redis"), free_port()
    certificate = folder / "server.pem"
    authority.issue_cert("not-its-address.invalid").private_key_and_cert_chain_pem.write_to_path(
        certificate
    )
    options = ["--bind", HOST, "--port", "0", "--tls-port", str(port), "--requirepass", PASSWORD]
    options += ["--tls-cert-file", certificate, "--tls-key-file", certificate]
    server = Process(
        [find(REDIS), *options, "--tls-auth-clients", "no"], port, folder / "redis.log"
    )
    server.wait_until_listening()
    yield server
    server.kill()


@pytest.fixture(scope="module")
def hub():
    with closing(AdministeredGitHub()) as github:
        yield set_up_as_documented(github)


@pytest.fixture(scope="module")
def state(module, authority, tls_redis, hub):
    """The resources of a mocked apply in which Redis and GitHub are local, by type and key.
    The outputs are under "output"."""
    certificates = [{"cert": pem(trustme.CA())}, {"cert": pem(authority)}]
    instance = {"host": HOST, "port": tls_redis.port, "auth_string": PASSWORD}
    api_url = hub.settings()["github_api_url"]
    applied = module.mocked(f"""
        override_resource {{
          target = google_redis_instance.this
          values = {json.dumps(instance | {"server_ca_certs": certificates})}
        }}
        run "apply" {{
          variables {{
            project_id            = "{PROJECT}"
            name                  = "other-name"
            repository_roles      = {{ "{REPO}" = {{ reporters = ["serviceAccount:ci@example.com"] }} }}
            github                = {{ app_id = {APP_ID}, client_id = "Iv23li", repositories = ["{REPO}"], api_url = "{api_url}" }}
            github_private_key    = {json.dumps(key_pair()[0])}
            github_webhook_secret = "{SECRET}"
            github_client_secret  = "{SECRET}"
            public_reads          = ["{REPO}"]
            retention_days        = 30
          }}
        }}
    """)  # noqa: E501
    resources = {"output": {name: each["value"] for name, each in applied["outputs"].items()}}
    for each in applied["root_module"]["resources"]:
        resources.setdefault(each["type"], {})[each.get("index")] = each["values"]
    return resources


def package_files(folder):
    package = folder / "presubmit_guard"
    return {
        path.relative_to(package).as_posix(): path.read_bytes()
        for path in package.rglob("[!.]*")
        if path.is_file() and path.suffix != ".pyc"
    }


def start_function(name, state, module, emulators, folder):
    function = state["google_cloudfunctions2_function"][name]
    [build], [service] = function["build_config"], function["service_config"]
    [bundle] = [
        each["source"]
        for each in state["google_storage_bucket_object"].values()
        if each["name"] == build["source"][0]["storage_source"][0]["object"]
    ]
    zipfile.ZipFile(module.path / bundle).extractall(folder)
    assert (folder / "requirements.txt").read_text() == (ROOT / "requirements.txt").read_text()
    assert package_files(folder) == {
        path: content
        for path, content in package_files(module.path.parent / "shared").items()
        if not path.startswith(("cli/", "local/"))
    }

    version = build["runtime"].replace("python3", "python3.")
    assert (RUNTIME / "bin" / version).exists(), "the Makefile installs another Python"

    versions = state["google_secret_manager_secret_version"]
    secrets = {
        each["secret_id"]: versions[key]["secret_data"]
        for key, each in state["google_secret_manager_secret"].items()
    }
    endpoints = {k: v for k, v in backend_environment(emulators, "").items() if PREFIX not in k}
    environment = endpoints | service["environment_variables"] | queries.ENVIRONMENT
    environment |= {s["key"]: secrets[s["secret"]] for s in service["secret_environment_variables"]}
    environment["K_SERVICE"] = function["name"]
    port = free_port()
    command = [RUNTIME / "bin/functions-framework", "--target", build["entry_point"]]
    command += ["--host", HOST, "--port", str(port)]
    return Process(command, port, folder / "function.log", environment)


def test_a_commit_reaches_its_verdict_and_every_metric_is_emitted(
    state, module, emulators, tls_redis, hub, tmp_path, monkeypatch
):
    with ExitStack() as stop:
        functions = {}
        for name in "api", "update", "open":
            functions[name] = start_function(name, state, module, emulators, tmp_path / name)
            stop.callback(functions[name].kill)
        topics = stop.enter_context(closing(EmulatorTopics(emulators[PUBSUB].address, PROJECT)))
        names = {key: topic["name"] for key, topic in state["google_pubsub_topic"].items()}
        for key in "update", "github":
            endpoint = state["google_pubsub_subscription"][key]["push_config"][0]["push_endpoint"]
            url = urlsplit(endpoint)
            function = functions[url.hostname.partition(".")[0]]
            topics.subscribe(names[key], f"http://{function.address}{url.path}")
        topics.subscribe(names["events"])
        for function in functions.values():
            function.wait_until_listening()
        session = stop.enter_context(loopback_session())
        api, public = (f"http://{functions[name].address}" for name in ("api", "open"))
        at = {"repo": REPO, "sha": SHA}

        def report(repo=REPO, **headers):
            body = at | {"repo": repo, "job_name": "a", "status": "success"}
            return session.post(f"{api}/api/report-job", json=body, headers=headers).status_code

        def log_lines():
            text = "".join(function.log.read_text() for function in functions.values())
            return [json.loads(line) for line in text.splitlines() if line.endswith("}")]

        hub.app.hook_url = state["output"]["github_webhook_url"]
        hub.app.internet[state["output"]["public_url"]] = lambda path, head, body: (
            session.post(f"{public}{path}", body, headers=head).status_code
        )
        hub.deliver = lambda head, body: session.post(
            f"{public}/api/github/webhook", body, headers=head
        )
        hub.configure("stages: [{name: test, jobs: [a]}]")
        hub.open_pull_request()
        eventually(lambda: hub.state == "in_progress")
        as_ci = {"Authorization": bearer(email="ci@example.com")}
        assert (report(), report("acme/other", **as_ci), report(**as_ci)) == (401, 403, 200)
        eventually(lambda: hub.state == "success")
        events = []
        eventually(lambda: events.extend(topics.pull(names["events"])) or len(events) >= 3)
        assert {"type": "guard.passed", "repo": REPO} in [event.attributes for event in events]
        assert (
            "Every required job has passed"
            in session.get(f"{public}/status/commit", params=at).text
        )
        as_deployed = {"Host": urlsplit(state["output"]["public_url"]).netloc}
        to_github = session.get(
            f"{public}/auth/sign-in", headers=as_deployed, allow_redirects=False
        ).headers["Location"]
        [callback] = parse_qs(urlsplit(to_github).query)["redirect_uri"]
        assert callback == state["output"]["github_callback_url"]
        for _ in range(2):
            session.get(f"{public}/api/public/get-tasks", params=at).raise_for_status()
        assert [line["cache"] for line in log_lines() if "cache" in line] == ["miss", "memo"]
        assert "redis.failed" not in {line["event"] for line in log_lines()}

        [sweep] = state["google_cloud_scheduler_job"][None]["pubsub_target"]
        topics.send(names["update"], base64.b64decode(sweep["data"]))
        eventually(log_lines, lambda lines: "sweep.finished" in {each["event"] for each in lines})
        found = eventually(
            lambda: Report(api, token=token(email="ci@example.com")),
            lambda report: report.faults != {"sweep": "unknown"},  # Its last chore is not done yet.
        )
        assert found.with_("ok") == set(found.checks)

        # Now break all that has an alert, so that the error metrics are emitted too.
        assert hub.deliver(signed("check_run", b"{}"), b"{}").status_code == 400
        monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", emulators[FIRESTORE].address)
        FirestoreStore(PROJECT, "other-name").commit([Write(CURSORS, "aged guards", {}, None)])
        topics.send(names["update"], base64.b64decode(sweep["data"]))
        session.delete(
            f"http://{emulators[PUBSUB].address}/v1/projects/{PROJECT}/topics/{names['events']}"
        )
        hub.down = True
        tls_redis.send(signal.SIGSTOP)
        stop.callback(tls_redis.send, signal.SIGCONT)
        as_admin = {"Authorization": bearer(email="deployer@example.com")}
        plan = at | {"stages": [{"name": "test", "jobs": ["b"]}], "replace": True}
        assert session.post(f"{api}/api/plan-presubmit", json=plan, headers=as_admin).ok

        wanted = [
            (event, set(re.findall(r"jsonPayload\.(\w+)", json.dumps(metric))))
            for metric in state["google_logging_metric"].values()
            for event in re.findall(r'"(\w+\.\w+)"', metric["filter"])
        ]
        assert len(wanted) == 10
        for event, fields in wanted:
            assert eventually(
                log_lines,
                lambda lines, event=event, fields=fields: any(
                    line["event"] == event and all(line.get(field) is not None for field in fields)
                    for line in lines
                ),
            )


def test_every_alert_reads_one_of_those_metrics_or_a_subscription_and_has_a_cure(state):
    metrics = {each["name"]: each for each in state["google_logging_metric"].values()}
    subscriptions = {each["name"] for each in state["google_pubsub_subscription"].values()}
    alerts = state["google_monitoring_alert_policy"]
    for alert in alerts.values():
        query = alert["conditions"][0]["condition_prometheus_query_language"][0]["query"]
        if named := re.search(r'subscription_id=~"(.*?)"', query):
            assert set(named[1].split("|")) <= subscriptions
        else:
            [name] = re.findall(r"logging_googleapis_com:user_(\w+)", query)
            labels = metrics[name]["label_extractors"] or {}
            assert set(re.findall(r"by \((\w+)\)", query)) <= set(labels)
    cures = re.findall(r"^### (.*)", (ROOT / "docs/operating.md").read_text(), re.MULTILINE)
    assert sorted(cures) == sorted(alerts)


def test_redis_needs_its_password_and_a_certificate_from_its_own_ca(
    tls_redis, authority, tmp_path, monkeypatch
):
    def exists(password, ca):
        return RedisCache(SystemClock(), HOST, tls_redis.port, password, pem(ca)).exists("absent")

    assert exists(PASSWORD, authority) is False
    with pytest.raises(CacheDown) as refused:
        exists("wrong", authority)
    assert isinstance(refused.value.__cause__, redis.AuthenticationError)
    # Not even a CA that the system trusts will do.
    authority.cert_pem.write_to_path(tmp_path / "system.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))
    with pytest.raises(CacheDown) as refused:
        exists(PASSWORD, trustme.CA())
    assert "certificate verify failed" in str(refused.value.__cause__)
