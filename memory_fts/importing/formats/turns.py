"""The types that all readers of conversations share, and the making of turns from messages."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...core import credentials, limits
from ...core.results import PRIVATE_TEXT
from ..entries import TURN_PREFIX, Record, Skipped, Turn

USER, ASSISTANT = "user", "assistant"
NOT_SAID = Skipped("tool calls and output, thinking, and what the client added")
SUBAGENTS = Skipped("subagents' work")
DISCARDED = Skipped("messages that were retried, edited or rewound")
REPEATED = Skipped("messages that the client wrote down twice")

# These tags enclose text that our hooks or the client added to a message, and that its author did
# not write.
_INJECTED = re.compile(
    r"<(/?)(memory-notes|hook_context|system-reminder|session_context|environment_context"
    r"|user_instructions|user-prompt-submit-hook|ide_opened_file|ide_selection|ide_diagnostics"
    r"|task-notification|turn_aborted|user_shell_command|subagent_notification|hook_prompt)"
    r"(?: [^<>\n]{0,200})?>"
)


class Conversation(NamedTuple):
    tool: str
    id: object
    title: object = None
    folder: object = None  # where the client was working
    remote: object = None  # the URL of that folder's repository

    @property
    def name(self) -> str:
        """The `source_id` of its turns."""
        return f"{self.tool}:{self.id}"

    @property
    def place(self) -> tuple[str | None, str | None]:
        """The conversation's folder and git remote. Each is None unless it is a string."""
        folder = self.folder if isinstance(self.folder, str) else None
        remote = self.remote if isinstance(self.remote, str) else None
        return folder, remote


class Header(NamedTuple):
    """What a transcript's first lines say about its session."""

    conversation: Conversation
    is_scripted: bool = False  # a program wrote the prompts, as with `claude -p`
    is_subagent: bool = False
    provider: str = ""  # who ran the model, in the client's own word; "" if that is not shown
    model: str = ""


class ProviderUsed(NamedTuple):
    """A provider to which part of a session went. A session can change it midway."""

    provider: str


class Message(NamedTuple):
    where: str
    id: object  # the tool's own, if it has one
    author: str
    time: object
    text: str


@dataclass
class Said:
    """A message that later lines of its transcript can still change or take back."""

    conversation: Conversation
    message: Message
    drafts: list[str] = field(default_factory=list)
    copies: list["Said"] = field(default_factory=list)  # the same message, written down again
    dropped: Skipped | None = None  # why the message is not imported
    typed: str | None = None  # the part of a prompt that the user wrote, if that is not all of it
    is_inherited: bool = False  # it was said in the session that this one is a fork of

    def entries(self) -> Iterator[Turn | Skipped]:
        copies = [memory_id for copy in self.copies for memory_id in copy.ids()]
        if self.dropped:
            yield self.dropped._replace(retires=(*self.ids(), *copies))
        else:
            yield from turns(self.conversation, self.message, self.drafts, copies)

    def ids(self) -> list[str]:
        return _ids(self.conversation, self.message, [self.message.text, *self.drafts])

    @property
    def words(self) -> tuple[str, str]:
        """The author and the text without injected parts, by which copies are recognised."""
        return self.message.author, _without_injected(self.message.text)


def turns(
    conversation: Conversation,
    message: Message,
    drafts: Iterable[str] = (),
    copies: Iterable[str] = (),
) -> Iterator[Turn | Skipped]:
    """Yield the message as a turn, or as several if it is too long for one.

    An earlier import may have stored it with a text of `drafts`, or under an id of `copies`.
    """
    replaces = (*_ids(conversation, message, drafts), *copies)
    said = _without_injected(message.text)
    if not said:
        yield NOT_SAID._replace(retires=replaces)
        return
    public = credentials.public(said).strip()
    text = credentials.redact(public)
    if text != said:
        replaces += tuple(_ids(conversation, message, [message.text]))
    if public != said:
        yield Skipped(PRIVATE_TEXT, () if text else replaces)
    if replaces:
        replaces = tuple(sorted({*replaces} - {*_ids_of(conversation, message, text)}))
    folder, remote = conversation.place
    title = conversation.title if isinstance(conversation.title, str) else ""
    for start in range(0, len(text), limits.CONTENT):
        record: Record = {
            "id": _id(conversation, message, text, start),
            "content": text[start : start + limits.CONTENT],
            "author": message.author,
            "created_at": message.time or None,
            "intent": credentials.safe(storable(title))[: limits.NOTE],
            "source_type": "conversation",
            "source_id": conversation.name,
        }
        if record["content"].strip():
            is_first = start == 0
            yield Turn(
                message.where,
                record,
                folder,
                is_first and text != public,
                replaces * is_first,
                remote,
            )


def _ids(conversation: Conversation, message: Message, versions: Iterable[str]) -> list[str]:
    """List the ids under which the message may be stored, for each of its texts in `versions`.

    This includes the ids from earlier releases, which did not remove passwords and private text.
    """
    forms = (
        text
        for said in map(_without_injected, versions)
        for text in (credentials.safe(said).strip(), credentials.redact(said, passwords=False))
    )
    return [name for text in dict.fromkeys(forms) for name in _ids_of(conversation, message, text)]


def _ids_of(conversation: Conversation, message: Message, text: str) -> list[str]:
    starts = range(0, len(text), limits.CONTENT)
    return [_id(conversation, message, text, start) for start in starts]


def _id(conversation: Conversation, message: Message, text: str, start: int) -> str:
    """Derive a turn's id, which is the same in every import and in a resumed session's copy."""
    known_by = (message.id or conversation.id, message.time, message.author, start, text)
    digest = hashlib.blake2b(ascii((conversation.tool, known_by)).encode(), digest_size=10)
    return TURN_PREFIX + digest.hexdigest()


def storable(text: str) -> str:
    """Remove NUL and replace lone surrogates, so that the text can be stored.

    Pasted output can hold NUL, and JavaScript clients cut texts in the middle of an emoji.
    """
    return text.replace("\0", "").encode(errors="replace").decode()


def _without_injected(text: str) -> str:
    opened: dict[str, int] = {}
    spans = []
    for tag in _INJECTED.finditer(text):
        if not tag[1]:
            opened[tag[2]] = tag.start()
        elif tag[2] in opened:
            spans.append((opened.pop(tag[2]), tag.end()))
    # A block that was cut short has no closing tag, so it runs to the end. That holds only at the
    # start of a line: elsewhere, someone is just mentioning the tag.
    spans += [(start, len(text)) for start in opened.values() if text[start - 1 : start] in "\n"]
    kept, position = [], 0
    for start, end in sorted(spans):
        kept.append(text[position:start])
        position = max(position, end)
    return storable("".join(kept) + text[position:]).strip()


def texts(content: object, *kinds: str | None) -> list[str]:
    """List the texts in a message's content, which is a text or a list of texts and blocks."""
    found = []
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict) and block.get("type") in kinds and not block.get("thought"):
            block = block.get("text")
        if isinstance(block, str) and block.strip():
            found.append(block)
    return found


def joined(parts: Iterable[str]) -> str:
    return "\n\n".join(parts)


def part(record: object, name: str) -> dict[str, Any]:
    """Return the object under a key, or else an empty one, as these formats change unannounced."""
    value = record.get(name) if isinstance(record, dict) else None
    return value if isinstance(value, dict) else {}


def objects(items: object) -> list[dict[str, Any]]:
    """Return the objects in a list, or an empty list for any other value."""
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
