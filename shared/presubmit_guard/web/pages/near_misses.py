"""Which planned job a report was meant for, when its name is not in the plan."""

from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.progress import JobProgress
from presubmit_guard.rules.spelling import nearest_names


def near_misses(guard: PresubmitGuard) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The planned name nearest to each unplanned one, and the reverse for the unheard jobs."""
    if not guard.unplanned:
        return {}, {}
    unheard = {rule.name for rule, job in guard.each_job() if is_not_reported(job)}
    planned = [rule.name for rule in guard.plan.rules()]
    nearest = nearest_names(sorted(guard.unplanned), planned, unheard)
    misspellings: dict[str, list[str]] = {}
    for name, meant in nearest.items():
        if meant in unheard:
            misspellings.setdefault(meant, []).append(name)
    return nearest, misspellings


def is_not_reported(job: JobProgress) -> bool:
    return job.is_unreported and job.attempt == 1
