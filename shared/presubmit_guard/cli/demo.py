"""Plays a CI system against the local stack, and shows what the service did and what it cost."""

import random
import secrets
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Table

from presubmit_guard.cli.client import Client
from presubmit_guard.cli.terminal import plain
from presubmit_guard.errors import BadInput, GuardError
from presubmit_guard.local.stack import API, Stack
from presubmit_guard.plans.spec import to_spec
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.event import Event, EventType
from presubmit_guard.rules.model.plan import JobRule, Plan, Stage
from presubmit_guard.settings import PREFIX
from presubmit_guard.tasks.cache import payload_key, set_key, token_key, trust_key
from presubmit_guard.tasks.task import TaskKey

SETTINGS = {f"{PREFIX}SWEEP_LAG_MS": "1000"}  # So that a flake is counted soon after it happens.
CLIENTS = 32
_REPEATED_SHARE = 0.2
_TASKS, _EVICTED = 454, 45
_LONGEST_SILENCE_S = 120


def sample_plan() -> Plan:
    """Flutter's size: 17 builds, then 157 tests."""

    def jobs(kind: str, count: int) -> tuple[JobRule, ...]:
        hosts = ("Linux", "Mac", "Windows")
        return tuple(JobRule(f"{hosts[n % 3]} {kind}_{n + 1}") for n in range(count))

    return Plan(stages=(Stage("engine", jobs("build", 17)), Stage("fusion", jobs("test", 157))))


def expected_verdict(plan: Plan, failing: tuple[str, ...]) -> str:
    if plan.discoveries:
        raise BadInput(
            "--plan",
            "the demo cannot play `workflows` or `checks`, which only the GitHub App can apply. "
            "Give it a file of `stages` alone, or try `presubmit-guard explain`",
        )
    if any(stage.jobs is None for stage in plan.stages):
        raise BadInput("--plan", "the demo needs every stage's list of jobs, and one is null")
    rules = {rule.name: rule for rule in plan.rules()}
    if unknown := [name for name in failing if name not in rules]:
        raise BadInput("--fail", f'"{unknown[0]}" is not in the plan')
    return "failed" if any(not rules[name].allow_failure for name in failing) else "passed"


