"""How a job stands in one lane of GitHub Actions: one workflow file, started by one event.

The job's latest execution that really ran counts. Nothing that did not run clears a failure, and
nothing but a pass is final while an unfinished attempt may still change it. A pass waits only for
a newer run that was already under way when it ended.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from presubmit_guard.rules.actions.attempt import Attempt, Kind, Result
from presubmit_guard.rules.model.job import ACTIONS, Lane
from presubmit_guard.rules.model.proposal import USE_BASE_FILE, Proposal, live_bases
from presubmit_guard.rules.model.run import UNKNOWN_BASE
from presubmit_guard.rules.model.standing import Note, Standing, Why
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import name_some

_SKIPS = (Kind.SKIPPED, Kind.BLOCKED, Kind.UNDECIDED)
_BAD = (Kind.FAILED, Kind.BLOCKED)
_TROUBLES = (*_BAD, Kind.CANCELLED)  # A job that hits `timeout-minutes` is cancelled.
_UNPROVEN = (*_TROUBLES, Kind.RUNNING)


class RunLane:
    def __init__(self, attempts: Sequence[Attempt], proposals: Sequence[Proposal]) -> None:
        self._heads = {each.head for each in proposals if each.live}
        last_real = max(
            (a.fact.started for a in attempts if a.is_sealed and a.really_ran), default=0
        )

        def is_forgotten(each: Attempt) -> bool:
            """A fork's run that nobody approved, once another has really run in its place."""
            is_left = each.fact.started < last_real or (
                bool(last_real and self._heads) and each.run.branch not in self._heads
            )
            return each.awaits_approval and not each.jobs and is_left

        attempts = [each for each in attempts if not is_forgotten(each)]
        # Of two runs that start in one second, a concurrency group may cancel either.
        self.attempts = sorted(
            attempts,
            key=lambda each: (
                each.fact.started,
                each.fact.conclusion is not Status.CANCELLED,
                each.run.id,
                each.fact.number,
            ),
        )
        self._bases = live_bases(proposals)
        run = self.attempts[0].run
        self.lane = Lane(ACTIONS, run.path, run.event)

    @property
    def is_open(self) -> bool:
        return not all(each.is_sealed for each in self.attempts)

    def standing_of_runs(self) -> Standing:
        """How the workflow itself stands. Where a run has failed jobs, they carry its failure."""
        best, status, note = self.attempts[0], Status.SKIPPED, None
        unmended: dict[int, tuple[Attempt, Status]] = {}  # By run, as in `standing`.
        for each in self.attempts:
            if not each.is_sealed:
                approval = Note(Why.APPROVAL) if each.awaits_approval else None
                return replace(
                    self._of_run(each, Status.IN_PROGRESS, approval), paused=each.is_running
                )
            is_carried_by_jobs = (
                each.went_wrong
                and each.began
                and not each.failed_by_itself
                and each.lists_every_job
            )
            if each.fact.conclusion is Status.CANCELLED and not is_carried_by_jobs:
                if status in (Status.SKIPPED, Status.CANCELLED) or (
                    status.always_passes and each.began
                ):
                    best, status, note = each, Status.CANCELLED, None
                if best.went_wrong:
                    unmended.setdefault(each.run.id, (each, Status.CANCELLED))
            elif each.failed_by_itself:
                best, status, note = each, Status.INFRA_FAILURE, Note(Why.RUN_FAILED)
                unmended[each.run.id] = best, status
            elif each.really_ran or each.went_wrong:
                unmended.pop(each.run.id, None)
                for old, was in sorted(unmended.values(), key=lambda one: -one[1].rank):
                    if why := self._distrust(each, old, was is Status.CANCELLED):
                        best, status, note = old, was, Note(why)
                        break
                else:
                    best, status, note, unmended = each, Status.SUCCEEDED, None, {}
        is_asking = note is not None and note.why is Why.ASKING
        last = next(each for each in reversed(self.attempts) if each.run is best.run)
        standing = self._of_run(last, Status.NEW if is_asking else status, note)
        return replace(standing, has_skips=best.has_skips)

    def _of_run(self, attempt: Attempt, status: Status, note: Note | None) -> Standing:
        return Standing(
            lane=self.lane,
            ref=attempt.ref,
            status=status,
            started=attempt.fact.started,
            note=note,
            run_id=attempt.run.id,
            is_first=len(self.attempts) == 1,
        )

    def standing(self, name: str, skip_clears: bool, discovered: bool = False) -> Standing:
        results = {attempt: attempt.result(name, discovered) for attempt in self.attempts}
        best: Result | None = None
        why: Why | None = None
        # What has gone wrong in each run since the job last stood well. With only the latest, an
        # untrusted run could clear another's failure by failing too, and passing its own re-run.
        unmended: dict[int, Result] = {}
        for attempt, result in results.items():
            if best and _is_outlived(best, attempt):
                best, why = self._mend(attempt, best, unmended)
                if best and best.kind is Kind.CANCELLED and result and result.kind in _BAD:
                    best, why = None, None
            has_passed_since = best and best.kind is Kind.PASSED and best.attempt.run != attempt.run
            if result and result.is_partial and result.kind is not Kind.PASSED and has_passed_since:
                result = attempt.of_repeated_twins(name)  # Those carried over have been replaced.
            if best is None:
                best = result
            elif result and replaces(result, best, skip_clears):
                is_mending = best.kind in _UNPROVEN and result.kind not in _UNPROVEN
                kept, why = self._mend(attempt, best, unmended) if is_mending else (None, None)
                best = kept or _in_place_of(best, result)
            elif result and result.kind is Kind.SKIPPED and best.kind is Kind.FAILED:
                why = why or Why.SKIPPED_SINCE
            if not (best and best.kind in _UNPROVEN):
                unmended.clear()
            elif best.attempt is attempt and best.kind in _TROUBLES:
                unmended[attempt.run.id] = best
            elif result and result.kind in _TROUBLES:
                unmended.setdefault(attempt.run.id, result)
        if best is None:
            return (
                replace(self._without_result(), absent=True)
                if discovered
                else self._without_result()
            )
        return self._with_result(name, best, why, results)

    def _mend(
        self, attempt: Attempt, best: Result, unmended: dict[int, Result]
    ) -> tuple[Result | None, Why | None]:
        """An attempt mends what went wrong in its own run, but in another only if it is trusted.
        Gives the result that still stands, and why. A cancellation must hide nothing worse, since
        it is ignored where another lane has run the job."""
        unmended.pop(attempt.run.id, None)
        olds = (best, *unmended.values()) if best.kind in _UNPROVEN else ()
        for old in sorted(olds, key=lambda each: each.kind is Kind.CANCELLED):
            if why := self._distrust(attempt, old.attempt, old.kind is Kind.CANCELLED):
                return old, why
        return None, None

    def _distrust(self, attempt: Attempt, old: Attempt, was_cancelled: bool = False) -> Why | None:
        """Why this attempt may not stand in for a result of another run: it may have used the
        workflow file of a branch that the commit is not being merged into."""
        run = attempt.run
        if run is old.run or run.event not in USE_BASE_FILE:
            return None
        if run.bases is None:
            return Why.ASKING
        # A run that took the place of one for the same base still does so after a retarget.
        is_successor = was_cancelled and run.bases == old.run.bases
        bases = {*run.bases, *(() if is_successor else self._bases)}
        return Why.OTHER_BASE if len(bases) > 1 or UNKNOWN_BASE in bases else None

    def _without_result(self) -> Standing:
        unsealed = [each for each in self.attempts if not each.is_sealed]
        last = (unsealed or self.attempts)[-1]
        if unsealed:
            standing = self._of_run(
                last, Status.NEW, Note(Why.APPROVAL) if last.awaits_approval else None
            )
        else:
            created = name_some([*last.jobs, *last.carried], 8, quote=str)
            standing = self._of_run(last, Status.INFRA_FAILURE, Note(Why.NOT_CREATED, created))
        return replace(
            standing,
            paused=last.is_running,
            # Until a run of the lane has really run and ended, it may be one that has this job.
            absent=not unsealed or any(a.is_sealed and a.really_ran for a in self.attempts),
        )

    def _with_result(
        self, name: str, best: Result, why: Why | None, results: dict[Attempt, Result | None]
    ) -> Standing:
        holder = self._holder(name, best, results)
        is_earlier = holder and self.attempts.index(holder) < self.attempts.index(best.attempt)
        if holder and is_earlier and best.kind is Kind.PASSED and not holder.went_wrong:
            why = self._distrust(best.attempt, holder)
        status, note = best.status, Note(why) if why else _note(best)
        if holder or best.kind is Kind.UNDECIDED or why is Why.ASKING:
            held = results[holder] if holder else None
            status = held.status if held and held.kind is Kind.RUNNING else Status.NEW
        if not status.is_final and why is not Why.ASKING:
            note = Note(Why.APPROVAL) if (holder or best.attempt).awaits_approval else None

        # A retry is a further attempt of a run in which the job had not passed.
        tries, last = 1, best.attempt
        troubled: set[int] = set()
        for attempt, result in results.items():
            if result or (attempt.is_sealed and name not in attempt.carried):
                tries += attempt.run.id in troubled
                last = attempt if attempt.run is best.attempt.run else last
                if result and result.kind is Kind.PASSED:
                    troubled.discard(attempt.run.id)
                elif result and result.kind not in _SKIPS:
                    troubled.add(attempt.run.id)
        latest = results[last]
        return replace(
            self._of_run(last, status, note),
            tries=tries,
            started=(holder or last).fact.started,
            # Its pull request may have moved on, and a re-run would then cancel the new head's run.
            may_retry=(last.run.branch in self._heads or not self._heads)
            and not (latest and latest.kind in _SKIPS),
            # A job's clock does not run while its run has yet to create it, or awaits approval.
            paused=bool(note and note.why is Why.APPROVAL)
            or bool(holder and holder.is_running and not results[holder]),
            holder=holder.ref if holder else None,
            blocked=best.kind is Kind.BLOCKED,
            interrupted=best.kind is Kind.CANCELLED and best.status is Status.SKIPPED,
            # A matrix also cancels its other legs when one fails.
            may_have_timed_out=best.began and not best.attempt.has_failed_job,
        )

    def _holder(
        self, name: str, best: Result, results: dict[Attempt, Result | None]
    ) -> Attempt | None:
        """The last unsealed attempt that may still change how the job stands."""
        later = self.attempts[self.attempts.index(best.attempt) + 1 :]
        if best.kind is Kind.RUNNING:
            return None
        if best.kind is Kind.PASSED:
            # If one has ended badly and its jobs could not be listed yet, this may be among them.
            attempts = [each for each in later if each.went_wrong or _overtook(each, best, name)]
            earlier = self.attempts[: -len(later) - 1]
            attempts[:0] = (each for each in earlier if self._distrust(best.attempt, each))
        else:
            attempts = later if best.kind is Kind.FAILED else self.attempts

        def may_change_it(attempt: Attempt) -> bool:
            if attempt.is_sealed or name in attempt.carried:
                return False
            result = results[attempt]
            if result is None or result.kind in (Kind.RUNNING, Kind.UNDECIDED):
                return True
            return attempt in later and 0 < result.ran < best.ran  # A twin is still to come.

        return next(filter(may_change_it, reversed(attempts)), None)


