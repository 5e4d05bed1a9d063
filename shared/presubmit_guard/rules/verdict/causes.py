"""Which failures only follow from another job's, so that they can be shown beneath it."""

from collections import defaultdict

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.guard import Cause, PresubmitGuard
from presubmit_guard.rules.model.progress import JobState
from presubmit_guard.rules.verdict.excuses import is_excused
from presubmit_guard.rules.verdict.facts import Facts


def causes(guard: PresubmitGuard, facts: Facts) -> tuple[Cause, ...]:
    """A job is put beneath one cause: the first that is not excused, if there is one."""
    excused = excused_jobs(guard)
    kept: defaultdict[str, list[int]] = defaultdict(list)
    echoes: defaultdict[str, list[int]] = defaultdict(list)
    urls: dict[str, str | None] = {}
    for at, (rule, job) in enumerate(guard.each_job() if facts.runs else ()):
        if rule.allow_failure or job.state is not JobState.FAILED:
            continue
        wrong = [
            each
            for each in facts.standings(rule)
            if each.is_final and not each.passes(rule.allow_skip)
            if not (each.echoes in excused or is_excused(each, job.excuse))
        ]
        found = {n: url for e in wrong for n, url in (e.causes or {e.echoes: e.url}).items()}
        urls |= found
        if wrong and all(each.echoes for each in wrong):
            # List a summary job under every cause. A later quarantine finds a cause that is not in
            # the plan only through this list.
            for name in found:
                echoes[name].append(at)
        elif wrong and all(each.causes for each in wrong):
            kept[min(found, key=excused.__contains__)].append(at)
    names_in_order = list(dict.fromkeys([*kept, *echoes]))[: limits.CAUSES]
    return tuple(
        Cause(name, urls[name], tuple(kept[name]), tuple(echoes[name])) for name in names_in_order
    )


def excused_jobs(guard: PresubmitGuard) -> set[str]:
    return {rule.name for rule, job in guard.each_job() if job.is_excused or rule.allow_failure}
