"""The stage that no plan lists: the workflows to wait for, the jobs they turn out to have, and
the checks of other systems.

Each workflow has an entry of its own, which is awaited until its runs are over. So the stage
cannot pass while a further job may come.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from presubmit_guard.rules.actions.awaited import ANY_WORKFLOW, Started, unmet_expectation, untested
from presubmit_guard.rules.actions.file_on_commit import FileOnCommit, workflow_rule
from presubmit_guard.rules.actions.result import WHOLE_RUN
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.job import STATUS, Job, Lane
from presubmit_guard.rules.model.note import Note, Why
from presubmit_guard.rules.model.options import matches, stricter, with_options
from presubmit_guard.rules.model.plan import CheckRule, Discovery, JobRule
from presubmit_guard.rules.model.standing import Standing, Wait, awaited
from presubmit_guard.rules.text import normal
from presubmit_guard.rules.verdict.reported import of_check


class Discovered:
    def __init__(
        self, guard: PresubmitGuard, files: Sequence[FileOnCommit], records: Mapping[str, Job]
    ) -> None:
        self.rules: dict[str, JobRule] = {}
        self.standings: dict[str, list[Standing]] = {}
        self.checks: set[tuple[str, Lane]] = set()  # Those that count, by their records' names.
        for discovery in guard.plan.discoveries:
            own = [each for each in files if discovery.selects(each.path)]
            self._add_awaited_workflows(guard, discovery, own)
        selected = [each for each in files if each.discoveries]
        for file in selected:
            self._add(file.rule_of(WHOLE_RUN), file.of_workflow())
        for file in selected:
            for job in (each for each in file.standings.job_names() if each not in file.named):
                self._add(file.rule_of(job), file.standings.of_discovered(job))
        for discovery in guard.plan.discoveries:
            for check in discovery.checks:
                self._add_check(check, discovery, records)

    def _add(self, rule: JobRule, standings: Iterable[Standing | None]) -> None:
        if found := [each for each in standings if each]:
            known = self.rules.get(rule.name)
            self.rules[rule.name] = stricter(known, rule) if known else rule
            self.standings.setdefault(rule.name, []).extend(found)

    def _add_awaited_workflows(
        self, guard: PresubmitGuard, discovery: Discovery, files: Sequence[FileOnCommit]
    ) -> None:
        pull, hindrances = guard.pull(discovery.pr), dict(guard.hindrances)
        # A workflow that a ruleset requires may have the same path as one of the repository's. Use
        # the one with more runs.
        started = {each.path: each.started for each in sorted(files, key=lambda f: len(f.runs))}
        for each in discovery.expectations:
            runs, hindrance = started.get(each.path, Started()), hindrances.get(each.path)
            standing = unmet_expectation(each, runs, pull, guard.plan.count_events, hindrance)
            self._add(workflow_rule(each.path, each.is_optional), [standing])
        if discovery.workflows:
            exact = (each.rule for each in discovery.checks if each.is_exact)
            requires_more = not all(rule.allow_failure for rule in (*guard.plan.rules(), *exact))
            standing = untested(discovery, [r for f in files for r in f.runs], pull, requires_more)
            if standing and any(each.started.unapproved for each in files):
                standing = awaited(standing.lane, Wait.PERSON, Note(Why.APPROVAL))
            self._add(workflow_rule(ANY_WORKFLOW), [standing])

    def _add_check(
        self, check: CheckRule, discovery: Discovery, records: Mapping[str, Job]
    ) -> None:
        name, lane = normal(check.rule.name), check.lane
        stored = name.lower() if lane.source == STATUS else name
        for each in [stored] if check.is_exact else [n for n in records if matches(stored, n)]:
            self.checks.add((each, lane))
            standing = of_check(records[each], lane) if each in records else None
            if check.is_exact:
                why = Note(Why.NO_CHECK, lane.workflow) if lane.workflow else Note(Why.NO_STATUS)
                standing = standing or awaited(lane, Wait.REPORT, why)
                self._add(replace(check.rule, name=name), [standing])
            else:
                rule = with_options(replace(check.rule, name=each), (*discovery.options, check.own))
                self._add(rule, [standing])
