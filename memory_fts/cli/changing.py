"""Commands that store, show and change one memory."""

from typing import Any

import click

from ..model.records import Stored
from ..replies.receipts import acknowledgement, receipt
from . import output
from .common import (
    examples,
    open_store,
    option,
    project_option,
    record_options,
    text_argument,
    together,
)

_id_argument = click.argument("memory_id", metavar="ID")
_field_options = together(
    option("category", "-c", help="What kind of memory it is."),
    option("tags", "--tag", "-t", help="Tags; may be repeated."),
    option("intent", help="Why it is stored, or the question that it answers."),
    project_option,
    option("source_type", help="What it came from."),
    option("source_id", help="The conversation, path or URL."),
    option("extraction_method", help="How it was found."),
    option("confidence", help="From 0 to 1."),
    option("source_trust", help="From 0 to 1."),
    click.option("--pinned/--no-pinned", "--pin/--unpin", default=None, help="Never fade."),
    option("expires_at", help="ISO time after which it is not recalled."),
    option("author", help="Who stores it, or who said it. Default: MEMORY_AUTHOR."),
    option("derived_from", help="Ids of the memories that it rests on."),
)


def _report(stored: Stored, as_json: bool) -> None:
    """Only the id goes to stdout, so that a script can keep it."""
    if as_json:
        output.print_json(receipt(stored))
        return
    output.say(stored.id)
    if stored.duplicate:
        output.say("That text was stored already, and is now refreshed.", err=True)
    for other in stored.similar:
        output.say(f"Similar: {other['id']}  {other['content']}", err=True)


@click.command(
    epilog=examples(
        'add "Deploys need the VPN" --category lesson --tags deploy,vpn',
        'add "The API is on port 81" --supersedes mem_my2kv96h_p72by5',
        "add - < note.txt",
    )
)
@click.argument("content")
@_field_options
@option("supersedes", help="Ids of the memories that it corrects or merges.")
@record_options
def add(content: str, as_json: bool, **values: Any) -> None:
    """Store a memory, and print its id."""
    _report(open_store().store(text_argument(content), **values), as_json)


@click.command(
    epilog=examples(
        'update mem_my2kv96h_p72by5 --content "The API is on port 81"',
        'update mem_my2kv96h_p72by5 --pin --expires-at ""',
    )
)
@_id_argument
@click.option("--content", help="New text, which makes a new version; - reads standard input.")
@_field_options
@record_options
def update(memory_id: str, content: str | None, as_json: bool, **values: Any) -> None:
    """Correct a memory, and print its current id."""
    values["content"] = content and text_argument(content)
    _report(open_store().update(memory_id, **values), as_json)


@click.command(
    epilog=examples(
        'feedback mem_my2kv96h_p72by5 --useful --query "plan hangs"',
        "feedback mem_my2kv96h_p72by5 --not-useful",
    )
)
@_id_argument
@click.option("--useful/--not-useful", default=None, help="The vote. Required.")
@option("context", help="Why it did or did not help.")
@option("query", help="What was looked for; teaches recall these words.")
@record_options
def feedback(memory_id: str, useful: bool | None, as_json: bool, **notes: Any) -> None:
    """Vote on whether a memory helped."""
    if useful is None:
        raise click.UsageError("Give --useful or --not-useful.")
    successor = open_store().feedback(memory_id, useful, **notes)
    if as_json:
        output.print_json({"id": memory_id, "useful": useful, "superseded_by": successor})
    else:
        output.say(acknowledgement(memory_id, successor))


@click.command(epilog=examples("forget mem_my2kv96h_p72by5", "forget mem_my2kv96h_p72by5 --erase"))
@_id_argument
@click.option("--erase", is_flag=True, help="Remove it and its earlier versions for good.")
@record_options
def forget(memory_id: str, erase: bool, as_json: bool) -> None:
    """Hide a memory, or erase it from the file."""
    reply = open_store().forget(memory_id, erase=erase)
    if as_json:
        output.print_json(reply)
        return
    output.say(f"Erased {memory_id}." if erase else f"Hid {memory_id}; `restore` brings it back.")
    for warning in reply.get("warnings", ()):
        output.say(warning)


@click.command(epilog=examples("restore mem_my2kv96h_p72by5"))
@_id_argument
@record_options
def restore(memory_id: str, as_json: bool) -> None:
    """Bring back a forgotten or expired memory."""
    memory = open_store().restore(memory_id)
    if as_json:
        output.print_json(vars(memory))
    else:
        output.say(f"Restored {memory.id}.")


@click.command(epilog=examples("show mem_my2kv96h_p72by5"))
@click.argument("memory_id", metavar="ID")
@record_options
def show(memory_id: str, as_json: bool) -> None:
    """Show one memory: its source, versions, votes and weight."""
    trace = open_store().get(memory_id)
    if as_json:
        output.print_json(trace)
        return
    output.say(trace.pop("content") + "\n")
    for warning in trace.pop("warnings"):
        output.say(f"Warning: {warning}")
    factors = " × ".join(f"{name} {value:g}" for name, value in trace.pop("weight_factors").items())
    trace["weight"] = f"{trace['weight']:g} = {factors}"
    for name, value in trace.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            output.say(name)
            for entry in value:
                output.say("  " + "  ".join(_entry_parts(entry)))
        elif value not in (None, []):
            output.say(f"{name:<19}{output.cell(value)}")


def _entry_parts(entry: dict[str, Any]) -> list[str]:
    if "useful" not in entry:
        return [output.cell(entry.get(name)) for name in ("id", "status", "content")]
    notes = [f"{name}: {output.cell(entry[name])}" for name in ("query", "context") if entry[name]]
    return [output.cell(entry["created_at"]), "useful" if entry["useful"] else "not useful", *notes]
