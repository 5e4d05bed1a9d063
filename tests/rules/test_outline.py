"""Step 1 of the judge: what is told of each job of a workflow file."""

import pytest

from presubmit_guard.plans.workflow_file import outline_in_full, read_workflow_file
from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.names import Places
from presubmit_guard.rules.actions.outline import cannot_run
from presubmit_guard.rules.model.outline import Concurrency
from tests.rules.runs import MINUTE, file_of
from tests.support.github import alls_green, generated_matrix, workflow

ON_PUSH = {"if": "github.event_name == 'push'"}
RESULTS = {"uses": "re-actors/alls-green@v1", "with": {"jobs": "${{ toJSON(needs) }}"}}
CALL = {"uses": "./.github/workflows/other.yml"}
MATRIX = {"strategy": {"matrix": {"os": ["linux"]}}}


def last_job(**jobs):
    return file_of(jobs).jobs[-1]


def test_needs_are_direct_or_through_others():
    file = file_of({"c": {"needs": "B"}, "b": {"needs": ["a"]}, "a": {}, "d": {}})
    assert [job.needs for job in file.jobs] == [(1, 2), (2,), (), ()]


@pytest.mark.parametrize(
    "jobs",
    [
        {"a": {"needs": "b"}, "b": {"needs": "a"}},
        {f"j{n}": {} for n in range(limits.JOBS_IN_WORKFLOW + 1)},
        {f"j{n}": {"name": "x" * 1000} for n in range(101)},
    ],
    ids=["a ring", "too many jobs", "too much text"],
)
def test_nothing_is_told_of_a_file_past_the_limits(jobs):
    assert file_of(jobs).jobs == ()


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ({"a": ON_PUSH}, True),
        ({"a": {"if": False}}, True),
        ({"a": {}}, False),
        ({"a": {"if": "github.event.action == 'opened'"}}, False),
        ({"a": ON_PUSH, "b": {"needs": "a"}}, True),
        ({"a": ON_PUSH, "b": {"needs": "a"}, "c": {"needs": "b"}}, True),
        ({"a": ON_PUSH, "b": {"needs": "a", "if": "always()"}}, False),
        ({"a": ON_PUSH, "b": {"needs": "a", "if": "${{ !cancelled() }}"}}, False),
    ],
)
def test_whether_the_last_job_cannot_run_for_a_pull_request(jobs, expected):
    ruled_out = cannot_run(file_of(jobs), {"github.event_name": "pull_request"})
    assert (len(jobs) - 1 in ruled_out) is expected


@pytest.mark.parametrize(
    ("reads", "follows"),
    [
        ("github.event.action == 'opened'", "event"),
        ("github.event.label.name == 'ci'", "event"),
        ("github.event.changes.base", "event"),
        ("!github.event.pull_request.draft", "draft"),
        ("github.actor != 'a-bot'", "actor"),
        ("github.event.sender.type == 'User'", "actor"),
        ("contains(github.event.pull_request.labels.*.name, 'ci')", None),
        ("!contains(github.event.pull_request.title, 'WIP')", None),
    ],
)
@pytest.mark.parametrize("where", ["its if", "a step that it needs", "an output that it needs"])
def test_what_a_job_follows(reads, follows, where):
    setup = {
        "its if": {},
        "a step that it needs": {"steps": [{"if": reads, "run": "make"}], "outputs": {"go": "x"}},
        "an output that it needs": {"outputs": {"go": f"${{{{ {reads} }}}}"}},
    }[where]
    job = last_job(setup=setup, a={"needs": "setup"} | ({} if setup else {"if": reads}))
    found = [each for each in ("event", "draft", "actor") if getattr(job, f"follows_{each}")]
    assert found == ([follows] if follows and not (setup and follows == "actor") else [])


def test_a_job_with_no_outputs_hands_nothing_on():
    gate = {"steps": [{"if": "github.event.label && !github.event.pull_request.draft", "run": "x"}]}
    job = last_job(gate=gate, a={"needs": "gate"})
    assert (job.follows_event, job.follows_draft) == (False, False)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([RESULTS], True),
        ([{"run": 'echo "All done; thanks"'}], True),
        ([{"if": "failure()", "run": "echo Failed && exit 1"}], True),
        ([{"run": "test ${{ needs.a.result }} = success"}], True),
        ([{"run": "test ${{ needs['a'].result }} = success"}], True),
        ([{"if": "contains(needs.*.result, 'failure')", "run": "exit 1"}], True),
        ([{"uses": "step-security/harden-runner@v2"}, RESULTS], True),
        ([{"run": "docker build https://example.com/app.git"}], False),
        ([{"run": "echo $(make test)"}], False),
        ([{"run": 'echo "$(make test)"'}], False),
        ([{"run": "echo y | make test"}], False),
        ([{"run": "echo Testing\nmake test"}], False),
        ([RESULTS, {"run": "make test"}], False),
        ([*alls_green()["steps"], {"uses": "codecov/codecov-action@v5"}], True),
        ([*alls_green()["steps"], {"run": "make test"}], False),
        ([{"uses": "acme/smoke-test@v1"}, *alls_green()["steps"]], False),
        ([{"uses": "actions/checkout@v4"}, RESULTS], False),
        ([{"uses": "actions/download-artifact@v4", "if": "needs.a.result == 'success'"}], False),
    ],
)
def test_whether_a_job_is_a_summary(steps, expected):
    assert last_job(a={}, b={"needs": "a", "steps": steps}).is_summary is expected


