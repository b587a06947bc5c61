"""A real `browse` process, and the system's Chromium."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from ..helpers import COMMAND

PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser"]  # the quickest first
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def browsing(path, *options):
    """Gives the address that the command printed."""
    command = [*COMMAND, "browse", "--no-open", "--db", path, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@pytest.fixture
def clock():
    """The page runs in another process, on the real clock."""
    return time.time


@pytest.fixture
def address(store):
    with browsing(store.path) as printed:
        yield printed


@pytest.fixture(scope="module")
def browser():
    """For one module, since Playwright's event loop would be in the way of asynchronous tests."""
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if not program:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("no chromium on PATH for the page's tests")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, address):
    """On the first view. A script's error or a breach of the security policy fails the test."""
    faults = []
    with browser.new_context() as context:
        opened = context.new_page()
        opened.on("pageerror", faults.append)
        opened.on(
            "console", lambda said: "Security Policy" in said.text and faults.append(said.text)
        )
        opened.goto(address)
        yield opened
    assert not faults
