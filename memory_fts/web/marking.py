"""Splits a text into pieces to highlight: what a search matched, or what differs from another."""

import re
from difflib import SequenceMatcher
from itertools import groupby

from ..core import records
from ..recall.listing import half_typed
from ..text import excerpts, spelling

Pieces = list[tuple[str, str]]  # an HTML tag or "", and the text in it

_EXCERPT = 400
_LEAD = 80
_SIDE = 1_200  # characters of each text on a card
_LEAST_SHARED = 0.4  # Two texts get marks only if they share this much of the shorter one.
_MOST_COMPARED = 1_000  # words or sentences, since comparing takes quadratic time
# This matches a word with the space before it. In a script without spaces, each character counts as
# a word.
_WORD = re.compile(rf"\s*(?:[^\W{spelling.UNSPACED}]+|\S)|\s+")
_SENTENCE = re.compile(r"[^.\n。]*[.\n。]|[^.\n。]+")


def excerpt(query: str, content: str) -> Pieces:
    """Mark the query's words in a text. A long text is cut to the part around a match."""
    text = records.one_line(content)
    start = 0
    if len(text) > _EXCERPT:
        words = sorted(re.findall(r"\w+", query), key=len, reverse=True)[:10]
        places = (re.search(re.escape(word[:5]), text, re.IGNORECASE) for word in words)
        first = next((place.start() for place in places if place), 0)
        start = first - _LEAD if first > _EXCERPT - _LEAD else 0
    end = start + _EXCERPT
    text = "…" * bool(start) + text[start:end] + "…" * (end < len(text))
    spans = excerpts.spans(query, text) if query else []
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
    """Merge two texts into one, tagging the removed parts `del` and the added parts `ins`."""
    pieces = _compared(records.printable(before), records.printable(after), (_WORD, _SENTENCE))
    runs = groupby((piece for piece in pieces if piece[1]), key=lambda piece: piece[0])
    return [(tag, "".join(text for _, text in run)) for tag, run in runs]


def side_by_side(first: str, second: str) -> tuple[Pieces, Pieces]:
    """Mark where two texts differ. Long passages are shortened, to keep the marks in view.

    Texts with little in common get no marks, since nearly every word would have one.
    """
    pieces = difference(first, second)
    shared = sum(len(text) for tag, text in pieces if not tag)
    if shared < _LEAST_SHARED * min(len(first), len(second)):
        return opening(first), opening(second)
    if max(len(first), len(second)) > _EXCERPT:
        last = len(pieces) - 1
        pieces = [
            (tag, _folded(text, place > 0 or bool(tag), place < last or bool(tag) or not last))
            for place, (tag, text) in enumerate(pieces)
        ]
    return _side(pieces, "del"), _side(pieces, "ins")


def opening(text: str) -> Pieces:
    return [("", records.opening(records.printable(text), _SIDE))]


def _folded(text: str, keeps_start: bool, keeps_end: bool) -> str:
    """Replace a long text with "…", keeping its first or last few characters if asked to."""
    if len(text) <= 3 * _LEAD:
        return text
    return text[:_LEAD] * keeps_start + "…" + text[-_LEAD:] * keeps_end


def _side(pieces: Pieces, own: str) -> Pieces:
    """Extract one text from a difference, and mark the pieces that have the tag `own`."""
    side: Pieces = []
    length = 0
    for tag, text in pieces:
        if length > _SIDE:
            return [*side, ("", "…")]
        if tag in ("", own):
            words = (text.lstrip() or text) if tag else ""
            side += [("", text.removesuffix(words)), ("mark", words)] if tag else [("", text)]
            length += len(text)
    return side


def _compared(before: str, after: str, units: tuple[re.Pattern[str], ...]) -> Pieces:
    """Diff two texts by the first of `units` (words, sentences) that gives few enough items."""
    if not units:
        return [("del", before), ("ins", after)]
    old, new = units[0].findall(before), units[0].findall(after)
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    start, end = "".join(old[:head]), "".join(old[len(old) - tail :])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    pieces = [("", start)]
    if max(len(old), len(new)) > _MOST_COMPARED:
        return [*pieces, *_compared("".join(old), "".join(new), units[1:]), ("", end)]
    for kind, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        was, became = "".join(old[a:b]), "".join(new[c:d])
        if kind == "equal":
            pieces.append(("", was))
        else:  # Sentences that differ are compared again, word by word.
            pieces += _compared(was, became, () if units[0] is _WORD else (_WORD,))
    return [*pieces, ("", end)]


def _shared(old: list[str], new: list[str]) -> int:
    """Return the length of the common prefix of two lists."""
    most = min(len(old), len(new))
    return next((place for place in range(most) if old[place] != new[place]), most)
