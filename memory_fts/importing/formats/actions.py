"""What an agent did besides talking: the commands that it ran, and the files that it edited.

Import stores the edited files as turns, one for each stretch of work between two prompts.
"""

from collections.abc import Iterable, Iterator
from pathlib import PureWindowsPath
from typing import NamedTuple

from ...core import credentials, paths
from ...hooks import query_extraction, tool_calls
from ..entries import Skipped, Turn
from . import turns
from .turns import Conversation, Message, Said

_LONGEST_COMMAND = 2_000
_MOST_OPEN = 200  # calls that wait for their result
_MOST_FILES = 20  # in one turn
# The intent is searched too, which helps because questions seldom say "edited".
_INTENT = "Files touched or changed"


class Call(NamedTuple):
    """Where and when a transcript records the result of a tool call."""

    conversation: Conversation
    where: str
    id: object
    time: object


class Command(NamedTuple):
    """A command that has ended. Its texts hold neither credentials nor private text."""

    call: Call
    command: str
    error: str | None  # the lines of its output that say what went wrong; None if it worked


class Edit(NamedTuple):
    call: Call
    files: tuple[str, ...]  # relative to the session's folder, if they are inside it


Action = Command | Edit


def ran(call: Call, command: str, output: str, failed: bool) -> list[Action]:
    """Return a list with the `Command` for a finished tool call, with its error if it failed.

    The list is empty if there is no command, or the user or the client refused to run it.
    """
    error = None
    if failed or tool_calls.fails_behind_pipe(command, output):
        error = query_extraction.of_failure(
            "", tool_calls.WRAPPING.sub("", output).strip() or "(no output)"
        )
    if not command or error == "":
        return []
    shown = credentials.safe(command)[:_LONGEST_COMMAND]
    return [Command(call, credentials.redact_likely(shown), error)]


def edited(call: Call, paths: list[str]) -> list[Action]:
    files = tuple(
        _relative(path, call.conversation.folder) for path in paths if path.isprintable() and path
    )
    return [Edit(call, files)] if files else []


def _relative(path: str, folder: object) -> str:
    """Make a path relative to the folder. `PureWindowsPath` is used as it takes both slashes."""
    if isinstance(folder, str) and PureWindowsPath(path).is_relative_to(folder):
        return PureWindowsPath(path).relative_to(folder).as_posix()
    return path


class OpenCalls:
    """Pairs each tool call with its result, which a transcript records on a later line."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[str, list[str]]] = {}  # the command, or the files to edit

    def begin(self, call_id: object, tool: object, arguments: object) -> None:
        step = tool_calls.step(str(tool), tool_calls.decoded(arguments))
        if step.command or step.edited:
            self._open[str(call_id)] = step.command, list(step.edited)
        if len(self._open) > _MOST_OPEN:
            del self._open[next(iter(self._open))]

    def end(self, call: Call, output: str, failed: bool) -> list[Action]:
        command, files = self._open.pop(str(call.id), ("", []))
        if command:
            return ran(call, command, output, failed)
        return [] if failed else edited(call, files)


def entries(events: Iterable[Said | Edit]) -> Iterator[Turn | Skipped]:
    """Yield turns that list edited files, given the user's messages and the edits in order."""
    prompt: Said | None = None
    stretch: dict[str, Edit] = {}  # each file with its first edit
    for event in events:
        if isinstance(event, Edit):
            stretch |= {name: event for name in event.files if name not in stretch}
        else:
            yield from _turns(stretch, prompt)
            stretch, prompt = {}, event if event.words[1] else prompt
    yield from _turns(stretch, prompt)


def _turns(stretch: dict[str, Edit], prompt: Said | None) -> Iterator[Turn | Skipped]:
    names, needs = list(stretch), tuple(prompt.ids() if prompt and stretch else ())
    for start in range(0, len(names), _MOST_FILES):
        files = names[start : start + _MOST_FILES]
        conversation, where, call_id, time = stretch[files[0]].call
        # An import made while the work was going on may have stored one of the shorter lists.
        *drafts, text = (paths.to_text(files[: n + 1]) for n in range(len(files)))
        message = Message(where, call_id, turns.ASSISTANT, time, text)
        for entry in turns.turns(conversation._replace(title=_INTENT), message, drafts):
            if isinstance(entry, Turn):
                record = entry.record | {"tags": [paths.TAG]}
                yield entry._replace(record=record, needs=needs)
            else:
                yield entry
