"""Estimates tokens without a tokenizer, and fits texts and hits into a number of them."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..core.records import Hit, to_printable_json
from ..text.excerpts import excerpt
from . import formats
from .formats import Fields

LEAST_CONTENT_TOKENS = 30  # a memory that is cut shorter than this is of no use
_CUT = "…"
_PROSE = b"abcdefghijklmnopqrstuvwxyz "
_ASCII = bytes(range(128))


def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens, a little above what common tokenizers count.

    A token is taken to be about 3.7 lower-case letters or spaces, or 1.7 other ASCII characters.
    Any other UTF-8 byte costs 0.4 tokens, so a Han character costs 1.2.
    """
    beyond_prose = text.encode(errors="replace").translate(None, _PROSE)
    foreign = len(beyond_prose.translate(None, _ASCII))
    prose = len(text.encode(errors="replace")) - len(beyond_prose)
    return math.ceil(0.27 * prose + 0.6 * (len(beyond_prose) - foreign) + 0.4 * foreign)


def json_tokens(value: object) -> int:
    """Estimate the tokens of a value once it is written as JSON."""
    return estimate_tokens(to_printable_json(value))


def cut(text: str, tokens: int) -> str:
    """Return a text whole if it fits in `tokens` as JSON, or else its start and an ellipsis."""
    if json_tokens(text) <= tokens:
        return text
    fits, too_long = 0, min(len(text), 4 * tokens) + 1
    while too_long - fits > 1:
        middle = (fits + too_long) // 2
        if json_tokens(text[:middle] + _CUT) <= tokens:
            fits = middle
        else:
            too_long = middle
    return text[:fits] + _CUT if fits else ""


def cut_longest(texts: list[str], tokens: int) -> list[str]:
    """Shorten the longest of several texts, until all of them together fit in `tokens`."""
    fitted = list(texts)
    shortest_first = sorted(range(len(texts)), key=lambda place: json_tokens(texts[place]))
    for done, place in enumerate(shortest_first):
        fitted[place] = cut(texts[place], tokens // (len(texts) - done))
        tokens -= json_tokens(fitted[place])
    return fitted


# A compact reply leaves out a hit whose match is under this share of the best match.
_LEAST_SHARE_OF_BEST = 0.08
_FEW_FILES = 3
_ONE_WORD = 6  # tokens that the first hit's content needs, so that it is not cut to nothing
_EXCERPT = 600  # characters of a user's long turn, or of an answer


def select(
    hits: list[Hit], max_tokens: int | None, *, compact: bool = False, query: str = ""
) -> list[Hit]:
    """Choose and shorten the hits for a compact or token-limited reply, keeping their order.

    If a chosen hit names another of the `hits` as `newer`, that one is chosen too.
    """
    if not (compact or max_tokens):
        return hits
    wanted = _with_newer(_near_the_best(hits) if compact else hits, hits)
    kept = [with_excerpts(hit, query) for hit in wanted]
    if max_tokens:
        kept = _fit(kept, max_tokens, formats.compact_hit if compact else formats.full_hit)
    places = {hit.id: place for place, hit in enumerate(hits)}
    kept.sort(key=lambda hit: places[hit.id])
    if 0 < len(kept) < len(wanted):
        kept[-1] = replace(kept[-1], omitted=len(wanted) - len(kept))
    return kept


def reply(hits: list[Hit], max_tokens: int | None = None, *, compact: bool = False) -> list[Fields]:
    """Turn hits into the dicts that an MCP tool or `--json` returns.

    The hits must already have been cut to `max_tokens` by `select`. A single hit that still does
    not fit loses its metadata.
    """
    whole = list(map(formats.compact_hit if compact else formats.full_hit, hits))
    if max_tokens and len(hits) == 1 and json_tokens(whole) > max_tokens:
        return [formats.bare_hit(hits[0])]
    return whole


def with_excerpts(hit: Hit, query: str) -> Hit:
    """Shorten a hit that is a user's long chat message, and the assistant's answer attached to it.

    The answer keeps its beginning, which usually has the point. A long message is mostly pasted
    text, so it keeps the part that matches the query.
    """
    if hit.answer:
        opening = excerpt("", hit.answer.content, _EXCERPT)
        hit = replace(hit, answer=replace(hit.answer, content=opening))
    if hit.is_turn and hit.author == "user" and len(hit.content) > _EXCERPT:
        hit = replace(hit, content=excerpt(query, hit.content, _EXCERPT), truncated=True)
    return hit


def _near_the_best(hits: list[Hit]) -> list[Hit]:
    """Drop the hits that match far worse than the best.

    A weak hit stays if it was included as the newer memory on the same matter as a kept hit.
    """
    least = _LEAST_SHARE_OF_BEST * max((hit.match or 0 for hit in hits), default=0)
    near = {hit.id for hit in hits if hit.match is None or hit.match >= least}
    return [hit for hit in hits if hit.id in near or hit.rides_with in near]


def _with_newer(wanted: list[Hit], hits: list[Hit]) -> list[Hit]:
    """List the `wanted` hits, each preceded by the hit that its `newer` field names, if any.

    Cutting the list's end then drops an older memory before its newer one.
    """
    waiting = {hit.id: hit for hit in hits}
    ordered: list[Hit] = []
    for hit in wanted:
        place, name = len(ordered), hit.id
        while name in waiting:
            ordered.insert(place, waiting.pop(name))
            name = ordered[place].newer or ""
    return ordered


def _fit(hits: list[Hit], max_tokens: int, formatted: Callable[[Hit], Fields]) -> list[Hit]:
    """Make hits fit in `max_tokens`, by shortening the longest and dropping hits from the end."""
    if json_tokens(list(map(formatted, hits))) <= max_tokens:
        return hits
    for_contents = max_tokens - json_tokens({"omitted": len(hits)})
    kept: list[Hit] = []
    reserved = 0
    for hit in map(_with_short_fields, hits):
        overhead = json_tokens([formatted(replace(hit, content="", truncated=True))])
        reserved += min(json_tokens(hit.content), LEAST_CONTENT_TOKENS if kept else _ONE_WORD)
        if overhead + reserved > for_contents:
            break
        for_contents -= overhead
        kept.append(hit)
    if kept:
        contents = cut_longest([hit.content for hit in kept], for_contents)
        return [_shortened(hit, content=text) for hit, text in zip(kept, contents, strict=True)]
    # Not even the first hit's fields fit, so `reply` will give it in the bare format.
    for_content = max_tokens - json_tokens([formats.bare_hit(replace(hits[0], content=""))])
    if for_content <= 0:
        return []
    return [replace(hits[0], content=cut(hits[0].content, for_content), truncated=True)]


def _with_short_fields(hit: Hit) -> Hit:
    """Shorten a hit's secondary fields, such as its file lists, to leave tokens for its content."""
    if hit.answer:
        opening = cut(hit.answer.content, LEAST_CONTENT_TOKENS)
        hit = replace(hit, answer=replace(hit.answer, content=opening))
    intent = hit.intent and cut(hit.intent, LEAST_CONTENT_TOKENS)
    return _shortened(
        hit, intent=intent, files=hit.files[:_FEW_FILES], stale=hit.stale[:_FEW_FILES]
    )


def _shortened(hit: Hit, **values: Any) -> Hit:
    """Return the hit with these fields replaced, and marked as truncated if that changed it."""
    changed = replace(hit, **values)
    return hit if changed == hit else replace(changed, truncated=True)