class Demo:
    def __init__(self, out: Console, stack: Stack) -> None:
        self._out = out
        self._stack = stack
        self._client = Client(stack.url, retries=2)
        self.commit = Commit("demo/monorepo", secrets.token_hex(20))
        self._at = {"repo": self.commit.repo, "sha": self.commit.sha}

    def gate(self, plan: Plan, failing: tuple[str, ...]) -> str:
        """Run each job that the service asks for, until it gives a verdict."""
        sizes = " + ".join(str(len(stage.jobs or ())) for stage in plan.stages)
        self._out.print(f"\nPlanning {sizes} jobs, reported by {CLIENTS} clients", style="bold")
        stages = [to_spec(stage) for stage in plan.stages]
        self._client.post(
            "plan-presubmit", **self._at, stages=stages, pr=1, fail_fast=plan.fail_fast
        )
        started = heard = time.monotonic()
        seen: dict[str, Event] = {}
        sent: list[Future[Any]] = []
        verdict = None
        columns = TextColumn("  reports"), BarColumn(), MofNCompleteColumn()
        progress = Progress(*columns, console=self._out, disable=not self._out.is_terminal)
        clients = ThreadPoolExecutor(CLIENTS)
        with progress, ExitStack() as stop:
            stop.callback(clients.shutdown, wait=False, cancel_futures=True)
            bar = progress.add_task("")
            while verdict is None:
                for event in sorted(self._stack.pull_events(), key=lambda each: each.sequence):
                    if seen.setdefault(event.id, event) is event:
                        heard = time.monotonic()
                        self._out.print(f"  {heard - started:5.2f} s  {_describe(event)}")
                        self._check_not_green(event, plan)
                        sent += self._run_jobs(clients, event, failing)
                        if event.type in (EventType.GUARD_PASSED, EventType.GUARD_FAILED):
                            verdict = event.type.removeprefix("guard.")
                progress.update(bar, total=len(sent), completed=sum(f.done() for f in sent))
                if time.monotonic() - heard > _LONGEST_SILENCE_S:
                    raise GuardError(f"no event for {_LONGEST_SILENCE_S} s")
                time.sleep(0.02)
            outcomes = Counter(future.result()["outcome"] for future in sent)
            progress.update(bar, completed=len(sent))
        self._totals(outcomes, heard - started)
        return verdict

    def tasks(self) -> None:
        names = [f"Linux task_{n + 1}" for n in range(_TASKS)]
        self._client.post("create-tasks", **self._at, tasks=[{"name": name} for name in names])
        payloads = [payload_key(TaskKey(self.commit, name).id) for name in names]
        everything = [set_key(self.commit), trust_key(self.commit), *payloads]
        table = _table(f"Reading {_TASKS} post-merge tasks", "tasks", "Firestore reads", "time")
        for label, evicted in (
            ("cold", everything),
            ("warm", []),
            (f"{_EVICTED} evicted", payloads[:_EVICTED]),
        ):
            if evicted:  # With the token, or the function would answer from its own memory.
                self._stack.cache.delete(token_key(self.commit), *evicted)
            before, started = self._stack.counts(API), time.perf_counter()
            tasks = self._client.get("get-tasks", **self._at)["tasks"]
            elapsed_ms = (time.perf_counter() - started) * 1000
            reads = (self._stack.counts(API) - before)["reads"]
            table.add_row(label, str(len(tasks)), str(reads), f"{elapsed_ms:.0f} ms")
        self._out.print("", table, sep="\n")

    def _run_jobs(
        self, clients: ThreadPoolExecutor, event: Event, failing: tuple[str, ...]
    ) -> list[Future[Any]]:
        reports = [
            {"job_name": job.name, "attempt": job.attempt, "status": status}
            for job in event.jobs or ()
            for status in ("running", "failure" if job.name in failing else "success")
        ]
        reports += random.sample(reports, int(len(reports) * _REPEATED_SHARE))
        random.shuffle(reports)
        return [clients.submit(self._client.post, "report-job", **self._at, **r) for r in reports]

    def _check_not_green(self, event: Event, plan: Plan) -> None:
        """A stage that has just started has had no report yet."""
        required = {rule.name for rule in plan.rules() if not rule.allow_failure}
        starts = event.type is EventType.STAGE_STARTED
        if starts and required.intersection(job.name for job in event.jobs or ()):
            status = self._client.get("get-presubmit-guard", **self._at)["guard_status"]
            self._out.print(f"{'':11}the guard is {status}", style="dim")
            if status == "Succeeded":
                raise GuardError("the guard was green between stages")

    def _totals(self, outcomes: Counter[str], seconds: float) -> None:
        counts, reports = self._stack.counts(), outcomes.total()
        kinds = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
        messages = counts[f"messages.{self._stack.settings.update_topic}"]
        table = _table("Totals, with the plan and the sweep", "")
        table.add_row(f"reports ({kinds})", str(reports))
        table.add_row("wake-up messages", str(messages))
        table.add_row("guard writes", str(counts["writes.guards"]))
        table.add_row("Firestore reads", str(counts["reads"]))
        table.add_row("time to verdict", f"{seconds:.2f} s")
        self._out.print("", table, sep="\n")


def _table(title: str, *figures: str) -> Table:
    table = Table(title, box=None, header_style="bold", pad_edge=False)
    for heading in figures:
        table.add_column(heading, justify="right")
    return table


def _describe(event: Event) -> str:
    jobs = "" if event.jobs is None else f"({len(event.jobs)} jobs)"
    return plain(f"{event.type:<14} {event.stage or ''} {jobs}".rstrip())
