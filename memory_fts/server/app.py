"""Serves a MemoryStore over MCP on stdio.

On the SDK's low-level server, because the high-level one drops unknown arguments without a word
and writes schemas that some clients refuse.
"""

import logging
import os
import signal
import sys
import time
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from .. import __version__, settings
from ..model import fields
from ..model.errors import InvalidInputError, MemoryFtsError
from ..store import MemoryStore
from .tools import INSTRUCTIONS, TOOLS

BRIEF_URI = "memory://brief"
_THREADS = 16

log = logging.getLogger("memory_fts")


def serve(store: MemoryStore) -> None:
    """Return when the client closes stdin."""
    logging.basicConfig(stream=sys.stderr, format="%(name)s %(levelname)s: %(message)s")
    log.setLevel(settings.log_level())

    def stop(*_: object) -> None:
        store.close()
        os._exit(0)  # an ordinary exit would wait for the thread that reads stdin

    for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), stop)
    log.info("Serving %s (project: %s)", store.path, store.project or "none")
    try:
        anyio.run(_run, store)
    except* BrokenPipeError:
        log.info("The client has gone")


async def _run(store: MemoryStore) -> None:
    # Apart, so that writes that wait for the lock cannot take the threads that recall needs.
    threads = {read_only: anyio.CapacityLimiter(_THREADS) for read_only in (True, False)}

    async def list_tools(*_: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe(name) for name in TOOLS])

    async def call_tool(_: Any, request: types.CallToolRequestParams) -> types.CallToolResult:
        limiter = threads[request.name in TOOLS and TOOLS[request.name].read_only]
        arguments = (store, request.name, request.arguments or {})
        return await anyio.to_thread.run_sync(_answer, *arguments, limiter=limiter)

    async def list_resources(*_: Any) -> types.ListResourcesResult:
        description = "The top memories for this project, pinned first, a line each"
        brief = types.Resource(
            uri=BRIEF_URI, name="brief", description=description, mime_type="text/plain"
        )
        return types.ListResourcesResult(resources=[brief])

    async def list_templates(*_: Any) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        _: Any, request: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if request.uri != BRIEF_URI:
            raise MCPError(types.INVALID_PARAMS, f"The only resource is {BRIEF_URI}.")
        try:
            text = await anyio.to_thread.run_sync(store.brief, limiter=threads[True])
        except MemoryFtsError as error:
            raise MCPError(types.INTERNAL_ERROR, _valid(str(error))) from None
        brief = types.TextResourceContents(uri=BRIEF_URI, text=text, mime_type="text/plain")
        return types.ReadResourceResult(contents=[brief])

    server = Server(
        "memory-fts",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _describe(name: str) -> types.Tool:
    tool = TOOLS[name]
    annotations = types.ToolAnnotations(
        read_only_hint=tool.read_only,
        destructive_hint=tool.destructive,
        idempotent_hint=tool.idempotent,
        open_world_hint=False,
    )
    return types.Tool(
        name=name, description=tool.description, input_schema=tool.schema(), annotations=annotations
    )


def _answer(store: MemoryStore, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    started = time.perf_counter()
    failed = True
    try:
        if name not in TOOLS:
            raise InvalidInputError(f"Unknown tool {fields.echo(name)}; use {', '.join(TOOLS)}.")
        text = TOOLS[name].call(store, arguments)
        failed = False
    except MemoryFtsError as error:
        text = str(error)
        log.info("Refused: %s", text)
    except Exception as error:
        text = f"{name} failed with an internal {type(error).__name__}; the server's log has more."
        log.exception("%s failed", name)
    log.debug("%.40s took %.1f ms", name, 1000 * (time.perf_counter() - started))
    content = types.TextContent(type="text", text=_valid(text))
    return types.CallToolResult(content=[content], is_error=failed)


def _valid(text: str) -> str:
    """A lone surrogate, such as an odd file name brings, would end the server."""
    return text.encode(errors="replace").decode()
