"""A session of OpenCode, in `~/.local/share/opencode/opencode.db`.

A database has no lines, so the millisecond in which a part was written stands for its line. Unlike
a count of parts, that number never goes back when OpenCode deletes reverted messages.
"""

import re
from collections.abc import Iterator
from typing import Any, TypeGuard

import apsw

from ...core import times
from ...core.errors import InvalidInputError
from ...hooks import tool_calls
from ...storage.sqlfiles import sql
from ..entries import Invalid, Record, Skipped
from ..text_files import Source
from . import other_databases, turns
from .actions import Action, Call, OpenCalls
from .other_databases import rows
from .turns import Conversation, Header, Message, ProviderUsed, Said

_QUOTED = re.compile(r'"((?:\\"|[^"])*)"')  # as `opencode run` writes its argument
_LAST_MILLISECOND = 2**43 - 1  # a later one would overflow a digest's position


def header(source: Source) -> Header:
    with other_databases.opened(source.path) as connection:
        session = _session(connection, source)
        first = next(rows(connection, "opencode_first_message", session["id"]), {})
    provider, model = _model(_object(first.get("data")))
    is_subagent = bool(session.get("parent_id"))
    return Header(_conversation(session), _is_scripted(session), is_subagent, provider, model)


def size(source: Source, first: int, last: int) -> int:
    """Count the characters of the parts that were written in a period."""
    with other_databases.opened(source.path) as connection:
        asked = (source.path.name, first, last)
        return int(connection.execute(sql("other_tools.opencode_size"), asked).get)


def events(source: Source) -> Iterator[Said | Action | ProviderUsed | Skipped | Invalid]:
    with other_databases.opened(source.path) as connection:
        session = _session(connection, source)
        reverted_from, is_reverted = _object(session.get("revert")).get("messageID"), False
        for row in rows(connection, "opencode_parts", session["id"]):
            is_reverted |= row["message_id"] == reverted_from
            if session.get("parent_id"):
                yield turns.SUBAGENTS
            else:
                yield from _events(session, row, is_reverted)


def _events(
    session: dict[str, Any], row: dict[str, Any], is_reverted: bool
) -> Iterator[Said | Action | ProviderUsed | Skipped | Invalid]:
    message, part = _object(row["message"]), _object(row["data"])
    written, began = row["time_created"], turns.part(message, "time").get("created")
    if not (part and _is_time(written) and _is_time(began)):
        yield Invalid(f"part {row['id']}", "the part or its message is damaged.")
        return
    if provider := _model(message)[0]:
        yield ProviderUsed(provider)
    # A fork holds copies of its parent's messages, with their old times and new ids.
    is_inherited = began < session["time_created"]
    conversation, where = _conversation(session), f"line {written}"
    time = times.to_text(began / 1000)
    if text := _said(message, part):
        if message["role"] == turns.USER and _is_scripted(session):
            text = quoted[1].replace('\\"', '"') if (quoted := _QUOTED.fullmatch(text)) else text
        said = Said(conversation, Message(where, began, message["role"], time, text))
        said.dropped, said.is_inherited = turns.DISCARDED if is_reverted else None, is_inherited
        yield said
        return
    if part.get("type") == "tool" and not (is_inherited or is_reverted):
        yield from _actions(Call(conversation, where, part.get("callID"), time), part)
    yield turns.NOT_SAID


def _said(message: Record, part: Record) -> str:
    is_summary = message.get("summary") is True  # written for a compaction
    is_added = part.get("synthetic") or part.get("ignored")  # added by the client or a plugin
    is_unfinished = turns.part(part, "time").keys() == {"start"}
    if message.get("role") not in (turns.USER, turns.ASSISTANT) or is_summary:
        return ""
    return "" if is_added or is_unfinished else turns.joined(turns.texts(part, "text"))


def _actions(call: Call, part: Record) -> list[Action]:
    state = turns.part(part, "state")
    if state.get("status") != "completed":  # a command that exits with an error is completed too
        return []
    arguments, pair = turns.part(state, "input"), OpenCalls()
    pair.begin(call.id, part.get("tool"), arguments.get("patchText") or arguments)
    failed = turns.part(state, "metadata").get("exit", 0) != 0
    return pair.end(call, tool_calls.words(state.get("output")), failed)


def _session(connection: apsw.Connection, source: Source) -> dict[str, Any]:
    if not (session := next(rows(connection, "opencode_session", source.path.name), None)):
        raise InvalidInputError("OpenCode's database has no such session.")
    return session


def _conversation(session: dict[str, Any]) -> Conversation:
    return Conversation("opencode", session["id"], session.get("title"), session.get("directory"))


def _is_scripted(session: dict[str, Any]) -> bool:
    """Detect `opencode run`, which forbids the agent to ask questions since nobody can answer."""
    rules = turns.objects(tool_calls.decoded(session.get("permission")))
    return any((r.get("permission"), r.get("action")) == ("question", "deny") for r in rules)


def _model(message: Record) -> tuple[str, str]:
    named = turns.part(message, "model") or message
    return str(named.get("providerID") or ""), str(named.get("modelID") or "")


def _is_time(value: object) -> TypeGuard[int]:
    return isinstance(value, int) and 0 < value <= _LAST_MILLISECOND


def _object(text: object) -> dict[str, Any]:
    return value if isinstance(value := tool_calls.decoded(text), dict) else {}
