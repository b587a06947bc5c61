"""Parses a query into search terms, each with its FTS5 expression and its boost."""

import re
from typing import NamedTuple

from ..core.tuning import Tuning
from . import languages, spelling
from .spelling import LETTER, any_of, quote

_PART_BOOST = 0.5  # a part of a name says less than a word that was typed on its own
# Outside English, a word's prefixes stand in for a stemmer. These are the boosts of the short
# prefix and the long one, so a memory that shares more of the word scores higher.
_STEM_BOOSTS = (0.8, 0.25)
_EXACT_FORM_BOOST = 0.4  # for the word itself, on top of those prefixes
_LONGEST_PHRASE = 30
_AFFIX_BOOST = 0.6  # for an Arabic or Hebrew word with other prefixes
_HASH = re.compile(r"(?=.*\d)[0-9a-f]{7,64}", re.IGNORECASE)
_SHORT_HASHES = (*range(7, 13), 16)
_QUOTED = re.compile(r'(?<![\w=:{\[(])"([^"\n]+)"(?![\w:])', re.ASCII)
_NAME = re.compile(
    rf"{LETTER}+(?:[-_./\\:@']{{1,3}}{LETTER}+)*(?:(?:\+\+|#)(?![a-zA-Z])|\*(?![\w*]))?"
)
_VERSION = re.compile(r"[vV]?(\d+(?:\.\d+)+)")


class Term(NamedTuple):
    word: str  # as typed, folded
    alternatives: tuple[str, ...]  # FTS5 phrases or expressions, any of which counts
    boost: float = 1.0
    parts: tuple[str, ...] = ()  # for a compound name, the FTS5 expression of each of its words
    is_word: bool = False  # typed on its own, so that it may be respelled
    is_quoted: bool = False

    @property
    def match(self) -> str:
        return any_of(self.alternatives)


class Query(NamedTuple):
    terms: list[Term]
    words: list[str]  # without the stop words, in order


def parse(query: str, tuning: Tuning) -> Query:
    folded = spelling.fold(query)
    parsed = _Parser(folded, tuning, drop_stop_words=tuning.stop_words).query
    if not parsed.terms:
        parsed = _Parser(folded, tuning, drop_stop_words=False).query
    return parsed


def has_topic(query: str) -> bool:
    """Tell whether the query contains anything but stop words."""
    return bool(_Parser(spelling.fold(query), Tuning(), drop_stop_words=True).query.terms)


