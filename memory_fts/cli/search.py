"""Commands that find and list: recall, list, sessions and activity."""

import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import click

from ..core.records import Hit, handle, opening, rounded
from ..replies import budget
from ..replies.formats import session_of
from ..text.excerpts import spans
from . import common, output
from .common import examples, open_store, option, project_option, record_options

_MOST_FILES = 5  # listed for each session

_filter_options = common.together(
    option("category", "-c", help="Only this category."),
    option("tags", "--tag", "-t", help="Only with any of these tags."),
    project_option,
    option("author", help="Only by this author."),
    option("source", help="Only if the source_id begins with this text."),
    option("min_confidence", help="Only from this confidence up."),
    option("min_trust", help="Only from this source trust up."),
    option("since", help="Only created from this ISO time on."),
    option("until", help="Only created up to this ISO time."),
)


@click.command(
    epilog=examples(
        "recall why does the deploy hang",
        "recall --category lesson --limit 5",
        "recall --explain -- --no-verify",
        "recall - < traceback.txt",
    )
)
@click.argument("query", nargs=-1)
@_filter_options
@option("limit", "-n", default=10, help="At most this many. Default: 10.")
@option("max_tokens", help="Cut the results to this many tokens.")
@option("min_match", help="Only from this certainty of a match up, from 0 to 1.")
@click.option("--explain", is_flag=True, help="Show the parts of each score.")
@click.option("--reinforce", is_flag=True, help="Count this as a use, as an agent's recall does.")
@record_options
def recall(query: tuple[str, ...], explain: bool, as_json: bool, **arguments: Any) -> None:
    """Search the memories; with no query, show those of the highest weight."""
    text = common.text_argument(" ".join(query))
    hits = open_store().recall(text, **arguments)
    reasons = [_reasons(hit) if explain else {} for hit in hits]
    if as_json:
        found = budget.reply(hits, arguments["max_tokens"])
        output.print_json([record | reason for record, reason in zip(found, reasons, strict=True)])
        return
    rows = [
        (
            hit.id,
            f"{hit.relevance_score:.3g}",
            *_reason_cells(reason),
            hit.category,
            _content_cell(hit, text),
        )
        for hit, reason in zip(hits, reasons, strict=True)
    ]
    why = [""] * len(_reason_cells(reasons[0])) if hits else []
    headings = ("id", "score", *why, "category", "content")
    output.table(headings, rows, highlight=partial(spans, text), empty="No memory matches.")


def _reasons(hit: Hit) -> dict[str, float | None]:
    """Return the parts of a hit's score, for --explain."""
    parts = {name: vars(hit)[name] for name in ("text_score", "weight", "similarity", "match")}
    return {name: value and rounded(value) for name, value in parts.items()}


def _reason_cells(reasons: dict[str, float | None]) -> list[str]:
    """Format --explain as two cells: the scores that depend on the query, and the weight."""
    shown = {
        name: f"{name.split('_')[0]} {value:.3g}"
        for name, value in reasons.items()
        if value is not None
    }
    weight = shown.pop("weight", "")
    return list(filter(None, [", ".join(shown.values()), weight]))


def _content_cell(hit: Hit, query: str) -> str:
    """Return a hit's text for the table of search results.

    On a terminal, add who said it and the answer (for a conversation's turn), and any warning that
    it is out of date. A pipe gets the bare text.
    """
    if not sys.stdout.isatty():
        return hit.content
    hit = budget.with_excerpts(hit, query)
    speaker = f"{hit.author}, {hit.created_at[:10]}, {session_of(hit)}: " if hit.is_turn else ""
    answer = hit.answer and hit.answer.content
    more = {"answer": answer, "newer": hit.newer, "stale": ", ".join(hit.stale)}
    return speaker + hit.content + "".join(f" [{n}: {text}]" for n, text in more.items() if text)


@click.command(
    "list", epilog=examples("list", "list --source codex:", "list --all --since 2026-12-01 --json")
)
@_filter_options
@option("limit", "-n", field="count", default=20, help="At most this many. Default: 20.")
@click.option("--all", "hidden", is_flag=True, help="Forgotten and superseded ones too.")
@record_options
def list_memories(as_json: bool, **arguments: Any) -> None:
    """List the latest memories."""
    memories = [vars(memory) for memory in open_store().newest(**arguments)]
    output.records(memories, as_json, _memory_row, "No memories yet.")


def _memory_row(memory: Mapping[str, Any]) -> dict[str, str]:
    return {
        "id": memory["id"],
        "created": memory["created_at"][:10],
        "category": memory["category"] + ("" if memory["active"] else " (hidden)"),
        "content": memory["content"],
    }


@click.command(epilog=examples("sessions --since 2026-12-01", "sessions --file relay.go --json"))
@option("since", help="Only those that were active from this ISO time on.")
@click.option("--file", metavar="PATH", help="Only those that edited this file; its name will do.")
@project_option
@option("limit", "-n", field="count", help="At most this many.")
@record_options
def sessions(as_json: bool, **arguments: Any) -> None:
    """List imported sessions, the latest first, with their first request and edited files."""
    found = open_store().sessions(**arguments)
    output.records(found, as_json, _session_row, "No such session has been imported.")


def _session_row(session: Mapping[str, Any]) -> dict[str, str]:
    files = ", ".join(session["files"][:_MOST_FILES])
    if more := session["files"][_MOST_FILES:]:
        files += f" and {len(more):,} more"
    return {
        "date": session["started_at"][:16] + "Z",
        "client": session["client"],
        "first request": opening(session["first_request"]),
        "files edited": files,
        "id": session["source_id"],
    }


@click.command(epilog=examples("activity", "activity --since 2026-12-01 --json"))
@option("session", field="id", help="Only in this session.")
@project_option
@option("since", help="Only from this ISO time on.")
@option("memory_id", help="Only of this memory.")
@option("limit", "-n", field="count", help="At most this many.")
@record_options
def activity(as_json: bool, **arguments: Any) -> None:
    """List the notes that hooks gave in the last 30 days, and what agents used or opened."""
    notes = open_store().activity(**arguments)
    output.records(notes, as_json, _note_row, "Hooks have given no such note.")


def _note_row(note: Mapping[str, Any]) -> dict[str, str]:
    return {
        "time": note["time"][:16] + "Z",
        "memory": handle(note["memory_id"]),
        "event": note["event"],
        "match": note["match"] and f"{note['match']:.2f}",
        "outcome": note["outcome"],
        "event's text": note["trigger"],
    }
