"""Lists imported conversations and their turns."""

from pathlib import PureWindowsPath
from typing import Any, TypedDict

import apsw

from ..core import fields, paths, records
from ..core.records import Memory
from ..storage.sqlfiles import sql
from .filters import Filters

_LONGEST_REQUEST = 200


class ImportedSession(TypedDict):
    source_id: str
    client: str
    project: str | None
    started_at: str
    ended_at: str
    turns: int
    first_request: str  # the first words of the user's first turn
    files: list[str]  # the files that the agent edited, in that order


def sessions(
    connection: apsw.Connection,
    filters: Filters,
    file: str | None,
    limit: int | None,
    offset: int,
    now: float,
) -> list[ImportedSession]:
    """List the sessions that were active since `filters.since`, the latest first."""
    values = filters._replace(since=None).bindings(connection, now) | {"tag": paths.TAG}
    sources = (
        None if file is None else records.to_json(_sessions_that_edited(connection, values, file))
    )
    asked = {"active_since": filters.since, "sources": sources}
    paging = _paging(limit, offset)
    rows = connection.execute(sql("history.sessions"), values | asked | paging).fetchall()
    return [_session(connection, values, *row) for row in rows]


def turns(
    connection: apsw.Connection,
    filters: Filters,
    source_id: str,
    limit: int | None,
    offset: int,
    now: float,
) -> list[Memory]:
    asked = {"session": source_id} | _paging(limit, offset)
    rows = connection.execute(sql("history.turns"), filters.bindings(connection, now) | asked)
    return [Memory(**records.from_row(row)) for row in rows]


def _paging(limit: int | None, offset: int) -> dict[str, Any]:
    most = -1 if limit is None else fields.parse("count", limit, "limit")
    return {"limit": most, "offset": fields.parse("count", offset, "offset")}


def _session(connection: apsw.Connection, values: dict[str, Any], *row: Any) -> ImportedSession:
    source_id, project, started_at, ended_at = map(records.decode, row[:-1])
    values = values | {"session": source_id}
    request = records.decode(connection.execute(sql("history.first_request"), values).get)
    lists = (records.decode(text) for (text,) in connection.execute(sql("history.edits"), values))
    return ImportedSession(
        source_id=source_id,
        client=source_id.partition(":")[0],
        project=project,
        started_at=started_at,
        ended_at=ended_at,
        turns=row[-1],
        first_request=records.opening(request or "", _LONGEST_REQUEST),
        files=list(dict.fromkeys(name for text in lists for name in paths.from_text(text))),
    )


def _sessions_that_edited(
    connection: apsw.Connection, values: dict[str, Any], file: str
) -> list[str]:
    wanted = PureWindowsPath(file)  # it splits at both kinds of slash
    rows = connection.execute(sql("history.edits_naming"), values | {"name": wanted.name})
    return [
        records.decode(source)
        for source, text in rows
        for name in paths.from_text(records.decode(text))
        if _is_same(PureWindowsPath(name), wanted)
    ]


def _is_same(stored: PureWindowsPath, wanted: PureWindowsPath) -> bool:
    """Tell whether one path ends in the other. Stored paths are mostly relative."""
    whole, end = (wanted, stored) if wanted.anchor else (stored, wanted)
    return whole.parts[-len(end.parts) :] == end.parts
