"""Decides whether a client would send a session's digest to the provider that held the session."""

import json
import os
import re
from contextlib import suppress
from urllib.parse import urlsplit

from .. import catalog
from ..importing.formats import turns
from . import codex_tools
from .digest import Session

_WAY_OUT = "(`learn --command` reads them)"
CHANGED = f"that changed provider {_WAY_OUT}"

# A name from a transcript becomes part of a command line, so it must not pass for an option.
_NAME = re.compile(r"\w[\w.:/@+~-]{0,200}")
_ANTHROPIC_OR_LOCAL = (None, "api.anthropic.com", "localhost", "127.0.0.1", "::1")
_CLAUDE_SWITCH = "CLAUDE_CODE_USE_"


def obstacle(session: Session) -> str | None:
    """Say why the session's own client must not be asked about it. None if it may be."""
    client = catalog.named(session.client)
    if not client.ask:
        return f"of {client.title}, which cannot be asked without its tools {_WAY_OUT}"
    # Claude Code shows a provider only in its replies, and any other than its maker by a mark.
    provider = session.provider or ("anthropic" if client.name == "claude-code" else "")
    if not provider:
        return f"that name no provider {_WAY_OUT}"
    if any("{provider}" in word for word in client.ask):
        is_reached = all(_NAME.fullmatch(name) for name in (session.provider, session.model))
    else:
        is_reached = provider == _configured(client.name)
    if is_reached:
        return None
    return f"held with another provider than {client.title} would ask now {_WAY_OUT}"


def _configured(client: str) -> str | None:
    """Name the provider that a client asks by default. None if that cannot be told."""
    with suppress(OSError, ValueError):
        if client == "codex":
            return codex_tools.provider()
        if client == "claude-code":
            return _of_claude_code()
    return None


def _of_claude_code() -> str | None:
    file = catalog.named("claude-code").files().hooks
    settings = json.loads(file.read_text("utf-8-sig")) if file and file.exists() else {}
    variables = {**os.environ, **turns.part(settings, "env")}
    for cloud in ("bedrock", "vertex", "foundry"):
        if str(variables.get(_CLAUDE_SWITCH + cloud.upper(), "")).lower() not in ("", "0", "false"):
            return cloud
    host = urlsplit(str(variables.get("ANTHROPIC_BASE_URL", ""))).hostname
    return "anthropic" if host in _ANTHROPIC_OR_LOCAL else None
