"""Showing a guard."""

from collections.abc import Iterator
from typing import Any

from presubmit_guard.cli.session import Session
from presubmit_guard.errors import NoGuard
from presubmit_guard.parsing import parse_text
from presubmit_guard.present.sections import Line, Section, sections
from presubmit_guard.present.view import GuardView

_MOST_LISTED = 20
_BAR = 24


def read_guard(session: Session) -> Any:
    guard = session.get("get-presubmit-guard")
    if guard["post_merge"]:
        cause = "it has not been planned. `presubmit-guard tasks` lists its post-merge tasks"
        raise NoGuard("sha", f"{session.repository} has no guard for {guard['head_sha']}; {cause}")
    return guard


def show(session: Session, guard: Any) -> None:
    page = session.page(guard["head_sha"])
    session.answer(guard, *describe(guard, page), page)


def describe(guard: Any, page: str | None = None) -> Iterator[str]:
    yield headline(guard)
    yield from stage_bars(guard)
    view = parse_text(guard, GuardView, "the service's answer")
    unplanned = [Line(name) for name in view.unplanned_jobs if name not in view.not_counted]
    for section in *sections(view, str, page), Section("Reported but not planned", unplanned):
        if section.lines:
            yield f"{section.heading} ({len(section.lines)}):"
        for line in section.lines[:_MOST_LISTED]:
            yield f"  - {line.with_log(str)}"
            yield from (f"      | {each}" for each in line.excerpt)
            yield from (f"      {each}" for each in line.beneath)
        if len(section.lines) > _MOST_LISTED:
            yield f"  and {len(section.lines) - _MOST_LISTED} more"


def gate_changes(guard: Any) -> Iterator[str]:
    for change in guard["gate_changes"]:
        yield from (f"  - {line}" for line in change["lines"])
        if change["unlisted"]:
            yield f"  - makes {change['unlisted']} more changes"


def headline(guard: Any) -> str:
    return f"{guard['verdict'].upper()}. {guard['reason']}"


def stage_bars(guard: Any) -> Iterator[str]:
    for stage in reversed(guard["stages"]):
        total = len(stage["jobs"])
        done = sum(status not in ("New", "In Progress") for status in stage["jobs"].values())
        bar = ("#" * (_BAR * done // max(total, 1))).ljust(_BAR, ".")
        yield f"  [{bar}] {done:>4}/{total:<4} {stage['state']:<8} {stage['name']}"
