"""Decides whether a later memory outdates an earlier one surely enough to tell an agent so.

Being alike is not enough, since most memories on one subject add to each other. The wording must
show that one takes the other's place. The model cannot tell that, so it is not asked.
"""

from collections.abc import Sequence
from functools import cache
from itertools import filterfalse

from ..model.records import Memory
from ..text import change, languages
from . import pairing
from .pairing import Comparer, Note, TagCount

_FRAME_WORDS = 3  # "Always use npm" and "Always use tabs" share two, and both hold
_MOST_BESIDE_REJECTED = 5  # a text is about a thing if one in so many of its words is shared
_FILLERS = ("always", "never", "now", "recently", "s")  # which are not what a text is about
_NO_SUBJECT = frozenset(pairing.stems(" ".join(_FILLERS)))
_STATES = frozenset().union(*change.ENDS_STATE.values())
_ENDS_STATE = {
    pairing.stems(verb)[0]: pairing.stems(" ".join(states))
    for verb, states in change.ENDS_STATE.items()
}


def at_a_glance(judged: Sequence[Memory], others: Sequence[Memory]) -> list[tuple[Memory, Memory]]:
    """The pairs of an earlier and a later memory that are worth the time that `is_sure` takes."""
    skipped = _skipped_words()
    words = {memory.id: pairing.words_of(memory.content) for memory in others}
    held = [(other, set(words[other.id])) for other in others]
    cued = [other for other, theirs in held if not theirs.isdisjoint(change.CUES)]
    rejecting = [
        o for o in cued if change.rejected(o.content[: pairing.COMPARED_LENGTH], words[o.id])
    ]
    ending = [o for o in cued if o.tags and change.tells_of_an_end(words[o.id])]
    moving = [o for o in cued if not change.ENDS_STATE.keys().isdisjoint(words[o.id])]
    found = []
    for memory in judged:
        own = words.get(memory.id) or pairing.words_of(memory.content)
        subject = next(filterfalse(skipped.__contains__, own), None)
        later = rejecting + [o for o in ending if not set(o.tags).isdisjoint(memory.tags)]
        if not _STATES.isdisjoint(own):
            later += moving
        for other, theirs in held:
            if subject in theirs and other.created_at > memory.created_at:
                old, new = set(own) - skipped, theirs - skipped
                most = len(old) if change.is_told(words[other.id]) else max(len(old), len(new))
                if 2 * len(old & new) > most:
                    later.append(other)
        found += [(memory, other) for other in later if other.created_at > memory.created_at]
    return found


@cache
def _skipped_words() -> frozenset[str]:
    return frozenset(languages.stop_words(languages.ENGLISH)).union(_FILLERS)


def is_sure(earlier: Note, later: Note, tag_count: TagCount) -> bool:
    if not is_comparable(earlier, later):
        return False
    old, new = earlier.words[: earlier.length], later.words[: later.length]
    if _rejects(later, old) or _ends_state(old, new):
        return True
    keeps_frame = not later.adds and _changes_value(old, new, later.tells_of_change)
    if keeps_frame and later.tells_of_change:
        return True
    ends_topic = (
        later.tells_of_an_end
        # A lesson tells what was removed or replaced to mend a fault, which outdates nothing.
        and not (earlier.is_lesson or later.is_lesson)
        and any(tag in later.tags and tag_count(tag) == 2 for tag in earlier.tags)
    )
    return (keeps_frame or ends_topic) and not Comparer(earlier, tag_count).is_sibling(later)


def is_comparable(earlier: Note, later: Note) -> bool:
    """All that an edited file still says holds, however old the line."""
    in_one_file = earlier.file is not None and earlier.file == later.file
    return earlier.day < later.day and not in_one_file and pairing.may_pair(earlier, later)


def _rejects(later: Note, old: tuple[str, ...]) -> bool:
    """As "now wants pnpm, no longer npm" does after "Always use npm"."""
    if not any(set(old).issuperset(named) for named in later.rejected):
        return False
    shared = len(set(old).intersection(later.words))
    return shared * _MOST_BESIDE_REJECTED >= max(len(old), later.length / 2)


def _ends_state(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    """As "The user moved to Lisbon" does after "The user lives in Berlin"."""
    return any(
        _subject(old, state) == _subject(new, verb) != []
        for verb in _ENDS_STATE.keys() & new
        for state in _ENDS_STATE[verb]
        if state in old
    )


def _subject(words: tuple[str, ...], verb: str) -> list[str]:
    before = [word for word in words[: words.index(verb)] if word not in _NO_SUBJECT]
    if verb.isascii():
        return before
    # In an unspaced script the words are overlapping pairs, and the last reaches into the verb.
    letters = "".join(word if word.isascii() else word[0] for word in before)
    return list(change.WHEN.sub("", letters))


def _changes_value(old: tuple[str, ...], new: tuple[str, ...], is_told: bool) -> bool:
    """Whether most of the words stay, the subject among them, as from "port 80" to "port 81"."""
    shared = set(old).intersection(new)
    if 2 * len(shared) <= (len(old) if is_told else max(len(old), len(new))):
        return False
    subjects = [next((w for w in words if w not in _NO_SUBJECT), "") for words in (old, new)]
    if not shared.issuperset(subjects[:1] if is_told else subjects):
        return False
    # "Host web1 is in rack3" and "Host web2 is in rack4" speak of two things.
    if not is_told and sum(w[0].isalpha() and w[-1].isdigit() for w in set(old) - shared) > 1:
        return False
    only_numbers = all(word[0].isdigit() for word in set(old).symmetric_difference(new))
    return len(shared) >= _FRAME_WORDS or (len(shared) > 1 and (is_told or only_numbers))
