"""Finds programs on the PATH, but never one that a repository brought, and quotes commands."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from ..storage import files


def find(name: str, folder: Path = Path(), *, scripts: bool = False) -> str | None:
    """Search the absolute entries of the PATH, other than `folder` and the working folder.

    `shutil.which` would follow relative entries, and on Windows it looks in the working folder.

    :param scripts: On Windows, also accept the .cmd file that npm installs for a program.
    """
    endings = [""]
    if sys.platform == "win32":
        endings = [".exe", ".cmd"] if scripts else [".exe"]
    for entry in filter(Path.is_absolute, map(Path, os.get_exec_path())):
        for program in (entry / (name + ending) for ending in endings):
            with suppress(OSError):
                is_program = program.is_file() and os.access(program, os.X_OK)
                if is_program and not any(files.is_same(entry, here) for here in (folder, Path())):
                    return str(program)
    return None


def shell_line(words: list[str]) -> str:
    """Quote a command for this system's shell."""
    import subprocess  # This module would slow the start of every hook.

    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
