"""The jobs of one run, and what GitHub does with each once the jobs that it needs have ended.

This has no clock and keeps no records. It is told how jobs end, and says which are ready and
which are skipped.
"""

import re
from typing import NamedTuple

from tests.support.github.expressions import STATUS, fill, holds
from tests.support.github.matrices import combinations, suffix
from tests.support.github.steps import fails_by_its_needs
from tests.support.github.values import ExpressionError, as_text, is_true

_KNOWN_LATE = re.compile(r"\b(matrix|needs|strategy)\b")
_WORST_FIRST = ("failure", "cancelled", "success", "skipped")
_DEFAULT_TIMEOUT_MINUTES = 360


class Leg(NamedTuple):
    """One job of a run. A matrix gives several with one key."""

    key: str  # Its id in the file, or `call/id` in a workflow that the job `call` calls.
    name: str
    twin: int = 0  # Tells apart the legs of a matrix that have the same name.


class Task(NamedTuple):
    """A leg that is to run, with the context in which its settings are evaluated."""

    node: "Node"
    context: dict

    def setting(self, name, default=None):
        return fill(self.node.job.get(name, default), self.context)

    @property
    def timeout_s(self):
        return round(60 * float(self.setting("timeout-minutes") or _DEFAULT_TIMEOUT_MINUTES))

    @property
    def fails_fast(self):
        strategy = self.node.job.get("strategy", {})
        return "matrix" in strategy and is_true(fill(strategy.get("fail-fast", True), self.context))

    @property
    def conclusion(self):
        """How it ends if nothing of its own goes wrong."""
        fails = fails_by_its_needs(self.node.job.get("steps", ()), self.context)
        return "failure" if fails else "success"

    @property
    def groups(self):
        """Its own concurrency and that of the calls around it, each with its context."""
        own = self.node.job.get("concurrency"), self.context
        return [each for each in (own, *self.node.scope.groups) if each[0]]


class Scope:
    """The jobs of one file: the run's own, or one that a job calls."""

    def __init__(self, workflow, context, key="", name="", groups=()):
        self.workflow, self.context, self.name, self.groups = workflow, context, name, groups
        self.nodes = {}
        for id, job in workflow.jobs.items():  # Each comes after those that it needs.
            self.nodes[id] = Node(self, key + id, id, job)


class Node:
    """A job of a file."""

    def __init__(self, scope, key, id, job):
        self.scope, self.key, self.job = scope, key, job
        self.name = as_text(job.get("name", id))
        self.needs = {each: scope.nodes[each] for each in scope.workflow.needs[id]}
        self.ancestors = {a for each in self.needs.values() for a in (each, *each.ancestors)}
        self.reset()

    def reset(self):
        self.legs, self.calls = [], []  # What it has expanded to.
        self.has_error = False  # Its `if` or its matrix could not be evaluated.
        self.result = None

    @property
    def is_expanded(self):
        return bool(self.legs or self.calls)

    @property
    def inner(self):
        return [node for call in self.calls for node in call.nodes.values()]

    @property
    def all_legs(self):
        return self.legs + [leg for node in self.inner for leg in node.all_legs]


