"""Commands that store, show and change one memory."""

import sys
from typing import Any

import click

from ..core.classification import web_host
from ..core.errors import InvalidInputError, NotFoundError
from ..core.records import Stored, handle, one_line, to_json
from ..replies.formats import INTERNAL, acknowledgement, receipt, warnings_of
from ..store import MemoryStore
from . import common, output
from .common import examples, open_store, option, project_option, record_options, text_argument

_ids_or_sources = common.together(
    click.argument("memory_ids", metavar="[ID]...", nargs=-1),
    option("source", multiple=True, help="Instead of ids: imports whose source_id begins so."),
    click.option("--yes", "-y", is_flag=True, help="With --source: do not ask."),
)
_field_options = common.together(
    option("category", "-c", help="What kind of memory it is."),
    option("tags", "--tag", "-t", help="Tags; may be repeated."),
    option("title", help="Its line in a session's index: when it matters, or its gist."),
    option(
        "cues", "--cue", help="A phrase of a prompt or an error that calls for it; may be repeated."
    ),
    option("intent", help="Why it is stored, or the question that it answers."),
    project_option,
    option("source_type", help="What it came from."),
    option("source_id", help="The conversation, path or URL."),
    option("extraction_method", help="How it was found."),
    option("confidence", help="From 0 to 1."),
    option("source_trust", help="From 0 to 1."),
    click.option("--pinned/--no-pinned", "--pin/--unpin", default=None, help="Never fade."),
    click.option("--rule/--no-rule", default=None, help="Whether it is a standing rule."),
    option("expires_at", help="ISO time after which it is not recalled."),
    option("author", help="Who stores it, or who said it. Default: MEMORY_AUTHOR."),
    option("derived_from", help="Ids of the memories that it rests on."),
    option("files", "--file", field="paths", help="Paths or globs that it is about."),
)


def _report(stored: Stored, as_json: bool) -> None:
    """Print the result of a write. Only the id goes to stdout, so that a script can capture it."""
    if as_json:
        output.print_json(receipt(stored))
        return
    output.say(one_line(stored.id))
    if stored.duplicate:
        output.say("That text was stored already, and is now refreshed.", err=True)
    if stored.private_removed:
        output.say("Its <private> text was left out.", err=True)
    for other in stored.similar:
        line = f"{one_line(other['id'])}  {other['date']}  {one_line(other['content'])}"
        output.say(f"Similar: {line}", err=True)
    if stored.similar:
        command = f"memory-fts update {one_line(handle(stored.id))} --supersedes ID"
        output.say(f"If it replaces or repeats one: {command}", err=True)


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
    """Store a memory as your own words, and print its id."""
    if not (values["source_type"] or values["derived_from"] or web_host(values["source_id"])):
        values["source_type"] = "explicit"
    _report(open_store().store(text_argument(content), **values), as_json)


@click.command(
    epilog=examples(
        'update mem_my2kv96h_p72by5 --content "The API is on port 81"',
        'update mem_my2kv96h_p72by5 --pin --expires-at ""',
        "update p72by5 --supersedes 4be1c07a",
    )
)
@click.argument("memory_id", metavar="ID")
@click.option("--content", help="New text, which makes a new version; - reads standard input.")
@_field_options
@option("supersedes", help="Ids of the memories that it replaces or repeats.")
@option("distinct_from", help="Ids of memories that look like it and are true as well.")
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
@click.argument("memory_id", metavar="ID")
@click.option("--useful/--not-useful", default=None, help="The vote. Required.")
@option("context", help="Why it did or did not help.")
@option("query", help="What was looked for; teaches recall these words.")
@record_options
def feedback(memory_id: str, useful: bool | None, as_json: bool, **details: Any) -> None:
    """Vote on whether a memory helped."""
    if useful is None:
        raise click.UsageError("Give --useful or --not-useful.")
    store = open_store()
    memory_id = store.full_id(memory_id)
    successor = store.feedback(memory_id, useful, **details)
    if as_json:
        output.print_json({"id": memory_id, "useful": useful, "superseded_by": successor})
    else:
        output.say(acknowledgement(memory_id, successor))


def _by_source(memory_ids: tuple[str, ...], sources: tuple[str, ...]) -> bool:
    """Tell whether --source was given instead of ids. Exactly one of the two is required."""
    if bool(memory_ids) == bool(sources):
        raise click.UsageError("Give either ids or --source.")
    return bool(sources)


def _confirm(verb: str, count: int) -> None:
    """Ask before memories are changed. Without a terminal, refuse."""
    what = f"{count:,} {'memory' if count == 1 else 'memories'}"
    if count and not sys.stdin.isatty():
        raise InvalidInputError(f"This would {verb} {what}; give --yes to do so.")
    if count:
        click.confirm(f"{verb.capitalize()} {what}?", abort=True, err=True)


