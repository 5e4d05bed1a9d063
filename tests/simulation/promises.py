"""What every seed promises of each guard's writes and events, whichever CI system it has."""

ANNOUNCED = {"passed": "guard.passed", "failed": "guard.failed", "pending": "guard.reopened"}


class Violation(BaseException):
    """Not an `Exception`, so that nothing in the product can swallow it."""


def check(holds, promise, complaint):
    """`promise` is the number of one in docs/promises.md, or a word for one made of GitHub."""
    if not holds:
        raise Violation(f"promise {promise}: {complaint}")


class Ledger:
    """One commit's guard as it was last written, and the events that were delivered for it."""

    def __init__(self):
        self.guard = None
        self._verdicts = []
        self._events = {}

    def written(self, guard):
        before, self.guard = self.guard, guard
        if guard.verdict != (before.verdict if before else "pending"):
            self._verdicts.append(guard.verdict.value)
        if before:
            check(guard.sequence >= before.sequence, 4, "a transition was unwritten")
            is_newer = guard.revision_sum >= before.revision_sum
            check(is_newer, 1, "an older snapshot replaced a newer")

    def delivered(self, event):
        check(self._events.setdefault(event["id"], event) == event, 4, "one id for two events")

    def further_attempts(self):
        """The name and attempt of each that was asked for after its stage had started."""
        events = (each for each in self._events.values() if each["type"] == "jobs.requested")
        jobs = (job for event in events for job in event["jobs"])
        return [(job["name"], job["attempt"]) for job in jobs if job["attempt"] > 1]

    def check_all_were_delivered(self):
        sequences = sorted(event["sequence"] for event in self._events.values())
        recorded = list(range(1, self.guard.sequence + 1))
        check(sequences == recorded, 4, f"only {sequences} were delivered")

    def check_at_rest(self, may_ask_again=False):
        """`may_ask_again` is for a commit with a new base, whose attempts start again."""
        self.check_all_were_delivered()
        events = sorted(self._events.values(), key=lambda event: event["sequence"])
        announced = [event["type"] for event in events if event["type"].startswith("guard.")]
        expected = [ANNOUNCED[each] for each in self._verdicts]
        check(announced == expected, 4, "verdicts and events differ")
        started = [event["stage"] for event in events if event["type"] == "stage.started"]
        check(len(started) == len(set(started)), 4, "a stage was started twice")
        asked = [(job["name"], job["attempt"]) for event in events for job in event.get("jobs", ())]
        is_once = may_ask_again or len(asked) == len(set(asked))
        check(is_once, 4, f"an attempt was requested twice: {asked}")


class QuarantineLedger:
    """The repository's quarantines as they were last written, and their events."""

    def __init__(self):
        self.sequence = 0
        self._events = {}

    def delivered(self, event):
        check(self._events.setdefault(event["id"], event) == event, 4, "one id for two events")

    def check_at_rest(self):
        sequences = sorted(event["sequence"] for event in self._events.values())
        recorded = list(range(1, self.sequence + 1))
        check(sequences == recorded, 4, f"of quarantines, only {sequences} were delivered")


def colour(may_be_green):
    """How a seed ended, by its oracle."""
    return "either" if len(may_be_green) > 1 else "green" if True in may_be_green else "red"
