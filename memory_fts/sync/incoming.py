"""Turns the files of a sync folder into checked lines for a merge."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import apsw

from ..core import records, sharing
from ..core.errors import InvalidInputError
from ..core.records import COLUMNS, Memory
from ..core.results import Progress
from ..memories import lookup
from ..memories.validation import Row, Rules
from ..projects import projects, repositories
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import page_files
from .merge import exchange, stored_copies
from .merge.exchange import BASE, FADED, FIELDS, Copy, Item, Past, Record
from .outgoing import Outgoing
from .page_files import Share

Line = tuple[str, int, Record]  # the file's name, the line's number, and what it says

_BATCH_LINES = 2_000
_BATCH_BYTES = 2_000_000


class FolderReader:
    """Reads the changed files for one sync, and collects what the sync must report about them."""

    def __init__(
        self, database: Database, folder: Path, store: str, share: Share, rules: Rules,
        outgoing: Outgoing, problems: list[str],
    ) -> None:  # fmt: skip
        self._resolve_project = cache(lambda name: projects.resolve(database, name, None))
        self._folder = folder
        self._store = store
        self._share = share
        self._rules = rules
        self._outgoing = outgoing
        self._problems = problems
        self._database = database
        self._renamed_projects: set[str] = set()  # projects with another name on another machine
        self._hidden: list[Line] = []  # a team's lines for memories that are no longer current
        # The files that need not be read again, each with the ids that differed from ours.
        self.taken: dict[str, list[str]] = {}
        self.renamed: list[str] = []  # the files that have another name for the project
        self.unfiltered: set[str] = set()  # format 2 files, which may hold private memories
        self.with_erased: set[str] = set()  # the files that still hold a memory that was erased
        self.outside = 0
        self._editors: dict[tuple[str, str, int], set[str | None]] = {}  # by id, field and time
        self._kept_corrections: set[str] = set()  # colleagues' corrections of erased memories
        self._declined: set[tuple[str, str, int]] = set()

    def warnings(self) -> list[str]:
        """Name colleagues' edits that were not taken, and corrections that outlive an erasure."""
        kept = [
            records.one_line(f"A colleague's correction of an erased memory was kept: {name}.")
            for name in sorted(self._kept_corrections)
        ]
        return kept + [
            records.one_line(
                f"{self._editor(edit) or 'A colleague'} changed `{edit[1]}` of your memory "
                f"{edit[0]}. Your copy is unchanged; `memory-fts update` can do the same here."
            )
            for edit in sorted(self._declined)
        ]

    def learn_owner(self, names: list[str]) -> dict[str, dict[str, str]]:
        """Record the author names that the owner uses on other machines, which the merge needs.

        Returns, for each file, what this store calls each of its projects.
        """
        local, authors = {}, set()
        of_marks = cache(lambda name, marks: projects.of_marks(self._database, name, list(marks)))
        for name in names:
            try:
                share, _ = page_files.read(self._folder / name)
            except InvalidInputError:
                continue  # `batches` reports it
            authors.add(_storable(share.author))
            local[name] = {p: of_marks(_storable(p), tuple(m)) for p, m in share.projects.items()}
            self._renamed_projects |= {
                ours for theirs, ours in local[name].items() if ours != theirs
            }
        with self._database.write() as connection:
            connection.executemany(sql("ownership.add_name"), [(a,) for a in authors - {""}])
        return local

    def batches(
        self,
        connection: apsw.Connection,
        names: list[str],
        local_projects: dict[str, dict[str, str]],
        progress: Progress,
    ) -> Iterator[list[Item]]:
        """Yield the new and changed lines of the named files, in batches of bounded size."""
        batch: list[Item] = []
        size = 0
        for done, name in enumerate(names):
            progress("Reading", done, len(names))
            try:
                share, lines = page_files.read(self._folder / name)
            except InvalidInputError as error:
                self._problems.append(f"{name}: {error}")
                continue
            if share.is_unfiltered:
                self.unfiltered.add(name)
            self.taken[name] = []
            renames = local_projects.get(name) or self._team_renames(connection, name, share)
            found = [
                (name, number, _renamed(r, renames)) for number, r in self._parsed(name, lines)
            ]
            items = list(self._changed_items(connection, share, found))
            if name in self.taken and self._share.project:
                self.taken[name] = _ids(items)
            batch += items
            size += sum(map(len, lines)) if items else 0
            if len(batch) >= _BATCH_LINES or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def hidden_batches(self, connection: apsw.Connection) -> Iterator[list[Item]]:
        """Yield the lines of hidden memories. They have no text, so merge them after `batches`."""
        ours = _stored(connection, (record for *_, record in self._hidden))
        successors = {record["id"]: record.get("superseded_by") for *_, record in self._hidden}
        items = []
        for name, number, record in self._hidden:
            held = ours.get(record["id"])
            if not held or not exchange.is_same_memory(
                held["id"], record.get("created_at"), held["created_at"]
            ):
                self.taken.pop(name, None)  # read it again: the memory may arrive later
                self._record_kept_correction(connection, record)
            elif self._is_owners_rule(held) and not (
                name.startswith(self._store) or record.get("active")
            ):
                self._declined.add(edit := (held["id"], "active", 0))
                self._editors[edit] = {None}
            elif record != self._outgoing.line(held):
                record["superseded_by"] = _successor(connection, held, record, successors)
                items += self._checked((name, number, _with_status(held, record)), held, True)
        yield from (items[n : n + _BATCH_LINES] for n in range(0, len(items), _BATCH_LINES))

    def _is_owners_rule(self, held: Record) -> bool:
        memory = Memory(**{name: held[name] for name in COLUMNS})
        return memory.active and memory.is_protected and not memory.received

    def _record_kept_correction(self, connection: apsw.Connection, hidden: Record) -> None:
        which = {"id": _storable(hidden["id"]), "within": self._share.project}
        if connection.execute(sql("memories.was_erased"), which).get:
            later = lookup.find(connection, _storable(str(hidden.get("superseded_by"))))
            if later and later.received:
                self._kept_corrections.add(later.id)

    def _report_bad_line(self, name: str, number: int, error: InvalidInputError) -> None:
        self._problems.append(f"{name}, line {number}: {error}")
        self.taken.pop(name, None)

    def _parsed(self, name: str, lines: list[bytes]) -> Iterator[tuple[int, Record]]:
        for number, line in enumerate(lines, 2):
            try:
                yield number, page_files.parse(line)
            except InvalidInputError as error:
                self._report_bad_line(name, number, error)

    def _team_renames(
        self, connection: apsw.Connection, file: str, theirs: Share
    ) -> dict[str, str]:
        """Map the project name in a colleague's file to the name that it should have here.

        Clones of one repository may name its project differently, and two different repositories
        may share a name.
        """
        ours, name = self._share, _storable(theirs.project)
        if not ours.project or name in ("", projects.AUTO):
            return {}
        is_same = projects.same_project(ours.marks, theirs.marks)
        if name == ours.project:
            return {} if is_same or not theirs.marks else {name: f"another {name}"}
        if connection.execute(sql("projects.in_use"), {"name": name}).get:
            return {}
        if not is_same and self._resolve_project(name) != ours.project:
            return {}
        self.renamed.append(file)
        return {name: ours.project}

    def _changed_items(
        self, connection: apsw.Connection, share: Share, found: list[Line]
    ) -> Iterator[Item]:
        """Check and yield the lines that differ from what this store would write itself."""
        ours = _stored(connection, (record for *_, record in found))
        project = self._share.project
        asked = {"ids": _id_list(r for *_, r in found if "content" in r), "project": project}
        if found and connection.execute(sql("syncing.any_erased"), asked).get:
            self.with_erased.add(found[0][0])
        for line in found:
            record = line[2]
            held = ours.get(str(record.get("id")))
            if project and "id" in record and record.get("project") != project:
                self.outside += 1
            elif project and isinstance(record.get("id"), str) and "content" not in record:
                self._hidden.append(line)
            elif not held or record != self._outgoing.line(held):
                items = self._checked(line, held, bool(project) and not share.is_unfiltered)
                is_colleagues = project and not line[0].startswith(self._store)
                if is_colleagues and held and not held["received"]:
                    mine = exchange.stored_copy(held)
                    items = [self._attribute_edits(item, mine, share) for item in items]
                yield from items

    def _attribute_edits(self, item: Item, mine: Copy, share: Share) -> Item:
        """Keep a colleague's edits of the owner's memory from passing for the owner's own.

        A changed text gets its editor as the author. If the text is unchanged, edits to the fields
        that only the owner may change are declined.
        """
        row, past, erased = item
        if not (
            row and past and exchange.is_same_memory(mine.id, row.created_at, mine.row.created_at)
        ):
            return item
        edited = dict(past.edited)
        later = {
            field: (mine.id, field, edited[field])
            for field, columns in FIELDS.items()
            if edited.get(field, 0) > mine.past.edited.get(field, 0)
            and _values(row, columns) != _values(mine.row, columns)
        }
        for edit in later.values():
            self._editors.setdefault(edit, set()).add(_storable(share.author) or None)
        if "content" in later:
            edit = later["content"]
            # Several files may carry this edit. The author that each one gives it gets a later edit
            # time, so that it replaces the author from the file before.
            times = (edited["content"], edited.get("author", 0), mine.past.edited.get("author", 0))
            edited["author"] = max(times) + len(self._editors[edit])
            return Item(
                row._replace(author=self._editor(edit)), past._replace(edited=edited), erased
            )
        kept = sharing.owners_fields(mine.row.rule or mine.row.pinned)
        for field in later.keys() & kept:
            self._declined.add(later[field])
            row = row._replace(**_values(mine.row, FIELDS[field]))
            del edited[field]
            if field in mine.past.edited:
                edited[field] = mine.past.edited[field]
        return Item(row, past._replace(edited=edited), erased)

    def _editor(self, edit: tuple[str, str, int]) -> str | None:
        """Return who made an edit, or None if it came from several people's stores."""
        first, *others = self._editors[edit]
        return None if others else first

    def _checked(self, line: Line, held: Record | None, lacks_votes: bool) -> list[Item]:
        name, number, record = line
        try:
            if not (item := exchange.check(record, self._rules)):
                raise InvalidInputError("it is not a memory as a store writes it.")
        except InvalidInputError as error:
            self._report_bad_line(name, number, error)
            return []
        row, past, erased = item
        if self._share.project:
            is_ours = name.startswith(self._store)
            erased = [one._replace(received=one.received or not is_ours) for one in erased]
            row = row and row._replace(received=row.received or not is_ours or bool(held))
        if row and held:
            mine = exchange.stored_copy(held).past
            past = past or Past()
            # A project's name on another machine must not move a memory that we already have.
            is_renamed = (
                row.project in self._renamed_projects or held["project"] in self._renamed_projects
            )
            if past.edited.get("project", 0) == mine.edited.get("project", 0) and is_renamed:
                row = row._replace(project=held["project"])
            if lacks_votes:  # a team's file has only counts, which may include our votes
                past = past._replace(votes=mine.votes)
        return [Item(row, past, erased)]


