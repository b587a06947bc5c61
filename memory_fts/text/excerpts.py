"""The part of a long text that a query is about."""

from bisect import bisect_right

from . import highlighting, spelling

_CUT = "…"


def excerpt(query: str, text: str, length: int) -> str:
    """About `length` characters, from where most of the query's different words stand together."""
    if len(text) <= length:
        return text
    places = sorted(highlighting.spans(query, text)) if query else []
    starts = [start for start, _ in places]
    stems = [tuple(spelling.stems(text[start:end])) for start, end in places]
    lead = length // 4  # the most that is shown before the first of those words

    def variety(first: int) -> int:
        return len(set(stems[first : bisect_right(starts, starts[first] + length - 2 * lead)]))

    best = starts[max(range(len(starts)), key=variety)] if starts else 0
    start = max(min(best - lead, len(text) - length), 0)
    if start:  # begin with a whole line, or else with a whole word
        start = text.find("\n", start, best) + 1 or text.find(" ", start, best) + 1 or start
    end = start + length
    return _CUT * (start > 0) + text[start:end] + _CUT * (end < len(text))
