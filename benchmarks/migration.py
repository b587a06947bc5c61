"""How long a store of an earlier format takes to open for the first time. FILE is not changed."""

import json
import tempfile
import time
from contextlib import closing
from pathlib import Path

import click

from memory_fts import MemoryStore
from memory_fts.storage import copies, migrations
from memory_fts.storage.connections import connect


def measure(original: Path, folder: Path) -> dict[str, float]:
    with closing(copies.open_untouched(original)) as connection:
        if migrations.identify(connection, original) == migrations.FORMAT:
            raise click.ClickException(f"{original} is of the current format already.")
        path = folder / "memory.db"
        path.touch()
        copies.write(connection, path)
    with closing(connect(str(path))) as connection:
        connection.pragma("journal_mode", "wal")  # which also syncs the file
    megabytes = path.stat().st_size / 1e6
    started = time.perf_counter()
    with MemoryStore(path) as store:
        opened = time.perf_counter()
        rows = store.stats()["total"]
    started_again = time.perf_counter()
    copies.keep(path, copies.REPLACED)
    return {
        "rows": rows,
        "seconds": round(opened - started, 2),
        "seconds_of_a_copy_alone": round(time.perf_counter() - started_again, 2),
        "megabytes_before": round(megabytes, 1),
        "megabytes_after": round(path.stat().st_size / 1e6, 1),
    }


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(file: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        click.echo(json.dumps(measure(file.absolute(), Path(folder)), indent=1))


if __name__ == "__main__":
    main()
