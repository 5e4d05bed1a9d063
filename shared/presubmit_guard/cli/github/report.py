"""What `replay` found, as values for `--json` and as text. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.cli.github.judge import Judgement
from presubmit_guard.cli.github.obstacles import (
    Kind,
    Obstacle,
    branch_lines,
    obstacles,
    rule_lines,
    summary_jobs,
)
from presubmit_guard.cli.github.repository import Pull
from presubmit_guard.present.view import view_guard
from presubmit_guard.rules.model.guard import Verdict
from presubmit_guard.rules.text import name_some

EXPIRED, UNREAD = "expired", "unread"
_MOST_GROUPS, _MOST_NUMBERS = 10, 8


class Cause(Struct, frozen=True):
    kind: Kind
    name: str
    cause: str
    url: str | None  # Of its log.


class PullReport(Struct, frozen=True, kw_only=True):
    pr: int
    verdict: str  # A guard's, `EXPIRED` or `UNREAD`.
    reason: str
    title: str
    url: str | None
    head_sha: str
    base: str
    merged_at: datetime | None
    guarded: bool = True
    causes: Sequence[Cause] = ()
    passed_on_retry: Sequence[str] = ()
    running_at_merge: bool = False


class Finding(Struct, frozen=True):
    pull: PullReport
    obstacles: Sequence[Obstacle] = ()


class Group(Struct, frozen=True, kw_only=True):
    kind: str
    name: str
    cause: str
    pulls: list[int]
    advice: str
    plan_lines: str


class Report(Struct, frozen=True, kw_only=True):
    repo: str
    plan: str
    counts: dict[str, int]  # Each pull request is in one.
    groups: list[Group]
    passed_on_retry: list[Group]
    pulls: list[PullReport]


def unjudged(pull: Pull, verdict: str, reason: str) -> Finding:
    return Finding(
        PullReport(
            pr=pull.number,
            verdict=verdict,
            reason=reason,
            title=pull.title,
            url=pull.html_url,
            head_sha=pull.head.sha,
            base=pull.target.ref,
            merged_at=pull.merged_at,
        )
    )


def finding(pull: Pull, judgement: Judgement) -> Finding:
    if judgement.has_expired:
        return unjudged(pull, EXPIRED, "GitHub no longer has its runs.")
    view, found = view_guard(judgement.guard), obstacles(judgement.guard)
    retried = list(view.passed_on_retry)
    summaries = summary_jobs(judgement.guard) if retried else set()
    judged = replace(
        unjudged(pull, view.verdict, view.reason).pull,
        guarded=not judgement.guard.is_unguarded,
        causes=[Cause(each.kind, each.name, each.cause, url) for each, url in found],
        passed_on_retry=[n for n in retried if n not in summaries],
        running_at_merge=judgement.was_running_at_its_end,
    )
    return Finding(judged, [each for each, _ in found])


def report(repo: str, plan: str, findings: Sequence[Finding]) -> Report:
    counted = [each for each in findings if each.pull.guarded]
    counts = Counter(_class_of(each.pull) for each in findings)
    flakes = (
        (_flake(name), each.pull.pr) for each in counted for name in each.pull.passed_on_retry
    )
    return Report(
        repo=repo,
        plan=plan,
        counts={name: counts[name] for name in _CLASSES},
        groups=_grouped((found, each.pull.pr) for each in counted for found in each.obstacles),
        passed_on_retry=_grouped(flakes),
        pulls=[each.pull for each in findings],
    )


def describe(found: Report) -> Iterator[str]:
    numbers: defaultdict[str, list[int]] = defaultdict(list)
    for pull in found.pulls:
        numbers[_class_of(pull)].append(pull.pr)
    judged = sum(found.counts[each] for each in ("passed", "failing_or_missing", "held_up"))
    yield f"{found.counts['passed']} of {judged} merged pull requests would have passed."
    yield f"Plan: {found.plan}."
    for name, words in _CLASSES.items():
        if words and numbers[name]:
            yield f"  {len(numbers[name]):>3} {words}: {_some(numbers[name])}"
    if early := [each.pr for each in found.pulls if each.running_at_merge and each.guarded]:
        yield f"  {len(early):>3} of all these merged before their runs had ended: {_some(early)}"
    yield from _section("Failing or missing", [g for g in found.groups if g.kind != Kind.OTHER])
    yield from _section("Held up by", [g for g in found.groups if g.kind == Kind.OTHER])
    yield from _section("Passed only on a re-run", found.passed_on_retry)
    if bases := sorted({each.base for each in found.pulls if not each.guarded}):
        yield from ("", f"To guard those branches too, add them:  {branch_lines(bases)}")


_CLASSES = {
    "passed": "",
    "failing_or_missing": "merged with a failing or missing workflow",
    "held_up": "would have been held up by something else",
    "unguarded": "counted apart, as the plan does not guard their base",
    EXPIRED: "counted apart, as their runs have expired",
    UNREAD: "could not be read",
}


def _class_of(pull: PullReport) -> str:
    if not pull.guarded:
        return "unguarded"
    if pull.verdict in (Verdict.PASSED, EXPIRED, UNREAD):
        return str(pull.verdict)
    has_red = any(each.kind is not Kind.OTHER for each in pull.causes)
    return "failing_or_missing" if has_red else "held_up"


def _flake(name: str) -> Obstacle:
    lines = rule_lines(name, "max_attempts: 2")
    return Obstacle(Kind.OTHER, name, "passed only on a re-run", "To have it retried", lines)


def _grouped(found: Iterable[tuple[Obstacle, int]]) -> list[Group]:
    """The largest first."""
    pulls: defaultdict[Obstacle, list[int]] = defaultdict(list)
    for obstacle, pr in found:
        pulls[obstacle].append(pr)
    return [
        Group(
            kind=each.kind,
            name=each.name,
            cause=each.cause,
            pulls=pulls[each],
            advice=each.advice,
            plan_lines=each.plan_lines,
        )
        for each in sorted(pulls, key=lambda each: (-len(pulls[each]), each))
    ]


def _section(heading: str, groups: Sequence[Group]) -> Iterator[str]:
    if groups:
        yield from ("", f"{heading}:")
    for each in groups[:_MOST_GROUPS]:
        yield f"  {len(each.pulls):>3} {' '.join(filter(None, [each.name, each.cause]))}"
        yield f"      {_some(each.pulls)}"
        if each.advice:
            yield f"      {each.advice}" + (f":  {each.plan_lines}" if each.plan_lines else ".")
    if len(groups) > _MOST_GROUPS:
        yield f"  and {len(groups) - _MOST_GROUPS} more, which --json lists"


def _some(numbers: Sequence[int]) -> str:
    return name_some([f"#{each}" for each in numbers], _MOST_NUMBERS, quote=str)
