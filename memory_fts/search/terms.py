"""Turns any text into the terms that it asks for."""

import re
from dataclasses import dataclass, field

from ..text import languages, spelling
from ..text.spelling import LETTER, any_of, quote
from .tuning import Tuning

_PART_BOOST = 0.5  # a part of a name says less than a word that was typed on its own
# Where stems stand in for a stemmer, a memory earns more the more of the word it shares.
_STEM_BOOSTS = (0.8, 0.25)
_EXACT_FORM_BOOST = 0.4
_LONGEST_PHRASE = 30
_QUOTED = re.compile(r'(?<![\w=:{\[(])"([^"\n]+)"(?![\w:])', re.ASCII)
_NAME = re.compile(rf"{LETTER}+(?:[-_./\\:@']{{1,3}}{LETTER}+)*(?:(?:\+\+|#)(?![a-zA-Z]))?")
_VERSION = re.compile(r"[vV]?(\d+(?:\.\d+)+)")
_LANGUAGE_NAME = re.compile(r"([A-Za-z])(\+\+|#)")


@dataclass
class Term:
    word: str  # as typed, folded
    match: str  # an FTS5 expression
    boost: float = 1.0
    parts: tuple[str, ...] = ()  # for a name or a phrase: the matches of the words that it needs
    count: int = 0  # the memories that hold it
    worth: float = 0.0
    common: bool = False  # it counts by its presence alone
    reach: float = 0.0  # about the most that it adds to a memory's relevance


@dataclass
class Query:
    terms: dict[str, Term] = field(default_factory=dict)  # by match
    # Two terms that stand side by side, and the phrase that they make.
    pairs: list[tuple[Term, Term, str]] = field(default_factory=list)
    quoted: list[Term] = field(default_factory=list)
    words: list[str] = field(default_factory=list)  # those that carry meaning, in order


def parse(query: str, stemmer: spelling.Stemmer, tuning: Tuning) -> Query:
    folded = spelling.fold(query)
    parsed = _Parser(folded, stemmer, tuning, drop_stop_words=tuning.stop_words).query
    if not parsed.terms:
        parsed = _Parser(folded, stemmer, tuning, drop_stop_words=False).query
    return parsed


def has_topic(query: str, stemmer: spelling.Stemmer) -> bool:
    """Whether the query holds anything but stop words."""
    return bool(_Parser(spelling.fold(query), stemmer, Tuning(), drop_stop_words=True).query.terms)


