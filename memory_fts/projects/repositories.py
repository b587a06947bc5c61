"""Identifies a git repository, wherever it is moved or cloned, and asks git about its files."""

import os
import re
import time
import zlib
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from ..core.records import REPOSITORY
from . import programs

LONGEST_NAME = 100
_GIT_SECONDS = 2.0
_REMOTE = re.compile(r'^\s*\[remote "([^"]*)"\][^\[]*?^\s*url\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)
# This matches https://user:token@host:443/team/shop.git and git@host:team/shop. A host of one
# letter is taken for a Windows drive.
_URL = re.compile(
    r"\w[\w+.-]*://(?:[^/]*@)?([^/:]+)(?::\d*)?/(.+)|(?:[^/]*@)?([^/\\:]{2,}):(?!//)(.+)"
)


class Repository(NamedTuple):
    git: Path  # the .git folder of the main worktree
    checkout: str  # an id that survives a rename, and differs for a new repository at the same path
    name: str
    remote: str | None  # host/path without credentials, or the absolute path of a local one

    @property
    def folder(self) -> str:
        return storable(str(self.git.parent if self.git.name == ".git" else self.git))


def find(folder: Path) -> Repository | None:
    """Return the repository that holds the folder. A linked work tree belongs to its main one."""
    for parent in (folder, *folder.parents):
        git = parent / ".git"
        with suppress(OSError):  # a folder that we may not read holds no repository of ours
            if git.is_file():  # a linked worktree or a submodule
                git = parent / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
                if (common := git / "commondir").is_file():
                    git = git / os.fsdecode(common.read_bytes()).strip()
            if git.is_dir():
                return _at(git.resolve())
    return None


def _at(git: Path) -> Repository:
    return Repository(git, _checkout_id(git), _name(git), _remote(git))


def worktree(folder: Path) -> Path | None:
    """Return the root of the work tree that holds the folder, which may be a linked one."""
    return next((p for p in (folder, *folder.parents) if os.path.exists(p / ".git")), None)  # noqa: PTH110 (never raises)


def linked_worktrees(root: Path) -> list[Path]:
    """List the folders that `git worktree add` has made for this repository."""
    found = []
    for link in (root / ".git" / "worktrees").glob("*/gitdir"):
        with suppress(OSError):
            found.append((link.parent / os.fsdecode(link.read_bytes()).strip()).resolve().parent)
    return found


def holding(folder: Path) -> Repository | None:
    """Return the repository that holds the folder, or None.

    Unlike in `find`, a repository at the home folder (of dotfiles) holds a subfolder only if it
    tracks files in it.
    """
    repository, home = find(folder), Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111 (never raises)
    if not repository or repository.git.parent != home:
        return repository
    real = Path(os.path.realpath(folder))
    if real == home or worktree(real) != home:
        return repository
    with suppress(OSError):
        return repository if _ask_git(home, home.parent, "ls-files", "--", str(real)) else None
    return None


def lineage(repository: Repository) -> list[Repository]:
    """List a repository and the chain of local repositories that it was cloned from."""
    found = [repository]
    while (remote := found[-1].remote) and Path(remote).is_absolute():
        places = (Path(remote, ".git"), Path(f"{remote}.git"), Path(remote))
        git = next((git.resolve() for git in places if os.path.isdir(git / "objects")), None)  # noqa: PTH112 (never raises)
        if not git or git in (member.git for member in found):
            break
        found.append(_at(git))
    return found


def storable(text: str) -> str:
    """Replace the bytes of a file name that are not UTF-8, so that SQLite can store it."""
    return text.encode(errors="replace").decode()


def path_name(git: Path) -> str:
    """Return the project name that stores of format 1 gave a repository: `NAME-PATHCHECKSUM`."""
    return f"{_name(git)}-{zlib.crc32(os.fsencode(os.path.normcase(git))):08x}"


def remote_name(remote: str) -> str:
    """Return the last part of a remote's path, such as `shop`."""
    return re.split(r"[/\\]", remote)[-1][:LONGEST_NAME]


def _name(git: Path) -> str:
    name = git.parent.name if git.name == ".git" else git.name.removesuffix(".git")
    return storable(name)[:LONGEST_NAME]


def _checkout_id(git: Path) -> str:
    # A deleted folder's inode is soon used again, so add the time of a file that git writes once.
    for written_once in (git / "description", git / "objects" / "info"):
        with suppress(OSError):
            return f"{git.stat().st_ino}:{written_once.stat().st_mtime_ns}"
    return f"{git.stat().st_ino}:{path_name(git)}"


def _remote(git: Path) -> str | None:
    try:
        urls = dict(_REMOTE.findall((git / "config").read_text("utf-8", "replace")))
    except OSError:
        return None
    url: str | None = urls.get("origin") or next(iter(urls.values()), None)
    if not url:
        return None
    if hosted := hosted_remote(url):
        return hosted
    path = storable(os.path.realpath(git.parent / url.removeprefix("file://")))
    return path.removesuffix(".git").rstrip("/\\")


def hosted_remote(url: str) -> str | None:
    """Reduce a remote's URL to host/path, without credentials. None for a local path."""
    if not (parts := _URL.fullmatch(url)):
        return None
    host, path = filter(None, parts.groups())
    return f"{host.lower()}/{path.partition('?')[0].strip('/')}".removesuffix(".git").rstrip("/\\")


def first_commit(repository: Repository) -> str | None:
    """Return the first commit's hash, or None if there is none yet.

    The result is "" where it cannot be known, as in a shallow clone, so that callers do not ask
    again.
    """
    if (repository.git / "shallow").exists():
        return ""
    return _first_commit(repository.git, repository.checkout, repository.git.stat().st_mtime_ns)


@lru_cache(maxsize=64)
def _first_commit(git: Path, *_cache_key: object) -> str | None:
    folder = git.parent if git.name == ".git" else git
    arguments = ("rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    try:
        return (_ask_git(folder, git.parent.parent, *arguments) or "").strip() or None
    except OSError:
        return ""


def listed_files(root: Path) -> list[str] | None:
    """List the files of a work tree that git does not ignore. Return None if git cannot tell."""
    arguments = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    try:
        listed = _ask_git(root, root.parent, *arguments)
    except OSError:
        return None
    return None if listed is None else listed.split("\0")[:-1]


def last_edited(file: Path) -> float:
    """Return when a file's text was written, or 0 if git cannot tell or never knew the file.

    For a committed file this is the time of the commit, since checking out resets the modification
    time. For a deleted file it is the time of the deletion.
    """
    root = worktree(file.parent) or file.parent
    with suppress(OSError, ValueError):
        ask = partial(_ask_git, root, root.parent)
        if ask("status", "--porcelain", "--", str(file)):
            return file.stat().st_mtime if file.exists() else time.time()
        return float(ask("log", "-1", "--format=%ct", "--", str(file)) or 0)
    return 0.0


def _ask_git(folder: Path, ceiling: Path, *arguments: str) -> str | None:
    """Return git's output, or None if git fails or is missing. Raise OSError on a timeout."""
    import subprocess  # imported here, because it would slow the start of every command

    if not (program := programs.find("git", folder)):
        return None
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            # A repository's settings must start no program, and a file's name is no pattern.
            [program, "-c", "core.fsmonitor=false", "--literal-pathspecs", *arguments],
            cwd=folder,
            env=variables | {"GIT_NO_LAZY_FETCH": "1", "GIT_CEILING_DIRECTORIES": str(ceiling)},
            stdin=subprocess.DEVNULL,  # a server's stdin carries the protocol
            capture_output=True,
            timeout=_GIT_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise TimeoutError from error
    return None if done.returncode else done.stdout.decode(errors="replace")


def places(*marks: str | None) -> list[str]:
    """Hash each identifier of a repository: its first commit, remote or checkout id.

    An imported memory keeps such a hash in `source_place`, to say which repository it came from.
    """
    import hashlib  # imported here, because it would slow the start of every command

    return [REPOSITORY + hashlib.sha256(mark.encode()).hexdigest()[:16] for mark in marks if mark]
