"""Cuts a notes file into passages that can be understood alone.

markdown-it finds the top-level blocks. These are grouped into sections by their headings, and each
section's blocks into passages. A lead-in is the text that introduces a list or another block, such
as "Never do these:". It is repeated before each item, which would otherwise lose its meaning.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ..entries import Skipped
from . import front_matter
from .front_matter import Properties

# A "fold" begins a `<details>` element, and an "unfold" ends it.
Kind = Literal["heading", "paragraph", "item", "code", "table", "other", "fold", "unfold"]

_LONGEST_HEADING = 200  # a longer "heading" is really a paragraph with a line under it
_LONGEST_PASSAGE = 2_000  # the most characters that are kept together as one passage
_LONGEST_STEPS = 1_000  # the same limit for a numbered list
_LONGEST_LEAD_IN = 200
_LONGEST_FRAGMENT = 24  # characters; an item this short, of up to two words, cannot stand alone
_MOST_CODE = 20_000  # the limit for a passage with its code blocks

_KINDS: dict[str, Kind] = {
    "heading_open": "heading",
    "paragraph_open": "paragraph",
    "list_item_open": "item",
    "fence": "code",
    "code_block": "code",
    "table_open": "table",
    "blockquote_open": "other",
    "html_block": "other",
}
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])[ \t]*")
# Text copied from a web page has these spaces after a bullet, where Markdown needs a plain one.
_ODD_SPACE = re.compile(r"^([ \t]*(?:[-*+]|\d{1,9}[.)]|#{1,6}))[\xa0\u3000]", re.MULTILINE)
_DETAILS = re.compile(
    r"<details\b([^<>]*)>(?:\s*<summary\b[^<>]*>(.{0,400}?)</summary>)?|</details>",
    re.IGNORECASE | re.DOTALL,
)


# These patterns recognise an architecture decision record and its status.
_DECISION = re.compile(r"(?:\d+\.? )?decision(?: outcome)?", re.IGNORECASE)
_REASONS = re.compile(r"(?:\d+\.? )?(?:context|consequences|status)\b.*", re.IGNORECASE)
_ENDED = "deprecated|super[sc]e+ded|rejected|obsolete|withdrawn|replaced"
_OUTDATED = re.compile(rf"(?:^|; )\W*(?:{_ENDED})\b", re.IGNORECASE)
_VERDICT = re.compile(rf"\W*(?:accepted|proposed|{_ENDED})\b", re.IGNORECASE)

# These patterns match filler, which is not worth a memory.
_STRUCK = re.compile(r"~~(?!~)(?:[^~]|~(?!~))+~~|<(s|del|strike)>[^<]*</\1>")
_INCLUDE = re.compile(r"@(?:[\w~./\\-]*[./]\w+|[A-Z]+)")
_PICTURE = re.compile(r"!\[\[[^\[\]]*\]\]|\[?!\[[^\[\]]*\]\([^()]*\)(?:\]\([^()]*\))?")
_LAYOUT_TAG = re.compile(r"</?(?:p|div|br|hr|img|a|center|details|picture|source)\b[^<>]*>")
_CONTENTS_LINE = re.compile(r"(?:[-*+] |\d+\. )?(?:\[[^\[\]]*\]\(#[^()]*\)|\[\[#[^\[\]]*\]\])")
_DEFINITION = re.compile(r"\[[^\[\]^]+\]: +\S+(?: +[\"'(].*)?")
_PLACEHOLDER = re.compile(r"(?:\[[ x]\] ?)?(?:tb[acd]|todo|n/a|\{\{[^{}]*\}\}|\[toc\]|[\W_]*)\.?")
_COMMENT = Skipped("comments")

# These patterns find lead-ins, and the paragraphs that explain the one before them.
REASON = re.compile(r"^[*_]{0,2}(?:Why|How\sto\sapply)[*_]{0,2}[:：]", re.IGNORECASE | re.MULTILINE)
_EMPHASIS = "*_ "
_SENTENCE_END = re.compile(r"[.!?。！？][*_\"')]*\s+|\n\n")
_POINTS_AHEAD = re.compile(r"\b(?:following|these|below|never|avoid|do not|don't)\b", re.IGNORECASE)


class Block(NamedTuple):
    """A top-level part of a Markdown file, such as a paragraph or one item of a list."""

    kind: Kind
    line: int
    text: str  # for a list item, without its marker
    level: int = 0  # of a heading
    marker: str = ""  # of an item: `-` or `3.`; of a fold: `open` unless it is collapsed
    is_attached: bool = False  # no blank line stands before it


@dataclass
class Section:
    """The blocks from one heading to the next."""

    headings: list[str]  # from the outermost to its own, with any lead-in that they stand under
    line: int
    blocks: list[Block] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    is_empty: bool = True  # nothing stands under it: no block of any kind, and no heading
    is_collapsed: bool = False  # it is inside a `<details>` that is not open

    def add(self, block: Block) -> None:
        """Add a block, or record why it is skipped."""
        kept = _without_filler(block)
        if not isinstance(kept, Skipped):
            self.blocks.append(kept)
        elif kept is not _COMMENT and self.ends_in_lead_in:
            # The lead-in introduces the skipped block, such as a picture, and must not pass to
            # whatever comes next.
            lead_in = self.blocks.pop()
            self.blocks.append(lead_in._replace(kind="other", text=f"{lead_in.text}\n{block.text}"))
        else:
            self.skipped.append(kept)

    @property
    def ends_in_lead_in(self) -> bool:
        return any(
            last.kind == "paragraph" and not last.level and _ends_in_colon(last.text)
            for last in self.blocks[-1:]
        )


class Piece(NamedTuple):
    """A passage before its title and headings are put in front of it."""

    line: int
    lead_in: str  # the words that introduce it, such as "Never do these:"
    text: str


# From text to blocks


class _TopLevel(list[Token]):
    """A list for markdown-it's tokens that saves memory by keeping only top-level blocks."""

    def append(self, token: Token) -> None:
        top_level = 1 if token.type == "list_item_open" else 0  # an item is inside its list
        if token.type in _KINDS and token.level == top_level:
            super().append(token)


