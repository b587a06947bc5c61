"""Answers "what did we do yesterday?", which shares no word with what was done."""

import re

import apsw

from ..memories.filters import Filters
from ..model import fields, records, times
from ..model.records import Hit
from ..storage.sqlfiles import sql
from ..text import dates, terms

_CANDIDATES = 30
_ASKING = re.compile(
    r"\b(?:what|where|summar\w+|recap|stand-?up|remind|catch|report|overview|list)\b"
    r"|什么|总结|回顾|哪"
)
# Words for work in general. Any other word names a topic, which a search serves better.
_OF_WORK = re.compile(
    r"\b(?:work|do|done|did|happen|accomplish|achiev|finish|complet|ship|chang|progress|decid"
    r"|decision|learn|learnt|discuss|talk|leave|left|off|up|stop|stopp|get|got|go|went|session|note"
    r"|status|updat|daily|meeting|team|project|repo|writ|give|tell|show|draft|prepar|need|please"
    r"|quick|brief|short|everything|thing|stuff|morning|afternoon|evening|again|remember|s)"
    r"(?:e|e?s|ed|ing|ly)?\b|我们?|做了?|干了?|的|工作|一下|了"
)


def period(text: str, now: float) -> tuple[str, str] | None:
    """The first and last moment of the time that the text asks about, if it names no topic."""
    found = dates.find(text, now)
    if not found or not _ASKING.search(found.rest):
        return None
    if terms.has_topic(_OF_WORK.sub(" ", _ASKING.sub(" ", found.rest))):
        return None
    return times.to_text(found.start), times.to_text(found.end - 0.001)


def stored(connection: apsw.Connection, filters: Filters, now: float) -> list[Hit]:
    """What was stored on purpose between the filters' `since` and `until`, latest first."""
    bindings = filters.bindings(connection, now) | {"most": _CANDIDATES}
    bindings["categories"] = records.to_json(fields.CATEGORIES)
    rows = connection.execute(sql("sessions.stored_between"), bindings)
    return [Hit(**records.from_row(row)) for row in rows]
