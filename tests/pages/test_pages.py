"""The status page's HTML."""

import re

import pytest

from tests.support import REPO, SHA

EVIL = '"><script>alert(1)</script>'


@pytest.fixture
def world(memory_world):
    return memory_world


def get(world, path, expect=200, **query):
    response = world.request("GET", path, query_string={"repo": REPO, "sha": SHA} | query)
    assert response.status_code == expect
    return response


def words(response):
    body = response.text.partition("<body>")[2].partition("<script>")[0]
    return " ".join(re.sub(r"<[^>]+>", " ", body).split())


def test_the_verdict_leads_and_failures_come_before_the_rest(world):
    world.plan(stages={"one": ["fine", "Linux unit", "broken"], "two": ["later"]})
    world.report("fine")
    world.report("broken", "failure", start_time=1000, end_time=126_000, url="https://ci.example/1")
    world.report("linux_unit")
    world.settle()
    text = words(get(world, "/status/commit"))
    expected = [
        "pending 1 job failed:",
        "one ◐ running 2 of 3 finished",
        "Failed 1 ✕ Failed broken Attempt 1: Failed · 2 min 5 s · log",
        "Awaited 1 ○ New Linux unit",
        "linux_unit Nearest planned name: Linux unit",
        "In later stages 1",
        "Done 1 ✓ Succeeded fine",
    ]
    assert sorted(expected, key=text.index) == expected
    assert "fine" not in words(get(world, "/status/commit", q="BROK"))


@pytest.mark.parametrize("path", ["/status/commit", "/status/job", "/status/tasks"])
def test_strangers_text_is_escaped_and_only_web_urls_are_linked(world, path):
    world.plan(stages={EVIL: [EVIL]}, author=EVIL)
    world.report(EVIL, "failure", summary=EVIL, url="javascript:alert(1)")
    world.report(EVIL, "failure", 2, url=f"https://ci.example/{EVIL}")
    world.report(EVIL + "typo")
    world.post("override-job", job_name=EVIL, reason=EVIL)
    world.post("report-task", name=EVIL, status="success")
    response = get(world, path, name=EVIL, q=EVIL)
    assert "&lt;script&gt;" in response.text
    assert (response.text.count("<script>"), response.text.count("javascript:")) == (1, 0)
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'sha256-")


def test_2000_jobs_cost_a_few_reads_and_an_unchanged_page_one(world):
    names = [f"j{n}" for n in range(2000)]
    world.plan(*names)
    for name in names[:500]:
        world.report(name, "running")
    world.settle()
    assert world.cost(lambda: get(world, "/status/commit"))["reads"] == 41
    seen = re.search(r'data-version="([\d.]+)"', get(world, "/status/commit").text)[1]
    assert world.cost(lambda: get(world, "/status/commit", 204, seen=seen))["reads"] == 1


def test_the_lists_of_a_repository_and_of_a_pull_request(real_world):
    for digit, pr in ("1", 5), ("2", 6), ("3", 5):
        real_world.clock.now += 1
        real_world.plan("a", sha=digit * 40, pr=pr)

    def listed(**query):
        return re.findall(r"(\d)\1{9}", words(get(real_world, "/status", **query)))

    assert (listed(), listed(pr=5)) == (["3", "2", "1"], ["3", "1"])


def test_mistakes_are_pages_too(world):
    assert "No guard yet" in words(get(world, "/status/commit", 404))
    assert "sha: expected a full commit id" in words(get(world, "/status/commit", 400, sha="x"))
    assert "Which repository?" in words(get(world, "/", repo=None))
