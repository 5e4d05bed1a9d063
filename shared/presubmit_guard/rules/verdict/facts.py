"""A guard's records, arranged to answer one question: how does this job stand?"""

from collections import defaultdict
from collections.abc import Iterator

from presubmit_guard.rules.actions.file_on_commit import FileOnCommit
from presubmit_guard.rules.actions.result import WHOLE_RUN
from presubmit_guard.rules.actions.scope import Scope
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.job import Job, Override
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.run import Run, RunJob, readings, workflow_names
from presubmit_guard.rules.model.standing import Outcome, Standing
from presubmit_guard.rules.text import normal
from presubmit_guard.rules.verdict.discovered import Discovered
from presubmit_guard.rules.verdict.reported import of_check, of_reports


class Facts:
    def __init__(self, guard: PresubmitGuard) -> None:
        self._jobs: dict[str, Job] = {}
        self.runs: dict[int, Run] = {}
        self._run_jobs: defaultdict[int, dict[str, RunJob]] = defaultdict(dict)
        for record in guard.records or ():
            if isinstance(record, Job):
                self._jobs[record.name] = record
            elif isinstance(record, Run):
                self.runs[record.id] = record
            else:
                self._run_jobs[record.run_id][record.name] = record
        self.runs = {
            id: run.checked_against(self._run_jobs[id].values()) for id, run in self.runs.items()
        }
        self._planned = {normal(rule.name): rule for rule in guard.plan.rules()}
        self.scope = Scope(guard.proposals, guard.plan)
        self.files = self._files(guard) if self.runs else []
        self.judged = {run.run.id: run for file in self.files for run in file.runs}
        self._in_files: defaultdict[str, list[tuple[FileOnCommit, str]]] = defaultdict(list)
        for file in self.files:
            for job, rules in file.named.items():
                for rule in rules:
                    self._in_files[rule.name].append((file, job))
        self._discovered = Discovered(guard, self.files, self._jobs)
        self._standings: dict[str, list[Standing]] = {}

    def job(self, name: str) -> Job | None:
        return self._jobs.get(normal(name))

    def last_overrides(self) -> dict[str, Override]:
        """By the normal form of the job's name."""
        jobs = (job for job in self._jobs.values() if job.overrides)
        return {job.name: job.overrides[-1] for job in jobs if job.name == normal(job.name)}

    def standings(self, rule: JobRule) -> list[Standing]:
        """Empty if nothing has been heard of the job."""
        if rule.name not in self._standings:
            self._standings[rule.name] = self._find_standings(rule)
        return self._standings[rule.name]

    def failures_of(self, name: str) -> list[Standing]:
        """A job's own failures, whether or not the plan has it."""
        if rule := self._planned.get(normal(name)) or self._discovered.rules.get(normal(name)):
            found = self.standings(rule)
        else:
            own = (
                (f, job) for f in self.files for title, job in readings(name) if title == f.title
            )
            found = [each for file, job in own for each in file.standings.of_discovered(job)]
        return [each for each in found if each.failures and not each.echoes]

    def discovered_rules(self) -> list[JobRule]:
        return [rule for name, rule in self._discovered.rules.items() if name not in self._planned]

    @property
    def planned_files(self) -> list[FileOnCommit]:
        return [each for each in self.files if each.discoveries or each.named]

    def unplanned(self) -> set[str]:
        """The names that were reported, or ran in a run that counts, and are not in the plan."""
        reported = {
            normal(name)
            for name in self._jobs.keys() - self._planned.keys()
            if not ((told := self._jobs[name].executions) and all(e.lane.is_check for e in told))
        }
        ran = {f"{file.title} / {job}" for file, job in self._outside_the_plan()}
        return (reported | ran) - self._planned.keys() - self._discovered.rules.keys()

    def failed_outside(self) -> list[str]:
        """What GitHub shows as failed on the commit, and the plan does not count."""
        unplanned = (
            f"{file.title} / {job}"
            for file, job in self._outside_the_plan()
            if any(each.outcome is Outcome.FAILED for each in file.standings.of_discovered(job))
        )
        titles = workflow_names(self.runs.values())
        of_other_runs = (
            f"{' / '.join(filter(None, [titles[run.file][0], job]))} (on {run.event})"
            for run in self.runs.values()
            if run.id not in self.judged
            for job in self._failed_in(run)
        )
        checks = (
            name
            for name, job in self._jobs.items()
            if any(each.status.is_failure for each in job.executions)
            for lane in {each.lane for each in job.executions if each.lane.is_check}
            if (name, lane) not in self._discovered.checks
            if (standing := of_check(job, lane)) and standing.status.is_failure
        )
        return sorted({*unplanned, *of_other_runs, *checks})

    def _find_standings(self, rule: JobRule) -> list[Standing]:
        name, in_files = normal(rule.name), self._in_files.get(rule.name, ())
        found = list(self._discovered.standings.get(name, ()))
        # A check matched by `*` can fail a named job, but cannot pass it.
        if found and name in self._planned:
            found = [each for each in found if not each.passes(allow_skip=True)]
        for file, job in in_files:
            found += file.of_named(job)
        if record := self._jobs.get(name):
            found += of_reports(record)
        return found or [file.standings.never_created() for file, _ in in_files if file.runs][:1]

    def _files(self, guard: PresubmitGuard) -> list[FileOnCommit]:
        named: defaultdict[str, list[tuple[str, JobRule]]] = defaultdict(list)
        for name, rule in self._planned.items():
            for title, job in readings(name):
                named[title].append((job, rule))
        overridden = {
            name: e.covers for name, e in self.last_overrides().items() if not e.takes_back
        }
        files = []
        for file, titles in sorted(workflow_names(self.runs.values()).items()):
            runs = [self.runs[id] for id in sorted(self.runs) if self.runs[id].file == file]
            pairs = [pair for title in titles for pair in named[title]]
            # `readings` may spell a long name in two ways. If a run lists one, drop the other.
            listed = {job for run in runs for job in self._run_jobs[run.id]}
            found = {rule.name for job, rule in pairs if job in listed}
            own: dict[str, list[JobRule]] = {}
            for job, rule in pairs:
                if job in listed or rule.name not in found:
                    own.setdefault(job, []).append(rule)
            files.append(
                FileOnCommit(titles[0], runs, self._run_jobs, own, guard, self.scope, overridden)
            )
        return files

    def _outside_the_plan(self) -> Iterator[tuple[FileOnCommit, str]]:
        for file in self.files:
            jobs = dict.fromkeys(job for run in file.runs for job in run.jobs)
            yield from ((file, job) for job in jobs if not file.has_entry(job))

    def _failed_in(self, run: Run) -> list[str]:
        """Its failed jobs, or else `WHOLE_RUN` if it has failed without one."""
        failed = [
            name
            for name, job in self._run_jobs[run.id].items()
            if any(e.attempt == run.latest.number and e.status.is_failure for e in job.executions)
        ]
        conclusion = run.latest.conclusion
        return failed or [WHOLE_RUN] * bool(conclusion and conclusion.is_failure)
