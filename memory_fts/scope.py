"""Access control: the owner may see and change everything, and a restricted view less.

`MemoryStore` gets the file from its `Scope`, usually through `whole_store`, which raises for a
restricted view. So a new method is for the owner only, until it is changed to use `reading` or
`writing`, which return the file together with the view's limits.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from .core import credentials, fields
from .core.errors import InvalidInputError
from .core.records import to_json
from .core.results import FilterArguments
from .memories.access import Access
from .memories.filters import Filters
from .memories.lookup import Within
from .projects import projects, worktrees
from .projects.worktrees import WorkTree
from .storage.database import Database


@dataclass(frozen=True)
class Scope:
    """One caller's defaults and permissions. `MemoryStore` gets the database through it."""

    _database: Database
    default_project: str | None
    author: str | None
    allow_secrets: bool
    is_restricted: bool = False
    within: Within | None = None
    has_token: bool = False  # `author` is written on all that the caller stores
    is_guest: bool = False  # the token is not the owner's own
    read_only: bool = False

    def restricted(
        self, project: str | None, author: str | None, read_only: bool, own: bool
    ) -> Self:
        self.whole_store()  # otherwise a view could make a wider view
        holder = None if author is None else fields.parse("author", author)
        within = None
        if project is not None:
            name = fields.parse("project", project)
            is_name = not projects.is_auto_outside(name)
            if not (kept_to := is_name and projects.resolve(self._database, name, None)):
                raise InvalidInputError(f"{fields.echo(name or '')} names no project to keep to.")
            within = Within(
                kept_to, None if own else projects.team(self._database, kept_to), holder
            )
        return replace(
            self,
            default_project=within.project if within else self.default_project,
            author=holder or self.author,
            is_restricted=True,
            within=within,
            has_token=bool(holder),
            is_guest=bool(holder) and not own,
            read_only=read_only or self.read_only,
        )

    def whole_store(self) -> Database:
        """Return the whole database, unfiltered. Raise if the caller's access is restricted."""
        if self.is_restricted:
            raise InvalidInputError("That works on the whole store, which only its owner may do.")
        return self._database

    def reading(self) -> Access:
        """Return the database for reading, bundled with who the caller is and what they may see."""
        holder = None
        if self.is_restricted:
            holder = to_json([self.author, self.within and self.within.project])
        return Access(
            self._database, self.within, self.author, self.is_guest, holder, self.work_tree
        )

    def whole_store_to_change(self) -> Database:
        database = self.whole_store()
        self._refuse_if_read_only()
        return database

    def _refuse_if_read_only(self) -> None:
        if self.read_only:
            raise InvalidInputError("Your access is read-only, so nothing was changed.")

    def writing(self) -> Access:
        self._refuse_if_read_only()
        return self.reading()

    def work_tree(self) -> WorkTree | None:
        """Return the current checkout. A restricted view gets None, to hide this machine's disk."""
        return None if self.is_restricted else worktrees.current(self.default_project)

    def reinforce(self, ids: Iterable[str], now: str) -> None:
        """Count a recall of each memory, unless the view is read-only."""
        if not self.read_only:
            self._database.reinforce(ids, now)

    def project(self, given: str | None) -> str | None:
        """Resolve a `project` argument to a project's name, or to None.

        None means "no project" when a memory is stored, and "all projects" in a filter.
        """
        name = None if given is None else fields.parse("project", given)
        if self.within and name in (self.within.project, fields.NO_PROJECT):
            return self.within.project
        # A view's caller does not share our working directory, and resolving `auto` may write.
        if self.is_restricted and name in (None, projects.AUTO):
            return self.default_project
        project = projects.resolve(self._database, name, self.default_project)
        self._refuse_outside(project)
        return project

    def project_to_share(self, given: str | None) -> str | None:
        """Resolve the project of an export or a sync. Only None and `*` mean the whole store."""
        if given in (None, fields.NO_PROJECT):
            return None
        is_name = fields.parse("project", given) and not projects.is_auto_outside(given)
        if is_name and (project := self.project(given)):
            return project
        raise InvalidInputError(f"{fields.echo(given)} names no project here; give its name.")

    def project_for_token(self, given: str | None) -> str | None:
        """Resolve a token's project. Refuse a blank name, and `auto` outside a repository."""
        if given is None:
            return None
        name = fields.parse("id", given, "project")
        if projects.is_auto_outside(name):
            raise InvalidInputError("auto names no project outside a repository; give its name.")
        return self.project(name)

    def filters(self, project: str | None, values: Mapping[str, Any]) -> Filters:
        """Parse the caller's filters, and narrow them to what the caller may see."""
        fields.refuse_unknown(values, FilterArguments.__annotations__)
        given = fields.parse_given({**values, "category": values.get("category") or None})
        return self.reading().narrowed(Filters(**given, project=self.project(project)))

    def checked(self, values: Mapping[str, Any], *, clearing: bool = False) -> dict[str, Any]:
        """Validate the fields of a memory that the caller has set, and return their stored form.

        A blank project means the default project. With `clearing`, it means no project.
        """
        fields.refuse_unknown(values, fields.DEFAULTS)
        values = credentials.public_fields(values)
        if values.get("files") and (tree := self.work_tree()):
            values = {**values, "files": tree.located(values["files"])}
        given = fields.parse_given(values)
        if "project" in given:
            name = given["project"]
            none = name == fields.NO_PROJECT or (clearing and name is None)
            given["project"] = None if none else self.project(name)
            self._refuse_outside(given["project"])
        if self.has_token:
            given.pop("author", None)
        self.refuse_secrets(given)
        return given

    def refuse_secrets(self, given: dict[str, Any]) -> None:
        if not self.allow_secrets:
            credentials.refuse(given)

    def _refuse_outside(self, project: str | None) -> None:
        if self.within and self.within.project != project:
            raise InvalidInputError(f"Your access is to the project {self.within.project} only.")
