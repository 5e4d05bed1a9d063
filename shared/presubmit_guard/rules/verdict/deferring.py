"""After a fold, works out which passes can wait. Any that might change a stage's state must not."""

from collections.abc import Sequence

from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.model.deferral import NO_DEFERRAL, Deferral
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.plan import JobRule
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.run import Phase, readings
from presubmit_guard.rules.model.standing import Outcome, Standing
from presubmit_guard.rules.text import fingerprint, normal
from presubmit_guard.rules.verdict.clocks import holds_up_a_failure
from presubmit_guard.rules.verdict.facts import Facts


def deferral(guard: PresubmitGuard, facts: Facts) -> Deferral:
    deciding = _runs_beside_a_failure(facts)
    attempts = sorted(
        (id, run.latest.number)
        for id, run in facts.runs.items()
        if run.latest.phase < Phase.ENDED
        if not (id in deciding or _may_echo(facts.judged.get(id)))
    )
    if not attempts:
        return NO_DEFERRAL
    watched: list[tuple[int, str]] = []
    for stage, progress in guard.each_stage():
        required = [(rule, job) for rule, job in progress.each_job(stage) if not rule.allow_failure]
        excused = (rule for rule, job in required if job.is_excused)
        if not all(each.is_final for rule in excused for each in facts.standings(rule)):
            # An excused job is running again. Its result may end the excuse, so it must wake the
            # guard.
            return NO_DEFERRAL
        if any(job.state is JobState.AWAITED for _, job in required):
            if not (rule := _job_to_watch(required, facts)):
                return NO_DEFERRAL
            watched += ((e.run_id, e.name_in_run) for e in facts.standings(rule) if e.run_id)
    return Deferral(tuple(attempts), tuple(watched))


def _runs_beside_a_failure(facts: Facts) -> set[int]:
    """The ids of the runs beside which another run of the same file has a failed job. That job's
    retry may be waiting for them, so their passes must wake the guard."""
    found: set[int] = set()
    for file in facts.files:
        failed = {run for run in file.runs if any(e.outcome is Outcome.FAILED for e in run.results)}
        found.update(each.run.id for each in file.runs if failed - {each})
    return found


def _may_echo(run: JudgedRun | None) -> bool:
    """Whether the run has a summary job, and a job that went wrong. A summary job is pending until
    all that it needs have ended, so the last of those can make it fail, even by passing."""
    has_a_summary = run and any(each.is_summary for each in run.file.jobs)
    return bool(run and has_a_summary and any(each.status.went_wrong for each in run.results))


def _job_to_watch(required: Sequence[tuple[JobRule, JobProgress]], facts: Facts) -> JobRule | None:
    """An awaited job that keeps its stage open until it reports. It is chosen by the hash of its
    name, so on average half of the other jobs end before it. Then another is chosen. A stage of n
    jobs thus wakes its guard about ln(n) times: six for 200."""
    has_timeout = any(job.state.is_timeout for _, job in required)
    holding = (
        rule
        for rule, job in required
        if holds_up_a_failure(job, has_timeout) and not (rule.is_workflow or job.note)
        if all(_awaits_its_own_result(rule, each) for each in facts.standings(rule))
    )
    return min(holding, key=lambda rule: fingerprint(rule.name), default=None)


def _awaits_its_own_result(rule: JobRule, standing: Standing) -> bool:
    """False if the job has ended, or waits under another name. For example, the plan names
    `test (mac)`, and a displaced run owes the whole matrix `test`."""
    own_names = (job for _, job in readings(normal(rule.name)))
    return not standing.status.is_final and (
        not standing.run_id or standing.name_in_run in own_names
    )
