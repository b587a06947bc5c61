"""Builds the web application from its views, and serves it."""

import signal
import socket
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from ..store import MemoryStore
from . import activity, learned, memories, memory, overview, review, sessions, site
from .guard import Guard, Keys


def create(store: MemoryStore, keys: Keys, *, read_only: bool = False) -> ASGIApp:
    views = (memories, memory, activity, review, learned, sessions, overview)
    routes = [
        *(route for each in views for route in each.ROUTES),
        site.action("/undo", site.undo),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]
    app = Starlette(routes=[Mount(f"/{keys.key}", routes=routes)])
    app.state.site = site.Site(store, f"/{keys.key}", read_only)
    return Guard(app, keys, read_only)


def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until Ctrl-C or SIGTERM, after which the caller can close the store."""
    config = uvicorn.Config(
        app, log_config=None, access_log=False, ws="none", lifespan="off", proxy_headers=False
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
