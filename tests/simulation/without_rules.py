"""The product with one rule of its judge of Actions taken out, or made too broad.

Each function takes a `MonkeyPatch`.
"""

from msgspec.structs import replace

from presubmit_guard.integrations.github import lag, plans
from presubmit_guard.integrations.github.others import Others
from presubmit_guard.integrations.github.payloads import PullRequest
from presubmit_guard.rules.actions import file_on_commit, one_run, outline, standings, workflow
from presubmit_guard.rules.actions.one_run import JudgedRun
from presubmit_guard.rules.actions.result import WHOLE_RUN, Result
from presubmit_guard.rules.actions.scope import CODE_SCANNING, Scope
from presubmit_guard.rules.model import plan
from presubmit_guard.rules.model.guard import PresubmitGuard
from presubmit_guard.rules.model.note import Why
from presubmit_guard.rules.model.progress import JobProgress, JobState
from presubmit_guard.rules.model.standing import Outcome, Wait
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.verdict import discovered, excuses, one_job, reported, retries, stages
from presubmit_guard.rules.verdict.repeats import Repeat


def giving(owner, name, result):
    """That function always gives this result."""
    return lambda patch: patch.setattr(owner, name, lambda *args, **options: result)


def altering(owner, name, alter):
    """`alter` takes what that function gives, and then its arguments."""

    def remove(patch):
        real = getattr(owner, name)
        patch.setattr(owner, name, lambda *args, **kw: alter(real(*args, **kw), *args))

    return remove


def outlined_with(**facts):
    return altering(outline, "_outline_job", lambda job, *args: replace(job, **facts))


def judging(outcome, whys=None, *, to_be):
    def alter(found, *args):
        applies = found[0] is outcome and (whys is None or found[1] in whys)
        return (to_be, None) if applies else found

    return altering(JudgedRun, "_outcome", alter)


def _not_counting(is_left_out):
    return altering(Scope, "is_for_the_merge", lambda does, _, run: does and not is_left_out(run))


def _setting(owner, name, value):
    return lambda patch: patch.setattr(owner, name, value)


def _drop_own_failure(_, run, *args):
    run.results = [each for each in run.results if each.name != WHOLE_RUN]


def _always_owe_unlisted_jobs(patch):
    judge = JudgedRun._judge
    patch.setattr(JudgedRun, "_judge", lambda run, **_: judge(run, owes_unlisted_jobs=True))


def _is_cancelled_beside(_, run, other):
    return run.conclusion is Status.CANCELLED and other.id != run.run.id


def _ignore_ties(patch):
    date = Result.date.fget
    patch.setattr(Result, "date", property(lambda result: date(result)._replace(run_id=0)))


def _is_awaited(_, job, *args):
    return job.state is JobState.AWAITED


def _every_other_run(_, file, result):
    return [each for each in file._stand_ins if each is not result.owner]


def _skips_later(_, later, failure, *args):
    results = workflow.results_for(failure.name, later)
    is_fine = results and all(each.outcome <= Outcome.PASSED for each in results)
    return is_fine and later.run.id > failure.owner.run.id


def _never_by_a_skip(clears, later, failure, *args):
    return clears and later.by_name.get(failure.name, [failure])[0].really_ran


def _wait_for_its_run(found, own, name, *args):
    return found + [own._waiting(run, name) for run in own.open_runs]


def _fail_at_once(_, rule, failed, *args):
    return replace(failed, wait=Wait.LOG)


def _excuse_what_it_blocked(found, rule, standing, job, excuse, retries, moment):
    excused = moment.first_pass.excused if moment.first_pass else ()
    if standing.causes and all(each in excused for each in standing.causes):
        return JobProgress(JobState.PASSED, Status.NEUTRAL, found.attempt, False)
    return found


def _forget_two_bases(_, scope, *args):
    scope.has_had_two_bases = False


def _repeat_only_a_failure(scope, repeat):
    failed = (
        each.listed.id for each in repeat.judged.results if each.status.is_failure and each.listed
    )
    return next(failed, scope)


def _time_queued_jobs(patch):
    for wait in Wait.RUNNER, Wait.RUN:
        patch.setitem(plan._PATIENCE_MS, wait, plan.DEFAULT_TIMEOUT_MS)


def _await_optional_workflows(patch):
    rule = file_on_commit.workflow_rule
    for module in file_on_commit, discovered:
        patch.setattr(module, "workflow_rule", lambda name, allow_failure=False: rule(name))


def _ignore_count_events(patch):
    unmet = discovered.unmet_expectation
    patch.setattr(
        discovered,
        "unmet_expectation",
        lambda expected, runs, pull, events, hindrance: unmet(expected, runs, pull, (), hindrance),
    )


def _ignore_reporters(patch):
    record = Others.record

    def of_other_apps(others, commit, results):
        slugs = ((each, getattr(getattr(each, "app", None), "slug", None)) for each in results)
        record(others, commit, [each for each, slug in slugs if slug != "github-actions"])

    patch.setattr(Others, "record", of_other_apps)


def _newest_check(found, job, lane):
    newest = max((each.run_id for each in job.executions if each.lane == lane), default=None)
    own = tuple(each for each in job.executions if each.run_id == newest)
    return reported.of_check(replace(job, executions=own), lane)


def _believe_the_api(patch):
    dated = lag.dated
    patch.setattr(lag, "dated", lambda found, events, *told: dated(found, events, None, None))


