"""The cache against a plain model, on real Redis and in memory.

With no fault in the last 15 s, a read equals the model. Otherwise each task is in a state that
the model has held within that time.
"""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from presubmit_guard.tasks.cache import payload_key, set_key, token_key, trust_key
from presubmit_guard.tasks.task import TaskKey
from tests.support.world import COMMIT, Died, World

NAMES = ["a", "a_1", "b"]
ORDER = [None, "New", "In Progress", "Succeeded", "Failed", "deleted"]
KEYS = [set_key(COMMIT), trust_key(COMMIT), token_key(COMMIT)]
KEYS += [payload_key(TaskKey(COMMIT, name).id) for name in NAMES]
DEATHS = [None, None, None, "insert_versioned", "update_set", "add_to_set_if_exists", "put"]


class Freshness(RuleBasedStateMachine):
    def __init__(self, cache):
        super().__init__()
        self.world = World(cache=cache)
        self.world.cache.delete(*KEYS)
        self.model = dict.fromkeys(NAMES)
        self.past = []  # When each state of the model ended.
        self.last_fault = 0

    @rule(
        name=st.sampled_from(NAMES), state=st.sampled_from(ORDER[1:]), die=st.sampled_from(DEATHS)
    )
    def write(self, name, state, die):
        self.past.append((self.world.clock.now, self.model.copy()))
        self.model[name] = max(self.model[name], state, key=ORDER.index)
        self.world.cache.fail(die, Died())
        try:
            if state == "New":
                self.world.post("create-tasks", tasks=[{"name": name}])
            elif state == "deleted":
                self.world.post("delete-task", name=name, attempt=1)
            else:
                self.world.post("report-task", name=name, status=state)
        except Died:
            self.last_fault = self.world.clock.now
        self.world.cache.before(die, lambda: None)

    @rule(keys=st.sampled_from([KEYS, *([key] for key in KEYS)]))
    def evict_or_flush(self, keys):
        self.world.cache.delete(*keys)

    @rule(ms=st.sampled_from([1, 7000, 14_999, 15_000]))
    def advance(self, ms):
        self.world.clock.now += ms

    @rule(only=st.sampled_from([None, None, *NAMES]))
    def read(self, only):
        tasks = self.world.get("get-tasks", name=only)["tasks"]
        answer = {task["name"]: task["status"] for task in tasks}
        horizon = self.world.clock.now - 15_000
        allowed = [self.model]
        if self.last_fault > horizon:
            allowed += [state for ended, state in self.past if ended > horizon]
        for name in [only] if only else NAMES:
            states = {None if state[name] == "deleted" else state[name] for state in allowed}
            assert answer.get(name) in states


@pytest.mark.parametrize("backend", ["memory", "real"])
def test_no_answer_is_older_than_promised(request, backend):
    cache = request.getfixturevalue("redis_cache") if backend == "real" else None
    run_state_machine_as_test(
        lambda: Freshness(cache), settings=settings(max_examples=100, stateful_step_count=40)
    )
