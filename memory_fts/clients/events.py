"""Parses each client's hook events, and formats the answers as that client expects them."""

import json
import re
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from ..catalog import CLIENTS, Client, Moment
from ..core import paths
from ..core.errors import InvalidInputError
from ..hooks import tool_calls
from ..hooks.usage_detection import Step
from ..replies import frame
from . import transcript_tail

CAPTURING = (Moment.MESSAGE, Moment.STOP)  # Capture needs a hook at one of these moments.
EVENTS = {name: client.events for name, client in CLIENTS.items() if client.events}

_OWN_TOOL = re.compile(r"memory_(?:store|recall|get|update|feedback|forget|stats)$")
_RESPONSE_KEYS = ("llmContent", "stdout", "stderr", "exit_code", "exitCode", "isError")
_COPILOT_STATUS = re.compile(r"<[^<>\n]* with exit code (-?\d+)>\s*\Z")
_BRACKETS = str.maketrans("<>", "＜＞")
_BRACKETS_NOTE = "＜ and ＞ stand for the ASCII signs: type those in commands and code."


class Event(NamedTuple):
    """A hook event in the form that is common to all clients."""

    client: Client  # the client that sent it
    set_up_for: str  # the client named in the hook's command, which may not be the sender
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
    continued: bool  # A hook made the agent go on, or the user stopped it.


def parse(client: str, event: object, *, is_local: bool = True, thread: str | None = None) -> Event:
    """Convert a client's event to an `Event`.

    :param is_local: False means that its paths belong to another machine, so no transcript is read.
    :param thread: The id of the session or subagent that sent it, if that came separately.
    """
    if client not in EVENTS:
        raise InvalidInputError(f"The client must be one of {', '.join(EVENTS)}.")
    if not isinstance(event, Mapping):
        raise InvalidInputError("The event is not a JSON object.")
    values = tool_calls.by_plain_key(event)
    if not is_local:
        values |= {"transcriptpath": None, "agenttranscriptpath": None}
    text = partial(_text, values)
    if not (name := text("hookeventname")):
        raise InvalidInputError("The event has no hook_event_name.")
    # Cursor also runs the hooks that were set up for Claude Code.
    sender = CLIENTS["cursor" if values.get("cursorversion") else client]
    moment = next((m for n, m in sender.events.items() if n.lower() == name.lower()), None)

    session = text("conversationid", "sessionid") or None
    subagent = text("agentid") or (thread if thread != session else None)

    said, step = "", Step()
    files: list[str] = []
    if moment in (Moment.FILE, Moment.TOOL, Moment.FAILURE):
        moment, step, files = _tool_event(sender, moment, values)
        said = step.error
    elif moment is Moment.PROMPT:
        said = text("prompt")
    elif moment in CAPTURING:
        said = text("lastassistantmessage", "promptresponse", "text")
        step = Step(said=said)
    elif moment is Moment.COMPACTION and sender.announces_idle_compaction:
        moment = moment if text("trigger") == "manual" else None
    is_continued = _is_set(values.get("stophookactive")) or _is_set(values.get("loopcount"))
    return Event(
        client=sender,
        set_up_for=client,
        name=name,
        moment=moment,
        session=session,
        subagent=subagent,
        folder=text("cwd") or _workspace(values),
        text=said,
        step=step,
        files=files,
        request=text("prompt"),
        transcript=text("agenttranscriptpath" if subagent else "transcriptpath") or None,
        source=text("source"),
        continued=is_continued or text("status") in ("aborted", "error"),
    )


def _text(values: Mapping[str, object], *keys: str) -> str:
    """Return the first text that one of these keys holds, or ""."""
    return next((value for value in map(values.get, keys) if isinstance(value, str) and value), "")


def _workspace(values: Mapping[str, object]) -> str | None:
    """Return Cursor's first workspace folder, without the slash of a Windows path like /c:/work."""
    roots = tool_calls.decoded(values.get("workspaceroots"))
    if isinstance(roots, list) and roots and isinstance(roots[0], str):
        return re.sub(r"^/(?=[A-Za-z]:)", "", roots[0]) or None
    return None


