"""Checks a store, and rebuilds what can be derived from its memories."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypedDict

import apsw

from ..core import credentials, records
from ..core.errors import StorageError
from ..core.results import Progress
from ..storage import copies, files, hook_log, migrations
from ..storage.connections import RECOVER_ADVICE
from ..storage.database import Database, update_sort_keys
from ..storage.sqlfiles import sql
from ..vectors import model_loader, state

Check = Callable[[apsw.Connection], Iterable[str]]  # gives the faults that it finds

_FIX = "; `memory-fts doctor --fix` rebuilds it."
_MOST_NAMED = 10


class DoctorReport(TypedDict):
    ok: bool  # there are no faults
    faults: list[str]
    notes: list[str]  # worth knowing, but nothing is wrong with the file
    fixed: list[str]


class Findings(NamedTuple):
    faults: list[str]
    notes: list[str]


def run(
    database: Database, fix: bool, allow_secrets: bool, progress: Progress | None
) -> DoctorReport:
    """Check the store. With `fix`, also rebuild its derived data, compact it and check again."""
    faults, notes = _examine(database, allow_secrets, progress)
    file_notes = notes_beside(database.path)
    fixed = []
    if fix:
        try:
            with database.write() as connection:
                rebuild(connection)
        except StorageError as error:
            faults.append(f"Nothing was rebuilt. {error}")
        else:
            hook_log.clear(database.path)
            before, compacting = faults, _compact(database)
            faults, notes = _examine(database, allow_secrets, progress)
            fixed = [fault.removesuffix(_FIX) for fault in before if fault not in faults]
            faults += compacting
    return {"ok": not faults, "faults": faults, "notes": notes + file_notes, "fixed": fixed}


def notes_beside(path: Path) -> list[str]:
    """Report on the hook log and on stray WAL files. The store need not be open for that."""
    return hook_log.notes(path) + [
        f"{stray} is the WAL of a file that had this path before, and may hold its last writes. "
        "To apply them, name it as that file with -wal added; otherwise delete it."
        for stray in files.starting_with(path.resolve(), copies.STRAY_WAL)
    ]


def rebuild(connection: apsw.Connection) -> None:
    """Rebuild the data that is derived from the memories. Call this inside a transaction.

    Valid vectors are kept, because they are slow to compute.
    """
    migrations.rebuild(connection)
    state.repair(connection)


def _compact(database: Database) -> list[str]:
    try:
        with database.writer() as connection:
            connection.execute("VACUUM")
    except StorageError as error:
        return [f"The free space was not cleared. {error}"]
    return []


def _examine(database: Database, allow_secrets: bool, progress: Progress | None) -> Findings:
    """Run every check on a private copy of the store.

    FTS5's check counts as a write, so on the live file it would lock out every other writer.
    """
    with database.long_read(snapshot=False) as source:
        copy = copies.temporary(source)
    notes: list[str] = []
    checks = _DERIVED_CHECKS | {
        "the texts": lambda copy: _check_texts(copy, allow_secrets, notes),
        "the model": lambda copy: _check_model(copy, notes),
        "the file": _check_file,
    }
    with closing(copy):
        return Findings(_run_checks(copy, checks, progress), notes)


def derived_faults(copy: apsw.Connection) -> list[str]:
    """Return the faults that `rebuild` repairs."""
    return _run_checks(copy, _DERIVED_CHECKS, None)


def _run_checks(
    copy: apsw.Connection, checks: dict[str, Check], progress: Progress | None
) -> list[str]:
    faults: list[str] = []
    for done, (subject, check) in enumerate(checks.items()):
        if progress:
            progress("Checking", done, len(checks))
        try:
            faults += list(check(copy))
        except (apsw.CorruptError, apsw.SQLError) as error:
            faults.append(f"Cannot check {subject} ({error}){_FIX}")
    return faults


def _check_schema(copy: apsw.Connection) -> Iterator[str]:
    found = migrations.definitions(copy)
    for wanted in migrations.expected_definitions():
        subject = f"The {wanted.kind} {wanted.name}"
        if wanted.name not in found and wanted.is_derived:
            yield f"{subject} is missing{_FIX}"
        elif wanted.name not in found:
            yield f"{subject} is missing; `doctor --fix` adds it empty; {RECOVER_ADVICE}."
        elif wanted.is_derived and found[wanted.name].statement.split() != wanted.statement.split():
            yield f"{subject} was changed{_FIX}"
    if copy.execute(sql("upkeep.settings_are_sound")).get != 1:
        yield f"The row of memory_settings is missing or was changed{_FIX}"


def _check_text_index(copy: apsw.Connection) -> Iterator[str]:
    try:
        copy.execute(sql("upkeep.check_text_index"))
    except apsw.CorruptError:
        yield f"The full-text index does not match the memories{_FIX}"


def _check_sort_keys(copy: apsw.Connection) -> Iterator[str]:
    while update_sort_keys(copy):
        pass
    if not copy.execute(sql("upkeep.sort_keys_are_sound")).get:
        yield f"The stored order by weight does not match the memories{_FIX}"


def _check_vectors(copy: apsw.Connection) -> Iterator[str]:
    if not state.are_sound(copy):
        yield f"The vectors do not match the memories{_FIX}"


_DERIVED_CHECKS: dict[str, Check] = {
    "the schema": _check_schema,
    "the text index": _check_text_index,
    "the order by weight": _check_sort_keys,
    "the vectors": _check_vectors,
}


def _check_model(copy: apsw.Connection, notes: list[str]) -> list[str]:
    """Add notes on the embedding model. None of them is a fault, since recall works without it."""
    status = state.status(copy, load=True)
    if status.problem:
        notes.append(status.problem)
        return []
    if status.waiting:
        notes.append(f"Memories that wait for a vector: {status.waiting:,}.")
    notes += state.advice(status.model, state.unreadable(copy))
    if (model := state.stored_model(copy)) and not model.calibration:
        from ..vectors import calibration

        if calibration.measure(model_loader.load(model.find())).calibration:
            notes.append(
                "The model is not calibrated, so too much matches; run `memory-fts embed`."
            )
    return []


def _check_texts(copy: apsw.Connection, allow_secrets: bool, notes: list[str]) -> Iterator[str]:
    with_credentials, blank, broken = [], [], []
    for raw_id, content, rest in copy.execute(sql("upkeep.texts")):
        memory_id, text = records.decode(raw_id), records.decode(content)
        if credentials.find(f"{text}\n{records.decode(rest)}"):
            with_credentials.append(memory_id)
        if not text.strip():
            blank.append(memory_id)
        if text.encode() != content:
            broken.append(memory_id)
    secrets = _list_ids(with_credentials, "hold a credential; remove each with `forget --erase`")
    if allow_secrets:
        notes += secrets
    else:
        yield from secrets
    notes += _list_ids(blank, "are blank") + _list_ids(broken, "hold bytes that are not UTF-8")


def integrity_errors(copy: apsw.Connection) -> list[str]:
    try:
        return [text for (text,) in copy.execute("PRAGMA integrity_check") if text != "ok"]
    except apsw.CorruptError as error:
        return [str(error)]


def damage(errors: list[str]) -> str | None:
    """Return the first integrity error that means damaged pages, and not just an invalid value."""
    signs = (text for text in errors if not text.startswith("CHECK constraint"))
    return next(map(records.opening, signs), None)


def _check_file(copy: apsw.Connection) -> Iterator[str]:
    errors = integrity_errors(copy)
    if sign := damage(errors):
        salvage = "`export` or sqlite3's `.recover` saves what is left"
        yield f"The file is damaged ({sign}); {RECOVER_ADVICE}, and {salvage}."
    elif errors:
        # SQLite does not name the rows, so each is tested against the constraints.
        copy.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
        ids = [records.decode(raw_id) for (raw_id,) in copy.execute(sql("upkeep.invalid_rows"))]
        yield from _list_ids(ids, "have a value that the constraints refuse; mend it with UPDATE")


def _list_ids(ids: list[str], what: str) -> list[str]:
    return [f"Memories that {what}: {records.list_names(ids, _MOST_NAMED)}."] if ids else []
