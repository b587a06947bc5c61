"""The command that reads files into the store."""

import sys
from pathlib import Path
from typing import Any

import click

from ..clients.known import source_command
from ..core.results import DATE_ORDERS, FORMATS, ImportReport
from ..store import MemoryStore
from . import output
from .common import examples, open_store, project_option, record_options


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
    for remark in _remarks(report):
        output.say(remark, err=True)
    output.say(_summary(report))
    if report["sources"] and not report["dry_run"]:
        output.say(_undo_advice(store, report))


def _undo_advice(store: MemoryStore, report: ImportReport) -> str:
    """Return a line with the `forget` command that undoes an import.

    The line also counts the other memories that it would hide, and the imported ones it would miss.
    """
    covered = report["imported"] - report["unsourced"]
    others = store.forget_source(report["sources"], dry_run=True) - covered
    limits = [f"and hide {others:,} more of the same source"] * (others > 0)
    limits += [f"except {report['unsourced']:,} with a source of their own"] * bool(
        report["unsourced"]
    )
    command = source_command("forget", report["sources"], store.path)
    return f"{', '.join(['To undo it', *limits])}: {command}"


def _remarks(report: ImportReport) -> list[str]:
    remarks = [f"Skipped {problem}" for problem in report["problems"]]
    remarks += [f"Skipped {kind}: {count:,}" for kind, count in report["skipped_kinds"].items()]
    if report["ignored_fields"]:
        remarks.append(f"Ignored unknown fields: {', '.join(report['ignored_fields'])}")
    remarks += [
        f"Assumed {encoding} for {name}; if its letters look wrong, give --encoding."
        for name, encoding in report["assumed_encodings"].items()
    ]
    return remarks + report["warnings"]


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
