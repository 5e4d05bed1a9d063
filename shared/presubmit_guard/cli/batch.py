"""Many reports from one file. The whole file is read before any of it is sent."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from presubmit_guard.cli.context import ci_execution
from presubmit_guard.cli.session import Session
from presubmit_guard.cli.unplanned import warn_of_unplanned
from presubmit_guard.clock import SystemClock
from presubmit_guard.errors import BadInput, GuardError
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.recording import NEEDS_ATTEMPT, first_unrepeatable
from presubmit_guard.rules.text import normal

Report = Mapping[str, Any]  # Passed on as it is, because the service is the judge of its fields.
Result = Mapping[str, str]

_ROOM_BYTES = limits.BODY_BYTES - 1024  # Less the repository and the commit.
_NOT_SPACE = re.compile(r"\S")
_NAMES_AN_EXECUTION = ("attempt", "run_id", "run_start_time")


@dataclass(frozen=True)
class Batch:
    reports: Sequence[Report]
    commit: Mapping[str, str]  # `repo` and `sha`, if the file gives them as a request would.


def read_batch(data: bytes, name: str) -> Batch:
    try:
        values = list(_json_values(data.decode(json.detect_encoding(data))))
    except (ValueError, RecursionError) as error:
        raise BadInput(name, f"is neither JSON nor JSON Lines ({error})") from None
    if not values:
        raise BadInput(name, "is empty. To report nothing, write []")
    commit = {}
    if len(values) == 1 and isinstance(values[0], dict) and "reports" in values[0]:
        commit = values[0]
        values = commit.pop("reports")
        if not isinstance(values, list):
            raise BadInput("reports", "expected a list")
    elif len(values) == 1 and isinstance(values[0], list):
        [values] = values
    for field, value in commit.items():
        if field not in ("repo", "sha") or not isinstance(value, str):
            raise BadInput(field, "only `repo` and `sha`, as text, may stand beside `reports`")
    return Batch([_report(f"reports[{n}]", value) for n, value in enumerate(values)], commit)


def send_batch(session: Session, batch: Batch) -> list[Result]:
    for field, value in batch.commit.items():
        if (given := getattr(session, field)) is not None and given.lower() != value.lower():
            raise BadInput(f"--{field}", f"differs from the file's, which is {value!r}")
    named = {"repo": session.repo, "sha": session.sha, **batch.commit}
    session = replace(session, repo=named["repo"], sha=named["sha"])
    execution = ci_execution(None, SystemClock().now_ms())
    results: list[Result] = []
    whole = [_in_execution(report, execution) for report in batch.reports]
    _check_repeatable(whole)
    for reports in _requests(whole):
        try:
            results += session.post("report-jobs", reports=reports)["results"]
        except GuardError as error:
            if not results:
                raise
            raise _after(len(results), error) from error
    warn_of_unplanned(session, [each["job_name"] for each in batch.reports if _is_result(each)])
    return results


def has_lost(reports: Sequence[Report], results: Sequence[Result]) -> bool:
    """A stale result is lost, unless the file itself goes on to a later attempt of that job."""
    latest: dict[tuple[object, ...], int] = {}
    for report, result in zip(reversed(reports), reversed(results), strict=True):
        key = tuple(map(report.get, ("job_name", "workflow", "event", "run_id")))
        attempt = report.get("attempt", 0)
        if result["outcome"] != "stale":
            latest[key] = max(latest.get(key, 0), attempt)
        elif _is_result(report) and attempt >= latest.get(key, 0):
            return True
    return False


def _is_result(report: Report) -> bool:
    return Status.parse(report["status"]).is_final


def describe(reports: Sequence[Report], results: Sequence[Result]) -> Iterator[str]:
    counts = Counter(result["outcome"] for result in results)
    yield ", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "No reports."
    for index, (report, result) in enumerate(zip(reports, results, strict=True)):
        if detail := result.get("detail"):
            yield f"  reports[{index}] {report['job_name']}: {result['outcome']}: {detail}"


def _json_values(text: str) -> Iterator[Any]:
    """One after another, as in JSON Lines or the output of `jq`."""
    decoder, position = json.JSONDecoder(), 0
    while found := _NOT_SPACE.search(text, position):
        value, position = decoder.raw_decode(text, found.start())
        yield value


def _report(field: str, value: object) -> Report:
    if not isinstance(value, dict):
        raise BadInput(field, "expected an object with `job_name` and `status`")
    report = {name: each for name, each in value.items() if each is not None}
    for name in "summary", "url":  # Half of an emoji, left by a cut, must not cost the result.
        if isinstance(report.get(name), str):
            report[name] = report[name].encode(errors="replace").decode()
    try:
        json.dumps(report, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:  # The service would refuse the whole body, without naming the report.
        raise BadInput(field, "holds NaN, Infinity, or text that is not Unicode") from None
    return report


def _in_execution(report: Report, execution: Mapping[str, object]) -> Report:
    """A report's own `attempt` or `run_id` replaces CI's, and it stays in CI's lane."""
    if "attempt" in report or "run_id" in report:
        execution = {name: v for name, v in execution.items() if name not in _NAMES_AN_EXECUTION}
    return {**execution, **report}


def _check_repeatable(reports: Sequence[Report]) -> None:
    """The service checks this too, but sees only one request's reports at a time."""

    def job_and_lane(report: Report) -> tuple[str, ...]:
        lane = (str(report.get(each)) for each in ("workflow", "event"))
        return normal(str(report.get("job_name"))), *lane

    keys = ((job_and_lane(each), "attempt" in each or "run_id" in each) for each in reports)
    if (index := first_unrepeatable(keys)) is not None:
        raise BadInput(f"reports[{index}].attempt", NEEDS_ATTEMPT)


def _requests(reports: Sequence[Report]) -> list[list[Report]]:
    requests: list[list[Report]] = []
    room = 0
    for index, report in enumerate(reports):
        size = len(json.dumps(report)) + len(", ")
        if size > _ROOM_BYTES:
            raise BadInput(f"reports[{index}]", f"is larger than a request, {_ROOM_BYTES} bytes")
        if size > room or len(requests[-1]) == limits.REPORTS_PER_REQUEST:
            requests.append([])
            room = _ROOM_BYTES
        requests[-1].append(report)
        room -= size
    return requests


def _after(stored: int, error: GuardError) -> GuardError:
    """The service counts from the start of its request, and the user from that of the file."""
    text = re.sub(r"^reports\[(\d+)\]", lambda at: f"reports[{stored + int(at[1])}]", str(error))
    return GuardError(f"{text}. The first {stored} reports were stored, and are safe to send again")
