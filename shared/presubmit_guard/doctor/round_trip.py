"""Sending a probe to each topic, and making sense of the replies that do and do not come."""

import secrets

import msgspec

from presubmit_guard.clock import Clock
from presubmit_guard.doctor.backends import cause_of
from presubmit_guard.doctor.diagnosis import (
    ASKED_OF_GITHUB,
    Check,
    Diagnosis,
    all_unknown,
    failed,
    ok,
    unknown,
)
from presubmit_guard.doctor.probes import Probe
from presubmit_guard.doctor.replies import Replies
from presubmit_guard.errors import Unavailable
from presubmit_guard.settings import Settings
from presubmit_guard.storage.bus import Bus, Message

_FIRST_PAUSE_MS, _LONGEST_PAUSE_MS = 20, 500


class RoundTrip:
    def __init__(self, settings: Settings, bus: Bus, replies: Replies, clock: Clock) -> None:
        self._settings = settings
        self._bus = bus
        self._replies = replies
        self._clock = clock

    def run(
        self, repo: str, api_plans: bool, wait_s: int, firestore: Diagnosis, redis: Diagnosis
    ) -> list[Diagnosis]:
        """Gives the topics' checks, GitHub's, and any backend that fails the update function.

        `firestore` and `redis` are as this function found them.
        """
        topics: dict[Check, str] = {"update-topic": self._settings.update_topic}
        if github_repo := repo if self._settings.uses_github(repo) else None:
            topics["github-topic"] = self._settings.github_topic
        run, found, sent = secrets.token_hex(16), [], []
        for check, topic in topics.items():
            probe = Probe(run, check, self._clock.now_ms(), github_repo, api_plans)
            try:
                self._bus.publish(topic, [Message(msgspec.json.encode(probe))])
                sent.append(probe)
            except Unavailable as error:
                found.append(_unpublished(check, topic, cause_of(error)))

        can_hear = firestore.is_ok or redis.is_ok
        ids = [each.arrival_id for each in sent] + [probe.github_id] * bool(github_repo and sent)
        replies = self._wait(ids, wait_s, firestore.is_ok) if can_hear and ids else {}
        for each in sent:
            if each.arrival_id in replies:
                found.append(ok(each.check, "a message reached the update function"))
                found += (backend for backend in replies[each.arrival_id] if not backend.is_ok)
            elif can_hear:
                found.append(_unanswered(each.check, topics[each.check], wait_s))
            else:
                found.append(unknown(each.check, "the reply needs Firestore or Redis"))
        if github_repo:
            why = "no reply from the update function, which has the App's key"
            if any(each.arrival_id in replies for each in sent):
                why = f"GitHub took more than {wait_s} s to answer"
            found += replies.get(probe.github_id) or all_unknown(ASKED_OF_GITHUB, why)
        return found

    def _wait(self, ids: list[str], wait_s: int, ask_firestore: bool) -> dict[str, list[Diagnosis]]:
        give_up_at, pause_ms = self._clock.now_ms() + wait_s * 1000, _FIRST_PAUSE_MS
        replies: dict[str, list[Diagnosis]] = {}
        while self._clock.now_ms() < give_up_at and (due := [i for i in ids if i not in replies]):
            self._clock.sleep_ms(pause_ms)
            pause_ms = min(2 * pause_ms, _LONGEST_PAUSE_MS)
            replies |= self._replies.read(due, ask_firestore=ask_firestore)
        return replies


def _unpublished(check: Check, topic: str, cause: str) -> Diagnosis:
    return failed(
        check,
        f"the HTTP function cannot publish to {topic} ({cause})",
        "Run `terraform apply`, which makes the topic and grants roles/pubsub.publisher on it.",
    )


def _unanswered(check: Check, topic: str, wait_s: int) -> Diagnosis:
    return failed(
        check,
        f"a message to {topic} got no reply in {wait_s} s",
        "Read the update function's log. `message.failed` or `doctor.failed` gives the cause.",
        "If it shows no request, or 403s, run `terraform apply` to restore the subscription and",
        "its grant. If it is only busy, see Backlog in docs/operating.md.",
    )
