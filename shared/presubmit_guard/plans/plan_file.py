"""A plan file, in YAML or JSON: a plan whose jobs may apply to some paths only."""

from collections.abc import Collection
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from presubmit_guard.parsing import parse_text
from presubmit_guard.plans.document import read_document
from presubmit_guard.plans.spec import CountEvent, JobSpec, StageSpec, to_stages
from presubmit_guard.rules import limits
from presubmit_guard.rules.patterns import Filter, Names, branch_filter, path_filter
from presubmit_guard.rules.plan import Plan, check_plan

_Pattern = Annotated[str, Meta(min_length=1, max_length=limits.NAME_BYTES)]
_Patterns = _Pattern | Annotated[list[_Pattern], Meta(min_length=1, max_length=100)]


class _Job(JobSpec, frozen=True, kw_only=True):
    paths: _Patterns | None = None


class _Stage(StageSpec, frozen=True, kw_only=True):
    jobs: Annotated[list[str | _Job], Meta(max_length=limits.PLANNED_JOBS)] | None  # type: ignore[assignment]


class _File(Struct, frozen=True, forbid_unknown_fields=True):
    stages: Annotated[list[_Stage], Meta(max_length=limits.STAGES)]
    fail_fast: bool | None = None
    count_events: tuple[CountEvent, ...] = ()
    branches: _Patterns | None = None


class PlanFile(Struct, frozen=True):
    plan: Plan  # With every job.
    paths: dict[str, Filter]  # Of those jobs that have any.
    branches: Filter  # The bases that are guarded beside the default branch.

    def guards(self, branch: str) -> bool:
        return Names([branch]).any_match(self.branches)

    def plan_for(self, changed: Collection[str] | None) -> Plan:
        """Without the jobs whose paths match none of these files. None stands for any files."""
        if changed is None:
            return self.plan
        files = Names(changed)
        unaffected = {name for name, paths in self.paths.items() if not files.any_match(paths)}
        stages = tuple(
            replace(
                stage, jobs=stage.jobs and tuple(j for j in stage.jobs if j.name not in unaffected)
            )
            for stage in self.plan.stages
        )
        none_applies = all(stage.jobs == () for stage in stages)
        note = "No job applies to the changed files." if none_applies else None
        return replace(self.plan, stages=stages, note=note)


def read_plan_file(data: bytes, name: str) -> PlanFile:
    return read_document(data, name, _interpret)


def _interpret(content: object) -> PlanFile:
    file = parse_text(content, _File, "the top level")
    events = tuple(sorted(set(file.count_events)))
    plan = Plan(stages=to_stages(file.stages), fail_fast=file.fail_fast, count_events=events)
    paths = {
        job.name: path_filter(f"stages[{s}].jobs[{j}].paths", _listed(job.paths))
        for s, stage in enumerate(file.stages)
        for j, job in enumerate(stage.jobs or ())
        if isinstance(job, _Job) and job.paths
    }
    return PlanFile(
        check_plan(plan), paths, branch_filter("branches", _listed(file.branches or []))
    )


def _listed(patterns: str | list[str]) -> list[str]:
    return [patterns] if isinstance(patterns, str) else patterns
