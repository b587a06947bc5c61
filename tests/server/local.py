"""The app without a transport: the SDK's client drives it inside this process."""

from mcp import Client

from memory_fts.clients.served_sessions import ServedSessions
from memory_fts.server.app import App


def client_of(store, *, compact=False, sessions=None, **options):
    return Client(App(store, sessions or ServedSessions(), compact).server, **options)
