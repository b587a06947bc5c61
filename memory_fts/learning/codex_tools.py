"""Takes away the tools that no fixed option of Codex does: its servers', and its models' own.

`--ignore-user-config` would drop the servers, but also the user's provider, and their sessions
would then go to OpenAI. So the configuration is kept, and each server is disabled by name.
"""

import json
import subprocess
import tomllib
from pathlib import Path

from .. import catalog

_SECONDS = 60
# Codex offers tools by what its catalogue says of the model, whichever features are disabled.
_NO_TOOLS: dict[str, object] = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}


def options(program: str, folder: Path) -> list[str]:
    """Give further options of `codex exec`, which need a file that this writes in `folder`."""
    record = catalog.named("codex")
    file = record.files().servers
    configuration = tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}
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
    return ["-c", f"{record.servers_key}={{{servers}}}", "-c", f"model_catalog_json={catalogue}"]
