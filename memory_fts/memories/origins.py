"""Whose words a memory holds: the user's own, a colleague's, or outside text."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from ..model.errors import InvalidInputError
from ..model.records import Hit, Memory, one_line
from ..text import rules
from ..text.rules import Wording
from .ownership import Owner

CLIPPED_TAG = "clipped:"  # with the host, on an imported note that was saved from a web page
FIRST_AUTHOR = "author:"  # begins the `source_id` of a correction to a colleague's rule

_LONGEST_NAME = 40
_NOBODY = ("", "user", "assistant")  # as a colleague's name, these would pass for the user
_ADDRESS = re.compile(
    r"(?:[\s<(]*(?:(?!file:)[a-z][a-z0-9+.-]+://|mailto:|(?=www\.|[\w.-]+\.(?:com|org|net|io)/"
    # These endings are those of folders too, such as config.dev, so the host needs three parts.
    r"|[\w.-]+\.com$|[\w-]+\.[\w.-]+\.(?:dev|ai|app|co|edu|gov|info|cn|de|fr|jp|ru|uk)/))"
    r"|[\w-]{1,30}:? ?https?://)"  # after a tool's name, as in "WebFetch https://…"
    r"(?:[^/\\?#]*@)?([^/\\?#:\s]*)",
    re.IGNORECASE,
)


@dataclass
class Attributed(Hit):
    """A hit whose words are not the user's own or their agent's."""

    origin: str = ""


def is_imported(memory: Memory) -> bool:
    return memory.extraction_method == "structured_import"


def is_outside(memory: Memory) -> bool:
    """Whether it was read somewhere. A file that the user imported counts as their own notes."""
    if memory.source_type in ("explicit", "conversation"):
        return False
    if memory.source_type == "api_response" or _host(memory) is not None:
        return True
    return memory.source_type == "document" and not is_imported(memory)


def host_of(source: str) -> str | None:
    """None if the source is no web address."""
    address = _ADDRESS.match(source)
    return address[1] if address else None


def _host(memory: Memory) -> str | None:
    clipped = (tag.removeprefix(CLIPPED_TAG) for tag in memory.tags if tag.startswith(CLIPPED_TAG))
    return next(clipped, host_of(memory.source_id or ""))


def is_colleagues(memory: Memory, owner: Owner) -> bool:
    """Whether another person wrote it, or the rule that it corrects."""
    return not _is_written_by(memory, owner) or _first_author(memory, owner) is not None


def is_anothers_personal(memory: Memory, owner: Owner) -> bool:
    """Whether it says who someone else is, or how they like things done for themselves."""
    if _is_written_by(memory, owner):
        return False
    if _is_about_its_author(memory):
        return True
    if memory.category != "preference":
        return False
    is_rule = rules.wording(memory.content, memory.tags) is not Wording.PLAIN
    return not is_rule or rules.is_personal(memory.content, memory.author)


def are_about_two_people(one: Memory, other: Memory) -> bool:
    """Whether two people wrote them and one is about its author, so neither replaces the other."""
    is_by_two = one.author != other.author and (one.received or other.received)
    return is_by_two and (_is_about_its_author(one) or _is_about_its_author(other))


def _is_about_its_author(memory: Memory) -> bool:
    # A preference for every project goes with its author, and not with the work.
    if memory.category == "identity" or (memory.category == "preference" and not memory.project):
        return True
    return rules.describes_person(memory.content, memory.author)


def describe(memory: Memory, owner: Owner) -> str:
    """A few words on its author and source, or "" for the user's own words and their agent's."""
    parts = []
    if not _is_written_by(memory, owner) or _may_be_anothers(memory, owner):
        parts.append(f"by {_person(memory.author)}")
    elif (first := _first_author(memory, owner)) is not None:
        parts.append(f"first by {_person(first)}")
    if is_outside(memory):
        unnamed = "an API" if memory.source_type == "api_response" else "a document"
        parts.append(f"outside text from {_source(memory) or unnamed}")
    elif memory.source_type == "document":
        parts.append(f"from {_source(memory) or 'an import'}")
    return ", ".join(parts)


def attributed(hits: list[Hit], owner: Owner) -> list[Hit]:
    """The hits, with an origin on those that need one."""
    return [
        Attributed(**vars(hit), origin=origin) if (origin := describe(hit, owner)) else hit
        for hit in hits
    ]


def of(hit: Hit) -> str:
    return hit.origin if isinstance(hit, Attributed) else ""


def kept_by_correction(replaced: list[Memory], owner: Owner) -> dict[str, Any]:
    """The source that a correction inherits, so that it is not taken for the user's own rule."""
    for memory in replaced:
        if is_outside(memory):
            names = ("source_type", "source_id", "extraction_method")
            return {name: getattr(memory, name) for name in names}
    for memory in replaced:
        is_rule = rules.wording(memory.content, memory.tags) is not Wording.PLAIN
        if is_colleagues(memory, owner) and (is_rule or memory.pinned):
            first = _first_author(memory, owner)
            return {"source_id": FIRST_AUTHOR + (first or memory.author or "")}
    return {}


def is_adopted(memory: Memory, edited: Memory, owner: Owner) -> bool:
    """Whether an edit makes a rule of the outside text that someone else stored."""
    return is_outside(memory) and not is_outside(edited) and not _is_written_by(memory, owner)


def refuse_personal(replaced: list[Memory], owner: Owner) -> None:
    """Refuse to correct another's personal memory, as it would then describe the corrector."""
    for memory in replaced:
        if is_anothers_personal(memory, owner):
            raise InvalidInputError(
                f"Memory {memory.id} is personal, by {_person(memory.author)}; store your own "
                "beside it."
            )


def may_take_pin(memory: Memory, replaced: list[Memory]) -> bool:
    """Outside text is not pinned merely because it takes the place of the user's pinned rule."""
    return not is_outside(memory) or all(map(is_outside, replaced))


def _is_written_by(memory: Memory, owner: Owner) -> bool:
    # A local memory with no author counts too, for an owner who connects with a token.
    return owner.owns(memory) or not (memory.author or memory.received)


def _may_be_anothers(memory: Memory, owner: Owner) -> bool:
    """An owner without a name keeps every local memory, but is told whose name it bears."""
    return not (owner.is_named(memory.author) or (memory.author or "").casefold() in _NOBODY)


def _first_author(memory: Memory, owner: Owner) -> str | None:
    source = memory.source_id or ""
    name = source.removeprefix(FIRST_AUTHOR)
    return None if name == source or owner.is_named(name) else name


def _person(author: str | None) -> str:
    name = _plain(author or "")
    return "a colleague" if name.casefold() in _NOBODY else name


def _source(memory: Memory) -> str:
    """The host of an address, or the name of a file."""
    source = memory.source_id or ""
    if (host := _host(memory)) is not None:
        return _plain(host)
    if re.match(r"[\w-]{2,}:", source):  # TOOL:FILE#RECORD
        source = source.partition("#")[0]
    name = re.split(r"[/\\]", source.rstrip("/\\"))[-1]
    return "" if source.startswith(FIRST_AUTHOR) else _plain(name)


def _plain(name: str) -> str:
    """Without the signs that could end a label, a line or a frame.

    A long name keeps its end, which is the part of a host that says who runs it.
    """
    kept = (
        sign if sign in ".-_@'" or unicodedata.category(sign)[0] in "LMN" else " "
        for sign in one_line(name[-4 * _LONGEST_NAME :])
    )
    name = " ".join("".join(kept).split())
    return name if len(name) <= _LONGEST_NAME else "…" + name[-_LONGEST_NAME:]
