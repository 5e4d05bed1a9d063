"""The one check run of a commit, kept at its guard's current verdict.

GitHub goes by the newest run of a name, and a completed run cannot be reopened. So once a run may
have been given a conclusion it never gets a different one: any other verdict goes on a new run.
A slow `success` then lands on a run that no longer counts.

A record in Firestore holds the run and a lease, and is written before each call to GitHub.
"""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from presubmit_guard import log
from presubmit_guard.clock import Clock
from presubmit_guard.errors import LostRace
from presubmit_guard.insights.hints import Hints
from presubmit_guard.integrations.github.client import GitHubClient, GitHubError
from presubmit_guard.integrations.github.others import check_runs
from presubmit_guard.integrations.github.payloads import (
    ACCEPT_BUTTON,
    RERUN_BUTTON,
    CheckRun,
    CheckRuns,
    queue_name,
    unguarded_name,
)
from presubmit_guard.integrations.github.summary import summary
from presubmit_guard.present.reason import title
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.guard import PresubmitGuard, Verdict
from presubmit_guard.rules.text import digest
from presubmit_guard.settings import Settings
from presubmit_guard.storage.checks import CheckRecord, Checks
from presubmit_guard.storage.store import Versioned

LEASE_MS = 45_000  # Longer than the calls made under it can take.
_ERASED = {"title": "Erased", "summary": "An admin has erased a log's excerpt that this showed."}
_ACCEPT = {
    "label": "Accept gate change",
    "description": "For maintainers and admins",
    "identifier": ACCEPT_BUTTON,
}
_RERUN = {
    "label": "Re-run failed",
    "description": "Run the failed jobs again",
    "identifier": RERUN_BUTTON,
}
_UNPLANNED = {
    "title": "Waiting for a plan",
    "summary": "The service has no plan for this commit, as after a restore. Run its CI again.",
}


