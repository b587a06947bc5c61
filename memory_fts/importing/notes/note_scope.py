"""Works out where and when a notes file applies, from its front matter and its location."""

import os
import posixpath
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from ... import catalog
from ...core import limits, paths
from ...projects import repositories

# Agents apply a file of this name to the folder that it lies in.
_INSTRUCTIONS = re.compile(r"(?:CLAUDE|AGENTS|GEMINI)(?:\.local|\.override)?\.md|\.cursorrules")
_CLIENT_FOLDERS = (".claude", ".cursor", ".github", ".gemini", ".codex", ".agents", ".windsurf")
_ON_DEMAND_FOLDERS = ("skills", "commands", "prompts", "agents", "workflows")
_EVERYTHING = ("*", "**", "**/*", ".")
_BRACES = re.compile(r"\{([^{}]*)\}")
_PATTERN = re.compile(r"(?:\{[^{}]*\}|[^,])+")


def is_on_demand(note: Path) -> bool:
    """Tell whether the file is part of a skill, a command or a subagent, which apply on demand."""
    if _INSTRUCTIONS.fullmatch(note.name):
        return False
    return (
        note.name.upper() == "SKILL.MD"
        or any(os.path.isfile(folder / "SKILL.md") for folder in note.parents[:2])  # noqa: PTH113 (never raises)
        or any(part.startswith("agent-memory") for part in note.parts[-3:-2])
        or any(a in _CLIENT_FOLDERS and b in _ON_DEMAND_FOLDERS for a, b in pairwise(note.parts))
    )


def globs_in(values: list[str]) -> list[str] | None:
    """Convert a rule file's patterns to globs for a memory's `files`. None if they do not fit."""
    # `files` has no exceptions. Without them the rule applies to a few more files, not to fewer.
    wanted = (part for part in _split(values) if part and not part.startswith("!"))
    found = list(islice((glob for part in wanted for glob in _expanded(part)), limits.LIST + 1))
    found = [paths.tidy(glob.lstrip("/")) for glob in found]
    if any(glob in _EVERYTHING for glob in found):
        return []
    is_valid = all(paths.is_inside(glob) and glob.isprintable() for glob in found)
    return list(dict.fromkeys(found)) if is_valid and len(found) <= limits.LIST else None


def has_exceptions(values: list[str]) -> bool:
    """Tell whether the patterns include one such as `!*.d.ts`, which `globs_in` leaves out."""
    return any(part.startswith("!") for part in _split(values))


def _split(values: list[str]) -> Iterator[str]:
    """Split values into patterns at the commas that are outside braces."""
    return (part.strip(" \t\"'") for value in values for part in _PATTERN.findall(value))


def _expanded(glob: str) -> Iterator[str]:
    """Yield a glob for each choice in braces, such as `*.js` and `*.ts` for `*.{js,ts}`."""
    waiting = [glob]
    while waiting:
        glob = waiting.pop()
        if braces := _BRACES.search(glob):
            choices = reversed(braces[1].split(","))
            waiting += [glob[: braces.start()] + c.strip() + glob[braces.end() :] for c in choices]
        else:
            yield glob
            # Brackets are plain letters in `files`, but a rule file may mean `*.[jt]s`.
            yield re.sub(r"\[[^\[\]/]+\]", "?", glob)


def folder_of(note: Path | None, imported: Path | None) -> str:
    """Find the folder that a notes file's instructions apply to, as `web` for `web/CLAUDE.md`.

    It is relative to the repository's root, or outside a repository to the `imported` folder.
    Return "" if the file is not limited to a folder.
    """
    if not note:
        return ""
    parent = Path(os.path.realpath(note.parent))
    root = repositories.worktree(parent) if repositories.holding(parent) else None
    root = root or (imported and imported.resolve())
    if not root or not parent.is_relative_to(root):
        return ""
    if (home := catalog.home_of(note.parent)) and Path(os.path.realpath(home)) not in root.parents:
        return ""  # The root only holds the user's dotfiles, which apply to every project.
    parts = parent.relative_to(root).parts
    for place, part in enumerate(parts):
        if part in _CLIENT_FOLDERS:
            return repositories.storable("/".join(parts[:place]))
    return repositories.storable("/".join(parts)) if _INSTRUCTIONS.fullmatch(note.name) else ""


def scope(folder: str, globs: tuple[str, ...]) -> list[str]:
    """Return a passage's `files` field: its globs, limited to the folder if there is one.

    Without globs, the result covers the whole folder.
    """
    if not folder:
        return list(globs)
    inside = (glob if "/" in glob or not paths.is_glob(glob) else f"**/{glob}" for glob in globs)
    return [posixpath.join(folder, glob) for glob in inside] or [f"{folder}/**"]


def folders_in(text: str) -> tuple[str, ...]:
    """Find the folders in a line such as `applies_to: cwd=/a and cwd=/b; …`, as Codex writes it."""
    line = re.search(r"^applies_to: *(cwd=[^;\n]*)", text, re.MULTILINE)
    parts = re.split(r",| (?:and|or|plus) |cwd=", line[1]) if line else []
    return tuple(filter(paths.is_absolute, (part.strip(" `") for part in parts)))
