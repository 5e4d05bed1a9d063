"""What a pull request from this checkout would have to pass.

The decisions are those of the service's `choose` and `assess`. This module gives them from git what
`integrations/github/plans.py` gives them from GitHub.
"""

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.cli.offline.checkout import Branch, Checkout, Diff
from presubmit_guard.cli.offline.explanation import Explanation, Need, requirements
from presubmit_guard.errors import BadInput, GuardError
from presubmit_guard.plans.assessment import Assessment, Tree, Trees, assess
from presubmit_guard.plans.choice import ASSUMED_PLAN, DefaultBranch, Place, parsed
from presubmit_guard.plans.plan_file import PLAN_FILE, PlanFile
from presubmit_guard.rules import limits
from presubmit_guard.rules.actions.triggers import Change
from presubmit_guard.rules.model.job import Override
from presubmit_guard.rules.model.proposal import MERGE_GROUP

_UNNAMED = "your-branch"
_ON_THIS_BRANCH = f"{PLAN_FILE} on this branch"
# GitHub's lists of changed files: a pull request's, and a comparison's, which must not be full.
_MOST_FILES, _MOST_FILES_OF_GROUP = limits.CHANGED_FILES, 299
_ACCEPTED = Override("a maintainer", "", 0)


class _Source(Struct, frozen=True):
    """The plan file that judges the change."""

    file: PlanFile | BadInput
    where: str
    is_guarded: bool = True
    is_new: bool = False


def explain(
    checkout: Checkout, base_name: str | None, event: str, *, is_fork: bool, is_draft: bool
) -> Explanation:
    notes: list[str] = []
    default, base = _bases(checkout, base_name, notes)
    fork_sha = checkout.merge_base(base)
    diff, fork = checkout.diff(fork_sha), checkout.tree(fork_sha)
    head = checkout.working_tree(fork, [*diff.files, *diff.renames])
    trees = Trees(base=checkout.tree(base.ref), fork=fork, head=head, read=checkout.blob)
    if event == MERGE_GROUP:
        trees = _of_merge_group(trees, base, notes)
    source = _source(checkout, default, base, trees, event, notes)
    branch = checkout.current_branch()
    change = Change(
        event=event,
        base=base.name,
        files=_listed_files(diff, event, notes),
        moved_from=list(diff.renames),
    )
    if event != MERGE_GROUP:
        pushed = None if is_fork else _pushed(checkout, branch, base, notes)
        change = replace(change, action="opened", branch=pushed, is_draft=is_draft)
    can_be_held = event != MERGE_GROUP and source.is_guarded and not source.is_new

    def assessed(change: Change) -> Assessment:
        # A held change cannot pass until it is accepted, so what matters is what it faces then.
        return assess(source.file, trees, change, (lambda _: _ACCEPTED) if can_be_held else None)

    found = assessed(change)
    for_any_files = None if diff.files else assessed(replace(change, files=None))
    needs = requirements(found, for_any_files, trees, change)
    gate_changes = [
        line
        for each in found.plan.gate_changes
        for line in (*each.lines, *([f"and {each.unlisted} more"] if each.unlisted else []))
    ]
    is_own = found.file is not None and found.file != source.file
    asks_nothing = all(each.need in (Need.NOT_REQUIRED, Need.POSSIBLE) for each in needs)
    return Explanation(
        event=event,
        branch=branch,
        base=str(base),
        is_fork=event != MERGE_GROUP and change.branch is None,
        is_draft=is_draft,
        is_guarded=source.is_guarded,
        plan=_ON_THIS_BRANCH if is_own else source.where,
        changed_files=sorted(diff.files),
        renames=diff.renames,
        notes=notes,
        problem=found.plan.problem,
        requirements=needs,
        outcome=_without_requirements(found) if asks_nothing and found.file else None,
        adds_gate=source.is_new,
        gate_changes=gate_changes,
    )


