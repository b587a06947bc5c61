"""A store of memory-fts or of the Node server."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from ...core.errors import StorageError
from ...storage import copies, migrations
from ...storage.connections import connect, plain_errors
from ...sync import export
from ..entries import Entry, Found
from ..text_files import Source


def read(source: Source) -> Iterator[Entry]:
    """Read the store through a private copy, so that its file is not migrated or kept locked."""
    path = source.path
    with plain_errors(path), _damage_named(path), closing(connect("", create=True)) as copy:
        with (
            closing(copies.open_untouched(path.absolute())) as other,
            copy.backup("main", other, "main") as copying,
        ):
            copying.step(-1)
        migrations.migrate(copy, path, back_up=False)
        for record in export.lines(copy):
            yield Found(f"memory {record.get('id', '(erased)')}", dict(record))


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    """Report damage without advising `doctor` or `recover`, which would act on the wrong file."""
    try:
        yield
    except (apsw.NotADBError, apsw.CorruptError) as error:
        cause = "it is not a SQLite database, or it is damaged"
        raise StorageError(f"Cannot import {path}: {cause}.") from error
