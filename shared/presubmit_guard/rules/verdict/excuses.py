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
from presubmit_guard.rules.model.standing import Standing
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import fingerprint, normal


class Pardon(Struct, frozen=True, kw_only=True):
    """An active quarantine, with the facts about this commit's changes that decide whether it
    applies. If it does, the job gets an `Excuse`."""

    excuse: Excuse
    has_except_paths: bool = False
    bar: Why | None = None  # Why it applies to nothing on this commit.
    changed_workflows: Collection[str] | None = None  # None: not known.
    changes_a_called_workflow: bool = False

    def depends_on_changed_files(self, standing: Standing) -> bool:
        return self.has_except_paths or standing.lane.workflow.startswith(WORKFLOWS_FOLDER)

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
    """Only a job's last override counts."""
    last = job.overrides[-1] if job and job.overrides else None
    if last and (standing.key in last.covers or (last.covers_next_run and standing.is_first)):
        return last
    return None


def is_excused(standing: Standing, excuse: Excuse | None) -> bool:
    """An excuse covers one attempt. One that was excused for hanging stays excused, even if it is
    later cancelled."""
    if excuse is None:
        return False
    failure = _failure_id(standing)
    return (standing.is_excusable and failure in excuse.covers) or -failure in excuse.covers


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
        if pardon and (each.is_excusable or has_hung):
            if bar := pardon.barred(rule, each):
                return bar
            failure = _failure_id(each) if each.is_excusable else -_failure_id(each)
            earlier = excuse.covers if excuse else ()
            if failure not in earlier:
                is_conditional = pardon.depends_on_changed_files(each) or (
                    excuse and excuse.rests_on
                )
                excuse = replace(
                    pardon.excuse,
                    covers=(*earlier, failure)[-limits.CAUSES :],
                    rests_on=changes if is_conditional else None,
                )
    return excuse


def _failure_id(standing: Standing) -> int:
    """The number by which an excuse remembers a failure. For a hang it is negated."""
    return fingerprint(standing.key, standing.echoes) if standing.echoes else standing.key
