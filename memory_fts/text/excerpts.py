"""Finds a query's words in a text, and cuts a long text down to the part that has them."""

import re
from bisect import bisect_right

from ..core.tuning import Tuning
from . import spelling, terms


def spans(query: str, content: str) -> list[tuple[int, int]]:
    """Return the start and end offsets of the query's words in a text."""
    query_terms = terms.parse(query, Tuning()).terms
    words = [term.word for term in query_terms]
    forms = [form for term in query_terms if not term.is_quoted for form in term.alternatives]
    stems = set(spelling.stems(" ".join([*words, *(f for f in forms if f.strip('"').isalpha())])))
    # This pattern splits words as the full-text index does: at camelCase, and where they touch an
    # unspaced script.
    pattern = rf"[A-Z]?[a-z]+(?=[A-Z])|[^\W_{spelling.UNSPACED}]+"
    found = [
        word.span()
        for whole in (rf"[^\W_{spelling.UNSPACED}]+", pattern)
        for word in re.finditer(whole, content)
        if stems.intersection(spelling.stems(spelling.fold(word[0])))
    ]
    for word in words:
        if len(spelling.runs(word)) > 1:
            found += [place.span() for place in re.finditer(re.escape(word), content)]
    return found


def excerpt(query: str, text: str, length: int) -> str:
    """Return the stretch of about `length` characters that has the most distinct query words."""
    if len(text) <= length:
        return text
    places = sorted(spans(query, text)) if query else []
    starts = [start for start, _ in places]
    stems = [tuple(spelling.stems(text[start:end])) for start, end in places]
    lead = length // 4  # the most that is shown before the first of those words

    def distinct_words(first: int) -> int:
        return len(set(stems[first : bisect_right(starts, starts[first] + length - 2 * lead)]))

    best = starts[max(range(len(starts)), key=distinct_words)] if starts else 0
    start = max(min(best - lead, len(text) - length), 0)
    if start:  # begin with a whole line, or else with a whole word
        start = text.find("\n", start, best) + 1 or text.find(" ", start, best) + 1 or start
    end = start + length
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
