"""The result of a sync, kept apart so that using the type loads no sync code."""

from typing import TypedDict


class Synced(TypedDict):
    store: str  # the name of this store's folder within the shared one
    project: str | None
    imported: int  # new memories
    updated: int  # memories that were edited, voted on, forgotten or restored elsewhere
    removed: int  # memories that were erased elsewhere, and now here
    rivals: int  # corrections that lost to another store's; `review` shows the pairs
    outside: int  # lines that were left out because they are of another project
    authors: dict[str, int]  # the new memories counted by author; "" stands for none
    files_written: int
    bytes_written: int
    skipped: int  # files and lines that could not be used; the next sync tries them again
    problems: list[str]  # the reasons for the first few that were skipped
    warnings: list[str]
