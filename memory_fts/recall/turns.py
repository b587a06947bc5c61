"""Recall from imported conversations, beyond the ranking of their turns.

A hit that is a user's question gets the answer that followed it. A query such as "what did we do
yesterday?", which shares no word with what was done, gets the conversations and memories of that
time.
"""

import re
from datetime import date
from itertools import chain, zip_longest

import apsw

from ..core import fields, records, times
from ..core.records import Answer, Hit
from ..memories.filters import Filters
from ..storage.database import Database
from ..storage.sqlfiles import sql
from ..text import dates, terms
from ..text.languages import without_go_ahead
from .search import Search

# A turn is a question if a sentence ends with a question mark, or if it has several lines, as a
# pasted error does.
_QUESTION = re.compile(r"\?(?!\w)|[？؟]|\n.*\n")

_RECAP_WORDS = re.compile(
    r"\b(?:what|where|summar\w+|recap|stand-?up|remind|catch|report|overview|list)\b"
    r"|什么|总结|回顾|哪"
)
# These words refer to work in general. Any other word names a topic, which needs a search.
_WORK_WORDS = re.compile(
    r"\b(?:work|do|done|did|happen|accomplish|achiev|finish|complet|ship|chang|progress|decid"
    r"|decision|learn|learnt|discuss|talk|leave|left|off|up|stop|stopp|get|got|go|went|session|note"
    r"|status|updat|daily|meeting|team|project|repo|writ|give|tell|show|draft|prepar|need|please"
    r"|quick|brief|short|everything|thing|stuff|morning|afternoon|evening|again|remember|s"
    r"|far|buil[dt]|mak|made|merg|commit|committ|fix|implement|add|last)"
    r"(?:e|e?s|ed|ing|ly)?\b|我们?|做了?|干了?|的|工作|一下|了"
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAY = re.compile(rf"(?<!the )\b(?:{'|'.join(_WEEKDAYS)})\b", re.IGNORECASE | re.ASCII)
_PAST = re.compile(r"\b(?:did|done|was|were|happened|last|left|summar\w+|recap)\b", re.IGNORECASE)


def attach_answers(search: Search, hits: list[Hit]) -> None:
    """Set `answer` on each hit that is a user's question, unless the answer is a hit itself."""
    by_id = {hit.id: hit for hit in hits}
    by_user = (hit for hit in hits if hit.is_turn and hit.author == "user")
    if questions := [hit.id for hit in by_user if _QUESTION.search(hit.content)]:
        for row in search.rows("turns.answers", ids=records.to_json(questions)):
            question_id, answer_id, content = map(records.decode, row)
            if answer_id not in by_id:
                by_id[question_id].answer = Answer(answer_id, content)


def recap(database: Database, text: str, filters: Filters, limit: int, now: float) -> list[Hit]:
    """Answer a question such as "what did we do yesterday?" with that time's history.

    Return nothing if the text names a topic, or if no conversation was imported for that time.
    """
    if not (period := asked_about(text, now)):
        return []
    since, until = period
    filters = filters._replace(
        since=max(since, filters.since or since), until=min(until, filters.until or until)
    )
    with database.read() as connection:
        if not (openings := sessions(connection, filters, now, limit)):
            return []
        return merged(openings, stored(connection, filters, now, limit), limit)


def asked_about(text: str, now: float) -> tuple[str, str] | None:
    """Return the start and end of the period in a question such as "what did we do yesterday?".

    Return None for any other text, including one that also names a topic to search for.
    """

    def as_days_ago(named: re.Match[str]) -> str:
        back = date.fromtimestamp(now).weekday() - _WEEKDAYS.index(named[0].casefold())
        return f"{back % 7 or 7} days ago"

    found = dates.find(text, now)
    # `dates.find` ignores weekdays, since beside a topic they tend to mean every week.
    if not found and _WEEKDAY.search(text) and _PAST.search(text):
        found = dates.find(_WEEKDAY.sub(as_days_ago, text), now)
    if not found or not _RECAP_WORDS.search(found.rest):
        return None
    rest = _WORK_WORDS.sub(" ", _RECAP_WORDS.sub(" ", found.rest))
    if terms.has_topic(without_go_ahead(rest)):
        return None
    return times.to_text(found.start), times.to_text(found.end - 0.001)


def sessions(connection: apsw.Connection, filters: Filters, now: float, most: int) -> list[Hit]:
    """Return the first request of each conversation between the filters' `since` and `until`."""
    return _hits(connection, "turns.openings", filters, now, most)


def stored(connection: apsw.Connection, filters: Filters, now: float, most: int) -> list[Hit]:
    """Return the memories stored in the filters' period, except imported ones, latest first."""
    return _hits(connection, "sessions.stored_between", filters, now, most)


def merged(openings: list[Hit], memories: list[Hit], most: int) -> list[Hit]:
    """Mix the first requests of conversations with other memories, for a recap of a period.

    The two take turns until there are `most` hits, which are returned latest first.
    """
    taken = list(filter(None, chain.from_iterable(zip_longest(openings, memories))))[:most]
    return sorted(taken, key=lambda hit: hit.created_at, reverse=True)


def _hits(
    connection: apsw.Connection, statement: str, filters: Filters, now: float, most: int
) -> list[Hit]:
    bindings = filters.bindings(connection, now) | {"most": most}
    bindings["categories"] = records.to_json(fields.CATEGORIES)
    return [Hit(**records.from_row(row)) for row in connection.execute(sql(statement), bindings)]
