"""The method that reads files into the store."""

import os
from pathlib import Path
from typing import BinaryIO

from ..model.errors import InvalidInputError
from ..model.imports import FORMATS, Format, ImportReport
from ..model.results import Progress, StrPath
from .base import Base

_LARGE_IMPORT = 2_000  # rows, after which recall's index and snapshot are put in order


class Importing(Base):
    def import_file(
        self,
        path: StrPath | BinaryIO,
        *,
        format: Format | None = None,
        encoding: str | None = None,
        project: str | None = None,
        dry_run: bool = False,
        skip_invalid: bool = False,
        date_order: str | None = None,
        progress: Progress | None = None,
    ) -> ImportReport:
        """Add the memories of a file in any format of docs/import-export.md.

        :param path: A file, a folder of notes or transcripts, or an open binary stream.
        :param format: By default it is told from the file's ending and its first record.
        :param encoding: Of the text, such as cp1250. By default UTF-8, UTF-16 or Windows-1252.
        :param project: For notes, turns and the records that name none. By default that of the
            repository that holds the file, or of the folder where a conversation was held.
        :param dry_run: Only count what would change.
        :param skip_invalid: Import the good records even if some are bad.
        :param date_order: `dmy` or `mdy`: how to read 01/02/2026.
        :param progress: Called with the stage, the records done, and their total or 0.
        """
        from ..importing import compacting, decoding, pipeline, placing, readers
        from ..memories import validation

        database = self._database
        if format not in (None, *FORMATS):
            raise InvalidInputError(f"format must be one of {', '.join(FORMATS)}.")
        if encoding is not None:
            decoding.check_name(encoding)
        rules = validation.Rules(
            self._now(), self._project(project), self._allow_secrets, date_order, author=self.author
        )
        choices = readers.Choices(format, encoding, date_order)
        default = placing.Default(rules.project, bool(project), self._follows_folders)
        options = pipeline.Options(choices, dry_run, skip_invalid, default, progress)
        given = Path(path).expanduser() if isinstance(path, str | os.PathLike) else path
        report = pipeline.run(database, given, rules, options)
        if not dry_run and report["imported"] >= _LARGE_IMPORT:
            compacting.after_import(database, report["imported"])
            self._engine.prepare()
        return report
