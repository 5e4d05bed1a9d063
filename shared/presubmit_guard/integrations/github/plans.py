"""Asking GitHub for what a proposal's plan depends on: plan files, workflow files and the diff."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import TypeVar
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.errors import TooLarge
from presubmit_guard.gate.snapshot import with_current_records
from presubmit_guard.integrations.github.client import GitHubClient, GitHubError, NoAnswer
from presubmit_guard.integrations.github.files import Files
from presubmit_guard.integrations.github.payloads import ProposalChanged, PullRequest
from presubmit_guard.integrations.github.refs import tip_of
from presubmit_guard.integrations.github.survey import Survey
from presubmit_guard.plans.assessment import Tree, Trees, assess, certain_starts, changes_of
from presubmit_guard.plans.choice import Choice, DefaultBranch, parsed
from presubmit_guard.plans.merged_files import merged_files
from presubmit_guard.plans.plan_file import PLAN_FILE, PlanFile
from presubmit_guard.rules.actions.triggers import Change
from presubmit_guard.rules.model.changes import Changes
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.plan import Plan
from presubmit_guard.rules.model.proposal import MERGE_GROUP, Proposal
from presubmit_guard.rules.verdict.merge_queue import for_the_queue
from presubmit_guard.rules.verdict.origins import Origin
from presubmit_guard.rules.verdict.requests import left_failing
from presubmit_guard.storage.acceptances import Acceptances
from presubmit_guard.storage.guards import Guards
from presubmit_guard.storage.records import Records

T = TypeVar("T")

_MOST_COMPARED_FILES = 300
_DIFF_TRIES = 2


class _Repository(Struct):
    default_branch: str


class _File(Struct):
    filename: str
    previous_filename: str | None = None


class _Commit(Struct):
    sha: str


class _Comparison(Struct):
    base_commit: _Commit
    merge_base_commit: _Commit
    files: list[_File] | None = None


class Planner:
    def __init__(
        self,
        client: GitHubClient,
        files: Files,
        acceptances: Acceptances,
        guards: Guards,
        records: Records,
    ) -> None:
        self._records = records
        self._guards = guards
        self._client = client
        self._files = files
        self._acceptances = acceptances

    def origin(
        self, survey: Survey, proposal: Proposal, notice: ProposalChanged | None
    ) -> tuple[Origin, tuple[str, ...] | None]:
        """Without a plan file on the default branch, the repository plans through the API.

        Also gives the workflows that a pull request certainly starts, if its files were read.
        """
        blank = Origin(plan=None, asked=proposal.asked)
        origin = self._with_entry(survey.commit.repo, proposal, blank)
        try:
            return self._with_plan(origin, survey, proposal, notice)
        except TooLarge as error:
            return replace(origin, plan=Plan(pr=proposal.pr, problem=str(error))), None

    def _with_plan(
        self, origin: Origin, survey: Survey, proposal: Proposal, notice: ProposalChanged | None
    ) -> tuple[Origin, tuple[str, ...] | None]:
        repo = survey.commit.repo
        if (data := self._plan_file(repo)) is None:
            return origin, None
        name = (notice and notice.default_branch) or self._default_branch(repo)
        default = DefaultBranch(name, parsed(data))
        base = proposal.base
        of_base = partial(self._plan_file, repo, base)
        choose = partial(default.choose, base, of_base)
        origin = replace(origin, is_guarded=default.guards(base))
        if proposal.pr is None:
            plan, changes = self._of_group(survey.commit, base, choose)
            return replace(origin, plan=plan, changes=changes), None

        chosen = choose()
        pull = survey.pulls[proposal.pr]
        trees, change = self._change(
            survey.commit, pull, proposal, notice.action if notice else None
        )
        acceptance = partial(self._acceptances.read, repo, pull.number)
        failed_before = cache(partial(self._failed_before, survey.commit, pull.number, notice))
        plan = assess(
            chosen.file, trees, change, acceptance if chosen.is_guarded else None, failed_before
        ).plan
        is_head_guarded = proposal.branch and default.guards(proposal.branch)
        plan = replace(
            plan,
            pr=pull.number,
            author=pull.user.login if pull.user else None,
            discoveries=tuple(replace(each, pr=pull.number) for each in plan.discoveries),
            gate_changes=tuple(replace(each, pr=pull.number) for each in plan.gate_changes),
            merged_files=merged_files(trees, change, base == default.name),
            guarded_heads=(proposal.head,) if is_head_guarded else (),
        )
        origin = replace(origin, plan=plan, changes=changes_of(trees, change))
        return origin, certain_starts(trees, change)

    def keeps_tasks_of(self, repo: str, branch: str) -> bool:
        """The default branch, and those that its plan file lists."""
        if branch == self._default_branch(repo):
            return True
        file = parsed(self._plan_file(repo) or b"")
        return isinstance(file, PlanFile) and file.guards(branch)

    def _plan_file(self, repo: str, branch: str | None = None) -> bytes | None:
        """The default branch's, unless another is named."""
        return self._client.file(repo, PLAN_FILE, branch and _in_full(branch))

    def _default_branch(self, repo: str) -> str:
        return self._client.get(repo, "", _Repository).default_branch

    def _with_entry(self, repo: str, group: Proposal, origin: Origin) -> Origin:
        """With the head that the queue has taken in, and its overrides. A push would dequeue it."""
        pull = group.entry and self._client.find(repo, f"pulls/{group.entry}", PullRequest)
        if not pull:
            return origin
        stored, _ = self._guards.read(Commit.parse(repo, pull.head.sha), with_records=False)
        overrides = for_the_queue(stored.value, pull.number) if stored else ()
        return replace(origin, queued_head=pull.head.sha, queue_overrides=overrides)

    def _of_group(
        self, commit: Commit, base: str, choose: Callable[[bytes | None], Choice]
    ) -> tuple[Plan, Changes]:
        read = self._files.reader(commit.repo)
        tree = self._files.tree(commit.repo, commit.sha)
        file = choose(read(tree[PLAN_FILE]) if PLAN_FILE in tree else None).file
        # Against the branch, not the group's parent: it merges the entries before it too.
        compared = self._compare(commit, _in_full(base))
        change = _with_files(Change(event=MERGE_GROUP, base=base), _whole(compared))
        fork = self._files.tree(commit.repo, compared.merge_base_commit.sha) if compared else {}
        own = Trees(base=tree, fork=tree, head=tree, read=read)
        changes = changes_of(replace(own, base=fork, fork=fork), change)
        return assess(file, own, change, None).plan, changes

    def _change(
        self, commit: Commit, pull: PullRequest, proposal: Proposal, action: str | None
    ) -> tuple[Trees, Change]:
        compared = self._compare(commit, self._base_revision(pull))
        change = Change(
            base=proposal.base,
            branch=proposal.branch,
            action=action,
            is_draft=proposal.draft,
            is_stacked=proposal.stacked_on is not None,
        )
        change = _with_files(change, _whole(compared) or self._listed_files(commit, proposal))
        tree = cache(partial(self._files.tree, commit.repo))
        base = tree(compared.base_commit.sha if compared else self._tip(commit.repo, pull))
        head = tree(commit.sha)
        if compared:
            fork = tree(compared.merge_base_commit.sha)
        else:
            fork = _cautious_fork(base, head, change)
        return Trees(base=base, fork=fork, head=head, read=self._files.reader(commit.repo)), change

    def _failed_before(self, commit: Commit, pr: int, notice: ProposalChanged | None) -> set[str]:
        """The workflows that were failing on the last head that had a plan."""

        def earlier_heads() -> Iterator[str]:
            if notice and notice.replaced_sha:
                yield notice.replaced_sha
            if not (notice and notice.action == "opened"):
                yield from (each.head_sha for each in self._guards.newest(commit.repo, 2, pr=pr))

        for sha in (each for each in earlier_heads() if each != commit.sha):
            stored, read_time = self._guards.read(Commit.parse(commit.repo, sha))
            if stored and stored.value.is_planned:
                return left_failing(with_current_records(stored.value, self._records, read_time)[0])
        return set()

    def _compare(self, commit: Commit, base: str) -> _Comparison | None:
        path = f"compare/{quote(base)}...{commit.sha}"
        ask = partial(self._client.find, commit.repo, path, _Comparison, per_page=1)
        return self._diff(commit.repo, ask)

    def _listed_files(self, commit: Commit, proposal: Proposal) -> list[_File] | None:
        """None unless the list is known to be whole, and of this very commit and base."""

        def ask() -> list[_File] | None:
            pages = self._client.pages(commit.repo, f"pulls/{proposal.pr}/files", list[_File])
            files = [file for page in pages for file in page]
            pull = self._client.get(commit.repo, f"pulls/{proposal.pr}", PullRequest)
            if proposal.live and pull.head.sha != commit.sha:  # One of the two answers is behind.
                raise GitHubError("a pull request's head moved while it was read", proposal.asked)
            found = pull.head.sha, pull.base.ref, pull.changed_files
            return files if found == (commit.sha, proposal.base, len(files)) else None

        return self._diff(commit.repo, ask)

    def _diff(self, repo: str, ask: Callable[[], T]) -> T | None:
        """None if it is too large for GitHub, which then refuses, fails or times out."""
        for _ in range(_DIFF_TRIES):
            try:
                with suppress(NoAnswer):
                    return ask()
            except GitHubError as error:
                if error.status != 422:
                    raise
                return None
        self._default_branch(repo)  # This fails too if the cause is an outage, which will pass.
        return None

    def _base_revision(self, pull: PullRequest) -> str:
        return _in_full(pull.target.ref)

    def _tip(self, repo: str, pull: PullRequest) -> str:
        """A pull request's own `base.sha` can be far behind its base."""
        return tip_of(self._client, repo, pull.target.ref) or pull.target.sha


def _in_full(branch: str) -> str:
    """A tag of the same name would otherwise be taken first."""
    return f"refs/heads/{branch}"


def _cautious_fork(base: Tree, head: Tree, change: Change) -> Tree:
    """Stands in for the files of a merge base that is not known. Unless the list of changed files
    says otherwise, the change has deleted what the head lacks, and both sides have changed what
    differs. So it is held if it may change the gate, and neither side's file is trusted."""
    fork = {path: id for path, id in base.items() if head.get(path, id) == id}
    if change.files is None:
        return fork
    changed = {*change.files, *change.moved_from}
    untouched = {path: id for path, id in head.items() if path not in changed}
    return {path: id for path, id in fork.items() if path in changed} | untouched


def _whole(compared: _Comparison | None) -> list[_File] | None:
    files = compared.files if compared else None
    return files if files and len(files) < _MOST_COMPARED_FILES else None


def _with_files(change: Change, files: list[_File] | None) -> Change:
    if not files:  # GitHub gives an empty list for a huge change.
        return change
    moved_from = {file.previous_filename for file in files if file.previous_filename}
    return replace(change, files={file.filename for file in files}, moved_from=moved_from)
