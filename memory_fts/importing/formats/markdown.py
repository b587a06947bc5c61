"""Markdown notes files. Each passage begins with its title, headings and lead-in as context."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from ...core import classification, credentials, limits, rules, scopes
from ...core.errors import InvalidInputError
from ...core.records import opening
from ...core.results import PRIVATE_TEXT
from .. import text_files
from ..entries import STATUS_TAG, Entry, Note, Passage, Record, Skipped, category_of, origin
from ..notes import blocks, front_matter, note_scope, passages, sections
from ..notes.blocks import Block
from ..notes.front_matter import Properties
from ..notes.passages import Piece
from ..notes.sections import Section
from ..text_files import Source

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
_BLOCK_START = re.compile(r"[-*+] |\d+[.)] |[|>]|```|~~~")
_SEPARATOR = re.compile(r"^[ \t]*§[ \t]*$", re.MULTILINE)  # Hermes puts it between its entries
_NOTE_LINK = re.compile(r"[*_]{0,2}\[[^\[\]]*\]\([^():]*\.md\)[*_]{0,2}(?:\s*$|\s*[—–:-])")
# claude-mem writes tables of its recent activity into every folder's CLAUDE.md.
_GENERATED = re.compile(
    r"^[ \t]*<claude-mem-context>(?:(?!^[ \t]*<claude-mem-context>).)*?</claude-mem-context>",
    re.DOTALL | re.MULTILINE,
)
_STATUS_NAME = re.compile(r"\w+(?: (?!by\b|in\b|on\b|as\b)[^\W\d]+)?")


def read(source: Source) -> Iterator[Entry]:
    with source.open() as file:
        whole = file.read(limits.IMPORT_RECORD + 1)
    if len(whole) > limits.IMPORT_RECORD:
        raise InvalidInputError(text_files.TOO_LONG)
    if whole.count("\n") > limits.NOTE_LINES:
        raise InvalidInputError(
            f"a note may have at most {limits.NOTE_LINES:,} lines; split the file."
        )
    # Private text and keys can span passages, so they are removed before the file is split.
    public = credentials.public(whole)
    text = credentials.redact(public) if source.is_followed else public
    is_redacted = text != public
    text, generated = _GENERATED.subn(lambda found: "\n" * found[0].count("\n"), text)
    note = _Note(source, text)
    dropped = [Skipped(PRIVATE_TEXT)] * (public != whole)
    dropped += [Skipped("<claude-mem-context> blocks")] * generated
    entries = () if dropped and not text.strip() else note.entries()
    yield Note(chain(dropped, entries), tuple(note.properties.ignored), is_redacted)


def _between_separators(text: str, line: int) -> Iterator[Section]:
    for entry in _SEPARATOR.split(text):
        yield Section([], line, list(blocks.blocks(entry, line)), is_empty=False)
        line += entry.count("\n")


def _is_index_entry(block: Block) -> bool:
    return block.kind != "code" and all(map(_NOTE_LINK.match, block.text.split("\n")))


class _Note:
    def __init__(self, source: Source, whole: str) -> None:
        front, text = front_matter.split_front_matter(whole)
        if not front:
            front, text = front_matter.split_toml(text)
        self.properties = properties = Properties(source.date_order)
        for key, values in front.items():
            properties.add(key, values)
        first_line = 1 + whole.count("\n") - text.count("\n")
        self._has_separators = bool(_SEPARATOR.search(text))
        self._has_reasons = bool(passages.REASON.search(text))
        found = (
            [] if self._has_separators else list(blocks.with_folds(blocks.blocks(text, first_line)))
        )
        self._source = source
        self._group: list[str] = []  # the top heading that is being read
        # Cursor applies a rule file with neither patterns nor `alwaysApply` only on request.
        is_on_request = properties.always_applies is False and not properties.has_globs
        self._is_on_demand = is_on_request or (
            not source.is_pipe and note_scope.is_on_demand(source.path.absolute())
        )
        self._scope = note_scope.NoteScope(
            () if properties.always_applies else tuple(properties.globs)
        )
        self._stem = source.path.stem.encode(errors="replace").decode()
        levels = [block.level for block in found if block.kind == "heading"]
        has_title = levels[:1] == [1] and levels.count(1) == 1
        self._first_heading = next(b.text for b in found if b.level == 1) if has_title else ""
        self._title = properties.title or self._first_heading or properties.name or self._stem
        if _GENERIC.fullmatch(self._title):
            self._title = "" if _GENERIC.fullmatch(self._stem) else self._stem
        self._is_decision = sections.is_decision(found, properties.status)
        whole_from = min(levels[has_title:], default=1) if self._is_decision else None
        self._sections = sections.cut(found, properties, whole_from)
        if self._has_separators:
            self._sections = list(_between_separators(text, first_line))

    def entries(self) -> Iterator[Passage | Skipped]:
        has_any = False
        for section in self._sections:
            yield from section.skipped
            self._enter(section)
            if self._stem.upper() == "MEMORY" and not self._has_separators:
                links = sum(map(_is_index_entry, section.blocks))
                yield from [Skipped("an index's links to other notes")] * links
                section.blocks = [block for block in section.blocks if not _is_index_entry(block)]
                has_any |= links > 0
            for passage in self._passages(section.headings, self._pieces(section), section):
                has_any = True
                yield passage
            if section.is_empty and section.headings != [self._first_heading]:
                *above, own = section.headings
                if _STOCK_HEADING.fullmatch(own):
                    yield Skipped("empty sections")
                else:
                    has_any = True
                    yield from self._passages(above, [Piece(section.line, "", own)], section)
        yield from self._properties_passage(has_any)

    def _enter(self, section: Section) -> None:
        """Record the folders that a top heading's `applies_to` line sets for all under it."""
        if len(section.headings) == 1 and section.headings != self._group:
            self._group = section.headings
            texts = (block.text for block in section.blocks if block.kind == "paragraph")
            self._scope = self._scope._replace(folders=note_scope.folders_in("\n".join(texts)))

    def _pieces(self, section: Section) -> Iterator[Piece]:
        # Claude Code keeps one fact in each notes file, and gives the file a type.
        is_one_fact = self._has_reasons and self.properties.kind
        if self._is_decision or self._has_separators or is_one_fact:
            return passages.whole(section.blocks)
        return passages.one_by_one(section.blocks, bool(section.headings), self._has_reasons)

    def _properties_passage(self, has_passages: bool) -> Iterator[Passage | Skipped]:
        """Yield the file's properties as a passage, so that even an empty file is found by name."""
        properties = self.properties
        lines = [f"{key}: {', '.join(values)}" for key, values in properties.others.items()]
        if not has_passages:
            lines += [properties.description] * bool(properties.description)
            lines += [f"tags: {', '.join(properties.tags)}"] * bool(properties.tags)
        if lines or (not has_passages and (self._title or properties.status)):
            yield from self._passages([], [Piece(1, "", "\n".join(lines))])
        elif not has_passages:
            yield Skipped("empty notes")

    def _passages(
        self, headings: list[str], pieces: Iterable[Piece], section: Section | None = None
    ) -> Iterator[Passage]:
        properties = self.properties
        title = front_matter.without_links(self._title)
        if properties.status:
            title = f"{title} ({properties.status})" if title else f"Status {properties.status}"
        own = [h for h in headings if h != self._title and not _is_only_a_file_name(h)]
        context = " > ".join(filter(None, (text.rstrip(":： ") for text in (title, *own))))
        if len(context) > _LONGEST_CONTEXT:
            half = _LONGEST_CONTEXT // 2
            context = f"{context[:half]}…{context[-half:]}"
        names = [properties.description, properties.title, *headings]
        if not _GENERIC.fullmatch(self._stem) or front_matter.day_in(self._stem):
            names.insert(1, self._stem)
        days = (front_matter.day_in(text) for text in reversed(own))
        record: Record = origin(self._source.name) | {
            "intent": " > ".join(dict.fromkeys(filter(None, names)))[: limits.NOTE],
            "title": opening((own or [properties.description or title])[-1], limits.TITLE - 1),
            "category": category_of(properties.kind or "decision" * self._is_decision),
            "tags": self._tags(),
            "created_at": next(filter(None, days), None) or self._date(),
        }
        if sections.is_outdated(properties.status):
            record["confidence"] = _OUTDATED_CONFIDENCE
        is_aside = self._is_on_demand or (section and section.is_collapsed)
        for piece in pieces:
            content = _joined(context, piece)
            more: Record = {"content": content, note_scope.KEY: self._scope}
            if is_aside or _is_withdrawn(content, headings):
                more |= {"rule": False, "tags": [scopes.NOT_STANDING, *record["tags"]]}
            yield Passage(f"line {piece.line}", record | more, piece.text)

    def _date(self) -> str | None:
        names = (self._stem, self._first_heading)
        return self.properties.date or next(filter(None, map(front_matter.day_in, names)), None)

    def _tags(self) -> list[str]:
        properties = self.properties
        status = [STATUS_TAG + word for word in _STATUS_NAME.findall(properties.status.lower())[:1]]
        clipped = properties.host and classification.CLIPPED_TAG + properties.host
        own = [properties.name, properties.kind, *status, clipped]
        return list(filter(None, [*own, *properties.tags]))


def _is_withdrawn(content: str, headings: list[str]) -> bool:
    """Tell whether strikethrough cancels a passage as a rule.

    It does if it covers a whole heading above the passage, or words that made the passage a rule.
    """
    if (rest := passages.unstruck(content)) == content:
        return False
    if any(heading and not passages.unstruck(heading).strip() for heading in headings):
        return True
    return rules.wording(rest, []) < rules.wording(re.sub(r"~~|</?\w+>", "", content), [])


def _is_only_a_file_name(heading: str) -> bool:
    return heading.lower().endswith(".md") and bool(_GENERIC.fullmatch(heading))


def _joined(context: str, piece: Piece) -> str:
    """Build `Title > Heading: Lead-in: text`. A list, a table or code starts on a new line."""
    if not context and not piece.lead_in:
        return piece.text
    lead_in = " ".join(piece.lead_in.split())
    if lead_in and not lead_in.rstrip("*_").endswith(tuple(":：.!?。")):
        lead_in += ":"
    if not piece.text:
        return context
    before = " ".join(filter(None, (context and f"{context}:", lead_in)))
    return before + ("\n" if _BLOCK_START.match(piece.text) else " ") + piece.text
