"""Notes. Each memory begins with the title, headings and lead-in that give it its meaning."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...model import limits
from ...model.errors import InvalidInputError
from .. import decoding
from ..decoding import Source
from ..entries import STATUS_TAG, Entry, Note, Passage, Record, Skipped, origin
from . import note_blocks, note_passages, note_properties, other_tools
from .note_blocks import Block
from .note_passages import Piece
from .note_properties import Properties

_MOST_LINES = 200_000  # the parser needs about a kilobyte for each
_LONGEST_CONTEXT = 300
_OUTDATED_CONFIDENCE = 0.3
# File names and titles that say nothing about the subject.
_GENERIC = re.compile(
    r"(?:claude|agents?|gemini|readme|memory|memories|index|notes?|stdin|untitled|skill"
    r"|copilot.instructions|[a-z]?[\W\d_]*)(?:\.local)?(?:\.md)?",
    re.IGNORECASE,
)
_STOCK_HEADING = re.compile(
    r"notes?|to.?do|tasks|links|references|summary|log|context|decision|consequences|status|",
    re.IGNORECASE,
)
_DECISION = re.compile(r"(?:\d+\.? )?decision(?: outcome)?", re.IGNORECASE)
_REASONS = re.compile(r"(?:\d+\.? )?(?:context|consequences|status)\b.*", re.IGNORECASE)
_OUTDATED = re.compile(r"\W*(?:deprecated|super[sc]e+ded|rejected|obsolete|withdrawn|replaced)\b")


@dataclass
class _Section:
    headings: list[str]  # from the outermost to its own
    line: int
    blocks: list[Block] = field(default_factory=list)
    is_empty: bool = True  # nothing stands under it: no block of any kind, and no heading


def read(source: Source) -> Iterator[Entry]:
    with source.open() as file:
        whole = file.read(limits.IMPORT_RECORD + 1)
    if len(whole) > limits.IMPORT_RECORD:
        raise InvalidInputError(decoding.TOO_LONG)
    if whole.count("\n") > _MOST_LINES:
        raise InvalidInputError(f"a note may have at most {_MOST_LINES:,} lines; split the file.")
    front, text = note_properties.split_front_matter(whole)
    properties = Properties(source.date_order)
    for key, values in front.items():
        properties.add(key, values)
    first_line = 1 + whole.count("\n") - text.count("\n")
    entries = _Note(source, properties, list(note_blocks.blocks(text, first_line))).entries()
    yield Note(None if source.is_pipe else source.name, entries, tuple(properties.ignored))


class _Note:
    def __init__(self, source: Source, properties: Properties, blocks: list[Block]) -> None:
        self._source = source
        self._properties = properties
        self._stem = source.path.stem.encode(errors="replace").decode()
        self._skipped: list[Skipped] = []
        levels = [block.level for block in blocks if block.kind == "heading"]
        has_title = levels[:1] == [1] and levels.count(1) == 1
        self._first_heading = next(b.text for b in blocks if b.level == 1) if has_title else ""
        self._title = properties.title or self._first_heading or properties.name or self._stem
        if _GENERIC.fullmatch(self._title):
            self._title = "" if _GENERIC.fullmatch(self._stem) else self._stem
        headings = [block.text for block in blocks if block.kind == "heading"]
        self._is_decision = any(map(_DECISION.fullmatch, headings)) and any(
            map(_REASONS.fullmatch, headings)
        )
        self._sections = self._cut(blocks, _section_level(levels, has_title))
        if self._is_decision:
            self._take_status()

    def _cut(self, blocks: list[Block], section_level: int) -> list[_Section]:
        sections = [_Section([], 1, is_empty=False)]
        above: dict[int, str] = {}
        is_at_top = True  # where `Date:` and `Status:` are about the whole note
        for block in blocks:
            section = sections[-1]
            if self._is_decision and block.level > section_level:  # it stays in its section
                block = block._replace(kind="paragraph", text=block.text.rstrip(":") + ":")
            if block.kind == "heading":
                section.is_empty &= block.level <= max(above, default=0)
                above = {level: text for level, text in above.items() if level < block.level}
                above[block.level] = note_properties.without_links(block.text)
                sections.append(_Section(list(above.values()), block.line))
                is_at_top &= block.level == 1 and len(sections) == 2
                continue
            section.is_empty = False
            if block.kind in ("paragraph", "item") and (
                (is_at_top and self._properties.take_lines(block.text))
                or self._properties.take_hashtags(block.text)
            ):
                continue
            is_at_top &= self._is_decision
            sifted = note_passages.sift(block)
            if isinstance(sifted, Skipped):
                self._skipped.append(sifted)
            else:
                section.blocks.append(sifted)
        return sections

    def _take_status(self) -> None:
        """A decision record's status belongs in each of its memories, and is none itself."""
        for section in self._sections:
            if section.blocks and [text.lower() for text in section.headings[-1:]] == ["status"]:
                first = section.blocks[0].text
                if not self._properties.status and len(first) <= limits.NAME:
                    self._properties.add("status", [first])
                    del section.blocks[: bool(self._properties.status)]

    def entries(self) -> Iterator[Passage | Skipped]:
        yield from self._skipped
        has_any = False
        for section in self._sections:
            for piece in self._pieces(section):
                has_any = True
                yield self._passage(section.headings, piece)
            if section.is_empty and section.headings != [self._first_heading]:
                *above, own = section.headings
                if _STOCK_HEADING.fullmatch(own):
                    yield Skipped("empty sections")
                else:
                    has_any = True
                    yield self._passage(above, Piece(section.line, "", own))
        yield from self._card(has_any)

    def _pieces(self, section: _Section) -> Iterator[Piece]:
        if self._is_decision:
            return note_passages.whole(section.blocks)
        return note_passages.one_by_one(section.blocks, bool(section.headings))

    def _card(self, has_passages: bool) -> Iterator[Passage | Skipped]:
        """The properties as a memory. A note with nothing else is at least found by its name."""
        properties = self._properties
        lines = [f"{key}: {', '.join(values)}" for key, values in properties.others.items()]
        if not has_passages:
            lines += [properties.description] * bool(properties.description)
            lines += [f"tags: {', '.join(properties.tags)}"] * bool(properties.tags)
        if lines or (not has_passages and self._title):
            yield self._passage([], Piece(1, "", "\n".join(lines)))
        elif not has_passages:
            yield Skipped("empty notes")

    def _passage(self, headings: list[str], piece: Piece) -> Passage:
        properties = self._properties
        title = note_properties.without_links(self._title)
        if properties.status:
            title = f"{title} ({properties.status})" if title else f"Status {properties.status}"
        own = [h for h in headings if h != self._title and not _is_only_a_file_name(h)]
        context = " > ".join(filter(None, (text.rstrip(":： ") for text in (title, *own))))
        if len(context) > _LONGEST_CONTEXT:
            half = _LONGEST_CONTEXT // 2
            context = f"{context[:half]}…{context[-half:]}"
        names = [properties.description, properties.title, *headings]
        if not _GENERIC.fullmatch(self._stem) or note_properties.day_in(self._stem):
            names.insert(1, self._stem)
        days = (note_properties.day_in(text) for text in reversed(own))
        record: Record = origin(self._source.name) | {
            "content": _joined(context, piece),
            "intent": " > ".join(dict.fromkeys(filter(None, names)))[: limits.NOTE],
            "category": other_tools.category(properties.kind or "decision" * self._is_decision),
            "tags": self._tags(),
            "created_at": next(filter(None, days), None) or self._date(),
        }
        if _OUTDATED.match(properties.status.lower()):
            record["confidence"] = _OUTDATED_CONFIDENCE
        return Passage(f"line {piece.line}", record, piece.text)

    def _date(self) -> str | None:
        names = (self._stem, self._first_heading)
        return self._properties.date or next(filter(None, map(note_properties.day_in, names)), None)

    def _tags(self) -> list[str]:
        properties = self._properties
        status = [STATUS_TAG + word for word in re.findall(r"\w+", properties.status.lower())[:1]]
        return list(filter(None, [properties.name, properties.kind, *status, *properties.tags]))


def _section_level(levels: list[int], has_title: bool) -> int:
    return min(levels[has_title:], default=1)


def _is_only_a_file_name(heading: str) -> bool:
    return heading.lower().endswith(".md") and bool(_GENERIC.fullmatch(heading))


def _joined(context: str, piece: Piece) -> str:
    """`Title > Heading: Lead-in: text`, with a list, a table or code on lines of its own."""
    lead_in = " ".join(piece.lead_in.split())
    if lead_in and not lead_in.rstrip("*_").endswith(tuple(":：.!?。")):
        lead_in += ":"
    if not piece.text:
        return context
    before = " ".join(filter(None, (context and f"{context}:", lead_in)))
    is_block = re.match(r"[-*+] |\d+[.)] |[|>]|```|~~~", piece.text)
    return f"{before}{chr(10) if is_block else ' '}{piece.text}".strip()
