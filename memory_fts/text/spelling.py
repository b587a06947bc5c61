"""Normalises and splits text in the same way as the full-text index (the view `memories_text`)."""

import re
import threading
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

import apsw

UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\uff66-\uff9f\U00020000-\U000323af"
)
PLAIN_LETTERS = {
    **dict(zip("ıøØłŁđĐёЁάέήίόύώΆΈΉΊΌΎΏ", "ioollddееαεηιουωαεηιουω", strict=True)),
    **dict(zip("ßẞæÆœŒﬀﬁﬂ", ("ss", "ss", "ae", "ae", "oe", "oe", "ff", "fi", "fl"), strict=True)),
    **{chr(code): unicodedata.normalize("NFD", chr(code)) for code in range(0x958, 0x95F)},
    # Arabic letters that writers use for one another, then Hebrew's and Arabic's vowel signs.
    **dict.fromkeys("\u0622\u0623\u0625\u0671", "\u0627"),
    **{"\u0629": "\u0647", "\u0649": "\u064a", "\u06cc": "\u064a", "\u06a9": "\u0643"},
    **dict.fromkeys(map(chr, (*range(0x5B0, 0x5BE), 0x5BF, 0x5C1, 0x5C2, 0x5C7)), ""),
    **dict.fromkeys(map(chr, (*range(0x64B, 0x656), 0x670, 0x640)), ""),
}
_SAME_MEANING = {"İ": "I", "’": "'", "\ufe0f": " ", **dict.fromkeys("“”„«»「」", '"')}
_FOLD = str.maketrans(PLAIN_LETTERS | _SAME_MEANING)

_ASCII_PUNCTUATION = r"\x00-/:-@\[-`{-\x7f"
LETTER = rf"[^{_ASCII_PUNCTUATION}]"  # in folded text, where other punctuation is a space
_WORD = re.compile(f"{LETTER}+")
_CAMEL_JOINT = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_TOKENIZER = ["unicode61", "remove_diacritics", "2", "categories", "L* N* Co M*"]


def fold(text: str) -> str:
    """Normalise Unicode composition, width and variant letters, and keep only ASCII punctuation."""
    if text.isascii():
        return text
    text = re.sub("[\uff00-\uffef]+", lambda run: unicodedata.normalize("NFKC", run[0]), text)
    text = unicodedata.normalize("NFC", text).translate(_FOLD)
    return "".join(c if c < "\x80" or unicodedata.category(c)[0] in "LNM" else " " for c in text)


def has_accents(word: str) -> bool:
    """Tell whether a word is in a Latin script with accents, which the full-text index removes."""
    return not word.isascii() and unicodedata.normalize("NFD", word)[0] < "\x80"


def words(folded: str) -> list[str]:
    return _WORD.findall(folded)


def camel_parts(word: str) -> list[str]:
    return _CAMEL_JOINT.split(word)


def with_camel_parts(folded: str) -> list[str]:
    """Return a text followed by the parts of its camelCase names, since the index holds both."""
    names = filter(_CAMEL_JOINT.search, words(folded))
    return [folded, *(part for name in names for part in camel_parts(name))]


def runs(folded: str) -> list[tuple[str, bool]]:
    """Split a text where a script without spaces, such as Chinese, begins or ends.

    Return each run of the text with whether it is in such a script.
    """
    # Compiling these ranges takes milliseconds, which a command-line recall would feel.
    pieces = [folded] if folded.isascii() else re.split(f"([{UNSPACED}]+)", folded)
    return [(piece, place % 2 == 1) for place, piece in enumerate(pieces)]


def split(
    folded: str, *, spaced: Callable[[str], list[str]], unspaced: Callable[[str], list[str]]
) -> list[str]:
    """Split a text with one function for scripts that have spaces, and another for the rest."""
    found = []
    for run, is_unspaced in runs(folded):
        found += unspaced(run) if is_unspaced else spaced(run)
    return found


def pairs(run: str) -> list[str]:
    """List each two adjacent characters in a run of a script that is written without spaces.

    The full-text index stores such a run as these pairs, followed by its last character.
    """
    return [run[place : place + 2] for place in range(len(run) - 1)]


def other_encodings(word: str) -> list[str]:
    """List other Unicode encodings of a word, which a search must try as they are indexed apart.

    These are its decomposed form (NFD) and, for Japanese, its form in half-width kana.
    """
    # The tokenizer itself takes the accents off Latin letters.
    if word.isascii() or max(word) < "\u0370":
        return []
    decomposed = unicodedata.normalize("NFD", word)
    forms = dict.fromkeys((decomposed, decomposed.translate(_half_width())))
    return [form for form in forms if form != word]


@cache
def _half_width() -> dict[int, int]:
    return {ord(unicodedata.normalize("NFKC", chr(code))): code for code in range(0xFF66, 0xFFA0)}


def quote(*tokens: str) -> str:
    """Build an FTS5 phrase. Tokens contain only letters, so none can act as an operator."""
    return '"' + " ".join(tokens) + '"'


def any_of(matches: Sequence[str]) -> str:
    return matches[0] if len(matches) == 1 else "(" + " OR ".join(dict.fromkeys(matches)) + ")"


class _Stemmer(threading.local):
    """The full-text index's tokenizer. It has a buffer, so each thread gets its own."""

    def __init__(self) -> None:
        self.tokenize = apsw.Connection(":memory:").fts5_tokenizer("porter", _TOKENIZER)


_stemmer = _Stemmer()


def stems(text: str) -> list[str]:
    """Split a text into the stemmed tokens that the full-text index makes of it."""
    return _stemmer.tokenize(  # type: ignore[return-value]
        text.encode(),
        apsw.FTS5_TOKENIZE_QUERY,
        None,
        include_offsets=False,
        include_colocated=False,
    )
