"""A GitHub Actions workflow file: its name, its triggers, and its outline."""

import posixpath
from collections.abc import Callable, Mapping
from typing import Annotated, Any, cast

from msgspec import Meta, Struct, msgpack
from msgspec.structs import replace

from presubmit_guard.errors import BadInput
from presubmit_guard.parsing import parse_text
from presubmit_guard.plans.document import read_document
from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.calls import Calls, as_called
from presubmit_guard.rules.actions.concurrency import concurrency_of
from presubmit_guard.rules.actions.outline import WrittenJob, outline, reads_the_lane
from presubmit_guard.rules.actions.triggers import Trigger, Triggers
from presubmit_guard.rules.model.outline import UNKNOWN_FILE, Concurrency, Outline
from presubmit_guard.rules.remembering import MIB, remembered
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


class _File(Struct):
    on: str | list[str] | dict[str, _Trigger | list[Any] | None]  # `schedule` has a list.
    jobs: dict[str, WrittenJob]
    name: str | None = None
    concurrency: object = None
    env: object = None


class WorkflowFile(Struct, frozen=True):
    name: str | None
    on: Triggers
    outline: Outline  # Of this file alone.
    concurrency: Concurrency  # Without that of the files that it calls.
    calls: Mapping[int, str]  # What each job that calls a workflow `uses`, by its place.
    reads_the_lane: bool  # So its outputs may differ between a push and a pull request.


def own_path(uses: str) -> str | None:
    """The path of what a job or a step `uses`, if that is in this repository."""
    return posixpath.normpath(uses[2:]) if uses.startswith(("./", "$/")) else None


def outline_in_full(path: str, read: Callable[[str], WorkflowFile | None]) -> Outline:
    """A file's outline, with the jobs of the files that it calls, and that those call in turn, as
    far as the limits allow. `read` takes a path. A file in another repository is not read."""
    file = read(path)
    if not (file and file.outline.jobs and file.calls):
        return file.outline if file else UNKNOWN_FILE
    jobs, concurrency, calls = list(file.outline.jobs), file.concurrency, list(file.calls.items())
    most_jobs = len(jobs) + limits.JOBS_IN_WORKFLOW
    room = limits.OUTLINE_BYTES - len(msgpack.encode(file.outline))
    calls_that_fetch_the_head, calls_that_read_the_lane = [], []
    for at, uses in calls:  # Each file that is read adds its own calls to the end.
        inner = read(own) if (own := own_path(uses)) else None
        called = inner.outline if inner else UNKNOWN_FILE
        if any(job.may_fetch_the_head for job in called.jobs):
            calls_that_fetch_the_head.append(at)
        if not inner or inner.reads_the_lane:
            calls_that_read_the_lane.append(at)
        has_room = len(jobs) + len(called.jobs) <= most_jobs
        added = as_called(called.jobs, jobs, at) if has_room else []
        if inner and added and (room := room - len(msgpack.encode(added))) >= 0:
            calls += ((len(jobs) + place, each) for place, each in inner.calls.items())
            jobs += added
            concurrency = max(concurrency, inner.concurrency)
        else:
            concurrency = max(concurrency, called.concurrency)
    with_callers = Calls(Outline(tuple(jobs))).with_callers
    for at in with_callers(calls_that_fetch_the_head):
        jobs[at] = replace(jobs[at], may_fetch_the_head=True)
    # Say `test` has `if: needs.plan.outputs.run`, and the file that `plan` calls reads
    # `github.event_name`. Then `test` may run for a push, and be skipped for a pull request.
    tell_the_lane = with_callers(calls_that_read_the_lane)
    for at, job in enumerate(jobs):
        if job.reads_outputs and not tell_the_lane.isdisjoint(job.needs or ()):
            jobs[at] = replace(job, follows_lane=True)
    return replace(file.outline, jobs=tuple(jobs), concurrency=concurrency)


# Most pull requests bring the same files. This holds well over a thousand of the usual size.
@remembered(24 * MIB)
def read_workflow_file(data: bytes, name: str) -> WorkflowFile:
    return read_document(data, name, to_workflow_file)


def workflow_if_readable(
    read_blob: Callable[[str], bytes], blob_ids: Mapping[str, str], path: str
) -> WorkflowFile | None:
    """None if there is no file at this path, or it is not a valid workflow."""
    try:
        return read_workflow_file(read_blob(blob_ids[path]), path) if path in blob_ids else None
    except BadInput:
        return None


def to_workflow_file(content: object) -> WorkflowFile:
    file = parse_text(content, _File, "the top level")
    events = file.on if isinstance(file.on, dict) else dict.fromkeys(_listed(file.on))
    on = {event: _trigger(f"on.{event}", filters) for event, filters in events.items()}
    name = normal(file.name) if file.name else None
    jobs = file.jobs.values()
    concurrency = concurrency_of([file.concurrency, *(job.concurrency for job in jobs)])
    calls = {at: str(job.uses) for at, job in enumerate(jobs) if job.uses}
    own = outline(file.jobs, concurrency, on, file.env)
    # A concurrency group often reads the event's name, but it decides no output.
    parts = (part for key, part in cast(dict[str, object], content).items() if key != "concurrency")
    return WorkflowFile(name, on, own, concurrency, calls, any(map(reads_the_lane, parts)))


def _trigger(field: str, filters: object) -> Trigger:
    if not isinstance(filters, _Trigger):
        return Trigger()
    trigger = Trigger(*(_listed(getattr(filters, f)) or None for f in Trigger.__struct_fields__))
    for kind in "branches", "paths":
        if getattr(trigger, kind) and getattr(trigger, f"{kind}_ignore"):
            raise BadInput(field, f"GitHub does not take both `{kind}` and `{kind}-ignore`")
    return trigger


def _listed(texts: str | list[str] | None) -> tuple[str, ...]:
    return tuple(filter(None, [texts] if isinstance(texts, str) else texts or ()))
