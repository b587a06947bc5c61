"""Pages of memories for their owner, in any state, with or without a search."""

import re

import apsw

from ..memories.filters import Filters
from ..model import records, tuning
from ..model.records import Hit, Memory
from ..storage.sqlfiles import sql
from ..text import spelling, terms

STATES = ("current", "pinned", "forgotten", "superseded", "expired")
RECALLED = ("current", "pinned")

_LAST_WORD = re.compile(rf"[^\W_{spelling.UNSPACED}]{{2,}}\Z")
_SHORTEST_STEM = 4
_LONGEST_ENDING = 5


def half_typed(query: str) -> str:
    """The last word, unless a space or a sign has ended it."""
    found = _LAST_WORD.search(query[-100:])
    return found[0] if found else ""


def completed(connection: apsw.Connection, query: str) -> str:
    """The query, asking also for the words that its last one may become."""

    def is_indexed(match: str) -> bool:
        return bool(connection.execute(sql("words.count"), (match, 1)).get)

    word = spelling.fold(half_typed(query))
    if not word or (len(word) >= _SHORTEST_STEM and is_indexed(spelling.quote(word))):
        return query
    # The index holds stems, so "migrati" has to be cut back before it finds "migration".
    shortest = max(len(word) - _LONGEST_ENDING, min(len(word), _SHORTEST_STEM))
    starts = (word[:length] for length in range(len(word), shortest - 1, -1))
    start = next((start for start in starts if is_indexed(spelling.quote(start) + "*")), None)
    return f"{query} {start}*" if start else query


def page(
    connection: apsw.Connection,
    query: str,
    hits: list[Hit],
    state: str,
    filters: Filters,
    places: range,
    now: float,
) -> list[Memory]:
    """Recall's `hits` come first, and then the other memories that hold a word of the query."""
    ranked: list[Memory] = [hit for hit in hits if hit.pinned or state != "pinned"]
    found = ranked[places.start : places.stop]
    match = " OR ".join(term.match for term in terms.parse(query, tuning.current()).terms)
    if len(found) == len(places) or (query and not match):
        return found
    tags = filters.stored_tags(connection)
    values = filters.bindings(connection, now) | {
        "tag": tags[0] if len(tags) == 1 else None,
        "state": state,
        "match": match,
        "ranked": records.to_json([memory.id for memory in ranked]),
        "limit": len(places) - len(found),
        "offset": max(places.start - len(ranked), 0),
    }
    matching = "listing.newest_matching" if state == "current" else "listing.best_matching"
    rows = connection.execute(sql(matching if query else "listing.newest"), values)
    return found + [Memory(**records.from_row(row)) for row in rows]
