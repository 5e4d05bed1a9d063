"""After a fold, works out the follow-up with GitHub: whether to write the check, poll or send a
re-run."""

from msgspec.structs import replace

from presubmit_guard.rules import limits
from presubmit_guard.rules.model.deferral import NO_DEFERRAL
from presubmit_guard.rules.model.guard import Following, PresubmitGuard, Verdict
from presubmit_guard.rules.model.proposal import PROPOSING_EVENTS, USE_BASE_FILE
from presubmit_guard.rules.model.run import Phase
from presubmit_guard.rules.text import fingerprint
from presubmit_guard.rules.verdict.deferring import deferral
from presubmit_guard.rules.verdict.facts import Facts
from presubmit_guard.rules.verdict.merge_queue import queue_overrides_fingerprint
from presubmit_guard.rules.verdict.repeats import runs_to_repeat
from presubmit_guard.rules.verdict.unlisted import held_for_a_list


def following(
    old: Following, guard: PresubmitGuard, before: PresubmitGuard, facts: Facts
) -> Following:
    runs = sum(run.event in PROPOSING_EVENTS for run in facts.runs.values())
    has_news = guard.has_news_since(before)
    is_settled = guard.verdict is not Verdict.PENDING
    held = sorted(held_for_a_list(guard, facts))
    to_list = fingerprint(held) if held else 0
    needs_a_poll = to_list not in (0, old.to_list) or (
        (is_settled and has_news and not guard.is_obsolete)
        or (guard.verdict is Verdict.PASSED and before.verdict is not Verdict.PASSED)
        or (runs > old.proposing_runs and (is_settled or guard.is_obsolete))
    )
    # A re-run can be sent once its run ends. That does not change `guard.milestone`, so it is
    # tracked here.
    repeats = runs_to_repeat(guard, facts).values()
    ended = sorted((each.run.id, len(each.run.attempts)) for each in repeats if each.may_start)
    to_repeat = fingerprint(ended) if ended else 0
    asked_for = before.following.wanted_logs if before.following else ()
    of_logs = guard.logs_read != before.logs_read or not {*old.wanted_logs} <= {*asked_for}
    needs_follow_up = has_news or needs_a_poll or of_logs or to_repeat not in (0, old.to_repeat)
    for_the_queue = queue_overrides_fingerprint(facts.last_overrides())
    needs_follow_up |= for_the_queue != old.for_the_queue

    started = [file.started for file in facts.planned_files]
    attempts = [run.latest for each in started for run in (*each.counting, *each.unapproved)]
    unlisted = (each.updated + limits.LAG_MS for each in attempts if each.phase is Phase.ENDED)
    if guard.is_obsolete:
        # A run that was created after the last change to a proposal may belong to a new pull
        # request that GitHub's API does not show yet. So keep polling for a while.
        last_change = max(each.updated for each in guard.proposals)
        created = (run.created for run in facts.runs.values() if run.event in USE_BASE_FILE)
        unlisted = (time + limits.LAG_MS for time in created if time > last_change)
    held_until = [guard.updated + limits.LAG_MS] if held else []
    lags = (time for time in (*unlisted, *held_until) if time > old.polled)
    # A poll may show that an obsolete commit is a head again. Its jobs' states would then be out of
    # date, so defer nothing until the poll has answered.
    is_out_of_date = guard.is_obsolete and (needs_a_poll or old.is_in_doubt)
    return replace(
        old,
        due=0 if needs_follow_up else old.due,
        news=old.news + needs_follow_up,
        doubts=old.doubts + needs_a_poll,
        lag_until=max(filter(None, [old.lag_until, *lags]), default=None),
        proposing_runs=runs,
        to_repeat=to_repeat,
        awaits_a_run=any(each.phase is not Phase.SEALED for each in attempts),
        deferral=NO_DEFERRAL if is_out_of_date else deferral(guard, facts),
        to_list=to_list,
        for_the_queue=for_the_queue,
        must_tell_the_queue=old.must_tell_the_queue or for_the_queue != old.for_the_queue,
    )
