"""Scores how likely two memories are to be on the same matter.

Similarity alone cannot say: a correction is often worded anew, while two true facts of one kind
read nearly the same. So other evidence is added to it. A link only invites a look at both
memories, and nothing is superseded by it.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..core import records
from ..text import languages, spelling

_THRESHOLD = 0.55  # the score from which two memories are linked
COMMON_TAG = 20  # A tag on this many memories is no evidence that two of them are related.
_LEAST_SIMILARITY = 0.25  # Below this similarity, no other evidence can link a pair.
# This bonus is for a tag that only the two memories have. It shrinks as more have the tag.
_RARE_TAG_BONUS = 0.4
# This penalty makes two tagged memories less likely to be linked if they share no rare tag.
_BOTH_TAGGED_PENALTY = -0.2
# Memories from the same few days tend to add to each other, not to correct each other.
_TIME_GAP_BONUS = 0.1
_DAYS_APART = 30
_CHANGE_WORD_BONUS = 0.1
_ONE_LESSON_PENALTY = -0.2  # A lesson about a thing seldom replaces a fact about it.
_PARALLEL_PENALTY = -0.5  # for the same kind of fact about two different subjects
_NEAR_COPY = 0.5  # words in both, as a share of the words in either
_SUBJECT_WORDS = 4  # A memory's subject is looked for among this many of its first words.
_FRAME_WORDS = 3  # Parallel facts share this many words after their different subjects.

_COMPARED_LENGTH = 1_000
# Cutting words to this length is cruder than the full-text index's stemmer, but it is quick and
# works in every language.
_STEM_LENGTH = 5
_ASCII_WORDS = bytes(c if chr(c).isalnum() else ord(" ") for c in range(256)).lower()
_WORDS_OF_CHANGE = frozenset(
    """now longer anymore formerly moved switched migrated replaced replaces upgraded downgraded
    renamed rewritten reverted correction dropped removed deleted retired deprecated cancelled
    canceled stopped ended gone henceforth since again instead old previous previously former
    changed adopted updated raised lowered increased reduced umgestellt ersetzt verschoben jetzt
    inzwischen ahora cambió maintenant désormais теперь 改到 変わ 改为 改成 改用 不再 换成 迁移 搬到
    搬去 搬家 移行 现在 升级 変更""".split()  # noqa: SIM905
)

TagCount = Callable[[str], int]


class Profile(NamedTuple):
    """The features of a memory that are compared to decide whether to link it to another."""

    day: float  # This field is first, so that profiles sort by date.
    seq: int
    words: tuple[str, ...]  # distinct stems in their order, followed by those of the tags
    tags: tuple[str, ...]  # as memory_facets spells them
    is_lesson: bool
    tells_of_change: bool
    project: str | None
    part_of: str | None  # the same for all parts of one text
    author: str | None
    is_received: bool  # whether it came from someone else's store
    is_personal: bool


def profile(row: Sequence[Any]) -> Profile:
    """Extract what link scoring compares, such as stems and tags, from a `links.profiles` row."""
    seq, day, content, is_lesson, tags, *unchanged = map(records.decode, row)
    words, tags = _words(content[:_COMPARED_LENGTH]), records.read_list(tags)
    return Profile(
        day,
        seq,
        tuple(_stems(words, languages.guess(words)) | _stems(_words(" ".join(tags)))),
        # bytes.lower() knows only ASCII, like SQLite's lower().
        tuple(tag.encode().lower().decode() for tag in tags),
        is_lesson,
        not _WORDS_OF_CHANGE.isdisjoint(words),
        *unchanged,
    )


def content_words(text: str) -> list[str]:
    """List a text's words without English stop words. Only the start of a long text is read."""
    stop_words = languages.stop_words(languages.ENGLISH)
    return [word for word in _words(text[:_COMPARED_LENGTH]) if word not in stop_words]


