"""Part of step 1: what the steps of a summary job, such as alls-green, say about it.

The file is untrusted input, so every regex here runs in linear time.
"""

import re
from collections.abc import Collection, Mapping
from itertools import dropwhile
from typing import Any

from presubmit_guard.rules.actions.expressions import evaluate, lowered

ALLS_GREEN = "re-actors/alls-green"

_RESULTS = re.compile(r"tojson\( *+needs *+\)|needs(?:\.[\w*-]{1,100}+|\[.{1,100}?\])\.result\b")
_ANY_SKIP = re.compile(r"contains\( *+needs\.\*\.result *+, *+'skipped' *+\)")
_EVEN_AFTER_A_FAILURE = re.compile(r"always\(\)|! *+cancelled\(\)")
_FETCHES = re.compile(
    r"/checkout@|download-artifact|git clone|git fetch|gh run download|gh repo clone|gh pr checkout"
)
_PLAIN_QUOTES = re.compile(r"""'[^']*+'|"(?:[^"`$]|\$(?!\())*+\"""")
_IDLE_COMMAND = re.compile(r"(?:echo(?: [^|`(]*+)?|exit(?: \d++)?|true|false|#.*+)?")
_HARDEN_RUNNER = "step-security/harden-runner@"  # Many repositories begin every job with it.


def is_summary(steps: object, env: object) -> bool:
    """It has no checkout or artifact download, and each step either reads `needs.*.result` or only
    runs commands such as `echo` and `exit`. After alls-green, it may also use an action, as to tell
    a coverage service that the tests are over."""
    if not (steps and isinstance(steps, list)) or _FETCHES.search(lowered(steps)):
        return False
    values = env if isinstance(env, dict) else {}
    variables = {lowered(name) for name, value in values.items() if _RESULTS.search(lowered(value))}

    def only_reports(step: object) -> bool:
        match step:
            case _ if _RESULTS.search(lowered(step)):
                return True
            case {"run": script}:
                words = re.findall(r"\w+", lowered(script))
                return not variables.isdisjoint(words) or _only_echoes_or_exits(lowered(script))
        return _action(step).startswith(_HARDEN_RUNNER)

    after = [*dropwhile(lambda step: not _action(step).startswith(f"{ALLS_GREEN}@"), steps)][1:]
    before = steps[: len(steps) - len(after)]
    return all(map(only_reports, before)) and all(_action(e) or only_reports(e) for e in after)


def _action(step: object) -> str:
    return str(step.get("uses", "")) if isinstance(step, dict) else ""


def must_run(steps: object, condition: str, needs: Collection[str]) -> set[str]:
    """Of the ids in a summary job's `needs`, those whose skip is certain to fail it. `condition` is
    the job's own `if`."""
    found: set[str] = set()
    job_runs_for_a_skip = _holds_for_any_skip(condition)
    for step in steps if isinstance(steps, list) else ():
        match step:
            case {"if": own, "run": script}:
                if _holds_for_any_skip(lowered(own)) and _only_fails(lowered(script)):
                    return set(needs)
            case {"if": _}:
                pass  # It may be meant for another event.
            case {"run": script} if job_runs_for_a_skip and _only_fails(lowered(script)):
                return set(needs)
            case {"uses": str(action), "with": {**inputs}} if action.startswith(f"{ALLS_GREEN}@"):
                allowed = (allowed_by(inputs, f"allowed-{each}") for each in ("skips", "failures"))
                found |= set(needs).difference(*(needs if e is None else e for e in allowed))
    return found


def allowed_by(inputs: Mapping[Any, object], name: str) -> list[str] | None:
    """The job ids in an input of alls-green, which has them with commas or as JSON. None if an
    expression gives them."""
    listed = lowered(inputs.get(name) or "")
    return None if "${{" in listed else re.findall(r"[\w-]+", listed)


def _holds_for_any_skip(condition: str) -> bool:
    """Whether this `if` asks if a needed job was skipped, and is then true whatever else holds."""
    after_a_skip, asks = _ANY_SKIP.subn("true", condition)
    return bool(asks and evaluate(_EVEN_AFTER_A_FAILURE.sub("true", after_a_skip).strip(), {}))


def _only_fails(script: str) -> bool:
    return bool(re.search(r"\bexit [1-9]", script)) and _only_echoes_or_exits(script)


def _only_echoes_or_exits(script: str) -> bool:
    commands = re.split(r"[\n;]|&&", _PLAIN_QUOTES.sub("text", script))
    return all(_IDLE_COMMAND.fullmatch(each.strip()) for each in commands)
