"""Lists memories page by page for their owner, including those that recall leaves out."""

import re
from itertools import islice

import apsw

from ..core import records, tuning
from ..core.records import Hit, Memory
from ..memories.filters import Filters
from ..storage.sqlfiles import sql
from ..text import spelling, terms

STATES = ("current", "pinned", "forgotten", "superseded", "expired")
RECALLED = ("current", "pinned")  # the states in which recall finds a memory

_LAST_WORD = re.compile(rf"[^\W_{spelling.UNSPACED}]{{2,}}\Z")
_SHORTEST_STEM = 4
_LONGEST_ENDING = 5
_ID = re.compile(r"[\w-]{6,}")  # a word that may be an id or a handle
_MOST_IDS = 10


def half_typed(query: str) -> str:
    """Return the query's last word, or "" if a space or punctuation has ended it."""
    found = _LAST_WORD.search(query[-100:])
    return found[0] if found else ""


def completed(connection: apsw.Connection, query: str) -> str:
    """Extend the query with the words that its half-typed last word may become."""

    def is_indexed(match: str) -> bool:
        return bool(connection.execute(sql("words.count"), (match, 1)).get)

    word = spelling.fold(half_typed(query))
    if not word or (len(word) >= _SHORTEST_STEM and is_indexed(spelling.quote(word))):
        return query
    # The index holds stems, so "migrati" has to be cut back before it finds "migration".
    shortest = max(len(word) - _LONGEST_ENDING, min(len(word), _SHORTEST_STEM))
    starts = (word[:length] for length in range(len(word), shortest - 1, -1))
    prefixes = (f"{start}*" for start in starts if is_indexed(spelling.quote(start) + "*"))
    return " ".join([query, *islice(prefixes, 1), *_longer_words(connection, word)])


def _longer_words(connection: apsw.Connection, word: str) -> list[str]:
    """Find stored words that begin with this one but have a shorter stem: "running" for "runn"."""
    longer = re.compile(rf"\b{word}[^\W_{spelling.UNSPACED}]+")
    for length in range(len(word) - 1, max(len(word) - _LONGEST_ENDING, 2) - 1, -1):
        values = {"match": spelling.quote(word[:length]) + "*", "word": word}
        texts = connection.execute(sql("listing.texts_with"), values).fetchall()
        found = (longer.findall(records.decode(text).lower()) for (text,) in texts)
        whole = {one for words in found for one in words}
        if shortened := sorted(one for one in whole if not spelling.stems(one)[0].startswith(word)):
            return shortened
    return []


def _named(connection: apsw.Connection, query: str, filters: Filters, now: float) -> list[Memory]:
    """Look up the memories whose ids or handles appear in the query."""
    if not (words := list(dict.fromkeys(_ID.findall(query)))[:_MOST_IDS]):
        return []
    values = filters.bindings(connection, now) | {"words": records.to_json(words)}
    rows = connection.execute(sql("listing.named"), values)
    found = {one.id: one for one in (Memory(**records.from_row(row)) for row in rows)}
    return [one for name, one in found.items() if name in words or records.handle(name) in words]


def page(
    connection: apsw.Connection,
    query: str,
    hits: list[Hit],
    state: str,
    filters: Filters,
    places: range,
    now: float,
) -> list[Memory]:
    """Return one page of a listing: the memories whose zero-based positions are in `places`.

    Memories whose ids or handles are in the query come first, then recall's `hits`, then other
    memories that contain a word of the query. An empty query lists the newest memories.
    """
    ranked = _named(connection, query, filters, now)
    named = {memory.id for memory in ranked}
    ranked += [hit for hit in hits if hit.id not in named and (hit.pinned or state != "pinned")]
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
