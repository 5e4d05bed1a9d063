"""What a step does, as far as its text shows.

Only what is recognised is taken to be harmless. Any other action or command is `UNKNOWN`, since it
could start tests elsewhere.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from presubmit_guard.cli.offline.first_plan.shell import commands
from presubmit_guard.cli.offline.first_plan.workflows import Step
from presubmit_guard.plans.workflow_file import own_path

ReadFile = Callable[[str], str | None]
"""Takes a path from the repository's root."""


class Effect(Enum):
    NONE = auto()  # Such as getting a token.
    READS = auto()  # It looks at the pull request's details, to check them or for a later step.
    CHORE = auto()  # It labels, assigns, comments or the like.
    WAITS = auto()  # For all of the commit's checks, and so for ours.
    JUDGES = auto()  # It can fail on purpose.
    UNKNOWN = auto()
    GETS_CODE = auto()  # The pull request's.


class Finding(Struct, frozen=True):
    effect: Effect
    words: str = ""  # They follow "it", as in "it uses actions/labeler".
    may_read_code: bool = True  # It could be a test, in a job that has the code.


def _words(*patterns: str) -> re.Pattern[str]:
    """Matches any of them between the separators of an action's name."""
    return re.compile(rf"(?<![a-z])(?:{'|'.join(patterns)})s?(?![a-z])")


# One that waits for a check by name, or that reads `needs` as alls-green does, is no trouble.
_WAITING_ACTION = re.compile(
    r"wait-for-(status-|all-)?checks|all-?checks-?passed|merge-gatekeeper|wait-other-jobs"
)
_IDLE_ACTION = re.compile(
    r"actions/(cache(/\w+)?|upload-artifact)|step-security/harden-runner"
    r"|google-github-actions/auth|.*app-(token|auth)(-action)?"
)
# Some need no checkout: they fetch the code themselves, or hand the commit to another system.
_TESTING_ACTION = _words("test(ing|er)?", "build(er)?", "coverage", "bench(mark)?", "checkout")
_JUDGING_ACTION = _words(
    "check(er)?", "[a-z]*lint(er)?", "verif(y|ier)", "validat(e|or|ion)", "enforcer?", "required?",
    "block(er|ing)?", "semantic", "conventional", "cla", "dco", "danger", "gate", "policy",
)  # fmt: skip
# These do nothing else, even with the code at hand.
_CHORE_ACTION = _words(
    "labell?er", "(add|remove|size)-label", "auto-?(assign|merge|approve|label)", "backport",
    "release-drafter", "first-interaction", "add-to-project", "fetch-metadata",
)  # fmt: skip
# With the code at hand, one of these may be a tool that comments on what it has found.
_TALKING_ACTION = _words(
    "label", "assign", "comment", "issue", "milestone", "project-action", "reviewer", "greeting",
    "welcome", "slack", "discord", "notify", "cancel", "stale",
)  # fmt: skip

_BASE = re.compile(
    r"(?!.*pull/)[\w./-]+|\$\{\{ *github\."
    r"(base_ref|event\.pull_request\.base\.\w+|event\.repository\.default_branch) *\}\}"
)
_FETCH = re.compile(
    r"\bgit\b[^\n]{0,80}\b(clone|fetch|pull)\b|\bgh (pr checkout|repo clone|run download)"
    r"|refs/pull/|tarball|zipball"
)
_IDLE_COMMAND = re.compile(
    r":|break|case|cat|cd|continue|date|declare|echo|exit|export|for|local|mkdir|printf|read"
    r"|readonly|return|set|shift|sleep|tee|touch|true|unset"
)
_TEXT_COMMAND = re.compile(
    r"\[\[?|awk|basename|comm|cut|dirname|grep|head|jq|mapfile|paste|sed|shuf|sort|tail|test|tr"
    r"|uniq|wc"
)
_GH_READS = re.compile(r"(pr|issue|run|label) (view|list|diff)|search .*")
_GH_CHORE = re.compile(
    r"(pr|issue) (edit|comment|close|reopen|create|merge|review|ready|lock)|run (rerun|cancel)"
    r"|(label|project|cache) .*"
)
_WRITE_OPTION = re.compile(r"-X.*|--(method|request|data).*|-[dfF]|--(raw-)?field|--input")
_KNOWN_HOST = re.compile(r"https://(api\.github\.com|hooks\.slack\.com)/.*")
_VARIABLE_FOLDER = re.compile(r"\$[\w{}]+/")
_OUR_INSTALLATION = re.compile(r"\b(pipx?|uv tool) install \S*presubmit-guard\S*")
_POSTS_A_RESULT = re.compile(r"/statuses/|check-runs|createCommitStatus|checks\.create")

