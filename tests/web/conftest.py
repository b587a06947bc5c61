"""One server and one Chromium for all tests of the page. Each test has its own store and key."""

import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
import uvicorn
from playwright.sync_api import sync_playwright

from memory_fts import MemoryStore
from memory_fts.web import app
from memory_fts.web.app import Keys

from ..helpers import COMMAND
from .tab import Tab

PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser"]  # the quickest first
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def browsing(path, *options):
    """Run a real `browse` process, and yield the address that it printed."""
    command = [*COMMAND, "browse", "--no-open", "--db", path, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@pytest.fixture
def clock():
    """The page runs on the real clock."""
    return time.time


@pytest.fixture(scope="package")
def server():
    """A server in a thread, which passes each request to its current `app`."""

    async def forward(scope, receive, send):
        await served.app(scope, receive, send)

    running = uvicorn.Server(uvicorn.Config(forward, log_config=None, lifespan="off", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        served = SimpleNamespace(app=None, port=listener.getsockname()[1])
        thread = threading.Thread(target=running.run, args=[[listener]])
        thread.start()
        yield served
        running.should_exit = True
        thread.join()


@pytest.fixture
def browse(server, store):
    """A function that serves the test's store as `browse` does, and returns the address."""

    def start(read_only=False):
        keys, own = Keys(), stack.enter_context(MemoryStore(store.path, read_only=read_only))
        server.app = app.create(own, keys, read_only=read_only)
        return f"http://127.0.0.1:{server.port}/?key={keys.key}"

    with ExitStack() as stack:
        yield start


@pytest.fixture
def tab(browse):
    return Tab(browse())


@pytest.fixture(scope="package")
def browser():
    """It ends with this folder's tests, since its event loop would disturb asynchronous ones."""
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if not program:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("no chromium on PATH for the page's tests")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET).new_context()


@pytest.fixture
def page(browser, browse):
    """A browser tab on the first view. A script's error or a policy breach fails the test."""
    faults = []
    with browser.new_page() as opened:
        opened.on("pageerror", faults.append)
        opened.on(
            "console", lambda said: "Security Policy" in said.text and faults.append(said.text)
        )
        opened.goto(browse())
        yield opened
    assert not faults
