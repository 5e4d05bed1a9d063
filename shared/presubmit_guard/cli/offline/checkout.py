"""A git checkout, asked what the service asks GitHub. It is only read, and nothing is fetched."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from presubmit_guard.cli.context import GIT_OFFLINE
from presubmit_guard.errors import BadInput, GuardError
from presubmit_guard.plans.assessment import Tree, belongs_in_tree
from presubmit_guard.plans.plan_file import PLAN_FILE
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.plan import WORKFLOWS_FOLDER

_REMOTES = ("upstream", "origin")  # In a fork, pull requests go to `upstream`.
_USUAL_DEFAULTS = ("main", "master")
_LARGEST_TEXT_BYTES = 200_000


class GitFailed(GuardError):
    pass


class Branch(Struct, frozen=True):
    name: str
    remote: str | None = None

    @property
    def ref(self) -> str:
        return f"refs/remotes/{self}" if self.remote else f"refs/heads/{self}"

    def __str__(self) -> str:
        return f"{self.remote}/{self.name}" if self.remote else self.name


class Diff(Struct, frozen=True):
    files: frozenset[str]  # As GitHub lists them: a renamed file once, under its new name.
    renames: dict[str, str]  # From the old name to the new.


class Checkout:
    def __init__(self) -> None:
        """The one that the current folder is in."""
        self.root = Path.cwd()
        self._blobs: dict[str, bytes] = {}  # By id. Git does not have the working tree's.
        self._listed: set[str] = set()  # The ids that `tree` has given.
        try:
            self.root = self._path("--show-toplevel")
        except FileNotFoundError:
            raise GuardError("this command needs git, which is not on the PATH") from None
        except GitFailed as error:
            raise GuardError(f"run this in a git checkout of your repository. {error}") from None
        self._remotes = self._ask("remote").split()

    def current_branch(self) -> str | None:
        return self._ask("symbolic-ref", "-q", "HEAD").removeprefix("refs/heads/") or None

    def default_branch(self) -> Branch | None:
        remotes = [each for each in _REMOTES if each in self._remotes] or self._remotes[:1]
        # A clone records its remote's default branch, but `git remote add` does not.
        recorded = [
            ref.removeprefix(f"refs/remotes/{each}/")
            for each in remotes
            if (ref := self._ask("symbolic-ref", "-q", f"refs/remotes/{each}/HEAD"))
        ]
        names = [*recorded, *_USUAL_DEFAULTS]
        return self._first(Branch(name, remote) for remote in (*remotes, None) for name in names)

    def branch(self, name: str) -> Branch | None:
        """Takes `release` or `origin/release`. A remote's copy wins, as it is what GitHub has."""
        remote, _, rest = name.partition("/")
        spelt_out = [Branch(rest, remote)] if remote in self._remotes else []
        remotes = dict.fromkeys([*_REMOTES, *self._remotes, None])
        return self._first([*spelt_out, *(Branch(name, each) for each in remotes)])

    def branch_names(self, beside: Branch | None) -> list[str]:
        """Those of that branch's remote, or else the local ones."""
        folder = Branch("", beside.remote if beside else None).ref
        refs = self._ask("for-each-ref", "--format=%(refname)", folder).split("\n")
        return [each.removeprefix(folder) for each in refs if each]

    def push_remote(self, branch: str | None) -> str | None:
        keys = [f"branch.{branch}.pushRemote", "remote.pushDefault"]
        # A branch made from `upstream/main` tracks it, and is not pushed there.
        if self._ask("config", f"branch.{branch}.merge") == f"refs/heads/{branch}":
            keys.append(f"branch.{branch}.remote")
        configured = (self._ask("config", key) for key in keys)
        return next(filter(None, configured), "origin" if "origin" in self._remotes else None)

    def has_commits(self) -> bool:
        return bool(self._ask("rev-parse", "-q", "--verify", "HEAD"))

    def is_shallow(self) -> bool:
        return self._ask("rev-parse", "--is-shallow-repository") == "true"

    def merge_base(self, base: Branch) -> str:
        if sha := self._ask("merge-base", base.ref, "HEAD"):
            return sha
        if self.is_shallow():
            fetch = f"git fetch --unshallow {base.remote or ''}".strip()
            raise GuardError(
                f"this clone is too shallow to tell where the branch left {base}: run `{fetch}`, "
                "or give actions/checkout `fetch-depth: 0`"
            )
        raise BadInput("--base", f"{base} has no history in common with this branch")

    def tree(self, revision: str) -> Tree:
        listing = self._git("ls-tree", "-z", revision, "--", PLAN_FILE, WORKFLOWS_FOLDER)
        entries = (each.split("\t", 1) for each in _fields(listing))
        tree = {
            path: about.split()[2]
            for about, path in entries
            if about.split()[1] == "blob" and belongs_in_tree(path)
        }
        self._listed.update(tree.values())
        return tree

    def working_workflows(self) -> Tree:
        """By way of the index: `git diff` with a path takes seconds among 100,000 files."""
        entries = (each.split("\t", 1) for each in self._ls_files("--stage", WORKFLOWS_FOLDER))
        staged = {path: about.split()[1] for about, path in entries if belongs_in_tree(path)}
        self._listed.update(staged.values())
        return self.working_tree(staged, self._ls_files("-mo", WORKFLOWS_FOLDER))

    def working_tree(self, since: Tree, changed: Iterable[str]) -> Tree:
        """Only what differs is taken from the disk, where a sparse checkout may lack the rest."""
        touched = set(filter(belongs_in_tree, changed))
        kept = {path: id for path, id in since.items() if path not in touched}
        return kept | {path: id for path in touched if (id := self._hash(path))}

    def blob(self, id: str) -> bytes:
        if id not in self._blobs:
            self._read_listed()
        if id not in self._blobs:  # Git lacks it, and says why when asked for it alone.
            self._blobs[id] = self._git("cat-file", "blob", id)
        return self._blobs[id]

    def _read_listed(self) -> None:
        """All in one process, since starting git takes longer than parsing a workflow."""
        ids, self._listed = self._listed.difference(self._blobs), set()
        with suppress(GitFailed):
            asked = "".join(f"{id}\n" for id in ids).encode()
            answer = BytesIO(self._git("cat-file", "--batch", stdin=asked))
            for header in answer:
                match header.decode().split():
                    case [id, "blob", size]:
                        self._blobs[id] = answer.read(int(size))

    def files(self, *paths: str) -> list[str]:
        """Those at or beneath these paths, unless they are ignored."""
        return self._ls_files("-co", *paths)

    def text(self, path: str) -> str | None:
        """A file of the working tree. None if it is missing, too large or outside the checkout."""
        try:
            file = (self.root / path).resolve()
            is_ours = file.is_relative_to(self.root.resolve()) and file.is_file()
            if is_ours and file.stat().st_size <= _LARGEST_TEXT_BYTES:
                return file.read_text(encoding="utf-8", errors="replace")
        except (OSError, ValueError, RuntimeError):  # The last is for a loop of links.
            pass
        return None

    def diff(self, since: str) -> Diff:
        """To the working tree, as if all that is not ignored were committed."""
        untracked = self._ls_files("--others")
        statuses, renames = self._statuses(since, {})
        if untracked and "D" in statuses.values():
            # A file may have been moved without `git mv`. Git finds that only through an index.
            with TemporaryDirectory() as scratch:
                env = {
                    "GIT_INDEX_FILE": f"{scratch}/index",
                    "GIT_OBJECT_DIRECTORY": scratch,
                    "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(self._path("--git-path", "objects")),
                }
                if (index := self._path("--git-path", "index")).exists():
                    shutil.copy2(index, env["GIT_INDEX_FILE"])
                add = "add", "--intent-to-add", "--ignore-errors", "--ignore-removal", "."
                self._ask("-c", "core.splitIndex=false", *add, env=env)
                statuses, renames = self._statuses(since, env)
        return Diff(frozenset([*statuses, *(each.rstrip("/") for each in untracked)]), renames)

    def _ls_files(self, which: str, *paths: str) -> list[str]:
        return _fields(self._git("ls-files", "-z", which, "--exclude-standard", "--", *paths))

    def _statuses(self, since: str, env: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        options = "-z", "--name-status", "--find-renames", "--ignore-submodules=dirty"
        fields = iter(_fields(self._git("diff", *options, since, "--", env=env)))
        statuses, renames = {}, {}
        for status in fields:
            path = next(fields)
            if status.startswith("R"):
                old, path = path, next(fields)
                renames[old] = path
            statuses[path] = status
        return statuses, renames

    def _hash(self, path: str) -> str | None:
        file = self.root / path
        if file.is_symlink():  # Git stores where it points, and not what is there.
            data, options = os.fsencode(file.readlink()), "--no-filters"
        elif file.is_file():
            with file.open("rb") as opened:
                data, options = opened.read(limits.BODY_BYTES + 1), f"--path={path}"
        else:
            return None
        id = self._git("hash-object", "--stdin", options, stdin=data).decode().strip()
        self._blobs[id] = data
        return id

    def _first(self, branches: Iterable[Branch]) -> Branch | None:
        return next((b for b in branches if self._ask("show-ref", "--verify", b.ref)), None)

    def _path(self, *question: str) -> Path:
        return self.root / os.fsdecode(self._git("rev-parse", *question).removesuffix(b"\n"))

    def _ask(self, *arguments: str, env: Mapping[str, str] = {}) -> str:
        """Empty if git's answer is no."""
        try:
            return self._git(*arguments, env=env).decode(errors="replace").strip()
        except GitFailed:
            return ""

    def _git(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
        done = subprocess.run(
            ["git", *arguments],
            cwd=self.root,
            env={**os.environ, **GIT_OFFLINE, **env},
            input=stdin,
            capture_output=True,
        )
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())
            if "promisor" in said or "lazy fetch" in said:
                said += " This is a partial clone: run `git fetch --refetch --no-filter` first."
            raise GitFailed(f"`git {arguments[0]}` said: {said}")
        return done.stdout


def _fields(output: bytes) -> list[str]:
    return output.decode(errors="replace").split("\0")[:-1]
