"""A GitHub Actions workflow file: its name, and which of its jobs need which.

The file comes from a stranger's pull request. Only its nodes are walked, so an alias is never
expanded, and whatever cannot be read is left unknown.
"""

import yaml
from msgspec import Struct

from presubmit_guard.rules import limits
from presubmit_guard.rules.run import DeclaredJob
from presubmit_guard.rules.text import normal

_MOST_BYTES = 512 * 1024  # GitHub runs no larger file.


class WorkflowFile(Struct, frozen=True):
    name: str | None = None
    jobs: tuple[DeclaredJob, ...] = ()  # Empty unless all of them could be read.


def read_workflow_file(data: bytes) -> WorkflowFile | None:
    """None if it is no workflow."""
    try:
        root = yaml.compose(data, yaml.SafeLoader) if len(data) <= _MOST_BYTES else None
    except (yaml.YAMLError, RecursionError):
        return None
    top = _mapping(root)
    return WorkflowFile(_text(top.get("name")), _jobs(_mapping(top.get("jobs")))) if top else None


def _jobs(nodes: dict[str, yaml.Node]) -> tuple[DeclaredJob, ...]:
    if len(nodes) > limits.JOBS_IN_WORKFLOW:
        return ()
    places = {id.lower(): at for at, id in enumerate(nodes)}
    jobs = []
    for id, node in nodes.items():
        job = _mapping(node)
        name, needs = _text(job.get("name")) or id, job.get("needs")
        listed = needs.value if isinstance(needs, yaml.SequenceNode) else [needs] if needs else []
        needed = {(_text(each) or "").lower() for each in listed}
        if "<<" in job or not needed <= places.keys() or len(name.encode()) > limits.NAME_BYTES:
            return ()
        jobs.append(DeclaredJob(name, tuple(sorted(places[each] for each in needed))))
    return tuple(jobs)


def _mapping(node: yaml.Node | None) -> dict[str, yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return {name: value for key, value in pairs if (name := _text(key))}


def _text(node: yaml.Node | None) -> str | None:
    if not isinstance(node, yaml.ScalarNode):
        return None
    return normal(node.value.encode(errors="replace").decode()) or None
