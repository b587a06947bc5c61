"""A session of OpenCode, in `~/.local/share/opencode/opencode.db`.

A database has no lines, so the millisecond in which a part was written stands for its line. Unlike
a count of parts, that number never goes back when OpenCode deletes reverted messages.
"""

import re
from collections.abc import Iterator
from typing import TypeGuard

from ...core import times
from ...core.errors import InvalidInputError
from ...hooks import tool_calls
from ...storage.sqlfiles import sql
from ..entries import Entry, Found, Invalid, Record, Skipped
from ..text_files import Source
from . import other_databases, turns
from .other_databases import rows
from .transcripts import Transcript

_QUOTED = re.compile(r'"((?:\\"|[^"])*)"')  # as `opencode run` writes its argument
_LAST_MILLISECOND = 2**43 - 1  # A later one would overflow a digest's position.


def read_sessions(source: Source) -> Iterator[Entry]:
    """Read one session for import, or each session if the path is that of the database."""
    if other_databases.format_of(source.path) != "opencode":
        raise InvalidInputError("it is not a database of OpenCode.")
    for path in other_databases.sessions_in(source.path):
        yield from OpenCode(source._replace(path=path)).entries()


class OpenCode(Transcript):
    client = "opencode"

    def lines(self) -> Iterator[Found]:
        """Yield each part of each message, with the time at which its session began."""
        name = self.source.path.name
        with other_databases.opened(self.source.path) as connection:
            if not (session := next(rows(connection, "opencode_session", name), None)):
                raise InvalidInputError("OpenCode's database has no such session.")
            self._read_session(session)
            reverted_from, is_reverted = _decoded(session, "revert").get("messageID"), False
            for row in rows(connection, "opencode_parts", name):
                is_reverted |= row["message_id"] == reverted_from
                row |= {"is_reverted": is_reverted, "session_created": session["time_created"]}
                yield Found(f"line {row['time_created']}", row)

    def size(self, first: int, last: int) -> int:
        with other_databases.opened(self.source.path) as connection:
            asked = (self.source.path.name, first, last)
            return int(connection.execute(sql("other_tools.opencode_size"), asked).get)

    def _read_session(self, session: Record) -> None:
        title, folder = session.get("title"), session.get("directory")
        self.conversation = turns.Conversation(self.client, session["id"], title, folder)
        self.is_subagent, self.has_header = bool(session.get("parent_id")), True
        # `opencode run` forbids the agent to ask questions, since nobody could answer them.
        for rule in turns.objects(tool_calls.decoded(session.get("permission"))):
            self.is_scripted |= (rule.get("permission"), rule.get("action")) == ("question", "deny")

    def read_line(self, line: Record) -> Skipped | Invalid | None:
        if self.is_subagent:
            return turns.SUBAGENTS
        message, part = _decoded(line, "message"), _decoded(line, "data")
        began = turns.part(message, "time").get("created")
        if not (part and _is_time(line["time_created"]) and _is_time(began)):
            return Invalid(f"part {line['id']}", "the part or its message is damaged.")
        self.time = times.to_text(began / 1000)
        model = turns.part(message, "model") or message
        self.add_provider(model.get("providerID"))
        self.model = str(model.get("modelID") or "")
        # A fork holds copies of its parent's messages, with their old times and new ids.
        is_inherited = began < line["session_created"]
        if part.get("type") == "tool" and not (is_inherited or line["is_reverted"]):
            self._read_call(part)
        if not (text := self._text(message, part)):
            return turns.NOT_SAID
        added = self.add_message(began, message["role"], text)
        added.is_inherited = is_inherited
        added.dropped = turns.DISCARDED if line["is_reverted"] else None
        return None

    def _text(self, message: Record, part: Record) -> str:
        role, text = message.get("role"), turns.text_of(part, "text")
        is_summary = message.get("summary") is True  # written for a compaction
        is_added = part.get("synthetic") or part.get("ignored")  # added by the client or a plugin
        is_unfinished = turns.part(part, "time").keys() == {"start"}
        if role not in (turns.USER, turns.ASSISTANT) or is_summary or is_added or is_unfinished:
            return ""
        if role == turns.USER and self.is_scripted and (quoted := _QUOTED.fullmatch(text)):
            return quoted[1].replace('\\"', '"')
        return text

    def _read_call(self, part: Record) -> None:
        state, name = turns.part(part, "state"), part.get("callID")
        if state.get("status") == "completed":  # A command that exits with an error is completed.
            arguments = turns.part(state, "input")
            self.begin_call(name, part.get("tool"), arguments.get("patchText") or arguments)
            failed = turns.part(state, "metadata").get("exit", 0) != 0
            self.end_call(name, tool_calls.words(state.get("output")), failed)


def _is_time(value: object) -> TypeGuard[int]:
    return isinstance(value, int) and 0 < value <= _LAST_MILLISECOND


def _decoded(row: Record, column: str) -> Record:
    """Return the JSON object in a column, or else an empty one."""
    value = tool_calls.decoded(row.get(column))
    return value if isinstance(value, dict) else {}
