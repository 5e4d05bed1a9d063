"""What only the simulation knows: which jobs are broken, and all that each job really did."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tests.simulation.shapes import CALL, MAIN, RELEASE, SYSTEMS, key_in_shape
from tests.support.github import HANGS, NO_RUNNER
from tests.support.github.graph import Graph

PASSES, FAILS, STOPPED = "success", "failure", "stopped by hand"
CANNOT_EXPAND = "cannot expand"
CODEQL_JOB = "CodeQL / Analyze (python)"


class Tree(NamedTuple):
    """The code that a run tests. A `pull_request` run tests the commit merged into a base."""

    sha: str
    event: str
    base: str | None


class Flaw(NamedTuple):
    """A job that can never pass on some trees."""

    name: str
    how: str
    only: str | None  # An event or a base.
    is_mended_by_a_push: bool


@dataclass(eq=False)
class Execution:
    """A job's turn on a runner, or its vain wait for one."""

    run: "Record"
    leg: tuple
    how: str
    began: int  # The attempt, that is.
    ended: int
    is_tolerated: bool  # By `continue-on-error`.
    is_a_known_flake: bool = False  # Its log says so.
    excused_in: tuple | None = None  # The state in which a quarantine was seen to cover it.
    was_shown_red: bool = False  # Its commit came to rest with it.

    @property
    def name(self):
        return name_of(self.run.live.workflow, self.leg)

    @property
    def is_listed(self):
        """A re-run of the job takes it out of GitHub's list."""
        return self.run.listed.get(self.leg) is self


@dataclass(eq=False)
class Record:
    """One run."""

    live: object  # The stand-in's own.
    tree: Tree
    actor: str
    created: int
    would_run: list  # The legs that its event calls for, if nothing goes wrong.
    attempt: int = 0
    began: int = 0  # The latest attempt.
    changed: int = 0  # When its status last did.
    status: str | None = None
    listed: dict = field(default_factory=dict)  # Executions, by leg.
    was_touched: bool = False  # Somebody has cancelled it or run it again.
    lingers: bool = False  # Only a job that may fail has yet to end.

    @property
    def path(self):
        return self.live.workflow.path

    @property
    def is_a_drafts(self):
        """In a workflow that runs again once the pull request is ready."""
        on_ready = "ready_for_review" in str(self.live.workflow.on)
        return on_ready and self.live.trigger.payload.get("pull_request", {}).get("draft", False)

    @property
    def has_gone_well(self):
        is_fine = self.attempt == 1 and self.live.conclusion in (None, PASSES, "skipped")
        turns = self.listed.values()
        is_fine &= all(each.how == PASSES or each.is_tolerated for each in turns)
        is_fine &= not any(node.has_error for node in self.live.graph.nodes)
        return is_fine and not self.live.graph.is_cancelled


def name_of(workflow, leg):
    return f"{workflow.name} / {leg.name}"


def tree_of(trigger):
    is_merged = trigger.event == "pull_request"
    base = trigger.payload["pull_request"]["base"]["ref"] if is_merged else None
    return Tree(trigger.sha, trigger.event, base)


