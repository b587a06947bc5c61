"""Opens a file, a folder or a pipe, and hands each file to the reader of its format."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..core.errors import InvalidInputError
from ..core.results import Format
from ..projects import repositories
from .entries import NOTE_ENDINGS, Entry, Invalid, Opened, Skipped
from .formats import (
    chat_exports,
    claude_mem,
    csv_table,
    detection,
    json_records,
    markdown,
    opencode,
    other_databases,
)
from .text_files import PIPE as PIPE
from .text_files import UTF8, Source, encoding_of

_READERS: dict[Format, Callable[[Source], Iterator[Entry]]] = {
    "jsonl": json_records.read_lines,
    "json": json_records.read_document,
    "csv": csv_table.read,
    "markdown": markdown.read,
    "sqlite": lambda source: other_databases.read_store(source.path),
    "claude-mem": claude_mem.read,
    "chatgpt": chat_exports.read,
    "claude-ai": chat_exports.read,
    "opencode": opencode.read_sessions,
}
_CONVERSATIONS = (*detection.TRANSCRIPTS, "chatgpt", "claude-ai")
_CONVERSATION_ENDINGS = (".jsonl", ".json", ".zip")
_SKIPPED_FOLDERS = (".git", ".venv", "node_modules", ".obsidian", ".trash", "subagents")


class Choices(NamedTuple):
    """What the caller says about the input. A field that is None is detected."""

    format: Format | None = None
    encoding: str | None = None
    date_order: str | None = None
    left_out: tuple[str, ...] = ()  # prefixes of `source_id` whose files and turns are not read
    is_followed: bool = False  # the file or folder may then be gone, or empty
    shared: dict[Path, Any] | None = None  # a cache for readers, which several imports may share


def read(given: Path | BinaryIO, choices: Choices) -> Iterator[Entry]:
    """Yield an entry for each record of a file, a folder or a pipe."""
    choices = choices._replace(shared={}) if choices.shared is None else choices
    if not isinstance(given, Path):
        yield from _read_pipe(given, choices)
    elif choices.is_followed and not other_databases.file_of(given).exists():
        return
    elif given.is_dir():
        yield from _read_folder(given, choices)
    elif given.is_fifo() or given == Path("/dev/stdin"):
        with given.open("rb") as pipe:
            yield from _read_pipe(pipe, choices)
    else:
        yield from _read_file(given, source_id(given), choices)


def source_id(path: Path) -> str:
    return str(path.absolute()).encode(errors="replace").decode()


def _read_pipe(pipe: BinaryIO, choices: Choices) -> Iterator[Entry]:
    """Read a pipe through a temporary copy, since readers go through a file more than once."""
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, PIPE).open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        yield from _read_file(Path(folder, PIPE), PIPE, choices)


def _read_file(
    path: Path, name: str, choices: Choices, folder: Path | None = None
) -> Iterator[Entry]:
    """Read a file. If that fails, raise, or in a `folder` count it as one invalid record."""
    shown = str(path.relative_to(folder)) if folder else path.name
    yield Opened(shown, bool(folder), None, None)  # This names the file if detection fails.
    try:
        source, format = _identify(path, name, choices)
        is_guess = source.encoding not in (choices.encoding, UTF8)
        assumed = source.encoding if is_guess else None
        yield Opened(shown, bool(folder), assumed, None if source.is_pipe else path)
        if format in _READERS:
            yield from _READERS[format](source)
        else:
            yield from detection.TRANSCRIPTS[format](source).entries()
    except InvalidInputError as error:
        if not folder:
            raise InvalidInputError(f"{shown}: {error}") from None
        yield Invalid("", str(error))


def _identify(path: Path, name: str, choices: Choices) -> tuple[Source, Format]:
    """Detect a file's encoding and format, unless the caller has chosen them."""
    source = Source(path, name, UTF8, choices.date_order, choices.shared, choices.is_followed)
    if binary := detection.of_bytes(source):
        return source, choices.format or binary
    source = source._replace(encoding=choices.encoding or encoding_of(path))
    return source, choices.format or detection.of_text(source)


def _read_folder(folder: Path, choices: Choices) -> Iterator[Entry]:
    """Read the notes files and conversations in a folder and its subfolders."""
    seen: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=_raise):
        for name in sorted(folders):
            if reason := _why_skipped(Path(parent, name), folder):
                folders.remove(name)
                yield Skipped(reason)
        folders.sort()
        for path in (Path(parent, name) for name in sorted(names)):
            if source_id(path).startswith(choices.left_out):
                yield Skipped("notes whose import was undone")
            elif not _is_wanted(path, choices):
                yield Skipped("files that are neither notes nor conversations")
            elif path.resolve() in seen:
                yield Skipped("links to files that were read already")
            else:
                seen.add(path.resolve())
                yield from _read_file(path, source_id(path), choices, folder)
    if not (seen or choices.is_followed):
        raise InvalidInputError(
            f"{folder} holds no Markdown files or conversations; name a file to import instead."
        )


def _why_skipped(inner: Path, folder: Path) -> str | None:
    """Give the reason why the import of `folder` passes over a folder inside it, if it does."""
    is_templates = inner.name.lower() == "templates" and (folder / ".obsidian").is_dir()
    if inner.name in _SKIPPED_FOLDERS or is_templates:
        return f"folders named {inner.name}"
    if inner.is_symlink():
        return "links to folders"
    repository = repositories.find(inner) if os.path.isfile(inner / ".git") else None  # noqa: PTH113 (never raises)
    # A linked worktree holds only other versions of the main worktree's files. A submodule is
    # told from a worktree by its git directory, which has another name than `.git`.
    if repository and repository.git.name == ".git":
        is_copy = repository.git.is_relative_to(folder.resolve())
        return "further worktrees of a repository" if is_copy else None
    return None


def _raise(error: OSError) -> None:
    raise error


def _is_wanted(path: Path, choices: Choices) -> bool:
    """Tell whether the import of a folder reads this file."""
    ending = path.suffix.lower()
    if not path.is_file() or path.name.startswith("._"):  # macOS keeps attributes in such files.
        return False
    if ending in NOTE_ENDINGS:
        return choices.format in (None, "markdown")
    if choices.format and choices.format not in _CONVERSATIONS:
        return ending == (".txt" if choices.format == "markdown" else f".{choices.format}")
    if path.name.lower().endswith(".jsonl.zst"):  # Its reader must report any damage.
        return choices.format in (None, "codex")
    if ending not in _CONVERSATION_ENDINGS and not path.match(other_databases.OPENCODE_NAME):
        return False
    try:
        _, format = _identify(path, path.name, Choices(encoding=choices.encoding))
    except InvalidInputError:
        return False
    return format in _CONVERSATIONS and choices.format in (None, format)
