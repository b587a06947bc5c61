"""Edits JSON in place, with its comments, layout and trailing commas kept as they are."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

Key = str | int

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
_GAP = rf"(?>(?:\s|{_COMMENT})*)"
# This matches what strict JSON lacks: comments, unusual spaces and trailing commas. Strings, and
# commas that follow no value, are matched only so that they are kept.
_NOT_STRICT = re.compile(
    rf"(?P<kept>{_STRING}|[{{\[,:]{_GAP},)|{_COMMENT}|[^\S \t\r\n]|,(?={_GAP}[}}\]])", re.S
)
_COMMA = re.compile(f"{_GAP},", re.S)
_NEXT = re.compile(r"[^\s,:]")
# This finds where a value ends. It builds no objects, since a file may hold megabytes of them.
_scan = json.JSONDecoder(object_pairs_hook=len).raw_decode


class _Span(NamedTuple):
    """The offsets of one value in the text."""

    start: int  # In an object, this is the offset of the value's key.
    value_start: int
    end: int


def loads(text: str) -> Any:
    """Parse JSON with comments and trailing commas. A ValueError gives the line and column."""
    with suppress(ValueError):  # Most files are strict JSON, and `_strict` is slow on a large one.
        return json.loads(text)
    return json.loads(_strict(text))


def _strict(text: str) -> str:
    """Replace comments and trailing commas with spaces, so that all offsets stay the same."""
    return _NOT_STRICT.sub(lambda found: found["kept"] or re.sub(r".", " ", found[0]), text)


def _find(text: str, path: Sequence[Key]) -> tuple[_Span, dict[Key, _Span]]:
    """Locate the object or list at a path, and each of its members."""
    with suppress(ValueError):
        return _find_in_strict(text, path)
    return _find_in_strict(_strict(text), path)


def _find_in_strict(strict: str, path: Sequence[Key]) -> tuple[_Span, dict[Key, _Span]]:
    start = _skip(strict, 0)
    span = _Span(start, start, len(strict.rstrip()))
    for key in path:
        span = _members(strict, span)[key]
    return span, _members(strict, span)


def _members(strict: str, parent: _Span) -> dict[Key, _Span]:
    members: dict[Key, _Span] = {}
    end = parent.value_start + 1
    while (start := _skip(strict, end)) < parent.end - 1:
        key, value_start = len(members), start
        if strict[parent.value_start] == "{":
            key, key_end = _scan(strict, start)
            value_start = _skip(strict, key_end)
        _, end = _scan(strict, value_start)
        members[key] = _Span(start, value_start, end)
    return members


def _skip(strict: str, position: int) -> int:
    """Return the offset of the next key, value or closing bracket."""
    return next(_NEXT.finditer(strict, position)).start()


def _margin(text: str, position: int) -> str:
    """Return the indentation of the line that holds a position."""
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def put(text: str, path: Sequence[Key], value: object) -> str:
    """Set a member or an item. An index past the end appends, and missing parents are made."""
    *parents, key = path
    try:
        parent, members = _find(text, parents)
    except KeyError:
        return put(text, parents, [value] if isinstance(key, int) else {key: value})
    newline = "\r\n" if "\r\n" in text else "\n"
    indented = re.search(r'\n([ \t]+)"', text)
    step = indented[1] if indented else "  "

    def formatted(margin: str) -> str:
        return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", newline + margin)

    if old := members.get(key):
        return text[: old.value_start] + formatted(_margin(text, old.start)) + text[old.end :]
    outer = _margin(text, parent.value_start)
    last = max(members.values(), default=None)
    on_its_own_line = last and "\n" in text[parent.value_start : last.start]
    margin = _margin(text, last.start) if last and on_its_own_line else outer + step
    name = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
    added = newline + margin + name + formatted(margin)
    at = len(text[: parent.end - 1].rstrip())  # This is after any comment on the last line.
    if not last:
        added += "" if "\n" in text[at : parent.end] else newline + outer
    elif _COMMA.match(text, last.end):
        added += ","
    else:
        return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"
    return text[:at] + added + text[at:]


def delete(text: str, path: Sequence[Key]) -> str:
    """Remove a member or an item, and any parent that is left with no value and no comment."""
    parent, members = _find(text, path[:-1])
    span = members[path[-1]]
    gap = max((other.end for other in members.values() if other < span), default=parent.value_start)
    before = text[: span.start].rstrip()
    space, after = text[len(before) : span.start], text[span.end :]
    if comma := _COMMA.match(after):
        after = comma[0].removesuffix(",") + after[comma.end() :]
    elif (at := _strict(before[gap:]).rfind(",")) >= 0:
        # The last member has no comma after it, so the one before it goes.
        before = before[: gap + at] + before[gap + at + 1 :]
    if "//" in before.rpartition("\n")[2] and not re.match(r"[ \t]*\r?\n", after):
        # Without the line break, the rest of the line would become part of the comment above.
        before += space
    if len(before) == parent.value_start + 1 and after.lstrip()[:1] in "}]":
        return delete(text, path[:-1]) if len(path) > 1 else before + after.lstrip()
    return before + after
