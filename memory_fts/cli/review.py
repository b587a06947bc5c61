"""The commands review and prune, and the interactive screen of review."""

import shutil
import sys
import textwrap
from collections import Counter

import click

from ..core.errors import MemoryFtsError, NotFoundError
from ..core.records import date_of, handle, one_line, opening
from ..memories.provenance import Trace
from ..review import choices
from ..review.choices import KINDS, Choice
from ..review.findings import Finding
from ..store import MemoryStore
from . import output
from .common import (
    examples,
    open_store,
    option,
    project_option,
    record_options,
)

_SHOWN_LENGTH = 1_000
_WIDEST = 100
_CHOICES: dict[str, Choice] = {"k": "keep", "s": "supersede", "p": "pin", "f": "forget"}


class _Quit(Exception):
    pass


class Screen:
    """Takes the owner through a review's findings on a terminal, one key for each decision."""

    def __init__(self, store: MemoryStore, findings: list[Finding]) -> None:
        self._store = store
        self._findings = findings
        self._seen: set[str] = set()
        self._skipped_kinds: set[str] = set()
        # Edited texts are kept by memory id, so that a refused edit need not be typed again.
        self._drafts: dict[str, str] = {}

    def run(self) -> None:
        counts = Counter(finding["kind"] for finding in self._findings)
        listed = ", ".join(f"{count:,} {KINDS[kind].counted}" for kind, count in counts.items())
        output.say(f"To review: {listed}." if listed else "Nothing needs your eye.")
        last_new: dict[str | None, Finding] = {}
        try:
            for place, finding in enumerate(self._findings, 1):
                self._go_through(finding, f"{place:,}/{len(self._findings):,}")
                if finding["kind"] == "new":
                    last_new[finding["memories"][0].get("project")] = finding
        except (_Quit, KeyboardInterrupt, EOFError):
            output.say("Stopped. The rest will be here next time.")
        else:
            if self._findings:
                output.say("\nThat was all.")
        finally:
            for finding in last_new.values():
                if self._traces(finding):
                    self._store.keep(finding)

    def _traces(self, finding: Finding) -> list[Trace]:
        try:
            return [self._store.get(memory["id"]) for memory in finding["memories"]]
        except NotFoundError:  # The memory was erased meanwhile.
            return []

    def _go_through(self, finding: Finding, progress: str) -> None:
        kind, ids = finding["kind"], [memory["id"] for memory in finding["memories"]]
        if kind in self._skipped_kinds or (kind == "new" and ids[0] in self._seen):
            return
        # An earlier decision may have settled this finding.
        if not (self._store.are_open([finding])[0] and (traces := self._traces(finding))):
            return
        self._seen.update(ids)
        click.secho(f"\n[{progress}] {KINDS[kind].title}", bold=True)
        if kind != "new":
            _print_wrapped(finding["why"], "")
        for number, trace in enumerate(traces, 1):
            _show(trace, f"{number}" if len(traces) > 1 else "")
        for loss in finding.get("losses", ()):
            _print_wrapped(loss, "  ")
        chosen = len(traces) - 1
        while True:
            keys = _offer_keys(finding, chosen)
            while (key := click.getchar().lower()) not in keys:
                if not key:  # The terminal was closed.
                    raise _Quit
            if key in "12":
                chosen = int(key) - 1
                continue
            try:
                if outcome := self._act(key, finding, traces, chosen):
                    click.secho(f"  {outcome}", fg="green")
                    return
            except (MemoryFtsError, click.ClickException) as error:
                click.secho(f"  {one_line(str(error))}", fg="red")

    def _act(self, key: str, finding: Finding, traces: list[Trace], chosen: int) -> str | None:
        """Act on a pressed key. Return a message to go on to the next finding, or None to stay."""
        store, kind, memory = self._store, finding["kind"], traces[chosen]
        name = one_line(handle(memory["id"]))
        match key:
            case "q":
                raise _Quit
            case "a":
                self._skipped_kinds.add(kind)
                return "Passed over the rest of these."
            case "e":
                return self._edit(memory)
            case "x":
                for warning in store.forget(memory["id"], erase=True).get("warnings", ()):
                    output.say(f"  {warning}")
                return "Erased."
        if not (choice := _CHOICES.get(key)):
            return "Skipped."
        count = len(traces)
        if not store.decide([finding], choice, first=chosen < count - 1).count:
            return "It was settled meanwhile."
        if choice == "forget":
            return f"Forgotten; `memory-fts restore {name}` brings it back."
        outcome = choices.outcome(kind, choice, chosen, count)
        if choices.settles(choice, count):
            return outcome
        click.secho(f"  {outcome}", fg="green")
        return None

    def _edit(self, memory: Trace) -> str | None:
        edited = click.edit(self._drafts.get(memory["id"], memory["content"]))
        if not edited or edited.strip() in ("", memory["content"].strip()):
            output.say("  Unchanged.")
            return None
        self._drafts[memory["id"]] = edited
        return (
            f"Corrected as {handle(self._store.update(memory['id'], content=edited.strip()).id)}."
        )


