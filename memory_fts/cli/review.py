"""The commands review and prune, and the interactive screen of review."""

import shutil
import sys
import textwrap
from collections import Counter

import click

from ..core.errors import MemoryFtsError
from ..core.records import date_of, handle, one_line, opening
from ..memories.provenance import Trace
from ..review import choices
from ..review.choices import KINDS, Choice, Kind
from ..review.findings import Finding
from ..store import MemoryStore
from . import output
from .common import examples, open_store, option, project_option, record_options

_SHOWN_LENGTH = 1_000
_WIDEST = 100
_SETTLED = "It was settled meanwhile."
_CHOICES: dict[str, Choice] = {"k": "keep", "s": "supersede", "p": "pin", "f": "forget"}


class Screen:
    """Takes the owner through a review's findings on a terminal, one key for each decision."""

    def __init__(self, store: MemoryStore, findings: list[Finding]) -> None:
        self._store = store
        self._findings = findings
        self._shown_ids: set[str] = set()
        self._skipped_kinds: set[Kind] = set()
        # Edited texts are kept by memory id, so that a refused edit need not be typed again.
        self._drafts: dict[str, str] = {}

    def run(self) -> None:
        counts = Counter(finding["kind"] for finding in self._findings)
        listed = ", ".join(f"{count:,} {KINDS[kind].count_label}" for kind, count in counts.items())
        output.say(f"To review: {listed}." if listed else "Nothing needs your eye.")
        passed = []
        try:
            for place, finding in enumerate(self._findings, 1):
                if self._is_due(finding):
                    self._show(finding, f"{place:,}/{len(self._findings):,}")
                    self._ask(finding)
                passed.append(finding)
            if passed:
                output.say("\nThat was all.")
        except (KeyboardInterrupt, EOFError):
            output.say("Stopped. The rest will be here next time.")
        finally:
            # A new memory counts as seen even if it was skipped.
            self._store.decide([finding for finding in passed if finding["kind"] == "new"], "keep")

    def _is_due(self, finding: Finding) -> bool:
        """Tell whether to show a finding: it must be open, and not skipped or shown already."""
        kind, memory_id = finding["kind"], finding["memories"][0]["id"]
        if kind in self._skipped_kinds or (kind == "new" and memory_id in self._shown_ids):
            return False
        return self._store.are_open([finding])[0]

    def _show(self, finding: Finding, progress: str) -> None:
        kind = finding["kind"]
        click.secho(f"\n[{progress}] {KINDS[kind].title}", bold=True)
        if kind != "new":
            _print_wrapped(finding["why"], "")
        for number, memory in enumerate(finding["memories"], 1):
            self._shown_ids.add(memory["id"])
            _print_memory(self._store.get(memory["id"]), number if KINDS[kind].size > 1 else "")
        for loss in finding.get("losses", ()):
            _print_wrapped(loss, "  ")

    def _ask(self, finding: Finding) -> None:
        """Read keys until the finding is settled or skipped. Raise EOFError to end the review."""
        first = False  # whether the keys act on the first memory of a pair
        while True:
            keys = _offer_keys(finding["kind"], first)
            while (key := click.getchar().lower()) not in keys:
                if key in ("q", ""):  # A closed terminal gives "".
                    raise EOFError
            try:
                if key in "12":
                    first = key == "1"
                elif outcome := self._act(key, finding, first):
                    click.secho(f"  {outcome}", fg="green")
                    # Pinning one of several memories leaves their finding open.
                    if key != "p" or len(finding["memories"]) == 1 or outcome == _SETTLED:
                        return
            except (MemoryFtsError, click.ClickException) as error:
                click.secho(f"  {one_line(str(error))}", fg="red")

    def _act(self, key: str, finding: Finding, first: bool) -> str | None:
        """Act on a pressed key, and return what happened, or None if nothing did."""
        kind, memory_id = finding["kind"], finding["memories"][0 if first else -1]["id"]
        if key == "a":
            self._skipped_kinds.add(kind)
            return "Passed over the rest of these."
        if key == "e":
            return self._edit(memory_id)
        if key == "x":
            output.say_each(self._store.forget(memory_id, erase=True).get("warnings", ()), "  ")
            return "Erased."
        if key not in _CHOICES:
            return "Skipped."
        if not self._store.decide([finding], _CHOICES[key], first=first).count:
            return _SETTLED
        if key == "f":
            return f"Forgotten; `memory-fts restore {one_line(handle(memory_id))}` brings it back."
        return choices.outcome(kind, _CHOICES[key], first)

    def _edit(self, memory_id: str) -> str | None:
        content = self._store.get(memory_id)["content"]
        edited = click.edit(self._drafts.get(memory_id, content))
        if not edited or edited.strip() in ("", content.strip()):
            output.say("  Unchanged.")
            return None
        self._drafts[memory_id] = edited
        return f"Corrected as {handle(self._store.update(memory_id, content=edited.strip()).id)}."


def _offer_keys(kind: Kind, first: bool) -> set[str]:
    """Print the keys that a finding accepts, and return them, without the quit key."""
    deciding = {}
    for key, choice in _CHOICES.items():
        if choice in KINDS[kind].choices:
            if choice == "forget":
                deciding["e"] = choices.numbered("edit", kind, first)
            deciding[key] = choices.label(kind, choice, first)
    if kind == "erasure":
        deciding["x"] = "erase it for good"
    moving = {"space": "skip", "a": "skip all of this kind", "q": "quit"}
    if kind == "similar":
        other = "2" if first else "1"
        moving = {other: f"act on {other}"} | moving
    click.echo()
    for offers in (deciding, moving):
        styled = (f"{click.style(f'[{key}]', fg='cyan')} {does}" for key, does in offers.items())
        click.echo("  " + "  ".join(styled))
    return {*deciding, *"a \r\n", *("12" if kind == "similar" else "")}


def _print_memory(memory: Trace, number: int | str) -> None:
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
    if sys.stdin.isatty() and sys.stdout.isatty() and not as_json:
        Screen(store, findings).run()
    else:
        output.records(findings, as_json, _finding_row, "Nothing needs your eye.")


def _finding_row(finding: Finding) -> dict[str, object]:
    return {
        "kind": finding["kind"],
        "ids": [memory["id"] for memory in finding["memories"]],
        "why": finding["why"],
        "memories": " | ".join(memory["content"] for memory in finding["memories"]),
    }


@click.command(epilog=examples("prune", "prune --apply"))
@click.option("--apply", is_flag=True, help="Hide them; each can be restored.")
@project_option
@record_options
def prune(apply: bool, project: str | None, as_json: bool) -> None:
    """List the faded, expired and useless memories."""
    found = open_store().prune(apply=apply, project=project)
    output.records(found, as_json, dict, "Nothing to prune.")
    if found and not as_json:
        outcome = "hidden; `restore` brings one back" if apply else "found; --apply hides them"
        output.say(f"{len(found):,} {outcome}.", err=not sys.stdout.isatty())
