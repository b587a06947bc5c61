"""Each client's hook events: what they mean, and the shape in which it takes an answer."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from ..model.errors import InvalidInputError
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


class Event(NamedTuple):
    name: str
    moment: Moment | None  # None: nothing for us to do
    session: str | None
    folder: str | None
    text: str  # the prompt, the error, or the agent's last message
    command: str  # of the tool that failed
    request: str  # at STOP, where the client repeats it
    transcript: str | None
    resumed: bool
    continued: bool  # a hook made the agent go on, or the user stopped it


def parse(client: str, event: Mapping[str, object]) -> Event:
    quirks = CLIENTS[client]
    # VS Code may spell the keys in camelCase.
    values = {key.replace("_", "").lower(): value for key, value in event.items()}

    def text(*keys: str) -> str:
        found = (values.get(key) for key in keys)
        return next((value for value in found if isinstance(value, str) and value), "")

    if not (name := text("hookeventname")):
        raise InvalidInputError("The event has no hook_event_name.")
    moment = next((m for n, m in EVENTS[client].items() if n.lower() == name.lower()), None)
    if moment in (Moment.FAILURE, Moment.TOOL):
        response = values.get("toolresponse")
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
        ignored = values.get("isinterrupt") or _OWN_TOOL.search(text("toolname"))
        moment = Moment.FAILURE if said and not ignored else None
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
    roots = values.get("workspaceroots")
    root = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else None
    return Event(
        name=name,
        moment=moment,
        session=text("conversationid", "sessionid") or None,
        # Cursor spells a Windows folder /c:/work.
        folder=text("cwd") or (root and re.sub(r"^/(?=[A-Za-z]:)", "", root)) or None,
        text=said,
        command=_command(_decoded(values.get("toolinput")) or values),
        request=text("prompt"),
        transcript=text("transcriptpath") or None,
        resumed=text("source") == "resume",
        continued=bool(values.get("stophookactive") or values.get("loopcount"))
        or text("status") in ("aborted", "error"),
    )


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


def answer(client: str, event: Event, text: str) -> str:
    """What to print so that the agent sees the text. At STOP it then takes another turn."""
    stopping = event.moment is Moment.STOP
    shape: dict[str, object]
    if CLIENTS[client].flat_answers:
        shape = {"followup_message" if stopping else "additional_context": text}
        shape |= {"continue": True} if event.moment is Moment.PROMPT else {}
    elif stopping and CLIENTS[client].blocks_to_continue:
        shape = {"decision": "block", "reason": text}
    else:
        shape = {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}
    return json.dumps(shape)  # in ASCII, whatever encoding the client's shell assumes
