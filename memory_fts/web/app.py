"""Builds and serves the page's web application, which admits only the owner's own browser."""

import secrets
import signal
import socket
from contextlib import suppress
from functools import partial

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..core import limits
from ..store import MemoryStore
from . import editing, history, learned, memories, overview, review, site

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",  # URLs contain the secret key.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_ROUTES: list[tuple[str, str, site.Handler]] = [
    ("GET", "/", memories.show_list),
    ("POST", "/", memories.change),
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
    ("GET", "/review/hide", review.confirm_hiding),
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


class Keys:
    """The secret key that begins every URL path, and a one-time ticket that leads to the key.

    The key is not a cookie, since the browser would send that to every other program on loopback.
    """

    def __init__(self) -> None:
        self.key = secrets.token_urlsafe(24)
        # Other users can read the browser's command line, so it holds the ticket, not the key.
        self.ticket: str | None = secrets.token_urlsafe(24)

    def is_key(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(), self.key.encode())

    def redeem(self, given: str) -> bool:
        """Tell whether `given` is the secret key or the one-time ticket, which this uses up."""
        if self.ticket and secrets.compare_digest(given.encode(), self.ticket.encode()):
            self.ticket = None
            return True
        return self.is_key(given)


class Guard:
    """Middleware that refuses foreign requests, and adds security headers to each response."""

    def __init__(self, app: ASGIApp, keys: Keys, read_only: bool) -> None:
        self._app = app
        self._keys = keys
        self._read_only = read_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._early_response(Request(scope)) or self._app)(scope, receive, send_guarded)

    def _early_response(self, request: Request) -> Response | None:
        """Return the response to a request that must not reach the views, or else None.

        That is a refusal or, for the link that opens the page, a redirect to the path that begins
        with the secret key.
        """
        host, path = request.headers.get("host", ""), request.scope["path"]
        # Any port is allowed, so that an SSH tunnel works. Other host names are refused, to prevent
        # DNS rebinding.
        if host.partition(":")[0] not in ("127.0.0.1", "localhost"):
            return PlainTextResponse("This page answers only as 127.0.0.1 or localhost.", 403)
        origin, reads = request.headers.get("origin"), request.method in ("GET", "HEAD")
        if origin != f"http://{host}" and (origin or not reads):
            return PlainTextResponse("Only the page itself may ask for this.", 403)
        if reads and path == "/" and self._keys.redeem(request.query_params.get("key", "")):
            return RedirectResponse(f"/{self._keys.key}/", 303)
        if not self._keys.is_key(path[1:].partition("/")[0]):
            return PlainTextResponse("Open the address that `memory-fts browse` printed.", 403)
        if reads:
            return None
        if self._read_only:
            return PlainTextResponse("The page was started with --read-only.", 403)
        size = request.headers.get("content-length", "")
        if not size.isdecimal() or int(size) > limits.MESSAGE_BYTES:
            return PlainTextResponse(f"Send at most {limits.MESSAGE_BYTES:,} bytes.", 413)
        return None


def create(store: MemoryStore, keys: Keys, *, read_only: bool = False) -> ASGIApp:
    """Build the application that serves the page for a store, under the path of the secret key."""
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
