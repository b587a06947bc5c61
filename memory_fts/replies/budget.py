"""Chooses the hits for a reply, and cuts them to a number of tokens."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..core.records import Hit
from ..text.excerpts import excerpt
from . import hits as formats
from .hits import Fields
from .tokens import LEAST_CONTENT_TOKENS, cut, cut_longest, json_tokens

# A compact reply leaves out a hit whose match is under this share of the best match.
_LEAST_SHARE_OF_BEST = 0.08
_FEW_FILES = 3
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
        kept = _fit(kept, max_tokens, formats.compact if compact else formats.full)
    places = {hit.id: place for place, hit in enumerate(hits)}
    kept.sort(key=lambda hit: places[hit.id])
    if 0 < len(kept) < len(wanted):
        kept[-1] = replace(kept[-1], omitted=len(wanted) - len(kept))
    return kept


def reply(hits: list[Hit], max_tokens: int | None = None, *, compact: bool = False) -> list[Fields]:
    """Format hits for a tool or `--json`, after `select` has cut them to `max_tokens`."""
    whole = list(map(formats.compact if compact else formats.full, hits))
    if max_tokens and len(hits) == 1 and json_tokens(whole) > max_tokens:
        return [formats.bare(hits[0])]
    return whole


def with_excerpts(hit: Hit, query: str) -> Hit:
    """Shorten a hit's answer, and the hit itself if it is a long turn by the user.

    An answer keeps its beginning, which usually has the point. A long turn is mostly pasted text,
    so it keeps the part that matches the query.
    """
    if hit.answer:
        opening = excerpt("", hit.answer.content, _EXCERPT)
        hit = replace(hit, answer=replace(hit.answer, content=opening))
    if hit.is_turn and hit.author == "user" and len(hit.content) > _EXCERPT:
        hit = replace(hit, content=excerpt(query, hit.content, _EXCERPT), truncated=True)
    return hit


def _near_the_best(hits: list[Hit]) -> list[Hit]:
    """Keep the hits that match nearly as well as the best one, and the hits linked to them."""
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
    """Keep the first hits that fit in the tokens, and cut the longest of their contents."""
    if json_tokens(list(map(formatted, hits))) <= max_tokens:
        return hits
    for_contents = max_tokens - json_tokens({"omitted": len(hits)})
    kept: list[Hit] = []
    reserved = 0
    for hit in map(_with_short_fields, hits):
        overhead = json_tokens([formatted(replace(hit, content="", truncated=True))])
        reserved += min(json_tokens(hit.content), LEAST_CONTENT_TOKENS) if kept else 2
        if overhead + reserved > for_contents:
            break
        for_contents -= overhead
        kept.append(hit)
    if kept:
        contents = cut_longest([hit.content for hit in kept], for_contents)
        return [_shortened(hit, content=text) for hit, text in zip(kept, contents, strict=True)]
    # Not even the first hit's fields fit, so `reply` will give it in the bare format.
    for_content = max_tokens - json_tokens([formats.bare(replace(hits[0], content=""))])
    if for_content <= 0:
        return []
    return [replace(hits[0], content=cut(hits[0].content, for_content), truncated=True)]


def _with_short_fields(hit: Hit) -> Hit:
    """Shorten a hit's answer, intent and lists of files, to leave more tokens for the contents."""
    if hit.answer:
        opening = cut(hit.answer.content, LEAST_CONTENT_TOKENS)
        hit = replace(hit, answer=replace(hit.answer, content=opening))
    intent = hit.intent and cut(hit.intent, LEAST_CONTENT_TOKENS)
    return _shortened(
        hit, intent=intent, files=hit.files[:_FEW_FILES], stale=hit.stale[:_FEW_FILES]
    )


def _shortened(hit: Hit, **values: Any) -> Hit:
    """Return the hit with these values, marked as truncated if any of them is a change."""
    changed = replace(hit, **values)
    return hit if changed == hit else replace(changed, truncated=True)
