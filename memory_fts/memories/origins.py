"""Says whose words a memory holds: the user's, a colleague's or an outside source's.

A correction inherits that origin, so that editing cannot make another's words look like the user's.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..core.errors import InvalidInputError
from ..core.records import OUTSIDE, Hit, Memory, one_line
from .ownership import Owner

FIRST_AUTHOR = "author:"  # begins the `source_id` of a correction to a colleague's rule

_LONGEST_NAME = 40
_NOBODY = ("", "user", "assistant")  # as a colleague's name, these would pass for the user


@dataclass
class Attributed(Hit):
    """A hit whose words are not the user's own or their agent's."""

    origin: str = ""


def is_colleagues(memory: Memory, owner: Owner) -> bool:
    """Tell whether another person wrote the memory, or the rule that it corrects."""
    return not _is_written_by(memory, owner) or _first_author(memory, owner) is not None


def is_anothers_personal(memory: Memory, owner: Owner) -> bool:
    """Tell whether the memory describes another person or their own preferences."""
    return not _is_written_by(memory, owner) and is_about_its_author(memory)


def is_about_its_author(memory: Memory) -> bool:
    # A preference for every project goes with its author, and not with the work.
    return memory.personal or (memory.category == "preference" and not memory.project)


def describe(memory: Memory, owner: Owner) -> str:
    """Describe a memory's author and source. Return "" for the user's or their agent's words."""
    parts = []
    if not _is_written_by(memory, owner) or _may_be_anothers(memory, owner):
        parts.append(f"by {_person(memory.author)}")
    elif (first := _first_author(memory, owner)) is not None:
        parts.append(f"first by {_person(first)}")
    if memory.is_outside:
        unnamed = "an API" if memory.source_type == "api_response" else "a document"
        parts.append(f"outside text from {_source(memory) or unnamed}")
    elif memory.source_type == "document":
        parts.append(f"from {_source(memory) or 'an import'}")
    return ", ".join(parts)


def attributed(hits: list[Hit], owner: Owner) -> list[Hit]:
    """Label each hit that a colleague wrote or that came from a document or the web.

    Such a hit gets an `origin`, for example "by Ana". The others are returned unchanged.
    """
    return [
        Attributed(**vars(hit), origin=origin) if (origin := describe(hit, owner)) else hit
        for hit in hits
    ]


def of(hit: Hit) -> str:
    return hit.origin if isinstance(hit, Attributed) else ""


def kept_by_correction(replaced: list[Memory], owner: Owner) -> dict[str, Any]:
    """Return the source fields that a new version inherits from the memories that it replaces.

    They keep third-party text or a colleague's rule from looking like the user's own words once it
    has been edited.
    """
    for memory in replaced:
        if memory.is_outside:
            names = ("source_type", "source_id", "extraction_method", "derived_from")
            return {name: getattr(memory, name) for name in names}
    for memory in replaced:
        if is_colleagues(memory, owner) and (memory.rule or memory.pinned):
            first = _first_author(memory, owner)
            return {"source_id": FIRST_AUTHOR + (first or memory.author or "")}
    return {}


def is_adopted(memory: Memory, edited: Memory, owner: Owner) -> bool:
    """Tell whether an edit vouches for third-party text that someone else stored.

    An edit does so if it makes the text a rule, or makes it no longer count as third-party text,
    such as a web page.
    """
    if not memory.is_outside or _is_written_by(memory, owner):
        return False
    return edited.rule > memory.rule or not will_be_outside(vars(edited))


def will_be_outside(values: Mapping[str, Any], rests_on_outside: bool = False) -> bool:
    """Tell whether a memory with these fields will count as third-party text, like a web page."""
    from ..core import classification

    source = classification.Source._make(values[name] for name in classification.Source._fields)
    return classification.origin_type(source, rests_on_outside) == OUTSIDE


def refuse_personal(replaced: list[Memory], owner: Owner) -> None:
    """Refuse to correct another's personal memory, as it would then describe the corrector."""
    for memory in replaced:
        if is_anothers_personal(memory, owner):
            raise InvalidInputError(
                f"Memory {memory.id} is personal, by {_person(memory.author)}; store your own "
                "beside it."
            )


def _is_written_by(memory: Memory, owner: Owner) -> bool:
    # A token for the whole store is no colleague's, so it is taken to be the owner's.
    is_unsigned = not (memory.author or memory.received)
    return owner.owns(memory) or (is_unsigned and not (owner.within and owner.within.team))


def _may_be_anothers(memory: Memory, owner: Owner) -> bool:
    """Tell whether the memory's author is a name that the store's owner is not known by.

    An owner who has set no name owns every local memory. Such a memory is still shown with its
    author's name.
    """
    return not (owner.is_named(memory.author) or (memory.author or "").casefold() in _NOBODY)


def _first_author(memory: Memory, owner: Owner) -> str | None:
    source = memory.source_id or ""
    name = source.removeprefix(FIRST_AUTHOR)
    return None if name == source or owner.is_named(name) else name


def _person(author: str | None) -> str:
    name = _safe_label(author or "")
    return "a colleague" if name.casefold() in _NOBODY else name


def _source(memory: Memory) -> str:
    """Return the host of the memory's source URL, or the name of its source file."""
    from ..core.classification import web_host

    source = memory.source_id or ""
    if (host := web_host(source, memory.tags)) is not None:
        return _safe_label(host)
    if re.match(r"[\w-]{2,}:", source):  # TOOL:FILE#RECORD
        source = source.partition("#")[0]
    name = re.split(r"[/\\]", source.rstrip("/\\"))[-1]
    return "" if source.startswith(FIRST_AUTHOR) else _safe_label(name)


def _safe_label(name: str) -> str:
    """Sanitise an author's or source's name, so that it cannot forge the text shown around it.

    Line breaks, brackets and most other punctuation become spaces. A long name keeps its end, which
    is the part of a host that says who runs it.
    """
    kept = (
        sign if sign in ".-_@'" or unicodedata.category(sign)[0] in "LMN" else " "
        for sign in one_line(name[-4 * _LONGEST_NAME :])
    )
    name = " ".join("".join(kept).split())
    return name if len(name) <= _LONGEST_NAME else "…" + name[-_LONGEST_NAME:]
