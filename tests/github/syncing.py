"""Starting a sync, and seeing it through."""

from collections import Counter

import pytest

from tests.support import REPO
from tests.support.github import workflow

CI = workflow("ci", ["a"], ["pull_request", "merge_group"])


def ask(world, repo=REPO):
    return world.post("sync-repository", 202, repo=repo, sha=...)


def progress(world, repo=REPO):
    return world.get("get-sync", repo=repo)


def sync(world):
    ask(world)
    world.settle()
    return progress(world)


def finish(world):
    """Gives the minutes that it took."""
    world.settle()
    for minutes in range(24 * 60):
        if progress(world)["state"] == "finished":
            return minutes
        world.tick(1)
    pytest.fail("the sync did not finish in a day")


def open_unheard(hub, count):
    """Pull requests whose runs have passed, with no word to the App."""
    with hub.webhooks.lost():
        pulls = [hub.open_pull_request(branch=f"topic-{n}") for n in range(count)]
        for pull in pulls:
            pull.run().play()
    return pulls


def states(hub, pulls):
    return Counter(hub.state_of(pull.sha) for pull in pulls)