ANY_SKIP = "contains(needs.*.result, 'failure') || contains(needs.*.result, 'skipped')"


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        (alls_green(), (1, 2)),
        (alls_green(allowed_skips="B"), (2,)),
        (alls_green(allowed_skips='["b"]', allowed_failures="c, d"), ()),
        (alls_green(allowed_skips="${{ toJSON(needs) }}"), ()),
        ({"steps": [{"if": ANY_SKIP, "run": "exit 1"}]}, (1, 2)),
        ({"if": f"always() && ({ANY_SKIP})", "steps": [{"run": "exit 1"}]}, (1, 2)),
        ({"steps": [{"if": f"needs.c.outputs.web && ({ANY_SKIP})", "run": "exit 1"}]}, ()),
        ({"steps": [alls_green()["steps"][0] | {"if": "github.event.merge_group"}]}, ()),
        ({"steps": [{"if": ANY_SKIP, "run": 'test -n "$DOCS_ONLY" || exit 1'}]}, ()),
        ({"steps": [{"if": ANY_SKIP, "run": "echo Some were skipped"}]}, ()),
        ({"steps": [{"if": "!contains(needs.*.result, 'skipped')", "run": "exit 1"}]}, ()),
        ({"steps": [{"if": "contains(needs.*.result, 'failure')", "run": "exit 1"}]}, ()),
    ],
)
def test_which_skips_fail_a_summary(summary, expected):
    job = last_job(a={}, b={"needs": "a"}, c={}, summary=summary | {"needs": ["b", "c"]})
    assert job.must_run == expected


@pytest.mark.parametrize(
    ("job", "continues", "timeout_minutes"),
    [
        ({}, False, 360),
        ({"continue-on-error": True, "timeout-minutes": 5}, True, 5),
        (
            {"continue-on-error": "${{ matrix.new }}", "timeout-minutes": "${{ vars.T }}"},
            None,
            None,
        ),
        (CALL, None, None),
    ],
)
def test_continuing_and_timing_out(job, continues, timeout_minutes):
    found = last_job(a=job)
    assert (found.continues_on_error, found.may_continue) == (continues, continues is not False)
    assert found.timeout_ms == (timeout_minutes and timeout_minutes * MINUTE)


@pytest.mark.parametrize(
    ("job", "group", "expected"),
    [({}, None, False), ({}, "g", True), ({"concurrency": "g"}, None, True), (CALL, None, True)],
)
def test_only_concurrency_or_a_call_displaces(job, group, expected):
    assert file_of({"a": job}, group).may_displace is expected


@pytest.mark.parametrize(
    ("group", "are_apart"),
    [
        ("${{ github.workflow }}-${{ github.ref }}", True),
        ("ci-${{ github.head_ref || github.run_id }}", True),
        ("${{ github.event.pull_request.number || github.sha }}-${{ matrix.os }}", True),
        ("${{ github.event.number }}", True),
        ("${{ github.event_name }}-${{ github.head_ref || github.ref_name }}", True),
        ("${{ github.workflow }}", False),
        ("ci-${{ github.head_ref || github.ref_name }}", False),
        ("${{ github.event.pull_request.head.sha || github.sha }}", False),
        (
            "${{ github.head_ref }}${{ !github.head_ref && github.ref_name || '' }}",
            False,
        ),
        (
            "${{ github.head_ref && format('{0}', github.head_ref) || github.ref_name }}",
            False,
        ),
        ("${{ github.ref ) }}", False),
        ("${{ github.ref }}" + "x" * limits.CONDITION_LENGTH, False),
    ],
)
def test_whether_a_push_and_its_pull_request_are_in_different_groups(group, are_apart):
    expected = Concurrency.APART if are_apart else Concurrency.SHARED
    assert file_of({"a": {}}, group).concurrency is expected
    assert file_of({"a": {"concurrency": group}}, "${{ github.ref }}").concurrency is expected
    assert in_full({"a": CALL}, {"b": {}}, group).concurrency is expected


def test_an_event_whose_only_type_is_closed():
    on = {
        "pull_request": {"types": "closed"},
        "pull_request_target": {"types": ["closed", "edited"]},
    }
    file = read_workflow_file(workflow("ci", ["a"], on).encode(), "ci.yml")
    assert file.outline.only_when_closed == ("pull_request",)


