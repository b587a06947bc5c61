"""The messages of conversations, and how each becomes a turn. All their readers share this."""

import hashlib
import re
from collections.abc import Iterator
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
        """The conversation's name, `TOOL:ID`, which its turns get as their `source_id`."""
        return f"{self.tool}:{self.id}"

    @property
    def place(self) -> tuple[str | None, str | None]:
        """The conversation's folder and git remote. Each is None unless it is a string."""
        folder = self.folder if isinstance(self.folder, str) else None
        remote = self.remote if isinstance(self.remote, str) else None
        return folder, remote


@dataclass(eq=False)
class Event:
    """Something that was said or done in a conversation."""

    conversation: Conversation
    where: str  # in the form `line N`
    id: object  # the client's own, if it has one
    time: object

    @property
    def line(self) -> int:
        return int(self.where.removeprefix("line "))


@dataclass(eq=False)
class Message(Event):
    """What the user or the assistant said. Later lines of a transcript can change or drop it."""

    author: str
    text: str
    drafts: list[str] = field(default_factory=list)  # earlier texts, which may have been imported
    copies: list[str] = field(default_factory=list)  # the turn ids of its duplicates
    dropped: Skipped | None = None  # why the message is not imported
    typed: str | None = None  # the part of a prompt that the user wrote, if that is not all of it
    is_inherited: bool = False  # it was said in the session that this one is a fork of

    @property
    def words(self) -> str:
        """The text without the parts that a client or a hook injected."""
        return _without_injected(self.text)

    def repeats(self, other: "Message") -> bool:
        return (self.author, self.words) == (other.author, other.words)

    def absorb(self, copy: "Message") -> None:
        """Merge a duplicate into this message: keep its ids, and empty it so it is skipped."""
        self.copies += copy.ids()
        copy.text, copy.drafts = "", []

    def ids(self) -> list[str]:
        """List the turn ids under which an import may have stored this message or its drafts."""
        return self._possible_ids([self.text, *self.drafts])

    def entries(self) -> Iterator[Turn | Skipped]:
        """Yield the message as a turn, or as several if it is too long for one."""
        if self.dropped or not (words := self.words):
            yield (self.dropped or NOT_SAID)._replace(retires=(*self.ids(), *self.copies))
            return
        public = credentials.public(words).strip()
        text = credentials.redact(public)
        pieces = self._pieces(text)
        earlier = self._possible_ids(self.drafts) if text == words else self.ids()
        replaces = tuple(sorted({*earlier, *self.copies} - pieces.keys()))
        if public != words:
            yield Skipped(PRIVATE_TEXT, () if text else replaces)
        folder, remote = self.conversation.place
        title = self.conversation.title if isinstance(self.conversation.title, str) else ""
        is_redacted = text != public
        for turn_id, content in pieces.items():
            record: Record = {
                "id": turn_id,
                "content": content,
                "author": self.author,
                "created_at": self.time or None,
                "intent": credentials.safe(storable(title))[: limits.NOTE],
                "source_type": "conversation",
                "source_id": self.conversation.name,
            }
            if content.strip():
                yield Turn(self.where, record, folder, is_redacted, replaces, remote)
            is_redacted, replaces = False, ()  # Only the first piece carries these.

    def _possible_ids(self, versions: list[str]) -> list[str]:
        """List the turn ids of these texts, and those that earlier releases gave them.

        Those releases did not remove passwords and private text before they derived an id.
        """
        forms = []
        for words in map(_without_injected, versions):
            forms += [credentials.safe(words).strip(), credentials.redact(words, passwords=False)]
        return [turn_id for text in dict.fromkeys(forms) for turn_id in self._pieces(text)]

    def _pieces(self, text: str) -> dict[str, str]:
        """Cut a text into parts that fit in a memory, keyed by ids that are deterministic."""
        pieces = {}
        for start in range(0, len(text), limits.CONTENT):
            key = (self.id or self.conversation.id, self.time, self.author, start, text)
            digest = hashlib.blake2b(ascii((self.conversation.tool, key)).encode(), digest_size=10)
            pieces[TURN_PREFIX + digest.hexdigest()] = text[start : start + limits.CONTENT]
        return pieces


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
    """List the plain texts in a message's content, and those of its blocks of these `kinds`."""
    found = []
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict) and block.get("type") in kinds and not block.get("thought"):
            block = block.get("text")
        if isinstance(block, str) and block.strip():
            found.append(block)
    return found


def text_of(content: object, *kinds: str | None) -> str:
    """Join the texts in a message's content, with a blank line between them."""
    return "\n\n".join(texts(content, *kinds))


def part(record: object, *keys: str) -> dict[str, Any]:
    """Return the JSON object under these nested keys, or an empty one if there is none."""
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    return record if isinstance(record, dict) else {}


def objects(items: object) -> list[dict[str, Any]]:
    """Return the objects in a list, or an empty list for any other value."""
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
