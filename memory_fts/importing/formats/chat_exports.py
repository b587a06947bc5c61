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
_ZIP_HEADER = b"PK\3\4"
_ENCRYPTED_FLAG = 1
_FILE_NAME = re.compile(r"(?:.*/)?conversations(?:[-_ ]?\d+)?\.json")
# These patterns match markup that ChatGPT shows as links. An entity's name is kept, since it is
# part of the sentence.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]{0,100}", ?"([^"]{0,200})"[^\ue200\ue201]*\ue201')
_CITATION = re.compile(" ?\ue200[^\ue200\ue201]*\ue201|[\ue203-\ue206]|【[^【】]*†[^【】]*】")


def read(source: Source, service: Format) -> Iterator[Entry]:
    for stream in streams(source):
        if isinstance(stream, Skipped):
            yield stream
            continue
        with _zip_errors():
            for _ in conversations(stream):
                if not stream.at_object:
                    yield Invalid(stream.where, json_files.NOT_AN_OBJECT)
                elif service == "chatgpt":
                    yield from _chatgpt(stream)
                else:
                    yield from _claude_ai(stream)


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


def _chatgpt(stream: Stream) -> Iterator[Entry]:
    """Read a conversation of ChatGPT. It is a tree, whose other branches are retries and edits."""
    where, nodes = stream.where, None
    about: Record = {}
    for key in stream.members():
        if key == "mapping" and stream.at_object:
            # The nodes are reduced one by one, since the output of tools is large.
            nodes = {name: _node(stream.where, name, stream.value()) for name in stream.members()}
        elif key in ("title", "current_node", "conversation_id", "id", "create_time"):
            about[key] = stream.value()
    if nodes is None:
        yield Invalid(where, "a conversation must have a `mapping`.")
        return
    name = about.get("conversation_id") or about.get("id") or next(iter(nodes), None)
    conversation = Conversation("chatgpt", name, about.get("title"))
    current, branch = str(about.get("current_node")), []
    if current not in nodes:
        current = next(reversed(nodes), "")
    while current in nodes:
        current, message = nodes.pop(current)
        branch.append(message)
    for message in filter(None, reversed(branch)):
        dated = message._replace(time=message.time or about.get("create_time"))
        yield from turns.turns(conversation, dated)
    yield from (turns.DISCARDED for _, message in nodes.values() if message)


def _node(where: str, name: str, node: object) -> tuple[str, Message | None]:
    """Return a node's parent and its message, whose text is empty unless the user saw it."""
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
    text = turns.joined(turns.texts(content.get("parts"), None)) if is_shown else ""
    if role == turns.ASSISTANT:
        text = _CITATION.sub("", _ENTITY.sub(r"\1", text))
    return parent, Message(where, name, str(role), message.get("create_time"), text)


def _claude_ai(stream: Stream) -> Iterator[Entry]:
    where, messages = stream.where, None
    about: Record = {}
    for key in stream.members():
        if key == "chat_messages" and stream.at_array:
            # The messages are reduced one by one, since attachments are large.
            messages = [_claude_ai_message(stream.where, stream.value()) for _ in stream.items()]
        elif key in ("uuid", "name", "created_at"):
            about[key] = stream.value()
    if messages is None:
        yield Invalid(where, "a conversation must have `chat_messages`.")
        return
    title = about.get("name")
    conversation = Conversation("claude-ai", about.get("uuid") or title, title)
    for message in messages:
        dated = message._replace(time=message.time or about.get("created_at"))
        yield from turns.turns(conversation, dated)


def _claude_ai_message(where: str, value: object) -> Message:
    given = value if isinstance(value, dict) else {}
    author = {"human": turns.USER, "assistant": turns.ASSISTANT}.get(str(given.get("sender")), "")
    # The flat `text` mixes in the thinking, so it counts only where there are no blocks.
    texts = turns.texts(given.get("content") or given.get("text"), "text") if author else []
    return Message(where, given.get("uuid"), author, given.get("created_at"), turns.joined(texts))
