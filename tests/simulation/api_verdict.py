"""Whether a job passes, from the reports and commands that landed and without the product's rules.

Each answer is a set. It has both members only where the rules leave a case open.
"""

from typing import NamedTuple

ORDER = [
    "New",
    "In Progress",
    "Succeeded",
    "Neutral",
    "Skipped",
    "Cancelled",
    "Infra Failure",
    "Failed",
]
UNFINISHED, PASSES, DID_NOT_RUN = ORDER[:2], ORDER[2:4], ORDER[4:6]
FAILURES = ORDER[6:]
NO_LANE = None, None
YES, NO, EITHER = frozenset([True]), frozenset([False]), frozenset([True, False])


class Report(NamedTuple):
    job: str
    status: str
    lane: tuple = NO_LANE  # The workflow and the event.
    ref: int | str | None = None  # An attempt number or a run id.
    run_start: int | None = None
    step: int | None = None  # A later step has a higher one.
    ends_in_time: bool = False  # Whether this step ends before the next begins.


class Command(NamedTuple):
    """A re-run or an override."""

    attempt: int  # The one that it asked for, or passed.
    saw: dict  # The job's `standing` in the snapshot that it acted on.


class Job(NamedTuple):
    reports: tuple = ()  # One for each execution, in order of arrival.
    rerun: Command | None = None
    override: Command | None = None
    has_retries: bool = False  # Under some plan, now or earlier.
    excusable: frozenset = frozenset()  # The attempts that a quarantine may have excused.
    excused: frozenset = frozenset()  # And those that one must have.

    def with_report(self, sent):
        if sent.ref is None:
            standing = self.standing()
            latest = [
                r for r in self.reports if r.lane == sent.lane and (r.lane, r.ref) in standing
            ]
            ref, start = (latest[-1].ref, latest[-1].run_start) if latest else (1, None)
            sent = sent._replace(ref=ref, run_start=start)
        for at, old in enumerate(self.reports):
            if (old.lane, old.ref, old.step) == (sent.lane, sent.ref, sent.step):
                merged = old._replace(
                    status=max(old.status, sent.status, key=ORDER.index),
                    run_start=old.run_start and min(old.run_start, sent.run_start),
                )
                return self._replace(reports=(*self.reports[:at], merged, *self.reports[at + 1 :]))
        return self._replace(reports=(*self.reports, sent))

    def standing(self):
        """The status of each lane's highest numbered attempt and of its last run, by lane and ref.
        A run that was given two start times has the earlier."""
        attempts, latest = {}, {}
        for each in self.reports:
            attempts.setdefault((each.lane, each.ref), []).append(each)
        for (lane, ref), parts in attempts.items():
            place = min(part.run_start or 0 for part in parts), ref
            latest[lane, type(ref)] = max(latest.get((lane, type(ref)), place), place)
        return {(lane, ref): _status(attempts[lane, ref]) for (lane, _), (_, ref) in latest.items()}

    def may_pass(self, rule):
        standing = self.standing()
        if not standing:
            return YES if self.override else NO
        answers = [self._may_pass(rule, key, standing) for key in standing]
        return NO if NO in answers else EITHER if EITHER in answers else YES

    def _may_pass(self, rule, key, standing):
        (lane, ref), status = key, standing[key]
        is_alone = len(standing) == 1
        answer = YES if _is_fine(rule, status) else NO
        rerun, override = self.rerun, self.override
        is_repeated = rerun and isinstance(ref, int) and ref < rerun.attempt
        if answer == YES and is_repeated and rerun.saw.get(key) not in PASSES:
            # An attempt that has been asked for again no longer counts, even if it passes late.
            answer = NO if is_alone and rerun.saw.get(key, "Skipped") != "Skipped" else EITHER
        if answer == YES:
            return YES

        if key in self.excusable and not rule.never_quarantine:
            # A further attempt that has been asked for is still awaited.
            is_last = not rerun and (ref in (2, 3) or not self.has_retries)
            if key in self.excused and is_last:
                return YES
            return self._replace(excusable=())._may_pass(rule, key, standing) | YES

        if override and key in override.saw:
            return YES if len(override.saw) == 1 else self._if_it_counted(key)
        if override and isinstance(ref, int) and ref <= override.attempt:
            was_awaited = [(each, int) for each, _ in override.saw or [(NO_LANE, 1)]]
            is_plain = is_alone and all(isinstance(each, int) for _, each in override.saw)
            answer = YES if is_plain and was_awaited == [(lane, int)] else EITHER
            if answer == YES and any(_is_fine(rule, each) for each in override.saw.values()):
                answer = EITHER
        elif override and isinstance(ref, str) and (override.attempt > 1 or not override.saw):
            answer = EITHER  # It may be the run that was awaited, which had no id yet.

        copies = [s for (other, _), s in standing.items() if _is_copy(other, lane)]
        if status in DID_NOT_RUN and any(each not in DID_NOT_RUN for each in copies):
            if all(each in PASSES for each in copies):
                return YES
            answer = answer | YES
        # The other style of attempt may be the answer to a request, or to a queued report.
        was_asked_for = rerun or self.has_retries or (ref == 1 and status in UNFINISHED)
        if was_asked_for and any(other == lane and each != ref for other, each in standing):
            answer = answer | YES
        # So may a report in any lane, to a queued report that names none.
        if key == (NO_LANE, 1) and status in UNFINISHED and not is_alone:
            answer = answer | YES
        return answer

    def _if_it_counted(self, key):
        """An override passes the attempts that counted then, which may not have been all."""
        lanes = [lane for lane, _ in self.override.saw]
        is_mixed = lanes.count(key[0]) > 1
        is_ignored = self.override.saw[key] in DID_NOT_RUN and any(
            _is_copy(lane, key[0]) for lane in lanes
        )
        is_ignored |= key == (NO_LANE, 1) and self.override.saw[key] in UNFINISHED  # Only queued.
        return EITHER if is_mixed or is_ignored else YES

    @property
    def is_surely_overridden(self):
        """No attempt has begun since its override."""
        return self.override and self.override.saw.keys() == self.standing().keys()

    def has_failed(self, rule):
        return any(
            status not in UNFINISHED and not _is_fine(rule, status)
            for status in self.standing().values()
        )


def _is_fine(rule, status):
    return status in PASSES or (status == "Skipped" and rule.allow_skip)


def _is_copy(lane, of):
    return of[0] is not None and lane[0] == of[0] and lane[1] != of[1]


def _status(parts):
    """A step replaces one that ended before it began. Nothing else hides a failure, and a pass
    does not end a step that is still running."""
    last_step = max(each.step or 0 for each in parts)
    counting = [
        each
        for each in parts
        if each.step in (None, last_step) or each.status in UNFINISHED or not each.ends_in_time
    ]
    if any(each.step and each.status in UNFINISHED for each in counting):
        counting = [each for each in counting if each.status not in PASSES]
    return max((each.status for each in counting), key=ORDER.index)


def may_be_green(plan, jobs):
    if not plan.stages or any(stage.jobs is None for stage in plan.stages):
        return NO
    rules = (rule for stage in plan.stages for rule in stage.jobs if not rule.allow_failure)
    answers = [jobs.get(rule.name, Job()).may_pass(rule) for rule in rules]
    return NO if NO in answers else EITHER if EITHER in answers else YES
