"""Reads notes: a memory for each top-level bullet and each paragraph."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any, TextIO

from markdown_it import MarkdownIt

from ..model import limits
from . import Entry, decoding, other_tools

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(\w[\w-]*:.*?\n)---[ \t]*(?:\n|\Z)", re.DOTALL)
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])[ \t]*")
_BLOCKS = ("paragraph_open", "blockquote_open", "table_open", "html_block", "fence", "code_block")


def read(file: TextIO, source: str) -> Iterator[Entry]:
    text = file.read(limits.IMPORT_RECORD + 1)
    if len(text) > limits.IMPORT_RECORD:
        raise decoding.too_long()
    shared: dict[str, Any] = other_tools.origin(source)
    front: dict[str, str] = {}
    if found := _FRONT_MATTER.match(text):
        pairs = (line.partition(":") for line in found[1].splitlines())
        front = {key.strip().lower(): value.strip(" \t\"'") for key, _, value in pairs}
        shared["category"] = other_tools.category(front.get("type"))
        shared["tags"] = [front[key] for key in ("name", "type") if key in front]
        text = "\n" * found[0].count("\n") + text[found.end() :]
    for line, headings, content in _blocks(text):
        intent = " > ".join(filter(None, [front.get("description"), *headings]))
        yield f"line {line}", shared | {"content": content, "intent": intent[: limits.NOTE]}


def _blocks(text: str) -> list[tuple[int, list[str], str]]:
    """Each block's first line, the headings above it, and its text as it was written."""
    lines = text.split("\n")
    tokens = MarkdownIt().enable("table").disable("inline").parse(text)
    headings: dict[str, str] = {}
    blocks: list[tuple[int, list[str], str]] = []
    stands_alone = True
    for place, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0:
            headings = {tag: title for tag, title in headings.items() if tag < token.tag}
            headings[token.tag] = tokens[place + 1].content
            stands_alone = True
        is_bullet = token.type == "list_item_open" and token.level == 1
        if not token.map or not (is_bullet or (token.type in _BLOCKS and token.level == 0)):
            continue
        first, *rest = lines[token.map[0] : token.map[1]]
        if is_bullet:
            first, rest = (
                _BULLET.sub("", first, count=1),
                textwrap.dedent("\n".join(rest)).split("\n"),
            )
        content = "\n".join(line.rstrip() for line in (first, *rest)).strip()
        if not content or (content.startswith("<!--") and content.endswith("-->")):
            continue
        if token.type in ("fence", "code_block") and not stands_alone:
            line, above, introduction = blocks.pop()  # code belongs with the words before it
            blocks.append((line, above, f"{introduction}\n\n{content}"))
        else:
            blocks.append((token.map[0] + 1, list(headings.values()), content))
        # One block of code each, which also keeps this loop linear.
        stands_alone = token.type in ("fence", "code_block")
    return blocks
