import os
import shutil

import pytest

from tests.pages.tab import Tab
from tests.support.served import served
from tests.support.world import World


@pytest.fixture
def world(memory_world):
    return memory_world


@pytest.fixture
def followed(hub):
    """A world whose repository the GitHub App follows."""
    world = World(**hub.settings())
    hub.share_clock(world.clock)
    hub.deliver = world.take_webhook
    return world


@pytest.fixture(scope="module")  # No longer, as a process can run only one Playwright at a time.
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "install Chromium, or name its program in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def visit(browser, world):
    """Opens a tab. Fails the test on any script error or breach of the Content-Security-Policy."""
    complaints = []
    with served(world) as url:

        def visit(path, **look):
            page = browser.new_page(base_url=url, **look)
            page.on("pageerror", complaints.append)
            page.on("console", lambda m: "Failed to load" in m.text or complaints.append(m.text))
            return Tab(page, world, path, look.get("java_script_enabled", True))

        yield visit
        for context in browser.contexts:
            context.close()
    assert complaints == []
