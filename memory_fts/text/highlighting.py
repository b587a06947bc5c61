"""Where a query's words stand in a text."""

import re

from ..model.tuning import Tuning
from . import spelling, terms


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
