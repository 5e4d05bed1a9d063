import subprocess
import sys
from pathlib import Path

from presubmit_guard.cli.client import Client
from presubmit_guard.local.topics import loopback_session
from tests.support import REPO, new_sha

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
CHECKS += ",response_schema_conformance"


def test_the_running_service_keeps_to_its_description(stack, tmp_path):
    client, at = Client(stack.url), {"repo": REPO, "sha": new_sha()}
    client.post("plan-presubmit", **at, pr=1, stages=[{"name": "engine", "jobs": ["a", "b"]}])
    client.post("report-job", **at, job_name="a", status="failure", url="u", build_id=1)
    client.post("override-job", **at, job_name="b", reason="why")
    client.post("take-back-overrides", **at, all=True, reason="why not")
    client.post("report-task", **at, name="a", status="success", end_time=1)
    with loopback_session() as session:
        operations = len(session.get(f"{stack.url}/openapi.json").json()["paths"])
    # Random names find nothing, so a second run is steered to what exists.
    steered = at | {"job_name": "a", "name": "a", "pr": 1, "status": "success"}
    lines = [f"{name} = {value!r}" for name, value in steered.items()]
    for config in "", "\n".join(["[parameters]", *lines]):
        (tmp_path / "schemathesis.toml").write_text(config)
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{stack.url}/openapi.json",
        ]
        phases = "fuzzing" if config else "coverage,fuzzing"
        options = ["--checks", CHECKS, "--phases", phases, "--max-examples", "10"]
        options += ["--suppress-health-check", "all"]
        options += ["--exclude-path", "/api/check-deployment"]  # Each call waits for a message.
        done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-6000:]
        assert f"Tested: {operations - 1}" in done.stdout
