"""Each origin's plan is kept apart, and the plan in force is derived from them.

An origin is the API, or one proposal with its base's plan file. A commit with pull requests into
`main` and `release` has two, and must meet both plans. Once the second is closed, one is left.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from presubmit_guard.errors import BadInput, Conflict
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.changes import Changes
from presubmit_guard.rules.model.guard import PresubmitGuard, StageProgress, StageState, Verdict
from presubmit_guard.rules.model.job import Override
from presubmit_guard.rules.model.options import stricter
from presubmit_guard.rules.model.outline import MergedFile
from presubmit_guard.rules.model.plan import (
    Expectation,
    JobRule,
    Likelihood,
    Plan,
    Stage,
    check_plan,
    fill_in,
    replace_plan,
)
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.proposal import Proposal, in_force, updated
from presubmit_guard.rules.model.stored import Stored
from presubmit_guard.rules.text import digest, fingerprint, normal

FROM_API = "api"


class Origin(Stored, frozen=True, kw_only=True):
    plan: Plan | None  # None: the repository has no plan file, and plans through the API.
    is_guarded: bool = True
    asked: int = 0  # When the file was asked for. If two reads race, the one that began later wins.
    only_fills_in: bool = False  # It gives the jobs of stages that a plan file leaves open.
    changes: Changes | None = None
    queue_overrides: tuple[Override, ...] = ()  # Of a merge group, from its pull request.
    queued_head: str | None = None


Origins = Mapping[str, Origin]


def origin_of(proposal: Proposal) -> str:
    """Two pull requests into one base can differ: one may be a draft, or from a fork."""
    return f"{digest(proposal.base)}-{digest(proposal.id)}"


def base_of(origin: str) -> str:
    return origin.partition("-")[0]


def replanned(old: Origin | None, new: Origin) -> Origin:
    """Merges a plan that was read again with the old one. The new likelihoods hold, except:

    - EXPECTED does not drop to POSSIBLE on the same event, as it might after a label is added.
    - A workflow does not rise to EXPECTED unless the latest action has just started it. So one that
      the base has gained since is not required.
    - A workflow that failed before the last push is kept, even if the new plan does not list it.
    """
    if old and old.asked > new.asked:
        return old
    if not (old and old.plan and new.plan and old.plan.discoveries and new.plan.discoveries):
        return new
    [before], [now] = old.plan.discoveries, new.plan.discoveries
    earlier = {each.path: each for each in before.expectations}

    def expectation(each: Expectation) -> Expectation:
        was = earlier.get(each.path)
        if was and was.likelihood is Likelihood.EXPECTED:
            return (
                was if each.likelihood is Likelihood.POSSIBLE and each.event == was.event else each
            )
        is_new = each.likelihood is Likelihood.EXPECTED and before.selects(each.path)
        if is_new and not each.just_started:
            return was or replace(each, likelihood=Likelihood.POSSIBLE, on_ready=False)
        return each

    current = {each.path: expectation(each) for each in now.expectations}
    failing_before_the_push = {path: each for path, each in earlier.items() if each.restarted_by}
    discovery = replace(now, expectations=tuple((failing_before_the_push | current).values()))
    return replace(new, plan=replace(new.plan, discoveries=(discovery,)))


def implied_origins(guard: PresubmitGuard) -> Origins:
    """A guard that only the API has planned has no origin documents: `guard.plan` is that plan."""
    if guard.origins or not guard.plan.stages:
        return {}
    return {FROM_API: Origin(plan=replace(guard.plan, problem=None))}


def with_api_plan(
    guard: PresubmitGuard, origins: Origins, sent: Plan, replacing: bool, changes: Changes | None
) -> tuple[PresubmitGuard, Origins]:
    """Raises `Conflict` if `sent` does more than repeat the plan or fill in its gaps."""
    if replacing:
        bases = {*map(base_of, guard.origins), *guard.replaced_origins, *guard.merged_origins} - {
            FROM_API
        }
        guard = replace(guard, replaced_origins=tuple(sorted(bases)))
        origin = Origin(plan=replace_plan(guard.plan, sent))
    else:
        origin = _filled_in(guard.plan, origins.get(FROM_API), sent)
    if (known := origins[FROM_API].changes if FROM_API in origins else None) and not (
        replacing and changes
    ):
        changes = known.adding(changes) if changes else known
    origins = {**origins, FROM_API: replace(origin, changes=changes)}
    return _derived(guard, origins), origins


def _filled_in(current: Plan, old: Origin | None, sent: Plan) -> Origin:
    own = old.plan if old else None
    if old and own and not old.only_fills_in:
        with suppress(Conflict):
            return Origin(plan=check_plan(fill_in(own, sent)))
    if not current.stages:
        return Origin(plan=sent)
    filled = check_plan(fill_in(current, sent))
    stages = {stage.name: stage for stage in (own.stages if own else ())}
    for was, now in zip(current.stages, filled.stages, strict=True):
        if was.jobs is None and now.jobs is not None:
            stages[now.name] = now
    plan = replace(
        own or Plan(),
        pr=filled.pr,
        author=filled.author,
        check_run_id=filled.check_run_id,
        base=filled.base,
    )
    only_fills_in = old.only_fills_in if old else True
    return Origin(plan=replace(plan, stages=tuple(stages.values())), only_fills_in=only_fills_in)


def with_proposals(guard: PresubmitGuard, found: Sequence[Proposal]) -> PresubmitGuard:
    new = replace(guard, proposals=updated(guard.proposals, found))
    if new.is_obsolete:
        # Judge a passed guard once more before freezing it, in case a failure is not yet folded.
        return replace(new, is_frozen=guard.is_frozen or guard.verdict is not Verdict.PASSED)
    if not guard.is_obsolete:
        return new
    return replace(new, is_frozen=False, stages=tuple(map(_with_clocks_reset, new.stages)))


def changes_in_force(guard: PresubmitGuard, origins: Origins) -> list[Changes]:
    """Those of each proposal, or else the API's."""
    keys = sorted(map(origin_of, in_force(guard.proposals)))
    known = [found for key in keys if key in origins and (found := origins[key].changes)]
    return list(dict.fromkeys(known)) or [
        (FROM_API in origins and origins[FROM_API].changes) or Changes()
    ]


