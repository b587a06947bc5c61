"""Reads the files of a sync folder, checks their lines, and merges them into the store."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

import apsw

from ..core import records, sharing
from ..core.errors import InvalidInputError
from ..core.records import COLUMNS, Memory
from ..memories import lookup, ownership
from ..memories.validation import Row
from ..projects import projects, repositories
from ..storage.sqlfiles import sql
from . import exchange, folder_files
from .exchange import BASE, FADED, FIELDS, Copy, History, Item, Record
from .folder_files import Header
from .merger import Merged, Merger
from .outgoing import Context

_BATCH_LINES = 2_000
_BATCH_BYTES = 2_000_000


class _Line(NamedTuple):
    file: str
    number: int
    record: Record


class _Edit(NamedTuple):
    """A colleague's edit of one of the owner's memories."""

    memory_id: str
    field: str
    time: int


class FolderReader:
    """Merges the changed files for one sync, and collects what the sync must report about them."""

    def __init__(
        self, context: Context, header: Header, our_line: Callable[[Record], Record | None]
    ) -> None:
        """Prepare to read a folder.

        `header` is this store's own file header, and `our_line` gives the line that this store
        would write for a memory. Lines that equal it need no merge.
        """
        self._context = context
        self._project = context.project
        self._marks = header.marks
        self._our_line = our_line
        self.problems: list[str] = []
        self.outside = 0  # the number of lines that belong to another project
        self.read_again: set[str] = set()  # files that the next sync must read even if unchanged
        self.renamed: set[str] = set()  # files that have another name for the team's project
        self.unfiltered: set[str] = set()  # a team's format 2 files, which may hold private text
        self.with_erased: set[str] = set()  # files that still hold a memory that was erased
        self._local_names: dict[str, dict[str, str]] = {}  # by file: our name for each project
        self._renamed_projects: set[str] = set()  # projects with another name on another machine
        self._changed_ids: dict[str, list[str]] = {}  # by a team's file: ids that differ from ours
        self._hidden: list[_Line] = []  # a team's lines for memories that are no longer current
        self._editors: defaultdict[_Edit, set[str | None]] = defaultdict(set)
        self._declined: set[_Edit] = set()
        self._kept_corrections: set[str] = set()  # colleagues' corrections of erased memories

    def merge(self, files: list[str]) -> Merged:
        database = self._context.database
        if not self._project:
            self._read_owners_headers(files)
        merger = Merger(database, self._context.rules, self._project, is_export=False)
        with database.long_read(snapshot=False) as connection:
            merger.run(self._batches(connection, files))
            if self._hidden:  # These lines have no text, so their memories must have arrived.
                merger.run(self._hidden_batches(connection))
        # A memory that is in another project here may be moved back, and then needs its lines.
        moved = merger.merged.moved
        self.read_again |= {f for f, ids in self._changed_ids.items() if not moved.isdisjoint(ids)}
        return merger.merged

    def warnings(self) -> list[str]:
        """List warnings about colleagues' changes: declined edits, and kept corrections.

        A colleague's correction is reported if it stays although the memory that it corrects was
        erased.
        """
        kept = [
            f"A colleague's correction of an erased memory was kept: {memory_id}."
            for memory_id in sorted(self._kept_corrections)
        ]
        declined = [
            f"{self._editor(edit) or 'A colleague'} changed `{edit.field}` of your memory "
            f"{edit.memory_id}. Your copy is unchanged; `memory-fts update` can do the same here."
            for edit in sorted(self._declined)
        ]
        return list(map(records.one_line, kept + declined))

    def _read_owners_headers(self, files: list[str]) -> None:
        """Learn the names that the owner's other machines use for the owner and for projects."""
        database, authors = self._context.database, set()
        our_name = cache(lambda name, *marks: projects.of_marks(database, name, list(marks)))
        for file in files:
            try:
                header, _ = folder_files.read(self._context.folder / file)
            except InvalidInputError:
                continue  # `_batches` reports the file.
            authors.add(_storable(header.author))
            names = {name: our_name(_storable(name), *m) for name, m in header.projects.items()}
            self._local_names[file] = names
            self._renamed_projects |= {ours for theirs, ours in names.items() if ours != theirs}
        with database.write() as connection:
            for author in authors - {""}:
                ownership.add_name(connection, author)

    def _team_names(self, connection: apsw.Connection, file: str, theirs: Header) -> dict[str, str]:
        """Map the project name in a colleague's file to the name that it should have here.

        Clones of one repository may name its project differently, and two different repositories
        may share a name.
        """
        name = _storable(theirs.project)
        if not self._project or name in ("", projects.AUTO):
            return {}
        is_same = projects.same_project(self._marks, theirs.marks)
        if name == self._project:
            return {} if is_same or not theirs.marks else {name: f"another {name}"}
        if connection.execute(sql("projects.in_use"), {"name": name}).get:
            return {}
        if not is_same and projects.resolve(self._context.database, name, None) != self._project:
            return {}
        self.renamed.add(file)
        return {name: self._project}

    def _batches(self, connection: apsw.Connection, files: list[str]) -> Iterator[list[Item]]:
        """Yield the new and changed lines of the files, in batches of bounded size."""
        batch: list[Item] = []
        size = 0
        for done, file in enumerate(files):
            self._context.progress("Reading", done, len(files))
            try:
                header, lines = folder_files.read(self._context.folder / file)
            except InvalidInputError as error:
                self._report(file, f": {error}")
                continue
            items = list(self._changed_items(connection, file, header, lines))
            if self._project:
                self._changed_ids[file] = [one.id for item in items for one in item.erased]
                self._changed_ids[file] += [item.row.id for item in items if item.row]
                if header.is_unfiltered:
                    self.unfiltered.add(file)
            batch += items
            size += sum(map(len, lines)) if items else 0
            if len(batch) >= _BATCH_LINES or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _report(self, file: str, problem: str) -> None:
        self.problems.append(file + problem)
        self.read_again.add(file)

    def _changed_items(
        self, connection: apsw.Connection, file: str, header: Header, texts: list[bytes]
    ) -> Iterator[Item]:
        """Check and yield a file's lines that differ from what this store would write itself."""
        names = self._local_names.get(file) or self._team_names(connection, file, header)
        lines = []
        for number, text in enumerate(texts, 2):
            try:
                lines.append(_Line(file, number, _rename_projects(folder_files.parse(text), names)))
            except InvalidInputError as error:
                self._report(file, f", line {number}: {error}")
        with_text = _ids(line for line in lines if "content" in line.record)
        bindings = {"ids": with_text, "project": self._project}
        if connection.execute(sql("syncing.any_erased"), bindings).get:
            self.with_erased.add(file)
            self.read_again.add(file)
        stored = _stored(connection, lines)
        is_colleagues = self._is_colleagues(file)
        has_votes = not self._project or header.is_unfiltered
        for line in lines:
            record = line.record
            ours = stored.get(str(record.get("id")))
            if self._project and "id" in record and record.get("project") != self._project:
                self.outside += 1
            elif self._project and isinstance(record.get("id"), str) and "content" not in record:
                self._hidden.append(line)
            elif ours and record == self._our_line(ours):
                continue
            elif item := self._check(line, ours, has_votes):
                if is_colleagues and ours and not ours["received"]:
                    item = self._attribute_edits(item, exchange.as_copy(ours), header.author)
                yield item

    def _is_colleagues(self, file: str) -> bool:
        return bool(self._project) and not file.startswith(self._context.store)

    def _check(self, line: _Line, ours: Record | None, has_votes: bool) -> Item | None:
        """Validate a line of a sync file and prepare it for merging, or report it and return None.

        A colleague's line is marked as `received`. A memory that we already have stays in its
        project if the other store only names that project differently, and keeps its votes if the
        file carries none.
        """
        try:
            if not (item := exchange.check(line.record, self._context.rules)):
                raise InvalidInputError("it is not a memory as a store writes it.")
        except InvalidInputError as error:
            self._report(line.file, f", line {line.number}: {error}")
            return None
        row, history, erased = item
        if self._is_colleagues(line.file):
            erased = [tombstone._replace(received=True) for tombstone in erased]
        if row and (self._is_colleagues(line.file) or (self._project and ours)):
            row = row._replace(received=True)
        if row and ours:
            history, our_history = history or History(), exchange.as_copy(ours).history
            # A project's name on another machine must not move a memory that we already have.
            was_moved = history.edited.get("project", 0) != our_history.edited.get("project", 0)
            if not was_moved and self._renamed_projects & {row.project, ours["project"]}:
                row = row._replace(project=ours["project"])
            if not has_votes:  # A team's file has only the counts, which may include our votes.
                history = history._replace(votes=our_history.votes)
        return Item(row, history, erased)

    def _attribute_edits(self, item: Item, ours: Copy, editor: str | None) -> Item:
        """Adjust an incoming memory so that a colleague's edits do not look like the owner's.

        If the colleague changed the text, they become its author. Otherwise their edits to the
        fields that only the owner may change are discarded.
        """
        row, history, erased = item
        if not row or not history:
            return item
        if not exchange.is_same_memory(ours.id, row.created_at, ours.row.created_at):
            return item
        times, our_times = dict(history.edited), ours.history.edited
        edits = {
            field: _Edit(ours.id, field, times[field])
            for field in times.keys() & FIELDS.keys()
            if times[field] > our_times.get(field, 0)
            and _values(row, field) != _values(ours.row, field)
        }
        for edit in edits.values():
            self._editors[edit].add(_storable(editor) or None)
        if "content" in edits:
            # Several files may carry this edit. The author that each one gives it gets a later edit
            # time, so that it replaces the author from the file before.
            latest = max(times["content"], times.get("author", 0), our_times.get("author", 0))
            times["author"] = latest + len(self._editors[edits["content"]])
            row = row._replace(author=self._editor(edits["content"]))
        else:
            for field in edits.keys() & sharing.owners_fields(ours.row.rule or ours.row.pinned):
                self._declined.add(edits[field])
                row = row._replace(**_values(ours.row, field))
                del times[field]
                if field in our_times:
                    times[field] = our_times[field]
        return Item(row, history._replace(edited=times), erased)

    def _editor(self, edit: _Edit) -> str | None:
        """Return who made an edit, or None if that is unclear as several people's files have it."""
        editors = self._editors[edit]
        return next(iter(editors)) if len(editors) == 1 else None

    def _hidden_batches(self, connection: apsw.Connection) -> Iterator[list[Item]]:
        """Yield the changes that hide our copies of the memories that colleagues have hidden.

        A team's file has no text for a hidden memory, so the change is built from our own copy.
        """
        stored = _stored(connection, self._hidden)
        successors = {record["id"]: record.get("superseded_by") for *_, record in self._hidden}
        items = []
        for line in self._hidden:
            theirs = line.record
            ours = stored.get(theirs["id"])
            if not ours or not exchange.is_same_memory(
                ours["id"], theirs.get("created_at"), ours["created_at"]
            ):
                self.read_again.add(line.file)  # The memory may arrive later.
                self._note_kept_correction(connection, theirs)
            elif (
                _is_owners_rule(ours)
                and self._is_colleagues(line.file)
                and not theirs.get("active")
            ):
                self._declined.add(_Edit(ours["id"], "active", 0))
            elif theirs != self._our_line(ours):
                theirs["superseded_by"] = _successor(connection, ours, theirs, successors)
                changed = line._replace(record=_with_status(ours, theirs))
                if item := self._check(changed, ours, has_votes=False):
                    items.append(item)
        for start in range(0, len(items), _BATCH_LINES):
            yield items[start : start + _BATCH_LINES]

    def _note_kept_correction(self, connection: apsw.Connection, hidden: Record) -> None:
        bindings = {"id": _storable(hidden["id"]), "within": self._project}
        if connection.execute(sql("memories.was_erased"), bindings).get:
            later = lookup.find(connection, _storable(str(hidden.get("superseded_by"))))
            if later and later.received:
                self._kept_corrections.add(later.id)


