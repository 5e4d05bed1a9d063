import pytest

STAGES = "stages: [{name: test, jobs: [a, {name: b, events: [merge_group]}]}]\n"
CHECKS = "checks: [{name: patch, app: codecov}, {status: jenkins}]\n"


def test_check_describes_workflows_and_checks(cli, tmp_path):
    (tmp_path / "plan.yml").write_text(f"workflows: all\n{CHECKS}{STAGES}")
    text = cli("plan", "plan.yml", "--check")
    for line in "Workflows: all", "patch (check from codecov)", "jenkins (commit", "test: 2":
        assert line in text
    assert cli("plan", "plan.yml", "--check", "--json")["checks"][1] == {"status": "jenkins"}


@pytest.mark.parametrize("part", ["workflows: all\n", CHECKS])
def test_what_only_the_app_can_apply_is_never_dropped(cli, tmp_path, part):
    (tmp_path / "plan.yml").write_text(part + STAGES)
    assert "only the GitHub App" in cli("plan", "plan.yml", expect=2)
    assert "only the GitHub App" in cli("demo", "--plan", "plan.yml", expect=2)
    cli("status", expect=4)


def test_a_named_job_is_sent_whatever_its_events(cli, tmp_path):
    (tmp_path / "plan.yml").write_text(STAGES)
    cli("plan", "plan.yml")
    assert "Waiting for (2)" in cli("status")
