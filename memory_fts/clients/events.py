"""Each client's hook events: what they mean, and the shape in which it takes an answer."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from ..model import paths
from ..model.errors import InvalidInputError
from ..replies import frame
from . import activity
from .catalog import CLIENTS
from .catalog import Moment as Moment

CAPTURING = (Moment.MESSAGE, Moment.STOP)
EVENTS = {name: client.events for name, client in CLIENTS.items() if client.events}

_EXIT_STATUS = re.compile(r"^(?:exit code:?|process exited with code) (-?\d+)", re.I | re.M)
# Lines that clients put around a command's output. Their words are not the error's.
_WRAPPING = re.compile(
    r"^(?:(?:exit code:? |process exited with code |process group pgid: |wall time: |chunk id: "
    r"|original token count: |signal: |background pids: ).*|output: ?(?:\(empty\))?)"
    r"|</?untrusted_context>",
    re.I | re.M,
)
_ERROR = re.compile(
    r"^(?:Traceback |FAILED |fatal: |panic: |npm ERR!)"
    r"|(?:Error|ERROR|Exception|\berror(?:\[\w+\])?): "
    r"|command not found|Permission denied|No such file or directory",
    re.M,
)
_ERROR_END = 1_000  # characters
_OWN_TOOL = re.compile(r"memory_(?:store|recall|get|update|feedback|forget|stats)$")
_UNEXPANDED = re.compile(r"\$\{[\w.]+\}")  # a client's placeholder for a value that it lacks
_RESPONSE_KEYS = ("llmContent", "stdout", "stderr", "exit_code", "exitCode", "isError")
_FILE_TOOL = re.compile(r"read|view|edit|write|replace|patch|^$", re.I)
_PATH_KEYS = ("filepath", "absolutepath", "notebookpath", "targetfile", "path")
_PATCHED = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+?)\r?$", re.M)
# Codex has no tool that reads a file, and runs one of these.
_READING = re.compile(r"(?:^|[;&|]\s*)(?:cat|sed|nl|head|tail|Get-Content) ([^;&|<>\n]+)", re.M)
_ARGUMENT = re.compile(r"""(?:"([^"]+)"|'([^']+)'|(\S+))""")
_MOST_FILES = 20
_BRACKETS = str.maketrans("<>", "＜＞")
_BRACKETS_NOTE = "＜ and ＞ stand for the ASCII signs: type those in commands and code."


class Event(NamedTuple):
    client: str
    set_up_for: str  # the client whose file lists the hook
    name: str
    moment: Moment | None  # None: nothing for us to do
    session: str | None
    subagent: str | None
    folder: str | None
    text: str  # the prompt, the error, or the agent's last message
    command: str  # of the tool that failed
    files: list[str]  # that a tool opened or edited
    request: str  # at STOP, where the client repeats it
    transcript: str | None
    source: str  # of a START: startup, resume, fork, clear or compact
    continued: bool  # a hook made the agent go on, or the user stopped it


def parse(client: str, event: Mapping[str, object], *, is_local: bool = True) -> Event:
    """Unless the event `is_local`, its paths are another machine's, and no transcript is read."""
    values = _by_plain_key(event)
    if not is_local:
        values.pop("transcriptpath", None)
    set_up_for = client
    if values.get("cursorversion"):  # Cursor also runs the hooks that were set up for Claude Code
        client = "cursor"
    quirks = CLIENTS[client]
    arguments = _decoded(values.get("toolinput")) or values

    def text(*keys: str) -> str:
        found = (values.get(key) for key in keys)
        return next((value for value in found if isinstance(value, str) and value), "")

    if not (name := text("hookeventname")):
        raise InvalidInputError("The event has no hook_event_name.")
    moment = next((m for n, m in EVENTS[client].items() if n.lower() == name.lower()), None)
    files = []
    if moment in (Moment.FILE, Moment.TOOL):
        files = _files(text("toolname"), arguments)
    if moment in (Moment.FAILURE, Moment.TOOL):
        response = values.get("toolresponse")
        decoded = _decoded(response)  # unless it is a command's own output that happens to be JSON
        if isinstance(decoded, dict) and not decoded.keys().isdisjoint(_RESPONSE_KEYS):
            response = decoded
        said = _failure(response) if moment is Moment.TOOL else None
        if (
            quirks.hides_exit_status
            and isinstance(response, str)
            and not _EXIT_STATUS.search(response)
        ):
            status = activity.exit_status(text("transcriptpath"), text("tooluseid"))
            failed = _ERROR.search(response[-_ERROR_END:]) if status is None else status
            said = response if failed else None
        said = _WRAPPING.sub("", said or text("error", "errormessage")).strip()
        ignored = _is_set(values.get("isinterrupt")) or _OWN_TOOL.search(text("toolname"))
        moment = None if ignored else Moment.FAILURE if said else Moment.FILE
    elif moment is Moment.PROMPT:
        said = text("prompt")
    else:
        said = text("lastassistantmessage", "promptresponse", "text")
    if (
        moment is Moment.COMPACTION
        and quirks.announces_idle_compaction
        and text("trigger") != "manual"
    ):
        moment = None
    if moment is Moment.FILE and not files:
        moment = None
    if folder := text("cwd"):
        files = [path if paths.is_absolute(path) else f"{folder}/{path}" for path in files]
    roots = _decoded(values.get("workspaceroots"))
    root = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else None
    return Event(
        client=client,
        set_up_for=set_up_for,
        name=name,
        moment=moment,
        session=text("conversationid", "sessionid") or None,
        subagent=text("agentid") or None,
        # Cursor spells a Windows folder /c:/work.
        folder=folder or (root and re.sub(r"^/(?=[A-Za-z]:)", "", root)) or None,
        text=said,
        command=_command(arguments),
        files=files,
        request=text("prompt"),
        transcript=text("transcriptpath") or None,
        source=text("source"),
        continued=any(_is_set(values.get(key)) for key in ("stophookactive", "loopcount"))
        or text("status") in ("aborted", "error"),
    )