_JS_JUDGES = re.compile(r"setFailed|\bthrow\b|process\.exit")
_JS_UNKNOWN = re.compile(r"\b(exec|https?)\.\w+\(|(?<![\w.])(fetch|eval)\(|\.download\w+\(")
_JS_CHORE = re.compile(
    r"\b(issues|pulls|reactions)\s*\.(add|remove|create|update|set|delete|request|merge|lock)"
    r"|\bmutation\b"
)
_JS_IMPORT = re.compile(r"\b(?:require|import)\s*\(([^)]{0,300})\)|\bfrom (['\"][^'\"\n]*+)")
_JS_PATH = re.compile(r"[\w./-]*\.[cm]?js(on)?\b")


def findings(step: Step, is_on_base: bool, read: ReadFile) -> list[Finding]:
    """`is_on_base`: a plain checkout gives the base's code, as it does on `pull_request_target`."""
    action = step.uses.lower()
    if action == "actions/checkout":
        return [_of_checkout(step, is_on_base)]
    if action == "actions/github-script":
        return list(_of_javascript(step.inputs.get("script", ""), "", read, set()))
    if folder := own_path(step.uses):
        return [_of_local_action(step, folder, read)]
    if action:
        return [_of_action(step)]
    return list(_of_shell(step.run, "", read, set()))


def _of_checkout(step: Step, is_on_base: bool) -> Finding:
    ref, repository = step.inputs.get("ref"), step.inputs.get("repository", "")
    is_base = bool(_BASE.fullmatch(ref)) if ref else is_on_base
    if is_base and "${{" not in re.sub(r"\$\{\{ *github\.repository *\}\}", "", repository):
        return Finding(Effect.NONE, may_read_code=False)
    return Finding(Effect.GETS_CODE, "checks out the pull request", may_read_code=False)


def _of_local_action(step: Step, folder: str, read: ReadFile) -> Finding:
    """Its author chose its name, which therefore proves less."""
    source = read(f"{folder}/action.yml") or read(f"{folder}/action.yaml") or ""
    if "/checkout@" in source or _FETCH.search(source):
        return Finding(Effect.GETS_CODE, f"uses {step.uses}")
    return replace(_of_action(step), may_read_code=True)


def _of_action(step: Step) -> Finding:
    action, words = step.uses.lower(), f"uses {step.uses}"
    name = action.partition("/")[2]
    if _WAITING_ACTION.search(action):
        return Finding(Effect.WAITS, words, may_read_code=False)
    if _IDLE_ACTION.fullmatch(action):
        return Finding(Effect.NONE, may_read_code=False)
    if _TESTING_ACTION.search(name):
        return Finding(Effect.GETS_CODE, words)
    if "setup" in name:
        return Finding(Effect.NONE)
    is_told_to_fail = any("fail" in key and on.lower() == "true" for key, on in step.inputs.items())
    if is_told_to_fail or _JUDGING_ACTION.search(name):
        return Finding(Effect.JUDGES, words)
    if _CHORE_ACTION.search(name):
        return Finding(Effect.CHORE, words, may_read_code=False)
    return Finding(Effect.CHORE if _TALKING_ACTION.search(name) else Effect.UNKNOWN, words)


