"""Debian's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.conftest import need

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]


@contextmanager
def chromium():
    program = shutil.which("chromium")
    need(program, "chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS)


@contextmanager
def watched_page(browser, own_address):
    """A tab that fails the test on a script error, a blocked resource or an outside request."""
    faults = []

    def on_request(request):
        if not request.url.startswith((own_address, "data:", "blob:")):
            faults.append(request.url)

    def on_message(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.on("request", on_request)
        context.on("console", on_message)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        yield context.new_page()
    assert not faults


def fits_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
