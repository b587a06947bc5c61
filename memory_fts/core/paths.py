"""Handles file paths as text, without touching the disk.

It normalises paths, matches globs, and finds paths and identifiers in a memory's text. It also
defines two stored formats: the entries of `Memory.file_marks`, which record the state of the
checkout when a memory was stored, and the turn that lists the files that an agent edited.
"""

import json
import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

MOST_NAMED = 20  # the most paths, and the most identifiers, that are taken from one text

_ABSOLUTE = re.compile(r"/|~/|[A-Za-z]:/")
_MAY_HOLD_PATH = re.compile(r"[./\\]\w|file")
# Web frameworks name routes `app/[id]/page.tsx`, `app/(auth)/page.tsx` and `routes/$id.tsx`.
_WORD = re.compile(r"(?:[\w./\\@+~-]|(?<=/)(?:\[\[?[\w.=]+\]\]?|\([\w.-]+\))|(?<=[/.])\$)+")
_FILE_NAME = re.compile(r"[^.]{2}\.[A-Za-z]|/[^.]\.[A-Za-z]|^\w\.[A-Za-z]{2}|^\.\w|^[A-Z]\w+file$")
_NAME = re.compile(r"(?<!\w)[^\W\d]\w{2,99}(?!\w)")
_QUOTED = re.compile(r"`([^`\s]+)`|\"([\w.]+)\"|(?<!\w)'([\w.]+)'|(?<!\w)(\w+)\((?!s\))")
_CODE_SHAPED = re.compile(r"[^\W_]_|_[^\W_]|[a-z]{2}[A-Z][a-z]")

# These are prefixes of entries in `Memory.file_marks`.
REPOSITORY = "repository:"  # followed by its first commit, or its name while it has none
_HELD = "held:"

TAG = "edited-files"  # marks the turn that lists edited files, which nobody actually said
_EDITED_PREFIX = "Edited: "
_EDITED_NAME = re.compile(r'"((?:[^"\\]|\\.)*)"|([^ ,][^,]*)')


def tidy(path: str) -> str:
    """Normalise a path: use forward slashes, and remove `./`, `a/..` and a trailing slash."""
    return posixpath.normpath(path.replace("\\", "/"))


def is_absolute(path: str) -> bool:
    return bool(_ABSOLUTE.match(path.replace("\\", "/")))


def is_inside(path: str) -> bool:
    """Tell whether a path, judged by its text alone, stays inside the repository."""
    return (
        not is_absolute(path) and "\0" not in path and tidy(path).split("/")[0] not in (".", "..")
    )


def is_glob(path: str) -> bool:
    """Tell whether a path is a glob. Brackets do not count, since files are named `[id].tsx`."""
    return "*" in path or "?" in path


def matches(glob: str, path: str) -> bool:
    """Tell whether a path matches a glob.

    As in .gitignore, `*` stays within one name, `**` spans folders, and `*.py` matches at any
    depth.
    """
    parts = path.split("/")
    reached = {0}  # the possible numbers of path parts that the glob has matched so far
    for piece in (glob if "/" in glob else f"**/{glob}").replace("[", "[[]").split("/"):
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], piece)}
        if not reached:
            return False
    return True


def mentioned(text: str) -> list[str]:
    """List the words of a text that look like paths. Only a checkout can tell which exist."""
    # Most texts name no path, and this quick check matters in an import of a million.
    if not _MAY_HOLD_PATH.search(text):
        return []
    words = (word.rstrip(".-").lstrip("@") for word in _WORD.findall(text))
    found = (word for word in words if _FILE_NAME.search(word) or "/" in word.strip("/"))
    return list(dict.fromkeys(map(tidy, found)))


def is_mentioned(path: str, text: str) -> bool:
    """Tell whether a text names a path, perhaps with more or fewer leading folders."""
    return any(f"/{path}".endswith(f"/{w}") or w.endswith(f"/{path}") for w in mentioned(text))


def quoted_names(text: str, files: list[str]) -> list[str]:
    """List the identifiers in a text: words in quotes or shaped like code, but not in paths."""
    file_names = {posixpath.basename(path) for path in files}

    def unless_path(found: re.Match[str]) -> str:
        is_path = "/" in found[0] or posixpath.basename(tidy(found[0].rstrip("."))) in file_names
        return " " if is_path else found[0]

    text = _WORD.sub(unless_path, text)
    quoted = set(_NAME.findall(" ".join(map("".join, _QUOTED.findall(text)))))
    names = (name for name in _NAME.findall(text) if name in quoted or _CODE_SHAPED.search(name))
    return list(dict.fromkeys(names))[:MOST_NAMED]


def holds(text: str, name: str) -> bool:
    """Tell whether a text contains a name as a whole word.

    The pattern checks the left boundary last, because a search that starts with a literal is
    faster.
    """
    return bool(re.search(rf"{re.escape(name)}(?!\w)(?<!\w.{{{len(name)}}})", text))


def absent(path: str) -> str:
    """Make the `file_marks` entry that says that this file may be missing.

    With this entry, the file's absence does not make the memory stale.
    """
    return f"absent:{path}"


def held(path: str, name: str) -> str:
    """Make the `file_marks` entry that records that the file `path` contained `name`."""
    return f"{_HELD}{path}:{name}"


def names_held(marks: list[str], path: str) -> list[str]:
    """List the identifiers that a memory's `file_marks` record as found in the file `path`."""
    parts = (mark.rpartition(":") for mark in marks)
    return [name for start, _, name in parts if start == _HELD + path]


def of_file(marks: list[str], path: str, names: list[str]) -> list[str]:
    """Select the entries of a memory's `file_marks` that are about the file `path`.

    They record that the file contained one of the identifiers in `names`, or that it may be
    missing.
    """
    found = [held(path, name) for name in names_held(marks, path) if name in names]
    return [*found, absent(path)] if absent(path) in marks else found


def of_repository(marks: list[str]) -> list[str]:
    return [mark for mark in marks if mark.startswith(REPOSITORY)]


def to_text(files: Iterable[str]) -> str:
    """Format the files that an agent edited as a message: `Edited: relay.go, docs/api.md`.

    An imported conversation stores it as one of its turns. A name with a comma or a quotation mark
    is quoted as in JSON.
    """
    names = (json.dumps(n, ensure_ascii=False) if {*n} & {*',"'} else n for n in files)
    return _EDITED_PREFIX + ", ".join(names)


def from_text(text: str) -> list[str]:
    """Parse the file names out of a message such as `Edited: relay.go, docs/api.md`."""
    names = _EDITED_NAME.findall(text.removeprefix(_EDITED_PREFIX))
    return [plain or re.sub(r"\\(.)", r"\1", quoted) for quoted, plain in names]
