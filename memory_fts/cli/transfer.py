"""Commands that carry memories in and out: import, follow, export and sync."""

import io
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from ..clients.known import forget_command
from ..core.results import DATE_ORDERS, FORMATS, ImportReport
from ..storage import files
from ..storage.connections import writing_to
from ..store import MemoryStore
from . import output
from .common import database_option, examples, open_store, option, project_option, record_options

_EXPORT_FORMATS = {".jsonl": "jsonl", ".md": "markdown", ".csv": "csv"}
_MOST_AUTHORS = 10  # named after a sync


@click.command(
    "import",
    epilog=examples(
        "import memories.jsonl",
        "import CLAUDE.md --dry-run",
        "import ~/.claude/projects",
        "import sheet.csv --encoding cp1250 --date-order dmy --skip-invalid",
    ),
)
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path))
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    metavar="NAME",
    help=f"Default: by the file's ending. One of: {', '.join(FORMATS)}.",
)
@click.option("--encoding", metavar="NAME", help="Default: UTF-8, or else detected.")
@click.option("--dry-run", is_flag=True, help="Only say what would change.")
@click.option("--skip-invalid", is_flag=True, help="Import the good records even if some are bad.")
@click.option("--date-order", type=click.Choice(DATE_ORDERS), help="How to read 01/02/2026.")
@project_option
@record_options
def import_memories(file: Path, project: str | None, as_json: bool, **choices: Any) -> None:
    """Add memories from a file, notes files, past conversations or another tool.

    Reads JSON Lines, JSON, CSV, Markdown, memory-fts and Node databases; transcripts of Claude
    Code, Codex and Gemini CLI; exports of ChatGPT and Claude.ai; and the files of the MCP
    reference server, mem0, mcp-memory-service and engram. FILE may be a folder, or - for stdin.

    Importing twice adds nothing. A notes file that has changed supersedes what it said before.

    Without --project, a file belongs to the repository that holds it, and a conversation to the
    folder where it began. --project '*' imports for every project.
    """
    store = open_store(project=project)
    given = sys.stdin.buffer if str(file) == "-" else file
    with output.progress_bar() as progress:
        report = store.import_file(given, project=project, progress=progress, **choices)
    if as_json:
        output.print_json(report)
        return
    output.say_each(report["problems"], "Skipped ", err=True)
    for kind, count in report["skipped_kinds"].items():
        output.say(f"Skipped {kind}: {count:,}", err=True)
    if report["ignored_fields"]:
        output.say(f"Ignored fields: {', '.join(report['ignored_fields'])}", err=True)
    for name, encoding in report["assumed_encodings"].items():
        advice = "if its letters look wrong, give --encoding"
        output.say(f"Assumed {encoding} for {name}; {advice}.", err=True)
    output.say_each(report["warnings"], err=True)
    output.say(_summary(report))
    if report["sources"] and not report["dry_run"]:
        output.say(_undo_advice(store, report))


def _undo_advice(store: MemoryStore, report: ImportReport) -> str:
    """Return a line with the `forget` command that undoes an import.

    That command hides memories by their source. So the line also counts the other memories of the
    same source, which it would hide too, and the imported ones that name another source, which it
    would miss.
    """
    covered = report["imported"] - report["unsourced"]
    others = store.forget_source(report["sources"], dry_run=True) - covered
    advice = "To undo it"
    if others > 0:
        advice += f", and hide {others:,} more of the same source"
    if report["unsourced"]:
        advice += f", except {report['unsourced']:,} with a source of their own"
    return f"{advice}: {forget_command(report['sources'], store.path)}"


def _summary(report: ImportReport) -> str:
    verb = "Would import" if report["dry_run"] else "Imported"
    counts = "{imported:,}; already stored: {duplicates:,}; invalid: {invalid:,}".format(**report)
    others = {
        "updated": report["updated"],
        "erased": report["erased"],
        "skipped": report["skipped"],
        "earlier versions superseded": report["superseded"],
        "hidden, since their source no longer has them": report["hidden"],
        "turns with a credential removed": report["redacted"],
        "erased here as in the other store": report["removed"],
        "rival corrections to review": report["rivals"],
    }
    more = "".join(f"; {name}: {count:,}" for name, count in others.items() if count)
    return f"{verb} {counts}{more}."


@click.command(epilog=examples("follow", "follow --stop ~/.codex"))
@click.option(
    "--stop",
    metavar="FOLDER",
    type=click.Path(path_type=Path),
    help="Stop following the notes files and transcripts in this folder.",
)
@click.option("--learn", metavar="CLIENT", help="First learn, if `setup --learn` allows a run now.")
@database_option
def follow(stop: Path | None, learn: str | None) -> None:
    """Import new and grown transcripts from the folders that memory-fts keeps following.

    This also runs in the background when a session starts.
    """
    store = open_store()
    if learn:
        store.learn_if_due(learn)
    if stop:
        store.unfollow(stop)
        output.say(f"Nothing in {stop} is followed now.")
    else:
        output.say(f"Imported {sum(r['imported'] for r in store.follow_transcripts()):,}.")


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
    type=click.Choice(list(_EXPORT_FORMATS.values())),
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
    format = format or _EXPORT_FORMATS.get(file.suffix.lower(), "jsonl")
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
    output.say_each(map(output.cell, report["problems"]), "Skipped ", err=True)
    if unnamed := report["skipped"] - len(report["problems"]):
        output.say(f"Skipped {unnamed:,} more.", err=True)
    output.say_each(report["warnings"], err=True)
    project = output.cell(report["project"])
    scope = f"the project {project}" if project else "every project"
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
