"""Whether a workflow's `on:` starts it for a change, by GitHub's documented rules.

https://docs.github.com/actions/reference/workflows-and-actions/events-that-trigger-workflows
"""

from collections.abc import Collection, Mapping
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.rules.model.plan import Likelihood
from presubmit_guard.rules.model.proposal import FOR_PULL_REQUESTS, MERGE_GROUP
from presubmit_guard.rules.patterns import Names, github_filter

PULL_REQUEST = "pull_request"
TARGET = "pull_request_target"
OF_PULL_REQUEST = (PULL_REQUEST, TARGET)
COPIES = {"push", PULL_REQUEST}  # One push to a pull request can start a workflow on both.
_NEW_HEAD = ("opened", "synchronize")  # Each commit becomes a pull request's head by one of these.
READY = "ready_for_review"


class Trigger(Struct, frozen=True, rename="kebab"):
    types: tuple[str, ...] | None = None
    branches: tuple[str, ...] | None = None
    branches_ignore: tuple[str, ...] | None = None
    paths: tuple[str, ...] | None = None
    paths_ignore: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
    tags_ignore: tuple[str, ...] | None = None

    @property
    def is_for_tags_only(self) -> bool:
        return bool(self.tags or self.tags_ignore) and not (self.branches or self.branches_ignore)

    def takes_branch(self, branch: str) -> bool:
        return _lets_through(self.branches, self.branches_ignore, Names([branch]))


Triggers = Mapping[str, Trigger]
"""By event."""


class Change(Struct, frozen=True, kw_only=True, dict=True):
    """A pull request or a merge group, as workflows' triggers see it."""

    event: str = PULL_REQUEST
    base: str
    branch: str | None = None  # The head branch, unless it is in a fork.
    action: str | None = None  # What has just happened to the pull request, if that is known.
    files: Collection[str] | None = None  # None if the list may be incomplete.
    moved_from: Collection[str] = ()  # The old names of renamed files.
    is_draft: bool = False
    is_stacked: bool = False  # It is an upper layer of a stack, and `base` is the stack's.

    @cached_property
    def names(self) -> Names:
        return Names(self.files or ())


class Forecast(Struct, frozen=True):
    likelihood: Likelihood
    why: str
    event: str = ""
    on_ready: bool = False  # Only a run from after the draft was marked ready will do.
    just_started: bool = False  # An action after the push, such as reopening, starts it.
    filtered_out: tuple[str, ...] = ()  # The events on which only its path filter stops it.


def forecast(merged: Triggers, own: Triggers, change: Change) -> Forecast:
    """`merged` is from the base's file with the change applied, and `own` from the head's file."""
    if change.event == MERGE_GROUP:
        return _of_merge_group(merged.get(MERGE_GROUP), change)
    found = [_of_pull_request(e, merged[e], change) for e in OF_PULL_REQUEST if e in merged]
    if "push" in own:
        found.append(_of_push(own["push"], change))
    if not found:
        return Forecast(
            Likelihood.NEITHER, f"it runs only on {', '.join({**merged, **own}) or 'nothing'}"
        )
    best = max(found, key=lambda each: each.likelihood)
    return replace(best, filtered_out=tuple(event for each in found for event in each.filtered_out))


def started_only_by(on: Triggers, change: Change) -> tuple[str, tuple[str, ...]] | None:
    """For a workflow whose filters match but that lacks `synchronize`: its event and the types that
    do start it, such as `("pull_request", ("labeled",))`. Otherwise None."""
    for event in (each for each in OF_PULL_REQUEST if each in on):
        trigger = on[event]
        types = tuple(each for each in trigger.types or () if each not in ("opened", "closed"))
        matches = trigger.takes_branch(change.base) and _by_paths(trigger, change)[0]
        if types and "synchronize" not in types and matches:
            return event, types
    return None


def later_starts(on: Triggers, change: Change, count_events: Collection[str]) -> list[str]:
    """What else could start a run that counts, for a workflow that the change does not start.
    For example `["pull_request (labeled)", "pull_request_review"]`."""
    usual = {MERGE_GROUP} if change.event == MERGE_GROUP else FOR_PULL_REQUESTS
    starts = []
    for event, trigger in on.items():
        if event == "push" or event not in {*usual, *count_events} or trigger.types == ("closed",):
            continue
        if trigger.takes_branch(change.base) and _by_paths(trigger, change)[0]:
            starts.append(f"{event} ({', '.join(trigger.types)})" if trigger.types else event)
    return starts


