"""A commit's records, arranged to answer one question: how does this job stand?"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from presubmit_guard.rules.actions.attempt import Attempt, attempts_of
from presubmit_guard.rules.actions.discovery import Discovered
from presubmit_guard.rules.actions.lane import RunLane
from presubmit_guard.rules.model.job import ACTIONS, API, Job, latest_attempts
from presubmit_guard.rules.model.plan import JobRule, Plan
from presubmit_guard.rules.model.proposal import USE_BASE_FILE, Proposal, counts
from presubmit_guard.rules.model.run import (
    Phase,
    Run,
    RunJob,
    is_cut,
    readings,
    run_of,
    workflow_names,
)
from presubmit_guard.rules.model.standing import Note, Standing, Why, across_lanes
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import normal

Record = Job | Run | RunJob
"""One document in a commit's revision sum."""


class Facts:
    def __init__(
        self,
        records: Iterable[Record],
        plan: Plan,
        proposals: Sequence[Proposal],
        whole: bool,
        hindrances: Mapping[str, Why],
    ) -> None:
        """`whole` is false if there were too many records, and only the planned ones were read."""
        self._jobs: dict[str, Job] = {}
        self.runs: dict[int, Run] = {}
        self.run_jobs: defaultdict[int, dict[str, RunJob]] = defaultdict(dict)
        for record in records:
            if isinstance(record, Job):
                self._add_job(record)
            elif isinstance(record, Run):
                self.runs[record.id] = record
            else:
                self.run_jobs[record.run_id][record.name] = record

        attempts: defaultdict[tuple[tuple[int, str], str], list[Attempt]] = defaultdict(list)
        for run in self.runs.values():
            if counts(run, proposals, plan.count_events):
                jobs = self.run_jobs[run.id].values()
                # Such a run may not be of the commit's own file, from which `declared` was read.
                is_other_file = run.event == "pull_request_target" or (
                    run.event in USE_BASE_FILE and run.path in plan.changed_on_base
                )
                ran = replace(run, declared=()) if is_other_file else run
                attempts[run.file, run.event] += attempts_of(ran, jobs, whole)
        names = workflow_names(self.runs.values())
        self._lanes: defaultdict[str, list[RunLane]] = defaultdict(list)  # By workflow name.
        self._titles: dict[RunLane, str] = {}
        for (file, _), in_lane in sorted(attempts.items(), key=lambda item: item[0]):
            lane = RunLane(in_lane, proposals)
            self._titles[lane] = names[file][0]
            for name in names[file]:
                self._lanes[name].append(lane)

        self._planned = {normal(rule.name) for rule in plan.rules()}
        self._claims: Counter[tuple[RunLane, str]] = (
            Counter(each for name in self._planned for each in self._in_lanes(name))
            if self._lanes
            else Counter()
        )
        self.discovered = Discovered(plan, self._titles, self._claims, self._jobs, hindrances)

    def job(self, name: str) -> Job | None:
        return self._jobs.get(normal(name))

    def standings(self, rule: JobRule) -> list[Standing]:
        """One for each lane that counts. Empty if nothing has been heard of the job."""
        name = normal(rule.name)
        found = list(self.discovered.standings.get(name, ()))
        if found and name in self._planned:  # A pattern of checks only adds: it satisfies nothing.
            found = [each for each in found if not each.passes(allow_skip=True)]
        if self._lanes and name in self._planned:
            found += (self._standing(lane, job, rule) for lane, job in self._in_lanes(name))
        if record := self._jobs.get(name):
            found += self._reported(record)
        return across_lanes(found)

    def discovered_rules(self) -> list[JobRule]:
        return [rule for name, rule in self.discovered.rules.items() if name not in self._planned]

    def unplanned(self) -> set[str]:
        """The names that were reported, or ran in a run that counts, and are not in the plan."""
        reported = {
            name
            for name in self._jobs.keys() - self._planned
            if not (
                (told := self._jobs[name].executions)
                and all(e.lane and e.lane.is_check for e in told)
            )
        }
        return {*self._outside(), *reported} - self._planned - self.discovered.rules.keys()

    def failed_outside(self) -> list[str]:
        """The Actions jobs that have failed in a run that counts, and are not in the plan."""
        return sorted(
            name
            for name, (lane, job) in self._outside().items()
            if any(each.status.is_failure for a in lane.attempts for each in a.jobs.get(job, ()))
            if lane.standing(job, skip_clears=False, discovered=True).status.is_failure
        )

    def _outside(self) -> dict[str, tuple[RunLane, str]]:
        return {
            f"{title} / {job}": (lane, job)
            for lane, title in self._titles.items()
            if lane not in self.discovered.lanes
            for attempt in lane.attempts
            for job in attempt.jobs
            if (lane, job) not in self._claims
        }

    @property
    def planned_lanes(self) -> set[RunLane]:
        return {lane for lane, _ in self._claims} | self.discovered.lanes

    def _add_job(self, job: Job) -> None:
        name = normal(job.name)
        if other := self._jobs.get(name):  # Format 1 kept a record for each spelling of a name.
            old, new = sorted((job, other), key=lambda each: each.name == name)
            job = Job(
                name,
                executions=old.executions + new.executions,
                reruns=new.reruns or old.reruns,
                overrides=new.overrides or old.overrides,
            )
        self._jobs[name] = job

    def _in_lanes(self, name: str) -> list[tuple[RunLane, str]]:
        return [(lane, job) for title, job in readings(name) for lane in self._lanes.get(title, ())]

    def _standing(self, lane: RunLane, job: str, rule: JobRule) -> Standing:
        standing = lane.standing(job, rule.skip_clears)
        if not (is_cut(job) and standing.status.always_passes):
            return standing
        # Long names that GitHub cuts to the same text need as many twins as there are names.
        last = next(each for each in reversed(lane.attempts) if job in each.jobs)
        if len(last.jobs[job]) >= self._claims[lane, job]:
            return standing
        if last.is_sealed:
            return replace(
                standing, status=Status.INFRA_FAILURE, note=Note(Why.NOT_CREATED), absent=True
            )
        return replace(standing, status=Status.NEW)

    def _reported(self, job: Job) -> list[Standing]:
        attempts = [each for each in latest_attempts(job.executions) if not each.lane.is_check]
        if len(attempts) > 1:
            # A scheduler may call attempt 1 queued before the run that carries it out has an id.
            taken = {each.lane for each in attempts if isinstance(each.ref, str)}
            taken |= {API for a in attempts if a.lane.source == API.source and a.lane != API}
            attempts = [
                a for a in attempts if a.ref != 1 or a.status.is_final or a.lane not in taken
            ]
        return [
            Standing(
                lane=each.lane,
                ref=each.ref,
                status=each.status,
                tries=each.ref if isinstance(each.ref, int) else each.tries,
                started=each.started,
                run_id=run_of(str(each.ref)) if each.lane.source == ACTIONS else None,
            )
            for each in attempts
            if not (each.lane.source == ACTIONS and self._is_recorded_anew(job, str(each.ref)))
        ]

    def _is_recorded_anew(self, job: Job, ref: str) -> bool:
        """Format 1 kept Actions' results in the job's record. They stand until their run's own
        records say as much."""
        if (run := self.runs.get(run_of(ref))) is None:
            return False
        has_job = any(name in self.run_jobs[run.id] for _, name in readings(normal(job.name)))
        return has_job or any(attempt.phase is Phase.SEALED for attempt in run.attempts)
