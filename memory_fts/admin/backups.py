"""Makes backups, and recovers a store from one while keeping the file that it replaces."""

from contextlib import closing, suppress
from pathlib import Path
from typing import TypedDict

import apsw

from ..core import limits, records
from ..core.errors import DamagedError, InvalidInputError, StorageError
from ..storage import copies, files, migrations, wal_guard
from ..storage.connections import connect, connect_immutable, plain_errors, transaction, writing_to
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import doctor


class Recovered(TypedDict):
    memories: int  # how many the store now has, hidden ones too
    kept: str | None  # the file that holds what was replaced; None if there was no store
    warnings: list[str]


def make(database: Database, path: Path) -> Path:
    """Write a compact copy of the store to a new file."""
    files.refuse_store_itself(path, database.path)
    if path.is_dir() or files.size(path):
        raise InvalidInputError(f"{path} exists; a backup never overwrites, so name a new file.")
    with (
        database.long_read(snapshot=False) as connection,
        writing_to(path),
        files.written_whole(path) as partial,
    ):
        connection.execute(sql("upkeep.copy_into"), {"path": str(partial)})
        with closing(connect(str(partial))) as copy:
            # A backup must not bring back a revoked token, nor keep logged prompts for ever.
            copy.pragma("secure_delete", True)
            copy.execute(sql("upkeep.delete_tokens"))
            copy.execute(sql("activity.clear_triggers"))
    # A read-only or locked store cannot record the path, but needs its backup all the more.
    with suppress(StorageError), database.write() as connection:
        connection.execute(sql("upkeep.note_backup"), {"path": str(path)})
    return path


def recover(path: Path, backup: Path) -> Recovered:
    """Replace the store at `path` with the backup, even if the store is damaged or missing."""
    files.refuse_store_itself(backup, path.resolve())
    with plain_errors(path), closing(connect("", create=True)) as staged:
        _stage(backup, staged)
        if files.size(path):
            with suppress(DamagedError), closing(Database(path)) as database:
                with database.read() as live:  # A file with a WAL cannot change its page size.
                    fits = live.pragma("page_size") == staged.pragma("page_size")
                if fits:
                    return _overwrite(database, staged)
        return _replace(path.resolve(), staged)


def _stage(backup: Path, staged: apsw.Connection) -> None:
    """Copy a backup into the private database `staged`, check it, and upgrade it there."""
    if not backup.is_file():
        raise InvalidInputError(f"There is no file {backup}, so nothing was changed.")
    try:
        with closing(copies.open_untouched(backup)) as source:
            if migrations.identify(source, backup) == migrations.EMPTY:
                raise InvalidInputError(f"{backup} is empty, so nothing was changed.")
            copies.copy_pages(source, staged)
        if damage := doctor.damage(doctor.integrity_errors(staged)):
            raise DamagedError(damage)
        migrations.migrate(staged, backup, back_up=False)
        if doctor.derived_faults(staged):
            with transaction(staged):
                doctor.rebuild(staged)
    except apsw.NotADBError:
        raise InvalidInputError(
            f"{backup} is not a SQLite database, so nothing was changed; `import` reads exports."
        ) from None
    except apsw.CantOpenError:
        raise InvalidInputError(f"{backup} cannot be read, so nothing was changed.") from None
    except (apsw.CorruptError, DamagedError) as error:
        cause = str(error).partition(";")[0]  # without the advice to recover
        message = f"The backup {backup} is damaged ({cause}), so nothing was changed."
        raise InvalidInputError(message) from error
    staged.execute(sql("upkeep.forget_synced_files"))
    staged.execute(sql("upkeep.delete_tokens"))  # Otherwise a revoked token would work again.
    staged.execute(sql("upkeep.note_backup"), {"path": str(backup)})


def _overwrite(database: Database, staged: apsw.Connection) -> Recovered:
    """Overwrite the live file in one transaction, so programs that have it open see the change."""
    with database.writer() as live, live.backup("main", staged, "main") as copying:
        copying.step(0)  # This takes the write lock, so no write is lost between the two copies.
        kept = copies.keep(database.path, copies.REPLACED)
        warnings = _carry_over(kept, staged)
        copying.step(-1)
    database.empty_wal(limits.LOCK_WAIT_SECONDS)
    return _outcome(staged, kept, warnings)


def _replace(path: Path, staged: apsw.Connection) -> Recovered:
    """Swap in a new file where SQLite cannot overwrite the old. Running servers notice that."""
    kept = files.next_numbered(path, copies.REPLACED)
    warnings = _carry_over(path, staged) if files.size(path) else []

    def place(partial: Path, _: Path) -> None:
        with wal_guard.folder_locked(path):
            if path.exists():
                path.replace(kept)
                wal_guard.move_wal(path, files.beside(kept, "-wal"))
            else:
                wal_guard.move_wal(path, files.next_numbered(path, copies.STRAY_WAL))
            files.beside(path, "-journal").unlink(missing_ok=True)
            partial.replace(path)

    with files.written_whole(path, place) as partial:
        copies.write(staged, partial)
    return _outcome(staged, kept if kept.exists() else None, warnings)


def _carry_over(old: Path, staged: apsw.Connection) -> list[str]:
    """Copy the old store's HTTP tokens and list of backups into the backup that will replace it.

    Return warnings if the tokens could not be copied, or if erased memories will come back.
    """

    def rows(query: str) -> "list[apsw.SQLiteValues]":
        with closing(connect_immutable(old)) as connection:
            return connection.execute(sql(query)).fetchall()

    warnings = []
    with suppress(apsw.Error):
        paths = [{"path": path} for (path,) in rows("upkeep.backups")]
        staged.executemany(sql("upkeep.note_backup"), paths)
    with suppress(apsw.Error):
        erased = records.to_json([records.decode(raw) for (raw,) in rows("upkeep.erased_ids")])
        if count := len(staged.execute(sql("memories.among"), {"ids": erased}).fetchall()):
            warnings.append(f"Memories that were erased after the backup are back: {count:,}.")
    with suppress(apsw.Error):
        # A token from before format 4 lacks its last column, `own`, and is not the owner's.
        if not files.size(files.beside(old, "-wal")):  # A WAL might hold a revocation.
            staged.executemany(
                sql("upkeep.add_token"), [(*token, False)[:6] for token in rows("upkeep.tokens")]
            )
            return warnings
    return [*warnings, "If the store had tokens for HTTP, add them again."]


def _outcome(staged: apsw.Connection, kept: Path | None, warnings: list[str]) -> Recovered:
    count = staged.execute(sql("upkeep.count")).get
    return {"memories": count, "kept": str(kept) if kept else None, "warnings": warnings}
