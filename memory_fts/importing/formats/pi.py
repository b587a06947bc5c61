"""A transcript of Pi: `~/.pi/agent/sessions/*/*.jsonl`."""

import re
from collections.abc import Iterator

from ...hooks import tool_calls
from .. import json_files
from ..entries import Found, Invalid, Record, Skipped
from ..text_files import Source
from . import turns
from .actions import Action, Call, OpenCalls
from .turns import Conversation, Header, Message, ProviderUsed, Said

# Pi puts the text of a skill, or of a file named on its command line, before the user's words.
_ATTACHED = re.compile(r'\A(?:\s*<(skill|file) name="[^\n]*?>.*?</\1>)+', re.DOTALL)


def recognises(record: Record) -> bool:
    return record.get("type") == "session" and {"id", "cwd"} <= record.keys()


def header(source: Source) -> Header:
    first: Record = {}
    reply: Record = {}
    with source.open(errors="replace") as file:
        for entry in json_files.objects(file, live=True):
            line = entry.record if isinstance(entry, Found) else {}
            first = first or line
            if turns.part(line, "message").get("role") == turns.ASSISTANT:
                reply = line["message"]
                break
    provider, model = (str(reply.get(key) or "") for key in ("provider", "model"))
    return Header(_conversation(source, first), provider=provider, model=model)


def _conversation(source: Source, first: Record) -> Conversation:
    session = first if recognises(first) else {}
    return Conversation("pi", session.get("id") or source.path.stem, folder=session.get("cwd"))


def events(source: Source) -> Iterator[Said | Action | ProviderUsed | Skipped | Invalid]:
    """Yield the events. The lines form a tree, and only the last line's branch is current."""
    first: Record = {}
    open_calls, last = OpenCalls(), ""
    parents: dict[str, str] = {}
    found: list[tuple[str, Said | Action]] = []
    with source.open(errors="replace") as file:
        for entry in json_files.objects(file, live=True):
            if not isinstance(entry, Found):
                yield entry
                continue
            line, message = entry.record, turns.part(entry.record, "message")
            first = first or line
            name, parent = str(line.get("id") or entry.where), line.get("parentId", last)
            # A parent that is missing was on an unreadable line, which must not cut the branch.
            parents[name] = "" if parent is None else parent if str(parent) in parents else last
            last = name
            if message.get("role") == turns.ASSISTANT and message.get("provider"):
                yield ProviderUsed(str(message["provider"]))
            # A fork begins with copies of its parent's lines, which keep their ids and times.
            is_older = str(line.get("timestamp")) < str(first.get("timestamp"))
            is_inherited = is_older and bool(first.get("parentSession"))
            conversation = _conversation(source, first)
            done = _actions(open_calls, conversation, entry)
            found += [(name, action) for action in done if not is_inherited]
            if text := _said(message):
                time = line.get("timestamp")
                words = Message(entry.where, line.get("id"), message["role"], time, text)
                found.append((name, Said(conversation, words, is_inherited=is_inherited)))
            else:
                yield turns.NOT_SAID
    while last in parents:  # what remains in `parents` is on abandoned branches
        last = parents.pop(last)
    for name, event in found:
        if isinstance(event, Said) and name in parents:
            event.dropped = turns.DISCARDED
        if isinstance(event, Said) or name not in parents:
            yield event


def _said(message: Record) -> str:
    text = turns.joined(turns.texts(message.get("content"), "text"))
    if message.get("role") == turns.USER:
        return _ATTACHED.sub("", text).strip()
    return text if message.get("role") == turns.ASSISTANT else ""


def _actions(open_calls: OpenCalls, conversation: Conversation, entry: Found) -> list[Action]:
    message = turns.part(entry.record, "message")
    for block in turns.objects(message.get("content")):
        if block.get("type") == "toolCall":
            open_calls.begin(block.get("id"), block.get("name"), block.get("arguments"))
    if message.get("role") != "toolResult":
        return []
    call = Call(conversation, entry.where, message.get("toolCallId"), entry.record.get("timestamp"))
    output = tool_calls.words(message.get("content")).partition("\nCommand exited with code ")[0]
    return open_calls.end(call, output, bool(message.get("isError")))
