"""Markdown notes files. Each passage begins with its title, headings and lead-in as context."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse, repeat

from ...core import classification, credentials, limits, scopes
from ...core.errors import InvalidInputError
from ...core.records import opening
from ...core.results import PRIVATE_TEXT
from .. import text_files
from ..entries import (
    STATUS_TAG,
    Entry,
    Note,
    NoteScope,
    Passage,
    Record,
    Skipped,
    category_of,
    origin,
)
from ..notes import front_matter, note_scope, passages
from ..notes.front_matter import Properties
from ..notes.passages import Block, Piece, Section
from ..text_files import Source

_LONGEST_CONTEXT = 300
_OUTDATED_CONFIDENCE = 0.3
_EMPTY_SECTION = Skipped("empty sections")
# File names and titles that say nothing about the subject.
_GENERIC = re.compile(
    r"(?:claude|agents?|gemini|readme|memory|memories|index|notes?|stdin|untitled|skill"
    r"|copilot.instructions|[a-z]?[\W\d_]*)(?:\.local)?(?:\.md)?",
    re.IGNORECASE,
)
# Headings from templates, which say nothing while their section is empty.
_STOCK_HEADING = re.compile(
    r"notes?|to.?do|tasks|links|references|summary|log|context|decision|consequences|status|",
    re.IGNORECASE,
)
_BLOCK_START = re.compile(r"[-*+] |\d+[.)] |[|>]|```|~~~")
_SEPARATOR = re.compile(r"^[ \t]*§[ \t]*$", re.MULTILINE)  # Hermes puts it between entries.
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
    dropped = [Skipped(PRIVATE_TEXT)] if public != whole else []
    dropped += repeat(Skipped("<claude-mem-context> blocks"), generated)
    notes = _NotesFile(source, text)
    entries: Iterable[Passage | Skipped] = () if dropped and not text.strip() else notes.entries()
    if is_redacted or public != whole or "<details" in text.lower():
        entries = _with_former_texts(entries, source, whole, text)
    yield Note(chain(dropped, entries), tuple(notes.properties.ignored), is_redacted)


def _with_former_texts(
    entries: Iterable[Passage | Skipped], source: Source, whole: str, text: str
) -> Iterator[Passage | Skipped]:
    """Give each passage the text that releases before 0.4 stored for its line.

    Those kept passwords and private text, and did not look inside `<details>`. What someone forgot
    or erased in that form must stay out in the new form too.
    """
    former: dict[int, str] = {}
    whole = credentials.redact(whole, passwords=False)
    # Private text of several lines shifts the later ones, which then cannot be matched.
    if whole.count("\n") == text.count("\n"):
        for old in _NotesFile(source, whole, opens_folds=False).entries():
            if isinstance(old, Passage):
                lines = range(old.line, old.line + old.body.count("\n") + 1)
                former |= dict.fromkeys(lines, str(old.record["content"]))
    for entry in entries:
        if isinstance(entry, Passage) and former.get(entry.line) != entry.record["content"]:
            entry = entry._replace(former=former.get(entry.line, ""))
        yield entry


class _NotesFile:
    """A notes file, parsed into its properties and sections."""

    def __init__(self, source: Source, whole: str, *, opens_folds: bool = True) -> None:
        front, text = front_matter.split_front_matter(whole)
        if not front:
            front, text = front_matter.split_toml(text)
        self.properties = properties = Properties(source.date_order)
        for key, values in front.items():
            properties.add(key, values)
        self._source = source
        self._stem = source.path.stem.encode(errors="replace").decode()
        self._has_separators = bool(_SEPARATOR.search(text))
        self._has_reasons = bool(passages.REASON.search(text))
        # Cursor applies a rule file with neither patterns nor `alwaysApply` only on request.
        self._is_on_demand = properties.always_applies is False and not properties.has_globs
        if not source.is_pipe and note_scope.is_on_demand(source.path.absolute()):
            self._is_on_demand = True
        globs = () if properties.always_applies else tuple(properties.globs)
        self._scope = NoteScope(globs)

        first_line = 1 + whole.count("\n") - text.count("\n")
        markdown = "" if self._has_separators else text
        blocks = passages.blocks(markdown, first_line)
        found = list(passages.with_folds(blocks) if opens_folds else blocks)
        headings = [block for block in found if block.kind == "heading"]
        levels = [block.level for block in headings]
        has_title = levels[:1] == [1] and levels.count(1) == 1
        self._top_heading = headings.pop(0).text if has_title else ""
        title = properties.title or self._top_heading or properties.name
        self._title = next(filterfalse(_GENERIC.fullmatch, (title, self._stem)), "")
        self._is_decision = passages.is_decision(found, properties.status)
        if self._has_separators:
            self._sections = list(_between_separators(text, first_line))
        else:
            # A decision record has one passage for each of its main sections.
            level = min((block.level for block in headings), default=1)
            self._sections = passages.into_sections(
                found, properties, level if self._is_decision else None
            )

    def entries(self) -> Iterator[Passage | Skipped]:
        has_content = False
        top: list[str] = []
        for section in self._sections:
            yield from section.skipped
            if len(section.headings) == 1 and section.headings != top:
                # An `applies_to` line under a top heading holds for all the headings below it.
                top = section.headings
                texts = (block.text for block in section.blocks if block.kind == "paragraph")
                self._scope = self._scope._replace(folders=note_scope.folders_in("\n".join(texts)))
            for entry in self._of_section(section):
                has_content |= entry is not _EMPTY_SECTION
                yield entry
        yield from self._of_properties(has_content)

    def _of_section(self, section: Section) -> Iterator[Passage | Skipped]:
        kept = []
        for block in section.blocks:
            if self._stem.upper() == "MEMORY" and not self._has_separators and _is_link_list(block):
                yield Skipped("an index's links to other notes")
            else:
                kept.append(block)
        # Claude Code keeps one fact in each notes file, and gives the file a type.
        is_one_fact = self._has_reasons and self.properties.kind
        if self._is_decision or self._has_separators or is_one_fact:
            pieces = passages.join_blocks(kept)
        else:
            pieces = passages.split_blocks(kept, bool(section.headings), self._has_reasons)
        yield from self._passages(section.headings, pieces, section.is_collapsed)
        if section.is_empty and section.headings != [self._top_heading]:
            *above, own = section.headings
            if _STOCK_HEADING.fullmatch(own):
                yield _EMPTY_SECTION
            else:
                yield from self._passages(
                    above, [Piece(section.line, "", own)], section.is_collapsed
                )

    def _of_properties(self, has_content: bool) -> Iterator[Passage | Skipped]:
        """Yield a passage for the front matter that has no field of its own, as `key: value` lines.

        For a file without a body, the passage also keeps its title, description and tags.
        """
        properties = self.properties
        lines = [f"{key}: {', '.join(values)}" for key, values in properties.others.items()]
        if not has_content and properties.description:
            lines.append(properties.description)
        if not has_content and properties.tags:
            lines.append(f"tags: {', '.join(properties.tags)}")
        if lines or (not has_content and (self._title or properties.status)):
            yield from self._passages([], [Piece(1, "", "\n".join(lines))], is_collapsed=False)
        elif not has_content:
            yield Skipped("empty notes")

    def _passages(
        self, headings: list[str], pieces: Iterable[Piece], is_collapsed: bool
    ) -> Iterator[Passage]:
        """Make a passage of each piece of text under these headings."""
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
        date = _first_day(*reversed(own)) or properties.date
        kind = "decision" if self._is_decision else ""
        record: Record = origin(self._source.name) | {
            "intent": " > ".join(dict.fromkeys(filter(None, names)))[: limits.NOTE],
            "title": opening(own[-1] if own else properties.description or title, limits.TITLE - 1),
            "category": category_of(properties.kind or kind),
            "tags": self._tags(),
            "created_at": date or _first_day(self._stem, self._top_heading),
        }
        if passages.is_outdated(properties.status):
            record["confidence"] = _OUTDATED_CONFIDENCE
        for piece in pieces:
            own_fields: Record = {"content": _joined(context, piece)}
            if self._is_on_demand or is_collapsed or _is_withdrawn(own_fields["content"], headings):
                own_fields |= {"rule": False, "tags": [scopes.NOT_STANDING, *record["tags"]]}
            yield Passage(piece.line, record | own_fields, piece.text, self._scope)

    def _tags(self) -> list[str]:
        properties = self.properties
        status = [STATUS_TAG + word for word in _STATUS_NAME.findall(properties.status.lower())[:1]]
        clipped = properties.host and classification.CLIPPED_TAG + properties.host
        own = [properties.name, properties.kind, *status, clipped]
        return list(filter(None, [*own, *properties.tags]))


def _between_separators(text: str, line: int) -> Iterator[Section]:
    """Split a text into sections at lines that hold only `§`, the separator that Hermes writes."""
    for entry in _SEPARATOR.split(text):
        yield Section([], line, list(passages.blocks(entry, line)), is_empty=False)
        line += entry.count("\n")


def _is_link_list(block: Block) -> bool:
    return block.kind != "code" and all(map(_NOTE_LINK.match, block.text.split("\n")))


def _first_day(*texts: str) -> str | None:
    return next(filter(None, map(front_matter.day_in, texts)), None)


def _is_withdrawn(content: str, headings: list[str]) -> bool:
    """Tell whether the author struck out a rule, so that its passage must not count as one.

    That is so if a whole heading above the passage is struck out, or the words that made the
    passage read as a rule.
    """
    if (rest := passages.unstruck(content)) == content:
        return False
    if any(heading and not passages.unstruck(heading).strip() for heading in headings):
        return True
    whole = classification.wording_of(re.sub(r"~~|</?\w+>", "", content), [])
    return classification.wording_of(rest, []) < min(whole, classification.Wording.ASIDE)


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
