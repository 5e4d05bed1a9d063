"""What one commit costs, counted over the in-memory backends on a simulated clock.

It uses only what every release has, so that it can count an earlier one's code too:
`python -m tests.bench.pull_request.counts` prints the counts of whichever is on PYTHONPATH.
"""

import json
import logging
from collections import Counter
from contextlib import closing, contextmanager
from itertools import groupby

from werkzeug import Client, Request

from presubmit_guard import log
from presubmit_guard.errors import CacheDown
from presubmit_guard.local.memory import MemoryBus, MemoryCache, MemoryStore
from presubmit_guard.local.meter import Meter
from presubmit_guard.local.topics import push_body
from presubmit_guard.settings import Mode, Settings
from presubmit_guard.wiring import Backends, Wiring
from tests.bench.pull_request.shapes import SHAPES
from tests.support.clock import FakeClock
from tests.support.github import FakeGitHub

_MINUTE_MS = 60_000
_SWEEPS_AFTER = 2  # The sweep and job health follow a minute behind.


class _NoRedis:
    """Every release does without a Redis that is down."""

    def __getattr__(self, method):
        raise CacheDown


class _Service:
    """Both functions. The webhooks of one second all arrive before their messages are handled."""

    def __init__(self, hub, clock, has_redis):
        self._clock, self._topics = clock, MemoryBus()
        self._hub, self._store = hub, MemoryStore(clock)
        self._meter = Meter(self._store, self._topics)
        self._settings = Settings(
            mode=Mode.LOCAL,
            project="bench",
            redis_host="unused",
            **hub.settings("https://api.github.example"),
        )
        backends = Backends(
            store=self._meter,
            bus=self._meter,
            cache=MemoryCache(clock) if has_redis else _NoRedis(),
            clock=clock,
            http=hub.request,
        )
        client = Client(Request.application(Wiring(self._settings, backends).app().answer))
        self._subscription = Wiring(self._settings, backends).subscription()
        self._next_sweep = clock.now + _MINUTE_MS
        hub.deliver = lambda head, body: client.post("/api/github/webhook", headers=head, data=body)

    def play(self, steps):
        began = self._clock.now
        for second, due in groupby(steps, key=lambda step: step[0]):
            self._wait_until(began + second * 1000)
            for _, act in due:
                act()
            self._settle()
        self._wait_until(self._clock.now + _SWEEPS_AFTER * _MINUTE_MS)

    @contextmanager
    def counting(self):
        """Gives the block's counts, which are filled in as it ends."""
        counts, api, lines = Counter(), self._hub.api, _Lines()
        before, stored = self._meter.counts(), self._stored_bytes()
        api.calls.clear()
        log.logger.handlers, log.logger.propagate = [lines], False
        log.logger.setLevel(logging.INFO)
        try:
            yield counts
        finally:
            log.logger.handlers, log.logger.propagate = [], True
            log.logger.setLevel(logging.NOTSET)
        counts += self._meter.counts() - before
        counts["messages"] = sum(n for key, n in counts.items() if key.startswith("messages."))
        counts["log_lines"] = lines.events.total()
        counts.update({f"log_lines.{event}": n for event, n in lines.events.items()})
        counts["calls"] = len(api.charged)
        counts["check_writes"] = api.count("^/check-runs")
        counts["stored_bytes"] = self._stored_bytes() - stored

    def _wait_until(self, time):
        if time > self._clock.now:
            self._settle()
        while self._next_sweep <= time:
            self._clock.now = max(self._clock.now, self._next_sweep)
            self._next_sweep += _MINUTE_MS
            self._meter.add(**{"messages.sweep": 1})
            self._push(b'{"type": "sweep"}')
            self._settle()
        self._clock.now = max(self._clock.now, time)

    def _settle(self):
        topics = self._settings.github_topic, self._settings.update_topic
        while messages := self._topics.pull(topics[0]) or self._topics.pull(topics[1]):
            for message in messages:
                self._push(message.data)

    def _push(self, data):
        self._subscription.process_presubmit_guard_update(push_body(data))

    def _stored_bytes(self):
        """By https://cloud.google.com/firestore/docs/storage-size, without the indexes."""

        def size(value):
            return len(value) + 1 if isinstance(value, str | bytes) else 8

        return sum(
            size(name) + size(id) + 48 + sum(size(k) + size(v) for k, v in all[-1].fields.items())
            for name, documents in self._store._versions.items()
            for id, all in documents.items()
        )


class _Lines(logging.Handler):
    def __init__(self):
        super().__init__()
        self.events = Counter()

    def emit(self, record):
        self.events[record.msg] += len(record.lines)


def count(shape):
    """As a rule an earlier pull request has had the files read, and `main` has moved since."""
    clock = FakeClock(1_800_000_000_000)
    with closing(FakeGitHub(lambda: clock.now / 1000, step_s=0)) as hub:
        service = _Service(hub, clock, shape.has_redis)
        shape.configure(hub)
        if not shape.is_first:
            service.play([(1, hub.open_pull_request(branch="earlier").close)])
        if others := [f"other-{n}" for n in range(shape.others_before)]:
            pulls = [hub.open_pull_request([f"src/{each}.py"], branch=each) for each in others]
            service.play([(1, lambda: None), *((2, each.close) for each in pulls)])
        hub.push("main", ["src/merged.py"])
        with service.counting() as counts:
            webhooks = len(hub.webhooks.sent)
            pull = hub.open_pull_request(["src/change.py"])
            service.play(shape.steps(pull))
        assert hub.state_of(pull.sha) == ("failure" if shape.fails else "success")
        counts["webhooks"] = len(hub.webhooks.sent) - webhooks
        hub.push("main", ["src/another.py"])
        with service.counting() as of_comment:
            run = hub.start_run("comment", "issue_comment", "main")
            service.play([(1, lambda: run.begin("reply")), (2, run.play)])
        service.play([])
        with service.counting() as idle:
            service.play([])
        return dict(counts) | {
            "calls_for_a_comment": of_comment["calls"],
            "reads_of_an_idle_sweep": idle["reads"] // idle["messages.sweep"],
        }


if __name__ == "__main__":
    print(json.dumps({name: count(shape) for name, shape in SHAPES.items()}))
