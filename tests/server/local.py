"""The app without a transport: the SDK's client drives it inside this process."""

from mcp import Client

from memory_fts.clients import mcp_hooks, start_route
from memory_fts.server import app


def client_of(store, *, compact=False, **options):
    return Client(
        app.build(
            app.start(store),
            lambda _: store,
            mcp_hooks.answer,
            start_route.local_agent,
            compact=compact,
        ),
        **options,
    )
