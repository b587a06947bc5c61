"""The MCP app: tools, the brief and the `tidy` prompt, for any transport.

It uses the SDK's low-level server, because the high-level one silently drops unknown arguments and
writes schemas that some clients refuse.
"""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any, Protocol

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult

from .. import __version__, catalog, settings
from ..core import fields
from ..core.errors import MemoryFtsError
from ..core.records import printable
from ..hooks.agent import Agent
from ..projects.projects import AUTO
from ..storage import hook_log
from ..store import MemoryStore
from . import guidance
from .calls import Calls
from .tools import TOOLS

Context = ServerRequestContext[Any, Any]
Values = Mapping[str, object]
Caller = AbstractContextManager[tuple[MemoryStore, bool]]

_HOOK_SECONDS = 5  # The first prompt may have to wait for the model to load.
_START_SECONDS = 1.0  # the longest that a handshake waits for the rules and the index
_HANDSHAKES = ("initialize", "server/discover")  # The replies to these hold the instructions.
# A tool's reply gains one of these when the server had to guess the caller's project.
_GUESSED = {
    "memory_store": "Stored in the project {}. If you work in another, move it with memory_update.",
    "memory_recall": "Searched the project {}. If you work in another, name it in `project`.",
}
_BRIEF = types.Resource(
    uri="memory://brief",
    name="brief",
    description="The standing rules and top memories for this project, a line each",
    mime_type="text/plain",
)
_TIDY = types.Prompt(
    name="tidy", description="Go through the memories that may be outdated, repeated or stale"
)

log = logging.getLogger("memory_fts")


class Sessions(Protocol):
    """What the server must know of its clients. `clients.served_sessions` provides it."""

    def agent(self, store: MemoryStore, name: str, headers: Mapping[str, str]) -> Agent | None: ...
    def answer_hook(self, store: MemoryStore, given: Values, meta: Values, is_off: bool) -> str: ...
    def calling(self, store: MemoryStore, name: str, meta: Values) -> Caller: ...


