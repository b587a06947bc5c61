"""Checks and stores the memories that a model has extracted from past sessions.

A memory is dropped unless the quote that supports it is in the session text that the model was
sent. Each change is recorded, so that the run can be undone.
"""

import json
import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any, NamedTuple

import apsw

from ..admin import erasure
from ..core import credentials, fields, limits, records
from ..core.errors import InvalidInputError
from ..core.records import Memory
from ..links.link_score import stems
from ..memories import lookup, writes
from ..memories.access import Access
from ..storage.connections import text_hash
from ..storage.sqlfiles import sql
from . import runs
from .backlog import Part
from .model_command import AnswerError
from .prompt import Request

_KEYS = ("memories", "confirmed", "titled", "pairs")
_MOST_MEMORIES = 40  # from one answer
_LONGEST_CONTENT = 2_000
_LONGEST_QUOTE = 500
_SHORTEST_QUOTE = 8  # bytes; anything shorter is found by chance
_OBJECT_START = re.compile(r"\{\s*(?:\}|\"(?:" + "|".join(_KEYS) + ')")')
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+")
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")
_MOST_FORGOTTEN = 2_000  # each offered memory is compared with this many forgotten ones
_SAME_WORDS = 0.75  # two texts say the same if this share of their words agrees, in order
# A new memory's values for these are recorded, so that an undo can tell if the owner edited it.
_EDITABLE = ("category", "tags", "title", "cues", "rule", "pinned", "project", "files", "intent")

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
    if found and found.keys().isdisjoint(_KEYS):
        raise AnswerError("The model's answer is JSON, but has no list of `memories`.")
    for key in _KEYS:
        entries = found[key] = found.get(key) or []
        if not (isinstance(entries, list) and all(isinstance(one, dict) for one in entries)):
            raise AnswerError(f"In the model's answer, `{key}` is not a list of objects.")
    return {key: found[key] for key in _KEYS}


class Quotes:
    """Verifies a model's quotes, by finding them in the session text that it was sent."""

    def __init__(self, parts: list[Part]) -> None:
        # The user's lines come first, since the assistant often repeats their words.
        lines = ((part.session.name, line) for part in parts for line in part.digest.lines)
        self._lines = [
            (session, line, as_compared(line.text))
            for session, line in sorted(lines, key=lambda pair: not pair[1].is_users)
        ]

    def find(self, quotes: Iterable[object]) -> list[Evidence]:
        """Return the matching sentence from each session that contains one of the quotes."""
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
    """Normalise case, spacing, quotation marks and dashes, so that a loose quote still matches."""
    storable = text.encode(errors="replace").decode()
    return records.squeeze(storable.translate(_TYPOGRAPHY).casefold()).strip("\"'.… ")


def _checked(entry: Entry, quotes: Quotes) -> Offered:
    """Check one offered memory. Raise InvalidInputError with the reason for dropping it."""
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
    values = _labels(entry) | {
        "content": content,
        "category": category if category in fields.CATEGORIES else "fact",
        "rule": is_rule if is_stated else False,
    }
    credentials.refuse(values)
    evidence = quotes.find([entry.get("quote"), *_texts(entry.get("also"))])
    if values["rule"]:
        evidence = [one for one in evidence if one.is_users]
    return Offered(credentials.public_fields(values), evidence, _texts(entry.get("supersedes")))


def _labels(entry: Entry) -> dict[str, Any]:
    """Return the title and the cues (trigger phrases) that the model suggests for a memory.

    Models count badly, so a long title is cut and long or surplus cues are dropped, without an
    error.
    """
    title = records.one_line(next(iter(_texts(entry.get("title"))), ""))
    title = records.opening(title, limits.TITLE - 1)
    cues = [cue for cue in _texts(entry.get("cues")) if len(cue) <= limits.TITLE]
    values = fields.parse_given({"title": title, "cues": cues[: limits.CUES]})
    credentials.refuse(values)
    return values


def _texts(value: object) -> list[str]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)]


def _confidence(sessions: int) -> float:
    """Rate a memory by the number of sessions behind it: 0.6 for one, 0.76 for two, and so on."""
    return round(1 - 0.4 * 0.6 ** (sessions - 1), 3)


