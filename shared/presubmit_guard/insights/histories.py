"""Reading the executions of some jobs, with their details."""

from collections.abc import Sequence

from presubmit_guard.insights.history import Entry, history
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.run import readings
from presubmit_guard.storage.records import Records, records_of


class Histories:
    def __init__(self, records: Records) -> None:
        self._records = records

    def read(self, commit: Commit, names: Sequence[str]) -> dict[str, list[Entry]]:
        may_be_in_a_run = any(any(readings(name)) for name in names)
        runs = self._records.runs(commit) if may_be_in_a_run else []
        blanks = {name: records_of([name], runs) for name in names}
        stored = self._records.read(commit, [each for of in blanks.values() for each in of])
        found = {each.value.key: each.value for each in stored}
        return {name: history((found[b.key] for b in of), runs) for name, of in blanks.items()}
