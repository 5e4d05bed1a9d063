"""A probe is a message that the update function replies to, which shows that its topic works.

Only that function has the App's key, so it also asks GitHub. That is a reply of its own, which
the first probe to arrive works out: a slow GitHub or one dead subscription hides nothing else.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from presubmit_guard.clock import Clock
from presubmit_guard.doctor.backends import try_firestore, try_redis
from presubmit_guard.doctor.diagnosis import ASKED_OF_GITHUB, Check, Diagnosis, all_unknown, failed
from presubmit_guard.doctor.replies import TTL_MS, Replies
from presubmit_guard.errors import CacheDown, Unavailable

AskGitHub = Callable[[str, bool], list[Diagnosis]]
"""Takes a probe's `github_repo` and `api_plans`."""


class Probe(Struct, frozen=True, tag="probe"):
    run: str  # Random, and the same on both topics.
    check: Check
    sent: int
    github_repo: str | None
    api_plans: bool

    @property
    def arrival_id(self) -> str:
        return f"{self.run}:{self.check}"

    @property
    def github_id(self) -> str:
        return f"{self.run}:github"


class Responder:
    def __init__(self, replies: Replies, ask_github: AskGitHub | None, clock: Clock) -> None:
        self._replies = replies
        self._ask_github = ask_github
        self._clock = clock

    def answer(self, probe: Probe) -> None:
        """It never refuses the message, since that would slow the whole subscription."""
        if self._clock.now_ms() > probe.sent + TTL_MS:
            return  # Nobody is waiting any more.
        firestore = try_firestore(self._replies, "update")

        def reply(id: str, found: Sequence[Diagnosis]) -> None:
            with suppress(CacheDown):
                self._replies.put_in_redis(id, found)
            if firestore.is_ok:
                with suppress(Unavailable):
                    self._replies.put_in_firestore(id, found)

        reply(probe.arrival_id, [firestore, try_redis(self._replies, "update")])
        if probe.github_repo and self._replies.claim(probe.github_id):
            ask = self._ask_github or _without_key
            reply(probe.github_id, ask(probe.github_repo, probe.api_plans))


def _without_key(repo: str, api_plans: bool) -> list[Diagnosis]:
    cure = "Set Terraform's `github_private_key`, and apply."
    return [
        failed("app", "the update function has no private key", cure),
        *all_unknown(ASKED_OF_GITHUB[1:], "the App cannot ask GitHub"),
    ]