def _offer_keys(finding: Finding, chosen: int) -> set[str]:
    """Print the keys that apply to a finding, and return them."""
    kind, count = finding["kind"], len(finding["memories"])
    rules, deciding = KINDS[kind], {}
    for key, choice in _CHOICES.items():
        if choice in rules.choices:
            if choice == "forget":
                deciding["e"] = f"edit {chosen + 1}" if count > 1 else "edit"
            deciding[key] = choices.offer(kind, choice, chosen, count)
    if rules.erasable:
        deciding["x"] = "erase it for good"
    moving = {"space": "skip", "a": "skip all of this kind", "q": "quit"}
    if rules.either:
        moving = {str(2 - chosen): f"act on {2 - chosen}"} | moving
    click.echo()
    for offers in (deciding, moving):
        styled = (f"{click.style(f'[{key}]', fg='cyan')} {does}" for key, does in offers.items())
        click.echo("  " + "  ".join(styled))
    return {*deciding, *"aq \r\n", *("12" if rules.either else "")}


def _show(memory: Trace, number: str) -> None:
    facts = (
        *(date_of(memory["created_at"]), handle(memory["id"]), memory["category"]),
        memory["project"],
        memory["author"] and f"by {memory['author']}",
        "pinned" if memory["pinned"] else None,
        None if memory["status"] == "current" else memory["status"],
    )
    heading = click.style("  ".join(one_line(fact) for fact in facts if fact), dim=True)
    click.echo(f"\n  {click.style(f'{number:<2}', bold=True)}{heading}")
    _print_wrapped(opening(memory["content"], _SHOWN_LENGTH), "    ")


def _print_wrapped(text: str, indent: str) -> None:
    width = max(min(shutil.get_terminal_size().columns, _WIDEST) - len(indent) - 1, 20)
    for line in textwrap.wrap(one_line(text), width):
        click.echo(indent + line)


@click.command(epilog=examples("review", "review --project shop --limit 20", "review --json"))
@project_option
@option("limit", field="count", help="At most this many findings.")
@record_options
def review(project: str | None, limit: int | None, as_json: bool) -> None:
    """Go through contradictions, repeats and what is new.

    On a terminal, one key decides each finding. With --json or in a pipe it only lists them.
    """
    store = open_store(must_exist=True)
    findings = store.review(project=project, limit=limit)
    if as_json:
        output.print_json(findings)
    elif sys.stdin.isatty() and sys.stdout.isatty():
        Screen(store, findings).run()
    else:
        rows = (
            (
                finding["kind"],
                [memory["id"] for memory in finding["memories"]],
                finding["why"],
                " | ".join(memory["content"] for memory in finding["memories"]),
            )
            for finding in findings
        )
        output.table(("kind", "ids", "why", "memories"), rows, empty="Nothing needs your eye.")


@click.command(epilog=examples("prune", "prune --apply"))
@click.option("--apply", is_flag=True, help="Hide them; each can be restored.")
@project_option
@record_options
def prune(apply: bool, project: str | None, as_json: bool) -> None:
    """List the faded, expired and useless memories."""
    found = open_store().prune(apply=apply, project=project)
    if as_json:
        output.print_json(found)
        return
    headings = ("id", "reason", "weight", "content")
    output.table(headings, (list(row.values()) for row in found), empty="Nothing to prune.")
    if found:
        outcome = "hidden; `restore` brings one back" if apply else "found; --apply hides them"
        output.say(f"{len(found):,} {outcome}.", err=not sys.stdout.isatty())
