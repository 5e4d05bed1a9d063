"""What happens in real repositories, mostly under `workflows: all`, at a random pace.

A story yields the check that each commit must show once all has come to rest. Until it says that a
commit `deserves` green, no guard or check of that commit may pass.
"""

from itertools import repeat

from tests.simulation.deployment import MINUTE_MS
from tests.simulation.github_link import STALE_MS
from tests.simulation.promises import check
from tests.simulation.repository import KNOWN_FLAKE
from tests.support.github import (
    PLAN_FILE,
    generated_matrix,
    one_line_plan,
    plan,
    workflow,
    workflow_path,
)

RED, HELD = "failure", "action_required"
TOLD = "Presubmit Guard (merge queue)"
BOTH = ["pull_request", "merge_group"]
CI = workflow("ci", ["a"], BOTH)
GENERATED = workflow("ci", {"list": {}, "test": generated_matrix("list")})
ON_SRC = {"pull_request": {"paths": ["src/**"]}}
ALSO_WHEN_READY = {"pull_request": {"types": ["opened", "synchronize", "ready_for_review"]}}
ON_A_LABEL = {"pull_request": {"types": ["opened", "synchronize", "labeled"]}}

STORIES = []


def story(tell):
    STORIES.append(tell)
    return tell


@story
def a_generated_matrix_appears_late(s):
    s.hub.configure(one_line_plan(), ci=GENERATED)
    run = s.open().run()
    run.finish("list")
    s.wait(5 * MINUTE_MS)
    run.generate("test", os=["linux", "mac"])
    yield s.decide(run)


@story
def a_named_job_has_a_slower_twin(s):
    twins = {"name": "on ${{ matrix.os }}", "strategy": {"matrix": {"os": ["mac"], "n": [1, 2]}}}
    s.hub.configure(plan("ci / on mac"), ci=workflow("ci", {"test": twins}))
    pull, s.is_every_pass_checked = s.open(), True
    first, second = (run := pull.run()).ready
    with s.hub.site.step():
        run.begin(first)
        run.begin(second)
    s.wait()
    run.finish(first)
    s.wait(5 * MINUTE_MS)
    if passes := s.rng.random() < 0.5:
        s.deserves(pull.sha)
    s.play(run, {"test": "success" if passes else RED})
    yield {pull.sha: "success" if passes else RED}


@story
def the_change_adds_a_job_or_a_matrix_value(s):
    def ci(*systems, **more):
        return workflow("ci", {"a": {"strategy": {"matrix": {"os": list(systems)}}}} | more)

    s.hub.configure(one_line_plan(), ci=ci("linux"))
    changed = s.rng.choice([ci("linux", b={}), ci("linux", "mac"), ci("linux", b={"needs": "a"})])
    yield s.decide(s.open({workflow_path("ci"): changed}).run())


@story
def a_renamed_job_goes_through_the_queue(s):
    s.hub.configure(one_line_plan(), ci=CI)
    pull = s.open({workflow_path("ci"): workflow("ci", ["b"], BOTH)})
    yield s.decide(pull.run(), luck=1)
    yield s.decide(pull.enqueue().run())


@story
def an_impostor_posts_a_required_check(s):
    s.hub.configure(one_line_plan(checks=[{"name": "codecov/patch", "app": "codecov"}]), ci=CI)
    pull = s.open()
    real, impostor = s.rng.sample(["success", RED], 2)
    s.hub.post_check("codecov/patch", impostor, app="impostor")
    s.play(pull.run())
    s.hub.post_check("codecov/patch", "in_progress", app="codecov")
    s.wait()
    if real == "success":
        s.deserves(pull.sha)
    s.hub.post_check("codecov/patch", real, app="codecov")
    s.wait()
    s.hub.post_check("codecov/patch", impostor, app="impostor")
    yield {pull.sha: real}


@story
def an_apps_older_check_fails_after_its_newer_has_passed(s):
    s.hub.configure(one_line_plan(checks=[{"name": "deploy", "app": "host"}]), ci=CI)
    pull = s.open()
    for state, anew in ("in_progress", False), ("success", True), (RED, False):
        s.hub.post_check("deploy", state, app="host", anew=anew)
        s.wait(at_least_ms=1000)
    s.wait(at_least_ms=STALE_MS)
    s.play(pull.run())
    yield {pull.sha: RED}