class _Parser:
    def __init__(self, folded: str, tuning: Tuning, *, drop_stop_words: bool) -> None:
        self._tuning = tuning
        self._drop_stop_words = drop_stop_words
        self._is_all_caps = folded.isupper()
        spaced = " ".join(run for run, is_unspaced in spelling.runs(folded) if not is_unspaced)
        self._language = languages.guess(spelling.words(spaced))
        self._stop_words = languages.stop_words(self._language or languages.ENGLISH)
        self._by_stem: dict[str, Term] = {}
        self._words: list[str] = []
        # In pasted code and traces, quotes are syntax and do not ask for a phrase.
        has_phrases = tuning.quoted_phrases and "\n" not in folded.strip()
        stretches = _QUOTED.split(folded) if has_phrases else [folded]
        for place, stretch in enumerate(stretches):
            if place % 2 and 0 < len(spelling.words(stretch)) <= _LONGEST_PHRASE:
                self._add_quoted(stretch)
            else:
                self._add_loose(stretch)
        self.query = Query(list(self._by_stem.values()), self._words)

    def _add(self, term: Term) -> Term:
        """Add a term to the query, and return the term that is kept for its stems.

        Of two terms with the same stems, a quoted one wins, then the higher boost, then the first.
        """
        key = " ".join(spelling.stems(term.match)) + "*" * term.match.count("*")
        known = self._by_stem.get(key)
        if not known or (known.is_quoted, known.boost) < (term.is_quoted, term.boost):
            self._by_stem[key] = term
        return self._by_stem[key]

    def _add_quoted(self, phrase: str) -> None:
        needed = []
        for run, is_unspaced in spelling.runs(phrase):
            if is_unspaced:
                needed.append(any_of(_unspaced_matches(run[:_LONGEST_PHRASE])))
            elif words := _indexed_words(run):
                needed.append(quote(*words))
        self._words += spelling.words(phrase)
        match = " AND ".join(needed[:_LONGEST_PHRASE])
        self._add(Term(phrase, (f"({match})",), is_quoted=True))

    def _add_loose(self, stretch: str) -> None:
        for run, is_unspaced in spelling.runs(stretch):
            if is_unspaced:
                self._add_unspaced(run)
            else:
                for name in _NAME.findall(run):
                    self._add_name(name)

    def _add_unspaced(self, run: str) -> None:
        for segment in languages.segments(run) if self._drop_stop_words else [run]:
            self._words.append(segment)
            size = 2 if segment[0] >= "\u3400" else 3  # Han and Hangul have the shorter words.
            starts = range(max(len(segment) - size, 0) + 1)
            for gram in dict.fromkeys(segment[start : start + size] for start in starts):
                self._add(Term(gram, _unspaced_matches(gram)))

    def _add_name(self, typed: str) -> None:
        """Add the terms for one typed word, which may be a path, a version or a contraction."""
        name = typed.removesuffix("*")
        if self._drop_stop_words:
            name = languages.without_clitics(name, self._language)
        words = _indexed_words(name)
        if typed.endswith("*") and len(words[-1]) > 1:
            self._add(Term(name, (quote(*words[:_LONGEST_PHRASE]) + "*",), _PART_BOOST))
        elif self._is_stop_word(name) or ("'" in name and self._is_contraction(name)):
            return
        self._words.append(name)
        if version := _VERSION.fullmatch(name):
            numbers = version[1].replace(".", " ")
            self._add(Term(name, (quote(numbers), quote("v" + numbers))))
        elif len(words) == 1:
            everyday = self._drop_stop_words and languages.is_everyday(name)
            self._add_word(words[0], self._tuning.everyday if everyday else 1.0, is_word=True)
        else:
            parts = [self._add_word(word, _PART_BOOST) for word in words if self._is_part(word)]
            words = words[:_LONGEST_PHRASE]
            joined = () if name[0].isdigit() else (quote("".join(words)),)
            self._add(Term(name, (quote(*words), *joined), parts=tuple(p.match for p in parts)))

    def _add_word(self, word: str, boost: float, is_word: bool = False) -> Term:
        spellings = [word, *spelling.other_encodings(word), *languages.without_umlauts(word)]
        # Either the query or the memory may have an abbreviated form of a hash.
        if _HASH.fullmatch(word):
            # A plain number must not match its own first digits.
            lengths = () if word.isdigit() else _SHORT_HASHES
            starts = [quote(word[:length]) for length in lengths if length < len(word)]
            return self._add(Term(word, (quote(word) + "*", *starts), boost))
        if len(parts := spelling.camel_parts(word)) > 1:
            for part in filter(self._is_part, parts):
                self._add(Term(part, (quote(part),), boost * _PART_BOOST))
            spellings.append(" ".join(parts[:_LONGEST_PHRASE]))
        elif self._tuning.word_forms and self._language == languages.ENGLISH and word.isascii():
            spellings = languages.forms(word) or spellings
        elif self._tuning.word_forms and self._add_other_forms(word, boost):
            boost *= _EXACT_FORM_BOOST
        alternatives = tuple(dict.fromkeys(map(quote, spellings)))
        return self._add(Term(word, alternatives, boost, is_word=is_word))

    def _add_other_forms(self, word: str, boost: float) -> bool:
        """Add terms for a non-English word's inflections, and tell whether it has any."""
        if prefixed := languages.with_prefixes(word):
            self._add(Term(word, tuple(map(quote, prefixed)), boost * _AFFIX_BOOST))
        # FTS5 stems a prefix too, which can make it too short to mean anything.
        stems = [
            stem
            for stem in languages.stems(word)
            if len("".join(spelling.stems(stem))) >= len(stem) - 1
        ]
        for stem, share in zip(stems, _STEM_BOOSTS, strict=False):
            starts = [stem, *spelling.other_encodings(stem)]
            self._add(Term(word, tuple(quote(start) + "*" for start in starts), boost * share))
        return bool(stems or prefixed)

    def _is_stop_word(self, word: str) -> bool:
        acronym = len(word) > 1 and word.isupper() and not self._is_all_caps  # US, IT, WHO
        return self._drop_stop_words and word.lower() in self._stop_words and not acronym

    def _is_contraction(self, name: str) -> bool:
        negated = self._drop_stop_words and name.lower().endswith("n't")
        return negated or self._is_stop_word(name.partition("'")[0])

    def _is_part(self, word: str) -> bool:
        return len(word) > 1 and not self._is_stop_word(word)


def _indexed_words(text: str) -> list[str]:
    """Split a text into words, with C# and C++ spelled out as in the full-text index."""
    text = re.sub("(?<=[A-Za-z])#", "sharp ", text)
    return spelling.words(re.sub(r"(?<=[A-Za-z])\+\+", "plusplus ", text))


def _unspaced_matches(run: str) -> tuple[str, ...]:
    spellings = [run, *spelling.other_encodings(run)]
    return tuple(quote(*spelling.pairs(s)) if len(s) > 1 else quote(s) + "*" for s in spellings)
