"""Which workflows a commit still waits for: those that have not started, and those whose runs will
not do, because they await approval or were for a draft or another base."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec import Struct

from presubmit_guard.rules.actions.names import Pattern, Places
from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.actions.scope import CODE_SCANNING
from presubmit_guard.rules.actions.skips import may_have_skipped_as_a_draft
from presubmit_guard.rules.actions.triggers import PULL_REQUEST, TARGET
from presubmit_guard.rules.model.job import ACTIONS, Lane
from presubmit_guard.rules.model.note import Note, Why
from presubmit_guard.rules.model.options import with_options
from presubmit_guard.rules.model.outline import Outline, OutlinedJob
from presubmit_guard.rules.model.plan import Discovery, Expectation, JobRule, Likelihood, Options
from presubmit_guard.rules.model.proposal import Proposal
from presubmit_guard.rules.model.run import Phase, Run, job_name
from presubmit_guard.rules.model.standing import Outcome, Standing, Wait, awaited

ANY_WORKFLOW = "any workflow"
_WAITS = {
    Likelihood.POSSIBLE: (Wait.POSSIBLE_START, Why.POSSIBLE),
    Likelihood.POSSIBLE_BUT_NEEDED: (Wait.UNCERTAIN_START, Why.UNTESTED),
    Likelihood.EXPECTED: (Wait.START, Why.NOT_STARTED),
}


class Started(Struct, frozen=True):
    """One workflow file's runs on the events that count, grouped by whether they can be used."""

    counting: Sequence[Run] = ()
    unapproved: Sequence[Run] = ()  # Awaiting approval, with no jobs yet.
    for_earlier_bases: Sequence[Run] = ()
    lacks_a_run_for_a_base: bool = False  # With two bases, one may lack a run of its own.

    def unmet(self, path: str, events: Collection[str], since: int = 0) -> Standing | None:
        """A pending standing if these runs explain why one on `events` is missing: it awaits
        approval, it tested an earlier base, or one of two bases has none. Otherwise None."""
        waiting = partial(awaited, Lane(ACTIONS, path, PULL_REQUEST))
        if self.has_run(events, since):
            if not (self.lacks_a_run_for_a_base and PULL_REQUEST in events):
                return None
            return self.awaiting(path, Wait.RESTART, Why.TWO_BASES)
        if any(run.event in events and run.created >= since for run in self.unapproved):
            return waiting(Wait.PERSON, Note(Why.APPROVAL))
        if any(run.event in events for run in self.for_earlier_bases):
            return waiting(Wait.RESTART, Note(Why.EARLIER_BASE))
        return None

    def awaiting(self, path: str, wait: Wait, why: Why) -> Standing:
        """A new `pull_request` run is needed. If one awaits approval, that is the wait."""
        if self.unapproved:
            wait, why = Wait.PERSON, Why.APPROVAL
        return awaited(Lane(ACTIONS, path, PULL_REQUEST), wait, Note(why))

    def has_run(self, events: Collection[str], since: int = 0) -> bool:
        return any(run.event in events and run.created >= since for run in self.counting)


def unmet_expectation(
    expected: Expectation,
    started: Started,
    pull: Proposal | None,
    count_events: Collection[str],
    hindrance: Why | None,
) -> Standing | None:
    """A pending standing if the workflow still lacks the run that is expected. Otherwise None."""
    waiting = partial(awaited, Lane(ACTIONS, expected.path, expected.event))
    if expected.on_ready and pull and pull.draft:
        return waiting(Wait.PERSON, Note(Why.DRAFT))
    since = pull.ready_at if expected.on_ready and pull else 0
    events = {expected.event, *count_events}
    if expected.likelihood < Likelihood.EXPECTED:
        events.add(PULL_REQUEST)  # A `pull_request` run will do in its place.
    if expected.problem:
        events.update(run.event for run in (*started.counting, *started.unapproved))
    standing = started.unmet(expected.path, events, since)
    is_certain = expected.likelihood is Likelihood.EXPECTED
    if standing and (is_certain or standing.wait is Wait.PERSON):
        return waiting(standing.wait, Note(hindrance) if hindrance else standing.note)
    if started.has_run(events, since):
        return None
    if expected.problem:
        return waiting(Wait.UNCERTAIN_START, Note(Why.UNREADABLE, expected.problem))
    if expected.restarted_by:
        types = ", ".join(expected.restarted_by)
        return waiting(Wait.RESTART, Note(Why.FAILED_BEFORE_PUSH, types))
    wait, why = _WAITS[expected.likelihood]
    return waiting(wait, Note(hindrance or why))


def untested(
    discovery: Discovery,
    runs: Sequence[JudgedRun],
    pull: Proposal | None,
    is_tested_otherwise: bool,
) -> Standing | None:
    """A pending standing for the entry "any workflow", which keeps a commit from passing when
    nothing has tested it. Otherwise None."""
    waiting = partial(awaited, Lane(ACTIONS))
    tests = [each for each in runs if each.event != TARGET and is_a_test(each)]
    on_target = [each for each in runs if each.event == TARGET and is_a_test(each)]
    tests = tests or [e for e in on_target if not pull or e.run.created >= pull.based_at]
    if not tests:
        is_awaited = any(each.likelihood > Likelihood.POSSIBLE for each in discovery.expectations)
        if is_awaited or is_tested_otherwise or discovery.is_filtered:
            return None
        if on_target:
            return waiting(Wait.RESTART, Note(Why.EARLIER_BASE))
        if pull and pull.draft:
            return waiting(Wait.PERSON, Note(Why.DRAFT))
        return waiting(Wait.ANY_START, Note(Why.NOT_TESTED))
    if not pull or any(e.really_ran or e.run.latest.phase < Phase.SEALED for e in tests):
        return None
    if pull.draft:
        return waiting(Wait.PERSON, Note(Why.DRAFT))
    since_ready = {each.run.path for each in tests if not each.may_be_of_a_draft}
    if any(
        each.run.path not in since_ready and may_have_skipped_as_a_draft(each) for each in tests
    ):
        return waiting(Wait.RESTART, Note(Why.SKIPPED_AS_DRAFT))
    return None


def is_a_test(run: JudgedRun) -> bool:
    """On `pull_request_target` most workflows are bots. A test has to ask for the head's code."""
    if run.event != TARGET:
        return not run.run.path.startswith(CODE_SCANNING)
    file = run.likely_file
    if run.run.latest.phase < Phase.SEALED:
        return any(job.may_fetch_the_head for job in file.jobs)
    places, unskipped = Places(file), (e for e in run.results if e.outcome is not Outcome.SKIPPED)
    return any(file.jobs[at].may_fetch_the_head for e in unskipped for at in places.of(e.name))


def is_optional(title: str, file: Outline, options: Sequence[Options]) -> bool:
    """Whether every job has `allow_failure`, under whichever name it may be listed."""

    def may_fail(job: OutlinedJob) -> bool:
        name = Pattern(job).example()
        if name != job.name and any(each.allow_failure is False for each in options):
            return False  # That rule may be for one leg of it.
        return with_options(JobRule(job_name(title, name)), options).allow_failure

    return bool(file.jobs) and all(may_fail(job) for job in file.jobs if job.called_by is None)
