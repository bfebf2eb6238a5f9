import contextlib

import pytest
from playwright.sync_api import expect

import recordkit
from tests.support.viewing import chromium, finished

expect.set_options(timeout=30_000)


@pytest.fixture
def view(tmp_path, monkeypatch):
    """Starts a viewer whose working folder is `tmp_path`, and waits for its audit."""
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as viewers:

        def start(paths, **options):
            viewer = viewers.enter_context(recordkit.view(paths, **{"jobs": 1, **options}))
            finished(viewer.url)
            return viewer

        yield start


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a URL in a new tab. No script may fail, and nothing may be fetched from elsewhere."""
    context, faults = browser.new_context(viewport={"width": 1000, "height": 640}), []

    def open_tab(url):
        page, root = context.new_page(), url.partition("?")[0]
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(root) or faults.append(request.url))
        page.goto(url)
        expect(page.locator("#total")).not_to_have_text("Opening…")
        return page

    yield open_tab
    context.close()
    assert not faults
