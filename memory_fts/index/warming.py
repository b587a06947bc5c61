"""Warms the cache with the posting lists of the commonest words, which are slowest to read."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager

from ..core import records
from ..storage.sqlfiles import sql
from ..text import languages, spelling
from .view import View

NextView = Callable[[], AbstractContextManager[View]]

_SAMPLED_TEXTS = 10_000
_WARMED_WORDS = 25_000
_TEXTS_AT_ONCE = 50
_WORDS_AT_ONCE = 10


def warm(next_view: NextView) -> None:
    """Fill the cache in short transactions. `next_view` may delay each one, or raise to stop."""
    words = _commonest(next_view)
    for start in range(0, len(words), _WORDS_AT_ONCE):
        with next_view() as view:
            if view.cache.is_full:
                return
            for word in words[start : start + _WORDS_AT_ONCE]:
                view.read_ahead(word)


def _commonest(next_view: NextView) -> list[str]:
    """Find the commonest stems in a sample of texts, except stems of stop words alone."""
    with next_view() as view:
        seqs = view.rows.seq[:: max(len(view.rows.seq) - 1, 0) // _SAMPLED_TEXTS + 1].tolist()
    stop_words = languages.stop_words(languages.ENGLISH)
    counts: Counter[str] = Counter()
    askable: set[str] = set()
    for start in range(0, len(seqs), _TEXTS_AT_ONCE):
        with next_view() as view:
            some = records.to_json(seqs[start : start + _TEXTS_AT_ONCE])
            for (text,) in view.connection.execute(sql("words.texts"), (some,)):
                typed = set(spelling.words(spelling.fold(records.decode(text)).lower()))
                # Stop words are counted too: "ores" stems to "or", and shares its long list.
                counts.update(set(spelling.stems(" ".join(typed))))
                askable.update(spelling.stems(" ".join(typed - stop_words)))
    return [word for word, _ in counts.most_common(_WARMED_WORDS) if word in askable]
