"""A transcript of Gemini CLI: `~/.gemini/tmp/*/chats/session-*.jsonl`, or the older `.json`.

Later lines replace and drop earlier ones, so the file is read twice: first for what is left.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..decoding import Source
from ..entries import Entry, Found, Invalid, Record, Skipped
from ..json_stream import Stream
from . import json_lines, turns
from .turns import Conversation, Message

_AUTHORS = {"user": turns.USER, "gemini": turns.ASSISTANT}
_FILES_START = "--- Content from referenced files ---"  # what `@file` in a prompt brings in
_MOST_DRAFTS = 20
_LONGEST_PATH = 4_096


class _Kept(NamedTuple):
    """A message that is still in the conversation, by the numbers of its versions in the file."""

    first: int
    last: int


def recognises(record: Record) -> bool:
    return "sessionId" in record and "projectHash" in record


def read(source: Source) -> Iterator[Entry]:
    kept = _kept(source)
    root = None if source.is_pipe else project_root(source.path.absolute().parent.parent)
    conversation = Conversation("gemini", source.path.stem, folder=root)
    is_subagent = False
    drafts: dict[str, list[str]] = {}
    for number, entry in enumerate(_records(source)):
        if not isinstance(entry, Found):
            yield entry
            continue
        record = entry.record
        if "sessionId" in record and "type" not in record:
            conversation = conversation._replace(id=record["sessionId"])
            is_subagent = record.get("kind") == "subagent"
        key, author = _key(record, number), _AUTHORS.get(str(record.get("type")))
        if is_subagent or not author:
            yield turns.SUBAGENTS if is_subagent else turns.NOT_SAID
            continue
        text = turns.joined(turns.texts(record.get("content"), None, "text"))
        text = text.partition(_FILES_START)[0] if author == turns.USER else text
        if key in kept and kept[key].last == number:
            message = Message(entry.where, record.get("id"), author, record.get("timestamp"), text)
            yield from turns.turns(conversation, message, drafts.pop(key, ()))
            continue
        if key in kept and kept[key].first <= number:
            drafts[key] = [*drafts.get(key, ()), text][-_MOST_DRAFTS:]
        yield turns.DISCARDED


def _key(record: Record, number: int) -> str:
    return str(record.get("id") or f"#{number}")


def _kept(source: Source) -> dict[str, _Kept]:
    kept: dict[str, _Kept] = {}
    for number, entry in enumerate(_records(source)):
        record = entry.record if isinstance(entry, Found) else {}
        if "$rewindTo" in record and (target := str(record["$rewindTo"])) in kept:
            while kept.popitem()[0] != target:
                pass
        elif "type" in record:
            key = _key(record, number)
            kept[key] = _Kept(kept[key].first if key in kept else number, number)
        removed = turns.part(record, "$patch").get("removeIds")
        for message_id in removed if isinstance(removed, list) else ():
            kept.pop(str(message_id), None)
    return kept


def _records(source: Source) -> Iterator[Found | Invalid | Skipped]:
    """Each line, and then the messages that it lists.

    `$set` lists them anew after the client has shortened its history. Those that it leaves out
    were said all the same, so they stay.
    """
    with source.open(errors="replace") as file:
        is_document = file.readline(100).strip() == "{"
    with source.open(errors="replace") as file:
        if is_document:
            yield from _document(Stream(file))
            return
        for entry in json_lines.objects(file, live=True):
            yield entry
            if isinstance(entry, Found):
                listed = (turns.part(entry.record, "$set") or entry.record).get("messages")
                for message in listed if isinstance(listed, list) else ():
                    yield _message(entry.where, message)


def _document(stream: Stream) -> Iterator[Found | Invalid]:
    for _ in stream.items():
        if not stream.at_object:
            raise stream.error(json_lines.NOT_AN_OBJECT)
        header: Record = {}
        for key in stream.keys():  # noqa: SIM118 (not a dict)
            if key == "messages" and stream.at_array:
                yield Found("line 1", header)
                for _ in stream.items():
                    yield _message(f"line {stream.line}", stream.value())
            elif key in ("sessionId", "kind"):
                header[key] = stream.value()
            else:
                stream.skip()


def _message(where: str, message: object) -> Found | Invalid:
    if isinstance(message, dict):
        return Found(where, message)
    return Invalid(where, json_lines.NOT_AN_OBJECT)


def project_root(folder: Path) -> str | None:
    """Where the client worked, if this is the folder that it keeps for a project."""
    marker = folder / ".project_root"
    if not marker.is_file():
        return None
    with marker.open(encoding="utf-8", errors="replace") as file:
        return file.read(_LONGEST_PATH).strip() or None