def _is_owners_rule(record: Record) -> bool:
    memory = Memory(**{name: record[name] for name in COLUMNS})
    return memory.active and memory.is_protected and not memory.received


def _values(row: Row, field: str) -> Record:
    return {column: getattr(row, column) for column in FIELDS[field]}


def _storable(text: str | None) -> str:
    return repositories.storable(text or "")


def _ids(lines: Iterable[_Line]) -> str:
    """Return the memory ids in these unvalidated lines as a JSON array, skipping non-strings."""
    return json.dumps([record["id"] for *_, record in lines if isinstance(record.get("id"), str)])


def _stored(connection: apsw.Connection, lines: list[_Line]) -> dict[str, Record]:
    found = exchange.select_records(connection, "ids", {"ids": _ids(lines)})
    return {record["id"]: record for record in found}


def _rename_projects(record: Record, names: dict[str, str]) -> Record:
    erased = record.get("erased")
    for entry in [record, *(erased if isinstance(erased, list) else ())]:
        if isinstance(entry, dict) and str(entry.get("project")) in names:
            entry["project"] = names[str(entry["project"])]
    return record


def _successor(
    connection: apsw.Connection, ours: Record, theirs: Record, successors: dict[str, object]
) -> object:
    """Return the id of the version that replaced a memory which a colleague's file hides.

    Versions that this store never received are skipped, by following the chain in `successors`.
    """
    later, passed = theirs.get("superseded_by"), set()
    while isinstance(later, str) and later not in passed and not lookup.find(connection, later):
        passed.add(later)
        later = successors.get(later) or later
    our_versions = lookup.select(connection, "later_versions", id=ours["id"])
    return ours["superseded_by"] if later in [memory.id for memory in our_versions] else later


def _with_status(ours: Record, theirs: Record) -> Record:
    """Return our copy of the memory with the other store's status, ready to be merged."""
    status = {key: theirs.get(key) for key in sharing.STATUS}
    times = theirs.get("edited", {})
    if isinstance(times, dict):  # Anything else is left for `exchange.check` to refuse.
        replaced = (BASE, FADED, *sharing.STATUS)
        times = {key: t for key, t in ours.get("edited", {}).items() if key not in replaced} | times
    return ours | status | {"rivals": theirs.get("rivals", {}), "feedback": [], "edited": times}
