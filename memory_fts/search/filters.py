"""A call's filters as SQL parameters, and the indexes that can serve them."""

import json
from typing import Any, NamedTuple

import apsw

from ..model import fields, records, times
from ..storage.sqlfiles import sql
from .index import Index

_NARROW = 2_000
_LONGEST_SCAN = 200_000
_ALL_CATEGORIES = [f"c{category}" for category in fields.CATEGORIES]


class Filters(NamedTuple):
    """What a memory must be like to be recalled. None lets any through."""

    category: str | None = None
    tags: list[str] | None = None
    project: str | None = None
    author: str | None = None
    min_confidence: float | None = None
    min_trust: float | None = None
    since: str | None = None
    until: str | None = None
    only_project: bool = False  # leave out the memories that have no project
    no_turns: bool = False  # leave out the imported turns of conversations

    def bindings(self, connection: apsw.Connection, now: float) -> dict[str, Any]:
        """For the SQL fragments `wanted` and `recallable`."""
        return Narrowing(Index(connection), self._asdict(), now).parameters


class Narrowing:
    NAMES = Filters._fields

    def __init__(self, index: Index, given: dict[str, Any], now: float) -> None:
        self._index = index
        self._given = {name: given.get(name) or None for name in self.NAMES}
        self._tags = [form for tag in self._given["tags"] or () for form in self._spellings(tag)]
        self.parameters = self._given | {
            "tags": json.dumps(self._tags) if self._tags else None,
            "only_project": given["only_project"],
            "no_turns": given["no_turns"],
            "filtered": any(self._given.values()),
            "today": times.julian_day(now),
        }

    def _spellings(self, tag: str) -> list[str]:
        """SQLite's lower() knows only ASCII, so other letters are compared here."""
        if tag.isascii():
            return [tag.lower()]
        found = {tag}
        for first in {tag[0].lower()[0], tag[0].upper()[0]}:
            rows = self._index.connection.execute(
                sql("planning.facets_from"), {"start": "t" + first}
            )
            stored = (records.decode(facet)[1:] for (facet,) in rows)
            found.update(name for name in stored if name.casefold() == tag.casefold())
        return sorted(found)

    def facets(self) -> list[str]:
        """The shortest set of lists in `memory_facets` that holds all that can pass."""
        choices = []
        if self._tags:
            choices.append([f"t{tag}" for tag in self._tags])
        if self._given["category"]:
            choices.append([f"c{self._given['category']}"])
        if self._given["project"]:
            choices.append(["p", f"p{self._given['project']}"])
        if len(choices) > 1:
            choices.sort(key=self._size)
        return choices[0] if choices else _ALL_CATEGORIES

    def _size(self, facets: list[str]) -> int:
        parameters = {"facets": json.dumps(facets), "most": _NARROW}
        return int(self._index.connection.execute(sql("planning.facet_size"), parameters).get)

    def few_in_facets(self) -> list[int] | None:
        """All rows that can pass, if a category, tag or project leaves only a few."""
        facets = self.facets()
        if facets is _ALL_CATEGORIES or self._size(facets) >= _NARROW:
            return None
        return self._index.seqs("in_facets", {}, facets=json.dumps(facets), most=_NARROW)

    def ends_early(self) -> bool:
        """Whether more memories come after `until` than in the range. They mostly weigh more, so
        the lists by weight would begin with them all."""
        if not self._given["until"]:
            return False
        parameters = self._given | {"facets": json.dumps(self.facets()), "most": _LONGEST_SCAN}
        return bool(self._index.connection.execute(sql("planning.ends_early"), parameters).get)

    def few_in_ranges(self) -> list[int] | None:
        """The same for the filters on time, confidence and trust."""
        lookups = {
            "in_time_range": self._given["since"] or self._given["until"],
            "confident": self._given["min_confidence"],
            "trusted": self._given["min_trust"],
        }
        for lookup, is_set in lookups.items():
            if is_set:
                seqs = self._index.seqs(lookup, self._given, most=_NARROW)
                if len(seqs) < _NARROW:
                    return seqs
        return None
