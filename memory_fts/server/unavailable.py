"""Stands in for the server when the store cannot be opened.

If the server just exited, clients would hide the cause, and some would not start at all.
"""

import asyncio
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from .. import __version__
from ..core.records import printable
from . import hooks
from .tools import TOOLS


def serve(cause: str) -> None:
    """Serve until the client closes stdin. The instructions and every tool report the cause."""
    said = (
        f"Memory is off, so nothing is recalled or stored. Tell the user: {printable(cause)} "
        "Once that is mended, restart the client."
    )
    said = said.encode(errors="replace").decode()
    schema = {"type": "object", "properties": {}}
    tools = [types.Tool(name=name, description=said, input_schema=schema) for name in TOOLS]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        if request.name == hooks.TOOL:  # an error would be shown at every prompt
            return types.CallToolResult(content=[types.TextContent(type="text", text="")])
        text = types.TextContent(type="text", text=said)
        return types.CallToolResult(content=[text], is_error=True)

    server: Server[Any] = Server(
        "memory-fts",
        version=__version__,
        instructions=said,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())
