"""The stage that no plan lists: the workflows to wait for, the jobs they turn out to have, and
the checks of other systems.

Each workflow is an entry of its own, under its path, until its runs are sealed. So the stage
cannot pass while a further job may come.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from presubmit_guard.rules.actions.lane import RunLane
from presubmit_guard.rules.actions.needs import expands_to
from presubmit_guard.rules.actions.triggers import Likelihood
from presubmit_guard.rules.model.job import ACTIONS, STATUS, Job, Lane, latest_attempts
from presubmit_guard.rules.model.options import matches, stricter, with_options
from presubmit_guard.rules.model.plan import (
    WORKFLOWS_FOLDER,
    CheckRule,
    Discovery,
    Expectation,
    JobRule,
    Plan,
)
from presubmit_guard.rules.model.run import job_name
from presubmit_guard.rules.model.standing import Note, Standing, Why
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import normal

ANY_WORKFLOW = "any workflow"
_TO_START_MS = 10 * 60_000
_TO_APPEAR_MS = 60_000


def is_workflow(name: str) -> bool:
    """Whether this entry stands for a workflow, and not for one job."""
    return name == ANY_WORKFLOW or (name.startswith(WORKFLOWS_FOLDER) and " / " not in name)


class Discovered:
    def __init__(
        self,
        plan: Plan,
        titles: Mapping[RunLane, str],
        named: Collection[tuple[RunLane, str]],
        records: Mapping[str, Job],
        hindrances: Mapping[str, Why],
    ) -> None:
        """`titles` has each counted lane with its workflow's name, and `named` the jobs in them
        that the plan's stages name. `hindrances` says by path why a workflow has not started."""
        self.rules: dict[str, JobRule] = {}
        self.standings: defaultdict[str, list[Standing]] = defaultdict(list)
        self.lanes: set[RunLane] = set()
        self._hindrances = hindrances
        for discovery in plan.discoveries:
            lanes = [lane for lane in titles if discovery.selects(lane.lane.workflow)]
            self.lanes.update(lanes)
            self._add_workflows(discovery, lanes)
            required = (*plan.rules(), *(each.rule for each in discovery.checks if each.is_exact))
            is_tested = not all(rule.allow_failure for rule in required)
            if discovery.workflows and (untested := _untested(discovery, lanes, is_tested)):
                self._add(JobRule(ANY_WORKFLOW, timeout_ms=untested[0]), untested[1])
            for lane in lanes:
                jobs = {job: None for attempt in lane.attempts for job in attempt.jobs}
                for job in (job for job in jobs if (lane, job) not in named):
                    name = job_name(titles[lane], job)
                    rule = with_options(JobRule(name, allow_skip=True), discovery.options)
                    standing = lane.standing(job, rule.skip_clears, discovered=True)
                    if plan.fail_fast and lane.is_open and standing.status.is_failure:
                        # Only the run's conclusion tells whether it has `continue-on-error`.
                        standing = replace(standing, status=Status.IN_PROGRESS, paused=True)
                    if not (standing.absent or _is_unexpanded_copy(job, standing, lane, lanes)):
                        self._add(rule, standing)
            for check in discovery.checks:
                self._add_check(check, discovery, records)

    def _add(self, rule: JobRule, *standings: Standing) -> None:
        self.rules[rule.name] = stricter(self.rules.get(rule.name, rule), rule)
        self.standings[rule.name] += standings

    def _add_workflows(self, discovery: Discovery, lanes: Sequence[RunLane]) -> None:
        for expected in discovery.expectations:
            own = [lane for lane in lanes if lane.lane.workflow == expected.path]
            if standing := self._unmet(expected, discovery, own):
                is_certain = expected.likelihood is Likelihood.EXPECTED
                timeout_ms = _TO_START_MS if is_certain else _TO_APPEAR_MS
                self._add(JobRule(expected.path, allow_skip=True, timeout_ms=timeout_ms), standing)
        for lane in lanes:
            self._add(JobRule(lane.lane.workflow, allow_skip=True), lane.standing_of_runs())

    def _unmet(
        self, expected: Expectation, discovery: Discovery, lanes: Sequence[RunLane]
    ) -> Standing | None:
        """How a workflow stands that has not started yet, if it has not."""
        awaited = partial(_awaited, Lane(ACTIONS, expected.path, expected.event))
        if expected.on_ready and discovery.is_draft:
            return awaited(Note(Why.DRAFT), paused=True)
        since = (discovery.ready_at or 0) if expected.on_ready else 0
        if expected.event == "pull_request":
            since = max(since, discovery.based_at or 0)
        # What is only possible has been tested by a run of any kind, but for the head's own tree.
        events = (
            {expected.event, "pull_request"}
            if expected.likelihood < Likelihood.EXPECTED
            else {expected.event}
        )
        if any(
            attempt.run.created >= since
            for lane in lanes
            if lane.lane.event in events or not expected.event
            for attempt in lane.attempts
            # Cancelled in the queue, it leaves an earlier run's pass standing.
            if attempt.began
            or attempt.fact.conclusion is not Status.CANCELLED
            or attempt is lane.attempts[0]
        ):
            return None
        if expected.problem:
            return awaited(Note(Why.UNREADABLE, expected.problem))
        if expected.likelihood is Likelihood.EXPECTED:
            return awaited(Note(self._hindrances.get(expected.path, Why.NOT_STARTED)))
        is_possible = expected.likelihood is Likelihood.POSSIBLE
        return awaited(Note(Why.POSSIBLE if is_possible else Why.UNTESTED))

    def _add_check(
        self, check: CheckRule, discovery: Discovery, records: Mapping[str, Job]
    ) -> None:
        name, lane = check.rule.name, check.lane
        stored = normal(name).lower() if lane.source == STATUS else normal(name)
        for each in [stored] if check.is_exact else [n for n in records if matches(stored, n)]:
            executions = records[each].executions if each in records else ()
            found = [
                Standing(lane=lane, ref=attempt.ref, status=attempt.status, started=attempt.started)
                for attempt in latest_attempts([e for e in executions if e.lane == lane])
            ]
            if check.is_exact:
                why = Note(Why.NO_CHECK, lane.workflow) if lane.workflow else Note(Why.NO_STATUS)
                self._add(replace(check.rule, name=normal(name)), *found or [_awaited(lane, why)])
            elif found:
                rule = with_options(replace(check.rule, name=each), (*discovery.options, check.own))
                self._add(rule, *found)


