"""Chooses the hits for a reply, and cuts them to a number of tokens."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from ..core.records import Hit
from ..text.excerpts import excerpt
from . import hits as shapes
from .hits import BareHit
from .tokens import LEAST_CONTENT_TOKENS, cut, json_tokens

Shape = Callable[[Hit], BareHit]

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
    kept = _with_newer(filter(_near_the_best(hits), hits) if compact else hits, hits)
    kept = [with_excerpts(hit, query) for hit in kept]
    found = len(kept)
    if max_tokens:
        kept = _fit(kept, max_tokens, _shape(compact))
    places = {hit.id: place for place, hit in enumerate(hits)}
    kept.sort(key=lambda hit: places[hit.id])
    if 0 < len(kept) < found:
        kept[-1] = replace(kept[-1], omitted=found - len(kept))
    return kept


def reply(
    hits: list[Hit], max_tokens: int | None = None, *, compact: bool = False
) -> list[BareHit]:
    """Format hits for a tool or `--json`, after `select` has cut them to `max_tokens`."""
    whole = list(map(_shape(compact), hits))
    if max_tokens and len(hits) == 1 and json_tokens(whole) > max_tokens:
        return [shapes.bare(hits[0])]
    return whole


def _shape(compact: bool) -> Shape:
    return shapes.compact if compact else shapes.full


def _near_the_best(hits: list[Hit]) -> Callable[[Hit], bool]:
    least = _LEAST_SHARE_OF_BEST * max((hit.match or 0 for hit in hits), default=0)
    near = {hit.id for hit in hits if hit.match is None or hit.match >= least}
    return lambda hit: hit.id in near or hit.rides_with in near


def _with_newer(wanted: Iterable[Hit], hits: list[Hit]) -> list[Hit]:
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


def _fit(hits: list[Hit], max_tokens: int, shape: Shape) -> list[Hit]:
    """Keep the first hits that fit, and share the room so that only the longest are cut."""
    if json_tokens(list(map(shape, hits))) <= max_tokens:
        return hits
    hits = [_with_short_answer(_with_short_intent(_with_few_files(hit))) for hit in hits]
    room = max_tokens - json_tokens({"omitted": len(hits)})
    sizes: list[int] = []
    reserved = 0
    for hit in hits:
        overhead = json_tokens([shape(replace(hit, content="", truncated=True))])
        size = json_tokens(hit.content)
        least = min(size, LEAST_CONTENT_TOKENS) if sizes else 2
        if overhead + least > room - reserved:
            break
        room -= overhead
        reserved += least
        sizes.append(size)
    # Not even the first hit's fields fit, so only its id and the start of its text are given.
    if not sizes:
        overhead = json_tokens([shapes.bare(replace(hits[0], content=""))])
        if overhead >= max_tokens:
            return []
        return [
            replace(hits[0], content=cut(hits[0].content, max_tokens - overhead), truncated=True)
        ]
    kept = hits[: len(sizes)]
    for done, place in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        share = room // (len(sizes) - done)
        if sizes[place] > share:
            content = cut(kept[place].content, share)
            kept[place] = replace(kept[place], content=content, truncated=True)
        room -= min(sizes[place], share)
    return kept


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


def _with_short_answer(hit: Hit) -> Hit:
    if not hit.answer or json_tokens(hit.answer.content) <= LEAST_CONTENT_TOKENS:
        return hit
    opening = cut(hit.answer.content, LEAST_CONTENT_TOKENS)
    return replace(hit, answer=replace(hit.answer, content=opening))


def _with_few_files(hit: Hit) -> Hit:
    if max(len(hit.files), len(hit.stale)) <= _FEW_FILES:
        return hit
    return replace(hit, files=hit.files[:_FEW_FILES], stale=hit.stale[:_FEW_FILES], truncated=True)


def _with_short_intent(hit: Hit) -> Hit:
    """Shorten a long intent, so that it does not take the room that the contents need."""
    if json_tokens(hit.intent) <= LEAST_CONTENT_TOKENS:
        return hit
    return replace(hit, intent=cut(hit.intent or "", LEAST_CONTENT_TOKENS), truncated=True)
