"""The demo's last part: a pull request with three failures, of which only one is its own.

CI is played through the API. What people do is done with the real commands, and the demo fails
unless they print what the story says.
"""

import io
import secrets
import shlex
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from typing import Any

import click
from rich.console import Console

from presubmit_guard.cli.client import Client
from presubmit_guard.cli.commands.guard import status, wait
from presubmit_guard.cli.commands.repository import quarantine, tree
from presubmit_guard.errors import GuardError
from presubmit_guard.local.stack import Stack
from presubmit_guard.rules.model.commit import Commit

_REPO, _PR = "demo/shop", 42
_BROKEN, _FLAKY, _OWN = "e2e checkout", "android", "unit"
_JOBS = "lint", _OWN, _FLAKY, _BROKEN
_MERGED = (
    ("ana", "Add gift cards", "success"),
    ("ben", "Upgrade the payments library", "failure"),
    ("cho", "Reword the help page", "failure"),
)
_PATIENCE_S = 60


class Triage:
    def __init__(self, out: Console, stack: Stack) -> None:
        self._out = out
        self._stack = stack
        self._client = Client(stack.url, retries=2)

    def play(self) -> Commit:
        """Returns the commit on which the pull request passed."""
        for pr in _PR - 2, _PR - 1:
            self._report(self._push(pr, _FLAKY), {_FLAKY: "success"}, attempt=2)
        culprit = self._merge_into_main()
        first = self._push(_PR, _BROKEN, _FLAKY, _OWN)
        self._until("the results", lambda: self._guard(first)["verdict"] == "failed")
        self._until("the hints", lambda: len(self._guard(first)["hints"]) >= 2)

        self._say(f"Pull request {_PR} has three failures. Which is its own?")
        self._run(
            status,
            ["--pr", str(_PR)],
            f"Failed (3):\n  - {_OWN} failed\n  - {_FLAKY} failed\n      Flaky: ",
            f"  - {_BROKEN} failed\n      Broken on the base: ",
            f"on main since {culprit.sha[:10]}\n",
        )
        self._say("The sheriff finds the commit that broke main, and quarantines two jobs.")
        self._run(tree, [], f'RED. Failing on main: "{_BROKEN}".')
        for job, reason in (_BROKEN, "Payments upgrade"), (_FLAKY, "The emulator hangs"):
            self._run(quarantine, ["--job", job, "--reason", reason], f'"{job}" is in quarantine')
        self._until("the quarantines", lambda: self._guard(first)["failed"] == [_OWN])
        self._say(f'"{_OWN}" still holds it, so its author pushes a fix. The other two fail again.')
        mended = self._push(_PR, _BROKEN, _FLAKY)
        self._run(
            wait,
            ["--pr", str(_PR), "--timeout", str(_PATIENCE_S)],
            "PASSED. ",
            "Failed in quarantine (2):",
        )
        return mended

    def _push(self, pr: int, *failing: str) -> Commit:
        """Plan a new commit of this pull request, and report all its jobs."""
        commit, stages = _new_commit(), [{"name": "test", "jobs": _JOBS}]
        self._post("plan-presubmit", commit, stages=stages, pr=pr, base="main")
        self._report(commit, {job: "failure" if job in failing else "success" for job in _JOBS})
        return commit

    def _report(self, commit: Commit, results: dict[str, str], attempt: int = 1) -> None:
        reports = [{"job_name": job, "status": s, "attempt": attempt} for job, s in results.items()]
        self._post("report-jobs", commit, reports=reports)

    def _merge_into_main(self) -> Commit:
        """Returns the first commit on which the broken job fails."""
        commits, hour_ago = [], int(time.time() - 3600) * 1000
        for minute, (author, message, result) in enumerate(_MERGED):
            commits.append(commit := _new_commit())
            self._post(
                "create-tasks",
                commit,
                tasks=[{"name": j, "status": result if j == _BROKEN else "success"} for j in _JOBS],
                branch="main",
                commit_time=hour_ago + minute * 60_000,
                author=author,
                message=message,
            )
        return commits[1]

    def _post(self, route: str, commit: Commit, **body: object) -> None:
        self._client.post(route, repo=commit.repo, sha=commit.sha, **body)

    def _guard(self, commit: Commit) -> Any:
        return self._client.get("get-presubmit-guard", repo=commit.repo, sha=commit.sha)

    def _until(self, what: str, has_happened: Callable[[], bool]) -> None:
        """Sweeps meanwhile, since that is what counts flakes."""
        give_up_at = time.monotonic() + _PATIENCE_S
        while not has_happened():
            if time.monotonic() > give_up_at:
                raise GuardError(f"{what} did not reach the guard within {_PATIENCE_S} s")
            self._stack.sweep()
            time.sleep(0.25)

    def _say(self, text: str) -> None:
        self._out.print(f"\n{text}", style="bold")

    def _run(self, command: click.Command, arguments: list[str], *expected: str) -> None:
        self._out.print(
            f"$ presubmit-guard {shlex.join([str(command.name), *arguments])}", style="cyan"
        )
        with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
            where = ["--url", self._stack.url, "--repo", _REPO]
            with command.make_context(command.name, [*arguments, *where]) as context:
                command.invoke(context)
        self._out.print(printed.getvalue(), end="")
        if missing := [text for text in expected if text not in printed.getvalue()]:
            raise GuardError(f"`{command.name}` should have printed {missing[0]!r}")


def _new_commit() -> Commit:
    return Commit(_REPO, secrets.token_hex(20))
