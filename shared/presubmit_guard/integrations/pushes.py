"""CI systems that publish their builds to Pub/Sub, which pushes them to the API."""

from collections.abc import Callable, Mapping

from presubmit_guard import log
from presubmit_guard.errors import BadInput, TooLarge
from presubmit_guard.integrations.system import CiSystem, Delivery, Ignored, JobReport, Parsed
from presubmit_guard.parsing import parse_json
from presubmit_guard.rules.model.status import Status
from presubmit_guard.storage.bus import Push
from presubmit_guard.tasks.task import TaskReport

Translate = Callable[[bytes, str | None], JobReport | TaskReport]
"""Takes the data and the default repository. Raises `BadInput` for a message that is not ours."""


class PushSystem(CiSystem):
    def __init__(self, translations: Mapping[str, Translate], default_repo: str | None) -> None:
        self.paths = tuple(translations)
        self._translations = translations
        self._default_repo = default_repo

    def parse(self, delivery: Delivery) -> Parsed:
        try:
            data = parse_json(delivery.body(), Push).message.data
            return self._translations[delivery.path](data, self._default_repo)
        except (BadInput, TooLarge) as error:
            log.info("push.ignored", path=delivery.path, cause=error)
            return Ignored(str(error))  # Sending it again would not help.


def status_of(word: str, statuses: Mapping[str, Status]) -> Status:
    if word not in statuses:
        raise BadInput("status", f"{word[:40]!r} says nothing of how the build stands")
    return statuses[word]
