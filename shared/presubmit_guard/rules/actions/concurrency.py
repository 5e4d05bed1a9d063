"""Part of step 1: which other runs of a workflow file may cancel one, by its concurrency groups."""

from collections.abc import Iterable

from presubmit_guard.rules.actions.expressions import Context, values_in
from presubmit_guard.rules.model.outline import Concurrency

# Made-up runs of one commit on the branch `topic`, for which each group is worked out.
_FOR_A_PUSH: Context = {
    "github.event_name": "push",
    "github.ref": "refs/heads/topic",
    "github.ref_name": "topic",
    "github.head_ref": "",
    "github.sha": "head",
    "github.run_id": "1",
    "github.event.number": None,
    "github.event.pull_request": None,
}
_FOR_A_PULL_REQUEST: Context = {
    "github.event_name": "pull_request",
    "github.ref": "refs/pull/7/merge",
    "github.ref_name": "7/merge",
    "github.head_ref": "topic",
    "github.sha": "merge",
    "github.run_id": "2",
    "github.event.number": "7",
    "github.event.pull_request.number": "7",
    "github.event.pull_request.head.ref": "topic",
    "github.event.pull_request.head.sha": "head",
}


def concurrency_of(written: Iterable[object]) -> Concurrency:
    """Takes the `concurrency` of the file and of each of its jobs."""
    groups = (each.get("group") if isinstance(each, dict) else each for each in written if each)
    return max((_of_group(str(each)) for each in groups), default=Concurrency.NONE)


def _of_group(group: str) -> Concurrency:
    pairs = zip(values_in(group, _FOR_A_PUSH), values_in(group, _FOR_A_PULL_REQUEST), strict=True)
    known = [(one, other) for one, other in pairs if one is not None and other is not None]
    are_apart = "".join(one for one, _ in known) != "".join(other for _, other in known)
    return Concurrency.APART if are_apart else Concurrency.SHARED