def stems(text: str) -> list[str]:
    """List the distinct stems of a text's content words, in their order."""
    words = _words(text[:_COMPARED_LENGTH])
    return list(_stems(words, languages.guess(words)))


def _stems(words: list[str], language: str | None = None) -> dict[str, None]:
    stop_words = languages.stop_words(language or languages.ENGLISH)
    return {w[:_STEM_LENGTH] if w.isalpha() else w: None for w in words if w not in stop_words}


def _words(text: str) -> list[str]:
    """Split a text into lower-case words, as the full-text index spells them."""
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    folded = spelling.fold(text).lower()
    return spelling.split(folded, spaced=spelling.words, unspaced=spelling.pairs)


def score(earlier: Profile, later: Profile, cosine: float | None, tag_count: TagCount) -> float:
    """Score how likely two memories are on the same matter, or return 0 if too low for a link.

    Without a `cosine` from the embedding model, similarity is estimated from shared words.
    """
    if cosine is None:
        shared = len(set(earlier.words).intersection(later.words))
        if shared < 2 and not later.tells_of_change:
            return 0.0  # One shared word shows only a shared topic, however short the texts are.
        # The square root of the word sets' cosine has about the scale of the model's cosine.
        cosine = math.sqrt(shared / math.sqrt(len(earlier.words) * len(later.words) or 1))
    if cosine < _LEAST_SIMILARITY or not _may_link(earlier, later):
        return 0.0
    total = cosine + _TIME_GAP_BONUS * min((later.day - earlier.day) / _DAYS_APART, 1)
    if earlier.is_lesson != later.is_lesson:
        total += _ONE_LESSON_PENALTY
    if earlier.tags and later.tags:
        fewest = min((tag_count(t) for t in earlier.tags if t in later.tags), default=COMMON_TAG)
        total += _BOTH_TAGGED_PENALTY
        if fewest < COMMON_TAG:
            total += _RARE_TAG_BONUS * 2 / max(fewest, 2)
    if later.tells_of_change:
        total += _CHANGE_WORD_BONUS
    elif total >= _THRESHOLD and _are_parallel_facts(earlier, later):
        total += _PARALLEL_PENALTY
    return total if total >= _THRESHOLD else 0.0


def are_near_copies(first: Profile, second: Profile) -> bool:
    shared = len(set(first.words).intersection(second.words))
    return shared > 0 and shared >= _NEAR_COPY * len({*first.words, *second.words})


def _may_link(first: Profile, second: Profile) -> bool:
    """Tell whether two memories may be linked at all, however similar they are.

    They may not if they belong to different projects or are parts of one text. Nor may they if
    their authors differ, either came from someone else's store, and either is personal: two
    people's preferences do not correct each other.
    """
    if first.project and second.project and first.project != second.project:
        return False
    if first.part_of and first.part_of == second.part_of:
        return False
    is_by_two = first.author != second.author and (first.is_received or second.is_received)
    return not (is_by_two and (first.is_personal or second.is_personal))


def _are_parallel_facts(first: Profile, second: Profile) -> bool:
    """Tell whether two memories say the same kind of thing about different subjects.

    "Staging listens on port 80 behind nginx" and "Production listens on port 81 behind nginx"
    each open with a word that the other lacks, go on alike, and differ again.
    """
    both = set(first.words).intersection(second.words)
    frames, differs_again = [], False
    for words in (first.words, second.words):
        opening = words[:_SUBJECT_WORDS]
        subject = next((w for w in opening if w not in both and not w.isdigit()), None)
        if subject is None:
            return False
        rest = words[words.index(subject) :]
        frames.append([word for word in rest if word in both])
        if len(frames[-1]) < max(min(_FRAME_WORDS, len(rest) - 2), len(rest) / 4, 1):
            return False
        differs_again |= not both.issuperset(rest[rest.index(frames[-1][0]) :])
    return differs_again and frames[0][:2] == frames[1][:2]
