"""The entries of `Memory.file_marks`: what the checkout was like when the memory was stored."""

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
