"""What all parts of the stand-in share: the clock, the ids, and the records that the API serves.

Everything happens in steps. A step has one timestamp, the API never sees half of one, and its
webhooks go out once it is over.
"""

import itertools
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps

from tests.support import REPO

OWNER, NAME = REPO.split("/")
WEB = "https://github.example"


class Refused(Exception):
    """GitHub's answer to something that it does not allow."""

    def __init__(self, status, message, headers=None):
        super().__init__(message)
        self.status, self.message, self.headers = status, message, headers or {}


def timestamp(second):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def repository(owner=OWNER):
    return {"name": NAME, "full_name": f"{owner}/{NAME}", "owner": {"login": owner}}


class Clock:
    """Gives each step a later second than the last, unless `step_s` is 0.

    With `sleep`, it moves the injected clock along too, so that GitHub is never ahead of it.
    """

    def __init__(self, now, step_s):
        self.now, self.sleep = now, None
        self.second = 0
        self.stamp = None
        self._step_s = step_s

    def advance(self):
        now = self.now()
        self.second = max(int(now), self.second) + self._step_s
        self.stamp = timestamp(self.second)
        if self.sleep and self.second > now:
            self.sleep(self.second - now)

    def skip_to(self, second):
        """The next step is no earlier than that."""
        self.second = max(self.second, second - self._step_s)


@dataclass
class Records:
    """What the API answers from. Values are replaced and never changed, so a copy is cheap."""

    branches: dict = field(default_factory=dict)  # Commit ids. A fork's is under `owner:branch`.
    pulls: dict = field(default_factory=dict)  # By number.
    pull_events: dict = field(default_factory=dict)  # A tuple for each number.
    runs: dict = field(default_factory=dict)  # A tuple of attempts for each id.
    jobs: dict = field(default_factory=dict)  # By id.
    checks: dict = field(default_factory=dict)  # Other Apps' check runs, by id.
    statuses: dict = field(default_factory=dict)  # A tuple for each commit, oldest first.

    def copy(self):
        return Records(**{name: dict(values) for name, values in vars(self).items()})


class Site:
    def __init__(self, clock, git, webhooks, default_branch):
        self.clock, self.git, self.webhooks = clock, git, webhooks
        self.default_branch = default_branch
        self.records = Records()
        self.actor = "octocat"  # Who takes the steps.
        self.lock = threading.RLock()  # On loopback, calls come in on other threads.
        self._ids = itertools.count(1001)
        self._depth = 0

    def new_id(self):
        return next(self._ids)

    def files_on(self, branch):
        return self.git.files(self.records.branches[branch])

    def announce(self, kind, action, **payload):
        about = repository() | {"default_branch": self.default_branch}
        common = {"repository": about, "sender": {"login": self.actor}}
        self.webhooks.add(kind, ({"action": action} if action else {}) | common | payload)

    @contextmanager
    def step(self, deliver=True):
        """Steps that begin inside another are part of it."""
        with self.lock:
            if is_outermost := not self._depth:
                self.clock.advance()
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
        if is_outermost and deliver:
            self.webhooks.flush()


def step(method):
    """Makes one step of a method, whose object has a `site`."""

    @wraps(method)
    def as_step(self, *args, **kwargs):
        with self.site.step():
            return method(self, *args, **kwargs)

    return as_step
