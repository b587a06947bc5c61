"""Merges the other stores' files in a sync folder, and then updates this store's own files.

Each store writes every memory that it may share, so any one store's files are complete. A file
holds one page, which is a range of rows. A file is read only if its signature (size, times and
inode) changed, and written only if its page's version changed.
"""

import os
from pathlib import Path
from typing import TypedDict

from ..core.records import list_names
from ..core.results import Progress
from ..memories.validation import Rules
from ..storage.connections import plain_errors
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import folder_files
from .incoming import FolderReader
from .outgoing import Context, FolderWriter, KnownFile


class Synced(TypedDict):
    store: str  # the name of this store's folder within the shared one
    project: str | None
    imported: int  # new memories
    updated: int  # memories that were edited, voted on, forgotten or restored elsewhere
    removed: int  # memories that were erased elsewhere, and now here
    rivals: int  # corrections that lost to another store's; `review` shows the pairs
    outside: int  # lines that were left out because they are of another project
    authors: dict[str, int]  # the new memories counted by author; "" stands for none
    files_written: int
    bytes_written: int
    skipped: int  # files and lines that could not be used; the next sync tries them again
    problems: list[str]  # the reasons for the first few that were skipped
    warnings: list[str]


_MOST_NAMED = 20
_HELD_BACK = (
    "What looks like a credential was held back, in {}; `forget --erase` it, and store the rest "
    "again without it."
)
_CLEANED = (
    "This store's earlier files were rewritten to what is fit for colleagues. git's history keeps "
    "what was committed before, as may a sync tool's old versions."
)
_UNFILTERED = (
    "{} may hold chats, earlier versions or other projects, until that store syncs here with "
    "--project. If it is no longer used, delete its folder."
)
_WITH_ERASED = (
    "Erased text stays in {} until that store syncs. If it is no longer used, delete its folder."
)


def run(
    database: Database,
    folder: Path,
    project: str | None,
    allow_git: bool,
    rules: Rules,
    progress: Progress | None,
) -> Synced:
    """Sync with the owner's folder, or with a team's if `project` is given."""
    progress = progress or (lambda *_: None)
    with plain_errors(folder), folder_files.store_name(database.path) as store:
        if project:
            folder_files.refuse_other_project(database, folder, project)
        folder_files.claim(folder, store, for_team=bool(project), allow_git=allow_git)
        return _sync(Context(database, folder, store, project, rules, progress))


def _sync(context: Context) -> Synced:
    writer = FolderWriter(context)
    header = writer.header()
    reader = FolderReader(context, header, writer.line)
    # The salt begins every signature, so that a new header makes all files count as changed.
    salt = folder_files.digest(header, 6)
    listed = folder_files.listing(context.folder, reader.problems)
    signatures = {name: salt + signature for name, signature in listed.items()}
    key = {"folder": os.fsencode(context.folder.resolve()), "project": context.project}
    with context.database.read() as connection:
        rows = connection.execute(sql("syncing.known_files"), key)
        before = {os.fsdecode(name): KnownFile(*values) for name, *values in rows}
    known = {name: f for name, f in before.items() if f.signature == signatures.get(name, salt)}

    # This store's own changed files are merged too, because they are newer than the store after a
    # backup was recovered.
    changed = [name for name in signatures if name not in known]
    merged = reader.merge(changed)
    # In a team's folder, files from a sync without a project or of format 2 may hold private text.
    whole_store = {n for n in signatures if context.project and n.startswith(f"{context.store}/")}
    private = whole_store | reader.unfiltered
    for name in set(changed) - reader.read_again - private:
        known[name] = KnownFile(signatures[name])

    writer.write(known, salt)
    obsolete = whole_store | {name for name in reader.renamed if name.startswith(context.store)}
    for name in obsolete:
        (context.folder / name).unlink(missing_ok=True)
    if not merged.removed:  # After an erasure, the next sync must search every file for the text.
        with context.database.write() as connection:
            for name in before.keys() - known.keys():
                connection.execute(sql("syncing.drop_file"), {**key, "name": os.fsencode(name)})
            for name, file in known.items() - before.items():
                values = {**key, **file._asdict(), "name": os.fsencode(name)}
                connection.execute(sql("syncing.note_file"), values)

    ours = obsolete | {name for name in signatures if name.startswith(f"{writer.subfolder}/")}
    named = {
        _HELD_BACK: writer.held_back,
        _UNFILTERED: {name.partition("/")[0] for name in private - ours},
        _WITH_ERASED: {name.partition("/")[0] for name in reader.with_erased - ours},
    }
    warnings = merged.warnings + reader.warnings()
    warnings += [text.format(list_names(n, _MOST_NAMED)) for text, n in named.items() if n]
    if private & ours:
        warnings.append(_CLEANED)
    problems = [text.encode(errors="replace").decode() for text in reader.problems]
    return {
        "store": writer.subfolder,
        "project": context.project,
        "imported": merged.imported,
        "updated": merged.updated,
        "removed": merged.removed,
        "rivals": merged.rivals,
        "outside": merged.outside + reader.outside,
        "authors": {author or "": count for author, count in merged.authors.most_common()},
        "files_written": len(writer.sizes),
        "bytes_written": sum(writer.sizes),
        "skipped": len(problems),
        "problems": problems[:_MOST_NAMED],
        "warnings": warnings,
    }