def _of_merge_group(trigger: Trigger | None, change: Change) -> Forecast:
    if trigger is None:
        return Forecast(Likelihood.NEITHER, "it has no merge_group trigger")
    if not trigger.takes_branch(change.base):
        return Forecast(Likelihood.NEITHER, f"merge_group: its branches leave out {change.base}")
    return Forecast(Likelihood.EXPECTED, "it runs on merge_group", MERGE_GROUP)


def _of_pull_request(event: str, trigger: Trigger, change: Change) -> Forecast:
    if not trigger.takes_branch(change.base):
        return Forecast(Likelihood.NEITHER, f"{event}: its branches leave out {change.base}")
    types = trigger.types or (*_NEW_HEAD, "reopened")
    for_new_heads = sum(each in types for each in _NEW_HEAD)
    is_certain = change.action in types or for_new_heads == len(_NEW_HEAD)
    is_certain |= READY in types and change.is_draft
    if not is_certain and (change.action in _NEW_HEAD or not for_new_heads):
        return Forecast(Likelihood.NEITHER, f"{event}: it runs only when {', '.join(types)}")

    likelihood, why = _by_paths(trigger, change)
    if likelihood is Likelihood.NEITHER:
        return Forecast(likelihood, f"{event}: {why}", filtered_out=(event,))
    if event != PULL_REQUEST:
        return Forecast(
            Likelihood.POSSIBLE, f"{event}: GitHub may attach its run to another commit", event
        )
    if not is_certain:
        return Forecast(
            Likelihood.POSSIBLE, f"{event}: it runs only when {', '.join(types)}", event
        )
    is_again = change.action in types and change.action not in _NEW_HEAD
    just_started = is_again or (READY in types and change.is_draft)
    return Forecast(likelihood, f"{event}: {why}", event, READY in types, just_started)


def _of_push(trigger: Trigger, change: Change) -> Forecast:
    if change.branch is None:
        return Forecast(Likelihood.NEITHER, "push: the branch is in a fork")
    if trigger.is_for_tags_only:
        return Forecast(Likelihood.NEITHER, "push: it runs only for tags")
    if not trigger.takes_branch(change.branch):
        return Forecast(Likelihood.NEITHER, f"push: its branches leave out {change.branch}")
    if not (trigger.paths or trigger.paths_ignore):
        return Forecast(Likelihood.EXPECTED, "push: it has no path filter", "push")
    likelihood, why = _by_paths(trigger, change)
    return Forecast(
        min(max(likelihood, Likelihood.POSSIBLE), Likelihood.POSSIBLE_BUT_NEEDED),
        f"push: {why}, but GitHub looks at the last push alone",
        "push",
        filtered_out=("push",) if likelihood is Likelihood.NEITHER else (),
    )


def _by_paths(trigger: Trigger, change: Change) -> tuple[Likelihood, str]:
    filters = trigger.paths, trigger.paths_ignore
    if not any(filters):
        return Likelihood.EXPECTED, "it has no path filter"
    if change.is_stacked:
        return Likelihood.POSSIBLE, "GitHub does not say which of a stack's files its filter sees"
    if change.files is None:
        return Likelihood.POSSIBLE_BUT_NEEDED, "the list of changed files may be incomplete"
    if _lets_through(*filters, change.names):
        return Likelihood.EXPECTED, "a changed file passes its path filter"
    if _lets_through(*filters, Names(change.moved_from)):
        return Likelihood.POSSIBLE, "only a moved file's old name passes its path filter"
    return Likelihood.NEITHER, "no changed file passes its path filter"


def _lets_through(
    only: tuple[str, ...] | None, ignore: tuple[str, ...] | None, names: Names
) -> bool:
    flipped = (each[1:] if each.startswith("!") else f"!{each}" for each in ignore or ())
    return names.any_match(github_filter(only or ("**", *flipped)))


def counted_triggers(on: Triggers, base: str, count_events: Collection[str]) -> dict[str, Trigger]:
    """Those that can start a run which counts. Changing one of them changes the gate."""
    counted = {e: t for e, t in on.items() if e in {*FOR_PULL_REQUESTS, MERGE_GROUP, *count_events}}
    if (push := on.get("push")) and not (push.is_for_tags_only or push.branches == (base,)):
        counted["push"] = replace(push, tags=None, tags_ignore=None)
    return counted
