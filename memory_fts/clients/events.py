"""Parses each client's hook events, and formats the answers as that client expects them."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from ..catalog import CLIENTS
from ..catalog import Moment as Moment
from ..core import paths
from ..core.errors import InvalidInputError
from ..hooks import tool_calls
from ..hooks.usage_detection import Step
from ..replies import frame
from . import transcript_tail

CAPTURING = (Moment.MESSAGE, Moment.STOP)
EVENTS = {name: client.events for name, client in CLIENTS.items() if client.events}

_OWN_TOOL = re.compile(r"memory_(?:store|recall|get|update|feedback|forget|stats)$")
_RESPONSE_KEYS = ("llmContent", "stdout", "stderr", "exit_code", "exitCode", "isError")
_COPILOT_STATUS = re.compile(r"<[^<>\n]* with exit code (-?\d+)>\s*\Z")
_BRACKETS = str.maketrans("<>", "＜＞")
_BRACKETS_NOTE = "＜ and ＞ stand for the ASCII signs: type those in commands and code."


class Event(NamedTuple):
    client: str
    set_up_for: str  # the client whose file lists the hook
    name: str
    moment: Moment | None  # None if the event needs no answer
    session: str | None
    subagent: str | None
    folder: str | None
    text: str  # the prompt, the error, or the agent's last message
    step: Step  # what the agent has just said or done
    files: list[str]  # the files that a tool opened or edited
    request: str  # the user's prompt, which some clients repeat at STOP
    transcript: str | None
    source: str  # why the session started: startup, resume, fork, clear or compact
    continued: bool  # a hook made the agent go on, or the user stopped it


def parse(client: str, event: Mapping[str, object], *, is_local: bool = True) -> Event:
    """Convert a client's event to an `Event`.

    Unless `is_local` is true, its paths belong to another machine, so no transcript is read.
    """
    values = tool_calls.by_plain_key(event)
    if not is_local:
        values.pop("transcriptpath", None)
        values.pop("agenttranscriptpath", None)
    set_up_for = client
    if values.get("cursorversion"):  # Cursor also runs the hooks that were set up for Claude Code
        client = "cursor"
    quirks = CLIENTS[client]
    values |= _from_result(values.get("toolresult"))
    arguments = tool_calls.decoded(values.get("toolinput")) or values

    def text(*keys: str) -> str:
        found = (values.get(key) for key in keys)
        return next((value for value in found if isinstance(value, str) and value), "")

    if not (name := text("hookeventname")):
        raise InvalidInputError("The event has no hook_event_name.")
    moment = next((m for n, m in EVENTS[client].items() if n.lower() == name.lower()), None)
    files, step = [], Step()
    if moment in (Moment.FILE, Moment.TOOL):
        files = tool_calls.files_of(text("toolname"), arguments)
    if moment in (Moment.FILE, Moment.TOOL, Moment.FAILURE):
        step = tool_calls.step(text("toolname"), arguments)._replace(
            failed=moment is Moment.FAILURE
        )
    if moment in (Moment.FAILURE, Moment.TOOL) or step.command:
        response = values.get("toolresponse")
        decoded = tool_calls.decoded(response)
        # JSON without these keys is the command's own output, and not the client's wrapper.
        if isinstance(decoded, dict) and not decoded.keys().isdisjoint(_RESPONSE_KEYS):
            response = decoded
        said = tool_calls.failure(response) if moment is Moment.TOOL else None
        if (
            quirks.hides_exit_status
            and isinstance(response, str)
            and not tool_calls.EXIT_STATUS.search(response)
        ):
            status = transcript_tail.has_failed(text("transcriptpath"), text("tooluseid"))
            failed = tool_calls.reads_as_error(response) if status is None else status
            said = response if failed else None
        if not (said or step.failed) and tool_calls.fails_behind_pipe(step.command, response):
            said = tool_calls.output(response)
        said = tool_calls.WRAPPING.sub("", said or text("error", "errormessage")).strip()
        step = step._replace(failed=bool(said or step.failed), error=said)
        ignored = _is_set(values.get("isinterrupt")) or (
            said and _OWN_TOOL.search(text("toolname"))
        )
        moment = None if ignored else Moment.FAILURE if said else Moment.FILE
    elif moment is Moment.PROMPT:
        said = text("prompt")
    else:
        said = text("lastassistantmessage", "promptresponse", "text")
        step = step._replace(said=said if moment in CAPTURING else "")
    if (
        moment is Moment.COMPACTION
        and quirks.announces_idle_compaction
        and text("trigger") != "manual"
    ):
        moment = None
    if moment is Moment.FILE and not (files or step.command or step.fetched):
        moment = None
    if folder := text("cwd"):
        files = [path if paths.is_absolute(path) else f"{folder}/{path}" for path in files]
    if step.edited:
        step = step._replace(edited=tuple(files))
    roots = tool_calls.decoded(values.get("workspaceroots"))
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
        step=step,
        files=files,
        request=text("prompt"),
        transcript=text("agenttranscriptpath" if text("agentid") else "transcriptpath") or None,
        source=text("source"),
        continued=any(_is_set(values.get(key)) for key in ("stophookactive", "loopcount"))
        or text("status") in ("aborted", "error"),
    )


def _from_result(result: object) -> dict[str, object]:
    """Convert Copilot's tool result, which shows a failure only by the exit code at its end."""
    text = result.get("text_result_for_llm") if isinstance(result, dict) else None
    if not isinstance(text, str) or not (status := _COPILOT_STATUS.search(text)):
        return {}
    output = text[: status.start()]
    return {"error": output} if status[1].strip("-0") else {"toolresponse": {"stdout": output}}


def _is_set(flag: object) -> bool:
    return bool(flag) and flag not in ("false", "0", "null")


def as_delivered(client: str, text: str) -> str:
    """Replace the angle brackets for a client that would turn them into HTML entities."""
    escapes = CLIENTS[client].escapes_brackets
    return frame.translated(text, _BRACKETS, _BRACKETS_NOTE) if escapes else text


def answer(event: Event, text: str, message: str = "") -> str:
    """Return the JSON that shows `text` to the agent and `message` to the user.

    At STOP, any text makes the agent take another turn.
    """
    client, stopping = CLIENTS[event.client], event.moment is Moment.STOP
    text = as_delivered(event.client, text)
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
        shape |= {"additionalContext": text} if client.reads_top_level else {}
    if message and client.shows_messages:
        shape["systemMessage"] = message
    # json.dumps writes ASCII, which is safe in whatever encoding the shell assumes.
    return json.dumps(shape) if shape else ""