def _overtook(later: Attempt, passed: Result, name: str) -> bool:
    """It began before the job passed, and has told nothing of its own copy. That copy may be
    running already, and then the pass never was the job's latest execution."""
    ended = max(each.ended or 0 for each in passed.attempt.jobs[name])
    is_other_run = later.run is not passed.attempt.run
    return is_other_run and later.fact.started < ended and not later.lists(name)


def replaces(new: Result, old: Result, skip_clears: bool) -> bool:
    """Whether a later attempt's result takes the place of an earlier one's."""
    if new.kind in _SKIPS and not new.ran:
        return _skip_replaces(new, old, skip_clears)
    if new.is_inferred and not old.is_inferred:
        return old.kind is Kind.SKIPPED
    if new.kind is Kind.FAILED:
        return True
    if _spans_runs(old, new) and (
        (new.is_partial and old.kind not in (Kind.PASSED, Kind.SKIPPED))
        or (new.kind in _SKIPS and old.kind is Kind.FAILED)
    ):
        return False  # The twin that was carried over or skipped may be the one that went wrong.
    if new.kind is Kind.CANCELLED:
        return old.kind in (Kind.CANCELLED, Kind.SKIPPED) or (old.kind is Kind.PASSED and new.began)
    if old.kind is Kind.FAILED and new.ran < old.ran:
        # Twins cannot be told apart, so one that passed proves nothing while another is missing.
        is_whole = new.attempt.run is not old.attempt.run or not new.attempt.went_wrong
        return new.kind is Kind.PASSED and new.attempt.is_sealed and is_whole
    return new.kind is not Kind.RUNNING or old.kind not in _BAD


