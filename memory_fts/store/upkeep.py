"""The methods that look after the file as a whole."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .. import settings
from ..admin import backup, doctor, recovery, user_sql
from ..admin.doctor import DoctorReport
from ..admin.recovery import Recovered
from ..model.results import Progress, StrPath
from .base import Base


def recover(backup: StrPath, path: StrPath | None = None) -> Recovered:
    """Put a backup in a store's place, even while servers run or when it cannot be opened.

    The backup is checked first, and what it replaces is kept beside the store.

    :param backup: A copy of a store, of this or an earlier format.
    :param path: The store. None stands for MEMORY_DB_PATH.
    """
    return recovery.recover(settings.database_path(path), Path(backup).expanduser().absolute())


class Upkeep(Base):
    def backup(self, path: StrPath) -> Path:
        """Copy the store while others go on using it. Returns the copy's full path.

        :param path: A file that does not exist yet.
        """
        return backup.make(self._database, Path(path).expanduser().absolute())

    def recover(self, backup: StrPath) -> Recovered:
        """Put a backup in this store's place, as `memory_fts.recover` does.

        :param backup: A copy of a store, of this or an earlier format.
        """
        return recover(backup, self._database.path)

    def doctor(self, *, fix: bool = False, progress: Progress | None = None) -> DoctorReport:
        """Check the file.

        :param fix: Rebuild all that can be derived from the memories.
        :param progress: Called before each check.
        """
        return doctor.run(self._database, fix, self._allow_secrets, progress)

    def sql(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, write: bool = False
    ) -> Iterator[dict[str, Any]]:
        """Run SQL with `memory_weight` registered. Gives a dict for each row.

        :param query: One statement or several.
        :param parameters: The values of `:name` in the query.
        :param write: Allow it to change the file.
        """
        return user_sql.run_sql(self._database, query, parameters, write)
