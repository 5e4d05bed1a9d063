"""The words for how one job stands."""

from collections.abc import Callable

from presubmit_guard.insights.hint import HintKind
from presubmit_guard.rules.model.note import Note, Why
from presubmit_guard.rules.model.plan import GateChange, JobRule
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.reasons.sameness import Sameness
from presubmit_guard.tasks.task import Fault

Quote = Callable[[str], str]
"""Marks a user's text, such as a job's name, so that it stays text wherever it is shown."""

IN_QUOTES: Quote = '"{}"'.format
STATES = {
    JobState.FAILED: "failed",
    JobState.TIMED_OUT: "timed out",
    JobState.NEVER_STARTED: "never started",
}
SKIPPED = "was skipped, which passes only with allow_skip"
HINTS = {
    HintKind.BROKEN_ON_BASE: "Broken on the base",
    HintKind.MENDED_ON_BASE: "Mended on the base",
    HintKind.FLAKY: "Flaky",
}
# Each follows a task's name.
FAULTS = {
    Fault.TIMED_OUT: "reached its timeout-minutes",
    Fault.CANCELLED: "was cancelled while it ran, and not for a later push",
    Fault.NO_RUNNER: "got no runner",
    Fault.RUN_FAILED: "failed with no failed job, as a workflow file with a mistake does",
}
SAMENESS = {
    Sameness.SAME: "This is the same failure.",
    Sameness.DIFFERENT: "But this is a different failure.",
    Sameness.UNKNOWN: "Whether this is the same failure is unknown.",
}

# Each follows a job's name. `{}` stands for the note's detail.
_NOTES = {
    Why.APPROVAL: "awaits approval of its run, for up to 30 days",
    Why.TIMEOUT_MINUTES: "reached its timeout-minutes",
    Why.DISPLACED: "was cancelled for another run, which may not have tested it: re-run it",
    Why.ECHO: "only repeats that {} did not pass",
    Why.FAIL_FAST: "was kept from running by fail-fast, when {} failed",
    Why.NEVER_RAN: "never ran, as no runner took it or its run ended first: re-run it",
    Why.BLOCKED: "was skipped, which the failure of {} may have caused",
    Why.NOT_CREATED: "was never created, so correct its name in the plan. Its run created {}",
    Why.OTHER_BASE: "keeps its result, as the later run may have used another base's workflow: "
    "push again, or re-run the first",
    Why.OTHER_LANE: "did not pass in the lane {}, which a pass elsewhere does not clear",
    Why.REFUSED: "could not be run again: {}",
    Why.RUN_FAILED: "has a run that failed with no failed job: see the run's own page",
    Why.SKIPPED_SINCE: "was skipped since, which clears its failure only with skip_clears",
    Why.TAKEN_BACK: "had an override, which was taken back by {}",
    Why.NO_LOG: "has no log yet, which a pattern needs in order to retry or excuse it",
    Why.NO_MATCH: "is in quarantine, but only for failures that match a pattern, and this does "
    "not, or an earlier one did not",
    Why.NO_RETRY_LEFT: "was not retried, as the commit has spent its retry_budget",
    Why.CHANGES_EXCEPTED: "is in quarantine, but not for this change, which touches a path that "
    "the quarantine leaves out",
    Why.CHANGES_UNKNOWN: "is in quarantine, but that needs the list of changed files, which is too "
    "long or was not sent with the plan",
    Why.CHANGES_WORKFLOW: "is in quarantine, but not for this change, which touches its workflow",
    Why.NEVER_QUARANTINE: "is in quarantine, but the plan gives it never_quarantine",
    Why.CONFLICT: "never started, as the pull request has a merge conflict: resolve it",
    Why.DISABLED: "never started, as it is disabled: enable it, or leave it out of the plan",
    Why.DRAFT: "waits while the pull request is a draft: mark it ready for review",
    Why.DRAFT_SKIPPED_A_JOB: "must run again, as its last run skipped what a draft skips: "
    "close and reopen the pull request, or add ready_for_review to its trigger",
    Why.EARLIER_BASE: "must run again, as the pull request was retargeted or opened anew since its "
    "run: close and reopen it",
    Why.FAILED_BEFORE_PUSH: "failed before the last push, and a push does not start it: {}",
    Why.JOINED_STACK: "never started, as the pull request joined its stack after the last push: "
    "close and reopen it, or push again",
    Why.TWO_BASES: "needs a run for each base that this commit is proposed to: close and reopen "
    "the pull request",
    Why.NO_CHECK: "never came from the App {}: check its name, and that App's slug",
    Why.NO_STATUS: "never came: check its name, and the App's Commit statuses permission",
    Why.NOT_STARTED: "never started, perhaps as GITHUB_TOKEN made the push: close and reopen, or "
    "push again",
    Why.NOT_TESTED: "is needed, and none runs for this commit, so it is not tested: add a trigger, "
    "or override this",
    Why.POSSIBLE: "may start",
    Why.RAN_AS_DRAFT: "must run again, as it has run only for the draft: close and reopen the pull "
    "request, or push",
    Why.RETARGETED: "never started, as the pull request was retargeted: close and reopen it",
    Why.SKIP_CI: "never started, as the commit says [skip ci]: push one that does not",
    Why.SKIPPED_AS_DRAFT: "must really run, as the draft skipped every job: push again, or add "
    "ready_for_review to a trigger",
    Why.SKIPPED_FOR_EVENT: "must run again, as only an event such as a label started it, and that "
    "skips some jobs: push, or close and reopen the pull request",
    Why.UNREADABLE: "did not run, so the change is not tested: {}. Mend that, or override this",
    Why.UNTESTED: "did not run for files that it is meant for, so the change is not tested: start "
    "it by a push, or override this",
}


