from contextlib import closing

from presubmit_guard.local.stack import Stack
from presubmit_guard.local.topics import loopback_session
from presubmit_guard.settings import PREFIX
from tests.support import eventually, queries
from tests.support.github import FakeGitHub, plan, workflow


def test_from_opened_to_red_to_the_button_to_green(emulators, redis_client, project, tmp_path):
    with closing(FakeGitHub()) as hub, loopback_session() as session:
        environment = {PREFIX + name.upper(): str(value) for name, value in hub.settings().items()}
        environment |= queries.ENVIRONMENT
        with Stack(emulators, tmp_path, project=project, environment=environment) as stack:
            url = f"{stack.url}/api/github/webhook"
            hub.deliver = lambda head, body: session.post(
                url, body, headers=head
            ).raise_for_status()
            hub.configure(plan("ci / build", "ci / test"), ci=workflow("ci", ["build", "test"]))

            run = hub.open_pull_request().run()
            eventually(lambda: hub.state == "in_progress")
            run.play(test="failure")
            eventually(lambda: hub.state == "failure")
            assert "- ` ci / test ` failed ([log](https://github.example/" in hub.summary

            hub.press("Re-run failed")
            eventually(lambda: hub.reruns)
            run.play()
            eventually(lambda: hub.state == "success")

    assert [check["conclusion"] for check in hub.checks] == ["failure", "success"]
    assert hub.reruns.count("job") == 1
