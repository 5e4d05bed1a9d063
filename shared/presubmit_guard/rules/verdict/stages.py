"""From the jobs' states to those of the stages, and to the verdict.

The plan's stages run one after another, and the discovered stage runs beside them. The verdict is
failed if any stage has failed, pending if any is running, and otherwise passed. A planned stage is
judged only once those before it have passed, so the order of reports does not matter.
"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.guard import PresubmitGuard, StageProgress, StageState, Verdict
from presubmit_guard.rules.model.plan import DISCOVERED, JobRule, Stage
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.standing import Outcome, Wait
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import fingerprint, normal
from presubmit_guard.rules.verdict.causes import excused_jobs
from presubmit_guard.rules.verdict.clocks import holds_up_a_failure
from presubmit_guard.rules.verdict.facts import Facts
from presubmit_guard.rules.verdict.one_job import FirstPass, FoldContext, advance
from presubmit_guard.rules.verdict.repeats import runs_to_repeat
from presubmit_guard.rules.verdict.unlisted import unlisted_passes


def with_discovered(guard: PresubmitGuard, facts: Facts) -> PresubmitGuard:
    if not guard.plan.discoveries:
        return replace(guard, has_too_many_jobs=False)
    rules, room = facts.discovered_rules(), limits.PLANNED_JOBS - sum(1 for _ in guard.plan.rules())
    stage = Stage(DISCOVERED, tuple(rules[:room]))
    old = guard.stages[-1] if guard.discovered else StageProgress()
    known = (
        {rule.name: job for rule, job in old.each_job(guard.discovered)} if guard.discovered else {}
    )
    dropped = dict(guard.dropped)
    jobs = tuple(
        known.pop(rule.name)
        if rule.name in known
        else JobProgress(requested=max(1, dropped.pop(fingerprint(normal(rule.name)), 0)))
        for rule in rules[:room]
    )
    dropped |= {fingerprint(normal(n)): j.requested for n, j in known.items() if j.requested > 1}
    new = replace(old, jobs=jobs)
    return replace(
        guard,
        dropped=tuple(dropped.items())[-limits.DROPPED_JOBS :],
        discovered=stage,
        stages=(*guard.stages[: len(guard.plan.stages)], new),
        has_too_many_jobs=len(rules) > room or not guard.has_all_records,
    )


def advanced(
    guard: PresubmitGuard,
    facts: Facts,
    context: FoldContext,
    touched: Collection[str] | None = None,
) -> PresubmitGuard:
    """`touched` are the only jobs whose records have changed, if that is known."""
    judged = _advanced(guard, facts, context, touched)
    if facts.runs and any(
        each.causes or each.echoes for rule, _ in guard.each_job() for each in facts.standings(rule)
    ):
        # Judge again: owed and summary jobs depend on whether their causes were excused or retried,
        # which the first pass has just decided.
        undecided = [rule for rule, job in judged.each_job() if job.awaits_a_log]
        first_pass = FirstPass(
            excused_jobs(judged),
            runs_to_repeat(judged, facts).keys(),
            {rule.name for rule in undecided},
            {rule.name for rule in undecided if rule.retry_matching},
        )
        return _advanced(guard, facts, replace(context, first_pass=first_pass), touched)
    return judged


def _advanced(
    guard: PresubmitGuard, facts: Facts, context: FoldContext, touched: Collection[str] | None
) -> PresubmitGuard:
    can_be_judged = not (guard.plan.problem or guard.plan.unaccepted or guard.has_too_many_jobs)
    # A doomed entry of the merge queue holds up all those behind it.
    fails_fast = bool(guard.plan.fail_fast) or guard.is_merge_group
    stages: list[StageProgress] = []
    for stage, old in guard.each_stage():
        has_turn = stage is guard.discovered or all(s.state is StageState.PASSED for s in stages)
        in_stage = context if can_be_judged and has_turn else replace(context, now=None)
        if old.state is StageState.WAITING:
            in_stage = replace(in_stage, unchanged_since=None)
        if stage.jobs is None:
            stages.append(_awaiting_its_list(stage, old, in_stage))
            continue
        jobs = _advanced_jobs(stage, old, facts, in_stage, touched)
        state = StageState.WAITING if in_stage.now is None else _state(stage, jobs, fails_fast)
        if state is StageState.PASSED and stage is not guard.discovered:
            jobs = _held_until_listed(stage, old, jobs, facts, in_stage)
            state = _state(stage, jobs, fails_fast)
        stages.append(StageProgress(state=state, jobs=jobs, started=old.started))
    states = {stage.state for stage in stages}
    verdict = Verdict.PENDING if StageState.RUNNING in states else Verdict.PASSED
    if not can_be_judged or StageState.FAILED in states:
        verdict = Verdict.FAILED
    retried = tuple(context.budget.granted)
    return replace(guard, stages=tuple(stages), verdict=verdict, retried=retried)


def _awaiting_its_list(stage: Stage, old: StageProgress, context: FoldContext) -> StageProgress:
    if context.now is None:
        return StageProgress(started=old.started)
    since = context.now if old.since is None else old.since
    is_late = since + stage.timeout_ms <= context.expired_up_to
    state = StageState.FAILED if is_late else StageState.RUNNING
    return StageProgress(state=state, since=since, started=old.started)


def _advanced_jobs(
    stage: Stage,
    old: StageProgress,
    facts: Facts,
    context: FoldContext,
    touched: Collection[str] | None,
) -> tuple[JobProgress, ...]:
    # The stage has just started, or gone back to waiting.
    if (context.now is None) != (old.state is StageState.WAITING):
        touched = None

    def is_unchanged(rule: JobRule, job: JobProgress) -> bool:
        if touched is None or job.note or job.override or normal(rule.name) in touched:
            return False
        return job.since is None or (job.deadline(rule) or 0) > context.expired_up_to

    return tuple(
        job
        if is_unchanged(rule, job)
        else advance(rule, job, facts.job(rule.name), facts.standings(rule), context)
        for rule, job in old.each_job(stage)
    )


def _held_until_listed(
    stage: Stage,
    old: StageProgress,
    jobs: tuple[JobProgress, ...],
    facts: Facts,
    context: FoldContext,
) -> tuple[JobProgress, ...]:
    """Keeps a stage open while GitHub's API has yet to list a job whose pass came by webhook: see
    `unlisted.py`. One such job is shown as still running, preferably one that was not already shown
    as passed. The follow-up then asks GitHub for the runs' jobs."""
    unlisted, rules = unlisted_passes(facts), stage.jobs or ()
    held = (at for at, rule in enumerate(rules) if rule.name in unlisted and not rule.allow_failure)
    for at in sorted(held, key=lambda at: old.jobs[at].state is JobState.PASSED):
        waiting = [
            replace(each, outcome=Outcome.RUNNING, status=Status.IN_PROGRESS, wait=Wait.RUN)
            for each in facts.standings(rules[at])
        ]
        job = advance(rules[at], old.jobs[at], facts.job(rules[at].name), waiting, context)
        if not job.is_excused:
            return (*jobs[:at], job, *jobs[at + 1 :])
    return jobs


def _state(stage: Stage, jobs: Sequence[JobProgress], fails_fast: bool) -> StageState:
    required = [
        job for rule, job in zip(stage.jobs or (), jobs, strict=True) if not rule.allow_failure
    ]
    states = {job.state for job in required}
    if not any(each.is_failure for each in states):
        return StageState.RUNNING if JobState.AWAITED in states else StageState.PASSED
    has_timeout = any(each.is_timeout for each in states)
    is_held = not fails_fast and any(holds_up_a_failure(job, has_timeout) for job in required)
    return StageState.RUNNING if is_held else StageState.FAILED
