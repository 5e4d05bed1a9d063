"""Step 1 of judging Actions: read from a workflow file what each job needs and when it runs.

The file is untrusted input, so every regex here runs in linear time.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from operator import or_

from msgspec import Struct, field, msgpack

from presubmit_guard.errors import BadInput
from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.calls import Calls
from presubmit_guard.rules.actions.expressions import Context, evaluate, lowered
from presubmit_guard.rules.actions.summaries import is_summary, must_run
from presubmit_guard.rules.actions.triggers import READY, Triggers
from presubmit_guard.rules.model.outline import Concurrency, Outline, OutlinedJob
from presubmit_guard.rules.text import normal

_DEFAULT_TIMEOUT_MINUTES = "360"
_STATUS_FUNCTION = re.compile(r"\b(?:always|cancelled|failure|success) *+\(")
# Fields that depend on what started the run. `pull_request.labels` and `.title` do not: any new run
# sees the same values. Nor does `action == 'closed'`, which is always false while the pull request
# is open.
_EVENT = re.compile(r"github\.event\.(?:action(?! *+== *+'closed')|label|changes)\b")
_DRAFT = re.compile(r"github\.event\.pull_request\.draft\b")
# How an `if`, and how a step, can tell a commit's `push` run from its `pull_request` run. The
# repository is the same in both, and who started them is compared separately.
_LANE_IN_IF = re.compile(
    r"github\.(?!repository|actor|triggering_actor|event\.(?:repository|sender))"
)
_LANE_IN_STEP = re.compile(r"github[._]event_name\b|pull_request\.head\.repo\.(?:fork|full_name)")
_ACTOR = re.compile(r"github\.(?:actor|triggering_actor|event\.sender)")
_CHECKOUT = re.compile(r"checkout|git (?:clone|fetch|pull)|gh repo clone")
_HEAD = re.compile(r"head[._](?:sha|ref)|merge_commit_sha|refs/pull/|pull/\$|gh pr checkout")


class WrittenJob(Struct, rename="kebab"):
    """A job as its file has it. Only its name and needs are checked. GitHub checks the rest."""

    name: str | None = None
    needs: str | list[str] | None = None
    condition: object = field(name="if", default="")
    uses: object = None
    strategy: object = None
    concurrency: object = None
    continue_on_error: object = False
    timeout_minutes: object = _DEFAULT_TIMEOUT_MINUTES
    env: object = None
    inputs: object = field(name="with", default=None)
    outputs: object = None
    steps: object = None


class _Readers(Struct, frozen=True):
    """The places of the jobs that read each of these."""

    event: set[int]
    draft: set[int]
    lane: set[int]
    head: set[int]


def outline(
    jobs: Mapping[str, WrittenJob], concurrency: Concurrency, on: Triggers, env: object
) -> Outline:
    """Raises `BadInput` if a job needs one that is not there. A file that is too large, or whose
    `needs` form a cycle, gives an outline with no jobs."""
    written, direct = list(jobs.values()), _direct_needs(jobs)
    only_when_closed = tuple(event for event, each in on.items() if each.types == ("closed",))
    events_on_ready = tuple(event for event, each in on.items() if READY in (each.types or ()))
    places = [each.values() for each in direct]
    if len(jobs) > limits.JOBS_IN_WORKFLOW or (needs := all_needs(places)) is None:
        return Outline(only_when_closed=only_when_closed, events_on_ready=events_on_ready)
    bodies = [lowered((job.steps, job.outputs, job.env, job.inputs)) for job in written]

    def reading(pattern: re.Pattern[str]) -> set[int]:
        is_in_env = pattern.search(lowered(env))
        return {at for at, body in enumerate(bodies) if is_in_env or pattern.search(body)}

    calls = {at for at, job in enumerate(written) if job.uses}
    readers = _Readers(*map(reading, (_EVENT, _DRAFT, _LANE_IN_STEP, _HEAD)))
    with_outputs = calls | {at for at, job in enumerate(written) if job.outputs}
    outlined = tuple(
        _outline_job(
            at, id, job, direct[at], needs[at], readers, with_outputs.intersection(needs[at])
        )
        for at, (id, job) in enumerate(jobs.items())
    )
    return Outline(
        outlined if len(msgpack.encode(outlined)) <= limits.OUTLINE_BYTES else (),
        concurrency=Concurrency.SHARED if calls else concurrency,
        only_when_closed=only_when_closed,
        events_on_ready=events_on_ready,
    )


def reads_the_lane(part: object) -> bool:
    """Whether this part of a workflow file can tell a `push` run from a `pull_request` run."""
    return bool(_LANE_IN_STEP.search(lowered(part)))


def cannot_run(file: Outline, context: Context) -> set[int]:
    """The places of the jobs that never run in this context, such as a deployment on `push`."""
    jobs = list(enumerate(file.jobs))
    never = {at for at, job in jobs if job.condition and evaluate(job.condition, context) is False}
    never |= {
        at for at, job in jobs if not (job.has_status_function or never.isdisjoint(job.needs or ()))
    }
    return set(Calls(file).with_called(never))


def all_needs(direct: Sequence[Collection[int]]) -> list[tuple[int, ...]] | None:
    """What each job needs, directly or through others. None if `needs` has a cycle."""
    found: dict[int, int] = {}  # Bit n means "needs job n". Fast at 500 jobs.
    try:
        for at in TopologicalSorter(dict(enumerate(direct))).static_order():
            found[at] = reduce(or_, (found[each] | 1 << each for each in direct[at]), 0)
    except CycleError:
        return None
    places = range(len(direct))
    return [tuple(each for each in places if found[at] >> each & 1) for at in places]


def _direct_needs(jobs: Mapping[str, WrittenJob]) -> list[dict[str, int]]:
    """For each job, the places of those in its `needs`, by their ids."""
    places, found = {id.lower(): at for at, id in enumerate(jobs)}, []
    for id, job in jobs.items():
        listed = [job.needs] if isinstance(job.needs, str) else job.needs or ()
        needs = {each.lower() for each in listed if each}
        if unknown := sorted(needs - places.keys()):
            raise BadInput(f"jobs.{id}.needs", f'there is no job "{unknown[0][:100]}"')
        found.append({each: places[each] for each in needs})
    return found


def _outline_job(
    at: int,
    id: str,
    job: WrittenJob,
    direct: Mapping[str, int],
    needs: tuple[int, ...],
    readers: _Readers,
    sources: set[int],
) -> OutlinedJob:
    """`sources` are the jobs that it needs which have outputs, and so can hand something on."""
    is_a_call, condition = bool(job.uses), lowered(job.condition)
    minutes = str(job.timeout_minutes)
    is_timed = not is_a_call and minutes.isdecimal() and len(minutes) < 8
    continues = job.continue_on_error
    knows_the_head = not readers.head.isdisjoint((at, *sources))
    inputs = lowered(job.inputs)  # A call's `with` can skip its jobs, as its `if` can.
    reads_outputs = "outputs" in condition + inputs
    is_told_the_lane = reads_outputs and not readers.lane.isdisjoint(sources)
    return OutlinedJob(
        name=normal(job.name or id),
        needs=needs,
        condition=condition if len(condition) <= limits.CONDITION_LENGTH else "",
        has_status_function=bool(_STATUS_FUNCTION.search(condition)),
        follows_event=bool(_EVENT.search(condition) or readers.event & sources),
        follows_draft=bool(_DRAFT.search(condition) or readers.draft & sources),
        follows_actor=bool(_ACTOR.search(condition)),
        follows_lane=is_told_the_lane
        or bool(_LANE_IN_IF.search(condition))
        or reads_the_lane(inputs),
        reads_outputs=reads_outputs,
        is_summary=not is_a_call and is_summary(job.steps, job.env),
        continues_on_error=continues if isinstance(continues, bool) and not is_a_call else None,
        timeout_ms=int(minutes) * 60_000 if is_timed else None,
        is_matrix=job.strategy is not None,
        calls_a_workflow=is_a_call,
        may_fail_fast=_may_fail_fast(job.strategy),
        may_fetch_the_head=knows_the_head
        and bool(is_a_call or _CHECKOUT.search(lowered(job.steps))),
        has_legs_of_one_name=_has_legs_of_one_name(lowered(job.name), job.strategy),
        is_generated="fromjson(" in lowered(job.strategy),
        is_listed_at_once=not is_a_call and "max-parallel" not in lowered(job.strategy),
        must_run=tuple(sorted(direct[each] for each in must_run(job.steps, condition, direct))),
    )


def _may_fail_fast(strategy: object) -> bool:
    is_turned_off = isinstance(strategy, dict) and lowered(strategy.get("fail-fast")) == "false"
    return strategy is not None and not is_turned_off


def _has_legs_of_one_name(name: str, strategy: object) -> bool:
    """GitHub adds a leg's values to its name only if the name has no expression."""
    match strategy:
        case {"matrix": dict(matrix)} if "${{" in name:
            varied = {
                lowered(key) for key, of in matrix.items() if isinstance(of, list) and len(of) > 1
            }
            return bool(varied - {"include", "exclude", *re.findall(r"[\w-]+", name)})
    return False