def _values(row: Row, columns: Iterable[str]) -> Record:
    return {column: getattr(row, column) for column in columns}


def _storable(text: str | None) -> str:
    return repositories.storable(text or "")


def _id_list(found: Iterable[Record]) -> str:
    return json.dumps([record["id"] for record in found if isinstance(record.get("id"), str)])


def _stored(connection: apsw.Connection, found: Iterable[Record]) -> dict[str, Record]:
    stored = stored_copies.select(connection, "ids", {"ids": _id_list(found)})
    return {record["id"]: record for record in stored}


def _renamed(record: Record, names: dict[str, str]) -> Record:
    erased = record.get("erased")
    for entry in [record, *(erased if isinstance(erased, list) else ())]:
        if isinstance(entry, dict) and str(entry.get("project")) in names:
            entry["project"] = names[str(entry["project"])]
    return record


def _successor(
    connection: apsw.Connection, held: Record, theirs: Record, successors: dict[str, object]
) -> object:
    """Return the id that superseded the memory, skipping versions that never arrived here."""
    later, passed = theirs.get("superseded_by"), set()
    while isinstance(later, str) and later not in passed and not lookup.find(connection, later):
        passed.add(later)
        later = successors.get(later) or later
    ours = lookup.select(connection, "later_versions", id=held["id"])
    return held["superseded_by"] if later in [memory.id for memory in ours] else later


def _with_status(held: Record, theirs: Record) -> Record:
    """Return our copy of the memory with the other store's status, ready to be merged."""
    status = {key: theirs.get(key) for key in sharing.STATUS} | {"rivals": theirs.get("rivals", {})}
    kept = {
        k: v for k, v in held.get("edited", {}).items() if k not in (BASE, FADED, *sharing.STATUS)
    }
    edited = theirs.get("edited", {})
    past: Record = {"feedback": [], "edited": kept | edited if isinstance(edited, dict) else edited}
    return held | status | past


def _ids(items: list[Item]) -> list[str]:
    erased = [tombstone.id for item in items for tombstone in item.erased]
    return erased + [item.row.id or "" for item in items if item.row]
