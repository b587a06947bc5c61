"""The method that reads files into the store."""

from pathlib import Path
from typing import Any

from ..model.results import Progress, StrPath
from .base import Base


class Importing(Base):
    def import_file(
        self,
        path: StrPath,
        *,
        dry_run: bool = False,
        skip_invalid: bool = False,
        date_order: str | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        """Add the memories of a file or folder in any format of docs/import-export.md."""
        from ..transfer import importing, validation

        rules = validation.Rules(self._now(), self.project, self._allow_secrets, date_order)
        return importing.run(self._database, Path(path), rules, dry_run, skip_invalid, progress)
