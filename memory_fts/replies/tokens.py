"""Counts tokens without a tokenizer, and cuts text to a number of them."""

import math

from ..core.records import to_printable_json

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
    """Fit several texts into one number of tokens, cutting only the longest of them."""
    fitted = list(texts)
    shortest_first = sorted(range(len(texts)), key=lambda place: json_tokens(texts[place]))
    for done, place in enumerate(shortest_first):
        fitted[place] = cut(texts[place], tokens // (len(texts) - done))
        tokens -= json_tokens(fitted[place])
    return fitted
