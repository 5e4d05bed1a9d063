"""Whether a job's steps fail because of the jobs that it needs, as a summary job's do.

No shell is run. Three common shapes are known, and any other job passes unless a test fails it.
"""

import re

from tests.support.github.expressions import STATUS, fill, holds

_ONLY_FAILS = re.compile(r"(\s*echo\b.*\n|\s*echo\b.*(;|&&))*\s*(exit [1-9]|false)\s*")
_MAY_FAIL = re.compile(r"\bexit [1-9]|\bfalse\b|\btest\b|\[\[? ")
_READS_RESULTS = re.compile(r"needs\.[\w*-]+\.result|tojson\(needs\)", re.IGNORECASE)


def fails_by_its_needs(steps, context):
    results = {key: each["result"] for key, each in context["needs"].items()}
    context = context | {STATUS: {"success"}}
    return bool(results) and any(_fails(step, results, context) for step in steps)


def _fails(step, results, context):
    script = str(step.get("run", ""))
    if str(step.get("uses")).startswith("re-actors/alls-green"):
        options = fill(step.get("with", {}), context)
        allowed = {
            "skipped": re.findall(r"[\w-]+", options.get("allowed-skips") or ""),
            "any": re.findall(r"[\w-]+", options.get("allowed-failures") or ""),
        }
        return any(
            result != "success" and key not in allowed["any"] + allowed.get(result, [])
            for key, result in results.items()
        )
    if _ONLY_FAILS.fullmatch(script):
        condition = step.get("if")
        return "steps." not in str(condition) and holds(condition, context)
    reads_results = _READS_RESULTS.search(f"{script} {step.get('env')}")
    went_wrong = {"failure", "cancelled"} & set(results.values())
    return bool(went_wrong and reads_results and _MAY_FAIL.search(script))
