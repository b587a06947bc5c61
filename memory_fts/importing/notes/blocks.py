"""Cuts Markdown into its top-level blocks, each as it was written. markdown-it does the parsing."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

# A "fold" begins a `<details>` element, and an "unfold" ends it.
Kind = Literal["heading", "paragraph", "item", "code", "table", "other", "fold", "unfold"]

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
_LONGEST_HEADING = 200  # a longer "heading" is really a paragraph with a line under it


class Block(NamedTuple):
    kind: Kind
    line: int
    text: str  # for a list item, without its marker
    level: int = 0  # of a heading
    marker: str = ""  # of an item: `-` or `3.`; of a fold: `open` unless it is collapsed
    is_attached: bool = False  # no blank line stands before it


class _TopLevel(list[Token]):
    """Keeps only the tokens that start a top-level block, which are a tenth of them."""

    def append(self, token: Token) -> None:
        top_level = 1 if token.type == "list_item_open" else 0  # an item is inside its list
        if token.type in _KINDS and token.level == top_level:
            super().append(token)


@cache
def _parser() -> MarkdownIt:
    # Without `reference`, link definitions are paragraphs instead of vanishing.
    return MarkdownIt().enable("table").disable("reference")


def blocks(text: str, first_line: int) -> Iterator[Block]:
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
    """Turn the tags of each `<details>` into blocks. A `fold` has the summary as its text."""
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
