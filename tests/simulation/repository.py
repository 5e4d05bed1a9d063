"""A random repository: its workflows, and the plan file of each branch."""

import json
import random
from functools import cache
from typing import NamedTuple

from tests.simulation.shapes import (
    CALL,
    MAIN,
    RELEASE,
    SYSTEMS,
    called_workflow,
    main_workflow,
    side_workflow,
)
from tests.support.github import workflow_path

KNOWN_FLAKE = "ECONNRESET"  # The one pattern that plans and quarantines use.
VARIANTS = 2000  # Few enough that their files are parsed only once.


class Rule(NamedTuple):
    """What a plan file says of a job."""

    allow_skip: bool = False
    allow_failure: bool = False
    max_attempts: int = 1
    retry_on: str = "any"
    never_quarantine: bool = False
    retry_matching: tuple = ()


class Plan(NamedTuple):
    rules: dict  # By job name.
    required: frozenset | None  # Job names, or None under `workflows: all`.
    retry_budget: int | None

    @property
    def is_named(self):
        return self.required is not None

    @property
    def unskippable(self):
        """The named jobs that must have passed somewhere, whatever a fresh push would run."""
        named = self.rules.items() if self.is_named else ()
        return [name for name, rule in named if not (rule.allow_skip or rule.allow_failure)]

    def rule(self, name):
        return self.rules.get(name, _NO_RULE)

    def requires(self, name):
        return (not self.is_named or name in self.required) and not self.rule(name).allow_failure


class Job(NamedTuple):
    path: str  # Of its workflow.
    id: str
    may_skip: bool


class Repository(NamedTuple):
    shapes: dict  # By path.
    jobs: dict  # By the name that a plan would give.
    plans: dict  # By guarded branch.
    workflows: dict  # Text, by the stem of the file.
    plan_files: dict  # Text, by guarded branch.
    has_codeql: bool

    def plan(self, target):
        return self.plans.get(target) or self.plans[MAIN]

    def is_summary(self, name):
        job = self.jobs.get(name)
        return bool(job) and job.id == self.shapes[job.path].summary

    def names_in(self, path, id=None):
        return [
            name for name, job in self.jobs.items() if job.path == path and id in (None, job.id)
        ]


_NO_RULE = Rule()


@cache
def repository(variant):
    rng = random.Random(variant)
    is_named = rng.random() < 0.4
    shapes = [main := main_workflow(rng)._replace(is_called=variant % 7 == 1)]
    if not is_named and rng.random() < 0.55:
        shapes.append(side_workflow(rng))
    jobs = {name: job for shape in shapes for name, job in _jobs_of(shape)}
    if "uses" in main.content["jobs"]["test"]:
        shapes.append(called_workflow())
    budget = rng.choice([None, None, None, None, 0, 1, 2])
    rules = _rules(rng, jobs, main.summary, is_named)
    if variant % 3 == 0:
        rules = {name: rule._replace(retry_matching=(KNOWN_FLAKE,)) for name, rule in rules.items()}
    plans = dict.fromkeys([MAIN, RELEASE], Plan(rules, None, budget))
    if is_named:
        plans = {branch: _naming(rng, plan, jobs, main.summary) for branch, plan in plans.items()}
    return Repository(
        shapes={workflow_path(each.content["name"]): each for each in shapes},
        jobs=jobs,
        plans=plans,
        workflows={stem: text for each in shapes for stem, text in each.files.items()},
        plan_files={branch: _plan_file(plan) for branch, plan in plans.items()},
        has_codeql=not is_named and rng.random() < 0.1,
    )


def _jobs_of(shape):
    file, skippable = shape.content["name"], set(shape.depends_on)
    for id, job in shape.content["jobs"].items():
        if "if" not in job and skippable.intersection(job.get("needs", ())):
            skippable.add(id)
        names = [name := job.get("name", id)]
        if "uses" in job:
            names = [f"{id} / {inner}" for inner in called_workflow().content["jobs"]]
        elif "strategy" in job:
            name = name if "${{" in name else name + " (${{ matrix.os }})"
            names = [name.replace("${{ matrix.os }}", each) for each in SYSTEMS]
        for name in names:
            name = f"{CALL} / {name}" if shape.is_called else name
            yield f"{file} / {name}", Job(workflow_path(file), id, id in skippable)


def _rules(rng, jobs, summary, is_named):
    retry_rate = rng.choice([0, 0, 0.4, 1])
    return {
        name: Rule(
            allow_skip=is_named and job.may_skip and rng.random() < 0.9,
            allow_failure=job.id not in ("test", summary) and rng.random() < 0.2,
            max_attempts=rng.choice([2, 2, 3]) if rng.random() < retry_rate else 1,
            retry_on=rng.choice(["any", "any", "any", "any", "infra"]),
            never_quarantine=rng.random() < 0.15 and job.id != summary,
        )
        for name, job in jobs.items()
    }


def _naming(rng, plan, jobs, summary):
    """To name a summary job is to require the jobs that it stands for."""
    summary = next((name for name, job in jobs.items() if job.id == summary), None)
    if summary and rng.random() < 0.5:
        named = [summary]
    else:
        named = [name for name, job in jobs.items() if job.id == "test" or rng.random() < 0.6]
    required = set(named)
    if summary in named:
        required |= {name for name, job in jobs.items() if job.id != "deploy"}
    return Plan({name: plan.rules[name] for name in named}, frozenset(required), plan.retry_budget)


def _plan_file(plan):
    options = {
        name: {key: each for key, each in rule._asdict().items() if each != getattr(_NO_RULE, key)}
        for name, rule in plan.rules.items()
    }
    content = {"branches": [MAIN, RELEASE]}
    if plan.is_named:
        jobs = [{"name": name} | each for name, each in options.items()]
        content["stages"] = [{"name": "test", "jobs": jobs}]
    else:
        content["workflows"] = "all"
        content["rules"] = [{"jobs": name} | each for name, each in options.items() if each]
    if plan.retry_budget is not None:
        content["retry_budget"] = plan.retry_budget
    return json.dumps(content)  # Which is YAML too.
