"""Opens the records, guards and plans that release 0.2.0 stored. Each is rewritten when it next
changes. Its other documents have today's shapes.

These functions work on a value's plain lists and maps. A list holds a value's fields in order.
"""

from typing import Any

from msgspec import msgpack
from msgspec.structs import astuple

from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.awaited import ANY_WORKFLOW
from presubmit_guard.rules.actions.file_on_commit import workflow_rule
from presubmit_guard.rules.actions.outline import all_needs
from presubmit_guard.rules.model.plan import WORKFLOWS_FOLDER
from presubmit_guard.rules.model.proposal import USE_BASE_FILE
from presubmit_guard.rules.model.standing import Wait
from presubmit_guard.rules.model.status import Status

_Plain = Any

# What a note used to say of a job's wait.
_WAITS = {
    "approval": Wait.PERSON,
    "draft": Wait.PERSON,
    "possible": Wait.POSSIBLE_START,
    "untested": Wait.UNCERTAIN_START,
    "unreadable": Wait.UNCERTAIN_START,
    "not tested": Wait.ANY_START,
    "skipped as draft": Wait.RESTART,
    **dict.fromkeys(("not started", "conflict", "disabled", "retargeted", "skip ci"), Wait.START),
}


def record(old: _Plain) -> _Plain:
    {"job": _job, "run": _run, "run job": _run_job}[old[0]](old)
    return old


def _job(job: _Plain) -> None:
    for execution in job[3]:
        status, lane, step_started, step_ended = (execution[at] for at in (0, 4, 6, 7))
        if lane is None:
            execution[4], job[0] = [], "unclaimed job"
        if Status(status).is_final and not step_ended:
            # A step with no end was replaced by any later one, as if it had ended when it began.
            execution[7] = step_started


def _run(run: _Plain) -> None:
    """All that it knew of its file were the jobs' names and what each needs."""
    declared = run[10]
    needs = all_needs([direct for _, direct in declared])
    jobs = [[name, own] for (name, _), own in zip(declared, needs, strict=True)] if needs else []
    run[10:] = [[jobs if len(msgpack.encode(jobs)) <= limits.OUTLINE_BYTES else []]]


def _run_job(job: _Plain) -> None:
    for execution in job[4]:
        del execution[5]  # Whether a skip had been listed.


def guard(old: _Plain) -> _Plain:
    times = {"based_at": 0, "ready_at": 0}
    for discovery in old.get("plan", {}).get("discoveries", ()):
        times = {name: max(time, discovery.get(name) or 0) for name, time in times.items()}
    for proposal in (each for each in old.get("proposals", ()) if each.get("pr")):
        # The plan did not tell an opening from a retarget, and the effect is the same.
        proposal.update(opened=times["based_at"], ready_at=times["ready_at"])
    _plan(old.get("plan", {}))
    old["queue_overrides"] = old.pop("carried", [])
    for rule in (old.get("discovered") or {}).get("jobs") or ():
        _discovered_rule(rule)
    for job in (job for stage in old.get("stages", ()) for job in stage.get("jobs", ())):
        _progress(job)
    if "poll_at" in (following := old.get("following") or {}):
        following["lag_until"] = following.pop("poll_at")
    return old


def origin(old: _Plain) -> _Plain:
    _plan(old["plan"] or {})
    old["queue_overrides"] = old.pop("carried", [])
    return old


def _plan(plan: _Plain) -> None:
    for discovery in plan.get("discoveries", ()):
        for name in "is_draft", "ready_at", "based_at":
            discovery.pop(name, None)
        discovery["pr"] = plan.get("pr")
    if paths := plan.pop("changed_on_base", None):
        plan["merged_files"] = [[path, event] for path in paths for event in sorted(USE_BASE_FILE)]


def _discovered_rule(rule: _Plain) -> None:
    name = rule[0]
    if name == ANY_WORKFLOW or (name.startswith(WORKFLOWS_FOLDER) and " / " not in name):
        rule[:] = astuple(workflow_rule(name))


def _progress(job: _Plain) -> None:
    why, is_paused = job[7] and job[7][0], job[10] is True
    job[10] = _WAITS.get(why, Wait.RUN if is_paused else Wait.REPORT)
    if why == "asking":  # GitHub is no longer asked which base a run was for.
        job[7] = None
