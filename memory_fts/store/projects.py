"""The methods that list and join projects."""

import os
from pathlib import Path

from ..model import fields
from ..model.errors import InvalidInputError
from ..model.results import StrPath
from ..projects import projects
from ..projects.projects import Project
from .base import Base


class Projects(Base):
    def projects(self) -> list[Project]:
        """The projects that hold memories, with their counts, largest first."""
        with self._database.read() as connection:
            return projects.listing(connection)

    def project_of(self, folder: StrPath) -> str:
        """What the project `auto` means in a folder.

        :param folder: Any folder of a git repository, or one that is in none.
        """
        path = Path(folder)  # one of another system, such as C:\work here, stays as it is
        return projects.of_folder(self._database, path.absolute() if os.path.exists(path) else path)  # noqa: PTH110 (never raises)

    def merge_projects(self, source: str, target: str) -> int:
        """Move one project's memories to another, and return their number.

        :param source: From now on this name, and `auto` in its repository, mean the target.
        :param target: Another project, or a new name.
        """
        database = self._database
        old, new = (fields.parse("project", name) for name in (source, target))
        if not old or not new or fields.NO_PROJECT in (old, new):
            raise InvalidInputError("Name two projects.")
        given, old = old, self._project(old)
        in_use = [project["name"] for project in self.projects()]
        if not old or old not in in_use:
            raise InvalidInputError(
                f"No project is named {fields.echo(given)}; `memory-fts projects` lists them."
            )
        # Another spelling of the source's own name renames it.
        if (meant := self._project(new)) != old or new == projects.AUTO:
            new = meant
        if not new or new == old:
            raise InvalidInputError("The two names must mean two different projects.")
        return projects.merge(database, old, new, self._now())
