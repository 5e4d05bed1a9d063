"""Writers and readers of post-merge tasks, and how fresh the readers' answers must be."""

import json
from collections import defaultdict
from functools import partial

from tests.simulation.promises import check

FRESH_MS = 15_000


class TaskWork:
    def __init__(self, seed):
        self._seed, self._rng, self._clock = seed, seed.rng, seed.scheduler
        self._histories = defaultdict(lambda: [(0, None)])  # (time, status shown) by revision.
        self._acknowledged = defaultdict(int)

    def start(self, busy_ms):
        rng, client = self._rng, self._seed.client
        for kind in rng.choices(["create", "report", "delete"], [2, 4, 1], k=4):
            name = rng.choice("xy")
            client(f"{kind} task {name}", partial(self._write, getattr(self, f"_{kind}"), name))
        for after_ms in None, None, None, rng.randrange(busy_ms + 20_000), busy_ms + 40_000:
            client("read tasks", self._read, after_ms=after_ms)

    def written(self, fields):
        task = json.loads(fields["payload"])
        history = self._histories[task["name"]]
        check(task["revision_id"] == len(history), 7, "a revision was shared or skipped")
        history.append((self._clock.now, None if task.get("deleted") else task["status"]))

    def _write(self, action, name):
        revision = action(name)
        self._acknowledged[name] = max(self._acknowledged[name], revision)

    def _create(self, name):
        self._seed.post("create-tasks", tasks=[{"name": name}])
        return 1

    def _report(self, name):
        status = self._rng.choice(["In Progress", "Succeeded", "Failed"])
        return self._seed.post("report-task", name=name, status=status)["revision_id"]

    def _delete(self, name):
        self._seed.post("delete-task", name=name, attempt=1)
        return len(self._histories[name]) - 1  # Nothing changes after a tombstone.

    def _read(self):
        started, acknowledged = self._clock.now, self._acknowledged.copy()
        shown = {task["name"]: task for task in self._seed.get("get-tasks")["tasks"]}
        for name, history in self._histories.items():
            oldest = max(r for r, (time, _) in enumerate(history) if time <= started - FRESH_MS)
            if not self._seed.faults.cache_was_disturbed:
                oldest = max(oldest, acknowledged[name])
            if task := shown.get(name):
                revision = task["revision_id"]
                fresh = revision >= oldest and history[revision][1] == task["status"]
            else:
                fresh = any(status is None for _, status in history[oldest:])
            check(fresh, 7, f"task {name} was older than revision {oldest}")
