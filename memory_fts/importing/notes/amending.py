"""Gives stored passages the scope and the standing that their notes now give them."""

from typing import NamedTuple

from ...memories.validation import Row
from ...model import records, scopes
from ...model.scopes import NOT_STANDING
from ...storage.database import Database
from ...storage.sqlfiles import sql
from .stored import Stored, read_tags


class Rescoping(NamedTuple):
    """A change to a memory, or to the one that has just superseded it. None changes nothing."""

    id: str
    files: str | None
    file_marks: str | None
    may_be_rule: bool | None


def of(memory: Stored, row: Row, marked: dict[str, tuple[str, str]]) -> Rescoping | None:
    """Find what must change. `marked` has the files and marks of the passages that have any."""
    files, marks = marked.get(memory.id, ("[]", "[]"))
    is_declared = any(scopes.DECLARED in records.read_list(m) for m in (marks, row.file_marks))
    is_moved = is_declared and (files, marks) != (row.files, row.file_marks)
    was_free, is_free = (NOT_STANDING not in read_tags(tags) for tags in (memory.tags, row.tags))
    if not memory.active or (was_free == is_free and not is_moved):
        return None
    new_files, new_marks = (row.files, row.file_marks) if is_moved else (None, None)
    return Rescoping(memory.id, new_files, new_marks, None if was_free == is_free else is_free)


def marked(database: Database, memories: list[Stored]) -> dict[str, tuple[str, str]]:
    """Read the `files` and `file_marks` of those memories that have any."""
    if not memories:
        return {}
    ids = {"ids": records.to_json([memory.id for memory in memories])}
    with database.read() as connection:
        rows = connection.execute(sql("files.marked"), ids).fetchall()
    return {
        str(name): (records.decode(files), records.decode(marks)) for name, files, marks in rows
    }


def write(database: Database, changes: list[Rescoping], now: str) -> None:
    if changes:
        with database.write() as connection:
            rows = [change._asdict() | {"now": now} for change in changes]
            connection.executemany(sql("files.rescope"), rows)
            connection.executemany(sql("files.set_standing"), rows)