@story
def a_test_reporter_is_required(s):
    report = {"name": "Test report", "app": "github-actions"}
    s.hub.configure(one_line_plan(checks=[report]), ci=CI)
    pull, conclusion = s.open(), s.rng.choice(["success", RED])
    pull.run().play_jobs().report("Test report", conclusion)
    s.wait()
    if conclusion == "success":
        s.deserves(pull.sha)
    pull.run().end()
    yield {pull.sha: conclusion}


@story
def a_manual_run_stands_in_for_one_that_never_started(s):
    ci = workflow("ci", ["a"], ["pull_request", "workflow_dispatch"])
    s.hub.configure(one_line_plan(count_events=["workflow_dispatch"]), ci=ci)
    yield s.decide(s.open(quiet=True).start_run(event="workflow_dispatch"))


@story
def a_workflow_that_may_fail_never_starts(s):
    rules = [{"jobs": "bench / *", "allow_failure": True}]
    s.hub.configure(one_line_plan(rules=rules), ci=CI, bench=workflow("bench", ["a"]))
    pull = s.open(quiet=True)
    yield s.decide(pull.start_run())


@story
def a_run_fails_after_all_its_jobs_have_passed(s):
    s.hub.configure(one_line_plan(), ci=CI)
    pull = s.open()
    pull.run().play_jobs().end(RED)
    yield {pull.sha: RED}


@story
def some_workflows_run_only_in_the_queue(s):
    quick, slow = workflow("quick", ["a"]), workflow("slow", ["a"], "merge_group")
    s.hub.configure(one_line_plan(), ci=CI, quick=quick, slow=slow)
    pull = s.open()
    yield s.decide(pull.run("ci"), pull.run("quick"), luck=1)
    group = pull.enqueue()
    yield s.decide(group.run("ci"), group.run("slow"))


@story
def a_draft_skips_jobs_and_is_marked_ready(s):
    on, skipped = s.rng.choice(
        [("pull_request", "ab"), (ALSO_WHEN_READY, "ab"), (ALSO_WHEN_READY, "b")]
    )
    s.hub.configure(one_line_plan(), ci=workflow("ci", ["a", "b"], on))
    pull = s.open(draft=True)
    s.play(pull.run(), dict.fromkeys(skipped, "skipped"))
    s.wait()
    pull.mark_ready()
    s.wait()
    yield s.decide(pull.start_run() if pull.run().has_ended else pull.run())


@story
def a_draft_skips_a_job_and_ready_starts_no_run(s):
    jobs = {"a": {}, "b": {"if": "!github.event.pull_request.draft"}}
    s.hub.configure(one_line_plan(), ci=workflow("ci", jobs))
    with s.without_faults():  # Or nothing may tell the App in time that it ever was a draft.
        pull = s.open(draft=True)
        s.wait(at_least_ms=2000)
    s.play(pull.run())
    pull.mark_ready()
    yield {pull.sha: RED}


@story
def ready_is_heard_of_before_the_api_shows_it(s):
    s.hub.configure(one_line_plan(), ci=workflow("ci", ["a", "b"], ALSO_WHEN_READY))
    with s.without_faults():  # Or nothing may tell the App that it ever was a draft.
        pull = s.open(draft=True)
        s.wait(at_least_ms=2000)
    s.play(pull.run(), {"b": "skipped"})
    s.wait(at_least_ms=2000)
    s.link.fall_behind("pull_events", "runs")
    with s.hub.webhooks.lost("workflow_run"):
        pull.mark_ready()
    s.wait(at_least_ms=STALE_MS)
    yield s.decide(pull.run())


@story
def a_run_ends_before_the_api_lists_its_job(s):
    s.hub.configure(plan("ci / a"), ci=CI)
    pull = s.open()
    s.link.fall_behind("jobs")
    s.deserves(pull.sha)
    with s.hub.webhooks.lost("workflow_job"):
        s.play(pull.run())
    yield {pull.sha: "success"}


@story
def a_named_job_fails_with_continue_on_error(s):
    ci = workflow("ci", {"a": {"continue-on-error": True}, "b": {}})
    s.hub.configure(plan("ci / a"), ci=ci)
    pull = s.open()
    s.deserves(pull.sha)
    pull.run().finish("a", RED)
    s.wait(at_least_ms=MINUTE_MS)
    s.play(pull.run())
    yield {pull.sha: "success"}
    check(RED not in s.hub.ever_shown(), "red", "a failure that the file allows was shown")


