"""Prepares text for highlighting: the words that a search matched, or where two texts differ.

The result is `Pieces`: a list of pairs of an HTML tag ("" for plain text) and a run of text.
"""

import re
from difflib import SequenceMatcher
from itertools import groupby

from ..core import records
from ..recall.listing import half_typed
from ..text import excerpts, spelling

Pieces = list[tuple[str, str]]  # an HTML tag or "", and the text in it

_EXCERPT = 400  # characters of each text in the list
_LEAD = 80  # characters that are kept beside a highlight
_SIDE = 1_200  # characters of each text on a card
_LEAST_SHARED = 0.4  # Differences are highlighted only if this much of the shorter text is shared.
_MOST_COMPARED = 1_000  # words or sentences, since comparing takes quadratic time
# A word includes the space before it. In a script without spaces, each character is a word.
_WORD = re.compile(rf"\s*(?:[^\W{spelling.UNSPACED}]+|\S)|\s+")
_SENTENCE = re.compile(r"[^.\n。]*[.\n。]|[^.\n。]+")


def excerpt(query: str, content: str) -> Pieces:
    """Highlight the query's words in a text. A long text is cut to the part around a match."""
    text = records.one_line(content)
    start = 0
    if len(text) > _EXCERPT:
        words = sorted(re.findall(r"\w+", query), key=len, reverse=True)[:10]
        places = (re.search(re.escape(word[:5]), text, re.IGNORECASE) for word in words)
        first = next((place.start() for place in places if place), 0)
        start = first - _LEAD if first > _EXCERPT - _LEAD else 0
    text = records.opening(f"…{text[start:]}" if start else text, _EXCERPT)
    spans = excerpts.spans(query, text) if query else []
    if begun := half_typed(query):
        longer = re.finditer(rf"\b{begun}[^\W{spelling.UNSPACED}]*", text, re.IGNORECASE)
        spans += [word.span() for word in longer]
    return _marked(text, spans)


def phrase(wanted: str, content: str) -> Pieces:
    """Highlight the first occurrence of a phrase in a text, whatever its case and spacing."""
    text = records.printable(content)
    found = re.search(r"\s+".join(map(re.escape, wanted.split())), text, re.IGNORECASE)
    return _marked(text, [found.span()] if found else [])


def _marked(text: str, spans: list[tuple[int, int]]) -> Pieces:
    """Split a text into (tag, text) pairs that highlight the spans, which may overlap."""
    pieces, done = [], 0
    for first, last in sorted(spans, key=lambda span: (span[0], -span[1])):
        if last > done:
            pieces += [("", text[done:first]), ("mark", text[max(first, done) : last])]
            done = last
    return [*pieces, ("", text[done:])]


def difference(before: str, after: str) -> Pieces:
    """Merge two texts into one, tagging the removed parts `del` and the added parts `ins`."""
    pieces = _compared(records.printable(before), records.printable(after), [_SENTENCE, _WORD])
    runs = groupby((piece for piece in pieces if piece[1]), key=lambda piece: piece[0])
    return [(tag, "".join(text for _, text in run)) for tag, run in runs]


def side_by_side(first: str, second: str) -> tuple[Pieces, Pieces]:
    """Highlight where two texts differ, shortening long passages to keep differences in view.

    Texts with little in common get no highlights, since nearly every word would have one.
    """
    pieces = difference(first, second)
    shared = sum(len(text) for tag, text in pieces if not tag)
    if shared < _LEAST_SHARED * min(len(first), len(second)):
        return opening(first), opening(second)
    if max(len(first), len(second)) > _EXCERPT:
        pieces = [_shortened(pieces, place) for place in range(len(pieces))]
    return _side(pieces, "del"), _side(pieces, "ins")


def opening(text: str) -> Pieces:
    """Return the beginning of a text as (tag, text) pairs, with nothing highlighted."""
    return [("", records.opening(records.printable(text), _SIDE))]


def _shortened(pieces: Pieces, place: int) -> tuple[str, str]:
    """Shorten one long run of text in a diff, putting "…" in place of what is cut.

    A changed run keeps both of its ends. An unchanged run keeps the ends that touch a change, as
    context.
    """
    tag, text = pieces[place]
    if len(text) <= 3 * _LEAD:
        return tag, text
    is_first, is_last = place == 0, place == len(pieces) - 1
    start = text[:_LEAD] if tag or not is_first else ""
    end = text[-_LEAD:] if tag or is_first or not is_last else ""
    return tag, f"{start}…{end}"


def _side(pieces: Pieces, own: str) -> Pieces:
    """Rebuild one of the two texts from their diff, and highlight what only that text has.

    `own` is "del" for the first text and "ins" for the second. A long text is cut short.
    """
    side: Pieces = []
    for tag, text in pieces:
        if sum(len(shown) for _, shown in side) > _SIDE:
            return [*side, ("", "…")]
        if tag == own:
            words = text.lstrip() or text
            side += [("", text.removesuffix(words)), ("mark", words)]
        elif not tag:
            side.append(("", text))
    return side


def _compared(before: str, after: str, units: list[re.Pattern[str]]) -> Pieces:
    """Compare two texts in large units (sentences), then what differs in smaller ones (words)."""
    if not units:
        return [("del", before), ("ins", after)]
    old, new = units[0].findall(before), units[0].findall(after)
    head = _common_prefix(old, new)
    tail = _common_prefix(old[head:][::-1], new[head:][::-1])
    start, end = "".join(old[:head]), "".join(old[len(old) - tail :])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    pieces = [("", start)]
    if max(len(old), len(new)) > _MOST_COMPARED:
        return [*pieces, *_compared("".join(old), "".join(new), units[1:]), ("", end)]
    for kind, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        was, became = "".join(old[a:b]), "".join(new[c:d])
        pieces += [("", was)] if kind == "equal" else _compared(was, became, units[1:])
    return [*pieces, ("", end)]


def _common_prefix(old: list[str], new: list[str]) -> int:
    """Return the length of the common prefix of two lists."""
    most = min(len(old), len(new))
    return next((place for place in range(most) if old[place] != new[place]), most)
