"""A commit's page shows causes, with their consequences beneath."""

import re

import pytest

from tests.pages.reading import get, words
from tests.pages.test_forms import send
from tests.support.github import alls_green, one_line_plan, workflow

JOBS = {"test": {}, "publish": {"needs": "test"}, "green": alls_green("test", "publish")}


@pytest.fixture
def page(followed, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", JOBS))
    hub.open_pull_request().run().play(test="failure")
    return get(followed, "/status/commit")


def choices(page):
    """Whether each job that the override form offers is ticked."""
    found = re.findall(r'name="jobs" value="[^"]*"( checked)?> <bdi>(.*?)</bdi>', page.text)
    return {name: bool(ticked) for ticked, name in found}


def test_what_follows_from_a_failure_is_folded_beneath_it(page):
    assert re.findall(r'<li id="j:(ci[^"]*)"', page.text) == ["ci%20/%20test"]
    assert "Re-run 1 failed" in words(page)
    assert "Kept from running: 1 ci / publish" in words(page)
    assert "Summary jobs that only repeat this: 1 ci / green" in words(page)


def test_an_override_offers_what_was_kept_from_running_without_ticking_it(followed, page):
    expected = {"ci / test": True, "ci / publish": False}
    assert choices(page) == choices(get(followed, "/status/job", name="ci / test")) == expected


def test_what_an_overridden_job_kept_from_running_can_be_overridden_afterwards(followed, hub, page):
    send(followed, "override", jobs="ci%20/%20test", reason="known")
    assert (hub.state, choices(get(followed, "/status/commit"))) == (
        "failure",
        {"ci / publish": True},
    )
    send(followed, "override", jobs="ci%20/%20publish", reason="not needed")
    followed.settle()
    assert hub.state == "success"


def test_a_row_links_to_the_failure_and_not_to_a_later_pass_in_another_lane(followed, hub):
    hub.configure(one_line_plan(), ci=workflow("ci", ["test"], ["push", "pull_request"]))
    pull = hub.open_pull_request()
    runs = pull.run().play(test="failure"), pull.run(event="push").play()
    text = get(followed, "/status/commit").text
    assert [job["html_url"] in text for run in runs for job in run.jobs.values()] == [True, False]


def test_a_failure_that_does_not_count_is_named(followed, hub):
    flows = {name: workflow(name, ["a"]) for name in ("ci", "nightly")}
    hub.configure(one_line_plan(workflows=["ci.yml"]), **flows)
    pull = hub.open_pull_request()
    pull.run("nightly").play(a="failure")
    pull.run("ci").play()
    text = words(get(followed, "/status/commit"))
    assert text.startswith("✓ Passed")
    assert "Failed, and not counted 1 Failed nightly / a" in text
    assert text.count("nightly / a") == 1
