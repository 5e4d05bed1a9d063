"""The entry "any workflow" keeps a commit from passing when nothing has tested it."""

import pytest
from msgspec.structs import replace

from presubmit_guard.rules.actions.awaited import untested
from presubmit_guard.rules.actions.scope import CODE_SCANNING
from presubmit_guard.rules.model.note import Why
from presubmit_guard.rules.model.plan import Discovery, Expectation, Likelihood
from presubmit_guard.rules.model.proposal import Proposal
from tests.rules.runs import MINUTE, START, file_of, judged, run_of

CHECKOUT = [{"uses": "actions/checkout@v5", "with": {"ref": "${{ github.head_ref }}"}}]
FILE = file_of({"a": {"if": "!github.event.pull_request.draft", "steps": CHECKOUT}})
LABELER = file_of({"a": {"steps": [{"uses": "actions/labeler@v5"}]}})
OPEN = Proposal(pr=7, base="main", live=True)
DRAFT, READY = replace(OPEN, draft=True), replace(OPEN, ready_at=START + MINUTE)
ANYTHING = Discovery()


def run(status, event="pull_request", path="ci.yml", at=0, file=FILE):
    own = replace(run_of(1, "success", at, event=event), path=path)
    return judged(file, own, {"a": status}, ready_at=READY.ready_at)


def expecting(likelihood):
    return Discovery(expectations=(Expectation("ci.yml", likelihood, "pull_request"),))


@pytest.mark.parametrize(
    ("discovery", "runs", "pull", "is_tested_otherwise", "why"),
    [
        (ANYTHING, [], OPEN, False, Why.NOT_TESTED),
        (expecting(Likelihood.POSSIBLE), [], OPEN, False, Why.NOT_TESTED),
        (ANYTHING, [run("skipped", "pull_request_target")], OPEN, False, Why.NOT_TESTED),
        (ANYTHING, [run("success", "dynamic", f"{CODE_SCANNING}x")], OPEN, False, Why.NOT_TESTED),
        (
            ANYTHING,
            [run("success", "pull_request_target", file=LABELER)],
            OPEN,
            False,
            Why.NOT_TESTED,
        ),
        # Something else holds the commit, or has tested it, or path filters left nothing to run.
        (expecting(Likelihood.EXPECTED), [], OPEN, False, None),
        (ANYTHING, [], OPEN, True, None),
        (ANYTHING, [run("success", "pull_request_target")], OPEN, False, None),
        (Discovery(is_filtered=True), [], OPEN, False, None),
        # A draft, for which every job was skipped.
        (ANYTHING, [run("skipped")], DRAFT, False, Why.DRAFT),
        (
            ANYTHING,
            [run("skipped"), run("success", "pull_request_target")],
            DRAFT,
            False,
            Why.DRAFT,
        ),
        (ANYTHING, [run("skipped")], READY, False, Why.SKIPPED_AS_DRAFT),
        (ANYTHING, [run("skipped"), run("skipped", at=2)], READY, False, None),
        (ANYTHING, [run("success")], DRAFT, False, None),
    ],
)
def test_why_a_commit_is_untested(discovery, runs, pull, is_tested_otherwise, why):
    standing = untested(discovery, runs, pull, is_tested_otherwise)
    assert (standing and standing.note.why) is why
