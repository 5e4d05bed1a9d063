"""Workflow files as GitHub reads them: their triggers and their jobs."""

import re
from dataclasses import dataclass
from functools import lru_cache

import yaml

from tests.support.github.expressions import fill
from tests.support.github.files import WORKFLOWS
from tests.support.github.values import as_text

_DEFAULT_TYPES = {
    "pull_request": ("opened", "synchronize", "reopened"),
    "pull_request_target": ("opened", "synchronize", "reopened"),
}
_FILES_SEEN_BY_FILTERS = 3000
_TRUE = (True, "true")
_PATTERN_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "?", "+": "+"}


@dataclass(frozen=True)
class Workflow:
    path: str
    name: str
    run_name: str | None
    on: dict
    concurrency: str | dict | None
    jobs: dict  # As written, by id. Each comes after those that it needs.
    needs: dict  # A list of ids for each job.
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

    def defaults(self, event):
        """Those of the inputs of `workflow_call` or `workflow_dispatch`."""
        inputs = (self.on.get(event) or {}).get("inputs") or {}
        return {name: (each or {}).get("default") for name, each in inputs.items()}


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
        return _read_workflow(path, yaml.load(text, yaml.CSafeLoader))
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, StopIteration):
        return Workflow(path, path, None, {"push": None}, None, {}, {}, is_valid=False)


def _read_workflow(path, content):
    on = content["on" if "on" in content else True]
    needs = {id: _as_list(job.get("needs", [])) for id, job in content["jobs"].items()}
    jobs = {}
    while len(jobs) < len(needs):
        id = next(id for id in needs if id not in jobs and jobs.keys() >= set(needs[id]))
        jobs[id] = content["jobs"][id]
    return Workflow(
        path=path,
        name=content.get("name", path),
        run_name=content.get("run-name"),
        on=on if isinstance(on, dict) else dict.fromkeys(_as_list(on)),
        concurrency=content.get("concurrency"),
        jobs=jobs,
        needs=needs,
    )


def group_of(concurrency, context):
    """The name of the group, whose case is ignored, and whether it cancels what is in progress."""
    filled = fill(concurrency, context)
    options = filled if isinstance(filled, dict) else {"group": filled}
    return as_text(options.get("group")).lower(), options.get("cancel-in-progress") in _TRUE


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