class Graph:
    def __init__(self, workflow, context, find_called):
        self._top, self._find_called = Scope(workflow, context), find_called
        self.outputs, self.matrices = {}, {}  # By key, as a test gives them.
        self.tasks = {}  # By leg.
        self.conclusions = {}  # By leg, as GitHub lists them.
        self.is_cancelled = False
        self.unstarted = "cancelled"  # How a cancelled run lists the jobs that were not yet due.
        self._results = {}  # By leg, as the jobs that need it see them.

    @property
    def ready(self):
        return [leg for leg in self.tasks if leg not in self.conclusions]

    @property
    def nodes(self):
        found = list(self._top.nodes.values())
        for node in found:
            found += node.inner
        return found

    @property
    def conclusion(self):
        if self.is_cancelled:
            return "cancelled"
        return _worst(node.result for node in self._top.nodes.values())

    def conclude(self, leg, conclusion, result=None):
        task = self.tasks[leg]
        if conclusion == "failure" and is_true(task.setting("continue-on-error")):
            result = "success"
        known = {"neutral": "success"} | {each: each for each in _WORST_FIRST}
        self.conclusions[leg] = conclusion
        self._results[leg] = result or known.get(conclusion, "failure")
        if self._results[leg] == "failure" and task.fails_fast:
            self._stop(task.node.legs)
        self.advance()

    def skip(self, leg):
        node = self.tasks[leg].node
        self._forget(node)
        self._pass_over(node, "skipped")
        self.advance()

    def cancel(self):
        """GitHub evaluates each `if` again, and lets the jobs carry on for which it holds."""
        self.is_cancelled = True
        self._cancel(self._top.nodes.values())
        self.advance()

    def repeat(self, legs):
        """Forget how these ended, and all about the jobs that need them. Gives the rest."""
        self.is_cancelled = False
        self._repeat(self._top, set(legs))
        kept = set(self.conclusions)
        self.advance()
        return kept

    def fail_errors(self):
        """An error fails the run and creates no job. Gives whether there was one."""
        failing = [node for node in self.nodes if node.has_error and not node.result]
        for node in failing:
            node.result = "failure"
        self.advance()
        return bool(failing)

    def advance(self, scope=None):
        for node in (scope or self._top).nodes.values():
            if node.result or not all(each.result for each in node.needs.values()):
                continue
            if not node.is_expanded:
                self._decide(node)
            for call in node.calls:
                self.advance(call)
            results = [*map(self._results.get, node.legs), *(each.result for each in node.inner)]
            if results and all(results):
                node.result = _worst(results)

    def _decide(self, node):
        context = self._context(node)
        try:
            if holds(node.job.get("if"), context):
                self._expand(node, context)
            else:
                self._pass_over(node, self.unstarted if self.is_cancelled else "skipped")
            node.has_error = False
        except ExpressionError:
            node.has_error = True

    def _expand(self, node, context):
        written = node.job.get("strategy", {}).get("matrix")
        matrix = written and (self.matrices.get(node.key) or fill(written, context))
        for values, named in combinations(matrix) if written else [({}, None)]:
            own = context | {"matrix": values}
            added = suffix(named) if named and "${{" not in node.name else ""
            name = node.scope.name + _cut(as_text(fill(node.name, own)) + added)
            if "uses" in node.job:
                node.calls.append(self._call(node, name, own))
            else:
                self.tasks[self._add_leg(node, name)] = Task(node, own)

    def _call(self, node, name, context):
        called = self._find_called(node.job["uses"])
        inputs = called.defaults("workflow_call") | fill(node.job.get("with", {}), context)
        inner = self._top.context | {"inputs": inputs}
        groups = (node.job.get("concurrency"), context), (called.concurrency, inner)
        return Scope(called, inner, f"{node.key}/", f"{name} / ", node.scope.groups + groups)

    def _pass_over(self, node, conclusion):
        """It is listed once, and what its name takes from a matrix is not filled in."""
        name = node.name if _KNOWN_LATE.search(node.name) else fill(node.name, node.scope.context)
        leg = self._add_leg(node, node.scope.name + _cut(as_text(name)))
        self.conclusions[leg] = self._results[leg] = conclusion

    def _add_leg(self, node, name):
        leg = Leg(node.key, name)
        while leg in self.tasks or leg in self.conclusions:
            leg = leg._replace(twin=leg.twin + 1)
        node.legs.append(leg)
        return leg

    def _context(self, node):
        results = {each.result for each in node.ancestors}
        status = {"failure"} & results
        if self.is_cancelled:
            status.add("cancelled")
        elif results <= {"success"}:
            status.add("success")
        needs = {id: self._as_needed(each) for id, each in node.needs.items()}
        return node.scope.context | {"needs": needs, STATUS: status}

    def _as_needed(self, node):
        if node.result != "success":
            return {"result": node.result, "outputs": {}}
        written, context = node.job.get("outputs", {}), self._context(node)
        for call in node.calls:
            declared = (call.workflow.on.get("workflow_call") or {}).get("outputs", {})
            written = {name: each["value"] for name, each in declared.items()}
            jobs = {id: self._as_needed(each) for id, each in call.nodes.items()}
            context = call.context | {"jobs": jobs}
        given = self.outputs.get(node.key, {})
        outputs = {name: _output(v, context) for name, v in written.items() if name not in given}
        return {"result": node.result, "outputs": outputs | given}

    def _cancel(self, nodes):
        for node in nodes:
            if node.is_expanded and not node.result:
                if node.legs and not holds(node.job.get("if"), self._context(node)):
                    self._stop(node.legs)
                self._cancel(node.inner)

    def _stop(self, legs):
        for leg in legs:
            if leg not in self.conclusions:
                self.conclusions[leg] = self._results[leg] = "cancelled"

    def _repeat(self, scope, legs):
        repeated = set()
        for node in scope.nodes.values():
            own = set(node.all_legs)
            if node.ancestors & repeated or own <= legs:
                self._forget(node)
            elif own & legs:
                node.result = None
                for leg in legs.intersection(node.legs, self.conclusions):
                    del self.conclusions[leg], self._results[leg]
                for call in node.calls:
                    self._repeat(call, legs)
            else:
                continue
            repeated.add(node)

    def _forget(self, node):
        for leg in node.all_legs:
            for table in self.tasks, self.conclusions, self._results:
                table.pop(leg, None)
        node.reset()


def _cut(name):
    """A call's name and its job's are each cut alone, as kata-containers' required tests show."""
    return name if len(name) <= 100 else name[:97] + "..."


def _worst(results):
    return min(results, key=_WORST_FIRST.index)


def _output(written, context):
    """No step is run, so what a step would have set is empty."""
    try:
        return as_text(fill(written, context))
    except ExpressionError:
        return ""
