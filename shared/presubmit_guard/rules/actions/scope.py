"""Which runs count for a commit's pull requests and merge groups.

GitHub does not say which base a run tested. So that is told from when the run was created.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

from msgspec import Struct

from presubmit_guard.rules.actions.drafts import NEVER_A_DRAFT, Draft
from presubmit_guard.rules.actions.expressions import Context
from presubmit_guard.rules.actions.triggers import PULL_REQUEST
from presubmit_guard.rules.model.changes import joined
from presubmit_guard.rules.model.plan import Plan
from presubmit_guard.rules.model.proposal import (
    FOR_PULL_REQUESTS,
    MERGE_GROUP,
    USE_BASE_FILE,
    Proposal,
    in_force,
)
from presubmit_guard.rules.model.run import Run

CODE_SCANNING = "dynamic/github-code-scanning/"  # The path of CodeQL's default setup.
_FOR_EVER = 2**62


class _BasePeriod(Struct, frozen=True):
    """A time during which the commit was proposed to one base."""

    base: str | None  # None: the unknown base before a retarget.
    since: int
    until: int = _FOR_EVER
    starts: Collection[str] | None = None  # The workflows that it starts, if they are known.
    is_current: bool = False


class Scope:
    def __init__(self, proposals: Sequence[Proposal], plan: Plan) -> None:
        self._current = in_force(proposals)
        self._pulls = [each for each in self._current if each.pr]
        self._plan = plan
        self._heads = {each.head for each in proposals if each.live}
        self._periods = _periods(proposals, self._pulls)
        self._since = min((each.since for each in self._periods if each.is_current), default=0)
        # The head branches whose pull request was opened, reopened or pushed to since its base was
        # set. A retarget alone starts no workflow. So on any other branch, a run for the new base
        # came from an event such as a label, and may have skipped the tests for that reason.
        self.heads_started_afresh = {p.head for p in self._pulls if p.pushed_at >= self._since}
        self.is_a_draft = any(each.draft for each in self._pulls)
        self.draft = max(map(_as_a_draft, self._pulls), default=NEVER_A_DRAFT)
        self.has_had_two_bases = any(
            one.base != other.base and one.since < other.until and other.since < one.until
            for one, other in combinations(self._periods, 2)
        )

    def counts(self, run: Run) -> bool:
        return self.is_for_the_merge(run) and not self.is_for_an_earlier_base(run)

    def is_awaited(self, unapproved: Run) -> bool:
        """Whether to wait for this run's approval. It must count, and be from the branch of a
        current pull request. So a fork's closed pull request for the same commit holds up
        nothing."""
        heads = {each.head for each in self._pulls}
        return self.counts(unapproved) and (unapproved.branch in heads or not heads)

    def is_for_the_merge(self, run: Run) -> bool:
        """Whether the run's event and branch count, whichever base it tested. By default a manual
        run does not, nor does the push after the merge."""
        if run.event in self._plan.file_of(run).only_when_closed:
            return False
        if run.event in self._plan.count_events:
            return True
        if run.event == "push":
            return any(each.branch == run.branch for each in self._pulls)
        if run.path.startswith(CODE_SCANNING):
            return any(each.base != run.branch for each in self._pulls)
        if run.event == MERGE_GROUP:
            return len(self._pulls) < len(self._current) or not self._current
        return run.event in FOR_PULL_REQUESTS and bool(self._pulls or not self._current)

    def is_for_an_earlier_base(self, run: Run) -> bool:
        return run.event in USE_BASE_FILE and self.predates_the_base(run)

    def predates_the_base(self, run: Run) -> bool:
        return run.created < self._since

    def pulls_that_start(self, path: str) -> list[Proposal]:
        """The pull requests to which a push would certainly start this workflow."""
        return [each for each in self._pulls if path in (each.starts or ())]

    def lacks_a_run_for_a_base(
        self, path: str, runs: Iterable[Run], unapproved: Iterable[Run]
    ) -> bool:
        """Whether a base may lack its own run of this workflow. For example, pull requests into
        `main` and `release` both start it, and there is only one run, or one awaits approval."""
        created = sorted(each.created for each in runs if each.event == PULL_REQUEST)
        current = [each.since for each in self._periods if each.is_current]
        waiting = (each.created for each in unapproved if each.event == PULL_REQUEST)
        if len(current) > 1 and any(time >= max(current) for time in waiting):
            return True
        for period in sorted(self._periods, key=lambda each: -each.since):
            if self.has_had_two_bases and (period.starts is None or path in period.starts):
                if own := [time for time in created if period.since <= time <= period.until]:
                    created.remove(own[0])
                elif period.is_current and period.starts:
                    return True
        return False

    def may_retry(self, run: Run) -> bool:
        """False once the run's branch has a newer head: a retry could cancel that head's run."""
        return run.branch in self._heads or not self._heads

    def context_of(self, run: Run) -> Context:
        """What an `if` can certainly read in this run."""
        known: dict[str, str | None] = {"github.event_name": run.event}
        if run.event != "workflow_dispatch":
            known["inputs"] = None
        if run.event in ("push", MERGE_GROUP):
            known |= {"github.ref": f"refs/heads/{run.branch}", "github.ref_name": run.branch}
            known |= {"github.ref_type": "branch", "github.base_ref": "", "github.head_ref": ""}
            known["github.event.pull_request"] = None
            if run.event == "push":
                known["github.event.ref"] = known["github.ref"]
        elif run.event == PULL_REQUEST:
            pull = self._pulls[0] if self._pulls else None
            ref_name = f"{pull.pr if pull else 0}/merge"
            known |= {"github.ref": f"refs/pull/{ref_name}", "github.ref_name": ref_name}
            known |= {"github.ref_type": "branch", "github.head_ref": run.branch}
            if pull and not (pull.stacked_on or self.has_had_two_bases):
                known["github.base_ref"] = known["github.event.pull_request.base.ref"] = pull.base
        return known


def may_count(run: Run, plan: Plan) -> bool:
    """Whether the run could count under this plan, however the commit is proposed."""
    events = {*FOR_PULL_REQUESTS, "push", MERGE_GROUP, *plan.count_events}
    return run.event in events or run.path.startswith(CODE_SCANNING)


def _as_a_draft(pull: Proposal) -> Draft:
    return Draft(_FOR_EVER if pull.draft else pull.ready_at, pull.pushed_at)


def _periods(proposals: Sequence[Proposal], current: Sequence[Proposal]) -> list[_BasePeriod]:
    """One period for each current base, from when its oldest open pull request was opened or
    retargeted. Closed pull requests and earlier bases add past periods."""
    periods: list[_BasePeriod] = []
    for base in dict.fromkeys(each.base for each in current):
        own = [each for each in current if each.base == base]
        since = min(each.based_at or each.opened for each in own)
        starts = joined([each.starts for each in own])
        periods.append(_BasePeriod(base, since, starts=starts, is_current=True))
    began = {each.base: each.since for each in periods}
    for each in (each for each in proposals if each.pr and each.opened):
        if each.base not in began or (each.closed or _FOR_EVER) < began[each.base]:
            since = each.based_at or each.opened
            periods.append(_BasePeriod(each.base, since, each.closed or _FOR_EVER, each.starts))
        if each.based_at:
            periods.append(_BasePeriod(None, each.opened, each.based_at))
    return periods