_WITHOUT_DETAIL = {
    Why.BLOCKED: "its run",
    Why.ECHO: "a job that it needs",
    Why.FAIL_FAST: "another leg",
    Why.NO_CHECK: "in the plan",
    Why.NOT_CREATED: "nothing like it",
    Why.OTHER_LANE: "that failed",
    Why.REFUSED: "refused",
    Why.TAKEN_BACK: "an admin",
    Why.UNREADABLE: "its file cannot be read",
}


_HOW_TO_START = {
    "edited": "edit the pull request's title or text",
    "labeled": "add a label",
    "ready_for_review": "mark the pull request as a draft, and then ready",
    "reopened": "close and reopen the pull request",
    "review_requested": "request a review",
    "unlabeled": "remove a label",
}


def explain(note: Note, quote: Quote = IN_QUOTES) -> str:
    detail = quote(note.detail) if note.detail else _WITHOUT_DETAIL.get(note.why)
    if note.why is Why.FAILED_BEFORE_PUSH:  # Its detail is the types of its trigger.
        ways = [_HOW_TO_START[each] for each in note.detail.split(", ") if each in _HOW_TO_START]
        detail = ", or ".join(ways) or f"it runs only on {detail or 'other events'}"
    return _NOTES[note.why].format(detail)


def fails_as_a_skip(job: JobProgress) -> bool:
    return job.state is JobState.FAILED and job.status is Status.SKIPPED and not job.note


def why(rule: JobRule, job: JobProgress) -> str:
    """A sentence for what the job's state alone does not explain, if anything."""
    if job.state is JobState.OVERRIDDEN and job.override:
        queue = ", also in the merge queue" if job.override.through_queue else ""
        by, reason = job.override.by, job.override.reason  # The guard has only the first of these.
        return f"Overridden by {by}{queue}: {reason}" if by else f"Overridden{queue}."
    if job.state is JobState.QUARANTINED and job.excuse:
        if not job.excuse.by:
            return "It failed, and a quarantine excused it."
        return f"It failed, and a quarantine by {job.excuse.by} excused it: {job.excuse.reason}"
    if job.shown_note:
        return f"It {explain(job.shown_note)}."
    if job.state.is_timeout:
        minutes = rule.wait_limit_ms(job.wait) / 60_000
        verb = "finish" if job.state is JobState.TIMED_OUT else "start"
        return f"It did not {verb} within its {minutes:g} minute{'s' * (minutes != 1)}."
    if job.awaits_a_log:
        return "It failed, and its log is awaited, since a pattern may retry or excuse it."
    if fails_as_a_skip(job):
        return f"It {SKIPPED}."
    return "Another attempt has been asked for." if job.awaits_rerun else ""


def how_it_counts(rule: JobRule, job: JobProgress) -> str:
    if rule.allow_failure:
        return "It has allow_failure, so it does not affect the verdict."
    if job.state is JobState.AWAITED:
        is_later = job.since is None
        return "Its turn has not come." if is_later else "The verdict waits for it."
    return "It counts against the verdict." if job.state.is_failure else "It counts as passed."


def describe(change: GateChange) -> str:
    return "; ".join(change.lines) + (
        f"; and makes {change.unlisted} more changes" if change.unlisted else ""
    )


def with_count(count: int, noun: str) -> str:
    """Such as "1 commit" or "3 commits"."""
    return f"{count} {noun}{'s' * (count != 1)}"


def some_jobs(count: int) -> str:
    return with_count(count, "job")
