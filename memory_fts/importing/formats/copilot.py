"""A transcript of Copilot CLI: `~/.copilot/session-state/*/events.jsonl`."""

import re
from collections.abc import Iterator

from ...hooks import tool_calls
from .. import json_files
from ..entries import Found, Invalid, Record, Skipped
from ..text_files import Source
from . import turns
from .actions import Action, Call, Edit, OpenCalls
from .turns import Conversation, Header, Message, ProviderUsed, Said

_AUTHORS = {"user.message": turns.USER, "assistant.message": turns.ASSISTANT}
_ENDED = re.compile(r"^<[^<>\n]* with exit code (-?\d+)>", re.MULTILINE)
_SCRIPTED = "You are running in non-interactive mode"  # in the system prompt of `copilot -p`


def recognises(record: Record) -> bool:
    return record.get("type") == "session.start" and "sessionId" in turns.part(record, "data")


def header(source: Source) -> Header:
    first: Record = {}
    is_scripted, provider, model = False, "", ""
    with source.open(errors="replace") as file:
        for entry in json_files.objects(file, live=True):
            line = entry.record if isinstance(entry, Found) else {}
            first, data = first or line, turns.part(line, "data")
            provider = provider or _provider(data)
            if line.get("type") == "system.message":
                is_scripted |= _SCRIPTED in tool_calls.words(data.get("content")).partition("\n")[0]
            elif line.get("type") == "assistant.message":
                model = str(data.get("model") or "")
                break
    return Header(_conversation(source, first), is_scripted, provider=provider, model=model)


def _conversation(source: Source, first: Record) -> Conversation:
    start = turns.part(first, "data")
    context, remote = turns.part(start, "context"), None
    if context.get("hostType") == "github" and context.get("repository"):
        remote = f"https://{context.get('repositoryHost') or 'github.com'}/{context['repository']}"
    name = start.get("sessionId") or source.path.absolute().parent.name
    return Conversation("copilot", name, folder=context.get("cwd"), remote=remote)


def _provider(data: Record) -> str:
    """Name the provider in an event's usage data: GitHub, or one used with the user's own key.

    Returns "" if the event has no usage data.
    """
    if not (usage := turns.part(data, "usage")):
        return ""
    return f"own key for {usage.get('modelProvider')}" if usage.get("isByok") else "github"


def events(source: Source) -> Iterator[Said | Action | ProviderUsed | Skipped | Invalid]:
    conversation, open_calls = None, OpenCalls()
    with source.open(errors="replace") as file:
        for entry in json_files.objects(file, live=True):
            if not isinstance(entry, Found):
                yield entry
                continue
            line, data = entry.record, turns.part(entry.record, "data")
            conversation = conversation or _conversation(source, line)
            kind, time = str(line.get("type")), line.get("timestamp")
            if provider := _provider(data):
                yield ProviderUsed(provider)
            # Skills, other agents and the autopilot also write messages in the user's name.
            is_autopilot = data.get("isAutopilotContinuation")
            is_added = data.get("source") not in (None, "user") or is_autopilot
            if line.get("agentId") or data.get("parentToolCallId"):
                yield turns.SUBAGENTS
            elif kind in _AUTHORS and not is_added:
                text = tool_calls.words(data.get("content"))
                yield Said(
                    conversation, Message(entry.where, line.get("id"), _AUTHORS[kind], time, text)
                )
            else:
                call = Call(conversation, entry.where, data.get("toolCallId"), time)
                yield from _actions(open_calls, call, kind, data)
                yield turns.NOT_SAID


def _actions(open_calls: OpenCalls, call: Call, kind: str, data: Record) -> list[Action]:
    if kind == "tool.execution_start":
        tool = data.get("toolName")
        open_calls.begin(call.id, "write" if tool == "create" else tool, data.get("arguments"))
    if kind != "tool.execution_complete" or not data.get("success"):
        return []  # a command that exits with an error is still a success of the tool
    output = tool_calls.words(turns.part(data, "result").get("content"))
    if ended := _ENDED.search(output):
        return open_calls.end(call, output[: ended.start()], ended[1] != "0")
    # A command without an exit code is still running, so it has neither failed nor worked.
    return [done for done in open_calls.end(call, "", False) if isinstance(done, Edit)]