@cache
def _parser() -> MarkdownIt:
    # Without `reference`, link definitions are paragraphs instead of vanishing.
    return MarkdownIt().enable("table").disable("reference")


def blocks(text: str, first_line: int) -> Iterator[Block]:
    """Parse Markdown into blocks. `first_line` is the number of its first line in the file."""
    text = _ODD_SPACE.sub(r"\1 ", text)
    tokens = _TopLevel()
    _parser().block.parse(text, _parser(), {}, tokens)
    lines = text.split("\n")
    for token in tokens:
        start, end = token.map or (0, 0)
        is_attached = start > 0 and bool(lines[start - 1].strip())
        own = [line.rstrip() for line in lines[start:end]]
        if token.type == "list_item_open" and (marker := _MARKER.match(own[0])):
            item = own[0][marker.end() :]
            if len(own) > 1:
                item += "\n" + textwrap.dedent("\n".join(own[1:]))
            yield Block("item", first_line + start, item.strip(), 0, marker[0].strip(), is_attached)
        else:
            block = Block(_KINDS[token.type], first_line + start, "", is_attached=is_attached)
            yield _with_text(block, token, own)


def with_folds(found: Iterable[Block]) -> Iterator[Block]:
    """Yield the blocks, with HTML `<details>` elements split into their tags and their content.

    The opening tag becomes a block of kind `fold`, whose text is the `<summary>`. The closing tag
    becomes one of kind `unfold`.
    """
    for block in found:
        is_html = block.kind == "other" and block.text.startswith("<")
        tags = list(_DETAILS.finditer(block.text)) if is_html else []
        if not tags or block.text.startswith("<!--"):
            yield block
            continue
        line, done = block.line, 0
        for tag in tags:
            yield from blocks(textwrap.dedent(block.text[done : tag.start()]), line)
            line += block.text.count("\n", done, tag.end())
            done = tag.end()
            summary = " ".join(re.sub(r"<[^<>]*>", "", tag[2] or "").split())
            marker = "open" if "open" in re.split(r"[\s=]", tag[1] or "") else ""
            yield Block("unfold" if tag[1] is None else "fold", line, summary, marker=marker)
        yield from blocks(textwrap.dedent(block.text[done:]), line)


