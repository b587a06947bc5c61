"""The methods that find memories."""

from typing import Unpack

from ..memories import lookup, origins
from ..model import fields, times
from ..model.records import Hit, Memory
from ..model.results import FilterArguments
from ..replies import budget
from ..review import newer
from .base import Base


class Searching(Base):
    def recall(
        self,
        query: str = "",
        *,
        project: str | None = None,
        limit: int = 10,
        max_tokens: int | None = None,
        min_match: float | None = None,
        compact: bool = False,
        reinforce: bool = True,
        **filters: Unpack[FilterArguments],
    ) -> list[Hit]:
        """The best memories for a query, best first.

        :param query: Keywords, a question or an error. Empty or `*`: the heaviest memories.
        :param project: Only this project's memories and those of none; `*` for all.
        :param limit: At most this many, from 1 to 50.
        :param max_tokens: Cut the hits so that a tool's reply would fit in this many tokens.
        :param min_match: Only hits whose `match` is at least this.
        :param compact: Leave out the hits that match far worse than the best, and count
            `max_tokens` for a compact reply.
        :param reinforce: Count this as a use of each hit, which slows its fading.
        :param filters: Only memories of this `category` or `author`, with any of these `tags`,
            from `min_confidence` or `min_trust` up, or created from `since` to `until`.
        """
        query = fields.parse("query", "" if query is None else query).strip()
        wanted = self._filters(project, filters)
        limit = fields.parse("limit", limit)
        max_tokens = None if max_tokens is None else fields.parse("max_tokens", max_tokens)
        least_match = fields.parse("min_match", min_match or 0)
        now = self._clock()
        if query.strip("* "):
            hits = newer.recall(self._engine, query, wanted, limit, now, least_match)
        else:
            hits, reinforce = self._engine.heaviest(wanted, limit, now), False
        with self._readable.read() as connection:
            owner = self._owner(connection)
        hits = origins.attributed(self._screened(hits), owner)
        hits = budget.select(hits, max_tokens, compact=compact)
        if reinforce:
            self._reinforce((hit.id for hit in hits if not hit.rides_with), times.to_text(now))
        return hits

    def origin(self, memory_id: str) -> str:
        """A memory's author or source as the brief names it, or "" for the user's own words.

        :param memory_id: Its whole id. One that names no memory gives "" too.
        """
        memory_id = fields.parse("memory_id", memory_id)
        with self._readable.read() as connection:
            memory = lookup.find(connection, memory_id, self._scope.project)
            return origins.describe(memory, self._owner(connection)) if memory else ""

    def newest(
        self,
        limit: int = 20,
        *,
        hidden: bool = False,
        project: str | None = None,
        **filters: Unpack[FilterArguments],
    ) -> list[Memory]:
        """The latest memories, newest first.

        :param limit: At most this many.
        :param hidden: Forgotten and superseded ones too.
        :param project: As in `recall`.
        :param filters: As in `recall`.
        """
        limit = fields.parse("count", limit, "limit")
        wanted = self._filters(project, filters)
        with self._readable.read() as connection:
            bindings = wanted.bindings(connection, self._clock())
            found = lookup.select(connection, "newest", **bindings, hidden=hidden, limit=limit)
        return self._screened(found)
