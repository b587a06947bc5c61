"""A transcript of Pi: `~/.pi/agent/sessions/*/*.jsonl`."""

import re

from ...hooks import tool_calls
from ..entries import Record, Skipped
from ..text_files import Source
from . import turns
from .transcripts import Transcript

# Pi puts the text of a skill, or of a file named on its command line, before the user's words.
_ATTACHED = re.compile(r'\A(?:\s*<(skill|file) name="[^\n]*?>.*?</\1>)+', re.DOTALL)


class Pi(Transcript):
    """Pi's lines form a tree, and only the branch of the last line is current."""

    client = "pi"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._forked_at = ""
        self._last_id = ""
        self._ids: dict[str, str] = {}  # each line's id, by its place
        self._parents: dict[str, str] = {}  # by id

    @staticmethod
    def recognises(first: Record) -> bool:
        return first.get("type") == "session" and {"id", "cwd"} <= first.keys()

    def read_line(self, line: Record) -> Skipped | None:
        if not self._ids and self.recognises(line):
            name = line["id"] or self.conversation.id
            self.conversation = self.conversation._replace(id=name, folder=line["cwd"])
            self._forked_at = str(self.time) if line.get("parentSession") else ""
        self._add_to_tree(line)
        message = turns.part(line, "message")
        role, text = message.get("role"), turns.text_of(message.get("content"), "text")
        if role == turns.ASSISTANT:
            self.add_provider(message.get("provider"))
            self.model, self.has_header = str(message.get("model") or ""), True
        elif role == turns.USER:
            text = _ATTACHED.sub("", text).strip()
        # A fork begins with copies of its parent's lines, which keep their ids and times.
        is_inherited = str(self.time) < self._forked_at
        if not is_inherited:
            self._read_calls(message)
        if not text or role not in (turns.USER, turns.ASSISTANT):
            return turns.NOT_SAID
        self.add_message(line.get("id"), role, text).is_inherited = is_inherited
        return None

    def _add_to_tree(self, line: Record) -> None:
        parent = line.get("parentId", self._last_id)
        if parent is not None and str(parent) not in self._parents:
            parent = self._last_id  # An unreadable parent line must not cut the branch.
        self._last_id = self._ids[self.where] = str(line.get("id") or self.where)
        self._parents[self._last_id] = str(parent)

    def _read_calls(self, message: Record) -> None:
        for block in turns.objects(message.get("content")):
            if block.get("type") == "toolCall":
                self.begin_call(block.get("id"), block.get("name"), block.get("arguments"))
        if message.get("role") == "toolResult":
            output = tool_calls.words(message.get("content"))
            output = output.partition("\nCommand exited with code ")[0]
            self.end_call(message.get("toolCallId"), output, bool(message.get("isError")))

    def finish(self) -> None:
        current = self._last_id
        while current in self._parents:  # Remove the current branch. The rest was abandoned.
            current = self._parents.pop(current)
        abandoned = {where for where, name in self._ids.items() if name in self._parents}
        self.actions = [action for action in self.actions if action.where not in abandoned]
        for message in self.messages:
            if message.where in abandoned:
                message.dropped = turns.DISCARDED
