"""Runs the command that sends `learn`'s prompt to a model, on stdin, and prints the answer.

The command is usually a client such as Claude Code, run with its tools off. It is sent only the
sessions that used the same model provider as it uses now, so that no session's text goes to another
vendor.
"""

import atexit
import json
import os
import re
import signal
import subprocess
import tempfile
import time
import tomllib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

from .. import catalog
from ..core import credentials, records
from ..core.errors import InvalidInputError
from ..importing.formats import turns
from ..projects import programs
from .digest import Session

SECONDS = 300  # for one request
MOST_BYTES = 400_000  # of one answer

_POLL_SECONDS = 0.2
_SHOWN_LENGTH = 300
_CATALOGUE_SECONDS = 60
# Codex offers tools by what its catalogue says of the model, whichever features are disabled.
_NO_TOOLS: dict[str, object] = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
_COMMAND_HINT = "(`learn --command` reads them)"
CHANGED_PROVIDER = f"that changed provider {_COMMAND_HINT}"

# A name from a transcript becomes part of a command line, so it must not pass for an option.
_NAME = re.compile(r"\w[\w.:/@+~-]{0,200}")
_ANTHROPIC_OR_LOCAL = (None, "api.anthropic.com", "localhost", "127.0.0.1", "::1")
_CLAUDE_SWITCH = "CLAUDE_CODE_USE_"


class AnswerError(InvalidInputError):
    """The model gave no usable answer. Its sessions stay unread, so the next run tries again."""


def obstacle(session: Session) -> str | None:
    """Return why a session may not be sent to the model of the client that ran it, or None.

    For example, the client now uses another provider. The text follows a count of skipped sessions.
    """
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
        is_reached = provider == _default_provider(client.name)
    if is_reached:
        return None
    return f"held with another provider than {client.title} would ask now {_COMMAND_HINT}"


def _default_provider(client: str) -> str | None:
    """Return the model provider that a client is configured to use, or None if it is unknown."""
    with suppress(OSError, ValueError):
        if client == "codex":
            return codex_provider()
        if client == "claude-code":
            return _claude_code_provider()
    return None


def _claude_code_provider() -> str | None:
    file = catalog.named("claude-code").files().hooks
    settings = json.loads(file.read_text("utf-8-sig")) if file and file.exists() else {}
    variables = {**os.environ, **turns.part(settings, "env")}
    for cloud in ("bedrock", "vertex", "foundry"):
        if str(variables.get(_CLAUDE_SWITCH + cloud.upper(), "")).lower() not in ("", "0", "false"):
            return cloud
    host = urlsplit(str(variables.get("ANTHROPIC_BASE_URL", ""))).hostname
    return "anthropic" if host in _ANTHROPIC_OR_LOCAL else None


def codex_provider() -> str:
    """Return the model provider that Codex is configured to use, which is "openai" by default."""
    configuration = _codex_configuration()
    profile = turns.part(turns.part(configuration, "profiles"), str(configuration.get("profile")))
    return str((configuration | profile).get("model_provider", "openai"))


def _codex_configuration() -> dict[str, Any]:
    file = catalog.named("codex").files().servers
    return tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}


def command_of(session: Session) -> list[str]:
    """Return the command line that prompts the model of the client that ran this session.

    The caller must first check with `obstacle` that the session may be sent there.
    """
    record = catalog.named(session.client)
    if not (program := programs.find(record.ask[0], scripts=True)):
        raise AnswerError(f"`{record.ask[0]}` is not on the PATH; install it, or give --command.")
    words = (word.replace("{provider}", session.provider) for word in record.ask[1:])
    return [program, *(word.replace("{model}", session.model) for word in words)]


def ask(command: str | list[str], prompt: str, seconds: float = SECONDS) -> str:
    """Send a prompt to the model's command, and return what it prints.

    A client's command runs in an empty folder. A command that the user gave runs in their shell.
    """
    is_users = isinstance(command, str)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty,
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as answer,
        tempfile.TemporaryFile() as errors,
    ):
        if not isinstance(command, str) and Path(command[0]).stem == "codex":
            try:
                command = [*command, *_codex_options(command[0], Path(empty))]
            except (subprocess.SubprocessError, OSError, ValueError, KeyError) as error:
                raise AnswerError(f"Codex's tools could not be taken away: {error}") from None
        given.write(prompt.encode(errors="replace"))
        given.seek(0)
        process = subprocess.Popen(
            command,
            shell=is_users,
            cwd=None if is_users else empty,
            # MEMORY_OFF keeps this request from becoming a session to learn from.
            env=os.environ | {"MEMORY_OFF": "1"},
            stdin=given,
            stdout=answer,
            stderr=errors,
            start_new_session=True,
        )
        # The web page learns in a daemon thread, which never reaches `finally` if the program ends.
        stop = atexit.register(partial(_stop, process))
        try:
            _wait(process, (answer, errors), seconds)
        finally:
            stop()
            atexit.unregister(stop)
        if process.returncode:
            said = _end_of(errors) or _end_of(answer) or "it printed nothing"
            raise AnswerError(
                f"The model's command failed with status {process.returncode}: {said}"
            )
        return _text(answer)


def _wait(
    process: "subprocess.Popen[bytes]", outputs: tuple[IO[bytes], ...], seconds: float
) -> None:
    deadline = time.monotonic() + seconds
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
        if any(os.fstat(output.fileno()).st_size > MOST_BYTES for output in outputs):
            raise AnswerError(f"The model's command printed more than {MOST_BYTES:,} bytes.")
        if process.returncode is not None:
            return
        if time.monotonic() > deadline:
            raise AnswerError(f"The model gave no answer within {seconds:,.0f} seconds.")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """Kill the command and its child processes, which might otherwise go on spending tokens."""
    with suppress(OSError):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
        elif process.poll() is None and (taskkill := programs.find("taskkill")):
            subprocess.run([taskkill, "/T", "/F", "/PID", str(process.pid)], capture_output=True)
    process.kill()
    process.wait()


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MOST_BYTES).decode("utf-8-sig", "replace")


def _end_of(file: IO[bytes]) -> str:
    return records.one_line(credentials.safe(_text(file)))[-_SHOWN_LENGTH:]


def _codex_options(program: str, folder: Path) -> list[str]:
    """Return the options of `codex exec` that disable its MCP servers and its models' tools.

    No fixed option does that. `--ignore-user-config` would drop the servers, but also the user's
    provider, and their sessions would then go to OpenAI. So each server is disabled by name, and a
    model catalogue without tools is written to `folder`.
    """
    record, configuration = catalog.named("codex"), _codex_configuration()
    names = (json.dumps(n, ensure_ascii=False) for n in configuration.get(record.servers_key, ()))
    servers = ",".join(f"{name}={{enabled=false}}" for name in names)
    listed = subprocess.run(
        [program, "debug", "models"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        timeout=_CATALOGUE_SECONDS,
    )
    models = [model | _NO_TOOLS for model in json.loads(listed.stdout)["models"]]
    (catalogue := folder / "models.json").write_text(json.dumps({"models": models}))
    return [
        *("-c", f"{record.servers_key}={{{servers}}}", "-c", f"model_catalog_json={catalogue}"),
        # The system's configuration could name another provider than the one that was checked.
        *("-c", f"model_provider={codex_provider()}"),
    ]
