"""Chromium on the real server. Every test also fails on a request to another host, a script
error or a breach of the content security policy."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from testkit.model_server import ModelServer
from testkit.scripted import scripted_diagnosis
from testkit.server import isolated_oncall
from testkit.services import missing, require_program
from tests.browser.support import AXE, DESKTOP, STATIC

PATIENCE = 90_000  # milliseconds; it only keeps a failure from hanging


# Not for the session: while Playwright runs, no asyncio test can start its own loop.
@pytest.fixture(scope="module")
def browser():
    if not (STATIC / "index.html").exists() or not AXE.exists():
        missing("the web app is not built: run make setup")
    chromium = require_program("chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def serve(endpoints, migrated, tmp_path_factory):
    """Run `oncall serve` on an empty ledger and bank."""

    @contextmanager
    def serving(*arguments, **options):
        with (
            isolated_oncall(
                endpoints, tmp_path_factory.mktemp("browser"), template=migrated
            ) as oncall,
            oncall.serve(*arguments, **options) as server,
        ):
            server.oncall = oncall
            yield server

    return serving


@pytest.fixture(scope="module")
def model():
    with ModelServer(scripted_diagnosis) as server:
        yield server


@pytest.fixture
def page(browser, server):
    """A fresh tab for the module's `server`."""
    context = browser.new_context(
        base_url=server.url, viewport=DESKTOP, permissions=["clipboard-read", "clipboard-write"]
    )
    context.set_default_timeout(PATIENCE)
    faults = []

    def on_request(request):
        if not request.url.startswith((f"{server.url}/", f"blob:{server.url}/", "data:")):
            faults.append(f"a request to {request.url}")

    def on_message(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    context.on("request", on_request)
    context.on("console", on_message)
    context.on("weberror", lambda error: faults.append(str(error.error)))
    yield context.new_page()
    context.close()
    assert not faults