class AnswerWriter:
    """Stores the changes that one model answer asks for, inside the caller's write transaction."""

    def __init__(
        self, connection: apsw.Connection, access: Access, run: int, request: Request, now: str
    ) -> None:
        self._connection = connection
        self._access = access
        self._owner = access.owner(connection)
        self._run = run
        self._project = request.batch.project
        self._quotes = Quotes(request.batch.parts)
        self._shown = request.shown
        self._now = now

    def apply(self, given: dict[str, list[Entry]]) -> list[str]:
        """Store the changes in a model's answer, and return the reason for each rejected entry."""
        dropped = []
        for place, entry in enumerate(given["memories"]):
            try:
                if place >= _MOST_MEMORIES:
                    raise InvalidInputError(f"an answer may have {_MOST_MEMORIES} at most")
                self._add_or_confirm(_checked(entry, self._quotes))
            except InvalidInputError as error:
                shown = records.opening(credentials.safe(str(entry.get("content"))))
                dropped.append(f"“{records.one_line(shown)}”: {str(error).rstrip('.')}.")
        steps = {
            "confirmed": self._confirm_named,
            "titled": self._label,
            "pairs": self._apply_verdict,
        }
        for key, step in steps.items():
            for entry in given[key]:
                try:
                    step(entry)
                except InvalidInputError as error:
                    dropped.append(f"an entry of `{key}`: {error}")
        return dropped

    def _add_or_confirm(self, offered: Offered) -> None:
        """Add an offered memory, or confirm the current one that has the same text."""
        content = offered.values["content"]
        asked = {"project": self._project, "text_hash": text_hash(content)}
        rows = self._connection.execute(sql("learning.same_text"), asked)
        for duplicate in (Memory(**records.from_row(row)) for row in rows.fetchall()):
            if records.comparable(duplicate.content) == records.comparable(content):
                if not duplicate.active:
                    raise InvalidInputError("it was forgotten or corrected before")
                return self._confirm(duplicate, offered.evidence)
        if self._was_rejected(content):
            raise InvalidInputError("it was forgotten before")
        memory = self._add(offered)
        replaced = [
            old
            for old in filter(None, map(self._named, offered.supersedes))
            if old.created_at < memory.created_at
        ]
        values = {name: (None, vars(memory)[name]) for name in _EDITABLE}
        if guarded := [old for old in replaced if not self._may_replace(old, memory)]:
            proposal = {"id": memory.id, "target": guarded[0].id, "now": self._now}
            self._connection.execute(sql("learning.propose"), proposal)
            return self._record("proposed", memory.id, guarded[0].id, values)
        self._record("added", memory.id, None, values)
        for old in replaced:
            self._supersede(old, memory)
        return None

    def _add(self, offered: Offered) -> Memory:
        first = offered.evidence[0]
        said_at = min(max(one.time or "" for one in offered.evidence) or self._now, self._now)
        given = offered.values | {
            "source_id": first.session,
            "extraction_method": "llm_extract",
            "origin_type": records.LEARNED,
            "quote": first.quote,
            "confidence": _confidence(len(offered.evidence)),
        }
        defaults = fields.DEFAULTS | {"project": self._project} | self._access.authorship()
        self._access.note_author(self._connection)
        stored = writes.store(self._connection, given, defaults, [], said_at, self._owner)
        self._connection.execute(sql("learning.freshen"), {"id": stored.id, "now": self._now})
        self._add_evidence(stored.id, offered.evidence)
        return stored

    def _add_evidence(self, memory_id: str, evidence: list[Evidence]) -> int:
        """Record the sessions that support a memory, and return how many it now has."""
        rows = [one._asdict() | {"id": memory_id, "run": self._run} for one in evidence]
        self._connection.executemany(sql("learning.add_evidence"), rows)
        return int(self._connection.execute(sql("learning.session_count"), {"id": memory_id}).get)

    def _was_rejected(self, content: str) -> bool:
        """Tell whether the owner has erased this text, or forgotten a nearly identical one."""
        asked = {"project": self._project, "digest": erasure.digest(content)}
        if self._connection.execute(sql("learning.was_erased"), asked).get:
            return True
        matcher = SequenceMatcher(b=stems(content), autojunk=False)
        for old in self._forgotten:
            matcher.set_seq1(old)
            if matcher.ratio() >= _SAME_WORDS:
                return True
        return False

    @cached_property
    def _forgotten(self) -> list[list[str]]:
        asked = {"project": self._project, "most": _MOST_FORGOTTEN}
        rows = self._connection.execute(sql("learning.forgotten"), asked)
        return [stems(records.decode(text)) for (text,) in rows]

    def _named(self, name: object) -> Memory | None:
        """Look up a memory by the handle that the model gave.

        Return None unless the memory was in the prompt and is still current.
        """
        shown = self._shown.get(str(name).strip("[] "))
        memory = shown and lookup.find(self._connection, shown.id)
        return memory if memory and memory.active else None

    def _may_change(self, memory: Memory) -> bool:
        return self._owner.owns(memory) and not (memory.is_protected or memory.is_imported)

    def _may_replace(self, old: Memory, new: Memory) -> bool:
        """Tell whether `new` may supersede `old` without the owner's approval.

        `old` must be the owner's, and neither protected nor imported. `new` must apply at least as
        widely, must not expire, and must be a rule if `old` is one.
        """
        is_as_wide = new.project in (None, old.project) and not new.expires_at
        return self._may_change(old) and is_as_wide and (new.rule or not old.rule)

    def _supersede(self, old: Memory, new: Memory) -> None:
        """Replace `old` with `new`, unless that would put an unreviewed memory over a normal one.

        A memory from `learn` is not shared until the owner reviews it. If it replaced `old`,
        colleagues would have neither, and nor would an owner who rejects it. So the two are only
        linked, and a recall gives both.
        """
        if old.is_learned or not new.is_learned:
            self._change("superseded", old, {"active": False, "superseded_by": new.id}, new.id)
        else:
            self._connection.execute(sql("learning.link"), {"earlier": old.id, "later": new.id})

    def _confirm_named(self, entry: Entry) -> None:
        evidence = self._quotes.find([entry.get("quote"), *_texts(entry.get("also"))])
        if memory := self._named(entry.get("id")):
            self._confirm(memory, evidence)

    def _confirm(self, memory: Memory, evidence: list[Evidence]) -> None:
        evidence = [one for one in evidence if one.is_users or not memory.rule]
        if memory.is_protected or not (evidence and self._owner.owns(memory)):
            return
        changed: dict[str, Any] = {"refreshed_at": self._now}
        sessions = self._add_evidence(memory.id, evidence)
        if memory.is_learned:
            changed["confidence"] = max(memory.confidence, _confidence(sessions))
        self._change("confirmed", memory, changed)

    def _label(self, entry: Entry) -> None:
        """Give a memory the title and trigger phrases that the model suggests, if it lacks them."""
        if (memory := self._named(entry.get("id"))) and self._may_change(memory):
            labels = _labels(entry)
            # Colleagues may see this memory, so its title and cues must use only its own words.
            if not memory.is_learned:
                fits = {*stems(memory.content)}.issuperset
                title = labels["title"] if fits(stems(labels["title"] or "")) else None
                cues = [cue for cue in labels["cues"] if fits(stems(cue))]
                labels = {"title": title, "cues": cues}
            if missing := {n: new for n, new in labels.items() if new and not vars(memory)[n]}:
                self._change("titled", memory, missing)

    def _apply_verdict(self, entry: Entry) -> None:
        """Act on the model's verdict on whether a later memory replaces a similar earlier one.

        "replaces" supersedes the earlier memory where that is safe, and "distinct" removes their
        link.
        """
        earlier, later = self._named(entry.get("earlier")), self._named(entry.get("later"))
        if not (earlier and later) or self._shown[records.handle(earlier.id)].newer != later.id:
            return
        if entry.get("verdict") == "replaces" and self._may_replace(earlier, later):
            self._supersede(earlier, later)
        elif entry.get("verdict") == "distinct" and not earlier.is_protected:
            writes.clear(self._connection, later.id, earlier.id)
            self._record("distinct", later.id, earlier.id, {})

    def _change(
        self, kind: runs.Kind, memory: Memory, changed: dict[str, Any], other: str | None = None
    ) -> None:
        runs.set_fields(self._connection, memory, changed, self._now)
        values = {name: (vars(memory)[name], new) for name, new in changed.items()}
        self._record(kind, memory.id, other, values)

    def _record(self, kind: runs.Kind, memory_id: str, other: str | None, values: object) -> None:
        """Record a change for the undo. `values` has each changed field's old and new value."""
        row = (self._run, kind, memory_id, other, records.to_json(values))
        self._connection.execute(sql("learning.note_change"), row)
