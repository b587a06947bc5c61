"""Extracts the search query from a prompt or a failed command. It is empty if there is none."""

import re
from typing import NamedTuple

from ..core import credentials
from ..replies import frame
from ..text import terms
from ..text.languages import without_go_ahead

_LONGEST_READ = 20_000  # characters from each end of a text
_LONGEST_REQUEST = 600
_LONGEST_COMMAND = 160
_LONGEST_LINE = 200
_ERROR_LINES = 3
_SHORTEST_INFORMATIVE = 36  # characters

# Clients put what they write themselves in tags with a hyphen or an underscore in the name.
_CLIENTS_ELEMENT = re.compile(r"<([a-z]+[-_][\w-]+)(?: [^<>]*)?>.*?(?:</\1>|\Z)", re.DOTALL)
_ARGUMENTS = re.compile(r"<command-args>(.*?)</command-args>", re.DOTALL)
_CLIENTS_OPENING = re.compile(
    r"\[Request interrupted|This session is being continued|\w+ hook feedback:|Caveat: "
    r"|Base directory for this skill"
)
_SLASH_COMMAND = re.compile(r"\A/[\w:.-]+(?=\s|\Z)")
_COMMAND_NAME = re.compile(r"<command-name>(.*?)</command-name>")

# These messages mean that the user or the client stopped the call, so there is no error that a
# memory could explain.
_NOT_A_FAULT = re.compile(
    r"\s*(?:<tool_use_error>|\[Request interrupted|The user (?:doesn't want|rejected|denied)"
    r"|User (?:rejected|denied|cancell?ed)|Permission (?:to use|for this)"
    r"|.{0,60}requested permissions"
    r"|.{0,40}(?:rejected|aborted|cancell?ed) by (?:the )?user|File content \()",
    re.IGNORECASE,
)
_ERROR_LINE = re.compile(
    r"error|exception|fatal|panic|fail|denied|refused|cannot|can't|could not|unable|invalid|\bnot\b"
    r"|\berr!|\bno such|undefined|unknown|unexpected|missing|conflict|timed? ?out"
    r"|\.\w+:\d+|错误|失败",
    re.IGNORECASE,
)
# This matches a line such as "E  KeyError: 'host'", which test runners print below their banners
# and the tests' titles.
_EXCEPTION = re.compile(
    r"(?:E +|Caused by: |Uncaught )?([\w.$]+(?:Error|Exception)\b[^:]{0,40}: .+)"
)
# This matches a traceback's line that names an exception, even one not ending in Error.
_RAISED = re.compile(r"(?:E +)?((?:\w+\.)*(?:[A-Z]\w*[A-Z][a-z]+|Exception|Error): .+)")
_RULER = re.compile(r"([^\w\s]|_)\1{3,}")  # as in ==== ERRORS ====
_SOURCE_LOCATION = re.compile(r"(?<!\S)[\w.-]+\.[a-z]+:\d+(?::\d+)?:")  # as in app.go:12:3:
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
# Folder names appear in most of a project's errors and memories, so they cause false matches.
_FOLDERS = re.compile(r"(?<![\w.~/-])[\w.~@-]*(?:/[\w.~@-]+)+/(?=[\w.-])")
_URL = re.compile(r"https?://[^/\s]+")


class EventQuery(NamedTuple):
    """The texts that a hook takes from an event to search for notes."""

    event: str  # its name in the activity log, such as "prompt" or "failure"
    query: str = ""
    whole: str = ""  # the text in which cues are looked for
    # If true, the query is too vague, and only a memory with a matching cue is given.
    needs_cue: bool = False


def from_prompt(prompt: str) -> EventQuery:
    """Build the query that finds memories about a user's prompt.

    A prompt that is only a slash command, such as `/deploy`, finds only the memories that have that
    command as a cue (a trigger phrase).
    """
    whole = _ends(credentials.public(frame.stripped(prompt))).strip()
    if request := of_prompt(prompt):
        return EventQuery("prompt", request, whole)
    named = _COMMAND_NAME.search(whole[:_LONGEST_REQUEST]) if whole.startswith("<") else None
    command = _SLASH_COMMAND.match(named[1] if named else whole)
    name = command[0] if command else ""
    return EventQuery("prompt", name, name, needs_cue=True)


def from_failure(command: str, output: str) -> EventQuery:
    """Build the query that finds memories about a failed command.

    The search uses only the error lines. A memory's cues, the phrases that trigger it, are looked
    for in the whole command and output.
    """
    parts = (_ends(credentials.public(part)) for part in (command, _COLOUR.sub("", output)))
    return EventQuery("failure", of_failure(command, output), frame.stripped("\n".join(parts)))


def as_typed(prompt: str) -> str:
    """Return the part of a prompt that the user typed, without credentials or private text."""
    text = _ends(credentials.safe(frame.stripped(prompt))).strip()
    if text.startswith("<"):
        text = " ".join([*_ARGUMENTS.findall(text), _CLIENTS_ELEMENT.sub(" ", text)]).strip()
    return text


def of_prompt(prompt: str) -> str:
    """Return the user's request, or "" if the client wrote the prompt or it only says to go on."""
    text = _SLASH_COMMAND.sub("", as_typed(prompt)).strip()
    ends = f"{text[:200]} {text[-200:]}"
    if _CLIENTS_OPENING.match(text) or not terms.has_topic(without_go_ahead(ends)):
        return ""
    if len(text) > _LONGEST_REQUEST:  # The request is usually before or after pasted text.
        text = f"{text[: _LONGEST_REQUEST * 2 // 3]}\n{text[-_LONGEST_REQUEST // 3 :]}"
    return _without_folders(text)


def of_failure(command: str, output: str) -> str:
    """Return the lines of a failed command's output that say what went wrong.

    If those lines are too short to search for, the command is added. A call that the user or the
    client refused gives "".
    """
    if _NOT_A_FAULT.match(output):
        return ""
    command, output = credentials.safe(command), credentials.safe(_COLOUR.sub("", output))
    lines = (line[:1_000] for line in _ends(output).splitlines())
    distinct = list(dict.fromkeys(filter(None, map(str.strip, map(_without_folders, lines)))))
    distinct = [_RULER.sub("", line).strip() or line for line in distinct]
    errors = (
        _SOURCE_LOCATION.sub("", line).strip() for line in distinct if _ERROR_LINE.search(line)
    )
    found = list(dict.fromkeys(errors))
    exceptions = [named[1] for named in map(_EXCEPTION.fullmatch, found) if named]
    # A short line such as "task failed" is the same for every error of a tool, so longer lines are
    # preferred.
    informative = [line for line in found if len(line) >= _SHORTEST_INFORMATIVE]
    if len("".join(exceptions)) >= _SHORTEST_INFORMATIVE:
        informative = exceptions
    if "Traceback (most recent call last)" in output:  # A traceback names its cause last.
        raised = [named[1] for named in map(_RAISED.fullmatch, distinct) if named]
        informative = (raised or found)[-1:]
    shown = [] if informative else [_without_folders(command[:1_000])[:_LONGEST_COMMAND]]
    shown += [
        line[:_LONGEST_LINE] for line in (informative or found or distinct[-2:])[:_ERROR_LINES]
    ]
    return "\n".join(shown).strip()


def _ends(text: str) -> str:
    is_long = len(text) > 2 * _LONGEST_READ
    return f"{text[:_LONGEST_READ]}\n{text[-_LONGEST_READ:]}" if is_long else text


def _without_folders(text: str) -> str:
    return _FOLDERS.sub("", _URL.sub("", text))