class Truth:
    def __init__(self, seed, repository, changes_site, has_flaws):
        """Without `has_flaws`, most seeds have no broken job."""
        self._hub, self._clock, self._rng = seed.hub, seed.scheduler, seed.dice("jobs")
        self._repository, self._changes_site = repository, changes_site
        rng, self._logs = self._rng, seed.dice("logs")
        self.flaws = [
            self._flaw() for _ in range(rng.choice([1, 1, 2] if has_flaws else [0, 0, 1]))
        ]
        self.flake_rate = rng.choice([0, 0, 0.1, 0.25])
        self.mended = set()  # The commits of later pushes.
        self.records = {}  # By run id.
        self.runs = defaultdict(list)  # Records, by commit.
        self.executions = defaultdict(list)  # By commit and job name.

    def observe(self):
        for run in self._hub.actions.runs.values():
            record = self.records.get(run.id) or self._add(run)
            if record.attempt != run.attempt:
                record.attempt, record.began = run.attempt, self._clock.now
                record.listed = {leg: e for leg, e in record.listed.items() if leg in run.carried}
            if record.status != run.status:
                record.status, record.changed = run.status, self._clock.now

    def fate(self, run, leg):
        """How this turn of the job is to end. None leaves a summary job to its steps."""
        name, shape = name_of(run.workflow, leg), self._repository.shapes.get(run.workflow.path)
        if shape and key_in_shape(leg.key) == shape.summary:
            return None
        if flaw := self._flaw_of(name, self.records[run.id].tree):
            return flaw
        if self._rng.random() < self.flake_rate:
            return self._rng.choice([FAILS, FAILS, HANGS, NO_RUNNER]) if shape else FAILS
        return PASSES

    def note(self, run, leg, how):
        record, task = self.records[run.id], run.graph.tasks[leg]
        is_tolerated = how == FAILS and bool(task.setting("continue-on-error"))
        execution = Execution(record, leg, how, record.began, self._clock.now, is_tolerated)
        execution.is_a_known_flake = how == FAILS and self._logs.random() < 0.6
        record.listed[leg] = execution
        self.executions[record.tree.sha, execution.name].append(execution)
        return execution

    def is_sound(self, record):
        """Whether every job of the run would pass."""
        names = (name_of(record.live.workflow, leg) for leg in record.would_run)
        return not any(self._flaw_of(name, record.tree) for name in names)

    def would_run(self, workflow, trigger, actor):
        called = partial(self._hub.actions.called, trigger.files)
        graph = Graph(workflow, trigger.context(workflow, actor), called)
        graph.outputs = self._outputs(can_expand=True)
        graph.advance()
        while ready := graph.ready:
            graph.conclude(ready[0], PASSES)
        return list(graph.tasks)

    def _add(self, run):
        tree, actor = tree_of(run.trigger), self._hub.site.records.runs[run.id][0]["actor"]["login"]
        would_run = self.would_run(run.workflow, run.trigger, actor)
        record = self.records[run.id] = Record(run, tree, actor, self._clock.now, would_run)
        self.runs[tree.sha].append(record)
        flaws = (self._flaw_of(name_of(run.workflow, leg), tree) for leg in would_run)
        run.graph.outputs = self._outputs(can_expand=CANNOT_EXPAND not in flaws)
        return record

    def _outputs(self, can_expand):
        matrix = json.dumps({"os": SYSTEMS}) if can_expand else ""
        own = {"changes": {"site": str(self._changes_site).lower()}, "list": {"matrix": matrix}}
        return own | {f"{CALL}/{key}": each for key, each in own.items()}

    def _flaw(self):
        rng, jobs = self._rng, self._repository.jobs
        beside = [name for name in jobs if not name.startswith("ci")]
        beside += [CODEQL_JOB] * self._repository.has_codeql
        name = rng.choice([*jobs, *beside * 3])
        hows = [FAILS, FAILS, FAILS, HANGS] if name in jobs else [FAILS]
        if (
            any(each.id == "list" for each in jobs.values())
            and name in jobs
            and jobs[name].id == "test"
        ):
            hows += [CANNOT_EXPAND] * 4
        only = rng.choice([None, None, None, None, "pull_request", MAIN, MAIN, RELEASE, "push"])
        return Flaw(name, rng.choice(hows), only, rng.random() < 0.5)

    def _flaw_of(self, name, tree):
        hows = [
            flaw.how
            for flaw in self.flaws
            if flaw.name == name and flaw.only in (None, tree.event, tree.base)
            if not (flaw.is_mended_by_a_push and tree.sha in self.mended)
        ]
        return CANNOT_EXPAND if CANNOT_EXPAND in hows else next(iter(hows), None)
