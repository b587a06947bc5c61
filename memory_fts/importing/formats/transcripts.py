"""The table of the coding clients whose transcripts can be read, for import and `learn` alike.

To add a client, write a module with the functions of `Reader`, and list it in `READERS`. If its
transcripts are JSON Lines, list its `recognises` in `_RECOGNISERS` too.
"""

from collections.abc import Callable, Iterator
from typing import Protocol

from ...core.errors import InvalidInputError
from ...core.results import Format
from ..entries import Entry, Invalid, Record, Skipped
from ..text_files import Source
from . import actions, claude_code, codex, copilot, gemini, opencode, other_databases, pi, turns
from .actions import Action, Edit
from .turns import Header, ProviderUsed, Said

Event = Said | Action | ProviderUsed | Skipped | Invalid


class Reader(Protocol):
    def header(self, source: Source) -> Header:
        """Say whose session it is, from the file's first lines."""

    def events(self, source: Source) -> Iterator[Event]:
        """Yield what was said and done, in any order. Each `where` has the form `line N`."""


READERS: dict[Format, Reader] = {
    "codex": codex,
    "gemini": gemini,
    "copilot": copilot,
    "opencode": opencode,
    "pi": pi,
    "claude-code": claude_code,
}
# Each function tells whether a JSON Lines file that begins with a record is that client's. Claude
# Code's comes last, since it is the least strict.
_RECOGNISERS: dict[Format, Callable[[Record], bool]] = {
    "codex": codex.recognises,
    "gemini": gemini.recognises,
    "copilot": copilot.recognises,
    "pi": pi.recognises,
    "claude-code": claude_code.recognises,
}


def client_of(record: Record) -> Format | None:
    """Name the client whose transcripts begin with such a record, if there is one."""
    return next((name for name, recognises in _RECOGNISERS.items() if recognises(record)), None)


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
