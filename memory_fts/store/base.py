"""Opening a store, and the checks that its methods share."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from .. import settings
from ..memories import projects
from ..model import credentials, fields, times
from ..model.errors import StorageError
from ..model.results import FilterArguments, StrPath
from ..search.engine import Engine
from ..search.filters import Filters
from ..storage.database import Database
from ..storage.sqlfiles import sql


class Base:
    def __init__(
        self,
        path: StrPath | None = None,
        *,
        project: str | None = None,
        author: str | None = None,
        half_life_days: float | None = None,
        allow_secrets: bool | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Open the file, creating or upgrading it. None stands for the MEMORY_* variable.

        :param path: The SQLite file.
        :param project: The default project: a name, `auto`, or `*` for none.
        :param author: The default author of what is stored.
        :param half_life_days: How fast memories fade.
        :param allow_secrets: Accept text that looks like a credential.
        :param clock: Gives the time, in seconds since 1970.
        """
        self.path: Path = settings.database_path(path)
        self.author = settings.author(author)
        self._half_life = settings.half_life_days(half_life_days)
        self._allow_secrets = settings.allow_secrets(allow_secrets)
        self._clock = clock
        project = settings.project(project)
        self._database = Database(self.path)
        self._engine = Engine(self._database, self._half_life)
        self.project = projects.resolve(self._database, project, None)
        if self._half_life:
            self._share_half_life()

    def _share_half_life(self) -> None:
        """Tell the file, for its views and stored order. Without, recall is right but slower."""
        with suppress(StorageError):
            with self._database.read() as connection:
                stored = connection.execute(sql("format.half_life")).get
            if stored != self._half_life:
                with self._database.write(seconds=1.0) as connection:
                    connection.execute(sql("format.set_half_life"), {"days": self._half_life})

    def close(self) -> None:
        """Save the counts of recalls, and let go of the file."""
        self._engine.close()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _now(self) -> str:
        return times.to_text(self._clock())

    def _project(self, given: str | None) -> str | None:
        """The project that an argument means."""
        name = None if given is None else fields.parse("project", given)
        return projects.resolve(self._database, name, self.project)

    def _checked(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The fields that a caller has set, in the form in which they are stored."""
        fields.refuse_unknown(values, fields.DEFAULTS)
        given = fields.parse_given(values)
        if "project" in given:
            given["project"] = self._project(given["project"])
        if not self._allow_secrets:
            credentials.refuse(given)
        return given

    def _filters(self, project: str | None, values: Mapping[str, Any]) -> Filters:
        fields.refuse_unknown(values, FilterArguments.__annotations__)
        given = fields.parse_given({**values, "category": values.get("category") or None})
        return Filters(**given, project=self._project(project))
