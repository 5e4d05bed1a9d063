"""What a quarantine would do: which recent failures it matches, and which commits stay red."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from presubmit_guard.insights.history import PastFailure
from presubmit_guard.present.reason import reason
from presubmit_guard.present.words import explain, with_count
from presubmit_guard.rules.model.guard import PresubmitGuard, Verdict
from presubmit_guard.rules.reasons.matching import matching_line
from presubmit_guard.rules.text import cut, normal

MOST_FAILURES = 20
MOST_COMMITS = 50
_REASON_BYTES = 2000


class Match(StrEnum):
    MATCHES = "matches"
    DOES_NOT_MATCH = "does_not_match"
    NO_EXCERPT = "no_excerpt"


class RecentFailure(Struct, frozen=True, kw_only=True):
    """`url` is that of its log. `match` is null if the quarantine has no pattern, and `line` is the
    line of the excerpt on which the match begins."""

    sha: str
    post_merge: bool
    time: int
    url: str | None
    excerpt: str | None
    match: Match | None
    line: str | None


class RecentFailures(Struct, frozen=True, kw_only=True):
    """The job's newest failures, newest first. `left_out` says what the list lacks, if anything."""

    failures: Sequence[RecentFailure] = ()
    left_out: str | None = None


class RedCommit(Struct, frozen=True, kw_only=True):
    sha: str
    pr_num: int
    reason: str  # The guard's, as it would be under the quarantine.


class StillRed(Struct, frozen=True, kw_only=True):
    """Of the open commits on which the job is failing, those that would still not pass.

    `failing` counts the open commits, and is null if they could not be read. `checked` of them were
    judged in time, and `red` of those would not pass. `commits` has the first red ones, newest pull
    request first. `left_out` says what the list lacks, if anything.
    """

    failing: int | None = None
    checked: int = 0
    red: int = 0
    commits: Sequence[RedCommit] = ()
    left_out: str | None = None


FAILURES_UNKNOWN = RecentFailures(left_out="The search for them failed or took too long.")
COMMITS_UNKNOWN = StillRed(left_out="The search for them failed or took too long.")
MATCH_WORDS = {
    Match.MATCHES: "matches",
    Match.DOES_NOT_MATCH: "does not match",
    Match.NO_EXCERPT: "has no excerpt",
}


def recent_failures(
    found: Sequence[PastFailure], has_more: bool, pattern: str | None
) -> RecentFailures:
    return RecentFailures(
        failures=[_recent_failure(each, pattern) for each in found],
        left_out="Older failures are left out." if has_more else None,
    )


def _recent_failure(failure: PastFailure, pattern: str | None) -> RecentFailure:
    details = failure.entry.for_a_reader(with_logs=True).details
    match, line = Match.NO_EXCERPT if pattern else None, None
    if pattern and details.summary:
        line = matching_line(pattern, details.summary)
        match = Match.DOES_NOT_MATCH if line is None else Match.MATCHES
    return RecentFailure(
        sha=failure.sha,
        post_merge=failure.is_post_merge,
        time=failure.time,
        url=details.url,
        excerpt=details.summary or None,
        match=match,
        line=line,
    )


def red_commit(guard: PresubmitGuard, job_name: str) -> RedCommit | None:
    """None if it passes, or only awaits jobs. `guard` has been folded with the quarantine."""
    if guard.verdict is not Verdict.FAILED and not guard.failed_jobs:
        return None
    text = cut(reason(guard), _REASON_BYTES)
    # A reason gives only the first few notes, and the quarantined job's must not be missing.
    for name, job in guard.required_jobs():
        if job.shown_note and normal(name) == job_name and explain(job.shown_note) not in text:
            text += f' "{name}" {explain(job.shown_note)}.'
    return RedCommit(sha=guard.commit.sha, pr_num=guard.plan.pr or 0, reason=text)


def still_red(failing: int, judged: Sequence[RedCommit | None]) -> StillRed:
    red = sorted(filter(None, judged), key=lambda each: (-each.pr_num, each.sha))
    left_out = []
    if len(red) > MOST_COMMITS:
        left_out.append(f"Only {MOST_COMMITS} of the {len(red)} are listed.")
    if unchecked := failing - len(judged):
        left_out.append(f"{with_count(unchecked, 'commit')} could not be checked in time.")
    return StillRed(
        failing=failing,
        checked=len(judged),
        red=len(red),
        commits=red[:MOST_COMMITS],
        left_out=" ".join(left_out) or None,
    )


def failures_headline(recent: RecentFailures) -> str:
    found = [each.match for each in recent.failures]
    if recent.left_out == FAILURES_UNKNOWN.left_out:
        return "The job's recent failures are not known."
    if not found:
        return "No recent failure of this job was found."
    failures = with_count(len(found), "recent failure")
    if None in found:
        return f"Without a pattern, it excuses any failure. The job has {failures}."
    return f"The pattern matches {found.count(Match.MATCHES)} of {failures}."


def commits_headline(still: StillRed) -> str:
    if still.failing is None:
        return "Which open commits stay red is not known."
    if not still.failing:
        return "The job is failing on no open commit."
    if not still.checked:
        return f"The job is failing on {with_count(still.failing, 'open commit')}."
    checked = "" if still.checked == still.failing else f" of the {still.checked} checked"
    return (
        f"The job is failing on {with_count(still.failing, 'open commit')}. "
        f"This quarantine leaves {still.red or 'none'}{checked} red."
    )
