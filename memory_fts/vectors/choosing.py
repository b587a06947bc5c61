"""Whether a store's first model should be the multilingual one."""

import locale
import os
import re

import apsw

from ..model import records
from ..storage.sqlfiles import sql
from ..text import languages, spelling
from . import state

_FOREIGN_SHARE = 0.1
_READ_LENGTH = 300
# macOS has a locale that is named for its encoding alone, and its terminals often set that one.
_ENGLISH_OR_NO_LANGUAGE = re.compile(r"en|(c|posix|utf-8)\b", re.IGNORECASE)


def reason_for_multilingual(connection: apsw.Connection) -> str | None:
    """Words to follow "since" in a message, or None if the default model will do."""
    asked = {"seqs": state.sample(connection), "length": _READ_LENGTH}
    rows = connection.execute(sql("vectors.openings"), asked)
    guesses = [languages.guess(spelling.words(records.decode(text))) for (text,) in rows]
    share = sum(guess != languages.ENGLISH for guess in guesses) / max(len(guesses), 1)
    if share >= _FOREIGN_SHARE:
        return f"about {share:.0%} of the memories are not in English"
    name = _locale()
    return None if _ENGLISH_OR_NO_LANGUAGE.match(name) else f"the locale is {name}"


def _locale() -> str:
    """The variables come first, since they may name a locale that is not installed."""
    named = filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG")))
    return next(named, None) or locale.setlocale(locale.LC_CTYPE)
