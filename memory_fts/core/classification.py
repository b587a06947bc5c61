"""Decides what a memory is: where its words come from, and whether it is a rule or personal.

This runs once, when the memory is written. Everything else reads the stored answers.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from . import rules
from .records import IMPORTED, LEARNED, OUTSIDE, STORED, TURN
from .rules import Wording

CLIPPED_TAG = "clipped:"  # followed by the host, on an imported note that was saved from the web

# The `rule_certainty` for each `Wording`, from PLAIN to RULE. A brief sorts its rules by it.
_CERTAINTY = {"identity": (0.8, 0.8, 0.8, 0.9), "preference": (0.4, 0.7, 0.8, 0.9)}
_OTHER_CERTAINTY = (0.0, 0.0, 0.2, 0.5)
_TEMPORARY_CERTAINTY = 0.1

_FIRST_HAND = ("explicit", "conversation")  # source types
_WEB_ADDRESS = re.compile(
    r"(?:[\s<(]*(?:(?!file:)[a-z][a-z0-9+.-]+://|mailto:|(?=www\.|[\w.-]+\.(?:com|org|net|io)/"
    # A folder may be named config.dev, so with any other ending the host needs three parts.
    r"|[\w.-]+\.com$|[\w-]+\.[\w.-]+\.[a-z]{2,}/))"
    r"|[\w-]{1,30}:? ?https?://)"  # after a tool's name, as in "WebFetch https://…"
    r"(?:[^/\\?#]*@)?([^/\\?#:\s]*)",
    re.IGNORECASE,
)


class Source(NamedTuple):
    """The fields of a memory that say where it came from."""

    source_type: str
    source_id: str | None
    extraction_method: str
    tags: Sequence[str]
    origin_type: str | None  # as the importer or an earlier classification left it


def origin_type(source: Source, rests_on_outside: bool = False) -> str:
    """Classify a source. A memory counts as imported only if the importer has marked it so."""
    is_structured = source.extraction_method == "structured_import"
    if is_structured and source.source_type == "conversation" and source.source_id is not None:
        return TURN
    if source.origin_type == LEARNED:
        # Only the owner's "keep" ends this state, so that an edit cannot share it with colleagues.
        return LEARNED
    is_imported = source.origin_type in (IMPORTED, TURN)
    is_read = (
        source.source_type == "api_response"
        or (source.source_type == "document" and not (is_imported and is_structured))
        or web_host(source.source_id, source.tags) is not None
    )
    if source.source_type not in _FIRST_HAND and (is_read or rests_on_outside):
        return OUTSIDE
    return IMPORTED if is_imported else STORED


def web_host(source_id: str | None, tags: Sequence[str] = ()) -> str | None:
    """Find the host of the web page that a memory came from. None if it came from no web page."""
    for tag in tags:
        if tag.startswith(CLIPPED_TAG):
            return tag.removeprefix(CLIPPED_TAG)
    address = _WEB_ADDRESS.match(source_id or "")
    return address[1] if address else None


def rule_certainty(content: str, category: str, source: Source, expires: bool) -> float:
    """Estimate how surely a memory is a rule, from 0 (not a rule) to 0.9."""
    wording = rules.wording(content, source.tags)
    is_agent_report = source.source_type in ("agent_inference", "observation")
    if wording is Wording.ASIDE and is_agent_report and category in ("lesson", "fact", "strategy"):
        return 0.0  # An agent's report of a fault often ends in advice, which is not a rule.
    certainty = _CERTAINTY.get(category, _OTHER_CERTAINTY)[wording]
    if certainty and (expires or rules.is_temporary(content)):
        # "Do not merge it yet" is temporary, but "Told again today: never push to main" lasts.
        lasts = category in _CERTAINTY or rules.says_always(content)
        return _TEMPORARY_CERTAINTY if lasts else 0.0
    return certainty


def is_personal(content: str, category: str, tags: Sequence[str], author: str | None) -> bool:
    """Tell whether a memory is about its author, and so says nothing about a colleague's work."""
    if category == "identity" or rules.describes_person(content, author):
        return True
    return category == "preference" and (
        rules.wording(content, tags) is Wording.PLAIN or rules.mentions_person(content, author)
    )