def _tool_event(
    client: Client, moment: Moment, values: dict[str, object]
) -> tuple[Moment | None, Step, list[str]]:
    """Parse the event of a finished tool call into its kind, a `Step`, and the files it touched.

    The kind is FAILURE if the call failed with an error, FILE if it touched files, ran a command or
    fetched something, and None if the hook should ignore it.
    """
    values = values | _from_copilot(values.get("toolresult"))
    tool = _text(values, "toolname")
    arguments = tool_calls.decoded(values.get("toolinput")) or values
    step = tool_calls.step(tool, arguments)._replace(failed=moment is Moment.FAILURE)
    files = [] if step.failed else tool_calls.files_of(tool, arguments)
    if folder := _text(values, "cwd"):
        files = [path if paths.is_absolute(path) else f"{folder}/{path}" for path in files]
    if step.edited:
        step = step._replace(edited=tuple(files))
    # A command may have failed even though the client reports a success.
    if moment is not Moment.FILE or step.command:
        error = _error(client, moment, step.command, values)
        step = step._replace(failed=bool(error or step.failed), error=error)
        if _is_set(values.get("isinterrupt")) or (error and _OWN_TOOL.search(tool)):
            return None, step, files
    if step.error:
        return Moment.FAILURE, step, files
    return Moment.FILE if files or step.command or step.fetched else None, step, files


def _error(client: Client, moment: Moment, command: str, values: dict[str, object]) -> str:
    """Return the error text of a tool call, or "" if its response shows no failure."""
    response = values.get("toolresponse")
    decoded = tool_calls.decoded(response)
    # JSON without these keys is the command's own output, and not the client's wrapper.
    if isinstance(decoded, dict) and not decoded.keys().isdisjoint(_RESPONSE_KEYS):
        response = decoded
    error = tool_calls.failure(response) if moment is Moment.TOOL else None
    if (
        client.hides_exit_status
        and isinstance(response, str)
        and not tool_calls.EXIT_STATUS.search(response)
    ):
        failed = transcript_tail.has_failed(
            _text(values, "transcriptpath"), _text(values, "tooluseid")
        )
        if failed is None:
            failed = tool_calls.reads_as_error(response)
        error = response if failed else None
    if (
        not error
        and moment is not Moment.FAILURE
        and tool_calls.fails_behind_pipe(command, response)
    ):
        error = tool_calls.output(response)
    return tool_calls.WRAPPING.sub("", error or _text(values, "error", "errormessage")).strip()


def _from_copilot(result: object) -> dict[str, object]:
    """Convert Copilot's tool result to the `error` or `toolresponse` field of other clients.

    Copilot shows a failure only by the exit code at the end of the result's text.
    """
    text = result.get("text_result_for_llm") if isinstance(result, dict) else None
    if not isinstance(text, str) or not (status := _COPILOT_STATUS.search(text)):
        return {}
    output = text[: status.start()]
    return {"error": output} if status[1].strip("-0") else {"toolresponse": {"stdout": output}}


def _is_set(flag: object) -> bool:
    """Tell whether an event's flag is true. Through the MCP tool it may be a string: "false"."""
    return bool(flag) and flag not in ("false", "0", "null")


def as_delivered(client: str, text: str) -> str:
    """Replace the angle brackets for a client that would turn them into HTML entities."""
    escapes = CLIENTS[client].escapes_brackets
    return frame.translated(text, _BRACKETS, _BRACKETS_NOTE) if escapes else text


def answer(event: Event, text: str, message: str = "") -> str:
    """Return the JSON that shows `text` to the agent and `message` to the user.

    At STOP, any text makes the agent take another turn.
    """
    client, stopping = event.client, event.moment is Moment.STOP
    text = as_delivered(client.name, text)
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
