"""Decides who owns a memory.

Only a memory's owner may erase it, and a rule counts as the user's own only if they own it.
"""

from typing import NamedTuple, Protocol

import apsw

from ..core import records
from ..storage.sqlfiles import sql
from .lookup import Within

_SPEAKERS = ("user", "assistant")  # the authors of the owner's own imported chats


class Authored(Protocol):
    @property
    def author(self) -> str | None: ...
    @property
    def received(self) -> bool: ...


class Owner(NamedTuple):
    """The person who is using the store."""

    author: str | None = None
    # Their earlier names and those on their other machines, in lower case.
    other_names: frozenset[str] = frozenset()
    is_guest: bool = False  # holds a token, and is not the owner of the file
    within: Within | None = None  # the limits of their token

    def is_named(self, name: str | None) -> bool:
        return bool(name) and str(name).casefold() in (
            (self.author or "").casefold(),
            *self.other_names,
        )

    def bindings(self) -> dict[str, object]:
        """Return the parameters for the SQL condition `is_own`: which memories this person owns."""
        names = [name for name in (self.author, *self.other_names) if name]
        return {"owner": self.author, "own_names": records.to_json(names), "guest": self.is_guest}

    def owns(self, memory: Authored) -> bool:
        """Tell whether the memory is this person's own.

        Anyone can write under any name, so the memory's `received` flag is checked before its
        author.
        """
        if self.is_guest:
            return memory.received and memory.author == self.author
        if memory.received:
            return False
        if self.is_named(memory.author):
            return True
        # If the owner has no name, nothing shows that an author's name is someone else's.
        return not self.author or not memory.author or memory.author in _SPEAKERS


def of_store(connection: apsw.Connection, author: str | None) -> Owner:
    names = connection.execute(sql("ownership.names"))
    return Owner(author, frozenset(records.decode(name).casefold() for (name,) in names))


def add_name(connection: apsw.Connection, name: str) -> None:
    connection.execute(sql("ownership.add_name"), (name,))


def request_erasure(
    connection: apsw.Connection, memory_id: str, author: str | None, now: str, *, again: bool
) -> bool:
    """Record that someone else wants a memory erased, and hide it until `review` asks the owner.

    Return whether the request is new. A sync folder repeats its tombstones, so a repeated request
    counts only with `again`.
    """
    request = {"id": memory_id, "author": author, "again": again}
    connection.execute(sql("ownership.request_erasure"), request)
    if is_news := bool(connection.changes()):
        connection.execute(sql("memories.hide"), {"id": memory_id, "now": now})
    return is_news
