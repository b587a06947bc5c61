"""The part of a long text that a query is about."""

import re
from bisect import bisect_right

from ..core.tuning import Tuning
from . import spelling, terms

# Where a query's words stand in a text.


def spans(query: str, content: str) -> list[tuple[int, int]]:
    asked = terms.parse(query, Tuning()).terms
    words = [term.word for term in asked]
    forms = [form for term in asked if not term.is_quoted for form in term.alternatives]
    stems = set(spelling.stems(" ".join([*words, *(f for f in forms if f.strip('"').isalpha())])))
    # Words as the index splits them: at camelCase, and where an unspaced script touches them.
    pattern = rf"[A-Z]?[a-z]+(?=[A-Z])|[^\W_{spelling.UNSPACED}]+"
    found = [
        word.span()
        for whole in (rf"[^\W_{spelling.UNSPACED}]+", pattern)
        for word in re.finditer(whole, content)
        if stems.intersection(spelling.stems(spelling.fold(word[0])))
    ]
    for word in words:
        if len(spelling.spaced_out(word)) > 1:
            found += [place.span() for place in re.finditer(re.escape(word), content)]
    return found


_CUT = "…"


def excerpt(query: str, text: str, length: int) -> str:
    """About `length` characters, from where most of the query's different words stand together."""
    if len(text) <= length:
        return text
    places = sorted(spans(query, text)) if query else []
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
