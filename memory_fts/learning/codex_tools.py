"""Takes away the tools that no fixed option of Codex does: its servers', and its models' own.

`--ignore-user-config` would drop the servers, but also the user's provider, and their sessions
would then go to OpenAI. So the configuration is kept, and each server is disabled by name.
"""

import json
import subprocess
import tomllib
from pathlib import Path
from typing import Any

from .. import catalog
from ..importing.formats import turns

_SECONDS = 60
# Codex offers tools by what its catalogue says of the model, whichever features are disabled.
_NO_TOOLS: dict[str, object] = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}


def provider() -> str:
    """Name the provider that Codex asks when it is given no option."""
    configuration = _configuration()
    profile = turns.part(turns.part(configuration, "profiles"), str(configuration.get("profile")))
    return str((configuration | profile).get("model_provider", "openai"))


def _configuration() -> dict[str, Any]:
    file = catalog.named("codex").files().servers
    return tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}


def options(program: str, folder: Path) -> list[str]:
    """Give further options of `codex exec`, which need a file that this writes in `folder`."""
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