def _with_clocks_reset(stage: StageProgress) -> StageProgress:
    jobs = (replace(j, since=None) if j.state is JobState.AWAITED else j for j in stage.jobs)
    since = stage.since if stage.state is StageState.FAILED else None
    return replace(stage, jobs=tuple(jobs), since=since)


def with_plan_in_force(guard: PresubmitGuard, origins: Origins) -> PresubmitGuard:
    """An obsolete commit keeps its plan with its verdict, since its pull request may go on to
    another head and another base. The exception is a pass that polling GitHub has not yet
    confirmed."""
    return guard if guard.is_planned and guard.keeps_its_verdict else _derived(guard, origins)


def _derived(guard: PresubmitGuard, origins: Origins) -> PresubmitGuard:
    proposed = {
        key: origins[key] for key in map(origin_of, in_force(guard.proposals)) if key in origins
    }
    # Beside a guarded base, an unguarded one neither adds to the plan nor renames the check.
    guarded = {key: origin for key, origin in proposed.items() if origin.is_guarded}
    files = [
        origin.plan
        for key, origin in (guarded or proposed).items()
        if origin.plan and base_of(key) not in (*guard.replaced_origins, *guard.merged_origins)
    ]
    overrides = tuple(each for origin in proposed.values() for each in origin.queue_overrides)
    heads = filter(None, [guard.queued_head, *(each.queued_head for each in proposed.values())])
    guard = replace(guard, queue_overrides=overrides, queued_head=next(heads, None))
    api = origins.get(FROM_API)
    if not files and (api is None or api.only_fills_in):
        return guard  # The file has been deleted. The plan that it gave stays.
    guard = replace(guard, is_unguarded=bool(proposed) and not guarded)
    return _with_plan(guard, _combined(api, files))


