"""The app without a transport: the SDK's client drives it inside this process."""

from mcp import Client

from memory_fts.clients.served_sessions import ServedSessions
from memory_fts.server.app import App


def client_of(store, *, compact=False, sessions=None, **options):
    return Client(App(store, sessions or ServedSessions(), compact).server, **options)


async def reply(connected, tool, meta=None, **arguments):
    """Call a tool that must succeed, and return the first text of its reply."""
    result = await connected.call_tool(tool, arguments, meta=meta)
    assert not result.is_error, result
    return result.content[0].text