@story
def a_push_follows_the_failure_of_a_workflow_that_it_does_not_start(s):
    once = workflow("once", ["a"], {"pull_request": {"types": ["opened", "reopened"]}})
    s.hub.configure(one_line_plan(), ci=CI, once=once)
    pull = s.open()
    s.play(pull.run())
    s.play(pull.run("once"), {"a": RED})
    yield {pull.sha: RED}
    pull.push()
    s.play(pull.run())
    yield {pull.sha: RED}


@story
def a_trigger_names_a_folder(s):
    pattern = s.rng.choice(["docs", "docs/**"])
    docs = workflow("docs", ["a"], {"pull_request": {"paths": [pattern]}})
    s.hub.configure(one_line_plan(), ci=CI, docs=docs)
    s.open(["docs/index.md"])
    yield s.decide(*s.hub.actions.runs.values())


@story
def an_expected_workflow_never_starts(s):
    s.hub.configure(one_line_plan(), ci=CI)
    pull = s.open(conflicts=True)
    yield {pull.sha: RED}


@story
def a_broken_plan_file_lands_and_is_mended(s):
    s.hub.configure(one_line_plan(), ci=CI)
    breaking = s.open({PLAN_FILE: "workflows: all\nrules: [}\n"})
    s.play(breaking.run())
    yield {breaking.sha: RED}
    breaking.merge()
    s.wait(at_least_ms=STALE_MS)  # Or the file that it mends may still look whole.
    mending = s.open({PLAN_FILE: one_line_plan()}, branch="mend")
    s.play(mending.run())
    yield from s.accept(mending.sha)


@story
def a_merge_group_is_destroyed_and_may_be_queued_again(s):
    s.hub.configure(one_line_plan(cancel_obsolete=True), ci=CI)
    pull = s.open()
    yield s.decide(pull.run(), luck=1)
    old = pull.enqueue().run()
    old.begin("a")
    s.wait()
    pull.dequeue()
    s.wait()
    yield s.decide(pull.enqueue().run()) if s.rng.random() < 0.7 else {}
    check(old.conclusion == "cancelled", "obsolete", f"{old} was left running")


@story
def a_harmless_push_follows_a_breaking_one(s):
    s.hub.configure(one_line_plan(), ci=workflow("ci", ["a"], {"push": {"paths": ["src/**"]}}))
    pull = s.open(["src/a.py"])
    s.play(pull.run(event="push"), {"a": RED})
    yield {pull.push(["README.md"]): HELD}


@story
def a_padded_change_says_skip_ci(s):
    s.hub.configure(one_line_plan(), ci=workflow("ci", ["a"], ON_SRC))
    padding = [f"padding/{n}" for n in range(3001)]
    yield {s.open([*padding, "src/a.py"], message="Tidy up [skip ci]").sha: HELD}


@story
def a_path_filtered_workflow_is_taken_away(s):
    api = workflow("api", ["a"], ON_SRC)
    s.hub.configure(one_line_plan(workflows=["*", "!labeler.yml"]), ci=CI, api=api)
    renamed = s.rng.choice([{}, {workflow_path("labeler"): api}])
    pull = s.open({workflow_path("api"): None} | renamed)
    s.play(pull.run())
    yield from s.accept(pull.sha)


@story
def a_matrix_error_fails_a_run_and_no_job(s):
    s.hub.configure(one_line_plan(), ci=GENERATED)
    pull = s.open()
    s.play(pull.run())
    yield {pull.sha: RED}


@story
def a_failed_job_is_quarantined_and_may_have_kept_another_from_running(s):
    needs = s.rng.choice([[], ["e2e"]])
    s.hub.configure(one_line_plan(), ci=workflow("ci", {"e2e": {}, "size": {"needs": needs}}))
    pull = s.open()
    s.play(pull.run(), {"e2e": RED})
    yield {pull.sha: RED}
    if not needs:
        s.deserves(pull.sha)
    s.quarantine("ci / e2e")
    yield {pull.sha: RED if needs else "success"}


