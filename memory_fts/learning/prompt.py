"""Writes `learn`'s prompt: the instructions, the existing memories and the condensed sessions."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import apsw

from ..core import credentials, records
from ..core.records import Hit, handle
from ..memories import brief_order
from ..memories.filters import Filters
from ..memories.ownership import Owner
from ..storage.sqlfiles import sql
from .backlog import Batch

INSTRUCTIONS = Path(__file__).with_name("prompt.md")

_MEMORY_CHARACTERS = 25_000  # of present memories in one request
_LONGEST_MEMORY = 300
_MOST_MEMORIES = 300
_MOST_REJECTED = 30
_MOST_PAIRS = 15
_REJECTED = "The user rejected these, so do not offer them again:"


class Request(NamedTuple):
    batch: Batch
    text: str
    shown: dict[str, Hit]  # the present memories in it, by handle; the answer may name only these


def write(connection: apsw.Connection, batch: Batch, owner: Owner, now: float) -> Request:
    filters = Filters(project=batch.project, no_turns=True).bindings(connection, now)
    shown, lines, length = {}, [], 0
    for hit in brief_order.select(connection, filters, owner, _MOST_MEMORIES, now):
        if not hit.is_outside:
            line = _memory_line(hit)
            length += len(line)
            if length >= _MEMORY_CHARACTERS:
                break
            shown[handle(hit.id)] = hit
            lines.append(line)
    pairs = [
        f"earlier {name}, later {handle(hit.newer)}"
        for name, hit in shown.items()
        if hit.newer and handle(hit.newer) in shown
    ]
    asked = {"project": batch.project, "most": _MOST_REJECTED}
    rejected = [
        _text(records.decode(text))
        for (text,) in connection.execute(sql("learning.rejected"), asked)
    ]
    parts = [
        INSTRUCTIONS.read_text(encoding="utf-8"),
        _element("memories", lines or ["(none yet)"]),
        _element("pairs", pairs[:_MOST_PAIRS]),
        _element("rejected", rejected and [_REJECTED, *rejected]),
        *(_element("session", part.digest.rendered()) for part in batch.parts),
        "Now reply with the JSON object.\n",
    ]
    return Request(batch, "\n".join(filter(None, parts)), shown)


def _memory_line(hit: Hit) -> str:
    marks = hit.created_at[:10]
    if brief_order.is_pin_or_rule(hit):
        marks += ", rule"
    elif not (hit.title or hit.is_imported):
        marks += ", no title"
    return f"[{records.one_line(handle(hit.id))}] ({marks}) {_text(hit.content)}"


def _text(content: str) -> str:
    return records.one_line(records.opening(credentials.safe(content), _LONGEST_MEMORY))


def _element(name: str, lines: Sequence[str]) -> str:
    """Wrap lines in an XML-like element, and escape any closing tag that they contain."""
    body = "\n".join(lines).replace(f"</{name}", f"‹/{name}")
    return f"<{name}>\n{body}\n</{name}>\n" if lines else ""
