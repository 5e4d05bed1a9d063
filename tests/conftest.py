import gc
import os
import signal
import uuid
from contextlib import closing, nullcontext
from functools import cache

import pytest
import redis
from google.auth.crypt import RSASigner
from hypothesis import HealthCheck, settings
from werkzeug.routing import Map

from presubmit_guard.clock import SystemClock
from presubmit_guard.local.process import HOST
from presubmit_guard.local.servers import FIRESTORE, PUBSUB, REDIS, find, running_servers
from presubmit_guard.local.stack import Stack, backend_environment
from presubmit_guard.storage.firestore import FirestoreStore
from presubmit_guard.storage.no_cache import NoCache
from presubmit_guard.storage.redis import RedisCache
from tests.support import ROOT, queries
from tests.support.github import FakeGitHub
from tests.support.openapi import watch
from tests.support.world import World

os.environ["PATH"] = f"{ROOT / '.tools/redis/bin'}{os.pathsep}{os.environ['PATH']}"
# A shell ignores Ctrl-C in its background jobs, and so would the programs that tests stop with it.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("suite", deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("suite")


# Each test of these files that runs in memory runs again as a deployment without Redis.
SCENARIOS = "test_scenarios", "test_api_scenarios", "test_verdicts", "test_misbehaving", "test_red_"


def pytest_generate_tests(metafunc):
    if metafunc.definition.path.name.startswith(SCENARIOS):
        metafunc.parametrize("_redis", ["cached", "uncached"], indirect=True)


def pytest_collection_modifyitems(items):
    def is_needless(item):
        values = list(item.callspec.params.values()) if hasattr(item, "callspec") else []
        is_real = "real" in values or "redis_client" in item.fixturenames
        return "uncached" in values and (is_real or "backwards" in values)

    items[:] = [each for each in items if not is_needless(each)]


def pytest_collection_finish():
    """Spares the garbage collector from scanning the loaded tests and libraries again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _redis(request, monkeypatch):
    if getattr(request, "param", None) == "uncached":
        monkeypatch.setattr("tests.support.world.MemoryCache", lambda clock: NoCache())


@pytest.fixture(scope="session", autouse=True)
def _built_once():
    """Thousands of tests build the service, and these two steps are nearly all of that time."""
    maps = {}

    def url_map(rules, **options):
        key = tuple((each.rule, frozenset(each.methods), each.endpoint) for each in rules)
        return maps.get(key) or maps.setdefault(key, Map(rules, **options))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("presubmit_guard.web.http.app.Map", url_map)
        patch.setattr(RSASigner, "from_string", cache(RSASigner.from_string))
        yield


def pytest_terminal_summary(terminalreporter):
    if absent := [name for name in (FIRESTORE, PUBSUB) if not find(name)]:
        line = f"NOT RUN: the tests that need the {' and '.join(absent)} emulator, which is absent"
        terminalreporter.write_line(line, yellow=True, bold=True)


@pytest.fixture(autouse=True)
def differences(request):
    """Fails any test whose traffic with the stand-in differs from GitHub's OpenAPI description.

    A test that means it to differ is marked `undescribed`. The simulation is left alone, for speed.
    """
    is_simulation = request.path.is_relative_to(ROOT / "tests/simulation")
    is_exempt = is_simulation or request.node.get_closest_marker("undescribed")
    with nullcontext(set()) if is_exempt else watch.watching() as found:
        yield found
    assert not found, "\n".join(["Against GitHub's OpenAPI description:", *sorted(found)])


@pytest.fixture
def hub():
    with closing(FakeGitHub()) as github:
        yield github


@pytest.fixture
def http():
    """What calls GitHub. By default it is `requests`, over loopback; `hub.request` is quicker."""


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    assert find(REDIS), "redis-server is missing: `make test` installs it"
    with (
        running_servers("auto", tmp_path_factory.mktemp("servers")) as started,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in backend_environment(started, "unused").items():
            if not name.startswith("PRESUBMIT_GUARD_"):
                patch.setenv(name, value)
        yield started


@pytest.fixture(scope="session")
def query_log(tmp_path_factory):
    """The file in which this process, and every function it starts, records its queries."""
    path = tmp_path_factory.mktemp("queries") / "queries.jsonl"
    path.touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(queries.VARIABLE, str(path))
        queries.record()
        yield path


@pytest.fixture(autouse=True)
def _indexed_queries(query_log):
    """Fails any test that sends the emulator a query for which Terraform makes no index."""
    start = query_log.stat().st_size
    yield
    assert queries.without_index(queries.recorded(query_log, start)) == []


@pytest.fixture(scope="session")
def emulators(servers, query_log):
    if not {FIRESTORE, PUBSUB} <= servers.keys():
        pytest.skip("Google's emulators are absent")
    return servers


@pytest.fixture
def project():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def firestore(emulators, project):
    return FirestoreStore(project, "(default)")


@pytest.fixture
def redis_client(servers):
    """Fails any test that leaves a key without an expiry."""
    with redis.Redis(HOST, servers[REDIS].port) as client:
        client.flushall()
        yield client
        assert [key for key in client.scan_iter(count=1000) if client.pttl(key) == -1] == []


@pytest.fixture
def redis_cache(servers, redis_client, monkeypatch):
    # A fake clock expires none of its keys, so a reconcile would ask it 150 times for its turn.
    monkeypatch.setattr("presubmit_guard.gate.wakeups._POLL_MS", 500)
    return RedisCache(SystemClock(), HOST, servers[REDIS].port)


@pytest.fixture
def real_world(firestore, redis_cache):
    return World(store=firestore, cache=redis_cache)


@pytest.fixture
def memory_world():
    return World()


@pytest.fixture(params=["memory", "real"])
def world(request):
    """The service in this process: in memory, then on the Firestore emulator and real Redis."""
    return request.getfixturevalue(f"{request.param}_world")


@pytest.fixture(scope="module")  # No longer, or its sweeps would show in other tests' counts.
def shared_stack(emulators, tmp_path_factory):
    logs = tmp_path_factory.mktemp("stack")
    with Stack(emulators, logs, project=logs.name, environment=queries.ENVIRONMENT) as started:
        yield started


@pytest.fixture
def stack(shared_stack, redis_client):
    """Both functions in their own processes, over the emulators and real Redis."""
    return shared_stack
