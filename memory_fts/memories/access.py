"""Bundles the database with who the caller is and which memories they may see."""

from collections.abc import Callable
from typing import Any, NamedTuple

import apsw

from ..core import times
from ..core.records import Hit, Memory
from ..projects.worktrees import WorkTree
from ..storage.database import Database
from . import files, lookup, origins, ownership
from .filters import Filters
from .lookup import AnyMemory, Within


class Access(NamedTuple):
    database: Database
    within: Within | None  # None if the caller may see the whole store
    author: str | None
    is_guest: bool  # the author is a token's name, and not the owner of the file
    holder: str | None  # names a restricted view in the hooks' log; None for the owner
    work_tree: Callable[[], WorkTree | None]  # finds the caller's checkout, if we may look at it

    def owner(self, connection: apsw.Connection) -> ownership.Owner:
        """Return the `Owner` that decides which memories count as the caller's own."""
        if self.is_guest:
            return ownership.Owner(self.author, is_guest=True, within=self.within)
        return ownership.of_store(connection, self.author)._replace(within=self.within)

    def authorship(self) -> dict[str, Any]:
        """Return the fields of a new memory that say whose it is."""
        return {"author": self.author, "received": self.is_guest}

    def note_author(self, connection: apsw.Connection) -> None:
        """Record the owner's author name, so that their memories stay theirs if they change it."""
        if self.author and not self.is_guest:
            ownership.add_name(connection, self.author)

    def filters_for(self, memory: Memory) -> Filters:
        """Build the filters for a search in this memory's project, within what the caller may see.

        If the memory has no project, the filters accept every project.
        """
        return self.narrowed(Filters(project=memory.project or None))

    def narrowed(self, filters: Filters) -> Filters:
        """Narrow filters to what the caller may see."""
        if not self.within:
            return filters
        colleague = self.within.colleague
        return filters._replace(only_project=True, colleague=colleague, no_turns=bool(colleague))

    def screened(self, memories: list[AnyMemory], now: str) -> list[AnyMemory]:
        """Return the memories without the fields and references that the caller may not see."""
        if not self.within:
            return memories
        with self.database.read() as connection:
            return [lookup.screened(connection, memory, self.within, now) for memory in memories]

    def mark_stale(self, hits: list[Hit]) -> None:
        """Set each hit's `stale` to its files and identifiers that the checkout no longer has."""
        if any(hit.files for hit in hits) and (tree := self.work_tree()):
            with self.database.read() as connection:
                for hit in hits:
                    hit.stale = files.stale(connection, hit, tree)

    def screened_text(self, text: str) -> str:
        team = self.within and self.within.team
        return team.without_paths(text) if team else text

    def full_id(self, handle: str) -> str:
        with self.database.read() as connection:
            return lookup.require(connection, handle, self.within).id

    def origin(self, memory_id: str) -> str:
        with self.database.read() as connection:
            memory = lookup.find(connection, memory_id, self.within)
            memory = memory and lookup.screened(connection, memory, self.within, "")
            return origins.describe(memory, self.owner(connection)) if memory else ""

    def newest(self, filters: Filters, limit: int, hidden: bool, now: float) -> list[Memory]:
        with self.database.read() as connection:
            bindings = filters.bindings(connection, now)
            found = lookup.select(connection, "newest", **bindings, hidden=hidden, limit=limit)
        return self.screened(found, times.to_text(now))