def _forget_source(sources: tuple[str, ...], erase: bool, yes: bool, as_json: bool) -> None:
    store = open_store(must_exist=True)
    if not yes:
        count = store.forget_source(sources, erase=erase, dry_run=True)
        _confirm("erase" if erase else "hide", count)
    replies = store.erase_source(sources) if erase else []
    count = len(replies) if erase else store.forget_source(sources)
    warnings = warnings_of(replies)
    if as_json:
        told = {"warnings": warnings} if warnings else {}
        output.print_json({"forgotten": count, "erased": erase, **told})
    elif not count:
        output.say(
            "Nothing was imported from there, or it is hidden. A file's source is its full path."
        )
    else:
        way_back = "; `restore` with the same --source brings them back"
        output.say(f"Erased {count:,}." if erase else f"Hid {count:,}{way_back}.")
        output.say_each(warnings)


@click.command(
    epilog=examples(
        "forget p72by5 4be1c07a", "forget mem_my2kv96h_p72by5 --erase", "forget --source ~/notes/"
    )
)
@_ids_or_sources
@click.option("--erase", is_flag=True, help="Remove them and their earlier versions for good.")
@record_options
def forget(
    memory_ids: tuple[str, ...], source: tuple[str, ...], yes: bool, erase: bool, as_json: bool
) -> None:
    """Hide memories, or erase them from the file. --source undoes an import."""
    if _by_source(memory_ids, source):
        return _forget_source(source, erase, yes, as_json)
    replies = open_store().forget(memory_ids, erase=erase)
    if as_json:
        output.print_json(replies if len(memory_ids) > 1 else replies[0])
        return
    for reply in replies:
        name = one_line(reply["id"])
        output.say(f"Erased {name}." if erase else f"Hid {name}; `restore` brings it back.")
        output.say_each(reply.get("warnings", ()))


@click.command(epilog=examples("restore mem_my2kv96h_p72by5", "restore p72by5 4be1c07a"))
@_ids_or_sources
@record_options
def restore(memory_ids: tuple[str, ...], source: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Bring back forgotten or expired memories."""
    if _by_source(memory_ids, source):
        store = open_store(must_exist=True)
        if not yes:
            _confirm("restore", store.restore_source(source, dry_run=True))
        count = store.restore_source(source)
        output.say(to_json({"restored": count}) if as_json else f"Restored {count:,}.")
        return
    restored = open_store().restore(memory_ids)
    if as_json:
        output.print_json(list(map(vars, restored)) if len(memory_ids) > 1 else vars(restored[0]))
        return
    for memory in restored:
        output.say(f"Restored {one_line(memory.id)}.")


@click.command(epilog=examples("show mem_my2kv96h_p72by5", "show p72by5 k3x9aa"))
@click.argument("memory_ids", metavar="ID...", nargs=-1, required=True)
@record_options
def show(memory_ids: tuple[str, ...], as_json: bool) -> None:
    """Show memories: the title, cues, source, versions, votes and weight of each."""
    store = open_store()
    handles = [name for given in memory_ids for name in store.split_ids(given)]
    traces, problems = [], []
    for name in handles:
        try:
            traces.append(store.get(name))
        except (NotFoundError, InvalidInputError) as error:
            problems.append(str(error))
    if not as_json:
        for place, trace in enumerate(traces):
            if place:
                output.say("\n---\n")
            _show(store, dict(trace))
    elif traces:
        output.print_json(traces if len(handles) > 1 else traces[0])
    if problems:
        raise InvalidInputError(" ".join(problems))


def _show(store: MemoryStore, trace: dict[str, Any]) -> None:
    """Print one memory: its text, its warnings, and then a line for each field."""
    output.say(trace.pop("content") + "\n")
    output.say_each(map(one_line, trace.pop("warnings")), "Warning: ")
    if later := trace.pop("newer", None):
        output.say(f"A later memory on the same matter: {one_line(later)}")
    if stale := one_line(", ".join(trace.pop("stale", ()))):
        output.say(f"Warning: It is stale. The checkout no longer has {stale}.")
    origin = ", ".join(filter(None, [trace["origin_type"], store.origin(trace["id"])]))
    cues = list(map(_cue_text, trace.pop("cue_counts")))
    trace = {name: value for name, value in trace.items() if name not in (*INTERNAL, "cues")}
    trace = {"title": trace.pop("title"), "cues": cues, **trace, "origin": origin}
    factors = " × ".join(f"{name} {value:g}" for name, value in trace.pop("weight_factors").items())
    trace["weight"] = f"{trace['weight']:g} = {factors}"
    for name, value in trace.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            output.say(name)
            output.say_each(("  ".join(_entry_parts(entry)) for entry in value), "  ")
        elif value not in (None, []):
            output.say(f"{name:<19}{output.cell(value)}")


def _cue_text(cue: dict[str, Any]) -> str:
    """Format a cue (a trigger phrase), with how often it brought its memory up and was used.

    The cue is quoted, since it may hold a comma.
    """
    counts = f" (fired {cue['fired']}, used {cue['used']})" if cue["fired"] else ""
    return f'"{cue["cue"]}"{counts}'


def _entry_parts(entry: dict[str, Any]) -> list[str]:
    """Return the cells of one line of `show`: a memory's version, source or vote."""
    if "useful" not in entry:
        about = entry.get("status") or entry.get("author")
        return [output.cell(part) for part in (entry["id"], about, entry.get("content"))]
    details = [
        f"{name}: {output.cell(entry[name])}" for name in ("query", "context") if entry[name]
    ]
    vote = "useful" if entry["useful"] else "not useful"
    return [output.cell(entry["created_at"]), vote, *details]
