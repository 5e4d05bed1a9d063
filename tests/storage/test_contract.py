"""One suite for each interface, run over the real and the in-memory implementation."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from presubmit_guard.clock import SystemClock
from presubmit_guard.errors import LostRace
from presubmit_guard.local.memory import MemoryBus, MemoryCache, MemoryStore
from presubmit_guard.local.servers import PUBSUB
from presubmit_guard.local.topics import EmulatorTopics
from presubmit_guard.storage.bus import Message
from presubmit_guard.storage.cache import Move, Put
from presubmit_guard.storage.pubsub import PubSubBus
from presubmit_guard.storage.store import STAMP, Query, Write
from tests.support import eventually

LONG = 60_000


@pytest.fixture(params=["memory", "real"])
def store(request):
    if request.param == "memory":
        return MemoryStore(SystemClock())
    return request.getfixturevalue("firestore")


@pytest.fixture(params=["memory", "real"])
def cache(request):
    if request.param == "memory":
        return MemoryCache(SystemClock())
    return request.getfixturevalue("redis_cache")


@pytest.fixture(params=["memory", "real"])
def bus_and_topics(request, project):
    if request.param == "memory":
        return (MemoryBus(),) * 2
    topics = EmulatorTopics(request.getfixturevalue("emulators")[PUBSUB].address, project)
    topics.subscribe("news")
    return PubSubBus(project), topics


def put(store, id, version=None, **fields):
    return store.commit([Write("things", id, fields, version)])


def ids(store, **query):
    query = {"collection": "things", "where": {}, "order_by": "n"} | query
    return [document.id for document in store.query(Query(**query))]


class TestStore:
    def test_values_come_back_with_a_version_a_format_and_a_stamp(self, store):
        fields = {"text": "é\x00/.", "n": 2**53, "blob": b"\xff", "none": None}
        version = put(store, "a", **fields)
        snapshot = store.get("things", ["a", "absent"])
        [document] = snapshot.documents.values()
        assert document.fields == fields | {"format": 3, STAMP: document.fields[STAMP]}
        assert document.fields[STAMP] <= document.version == version <= snapshot.read_time

    def test_a_write_needs_the_current_version(self, store):
        first = put(store, "a", n=1)
        put(store, "a", first, n=2)
        for id, version in ("a", None), ("a", first), ("absent", first):
            with pytest.raises(LostRace):
                put(store, id, version, n=3)
        assert store.get("things", ["a"]).documents["a"].fields["n"] == 2

    def test_writing_the_same_values_still_makes_other_writers_lose(self, store):
        first = put(store, "a", n=1)
        eventually(lambda: store.get("things", ["a"]).read_time > first + 1000)
        put(store, "a", first, n=1)
        with pytest.raises(LostRace):
            put(store, "a", first, n=2)

    def test_a_commit_is_all_or_nothing(self, store):
        put(store, "a", n=1)
        with pytest.raises(LostRace):
            store.commit([Write("things", id, {"n": 2}, None) for id in "ba"])
        assert ids(store) == ["a"]

    def test_each_write_of_a_batch_keeps_its_own_precondition(self, store):
        stale = put(store, "a", n=1)
        current = put(store, "a", stale, n=2)
        other = put(store, "b", n=1)
        versions = {"a": stale, "b": other, "c": None, "absent": stale}
        writes = [Write("things", id, {"n": 9}, version) for id, version in versions.items()]
        writes += [Write("things", f"z{n}", {"n": 0}, None) for n in range(600)]
        lost, b, c, absent, *rest = store.write_each(writes)
        found = store.get("things", list(versions)).documents
        assert {id: each.version for id, each in found.items()} == {"a": current, "b": b, "c": c}
        assert (lost, absent, len(list(filter(None, rest)))) == (None, None, 600)

    def test_ids_are_found_by_their_beginning(self, store):
        for id in "ab", "abc:x", "abf:y", "ac", "aa":
            put(store, id, n=1)
        assert list(store.ids("things", "ab", 9)) == ["ab", "abc:x", "abf:y"]
        assert (store.ids("things", "ab", 1), store.ids("things", "b", 9)) == (
            {"ab": store.get("things", ["ab"]).documents["ab"].version},
            {},
        )

    def test_a_deletion_needs_the_current_version_and_leaves_the_past_readable(self, store):
        stale = put(store, "a", n=1)
        current = put(store, "a", stale, n=2)
        with pytest.raises(LostRace):
            store.commit([Write("things", "a", None, stale)])
        store.commit([Write("things", "a", None, current)])
        assert (ids(store), store.sum("things", {}, "n", read_time=current)) == ([], 2)
        with pytest.raises(LostRace):
            put(store, "a", current, n=3)
        put(store, "a", n=4)

    def test_each_value_of_a_field_is_listed_once(self, store):
        for n, (kind, name) in enumerate(["xb", "xa", "xb", "xc", "yd"]):
            put(store, f"id{n}", kind=kind, name=name, n=n)
        assert store.distinct("things", {"kind": "x"}, "name", "n", 9) == ["a", "b", "c"]
        assert store.distinct("things", {}, "name", "n", 2) == ["a", "b"]
        assert store.sum("things", {"name": ("b", "d")}, "n") == 6

    def test_a_write_replaces_the_whole_document(self, store):
        put(store, "a", put(store, "a", old=1), new=2)
        assert "old" not in store.get("things", ["a"]).documents["a"].fields

    def test_one_of_many_racing_writers_wins(self, store):
        version = put(store, "a", n=0)
        with ThreadPoolExecutor(8) as pool:
            tries = [pool.submit(put, store, "a", version, n=n) for n in range(1, 9)]
        assert sorted(type(each.exception()).__name__ for each in tries) == [
            *["LostRace"] * 7,
            "NoneType",
        ]

    def test_every_kind_of_read_can_look_at_one_earlier_instant(self, store):
        version = put(store, "a", kind="x", n=1)
        then = store.get("things", ["absent"]).read_time
        put(store, "a", version, kind="x", n=5)
        put(store, "b", kind="x", n=7)
        query = Query(collection="things", where={"kind": "x"}, order_by="n")
        assert [each.fields["n"] for each in store.query(query, read_time=then)] == [1]
        assert list(store.get("things", ["a", "b"], read_time=then).documents) == ["a"]
        assert store.sum("things", {"kind": "x"}, "n", read_time=then) == 1
        assert store.sum("things", {"kind": "x"}, "n") == 12
        assert store.sum("things", {"kind": "y"}, "n") == 0

    def test_queries_filter_order_and_page(self, store):
        for id, kind, n in ("a", 1, 3), ("b", 1, 1), ("c", 2, 1), ("d", 3, 2), ("e", 1, None):
            put(store, id, kind=kind, n=n)
        assert ids(store, where={"kind": 1}, up_to=9) == ["b", "a"]
        assert ids(store, where={"kind": (1, 2)}, above=0) == ["b", "c", "a"]
        assert ids(store, above=1, up_to=2) == ["d"]
        assert ids(store, descending=True, limit=3) == ["a", "d", "c"]
        assert ids(store, start_after=(1, "b"), limit=2) == ["c", "d"]

    def test_stamps_can_be_queried_and_fields_selected(self, store):
        store.commit([Write("things", id, {"n": 1, "big": "x"}, None) for id in "ab"])
        first = store.get("things", ["a"], select=(STAMP,)).documents["a"]
        stamp = first.fields[STAMP]
        assert first.fields.keys() == {"format", STAMP}
        assert ids(store, order_by=STAMP, above=stamp - 1) == ["a", "b"]
        assert ids(store, order_by=STAMP, above=stamp) == []
        assert ids(store, order_by=STAMP, start_after=(stamp, "a"), select=("n",)) == ["b"]


class TestCache:
    def test_only_the_first_of_many_sets_a_flag(self, cache):
        with ThreadPoolExecutor(8) as pool:
            results = list(
                pool.map(lambda _: cache.set_if_not_exists(["k"], b"1", LONG)[0], range(40))
            )
        assert results.count(True) == 1
        cache.delete("k", "absent")
        assert cache.set_if_not_exists(["k"], b"1", LONG)[0]

    def test_a_lease_is_deleted_by_its_holder_alone(self, cache):
        cache.put("k", b"mine", LONG)
        cache.delete_if_equal("k", b"theirs")
        assert cache.get(["k", "absent"]) == [b"mine", None]
        cache.delete_if_equal("k", b"mine")
        assert not cache.exists("k")

    def test_every_kind_of_key_expires(self, cache):
        cache.put("a", b"1", 30)
        cache.set_if_not_exists(
            ["b"], b"1", 30, [Put("g", b"1", 30), Move("absent", "e", ["x"], 30)]
        )
        cache.insert_versioned({"c": (1, b"x")}, 30)
        cache.update_set("d", ["x"], LONG)
        cache.add_to_set_if_exists("d", ["y"], 30)
        cache.store_difference("f", ["x"], "absent", 30)
        assert eventually(lambda: not any(map(cache.exists, "abcdefg")))

    @pytest.mark.parametrize(
        ("first", "second", "kept"),
        [
            (1, 2, b"2:new"),
            (2, 1, b"2:old"),
            (2, 2, b"2:old"),
            (9, 10, b"10:new"),
            (0, 0, b"0:old"),
        ],
    )
    def test_only_a_higher_revision_replaces_a_payload(self, cache, first, second, kept):
        cache.insert_versioned({"k": (first, b"old")}, LONG)
        cache.insert_versioned({"k": (second, b"new")}, LONG)
        assert cache.get(["k"]) == [kept]

    def test_racing_writers_leave_the_highest_revision_of_every_key(self, cache):
        keys = [f"k{n}" for n in range(45)]

        def write(revision):
            cache.insert_versioned(dict.fromkeys(keys, (revision, b"7:\xff")), LONG)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(write, [*range(15, 31), *range(15)]))
        assert cache.get(keys) == [b"30:7:\xff"] * 45

    def test_a_set_only_grows_and_is_not_created_by_a_conditional_add(self, cache):
        assert not cache.add_to_set_if_exists("s", ["a"], LONG)
        assert cache.get_set(["s"], ["v"]) == ([set()], [None])
        cache.update_set("s", ["a", "b"], LONG)
        cache.update_set("s", ["c"], LONG)
        assert cache.add_to_set_if_exists("s", ["é"], LONG)
        cache.put("v", b"1", LONG)
        assert cache.get_set(["s"], ["v"]) == ([{"a", "b", "c", "é"}], [b"1"])

    def test_a_difference_is_emptied_by_moving_its_members_out(self, cache):
        cache.update_set("awaited", ["old"], LONG)
        cache.set_if_not_exists([], b"", LONG, [Move("awaited", "done", ["a"], LONG)])
        cache.store_difference("awaited", ["a", "b"], "done", LONG)
        assert cache.get_set(["awaited"], ["v"])[0] == [{"b"}]
        cache.set_if_not_exists([], b"", LONG, [Move("awaited", "done", ["b"], LONG)])
        assert not cache.exists("awaited")


def test_messages_arrive_with_their_attributes(bus_and_topics):
    bus, topics = bus_and_topics
    sent = [Message(b"%d" % n, {"type": "é"}) for n in range(600)]
    bus.publish("news", sent)
    got = []
    eventually(lambda: got.extend(topics.pull("news")) or len(got) >= len(sent))
    assert sorted(got, key=lambda message: int(message.data)) == sent
