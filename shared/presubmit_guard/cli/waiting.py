"""Waiting for a guard's verdict, with its progress on the terminal."""

from collections.abc import Iterator
from time import monotonic, sleep
from typing import Any

from rich.live import Live
from rich.text import Text

from presubmit_guard.cli.session import Session
from presubmit_guard.cli.status import headline, read_guard, stage_bars
from presubmit_guard.cli.terminal import console, plain
from presubmit_guard.errors import NoGuard, Unavailable

_POLL_S = 2


def wait_for_verdict(session: Session, timeout_s: float, plan_timeout_s: float) -> Any:
    """The guard once it has settled or is obsolete, or as it stood when time ran out."""
    out = console(stderr=True)
    session.timeout_s, session.retries = min(max(timeout_s, 2), 15), 0  # The loop retries.
    guard, head, last_line = None, "", ""
    with Live(console=out, transient=True, auto_refresh=False) as live:
        for guard, is_last in _polls(session, timeout_s, plan_timeout_s):
            if guard and head not in ("", guard["head_sha"]):
                out.print(f"Following a new push: {guard['head_sha'][:10]}.")
            if is_last:
                break
            head, line = guard["head_sha"] if guard else head, _progress(guard)
            if out.is_terminal:
                stages = map(plain, stage_bars(guard)) if guard else ()
                live.update(Text("\n".join([line, *stages])), refresh=True)
            elif line != last_line:
                out.print(last_line := line)
    return guard


def _polls(session: Session, timeout_s: float, plan_timeout_s: float) -> Iterator[tuple[Any, bool]]:
    """The guard at each poll, or None while there is none, and whether the wait is over."""
    started = last_live = monotonic()
    guard = None
    while True:
        try:
            guard = read_guard(session)
            last_live = last_live if guard["obsolete"] else monotonic()
        except (NoGuard, Unavailable) as error:
            if isinstance(error, NoGuard) or (guard and guard["obsolete"]):
                guard = None  # It is not the head's, so its verdict is no answer.
            patience_s = min(timeout_s, last_live - started + plan_timeout_s)
            if guard is None and monotonic() >= started + patience_s:
                error.add_note(f"Gave up after {round(patience_s, 1):g} s.")
                raise
        left_s = started + timeout_s - monotonic()
        is_over = bool(guard and (guard["verdict"] != "pending" or guard["obsolete"]))
        # A push can make a pull request's head obsolete before the next one has its guard.
        if session.pr and guard and guard["obsolete"]:
            left_s, is_over = min(left_s, last_live + plan_timeout_s - monotonic()), False
        yield guard, is_over or bool(guard and left_s <= 0)
        sleep(max(min(_POLL_S, left_s), 0))


def _progress(guard: Any) -> str:
    if not guard:
        return "Waiting for the commit's guard."
    if guard["obsolete"]:
        return "The pull request was closed or pushed to. Waiting for a new commit's guard."
    return plain(headline(guard))
