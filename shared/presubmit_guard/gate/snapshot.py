"""Bringing a guard's copy of its records up to the instant at which the guard was read.

Revisions only rise. So if the copy's revisions add up to the store's own sum at that instant, no
change was missed, and the copy is a state that really existed.
"""

from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.run import Record
from presubmit_guard.storage import format_1
from presubmit_guard.storage.records import Records, Stamped, records_of

MOST_RECORDS = 20_000
_LOOK_BACK_US = (0, 1000, 50_000, 500_000)  # Stamps are in whole milliseconds, so ties come first.


def with_current_records(
    guard: PresubmitGuard, records: Records, read_time: int, written: Sequence[Record] = ()
) -> tuple[PresubmitGuard, list[Stamped]]:
    """Also returns the records that were new to the guard. Those `written` before the read need
    no query, if nothing else has changed."""
    total = records.revision_sum(guard.commit, read_time)
    if total == (0 if guard.records is None else guard.revision_sum):
        return replace(guard, records=guard.records or ()), []
    known = {record.key: record for record in guard.records or ()}
    found = [
        Stamped(r.brief(), 0)
        for r in written
        if r.revision > known.get(r.key, r).revision or r.key not in known
    ]
    if found and guard.records is not None:
        current = known | {each.record.key: each.record for each in found}
        if accounts_for_all(sum(record.revision for record in current.values()), total):
            return replace(
                guard, records=format_1.up_to_date(current.values()), revision_sum=total
            ), found
    # A record is stamped a little before its write lands, so it can turn up behind the watermark.
    stamps = [*(guard.watermark - back for back in _LOOK_BACK_US if known), 0]
    found = []
    for up_to, above in pairwise([None, *stamps]) if guard.has_all_records else ():
        found += records.briefs_between(guard.commit, above, up_to, MOST_RECORDS, read_time)
        current = known | {each.record.key: each.record for each in found}
        if accounts_for_all(sum(record.revision for record in current.values()), total):
            new = [each for each in found if known.get(each.record.key) != each.record]
            watermark = max([guard.watermark, *(each.stamp for each in found)])
            return replace(
                guard,
                records=format_1.up_to_date(current.values()),
                watermark=watermark,
                revision_sum=total,
            ), new
    planned = _planned_records(guard, records, read_time)
    return replace(
        guard, records=format_1.up_to_date(planned), has_all_records=False, revision_sum=total
    ), []


def _planned_records(guard: PresubmitGuard, records: Records, read_time: int) -> Sequence[Record]:
    """For a commit with too many records to account for: only those that can count."""
    runs = records.runs(guard.commit, read_time)
    blanks = records_of([rule.name for rule in guard.plan.rules()], runs)
    return [*runs, *(each.record for each in records.briefs(guard.commit, blanks, read_time))]


def accounts_for_all(folded_sum: int, stored_sum: int) -> bool:
    return folded_sum == stored_sum