JOBS = {
    "test": MATRIX,
    "plain": {"name": "test (docs)"},
    "build": MATRIX | {"name": "Build on ${{ matrix.os }}"},
    "any": MATRIX | {"name": "${{ matrix.title }}"},
    "call": CALL,
    "one": {"name": "twin"},
    "two": {"name": "twin"},
    "long": MATRIX | {"name": "Long ${{ matrix.os }}"},
}


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("test (linux, 3.12)", ["test"]),
        ("test", ["test"]),
        ("test (docs)", ["plain"]),
        ("Build on linux", ["build"]),
        ("Build on ${{ matrix.os }}", ["build"]),
        ("call / unit (linux)", ["call"]),
        ("twin", ["one", "two"]),
        ("Long ".ljust(97, "x") + "...", ["long"]),
        ("twin (linux)", ["any"]),
    ],
)
def test_which_job_of_the_file_a_listed_name_is(name, ids):
    assert [list(JOBS)[at] for at in sorted(Places(file_of(JOBS)).of(name))] == ids


@pytest.mark.parametrize(
    ("other", "ids"),
    [
        (MATRIX | {"name": "test"}, ["named", "other"]),
        (generated_matrix("named") | {"name": "test"}, ["named"]),
        (MATRIX | {"name": "test (${{ matrix.os }})"}, ["named"]),
    ],
)
def test_only_a_plain_matrix_ties_with_a_name_that_spells_its_brackets_out(other, ids):
    jobs = {"named": MATRIX | {"name": "test (${{ matrix.os }}, ${{ matrix.n }})"}, "other": other}
    assert [list(jobs)[at] for at in sorted(Places(file_of(jobs)).of("test (linux, 1)"))] == ids


def in_full(jobs, called_jobs, called_group=None):
    texts = {
        "ci.yml": workflow("ci", jobs),
        ".github/workflows/other.yml": workflow("other", called_jobs, group=called_group),
    }
    files = {path: read_workflow_file(text.encode(), path) for path, text in texts.items()}
    return outline_in_full("ci.yml", files.get)


@pytest.mark.parametrize(
    ("caller", "called", "group", "expected"),
    [
        (CALL, {}, None, False),
        (CALL, {}, "a group", True),
        (CALL, {"concurrency": "a group"}, None, True),
        (CALL | {"concurrency": "a group"}, {}, None, True),
        (CALL, CALL, None, True),
        ({"uses": "./.github/workflows/missing.yml"}, {}, None, True),
        ({"uses": "acme/tools/.github/workflows/other.yml@v1"}, {}, None, True),
    ],
)
def test_a_call_displaces_unless_its_file_rules_that_out(caller, called, group, expected):
    assert in_full({"a": caller}, {"b": called}, group).may_displace is expected


@pytest.mark.parametrize(
    ("caller", "called", "name"),
    [({}, {}, "a / b"), (MATRIX, {}, "a (linux) / b"), ({}, MATRIX, "a / b (linux)")],
)
def test_a_called_job_has_its_own_time_limit(caller, called, name):
    file = in_full({"a": CALL | caller}, {"b": called | {"timeout-minutes": 7}, "c": {}})
    [at] = Places(file).of(name)
    assert file.jobs[at].timeout_ms == 7 * MINUTE


@pytest.mark.parametrize(("calls", "name", "read"), [(30, "b", 25), (10, "b" * 1000, 4)])
def test_calls_past_the_limits_are_not_read(calls, name, read):
    file = in_full({f"a{n}": CALL for n in range(calls)}, [f"{name}{n}" for n in range(20)])
    assert len(file.jobs) == calls + 20 * read


HEAD = "${{ github.event.pull_request.head.sha }}"


def checkout(ref=None, action="actions/checkout@v5"):
    return {"steps": [{"uses": action, "with": {"ref": ref}}]}


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ({"a": checkout(HEAD)}, True),
        ({"a": checkout("refs/pull/${{ github.event.number }}/merge")}, True),
        ({"a": checkout(HEAD, "taiki-e/checkout-action@v1")}, True),
        ({"a": {"steps": [{"run": "gh pr checkout $NUMBER"}]}}, True),
        ({"a": {"outputs": {"sha": HEAD}}, "b": {"needs": "a"} | checkout("${{ needs }}")}, True),
        ({"a": CALL | {"with": {"ref": HEAD}}}, True),
        ({"a": CALL}, False),
        ({"a": checkout()}, False),
        ({"a": checkout("${{ github.event.pull_request.base.sha }}")}, False),
        ({"a": {"steps": [{"run": f"echo {HEAD}"}]}}, False),
        ({"a": checkout(HEAD), "b": checkout()}, False),
    ],
)
def test_whether_the_last_job_may_fetch_the_head(jobs, expected):
    assert last_job(**jobs).may_fetch_the_head is expected


@pytest.mark.parametrize(
    ("name", "matrix", "expected"),
    [
        ("${{ matrix.os }}", {"os": ["linux", "mac"], "node": [22, 24]}, True),
        ("${{ matrix.os }} ${{ matrix.node }}", {"os": ["linux", "mac"], "node": [22, 24]}, False),
        ("${{ matrix.os }}", {"os": ["linux", "mac"], "node": [22]}, False),
        ("${{ matrix.os }}", {"include": [{"os": "linux"}, {"os": "mac"}]}, False),
        ("test", {"os": ["linux", "mac"]}, False),
    ],
)
def test_whether_legs_share_a_name(name, matrix, expected):
    job = last_job(a={"name": name, "strategy": {"matrix": matrix}})
    assert job.has_legs_of_one_name is expected