def _by_plain_key(given: Mapping[str, object]) -> dict[str, object]:
    """Without the values that are missing. VS Code may spell the keys in camelCase."""
    return {
        key.replace("_", "").lower(): value
        for key, value in given.items()
        if not (isinstance(value, str) and (not value or _UNEXPANDED.fullmatch(value)))
    }


def _is_set(flag: object) -> bool:
    return bool(flag) and flag not in ("false", "0", "null")


def _files(tool: str, arguments: object) -> list[str]:
    values = _by_plain_key(arguments) if isinstance(arguments, dict) else {}
    named = [values.get(key) for key in _PATH_KEYS if _FILE_TOOL.search(tool)]
    command = _command(arguments) or str(values.get("input") or values.get("patch") or "")
    if not (patched := _PATCHED.findall(command)):
        words = map("".join, _ARGUMENT.findall(" ".join(_READING.findall(command[:2_000]))))
        named += [word for word in words if not re.match(r"-|[\d,$]+p?$", word)]
    return [p for p in (*named, *patched) if isinstance(p, str) and p.isprintable()][:_MOST_FILES]


def _decoded(value: object) -> object:
    """An object or a list that came as a string of JSON. Anything else stays as it is."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _command(given: object) -> str:
    command = (given.get("command") or given.get("cmd")) if isinstance(given, dict) else given
    if isinstance(command, list):  # ["bash", "-lc", "make"]
        words = [word for word in command if isinstance(word, str)]
        return " ".join(words[2:] if words[1:2] in (["-c"], ["-lc"], ["-Command"]) else words)
    return command if isinstance(command, str) else ""


def _failure(response: object) -> str | None:
    """What a tool said, if it failed."""
    if isinstance(response, str):
        statuses = _EXIT_STATUS.findall(response)
        return response if statuses and statuses[-1].strip("-0") else None
    if not isinstance(response, dict):
        return None
    said = _words(
        [response.get(key) for key in ("llmContent", "output", "stdout", "stderr", "content")]
    )
    error = _words(response.get("error"))
    if error or any(response.get(key) for key in ("isError", "exit_code", "exitCode")):
        return said if error in said else f"{error}\n{said}"
    return _failure(said)


def _words(value: object) -> str:
    """The text of a string, a content block, an error or a list of those."""
    if isinstance(value, dict):
        value = value.get("text") or value.get("message")
    if isinstance(value, list):
        return "\n".join(filter(None, map(_words, value)))
    return value if isinstance(value, str) else ""


def answer(event: Event, text: str, message: str = "") -> str:
    """What to print so that the agent sees the text, and the user the message.

    At STOP the agent then takes another turn.
    """
    client, stopping = CLIENTS[event.client], event.moment is Moment.STOP
    if client.escapes_brackets:
        text = frame.translated(text, _BRACKETS, _BRACKETS_NOTE)
    shape: dict[str, object]
    if not text:
        shape = {}
    elif client.flat_answers:
        shape = {"followup_message" if stopping else "additional_context": text}
        shape |= {"continue": True} if event.moment is Moment.PROMPT else {}
    elif stopping and client.blocks_to_continue:
        shape = {"decision": "block", "reason": text}
    else:
        shape = {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}
    if message and client.shows_messages:
        shape["systemMessage"] = message
    return json.dumps(shape) if shape else ""  # in ASCII, whatever encoding the shell assumes
