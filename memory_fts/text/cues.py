"""Finds a memory's cues in a prompt, or in a failed command and its error."""

import re
from functools import lru_cache

from . import spelling


def appears(cue: str, text: str) -> bool:
    """Tell whether the text has the cue's words in a row, in any of their English forms."""
    # A slash command is not the ordinary word that it is spelled with.
    if cue.startswith("/") and not re.search(rf"{re.escape(cue.split()[0])}\b", text, re.I):
        return False
    phrase = _stemmed(cue)
    return bool(phrase.strip()) and phrase in _stemmed(text)


@lru_cache(maxsize=128)
def _stemmed(text: str) -> str:
    """Join the stems with spaces. In a script without spaces, each letter counts as a word."""
    runs = spelling.runs(spelling.fold(text))
    spaced = " ".join(" ".join(run) if is_unspaced else run for run, is_unspaced in runs)
    return f" {' '.join(spelling.stems(spaced))} "
