"""Imports in two passes: check every record, then write them in short transactions.

As a result, a bad file writes nothing, other processes can write between the transactions, and
running an interrupted import again adds only what is missing.
"""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import BinaryIO, Generic, NamedTuple, TypeVar, cast, get_type_hints

from ..core import records, scopes
from ..core.errors import InvalidInputError
from ..core.results import PROJECT_IS_OFF, ImportReport, Progress
from ..memories.files import marked
from ..memories.validation import Row, Rules, is_exported
from ..projects import projects, worktrees
from ..storage import files
from ..storage.connections import plain_errors
from ..storage.database import Database
from ..storage.sqlfiles import sql
from ..sync import exchange, merger
from . import readers
from .duplicates import Duplicates, Pending
from .entries import Entry, Foreign, Found, Invalid, Link, Note, Opened, Passage, Skipped, Turn
from .locations import Locations
from .notes import note_scope
from .notes.reimport import Reimport
from .notes.stored_passages import StoredPassages
from .notes.versions import FilePassage
from .project_for_path import Default, ProjectChooser
from .row_writer import MOST_NAMED, Changes, RowWriter, count_skipped
from .undo_import import Sources

Item = TypeVar("Item", Pending, exchange.Item)  # each starts with a row

_BATCH_ROWS = 5_000
_BATCH_BYTES = 2_000_000


class Options(NamedTuple):
    choices: readers.Choices
    dry_run: bool = False
    skip_invalid: bool = False
    default: Default = Default()
    progress: Progress | None = None


def run(database: Database, given: Path | BinaryIO, rules: Rules, options: Options) -> ImportReport:
    """Import a file, a folder or a pipe, and report what became of each record."""
    choices, progress = options.choices, options.progress or (lambda *_: None)
    path, source, folder = Path(readers.PIPE), readers.PIPE, None
    if isinstance(given, Path):
        files.refuse_store_itself(given, database.path)
        path, source = given, readers.source_id(given)
        # A followed path that is gone counts as a folder whose notes files were all deleted.
        if given.is_dir() or (choices.is_followed and not given.exists()):
            folder = Path(os.path.realpath(given))
    with plain_errors(path), closing(_Checker(database, rules, options, folder)) as checker:
        report, changes, notes = checker.report, checker.changes, checker.notes
        for number, entry in enumerate(readers.read(given, choices), 1):
            checker.check(entry)
            if number % _BATCH_ROWS == 0:
                progress("Checking", report["records"], 0)
        progress("Checking", report["records"], 0)
        if report["invalid"] and not options.skip_invalid:
            raise InvalidInputError(_refusal(path, report))

        exported, others = checker.exported, checker.others
        total = exported.count + others.count
        if exported.count:
            batches = exported.batches(lambda done: progress("Storing", done, total))
            _count_merged(report, merger.merge(database, batches, rules, options.dry_run))
        merged = report["imported"]
        if folder and choices.format in (None, "markdown"):
            notes.hide_deleted_files(folder, choices.is_followed)
        report["erased"] += notes.erased
        report["duplicates"] += notes.not_added - notes.erased - len(changes.new_fields)
        sources = Sources(source, bool(folder))
        rest = others.batches(lambda done: progress("Storing", exported.count + done, total))
        machine = checker.locations.machine
        with closing(Duplicates(options.dry_run, changes.ids_being_hidden, machine)) as duplicates:
            RowWriter(database, rules.now, report, changes, duplicates, sources).write(rest)
    report["sources"], report["unsourced"] = sources.prefixes(), merged + sources.uncovered
    report["warnings"] += checker.warnings()
    report["ignored_fields"] = sorted(rules.ignored_fields)
    return report


class _Spool(Generic[Item]):
    """Holds the checked records between the two passes, in a private temporary file."""

    def __init__(self, kind: type[Item]) -> None:
        self.count = 0
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self._kind: type[Item] = kind

    def add(self, item: Item) -> None:
        # Plain tuples are pickled in a fifth of the time that named tuples take.
        pickle.dump((item.row and tuple(item.row), item[1:]), self.file)
        self.count += 1

    def batches(self, report_done: Callable[[int], None]) -> Iterator[list[Item]]:
        start, batch = self.file.seek(0), []
        for done in range(1, self.count + 1):
            row, rest = pickle.load(self.file)
            batch.append(self._kind(row and Row._make(row), *rest))
            is_full = len(batch) == _BATCH_ROWS or self.file.tell() - start > _BATCH_BYTES
            if is_full or done == self.count:
                yield batch
                report_done(done)
                start, batch = self.file.tell(), []


