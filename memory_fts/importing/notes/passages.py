"""Groups the blocks under one heading into passages that can be understood alone."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ..entries import Skipped
from .blocks import Block

COMMENT = Skipped("comments")
_LONGEST_PASSAGE = 2_000  # the most characters that are kept together as one passage
_LONGEST_STEPS = 1_000  # the same limit for a numbered list
LONGEST_LEAD_IN = 200
_LONGEST_FRAGMENT = 24  # characters; an item this short, of up to two words, cannot stand alone
_MOST_CODE = 20_000

REASON = re.compile(r"^[*_]{0,2}(?:Why|How\sto\sapply)[*_]{0,2}[:：]", re.IGNORECASE | re.MULTILINE)

_STRUCK = re.compile(r"~~(?!~)(?:[^~]|~(?!~))+~~|<(s|del|strike)>[^<]*</\1>")
_EMPHASIS = "*_ "
_SENTENCE_END = re.compile(r"[.!?。！？][*_\"')]*\s+|\n\n")
_POINTS_AHEAD = re.compile(r"\b(?:following|these|below|never|avoid|do not|don't)\b", re.IGNORECASE)
_INCLUDE = re.compile(r"@(?:[\w~./\\-]*[./]\w+|[A-Z]+)")
_PICTURE = re.compile(r"!\[\[[^\[\]]*\]\]|\[?!\[[^\[\]]*\]\([^()]*\)(?:\]\([^()]*\))?")
_LAYOUT_TAG = re.compile(r"</?(?:p|div|br|hr|img|a|center|details|picture|source)\b[^<>]*>")
_CONTENTS_LINE = re.compile(r"(?:[-*+] |\d+\. )?(?:\[[^\[\]]*\]\(#[^()]*\)|\[\[#[^\[\]]*\]\])")
_DEFINITION = re.compile(r"\[[^\[\]^]+\]: +\S+(?: +[\"'(].*)?")
_PLACEHOLDER = re.compile(r"(?:\[[ x]\] ?)?(?:tb[acd]|todo|n/a|\{\{[^{}]*\}\}|\[toc\]|[\W_]*)\.?")


class Piece(NamedTuple):
    """A passage before its title and headings are put in front of it."""

    line: int
    lead_in: str  # the words that introduce it, such as "Never do these:"
    text: str


def without_filler(block: Block) -> Block | Skipped:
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
            if not _INCLUDE.fullmatch(line.strip()) or (kept and ends_in_colon(kept[-1])):
                kept.append(line)
        if not kept:
            return Skipped("`@file` lines, whose files can be imported themselves")
        block = block._replace(text="\n".join(kept))
    if block.text.startswith("<!--") and block.text.find("-->") == len(block.text) - len("-->"):
        return COMMENT
    if all(_CONTENTS_LINE.fullmatch(line) or _DEFINITION.fullmatch(line) for line in lines):
        return Skipped("tables of contents and link definitions")
    words = _LAYOUT_TAG.sub("", _PICTURE.sub("", block.text)).strip()
    if _PLACEHOLDER.fullmatch(words.lower()) and words.isascii():
        return Skipped("pictures, embeds and placeholders")
    return block


def unstruck(text: str) -> str:
    """Remove the parts of a text that are struck out."""
    return _STRUCK.sub("", text)


def whole(blocks: list[Block]) -> Iterator[Piece]:
    """Join the blocks into one passage, or into a few if one would be too long."""
    parts: list[str] = []
    line = size = 0
    lead_in = pending = subheading = ""
    for place, block in enumerate(blocks):
        follows_on = place and (block.kind == "code" or ends_in_colon(blocks[place - 1].text))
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


def one_by_one(blocks: list[Block], has_heading: bool, joins_reasons: bool) -> Iterator[Piece]:
    """Make each paragraph and bullet a passage, with its lead-in and any code or reason."""
    runs = [list(run) for _, run in groupby(blocks, lambda b: b.kind == "item" or b)]
    lead_in = ""
    last: Piece | None = None
    for place, run in enumerate(runs):
        first = run[0]
        pieces = []
        is_reason = joins_reasons and first.kind == "paragraph" and REASON.match(first.text)
        follows_on = first.kind == "code" or (is_reason and not ends_in_colon(first.text))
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
                    lead_in, pieces = f"{inherited[-LONGEST_LEAD_IN:]} {lead_in}".strip(), []
        if last:
            yield last
        yield from pieces[:-1]
        last = pieces[-1] if pieces else None
    if last:
        yield last


def ends_in_colon(text: str) -> bool:
    return text.rstrip(_EMPHASIS).endswith((":", "："))


def _lead_in(paragraph: Block, following: list[Block]) -> str:
    """Return the part of a paragraph that introduces what follows: all, its last sentence or ""."""
    if not following or following[0].kind == "code":
        return ""
    text = paragraph.text
    sentence = _SENTENCE_END.split(text)[-1]
    is_open = not text.rstrip(_EMPHASIS).endswith(tuple(".!?。！？"))
    is_label = is_open and text.startswith("**") and text.endswith("**") and text.count("**") == 2
    is_short = len(text) <= LONGEST_LEAD_IN
    if ends_in_colon(text) or (is_label and is_short):
        return text if is_short else _tail(sentence)
    if following[0].kind == "paragraph":
        return ""
    if is_open or following[0].is_attached or _POINTS_AHEAD.search(sentence):
        return text if is_short and sentence == text else _tail(sentence)
    return ""


def _tail(sentence: str) -> str:
    return sentence if len(sentence) <= LONGEST_LEAD_IN else "…" + sentence[-LONGEST_LEAD_IN:]


def _with_marker(block: Block) -> str:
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
    """Keep a bullet with its sub-bullets. If that is too long, make it the lead-in of each."""
    if len(item.text) > _LONGEST_PASSAGE and "```" not in item.text:
        head, *children = re.split(r"\n[-*+] +", item.text)
        if children and len(head) <= LONGEST_LEAD_IN:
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
