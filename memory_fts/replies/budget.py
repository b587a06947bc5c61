"""What a recall says, and cutting that to a number of tokens."""

from dataclasses import replace
from typing import Any

from ..model.records import Hit, rounded
from .tokens import LEAST_CONTENT_TOKENS, cut, json_tokens

_ALWAYS = (
    *("id", "content", "category", "tags", "relevance_score", "confidence", "source_trust"),
    *("access_count", "useful_count", "source_type", "created_at"),
)
_WHEN_SET = ("source_id", "project", "pinned", "truncated", "omitted")


def _record(hit: Hit) -> dict[str, Any]:
    values = vars(hit) | {"relevance_score": rounded(hit.relevance_score)}
    return {name: values[name] for name in (*_ALWAYS, *filter(values.get, _WHEN_SET))}


def _bare_record(hit: Hit) -> dict[str, Any]:
    return {"id": hit.id, "content": hit.content, "truncated": True}


def reply(hits: list[Hit], max_tokens: int | None = None) -> list[dict[str, Any]]:
    """The hits as a tool or `--json` gives them, once `fit` has cut them to `max_tokens`."""
    whole = [_record(hit) for hit in hits]
    if max_tokens and len(hits) == 1 and json_tokens(whole) > max_tokens:
        return [_bare_record(hits[0])]
    return whole


def fit(hits: list[Hit], max_tokens: int) -> list[Hit]:
    """Keep the best hits that fit, and share the room so that only the longest are cut."""
    if json_tokens(reply(hits)) <= max_tokens:
        return hits
    room = max_tokens - json_tokens({"omitted": len(hits)})
    sizes: list[int] = []
    reserved = 0
    for hit in hits:
        frame = json_tokens([_record(replace(hit, content="", truncated=True))])
        size = json_tokens(hit.content)
        least = min(size, LEAST_CONTENT_TOKENS) if sizes else 2
        if frame + least > room - reserved:
            break
        room -= frame
        reserved += least
        sizes.append(size)
    if not sizes:  # not even the first one's fields fit: its id and opening are better than none
        frame = json_tokens([_bare_record(replace(hits[0], content=""))])
        if frame >= max_tokens:
            return []
        content = cut(hits[0].content, max_tokens - frame)
        return [replace(hits[0], content=content, truncated=True, omitted=len(hits) - 1)]
    kept = hits[: len(sizes)]
    for done, place in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        share = room // (len(sizes) - done)
        if sizes[place] > share:
            content = cut(kept[place].content, share)
            kept[place] = replace(kept[place], content=content, truncated=True)
        room -= min(sizes[place], share)
    kept[-1] = replace(kept[-1], omitted=len(hits) - len(kept))
    return kept
