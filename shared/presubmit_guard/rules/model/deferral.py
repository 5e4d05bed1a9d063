"""Which Actions passes can settle nothing, and so need not wake their guard."""

from presubmit_guard.rules.model.run import RunJob
from presubmit_guard.rules.model.stored import Stored


class Deferral(Stored, frozen=True, array_like=True):
    """A stage cannot settle while any one of its jobs is awaited. So the guard watches one such job
    in each stage, and the passes of the others can wait."""

    # The attempts whose passing jobs need not wake the guard, as (run id, attempt number).
    attempts: tuple[tuple[int, int], ...] = ()
    # The jobs that must wake it even so, as (run id, the job's name in that run).
    watched: tuple[tuple[int, str], ...] = ()

    def covers(self, told: RunJob) -> bool:
        return told.key not in self.watched and all(
            each.status.always_passes and (told.run_id, each.attempt) in self.attempts
            for each in told.executions
        )


NO_DEFERRAL = Deferral()