def _with_text(block: Block, token: Token, lines: list[str]) -> Block:
    """Fill in a block's text from its lines, and a heading's level."""
    if block.kind == "heading":
        is_underlined = not token.markup.startswith("#")
        text = " ".join(lines[:-1]) if is_underlined else lines[0].strip().lstrip("#")
        if text.rstrip("#").endswith(" "):
            text = text.rstrip("#")
        if len(text) > _LONGEST_HEADING:
            return block._replace(kind="paragraph", text=text.strip())
        return block._replace(text=text.strip(), level=int(token.tag[1]))
    text = "\n".join(lines)
    return block._replace(text=(textwrap.dedent(text) if block.kind == "code" else text).strip())


def _without_filler(block: Block) -> Block | Skipped:
    """Return the block without comments and other filler, or the reason why nothing is left."""
    is_prose = block.text[:1].isalpha() and len(block.text) > len("todo.") and "@" not in block.text
    if is_prose or block.kind in ("code", "heading"):
        return block
    if _STRUCK.search(block.text) and _PLACEHOLDER.fullmatch(unstruck(block.text).strip()):
        return Skipped("text that is struck out")
    lines = [line.strip() for line in block.text.split("\n")]
    if block.kind == "paragraph" or block.text.endswith(".md"):
        kept: list[str] = []
        for line in block.text.split("\n"):
            if not _INCLUDE.fullmatch(line.strip()) or (kept and _ends_in_colon(kept[-1])):
                kept.append(line)
        if not kept:
            return Skipped("`@file` lines, whose files can be imported themselves")
        block = block._replace(text="\n".join(kept))
    if block.text.startswith("<!--") and block.text.find("-->") == len(block.text) - len("-->"):
        return _COMMENT
    if all(_CONTENTS_LINE.fullmatch(line) or _DEFINITION.fullmatch(line) for line in lines):
        return Skipped("tables of contents and link definitions")
    words = _LAYOUT_TAG.sub("", _PICTURE.sub("", block.text)).strip()
    if _PLACEHOLDER.fullmatch(words.lower()) and words.isascii():
        return Skipped("pictures, embeds and placeholders")
    return block


def unstruck(text: str) -> str:
    """Remove the parts of a text that are struck out."""
    return _STRUCK.sub("", text)


# From blocks to sections


def is_decision(blocks: list[Block], status: str) -> bool:
    """Tell whether the file is a decision record, whose sections only make sense whole."""
    headings = [block.text for block in blocks if block.kind == "heading"]
    if any(map(_DECISION.fullmatch, headings)) and any(map(_REASONS.fullmatch, headings)):
        return True
    verdicts = [status]
    for place, block in enumerate(blocks):
        if block.kind == "heading" and block.text.lower() == "status":
            verdicts += [following.text for following in blocks[place + 1 : place + 2]]
    return len(headings) > 2 and any(map(_VERDICT.match, verdicts))


def is_outdated(status: str) -> bool:
    """Tell whether a status, such as "Superseded by 7", says that the file no longer holds."""
    return bool(_OUTDATED.search(status))