def _combined(api: Origin | None, files: Sequence[Plan]) -> Plan:
    own = api.plan if api else None
    if own and not files:
        return own
    lists = {s.name: s for s in own.stages if s.jobs is not None} if own else {}
    files = [_without_own_leniency(each, files) for each in files]
    plans = [own, *files] if api and own and not api.only_fills_in else files
    rules: dict[str, JobRule] = {}
    stages: dict[str, Stage] = {}
    for plan in plans:
        for stage in plan.stages:
            stage = lists.get(stage.name, stage) if stage.jobs is None else stage
            first = stages.setdefault(stage.name, replace(stage, jobs=()))
            if first.jobs is None or stage.jobs is None:
                stages[stage.name] = replace(first, jobs=None)
                continue
            added = tuple(rule for rule in stage.jobs if normal(rule.name) not in rules)
            stages[stage.name] = replace(first, jobs=first.jobs + added)
            for rule in stage.jobs:
                rules[normal(rule.name)] = stricter(rules.get(normal(rule.name), rule), rule)

    every = [own, *files] if own else files
    plan = Plan(
        stages=tuple(
            replace(stage, jobs=stage.jobs and tuple(rules[normal(r.name)] for r in stage.jobs))
            for stage in stages.values()
        ),
        pr=next((each.pr for each in every if each.pr), None),
        author=next((each.author for each in every if each.author), None),
        check_run_id=own.check_run_id if own else None,
        fail_fast=next((each.fail_fast for each in plans if each.fail_fast is not None), None),
        base=own.base if own else None,
        retry_budget=min(
            (p.retry_budget for p in plans if p.retry_budget is not None), default=None
        ),
        count_events=tuple(sorted({event for each in plans for event in each.count_events})),
        discoveries=tuple(dict.fromkeys(d for each in files for d in each.discoveries)),
        gate_changes=tuple(change for each in files for change in each.gate_changes),
        merged_files=_merged_files(files),
        options=files[0].options if all(each.options == files[0].options for each in files) else (),
        guarded_heads=tuple(head for each in files for head in each.guarded_heads),
        cancel_obsolete=all(each.cancel_obsolete for each in files),
        note=plans[0].note if all(each.note for each in plans) else None,
        problem=next((each.problem for each in files if each.problem), None),
    )
    try:
        return check_plan(plan)
    except BadInput as error:
        return replace(plan, stages=(), problem=f"The plans of this commit together: {error}")


def _without_own_leniency(plan: Plan, files: Sequence[Plan]) -> Plan:
    """Drops an `allow_failure` job unless every plan names it. Otherwise `release`'s lenient entry
    for `e2e` would hide an `e2e` that `main` requires through `workflows: all`."""
    if len(files) == 1:
        return plan
    shared = set.intersection(*({rule.name for rule in each.rules()} for each in files))
    stages = (
        replace(
            s, jobs=s.jobs and tuple(r for r in s.jobs if r.name in shared or not r.allow_failure)
        )
        for s in plan.stages
    )
    return replace(plan, stages=tuple(stages))


def _merged_files(plans: Sequence[Plan]) -> tuple[MergedFile, ...]:
    """Where two bases differ over a file, nothing tells which of them a run used."""
    found = (
        each
        if all(each in plan.merged_files for plan in plans)
        else MergedFile(each.path, each.event)
        for plan in plans
        for each in plan.merged_files
    )
    return tuple(dict.fromkeys(found))


def _with_plan(guard: PresubmitGuard, plan: Plan) -> PresubmitGuard:
    """Stages and jobs that stay keep their clocks and their requests."""
    if plan == guard.plan:
        return guard
    jobs = {normal(rule.name): job for rule, job in guard.each_job()}
    known = {stage.name: progress for stage, progress in guard.each_stage()}
    dropped = dict(guard.dropped)
    names = {rule.name: normal(rule.name) for rule in plan.rules()}
    for name in names.values():
        jobs.setdefault(name, JobProgress(requested=dropped.pop(fingerprint(name), 0)))
    for name in sorted(jobs.keys() - names.values()):
        dropped[fingerprint(name)] = jobs[name].requested
    guard = replace(guard, dropped=tuple(dropped.items())[-limits.DROPPED_JOBS :])
    stages = tuple(
        replace(
            known.get(stage.name, StageProgress()),
            jobs=tuple(jobs[names[rule.name]] for rule in stage.jobs or ()),
        )
        for stage in plan.stages
    )
    discovered = guard.discovered if plan.discoveries else None
    stages += guard.stages[-1:] if discovered else ()
    return replace(guard, plan=plan, discovered=discovered, stages=stages, is_frozen=False)
