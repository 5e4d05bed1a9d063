"""The real clients against servers that are gone or silent."""

import socket

import pytest

from presubmit_guard.errors import CacheDown, Unavailable
from presubmit_guard.local.process import HOST, free_port
from presubmit_guard.local.servers import REDIS
from presubmit_guard.storage.bus import Message
from presubmit_guard.storage.firestore import FirestoreStore
from presubmit_guard.storage.pubsub import PubSubBus
from presubmit_guard.storage.redis import REST_MS, RedisCache
from presubmit_guard.storage.store import Query, Write
from tests.support.world import FakeClock, World


@pytest.fixture
def silent_server():
    with socket.create_server((HOST, 0)) as server:
        server.setblocking(False)
        yield server


def connections_to(server):
    count = 0
    while True:
        try:
            server.accept()[0].close()
        except BlockingIOError:
            return count
        count += 1


@pytest.mark.parametrize(
    "call",
    [
        lambda store: store.get("things", ["a"]),
        lambda store: store.query(Query(collection="things", where={}, order_by="n")),
        lambda store: store.sum("things", {}, "n"),
        lambda store: store.commit([Write("things", "a", {}, None)]),
        lambda store: store.write_each([Write("things", "a", {}, None)]),
    ],
    ids=["get", "query", "sum", "commit", "write_each"],
)
def test_firestore_gone_is_unavailable(monkeypatch, call):
    monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", f"{HOST}:{free_port()}")
    with pytest.raises(Unavailable, match="Firestore"):
        call(FirestoreStore("test", "(default)"))


def test_firestore_silent_is_a_503(monkeypatch, silent_server):
    monkeypatch.setenv("FIRESTORE_EMULATOR_HOST", f"{HOST}:{silent_server.getsockname()[1]}")
    world = World(store=FirestoreStore("test", "(default)"))
    answer = world.post("report-job", 503, job_name="a", status="success")
    assert (answer["code"], answer["error"]) == (
        "unavailable",
        "Firestore is unavailable; try again",
    )


def test_pubsub_gone_is_unavailable(monkeypatch):
    monkeypatch.setenv("PUBSUB_EMULATOR_HOST", f"{HOST}:{free_port()}")
    with pytest.raises(Unavailable, match="Pub/Sub"):
        PubSubBus("test").publish("news", [Message(b"x")])


def test_only_one_request_in_a_while_waits_for_a_silent_redis(silent_server):
    clock = FakeClock()
    world = World(cache=RedisCache(clock, HOST, silent_server.getsockname()[1]))
    for _ in range(2):
        for n in range(10):
            world.post("report-task", name=f"t{n}", status="success")
            world.report(f"j{n}")
        assert len(world.get("get-tasks")["tasks"]) == 10
        assert connections_to(silent_server) == 1
        clock.now += REST_MS


def test_redis_is_used_again_after_its_rest(servers, redis_client):
    clock = FakeClock()
    cache = RedisCache(clock, HOST, servers[REDIS].port)
    redis_client.set("not-a-set", "x", px=60_000)
    for _ in range(2):
        with pytest.raises(CacheDown):
            cache.get_set("not-a-set", "other")
    clock.now += REST_MS
    assert [cache.exists("not-a-set") for _ in range(2)] == [True, True]


def test_a_connection_closed_while_idle_is_not_an_outage(redis_cache, redis_client):
    redis_cache.put("k", b"1", 60_000)
    redis_client.client_kill_filter(_type="normal", skipme=True)
    assert redis_cache.get(["k"]) == [b"1"]
