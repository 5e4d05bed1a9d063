"""Following a repository's sync, and putting its state into words."""

import time
from datetime import UTC, datetime
from typing import Any

from presubmit_guard.cli.session import Session
from presubmit_guard.cli.terminal import warn
from presubmit_guard.rules.text import name_some

_POLL_S = 0.2, 5  # The first wait, and the longest.
_MOST_NAMED = 20


def follow(session: Session, sync: Any) -> Any:
    """Until it has finished, with a line on stderr for each change."""
    shown, wait_s = None, _POLL_S[0]
    while sync["state"] != "finished":
        if shown is None:
            warn("The service does the work, so Ctrl-C stops only the waiting.")
        if (lines := describe(sync)) != shown:
            warn(*lines)
        time.sleep(wait_s)
        shown, wait_s = lines, min(wait_s * 1.5, _POLL_S[1])
        sync = session.client.get("get-sync", repo=session.repository)
    return sync


def describe(sync: Any) -> list[str]:
    judged, failed = sync["judged"], sync["failed"]
    total = judged + len(failed) + sync["left"]
    if sync["state"] == "listing":
        line = "Listing the open pull requests and merge groups."
    elif total:
        line = f"Judged {judged:,} of {total:,} pull requests and merge groups."
    else:
        line = "Nothing was judged." if sync["problem"] else "No pull request is open."
    if sync["resumes_at"]:
        resumes = datetime.fromtimestamp(sync["resumes_at"] / 1000, UTC)
        why = "" if sync["problem"] else ", to stay within GitHub's rate limits"
        line += f" Paused until {resumes:%H:%M} UTC{why}."
    names = [f"#{id}" if isinstance(id, int) else id for id in failed]
    not_judged = failed and f"Not judged: {name_some(names, _MOST_NAMED, quote=str)}."
    return [each for each in (line, not_judged, sync["problem"]) if each]
