"""A GitHub Actions workflow file: its name, its triggers, and which of its jobs need which."""

from functools import lru_cache
from typing import Annotated, Any

from msgspec import Meta, Struct

from presubmit_guard.errors import BadInput
from presubmit_guard.parsing import parse_text
from presubmit_guard.plans.document import read_document
from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.triggers import Trigger, Triggers
from presubmit_guard.rules.model.run import DeclaredJob
from presubmit_guard.rules.text import normal

_Text = Annotated[str, Meta(max_length=limits.FILTER_BYTES)]
_Texts = _Text | Annotated[list[_Text], Meta(max_length=limits.FILTERS)] | None


class _Trigger(Struct, rename="kebab"):
    types: _Texts = None
    branches: _Texts = None
    branches_ignore: _Texts = None
    paths: _Texts = None
    paths_ignore: _Texts = None
    tags: _Texts = None
    tags_ignore: _Texts = None


class _Job(Struct):
    name: str | None = None
    needs: str | list[str] | None = None


class _File(Struct):
    on: str | list[str] | dict[str, _Trigger | list[Any] | None]  # `schedule` has a list.
    jobs: dict[str, _Job]
    name: str | None = None


class WorkflowFile(Struct, frozen=True):
    name: str | None
    on: Triggers
    jobs: tuple[DeclaredJob, ...]  # Empty unless all of them could be read.


@lru_cache(maxsize=256)  # Most pull requests bring the same files.
def read_workflow_file(data: bytes, name: str) -> WorkflowFile:
    return read_document(data, name, _interpret)


def _interpret(content: object) -> WorkflowFile:
    file = parse_text(content, _File, "the top level")
    events = file.on if isinstance(file.on, dict) else dict.fromkeys(_listed(file.on))
    on = {event: _trigger(f"on.{event}", filters) for event, filters in events.items()}
    return WorkflowFile(normal(file.name) if file.name else None, on, _jobs(file.jobs))


def _trigger(field: str, filters: object) -> Trigger:
    if not isinstance(filters, _Trigger):
        return Trigger()
    trigger = Trigger(*(_listed(getattr(filters, f)) or None for f in Trigger.__struct_fields__))
    for kind in "branches", "paths":
        if getattr(trigger, kind) and getattr(trigger, f"{kind}_ignore"):
            raise BadInput(field, f"GitHub does not take both `{kind}` and `{kind}-ignore`")
    return trigger


def _jobs(jobs: dict[str, _Job]) -> tuple[DeclaredJob, ...]:
    places = {id.lower(): at for at, id in enumerate(jobs)}
    declared = []
    for id, job in jobs.items():
        name, needs = normal(job.name or id), {each.lower() for each in _listed(job.needs)}
        if unknown := sorted(needs - places.keys()):
            raise BadInput(f"jobs.{id}.needs", f'there is no job "{unknown[0][:100]}"')
        declared.append(DeclaredJob(name, tuple(sorted(places[each] for each in needs))))
    fits = all(len(each.name.encode()) <= limits.NAME_BYTES for each in declared)
    return tuple(declared) if fits and len(declared) <= limits.JOBS_IN_WORKFLOW else ()


def _listed(texts: str | list[str] | None) -> tuple[str, ...]:
    return tuple(filter(None, [texts] if isinstance(texts, str) else texts or ()))
