"""What is typed while Claude Code works. It goes into a queue, and may be written down again as a
prompt or an attachment, or never."""

import re

from ..entries import Record
from . import turns
from .turns import Said

_MOST_WAITING = 100
# A command without arguments, one that only sets up the client, or a machine's tagged message.
_NO_REQUEST = re.compile(
    r"/[\w:-]+$|/(?:add-dir|color|config|effort|export|fast|login|mcp|model|output-style"
    r"|permissions|plugins?|rename|resume|theme)\s|<[a-z]+[-_][\w-]+[ >]"
)


def is_request(text: str) -> bool:
    return bool(text.strip()) and not _NO_REQUEST.match(text.strip())


class Queue:
    """`operate` and `attach` fill in the message, and say whether it is the user's."""

    def __init__(self) -> None:
        self._waiting: list[Said] = []
        self._taken: list[Said] = []  # into the running turn, so no later prompt repeats them

    def operate(self, line: Record, said: Said) -> bool:
        text = turns.joined(turns.texts(line.get("content"), "text"))
        operation = line.get("operation")
        if operation == "enqueue":
            said.message = said.message._replace(id="queued", text=text)
            self._waiting = [*self._waiting[-_MOST_WAITING:], said]
            return is_request(text)
        named = [other for other in self._waiting if text in ("", other.message.text)]
        if operation == "remove" and named:
            self._waiting.remove(named[0])
            self._taken = [*self._taken[-_MOST_WAITING:], named[0]]
        elif operation == "popAll":  # back into the editor
            for other in named:
                self._waiting.remove(other)
                other.dropped = turns.DISCARDED
        return False

    def attach(self, attachment: Record, said: Said) -> bool:
        text = turns.joined(turns.texts(attachment.get("prompt"), "text"))
        time = said.message.time or attachment.get("timestamp")
        said.message = said.message._replace(text=text, time=time)
        if not _claim(self._taken, said):
            self.deliver(said)
        return (
            is_request(text)
            and attachment.get("commandMode") in (None, "prompt")
            and turns.part(attachment, "origin").get("kind") in (None, "human")
            and not attachment.get("isMeta")
        )

    def deliver(self, said: Said) -> None:
        _claim(self._waiting, said)


def _claim(queued: list[Said], said: Said) -> bool:
    """Makes copies of the queued messages that this one holds: several may be sent as one."""
    rest = f"\n{said.words[1]}\n" if queued else ""
    for other in list(queued):
        if (text := f"\n{other.words[1]}\n") in rest:
            rest = rest.replace(text, "\n", 1)
            queued.remove(other)
            said.copies.append(Said(other.conversation, other.message))
            other.message = other.message._replace(text="")
    return bool(said.copies)
