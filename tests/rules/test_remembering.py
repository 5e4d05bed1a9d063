"""The caches in memory are bounded by the bytes that they hold."""

import gc
import tracemalloc

import pytest

from presubmit_guard.plans.workflow_file import read_workflow_file
from presubmit_guard.rules.remembering import MIB, Recent, remembered, size_of
from tests.support.github import workflow


def test_it_drops_what_was_used_longest_ago_to_make_room():
    recent = Recent(MIB)
    for key in "abc":
        recent.put(key, bytes(MIB // 4))
    recent.get("a")
    recent.put("large", bytes(MIB // 2))
    assert [key for key in ("a", "b", "c", "large") if recent.get(key)] == ["a", "large"]


def test_a_value_that_is_too_large_does_not_leave_the_old_one_in_its_place():
    recent = Recent(MIB)
    recent.put("a", b"old")
    recent.put("a", bytes(MIB))
    assert recent.get("a") is None


@pytest.mark.parametrize(("size", "calls"), [(10, 1), (MIB, 2)])
def test_a_function_is_called_again_only_if_its_result_did_not_fit(size, calls):
    called = []
    zeros = remembered(MIB)(lambda count: called.append(count) or bytes(count))
    assert ([zeros(size), zeros(size)], len(called)) == ([bytes(size)] * 2, calls)


@pytest.mark.parametrize(("paths", "comment"), [(1000, 0), (0, 2 * MIB)])
def test_a_workflow_file_is_charged_what_stays_in_memory(paths, comment):
    def read(name):
        on = {"pull_request": {"paths": [f"{name}/{n}/**" for n in range(paths)]}}
        return read_workflow_file(f"{workflow(name, ['a'], on)}#{'x' * comment}".encode(), name)

    def bytes_held_but_not_charged(name):
        tracemalloc.start()
        charged = size_of(read(name))
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return held - charged

    # The lowest of three readings, since tracemalloc also counts what other threads allocate.
    assert min(map(bytes_held_but_not_charged, ["first", "second", "third"])) < 30_000
