"""Cuts a text into pieces to mark: what a search matched, or how it differs from another."""

import re
from difflib import SequenceMatcher

from ..model import records
from ..recall.listing import half_typed
from ..text import highlighting, spelling

Pieces = list[tuple[str, str]]  # an HTML tag or "", and the text in it

_EXCERPT = 400
_LEAD = 80
_MOST_COMPARED = 1_000  # words; comparing takes time by their square
# A word with the space before it. In a script without spaces, each character is one.
_WORD = re.compile(rf"\s*(?:[^\W{spelling.UNSPACED}]+|\S)|\s+")


def excerpt(query: str, content: str) -> Pieces:
    """Of a long text, the part where a word of the query first stands."""
    text = records.one_line(content)
    start = 0
    if len(text) > _EXCERPT:
        words = sorted(re.findall(r"\w+", query), key=len, reverse=True)[:10]
        places = (re.search(re.escape(word[:5]), text, re.IGNORECASE) for word in words)
        first = next((place.start() for place in places if place), 0)
        start = first - _LEAD if first > _EXCERPT - _LEAD else 0
    end = start + _EXCERPT
    text = "…" * bool(start) + text[start:end] + "…" * (end < len(text))
    spans = highlighting.spans(query, text) if query else []
    if begun := half_typed(query):
        longer = re.finditer(rf"\b{begun}[^\W{spelling.UNSPACED}]*", text, re.IGNORECASE)
        spans += [word.span() for word in longer]
    pieces, done = [], 0
    for first, last in sorted(spans, key=lambda span: (span[0], -span[1])):
        if last > done:
            pieces += [("", text[done:first]), ("mark", text[max(first, done) : last])]
            done = last
    return [*pieces, ("", text[done:])]


def difference(before: str, after: str) -> Pieces:
    old, new = (_WORD.findall(records.printable(text)) for text in (before, after))
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    opening, ending = old[:head], old[len(old) - tail :]
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    pieces = [("", opening)]
    if max(len(old), len(new)) > _MOST_COMPARED:
        pieces += [("del", old), ("ins", new)]
    else:
        for kind, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
            pieces += (
                [("", old[a:b])] if kind == "equal" else [("del", old[a:b]), ("ins", new[c:d])]
            )
    return [(tag, "".join(words)) for tag, words in [*pieces, ("", ending)] if words]


def unshared(text: str, other: str) -> Pieces:
    """Marks the words that the other lacks, in whatever order it has them, unless most are."""
    known, parts = set(re.findall(r"\w+", other.casefold())), re.split(r"(\w+)", text)
    pieces = [
        ("mark" if place % 2 and part.casefold() not in known else "", part)
        for place, part in enumerate(parts)
    ]
    return pieces if sum(bool(tag) for tag, _ in pieces) <= len(pieces) / 4 else [("", text)]


def _shared(old: list[str], new: list[str]) -> int:
    """How many words both begin with."""
    most = min(len(old), len(new))
    return next((place for place in range(most) if old[place] != new[place]), most)