class App:
    """Answers MCP requests from a store.

    A transport (stdio or HTTP) runs `self.server`, and stops `self.calls` when it shuts down.
    """

    def __init__(self, store: MemoryStore, sessions: Sessions, compact: bool) -> None:
        log.info("Serving %s (project: %s)", store.path, store.project or "none")
        if store.project_warning:
            log.warning("%s", store.project_warning)
        self.store, self.calls = store, Calls(store)
        self._sessions, self._compact = sessions, compact
        self._handshake_name = ""  # from the latest handshake; stdio has only one client
        templates = types.ListResourceTemplatesResult(resource_templates=[])
        self.server = Server(
            "memory-fts",
            version=__version__,
            instructions=guidance.INSTRUCTIONS,
            on_list_tools=_always(types.ListToolsResult(tools=list(map(_describe, TOOLS)))),
            on_call_tool=self._call_tool,
            on_list_resources=_always(types.ListResourcesResult(resources=[_BRIEF])),
            on_list_resource_templates=_always(templates),
            on_read_resource=self._read_resource,
            on_list_prompts=_always(types.ListPromptsResult(prompts=[_TIDY])),
            on_get_prompt=self._get_prompt,
            # Otherwise the SDK lists the tools on each HTTP call, to find arguments in headers.
            get_tool_input_schema=lambda _: None,
        )
        self.server.middleware.append(self._add_start)
        self.server.add_notification_handler(
            "notifications/cancelled", types.CancelledNotificationParams, self._cancel
        )

    def view(self, context: Context) -> MemoryStore:
        """Return the store as the sender of a request may see it."""
        return self.store

    async def _add_start(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Add the user's rules and the memory titles to the instructions in the MCP handshake.

        This is middleware. It adds nothing for a client that gets them from a hook.
        """
        result = await call_next(ctx)
        if ctx.method in _HANDSHAKES and isinstance(result, dict):
            self._handshake_name = name = _client_name(ctx)
            if settings.is_off(_headers(ctx)):
                return result | {"instructions": guidance.WHEN_OFF}

            def compose() -> str:
                store = self.view(ctx)
                agent = self._sessions.agent(store, name, _headers(ctx))
                return guidance.instructions(store, agent)

            with anyio.move_on_after(_START_SECONDS), suppress(MemoryFtsError):
                result["instructions"] = _visible(await self.calls.run(compose))
        return result

    async def _call_tool(
        self, context: Context, request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        name, given = request.name, request.arguments or {}
        if name == catalog.HOOK_TOOL:
            return _result(await self._answer_hook(context, given))
        if name not in TOOLS:
            message = f"Unknown tool {fields.echo(name)}; use {', '.join(TOOLS)}."
            raise MCPError(types.INVALID_PARAMS, message)
        started = time.perf_counter()
        try:
            return await self.calls.run(
                lambda: self._answer(context, name, given),
                writes=not TOOLS[name].read_only,
                name=_call_name(context, context.request_id),
            )
        except MemoryFtsError as error:  # The server is stopping.
            return _result(str(error), failed=True)
        except Exception as error:
            log.exception("%s failed", name)
            cause = type(error).__name__
            text = f"{name} failed with an internal {cause}; the server's log has more."
            return _result(text, failed=True)
        finally:
            log.debug("%s took %.1f ms", name, 1000 * (time.perf_counter() - started))

    def _answer(self, context: Context, name: str, given: Values) -> types.CallToolResult:
        """Run a tool. This belongs in a thread, since even checking its arguments can be slow."""
        arguments, notes = TOOLS[name].sift(given)
        try:
            with self._caller(context) as (store, is_guess):
                text = TOOLS[name].call(store, arguments, self._compact)
        except MemoryFtsError as error:
            log.info("Refused: %s", printable(str(error)))
            return _result(str(error), *notes, failed=True)
        if is_guess and name in _GUESSED and (arguments.get("project") or AUTO) == AUTO:
            notes.append(_GUESSED[name].format(fields.echo(store.project)))
        result = _result(text, *notes)
        client = catalog.by_handshake_name(_client_name(context) or self._handshake_name)
        if client and client.parses_replies:
            # This client parses the text as JSON unless the reply has structured content.
            result.structured_content = {}
        return result

    async def _answer_hook(self, context: Context, given: Values) -> str:
        """Run a hook. A failure or a delay gives "" and is logged, so that no prompt is blocked."""
        meta, is_off = _meta(context), settings.is_off(_headers(context))
        try:
            with anyio.move_on_after(_HOOK_SECONDS):
                return await self.calls.run(
                    lambda: self._sessions.answer_hook(self.view(context), given, meta, is_off)
                )
            reason = f"It gave up after {_HOOK_SECONDS} s."
        except Exception as error:
            reason = hook_log.reason_for(error)
        hook_log.record(self.store.path, f"hook in the server: {reason}")
        return ""

    async def _cancel(self, context: Context, notice: types.CancelledNotificationParams) -> None:
        """Cancel a call. Over stateless HTTP this is a separate request, which the SDK ignores."""
        self.calls.cancel(_call_name(context, notice.request_id))

    def _caller(self, context: Context) -> Caller:
        """Return a context manager that yields the store, set to the calling session's project.

        It also yields whether that project is a guess, since a request does not name its folder.
        """
        name = _client_name(context) or self._handshake_name
        return self._sessions.calling(self.view(context), name, _meta(context))

    async def _read_resource(
        self, context: Context, request: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if request.uri != _BRIEF.uri:
            raise MCPError(types.INVALID_PARAMS, f"The only resource is {_BRIEF.uri}.")
        text = await self._compose(context, MemoryStore.brief)
        brief = types.TextResourceContents(uri=_BRIEF.uri, text=text, mime_type="text/plain")
        return types.ReadResourceResult(contents=[brief])

    async def _get_prompt(
        self, context: Context, request: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        if request.name != _TIDY.name:
            raise MCPError(types.INVALID_PARAMS, f"The only prompt is {_TIDY.name}.")
        content = types.TextContent(type="text", text=await self._compose(context, guidance.tidy))
        message = types.PromptMessage(role="user", content=content)
        return types.GetPromptResult(description=_TIDY.description, messages=[message])

    async def _compose(self, context: Context, compose: Callable[[MemoryStore], str]) -> str:
        """Run `compose` in a thread on the store, set to the caller's project, and return its text.

        If the project had to be guessed, add a sentence that says which one was used.
        """

        def work() -> str:
            with self._caller(context) as (store, is_guess):
                where = f"\n\nThis is for the project {fields.echo(store.project)}."
                return compose(store) + (where if is_guess else "")

        try:
            return _visible(await self.calls.run(work))
        except MemoryFtsError as error:
            raise MCPError(types.INTERNAL_ERROR, _visible(str(error))) from None


def stand_in(cause: str) -> Server[Any]:
    """Return a server whose instructions and tools all say why the store cannot be opened.

    If the process just exited, clients would hide the cause, and some would not start at all.
    """
    said = _visible(
        f"Memory is off, so nothing is recalled or stored. Tell the user: {cause} "
        "Once that is mended, restart the client."
    )
    schema = {"type": "object", "properties": {}}
    tools = [types.Tool(name=name, description=said, input_schema=schema) for name in TOOLS]

    async def call_tool(_: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        # A hook's error would be shown at every prompt.
        return _result("") if request.name == catalog.HOOK_TOOL else _result(said, failed=True)

    return Server(
        "memory-fts",
        version=__version__,
        instructions=said,
        on_list_tools=_always(types.ListToolsResult(tools=tools)),
        on_call_tool=call_tool,
    )


def _meta(context: Context) -> Values:
    return (context.params or {}).get("_meta") or {}


def _client_name(context: Context) -> str:
    """Return the client's name from the parameters of `initialize`, or else from `_meta`."""
    given = context.params or {}
    client = given.get("clientInfo") or _meta(context).get(types.CLIENT_INFO_META_KEY)
    return str(client.get("name")) if isinstance(client, dict) else ""


def _headers(context: Context) -> Mapping[str, str]:
    return context.request.headers if context.request else {}


def _call_name(context: Context, request_id: types.RequestId | None) -> tuple[str | None, str]:
    """Return the key by which a running call can be cancelled.

    It includes the name of the caller's token, so that nobody can cancel another's call.
    """
    return context.request and context.request.user.username, str(request_id)


def _always(result: object) -> Any:
    """Make a request handler that always gives this result."""

    async def handler(*_: object) -> object:
        return result

    return handler


def _describe(name: str) -> types.Tool:
    """Return a tool's entry in the list that clients ask for."""
    tool = TOOLS[name]
    annotations = types.ToolAnnotations(
        read_only_hint=tool.read_only,
        destructive_hint=tool.destructive,
        idempotent_hint=tool.idempotent,
        open_world_hint=False,
    )
    return types.Tool(
        name=name, description=tool.description, input_schema=tool.schema(), annotations=annotations
    )


def _result(*texts: str, failed: bool = False) -> types.CallToolResult:
    blocks = [types.TextContent(type="text", text=_visible(text)) for text in texts]
    return types.CallToolResult(content=[*blocks], is_error=failed)


def _visible(text: str) -> str:
    """Remove invisible characters, which a model would read but its user would not see.

    Also replace lone surrogates, which come from odd file names and cannot be sent as UTF-8.
    """
    return printable(text).encode(errors="replace").decode()
