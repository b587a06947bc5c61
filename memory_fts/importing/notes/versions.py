"""Pairs the passages that have left a notes file with their successors, and passes fields on.

The old passage stops being current either way. If it is paired, it is superseded and passes on its
votes. Otherwise it is just hidden.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ...core import limits, records
from ...core.classification import CLIPPED_TAG
from ...core.records import read_list
from ...core.scopes import DECLARED, NOT_STANDING
from ...memories.validation import Row
from ..entries import STATUS_TAG
from .stored_passages import StoredPassage

_COMPARED = 400  # how many characters of two passages are compared
_MIN_SIMILARITY = 0.5
_SHORTEST_PART = 8  # a shorter text that turns up inside a new passage is a coincidence
_MOST_PAIRS = 100_000  # beyond this, a passage is compared only with those near it
_FEWEST_NEIGHBOURS = 5


class FilePassage(NamedTuple):
    """A validated passage, as its file has it now."""

    row: Row
    text: str  # its content, with the spaces squeezed
    body: str  # the same without the title, headings and lead-in
    former: str  # as in `Passage`, with the spaces squeezed

    @property
    def section(self) -> str:
        return self.text.removesuffix(self.body)

    @property
    def may_be_rule(self) -> bool:
        return NOT_STANDING not in read_list(self.row.tags)

    def earlier_forms(self) -> set[str]:
        """Return the other texts under which earlier releases may have stored this passage.

        These are its `former` text, and each of its paragraphs with the headings in front.
        """
        parts = self.row.content.removeprefix(self.row.source_section).split("\n\n")
        paragraphs = (records.squeeze(f"{self.section} {part}") for part in parts)
        return {self.former, *paragraphs} - {self.text, ""}


def successors(
    old: Sequence[StoredPassage], new: Sequence[FilePassage], taken: set[int]
) -> Iterator[tuple[StoredPassage, int]]:
    """Match old passages to the new ones that reword or contain them, for superseding.

    Yield each matched old passage with an index into `new`. The indexes in `taken` already have an
    old version, so they can match only by containing the old text.
    """
    window = max(_MOST_PAIRS // max(len(old), 1), _FEWEST_NEIGHBOURS)
    trigrams = lru_cache(maxsize=1_000)(_trigrams)
    alike = []
    joined: dict[int, int] = {}
    for old_index, memory in enumerate(old):
        middle = old_index * len(new) // len(old)
        for index in range(max(middle - window, 0), min(middle + window, len(new))):
            old_body = memory.content.removeprefix(new[index].section)
            if len(old_body) >= _SHORTEST_PART and old_body in new[index].text:
                joined.setdefault(old_index, index)
            # This is Dice's coefficient on trigrams, which also works for text without spaces.
            first, second = trigrams(old_body[:_COMPARED]), trigrams(new[index].body[:_COMPARED])
            similarity = 2 * len(first & second) / (len(first) + len(second) or 1)
            if similarity >= _MIN_SIMILARITY:
                alike.append((-similarity, abs(index - middle), old_index, index))
    reworded: dict[int, int] = {}
    taken = set(taken)
    for _, _, old_index, index in sorted(alike):
        if old_index not in reworded and index not in taken:
            reworded[old_index] = index
            taken.add(index)
    return ((old[old_index], index) for old_index, index in (joined | reworded).items())


def _trigrams(text: str) -> frozenset[str]:
    padded = f" {text.casefold()} "
    return frozenset(padded[start : start + 3] for start in range(len(text)))


def next_version(passage: FilePassage, earlier: list[StoredPassage]) -> Row:
    """Build the row for a passage's new version, which inherits tags, category and expiry.

    It also inherits the creation time, if only its title, headings or lead-in have changed.
    """
    row = passage.row
    if not earlier:
        return row
    first = earlier[0]
    kept = [tag for tag in _lasting_tags(first) if not tag.startswith(STATUS_TAG)]
    if not row.created_at and first.active and first.content.endswith(passage.body):
        row = row._replace(created_at=records.read_time(first.created_at))
    return row._replace(
        category=first.category if row.category == "fact" else row.category,
        tags=records.to_json(_union(read_list(row.tags), kept)),
        expires_at=min((m.expires_at for m in earlier if m.active and m.expires_at), default=None),
    )


def new_fields(memory: StoredPassage, row: Row, is_moved: bool) -> dict[str, Any] | None:
    """Return the new fields of a passage whose text is unchanged, or None if it needs no update.

    Its tags and intent are extended and not replaced, since someone may have added to them.
    """
    new = memory._replace(
        category=row.category if memory.category == "fact" else memory.category,
        created_at=row.created_at or memory.created_at,
        source_id=row.source_id if is_moved else memory.source_id,
    )
    old_tags, file_tags = read_list(memory.tags), read_list(row.tags)
    tags = _union(_lasting_tags(memory), file_tags)
    if set(tags) != set(old_tags):
        new = new._replace(tags=records.to_json(tags))
    old_headings = memory.intent.split(" > ") if memory.intent else []
    headings = row.intent.split(" > ") if row.intent else []
    if not set(headings) <= set(old_headings):
        new = new._replace(intent=" > ".join(dict.fromkeys(old_headings + headings))[: limits.NOTE])
    if DECLARED in read_list(memory.file_marks) + read_list(row.file_marks):
        new = new._replace(files=row.files, file_marks=row.file_marks)
    may_be_rule = NOT_STANDING not in file_tags
    if new == memory and memory.may_be_rule == may_be_rule:
        return None
    return new._asdict() | {
        "title": None if new.intent == memory.intent else row.title,
        "may_be_rule": None if memory.may_be_rule == may_be_rule else may_be_rule,
    }


def _lasting_tags(memory: StoredPassage) -> list[str]:
    """Return the tags that a stored passage keeps when its file is imported again.

    `clipped:HOST` (saved from the web) and `not-standing` (not a rule) are left out, since each
    import derives them from the file.
    """
    tags = read_list(memory.tags)
    return [tag for tag in tags if not tag.startswith(CLIPPED_TAG) and tag != NOT_STANDING]


def _union(first: list[str], second: list[str]) -> list[str]:
    known = {tag.casefold() for tag in first}
    added = [tag for tag in second if tag.casefold() not in known]
    return first + added[: max(limits.LIST - len(first), 0)]