def _of_shell(script: str, folder: str, read: ReadFile, seen: set[str]) -> Iterator[Finding]:
    yield Finding(Effect.NONE)  # Even `cat` can be a test of the code.
    yield from _of_any_script(script)
    for program, *arguments in commands(_OUR_INSTALLATION.sub("true", script)):
        named = arguments[0] if program in ("bash", "sh", "source") and arguments else program
        # As in `$GITHUB_WORKSPACE/a.sh` in a step, or `$HERE/b.sh` in a script.
        path = posixpath.normpath(_VARIABLE_FOLDER.sub(lambda _: f"./{folder}/", named))
        if not path.endswith(".sh") or (text := read(path)) is None:
            yield _of_command(program, arguments)
        elif path not in seen:
            seen.add(path)
            yield from _of_shell(text, posixpath.dirname(path), read, seen)


def _of_command(program: str, arguments: list[str]) -> Finding:
    first = " ".join(arguments[:2])
    if program == "false" or (program in ("exit", "return") and first not in ("", "0")):
        return Finding(Effect.JUDGES, f"runs `{f'{program} {first}'.strip()}`")
    if _IDLE_COMMAND.fullmatch(program):
        return Finding(Effect.NONE)
    if _TEXT_COMMAND.fullmatch(program):
        return Finding(Effect.READS, f"runs `{program}`")
    if program == "gh":
        return _of_gh(first, arguments)
    if program == "curl" and any(map(_KNOWN_HOST.fullmatch, arguments)):
        return _of_request("curl", arguments)
    if "presubmit-guard" in "".join([program, *arguments[:1]]) and "wait" in arguments[:2]:
        return Finding(Effect.WAITS, "runs `presubmit-guard wait`")
    is_a_name = re.fullmatch(r"[\w./-]{2,100}", program)
    return Finding(Effect.UNKNOWN, f"runs `{program}`" if is_a_name else "runs a script")


def _of_gh(command: str, arguments: list[str]) -> Finding:
    words = f"runs `gh {command}`"
    if command.startswith("api "):
        return _of_request("gh api", arguments)
    if command == "pr checks" and "--watch" in arguments:
        return Finding(Effect.WAITS, words)
    if _GH_READS.fullmatch(command):
        return Finding(Effect.READS, words)
    return Finding(Effect.CHORE if _GH_CHORE.fullmatch(command) else Effect.UNKNOWN, words)


def _of_request(program: str, arguments: list[str]) -> Finding:
    text = " ".join(arguments)
    only_reads = "GET" in arguments or ("graphql" in text and "mutation" not in text)
    if not only_reads and any(map(_WRITE_OPTION.fullmatch, arguments)):
        return Finding(Effect.CHORE, f"makes changes with `{program}`")
    return Finding(Effect.READS, f"runs `{program}`")


def _of_javascript(script: str, folder: str, read: ReadFile, seen: set[str]) -> Iterator[Finding]:
    yield Finding(Effect.READS, "runs a github-script")
    yield from _of_any_script(script)
    if found := _JS_JUDGES.search(script):
        yield Finding(Effect.JUDGES, f"has `{found[0]}` in a github-script")
    if _JS_UNKNOWN.search(script):
        yield Finding(Effect.UNKNOWN, "runs a program or a download from a github-script")
    if _JS_CHORE.search(script):
        yield Finding(Effect.CHORE, "edits or comments with a github-script")
    for module in map("".join, _JS_IMPORT.findall(script)):
        if module.strip("'\"").removeprefix("node:") in ("fs", "path", "https"):
            continue
        named = _JS_PATH.search(module)
        path = posixpath.normpath(posixpath.join(folder, named[0].lstrip("/"))) if named else ""
        if (text := read(path)) is None:
            yield Finding(Effect.UNKNOWN, "loads a module that cannot be read here")
        elif path not in seen:
            seen.add(path)
            yield from _of_javascript(text, posixpath.dirname(path), read, seen)


def _of_any_script(script: str) -> Iterator[Finding]:
    if _FETCH.search(script):
        yield Finding(Effect.GETS_CODE, "fetches code in a script")
    if re.search(r"/dispatches|create\w*Dispatch", script):
        yield Finding(Effect.UNKNOWN, "starts another workflow")
    if _POSTS_A_RESULT.search(script):
        yield Finding(Effect.JUDGES, "deals in commit statuses or checks")
