"""Edits JSON in place, with its comments, layout and trailing commas kept as they are."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

Key = str | int

_TOKEN = re.compile(
    r'"(?:[^"\\\n]|\\.)*"|//[^\r\n]*|/\*.*?\*/|[{}\[\]:,]|[^\s{}\[\]:,"/]+|\S', re.S
)
_CLOSING = {"{": "}", "[": "]"}
_LARGE = 10_000  # characters


@dataclass
class _Node:
    start: int  # the offset of the value, or of its key inside an object
    value_start: int
    end: int = 0
    comma: int | None = None  # the offset of the comma that follows the value
    children: "list[tuple[Key, _Node]]" = field(default_factory=list)


def _tokens(text: str) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text) if token[0][:2] not in ("//", "/*"))


def fold(text: str, unfolded: Sequence[str]) -> tuple[str, dict[str, str]]:
    """Replace each large top-level value with a short placeholder, except those in `unfolded`.

    A client may keep megabytes of history in its file, and each edit reads all of its text. Return
    the short text, and the original value of each placeholder.
    """
    pieces, folded = [], {}
    decoder, key, previous = json.JSONDecoder(), "", ""
    depth = position = taken = 0
    while token := _TOKEN.search(text, position):
        word, position = token[0], token.end()
        if word[:2] in ("//", "/*"):
            continue
        if depth == 1 and previous == ":" and key[1:-1] not in unfolded:
            # The value has comments, or an error that `loads` will report.
            with suppress(ValueError):
                position, word = decoder.raw_decode(text, token.start())[1], ""
                if len(value := text[token.start() : position]) > _LARGE:
                    placeholder = f'"{hashlib.sha256(value.encode()).hexdigest()}"'
                    folded[placeholder] = value
                    pieces += [text[taken : token.start()], placeholder]
                    taken = position
        depth += (word in _CLOSING) - (word in _CLOSING.values())
        key, previous = previous, word
    return "".join([*pieces, text[taken:]]), folded


def unfold(text: str, folded: dict[str, str]) -> str:
    return re.sub(r'"[0-9a-f]{64}"', lambda found: folded.get(found[0], found[0]), text)


def loads(text: str) -> Any:
    """Parse JSON with comments and trailing commas. A ValueError gives the line and column."""
    with suppress(ValueError):
        return json.loads(text)
    plain = [character if character == "\n" else " " for character in text]
    tokens = list(_tokens(text))
    for place, token in enumerate(tokens):
        is_trailing = (
            token[0] == ","
            and 0 < place < len(tokens) - 1
            and tokens[place + 1][0] in "}]"
            and tokens[place - 1][0] not in "{[,:"
        )
        if not is_trailing:
            plain[token.start() : token.end()] = token[0]
    return json.loads("".join(plain))


def _parse(tokens: Iterator[re.Match[str]], first: re.Match[str], start: int) -> _Node:
    """Build the tree of offsets for one value. The text must have passed `loads`."""
    node = _Node(start, first.start(), first.end())
    if closing := _CLOSING.get(first[0]):
        while (token := next(tokens))[0] != closing:
            if token[0] == ",":
                node.children[-1][1].comma = token.start()
            elif closing == "]":
                node.children.append((len(node.children), _parse(tokens, token, token.start())))
            else:
                next(tokens)  # the colon
                child = _parse(tokens, next(tokens), token.start())
                node.children.append((json.loads(token[0]), child))
        node.end = token.end()
    return node


def _find(text: str, path: Sequence[Key]) -> _Node:
    tokens = _tokens(text)
    first = next(tokens)
    node = _parse(tokens, first, first.start())
    for key in path:
        node = dict(node.children)[key]
    return node


def _margin(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def put(text: str, path: Sequence[Key], value: object) -> str:
    """Set a member or an item. An index past the end appends, and missing parents are made."""
    *parents, key = path
    try:
        parent = _find(text, parents)
    except KeyError:
        return put(text, parents, [value] if isinstance(key, int) else {key: value})
    newline = "\r\n" if "\r\n" in text else "\n"
    step = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "

    def spelled(margin: str) -> str:
        return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", newline + margin)

    if old := dict(parent.children).get(key):
        return text[: old.value_start] + spelled(_margin(text, old.start)) + text[old.end :]
    outer = _margin(text, parent.value_start)
    last = parent.children[-1][1] if parent.children else None
    on_its_own_line = last and "\n" in text[parent.value_start : last.start]
    margin = _margin(text, last.start) if last and on_its_own_line else outer + step
    name = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
    added = newline + margin + name + spelled(margin)
    at = len(text[: parent.end - 1].rstrip())  # after any comment on the last line
    if not last:
        added += "" if "\n" in text[at : parent.end] else newline + outer
    elif last.comma is None:
        return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"
    else:
        added += ","
    return text[:at] + added + text[at:]


def delete(text: str, path: Sequence[Key]) -> str:
    """Remove one member or item, with its comma and spacing."""
    parent = _find(text, path[:-1])
    node = dict(parent.children)[path[-1]]
    before = text[: node.start].rstrip()
    space, after = text[len(before) : node.start], text[node.end :]
    if node.comma is not None:
        after = text[node.end : node.comma] + text[node.comma + 1 :]
    elif len(parent.children) > 1:
        comma = parent.children[-2][1].comma or 0
        before = before[:comma] + before[comma + 1 :]
    if "//" in before.rpartition("\n")[2] and not re.match(r"[ \t]*\r?\n", after):
        # Without the line break, the rest of the line would become part of the comment above.
        before += space
    if len(parent.children) == 1 and len(before) == parent.value_start + 1:
        after = after.lstrip() if after.lstrip()[:1] in "}]" else after
    return before + after


def is_bare(text: str, path: Sequence[Key]) -> bool:
    """Tell whether an object or a list holds nothing, not even a comment."""
    node = _find(text, path)
    return not text[node.value_start + 1 : node.end - 1].strip()
