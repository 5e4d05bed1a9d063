"""What `presubmit-guard check` says of a pull request, at the time of a test's own clock."""

from contextlib import closing

from presubmit_guard.cli.github.check import check
from presubmit_guard.cli.github.host import Host, Token
from presubmit_guard.cli.github.live import LiveClient
from presubmit_guard.cli.github.repository import Repository
from presubmit_guard.cli.github.snapshot import Snapshot, SnapshotClient, Source
from presubmit_guard.clock import SystemClock
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.job import Job
from presubmit_guard.rules.verdict.origins import FROM_API
from tests.support import REPO
from tests.support.github import PLAN_FILE
from tests.support.github.personal import TOKEN, Personal

# Each test of these files ends by comparing the two.
COMPARED = (
    "test_discovered_jobs",
    "test_gate_changes",
    "test_odd_",
    "test_other_bases",
    "test_other_systems",
    "test_reasons",
    "test_scenarios",
    "test_verdicts_",
    "test_which_workflows",
)
# But in these the service saw something that GitHub no longer shows.
UNSEEN = {
    "test_a_forks_copy_does_not_drop_what_a_push_must_run": "when the first was opened",
    "test_a_log_without_end_is_left_and_gives_no_excerpt_of_its_start": "a quicker clock",
    "test_a_rulesets_workflow_keeps_its_name_while_redis_is_down": "a name, in a webhook",
    "test_a_workflow_that_the_base_gains_is_not_expected_of_what_starts_no_run": "the old base",
    "test_deleting_a_failed_run_does_not_erase_its_failure": "the deleted run",
    "test_reopening_does_not_drop_a_workflow_that_never_started": "when its wait began",
    "test_reopening_takes_in_a_job_that_the_base_has_added": "the first run's workflow file",
}


def checked(hub, number):
    host, token = Host("https://api.github.example"), Token(TOKEN, "GH_TOKEN")
    live = LiveClient(host, token, SystemClock(), print, Personal(hub).request)
    with closing(Source(live)) as source:
        client = SnapshotClient(Snapshot(repo=REPO, read_at=int(hub.now() * 1000)), source)
        repository = Repository(client, None)
        return check(client, repository, repository.pull(number)).view


def compare_with_the_service(world, hub):
    """Gives how many open pull requests were compared. Those are left out of which the service
    was told something through its own API, and all are if GitHub no longer answers."""
    has_plan = PLAN_FILE in hub.site.files_on(hub.site.default_branch)
    is_well = not (hub.down or hub.api.faults or hub.api.snapshot) and hub.statuses_permitted
    compared = 0
    for pull in (each for each in hub.pulls if each.is_open and has_plan and is_well):
        served = world.guard(sha=pull.sha)
        if not (served["overrides"] or _was_told(world, Commit(REPO, pull.sha))):
            local = checked(hub, pull.number)
            assert (local.verdict, sorted(local.failed)) == (
                served["verdict"],
                sorted(served["failed"]),
            ), f"`check` says: {local.reason} The service says: {served['reason']} See {__file__}"
            compared += 1
    return compared


def _was_told(world, commit):
    guard = world.parts.reconciler.update_presubmit_guard(commit).value
    jobs = (each for each in guard.records or () if isinstance(each, Job))
    told = (each.reruns or not all(e.lane.is_check for e in each.executions) for each in jobs)
    return FROM_API in guard.origins or guard.quarantine_seen or any(told)
