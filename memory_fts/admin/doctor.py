"""Checks a store, and rebuilds what can be derived from its memories."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import apsw

from ..model import credentials, records
from ..model.errors import StorageError
from ..storage import migrations
from ..storage.connections import connect
from ..storage.database import Database
from ..storage.sqlfiles import sql

_PRIMARY_TABLES = ("memories", "feedback_log", "memory_settings", "memory_backups")
_FIX = "; `memory-fts doctor --fix` rebuilds it."
_MOST_NAMED = 10


def run(
    database: Database,
    fix: bool,
    allow_secrets: bool,
    progress: Callable[[str, int, int], None] | None,
) -> dict[str, Any]:
    report: dict[str, Any] = _examine(database, allow_secrets, progress)
    report["fixed"] = []
    if fix:
        before = report["faults"]
        try:
            _rebuild(database)
        except StorageError as error:
            report["faults"].append(f"Nothing was rebuilt. {error}")
        else:
            report |= _examine(database, allow_secrets, progress)
            report["fixed"] = [f.removesuffix(_FIX) for f in before if f not in report["faults"]]
    return {"ok": not report["faults"]} | report


def _examine(
    database: Database, allow_secrets: bool, progress: Callable[[str, int, int], None] | None
) -> dict[str, list[str]]:
    """On a private copy: FTS5's check counts as a write, and would lock everyone else out."""
    faults: list[str] = []
    notes: list[str] = []
    checks: dict[str, Callable[[apsw.Connection], list[str]]] = {
        "the schema": _check_schema,
        "the text index": _check_text_index,
        "the order by weight": _check_standings,
        "the texts": lambda copy: _check_texts(copy, notes if allow_secrets else faults, notes),
        "the file": _check_file,
    }
    with database.long_read(snapshot=False) as source, closing(connect("", create=True)) as copy:
        with copy.backup("main", source, "main") as copying:
            copying.step(-1)
        for done, (subject, check) in enumerate(checks.items()):
            if progress:
                progress("Checking", done, len(checks))
            try:
                faults += check(copy)
            except (apsw.CorruptError, apsw.SQLError) as error:
                faults.append(f"Cannot check {subject} ({error}){_FIX}")
    return {"faults": faults, "notes": notes}


def _schema(connection: apsw.Connection) -> dict[str, tuple[str, str]]:
    return {name: (kind, text) for name, kind, text in connection.execute(sql("upkeep.schema"))}


def _expected_schema() -> dict[str, tuple[str, str]]:
    with closing(connect(":memory:", create=True)) as fresh:
        migrations.run_migrations(fresh)
        return _schema(fresh)


def _check_schema(copy: apsw.Connection) -> list[str]:
    found = _schema(copy)
    faults = []
    for name, (kind, text) in _expected_schema().items():
        if name not in found:
            faults.append(f"The {kind} {name} is missing{_FIX}")
        elif name not in _PRIMARY_TABLES and found[name][1].split() != text.split():
            faults.append(f"The {kind} {name} was changed{_FIX}")
    if copy.execute(sql("upkeep.settings_are_sound")).get != 1:
        faults.append(f"The row of memory_settings is missing or was changed{_FIX}")
    return faults


def _check_text_index(copy: apsw.Connection) -> list[str]:
    try:
        copy.execute(sql("upkeep.check_text_index"))
    except apsw.CorruptError:
        return [f"The full-text index does not match the memories{_FIX}"]
    return []


def _check_standings(copy: apsw.Connection) -> list[str]:
    sound = copy.execute(sql("upkeep.standings_are_sound")).get
    return [] if sound else [f"The stored order by weight does not match the memories{_FIX}"]


def _check_texts(copy: apsw.Connection, secrets: list[str], notes: list[str]) -> list[str]:
    holders, blank, broken = [], [], []
    for raw_id, content, rest in copy.execute(sql("upkeep.texts")):
        memory_id, text = records.decode(raw_id), records.decode(content)
        if credentials.find(f"{text} {records.decode(rest)}"):
            holders.append(memory_id)
        if not text.strip():
            blank.append(memory_id)
        if text.encode() != content:
            broken.append(memory_id)
    secrets += _naming(holders, "hold a credential; remove each with `forget --erase`")
    notes += _naming(blank, "are blank") + _naming(broken, "hold bytes that are not UTF-8")
    return []


def _check_file(copy: apsw.Connection) -> list[str]:
    try:
        found = [text for (text,) in copy.execute("PRAGMA integrity_check") if text != "ok"]
    except apsw.CorruptError as error:
        found = [str(error)]
    damage = [message for message in found if not message.startswith("CHECK constraint")]
    faults = []
    if damage:
        advice = "restore a backup, or save what is left with `export` or sqlite3's `.recover`"
        faults.append(f"The file is damaged ({records.opening(damage[0])}); {advice}.")
    elif found:
        # SQLite does not name the rows, so see which of them the constraints would take again.
        copy.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
        odd = [records.decode(raw_id) for (raw_id,) in copy.execute(sql("upkeep.odd_rows"))]
        faults += _naming(odd, "have a value that the constraints refuse; mend it with UPDATE")
    return faults


def _naming(ids: list[str], what: str) -> list[str]:
    more = f" and {len(ids) - _MOST_NAMED:,} more" if len(ids) > _MOST_NAMED else ""
    return [f"Memories that {what}: {', '.join(ids[:_MOST_NAMED])}{more}."] if ids else []


def _rebuild(database: Database) -> None:
    expected = _expected_schema()
    with database.write() as connection:
        found = _schema(connection)
        if "memories" not in found:
            raise StorageError("The table memories is gone, so restore a backup.")
        derived = [name for name in expected if name not in _PRIMARY_TABLES]
        for name in reversed(derived):
            connection.execute(f"DROP {expected[name][0]} IF EXISTS {name}")
        for name, (_, text) in expected.items():
            if name in derived or name not in found:
                connection.execute(text)
        connection.execute(sql("upkeep.reset"), {"format": migrations.FORMAT})
        connection.execute(sql("bulk.index_rows_after"), {"seq": -(2**63)})
    with database.writer() as connection:
        connection.execute("VACUUM")
