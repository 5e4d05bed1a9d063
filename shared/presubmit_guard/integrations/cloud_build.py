"""Cloud Build: each triggered build is an attempt of the job named after its trigger."""

from datetime import datetime

from msgspec import Struct

from presubmit_guard.integrations.pushes import Translate, status_of
from presubmit_guard.integrations.system import JobReport
from presubmit_guard.integrations.times import epoch_ms
from presubmit_guard.parsing import parse_json
from presubmit_guard.rules import limits
from presubmit_guard.rules.model.commit import Commit
from presubmit_guard.rules.model.job import Details, Execution, Lane, Report
from presubmit_guard.rules.model.status import Status
from presubmit_guard.rules.text import bounded, cut, whole_or_none

_STATUSES = {
    "PENDING": Status.NEW,
    "QUEUED": Status.NEW,
    "WORKING": Status.IN_PROGRESS,
    "SUCCESS": Status.SUCCEEDED,
    "FAILURE": Status.FAILED,
    "INTERNAL_ERROR": Status.INFRA_FAILURE,
    "TIMEOUT": Status.INFRA_FAILURE,
    "EXPIRED": Status.INFRA_FAILURE,
    "CANCELLED": Status.CANCELLED,
}


class _Substitutions(Struct, rename="upper"):
    trigger_name: str
    commit_sha: str
    repo_full_name: str


class _Build(Struct, rename="camel"):
    id: str
    build_trigger_id: str  # Whoever submits a build by hand can set substitutions, but not this.
    substitutions: _Substitutions
    status: str
    create_time: datetime
    start_time: datetime | None = None
    finish_time: datetime | None = None
    log_url: str = ""
    status_detail: str = ""


def translate(data: bytes, default_repo: str | None) -> JobReport:
    build = parse_json(data, _Build, "data")
    bounded("buildTriggerId", build.build_trigger_id)
    id = bounded("id", build.id)
    names = build.substitutions
    execution = Execution(
        status_of(build.status, _STATUSES),
        run_id=id,
        run_started=epoch_ms(build.create_time),
        lane=Lane("cloud-build"),
        details=Details(
            start_time=epoch_ms(build.start_time),
            end_time=epoch_ms(build.finish_time),
            url=whole_or_none(build.log_url, limits.URL_BYTES),
            summary=cut(build.status_detail, limits.SUMMARY_BYTES) or None,
            build_id=id,
        ),
    )
    report = Report(bounded("TRIGGER_NAME", names.trigger_name), execution)
    return JobReport(Commit.parse(names.repo_full_name, names.commit_sha), report)


TRANSLATIONS: dict[str, Translate] = {"/api/v2/cloud-build-subscription": translate}
