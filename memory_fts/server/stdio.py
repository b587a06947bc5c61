"""Serves the app on standard input and output, with a limit on line length and a clean exit."""

import asyncio
import json
import re
import signal
import sys
import threading
from collections.abc import AsyncIterator
from typing import Any, NoReturn, cast

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import ServerMessageMetadata, SessionMessage

from ..core import limits
from ..core.records import printable
from .app import App, log, stand_in
from .calls import STOP_SIGNALS, Calls

_ID = rb'"id"\s*:\s*(0|-?[1-9]\d{0,17}|"[\w .:-]{1,200}")'
# Some clients write a request's id before its parameters, and some after them.
_ID_AT_START = re.compile(rb"\s*\{[^{\[]*?" + _ID + rb"\s*,")
_ID_AT_END = re.compile(_ID + rb"\s*(?:,[^}\]]*)?\}\s*$")
_EDGE_BYTES = 500  # how much of each end of an overlong line is searched for the id
_MOST_OPEN = 64  # Reading pauses while this many requests are unanswered.
_STALLED_SECONDS = 0.25


def serve(app: App) -> NoReturn:
    """Serve until the client closes stdin or a signal asks to stop."""
    try:
        asyncio.run(_Session(app.calls).run(app.server))
    except* BrokenPipeError:
        log.info("The client has gone")
    app.calls.exit()


def serve_without_store(cause: str) -> None:
    """Tell the client why memory is off, until it closes stdin."""
    log.error("Memory is off: %s", printable(cause))
    server = stand_in(cause)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())


class _Session:
    """Relays messages between the SDK's transport and its server, and counts the open requests.

    When stdin closes, the SDK drops the open requests, even those that were carried out. So this
    class tells the server of the closing only once they are all answered.
    """

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._unanswered = 0
        self._ended = False
        self._reading: anyio.CancelScope | None = None
        self._answered = anyio.Event()  # set and replaced at each answer
        self._last_answer = 0.0

    async def run(self, server: Server[Any]) -> None:
        loop = asyncio.get_running_loop()
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(self._end))
        to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, from_server = anyio.create_memory_object_stream[SessionMessage]()
        lines = cast(anyio.AsyncFile[str], self._lines())  # the SDK only iterates over it
        async with (
            stdio_server(lines) as (from_client, self._to_client),
            self._to_client,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(server.run, incoming, outgoing, server.create_initialization_options())
            tasks.start_soon(self._pass_answers, from_server)
            async with to_server:
                async for item in from_client:
                    await to_server.send(self._counted(item))
                while self._unanswered:
                    await self._answered.wait()

    async def _lines(self) -> AsyncIterator[str]:
        """Yield the lines of stdin until it closes or a signal comes. Refuse overlong ones."""
        while not self._ended:
            line: bytes | SessionMessage = b""
            with anyio.CancelScope() as self._reading:
                await self._wait_for_capacity()
                line = await anyio.to_thread.run_sync(_read_line, abandon_on_cancel=True)
            if isinstance(line, SessionMessage):
                await self._to_client.send(line)
            elif line:
                yield line.decode(errors="replace")
            else:
                self._end()

    async def _wait_for_capacity(self) -> None:
        """Pause reading while many requests are open, so that all can be answered before an exit.

        Go on if answers stall, since the next line may be a cancellation or the end of input.
        """
        with anyio.move_on_at(self._last_answer + _STALLED_SECONDS):
            while self._unanswered >= _MOST_OPEN:
                await self._answered.wait()

    def _end(self) -> None:
        """Stop reading stdin, and begin the shutdown."""
        if not self._ended:
            self._ended = True
            if self._reading:
                self._reading.cancel()
            self._calls.stop()

    def _counted(self, item: SessionMessage | Exception) -> SessionMessage | Exception:
        if isinstance(item, SessionMessage) and isinstance(item.message, types.JSONRPCRequest):
            self._unanswered += 1
            # A request that the client cancels gets no answer.
            item.metadata = ServerMessageMetadata(on_request_unanswered=self._settle)
        return item

    async def _pass_answers(self, from_server: AsyncIterator[SessionMessage]) -> None:
        first = True
        async for item in from_server:
            await self._to_client.send(item)
            # Background loading starts only now, so that it does not delay the first reply.
            if first and not self._ended:
                threading.Thread(target=self._calls.store.work_in_background).start()
                first = False
            if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                await self._settle()

    async def _settle(self) -> None:
        """Count one request as answered or cancelled, and wake those who wait for that."""
        self._unanswered -= 1
        self._last_answer = anyio.current_time()
        self._answered.set()
        self._answered = anyio.Event()


def _read_line() -> bytes | SessionMessage:
    """Read one line of stdin, or b"" at the end of input.

    A line that is too long is discarded, and the JSON-RPC error that answers it is returned.
    """
    line = sys.stdin.buffer.readline(limits.MESSAGE_BYTES + 1)
    if len(line) <= limits.MESSAGE_BYTES or line.endswith(b"\n"):
        return line
    start, end = line[:_EDGE_BYTES], line[-_EDGE_BYTES:]
    while not end.endswith(b"\n") and (line := sys.stdin.buffer.readline(limits.MESSAGE_BYTES)):
        end = (end + line[-_EDGE_BYTES:])[-_EDGE_BYTES:]
    found = _ID_AT_START.match(start) or _ID_AT_END.search(end)
    request_id = json.loads(found[1]) if found else None
    message = f"A message may be at most {limits.MESSAGE_BYTES:,} bytes long."
    error = types.ErrorData(code=types.INVALID_REQUEST, message=message)
    return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error))
