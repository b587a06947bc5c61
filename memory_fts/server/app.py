"""The MCP app: tools, the brief and the `tidy` prompt, for any transport.

On the SDK's low-level server, because the high-level one drops unknown arguments without a word
and writes schemas that some clients refuse.
"""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult

from .. import __version__
from ..model import fields
from ..model.errors import MemoryFtsError
from ..model.records import printable
from ..store import MemoryStore
from . import guidance, hooks
from .calls import Calls
from .tools import TOOLS

Context = ServerRequestContext[Any, Any]
View = Callable[[Context], MemoryStore]  # the store as the sender of a request may see it
Loaded = Callable[[str], tuple[str, ...]]  # the files that the client of this name loads itself

BRIEF_URI = "memory://brief"
_BRIEF = types.Resource(
    uri=BRIEF_URI,
    name="brief",
    description="The standing rules and top memories for this project, a line each",
    mime_type="text/plain",
)
_TIDY = types.Prompt(
    name="tidy", description="Go through the memories that may be outdated, repeated or stale"
)
_GREETINGS = ("initialize", "server/discover")  # the replies that hold the instructions
_RULES_SECONDS = 1.0  # the longest that a greeting waits for the standing rules

log = logging.getLogger("memory_fts")


def start(store: MemoryStore) -> Calls:
    """Tell the log what is served, and get ready for calls."""
    log.info("Serving %s (project: %s)", store.path, store.project or "none")
    if store.project_warning:
        log.warning("%s", store.project_warning)
    return Calls(store)


def build(
    calls: Calls, view: View, hook: hooks.Hook, loaded: Loaded, *, compact: bool
) -> Server[Any]:
    app = _App(calls, view, hook, loaded, compact)
    server = Server(
        "memory-fts",
        version=__version__,
        instructions=guidance.INSTRUCTIONS,
        on_list_tools=_always(types.ListToolsResult(tools=list(map(_describe, TOOLS)))),
        on_call_tool=app.call_tool,
        on_list_resources=_always(types.ListResourcesResult(resources=[_BRIEF])),
        on_list_resource_templates=_always(
            types.ListResourceTemplatesResult(resource_templates=[])
        ),
        on_read_resource=app.read_resource,
        on_list_prompts=_always(types.ListPromptsResult(prompts=[_TIDY])),
        on_get_prompt=app.get_prompt,
        # Otherwise the SDK lists the tools on each HTTP call, to find arguments sent as headers.
        get_tool_input_schema=lambda _: None,
    )
    server.middleware.append(app.add_rules)
    server.add_notification_handler(
        "notifications/cancelled", types.CancelledNotificationParams, app.cancel
    )
    return server


class _App:
    def __init__(
        self, calls: Calls, view: View, hook: hooks.Hook, loaded: Loaded, compact: bool
    ) -> None:
        self._calls = calls
        self._view = view
        self._hook = hook
        self._loaded = loaded
        self._compact = compact

    async def add_rules(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Put the caller's standing rules in the instructions: an agent may never call a tool."""
        result = await call_next(ctx)
        if ctx.method in _GREETINGS and isinstance(result, dict):
            with anyio.move_on_after(_RULES_SECONDS), suppress(MCPError):
                result["instructions"] = await self._read(
                    ctx, lambda store: guidance.instructions(store, self._loaded(_client_name(ctx)))
                )
        return result

    async def call_tool(
        self, context: Context, request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        name = request.name
        if name == hooks.TOOL:
            given = request.arguments or {}, request.meta or {}
            said = await hooks.answer(self._calls, lambda: self._hook(self._view(context), *given))
            return _result([said], failed=False)
        if name not in TOOLS:
            message = f"Unknown tool {fields.echo(name)}; use {', '.join(TOOLS)}."
            raise MCPError(types.INVALID_PARAMS, message)
        started = time.perf_counter()
        try:
            return await self._calls.run(
                lambda: self._answer(context, name, request.arguments or {}),
                writes=not TOOLS[name].read_only,
                name=_call_name(context, context.request_id),
            )
        except MemoryFtsError as error:
            return _result([str(error)], failed=True)
        except Exception as error:
            log.exception("%s failed", name)
            cause = type(error).__name__
            text = f"{name} failed with an internal {cause}; the server's log has more."
            return _result([text], failed=True)
        finally:
            log.debug("%s took %.1f ms", name, 1000 * (time.perf_counter() - started))

    async def cancel(self, context: Context, notice: types.CancelledNotificationParams) -> None:
        """Over stateless HTTP a cancellation is a separate request, which the SDK ignores."""
        self._calls.cancel(_call_name(context, notice.request_id))

    def _answer(
        self, context: Context, name: str, given: Mapping[str, object]
    ) -> types.CallToolResult:
        arguments, notes = TOOLS[name].sift(given)
        try:
            text = TOOLS[name].call(self._view(context), arguments, compact=self._compact)
        except MemoryFtsError as error:
            log.info("Refused: %s", printable(str(error)))
            return _result([str(error), *notes], failed=True)
        return _result([text, *notes], failed=False)

    async def read_resource(
        self, context: Context, request: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if request.uri != BRIEF_URI:
            raise MCPError(types.INVALID_PARAMS, f"The only resource is {BRIEF_URI}.")
        text = await self._read(context, MemoryStore.brief)
        brief = types.TextResourceContents(uri=BRIEF_URI, text=text, mime_type="text/plain")
        return types.ReadResourceResult(contents=[brief])

    async def get_prompt(
        self, context: Context, request: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        if request.name != _TIDY.name:
            raise MCPError(types.INVALID_PARAMS, f"The only prompt is {_TIDY.name}.")
        content = types.TextContent(type="text", text=await self._read(context, guidance.tidy))
        message = types.PromptMessage(role="user", content=content)
        return types.GetPromptResult(description=_TIDY.description, messages=[message])

    async def _read(self, context: Context, compose: Callable[[MemoryStore], str]) -> str:
        try:
            return _visible(await self._calls.run(lambda: compose(self._view(context))))
        except MemoryFtsError as error:
            raise MCPError(types.INTERNAL_ERROR, _visible(str(error))) from None


def _client_name(greeting: Context) -> str:
    """`initialize` has it among its parameters, and `server/discover` in its `_meta`."""
    given = greeting.params or {}
    client = given.get("clientInfo") or given.get("_meta", {}).get(types.CLIENT_INFO_META_KEY)
    return str(client.get("name")) if isinstance(client, dict) else ""


def _call_name(context: Context, request_id: types.RequestId | None) -> tuple[str | None, str]:
    """Identifies a call. It includes the token's name, so that nobody cancels another's."""
    return context.request and context.request.user.username, str(request_id)


def _always(result: object) -> Any:
    async def handler(*_: object) -> object:
        return result

    return handler


def _describe(name: str) -> types.Tool:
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


def _result(texts: list[str], *, failed: bool) -> types.CallToolResult:
    content: list[types.ContentBlock] = [
        types.TextContent(type="text", text=_visible(text)) for text in texts
    ]
    return types.CallToolResult(content=content, is_error=failed)


def _visible(text: str) -> str:
    """Remove invisible characters, which a model would read but its user would not see.

    Also replace lone surrogates, which come from odd file names and cannot be sent as UTF-8.
    """
    return printable(text).encode(errors="replace").decode()
