"""Claude.ai's export."""

from collections.abc import Iterator

from ..entries import Entry, Invalid, Record
from ..json_stream import Stream
from ..text_files import Source
from . import chat_exports, turns
from .turns import Conversation, Message

MARK = "chat_messages"
_AUTHORS = {"human": turns.USER, "assistant": turns.ASSISTANT}


def read(source: Source) -> Iterator[Entry]:
    return chat_exports.read(source, _conversation)


def _conversation(stream: Stream) -> Iterator[Entry]:
    where = f"line {stream.line}"
    about: Record = {}
    messages: list[Message] | None = None
    for key in stream.keys():  # noqa: SIM118 (not a dict)
        if key == MARK and stream.at_array:  # read one by one, as attachments are large
            messages = [_message(f"line {stream.line}", stream.value()) for _ in stream.items()]
        elif key in ("uuid", "name", "created_at"):
            about[key] = stream.value()
        else:
            stream.skip()
    if messages is None:
        yield Invalid(where, f"a conversation must have `{MARK}`.")
        return
    conversation = Conversation(
        "claude-ai", about.get("uuid") or about.get("name"), about.get("name")
    )
    for message in messages:
        dated = message._replace(time=message.time or about.get("created_at"))
        yield from turns.turns(conversation, dated)


def _message(where: str, value: object) -> Message:
    given = value if isinstance(value, dict) else {}
    author = _AUTHORS.get(str(given.get("sender")), "")
    # The flat `text` mixes in the thinking, so it counts only where there are no blocks.
    texts = turns.texts(given.get("content") or given.get("text"), "text") if author else []
    return Message(where, given.get("uuid"), author, given.get("created_at"), turns.joined(texts))