def _awaited(lane: Lane, note: Note, paused: bool = False) -> Standing:
    return Standing(lane=lane, ref=f"awaited {lane}", status=Status.NEW, note=note, paused=paused)


def _untested(
    discovery: Discovery, lanes: Sequence[RunLane], is_tested_otherwise: bool
) -> tuple[int, Standing] | None:
    """If nothing has tested the commit: how long to wait for that, and how it stands."""
    # A `pull_request_target` run is of the base's code, as a labeler's is.
    attempts = [
        a for lane in lanes if lane.lane.event != "pull_request_target" for a in lane.attempts
    ]
    awaited = partial(_awaited, Lane(ACTIONS))
    if attempts:
        if any(each.really_ran or each.went_wrong or not each.is_sealed for each in attempts):
            return None
        if discovery.is_draft:
            return _TO_START_MS, awaited(Note(Why.DRAFT), paused=True)
        since_ready = {a.run.file for a in attempts if a.run.created >= (discovery.ready_at or 0)}
        if any(each.run.file not in since_ready for each in attempts):
            return _TO_START_MS, awaited(Note(Why.SKIPPED_AS_DRAFT))
        return None
    is_awaited = any(each.likelihood > Likelihood.POSSIBLE for each in discovery.expectations)
    if (
        is_awaited
        or is_tested_otherwise
        or discovery.is_filtered
        or any(attempt.really_ran for lane in lanes for attempt in lane.attempts)
    ):
        return None
    return _TO_APPEAR_MS, awaited(Note(Why.NOT_TESTED))


def _is_unexpanded_copy(
    job: str, standing: Standing, lane: RunLane, lanes: Sequence[RunLane]
) -> bool:
    """The cancelled copy lists `test (${{ matrix.os }})`, and the other ran `test (linux)`."""
    return standing.did_not_run and any(
        name != job and expands_to(job, name) and attempt.passed(name)
        for other in lanes
        if other is not lane and other.lane.workflow == lane.lane.workflow
        for attempt in other.attempts
        for name in attempt.jobs
    )