WITHOUT = {
    # The outline of a file.
    "needs": outlined_with(needs=()),
    "cannot_run": giving(one_run, "cannot_run", frozenset()),
    "follows_event": outlined_with(follows_event=False),
    "follows_event, for the actor": outlined_with(follows_actor=False),
    "follows_event, for a draft": outlined_with(follows_draft=False),
    "follows_event sparing labels": outlined_with(follows_event=True),
    "is_summary": outlined_with(is_summary=False),
    "is_summary sparing real jobs": outlined_with(is_summary=True),
    "may_continue": outlined_with(continues_on_error=False),
    # The outcomes of one run.
    "skipped, if it cannot run": _setting(Result, "is_ruled_out", False),
    "running": judging(Outcome.RUNNING, to_be=Outcome.PASSED),
    "passed": judging(Outcome.PASSED, to_be=Outcome.SKIPPED),
    "passed, with continue-on-error": giving(JudgedRun, "_is_forgiven", False),
    "skipped": judging(Outcome.SKIPPED, to_be=Outcome.OWED),
    "echo standing with its needs": judging(Outcome.ECHO, to_be=Outcome.FAILED),
    "echo falling with its needs": judging(Outcome.ECHO, to_be=Outcome.PASSED),
    "owed, if blocked": judging(Outcome.OWED, [Why.BLOCKED], to_be=Outcome.SKIPPED),
    "owed, with no runner": judging(Outcome.OWED, [Why.NEVER_RAN], to_be=Outcome.SKIPPED),
    "owed, if displaced": judging(Outcome.OWED, [Why.DISPLACED], to_be=Outcome.SKIPPED),
    "owed, by fail-fast": judging(Outcome.OWED, [Why.FAIL_FAST], to_be=Outcome.SKIPPED),
    "owed, if unlisted": giving(one_run, "never_created", []),
    "owed sparing an unexpected workflow": _always_owe_unlisted_jobs,
    "failed": judging(Outcome.FAILED, to_be=Outcome.OWED),
    "failed, at timeout-minutes": _setting(one_run, "_TIMEOUT_SLACK_MS", -(2**50)),
    "a run's own failure": altering(JudgedRun, "_judge", _drop_own_failure),
    "displacement": giving(one_run, "is_displaced_by", False),
    "displacement's limits": altering(one_run, "is_displaced_by", _is_cancelled_beside),
    # A file's runs together.
    "rule 1": giving(standings, "is_open", False),
    "rule 1, for an unapproved run": giving(file_on_commit, "_is_unapproved", False),
    "rule 1, for a failure": altering(stages, "holds_up_a_failure", _is_awaited),
    "rule 1, for a named job": altering(standings.Standings, "of_named", _wait_for_its_run),
    "rule 2": giving(workflow, "clears", True),
    "rule 2, for a later pass": giving(workflow, "clears", False),
    "rule 2, for a skip": altering(workflow, "clears", _skips_later),
    "rule 2, with skip_clears": altering(workflow, "clears", _never_by_a_skip),
    "rule 2, for a tie": _ignore_ties,
    "rules 2 and 3, for lanes": altering(
        workflow.Workflow, "runs_that_could_make_up", _every_other_run
    ),
    "rule 3": giving(workflow, "pays", True),
    "rule 3, for a real run": giving(workflow, "pays", False),
    "rule 4": altering(one_job, "_weigh", _excuse_what_it_blocked),
    "rule 5": giving(Scope, "is_for_an_earlier_base", False),
    "rule 5, for two bases": altering(Scope, "__init__", _forget_two_bases),
    "rule 5, with a run for each base": giving(Scope, "lacks_a_run_for_a_base", False),
    "a skip for the event": giving(file_on_commit, "skipped_for_the_event", set()),
    "a skip for a draft": giving(file_on_commit, "skipped_as_a_draft", set()),
    "rule 5, for a stack": _setting(PullRequest, "target", property(lambda pull: pull.base)),
    # Beside the runs.
    "an end to a stuck job": _setting(lag, "_STUCK_JOB_MS", 2**50),
    "an end to a quiet run": _setting(workflow, "_QUIET_MS", 2**50),
    "optional workflows": _await_optional_workflows,
    "GitHub timing its own jobs": _time_queued_jobs,
    "a re-run repeating what is owed": altering(Repeat, "target", _repeat_only_a_failure),
    "a failure outlasting a push": giving(plans, "left_failing", set()),
    "a quarantine's pattern": giving(excuses.Pardon, "matches", True),
    "a quarantine's pattern matching": giving(excuses.Pardon, "matches", False),
    "a pattern for earlier failures": giving(standings, "failures_since_a_pass", []),
    "retry_matching": giving(retries, "all_match", True),
    "retry_matching matching": giving(retries, "all_match", False),
    "the wait for a log": altering(one_job, "awaiting_its_log", _fail_at_once),
    "failing fast in the queue": _setting(PresubmitGuard, "is_merge_group", False),
    "count_events": _ignore_count_events,
    "CodeQL counting": _not_counting(lambda run: run.path.startswith(CODE_SCANNING)),
    "closed never counting": altering(
        outline, "Outline", lambda file, *args: replace(file, only_when_closed=())
    ),
    "an App's last change": altering(discovered, "of_check", _newest_check),
    "a reporter's check": _ignore_reporters,
    "lag, for a run's jobs": giving(lag, "is_whole", True),
    "lag, for a pull request": _believe_the_api,
    "lag, for the queue": altering(lag, "as_queued", lambda _, found, known: found),
}
