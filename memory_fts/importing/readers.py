"""Opens a file, a folder or a pipe, and hands each file to the reader of its format."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..core.errors import InvalidInputError
from ..core.results import Format
from ..projects import repositories
from . import text_files
from .entries import NOTE_ENDINGS, Entry, Invalid, Opened, Skipped
from .formats import detection, other_databases, transcripts
from .text_files import Source

PIPE = "stdin"
# The modules of formats/ are listed by name, so that only the needed one is loaded.
_READERS: dict[Format, str] = {
    "jsonl": "json_lines",
    "json": "json_document",
    "csv": "csv_table",
    "markdown": "markdown",
    "sqlite": "database",
    "claude-mem": "claude_mem",
    "chatgpt": "chatgpt",
    "claude-ai": "claude_ai",
}
_CONVERSATIONS = (*transcripts.READERS, "chatgpt", "claude-ai")
_CONVERSATION_ENDINGS = (".jsonl", ".json", ".zip")
_SKIPPED_FOLDERS = (".git", ".venv", "node_modules", ".obsidian", ".trash", "subagents")


class Choices(NamedTuple):
    """What the caller says about the input. A field that is None is detected."""

    format: Format | None = None
    encoding: str | None = None
    date_order: str | None = None
    left_out: tuple[str, ...] = ()  # prefixes of `source_id` whose files and turns are not read
    is_followed: bool = False  # the file or folder may then be gone, or empty
    shared: dict[Path, Any] | None = None  # see `Source`


def read(given: Path | BinaryIO, choices: Choices) -> Iterator[Entry]:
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


def _read_file(path: Path, name: str, choices: Choices) -> Iterator[Entry]:
    try:
        source, format = _identify(path, name, choices)
        yield Opened(path.name, False, _assumed(source, choices), None if source.is_pipe else path)
        yield from _entries(source, format)
    except InvalidInputError as error:
        raise InvalidInputError(f"{path.name}: {error}") from None


def _identify(path: Path, name: str, choices: Choices) -> tuple[Source, Format]:
    source = Source(path, name, text_files.UTF8, name == PIPE, choices.date_order, choices.shared)
    source = source._replace(is_followed=choices.is_followed)
    if binary := detection.of_bytes(source):
        return source, choices.format or binary
    source = source._replace(encoding=choices.encoding or text_files.encoding_of(path))
    return source, choices.format or detection.of_text(source)


def _assumed(source: Source, choices: Choices) -> str | None:
    return None if choices.encoding or source.encoding == text_files.UTF8 else source.encoding


def _entries(source: Source, format: Format) -> Iterator[Entry]:
    if format in transcripts.READERS:
        return transcripts.read(source, format)
    reader = import_module(f"{__package__}.formats.{_READERS[format]}")
    entries: Iterator[Entry] = reader.read(source)
    return entries


def _read_folder(folder: Path, choices: Choices) -> Iterator[Entry]:
    """Read a folder's notes files and conversations. An unreadable file is one invalid record."""
    has_any = False
    seen: set[Path] = set()
    for path in _walk(folder):
        if isinstance(path, Skipped):
            yield path
        elif source_id(path).startswith(choices.left_out):
            yield Skipped("notes whose import was undone")
        elif not _is_wanted(path, choices):
            yield Skipped("files that are neither notes nor conversations")
        elif path.resolve() in seen:
            yield Skipped("links to files that were read already")
        else:
            has_any = True
            seen.add(path.resolve())
            yield from _read_member(path, str(path.relative_to(folder)), choices)
    if not (has_any or choices.is_followed):
        raise InvalidInputError(
            f"{folder} holds no Markdown files or conversations; name a file to import instead."
        )


def _walk(folder: Path) -> Iterator[Path | Skipped]:
    is_vault = (folder / ".obsidian").is_dir()
    for parent, folders, names in os.walk(folder, onerror=_raise):
        for name in list(folders):
            is_templates = is_vault and name.lower() == "templates"
            if name in _SKIPPED_FOLDERS or is_templates:
                folders.remove(name)
                yield Skipped(f"folders named {name}")
            elif Path(parent, name).is_symlink():
                yield Skipped("links to folders")
            elif _is_second_worktree(Path(parent, name), folder):
                folders.remove(name)
                yield Skipped("further worktrees of a repository")
        folders.sort()
        yield from (Path(parent, name) for name in sorted(names))


def _is_second_worktree(inner: Path, folder: Path) -> bool:
    """Tell whether `inner` is a linked worktree whose main worktree is in `folder` too.

    Such a worktree holds only other versions of the same notes files.
    """
    repository = repositories.find(inner) if os.path.isfile(inner / ".git") else None  # noqa: PTH113 (never raises)
    if not repository or repository.git.name != ".git":  # a submodule's has another name
        return False
    return repository.git.is_relative_to(folder.resolve())


def _raise(error: OSError) -> None:
    raise error


def _is_wanted(path: Path, choices: Choices) -> bool:
    ending = path.suffix.lower()
    if not path.is_file() or path.name.startswith("._"):  # macOS keeps attributes in such files
        return False
    if ending in NOTE_ENDINGS:
        return choices.format in (None, "markdown")
    if choices.format and choices.format not in _CONVERSATIONS:
        return ending == (".txt" if choices.format == "markdown" else f".{choices.format}")
    if path.name.lower().endswith(".jsonl.zst"):  # not opened here, so that damage is reported
        return choices.format in (None, "codex")
    if ending not in _CONVERSATION_ENDINGS and not path.match(other_databases.OPENCODE_NAME):
        return False
    try:
        _, format = _identify(path, path.name, Choices(encoding=choices.encoding))
    except InvalidInputError:
        return False
    return format in _CONVERSATIONS and choices.format in (None, format)


def _read_member(path: Path, shown: str, choices: Choices) -> Iterator[Entry]:
    yield Opened(shown, True, None, None)
    try:
        source, format = _identify(path, source_id(path), choices)
        yield Opened(shown, True, _assumed(source, choices), path)
        yield from _entries(source, format)
    except InvalidInputError as error:
        yield Invalid("", str(error))
