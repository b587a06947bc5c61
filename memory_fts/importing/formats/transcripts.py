"""The table of the coding clients whose transcripts can be read, for import and `learn` alike.

To add a client, write a module with the three functions of `Reader`, and list it in `READERS`.
"""

from collections.abc import Iterator
from typing import Protocol

from ...core.errors import InvalidInputError
from ...core.results import Format
from ..entries import Entry, Invalid, Record, Skipped
from ..text_files import Source
from . import actions, claude_code, codex, copilot, gemini, opencode, other_databases, pi, turns
from .actions import Action, Edit
from .turns import Header, Said, Served

Event = Said | Action | Served | Skipped | Invalid


class Reader(Protocol):
    def recognises(self, record: Record) -> bool:
        """Whether a file that begins with this record is this client's."""

    def header(self, source: Source) -> Header:
        """Say whose session it is, from the file's first lines."""

    def events(self, source: Source) -> Iterator[Event]:
        """Give what was said and done, in any order. Both name their place as `line N`."""


# A file is given to the first reader that recognises it.
READERS: dict[Format, Reader] = {
    "codex": codex,
    "gemini": gemini,
    "copilot": copilot,
    "opencode": opencode,
    "pi": pi,
    "claude-code": claude_code,
}


def client_of(record: Record) -> Format | None:
    return next((name for name, reader in READERS.items() if reader.recognises(record)), None)


def line_of(event: Said | Action) -> int:
    where = event.message.where if isinstance(event, Said) else event.call.where
    return int(where.removeprefix("line "))


def read(source: Source, client: Format) -> Iterator[Entry]:
    """Give a transcript's turns, for import."""
    if client != "opencode":
        yield from _read_session(source, client)
    elif other_databases.format_of(source.path) != client:
        raise InvalidInputError("it is not a database of OpenCode.")
    else:
        for path in other_databases.sessions_in(source.path):
            yield from _read_session(source._replace(path=path), client)


def _read_session(source: Source, client: Format) -> Iterator[Entry]:
    work: list[Said | Edit] = []
    for event in READERS[client].events(source):
        if isinstance(event, Said):
            yield from event.entries()
            work += [event] * (event.message.author == turns.USER)
        elif isinstance(event, Edit):
            work.append(event)
        elif isinstance(event, Skipped | Invalid):
            yield event
    yield from actions.entries(sorted(work, key=line_of))
