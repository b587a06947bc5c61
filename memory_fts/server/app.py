"""The MCP app: tools, the brief and the `tidy` prompt, for any transport.

It uses the SDK's low-level server, because the high-level one silently drops unknown arguments and
writes schemas that some clients refuse.
"""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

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
from ..store import MemoryStore
from . import guidance, hooks
from .calls import Calls
from .tools import TOOLS

Context = ServerRequestContext[Any, Any]
View = Callable[[Context], MemoryStore]  # the store as the sender of a request may see it
# A `Greet` takes the store, the client's name and its HTTP headers. It returns the agent whose
# start belongs in the instructions, or None if a hook gives the start.
Greet = Callable[[MemoryStore, str, Mapping[str, str]], Agent | None]
# A `Calling` takes the store, the client's name and a call's `_meta`. Its context yields the store
# with the calling session's project as its default, and whether that project is a guess.
Caller = AbstractContextManager[tuple[MemoryStore, bool]]
Calling = Callable[[MemoryStore, str, Mapping[str, object]], Caller]

_GUESSED = {
    "memory_store": "Stored in the project {}. If you work in another, move it with memory_update.",
    "memory_recall": "Searched the project {}. If you work in another, name it in `project`.",
}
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
_START_SECONDS = 1.0  # the longest that a greeting waits for the rules and the index

log = logging.getLogger("memory_fts")


def start(store: MemoryStore) -> Calls:
    """Log which store is served, and return the runner for its calls."""
    log.info("Serving %s (project: %s)", store.path, store.project or "none")
    if store.project_warning:
        log.warning("%s", store.project_warning)
    return Calls(store)


def anyone(store: MemoryStore, _client: str, _meta: Mapping[str, object]) -> Caller:
    """Provide the store with its default project unchanged, whichever session is calling."""
    return nullcontext((store, False))


def build(
    calls: Calls,
    view: View,
    hook: hooks.Hook,
    greet: Greet,
    *,
    compact: bool,
    calling: Calling = anyone,
) -> Server[Any]:
    app = _App(calls, view, hook, greet, compact, calling)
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
    server.middleware.append(app.add_start)
    server.add_notification_handler(
        "notifications/cancelled", types.CancelledNotificationParams, app.cancel
    )
    return server


class _App:
    def __init__(
        self,
        calls: Calls,
        view: View,
        hook: hooks.Hook,
        greet: Greet,
        compact: bool,
        calling: Calling,
    ) -> None:
        self._calls = calls
        self._view = view
        self._hook = hook
        self._greet = greet
        self._compact = compact
        self._calling = calling
        self._client = ""  # the name in the latest greeting; a stdio server has one client

    async def add_start(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Put the rules and the index in the instructions, unless a hook gives them."""
        result = await call_next(ctx)
        if ctx.method in _GREETINGS and isinstance(result, dict):
            self._client = name = _client_name(ctx)
            if settings.is_off(_headers(ctx)):
                return result | {"instructions": guidance.WHEN_OFF}

            def compose(store: MemoryStore) -> str:
                return guidance.instructions(store, self._greet(store, name, _headers(ctx)))

            with anyio.move_on_after(_START_SECONDS), suppress(MCPError):
                result["instructions"] = await self._read(ctx, compose)
        return result

    async def call_tool(
        self, context: Context, request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        name = request.name
        if name == hooks.TOOL:
            if settings.is_off(_headers(context)):
                return _result([""], failed=False)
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
        """Cancel a call. Over stateless HTTP this is a separate request, which the SDK ignores."""
        self._calls.cancel(_call_name(context, notice.request_id))

    def _answer(
        self, context: Context, name: str, given: Mapping[str, object]
    ) -> types.CallToolResult:
        arguments, notes = TOOLS[name].sift(given)
        try:
            with self._caller(context) as (store, is_guess):
                text = TOOLS[name].call(store, arguments, compact=self._compact)
        except MemoryFtsError as error:
            log.info("Refused: %s", printable(str(error)))
            return _result([str(error), *notes], failed=True)
        if is_guess and name in _GUESSED and (arguments.get("project") or AUTO) == AUTO:
            notes = [*notes, _GUESSED[name].format(fields.echo(store.project))]
        result = _result([text, *notes], failed=False)
        client = catalog.greeting_as(_client_name(context) or self._client)
        if client and client.parses_replies:
            # This client parses the text as JSON unless the reply has structured content.
            result.structured_content = {}
        return result

    def _caller(self, context: Context) -> Caller:
        meta = (context.params or {}).get("_meta") or {}
        return self._calling(self._view(context), _client_name(context) or self._client, meta)

    async def _read_for_session(
        self, context: Context, compose: Callable[[MemoryStore], str]
    ) -> str:
        def for_session(_: MemoryStore) -> str:
            with self._caller(context) as (store, is_guess):
                where = f"\n\nThis is for the project {fields.echo(store.project)}."
                return compose(store) + where * is_guess

        return await self._read(context, for_session)

    async def read_resource(
        self, context: Context, request: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if request.uri != BRIEF_URI:
            raise MCPError(types.INVALID_PARAMS, f"The only resource is {BRIEF_URI}.")
        text = await self._read_for_session(context, MemoryStore.brief)
        brief = types.TextResourceContents(uri=BRIEF_URI, text=text, mime_type="text/plain")
        return types.ReadResourceResult(contents=[brief])

    async def get_prompt(
        self, context: Context, request: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        if request.name != _TIDY.name:
            raise MCPError(types.INVALID_PARAMS, f"The only prompt is {_TIDY.name}.")
        content = types.TextContent(
            type="text", text=await self._read_for_session(context, guidance.tidy)
        )
        message = types.PromptMessage(role="user", content=content)
        return types.GetPromptResult(description=_TIDY.description, messages=[message])

    async def _read(self, context: Context, compose: Callable[[MemoryStore], str]) -> str:
        try:
            return _visible(await self._calls.run(lambda: compose(self._view(context))))
        except MemoryFtsError as error:
            raise MCPError(types.INTERNAL_ERROR, _visible(str(error))) from None


def _client_name(greeting: Context) -> str:
    """Return the client's name from the parameters of `initialize`, or else from `_meta`."""
    given = greeting.params or {}
    client = given.get("clientInfo") or given.get("_meta", {}).get(types.CLIENT_INFO_META_KEY)
    return str(client.get("name")) if isinstance(client, dict) else ""


def _headers(context: Context) -> Mapping[str, str]:
    return context.request.headers if context.request else {}


def _call_name(context: Context, request_id: types.RequestId | None) -> tuple[str | None, str]:
    """Return a call's key. It includes the token's name, so that nobody cancels another's call."""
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
