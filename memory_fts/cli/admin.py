"""Commands for the store as a whole: backup, recover, doctor, sql, stats and embed."""

import math
import sys
from itertools import chain
from typing import Any

import click

from .. import settings
from ..admin.doctor import notes_beside
from ..core.errors import StorageError
from ..storage.sqlfiles import recipes
from ..store import recover as recover_store
from ..vectors.model_files import DEFAULT_MODEL, MULTILINGUAL_DOWNLOAD
from . import common, output
from .common import chosen_database, database_option, examples, open_store, record_options

_MOST_PROJECTS = 20  # listed by `stats`


@click.command(epilog=examples("backup ~/backups/memory-2026-12-25.db"))
@click.argument("file", type=click.Path())
@database_option
def backup(file: str) -> None:
    """Copy the store into one new file, even while servers run."""
    store = open_store(must_exist=True)
    with output.progress_bar():
        path = store.backup(file)
    output.say(f"Backed up to {path}.")


@click.command(epilog=examples("recover ~/backups/memory-2026-12-25.db"))
@click.argument("file", metavar="BACKUP", type=click.Path())
@record_options
def recover(file: str, as_json: bool) -> None:
    """Put a backup in the store's place, even while servers run.

    The backup is checked first, and what it replaces is kept beside the store.
    """
    with output.progress_bar():
        outcome = recover_store(file, chosen_database())
    if as_json:
        output.print_json(outcome)
        return
    count = outcome["memories"]
    output.say(f"Recovered {count:,} {'memory' if count == 1 else 'memories'} from {file}.")
    if outcome["kept"]:
        output.say(f"What it replaced is in {outcome['kept']}.")
    output.say_each(outcome["warnings"], "Warning: ")


@click.command(epilog=examples("doctor", "doctor --fix"))
@click.option("--fix", is_flag=True, help="Rebuild the indexes, views and triggers.")
@record_options
def doctor(fix: bool, as_json: bool) -> None:
    """Check the file, its indexes and triggers, and the way to it from each client.

    It also looks for stored credentials.
    """
    from ..clients import checking  # This loads tomlkit, which would slow the other commands.

    try:
        with output.progress_bar() as progress:
            file_report = open_store(must_exist=True).doctor(fix=fix, progress=progress)
    except StorageError:
        beside = notes_beside(settings.database_path(chosen_database()))
        clients = checking.doctor_report(None, chosen_database())
        output.say_each([*beside, *clients["notes"], *clients["faults"]], "Note: ", err=True)
        raise
    report = checking.doctor_report(file_report, chosen_database())
    if as_json:
        output.print_json(report)
    else:
        output.say_each(report["fixed"], "Fixed: ")
        output.say_each(report["notes"], "Note: ")
        output.say_each(report["faults"], "Fault: ")
        if report["ok"]:
            output.say("No faults found.")
    sys.exit(0 if report["ok"] else 1)


@click.command(
    "sql",
    epilog=examples(
        'sql "SELECT content, weight FROM ranked_memories LIMIT 5"',
        "sql search --param query=deploy",
        "sql --write \"UPDATE memories SET pinned = 1 WHERE category = 'identity'\"",
    ),
)
@click.argument("query")
@click.option("--param", "pairs", multiple=True, metavar="NAME=VALUE", help="Bind :NAME.")
@click.option("--write", is_flag=True, help="Allow changes.")
@record_options
def run_sql(query: str, pairs: tuple[str, ...], write: bool, as_json: bool) -> None:
    """Run SQL, or a built-in query (a recipe) by name, with memory-fts's SQL functions."""
    if not all("=" in pair for pair in pairs):
        raise click.UsageError("--param takes NAME=VALUE.")
    parameters = dict(pair.split("=", 1) for pair in pairs)
    query = recipes().get(query) or common.text_argument(query)
    rows = map(_with_hex_blobs, open_store().sql(query, parameters, write=write))
    if as_json:
        output.print_json(list(rows))
    elif first := next(rows, None):
        output.table(list(first), (list(row.values()) for row in chain([first], rows)))


def _with_hex_blobs(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value.hex() if isinstance(value, bytes) else value for name, value in row.items()}


@click.command(epilog=examples("stats", "stats --json"))
@record_options
def stats(as_json: bool) -> None:
    """Show categories, projects, sources and the spread of weights."""
    store = open_store()
    figures = store.stats(detailed=True)
    if as_json:
        output.print_json(figures)
        return
    output.say(f"{store.path} ({figures['file_bytes'] / 1e6:,.1f} MB)")
    output.say(
        "{active:,} active of {total:,} memories, {feedback_count:,} votes, average confidence "
        "{avg_confidence:.2f}, half-life {half_life_days:g} days".format(**figures)
    )
    output.say("Hooks gave {given_count:,} notes, and {used_count:,} were used.".format(**figures))
    embedded = f" {figures['embedded']:,} memories have a vector." if figures["embedded"] else ""
    output.say(figures["meaning"] + embedded)
    output.say_each(figures.get("warnings", ()), "Warning: ")
    _print_bars("Categories", figures["by_category"])
    projects = list(figures["by_project"].items())
    _print_bars("Projects (* for none)", dict(projects[:_MOST_PROJECTS]))
    if len(projects) > _MOST_PROJECTS:
        output.say(f"  and {len(projects) - _MOST_PROJECTS:,} more; see `memory-fts projects`")
    _print_bars("Sources", figures["by_source_type"])
    _print_bars("Weights", figures["by_weight"])


def _print_bars(title: str, counts: dict[str, int]) -> None:
    if any(counts.values()):
        output.say(f"\n{title}")
        for name, count in counts.items():
            bar = "█" * math.ceil(30 * count / max(counts.values())) if sys.stdout.isatty() else ""
            output.say(f"  {output.cell(name):<16}{count:>10,}  {bar}".rstrip())


@click.command(
    epilog=examples("embed", "embed --multilingual", "embed --model ~/models/mine", "embed --off"),
)
@click.option(
    "--model",
    metavar="NAME_OR_FOLDER",
    help=f"A sentence-embedding ONNX model. Default: the store's own, or else "
    f"{DEFAULT_MODEL}, or the multilingual one if the memories or the locale are not English.",
)
@click.option(
    "--multilingual",
    is_flag=True,
    help=f"Use the model for many languages, {MULTILINGUAL_DOWNLOAD}.",
)
@click.option("--off", is_flag=True, help="Go back to words alone, and delete the vectors.")
@record_options
def embed(model: str | None, multilingual: bool, off: bool, as_json: bool) -> None:
    """Turn on recall by meaning: fetch a model and embed the memories.

    Needs the `semantic` extra. Servers may keep running, and a run that was interrupted goes on
    where it stopped. Only the model's download uses the network.
    """
    if off + multilingual + (model is not None) > 1:
        raise click.UsageError("Give only one of --model, --multilingual and --off.")
    store = open_store(must_exist=off)
    with output.progress_bar() as progress:
        report = store.embed(model, multilingual=multilingual, off=off, progress=progress)
    if as_json:
        output.print_json(report)
    elif report["model"]:
        counts = "Embedded {added:,}; active memories with a vector: {embedded:,}".format(**report)
        output.say(f"Recall by meaning is on, with {report['model']}. {counts}.")
        output.say_each(report.get("notes", ()))
    else:
        output.say("Recall by meaning is off.")
