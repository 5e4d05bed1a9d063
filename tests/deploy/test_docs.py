"""The pages on deploying, held to the module and the command."""

import os
import re
import subprocess
import sys
from pathlib import Path

from presubmit_guard.settings import Mode
from tests.doctor.deployment import Deployment
from tests.support import ROOT
from tests.support.served import served


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_reference_lists_every_variable_and_output_and_no_others():
    sections = (ROOT / "docs/configuration.md").read_text().split("\n## ")[1:3]
    for kind, section in zip(["variable", "output"], sections, strict=True):
        declared = re.findall(f'{kind} "(\\w+)"', (ROOT / f"terraform/{kind}s.tf").read_text())
        first_column = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
        assert sorted(re.findall(r"\w+", first_column)) == sorted(declared)


def test_the_module_accepts_the_variables_of_the_examples(hollow_module):
    [reference], [keyless] = blocks("configuration.md", "hcl"), blocks("keyless-actions.md", "hcl")
    plan = hollow_module.mocked(
        f'run "plan" {{\ncommand = plan\nvariables {{\n{reference}{keyless}}}\n}}'
    )
    made = {each["address"]: each["change"]["after"] for each in plan["resource_changes"]}
    provider = made["google_iam_workload_identity_pool_provider.github[0]"]
    account = made['google_service_account.workflow["acme/mono"]']
    [workflow] = blocks("keyless-actions.md", "yaml")
    path = "/{workload_identity_pool_id}/providers/{workload_identity_pool_provider_id}\n"
    assert path.format(**provider) in workflow
    assert f"service_account: {account['account_id']}@my-project." in workflow


def test_the_smoke_test_passes_after_a_login_whose_token_cloud_run_accepts():
    scripts = blocks("deploying.md", "sh")
    assert re.findall(r"gcloud auth .*", "".join(scripts)) == ["gcloud auth login --update-adc"]
    smoke = "".join(script for script in scripts if "--repo smoke/test" in script)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with served(Deployment(mode=Mode.LOCAL)) as url:
        environment = {"PATH": path, "PRESUBMIT_GUARD_URL": url}
        done = subprocess.run(["sh", "-ec", smoke], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ("7 passed.\n" in done.stdout, "PASSED" in done.stdout) == (True, True)