@story
def a_label_switches_off_a_job_that_failed(s):
    clears = s.rng.random() < 0.5
    job = {"if": "!contains(github.event.pull_request.labels.*.name, 'skip')"}
    rules = [{"jobs": "ci / a", "skip_clears": clears}]
    s.hub.configure(one_line_plan(rules=rules), ci=workflow("ci", {"a": job, "b": {}}, ON_A_LABEL))
    pull = s.open()
    s.play(pull.run(), {"a": RED})
    yield {pull.sha: RED}
    pull.label("skip")
    if clears:
        s.deserves(pull.sha)
    s.play(pull.run())
    yield {pull.sha: "success" if clears else RED}


@story
def two_runs_start_in_one_second_and_one_fails(s):
    s.hub.configure(one_line_plan(), ci=workflow("ci", ["a"], ON_A_LABEL))
    s.wait()
    with s.hub.site.step():
        pull = s.hub.open_pull_request()
        pull.label()
    first, second = s.hub.actions.runs.values()
    s.wait(at_least_ms=STALE_MS)
    failing = s.rng.choice([first, second])
    s.play(failing, {"a": RED})
    if failing is first:
        s.deserves(pull.sha)
    s.play(second if failing is first else first)
    yield {pull.sha: "success" if failing is first else RED}


@story
def a_job_that_the_plan_does_not_name_takes_long(s):
    s.hub.configure(plan("ci / a"), ci=workflow("ci", ["a", "slow"]))
    with s.without_faults():
        pull = s.open()
        s.deserves(pull.sha)
        pull.run().begin("slow")
        pull.run().finish("a")
        s.wait(at_least_ms=STALE_MS)
    check(s.hub.state == "success", "red", "a named job's pass waits for its run")
    s.play(pull.run())
    yield {pull.sha: "success"}


@story
def the_api_is_slow_to_show_a_merge_groups_branch(s):
    s.hub.configure(one_line_plan(), ci=CI)
    pull = s.open()
    yield s.decide(pull.run(), luck=1)
    s.link.fall_behind("branches")
    group = pull.enqueue()
    yield s.decide(group.run(), luck=1)
    check("cancelled" not in s.hub.ever_shown(group.sha), "red", "the queue has ejected it")


@story
def a_second_base_gets_no_run(s):
    s.hub.configure(one_line_plan(branches=["release"]), ci=CI)
    s.hub.configure(branch="release")
    with s.without_faults():
        second = s.open(base="release", quiet=True)
        pull = s.open()
        s.wait(at_least_ms=STALE_MS)
    s.play(pull.run())
    yield {second.sha: RED}


@story
def a_merge_group_fails_long_before_its_slowest_job_ends(s):
    s.hub.configure(one_line_plan(), ci=workflow("ci", ["a", "slow"], BOTH))
    pull = s.open()
    yield s.decide(pull.run(), luck=1)
    group = pull.enqueue()
    with s.without_faults():  # Or the group may never be heard of.
        s.wait(at_least_ms=2000)
    group.run().begin("slow")
    s.wait()
    group.run().finish("a", RED, log="AssertionError: 3 != 4")
    s.wait()
    with s.without_faults():
        s.wait(at_least_ms=8 * MINUTE_MS)
    check(s.hub.state_of(group.sha) == RED, "queue", "it waits for the slow job")
    pull.dequeue()
    s.play(group.run())
    yield {pull.sha: "success"}
    told = s.hub.check(pull.sha, TOLD)
    check(told and "3 != 4" in told["output"]["summary"], "queue", "nobody is told why")


@story
def a_known_flake_is_excused_once_its_late_log_comes(s):
    s.hub.configure(plan("ci / a"), ci=CI)
    with s.without_faults():
        pull = s.open()
        pull.run().begin("a")
        s.wait(at_least_ms=STALE_MS)
    s.quarantines.patterns = repeat(KNOWN_FLAKE)
    s.quarantine("ci / a")
    log = s.rng.choice([f"Error: read {KNOWN_FLAKE}", "AssertionError: 3 != 4"])
    if is_known := KNOWN_FLAKE in log:
        s.deserves(pull.sha)
    with s.without_faults():
        s.link.logs_come_at = s.scheduler.now + s.rng.randrange(MINUTE_MS)
        pull.run().finish("a", RED, log=log)
        s.play(pull.run())
        s.wait(at_least_ms=4 * MINUTE_MS)
    yield {pull.sha: "success" if is_known else RED}
    check(not (is_known and RED in s.hub.ever_shown()), "red", "it was red until its log came")
