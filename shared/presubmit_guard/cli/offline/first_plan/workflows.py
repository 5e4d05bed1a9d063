"""The working tree's workflows, with the steps that the judge's outline leaves out."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from msgspec import Struct

from presubmit_guard.cli.offline.checkout import Checkout
from presubmit_guard.errors import BadInput
from presubmit_guard.plans.document import read_document
from presubmit_guard.plans.workflow_file import WorkflowFile, own_path, to_workflow_file
from presubmit_guard.rules.actions.expressions import Context
from presubmit_guard.rules.actions.outline import cannot_run
from presubmit_guard.rules.model.outline import OutlinedJob
from presubmit_guard.rules.model.plan import WORKFLOWS_FOLDER


class Step(Struct, frozen=True):
    uses: str  # The action, without its version.
    run: str
    inputs: dict[str, str]  # By names in lower case.


class Job(Struct, frozen=True):
    id: str
    outline: OutlinedJob
    steps: tuple[Step, ...]
    calls: str  # A reusable workflow, without its version.
    is_needed: bool  # By another job of its file.
    may_edit_pulls: bool  # `permissions` lets it write to pull requests or issues.
    fails_fast: bool
    text: str  # All that it says, with the workflow's `env`.

    @property
    def local_call(self) -> str | None:
        """The name of the file that it calls, if that is in this repository."""
        path = own_path(self.calls)
        return path and path.removeprefix(WORKFLOWS_FOLDER)


class Workflow(Struct, frozen=True):
    name: str  # Of its file.
    file: WorkflowFile
    jobs: tuple[Job, ...]
    source: bytes

    @property
    def title(self) -> str:
        return self.file.name or WORKFLOWS_FOLDER + self.name

    def jobs_that_can_run(self, context: Context) -> list[Job]:
        never = cannot_run(self.file.outline, context)
        return [job for at, job in enumerate(self.jobs) if at not in never]


Workflows = Mapping[str, Workflow]
"""By file name."""


def read_workflows(checkout: Checkout) -> tuple[Workflows, list[str]]:
    """Those that can be read, and the mistakes in the rest."""
    tree = checkout.working_workflows()
    workflows, mistakes = {}, []
    for path in sorted(tree):
        name = path.removeprefix(WORKFLOWS_FOLDER)
        try:
            workflows[name] = parse_workflow(name, checkout.blob(tree[path]))
        except BadInput as error:
            mistakes.append(str(error))
    return workflows, mistakes


def parse_workflow(name: str, data: bytes) -> Workflow:
    return read_document(data, WORKFLOWS_FOLDER + name, partial(_workflow, name, data))


def with_called(job: Job, workflows: Workflows, context: Context) -> Iterator[Job]:
    """The job itself, or if it calls a workflow that is here, the jobs of that which can run."""
    waiting, seen = [job], set()
    for each in waiting:  # It grows as calls are followed.
        if (called := workflows.get(each.local_call or "")) is None:
            yield each
        elif called.name not in seen:
            seen.add(called.name)
            waiting += called.jobs_that_can_run(context)


def _workflow(name: str, source: bytes, content: Any) -> Workflow:
    """`to_workflow_file` vouches for the jobs, but not for what is in them."""
    file = to_workflow_file(content)
    written = content["jobs"]
    outlines = file.outline.jobs or [OutlinedJob(id) for id in written]
    needed = {at for each in outlines for at in each.needs or ()}
    jobs = tuple(
        _job(id, job, outlines[at], at in needed, content)
        for at, (id, job) in enumerate(written.items())
    )
    return Workflow(name, file, jobs, source)


def _job(
    id: str, job: dict[str, Any], outline: OutlinedJob, is_needed: bool, workflow: dict[str, Any]
) -> Job:
    steps, strategy = job.get("steps"), _mapping(job.get("strategy"))
    permissions = _mapping(job.get("permissions", workflow.get("permissions")))
    return Job(
        id=id,
        outline=outline,
        steps=tuple(_step(_mapping(each)) for each in steps) if isinstance(steps, list) else (),
        calls=_without_version(job.get("uses")),
        is_needed=is_needed,
        may_edit_pulls="write" in (permissions.get("pull-requests"), permissions.get("issues")),
        fails_fast="matrix" in strategy and strategy.get("fail-fast", True) is True,
        text=str((job, workflow.get("env"))),
    )


def _step(step: dict[str, Any]) -> Step:
    inputs = {name.lower(): str(value) for name, value in _mapping(step.get("with")).items()}
    run = step.get("run")
    # YAML reads `run: false` as a boolean.
    script = str(run).lower() if isinstance(run, bool) else str(run or "")
    return Step(_without_version(step.get("uses")), script, inputs)


def _without_version(uses: object) -> str:
    return str(uses or "").partition("@")[0]


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
