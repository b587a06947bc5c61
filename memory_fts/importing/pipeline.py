"""Imports in two passes: check every record, then write them in short transactions.

As a result, a bad file writes nothing, other processes can write between the transactions, and
running an interrupted import again adds only what is missing.
"""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO, Generic, NamedTuple, TypeVar

from ..core import records, scopes
from ..core.errors import InvalidInputError
from ..core.results import PROJECT_IS_OFF, ImportReport, Progress
from ..memories.validation import Row, Rules, is_exported
from ..projects import projects
from ..storage import files
from ..storage.connections import plain_errors
from ..storage.database import Database
from ..storage.sqlfiles import sql
from ..sync.merge import merger
from . import readers
from .duplicates import Pending
from .entries import Entry, Foreign, Found, Invalid, Link, Note, Opened, Passage, Skipped, Turn
from .locations import AboutFiles
from .notes import note_scope, stored_passages
from .notes.versions import Checked, Text
from .project_for_path import Default, ProjectChooser
from .row_writer import MOST_NAMED, Loader, count_skipped
from .undo_import import Sources

Item = TypeVar("Item", Pending, merger.Item)  # each starts with a row

_BATCH_ROWS = 5_000
_BATCH_BYTES = 2_000_000
_MEMORY_WAS_OFF = "turns of sessions that ran with MEMORY_OFF"
_WAS_FORGOTTEN = "turns of sessions that were forgotten or erased"


class Options(NamedTuple):
    choices: readers.Choices
    dry_run: bool
    skip_invalid: bool
    default: Default
    progress: Progress | None


class _Spool(Generic[Item]):
    """Holds the checked records between the two passes, in a private temporary file."""

    def __init__(self, kind: type[Item]) -> None:
        self.count = 0
        self._kind: type[Item] = kind
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._batch: list[bytes] = []
        self._size = 0

    def close(self) -> None:
        self._file.close()

    def add(self, item: Item) -> None:
        # Plain tuples are pickled in a fifth of the time that named tuples take.
        self._batch.append(pickle.dumps((item.row and tuple(item.row), item[1:])))
        self._size += len(self._batch[-1])
        self.count += 1
        if len(self._batch) == _BATCH_ROWS or self._size > _BATCH_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._batch:
            pickle.dump(self._batch, self._file)
        self._batch, self._size = [], 0

    def batches(self, report_done: Callable[[int], None]) -> Iterator[list[Item]]:
        self._flush()
        end, done = self._file.tell(), 0
        self._file.seek(0)
        while self._file.tell() < end:
            plain = map(pickle.loads, pickle.load(self._file))
            batch = [self._kind(row and Row._make(row), *rest) for row, rest in plain]
            yield batch
            done += len(batch)
            report_done(done)


def run(database: Database, given: Path | BinaryIO, rules: Rules, options: Options) -> ImportReport:
    """Import a file, a folder or a pipe, and report what became of each record."""
    path = given if isinstance(given, Path) else Path(readers.PIPE)
    if isinstance(given, Path):
        files.refuse_store_itself(path, database.path)
    progress = options.progress or (lambda *_: None)
    folder = path if isinstance(given, Path) and path.is_dir() else None
    if options.choices.is_followed and not path.exists():
        folder = path  # every notes file at or under this path was deleted
    with plain_errors(path), closing(_Checker(database, rules, options, folder)) as checker:
        report, own, others = checker.report, checker.own, checker.others
        for number, entry in enumerate(readers.read(given, options.choices), 1):
            checker.take(entry)
            if number % _BATCH_ROWS == 0:
                progress("Checking", report["records"], 0)
        progress("Checking", report["records"], 0)
        if report["invalid"] and not options.skip_invalid:
            raise InvalidInputError(_refusal(path, report))
        total = own.count + others.count
        if own.count:
            batches = own.batches(lambda done: progress("Storing", done, total))
            _count(report, merger.merge(database, batches, rules, options.dry_run))
        if folder and options.choices.format in (None, "markdown"):
            checker.chooser.finish(folder, options.choices.is_followed)
        report["duplicates"] += checker.chooser.changes.unchanged
        rest = others.batches(lambda done: progress("Storing", own.count + done, total))
        sources = Sources(readers.source_id(path) if path is given else readers.PIPE, bool(folder))
        merged = report["imported"]
        is_named, machine = options.default.is_named, checker.chooser.locations.machine
        loader = Loader(
            database, rules.now, report, sources, checker.earlier_ids, is_named, machine
        )
        # Scopes are written first, since they tell which passages are duplicates. They are written
        # again at the end, since a passage's new version inherits whether the old one was a rule.
        rescopings = [] if options.dry_run else checker.chooser.changes.rescopings
        stored_passages.write(database, rescopings, rules.now)
        loader.load(rest, checker.links, checker.chooser.changes, checker.retracted)
        stored_passages.write(database, rescopings, rules.now)
    report["sources"], report["unsourced"] = sources.beginnings(), merged + sources.uncovered
    report["warnings"] += checker.chooser.remarks()
    if count := rules.with_private_text:
        report["warnings"].append(f"Records whose <private> text was left out: {count:,}.")
    report["ignored_fields"] = sorted(rules.ignored_fields)
    return report