def _bases(checkout: Checkout, name: str | None, notes: list[str]) -> tuple[Branch, Branch]:
    """The default branch, and the base."""
    if not checkout.has_commits():
        raise GuardError("this branch has no commits yet, so there is no base to compare it with")
    default = checkout.default_branch()
    if base := default if name is None else checkout.branch(name):
        if not default:
            notes.append(f"Git does not know the default branch, so {base.name} is taken for it.")
        return default or base, base
    cause = f'there is no branch "{name}" here' if name else "git does not know the default branch"
    wanted = name.removeprefix("origin/") if name else "main"
    fetch = f"git remote set-branches --add origin {wanted} && git fetch"
    if checkout.is_shallow():
        cause, fetch = f"{cause}, and this clone is shallow", f"{fetch} --unshallow"
    raise BadInput("--base", f"{cause}. Name a branch that is here, or fetch one: `{fetch}`")


def _source(
    checkout: Checkout, default: Branch, base: Branch, trees: Trees, event: str, notes: list[str]
) -> _Source:
    def file_in(tree: Tree) -> bytes | None:
        return checkout.blob(tree[PLAN_FILE]) if PLAN_FILE in tree else None

    data, where, is_new = file_in(checkout.tree(default.ref)), f"{PLAN_FILE} on {default}", False
    if data is None and (data := file_in(trees.head)) is not None:
        where, is_new = _ON_THIS_BRANCH, True
        notes.append(
            f"The plan file is new: it takes effect once it is on {default}. "
            "This is what it would ask of this change."
        )
    elif data is None:
        data, where = ASSUMED_PLAN, "`workflows: all`, assumed"
        notes.append(f"There is no {PLAN_FILE} yet. `presubmit-guard init` writes one.")
    of_default = DefaultBranch(default.name, parsed(data))
    choice = of_default.choose(
        base.name,
        of_base=lambda: None if is_new else file_in(trees.base),
        of_group=file_in(trees.head) if event == MERGE_GROUP else None,
    )
    if not choice.is_guarded:
        notes.append(
            f"{base.name} is not guarded, as `branches` in {default.name}'s plan file does not "
            "list it. The check gets another name there, which no branch rule can require."
        )
    elif choice.place is Place.BASE:
        where = f"{PLAN_FILE} on {base}"
    elif choice.place is Place.MERGE_GROUP and choice.file != of_default.file:
        where = f"{PLAN_FILE} in the merge group"
    return _Source(choice.file, where, choice.is_guarded, is_new)


def _listed_files(diff: Diff, event: str, notes: list[str]) -> frozenset[str] | None:
    most = _MOST_FILES_OF_GROUP if event == MERGE_GROUP else _MOST_FILES
    if len(diff.files) <= most:
        return diff.files
    notes.append(
        f"Over {most:,} files have changed, more than GitHub is sure to list, "
        "so no path filter can rule anything out."
    )
    return None


def _pushed(checkout: Checkout, branch: str | None, base: Branch, notes: list[str]) -> str | None:
    """The name that `push` triggers will see, or None in a fork."""
    remote = checkout.push_remote(branch)
    if base.remote and remote and remote != base.remote:
        notes.append(f"You push to {remote}, which is taken for a fork.")
        return None
    if branch in (None, base.name):
        where = f"You are on {branch}" if branch else "HEAD is detached"
        notes.append(f'{where}, so this is for a new branch, called "{_UNNAMED}" here.')
        return _UNNAMED
    return branch


def _of_merge_group(trees: Trees, base: Branch, notes: list[str]) -> Trees:
    """The base with this change applied, as if it were alone in the queue."""
    merged = dict(trees.base)
    for path in filter(trees.changes, sorted({*trees.fork, *trees.head})):
        if trees.base.get(path) != trees.fork.get(path):
            notes.append(f"{base} has changed {path} too. This branch's version is used here.")
        merged.pop(path, None)
        if path in trees.head:
            merged[path] = trees.head[path]

    return replace(trees, base=merged, fork=merged, head=merged)


def _without_requirements(found: Assessment) -> str:
    if any(each.is_filtered for each in found.plan.discoveries):
        return "Path filters leave nothing that must run, so the check passes unless a run fails."
    if any(each.workflows for each in found.plan.discoveries) and not any(found.plan.rules()):
        return (
            "No workflow is sure to run. Unless one does, the change is not tested, "
            "and the check does not pass."
        )
    return found.plan.note or "Nothing is required, so the check passes."
