"""Parses and checks the model's answer. A memory is dropped unless its quote is in a digest."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..core import credentials, fields, limits, records
from ..core.errors import InvalidInputError
from ..links.link_score import stems
from .backlog import Batch
from .model_command import AnswerError

KEYS = ("memories", "confirmed", "titled", "pairs")
MOST_MEMORIES = 40  # from one answer

_LONGEST_CONTENT = 2_000
_LONGEST_QUOTE = 500
_SHORTEST_QUOTE = 8  # bytes; anything shorter is found by chance
_OBJECT_START = re.compile(r"\{\s*(?:\}|\"(?:" + "|".join(KEYS) + ')")')
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+")
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")

Entry = dict[str, Any]


class Evidence(NamedTuple):
    """A quote that was found in a session."""

    session: str
    quote: str
    is_users: bool
    time: str | None


class Offered(NamedTuple):
    """A memory that the model offers, and that has passed the checks."""

    values: dict[str, Any]  # content, category, title, cues and rule
    evidence: list[Evidence]  # one for each session, beginning with the memory's own quote
    supersedes: list[str]


def parse(text: str) -> dict[str, list[Entry]]:
    """Find the JSON object in an answer, which may stand in a Markdown fence or after a remark."""
    start = _OBJECT_START.search(text)
    try:
        found = json.JSONDecoder().raw_decode(text, start.start() if start else text.index("{"))[0]
    except (ValueError, RecursionError) as error:
        if start and isinstance(error, json.JSONDecodeError):
            raise AnswerError(f"The model's answer is not valid JSON: {error}.") from None
        shown = records.opening(records.one_line(credentials.safe(text))) or "(nothing)"
        raise AnswerError(f"The model's answer holds no JSON object. It begins: {shown}") from None
    if found and found.keys().isdisjoint(KEYS):
        raise AnswerError("The model's answer is JSON, but has no list of `memories`.")
    for key in KEYS:
        entries = found[key] = found.get(key) or []
        if not (isinstance(entries, list) and all(isinstance(one, dict) for one in entries)):
            raise AnswerError(f"In the model's answer, `{key}` is not a list of objects.")
    return {key: found[key] for key in KEYS}


class Quotes:
    """Finds quotes in the digests of one request."""

    def __init__(self, batch: Batch) -> None:
        # The user's lines come first, since the assistant often repeats their words.
        lines = ((part.session.name, line) for part in batch.parts for line in part.digest.lines)
        self._lines = [
            (session, line, as_compared(line.text))
            for session, line in sorted(lines, key=lambda pair: not pair[1].is_users)
        ]

    def find(self, quotes: Iterable[object]) -> list[Evidence]:
        """List a piece of evidence for each session that holds one of the quotes."""
        found: dict[str, Evidence] = {}
        for quote in quotes:
            if isinstance(quote, str) and len(as_compared(quote).encode()) >= _SHORTEST_QUOTE:
                wanted = as_compared(quote)
                for session, line, text in self._lines:
                    if wanted in text and session not in found:
                        shown = _sentence_around(quote, line.text)
                        found[session] = Evidence(session, shown, line.is_users, line.time)
        return list(found.values())


def _sentence_around(quote: str, text: str) -> str:
    """Widen a quote to its sentence, since a few words can be made to support anything."""
    sentences = (one for one in _SENTENCE_END.split(text) if len(one) <= _LONGEST_QUOTE)
    whole = next((one for one in sentences if as_compared(quote) in as_compared(one)), quote)
    return records.opening(whole, _LONGEST_QUOTE)


def as_compared(text: str) -> str:
    """Normalise a text, to remove the differences that a model makes when it copies."""
    storable = text.encode(errors="replace").decode()
    return records.squeeze(storable.translate(_TYPOGRAPHY).casefold()).strip("\"'.… ")


def checked(entry: Entry, quotes: Quotes) -> Offered:
    """Check one offered memory. Raises InvalidInputError with the reason for dropping it."""
    content = fields.parse("content", entry.get("content")).strip()
    if len(content) > _LONGEST_CONTENT:
        raise InvalidInputError(f"it is longer than {_LONGEST_CONTENT:,} characters")
    if not (own := quotes.find([entry.get("quote")])):
        raise InvalidInputError("its quote is in no session")
    is_rule = None if entry.get("rule") is None else fields.parse("rule", entry["rule"])
    if is_rule and not own[0].is_users:
        raise InvalidInputError("it is a rule, but does not quote the user")
    # A rule that shares no word with what the user said is stored as an ordinary memory.
    is_stated = own[0].is_users and bool({*stems(content)} & {*stems(own[0].quote)})
    category = entry.get("category")
    values = labels(entry) | {
        "content": content,
        "category": category if category in fields.CATEGORIES else "fact",
        "rule": is_rule if is_stated else False,
    }
    credentials.refuse(values)
    evidence = quotes.find([entry.get("quote"), *texts(entry.get("also"))])
    if values["rule"]:
        evidence = [one for one in evidence if one.is_users]
    return Offered(credentials.public_fields(values), evidence, texts(entry.get("supersedes")))


def labels(entry: Entry) -> dict[str, Any]:
    """Take a title and cues from an entry. Models count badly, so excess is cut and not refused."""
    title = records.one_line(next(iter(texts(entry.get("title"))), ""))
    title = records.opening(title, limits.TITLE - 1)
    cues = [cue for cue in texts(entry.get("cues")) if len(cue) <= limits.TITLE]
    values = fields.parse_given({"title": title, "cues": cues[: limits.CUES]})
    credentials.refuse(values)
    return values


def texts(value: object) -> list[str]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)]


def described(entry: Entry) -> str:
    """Quote the opening of an offered memory, for a report."""
    return f"“{records.one_line(records.opening(credentials.safe(str(entry.get('content')))))}”"
