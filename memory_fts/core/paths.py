"""Paths and names as text: their stored form, globs, and finding them in a memory's words."""

import json
import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

MOST_NAMED = 20  # paths, and as many names, taken from one text

_ABSOLUTE = re.compile(r"/|~/|[A-Za-z]:/")
_MAY_HOLD_PATH = re.compile(r"[./\\]\w|file")
# Web frameworks name routes `app/[id]/page.tsx`, `app/(auth)/page.tsx` and `routes/$id.tsx`.
_WORD = re.compile(r"(?:[\w./\\@+~-]|(?<=/)(?:\[\[?[\w.=]+\]\]?|\([\w.-]+\))|(?<=[/.])\$)+")
_FILE_NAME = re.compile(r"[^.]{2}\.[A-Za-z]|/[^.]\.[A-Za-z]|^\w\.[A-Za-z]{2}|^\.\w|^[A-Z]\w+file$")
_NAME = re.compile(r"(?<!\w)[^\W\d]\w{2,99}(?!\w)")
_QUOTED = re.compile(r"`([^`\s]+)`|\"([\w.]+)\"|(?<!\w)'([\w.]+)'|(?<!\w)(\w+)\((?!s\))")
_CODE_SHAPED = re.compile(r"[^\W_]_|_[^\W_]|[a-z]{2}[A-Z][a-z]")


def tidy(path: str) -> str:
    """With forward slashes, and without `./`, `a/..` or a slash at the end."""
    return posixpath.normpath(path.replace("\\", "/"))


def is_absolute(path: str) -> bool:
    return bool(_ABSOLUTE.match(path.replace("\\", "/")))


def is_inside(path: str) -> bool:
    """Whether, by its spelling, it names something below the repository's root."""
    return (
        not is_absolute(path) and "\0" not in path and tidy(path).split("/")[0] not in (".", "..")
    )


def is_glob(path: str) -> bool:
    """Brackets are plain letters, since web frameworks name files `[id].tsx`."""
    return "*" in path or "?" in path


def matches(glob: str, path: str) -> bool:
    """As in .gitignore: `*` stays within a name, `**` spans folders, and `*.py` is anywhere."""
    parts = path.split("/")
    reached = {0}  # how many of the path's parts the glob may have used up so far
    for piece in (glob if "/" in glob else f"**/{glob}").replace("[", "[[]").split("/"):
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], piece)}
        if not reached:
            return False
    return True


def mentioned(text: str) -> list[str]:
    """The words that may be paths. Only a checkout can tell which are."""
    if not _MAY_HOLD_PATH.search(text):  # most texts, and an import may bring a million
        return []
    words = (word.rstrip(".-").lstrip("@") for word in _WORD.findall(text))
    found = (word for word in words if _FILE_NAME.search(word) or "/" in word.strip("/"))
    return list(dict.fromkeys(map(tidy, found)))


def is_mentioned(path: str, text: str) -> bool:
    return any(f"/{path}".endswith(f"/{w}") or w.endswith(f"/{path}") for w in mentioned(text))


def quoted_names(text: str, files: list[str]) -> list[str]:
    """The words that stand in quotes or look like code, apart from those in the files' paths."""
    file_names = {posixpath.basename(path) for path in files}

    def unless_path(found: re.Match[str]) -> str:
        is_path = "/" in found[0] or posixpath.basename(tidy(found[0].rstrip("."))) in file_names
        return " " if is_path else found[0]

    text = _WORD.sub(unless_path, text)
    quoted = set(_NAME.findall(" ".join(map("".join, _QUOTED.findall(text)))))
    names = (name for name in _NAME.findall(text) if name in quoted or _CODE_SHAPED.search(name))
    return list(dict.fromkeys(names))[:MOST_NAMED]


def holds(text: str, name: str) -> bool:
    """As a whole word. The pattern begins with the name, which lets the search skip ahead."""
    return bool(re.search(rf"{re.escape(name)}(?!\w)(?<!\w.{{{len(name)}}})", text))


# The entries of `Memory.file_marks`: what the checkout was like when the memory was stored.

REPOSITORY = "repository:"  # followed by its first commit, or its name while it has none
_HELD = "held:"


def absent(path: str) -> str:
    """The memory holds without this file, so its absence is no news."""
    return f"absent:{path}"


def held(path: str, name: str) -> str:
    return f"{_HELD}{path}:{name}"


def names_held(marks: list[str], path: str) -> list[str]:
    parts = (mark.rpartition(":") for mark in marks)
    return [name for start, _, name in parts if start == _HELD + path]


def of_file(marks: list[str], path: str, names: list[str]) -> list[str]:
    """The marks of one file, as far as they concern these names."""
    found = [held(path, name) for name in names_held(marks, path) if name in names]
    return [*found, absent(path)] if absent(path) in marks else found


def of_repository(marks: list[str]) -> list[str]:
    return [mark for mark in marks if mark.startswith(REPOSITORY)]


# The turn that lists the files which an agent edited: `Edited: relay.go, docs/api.md`.

TAG = "edited-files"  # tells such a turn from one that was said

_OPENING = "Edited: "
_EDITED_NAME = re.compile(r'"((?:[^"\\]|\\.)*)"|([^ ,][^,]*)')


def to_text(files: Iterable[str]) -> str:
    """A name with a comma or a quotation mark is quoted, as in JSON."""
    names = (json.dumps(n, ensure_ascii=False) if {*n} & {*',"'} else n for n in files)
    return _OPENING + ", ".join(names)


def from_text(text: str) -> list[str]:
    names = _EDITED_NAME.findall(text.removeprefix(_OPENING))
    return [plain or re.sub(r"\\(.)", r"\1", quoted) for quoted, plain in names]
