"""The methods that carry memories to other stores."""

from pathlib import Path
from typing import TextIO

from ..memories.filters import Filters
from ..model import fields
from ..model.errors import InvalidInputError
from ..model.results import Names, Progress, StrPath
from ..projects import projects
from ..sync.report import Synced
from .base import Base


class Sharing(Base):
    def export(
        self,
        file: TextIO,
        format: str = "jsonl",
        *,
        project: str | None = None,
        category: str | None = None,
        tags: Names | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Write the store out, or a part of it. Returns how many memories were written.

        :param file: An open text file.
        :param format: `jsonl`, which loses nothing, `markdown` or `csv`.
        :param project: Only this project's own memories. The default project does not apply.
        :param category: Only this category.
        :param tags: Only memories with any of these tags.
        :param progress: Called now and then with how far it has got.
        """
        from ..sync import exporting

        given = fields.parse_given({"category": category, "tags": tags})
        if given.get("tags") == [] and tags not in ([], ()):
            raise InvalidInputError("A tag is blank; leave tags out to export every memory.")
        only = self._shared_project(project)
        filters = Filters(given.get("category"), given.get("tags") or None, only)
        filters = filters._replace(only_project=only is not None)
        with self._database.long_read() as connection:
            return exporting.write(connection, file, format, filters, progress)

    def sync(
        self,
        folder: StrPath,
        *,
        project: str | None = None,
        all: bool = False,
        progress: Progress | None = None,
    ) -> Synced:
        """Merge what other stores have written to a folder, and write this store's changes there.

        :param folder: One that git or a sync tool carries between machines. Made if it is missing.
        :param project: Makes it a team's folder, for what is fit for colleagues in this project.
            Without one it is your own, and gets the whole store.
        :param all: Allow your own folder to be inside a git repository.
        :param progress: Called now and then with how far it has got.
        """
        from ..memories import validation
        from ..sync import syncing

        if folder == "":
            raise InvalidInputError("Name a folder to sync with.")
        rules = validation.Rules(self._now(), None, self._allow_secrets, None, author=self.author)
        only = self._shared_project(project)
        if (all := fields.parse("erase", all, "all")) and only:
            raise InvalidInputError("Give a project or all, not both.")
        return syncing.run(self._database, Path(folder).expanduser(), only, all, rules, progress)

    def _shared_project(self, given: str | None) -> str | None:
        """None for the whole store, which a name that comes to nothing must never stand for."""
        if given in (None, fields.NO_PROJECT):
            return None
        is_name = fields.parse("project", given) and not projects.is_auto_outside(given)
        if is_name and (project := self._project(given)):
            return project
        raise InvalidInputError(f"{fields.echo(given)} names no project here; give its name.")
