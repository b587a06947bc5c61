"""Hooks that the running server answers, so that no process has to start and load the model.

The client calls the server's tool `hook`, and fills in the `${field}`s of the call from its event.
"""

from collections.abc import Mapping
from typing import NamedTuple

from ..catalog import Client, Entry, Moment
from ..core.errors import InvalidInputError
from ..store import MemoryStore
from . import hooks

_KIND, _TOOL = "mcp_tool", "hook"
_SECONDS = 6  # The server gives up sooner, so this timeout is for one that is starting or stuck.


class Route(NamedTuple):
    """The event fields and settings with which one client calls the tool `hook`."""

    common: str  # the fields of every event
    fields: Mapping[Moment, str]  # the extra fields for each moment that the server can answer
    local_fields: Mapping[Moment, str] = {}  # the fields that only a local server gets
    project_file: str = ""  # A server in this file overrides the user's server of the same name.
    server: Mapping[str, object] = {}  # what the server's entry needs
    thread_key: str = ""  # the key in a call's `_meta` that holds the subagent's or session's id


ROUTES = {
    # Claude Code refuses this kind of hook at SessionStart.
    "claude-code": Route(
        "hook_event_name session_id agent_id cwd transcript_path",
        {
            Moment.SUBAGENT: "agent_type",
            Moment.PROMPT: "prompt",
            Moment.FAILURE: "tool_name tool_input.command error is_interrupt",
            # The rest of `tool_input` is left out, since it holds the text that was written.
            Moment.FILE: "tool_name tool_input.file_path tool_input.notebook_path "
            "tool_input.command",
            Moment.MESSAGE: "agent_transcript_path last_assistant_message",
            Moment.STOP: "last_assistant_message stop_hook_active",
        },
        local_fields={Moment.FILE: "tool_response.stdout"},  # for an error behind a pipe
        project_file=".mcp.json",
        # Without this, the first turn may lack the tools and the instructions.
        server={"alwaysLoad": True},
    ),
    # Codex fails a hook that names a field which the event lacks, and most events lack `agent_id`.
    "codex": Route(
        "hook_event_name session_id cwd transcript_path",
        {
            Moment.START: "source",
            Moment.SUBAGENT: "agent_id agent_type",
            Moment.PROMPT: "prompt",
            Moment.TOOL: "tool_name tool_use_id tool_input tool_response",
        },
        project_file=".codex/config.toml",
        thread_key="threadId",
    ),
}
_NO_ROUTE = Route("", {})


def route(client: str) -> Route:
    return ROUTES.get(client, _NO_ROUTE)


def handler(
    client: Client, moment: Moment, server: str, capture: bool, *, is_local: bool
) -> Entry | None:
    """Return the configuration entry of a hook that calls the server's tool `hook`.

    Return None if the client cannot call a server for this kind of event (`moment`).
    """
    if moment not in (way := route(client.name)).fields:
        return None
    event: Entry = {}
    inner: dict[str, Entry] = {}
    local = way.local_fields.get(moment, "") if is_local else ""
    for field in f"{way.common} {way.fields[moment]} {local}".split():
        outer, _, name = field.rpartition(".")
        (inner.setdefault(outer, {}) if outer else event)[name] = f"${{{field}}}"
    given = {"client": client.name, "event": event | inner} | ({"capture": True} if capture else {})
    timeout = _SECONDS * client.timeout_units
    return {"type": _KIND, "server": server, "tool": _TOOL, "input": given, "timeout": timeout}


def is_handler(entry: Mapping[str, object]) -> bool:
    given = entry.get("input")
    is_call = entry.get("type") == _KIND and entry.get("tool") == _TOOL
    return is_call and isinstance(given, dict) and given.keys() >= {"client", "event"}


def event_of(
    arguments: Mapping[str, object], meta: Mapping[str, object]
) -> tuple[str, Mapping[str, object]]:
    """Return the client's name and its event from a call of the tool."""
    client, event = str(arguments.get("client")), arguments.get("event")
    if not isinstance(event, dict):
        raise InvalidInputError("The event is not a JSON object.")
    thread = meta.get(route(client).thread_key)
    if thread and thread != event.get("session_id"):
        event = {"agent_id": thread} | event
    return client, event


def answer(
    store: MemoryStore,
    arguments: Mapping[str, object],
    meta: Mapping[str, object],
    *,
    project: str | None = None,
) -> str:
    """Answer a call of the tool with what `memory-fts hook CLIENT` would print."""
    client, event = event_of(arguments, meta)
    capture = arguments.get("capture") is True
    return hooks.hook(store, client, event, project=project, capture=capture)
