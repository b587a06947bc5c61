"""Serves the app over stateless streamable HTTP, to those who have a token."""

import asyncio
import signal
import socket
from collections.abc import Iterable
from types import FrameType
from typing import NoReturn

import uvicorn
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.transport_security import TransportSecuritySettings

from ..core import limits
from ..store import MemoryStore
from .app import App, Context
from .calls import STOP_SIGNALS, Calls

PATH = "/mcp"
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
# The SDK checks tokens only when it has these too. It uses the issuer for OAuth, which is off.
_AUTH = AuthSettings.model_validate({"issuer_url": "http://localhost", "resource_server_url": None})


class HttpApp(App):
    """An app in which each request sees only what its token allows."""

    async def verify_token(self, token: str) -> AccessToken | None:
        """Look up the token for each request, so that a revocation applies at once."""
        if not (found := await self.calls.run(lambda: self.store.find_token(token))):
            return None
        claims = {"project": found["project"], "read_only": found["read_only"], "own": found["own"]}
        return AccessToken(token=token, client_id=found["name"], scopes=[], claims=claims)

    def view(self, context: Context) -> MemoryStore:
        assert context.request is not None
        token = context.request.user.access_token
        return self.store.restricted(author=token.client_id, **token.claims)


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, calls: Calls) -> None:
        super().__init__(config)
        self._calls = calls

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Start the shutdown. uvicorn's own handler would re-raise before the store is closed."""
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._calls.stop()
        await super().shutdown(sockets)


def serve(app: HttpApp, listener: socket.socket, hosts: Iterable[str]) -> NoReturn:
    """Serve until a signal asks to stop. `hosts` are the allowed names besides loopback's."""
    # Host and Origin are checked on every address. By default the SDK does so only on loopback.
    names = [form for host in (*_LOOPBACK, *hosts) for form in (host, f"{host}:*")]
    origins = [f"{scheme}://{name}" for name in names for scheme in ("http", "https")]
    application = app.server.streamable_http_app(
        streamable_http_path=PATH,
        stateless_http=True,
        json_response=True,
        json_cancel_on_disconnect=True,
        max_request_body_size=limits.MESSAGE_BYTES,
        transport_security=TransportSecuritySettings(allowed_hosts=names, allowed_origins=origins),
        auth=_AUTH,
        token_verifier=app,
    )
    config = uvicorn.Config(application, log_config=None, access_log=False, ws="none")
    server = _Uvicorn(config, app.calls)
    for number in STOP_SIGNALS:
        # SIGHUP is ignored under nohup, and stays so.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, server.handle_exit)
    app.store.work_in_background()
    asyncio.run(server.serve([listener]))
    app.calls.exit()
