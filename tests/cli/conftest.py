import json
import os
import subprocess

import pytest
from click.testing import CliRunner

from presubmit_guard.cli.main import main
from tests.cli.checkout import CI, DOCS, Repository, git, workflow
from tests.support.command import COMMAND, IN_CI
from tests.support.served import served


@pytest.fixture
def world(memory_world):
    return memory_world


@pytest.fixture
def start(world, tmp_path):
    with served(world) as url:

        def start(*arguments, env=IN_CI):
            env = {"PATH": os.environ["PATH"], "PRESUBMIT_GUARD_URL": url} | env
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            return subprocess.Popen(
                [COMMAND, *arguments], env=env, cwd=tmp_path, text=True, **pipes
            )

        yield start


@pytest.fixture
def call(world):
    """Like `cli`, but in this process, which is far quicker."""
    with served(world) as url:

        def call(*arguments, expect=0, env=IN_CI, typed=None):
            env = dict.fromkeys(os.environ) | env
            env |= {"PATH": os.environ["PATH"], "PRESUBMIT_GUARD_URL": url}
            done = CliRunner().invoke(
                main, arguments, typed, env=env, color=True, catch_exceptions=False
            )
            assert expect in (None, done.exit_code), done.output
            return json.loads(done.stdout) if "--json" in arguments else done.output

        yield call


@pytest.fixture
def cli(start):
    def run(*arguments, expect=0, **options):
        process = start(*arguments, **options)
        out, err = process.communicate(timeout=120)
        assert process.returncode == expect, out + err
        return json.loads(out) if "--json" in arguments else out + err

    return run


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    (tmp_path / "config").write_text("[user]\nname = A\nemail = a@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    (tmp_path / "repo").mkdir()
    return Repository(tmp_path / "repo", monkeypatch)


@pytest.fixture
def repo(folder):
    git("init", "-b", "main")
    docs = workflow("{pull_request: {paths: ['docs/**']}}")
    folder.commit({CI: workflow("[pull_request, merge_group]"), DOCS: docs, "docs/a.md": "Text"})
    return folder
