"""Scores how likely one memory is to replace or repeat an earlier one.

Similarity alone cannot say: a correction is often worded anew, while two true facts of one kind
read nearly the same. So other evidence is added to it. The score only picks pairs to show;
nothing is superseded by it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..model import records, times
from ..model.records import Memory
from ..text import change, languages, spelling

LIKELY = 0.55  # the score from which a pair is shown
COMMON_TAG = 20  # a tag on this many memories says nothing about any two of them

_LEAST_SIMILARITY = 0.25  # no other evidence makes up for less
_OWN_TAG = 0.4  # for a tag that only these two have; less as more memories have it
_TAGGED = -0.2  # when both have tags: so a pair with no rare one in common counts as less likely
_APART = 0.1  # what is stored in the same days tends to add to each other rather than correct
_DAYS_APART = 30
_TELLS_OF_CHANGE = 0.1
_ONE_LESSON = -0.2  # a lesson about a thing leaves the facts about it standing
_SIBLINGS = -0.5

_NEAR_COPY = 0.5  # words in both, as a share of the words in either
_SUBJECT_WORDS = 4
_FRAME_WORDS = 3
COMPARED_LENGTH = 1_000
_STEM_LENGTH = 5  # cruder than the index's stemmer, but quick and the same in every language
_ASCII_WORDS = bytes(c if chr(c).isalnum() else ord(" ") for c in range(256)).lower()

TagCount = Callable[[str], int]


class Note(NamedTuple):
    """What is compared of a memory."""

    id: str
    project: str | None
    is_lesson: bool
    tags: tuple[str, ...]  # as memory_facets spells them
    day: float  # since 1970
    source_id: str | None
    words: tuple[str, ...]  # distinct and in order; those of the tags come last
    length: int  # how many of the words are the text's own
    tells_of_change: bool
    tells_of_an_end: bool
    adds: bool
    rejected: tuple[tuple[str, ...], ...]  # the words of each thing that it gives up by name
    file: str | None  # the document that it is a part of


def note_of(memory: Memory) -> Note:
    return _note(
        memory.id,
        memory.content,
        memory.category,
        memory.tags,
        memory.project,
        memory.created_at,
        memory.source_id,
        memory.source_type,
    )


def note_of_row(row: Sequence[Any]) -> Note:
    """From the columns after `seq` in the statement `similar.notes`. The last may be left out."""
    memory_id, content, category, tags, *rest = map(records.decode, row)
    return _note(memory_id, content, category, records.read_list(tags), *rest)


def _note(
    memory_id: str,
    content: str,
    category: str,
    tags: list[str],
    project: str | None,
    created_at: str,
    source_id: str | None,
    source_type: str | None = None,
) -> Note:
    words = words_of(content)
    own = _stems(words, languages.guess(words))
    tells_of_change = change.is_told(words)
    return Note(
        memory_id,
        project or None,
        category == "lesson",
        # bytes.lower() knows only ASCII, like SQLite's lower().
        tuple([tag.encode().lower().decode() for tag in tags]),
        _day(created_at),
        source_id,
        tuple(own | _stems(_words(" ".join(tags))) if tags else own),
        len(own),
        tells_of_change,
        tells_of_change and change.tells_of_an_end(words),
        change.adds(words),
        tuple(filter(None, map(stems, change.rejected(content[:COMPARED_LENGTH], words)))),
        source_id if source_type == "document" else None,
    )


def words_of(content: str) -> list[str]:
    return _words(content[:COMPARED_LENGTH])


def stems(text: str) -> tuple[str, ...]:
    """As a note has them."""
    return tuple(_stems(_words(text)))


def _stems(words: list[str], language: str | None = None) -> dict[str, None]:
    stop_words = languages.stop_words(language or languages.ENGLISH)
    return {w[:_STEM_LENGTH] if w.isalpha() else w: None for w in words if w not in stop_words}


def _day(created_at: str) -> float:
    try:
        moment = datetime.fromisoformat(created_at)
    except (ValueError, TypeError):  # a hand edit can leave anything there
        return 0.0
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() / times.DAY


def _words(text: str) -> list[str]:
    """In lower case, as the full-text index spells them."""
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    found: list[str] = []
    for place, piece in enumerate(spelling.spaced_out(spelling.fold(text).lower())):
        found += spelling.pairs(piece) if place % 2 else spelling.words(piece)
    return found


def content_words(text: str) -> list[str]:
    stop_words = languages.stop_words(languages.ENGLISH)
    return [word for word in _words(text) if word not in stop_words]


class Comparer:
    """Compares one memory with others."""

    def __init__(self, note: Note, tag_count: TagCount) -> None:
        self.note = note
        self._words = frozenset(note.words)
        self._tag_count = tag_count

    def score(self, other: Note, cosine: float | None) -> float:
        """0 unless the pair is likely. Without the model's `cosine`, shared words stand in."""
        own = self.note
        later = own if own.day >= other.day else other
        if cosine is None:
            shared = len(self._words.intersection(other.words))
            if shared < 2 and not later.tells_of_change:
                return 0.0  # one word in common is a topic, however short the two texts are
            # The root of the cosine of two sets of words is on about the model's scale.
            cosine = shared and math.sqrt(shared / math.sqrt(len(own.words) * len(other.words)))
        if cosine < _LEAST_SIMILARITY:
            return 0.0
        score = cosine + _APART * min(abs(own.day - other.day) / _DAYS_APART, 1)
        if later.tells_of_change:
            score += _TELLS_OF_CHANGE
        if own.is_lesson != other.is_lesson:
            score += _ONE_LESSON
        if own.tags and other.tags:
            score += _TAGGED + self._for_shared_tag(other)
        if score < LIKELY or not may_pair(own, other):
            return 0.0
        if not later.tells_of_change and self.is_sibling(other):
            score += _SIBLINGS
        return score if score >= LIKELY else 0.0

    def _for_shared_tag(self, other: Note) -> float:
        fewest = COMMON_TAG
        for tag in self.note.tags:
            if tag in other.tags:
                fewest = min(fewest, self._tag_count(tag))
        return _OWN_TAG * 2 / max(fewest, 2) if fewest < COMMON_TAG else 0.0

    def is_sibling(self, other: Note) -> bool:
        """Whether the two say the same kind of thing about different subjects.

        "Staging listens on port 80 behind nginx" and "Production listens on port 81 behind nginx"
        each open with a word that the other lacks, go on alike, and differ again.
        """
        both = self._words.intersection(other.words)
        frames, differs_again = [], False
        for words in (self.note.words, other.words):
            opening = words[:_SUBJECT_WORDS]
            subject = next((w for w in opening if w not in both and not w.isdigit()), None)
            if subject is None:
                return False
            rest = words[words.index(subject) :]
            frames.append([word for word in rest if word in both])
            if len(frames[-1]) < max(_FRAME_WORDS, len(rest) / 4):
                return False
            differs_again |= not both.issuperset(rest[rest.index(frames[-1][0]) :])
        return differs_again and frames[0][:2] == frames[1][:2]

    def is_near_copy(self, other: Note) -> bool:
        shared = len(self._words.intersection(other.words))
        return shared > 0 and shared >= _NEAR_COPY * (len(self._words) + len(other.words) - shared)


def may_pair(first: Note, second: Note) -> bool:
    """Not across two projects, nor two parts of one document that was imported at one time."""
    if first.project and second.project and first.project != second.project:
        return False
    return not (first.source_id and first.source_id == second.source_id and first.day == second.day)


def latest_of_the_best(scored: Iterable[tuple[float, Note]]) -> Note | None:
    """A value may have changed twice, so of the pairs that score about alike the last is taken."""
    likely = [(score, note) for score, note in scored if score]
    best = max((score for score, _ in likely), default=0.0)
    close = (note for score, note in likely if score >= best - _APART)
    return max(close, key=lambda note: note.day, default=None)
