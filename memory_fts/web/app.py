"""Lists the page's addresses, builds the web application from them, and serves it."""

import signal
import socket
from contextlib import suppress
from functools import partial

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from ..store import MemoryStore
from . import editing, history, learned, memories, overview, review, site
from .guard import Guard, Keys

_ROUTES: list[tuple[str, str, site.Handler]] = [
    ("GET", "/", memories.show_list),
    ("POST", "/memories/change", memories.change),
    ("GET", "/hidden", memories.show_hidden),
    ("GET", "/memory", memories.show),
    ("GET", "/erase", memories.confirm_erasure),
    ("POST", "/erase", memories.erase),
    ("GET", "/edit", editing.show),
    ("POST", "/edit", editing.save),
    ("POST", "/undo", site.undo),
    ("GET", "/activity", history.show_activity),
    ("POST", "/activity/vote", history.vote),
    ("GET", "/sessions", history.show_sessions),
    ("GET", "/session", history.show_session),
    ("GET", "/review", review.show),
    ("POST", "/review/decide", review.decide),
    ("POST", "/review/skip", review.skip),
    ("POST", "/review/unskip", review.unskip),
    ("POST", "/review/erase", review.erase),
    ("POST", "/review/keep", review.keep_all),
    ("GET", "/review/hide", review.show_hiding),
    ("POST", "/review/hide", review.hide),
    ("GET", "/learned", learned.show),
    ("POST", "/learned/undo", learned.undo),
    ("GET", "/learned/plan", learned.show_plan),
    ("POST", "/learned/plan", learned.plan),
    ("POST", "/learned/start", learned.start),
    ("GET", "/overview", overview.show),
    ("POST", "/overview/check", overview.check_again),
    ("GET", "/start", overview.show_start),
]


def create(store: MemoryStore, keys: Keys, *, read_only: bool = False) -> ASGIApp:
    state = site.Site(store, f"/{keys.key}", read_only)
    routes = [
        Route(state.url(path), partial(site.answer, state, handler), methods=[method])
        for method, path, handler in _ROUTES
    ]
    static = Mount(state.url("/static"), StaticFiles(packages=[(__package__, "static")]))
    return Guard(Starlette(routes=[*routes, static]), keys, read_only)


def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until Ctrl-C or SIGTERM, after which the caller can close the store."""
    config = uvicorn.Config(
        app, log_config=None, access_log=False, ws="none", lifespan="off", proxy_headers=False
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
