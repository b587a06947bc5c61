"""Opening a store, the checks that its methods share, and the limits of a restricted view.

A method reaches the file in one of three ways. `_database` is the whole of it, and a restricted
view refuses that, so a new method is safe until it chooses otherwise. `_readable` and `_writable`
are for methods that keep to `_scope.project`, by `_filters` or by passing it on as `within`.
"""

import copy
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import apsw

from .. import settings
from ..memories import lookup, ownership
from ..memories.filters import Filters
from ..memories.lookup import AnyMemory
from ..model import credentials, fields, times
from ..model.errors import InvalidInputError, StorageError
from ..model.results import FilterArguments, StrPath
from ..projects import projects
from ..recall.engine import Engine
from ..storage.database import Database
from ..storage.half_life import half_life_days
from ..storage.sqlfiles import sql


class Scope(NamedTuple):
    """What a view of the store is held to."""

    restricted: bool = False
    project: str | None = None  # nothing outside it can be seen
    author: str | None = None  # of all that it writes
    read_only: bool = False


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
        self.project_warning = projects.auto_warning(project)  # set if `auto` finds no repository
        self._follows_folders = project in (None, projects.AUTO)  # no project is named
        self._scope = Scope()
        self._readable = Database(self.path)
        self._engine = Engine(self._database, self._half_life)
        self.project = projects.resolve(self._database, project, None)
        if self._half_life:
            self._share_half_life()

    def _share_half_life(self) -> None:
        """Tell the file, for its views and stored order. Without, recall is right but slower."""
        with suppress(StorageError):
            with self._database.read() as connection:
                stored = half_life_days(connection)
            if stored != self._half_life:
                with self._database.write(seconds=1.0) as connection:
                    connection.execute(sql("format.set_half_life"), {"days": self._half_life})

    def restricted(
        self, *, project: str | None = None, author: str | None = None, read_only: bool = False
    ) -> Self:
        """A view of this store for a caller who is not its owner. It shares the open file.

        The methods that work on the whole file, such as `export` and `sql`, refuse.

        :param project: It can read, change and hear of this project's memories only.
        :param author: The author of all that it stores, whatever the caller says.
        :param read_only: It changes nothing, not even the counts of recalls.
        """
        database = self._database  # so a view cannot make a wider one
        if project is not None:
            name = fields.parse("project", project)
            project = (
                None if projects.is_auto_outside(name) else projects.resolve(database, name, None)
            )
            if not project:
                raise InvalidInputError(f"{fields.echo(name or '')} names no project to keep to.")
        author = None if author is None else fields.parse("author", author)
        view = copy.copy(self)
        view._scope = Scope(True, project, author, read_only)
        view.project = project or self.project
        view.author = author or self.author
        return view

    def close(self) -> None:
        """Save the counts of recalls, and let go of the file. A restricted view leaves it open."""
        if not self._scope.restricted:
            self._engine.close()
            self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _database(self) -> Database:
        if self._scope.restricted:
            raise InvalidInputError("That works on the whole store, which only its owner may do.")
        return self._readable

    @property
    def _writable(self) -> Database:
        if self._scope.read_only:
            raise InvalidInputError("Your access is read-only, so nothing was changed.")
        return self._readable

    def _reinforce(self, ids: Iterable[str], now: str) -> None:
        """Count a recall of each memory, unless the view is read-only."""
        if not self._scope.read_only:
            self._readable.reinforce(ids, now)

    def _screened(self, memories: list[AnyMemory]) -> list[AnyMemory]:
        """The memories without the ids of any that this view may not hear of."""
        within = self._scope.project
        if not within or not any(m.derived_from or m.superseded_by for m in memories):
            return memories
        with self._readable.read() as connection:
            return [lookup.screened(connection, memory, within) for memory in memories]

    def _owner(self, connection: apsw.Connection) -> ownership.Owner:
        if self._scope.author:
            return ownership.Owner(self._scope.author, is_guest=True)
        return ownership.of_store(connection, self.author)

    def _now(self) -> str:
        return times.to_text(self._clock())

    def _project(self, given: str | None) -> str | None:
        """The project that an argument means."""
        name = None if given is None else fields.parse("project", given)
        own = self._scope.project
        if own and name in (own, fields.NO_PROJECT):
            return own
        # The caller of a restricted view is not in our folder, and resolving `auto` may write.
        if self._scope.restricted and name in (None, projects.AUTO):
            return self.project
        project = projects.resolve(self._readable, name, self.project)
        self._refuse_outside(project)
        return project

    def _refuse_outside(self, project: str | None) -> None:
        if self._scope.project not in (None, project):
            raise InvalidInputError(f"Your access is to the project {self._scope.project} only.")

    def _checked(self, values: Mapping[str, Any], *, clearing: bool = False) -> dict[str, Any]:
        """The fields that a caller has set, in the form in which they are stored.

        A blank project is the default one, or with `clearing` none.
        """
        fields.refuse_unknown(values, fields.DEFAULTS)
        given = fields.parse_given(values)
        if "project" in given:
            name = given["project"]
            none = name == fields.NO_PROJECT or (clearing and name is None)
            given["project"] = None if none else self._project(name)
            self._refuse_outside(given["project"])
        if self._scope.author:
            given.pop("author", None)
        if not self._allow_secrets:
            credentials.refuse(given)
        return given

    def _filters(self, project: str | None, values: Mapping[str, Any]) -> Filters:
        fields.refuse_unknown(values, FilterArguments.__annotations__)
        given = fields.parse_given({**values, "category": values.get("category") or None})
        only_project = self._scope.project is not None
        return Filters(**given, project=self._project(project), only_project=only_project)
