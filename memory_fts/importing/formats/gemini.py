"""A transcript of Gemini CLI: `~/.gemini/tmp/*/chats/session-*.jsonl`, or the older `.json`.

Later lines replace and drop earlier ones, so no turn is given before the file's end.
"""

from collections.abc import Iterator
from itertools import dropwhile, zip_longest
from pathlib import Path

from ...hooks import tool_calls
from .. import json_files
from ..entries import Found, Invalid, Record, Skipped
from ..json_files import Stream
from ..text_files import Source
from . import turns
from .actions import Action, Call, OpenCalls
from .turns import Conversation, Header, Message, Said

_AUTHORS = {"user": turns.USER, "gemini": turns.ASSISTANT}
_FILES_START = "--- Content from referenced files ---"  # what `@file` in a prompt brings in
_SUMMARY = "<state_snapshot>"
_THANKS = "Got it. Thanks for the additional context!"  # the client's own answer to a summary
_MOST_DRAFTS = 20
_LONGEST_PATH = 4_096


def recognises(record: Record) -> bool:
    return "sessionId" in record and "projectHash" in record


def header(source: Source) -> Header:
    first = next((entry.record for entry in _records(source) if isinstance(entry, Found)), {})
    conversation = _conversation(source)._replace(id=first.get("sessionId", source.path.stem))
    return Header(conversation, is_subagent=first.get("kind") == "subagent")


def _conversation(source: Source) -> Conversation:
    root = None if source.is_pipe else project_root(source.path.absolute().parent.parent)
    return Conversation("gemini", source.path.stem, folder=root)


def events(source: Source) -> Iterator[Said | Action | Skipped | Invalid]:
    conversation = _conversation(source)
    done: dict[str, list[Action]] = {}  # by the call's id, since a call is written again as it runs
    is_subagent = False
    kept: dict[str, Said] = {}
    for number, entry in enumerate(_records(source)):
        if not isinstance(entry, Found):
            yield entry
            continue
        record = entry.record
        if "sessionId" in record and "type" not in record:
            conversation = conversation._replace(id=record["sessionId"])
            is_subagent = record.get("kind") == "subagent"
        if "$rewindTo" in record and (target := str(record["$rewindTo"])) in kept:
            # Rewound messages stay in the list, so that rewinding a compression's copy also drops
            # its original. They get new keys, since the client may use their ids again.
            for place, key in enumerate(list(dropwhile(target.__ne__, kept))):
                kept[f"#{number}.{place}"] = said = kept.pop(key)
                said.dropped = turns.DISCARDED
        if is_subagent or "type" not in record:
            yield turns.SUBAGENTS if is_subagent else turns.NOT_SAID
            continue
        author = _AUTHORS.get(str(record["type"]), "")
        text = turns.joined(turns.texts(record.get("content"), None, "text")) if author else ""
        text = text.partition(_FILES_START)[0] if author == turns.USER else text
        message = Message(entry.where, record.get("id"), author, record.get("timestamp"), text)
        key, drafts = str(record.get("id") or f"#{number}"), []
        if earlier := kept.get(key):
            drafts = [*earlier.drafts, earlier.message.text][-_MOST_DRAFTS:]
            message = message._replace(where=earlier.message.where)
            yield turns.DISCARDED
        kept[key] = Said(conversation, message, drafts)
        for place, tool in enumerate(turns.objects(record.get("toolCalls"))):
            name = str(tool.get("id") or f"{key}.{place}")
            call = Call(conversation, entry.where, name, tool.get("timestamp") or message.time)
            done[name] = done.get(name) or _actions(call, tool)
    yield from _without_compressions(list(kept.values()))
    yield from (action for found in done.values() for action in found)


def _actions(call: Call, tool: Record) -> list[Action]:
    if tool.get("status") not in ("success", "error"):
        return []
    results = turns.objects(tool.get("result"))
    responses = [turns.part(turns.part(one, "functionResponse"), "response") for one in results]
    output = tool_calls.words([one.get("error") or one.get("output") for one in responses])
    pair = OpenCalls()
    pair.begin(call.id, tool.get("name"), tool.get("args"))
    return pair.end(call, output, tool["status"] == "error" or bool(tool_calls.failure(output)))


def _without_compressions(messages: list[Said]) -> Iterator[Said | Skipped]:
    """Drop what a compression of the history adds to the transcript.

    That is a summary, the client's thanks for it, and copies of the last messages under new ids.
    """
    runs: list[list[Said]] = [[]]  # each but the first follows a summary
    for said, following in zip_longest(messages, messages[1:]):
        author, text = said.words
        is_thanked = following and following.message.text == _THANKS  # a model may add a preface
        is_summary = _SUMMARY in text if is_thanked else text.startswith(_SUMMARY)
        if author == turns.USER and is_summary and not said.dropped:
            runs.append([])
        elif text and (text != _THANKS or runs[-1] or len(runs) == 1):
            runs[-1].append(said)
            continue
        said.dropped = said.dropped or turns.NOT_SAID
        yield said
    real: list[Said] = []
    for run in runs:
        before, after = ([said.words for said in part] for part in (real, run))
        sizes = range(min(len(real), len(run)), 0, -1)
        count = next((n for n in sizes if before[-n] == after[0] and before[-n:] == after[:n]), 0)
        for original, copy in zip(real[len(real) - count :], run, strict=False):
            original.copies.append(copy)
            original.dropped = copy.dropped
            yield turns.REPEATED
        real += run[count:]
        yield from (said for said in real if said.dropped)
        real = [said for said in real if not said.dropped]
    yield from real


def _records(source: Source) -> Iterator[Found | Invalid | Skipped]:
    """Yield each line's record, followed by the messages that it lists.

    When the client shortens its history, `$set` lists the messages anew or `$patch` removes some.
    The messages that it leaves out were still said, so they are kept.
    """
    with source.open(errors="replace") as file:
        is_document = file.readline(100).strip() == "{"
    with source.open(errors="replace") as file:
        if is_document:
            yield from _document(Stream(file))
            return
        for entry in json_files.objects(file, live=True):
            yield entry
            if isinstance(entry, Found):
                listed = (turns.part(entry.record, "$set") or entry.record).get("messages")
                for message in listed if isinstance(listed, list) else ():
                    yield _message(entry.where, message)


def _document(stream: Stream) -> Iterator[Found | Invalid]:
    for _ in stream.items():
        if not stream.at_object:
            raise stream.error(json_files.NOT_AN_OBJECT)
        header: Record = {}
        for key in stream.members():
            if key == "messages" and stream.at_array:
                yield Found("line 1", header)
                for _ in stream.items():
                    yield _message(stream.where, stream.value())
            elif key in ("sessionId", "kind"):
                header[key] = stream.value()


def _message(where: str, message: object) -> Found | Invalid:
    if isinstance(message, dict):
        return Found(where, message)
    return Invalid(where, json_files.NOT_AN_OBJECT)


def project_root(folder: Path) -> str | None:
    """Return the working directory, if `folder` is one that Gemini CLI keeps for a project."""
    marker = folder / ".project_root"
    if not marker.is_file():
        return None
    with marker.open(encoding="utf-8", errors="replace") as file:
        return file.read(_LONGEST_PATH).strip() or None
