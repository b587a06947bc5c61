"""Serves the app over stateless streamable HTTP, to the holders of tokens."""

import asyncio
import signal
import socket
from collections.abc import Iterable
from functools import partial
from types import FrameType
from typing import NoReturn

import uvicorn
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.transport_security import TransportSecuritySettings

from ..core import limits
from ..store import MemoryStore
from . import app
from .calls import STOP_SIGNALS, Calls
from .hooks import Hook

PATH = "/mcp"
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
# The SDK checks tokens only when it has these too. It uses the issuer for OAuth, which is off.
_AUTH = AuthSettings.model_validate({"issuer_url": "http://localhost", "resource_server_url": None})


class _Access(AccessToken):
    """A verified token. Its `client_id` is its name."""

    project: str | None
    read_only: bool
    own: bool


class _Verifier:
    """Looks up the token in the store for each request, so that a revocation applies at once."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    async def verify_token(self, token: str) -> _Access | None:
        found = await self._calls.run(partial(self._calls.store.find_token, token))
        if not found:
            return None
        return _Access(
            token=token,
            client_id=found["name"],
            scopes=[],
            project=found["project"],
            read_only=found["read_only"],
            own=found["own"],
        )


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


def serve(
    store: MemoryStore,
    listener: socket.socket,
    hosts: Iterable[str],
    hook: Hook,
    greet: app.Greet,
    *,
    compact: bool,
) -> NoReturn:
    """Serve until a signal asks to stop. `hosts` are the allowed names besides loopback's."""

    def view(context: app.Context) -> MemoryStore:
        assert context.request is not None
        access: _Access = context.request.user.access_token
        return store.restricted(
            project=access.project,
            author=access.client_id,
            read_only=access.read_only,
            own=access.own,
        )

    calls = app.start(store)
    application = app.build(calls, view, hook, greet, compact=compact).streamable_http_app(
        streamable_http_path=PATH,
        stateless_http=True,
        json_response=True,
        json_cancel_on_disconnect=True,
        max_request_body_size=limits.MESSAGE_BYTES,
        transport_security=_security(hosts),
        auth=_AUTH,
        token_verifier=_Verifier(calls),
    )
    config = uvicorn.Config(application, log_config=None, access_log=False, ws="none")
    server = _Uvicorn(config, calls)
    for number in STOP_SIGNALS:
        # SIGHUP is ignored under nohup, and stays so.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, server.handle_exit)
    store.work_in_background()
    asyncio.run(server.serve([listener]))
    calls.exit()


def _security(hosts: Iterable[str]) -> TransportSecuritySettings:
    """Check Host and Origin on every address. By default the SDK does so only on loopback."""
    names = [form for host in (*_LOOPBACK, *hosts) for form in (host, f"{host}:*")]
    origins = [f"{scheme}://{name}" for name in names for scheme in ("http", "https")]
    return TransportSecuritySettings(allowed_hosts=names, allowed_origins=origins)
