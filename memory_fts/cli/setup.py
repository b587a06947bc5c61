"""Commands for connecting agent clients: setup, brief and projects."""

import sys
from pathlib import Path
from typing import Any

import click

from .. import catalog
from ..core import limits
from ..store import MemoryStore
from . import learning, output
from .common import (
    chosen_database,
    database_option,
    examples,
    open_store,
    option,
    project_option,
    record_options,
)


@click.command(
    epilog=examples(
        "setup claude-code --write",
        "setup claude-code --write --import",
        "setup claude-code --write --learn",
        "setup gemini --write --capture",
        "setup opencode --write",
        "setup codex --remove",
        "setup claude-desktop",
        "setup cursor --write --url https://memory.example.com/mcp",
    )
)
@click.argument("client", type=click.Choice(list(catalog.CLIENTS), case_sensitive=False))
@click.option("--write", is_flag=True, help="Change the client's files, keeping a copy of each.")
@click.option("--remove", is_flag=True, help="Take out what --write put in.")
@option(
    "project", "-p", help="A name, * for none, or auto. Default: as the client has it, or auto."
)
@click.option("--capture", is_flag=True, help="As in `hook`.")
@click.option("--no-hooks", is_flag=True, help="Set up the server alone.")
@click.option("--no-embed", is_flag=True, help="Do not run `embed`.")
@click.option("--url", help="Use a server that runs elsewhere, with the token in MEMORY_TOKEN.")
@click.option(
    "--import/--no-import",
    "import_known",
    default=None,
    help="Import the client's notes files and transcripts, and follow Claude Code's notes files. "
    "Default: ask.",
)
@click.option(
    "--learn/--no-learn",
    default=None,
    help="Let `learn` send the client's sessions to its model once a day, in the background.",
)
@database_option
def setup(
    client: str,
    write: bool,
    remove: bool,
    project: str | None,
    capture: bool,
    no_hooks: bool,
    no_embed: bool,
    url: str | None,
    import_known: bool | None,
    learn: bool | None,
) -> None:
    """Connect a client: --write sets up the server and hooks. Otherwise it prints them.

    The client keeps the store or the server that it has, unless you name another.
    """
    if write and remove:
        raise click.UsageError("Give --write or --remove, not both.")
    if import_known is not None and not write:
        raise click.UsageError("--import and --no-import go with --write.")
    if learn is not None and not write:
        raise click.UsageError("--learn and --no-learn go with --write.")
    if url and (project or chosen_database()):
        raise click.UsageError("With --url, the server and its token decide the store and project.")
    # These imports load tomlkit, which at the top of the file would slow the start of `brief`.
    from ..clients import installed, installing, known, setup_plan

    spec, database = catalog.named(client), chosen_database()
    if not (write or remove):
        found = installed.Installation(spec)
        plan = setup_plan.Plan(found, database, project, capture, not no_hooks, url)
        for place, (advice, text) in enumerate(plan.printed()):
            output.say(advice, err=True)
            # Stdout holds the text of one file, so that it can be piped.
            output.say(f"{text}\n", err=place > 0 and not spec.add_command)
        output.say(
            "\n".join([*plan.notes, "Nothing was changed; --write does all this."]), err=True
        )
        return
    is_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    asks = write and is_terminal and import_known is None and known.find(client) is not None
    if remove:
        report = installing.uninstall(client)
    else:
        with output.progress_bar() as progress:
            report = installing.install(
                client,
                database=database,
                project=project,
                capture=capture,
                hooks=not no_hooks,
                embed=not (no_embed or asks),  # The import decides the model, so it comes first.
                url=url,
                import_known=import_known,
                learn=learn,
                progress=progress,
            )
    for path, copy in report.changes:
        verb = "Changed" if copy else "Created"
        kept = f"; the old file is kept as {copy}" if copy else ""
        output.say(f"{verb if path.exists() else 'Removed'} {path}{kept}")
    if not report.changes:
        output.say("Nothing to remove." if remove else "The client is set up already.")
    for note in report.notes:
        output.say(note)

    if report.offer:
        output.say(f"Found {report.offer}.")
        flags = {"--capture": capture, "--no-hooks": no_hooks, "--no-embed": no_embed}
        _offer_import(client, report.store, asks, flags)
    if is_terminal and report.store and learn is not False and spec.ask:
        named = "*" if report.project in (None, "auto") else report.project
        with MemoryStore(report.store, project=named) as store:
            learning.offer(store, client)


