"""Keeps a digest from going to any provider but the one that held its session.

This module also builds the options that run Codex with that provider and without tools.
"""

import json
import os
import re
import subprocess
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .. import catalog
from ..importing.formats import turns
from .digest import Session

_SECONDS = 60
# Codex offers tools by what its catalogue says of the model, whichever features are disabled.
_NO_TOOLS: dict[str, object] = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
_COMMAND_HINT = "(`learn --command` reads them)"
CHANGED = f"that changed provider {_COMMAND_HINT}"

# A name from a transcript becomes part of a command line, so it must not pass for an option.
_NAME = re.compile(r"\w[\w.:/@+~-]{0,200}")
_ANTHROPIC_OR_LOCAL = (None, "api.anthropic.com", "localhost", "127.0.0.1", "::1")
_CLAUDE_SWITCH = "CLAUDE_CODE_USE_"


def obstacle(session: Session) -> str | None:
    """Say why the session's own client must not be asked about it. None if it may be."""
    client = catalog.named(session.client)
    if not client.ask:
        return f"of {client.title}, which cannot be asked without its tools {_COMMAND_HINT}"
    # Claude Code's transcripts show the provider only in replies, so a session without a reply
    # counts as Anthropic's.
    provider = session.provider or ("anthropic" if client.name == "claude-code" else "")
    if not provider:
        return f"that name no provider {_COMMAND_HINT}"
    if any("{provider}" in word for word in client.ask):
        is_reached = all(_NAME.fullmatch(name) for name in (session.provider, session.model))
    else:
        is_reached = provider == _configured(client.name)
    if is_reached:
        return None
    return f"held with another provider than {client.title} would ask now {_COMMAND_HINT}"


def _configured(client: str) -> str | None:
    """Name the provider that a client asks by default. None if that cannot be told."""
    with suppress(OSError, ValueError):
        if client == "codex":
            return provider()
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


def provider() -> str:
    """Name the provider that Codex asks when it is given no option."""
    configuration = _configuration()
    profile = turns.part(turns.part(configuration, "profiles"), str(configuration.get("profile")))
    return str((configuration | profile).get("model_provider", "openai"))


def _configuration() -> dict[str, Any]:
    file = catalog.named("codex").files().servers
    return tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}


def options(program: str, folder: Path) -> list[str]:
    """Return the options of `codex exec` that disable its MCP servers and its models' tools.

    No fixed option does that. `--ignore-user-config` would drop the servers, but also the user's
    provider, and their sessions would then go to OpenAI. So each server is disabled by name, and a
    model catalogue without tools is written to `folder`.
    """
    record, configuration = catalog.named("codex"), _configuration()
    names = (json.dumps(n, ensure_ascii=False) for n in configuration.get(record.servers_key, ()))
    servers = ",".join(f"{name}={{enabled=false}}" for name in names)
    listed = subprocess.run(
        [program, "debug", "models"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        timeout=_SECONDS,
    )
    models = [model | _NO_TOOLS for model in json.loads(listed.stdout)["models"]]
    (catalogue := folder / "models.json").write_text(json.dumps({"models": models}))
    return [
        *("-c", f"{record.servers_key}={{{servers}}}", "-c", f"model_catalog_json={catalogue}"),
        # The system's configuration could name another provider than the one that was checked.
        *("-c", f"model_provider={provider()}"),
    ]
