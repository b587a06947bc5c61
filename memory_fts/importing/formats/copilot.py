"""A transcript of Copilot CLI: `~/.copilot/session-state/*/events.jsonl`."""

import re

from ...hooks import tool_calls
from ..entries import Record, Skipped
from ..text_files import Source
from . import turns
from .transcripts import Transcript

_AUTHORS = {"user.message": turns.USER, "assistant.message": turns.ASSISTANT}
_EXIT_CODE = re.compile(r"^<[^<>\n]* with exit code (-?\d+)>", re.MULTILINE)
_SCRIPTED = "You are running in non-interactive mode"  # in the system prompt of `copilot -p`


class Copilot(Transcript):
    client = "copilot"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.conversation = self.conversation._replace(id=source.path.absolute().parent.name)

    @staticmethod
    def recognises(first: Record) -> bool:
        return first.get("type") == "session.start" and "sessionId" in turns.part(first, "data")

    def read_line(self, line: Record) -> Skipped | None:
        kind, data = str(line.get("type")), turns.part(line, "data")
        text = tool_calls.words(data.get("content"))
        if usage := turns.part(data, "usage"):
            own_key = f"own key for {usage.get('modelProvider')}"
            self.add_provider(own_key if usage.get("isByok") else "github")
        if line.get("agentId") or data.get("parentToolCallId"):
            return turns.SUBAGENTS
        if kind == "session.start":
            self._read_start(data)
        elif kind == "system.message":
            self.is_scripted |= _SCRIPTED in text.partition("\n")[0]
        elif kind == "assistant.message":
            self.model, self.has_header = str(data.get("model") or ""), True
        elif kind == "tool.execution_start":
            tool = "write" if data.get("toolName") == "create" else data.get("toolName")
            self.begin_call(data.get("toolCallId"), tool, data.get("arguments"))
        elif kind == "tool.execution_complete" and data.get("success"):
            self._read_result(data)
        # Skills, other agents and the autopilot also write messages in the user's name.
        is_added = data.get("source") not in (None, "user") or data.get("isAutopilotContinuation")
        if kind not in _AUTHORS or is_added:
            return turns.NOT_SAID
        self.add_message(line.get("id"), _AUTHORS[kind], text)
        return None

    def _read_start(self, data: Record) -> None:
        context, remote = turns.part(data, "context"), None
        if context.get("hostType") == "github" and context.get("repository"):
            host = context.get("repositoryHost") or "github.com"
            remote = f"https://{host}/{context['repository']}"
        name = data.get("sessionId") or self.conversation.id
        self.conversation = turns.Conversation(self.client, name, None, context.get("cwd"), remote)

    def _read_result(self, data: Record) -> None:
        """Record a tool's result. Copilot calls it a success even if its command failed."""
        output = tool_calls.words(turns.part(data, "result").get("content"))
        if ended := _EXIT_CODE.search(output):
            self.end_call(data.get("toolCallId"), output[: ended.start()], ended[1] != "0")
        else:
            self.end_call(data.get("toolCallId"), None, failed=False)
