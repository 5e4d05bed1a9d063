"""The manual, held to the files that it links to and to the product that it describes."""

import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from presubmit_guard.plans.plan_file import read_plan_file
from presubmit_guard.settings import Settings
from tests.support import ROOT
from tests.support.served import served
from tests.support.world import World

DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def fences(page):
    return [(each.info, each.content) for each in tokens(page) if each.type == "fence"]


def links(page):
    html = MarkdownIt().enable("table").render(page.read_text())
    found = map(urlsplit, re.findall(r'<(?:a|img) (?:href|src)="([^"]*)"', html))
    return [link for link in found if not link.scheme]


def anchors(page):
    """GitHub's: the heading in lower case, without punctuation, and with `-` for each space."""
    found = tokens(page)
    headings = (found[at + 1].content for at, t in enumerate(found) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@each_page
def test_relative_links_and_their_anchors_lead_somewhere(page):
    for link in links(page):
        target = page.parent / link.path if link.path else page
        assert target.exists(), link.geturl()
        assert not link.fragment or link.fragment in anchors(target), link.geturl()


@each_page
def test_the_reader_accepts_every_yaml_example_but_workflows(page):
    for language, text in fences(page):
        if language == "yaml" and not re.search(r"^on:", text, re.MULTILINE):
            read_plan_file(text.encode(), "plan.yml")


def test_the_index_lists_every_page():
    listed = {link.path for link in links(DOCS / "README.md")}
    assert {page.name for page in DOCS.glob("*.md")} - listed == {"README.md"}


def test_the_reference_has_every_route_of_the_api_and_every_setting():
    paths = [route.path for route in World().app.routes if route.path.startswith("/api/")]
    api, settings = (DOCS / "api.md").read_text(), (DOCS / "configuration.md").read_text()
    assert [path for path in paths if f"{path.rpartition('/')[2]}`" not in api] == []
    assert [
        name for name in Settings.__struct_fields__ if f"`{name.upper()}`" not in settings
    ] == []


def test_the_tutorial_prints_what_it_shows(tmp_path):
    script, shown = [], []
    for language, text in fences(DOCS / "tutorial.md"):
        if language == "yaml":
            script.append(f"cat > plan.yml <<'END'\n{text}END")
        for line in text.splitlines() if language == "console" else ():
            (script if line.startswith("$ ") else shown).append(line.removeprefix("$ "))
    (tmp_path / "docs").symlink_to(DOCS)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with served(World()) as url:
        environment = {"PATH": path, "PRESUBMIT_GUARD_URL": url, "TMPDIR": str(tmp_path)}
        environment["PYTHONPATH"] = str(ROOT / "shared")
        shell = ["bash", "-c", "\n".join(script)]
        done = subprocess.run(shell, cwd=tmp_path, env=environment, capture_output=True, text=True)
    [sha] = set(re.findall(r"sha=\w+", "\n".join(shown)))
    printed = re.sub(r"sha=\w+", sha, done.stdout.replace(url, "http://127.0.0.1:8080"))
    assert printed.splitlines() == shown, done.stderr
