"""The command that reads files into the store."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import click

from . import output
from .common import examples, open_store, project_option, record_options


@click.command(
    "import",
    epilog=examples(
        "import memories.jsonl",
        "import CLAUDE.md --project auto --dry-run",
        "import sheet.csv --date-order dmy --skip-invalid",
    ),
)
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Only say what would be added.")
@click.option("--skip-invalid", is_flag=True, help="Import the good records even if some are bad.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2026.")
@project_option
@record_options
def import_memories(file: Path, project: str | None, as_json: bool, **choices: Any) -> None:
    """Add memories from a file, a folder of notes or another tool.

    Reads JSON Lines, JSON, CSV, Markdown, memory-fts and Node databases, and the files of the MCP
    reference server, mem0, mcp-memory-service and engram. Importing twice adds nothing.
    """
    store = open_store(project=project)
    if str(file) == "-" or file.is_fifo():  # the readers go through a file more than once
        folder = click.get_current_context().with_resource(tempfile.TemporaryDirectory())
        with click.open_file(file, "rb") as pipe, Path(folder, "stdin").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        file = Path(folder, "stdin")
    with output.progress_bar() as progress:
        report = store.import_file(file, progress=progress, **choices)
    if as_json:
        output.print_json(report)
        return
    for problem in report["problems"]:
        output.say(f"Skipped {problem}", err=True)
    if report["ignored_fields"]:
        output.say(f"Ignored unknown fields: {', '.join(report['ignored_fields'])}", err=True)
    verb = "Would import" if report["dry_run"] else "Imported"
    counts = "{imported:,}; already stored: {duplicates:,}; invalid: {invalid:,}".format(**report)
    output.say(f"{verb} {counts}.")