class _Parser:
    def __init__(
        self, folded: str, stemmer: spelling.Stemmer, tuning: Tuning, *, drop_stop_words: bool
    ) -> None:
        self.query = Query()
        self._stemmer = stemmer
        self._tuning = tuning
        self._drop_stop_words = drop_stop_words
        self._shouting = folded.isupper()
        self._language = languages.guess(spelling.words(" ".join(spelling.spaced_out(folded)[::2])))
        self._stop_words = languages.stop_words(self._language or languages.ENGLISH)
        self._by_stem: dict[str, Term] = {}
        self._previous: Term | None = None
        self._since_previous: list[str] = []
        # In pasted code and traces, quotes are syntax rather than a wish.
        stretches = [folded] if "\n" in folded.strip() else _QUOTED.split(folded)
        for place, stretch in enumerate(stretches):
            if place % 2 and 0 < len(spelling.words(stretch)) <= _LONGEST_PHRASE:
                self._add_quoted(stretch)
            else:
                self._add_loose(stretch)

    def _add(self, word: str, match: str, boost: float = 1.0, parts: tuple[str, ...] = ()) -> Term:
        # "Deploy" and "deploys" are one term.
        key = " ".join(self._stemmer.stems(match)) + "*" * match.count("*")
        term = self._by_stem.setdefault(key, Term(word, match, boost, parts))
        term.boost = max(term.boost, boost)
        self.query.terms[term.match] = term
        return term

    def _add_quoted(self, phrase: str) -> None:
        needed = []
        for place, stretch in enumerate(spelling.spaced_out(phrase)):
            if place % 2:
                needed.append(_unspaced_match(stretch))
            elif words := spelling.words(_LANGUAGE_NAME.sub(_spell_language, stretch)):
                needed.append(quote(*words))
        self._previous = None
        self.query.words += spelling.words(phrase)
        self.query.quoted.append(self._add(phrase, "(" + " AND ".join(needed) + ")"))

    def _add_loose(self, stretch: str) -> None:
        for place, piece in enumerate(spelling.spaced_out(stretch)):
            if place % 2:
                self._add_unspaced(piece)
            else:
                for name in _NAME.findall(piece):
                    self._add_name(name)

    def _add_unspaced(self, run: str) -> None:
        for segment in languages.segments(run) if self._drop_stop_words else [run]:
            self.query.words.append(segment)
            size = languages.gram_size(segment)
            # The grams overlap, so words side by side earn more without a phrase of their own.
            for start in range(max(len(segment) - size, 0) + 1):
                gram = segment[start : start + size]
                self._add(gram, _unspaced_match(gram))
        self._previous = None

    def _add_name(self, name: str) -> None:
        """A word, or words that punctuation joins: a path, a version, a contraction."""
        if self._drop_stop_words:
            name = languages.without_clitics(name, self._language)
        words = spelling.words(_LANGUAGE_NAME.sub(_spell_language, name))
        if self._is_stop_word(name) or ("'" in name and self._is_contraction(name)):
            self._since_previous += words
            return
        self.query.words.append(name)
        if version := _VERSION.fullmatch(name):
            numbers = version[1].replace(".", " ")
            term = self._add(name, any_of([quote(numbers), quote("v" + numbers)]))
        elif len(words) == 1:
            term = self._add_word(words[0], 1.0)
        else:
            parts = [self._add_word(word, _PART_BOOST) for word in words if self._is_part(word)]
            words = words[:_LONGEST_PHRASE]
            joined = [] if name[0].isdigit() else [quote("".join(words))]
            whole = any_of([quote(*words), *joined])
            term = self._add(name, whole, parts=tuple(part.match for part in parts))
        if self._previous and self._previous is not term and len(self._since_previous) <= 2:
            phrase = quote(
                *spelling.words(self._previous.word)[-1:], *self._since_previous, words[0]
            )
            self.query.pairs.append((self._previous, term, phrase))
        self._previous, self._since_previous = term, []

    def _add_word(self, word: str, boost: float) -> Term:
        spellings = [word, *spelling.other_encodings(word)]
        if len(parts := spelling.camel_parts(word)) > 1:
            for part in filter(self._is_part, parts):
                self._add(part, quote(part), boost * _PART_BOOST)
            spellings.append(" ".join(parts[:_LONGEST_PHRASE]))
        elif self._tuning.word_forms and self._language == languages.ENGLISH and word.isascii():
            spellings = languages.forms(word) or spellings
        elif self._tuning.word_forms and self._add_stems(word, boost):
            boost *= _EXACT_FORM_BOOST
        return self._add(word, any_of([quote(spelling) for spelling in spellings]), boost)

    def _add_stems(self, word: str, boost: float) -> bool:
        # FTS5 stems a prefix too, which can make it too short to mean anything.
        stems = [
            stem
            for stem in languages.stems(word)
            if len("".join(self._stemmer.stems(stem))) >= len(stem) - 1
        ]
        for stem, share in zip(stems, _STEM_BOOSTS, strict=False):
            starts = [stem, *spelling.other_encodings(stem)]
            self._add(word, any_of([quote(start) + "*" for start in starts]), boost * share)
        return bool(stems)

    def _is_stop_word(self, word: str) -> bool:
        acronym = len(word) > 1 and word.isupper() and not self._shouting  # US, IT, WHO
        return self._drop_stop_words and word.lower() in self._stop_words and not acronym

    def _is_contraction(self, name: str) -> bool:
        negated = self._drop_stop_words and name.lower().endswith("n't")
        return negated or self._is_stop_word(name.partition("'")[0])

    def _is_part(self, word: str) -> bool:
        return len(word) > 1 and not self._is_stop_word(word)


def _spell_language(name: re.Match[str]) -> str:
    return name[1] + ("sharp " if name[2] == "#" else "plusplus ")


def _unspaced_match(run: str) -> str:
    spellings = [run, *spelling.other_encodings(run)]
    return any_of([quote(*spelling.pairs(s)) if len(s) > 1 else quote(s) + "*" for s in spellings])