def _spans_runs(old: Result, new: Result) -> bool:
    """`old` is another run's result, or stands for a twin that failed in another run."""
    return new.attempt.run is not old.attempt.run or old.hides_a_twin


def _in_place_of(old: Result, new: Result) -> Result:
    if _spans_runs(old, new) and new.kind is old.kind is Kind.FAILED and new.ran < old.ran:
        return replace(new, ran=old.ran, hides_a_twin=True)
    return new


def _skip_replaces(new: Result, old: Result, skip_clears: bool) -> bool:
    if new.kind is Kind.UNDECIDED or old.kind in (Kind.PASSED, Kind.RUNNING, Kind.UNDECIDED):
        return False
    if old.kind is Kind.FAILED:
        return skip_clears and new.kind is Kind.SKIPPED
    if old.kind is Kind.CANCELLED:
        return skip_clears or new.attempt.run is old.attempt.run
    if old.kind is Kind.BLOCKED and new.kind is Kind.SKIPPED:
        # A run that skips everything, as a title edit may start, has mended nothing.
        mended = new.attempt.partly_carried if new.attempt.run is old.attempt.run else ()
        return new.attempt.really_ran and all(
            new.attempt.passed(cause) or cause in mended for cause in old.causes
        )
    return not old.ran


def _is_outlived(old: Result, attempt: Attempt) -> bool:
    """A result that was never the job's own goes once a later attempt has really run without it,
    such as a failure to start, or the cancellation of `test (${{ matrix.os }})`."""
    if not (attempt.is_sealed and attempt.really_ran):
        return False
    if old.name is None:
        return True
    return old.kind in (Kind.CANCELLED, *_SKIPS) and not attempt.lists(old.name)


def _note(result: Result) -> Note | None:
    if result.kind is Kind.BLOCKED:
        return Note(Why.BLOCKED, result.causes[0] if result.causes else "")
    return Note(Why.RUN_FAILED) if result.kind is Kind.FAILED and result.is_inferred else None
