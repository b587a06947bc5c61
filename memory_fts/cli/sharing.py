"""Commands that carry memories to other stores."""

import io
import sys
from contextlib import nullcontext
from pathlib import Path

import click

from ..storage import files
from . import output
from .common import (
    database_option,
    examples,
    open_store,
)

_FORMATS = {".jsonl": "jsonl", ".md": "markdown", ".csv": "csv"}


@click.command(epilog=examples("export memories.jsonl", "export --format markdown | less"))
@click.argument(
    "file", default="-", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path)
)
@click.option(
    "--format",
    type=click.Choice(list(_FORMATS.values())),
    help="Default: by the file's ending, or jsonl, which loses nothing.",
)
@database_option
def export(file: Path, format: str | None) -> None:
    """Write every memory to a file or to standard output."""
    store = open_store(must_exist=True)
    format = format or _FORMATS.get(file.suffix.lower(), "jsonl")
    if str(file) == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(newline="")
        store.export(sys.stdout, format)
        sys.stdout.flush()
        return
    files.refuse_store_itself(file, store.path)
    is_device = file.exists() and not file.is_file()
    with (
        output.progress_bar() as progress,
        nullcontext(file) if is_device else files.written_whole(file.resolve()) as partial,
        partial.open("w", encoding="utf-8", newline="") as text,
    ):
        count = store.export(text, format, progress=progress)
    output.say(f"Exported {count:,} to {file}.", err=True)
