"""Commands that carry memories to other stores."""

import io
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from ..storage import files
from ..storage.connections import writing_to
from . import output
from .common import database_option, examples, open_store, option, record_options

_FORMATS = {".jsonl": "jsonl", ".md": "markdown", ".csv": "csv"}
_MOST_AUTHORS = 10


@click.command(
    epilog=examples(
        "export memories.jsonl",
        "export lessons.jsonl --project auto --category lesson",
        "export --format markdown | less",
    )
)
@click.argument(
    "file", default="-", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path)
)
@click.option(
    "--format",
    type=click.Choice(list(_FORMATS.values())),
    help="Default: by the file's ending, or jsonl, which loses nothing.",
)
@option("project", "-p", help="Only this project's own memories: a name, or auto. Default: all.")
@option("category", "-c", help="Only this category.")
@option("tags", "--tag", "-t", help="Only with any of these tags.")
@database_option
def export(file: Path, format: str | None, **filters: Any) -> None:
    """Write every memory, or some, to a file or to standard output."""
    store = open_store(must_exist=True)
    # A blank --tag, as from an unset shell variable, must not export everything.
    if filters["tags"] == []:
        raise click.BadParameter("it is blank.", param_hint="--tag")
    format = format or _FORMATS.get(file.suffix.lower(), "jsonl")
    if str(file) == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(newline="")
        store.export(sys.stdout, format, **filters)
        sys.stdout.flush()
        return
    files.refuse_store_itself(file, store.path)
    is_device = file.exists() and not file.is_file()
    with (
        writing_to(file),
        output.progress_bar() as progress,
        nullcontext(file) if is_device else files.written_whole(file.resolve()) as partial,
        partial.open("w", encoding="utf-8", newline="") as text,
    ):
        count = store.export(text, format, progress=progress, **filters)
    output.say(f"Exported {count:,} to {file}.", err=True)


@click.command(epilog=examples("sync ~/Sync/memory", "sync .memory --project auto"))
@click.argument("folder", type=click.Path(file_okay=False))
@option("project", "-p", help="For a team: a project's name, or auto.")
@click.option("--all", "whole", is_flag=True, help="Your whole store, even into a git repository.")
@record_options
def sync(folder: str, project: str | None, whole: bool, as_json: bool) -> None:
    """Share memories through a folder that git or a sync tool carries.

    With --project the folder is a team's, and gets only that project's current memories: no
    chats, identity, earlier versions or queries. It refuses any other project. Without --project
    it is for your own machines, and gets the whole store. A damaged file is named and skipped,
    and tried again the next time.
    """
    if whole and project:
        raise click.UsageError("Give --project or --all, not both.")
    with output.progress_bar() as progress:
        report = open_store().sync(folder, project=project, all=whole, progress=progress)
    if as_json:
        output.print_json(report)
        return
    for problem in report["problems"]:
        output.say(f"Skipped {output.cell(problem)}", err=True)
    if unnamed := report["skipped"] - len(report["problems"]):
        output.say(f"Skipped {unnamed:,} more.", err=True)
    for warning in report["warnings"]:
        output.say(warning, err=True)
    scope = (
        f"the project {output.cell(report['project'])}" if report["project"] else "every project"
    )
    counts = "New: {imported:,}; updated: {updated:,}; erased: {removed:,}".format_map(report)
    output.say(f"Synced {scope}. {counts}; files written: {report['files_written']:,}.")
    if any(report["authors"]):
        authors = list(report["authors"].items())[:_MOST_AUTHORS]
        named = (f"{output.cell(name) or 'no author'} ({count:,})" for name, count in authors)
        output.say(f"New from {', '.join(named)}.")
    if report["outside"]:
        output.say(f"Left out as not of this project: {report['outside']:,}.")
    if report["rivals"]:
        output.say(f"Rival corrections: {report['rivals']:,}; `memory-fts review` shows them.")
