"""Defines the filters that a memory must pass to be recalled or listed."""

import json
import re
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

import apsw

from ..core import records, times
from ..storage.sqlfiles import sql


def ends_in(path: str, patterns: tuple[str, ...]) -> bool:
    """Tell whether the path ends in one of the globs. Both kinds of slash separate its parts."""
    return any(map(PureWindowsPath(path).match, patterns))


class Filters(NamedTuple):
    """The conditions on a memory. A field that is None lets every memory through."""

    category: str | None = None
    tags: list[str] | None = None  # a memory needs at least one of these
    project: str | None = None
    author: str | None = None
    min_confidence: float | None = None
    min_trust: float | None = None
    since: str | None = None
    until: str | None = None
    only_project: bool = False  # leave out the memories that have no project
    no_turns: bool = False  # leave out the imported turns of conversations
    colleague: str | None = None  # leave out what a colleague may not see; see `Team.key`
    source: str | None = None  # a prefix of `source_id`
    not_from: tuple[str, ...] = ()  # leave out what was imported from these files

    def bindings(self, connection: apsw.Connection, now: float) -> dict[str, Any]:
        """Convert the filters to parameters for the SQL conditions `wanted` and `recallable`."""
        tags = self.stored_tags(connection)
        return self._asdict() | {
            "tags": json.dumps(tags) if tags else None,
            "not_from": records.to_json(self.not_from) if self.not_from else None,
            "author": self.author and self.author.casefold(),
            "today": times.julian_day(now),
        }

    def without_files(self, connection: apsw.Connection, patterns: tuple[str, ...]) -> "Filters":
        """Also leave out what was imported from the files whose paths end in these globs."""
        if not patterns:
            return self
        # A loose form of each pattern lets SQL pass over most files.
        loose = ["%" + re.sub(r"\[.\]|[^A-Za-z0-9.]", "%", pattern) for pattern in patterns]
        rows = connection.execute(sql("sources.files_like"), {"likes": records.to_json(loose)})
        paths = (records.decode(path) for (path,) in rows)
        return self._replace(not_from=tuple(path for path in paths if ends_in(path, patterns)))

    def stored_tags(self, connection: apsw.Connection) -> list[str]:
        """Return the tags as the index spells them. SQLite's lower() changes only ASCII letters."""
        found = []
        for tag in self.tags or ():
            found.append(tag.lower() if tag.isascii() else tag)
            for first in () if tag.isascii() else {tag[0].lower()[0], tag[0].upper()[0]}:
                rows = connection.execute(sql("top.facets_from"), {"start": "t" + first})
                stored = (records.decode(facet)[1:] for (facet,) in rows)
                found += [name for name in stored if name.casefold() == tag.casefold()]
        return found
