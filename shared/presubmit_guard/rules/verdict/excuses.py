"""Overrides and quarantines: which of a job's standings they cover.

An excuse covers only the job that it names. What that job kept from running was not tested, and is
still owed.
"""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.job import Job, Override
from presubmit_guard.rules.model.note import Why
from presubmit_guard.rules.model.plan import WORKFLOWS_FOLDER, JobRule
from presubmit_guard.rules.model.progress import Excuse, JobProgress, JobState
from presubmit_guard.rules.model.reason import FailedExecution
from presubmit_guard.rules.model.standing import Standing
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.reasons.matching import matches
from presubmit_guard.rules.text import fingerprint, normal


class Pardon(Struct, frozen=True, kw_only=True):
    """An active quarantine, with the facts about this commit's changes that decide whether it
    applies. If it does, the job gets an `Excuse`."""

    excuse: Excuse
    matching: str | None = None
    has_except_paths: bool = False
    bar: Why | None = None  # Why it applies to nothing on this commit.
    changed_workflows: Collection[str] | None = None  # None: not known.
    changes_a_called_workflow: bool = False

    def depends_on_changed_files(self, standing: Standing) -> bool:
        return self.has_except_paths or standing.lane.workflow.startswith(WORKFLOWS_FOLDER)

    def matches(self, rule: JobRule, standing: Standing) -> bool:
        """A bug must not be excused because a later try died of the flake before it got that far.
        So the job's earlier failures must be known flakes too."""
        own = [*filter(None, [self.matching])]
        known = [*own, *rule.retry_matching]
        return all_match(own, standing.failures) and all_match(known, standing.uncleared)

    def may_yet_match(self, rule: JobRule, standing: Standing) -> bool:
        if not (self.matching and standing.is_excusable) or self.barred(rule, standing):
            return False
        return may_match_once_read([self.matching, *rule.retry_matching], standing.uncleared)

    def barred(self, rule: JobRule, standing: Standing) -> Why | None:
        if rule.never_quarantine:
            return Why.NEVER_QUARANTINE
        if self.bar or not standing.lane.workflow.startswith(WORKFLOWS_FOLDER):
            return self.bar
        if self.changed_workflows is None:
            return Why.CHANGES_UNKNOWN
        # GitHub does not say which file a called job is from. Its run lists it as `<caller> /
        # <job>`.
        may_be_called = standing.run_id is None or " / " in standing.name_in_run
        is_changed = standing.lane.workflow in self.changed_workflows
        if is_changed or (may_be_called and self.changes_a_called_workflow):
            return Why.CHANGES_WORKFLOW
        return None


def override_of_standing(job: Job | None, standing: Standing) -> Override | None:
    last = job.last_override if job else None
    return last if last and not last.takes_back and is_about(last, standing) else None


def is_about(override: Override, standing: Standing) -> bool:
    return standing.key in override.covers or (override.covers_next_run and standing.is_first)


def is_excused(standing: Standing, excuse: Excuse | None) -> bool:
    """An excuse covers the failures that it was granted for. An attempt that was excused for
    hanging stays excused, even if it is later cancelled."""
    if excuse is None:
        return False
    covers = set(excuse.covers)
    is_covered = covers >= _any_failures(standing) or covers >= _these_failures(standing)
    return (standing.is_excusable and is_covered) or -_failure_id(standing) in covers


def all_match(patterns: Sequence[str], failures: Sequence[FailedExecution]) -> bool:
    return bool(failures) and all(matches(patterns, each.reason.excerpt) for each in failures)


def may_match_once_read(patterns: Sequence[str], failures: Sequence[FailedExecution]) -> bool:
    """Some log is unread, and every log that has been read matches."""
    read = [each for each in failures if not each.is_unread]
    return len(read) < len(failures) and all(matches(patterns, e.reason.excerpt) for e in read)


def still_valid(excuse: Excuse | None, rule: JobRule, changes: int) -> Excuse | None:
    """`changes` is the fingerprint of the files that the commit changes now."""
    is_valid = excuse and not rule.never_quarantine and excuse.rests_on in (None, changes)
    return excuse if is_valid else None


def granted(
    rule: JobRule,
    failed: JobProgress,
    standings: Sequence[Standing],
    pardons: Mapping[str, Pardon],
    changes: int,
) -> Excuse | Why | None:
    """The job's excuse, extended to the failures that these quarantines cover. If a quarantine is
    barred on this commit, returns the reason."""
    excuse = failed.excuse
    for each in standings:
        is_running = each.status is Status.IN_PROGRESS and each.wait.uses_plan_timeout
        has_hung = is_running and failed.state is JobState.TIMED_OUT
        pardon = pardons.get(normal(each.echoes or rule.name))
        if not (pardon and (each.is_excusable or has_hung)) or is_excused(each, excuse):
            continue
        if bar := pardon.barred(rule, each):
            return bar
        covered = _any_failures(each) if each.is_excusable else {-_failure_id(each)}
        if pardon.matching:
            if not pardon.matches(rule, each):
                return Why.NO_MATCH
            covered = _these_failures(each) | _these_failures(each, is_erased=True)
        is_conditional = pardon.depends_on_changed_files(each) or (excuse and excuse.rests_on)
        excuse = replace(
            pardon.excuse,
            covers=(*(excuse.covers[-limits.CAUSES :] if excuse else ()), *sorted(covered)),
            rests_on=changes if is_conditional else None,
        )
    return excuse


def _any_failures(standing: Standing) -> set[int]:
    """The ids that a quarantine with no pattern stores: one for each failed job of this name in the
    attempt. So an excuse for two failed jobs called `test` does not cover a third that fails."""
    first, twins = _failure_id(standing), len(standing.failures) if standing.run_id else 1
    return {first, *(fingerprint(first, at) for at in range(1, twins))}


def _these_failures(standing: Standing, is_erased: bool = False) -> set[int]:
    """The ids that a quarantine with a pattern stores: one for each failure and its excerpt, so a
    changed excerpt loses the excuse. With `is_erased`, the ids for empty excerpts. Those are stored
    too, so that the excuse still holds after an admin has erased an excerpt."""
    texts = ((each.id, "" if is_erased else each.reason.excerpt) for each in standing.uncleared)
    return {fingerprint(_failure_id(standing), *each) for each in texts} or {0}


def _failure_id(standing: Standing) -> int:
    """The number by which an excuse remembers a failure. For a hang it is negated."""
    return fingerprint(standing.key, standing.echoes) if standing.echoes else standing.key
