"""Reads a tool call and its result, in the shapes that clients give them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from . import usage_detection
from .usage_detection import Step

EXIT_STATUS = re.compile(r"^(?:exit code:?|process exited with code) (-?\d+)", re.I | re.M)
# Lines that clients put around a command's output. Their words are not the error's.
WRAPPING = re.compile(
    r"^(?:(?:exit code:? |process exited with code |process group pgid: |wall time: |chunk id: "
    r"|original token count: |signal: |background pids: ).*|output: ?(?:\(empty\))?)"
    r"|</?untrusted_context>",
    re.I | re.M,
)
_ERROR = re.compile(
    r"^(?:Traceback |FAILED |fatal: |panic: |npm ERR!| ?FAIL\b)"
    r"|(?:Error|ERROR|Exception|\berror(?:\[\w+\]| [A-Z]+\d+)?): "
    r"|command not found|Permission denied|No such file or directory"
    r"|\b[1-9]\d* failed(?:$|[,;]| in | [(|])",
    re.M,
)
_ERROR_END = 1_000  # characters
_PIPED_ERRORS = re.compile(r"(?:2>&1 *\||\|&) *(?:tail|head|tee|grep)\b")
# These commands print old errors without failing themselves.
_SHOWS_LOGS = re.compile(
    r"git (?:log|diff|show|blame|grep)\b|journalctl\b|(?:[\w-]+ ){1,2}logs(?: |$)"
)
_UNEXPANDED = re.compile(r"\$\{[\w.]+\}")  # a client's placeholder for a value that it lacks
_FILE_TOOL = re.compile(r"read|view|edit|write|replace|patch|^$", re.I)
_PATH_KEYS = ("filepath", "absolutepath", "notebookpath", "targetfile", "path")
_PATCHED = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+?)\r?$", re.M)
# Codex has no tool that reads a file, so it runs one of these commands.
_READING = re.compile(r"(?:^|[;&|]\s*)(?:cat|sed|nl|head|tail|Get-Content) ([^;&|<>\n]+)", re.M)
_ARGUMENT = re.compile(r"""(?:"([^"]+)"|'([^']+)'|(\S+))""")
_MOST_FILES = 20
_EDITING = re.compile(r"edit|write|replace|patch", re.I)


def step(tool: str, arguments: object) -> Step:
    """Summarise a tool call as a `Step`: the command that it ran, or what it edited or opened."""
    values = by_plain_key(arguments) if isinstance(arguments, dict) else {}
    if tool.endswith("memory_get"):
        return Step(fetched=str(values.get("memoryid") or ""))
    if tool.endswith(("memory_store", "memory_update")):
        return Step(stored=True)
    if _EDITING.search(tool):
        return Step(edited=tuple(files_of(tool, arguments)))
    return Step(command=command_of(arguments))


def by_plain_key(given: Mapping[str, object]) -> dict[str, object]:
    """Normalise a client's keys, so that `file_path` and `filePath` both become `filepath`.

    Empty strings are dropped, and so are placeholders such as `${name}` that the client left
    unfilled.
    """
    return {
        key.replace("_", "").lower(): value
        for key, value in given.items()
        if not (isinstance(value, str) and (not value or _UNEXPANDED.fullmatch(value)))
    }


def files_of(tool: str, arguments: object) -> list[str]:
    """Return the paths that a tool call reads or edits."""
    values = by_plain_key(arguments) if isinstance(arguments, dict) else {}
    named = [values.get(key) for key in _PATH_KEYS if _FILE_TOOL.search(tool)]
    command = command_of(arguments) or str(values.get("input") or values.get("patch") or "")
    if not (patched := _PATCHED.findall(command)):
        given = map("".join, _ARGUMENT.findall(" ".join(_READING.findall(command[:2_000]))))
        named += [word for word in given if not re.match(r"-|[\d,$]+p?$", word)]
    return [p for p in (*named, *patched) if isinstance(p, str) and p.isprintable()][:_MOST_FILES]


def decoded(value: object) -> object:
    """Parse a string that holds a JSON object or list. Return any other value unchanged."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def command_of(given: object) -> str:
    """Return the shell command in a tool's arguments, or "" if there is none."""
    command = (given.get("command") or given.get("cmd")) if isinstance(given, dict) else given
    if isinstance(command, list):  # ["bash", "-lc", "make"]
        parts = [word for word in command if isinstance(word, str)]
        return " ".join(parts[2:] if parts[1:2] in (["-c"], ["-lc"], ["-Command"]) else parts)
    return command if isinstance(command, str) else ""


def output(response: object) -> str:
    if isinstance(response, dict):
        response = [
            response.get(k) for k in ("llmContent", "output", "stdout", "stderr", "content")
        ]
    return words(response)


def reads_as_error(text: str) -> bool:
    """Guess from the end of its output whether a command with no known exit status failed."""
    return bool(_ERROR.search(text[-_ERROR_END:]))


def fails_behind_pipe(command: str, response: object) -> bool:
    """Detect a failure that a pipe hides: `make 2>&1 | tail` has the exit status of `tail`."""
    if not _PIPED_ERRORS.search(command):
        return False
    main = usage_detection.main_part(command.partition("|")[0])
    return bool(main) and not _SHOWS_LOGS.match(main) and reads_as_error(output(response))


def failure(response: object) -> str | None:
    """Return a tool's output if the call failed, or else None."""
    if isinstance(response, str):
        statuses = EXIT_STATUS.findall(response)
        return response if statuses and statuses[-1].strip("-0") else None
    if not isinstance(response, dict):
        return None
    said = output(response)
    error = words(response.get("error"))
    if error or any(response.get(key) for key in ("isError", "exit_code", "exitCode")):
        return said if error in said else f"{error}\n{said}"
    return failure(said)


def words(value: object) -> str:
    """Return the text of a string, a content block, an error or a list of those."""
    if isinstance(value, dict):
        value = value.get("text") or value.get("message")
    if isinstance(value, list):
        return "\n".join(filter(None, map(words, value)))
    return value if isinstance(value, str) else ""