def into_sections(
    blocks: list[Block], properties: Properties, deepest_level: int | None
) -> list[Section]:
    """Group blocks into sections, and move lines such as `Date:` into `properties`.

    `deepest_level` is given for a decision record, whose deeper headings begin no section.
    """
    sections = [Section([], 1, is_empty=False)]
    above: dict[int, list[str]] = {}  # the headings that the next block stands under, by level
    is_at_top = True  # at the top, `Date:` and `Status:` describe the whole file
    folds: list[tuple[Block, dict[int, list[str]]]] = []  # each with the headings outside it

    def begin(line: int, is_empty: bool) -> None:
        headings = [text for texts in above.values() for text in texts]
        headings += [fold.text for fold, _ in folds if fold.text]
        is_collapsed = any(not fold.marker for fold, _ in folds)
        sections.append(Section(headings, line, is_empty=is_empty, is_collapsed=is_collapsed))

    for block in blocks:
        section = sections[-1]
        if block.kind in ("fold", "unfold"):
            section.is_empty = is_at_top = False
            if block.kind == "fold":
                folds.append((block, above))
            elif folds:
                above = folds.pop()[1]
            begin(block.line, is_empty=False)
            continue
        if deepest_level and block.level > deepest_level:
            block = block._replace(kind="paragraph", text=block.text.rstrip(":") + ":")
        if block.kind == "heading":
            level = max(above, default=0)
            if block.level > level:
                section.is_empty = False
                if level and _introduces_subsections(section):
                    above[level].append(section.blocks.pop().text)
            above = {outer: texts for outer, texts in above.items() if outer < block.level}
            above[block.level] = [front_matter.without_links(block.text)]
            begin(block.line, is_empty=True)
            is_at_top &= block.level == 1 and len(sections) == 2
            continue
        section.is_empty = False
        if block.kind in ("paragraph", "item") and (
            (is_at_top and properties.add_lines(block.text)) or properties.add_hashtags(block.text)
        ):
            continue
        is_at_top &= bool(deepest_level)
        section.add(block)
    if deepest_level:
        _move_status(sections, properties)
    return sections


def _introduces_subsections(section: Section) -> bool:
    """Tell whether the section ends in a short line like "Never do these:" for its subsections."""
    return section.ends_in_lead_in and len(section.blocks[-1].text) <= _LONGEST_LEAD_IN


def _move_status(sections: list[Section], properties: Properties) -> None:
    """Move a decision record's Status section into `properties`, for every passage to show."""
    for section in sections:
        if not properties.status and [text.lower() for text in section.headings[-1:]] == ["status"]:
            texts = [block.text for block in section.blocks]
            if status := front_matter.short_status("; ".join(texts)):
                section.blocks.clear()
            else:  # the explanation stays a memory
                status = front_matter.short_status(
                    re.split(r"[.,;:\n]", texts[0])[0] if texts else ""
                )
            properties.status = status


# From a section's blocks to passages


def join_blocks(blocks: list[Block]) -> Iterator[Piece]:
    """Join the blocks into one passage, or into a few if one would be too long."""
    parts: list[str] = []
    line = size = 0
    lead_in = pending = subheading = ""
    for place, block in enumerate(blocks):
        follows_on = place and (block.kind == "code" or _ends_in_colon(blocks[place - 1].text))
        if parts and size + len(block.text) > (_MOST_CODE if follows_on else _LONGEST_PASSAGE):
            yield Piece(line, lead_in, "".join(parts).strip())
            parts, size = [], 0
            within = pending if block.kind == "item" and pending != subheading else ""
            lead_in = "" if block.level else f"{subheading} {within}".strip()
        if block.level:
            subheading = block.text
        if block.kind == "paragraph":
            pending = _lead_in(block, blocks[place + 1 : place + 2])
        line = line if parts else block.line
        is_next_item = block.kind == blocks[place - 1].kind == "item"
        parts += ["\n" if is_next_item else "\n\n", _with_marker(block)]
        size += len(block.text)
    if parts:
        yield Piece(line, lead_in, "".join(parts).strip())


def split_blocks(blocks: list[Block], has_heading: bool, joins_reasons: bool) -> Iterator[Piece]:
    """Make each paragraph and bullet a passage, with its lead-in and the code under it.

    With `joins_reasons`, a "Why:" or "How to apply:" paragraph also stays with the text above it.
    """
    runs = [list(run) for _, run in groupby(blocks, lambda b: b.kind == "item" or b)]
    lead_in = ""
    last: Piece | None = None
    for place, run in enumerate(runs):
        first = run[0]
        pieces = []
        is_reason = joins_reasons and first.kind == "paragraph" and REASON.match(first.text)
        follows_on = first.kind == "code" or (is_reason and not _ends_in_colon(first.text))
        if follows_on and last and len(last.text) + len(first.text) <= _MOST_CODE:
            last = last._replace(text=f"{last.text}\n\n{first.text}")
            continue
        if first.kind == "item":
            pieces = list(_list(run, lead_in, has_heading))
        elif first.kind == "table":
            pieces = list(_table(first, lead_in))
        else:
            inherited = lead_in if place and runs[place - 1][0].kind == "paragraph" else ""
            pieces = [Piece(first.line, inherited, first.text)]
            if first.kind == "paragraph":
                lead_in = _lead_in(first, runs[place + 1][:1] if place + 1 < len(runs) else [])
                if lead_in == first.text:  # a pure lead-in is no passage of its own
                    lead_in, pieces = f"{inherited[-_LONGEST_LEAD_IN:]} {lead_in}".strip(), []
        if last:
            yield last
        yield from pieces[:-1]
        last = pieces[-1] if pieces else None
    if last:
        yield last