def _offer_import(client: str, path: Path | None, asks: bool, flags: dict[str, bool]) -> None:
    """Offer to import the client's notes and transcripts, or print the command that does it.

    If `asks`, the user is asked, and the memories are then embedded, which `setup` has put off
    until after the import. `flags` tells which options `setup` was given, so that the printed
    command repeats them.
    """
    from ..clients import installing, known

    if asks and click.confirm("Import them?", default=True):
        with MemoryStore(path, project="*") as store, output.progress_bar() as progress:
            said = known.bring_in(store, client, progress)
        output.say("\n".join(said))
    else:
        given = "".join(f" {flag}" for flag, is_given in flags.items() if is_given)
        output.say(f"To import them: memory-fts setup {client} --write --import{given}")
    if asks and not flags["--no-embed"]:
        with MemoryStore(path, project="*") as store, output.progress_bar() as progress:
            note = installing.enable_embeddings(store, progress)
        output.say(note)


@click.command(epilog=examples("brief", "brief --project auto --max-tokens 400"))
@project_option
@option("max_tokens", default=limits.BRIEF_TOKENS, help=f"Default: {limits.BRIEF_TOKENS}.")
@click.option("--handles", is_flag=True, help="Give short ids.")
@click.option("--rules-only", is_flag=True, help="Only pinned memories and standing rules.")
@record_options
def brief(as_json: bool, **arguments: Any) -> None:
    """Print what a session should start with: standing rules, then useful knowledge."""
    text = open_store().brief(**arguments)
    if as_json:
        output.print_json(text.splitlines())
    elif text:
        output.say(text)


@click.command(epilog=examples("projects", "projects merge shop-old shop", "projects off auto"))
@click.argument("words", nargs=-1, metavar="[merge FROM INTO | off NAME | on NAME]")
@record_options
def projects(words: tuple[str, ...], as_json: bool) -> None:
    """List the projects with their counts, join two, or turn hooks off or on in one."""
    if words and {"merge": 3, "off": 2, "on": 2}.get(words[0]) != len(words):
        raise click.UsageError("Give no arguments, or merge FROM INTO, off NAME or on NAME.")
    store = open_store(must_exist=bool(words) and words[0] != "off")
    if words:
        result, said = _change_project(store, *words)
        if as_json:
            output.print_json(result)
        else:
            output.say(said)
    elif as_json:
        output.print_json(store.projects())
    else:
        rows = (
            (p["name"], p["memories"], "off" if p["off"] else "on", p["aliases"], p["folders"])
            for p in store.projects()
        )
        columns = ("project", "memories", "hooks", "also called", "folders")
        output.table(columns, rows, empty="No projects yet.")


def _change_project(store: MemoryStore, verb: str, *names: str) -> tuple[dict[str, object], str]:
    if verb == "merge":
        moved = store.merge_projects(*names)
        return {"moved": moved}, f"Memories moved from {names[0]} to {names[1]}: {moved:,}."
    name = store.turn_project_off(*names) if verb == "off" else store.turn_project_on(*names)
    said = f"Hooks are {verb} in {name}."
    if not any(p["name"] == name and (p["memories"] or p["folders"]) for p in store.projects()):
        said += " No memory has that project yet; `memory-fts projects` lists the names."
    return {"project": name, "off": verb == "off"}, said