class _Checker:
    """The first pass: validates and counts each record, and spools it for the second pass."""

    def __init__(
        self, database: Database, rules: Rules, options: Options, folder: Path | None
    ) -> None:
        self.report = _empty_report(options.dry_run)
        self.exported = _Spool(exchange.Item)  # records that memory-fts exported, which are merged
        self.others = _Spool(Pending)
        self.changes = Changes(moves_turns=options.default.is_named)
        self.locations = Locations(database.path, options.dry_run)
        read_only_chooser = ProjectChooser(database, options.default, remember=False)
        self._stored = StoredPassages(database, self.locations, read_only_chooser, folder)
        self.notes = Reimport(database, self._stored, self.changes)
        self._chooser = ProjectChooser(database, options.default, remember=not options.dry_run)
        self._database = database
        self._rules = rules
        self._choices = options.choices
        self._default = options.default
        self._folder = folder
        self._tree = worktrees.current(rules.project)  # the checkout that the import runs in
        self._file = Opened("", False, None, None)
        self._projects_by_location: set[str | None] = set()
        self._off_conversations: set[str | None] = set()
        # These answers are cached because every record needs them.
        self._project_of = lru_cache(maxsize=1)(self._choose_project)
        self._location_of = lru_cache(maxsize=1)(self.locations.of)
        self._ran_without_memory = lru_cache(maxsize=1)(partial(_ran_without_memory, database))
        self._resolved = lru_cache(maxsize=10_000)(partial(projects.resolve, database))
        self._is_off = cache(partial(projects.is_off, database))
        self._is_about_checkout = cache(self._checkout_serves)

    def close(self) -> None:
        self.exported.file.close()
        self.others.file.close()

    def check(self, entry: Entry) -> None:
        """Count an entry in the report, and keep what the second pass must write for it."""
        if isinstance(entry, Opened):
            self._file, self._rules.project = entry, self._default.project
            assumed = self.report["assumed_encodings"]
            if entry.assumed_encoding and len(assumed) < MOST_NAMED:
                assumed[entry.name] = entry.assumed_encoding
        elif isinstance(entry, Note):
            self._check_note(entry)
        elif isinstance(entry, Link):
            self.report["records"] += entry.is_record
            self.changes.links.append(entry)
        elif isinstance(entry, Skipped):
            self.report["records"] += 1
            count_skipped(self.report, entry.kind)
            self.changes.retracted_turns.update(entry.retires)
        elif isinstance(entry, Invalid):
            self.report["records"] += 1
            self._refuse(entry.where, entry.cause)
        else:
            self.report["records"] += 1
            try:
                self._check_record(entry)
            except InvalidInputError as error:
                self._refuse(entry.where, str(error))

    def warnings(self) -> Iterator[str]:
        if names := sorted(filter(None, self._projects_by_location)):
            shown = ", ".join(names[:MOST_NAMED]) + (", ..." if names[MOST_NAMED:] else "")
            yield f"Project, by where the files lie: {shown}. --project names another."
        if count := len(self.changes.new_projects):
            yield f"Memories that had no project and now get their note's: {count:,}."
        if count := self._rules.with_private_text:
            yield f"Records whose <private> text was left out: {count:,}."

    def _refuse(self, where: str, cause: str) -> None:
        self.report["invalid"] += 1
        if len(self.report["problems"]) < MOST_NAMED:
            file = self._file.name if self._file.in_folder else ""
            place = ", ".join(filter(None, (file, where)))
            self.report["problems"].append(f"{place}: {cause}")

    def _check_record(self, entry: Found | Foreign | Turn) -> None:
        if isinstance(entry, Turn):
            self._check_turn(entry)
        elif isinstance(entry, Foreign):
            self.others.add(Pending(self._row(entry), key=entry.key))
            for name in entry.ignored:
                self._rules.ignore(name)
        elif item := exchange.check(entry.record, self._rules):
            self.exported.add(item._replace(row=item.row and self._in_named_project(item.row)))
        else:
            self.others.add(Pending(self._row(entry)))

    def _check_turn(self, turn: Turn) -> None:
        row = self._rules.row(turn.record)
        if self._ran_without_memory(row.source_id):
            return count_skipped(self.report, "turns of sessions that ran with MEMORY_OFF")
        if (row.source_id or "").startswith(self._choices.left_out):
            return count_skipped(self.report, "turns of sessions that were forgotten or erased")
        if not self._default.is_named:
            project = self._chooser.of_conversation(row.source_id, turn.folder, turn.remote)
            row = row._replace(project=project or row.project)
        # A single file that the user has named is imported even where memory is off.
        if turn.folder and (self._folder or self._choices.is_followed):
            project = None if self._default.is_named else row.project
            if self._is_off(project, Path(turn.folder)):
                self._off_conversations.add(row.source_id)
        if row.source_id in self._off_conversations:
            return count_skipped(self.report, PROJECT_IS_OFF)
        if turn.replaces or turn.prompt_ids:
            self.changes.earlier_ids[row.id].update(turn.replaces, turn.prompt_ids)
        self.report["redacted"] += turn.redacted
        self.others.add(Pending(row, replaces=turn.replaces))

    def _row(self, entry: Found | Foreign) -> Row:
        """Validate a record, and complete its row with its project, location and files."""
        record = entry.record
        if "project" not in record:
            self._rules.project = self._project_of(self._file.path)
        is_export = is_exported(record)
        if self._tree and record.get("files") and not is_export:
            record = record | {"files": self._tree.located(record["files"])}
        row = self._rules.row(record)
        if isinstance(entry, Found):  # another tool's record may say that it holds everywhere
            row = self._in_named_project(row)
        if is_export:
            return row
        project = row.project
        if project not in (None, self._rules.project, projects.AUTO):
            project = self._resolved(project, None)  # the store may spell the name differently
        place, path = self._location_of(self._file.path)
        return self._with_files(row)._replace(project=project, source_place=place, source_path=path)

    def _choose_project(self, file: Path | None) -> str | None:
        project = self._chooser.of_file(file)
        if project != self._default.project:
            self._projects_by_location.add(project)
        return project

    def _in_named_project(self, row: Row) -> Row:
        """Put a row without a project into the one that `--project` names, if there is one.

        An export states "no project" explicitly, so the store's default project does not apply.
        """
        if row.project or not self._default.is_named:
            return row
        return row._replace(project=self._default.project)

    def _with_files(self, row: Row) -> Row:
        """Record which files of the git checkout a row is about, and their present state.

        That state later shows whether the memory has gone stale.
        """
        if not self._tree or row.source_type == "conversation" or row.file_marks != "[]":
            return row
        if not self._is_about_checkout(row.project):
            return row
        if not (about := records.read_list(row.files) or self._tree.named(row.content)):
            return row
        self._tree.renew_budget()
        found = marked(about, row.content, [], self._tree)
        return row._replace(**{name: records.to_json(value) for name, value in found.items()})

    def _checkout_serves(self, project: str | None) -> bool:
        """Tell whether the project's memories are about the checkout that the import runs in."""
        with self._database.read() as connection:
            return bool(self._tree and self._tree.serves(connection, project))

    def _check_note(self, note: Note) -> None:
        """Validate a notes file's passages, and compare them with the store project by project."""
        file = self._file.path
        own_project = self._rules.project = self._project_of(file)
        if self._is_note_off():
            self.notes.unread_projects.add(own_project)
            return self.check(Skipped(PROJECT_IS_OFF))
        self.report["redacted"] += note.redacted
        invalid_before = self.report["invalid"]
        folder = note_scope.folder_of(file, self._folder)
        passages: dict[str | None, list[FilePassage]] = {own_project: []}
        for entry in note.entries:
            if isinstance(entry, Skipped):
                self.check(entry)
                continue
            scope = entry.scope
            its_projects = {own_project: None}
            if scope.folders and not self._default.is_named:
                its_projects = dict.fromkeys(map(self._chooser.of_working_folder, scope.folders))
                self._projects_by_location.update(its_projects)
                # A project that the file no longer names must lose its passages.
                for project in self._stored.projects_of(file) if file else ():
                    passages.setdefault(project, [])
            globs = note_scope.scope(folder, scope.globs)
            for project in its_projects:
                if project != own_project and self._is_off(project, None):
                    self.check(Skipped(PROJECT_IS_OFF))
                elif passage := self._passage(entry, project, globs):
                    passages.setdefault(project, []).append(passage)
        for name in note.ignored:
            self._rules.ignore(name)
        is_whole = self.report["invalid"] == invalid_before
        for project, its_passages in passages.items():
            if project == own_project or not self._is_off(project, None):
                for pending in self.notes.compare(project, file, its_passages, is_whole):
                    self.others.add(pending)

    def _is_note_off(self) -> bool:
        """Tell whether to skip the notes file because memory is turned off for its project.

        A single file that the user names is imported anyway.
        """
        if self._choices.is_followed:
            return self._is_off(self._rules.project, None)
        if self._folder and self._file.path:
            return self._is_off(self._chooser.of_client_folder(self._file.path.parent), None)
        return False

    def _passage(self, entry: Passage, project: str | None, globs: list[str]) -> FilePassage | None:
        """Validate a passage and complete its row. Return None if it is invalid."""
        self.report["records"] += 1
        try:
            row = self._rules.row(entry.record | {"files": globs})
        except InvalidInputError as error:
            self._refuse(f"line {entry.line}", str(error))
            return None
        place, path = self._location_of(self._file.path)
        row = row._replace(
            project=project,
            file_marks=records.to_json([scopes.DECLARED] if globs else []),
            source_place=place,
            source_path=path,
            source_section=row.content.removesuffix(entry.body),
        )
        texts = map(_squeezed, (row.content, entry.body, entry.former))
        return FilePassage(self._with_files(row), *texts)


def _squeezed(text: str) -> str:
    """Collapse runs of whitespace. An unchanged text is returned itself, to save memory."""
    squeezed = records.squeeze(text)
    return text if squeezed == text else squeezed


def _ran_without_memory(database: Database, source_id: str | None) -> bool:
    """Tell whether the session of this `source_id` (`client:session`) ran with MEMORY_OFF."""
    session = (source_id or "").partition(":")[2]
    with database.read() as connection:
        return bool(connection.execute(sql("sessions.is_kept_out"), {"session": session}).get)


def _count_merged(report: ImportReport, merged: merger.Merged) -> None:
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


def _empty_report(dry_run: bool) -> ImportReport:
    """Make a report whose counts are all 0 and whose lists are all empty."""
    report = {name: kind() for name, kind in get_type_hints(ImportReport).items()}
    return cast(ImportReport, report | {"dry_run": dry_run})