def _ends_in_colon(text: str) -> bool:
    return text.rstrip(_EMPHASIS).endswith((":", "："))


def _lead_in(paragraph: Block, following: list[Block]) -> str:
    """Return the words of a paragraph that introduce the next block, like "Never do these:".

    They are the whole paragraph or its last sentence. Return "" if it introduces nothing.
    """
    if not following or following[0].kind == "code":
        return ""
    text = paragraph.text
    sentence = _SENTENCE_END.split(text)[-1]
    is_open = not text.rstrip(_EMPHASIS).endswith(tuple(".!?。！？"))
    is_label = is_open and text.startswith("**") and text.endswith("**") and text.count("**") == 2
    is_short = len(text) <= _LONGEST_LEAD_IN
    if _ends_in_colon(text) or (is_label and is_short):
        return text if is_short else _tail(sentence)
    if following[0].kind == "paragraph":
        return ""
    if is_open or following[0].is_attached or _POINTS_AHEAD.search(sentence):
        return text if is_short and sentence == text else _tail(sentence)
    return ""


def _tail(sentence: str) -> str:
    """Keep only the end of a long sentence, to repeat it before the items it introduces."""
    return sentence if len(sentence) <= _LONGEST_LEAD_IN else "…" + sentence[-_LONGEST_LEAD_IN:]


def _with_marker(block: Block) -> str:
    """Return a block's text, with its bullet or number if it is an item of a list."""
    if block.kind != "item":
        return block.text
    return f"{block.marker} " + block.text.replace("\n", "\n" + " " * (len(block.marker) + 1))


def _list(items: list[Block], lead_in: str, has_heading: bool) -> Iterator[Piece]:
    """Split a list into its items, unless they are numbered steps or too short to stand alone."""
    size = sum(len(item.text) for item in items)
    are_steps = size <= _LONGEST_STEPS and all(item.marker[0].isdigit() for item in items)
    are_fragments = size <= _LONGEST_PASSAGE and all(
        len(item.text) <= _LONGEST_FRAGMENT and len(item.text.split()) <= 2 for item in items
    )
    if len(items) > 1 and (are_steps or are_fragments) and (lead_in or has_heading):
        yield Piece(items[0].line, lead_in, "\n".join(map(_with_marker, items)))
        return
    for item in items:
        yield from _nested(item, lead_in)


def _nested(item: Block, lead_in: str) -> Iterator[Piece]:
    """Yield a bullet and its sub-bullets as one passage, or split them if that is too long.

    Each sub-bullet is then a passage, with the parent bullet's text in front of it as context.
    """
    if len(item.text) > _LONGEST_PASSAGE and "```" not in item.text:
        head, *children = re.split(r"\n[-*+] +", item.text)
        if children and len(head) <= _LONGEST_LEAD_IN:
            yield from (Piece(item.line, f"{lead_in} {head}", child.strip()) for child in children)
            return
    yield Piece(item.line, lead_in, item.text)


def _table(table: Block, lead_in: str) -> Iterator[Piece]:
    """Split a long table into parts, and repeat the header in each."""
    names, rule, *rows = table.text.split("\n")
    header = f"{names}\n{rule}"
    part: list[str] = []
    size = 0
    for row in rows:
        if part and size + len(row) > max(_LONGEST_PASSAGE, len(header)):
            yield Piece(table.line, lead_in, "\n".join((header, *part)))
            part, size = [], 0
        part.append(row)
        size += len(row)
    yield Piece(table.line, lead_in, "\n".join((header, *part)))
