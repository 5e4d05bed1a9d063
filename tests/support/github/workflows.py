"""Workflow files as GitHub reads them: their triggers, their jobs and those jobs' names.

A job's `if` is not evaluated, apart from `always()`: a test skips the job itself.
"""

import itertools
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import yaml

from tests.support.github.files import WORKFLOWS

_DEFAULT_TYPES = {
    "pull_request": ("opened", "synchronize", "reopened"),
    "pull_request_target": ("opened", "synchronize", "reopened"),
}
_FILES_SEEN_BY_FILTERS = 3000
_PATTERN_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "?", "+": "+"}


class Leg(NamedTuple):
    """One job of a run. A matrix gives several with one key."""

    key: str
    name: str


@dataclass(frozen=True)
class Job:
    needs: tuple
    legs: tuple
    unexpanded: Leg  # How it is listed if it is skipped or cancelled before its matrix expands.
    always: bool
    continue_on_error: bool
    name: str  # As the file gives it.


@dataclass(frozen=True)
class Workflow:
    path: str
    name: str
    run_name: str | None
    on: dict
    group: str | None
    cancel_in_progress: bool
    jobs: dict
    is_valid: bool = True

    def is_triggered(self, event, action, branch, changed):
        """`branch` is the one pushed to, or the base. `changed` gives the paths, if called."""
        if event not in self.on:
            return False
        filters = self.on[event] or {}
        types = _as_list(filters.get("types", _DEFAULT_TYPES.get(event, ())))
        only_tags = "tags" in filters and not {"branches", "branches-ignore"} & filters.keys()
        if (types and action not in types) or only_tags:
            return False
        return _lets_through(filters, "branches", lambda: [branch]) and _lets_through(
            filters, "paths", lambda: sorted(changed())[:_FILES_SEEN_BY_FILTERS]
        )

    def with_dependents(self, keys):
        found = set(keys)
        while more := {k for k, job in self.jobs.items() if found & set(job.needs)} - found:
            found |= more
        return found


def workflows_in(files):
    return [
        read_workflow(path, text)
        for path, text in files.items()
        if path.rpartition("/")[0] + "/" == WORKFLOWS and path.endswith((".yml", ".yaml"))
    ]


@lru_cache(maxsize=4096)
def read_workflow(path, text):
    """An invalid file gets a failed run on every push, under its path, and no other run."""
    try:
        return _read_workflow(path, yaml.safe_load(text))
    except (yaml.YAMLError, AttributeError, KeyError):
        return Workflow(path, path, None, {"push": None}, None, False, {}, is_valid=False)


def _read_workflow(path, content):
    on = content["on" if "on" in content else True]
    concurrency = content.get("concurrency", {})
    if isinstance(concurrency, str):
        concurrency = {"group": concurrency}
    return Workflow(
        path=path,
        name=content.get("name", path),
        run_name=content.get("run-name"),
        on=on if isinstance(on, dict) else dict.fromkeys(_as_list(on)),
        group=concurrency.get("group"),
        cancel_in_progress=concurrency.get("cancel-in-progress", False),
        jobs={key: _read_job(key, job) for key, job in content["jobs"].items()},
    )


def expand(text, context):
    """Fill in expressions of the forms `${{ a }}` and `${{ a || b }}`."""

    def value(match):
        values = (context.get(name.strip()) for name in match[1].split("||"))
        return str(next(filter(None, values), ""))

    return re.sub(r"\$\{\{(.*?)\}\}", value, text)


def _read_job(key, job):
    name = job.get("name", key)
    matrix = job.get("strategy", {}).get("matrix", {})
    # A matrix that another job generates has no legs until `Run.generate` gives them.
    legs = () if "${{" in str(matrix) else legs_of(key, name, matrix)
    return Job(
        needs=tuple(_as_list(job.get("needs", ()))),
        legs=legs,
        unexpanded=Leg(key, name) if matrix else legs[0],
        always="always()" in str(job.get("if")),
        continue_on_error=job.get("continue-on-error", False),
        name=name,
    )


def legs_of(key, name, matrix):
    names = []
    for values in itertools.product(*matrix.values()):
        if matrix and "${{" not in name:
            names.append(f"{name} ({', '.join(map(str, values))})")
        else:
            context = {f"matrix.{axis}": str(v) for axis, v in zip(matrix, values, strict=True)}
            names.append(expand(name, context))
    return tuple(Leg(key, each) for each in names)


def _as_list(value):
    return [value] if isinstance(value, str) else value


def _lets_through(filters, kind, names):
    if kind in filters:
        return any(_matches(filters[kind], name) for name in names())
    if ignored := filters.get(f"{kind}-ignore"):
        return not all(_matches(ignored, name) for name in names())
    return True


def _matches(patterns, name):
    """The last pattern that matches decides."""
    for pattern in reversed(_as_list(patterns)):
        parts = re.findall(r"\*\*/|\*\*|\[[^]]+\]|\\.|.", pattern.removeprefix("!"))
        regex = (_PATTERN_PARTS.get(p) or (p if len(p) > 1 else re.escape(p)) for p in parts)
        if re.fullmatch("".join(regex), name):
            return not pattern.startswith("!")
    return False
