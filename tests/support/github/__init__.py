"""A stand-in for GitHub, written from GitHub's documentation and not from the product.

    hub.configure(plan("ci / test"), ci=workflow("ci", ["test"]))
    pull = hub.open_pull_request()  # Starts the workflows that this triggers.
    pull.run("ci").play(test="failure")
    assert hub.state == "failure"

A test plays the people and the runners, one step at a time. GitHub's own part (triggers, `needs`,
concurrency groups, webhooks) follows from each step. Start reading at `hub.py`.
"""

from tests.support.github.checks import CHECK
from tests.support.github.credentials import APP_ID, SECRET, key_pair, signed
from tests.support.github.files import (
    PLAN_FILE,
    generated_matrix,
    one_line_plan,
    plan,
    workflow,
    workflow_path,
)
from tests.support.github.hub import FakeGitHub
from tests.support.github.site import Refused

__all__ = [
    "APP_ID",
    "CHECK",
    "PLAN_FILE",
    "SECRET",
    "FakeGitHub",
    "Refused",
    "generated_matrix",
    "key_pair",
    "one_line_plan",
    "plan",
    "signed",
    "workflow",
    "workflow_path",
]