class Check:
    def __init__(
        self,
        client: GitHubClient,
        checks: Checks,
        hints: Hints,
        settings: Settings,
        clock: Clock,
    ) -> None:
        self._client = client
        self._checks = checks
        self._hints = hints
        self._name = settings.github_check_name
        self._app_id = settings.github_app_id or 0
        self._page_url = settings.page_url
        self._clock = clock

    def show(self, commit: Commit, current: Callable[[], PresubmitGuard]) -> int | None:
        """Returns when to try again, unless the check is current or awaits a poll."""
        stored = self._checks.read(commit)
        guard = current()  # After the record, so it is at least as new as whatever the check shows.
        old, now = stored.value, self._clock.now_ms()
        milestone = _milestone(guard)
        if old.shown == milestone or not _may_be_shown(guard, old):
            return None
        if now < old.busy_until:
            return old.busy_until

        conclusion, renamed = _conclusion(guard, old), old.is_unguarded != guard.is_unguarded
        if guard.is_obsolete and conclusion == "success" and old.shown and not renamed:
            return None
        run_id = old.run_id if old.conclusion in (None, conclusion) and not renamed else None
        if run_id and conclusion is None:  # Only the words of a check in progress would change.
            self._client.require_spare_calls(commit.repo)
        if old.shown and old.shown.startswith(digest(guard.milestone)):  # Only excerpts are new.
            self._client.require_spare_writes(commit.repo)
        record = replace(
            old, run_id=run_id, conclusion=conclusion, shown=None, busy_until=now + LEASE_MS
        )
        if stored.version is None:
            record = replace(record, is_unguarded=guard.is_unguarded)
        try:
            stored = self._checks.write(commit, record, stored.version)
        except LostRace:
            return now + LEASE_MS
        try:
            if _milestone(current()) != milestone:
                # Before the lease was taken, another round may have found nothing to show.
                self._checks.write(commit, old, stored.version)
                return now
            return self._send(guard, stored, milestone)
        except LostRace:
            # This outlived its lease, so what it sent may have landed on top of newer news.
            latest = self._checks.read(commit)
            self._checks.write(commit, CheckRecord(is_unguarded=guard.is_unguarded), latest.version)
            return now

    def audit(self, guard: PresubmitGuard) -> None:
        """A record from a backup may name a run that is no longer the newest, or has ended since.
        It then forgets its run, so the verdict goes on a new one."""
        commit, stored = guard.commit, self._checks.read(guard.commit)
        record = stored.value
        if record.run_id is None and guard.is_planned:
            return
        listed = self._client.get(
            commit.repo,
            f"commits/{commit.sha}/check-runs",
            CheckRuns,
            check_name=self._name_for(record.is_unguarded),
            app_id=self._app_id,
        )
        newest = max(listed.check_runs, key=lambda run: run.id, default=None)
        run_id, conclusion = (newest.id, newest.conclusion) if newest else (None, None)
        if conclusion == "success" and not guard.is_planned:
            # No guard would take this green back if a re-run failed.
            waiting = {"status": "in_progress", "output": _UNPLANNED}
            new = self._identity(commit, record.is_unguarded) | waiting
            self._client.send(commit.repo, "POST", "check-runs", new)
        if (run_id, conclusion) != (record.run_id, record.conclusion):
            forgotten = replace(record, run_id=None, conclusion=conclusion, shown=None)
            self._checks.write(commit, forgotten, stored.version)

    def _send(
        self, guard: PresubmitGuard, stored: Versioned[CheckRecord], milestone: str
    ) -> int | None:
        commit, record, content = guard.commit, stored.value, self._content(guard)
        try:
            if record.is_unguarded != guard.is_unguarded:
                self._retire(commit, record.is_unguarded)
                record = replace(record, is_unguarded=guard.is_unguarded)
                stored = self._checks.write(commit, record, stored.version)
            if is_new := record.run_id is None:
                # Never created green: only a writer that still holds the lease may conclude it.
                new = (
                    content
                    | self._identity(commit, record.is_unguarded)
                    | {"status": "in_progress"}
                )
                created = self._client.send(commit.repo, "POST", "check-runs", new)
                record = replace(record, run_id=created["id"])
                stored = self._checks.write(commit, record, stored.version)
            if record.conclusion:
                content |= {"status": "completed", "conclusion": record.conclusion}
            if record.conclusion or not is_new:
                self._client.send(commit.repo, "PATCH", f"check-runs/{record.run_id}", content)
            if guard.queued_head and guard.verdict is not Verdict.PENDING:
                self._tell_its_pull_request(guard, guard.queued_head, content)
        except GitHubError as error:
            log.warning("github.failed", commit, cause=error)
            run_id = None if error.status == 404 else record.run_id
            failed = replace(record, run_id=run_id, busy_until=error.next_try)
            self._checks.write(commit, failed, stored.version)
            # A refusal, such as of an unknown commit, is tried again ever more rarely.
            age_ms = self._clock.now_ms() - guard.updated
            return error.next_try + (age_ms if error.status in (403, 422) else 0)
        self._checks.write(commit, replace(record, shown=milestone, busy_until=0), stored.version)
        log.info("github.check_written", commit, verdict=guard.verdict)
        return None

    def blank(self, guard: PresubmitGuard) -> None:
        """Any run may show an excerpt that has been erased. The newest is then to be shown anew."""
        commit = guard.commit
        runs = self._own_runs(commit.repo, commit.sha)
        if guard.queued_head:
            runs += self._queue_runs(commit.repo, guard.queued_head, of_group=commit.sha)
        for run in runs:
            self._client.send(commit.repo, "PATCH", f"check-runs/{run.id}", {"output": _ERASED})
        stored = self._checks.read(commit)
        self._checks.write(commit, replace(stored.value, shown=None), stored.version)

    def _tell_its_pull_request(
        self, group: PresubmitGuard, head: str, content: Mapping[str, Any]
    ) -> None:
        """The queue's own commit is hard to find once the entry has left. A pass is told only after
        a failure, which may have been that of an entry ahead."""
        repo, has_passed = group.commit.repo, group.verdict is Verdict.PASSED
        runs = self._queue_runs(repo, head)
        if has_passed and not runs:
            return
        output = content["output"]
        title = f"{'Passed' if has_passed else 'Failed'} in the merge queue: {output['title']}"
        told = {**content, "output": output | {"title": title}, "actions": []}
        told |= {"status": "completed", "conclusion": "neutral"}
        if own := next((each for each in runs if each.external_id == group.commit.sha), None):
            self._client.send(repo, "PATCH", f"check-runs/{own.id}", told)
        else:
            told |= {"name": queue_name(self._name), "head_sha": head}
            self._client.send(repo, "POST", "check-runs", told | {"external_id": group.commit.sha})

    def _queue_runs(self, repo: str, head: str, of_group: str | None = None) -> list[CheckRun]:
        runs = self._own_runs(repo, head, check_name=queue_name(self._name))
        return [each for each in runs if of_group in (None, each.external_id)]

    def _own_runs(self, repo: str, sha: str, **query: str) -> list[CheckRun]:
        return list(check_runs(self._client, Commit(repo, sha), app_id=str(self._app_id), **query))

    def _retire(self, commit: Commit, is_unguarded: bool) -> None:
        """End the check under the name that it had. `neutral` would let a merge through."""
        text = f"The pull request has another base now. See {self._name_for(not is_unguarded)}."
        ended: dict[str, object] = {
            "status": "completed",
            "conclusion": "neutral" if is_unguarded else "cancelled",
            "output": {"title": "No longer applies", "summary": text},
            "actions": [],
        }
        self._client.send(
            commit.repo, "POST", "check-runs", self._identity(commit, is_unguarded) | ended
        )

    def _identity(self, commit: Commit, is_unguarded: bool) -> dict[str, object]:
        return {"name": self._name_for(is_unguarded), "head_sha": commit.sha}

    def _name_for(self, is_unguarded: bool) -> str:
        return unguarded_name(self._name) if is_unguarded else self._name

    def _content(self, guard: PresubmitGuard) -> dict[str, object]:
        page = self._page_url(guard.commit)
        output = {"title": title(guard), "summary": summary(guard, page, self._hints.of(guard))}
        link = {"details_url": page} if page else {}
        return {"output": output, "actions": _buttons(guard), **link}


def _may_be_shown(guard: PresubmitGuard, old: CheckRecord) -> bool:
    """A verdict waits for a poll to confirm it, unless it takes a green check back."""
    takes_back = old.conclusion == "success" and guard.verdict is Verdict.FAILED
    return guard.is_planned and (guard.is_confirmed or takes_back)


def _conclusion(guard: PresubmitGuard, old: CheckRecord) -> str | None:
    """The check's conclusion, or None while it is in progress. An obsolete commit may yet be
    proposed to another base, so it keeps a green check but never gains one."""
    if guard.needs_a_decision:
        return "action_required"
    if guard.verdict is Verdict.FAILED:
        return "failure"
    if guard.verdict is Verdict.PASSED and (old.conclusion == "success" or not guard.is_obsolete):
        return "success"
    return "cancelled" if guard.is_obsolete else None


def _buttons(guard: PresubmitGuard) -> list[dict[str, str]]:
    if guard.is_obsolete:
        return []
    if guard.plan.unaccepted:
        return [_ACCEPT]
    return [_RERUN] if guard.failed_jobs else []


def _milestone(guard: PresubmitGuard) -> str:
    return digest(guard.milestone) + (digest(guard.logs_read) if guard.logs_read else "")
