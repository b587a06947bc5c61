"""The base class for reading a coding client's transcript, which import and `learn` both use.

To add a client, write a subclass of `Transcript`, and list it in `detection.TRANSCRIPTS`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import PureWindowsPath
from typing import ClassVar, Self

from ...core import credentials, limits, paths
from ...core.results import Format
from ...hooks import query_extraction, tool_calls
from .. import json_files, text_files
from ..entries import Entry, Found, Invalid, Record, Skipped, Turn
from ..text_files import Source
from .turns import ASSISTANT, USER, Conversation, Event, Message

HEADER_LINES = 1_000  # how far `peek` reads at most
_LONGEST_COMMAND = 2_000
_FILES_PER_TURN = 20
# A turn's intent is searched too, which helps because questions seldom say "edited".
_EDITS_INTENT = "Files touched or changed"


@dataclass(eq=False)
class Command(Event):
    """A command that has ended. Its texts hold neither credentials nor private text."""

    command: str
    error: str | None  # the lines of its output that say what went wrong; None if it worked


@dataclass(eq=False)
class Edit(Event):
    """A tool call that changed files."""

    files: list[str]  # relative to the session's folder, if they are inside it


class Transcript:
    """A client's session. `read` fills in the attributes, and `peek` those of its header."""

    client: ClassVar[Format]

    def __init__(self, source: Source) -> None:
        self.source = source
        self.conversation = Conversation(self.client, source.path.stem)
        self.is_scripted = False  # a program wrote the prompts, as with `claude -p`
        self.is_subagent = False
        self.providers: list[str] = []  # who ran the model, in the client's words and in order
        self.model = ""
        self.has_header = False  # `read_line` sets this once the attributes above are known
        self.messages: list[Message] = []
        self.actions: list[Command | Edit] = []
        self.where = ""  # the place of the current line
        self.time: object = None  # the time of the current line
        self._open_calls: dict[str, tuple[str, tuple[str, ...]]] = {}  # command and edited files
        self._ended_calls: set[str] = set()

    @staticmethod
    def recognises(first: Record) -> bool:
        """Tell whether a JSON Lines file that begins with this record is this client's."""
        return False

    def read_line(self, line: Record) -> Skipped | Invalid | None:
        """Add a line's message or tool calls. If it adds no message, return the reason why not."""
        raise NotImplementedError

    def finish(self) -> None:
        """Apply what is known only at the file's end, such as which messages were taken back."""

    def lines(self) -> Iterator[Found | Skipped | Invalid]:
        with self.source.open(errors="replace") as file:
            yield from json_files.objects(file, live=True)

    def size(self, first: int, last: int) -> int:
        """Count the characters of the lines from number `first` to number `last`."""
        with self.source.open(errors="replace") as file:
            lines = islice(text_files.lines(file), max(first - 1, 0), last)
            return sum(len(line) if line else limits.IMPORT_RECORD for line in lines)

    def peek(self) -> Self:
        """Read only the first lines, for the session's details such as its id, folder and model."""
        for _ in islice(self._read_lines(), HEADER_LINES):
            if self.has_header:
                break
        return self

    def read(self) -> Self:
        """Read the whole transcript into `messages` and `actions`."""
        for _ in self._read_lines():
            pass
        self.finish()
        return self

    def events(self) -> list[Message | Command | Edit]:
        """List what was said and done, in the order of its lines."""
        return sorted(self.messages + self.actions, key=lambda event: event.line)

    def entries(self) -> Iterator[Entry]:
        """Yield the entries to import: each message, and the files edited after each prompt."""
        yield from filter(None, self._read_lines())
        self.finish()
        for message in self.messages:
            yield from message.entries()
        prompt: Message | None = None
        edits: dict[str, Edit] = {}  # each file with its first edit since the prompt
        for event in self.events():
            if isinstance(event, Edit):
                edits |= {name: event for name in event.files if name not in edits}
            elif isinstance(event, Message) and event.author == USER:
                yield from _edit_turns(edits, prompt)
                edits, prompt = {}, event if event.words else prompt
        yield from _edit_turns(edits, prompt)

    def _read_lines(self) -> Iterator[Skipped | Invalid | None]:
        for entry in self.lines():
            if isinstance(entry, Found):
                self.where, self.time = entry.where, entry.record.get("timestamp")
                yield self.read_line(entry.record)
            else:
                yield entry

    def add_message(self, id: object, author: str, text: str) -> Message:
        self.messages.append(Message(self.conversation, self.where, id, self.time, author, text))
        return self.messages[-1]

    def add_provider(self, provider: object) -> None:
        if provider and str(provider) not in self.providers:
            self.providers.append(str(provider))

    def begin_call(self, id: object, tool: object, arguments: object) -> None:
        """Remember a tool call, whose result the transcript records on a later line."""
        step = tool_calls.step(str(tool), tool_calls.decoded(arguments))
        if step.command or step.edited:
            self._open_calls[str(id)] = step.command, step.edited

    def end_call(self, id: object, output: str | None, failed: bool) -> None:
        """Record the result of a tool call. `output` is None for a command that still runs."""
        command, files = self._open_calls.pop(str(id), ("", ()))
        if command and output is not None:
            self.add_command(id, command, output, failed)
        elif not failed:
            self.add_edit(id, list(files))

    def has_ended(self, id: object) -> bool:
        """Tell whether a call's result is recorded already. Some clients write it twice."""
        return bool(id) and str(id) in self._ended_calls

    def add_command(self, id: object, command: str, output: str, failed: bool) -> None:
        error = None
        if failed or tool_calls.fails_behind_pipe(command, output):
            output = tool_calls.WRAPPING.sub("", output).strip() or "(no output)"
            error = query_extraction.of_failure("", output)
        if command and error != "":  # An empty error means that someone refused to run it.
            shown = credentials.redact_likely(credentials.safe(command)[:_LONGEST_COMMAND])
            self.actions.append(Command(self.conversation, self.where, id, self.time, shown, error))
            self._ended_calls.add(str(id))

    def add_edit(self, id: object, paths: list[str]) -> None:
        folder = self.conversation.folder
        if files := [_relative(path, folder) for path in paths if path and path.isprintable()]:
            self.actions.append(Edit(self.conversation, self.where, id, self.time, files))
            self._ended_calls.add(str(id))


def _relative(path: str, folder: object) -> str:
    """Make a path relative to the folder. `PureWindowsPath` is used as it takes both slashes."""
    if isinstance(folder, str) and PureWindowsPath(path).is_relative_to(folder):
        return PureWindowsPath(path).relative_to(folder).as_posix()
    return path


def _edit_turns(edits: dict[str, Edit], prompt: Message | None) -> Iterator[Turn | Skipped]:
    """Yield turns that list the edited files. They are left out if the prompt was forgotten."""
    names = list(edits)
    for start in range(0, len(names), _FILES_PER_TURN):
        files = names[start : start + _FILES_PER_TURN]
        first = edits[files[0]]
        # An import made while the work was going on may have stored one of the shorter lists.
        *drafts, text = (paths.to_text(files[: n + 1]) for n in range(len(files)))
        conversation = first.conversation._replace(title=_EDITS_INTENT)
        message = Message(conversation, first.where, first.id, first.time, ASSISTANT, text, drafts)
        for entry in message.entries():
            if isinstance(entry, Turn):
                record = entry.record | {"tags": [paths.TAG]}
                entry = entry._replace(
                    record=record, prompt_ids=tuple(prompt.ids() if prompt else ())
                )
            yield entry