def _count(report: ImportReport, merged: merger.Merged) -> None:
    report["imported"] += merged.imported
    report["updated"] += merged.updated
    report["duplicates"] += merged.duplicates
    report["erased"] += merged.erased
    report["warnings"] += merged.warnings
    report["removed"], report["rivals"] = merged.removed, merged.rivals


def _refusal(path: Path, report: ImportReport) -> str:
    unnamed = report["invalid"] - len(report["problems"])
    lines = [*report["problems"], *([f"and {unnamed:,} more"] if unnamed else [])]
    return (
        f"Nothing was imported from {path.name or path}; mend these records, or use "
        "--skip-invalid:\n  " + "\n  ".join(lines)
    )


class _Checker:
    """The first pass: validates and counts each record, and spools it for the second pass."""

    def __init__(
        self, database: Database, rules: Rules, options: Options, folder: Path | None
    ) -> None:
        self.report = _empty_report(options.dry_run)
        self.own = _Spool(merger.Item)  # records that memory-fts exported
        self.others = _Spool(Pending)
        self.links: list[Link] = []
        self.retracted: set[str] = set()  # ids of turns that were taken back or that nobody said
        # For each turn's id, the ids under which an earlier import may have stored that turn.
        self.earlier_ids: defaultdict[str, set[str]] = defaultdict(set)
        self.chooser = ProjectChooser(database, options.default, folder, options.dry_run)
        self._rules = rules
        self._files = AboutFiles(database, rules.project)
        self._default = options.default
        self._is_followed = options.choices.is_followed
        self._left_out = options.choices.left_out
        self._is_folder = bool(folder)
        self._folder = folder
        self._off_conversations: set[str | None] = set()
        self._file = ""  # in a folder's import, the file name that goes before a line number
        self._path: Path | None = None  # the open file, until its project has been looked up
        self._opened: Path | None = None  # the open file
        self._location = lru_cache(maxsize=1)(self.chooser.locations.of)
        self._ran_without_memory = lru_cache(maxsize=1)(partial(_ran_without_memory, database))
        self._spelled = lru_cache(maxsize=10_000)(partial(projects.resolve, database))

    def close(self) -> None:
        self.own.close()
        self.others.close()

    def take(self, entry: Entry) -> None:
        if isinstance(entry, (Found, Foreign, Turn)):
            self.report["records"] += 1
            try:
                self._take_record(entry)
            except InvalidInputError as error:
                self._refuse(entry.where, str(error))
        elif isinstance(entry, Skipped):
            self.report["records"] += 1
            count_skipped(self.report, entry.kind)
            self.retracted.update(entry.retires)
        elif isinstance(entry, Invalid):
            self.report["records"] += 1
            self._refuse(entry.where, entry.cause)
        elif isinstance(entry, Link):
            self.report["records"] += entry.is_record
            self.links.append(entry)
        elif isinstance(entry, Note):
            self._take_note(entry)
        else:
            self._open(entry)

    def _place(self) -> None:
        """Make the current file's project the default for its records, on the first call per file.

        The lookup waits until it is needed, since the records may name their own project.
        """
        if self._path:
            self._rules.project, self._path = self.chooser.place(self._path), None

    def _open(self, file: Opened) -> None:
        self._path, self._rules.project = file.path, self._default.project
        self._opened = file.path
        self._file = f"{file.name}, " if file.in_folder else ""
        assumed = self.report["assumed_encodings"]
        if file.assumed_encoding and len(assumed) < MOST_NAMED:
            assumed[file.name] = file.assumed_encoding

    def _refuse(self, where: str, cause: str) -> None:
        self.report["invalid"] += 1
        if len(self.report["problems"]) < MOST_NAMED:
            place = f"{self._file}{where}".removesuffix(", ")
            self.report["problems"].append(f"{place}: {cause}")

    def _take_record(self, entry: Found | Foreign | Turn) -> None:
        if isinstance(entry, Turn):
            row = self._rules.row(entry.record)
            if self._ran_without_memory(row.source_id):
                count_skipped(self.report, _MEMORY_WAS_OFF)
                return
            if (row.source_id or "").startswith(self._left_out):
                count_skipped(self.report, _WAS_FORGOTTEN)
                return
            if not self._default.is_named:
                project = self.chooser.of_conversation(row.source_id, entry.folder, entry.remote)
                row = row._replace(project=project or row.project)
            if (self._is_folder or self._is_followed) and self._was_said_where_off(
                row, entry.folder
            ):
                count_skipped(self.report, PROJECT_IS_OFF)
                return
            if entry.replaces or entry.needs:
                self.earlier_ids[row.id].update(entry.replaces, entry.needs)
            self.report["redacted"] += entry.redacted
            self.others.add(Pending(row, replaces=entry.replaces))
        elif isinstance(entry, Foreign):
            self.others.add(Pending(self._row(entry), key=entry.key))
            for name in entry.ignored:
                self._rules.ignore(name)
        elif item := merger.check(entry.record, self._rules):
            self.own.add(item._replace(row=item.row and self._in_named_project(item.row)))
        else:
            self.others.add(Pending(self._row(entry)))

    def _was_said_where_off(self, row: Row, folder: str | None) -> bool:
        """Tell whether this turn or an earlier one was said in a project where memory is off."""
        project = None if self._default.is_named else row.project
        if folder and self.chooser.is_off(project, Path(folder)):
            self._off_conversations.add(row.source_id)
        return row.source_id in self._off_conversations

    def _is_note_off(self) -> bool:
        """Tell whether the notes file is in a project that is off, and the user did not name it."""
        if self._is_followed:
            return self.chooser.is_off(self._rules.project, None)
        if not (self._is_folder and self._opened):
            return False
        return self.chooser.is_off(
            self.chooser.folder_projects.of_client(self._opened.parent), None
        )

    def _row(self, entry: Found | Foreign) -> Row:
        """Validate a record, and return its row with the project spelled as in the store."""
        if self._path and "project" not in entry.record:
            self._place()
        row = self._rules.row(self._files.located(entry.record))
        if isinstance(entry, Found):  # another tool's record may say that it holds everywhere
            row = self._in_named_project(row)
        row = self._files.marked(row, entry.record)
        if not is_exported(entry.record):
            row = self._located(row, None)
        if row.project in (None, self._rules.project, projects.AUTO) or is_exported(entry.record):
            return row
        project = self._spelled(row.project, None)
        return row if project == row.project else row._replace(project=project)

    def _located(self, row: Row, section: str | None) -> Row:
        place, path = self._location(self._opened)
        return row._replace(source_place=place, source_path=path, source_section=section)

    def _in_named_project(self, row: Row) -> Row:
        """Put a row without a project into the one that `--project` names, if there is one.

        An export states "no project" explicitly, so the store's default project does not apply.
        """
        if row.project or not self._default.is_named:
            return row
        return row._replace(project=self._default.project)

    def _take_note(self, note: Note) -> None:
        self._place()
        if self._is_note_off():
            self.chooser.left_out.add(self._rules.project)
            self.take(Skipped(PROJECT_IS_OFF))
            return
        self.report["redacted"] += note.redacted
        invalid_before = self.report["invalid"]
        folder = note_scope.folder_of(self._opened, self._folder)
        passages: dict[str | None, list[Checked]] = {self._rules.project: []}
        for entry in note.entries:
            if isinstance(entry, Skipped):
                self.take(entry)
                continue
            applies = entry.record.pop(note_scope.KEY, note_scope.NoteScope())
            if applies.folders:  # a project that the file no longer names must lose its passages
                passages |= {p: [] for p in self.chooser.holding(self._opened) - {*passages}}
            for project in self.chooser.of_folders(applies.folders) or [self._rules.project]:
                if project != self._rules.project and self.chooser.is_off(project, None):
                    self.take(Skipped(PROJECT_IS_OFF))
                elif passage := self._passage(
                    entry, project, note_scope.scope(folder, applies.globs)
                ):
                    passages.setdefault(project, []).append(passage)
        for name in note.ignored:
            self._rules.ignore(name)
        is_whole = self.report["invalid"] == invalid_before
        for project, own in passages.items():
            if project == self._rules.project or not self.chooser.is_off(project, None):
                for pending in self.chooser.notes(project).compare(self._opened, own, is_whole):
                    self.others.add(pending)

    def _passage(self, entry: Passage, project: str | None, scope: list[str]) -> Checked | None:
        self.report["records"] += 1
        try:
            row = self._rules.row(entry.record | {"files": scope} if scope else entry.record)
        except InvalidInputError as error:
            self._refuse(entry.where, str(error))
            return None
        if project != row.project:
            row = row._replace(project=project)
        if scope:
            row = row._replace(file_marks=records.to_json([scopes.DECLARED]))
        row = self._files.marked(row, entry.record)
        row = self._located(row, row.content.removesuffix(entry.body))
        return Checked(row, Text.of(row.content, entry.body))


def _ran_without_memory(database: Database, source_id: str | None) -> bool:
    """Tell whether the session of this `source_id` (`client:session`) ran with MEMORY_OFF."""
    session = (source_id or "").partition(":")[2]
    with database.read() as connection:
        return bool(connection.execute(sql("sessions.is_kept_out"), {"session": session}).get)


def _empty_report(dry_run: bool) -> ImportReport:
    return ImportReport(
        records=0, imported=0, updated=0, duplicates=0, erased=0, invalid=0, skipped=0,
        superseded=0, hidden=0, redacted=0, removed=0, rivals=0, problems=[], skipped_kinds={},
        ignored_fields=[], assumed_encodings={}, sources=[], unsourced=0, warnings=[],
        dry_run=dry_run,
    )  # fmt: skip
