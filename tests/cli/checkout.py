"""A real git repository, for the commands that need no service."""

import json
import subprocess

from click.testing import CliRunner

from presubmit_guard.cli.main import main

CI, DOCS = ".github/workflows/ci.yml", ".github/workflows/docs.yml"


def workflow(on, *steps):
    jobs = {f"job{at}": {"steps": [step]} for at, step in enumerate(steps or [{"run": "make"}])}
    return f"on: {on}\njobs: {json.dumps(jobs)}\n"


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


def run(*arguments, expect=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result.output


def explained(*arguments):
    return json.loads(run("explain", "--json", *arguments))


def needs(*arguments):
    found = explained(*arguments)["requirements"]
    return {each["name"].removeprefix(".github/workflows/"): each["need"] for each in found}


class Repository:
    def __init__(self, root, monkeypatch):
        self.root, self._monkeypatch = root, monkeypatch
        monkeypatch.chdir(root)

    def write(self, files):
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)

    def commit(self, files):
        self.write(files)
        git("add", ".")
        git("commit", "-m", "Change")

    def clone(self, *options):
        git("clone", *options, self.root.as_uri(), "../clone")
        return Repository(self.root.with_name("clone"), self._monkeypatch)
