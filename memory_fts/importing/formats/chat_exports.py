"""The exports of ChatGPT and Claude.ai: arrays of conversations, often in a ZIP."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from ...core import fields
from ...core.errors import InvalidInputError
from ...core.results import Format
from .. import json_files
from ..entries import Entry, Invalid, Record, Skipped
from ..json_files import Stream
from ..text_files import Source
from . import turns
from .turns import Conversation, Message

# Each service is recognised by the key under which a conversation holds its messages.
SERVICE_BY_KEY: dict[str, Format] = {"mapping": "chatgpt", "chat_messages": "claude-ai"}
_FIELDS = re.compile("id|uuid|conversation_id|title|name|create_time|created_at|current_node")
_UNREAD = Conversation("", "")  # A conversation's id and title may come after its messages.
_ZIP_HEADER = b"PK\3\4"
_ENCRYPTED_FLAG = 1
_FILE_NAME = re.compile(r"(?:.*/)?conversations(?:[-_ ]?\d+)?\.json")
# These patterns match markup that ChatGPT shows as links. An entity's name is kept, since it is
# part of the sentence.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]{0,100}", ?"([^"]{0,200})"[^\ue200\ue201]*\ue201')
_CITATION = re.compile(" ?\ue200[^\ue200\ue201]*\ue201|[\ue203-\ue206]|【[^【】]*†[^【】]*】")

_Node = tuple[str, Message | None]  # the parent's key, and a message whose hidden text is left out


def read(source: Source) -> Iterator[Entry]:
    for stream in streams(source):
        if isinstance(stream, Skipped):
            yield stream
            continue
        with _zip_errors():
            for _ in conversations(stream):
                yield from _conversation(stream)


def is_zip(source: Source) -> bool:
    with source.path.open("rb") as file:
        return file.read(len(_ZIP_HEADER)) == _ZIP_HEADER


def streams(source: Source) -> Iterator[Stream | Skipped]:
    """Yield a stream for each file of conversations. A ZIP is read without being unpacked."""
    if not is_zip(source):
        with source.open() as file:
            yield Stream(file)
        return
    with _zip_errors(), zipfile.ZipFile(source.path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if not any(_FILE_NAME.fullmatch(member.filename) for member in members):
            raise InvalidInputError(
                "the ZIP holds no conversations.json; unpack it, or save a spreadsheet as CSV."
            )
        for member in sorted(members, key=lambda member: member.filename):
            if not _FILE_NAME.fullmatch(member.filename):
                yield Skipped("other files of the ZIP")
            elif member.flag_bits & _ENCRYPTED_FLAG:
                raise InvalidInputError(f"{fields.echo(member.filename)} is encrypted; unpack it.")
            else:
                with io.TextIOWrapper(archive.open(member), "utf-8-sig", "replace") as file:
                    yield Stream(file)


def conversations(stream: Stream) -> Iterator[int]:
    """Move the stream to each item of an array, or to a single conversation."""
    for number in stream.items():
        if not (stream.at_array or stream.at_object):
            raise stream.error(json_files.OUTSIDE_BRACKETS)
        yield from stream.items() if stream.at_array else [number]


@contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InvalidInputError(f"the ZIP cannot be read ({error}); download it again.") from None


def _conversation(stream: Stream) -> Iterator[Entry]:
    """Yield the messages of one conversation, skipping those that a retry or an edit replaced."""
    where, service = stream.where, None
    about: Record = {}
    nodes: dict[str, _Node] = {}  # Each is reduced as it is read, since attachments are large.
    for key in stream.members() if stream.at_object else ():
        if key == "mapping" and stream.at_object:
            service = SERVICE_BY_KEY[key]
            nodes = {name: _chatgpt_node(stream, name) for name in stream.members()}
        elif key == "chat_messages" and stream.at_array:
            service = SERVICE_BY_KEY[key]
            nodes = {str(number): _claude_ai_node(stream, number) for number in stream.items()}
        elif _FIELDS.fullmatch(key):
            about[key] = stream.value()
    if not service:
        yield Invalid(where, "a conversation must be an object with `mapping` or `chat_messages`.")
        return
    if service == "chatgpt":
        name = about.get("conversation_id") or about.get("id") or next(iter(nodes), None)
    else:
        name = about.get("uuid") or about.get("name")
    current, branch = str(about.get("current_node")), []
    if current not in nodes:
        current = next(reversed(nodes), "")
    while current in nodes:
        current, message = nodes.pop(current)
        branch.append(message)
    for message in filter(None, reversed(branch)):
        message.conversation = Conversation(service, name, about.get("title") or about.get("name"))
        message.time = message.time or about.get("create_time") or about.get("created_at")
        yield from message.entries()
    yield from (turns.DISCARDED for _, message in nodes.values() if message)


def _chatgpt_node(stream: Stream, name: str) -> _Node:
    where, node = stream.where, stream.value()
    message = turns.part(node, "message")
    parent = str(node.get("parent")) if isinstance(node, dict) else ""
    if not message:
        return parent, None
    role, content = turns.part(message, "author").get("role"), turns.part(message, "content")
    is_shown = (
        role in (turns.USER, turns.ASSISTANT)
        and content.get("content_type") in ("text", "multimodal_text", None)
        and message.get("recipient") in ("all", None)
        and not turns.part(message, "metadata").get("is_visually_hidden_from_conversation")
    )
    # Parts that are objects hold pictures, or the words of a spoken turn under `text`.
    text = turns.text_of(content.get("parts"), None) if is_shown else ""
    if role == turns.ASSISTANT:
        text = _CITATION.sub("", _ENTITY.sub(r"\1", text))
    return parent, Message(_UNREAD, where, name, message.get("create_time"), str(role), text)


def _claude_ai_node(stream: Stream, number: int) -> _Node:
    where, given = stream.where, turns.part(stream.value())
    author = {"human": turns.USER, "assistant": turns.ASSISTANT}.get(str(given.get("sender")), "")
    # The flat `text` mixes in the thinking, so it counts only where there are no blocks.
    text = turns.text_of(given.get("content") or given.get("text"), "text") if author else ""
    message = Message(_UNREAD, where, given.get("uuid"), given.get("created_at"), author, text)
    return str(number - 1), message
