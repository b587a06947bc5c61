"""The database of claude-mem: `~/.claude-mem/claude-mem.db`.

Its model writes an observation after nearly every tool call, so most rows only log activity. Those
become turns, which recall finds but which no session starts with and no colleague sees.
"""

from collections.abc import Iterator
from typing import Any

from ...core import credentials, limits, paths, records
from ...core.results import PRIVATE_TEXT
from ...hooks import tool_calls
from ..entries import Entry, Foreign, Record, Skipped, category_of
from ..text_files import Source
from . import other_databases, turns
from .other_databases import rows

_LASTING = ("decision", "bugfix")  # the types of observation that are more than a log
_MANUAL = "Manual memory"  # the subtitle of what someone saved on purpose
_SUMMARY_PARTS = ("investigated", "learned", "completed", "next_steps", "notes")


def read(source: Source) -> Iterator[Entry]:
    with other_databases.opened(source.path) as connection:
        for row in rows(connection, "claude_mem_observations"):
            yield from _observation(row)
        for row in rows(connection, "claude_mem_summaries"):
            yield from _summary(row)
        if "user_prompts" in other_databases.tables(connection):
            for _ in rows(connection, "claude_mem_prompts"):
                yield Skipped("prompts, which the client's own transcripts hold")


def _observation(row: dict[str, Any]) -> Iterator[Entry]:
    kind, is_manual = row.get("type"), row.get("subtitle") == _MANUAL
    facts = "\n".join(f"- {fact}" for fact in _listed(row.get("facts")))
    heading = [] if is_manual else [row.get("title"), row.get("subtitle")]
    texts = [*heading, row.get("narrative") or row.get("text"), facts]
    record: Record = {"tags": [kind, *_listed(row.get("concepts"))]}
    if is_manual:
        record = {"source_type": "explicit"}
    elif kind in _LASTING:
        # A model wrote this about one piece of work, so it is no rule even if it says "always".
        record |= {"source_type": "observation", "category": category_of(kind)}
        record["rule"] = False
    yield from _entries(f"observation {row.get('id')}", row, row.get("title"), texts, record)


def _summary(row: dict[str, Any]) -> Iterator[Entry]:
    texts = [
        f"{name.replace('_', ' ').capitalize()}: {row[name]}"
        for name in _SUMMARY_PARTS
        if row.get(name)
    ]
    where, request = f"summary {row.get('id')}", row.get("request")
    yield from _entries(where, row, request, [request, *texts], {"tags": ["session_summary"]})


def _entries(
    where: str, row: dict[str, Any], title: object, texts: list[Any], own: Record
) -> Iterator[Entry]:
    """Yield the record for a row of claude-mem, and a `Skipped` for whatever is left out.

    The record is a turn of the assistant by default. The fields in `own` override that.
    """
    whole = turns.storable(turns.text_of(texts))
    public = credentials.public(whole)
    if public != whole:
        yield Skipped(PRIVATE_TEXT)
    if (content := credentials.safe(public)) != public:
        yield Skipped("credentials, which were removed from their records")
    if not content.strip():
        yield Skipped("records without text")
        return
    # A worktree's project is named PARENT/WORKTREE, each after its folder.
    folders = str(row.get("project") or "").split("/")
    named = [
        path
        for column in ("files_modified", "files_edited", "files_read")
        for path in _listed(row.get(column))
    ]
    files = list(dict.fromkeys(_from_root(path, folders[-1]) for path in named))
    kept = [path for path in files if _is_storable(path)][: limits.LIST]
    shown = records.one_line(credentials.safe(turns.storable(tool_calls.words(title))))
    record: Record = {
        "content": content.strip(),
        "title": records.opening(shown, limits.TITLE - len("…")),
        "project": row.get("merged_into_project") or folders[0] or None,
        "created_at": row.get("created_at"),
        "files": kept,
        "source_id": f"claude-mem:{row.get('memory_session_id') or row.get('sdk_session_id')}",
    }
    if "source_type" not in own:
        record |= {"source_type": "conversation", "author": turns.ASSISTANT}
    ignored = () if kept == files else ("files outside the project's folder, or past the limit",)
    yield Foreign(where, record | own, ignored=ignored)


def _listed(column: object) -> list[str]:
    """Read a JSON list of texts. Old versions wrote a single path without the brackets."""
    return turns.texts(tool_calls.decoded(column))


def _from_root(path: str, folder: str) -> str:
    """Make an absolute path relative to the project, whose folder is known only by its name.

    For the folder `app`, `/home/me/app/src/a.py` becomes `src/a.py`.
    """
    path = paths.tidy(path)
    return (path.partition(f"/{folder}/")[2] or path) if paths.is_absolute(path) else path


def _is_storable(path: str) -> bool:
    return paths.is_inside(path) and path.isprintable() and len(path) <= limits.PATH
