"""ChatGPT's export. A conversation is a tree, whose other branches are retries and edits."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..entries import Entry, Invalid, Record
from ..json_stream import Stream
from ..text_files import Source
from . import chat_exports, turns
from .turns import Conversation, Message

MARK = "mapping"
# These patterns match markup that ChatGPT shows as links. An entity's name is kept, since it is
# part of the sentence.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]{0,100}", ?"([^"]{0,200})"[^\ue200\ue201]*\ue201')
_CITATION = re.compile(" ?\ue200[^\ue200\ue201]*\ue201|[\ue203-\ue206]|【[^【】]*†[^【】]*】")


class _Node(NamedTuple):
    parent: str
    message: Message | None  # its text is empty unless the user wrote it or saw it


def read(source: Source) -> Iterator[Entry]:
    return chat_exports.read(source, _conversation)


def _conversation(stream: Stream) -> Iterator[Entry]:
    where = f"line {stream.line}"
    about: Record = {}
    nodes: dict[str, _Node] | None = None
    for key in stream.keys():  # noqa: SIM118 (not a dict)
        if key == MARK and stream.at_object:  # read node by node, as tools' output is large
            nodes = {name: _node(stream, name) for name in stream.keys()}  # noqa: SIM118
        elif key in ("title", "current_node", "conversation_id", "id", "create_time"):
            about[key] = stream.value()
        else:
            stream.skip()
    if nodes is None:
        yield Invalid(where, f"a conversation must have a `{MARK}`.")
        return
    name = about.get("conversation_id") or about.get("id") or next(iter(nodes), None)
    conversation = Conversation("chatgpt", name, about.get("title"))
    shown = []
    current = str(about.get("current_node"))
    if current not in nodes:
        current = next(reversed(nodes), "")
    while node := nodes.pop(current, None):
        shown.append(node.message)
        current = node.parent
    for message in filter(None, reversed(shown)):
        dated = message._replace(time=message.time or about.get("create_time"))
        yield from turns.turns(conversation, dated)
    yield from (turns.DISCARDED for node in nodes.values() if node.message)


def _node(stream: Stream, name: str) -> _Node:
    where = f"line {stream.line}"
    node = stream.value()
    message = turns.part(node, "message")
    parent = str(node.get("parent")) if isinstance(node, dict) else ""
    if not message:
        return _Node(parent, None)
    role, content = turns.part(message, "author").get("role"), turns.part(message, "content")
    is_said = (
        role in (turns.USER, turns.ASSISTANT)
        and content.get("content_type") in ("text", "multimodal_text", None)
        and message.get("recipient") in ("all", None)
        and not turns.part(message, "metadata").get("is_visually_hidden_from_conversation")
    )
    # Parts that are objects hold pictures, or the words of a spoken turn under `text`.
    text = turns.joined(turns.texts(content.get("parts"), None)) if is_said else ""
    if role == turns.ASSISTANT:
        text = _CITATION.sub("", _ENTITY.sub(r"\1", text))
    return _Node(parent, Message(where, name, str(role), message.get("create_time"), text))
