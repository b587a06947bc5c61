"""Works out which two projects a request to merge means."""

from collections.abc import Callable

from ..core import fields
from ..core.errors import InvalidInputError
from ..storage.database import Database
from . import projects


def merge(
    database: Database, source: str, target: str, resolve: Callable[[str], str | None], now: str
) -> int:
    """Merge two projects, and return how many memories moved. `resolve` maps names to projects."""
    given, new = (fields.parse("project", name) for name in (source, target))
    if not given or not new or fields.NO_PROJECT in (given, new):
        raise InvalidInputError("Name two projects.")
    old = resolve(given)
    with database.read() as connection:
        in_use = [project["name"] for project in projects.listing(connection)]
    if not old or old not in in_use:
        raise InvalidInputError(
            f"No project is named {fields.echo(given)}; `memory-fts projects` lists them."
        )
    # A target that is another spelling of the source, such as Shop for shop, renames it.
    if (meant := resolve(new)) != old or new == projects.AUTO:
        new = meant
    if not new or new == old:
        raise InvalidInputError("The two names must mean two different projects.")
    return projects.merge(database, old, new, now)
